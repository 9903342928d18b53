"""What more training people would give, from a learning curve.

A linear model of many weak features has a signal-to-noise ratio of s * sqrt(n / (n + h)) with n training people: it
grows as the root of n, and levels off past h. Both numbers are weighed on a grid by how well they fit the curve.
"""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from restdx.arrays import Array
from restdx.statistics.intervals import Interval, Z
from restdx.statistics.metrics import Estimate

TIMES = (2, 4)
FEWEST_POINTS, SMALLEST_SPAN = 3, 2.0
SIGNALS = np.linspace(0.005, 3, 400)[:, None]  # at the present size
HALF_WAY = np.geomspace(0.02, 30, 60)  # h, as a multiple of the present size
POINT_NOISE = 0.015  # of the metric: who happened to train at each size, and the curve's own misfit
Z_OF_POWER = 0.8416  # 80%
MULTIPLES = np.geomspace(0.02, 100, 300)


class Forecast(NamedTuple):
    """The headline metric in a larger study of people like these; or why nothing can be said."""

    expected: Mapping[str, Interval] = MappingProxyType({})  # by the number of people in the study
    needed: Interval | None = None  # the people with whom such an effect is shown four times in five
    reason: str = ""


def forecast(
    sizes: Sequence[int], points: Sequence[Estimate], people: int, inflate: float, metric_at: Callable[[Array], Array]
) -> Forecast:
    """`sizes` are the numbers who trained, up to the whole study's of `people`. `metric_at` takes a signal."""
    if len(sizes) < FEWEST_POINTS or max(sizes) < SMALLEST_SPAN * min(sizes):
        return Forecast(reason=f"It needs two smaller sizes, one of them {max(sizes) // 2} people or fewer.")

    def curve(multiple: float) -> Array:
        return metric_at(SIGNALS * np.sqrt(multiple * (1 + HALF_WAY) / (multiple + HALF_WAY))).ravel()

    # The same people were tested at every size, so the points err together.
    influences = np.array([point.influence for point in points])
    covariance = inflate * influences @ influences.T + POINT_NOISE**2 * np.eye(len(sizes))
    misses = np.array([curve(size / max(sizes)) - point.value for size, point in zip(sizes, points, strict=True)])
    misfit = np.einsum("pg,pg->g", misses, np.linalg.solve(covariance, misses))
    if misfit.min() > len(sizes) + 3 * np.sqrt(2 * len(sizes)):
        return Forecast(reason="The curve does not rise as learning curves do.")
    weights, chance = softmax(-misfit / 2), float(metric_at(np.zeros(1))[0])
    # A cross-validation's standard error falls as the root of its people. An AUC's is largest at chance.
    error = np.sqrt(inflate * max(points[-1].variance, 0.25 / points[-1].information) / MULTIPLES)
    shown = np.array([curve(multiple) for multiple in MULTIPLES]) - chance >= (Z + Z_OF_POWER) * error[:, None]
    needed = np.ceil(people * np.where(shown.any(axis=0), MULTIPLES[shown.argmax(axis=0)], MULTIPLES[-1]))
    return Forecast({str(times * people): _spread(curve(times), weights) for times in TIMES}, _spread(needed, weights))


def _spread(values: Array, weights: Array) -> Interval:
    return Interval(*np.quantile(values, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf").tolist())
