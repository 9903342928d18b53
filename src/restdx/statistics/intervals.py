"""Intervals and tests for out-of-fold scores."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logit

from restdx.arrays import Array
from restdx.least_squares import least_squares
from restdx.statistics.metrics import Estimate

Z = 1.959964
FEWEST_FOR_AN_INTERVAL = 3  # of each class


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float  # the estimate; NaN where there is none
    low: float  # the interval's lower end
    high: float

    def as_cells(self, column: str) -> dict[str, float]:
        """The three cells of a table's row: NAME, NAME_low and NAME_high."""
        return {column: self.value, f"{column}_low": self.low, f"{column}_high": self.high}

    def p_above(self, null: float) -> float:
        """The p that the interval implies (Altman and Bland 2011): 0.05 where its lower end is at the null value."""
        if not self.value > null or np.isnan(self.low):
            return 1.0
        return float(2 * stats.norm.sf(Z * (self.value - null) / (self.value - self.low + 1e-12)))

    def __str__(self) -> str:
        if np.isnan(self.low):
            return "n/a" if np.isnan(self.value) else f"{self.value:z.3f} (too few for an interval)"
        return f"{self.value:z.3f} ({self.low:z.3f} to {self.high:z.3f})"


def inflation(folds: int) -> float:
    """How many times the variance of k-fold scores exceeds that of independent ones.

    Each person is tested once, and also trains the models that score the others. This is Nadeau and Bengio's
    (2003) correction, 1/k + 1/(k - 1), over the plain 1/k.
    """
    return 1.0 if folds < 2 else 1 + folds / (folds - 1)


def proportion_interval(estimate: Estimate, inflate: float, fewest: int) -> Interval:
    """Wilson's interval, at the number of people that gives the estimate's variance."""
    p = estimate.value
    people = p * (1 - p) / estimate.variance if estimate.variance > 1e-12 else fewest
    return _wilson(p, min(people, estimate.information) / inflate)


def share_interval(share: float, variance: float, inflate: float, people: int) -> Interval:
    """Wilson's interval, where the variance comes from resampling."""
    worth = share * (1 - share) / variance if variance > 1e-12 and 0 < share < 1 else people
    return _wilson(share, min(worth, people) / inflate)


def _wilson(p: float, n: float) -> Interval:
    centre, half = p + Z**2 / (2 * n), Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return Interval(p, *(float(np.clip(end / (1 + Z**2 / n), 0, 1)) for end in (centre - half, centre + half)))


def class_interval(estimate: Estimate, y: Array, folds: int, groups: Array) -> Interval:
    """The interval of an AUC or a share; none where a class that is there has too few people."""
    fewest = min(len(set(groups[y == label])) for label in set(y))
    if fewest < FEWEST_FOR_AN_INTERVAL or np.isnan(estimate.value):
        return Interval(estimate.value, np.nan, np.nan)
    return proportion_interval(estimate.by_group(groups), inflation(folds), fewest)


def error_interval(estimate: Estimate, y: Array, folds: int, groups: Array) -> Interval:
    """The interval of a mean error."""
    if len(set(groups)) < 2 * FEWEST_FOR_AN_INTERVAL:
        return Interval(estimate.value, np.nan, np.nan)
    return difference_interval(estimate.by_group(groups), inflation(folds))[0]


def pearson_interval(estimate: Estimate, y: Array, folds: int, groups: Array) -> Interval:
    """Fisher's interval, at the number of people that gives the estimate's variance if that is fewer than there are."""
    if (people := len(set(groups))) < 2 * FEWEST_FOR_AN_INTERVAL:
        return Interval(estimate.value, np.nan, np.nan)
    worth = (1 - estimate.value**2) ** 2 / (estimate.by_group(groups).variance + 1e-12)
    return correlation_interval(estimate.value, min(people - 3, int(worth)), inflation(folds))


def difference_interval(difference: Estimate, inflate: float) -> tuple[Interval, float]:
    """The interval, and the two-sided p."""
    error = float(np.sqrt(difference.variance * inflate))
    p = 2 * stats.norm.sf(abs(difference.value) / (error + 1e-12))
    return Interval(difference.value, difference.value - Z * error, difference.value + Z * error), float(p)


def correlation_interval(r: float, freedom: int, inflate: float) -> Interval:
    """Fisher's interval."""
    half = Z * np.sqrt(inflate / freedom) if freedom > 0 else np.inf
    centre = np.arctanh(np.clip(r, -0.999999, 0.999999))
    return Interval(r, float(np.tanh(centre - half)), float(np.tanh(centre + half)))


def partial_correlation(y: Array, p: Array, design: Array, inflate: float) -> Interval:
    """The correlation of the target with the rank of the score, once the confounds are out of both.

    `design` is (people, columns).
    """
    if len(y) < FEWEST_FOR_AN_INTERVAL:
        return Interval(0.0, -1.0, 1.0)
    both = np.column_stack([y, stats.rankdata(p) / len(p)])
    slopes, rank = least_squares(design, both, repeated=1e-5)
    first, second = (both - design @ slopes).T
    spreads = np.linalg.norm(first), np.linalg.norm(second)
    r = float(first @ second / np.prod(spreads)) if min(spreads) > 1e-4 else 0.0
    return correlation_interval(r, len(y) - rank - 2, inflate)


def log_odds(p: Array) -> Array:
    """The logit, kept finite."""
    return np.asarray(logit(np.clip(p, 1e-9, 1 - 1e-9)))


def calibration_slope(y: Array, p: Array) -> float:
    """1 is right; under 1 the probabilities are too sure, over 1 too cautious."""
    # Imported here: reading a study, or scoring with a trained model, never waits for it.
    from sklearn.linear_model import LogisticRegression

    scores = log_odds(p)
    if scores.std() < 1e-6:
        return float("nan")
    return float(LogisticRegression(C=1e4).fit(scores[:, None] / scores.std(), y).coef_[0, 0] / scores.std())
