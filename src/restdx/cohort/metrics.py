"""Metrics, each with every person's influence on it.

The sum of the squared influences is the metric's sampling variance (for the AUC, DeLong's). Influences average
over seeds and subtract between models, which gives paired comparisons without resampling.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.stats import rankdata

from restdx.arrays import Array


@dataclass(frozen=True)
class Estimate:
    value: float
    influence: Array  # (people,)

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)


Metric: TypeAlias = Callable[[Array, Array], Estimate]


def average(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(float(np.mean([e.value for e in estimates])), np.mean([e.influence for e in estimates], axis=0))


def _ratio(numerator: Array, denominator: Array) -> Estimate:
    total = denominator.sum() or np.nan
    value = numerator.sum() / total
    return Estimate(float(value), (numerator - value * denominator) / total)


def accuracy(y: Array, p: Array) -> Estimate:
    return _ratio((p >= 0.5) == y, np.ones(len(y)))


def sensitivity(y: Array, p: Array) -> Estimate:
    return _ratio((p >= 0.5) * y, y)


def specificity(y: Array, p: Array) -> Estimate:
    return _ratio((p < 0.5) * (1 - y), 1 - y)


def f1(y: Array, p: Array) -> Estimate:
    return _ratio(2 * (p >= 0.5) * y, (p >= 0.5) + y)


def balanced_accuracy(y: Array, p: Array) -> Estimate:
    return average([sensitivity(y, p), specificity(y, p)])


def auc(y: Array, p: Array) -> Estimate:
    patients, controls = y == 1, y == 0
    if not (patients.any() and controls.any()):
        return Estimate(np.nan, np.zeros(len(y)))
    # The share of the other class that each person is rightly ranked against.
    placement = rankdata(p).astype(float)
    placement[patients] = (placement[patients] - rankdata(p[patients])) / controls.sum()
    placement[controls] = 1 - (placement[controls] - rankdata(p[controls])) / patients.sum()
    value = float(placement[patients].mean())
    return Estimate(value, (placement - value) / np.where(patients, patients.sum(), controls.sum()))


def within_site_auc(y: Array, p: Array, sites: Array) -> Estimate:
    """The size-weighted mean of the AUCs of the sites that have both classes."""
    usable = [here for here in (sites == site for site in np.unique(sites)) if len(set(y[here])) == 2]
    total = sum(here.sum() for here in usable)
    value, influence = 0.0 if usable else np.nan, np.zeros(len(y))
    for here in usable:
        own, weight = auc(y[here], p[here]), here.sum() / total
        value, influence[here] = value + weight * own.value, weight * own.influence
    return Estimate(float(value), influence)


METRICS: dict[str, Metric] = {
    metric.__name__: metric for metric in (auc, accuracy, balanced_accuracy, sensitivity, specificity, f1)
}
