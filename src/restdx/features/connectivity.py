"""Connectivity of whole scans and of their windows."""

from functools import cache

import numpy as np
from scipy import stats

from restdx.arrays import Array
from restdx.features.connectome import Connectome, Recording
from restdx.features.logarithm import map_eigenvalues
from restdx.features.scan import Scan

# Keeps the Fisher-z of two identical regions finite.
LARGEST_R = 0.9999
CONNECTIONS_AT_A_TIME = 512


def pearson(values: Array) -> Array:
    """Correlations, (..., regions, regions). A flat region has a row of zeros. `values` is (..., frames, regions)."""
    centred = values - values.mean(axis=-2, keepdims=True)
    length = np.sqrt(np.einsum("...fr,...fr->...r", centred, centred))[..., None, :]
    unit = centred / np.where(length > 1e-4, length, np.inf)
    return np.asarray(unit.mT @ unit)


def with_diagonal(matrices: Array, value: float) -> Array:
    """Set the diagonals in place. `matrices` is (..., regions, regions)."""
    np.einsum("...ii->...i", matrices)[...] = value
    return matrices


@cache
def _above_diagonal(size: int) -> Array:
    return np.flatnonzero(np.triu(np.ones((size, size), bool), 1))


def upper(matrices: Array) -> Array:
    """The entries above the diagonal, (..., edges). `matrices` is (..., regions, regions)."""
    return matrices.reshape(*matrices.shape[:-2], -1).take(_above_diagonal(matrices.shape[-1]), axis=-1)


def from_upper(edges: Array) -> Array:
    """The symmetric matrix with a zero diagonal."""
    size = round((1 + np.sqrt(1 + 8 * len(edges))) / 2)
    matrix = np.zeros((size, size), edges.dtype)
    matrix[np.triu_indices(size, 1)] = edges
    return matrix + matrix.T


def correlation_matrix(scan: Recording) -> Array:
    """Pearson connectivity, (regions, regions)."""
    return scan.correlations.copy() if isinstance(scan, Connectome) else pearson(scan.values)


def fisher(r: Array) -> Array:
    """Fisher's z with a zero diagonal. `r` is (..., regions, regions)."""
    return with_diagonal(np.arctanh(np.clip(r, -LARGEST_R, LARGEST_R)), 0)


def fisher_z(scan: Recording) -> Array:
    """Fisher-z Pearson connectivity with a zero diagonal, (regions, regions)."""
    return fisher(correlation_matrix(scan))


def fisher_z_edges(scan: Recording) -> Array:
    """The Fisher z of each connection, (edges,)."""
    return upper(fisher_z(scan))


def pearson_edges(scan: Recording) -> Array:
    """The correlation of each connection, (edges,)."""
    return upper(correlation_matrix(scan))


def ledoit_wolf(scan: Scan) -> Array:
    """Correlations shrunk towards zero by Ledoit and Wolf's rule, (regions, regions)."""
    # Imported here: reading and comparing a study never wait for scikit-learn.
    from sklearn.covariance import ledoit_wolf_shrinkage

    return with_diagonal((1 - ledoit_wolf_shrinkage(scan.values, assume_centered=True)) * pearson(scan.values), 1)


def _strongest(r: Array, density: float) -> Array:
    bound = np.quantile(upper(r), 1 - density, axis=-1, keepdims=True)[..., None]
    return with_diagonal(r * (r >= np.maximum(bound, 0)), 0)


def strongest(scan: Recording, density: float) -> Array:
    """The graph of the strongest connections, weighted by their correlations; none is negative."""
    return _strongest(correlation_matrix(scan), density)


def sliding_pearson(scan: Scan, windows: int) -> Array:
    """Connectivity in windows that overlap by half, (windows, regions, regions)."""
    step = len(scan) // (windows + 1)
    return pearson(np.stack([scan.values[at * step : (at + 2) * step] for at in range(windows)]))


def sliding_graphs(scan: Scan, windows: int, density: float) -> Array:
    """The graph of the strongest connections in each of `sliding_pearson`'s windows."""
    return _strongest(sliding_pearson(scan, windows), density)


def correlations(scan: Recording, parts: int, equalise: bool) -> Array:
    """Pearson connectivity of equal parts of the scan, (parts, regions, regions). A matrix is one part."""
    if isinstance(scan, Connectome):
        # Rounding, thresholding or harmonising can leave a matrix with eigenvalues below zero.
        return map_eigenvalues(with_diagonal(correlation_matrix(scan), 1), lambda values: values.clip(0))[None]
    values = equalised(scan.values) if equalise else scan.values
    return with_diagonal(np.stack([pearson(part) for part in np.array_split(values, parts)]), 1)


def equalised(values: Array) -> Array:
    """The series with every frame at one amplitude. `values` is (frames, regions)."""
    return np.asarray(values / np.sqrt(np.square(values).mean(axis=1, keepdims=True) + 1e-12))


def window_strengths(scan: Scan, windows: int) -> Array:
    """HWSTCL Eq. 2-3: Fisher-z scaled to 0..1 in each window, (windows, regions, regions)."""
    r = pearson(scan.windows(windows)[0])
    alive = np.einsum("tii->ti", r) > 0.5
    # NaN marks what is no connection. Training computes this for every window anew, so it works in place.
    z = with_diagonal(fisher(r), np.nan)
    if not alive.all():
        z[~(alive[:, :, None] & alive[:, None, :])] = np.nan
    low, high = (extreme.reduce(z, axis=(1, 2), keepdims=True) for extreme in (np.fmin, np.fmax))
    z -= low
    z /= high - low + np.float32(1e-6)
    return np.asarray(np.fmax(z, 0, out=z))


def distance_prior(coordinates: Array) -> Array:
    """HWSTCL Eq. 6, (regions, regions). `coordinates` is (regions, 3)."""
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=-1)
    return np.asarray(np.exp(-distances / np.median(upper(distances))), np.float32)


def correlation_with(scores: Array, edges: Array) -> Array:
    """Each connection's correlation with a score, over people; 0 where it does not vary.

    `scores` is (people,), and `edges` is (people, connections).
    """
    unit = ((scores - scores.mean()) / (scores.std() + 1e-12)).astype(edges.dtype)
    pattern = np.empty(edges.shape[1], edges.dtype)
    # A few connections at a time stay in the processor's cache.
    for start in range(0, len(pattern), CONNECTIONS_AT_A_TIME):
        part = edges[:, start : start + CONNECTIONS_AT_A_TIME]
        part = part - part.mean(axis=0)
        spread = np.sqrt(np.einsum("pc,pc->c", part, part) / len(unit))
        pattern[start : start + CONNECTIONS_AT_A_TIME] = unit @ part / len(unit) / (spread + 1e-6)
    return pattern


def welch_test(first: Array, second: Array) -> tuple[Array, Array]:
    """Welch's t and p for each connection; 0 and 1 where neither group varies. `first` is (people, connections)."""
    moments = [(g.mean(axis=0, dtype=float), g.std(axis=0, ddof=1).astype(float), len(g)) for g in (first, second)]
    with np.errstate(all="ignore"):
        t, p = stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False)
    return np.nan_to_num(t), np.nan_to_num(p, nan=1.0)
