"""The products of people's features, from which ridge regression starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Protocol

import numpy as np

from restdx.arrays import Array, submatrix


def equal_say(squared_lengths: Array, blocks: int) -> float:
    """The scale that gives a block an equal share of one person's squared length."""
    return 1 / (float(squared_lengths.mean()) + 1e-15) / blocks


class Kernel(Protocol):
    """The products of the training people's features, about their mean."""

    def among(self, shard: Array | slice) -> Array:
        """Some people's, as a fresh array."""

    def times(self, duals: Array) -> Array:
        """Everyone's, times (people, columns) that each sum to zero."""


@dataclass(frozen=True)
class OfFeatures(Kernel):
    """A kernel from centred blocks of (people, features)."""

    blocks: Sequence[Array]
    scales: Sequence[float]

    def among(self, shard: Array | slice) -> Array:
        parts = (block[shard] for block in self.blocks)
        return _sum(scale * (part @ part.T) for part, scale in zip(parts, self.scales, strict=True))

    def times(self, duals: Array) -> Array:
        terms = zip(self.blocks, self.scales, strict=True)
        return _sum(scale * (block @ (block.T @ duals.astype(block.dtype))) for block, scale in terms)


class OfProducts(Kernel):
    """A kernel from these people's rows of Gram matrices that many fits share. Each matrix has an equal say."""

    def __init__(self, grams: Sequence[Array], rows: Sequence[Array]) -> None:
        self.grams, self.rows = grams, rows
        ones = np.ones((len(rows[0]), 1))
        # Each person's product with the mean.
        self.means = [
            _times(gram, own, ones / len(own))[:, 0].astype(float) for gram, own in zip(grams, rows, strict=True)
        ]
        self.scales = [
            equal_say(gram.diagonal()[own] - 2 * means + means.mean(), len(grams))
            for gram, own, means in zip(grams, rows, self.means, strict=True)
        ]

    def among(self, shard: Array | slice) -> Array:
        total = np.zeros((len(self.rows[0][shard]),) * 2, np.float32)
        for gram, rows, scale in zip(self.grams, self.rows, self.scales, strict=True):
            part = submatrix(gram, rows[shard], rows[shard])
            total += np.multiply(part, scale, out=part)
        means = np.dot(self.scales, self.means)
        total -= means[shard].astype(np.float32)
        total -= (means - means.mean())[shard, None].astype(np.float32)
        return total

    def times(self, duals: Array) -> Array:
        terms = zip(self.grams, self.rows, self.scales, strict=True)
        total = _sum(scale * _times(gram, rows, duals) for gram, rows, scale in terms)
        return np.asarray(total - total.mean(axis=0))


def _sum(terms: Iterable[Array]) -> Array:
    return np.asarray(reduce(iadd, terms))


def _times(gram: Array, rows: Array, columns: Array) -> Array:
    """Some people's products times columns. The others count as zeros, which spares a copy of the matrix."""
    padded = np.zeros((len(gram), columns.shape[1]), gram.dtype)
    np.add.at(padded, rows, columns.astype(gram.dtype))
    return np.asarray((gram @ padded)[rows])
