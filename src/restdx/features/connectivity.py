"""Connectivity of whole scans and of their windows."""

from functools import cache

import numpy as np
from scipy import stats
from sklearn.covariance import ledoit_wolf_shrinkage

from restdx.arrays import Array
from restdx.features.scan import Scan

# Keeps the Fisher-z of two identical regions finite.
LARGEST_R = 0.9999


def pearson(values: Array) -> Array:
    """(..., frames, regions) to (..., regions, regions). A flat region has a row of zeros."""
    centred = values - values.mean(axis=-2, keepdims=True)
    length = np.sqrt(np.einsum("...fr,...fr->...r", centred, centred))[..., None, :]
    unit = centred / np.where(length > 1e-4, length, np.inf)
    return np.asarray(unit.mT @ unit)


def with_diagonal(matrices: Array, value: float) -> Array:
    """Set the diagonals in place."""
    np.einsum("...ii->...i", matrices)[...] = value
    return matrices


@cache
def _above_diagonal(size: int) -> Array:
    return np.flatnonzero(np.triu(np.ones((size, size), bool), 1))


def upper(matrices: Array) -> Array:
    """The entries above the diagonal, (..., edges)."""
    return matrices.reshape(*matrices.shape[:-2], -1).take(_above_diagonal(matrices.shape[-1]), axis=-1)


def from_upper(edges: Array) -> Array:
    """The symmetric matrix, with a zero diagonal, that has these entries above it."""
    size = round((1 + np.sqrt(1 + 8 * len(edges))) / 2)
    matrix = np.zeros((size, size), edges.dtype)
    matrix[np.triu_indices(size, 1)] = edges
    return matrix + matrix.T


def _fisher(r: Array) -> Array:
    return with_diagonal(np.arctanh(np.clip(r, -LARGEST_R, LARGEST_R)), 0)


def fisher_z(scan: Scan) -> Array:
    """Fisher-z Pearson connectivity with a zero diagonal, (regions, regions)."""
    return _fisher(pearson(scan.values))


def fisher_z_edges(scan: Scan) -> Array:
    return upper(fisher_z(scan))


def pearson_edges(scan: Scan) -> Array:
    return upper(pearson(scan.values))


def ledoit_wolf(scan: Scan) -> Array:
    return with_diagonal((1 - ledoit_wolf_shrinkage(scan.values, assume_centered=True)) * pearson(scan.values), 1)


def _strongest(r: Array, density: float) -> Array:
    bound = np.quantile(upper(r), 1 - density, axis=-1, keepdims=True)[..., None]
    return with_diagonal(r * (r >= np.maximum(bound, 0)), 0)


def strongest(scan: Scan, density: float) -> Array:
    """The graph of that share of the connections, weighted by their correlations; none is negative."""
    return _strongest(pearson(scan.values), density)


def sliding_pearson(scan: Scan, windows: int) -> Array:
    """Connectivity in windows that overlap by half, (windows, regions, regions)."""
    step = len(scan) // (windows + 1)
    return pearson(np.stack([scan.values[at * step : (at + 2) * step] for at in range(windows)]))


def sliding_graphs(scan: Scan, windows: int, density: float) -> Array:
    return _strongest(sliding_pearson(scan, windows), density)


def correlations(scan: Scan, parts: int, equalise: bool) -> Array:
    """Pearson connectivity of each of a few equal parts of the scan, (parts, regions, regions).

    `equalise` first gives every frame the same amplitude, so that a few loud ones cannot dominate.
    """
    values = scan.values
    if equalise:
        values = values / np.sqrt(np.square(values).mean(axis=1, keepdims=True) + 1e-12)
    return with_diagonal(np.stack([pearson(part) for part in np.array_split(values, parts)]), 1)


def window_strengths(scan: Scan, windows: int) -> Array:
    """HWSTCL Eq. 2-3: Fisher-z scaled to 0..1 in each window, (windows, regions, regions)."""
    r = pearson(scan.windows(windows)[0])
    alive = np.einsum("tii->ti", r) > 0.5
    pairs = with_diagonal(alive[:, :, None] & alive[:, None, :], False)
    z = _fisher(r)
    low = np.where(pairs, z, 10).min(axis=(1, 2), keepdims=True)
    high = np.where(pairs, z, -10).max(axis=(1, 2), keepdims=True)
    return np.asarray(pairs * (z - low) / (high - low + np.float32(1e-6)))


def distance_prior(coordinates: Array) -> Array:
    """HWSTCL Eq. 6."""
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=-1)
    return np.asarray(np.exp(-distances / np.median(upper(distances))), np.float32)


def correlation_with(scores: Array, edges: Array) -> Array:
    """Each column's correlation with the scores, over people; 0 where it does not vary."""
    unit = ((scores - scores.mean()) / (scores.std() + 1e-12)).astype(edges.dtype)
    return np.asarray(unit @ edges / len(unit) / (edges.std(axis=0) + 1e-6))


def welch_test(first: Array, second: Array) -> tuple[Array, Array]:
    """t and p for each column of two groups; 0 and 1 where neither group varies."""
    moments = [(g.mean(axis=0, dtype=float), g.std(axis=0, ddof=1).astype(float), len(g)) for g in (first, second)]
    with np.errstate(all="ignore"):
        t, p = stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False)
    return np.nan_to_num(t), np.nan_to_num(p, nan=1.0)
