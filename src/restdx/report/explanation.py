"""What drives a model, as figures with a CSV beside each."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from restdx.atlases.names import region_in_a_sentence
from restdx.evaluation.explanation import TOP_CONNECTIONS, Explained, Explanation, connection_table
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.report import brains
from restdx.report.exhibits import SIMULATED, Exhibits
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.report.tables import network_in_words
from restdx.report.word import DOCUMENT
from restdx.words import listed

LEADING = 3


def write_explanation(explained: Explained, out: Path) -> None:
    """Write the page of `explain`, with its tables and figures."""
    simulated = explained.simulated or explained.cohort.provenance.simulated
    exhibits = Exhibits(out, out, SIMULATED if simulated else "", document=out / DOCUMENT)
    sections = [section_of(each, exhibits, exhibits) for each in explained.atlases.values()]
    page = render(
        "explanation.html",
        explained=explained,
        cohort=explained.cohort,
        simulated=simulated,
        sections=sections,
        answers=[_in_words(section) for section in sections],
        people=who_took_part(explained.cohort, exhibits),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page))


def _with_directions(found: Explanation) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of regions and of networks."""
    if not found.directions:
        return found.regions, found.networks
    names, networks = np.array(found.atlas.names), np.array(found.atlas.networks)
    regions = found.regions.assign(direction=[found.direction_at(names == name) for name in found.regions["region"]])
    return regions, found.networks.assign(
        direction=[found.direction_at(networks == name) for name in found.networks.get("network", ())]
    )


def _in_words(section: dict[str, Any]) -> str:
    def described(name: str, row: dict[Hashable, Any]) -> str:
        refits = section["found"].refits
        stable = f"stable in {row['stability'] * refits:.0f} of {refits} refits" if "stability" in row else None
        facts = [row.get("direction"), stable]
        return f"{name} ({'; '.join(filter(None, facts))})".removesuffix(" ()")

    title = section["found"].title
    if not section["found"].regions_stand_out:
        return f"In {title}, no region stands out: the model draws on all of them about equally."
    regions = [
        described(region_in_a_sentence(row["region"]), row)
        for row in section["top_regions"].head(LEADING).to_dict("records")
    ]
    networks = [
        described(network_in_words(row["network"]), row) for row in section["top_networks"].head(1).to_dict("records")
    ]
    return f"In {title}, the top regions are {listed(regions)}." + "".join(
        f" The top network is {name}." for name in networks
    )


def section_of(found: Explanation, of_connections: Exhibits, of_regions: Exhibits) -> dict[str, Any]:
    """Write one atlas's tables and figures, and return what the page shows of them."""
    atlas, importance, name = found.atlas, found.importance, found.name
    chords = connection_table(atlas, importance.edges, brains.CHORDS, found.directions)
    for kind, table in {"connections": found.connections, "chord": chords}.items():
        of_connections.table(
            f"{name}_{kind}", f"The top connections in {found.title}: {importance.edge_method}.", table
        )
    regions, networks = _with_directions(found)
    for kind, table in {"regions": regions, "networks": networks}.items():
        of_regions.table(f"{name}_{kind}", f"The top {kind} in {found.title}: {importance.region_method}.", table)
    section: dict[str, Any] = {"found": found, "connections": None, "regions": None}
    section |= {
        "top_regions": regions.drop(columns=["x", "y", "z"], errors="ignore"),
        "top_networks": networks.drop(columns="total", errors="ignore"),
    }
    drawn = {"chord": of_connections.figure(f"{name}_chord", brains.chord, atlas, importance.edges, found.directions)}
    if atlas.has_coordinates:
        lines = brains.connections_on_brain, atlas, importance.edges, TOP_CONNECTIONS, found.directions
        drawn["connections"] = of_connections.figure(f"{name}_connections", *lines)
        dots = brains.regions_on_brain, atlas, importance.regions, len(found.regions)
        drawn["regions"] = of_regions.figure(f"{name}_regions", *dots)
    return section | drawn
