"""What drives a model, as figures with a CSV beside each."""

from pathlib import Path
from typing import Any

from restdx.evaluation.explanation import TOP_CONNECTIONS, Explained, Explanation, connection_table
from restdx.execution.folder import REPORT
from restdx.files import file_name, write_atomically, write_csv
from restdx.report import brains
from restdx.report.pages import picture, render


def write_explanation(explained: Explained, out: Path) -> None:
    """Write the page of `explain`, with its tables and figures.

    Args:
        explained: What it found.
        out: The folder to write to.
    """
    sections = [write_section(each, out) for each in explained.atlases.values()]
    simulated = explained.simulated or explained.cohort.provenance.simulated
    write_atomically(
        out / REPORT, render("explanation.html", explained=explained, simulated=simulated, sections=sections)
    )


def write_section(found: Explanation, out: Path) -> dict[str, Any]:
    """Write one atlas's tables and figures, and return what the page shows of them.

    Args:
        found: What drives a model there.
        out: The folder to write to.
    """
    atlas, importance, stem = found.atlas, found.importance, file_name(found.atlas.name)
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
    for name, view in views.items():
        located = atlas.has_coordinates
        section[name] = picture(brains.glass_brain, atlas, *view, save_as=out / f"{stem}_{name}") if located else None
    return section
