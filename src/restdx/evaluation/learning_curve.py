"""How a result grows with the number of training people, and what more of them would give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.evaluation.result import Evaluation
from restdx.statistics.forecast import Forecast, forecast
from restdx.statistics.intervals import inflation


def with_learning_curve(result: Evaluation, smaller: Sequence[Evaluation]) -> Evaluation:
    """The evaluation with its curve, whose last point is its own. A fit that fails costs only its own point."""
    rows, forecasts = [], {}
    for name in (name for name in result.names if any(name in each.models for each in smaller)):
        points = {
            round(float(np.mean([fit.trained for fit in each.fits_of(name)]))): each
            for each in (*smaller, result)
            if name in each.names
        }
        rows += [(name, size, *each.interval(name)) for size, each in points.items()]
        estimates = [each.estimate(name) for each in points.values()]
        forecasts[name] = forecast(
            list(points), estimates, len(result.cohort), inflation(result.folds), result.target.headline_at
        )
    metric = result.target.headline
    return replace(
        result,
        learning_curve=pd.DataFrame(rows, columns=["model", "people", metric, f"{metric}_low", f"{metric}_high"]),
        forecasts=forecasts,
        failed_additions=[text for each in smaller for text in each.failures],
    )


def with_sound_forecasts(result: Evaluation) -> Evaluation:
    """More people only make a confounded result larger, and a curve that may be flat leads anywhere."""
    forecasts = dict(result.forecasts)
    for name in forecasts:
        if (verdict := result.verdicts[name]).finding != "supported":
            forecasts[name] = Forecast(reason=f"Its result is {verdict.finding}, so the curve may be no effect's.")
        elif result.protocol.test:
            forecasts[name] = Forecast(reason="It needs a cross-validation, and this is a transfer.")
    return replace(result, forecasts=forecasts)


def forecast_in_words(result: Evaluation, name: str) -> str:
    """How a model's curve runs, and what follows from it."""
    curve, metric = result.learning_curve[result.learning_curve["model"] == name], result.target.words.metric
    (fewest, first), (most, last) = curve[["people", result.target.headline]].to_numpy()[[0, -1]]
    course = "rises" if last > first else "goes"
    text = (
        f"The {metric} of {name} {course} from {first:z.2f} with {fewest:,.0f} training participants to {last:z.2f} "
        f"with {most:,.0f}."
    )
    found = result.forecasts.get(name)
    if not (found and found.needed):
        return f"{text} No forecast can be made. {found.reason}" if found else text
    expected = ", and ".join(
        f"{value:z.2f} ({low:z.2f} to {high:z.2f}) with {int(people):,}"
        for people, (value, low, high) in found.expected.items()
    )
    needed, low, high = (f"{float(f'{count:.2g}'):,.0f}" for count in found.needed)
    return (
        f"{text} In a larger study of people like these, expect {expected} people (95% intervals). A new "
        f"cross-validated study would need about {needed} people ({low} to {high}) to beat chance with 80% power."
    )
