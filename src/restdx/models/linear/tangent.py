"""Linear models of tangent-space connectivity: `tangent`, and the default, `auto`."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import Rows
from restdx.features.connectivity import correlation_with, correlations, fisher_z_edges, from_upper
from restdx.features.tangent import shrunk, square_root, tangent_vectors, vector_as_matrix
from restdx.models.adjustment import Adjustable, Adjustment
from restdx.models.base import Importance, Observer
from restdx.models.linear import ridge
from restdx.models.settings import Penalties, Shrinkages


@dataclass(frozen=True)
class Block:
    """One atlas at one shrinkage: its tangent space, and the weights on it."""

    atlas: str
    shrinkage: float
    root: Array  # of the training people's mean, where the space touches
    adjustment: Adjustment
    mean: Array
    weights: Array  # (features, labellings); a fitted model has one labelling


@dataclass(repr=False, eq=False, kw_only=True)
class Tangent(Adjustable):
    """Ridge regression on connectivity in the tangent space at the training mean, over all atlases.

    Each `shrinkage` and `penalty` gives a candidate; they are averaged by their leave-one-out likelihood.
    """

    shrinkage: Shrinkages = (0.1, 0.5)
    penalty: Penalties = (0.3, 1.0, 3.0)
    parts: Annotated[int, Field(ge=1, le=4)] = 1
    equalise: bool = False

    def fit_held_out(self, cohort: Cohort, y: Array) -> Array:
        """Fit, and return each training person's log-odds from a fit without them."""
        return self._fit_each(cohort.blind(), self._begin(cohort, y)[:, None]).held_out[:, 0]

    def fit_and_permute(
        self, train: Cohort, y: Array, shuffles: Array, test: Cohort, observer: Observer | None = None
    ) -> Array:
        # The tangent spaces and Gram matrices do not depend on the labels, so all labellings share them.
        blend = self._fit_each(train.blind(), np.vstack([self._begin(train, y), shuffles]).T, observer)
        scores = blend.intercept + sum(_scores(self._centred(test, b), b.weights) for b in self.blocks_)
        self.blocks_: list[Block] = [replace(b, weights=b.weights[:, :1].copy()) for b in self.blocks_]
        return np.asarray(scores.T)

    def refits_cheaply(self) -> bool:
        return True

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        """Activation patterns (Haufe et al. 2014): a weight may only cancel noise, a pattern shows signal."""
        scores = self.decision_function(cohort)
        result = {}
        for atlas in self.regions_:
            pattern = from_upper(correlation_with(scores, cohort.features(fisher_z_edges, atlas)[:]))
            result[atlas] = Importance(
                pattern,
                np.sqrt(np.square(pattern).mean(axis=1)),
                "activation pattern: the connection's correlation with the score",
                "root mean square of the region's activation pattern",
            )
        return result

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

    def _fit_each(self, cohort: Cohort, labellings: Array, observer: Observer | None = None) -> ridge.Blend:
        """Fit to each column of (people, labellings) at once."""
        groups: list[list[tuple[Block, Array]]] = []
        steps = len(self.shrinkage) * len(self.regions_) + 1  # each block, then the solve
        for shrinkage in self.shrinkage:
            groups.append([])
            for atlas in self.regions_:
                groups[-1].append(self._block(cohort, labellings[:, 0], atlas, shrinkage))
                if observer:
                    observer(sum(map(len, groups)) / steps, None)
        # Every atlas gets an equal say, and a penalty of 1 equals one person's squared length.
        scales = [[1 / (_mean_square(vectors) + 1e-15) / len(group) for _, vectors in group] for group in groups]
        candidates = [
            ridge.solve([vectors for _, vectors in group], group_scales, labellings, self.penalty)
            for group, group_scales in zip(groups, scales, strict=True)
        ]
        blend = ridge.blend(candidates, labellings)
        self.blocks_ = [
            replace(block, weights=vectors.T @ (scale * duals).astype(np.float32))
            for group, group_scales, duals in zip(groups, scales, blend.duals, strict=True)
            for (block, vectors), scale in zip(group, group_scales, strict=True)
        ]
        self.intercept_ = float(blend.intercept[0])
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
    """The default model: `Tangent` on the two halves of each scan, with all frames at one amplitude."""

    shrinkage: Shrinkages = (0.25, 0.6)
    penalty: Penalties = (1.0, 2.0)
    parts: Annotated[int, Field(ge=1, le=4)] = 2
    equalise: bool = True
