"""A forecast from a learning curve."""

import numpy as np
from helpers import run, small_cohort
from scipy.special import ndtr

from restdx.evaluation.learning_curve import forecast_in_words
from restdx.statistics.forecast import forecast
from restdx.statistics.metrics import auc

SIZES = [45, 90, 180]


def curve_of(rng, half_way):
    """The same 200 people's scores, with the signal of each size; and the AUC at four times the size."""
    y, shared = np.arange(200) % 2, rng.standard_normal(200)
    signals = [1.2 * np.sqrt(size / (size + half_way)) for size in (*SIZES, 720)]
    scores = [2**0.5 * signal * y + 0.9 * shared + 0.436 * rng.standard_normal(200) for signal in signals[:-1]]
    return [auc(y, each) for each in scores], ndtr(signals[-1])


def test_its_interval_holds_the_later_auc_whether_the_curve_is_steep_or_flat():
    rng, held = np.random.default_rng(0), []
    for half_way in [30, 200, 1000] * 4:
        points, truth = curve_of(rng, half_way)
        _, low, high = forecast(SIZES, points, 200, 1, ndtr).expected["800"]
        held.append(low <= truth <= high < low + 0.3)
    assert sum(held) >= 11


def test_a_curve_that_cannot_support_one_says_why():
    points, _ = curve_of(np.random.default_rng(0), 1000)
    assert "two smaller sizes" in forecast(SIZES[1:], points[1:], 200, 1, ndtr).reason
    falling = [
        auc(np.arange(900) % 2, size * (np.arange(900) % 2) + np.random.default_rng(0).standard_normal(900))
        for size in (2, 1, 0.5)
    ]
    assert "does not rise" in forecast(SIZES, falling, 900, 1, ndtr).reason
    null, real = (run("auto", small_cohort(120, effect=effect, sites=1), sizes=[15, 30]) for effect in (0, 0.6))
    assert "No forecast can be made. Its result is not shown" in forecast_in_words(null, "auto")
    assert "with 480 people" in forecast_in_words(real, "auto")
