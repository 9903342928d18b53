"""Whether the other studies help each one: its people scored from their own study, from all, and from the others."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.evaluation.plan import Plan
from restdx.evaluation.result import Evaluation, Tested
from restdx.execution.fits import Fit
from restdx.execution.tasks import Fold
from restdx.statistics.intervals import Interval

ALONE, TOGETHER, OTHERS = "alone", "together", "from_others"
FEWEST_IN_A_CLASS = 4


@dataclass(frozen=True)
class Study:
    """One study's further fits."""

    name: str
    members: Array  # who is in it
    plans: dict[str, Plan]  # those of `ALONE` and `OTHERS` that have enough people to train on


def planned_studies(whole: Plan, names: Collection[str]) -> list[Study]:
    """For these models. Alone, a study has the same folds, so the two results are paired."""
    cohort, studies = whole.cohort, []
    column = cohort.people[cohort.roles.study] if cohort.roles.study and not whole.protocol.test else pd.Series()
    if column.nunique() < 2 or not names:
        return []
    tasks = [task for task in whole.tasks if task.name in names]
    for name in column.unique():
        members = (column == name).to_numpy()
        others = Fold(
            f"all of {name}", np.flatnonzero(~np.isin(cohort.groups, cohort.groups[members])), np.flatnonzero(members)
        )
        folds = {
            ALONE: {task: _within(task.fold, members) for task in tasks if members[task.fold.test].any()},
            OTHERS: dict.fromkeys({task.name: task for task in tasks[::-1]}.values(), others),
        }
        plans = {
            how: whole.refitted(own, f"{name}, {how.replace('_', ' ')}")
            for how, own in folds.items()
            if own and all(_can_train(whole, fold) for fold in own.values())
        }
        studies.append(Study(str(name), members, plans))
    return studies


def _within(fold: Fold, members: Array) -> Fold:
    return Fold(fold.name, fold.train[members[fold.train]], fold.test[members[fold.test]])


def _can_train(whole: Plan, fold: Fold) -> bool:
    counts = np.bincount(whole.cohort.strata[fold.train], minlength=len(whole.cohort.classes))
    return bool(counts.min() >= FEWEST_IN_A_CLASS)


def with_studies(result: Evaluation, studies: Collection[Study], fits: Mapping[str, Fit]) -> Evaluation:
    """The evaluation with a row for each model and study. A fit that fails costs only its own figure."""
    rows, failures = [], []
    for study in studies:
        results = {how: plan.result(fits) for how, plan in study.plans.items()}
        failures += [text for each in results.values() for text in each.failures]
        for name in dict.fromkeys(
            name for plan in study.plans.values() for name in plan.models if name in result.names
        ):
            rows.append({"model": name, "study": study.name, **_figures(name, study, {TOGETHER: result, **results})})
    return replace(result, studies=pd.DataFrame(rows), failed_additions=[*result.failed_additions, *failures])


def _figures(name: str, study: Study, results: Mapping[str, Evaluation]) -> dict[str, float]:
    whole = results[TOGETHER]
    fits = {
        how: [_among(each, study.members, how) for each in own.fits_of(name)]
        for how, own in results.items()
        if name in own.names
    }
    listed = [each for own in fits.values() for each in own if len(each.people)]
    own = Evaluation(whole.cohort, whole.protocol, dict.fromkeys(fits, whole.models[name]), listed)
    # Where a study has several sites, their differences must not count for it.
    metric = next(each for each in (f"within_site_{own.target.headline}", own.target.headline) if each in own.measured)
    unknown = Interval(np.nan, np.nan, np.nan)
    cells: dict[str, float] = {"people": len(own.tested)}
    for how in (ALONE, TOGETHER, OTHERS):
        cells |= (own.interval(how, metric) if how in fits else unknown).as_cells(how)
    return cells | (own.difference(TOGETHER, ALONE, metric)[0] if ALONE in fits else unknown).as_cells("gain")


def _among(tested: Tested, members: Array, model: str) -> Tested:
    kept = members[tested.people]
    return tested._replace(
        model=model, people=tested.people[kept], fit=replace(tested.fit, scores=tested.fit.scores[kept])
    )


def in_words(result: Evaluation) -> list[str]:
    """The answer for each row."""
    sentences, metric = [], result.target.words.metric
    for row in result.studies.to_dict("records"):
        if np.isnan(row["gain"]):
            answer = (
                f"it could not be trained alone on these folds; with the others its {metric} is {row[TOGETHER]:z.2f}"
            )
        else:
            effect = "help" if row["gain_low"] > 0 else "hurt" if row["gain_high"] < 0 else "are not shown to help"
            answer = (
                f"the other studies {effect}. Its {metric} is {row[ALONE]:z.2f} alone and {row[TOGETHER]:z.2f} with "
                f"them, a change of {row['gain']:+z.2f} (95% CI {row['gain_low']:+z.2f} to {row['gain_high']:+z.2f})"
            )
        if not np.isnan(row[OTHERS]):
            answer += f". Trained only on the others, it is {row[OTHERS]:z.2f}"
        model = f" ({row['model']})" if result.studies["model"].nunique() > 1 else ""
        sentences.append(f"{row['study']}{model}: {answer}.")
    return sentences
