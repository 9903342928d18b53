"""`export`: a cohort's connectivity as tables with a row for each person, for R and the like."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from restdx._version import __version__
from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.connections import (
    known_mean,
    living_connections,
    network_means,
    network_pairs,
    pair_names,
    region_pairs,
)
from restdx.errors import InputError
from restdx.execution.folder import ACCOUNT, EXCLUSIONS
from restdx.features.connectivity import correlation_matrix
from restdx.features.graphs import OF_A_REGION, OF_THE_GRAPH, graph_measures
from restdx.files import as_csv, file_name, require_unused, write_atomically, write_csv
from restdx.folders import new_folder
from restdx.progress import showing_progress, tracked
from restdx.quality.duplicates import without_duplicates

DECIMALS = 5
ABOUT = """\
Written by restdx {version}. {cohort}

Each table has one row for each person, under participant_id. An empty cell is missing: that region had no signal.

cohort.csv                  The table of people. restdx reads this folder as a study.
ATLAS_connections.csv       Pearson's r of each pair of regions.
ATLAS_matrices.npy          The same as one array of (people, regions, regions), with 0 for a region without signal.
ATLAS_networks.csv          The mean Fisher z of the connections between each pair of networks.
ATLAS_graph.csv             Mean strength, mean clustering, global efficiency and modularity.
ATLAS_region_graph.csv      Each region's strength, clustering and nodal efficiency.
ATLAS_regions.csv           The atlas: one row for each region.
measures.csv                Every ATLAS_networks.csv and ATLAS_graph.csv side by side, for --measures.
exclusions.csv, account.csv Who was left out, and how the files were read.

Strength is the sum of a region's positive correlations. The other graph measures are of the binary graph of the
strongest {density:.0%} of connections, and modularity is that of Louvain's communities. All come from NetworKit.
Nothing is adjusted for any confound.
"""


@dataclass(frozen=True, eq=False, repr=False)
class Exported:
    """The tables that `export` makes. Each has `participant_id`, and a row for each person."""

    people: pd.DataFrame
    connections: dict[str, pd.DataFrame]  # for each atlas, Pearson's r of each pair of regions
    networks: dict[str, pd.DataFrame]  # the mean Fisher z between each pair of its networks, if it has any
    graph: dict[str, pd.DataFrame]  # strength, clustering, efficiency and modularity
    region_graph: dict[str, pd.DataFrame]  # the first three for each region

    @property
    def measures(self) -> pd.DataFrame:
        """The means of networks and the graph measures of every atlas, side by side."""
        parts = [*self.graph.items(), *self.networks.items()]
        tables = [table.set_index("participant_id").add_prefix(f"{atlas}_") for atlas, table in parts]
        return pd.concat(tables, axis=1).reset_index()


def export(cohort: Cohort, *, density: float = 0.1, out: str | Path | None = None, progress: bool = True) -> Exported:
    """Make tables of each person's connections, means of networks and graph measures.

    Args:
        cohort: The people, with or without diagnoses. Copies of a scan are left out.
        density: The share of the connections, the strongest, that make each person's graph.
        out: A new folder to write the tables to.
        progress: Show it on standard error.

    Returns:
        The `people`, and for each atlas the `connections`, `networks`, `graph` and `region_graph`.

    Example:
        >>> restdx.export(restdx.simulate(4, atlases=["aal116"]), progress=False).graph["aal116"].columns.tolist()
        ['participant_id', 'strength', 'clustering', 'efficiency', 'modularity']
    """
    if not 0 < density <= 1:
        raise InputError(f"--density is {density:g}. Give a share over 0 and up to 1, such as 0.1.")
    if out:
        require_unused(Path(out))
    cohort = without_duplicates(cohort)
    result = Exported(
        cohort.people.rename(columns={"listed_diagnosis": "diagnosis"} if not cohort.labelled else {}), {}, {}, {}, {}
    )

    def with_ids(values: Array, columns: list[str]) -> pd.DataFrame:
        return cohort.people[["participant_id"]].join(pd.DataFrame(values, columns=columns))

    with showing_progress(progress):
        for name, atlas in tracked(cohort.atlases.items(), "Measuring graphs", len(cohort.atlases)):
            edges, measures = (
                living_connections(cohort, name),
                cohort.features(graph_measures, name, density=density)[:],
            )
            result.connections[name] = with_ids(np.tanh(edges), pair_names(region_pairs(atlas)))
            if pairs := pair_names(network_pairs(atlas)):
                result.networks[name] = with_ids(network_means(atlas, edges), pairs)
            means = known_mean(measures[:, :-1].reshape(len(cohort), len(OF_A_REGION), -1), axis=2)
            result.graph[name] = with_ids(np.column_stack([means, measures[:, -1]]), list(OF_THE_GRAPH))
            result.region_graph[name] = with_ids(
                measures[:, :-1], [f"{each}_{region}" for each in OF_A_REGION for region in atlas.names]
            )
    if out:
        with new_folder(Path(out)) as folder:
            _write(result, cohort, folder)
            write_atomically(
                folder / "README.txt", ABOUT.format(version=__version__, cohort=cohort.describe(), density=density)
            )
    return result


def _write(result: Exported, cohort: Cohort, folder: Path) -> None:
    people = result.people.assign(simulated="yes") if cohort.provenance.simulated else result.people
    tables = {"measures": result.measures}
    for name, atlas in cohort.atlases.items():
        stem = file_name(name)
        write_atomically(folder / f"{stem}_connections.csv", _correlations_as_csv(result.connections[name]))
        np.save(
            stack := io.BytesIO(), np.array([correlation_matrix(scan) for scan in cohort.recordings(name)], np.float32)
        )
        write_atomically(folder / f"{stem}_matrices.npy", stack.getvalue())
        people = people.assign(**{f"matrix_{name}": f"{stem}_matrices.npy"})
        kinds = {"networks": result.networks, "graph": result.graph, "region_graph": result.region_graph}
        tables |= {f"{stem}_{kind}": own[name] for kind, own in kinds.items() if name in own}
        write_csv(folder / f"{stem}_regions.csv", atlas.regions)
    for stem, table in tables.items():
        write_csv(folder / f"{stem}.csv", table.round(DECIMALS))
    write_csv(folder / "cohort.csv", people)
    write_csv(folder / EXCLUSIONS, cohort.exclusions)
    write_csv(folder / ACCOUNT, cohort.provenance.account.table())


def _correlations_as_csv(table: pd.DataFrame) -> bytes:
    """A correlation has few enough values to look its text up, which is 30 times as fast as formatting each."""
    scale = 10**DECIMALS
    texts = np.array([*(f",{step / scale:.{DECIMALS}f}" for step in range(-scale, scale + 1)), ","], bytes)
    steps = np.nan_to_num(np.rint(table.iloc[:, 1:].to_numpy(np.float32) * scale) + scale, nan=-1).astype(np.int32)
    ids = as_csv(table.iloc[:, :1]).splitlines()[1:]
    rows = (person + texts[own].tobytes().replace(b"\0", b"") + b"\n" for person, own in zip(ids, steps, strict=True))
    return as_csv(table.iloc[:0]) + b"".join(rows)
