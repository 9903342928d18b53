"""A paper's tables as CSV and LaTeX, its figures as vector files, and all of them in one page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from restdx.cohort import Cohort
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.papers.design import TABLE_METRICS, is_rest_meta_mdd
from restdx.papers.outcome import Outcome, Reproduced
from restdx.report import brains, charts
from restdx.report.answers import limits_of_the_sample
from restdx.report.exhibits import Exhibits
from restdx.report.explanation import section_of
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.targets import TwoClasses
from restdx.words import with_interval

METRICS = TwoClasses().metrics(sites=np.empty(0))


def write_reproduction(study: Reproduced, out: Path) -> None:
    """Write the page of `reproduce`, with its tables and figures."""
    exhibits = Exhibits.under(out, study.cohort.provenance.simulated, *study.caveats)
    page = render(
        "reproduction.html",
        study=study,
        cohort=study.cohort,
        limits=_limits(study),
        repeated=any(part.table.filter(["auc_sd"]).notna().any(axis=None) for part in study.outcomes),
        on_their_data=is_rest_meta_mdd(study.cohort),
        sections=[_section(outcome, study.cohort, exhibits) for outcome in study.outcomes],
        people=who_took_part(study.cohort, exhibits),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page))


def _limits(study: Reproduced) -> list[str]:
    limits = list(study.caveats)
    if not is_rest_meta_mdd(study.cohort):
        limits.append("These are not the paper's data (REST-meta-MDD), so its figures cannot be compared with these.")
    return [*limits, *limits_of_the_sample(study.cohort)]


def _highest(part: Outcome) -> str:
    """Which row has the highest AUC, and how far ahead it is. Empty unless there are several."""
    if "auc_low" not in part.table or len(rows := part.table.dropna(subset="auc_low")) < 2:
        return ""
    best, *others = rows.sort_values("auc", ascending=False).to_dict("records")
    label = f"the setting {best[part.setting]:g}" if part.setting else best["method"]
    auc = with_interval((best["auc"], best["auc_low"], best["auc_high"]))
    if behind := sum(row["auc_high"] < best["auc_low"] for row in others):
        lead = f"That interval lies above {behind} of the {len(others)} others."
    else:
        lead = "Every other row's interval overlaps it, so the order may be due to chance."
    return f"The highest AUC is for {label}: {auc}. {lead}"


def _section(part: Outcome, cohort: Cohort, exhibits: Exhibits) -> dict[str, Any]:
    def within(name: str) -> Exhibits:
        assert exhibits.figures
        return replace(exhibits, figures=exhibits.figures / name, tables=exhibits.figures / name)

    section = {"part": part, "table": pd.DataFrame(), "figure": None, "atlases": {}, "lead": _highest(part)}
    connections, regions = [figure.name for figure in part.figures] or [part.name] * 2
    section["explanations"] = [
        section_of(each, within(connections), within(regions)) for each in part.explanations.values()
    ]
    # Where the connections have a figure of their own, the paper's measure differs only for the regions.
    published = (
        Exhibits(waiting=exhibits.waiting) if part.figures else within(f"{connections}-as-published"),
        within(f"{regions}-as-published"),
    )
    section["as_published"] = [section_of(each, *published) for each in part.as_published.values()]
    if part.kind == "atlases":
        section["atlases"] = {
            f"{name}, {len(atlas)} regions": atlas.has_coordinates
            and within(part.name).figure(name, brains.regions_by_network, atlas)
            for name, atlas in cohort.atlases.items()
        }
    if len(part.table):
        section["table"] = exhibits.table(
            part.name, f"{part.title}. {part.remark}".strip(), part.table, _as_printed(part.table)
        )
        if part.kind == "sweep":
            section["figure"] = exhibits.figure(part.name, charts.sweep, part.table, part.setting)
        elif part.kind == "bars":
            section["figure"] = exhibits.figure(part.name, charts.bars, part.table)
    return section


def _as_printed(table: pd.DataFrame) -> pd.DataFrame:
    """Percentages, with the spread over seeds and the published figure where there is one."""

    def cell(row: pd.Series, metric: str) -> str:
        spread, published = (float(row.get(name, "nan")) for name in (f"{metric}_sd", f"published_{metric}"))
        text = "–" if pd.isna(row[metric]) else f"{100 * row[metric]:.1f}"
        text += f" ± {100 * spread:.1f}" if pd.notna(spread) else ""
        return text + (f" [{100 * published:.2f}]" if pd.notna(published) else "")

    labels = (
        table.loc[:, :"people"]
        .map(lambda value: f"{value:g}" if isinstance(value, float) else value, "ignore")
        .fillna("–")
    )
    shown = labels.loc[:, (labels != "").any()].assign(
        **{
            f"{METRICS[metric].title} (%)": [cell(row, metric) for _, row in table.iterrows()]
            for metric in TABLE_METRICS
            if metric in table
        }
    )
    if "auc_low" in table:
        shown["AUC, 95% CI"] = [
            f"{100 * a:.1f} to {100 * b:.1f}" if pd.notna(a) else "–"
            for a, b in table[["auc_low", "auc_high"]].to_numpy()
        ]
    return shown
