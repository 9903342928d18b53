"""What drives a model, as figures with a CSV beside each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.evaluation.explanation import TOP_CONNECTIONS, Findings, connection_table
from restdx.files import file_name, write_atomically, write_csv
from restdx.report import brains
from restdx.report.pages import picture, render


def write_explanation(model: TrainedModel, cohort: Cohort, found: Mapping[str, Findings], out: Path) -> None:
    sections = [write_findings(each, out) for each in found.values()]
    write_atomically(out / "report.html", render("explanation.html", model=model, cohort=cohort, sections=sections))


def write_findings(found: Findings, out: Path) -> dict[str, Any]:
    """Write one atlas's tables and figures, and return what the page shows of them."""
    atlas, importance = found.atlas, found.importance
    stem = file_name(atlas.name)
    chords = connection_table(atlas, importance.edges, brains.CHORDS)
    tables = {"connections": found.connections, "regions": found.regions, "networks": found.networks, "chord": chords}
    for name, table in tables.items():
        if len(table):
            write_csv(out / f"{stem}_{name}.csv", table)
    section = {"found": found, "chord": picture(brains.chord, atlas, importance.edges, save_as=out / f"{stem}_chord")}
    views = {
        "connections": (importance.edges, None, TOP_CONNECTIONS),
        "regions": (None, importance.regions, len(found.regions)),
    }
    return section | {
        name: picture(brains.glass_brain, atlas, *view, save_as=out / f"{stem}_{name}")
        if atlas.has_coordinates
        else None
        for name, view in views.items()
    }
