"""What a part of a study found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from restdx.cohort.metrics import METRICS, accuracy
from restdx.evaluation.explanation import Findings, findings, importance_in, mean_importance
from restdx.evaluation.result import Evaluation
from restdx.studies.design import SHOWN_METRICS, Arm, Part


@dataclass
class Outcome:
    part: Part
    notes: list[str]  # what was skipped or failed, and why
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: dict[str, Findings] = field(default_factory=dict)


def outcome(part: Part, results: Sequence[tuple[Arm, Evaluation]], skipped: Sequence[str]) -> Outcome:
    found = Outcome(part, [*skipped, *(f"Failed: {text}" for _, result in results for text in result.failures[:1])])
    whole = [(arm, result) for arm, result in results if result.names]
    if part.kind == "explanation":
        for _, result in whole:
            fits = [fit for _, fit in result.fits]
            for atlas in (atlas for atlas in fits[0].importance if atlas not in found.findings):
                refits = importance_in(fits, atlas)
                found.findings[atlas] = findings(result.cohort.atlas(atlas), mean_importance(refits), refits)
    elif part.kind == "bias":
        found.table = pd.DataFrame([row for _, result in whole for row in _epoch_bias(result)])
    else:
        found.table = pd.DataFrame([_row(part, arm, result) for arm, result in whole])
    return found


def _row(part: Part, arm: Arm, result: Evaluation) -> dict[str, object]:
    (name,) = result.names
    among = result.tested.sites == arm.site if arm.site else np.ones(len(result.tested), bool)
    y = result.tested.labels[among]
    row: dict[str, object] = (
        {"curve": arm.curve, part.setting: float(arm.label)} if part.setting else {"method": arm.label}
    )
    row["people"] = len(y)
    for metric in SHOWN_METRICS:
        values = pd.Series([METRICS[metric](y, p[among]).value for p in result.probabilities[name]])
        row |= {metric: values.mean(), f"{metric}_sd": values.std()}
    _, row["auc_low"], row["auc_high"] = result.interval(name, "auc", among) if len(y) else (np.nan,) * 3
    return row | {f"published_{metric}": value for metric, value in arm.published.items()}


def _epoch_bias(result: Evaluation) -> list[dict[str, object]]:
    """The honest figures, beside those that each fold's most accurate epoch would have given."""
    y = result.cohort.labels
    last, picked = np.zeros((2, result.protocol.seeds, len(y)))
    for task, fit in result.fits:
        by_epoch = expit(fit.epoch_scores)
        best = np.argmax([accuracy(y[task.fold.test], p).value for p in by_epoch])
        last[task.seed, task.fold.test], picked[task.seed, task.fold.test] = expit(fit.scores), by_epoch[best]
    honest, biased = (
        np.array([[METRICS[metric](y, p).value for metric in SHOWN_METRICS] for p in table]).mean(axis=0)
        for table in (last, picked)
    )
    rows = {"Last epoch (honest)": honest, "Epoch picked on the test fold (biased)": biased, "Bias": biased - honest}
    return [
        {"method": label, "people": len(y), **dict(zip(SHOWN_METRICS, row, strict=True))} for label, row in rows.items()
    ]
