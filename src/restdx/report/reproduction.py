"""A paper's tables as CSV and LaTeX, its figures as vector files, and all of them in one page."""

from pathlib import Path
from typing import Any

import pandas as pd

from restdx.cohort import Cohort
from restdx.execution.folder import REPORT
from restdx.files import file_name, write_atomically, write_csv
from restdx.report import brains, charts
from restdx.report.evaluation import HEADINGS, exclusion_flow
from restdx.report.explanation import write_section
from restdx.report.latex import latex_table
from restdx.report.pages import picture, render
from restdx.studies.design import TABLE_METRICS
from restdx.studies.outcome import Outcome, Reproduced


def write_reproduction(study: Reproduced, out: Path) -> None:
    """Write the page of `reproduce`, with its tables and figures.

    Args:
        study: What it found.
        out: The folder to write to.
    """
    simulated = study.cohort.provenance.simulated
    label = " ".join(["Simulated data.", *study.caveats] if simulated else study.caveats)
    sections = [_write_part(outcome, study.cohort, label, out) for outcome in study.outcomes]
    context = {"study": study, "cohort": study.cohort, "sections": sections, "flow": exclusion_flow(study.cohort)}
    write_atomically(out / REPORT, render("reproduction.html", **context))


def _write_part(part: Outcome, cohort: Cohort, label: str, out: Path) -> dict[str, Any]:
    table = part.table
    section = {"part": part, "table": pd.DataFrame(), "figure": None}
    section["explanations"] = [
        write_section(found, out / "figures" / part.name) for found in part.explanations.values()
    ]
    section["as_published"] = [
        write_section(found, out / "figures" / f"{part.name}-as-published") for found in part.as_published.values()
    ]
    section["atlases"] = _atlases(cohort, out / "figures" / part.name) if part.kind == "atlases" else {}
    if len(table):
        section["table"] = shown = _as_printed(table)
        write_csv(out / "tables" / f"{part.name}.csv", table.assign(note=label) if label else table)
        write_atomically(
            out / "tables" / f"{part.name}.tex",
            latex_table(shown, f"{part.title}. {part.remark} {label}".replace("  ", " ").strip()),
        )
        if part.kind == "sweep":
            section["figure"] = picture(charts.sweep, table, part.setting, save_as=out / "figures" / part.name)
    return section


def _atlases(cohort: Cohort, out: Path) -> dict[str, Any]:
    """Each atlas's picture by its caption; None for one without coordinates."""
    return {
        f"{name}, {len(atlas)} regions": picture(brains.regions_by_network, atlas, save_as=out / file_name(name))
        if atlas.has_coordinates
        else None
        for name, atlas in cohort.atlases.items()
    }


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
            f"{HEADINGS[metric]} (%)": [cell(row, metric) for _, row in table.iterrows()]
            for metric in TABLE_METRICS
            if metric in table
        }
    )
    if "auc_low" in table:
        shown["AUC, 95% interval"] = [
            f"{100 * a:.1f} to {100 * b:.1f}" if pd.notna(a) else "–"
            for a, b in table[["auc_low", "auc_high"]].to_numpy()
        ]
    return shown
