"""How a model does in parts of the cohort, and how its score follows severity."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from restdx.arrays import Array
from restdx.cohort import CLINICAL_COLUMNS, Cohort
from restdx.evaluation.result import Evaluation
from restdx.statistics.intervals import Interval, correlation_interval

GROUPINGS = ("site", "sex", "age", "medication", "first_episode")
FEWEST_WITH_SEVERITY = 10


def _groups(cohort: Cohort) -> Iterator[tuple[str, str, Array]]:
    controls = cohort.target.controls(cohort.labels)
    for name in GROUPINGS:
        name = cohort.roles.site if name == "site" else name
        if name not in cohort.people or name == cohort.target.column or cohort.people[name].nunique() < 2:
            continue
        column = cohort.people[name]
        if name == "age":
            thirds = column.groupby(pd.qcut(column, 3, duplicates="drop"), observed=True)
            groups = {f"aged {ages.min():g}–{ages.max():g}": ages.index for _, ages in thirds}
        else:
            groups = {str(value): members.index for value, members in column.groupby(column)}
        for value, members in groups.items():
            # Only patients have a clinical column, so each such group is set against all the controls.
            yield name, value, column.index.isin(members) | (controls & (name in CLINICAL_COLUMNS))


def subgroups(result: Evaluation, model: str) -> pd.DataFrame:
    """A model's main metrics in each part of the cohort."""
    target, y, rows = result.target, result.tested.labels, []
    for name, value, among in _groups(result.tested):
        row: dict[str, object] = {"by": name, "group": value, **target.head_counts(y[among])}
        row |= result.interval(model, None, among).as_cells(target.headline)
        rows.append(row | {metric: result.interval(model, metric, among).value for metric in target.beside_headline})
    return pd.DataFrame(rows)


def severity(result: Evaluation, model: str) -> tuple[Interval, int] | None:
    """For a contrast with controls: Spearman's correlation of score and HAMD in its patients, and their number."""
    people, target = result.tested.people, result.target
    # Where an outcome is predicted, everyone is a patient, and HAMD is a confound.
    if "hamd" not in people or not target.control_name or result.tested.roles.baseline:
        return None
    hamd = people["hamd"].to_numpy(float)
    rated = ~target.controls(result.tested.labels) & ~np.isnan(hamd)
    scores = result.scores[model].mean(axis=0)[rated]
    if rated.sum() < FEWEST_WITH_SEVERITY or not (np.ptp(hamd[rated]) and np.ptp(scores)):
        return None
    # No model saw HAMD, so shared training data does not widen this interval; ranks do, by 1.06.
    r = float(spearmanr(scores, hamd[rated]).statistic)
    return correlation_interval(r, int(rated.sum()) - 3, 1.06), int(rated.sum())
