"""Knowing a site's scans again from sums over all of them, where nothing of any one person may be kept."""

from dataclasses import dataclass

import numpy as np

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.features.precision import USUAL_SHRINKAGES, precision_edges

FEWEST_SUMS, MOST_SUMS, PEOPLE_FOR_A_SUM = 2, 6, 100
NEAR = 0.35  # a member's product with each sum is 1 or -1, and a stranger's is near 0
# Two sites' means lie this much nearer than two samples' would if they share about a third of their people.
SHARED_PEOPLE = 0.7


@dataclass(frozen=True)
class Marks:
    """Sums of the default model's features, in which each person has a weight of a random sign."""

    atlas: str
    window: int
    people: int
    mean: Array  # (connections,); NaN where too few have one
    sums: Array  # (connections, sums)
    variance: float  # of a person's features, summed over the connections

    @classmethod
    def of(cls, cohort: Cohort, atlas: str, window: int, usable: Array) -> "Marks":
        """Over the connections that are `usable`."""
        features = _features(cohort, atlas, window).astype(float) * usable
        features -= (mean := features.mean(axis=0))
        gram, count = features @ features.T, min(MOST_SUMS, FEWEST_SUMS + len(cohort) // PEOPLE_FOR_A_SUM)
        # Seeded by the scans, so that nobody without them can tell whose sign is which.
        rng = np.random.default_rng([int(cohort.stores[atlas].digests[row][:8], 16) for row in cohort.rows])
        signs = rng.permuted(np.tile(np.resize([-1.0, 1.0], len(cohort))[:, None], count), axis=0)
        duals = np.linalg.solve(gram + 1e-3 * gram.diagonal().mean() * np.eye(len(gram)), signs - signs.mean(axis=0))
        variance = float(gram.trace() / (len(cohort) - 1))
        mean, sums = np.where(usable, mean, np.nan), features.T @ duals
        return cls(atlas, window, len(cohort), mean.astype(np.float32), sums.astype(np.float32), variance)

    def hold(self, cohort: Cohort) -> Array:
        """For each person, whether their scan is among those that were summed."""
        products = _features(cohort, self.atlas, self.window) @ self.sums - np.nan_to_num(self.mean) @ self.sums
        return np.asarray((np.abs(np.abs(products) - 1) < NEAR).all(axis=1))

    def shares_people_with(self, other: "Marks") -> bool:
        """Whether the two means are nearer than those of different people could be."""
        gaps = (self.mean - other.mean).astype(float)
        of_strangers = sum(each.variance / each.people / np.mean(~np.isnan(each.mean)) for each in (self, other))
        return bool(np.nanmean(gaps**2) * len(gaps) < SHARED_PEOPLE * of_strangers)


def _features(cohort: Cohort, atlas: str, window: int) -> Array:
    return cohort.features(precision_edges, atlas, window=window, shrinkage=min(USUAL_SHRINKAGES), equalise=True)[:]
