"""Partial connectivity in windows of one length: a feature of one scan alone, which does not show how long it is.

How noisy a correlation matrix is depends on its number of frames, and any nonlinear function of it shows that. So
every scan is covered by windows of the same number of frames, and their features are averaged.
"""

import math

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.ndimage import gaussian_filter1d

from restdx.arrays import Array
from restdx.features.connectivity import equalised, from_upper, upper
from restdx.features.connectome import Connectome, Recording
from restdx.features.scan import Scan

USUAL_WINDOW, USUAL_SHRINKAGES = 60, (0.25, 0.85)
NETWORK_SHRINKAGE = 0.6
SAMPLE_SECONDS = 2.0  # faster scans are thinned to about this, so that a window is about two minutes
SMOOTHING_SECONDS = 1.5


def samples(scan: Scan) -> int:
    """How many frames a scan has once it is thinned."""
    return math.ceil(len(scan) / _stride(scan))


def _stride(scan: Scan) -> int:
    return max(1, round(SAMPLE_SECONDS / scan.tr))


def precision_edges(scan: Recording, window: int, shrinkage: float, equalise: bool) -> Array:
    """Minus the inverse of the shrunk correlations, above the diagonal, as a mean over windows.

    With C the correlations and a = s / (1 - s), that is C (C + a)^-1 up to a factor. For a window X of unit columns
    it is X' (XX' + a)^-1 X, so the matrix to invert has a row for each frame, at any number of regions.
    """
    ridge = shrinkage / (1 - shrinkage)
    if isinstance(scan, Connectome):
        values, vectors = np.linalg.eigh(scan.correlations)
        return upper(vectors * (values.clip(0) / (values.clip(0) + ridge)) @ vectors.T)
    series = equalised(scan.values) if equalise else scan.values
    series = gaussian_filter1d(series, SMOOTHING_SECONDS / scan.tr, axis=0, truncate=3)[:: _stride(scan)]
    window = min(window, len(series))
    starts = np.linspace(0, len(series) - window, math.ceil(len(series) / window)).round().astype(int)
    X = series[starts[:, None] + np.arange(window)]
    X -= X.mean(axis=1, keepdims=True)
    length = np.sqrt(np.einsum("wfr,wfr->wr", X, X))[:, None]
    X /= np.where(length > 1e-4, length, np.inf)
    factors = np.linalg.cholesky(X @ X.mT + ridge * np.eye(window, dtype=X.dtype))
    # At this size, to invert and multiply takes half as long as to solve.
    invert = get_lapack_funcs("trtri", [factors])
    whitened = np.vstack(np.array([invert(L, lower=True)[0] for L in factors]) @ X)
    return upper(whitened.T @ whitened) / len(starts)


def precision_matrix(scan: Recording, window: int) -> Array:
    """The same as a matrix with a zero diagonal, at one middling shrinkage: a network's rows."""
    return from_upper(precision_edges(scan, window, NETWORK_SHRINKAGE, equalise=True))
