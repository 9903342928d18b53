"""What a part of a study found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from restdx.cohort import Cohort
from restdx.evaluation.explanation import Explanation, explanation_of, importance_in, mean_importance
from restdx.evaluation.result import Evaluation
from restdx.execution.fits import Driver
from restdx.papers.design import TABLE_METRICS, Arm, PaperFigure, Part, PartKind
from restdx.statistics.metrics import accuracy


@dataclass
class Outcome:
    """What one table or figure shows."""

    name: str
    title: str
    kind: PartKind  # how it is shown
    setting: str  # what a sweep varies
    notes: list[str]  # what was skipped, failed or overridden, and why
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # one row for each arm
    explanations: dict[str, Explanation] = field(default_factory=dict)  # for each atlas, what drives the model
    # The same by the paper's method, where ours is another.
    as_published: dict[str, Explanation] = field(default_factory=dict)
    remark: str = ""  # what a reader must know beside it
    figures: tuple[PaperFigure, ...] = ()  # the two figures of an explanation that the paper shows apart


@dataclass(frozen=True)
class Reproduced:
    """What `reproduce` found."""

    paper: str
    cohort: Cohort  # those who took part in its main model
    design: str  # the protocol, in words
    caveats: list[str]  # how the run departs from the paper
    outcomes: list[Outcome]  # one for each part that was run
    precisions: list[str] = field(default_factory=list)  # what its networks trained in
    # The finding of the paper's own model, and its sentence, once that model has run.
    conclusion: tuple[str, str] | None = None
    figures: list[str] = field(default_factory=list)  # sentences with that model's headline figures


def outcome(part: Part, results: Sequence[tuple[Arm, Evaluation]], notes: Sequence[str]) -> Outcome:
    """Sum up one part."""
    failures = [f"Failed: {text}" for _, result in results for text in result.failures[:1]]
    found = Outcome(
        part.name, part.title, part.kind, part.setting, [*notes, *failures], remark=part.remark, figures=part.figures
    )
    whole = [(arm, result) for arm, result in results if result.names]
    if part.kind == "explanation":
        for _, result in whole:
            fits = [each.fit for each in result.fits]
            for shown, saved in (
                (found.explanations, [each for fit in fits for each in fit.importance]),
                (found.as_published, [each for fit in fits for each in fit.published_importance]),
            ):
                for atlas, explanation in _explained(result.cohort, saved).items():
                    shown.setdefault(atlas, explanation)
    elif part.kind == "bias":
        found.table = pd.DataFrame([row for _, result in whole for row in _epoch_bias(result)])
    else:
        quoted = [
            {"method": label, "basis": "published, not run"}
            | {f"published_{name}": value for name, value in row.items()}
            for label, row in part.quoted.items()
        ]
        found.table = pd.DataFrame([*(_row(part, arm, result) for arm, result in whole), *(quoted if whole else [])])
    return found


def predictions_of(arm: Arm, result: Evaluation) -> pd.DataFrame:
    """The predictions and standard scores that a row's figures are computed from."""
    table = result.predictions.assign(score=result.score_table["score"])
    return (
        table[table["participant_id"].isin(result.tested[result.tested.sites == arm.site].ids)] if arm.site else table
    )


def _explained(cohort: Cohort, drivers: Sequence[Driver]) -> dict[str, Explanation]:
    (contrast,) = cohort.target.contrasts
    by_atlas = {each.atlas: importance_in(drivers, each.atlas, contrast) for each in drivers}
    return {
        atlas: explanation_of(cohort.atlas(atlas), contrast, mean_importance(refits), refits)
        for atlas, refits in by_atlas.items()
    }


def _row(part: Part, arm: Arm, result: Evaluation) -> dict[str, object]:
    (name,) = result.names
    among = result.tested.sites == arm.site if arm.site else np.ones(len(result.tested), bool)
    y = result.tested.labels[among]
    row: dict[str, object] = (
        {"curve": arm.curve, part.setting: float(arm.label)}
        if part.setting
        else {"method": arm.label, "basis": result.models[name].basis}
    )
    row["people"] = len(y)
    for metric in TABLE_METRICS:
        values = pd.Series([result.measured[metric].estimate(y, p[among]).value for p in result.values(name, metric)])
        row |= {metric: values.mean(), f"{metric}_sd": values.std()}
    _, row["auc_low"], row["auc_high"] = result.interval(name, "auc", among) if len(y) else (np.nan,) * 3
    return row | {f"published_{metric}": value for metric, value in arm.published.items()}


def _epoch_bias(result: Evaluation) -> list[dict[str, object]]:
    """The honest figures, beside those that each fold's most accurate epoch would have given."""
    y = result.cohort.labels
    last, picked = np.zeros((2, result.protocol.seeds or 1, len(y)))
    for _, seed, _, people, fit, _ in result.fits:
        by_epoch = expit(fit.epoch_scores)
        best = np.argmax([accuracy(y[people], p).value for p in by_epoch])
        last[seed, people], picked[seed, people] = expit(fit.scores), by_epoch[best]
    honest, biased = (
        np.array([[result.measured[metric].estimate(y, p).value for metric in TABLE_METRICS] for p in table]).mean(
            axis=0
        )
        for table in (last, picked)
    )
    rows = {"Last epoch (honest)": honest, "Epoch picked on the test fold (biased)": biased, "Bias": biased - honest}
    return [
        {"method": label, "people": len(y), **dict(zip(TABLE_METRICS, row, strict=True))} for label, row in rows.items()
    ]
