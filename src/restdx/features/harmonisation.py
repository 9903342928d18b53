"""Removing site and confounds from (people, features). Both are fitted on training people, without labels."""

from dataclasses import dataclass

import numpy as np

from restdx.arrays import Array
from restdx.least_squares import least_squares


@dataclass(frozen=True)
class ComBat:
    """Parametric empirical-Bayes ComBat (Johnson et al. 2007; Fortin et al. 2018).

    People of a site that was unseen or had one training person pass through unchanged, as does a constant
    feature: nothing is known of their shift and scale.
    """

    sites: list[str]  # the sites that had two or more training people
    mean: Array  # each feature's mean over the training people, (features,)
    shift: Array  # each site's offset, (sites, features), in the features' own units
    scale: Array  # each site's spread relative to the pooled one, (sites, features)

    @classmethod
    def fit(cls, features: Array, sites: Array) -> "ComBat":
        """Estimate each site's shift and scale. With fewer than two sites, there is none to remove.

        `features` is (people, features).
        """
        names = [str(name) for name, n in zip(*np.unique(sites, return_counts=True), strict=True) if n > 1]
        shift = np.zeros((len(names), features.shape[1]), features.dtype)
        scale = np.ones_like(shift)
        if len(names) < 2:
            return cls(names, features.mean(axis=0), shift, scale)
        counts = np.array([np.sum(sites == name) for name in names])
        means = np.stack([features[sites == name].mean(axis=0, dtype=float) for name in names])
        variances = np.stack([features[sites == name].var(axis=0, ddof=1, dtype=float) for name in names])
        mean = counts @ means / counts.sum()
        spread = np.sqrt((counts - 1) @ variances / counts.sum())
        varies = spread > 1e-6 * spread.max()
        for site, count in enumerate(counts):
            gamma, delta = _posterior(
                (means[site] - mean)[varies] / spread[varies], variances[site, varies] / spread[varies] ** 2, count
            )
            shift[site, varies], scale[site, varies] = gamma * spread[varies], np.sqrt(delta)
        return cls(names, mean.astype(features.dtype), shift, scale)

    def transform(self, features: Array, sites: Array) -> Array:
        """A copy of the features, with each known site's shift and scale removed. `features` is (people, features)."""
        result = features.copy()
        for name, shift, scale in zip(self.sites, self.shift, self.scale, strict=True):
            here = sites == name
            result[here] = (features[here] - self.mean - shift) / scale + self.mean
        return result


def _posterior(gamma_hat: Array, delta_hat: Array, count: int) -> tuple[Array, Array]:
    """One site's shifts and variances, each drawn towards the mean over features."""
    tau = gamma_hat.var(ddof=1)
    m, s = delta_hat.mean(), max(delta_hat.var(ddof=1), 1e-12)
    a, b = (2 * s + m**2) / s, (m * s + m**3) / s
    gamma, delta = gamma_hat, np.maximum(delta_hat, 1e-12)
    for _ in range(100):
        previous = delta
        gamma = (tau * count * gamma_hat + delta * gamma_hat.mean()) / (tau * count + delta)
        squares = (count - 1) * delta_hat + count * (gamma_hat - gamma) ** 2
        delta = np.maximum((squares / 2 + b) / (count / 2 + a - 1), 1e-12)
        if np.allclose(delta, previous, rtol=1e-6, atol=0):
            break
    return gamma, delta


def confound_slopes(features: Array, confounds: Array) -> Array:
    """Least-squares slopes, (confounds, features), for confounds of mean zero.

    `features` is (people, features), and `confounds` is (people, confounds).
    """
    return least_squares(confounds.astype(features.dtype), features, repeated=1e-5)[0]
