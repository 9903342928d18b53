"""Who took part: Table 1, and the flow of the people from found to analysed."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from restdx.cohort import Cohort
from restdx.cohort.filters import reason_in_words
from restdx.cohort.roles import is_outcome, is_site_like
from restdx.report.exhibits import Exhibits
from restdx.report.figures import INK, MUTED, WIDTH
from restdx.words import UNITS, number, variable

MOST_LEVELS, MOST_LISTED = 30, 20
LINE = 0.17  # inches


def who_took_part(cohort: Cohort, exhibits: Exhibits) -> dict[str, Any]:
    """What each report shows of its people."""
    flow, table = exclusion_flow(cohort), table_one(cohort)
    in_words = flow.assign(step=flow["step"].map(reason_in_words))
    # Whole sites may be left out, and their IDs would fill most of a printed report.
    excluded = cohort.exclusions.groupby("reason").head(MOST_LISTED)
    return {
        "table": exhibits.table(
            "participants",
            "Participants: mean (SD), or number (percentage).",
            table,
            table.assign(variable=table["variable"].map(_with_unit)),
        ),
        "flow": exhibits.table("flow", "Flow of participants, from found to analysed.", flow, in_words),
        "excluded": excluded.assign(reason=excluded["reason"].map(reason_in_words)),
        "diagram": exhibits.figure("flow", flow_diagram, in_words),
    }


def _with_unit(name: str) -> str:
    return f"{variable(name)} ({UNITS[name]})" if name in UNITS else name


def exclusion_flow(cohort: Cohort) -> pd.DataFrame:
    """From everyone found to those analysed, one reason at a time."""
    counts = cohort.exclusions.groupby("reason", sort=False).size()
    found = len(cohort) + int(counts.sum())
    rows = [("Found", "", found), *zip(counts.index, counts, found - counts.cumsum(), strict=True)]
    return pd.DataFrame([*rows, ("Analysed", "", len(cohort))], columns=["step", "left out", "people"])


def table_one(cohort: Cohort) -> pd.DataFrame:
    """Every confound and clinical column in each group, with how many lack it."""
    people, target = cohort.people, cohort.target
    groups = target.groups(cohort.labels) if cohort.labelled else {"everyone": np.ones(len(cohort), bool)}
    names = [name for name in people if name in (target.column, *cohort.confounds) or is_outcome(str(name))]
    if len(groups) > 1:  # The columns already show the target.
        names.remove(target.column)
    rows = [["people", *(str(who.sum()) for who in groups.values()), ""]]
    for name in names:
        parts = [people[name][who] for who in groups.values()]
        missing = ", ".join(str(part.isna().sum()) for part in parts)
        levels = sorted(people[name].dropna().unique(), key=str)
        if pd.api.types.is_numeric_dtype(people[name]) and not is_site_like(str(name)) and len(levels) > 2:
            rows.append(
                [
                    str(name),
                    *map(_mean_and_spread, parts),
                    missing,
                ]
            )
        elif len(levels) > MOST_LEVELS:
            rows.append([str(name), *(f"{part.nunique()} different" for part in parts), missing])
        else:
            for at, level in enumerate(levels):
                shares = [
                    f"{(part == level).sum()} ({(part == level).sum() / part.count():.0%})" if part.count() else "–"
                    for part in parts
                ]
                rows.append([f"{name}: {level}", *shares, "" if at else missing])
    return pd.DataFrame(rows, columns=["variable", *groups, "missing"])


def _mean_and_spread(values: pd.Series) -> str:
    if values.count() < 2:
        return number(values.mean()) if values.count() else "–"
    return f"{number(values.mean())} ({number(values.std())})"


def flow_diagram(flow: pd.DataFrame) -> Figure:
    """The flow as boxes."""
    found, *steps, analysed = flow.to_numpy()
    reasons = [textwrap.fill(f"{count:,} left out: {reason}", 42, max_lines=4) for reason, count, _ in steps]
    heights = [LINE * (text.count("\n") + 2.2) for text in reasons]
    height = sum(heights) + 1.1
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    box = {"boxstyle": "round,pad=0.45", "facecolor": "white", "edgecolor": INK, "linewidth": 0.8}
    axes.annotate("", (0.4, height - 0.37), (0.4, 0.3), arrowprops={"arrowstyle": "->", "color": MUTED})
    axes.text(0.1, 0.22, f"{found[2]:,} found", va="center", bbox=box)
    axes.text(0.1, height - 0.22, f"{analysed[2]:,} analysed", va="center", bbox=box)
    for text, middle in zip(reasons, 0.5 + np.cumsum(heights) - np.divide(heights, 2), strict=True):
        axes.plot([0.4, 0.8], [middle, middle], color=MUTED, linewidth=1)
        axes.text(0.85, middle, text, va="center", bbox=box | {"edgecolor": MUTED})
    return figure
