"""Least squares on designs in which some terms may only repeat others."""

import numpy as np
from scipy.linalg import svd

from restdx.arrays import Array

REPEATED = 1e-8  # a direction this much smaller than the largest is only rounding


def basis_of(design: Array) -> Array:
    """Orthonormal columns that span it. A term that only repeats others adds none."""
    return _decomposed(design, REPEATED)[0]


def least_squares(design: Array, values: Array, repeated: float = REPEATED) -> tuple[Array, int]:
    """The smallest slopes that fit the values best, and the design's rank."""
    basis, sizes, directions = _decomposed(design, repeated)
    return np.asarray((directions.T / sizes) @ (basis.T @ values)), len(sizes)


def _decomposed(design: Array, repeated: float) -> tuple[Array, Array, Array]:
    if not design.size:  # scipy 1.13 refuses it.
        return np.empty((len(design), 0), design.dtype), np.empty(0, design.dtype), design[:0, :]
    # LAPACK's default driver, which `orth`, `lstsq` and `pinv` rely on, sometimes fails to converge on terms for sites.
    basis, sizes, directions = svd(design, full_matrices=False, lapack_driver="gesvd")
    rank = np.count_nonzero(sizes > repeated * sizes.max())
    return basis[:, :rank], sizes[:rank], directions[:rank]
