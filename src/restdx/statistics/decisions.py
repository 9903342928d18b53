"""Decision curve analysis (Vickers and Elkin 2006)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from restdx.arrays import Array

THRESHOLDS = np.arange(1, 20) / 20
TREAT_ALL, TREAT_NONE = "treat all", "treat none"


def net_benefit(y: Array, probabilities: Array) -> Array:
    """At each threshold: true positives per person, less false positives weighed by the threshold's odds.

    `probabilities` is (seeds, people).
    """
    treated = probabilities[..., None] >= THRESHOLDS
    gain = np.where(y[:, None] == 1, 1, -THRESHOLDS / (1 - THRESHOLDS))
    return np.asarray((treated * gain).mean(axis=(0, 1)))


def decision_curves(y: Array, probabilities: Mapping[str, Array]) -> pd.DataFrame:
    """A row for each threshold, and a column for each model and for the two rules that need none."""
    rules = {**probabilities, TREAT_ALL: np.ones((1, len(y))), TREAT_NONE: np.zeros((1, len(y)))}
    return pd.DataFrame({"threshold": THRESHOLDS} | {name: net_benefit(y, own) for name, own in rules.items()})
