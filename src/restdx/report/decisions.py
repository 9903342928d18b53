"""The decision curve of a report."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from restdx.arrays import Array
from restdx.evaluation.result import Evaluation
from restdx.models.registry import CLINICAL_MODEL, plain_rival
from restdx.report import charts
from restdx.report.exhibits import Exhibits
from restdx.statistics.decisions import TREAT_ALL, TREAT_NONE, decision_curves

WORTH_SAYING = 0.01  # of net benefit: one more true positive in a hundred people


class DecisionCurve(NamedTuple):
    """What the page shows."""

    figure: str
    sentences: list[str]  # one for each model of the scans
    caption: str


def decision_curve(
    result: Evaluation, exhibits: Exhibits, more: Mapping[str, Array] | None = None
) -> DecisionCurve | None:
    """For two classes. `more` has the probabilities of any baseline that is not in the evaluation."""
    if not result.target.has_decision_curve:
        return None
    rival, everyones = plain_rival(result.cohort), result.probabilities | dict(more or {})
    models = [name for name in result.names if result.models[name].reads_scans]
    shown = [*models, rival] if rival in everyones else models
    curves = decision_curves(result.tested.labels, {name: everyones[name] for name in shown})
    exhibits.table("decision_curve", "The net benefit of each rule, at each threshold probability.", curves)
    best = curves.filter([rival, TREAT_ALL, TREAT_NONE]).max(axis=1)
    others = "treating all or none"
    if rival in everyones:
        others = (
            "treating all, treating none, or a model of the "
            f"{'clinical baseline' if rival == CLINICAL_MODEL else 'confounds'}"
        )
    caption = (
        f"Decision curve analysis. A person is “treated” when their probability of {result.cohort.classes[1]} reaches "
        "the threshold. Net benefit is the share of true positives, minus that of false positives weighted by the "
        f"threshold's odds. The curves assume this sample's prevalence, {result.tested.labels.mean():.0%}, and have no "
        "confidence interval."
    )
    sentences = [_in_words(name, curves["threshold"][curves[name] > best + WORTH_SAYING], others) for name in models]
    return DecisionCurve(exhibits.figure("decision_curve", charts.decision, curves, result), sentences, caption)


def _in_words(name: str, better_at: pd.Series, others: str) -> str:
    if better_at.empty:
        return f"At no threshold does {name} give more net benefit than {others}."
    runs = better_at.groupby(better_at.index - pd.RangeIndex(len(better_at)))
    spans = [f"{run.min():.0%}" + (f" to {run.max():.0%}" if len(run) > 1 else "") for _, run in runs]
    return f"At thresholds of {', '.join(spans)}, {name} gives more net benefit than {others}."
