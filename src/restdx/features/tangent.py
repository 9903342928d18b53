"""The tangent space of correlation matrices at a reference."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import eigh

from restdx.arrays import Array


def shrunk(correlations: Array, shrinkage: float) -> Array:
    identity = np.eye(correlations.shape[-1], dtype=correlations.dtype)
    return np.asarray((1 - shrinkage) * correlations + shrinkage * identity)


def _map_eigenvalues(matrix: Array, function: Callable[[Array], Array]) -> Array:
    # scipy keeps float32 where numpy would widen it, and takes 0.6 of the time.
    values, vectors = eigh(matrix.T, driver="evd", check_finite=False)
    return np.asarray((vectors * function(np.maximum(values, 1e-7))) @ vectors.T)


def whitener(reference: Array) -> Array:
    return _map_eigenvalues(reference, lambda values: values**-0.5)


@cache
def _entries(size: int) -> tuple[Array, Array]:
    """Flat positions of the upper triangle, and weights that make its length the Frobenius norm over root 2."""
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 0.5**0.5, 1).astype(np.float32)


def tangent_vector(matrices: Array, whitening: Array) -> Array:
    """The mean of log(W C W) over (parts, regions, regions), as its upper triangle with the diagonal."""
    total = np.sum([_map_eigenvalues(whitening @ matrix @ whitening, np.log) for matrix in matrices], axis=0)
    positions, weights = _entries(len(whitening))
    return np.asarray(total.take(positions) * weights / len(matrices))


def vector_as_matrix(vector: Array, size: int) -> Array:
    """Spread a tangent vector's entries over both triangles, unscaled."""
    matrix = np.zeros((size, size), vector.dtype)
    matrix[np.triu_indices(size)] = vector
    return np.asarray(matrix + np.triu(matrix, 1).T)
