"""What drives a model, as figures with a CSV beside each."""

from pathlib import Path
from typing import Any

from restdx.evaluation.explanation import TOP_CONNECTIONS, Explained, Explanation, connection_table
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.report import brains
from restdx.report.exhibits import SIMULATED, Exhibits
from restdx.report.pages import render
from restdx.report.participants import who_took_part


def write_explanation(explained: Explained, out: Path) -> None:
    """Write the page of `explain`, with its tables and figures."""
    simulated = explained.simulated or explained.cohort.provenance.simulated
    exhibits = Exhibits(out, out, SIMULATED if simulated else "")
    page = render(
        "explanation.html",
        explained=explained,
        cohort=explained.cohort,
        simulated=simulated,
        sections=[section_of(each, exhibits, exhibits) for each in explained.atlases.values()],
        people=who_took_part(explained.cohort, exhibits),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page))


def section_of(found: Explanation, of_connections: Exhibits, of_regions: Exhibits) -> dict[str, Any]:
    """Write one atlas's tables and figures, and return what the page shows of them."""
    atlas, importance, name = found.atlas, found.importance, found.name
    chords = connection_table(atlas, importance.edges, brains.CHORDS, found.directions)
    for kind, table in {"connections": found.connections, "chord": chords}.items():
        of_connections.table(
            f"{name}_{kind}", f"The top connections in {found.title}: {importance.edge_method}.", table
        )
    for kind, table in {"regions": found.regions, "networks": found.networks}.items():
        of_regions.table(f"{name}_{kind}", f"The top {kind} in {found.title}: {importance.region_method}.", table)
    section = {"found": found, "connections": None, "regions": None}
    drawn = {"chord": of_connections.figure(f"{name}_chord", brains.chord, atlas, importance.edges, found.directions)}
    if atlas.has_coordinates:
        lines = brains.connections_on_brain, atlas, importance.edges, TOP_CONNECTIONS, found.directions
        drawn["connections"] = of_connections.figure(f"{name}_connections", *lines)
        dots = brains.regions_on_brain, atlas, importance.regions, len(found.regions)
        drawn["regions"] = of_regions.figure(f"{name}_regions", *dots)
    return section | drawn
