"""A recording in another atlas: each region is a weighted mean of the recorded regions near it."""

import numpy as np
from scipy.spatial.distance import cdist

from restdx.arrays import Array
from restdx.features.connectome import Connectome, Recording
from restdx.features.scan import Scan

SPREAD = 10.0  # mm, the standard deviation of the Gaussian that weights by the distance between centres
REACH = 25.0  # mm; a region with no living one so near is dead


class Derivation:
    """From one atlas's centres to another's, each (regions, 3)."""

    def __init__(self, source: Array, target: Array) -> None:
        distances = cdist(source, target)
        self.near = distances <= REACH
        self.weights = np.where(self.near.any(axis=0), np.exp(-(distances**2) / (2 * SPREAD**2)), 0).astype(np.float32)
        self.distances = distances.min(axis=0)  # from each region to the nearest that is recorded

    def __call__(self, recording: Recording) -> Recording:
        alive = ~recording.dead
        weights = self.weights * alive[:, None] * self.near[alive].any(axis=0)
        weights /= weights.sum(axis=0) + np.float32(1e-30)
        return _of_matrix(recording, weights) if isinstance(recording, Connectome) else _of_series(recording, weights)


def _of_series(scan: Scan, weights: Array) -> Scan:
    values = scan.values @ weights
    for run in np.unique(scan.runs):
        spread = values[scan.runs == run].std(axis=0)
        values[scan.runs == run] /= np.where(spread > 1e-6, spread, np.inf)
    amplitudes = scan.amplitudes @ weights * values.any(axis=0)
    usual = np.median(amplitudes[amplitudes > 0]) if amplitudes.any() else 1
    return Scan(values, scan.times, scan.runs, scan.tr, amplitudes / usual)


def _of_matrix(matrix: Connectome, weights: Array) -> Connectome:
    """The correlations that the same means of its series would have."""
    covariances = weights.T @ matrix.correlations @ weights
    spread = np.sqrt(np.where(covariances.diagonal() > 1e-9, covariances.diagonal(), np.inf))
    return Connectome.from_correlations((covariances / spread / spread[:, None]).clip(-1, 1))
