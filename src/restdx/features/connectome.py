"""One person's connectivity in one atlas, for studies that share no series."""

from dataclasses import dataclass
from typing import NoReturn, TypeAlias

import numpy as np

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.features.content import Hashed
from restdx.features.scan import Scan


@dataclass(frozen=True, eq=False)
class Connectome(Hashed):
    """A matrix of correlations."""

    # (regions, regions) float32. A dead region's row is zeros, and any other has 1 on the diagonal.
    correlations: Array

    @classmethod
    def from_correlations(cls, matrix: Array) -> "Connectome":
        """Check a matrix, and mark its dead regions. `matrix` is (regions, regions)."""
        values = np.array(matrix, np.float32)
        if values.ndim != 2 or len(values) != values.shape[1] or len(values) < 2:
            raise InputError(f"its shape is {values.shape}; a matrix is regions x regions")
        np.fill_diagonal(values, 0)
        alive = np.nan_to_num(values).any(axis=0)
        values[~alive] = values[:, ~alive] = 0
        if missing := int(np.isnan(values).sum()) // 2:
            raise InputError(
                f"it lacks {missing} of its connections; fill those in, or empty their regions' others too"
            )
        if not (alive.any() and np.allclose(values, values.T, atol=1e-3) and np.abs(values).max() <= 1.001):
            raise InputError("it is not a symmetric matrix of numbers from -1 to 1; give Pearson correlations")
        np.fill_diagonal(values, alive)
        return cls((values + values.T) / 2)

    @property
    def dead(self) -> Array:
        """Which regions have no signal."""
        return np.asarray(self.correlations.diagonal() == 0)

    @property
    def values(self) -> NoReturn:
        """There are none: a feature that asks for the series is told so."""
        raise InputError("This needs region series, and the cohort has only connectivity matrices.")


# What a cohort holds of one person in one atlas.
Recording: TypeAlias = Scan | Connectome
