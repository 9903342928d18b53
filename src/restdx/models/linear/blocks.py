"""What `auto` and `tangent` share: ridge regression on one block of features for each atlas and shrinkage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from restdx.arrays import Array, PerContrast
from restdx.cohort import Cohort
from restdx.models.adjustment import Adjustable, Adjustment
from restdx.models.base import Observer, Tags
from restdx.models.linear import ridge
from restdx.models.linear.kernels import Kernel, OfFeatures, equal_say
from restdx.models.mixins import FitsManyLabellings, ScoresHeldOut
from restdx.models.settings import Penalties, Shrinkages
from restdx.statistics.calibration import Scale
from restdx.targets import ALL_KINDS


@dataclass(frozen=True)
class Block:
    """One atlas at one shrinkage, and the weights on its features."""

    atlas: str
    shrinkage: float  # how far the correlations were shrunk
    root: Array  # whatever the features need from the training people; empty if nothing
    adjustment: Adjustment  # what is removed from the features
    mean: Array  # the training people's mean features
    weights: Array  # (features, columns); a fitted model has one for each contrast


@dataclass(repr=False, eq=False, kw_only=True)
class BlockRidge(Adjustable, ScoresHeldOut, FitsManyLabellings):
    """A subclass gives the features. Every atlas has an equal say.

    Args:
        shrinkage: Each value gives candidates, which are averaged by their leave-one-out likelihood.
        penalty: Likewise. A penalty of 1 is one person's squared length.
    """

    shrinkage: Shrinkages
    penalty: Penalties

    learned: ClassVar[Mapping[str, Any]] = {"blocks_": list[Block], "intercept_": PerContrast, "shards_": int}

    def describe(self) -> list[str]:
        phrases = ridge.describe_shards(self.shards_)
        if len(self.shrinkage) * len(self.penalty) > 1:
            phrases.insert(0, "averaged over shrinkages and penalties by leave-one-out likelihood")
        return phrases + (self.blocks_[0].adjustment.describe() if self.blocks_ else [])

    @property
    def tags(self) -> Tags:
        return replace(super().tags, targets=ALL_KINDS)

    def contributions(self, person: Cohort) -> dict[str, Array]:
        result = {atlas: np.zeros((len(names),) * 2) for atlas, names in self.regions_.items()}
        for block in self.blocks_:
            terms = self._centred(person, block)[0] * person.target.score(self.target_.as_scores(block.weights))
            result[block.atlas] += self._as_matrix(terms, len(result[block.atlas]))
        return result

    def columns_used(self) -> dict[str, list[str]]:
        return self.blocks_[0].adjustment.columns

    def _prepare(self, cohort: Cohort) -> None:
        """Learn whatever all the blocks' features depend on."""

    def _root(self, cohort: Cohort, atlas: str, shrinkage: float) -> Array:
        return np.empty(0, np.float32)

    def _vectors(self, cohort: Cohort, atlas: str, shrinkage: float, root: Array) -> Array:
        """A fresh (people, features) array."""
        raise NotImplementedError

    def _as_matrix(self, vector: Array, regions: int) -> Array:
        raise NotImplementedError

    def _centred(self, cohort: Cohort, block: Block) -> Array:
        vectors = self._vectors(cohort, block.atlas, block.shrinkage, block.root)
        vectors = block.adjustment.apply(vectors, cohort)
        vectors -= block.mean
        return vectors

    def _log_odds(self, cohort: Cohort) -> Array:
        return np.asarray(self.intercept_ + self.target_.as_scores(self._columns(cohort)))

    def _columns(self, cohort: Cohort) -> Array:
        """The scores without their intercept, (people, columns)."""
        true, total = len(self.target_.contrasts), np.zeros((len(cohort), self.blocks_[0].weights.shape[1]))
        for block in self.blocks_:
            vectors = self._centred(cohort, block)
            total[:, :true] += ridge.weighted_sums(vectors, block.weights[:, :true])
            total[:, true:] += vectors @ block.weights[:, true:]
        return total

    def _by_labelling(self, columns: Array) -> Array:
        """The scores under each labelling in turn, from (people, columns)."""
        by_person = columns.reshape(len(columns), -1, len(self.target_.contrasts))
        return np.asarray(self.target_.as_scores(by_person.swapaxes(0, 1)))

    def _fit_held_out(self, cohort: Cohort, y: Array, observer: Observer | None) -> Array:
        return self._fit_each(cohort, y[:, None], observer).held_out

    def _fit_labellings(self, train: Cohort, labellings: Array, test: Cohort, observer: Observer | None) -> Array:
        # The features and Gram matrices do not depend on the labels, so all labellings share them.
        blend = self._fit_each(train, labellings, observer)
        return self._by_labelling(blend.intercept + self._columns(test))

    def _fit_each(self, cohort: Cohort, labellings: Array, observer: Observer | None = None) -> ridge.Blend:
        """Fit to each column of (people, labellings) at once."""
        self._prepare(cohort)
        kernels: list[list[tuple[Block, Array]]] = []
        steps = len(self.shrinkage) * len(self.regions_) + 1  # each block, then the solve
        for shrinkage in self.shrinkage:
            kernels.append([])
            for atlas in self.regions_:
                kernels[-1].append(self._block(cohort, labellings[:, 0], atlas, shrinkage))
                if observer:
                    observer(sum(map(len, kernels)) / steps, None)
        scales = [[equal_say(np.vecdot(v, v), len(kernel)) for _, v in kernel] for kernel in kernels]
        features = [OfFeatures([v for _, v in kernel], own) for kernel, own in zip(kernels, scales, strict=True)]
        blend = self._blend(features, labellings, cohort)
        self.blocks_: list[Block] = [
            replace(block, weights=vectors.T @ (scale * duals).astype(np.float32))
            for kernel, own, duals in zip(kernels, scales, blend.duals, strict=True)
            for (block, vectors), scale in zip(kernel, own, strict=True)
        ]
        return blend

    def _blend(self, kernels: Sequence[Kernel], labellings: Array, cohort: Cohort) -> ridge.Blend:
        columns, true = ridge.columns_of(labellings, cohort.target), len(cohort.target.contrasts)
        candidates = [ridge.solve(kernel, columns, self.penalty, cohort.groups, true) for kernel in kernels]
        blend = ridge.blend(candidates, labellings, cohort.target)
        self.intercept_: PerContrast = cohort.target.as_scores(blend.intercept[:true])
        self.shards_ = len(ridge.random_shards(cohort.groups))
        self.scale_ = Scale.of(blend.held_out)
        if (shares := blend.shares[..., :true].mean(axis=-1)).size > 1:
            self.details_["shrinkage (weighted mean)"] = float(shares.sum(axis=1) @ self.shrinkage)
            self.details_["penalty (weighted mean)"] = float(shares.sum(axis=0) @ self.penalty)
        return blend

    def _block(self, cohort: Cohort, y: Array, atlas: str, shrinkage: float) -> tuple[Block, Array]:
        """A block without its weights, and the training people's centred vectors in it."""
        root = self._root(cohort, atlas, shrinkage)
        vectors = self._vectors(cohort, atlas, shrinkage, root)
        adjustment = self._adjustment(vectors, cohort, y)
        vectors = adjustment.apply(vectors, cohort)
        mean = vectors.mean(axis=0, dtype=float).astype(np.float32)
        vectors -= mean
        return Block(atlas, shrinkage, root, adjustment, mean, np.empty(0)), vectors
