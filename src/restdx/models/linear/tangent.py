"""Linear models of tangent-space connectivity: `tangent`, and the default, `auto`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import Rows
from restdx.features.connectivity import correlations
from restdx.features.tangent import shrunk, square_root, tangent_vectors, vector_as_matrix
from restdx.models.adjustment import Adjustable, Adjustment
from restdx.models.base import Observer
from restdx.models.linear import ridge
from restdx.models.settings import Penalties, Shrinkages


@dataclass(frozen=True)
class Block:
    """One atlas at one shrinkage: its tangent space, and the weights on it.

    Args:
        atlas: Its name.
        shrinkage: How far the correlations were shrunk.
        root: The square root of the training people's mean, where the space touches.
        adjustment: What is removed from the vectors.
        mean: The training people's mean vector.
        weights: (features, labellings). A fitted model has one labelling.
    """

    atlas: str
    shrinkage: float
    root: Array
    adjustment: Adjustment
    mean: Array
    weights: Array


@dataclass(repr=False, eq=False, kw_only=True)
class Tangent(Adjustable):
    """Ridge regression on connectivity in the tangent space at the training mean, over all atlases.

    Each `shrinkage` and `penalty` gives a candidate; they are averaged by their leave-one-out likelihood.

    Args:
        atlases: Which atlases to use, each with an equal say; by default all.
        shrinkage: How far the correlations are shrunk towards zero, from 0 to 1. Each value gives candidates.
        penalty: The ridge's penalties, where 1 is one person's squared length.
        parts: The number of equal parts of the scan that are mapped apart, and averaged.
        equalise: First bring every frame to one amplitude, so that a few loud ones cannot dominate.
        combat: Remove differences between sites, by ComBat.
        regress: Columns to regress out, such as ("age", "mean_fd").
        random_state: Not used: the fit draws nothing.
    """

    shrinkage: Shrinkages = (0.1, 0.5)
    penalty: Penalties = (0.3, 1.0, 3.0)
    parts: Annotated[int, Field(ge=1, le=4)] = 1
    equalise: bool = False

    learned: ClassVar[Mapping[str, Any]] = {"blocks_": list[Block], "intercept_": float, "shards_": int}

    def describe(self) -> list[str]:
        what = "ridge regression on tangent-space connectivity (Varoquaux et al. 2010)"
        if self.parts > 1:
            what += f" in each of {self.parts} parts of the scan"
        if self.equalise:
            what += ", with all frames brought to one amplitude"
        return [
            f"{what}, averaged over shrinkages and penalties by leave-one-out likelihood",
            *ridge.describe_shards(self.shards_),
            *self.blocks_[0].adjustment.describe(),
        ]

    def contributions(self, person: Cohort) -> dict[str, Array]:
        result = {atlas: np.zeros((len(names),) * 2) for atlas, names in self.regions_.items()}
        for block in self.blocks_:
            terms = self._centred(person, block)[0] * block.weights[:, 0]
            result[block.atlas] += vector_as_matrix(terms, len(block.root))
        return result

    def columns_used(self) -> dict[str, list[str]]:
        return self.blocks_[0].adjustment.columns

    def _correlations(self, cohort: Cohort, atlas: str) -> Rows:
        return cohort.features(correlations, atlas, parts=self.parts, equalise=self.equalise)

    def _vectors(self, cohort: Cohort, atlas: str, shrinkage: float, root: Array) -> Array:
        return tangent_vectors(self._correlations(cohort, atlas), len(cohort), shrinkage, root)

    def _centred(self, cohort: Cohort, block: Block) -> Array:
        vectors = self._vectors(cohort, block.atlas, block.shrinkage, block.root)
        return np.asarray(block.adjustment.apply(vectors, cohort) - block.mean)

    def _log_odds(self, cohort: Cohort) -> Array:
        scores = sum(_scores(self._centred(cohort, block), block.weights) for block in self.blocks_)
        return np.asarray(self.intercept_ + scores)[:, 0]

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self._fit_each(cohort, y[:, None], observer)

    def _fit_held_out(self, cohort: Cohort, y: Array, observer: Observer | None) -> Array:
        return self._fit_each(cohort, y[:, None], observer).held_out[:, 0]

    def _fit_labellings(self, train: Cohort, labellings: Array, test: Cohort, observer: Observer | None) -> Array:
        # The tangent spaces and Gram matrices do not depend on the labels, so all labellings share them.
        blend = self._fit_each(train, labellings, observer)
        scores = blend.intercept + sum(_scores(self._centred(test, b), b.weights) for b in self.blocks_)
        self.blocks_: list[Block] = [replace(b, weights=b.weights[:, :1].copy()) for b in self.blocks_]
        return np.asarray(scores.T)

    def _fit_each(self, cohort: Cohort, labellings: Array, observer: Observer | None = None) -> ridge.Blend:
        """Fit to each column of (people, labellings) at once."""
        kernels: list[list[tuple[Block, Array]]] = []
        steps = len(self.shrinkage) * len(self.regions_) + 1  # each block, then the solve
        for shrinkage in self.shrinkage:
            kernels.append([])
            for atlas in self.regions_:
                kernels[-1].append(self._block(cohort, labellings[:, 0], atlas, shrinkage))
                if observer:
                    observer(sum(map(len, kernels)) / steps, None)
        # Every atlas gets an equal say, and a penalty of 1 equals one person's squared length.
        scales = [[1 / (_mean_square(vectors) + 1e-15) / len(kernel) for _, vectors in kernel] for kernel in kernels]
        candidates = [
            ridge.solve([vectors for _, vectors in kernel], kernel_scales, labellings, self.penalty, cohort.groups)
            for kernel, kernel_scales in zip(kernels, scales, strict=True)
        ]
        blend = ridge.blend(candidates, labellings)
        self.blocks_ = [
            replace(block, weights=vectors.T @ (scale * duals).astype(np.float32))
            for kernel, kernel_scales, duals in zip(kernels, scales, blend.duals, strict=True)
            for (block, vectors), scale in zip(kernel, kernel_scales, strict=True)
        ]
        self.intercept_ = float(blend.intercept[0])
        self.shards_ = len(ridge.random_shards(cohort.groups))
        shares = blend.shares[..., 0]
        self.details_ = {
            "shrinkage (weighted mean)": float(shares.sum(axis=1) @ self.shrinkage),
            "penalty (weighted mean)": float(shares.sum(axis=0) @ self.penalty),
        }
        return blend

    def _block(self, cohort: Cohort, y: Array, atlas: str, shrinkage: float) -> tuple[Block, Array]:
        """A block without its weights, and the training people's centred vectors in it."""
        root = square_root(shrunk(self._correlations(cohort, atlas).mean().mean(axis=0), shrinkage))
        vectors = self._vectors(cohort, atlas, shrinkage, root)
        adjustment = self._adjustment(vectors, cohort, y)
        vectors = adjustment.apply(vectors, cohort)
        mean = vectors.mean(axis=0, dtype=float).astype(np.float32)
        vectors -= mean
        return Block(atlas, shrinkage, root, adjustment, mean, np.empty(0)), vectors


def _mean_square(vectors: Array) -> float:
    return float(np.vecdot(vectors, vectors).mean())


def _scores(vectors: Array, weights: Array) -> Array:
    """(people, labellings). The first is summed person by person, so no batch can change its rounding."""
    first = [np.sum(vector * weights[:, 0], dtype=float) for vector in vectors]
    return np.column_stack([first, vectors @ weights[:, 1:]])


@dataclass(repr=False, eq=False, kw_only=True)
class Auto(Tangent):
    """The default model: `Tangent` on the two halves of each scan, with all frames at one amplitude.

    Args:
        atlases: Which atlases to use, each with an equal say; by default all.
        shrinkage: How far the correlations are shrunk towards zero, from 0 to 1. Each value gives candidates.
        penalty: The ridge's penalties, where 1 is one person's squared length.
        parts: The number of equal parts of the scan that are mapped apart, and averaged.
        equalise: First bring every frame to one amplitude, so that a few loud ones cannot dominate.
        combat: Remove differences between sites, by ComBat.
        regress: Columns to regress out, such as ("age", "mean_fd").
        random_state: Not used: the fit draws nothing.
    """

    shrinkage: Shrinkages = (0.25, 0.6)
    penalty: Penalties = (1.0, 2.0)
    parts: Annotated[int, Field(ge=1, le=4)] = 2
    equalise: bool = True
