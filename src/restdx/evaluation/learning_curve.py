"""How a result grows with the number of training people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.evaluation.result import Evaluation


def with_learning_curve(result: Evaluation, smaller: Sequence[Evaluation]) -> Evaluation:
    """The evaluation with its curve, whose last point is its own."""
    rows = [
        (name, round(np.mean([fit.trained for fit in each.fits_of(name)])), *each.interval(name))
        for name in dict.fromkeys(name for each in smaller for name in each.models)
        for each in (*smaller, result)
        if name in each.names
    ]
    metric = result.target.headline
    curve = pd.DataFrame(rows, columns=["model", "people", metric, f"{metric}_low", f"{metric}_high"])
    failed = [fit for each in smaller for fit in each.fits if fit.fit.error]
    return replace(result, learning_curve=curve.drop_duplicates(["model", "people"]), fits=[*result.fits, *failed])
