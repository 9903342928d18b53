"""The default model. Its features depend on one scan alone, so all folds, seeds and labellings share them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import MOST_SCANS_MULTIPLIED
from restdx.features.connectivity import from_upper
from restdx.features.precision import USUAL_SHRINKAGES, USUAL_WINDOW, precision_edges, samples
from restdx.models.base import Observer, Tags
from restdx.models.fitting import refits_cheaply
from restdx.models.linear import ridge
from restdx.models.linear.blocks import BlockRidge
from restdx.models.linear.kernels import OfProducts
from restdx.models.settings import Penalties, Shrinkages

WINDOW_STEP = 10  # a shorter window is a multiple of this, so that the folds mostly agree on it


def filled_window(cohort: Cohort, atlases: Iterable[str], longest: int = USUAL_WINDOW) -> int | None:
    """The longest window that 95% of the scans fill; None where there are only matrices."""
    lengths = [samples(scan) for atlas in atlases if cohort.has_series(atlas) for scan in cohort.scans(atlas)]
    if not lengths:
        return None
    filled = int(np.quantile(lengths, 0.05, method="lower"))
    return min(longest, max(1, filled // WINDOW_STEP) * WINDOW_STEP)


@dataclass(repr=False, eq=False, kw_only=True)
class Auto(BlockRidge):
    """The default model: ridge regression on partial connectivity, averaged over windows of one length.

    Args:
        atlases: Which atlases to use, each with an equal say; by default all.
        shrinkage: How far the correlations are shrunk before they are inverted, from 0 to 1. Several values give
            candidates, which are averaged by their leave-one-out likelihood.
        penalty: The ridge's, where 1 is one person's squared length. Several give candidates too.
        window: The frames in a window, at about 2 s each. It is shortened until 95% of training scans fill it.
        equalise: First bring every frame to one amplitude, so that a few loud ones cannot dominate.
        combat: Remove differences between sites, by ComBat.
        regress: Columns to regress out, such as ("age", "mean_fd").
        random_state: Not used: the fit draws nothing.
    """

    shrinkage: Shrinkages = USUAL_SHRINKAGES
    penalty: Penalties = (1.0,)
    window: Annotated[int, Field(ge=WINDOW_STEP, le=1000)] = USUAL_WINDOW
    equalise: bool = True

    learned: ClassVar[Mapping[str, Any]] = {"window_": int | None, "sites_": int}

    @property
    def tags(self) -> Tags:
        # What is removed from the features depends on the fold.
        return replace(super().tags, is_light=refits_cheaply(self) and not (self.combat or self.regress))

    def describe(self) -> list[str]:
        what = "ridge regression on the off-diagonal entries of the shrinkage-regularised precision matrix"
        if self.window_:
            what += f", averaged over windows of {self.window_} smoothed frames"
        if sites := getattr(self, "sites_", 0):  # Only a joint model has them.
            return [what, f"the sum of the weights that {sites} sites each fitted to their own people"]
        return [what, *super().describe()]

    def _prepare(self, cohort: Cohort) -> None:
        self.window_ = filled_window(cohort, self.regions_, self.window)

    def _feature_settings(self, shrinkage: float) -> dict[str, Any]:
        return {"window": self.window_ or self.window, "shrinkage": shrinkage, "equalise": self.equalise}

    def _vectors(self, cohort: Cohort, atlas: str, shrinkage: float, root: Array) -> Array:
        return cohort.features(precision_edges, atlas, **self._feature_settings(shrinkage))[:]

    def _as_matrix(self, vector: Array, regions: int) -> Array:
        return from_upper(vector)

    def _shares_products(self, train: Cohort) -> bool:
        """Whether a fit can start from the products of people's features, which are computed once for the cohort."""
        return self.tags.is_light and len(train) <= MOST_SCANS_MULTIPLIED

    def _fit_labellings(self, train: Cohort, labellings: Array, test: Cohort, observer: Observer | None) -> Array:
        if not self._shares_products(train):
            return super()._fit_labellings(train, labellings, test, observer)
        blend, kernels = self._solved(train, labellings)
        self.blocks_ = []
        scores = blend.intercept + np.zeros((len(test), 1))
        for shrinkage, kernel, duals in zip(self.shrinkage, kernels, blend.duals, strict=True):
            # The duals sum to zero, so a test person's product with the mean drops out.
            for atlas, scale, means in zip(self.regions_, kernel.scales, kernel.means, strict=True):
                cross = test.products(train, precision_edges, atlas, **self._feature_settings(shrinkage))
                cross -= means.astype(np.float32)
                scores += scale * (cross @ duals.astype(np.float32))
        return self._by_labelling(scores)

    def _fit_each(self, cohort: Cohort, labellings: Array, observer: Observer | None = None) -> ridge.Blend:
        if not self._shares_products(cohort):
            return super()._fit_each(cohort, labellings, observer)
        blend, kernels = self._solved(cohort, labellings)
        self.blocks_ = []
        for shrinkage, kernel, duals in zip(self.shrinkage, kernels, blend.duals, strict=True):
            for atlas, scale in zip(self.regions_, kernel.scales, strict=True):
                block, vectors = self._block(cohort, labellings[:, 0], atlas, shrinkage)
                self.blocks_.append(replace(block, weights=vectors.T @ (scale * duals).astype(np.float32)))
        return blend

    def _solved(self, train: Cohort, labellings: Array) -> tuple[ridge.Blend, list[OfProducts]]:
        """The duals, and each shrinkage's kernel."""
        self._prepare(train)
        kernels = []
        for shrinkage in self.shrinkage:
            grams = [train.gram(precision_edges, atlas, **self._feature_settings(shrinkage)) for atlas in self.regions_]
            kernels.append(OfProducts(*zip(*grams, strict=True)))
        return self._blend(kernels, labellings, train), kernels
