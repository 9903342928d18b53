"""A linear model of tangent-space connectivity."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import Rows
from restdx.features.connectivity import correlations
from restdx.features.tangent import shrunk, square_root, tangent_vectors, vector_as_matrix
from restdx.models.linear.blocks import BlockRidge
from restdx.models.settings import Penalties, Shrinkages


@dataclass(repr=False, eq=False, kw_only=True)
class Tangent(BlockRidge):
    """Ridge regression on connectivity in the tangent space at the training mean.

    Each `shrinkage` and `penalty` gives a candidate; they are averaged by their leave-one-out likelihood.

    Args:
        atlases: Which atlases to use, each with an equal say; by default all.
        shrinkage: How far the correlations are shrunk towards zero, from 0 to 1.
        penalty: The ridge's penalties, where 1 is one person's squared length.
        parts: The number of equal parts of the scan that are mapped apart, and averaged.
        equalise: First bring every frame to one amplitude, so that a few loud ones cannot dominate.
        diagonal: Keep the tangent matrix's diagonal. It shows how long a scan is, as do several `parts`.
        combat: Remove differences between sites, by ComBat.
        regress: Columns to regress out, such as ("age", "mean_fd").
        random_state: Not used: the fit draws nothing.
    """

    shrinkage: Shrinkages = (0.1, 0.5)
    penalty: Penalties = (0.3, 1.0, 3.0)
    parts: Annotated[int, Field(ge=1, le=4)] = 1
    equalise: bool = False
    diagonal: bool = False

    def describe(self) -> list[str]:
        what = "ridge regression on tangent-space connectivity (Varoquaux et al. 2010)"
        if not self.diagonal:
            what += " without its diagonal"
        if self.parts > 1:
            what += f", in each of {self.parts} parts of a series"
        return [what, *super().describe()]

    def _correlations(self, cohort: Cohort, atlas: str) -> Rows:
        return cohort.features(correlations, atlas, parts=self.parts, equalise=self.equalise)

    def _root(self, cohort: Cohort, atlas: str, shrinkage: float) -> Array:
        """The square root of the training people's mean, where the space touches."""
        return square_root(shrunk(self._correlations(cohort, atlas).mean().mean(axis=0), shrinkage))

    def _vectors(self, cohort: Cohort, atlas: str, shrinkage: float, root: Array) -> Array:
        return tangent_vectors(self._correlations(cohort, atlas), len(cohort), shrinkage, root, self.diagonal)

    def _as_matrix(self, vector: Array, regions: int) -> Array:
        return vector_as_matrix(vector, regions)
