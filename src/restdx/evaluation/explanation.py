"""From a model's importance to named connections, regions and networks, and how stable each is across folds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort import Cohort
from restdx.evaluation.finding import Verdict
from restdx.execution.fits import Driver
from restdx.features.connectivity import upper
from restdx.models.base import Importance
from restdx.targets import Contrast
from restdx.targets.naming import section_name

TOP_CONNECTIONS, TOP_NETWORKS = 15, 3
CLEAR_DIRECTION = 0.2
MOST_REFITS_COMPARED = 20
MEMBERS_SD = "sd_between_members"


@dataclass(frozen=True)
class Explanation:
    """What drives a model in one atlas."""

    atlas: Atlas
    importance: Importance  # every connection's and region's value
    # The top connections. `stability` is the share of the refits that have one in their own top.
    connections: pd.DataFrame
    regions: pd.DataFrame  # the top regions, likewise
    networks: pd.DataFrame  # the sum over each network; empty where the atlas names none
    refits: int  # how many there were
    agreement: float  # the mean correlation of two refits' maps of connections
    # What a negative value means, and what a positive one does; None where values have no sign.
    directions: tuple[str, str] | None
    contrast: str = ""  # for several classes, the pair that it is about

    @property
    def name(self) -> str:
        """Its key in the result of `explain`, and the start of its files' names."""
        return section_name(self.atlas.name, self.contrast)

    @property
    def title(self) -> str:
        """Its heading."""
        return ", ".join(filter(None, (self.atlas.name, self.contrast)))

    def direction_at(self, regions: Array) -> str:
        """Which way the largest connections of some regions mostly point."""
        edges = self.importance.edges[regions]
        balance = np.sum(np.sign(edges) * edges**4) / (np.sum(edges**4) + 1e-300)
        return self.directions[int(balance > 0)] if self.directions and abs(balance) > CLEAR_DIRECTION else "mixed"

    @property
    def regions_stand_out(self) -> bool:
        """False where the regions' values are nearly even, though even then some are the top."""
        sizes = np.abs(self.importance.regions)
        return bool(sizes.max() > 1.1 * sizes.mean())


@dataclass(frozen=True)
class Explained:
    """What `explain` found."""

    name: str
    description: str  # whom it learned from, and how well it did
    verdict: Verdict  # whether that is real
    simulated: bool  # whether it learned from simulated people
    cautions: list[str]  # what must be said before anything else
    cohort: Cohort  # the people on whom it was measured
    atlases: dict[str, Explanation]  # what drives it in each


def largest(values: Array, count: int) -> Array:
    """Where the values of largest size are, largest first."""
    return np.argsort(-np.abs(values), kind="stable")[:count]


def strongest_pairs(edges: Array, count: int) -> tuple[Array, Array]:
    """The (count, 2) pairs of regions whose connections are largest in size, and their values.

    `edges` is (regions, regions).
    """
    top = largest(upper(edges), count)
    return np.transpose(np.triu_indices(len(edges), 1))[top], upper(edges)[top]


def connection_table(atlas: Atlas, edges: Array, count: int, directions: tuple[str, str] | None) -> pd.DataFrame:
    """The connections that are largest in size, by their regions' names. `edges` is (regions, regions)."""
    pairs, values = strongest_pairs(edges, count)
    first, second = np.array(atlas.names)[pairs.T]
    table = pd.DataFrame({"region_a": first, "region_b": second, "value": values})
    return table.assign(direction=np.take(directions, values > 0)) if directions else table


def importance_in(drivers: Iterable[Driver], atlas: str, contrast: Contrast) -> list[Importance]:
    """What drove each fit that used an atlas."""
    return [each.importance for each in drivers if (each.atlas, each.contrast) == (atlas, contrast.name)]


def mean_importance(refits: Sequence[Importance]) -> Importance:
    """The mean over fits."""
    edges, regions = np.mean([r.edges for r in refits], axis=0), np.mean([r.regions for r in refits], axis=0)
    return refits[0]._replace(edges=edges, regions=regions, edge_sd=None, region_sd=None)


def explanation_of(
    atlas: Atlas, contrast: Contrast, importance: Importance, refits: Sequence[Importance] = ()
) -> Explanation:
    """Name the top connections and regions, and see which recur."""
    # As a run's results hold them, so that its pages are the same when they are rebuilt.
    importance = importance._replace(edges=importance.edges.astype(float), regions=importance.regions.astype(float))
    refit_edges = [upper(refit.edges) for refit in refits]
    top = largest(upper(importance.edges), TOP_CONNECTIONS)
    directions = contrast.directions if importance.signed else None
    connections = connection_table(atlas, importance.edges, TOP_CONNECTIONS, directions)
    best = largest(importance.regions, importance.regions_shown)
    regions = atlas.regions.filter(["name", "network", "x", "y", "z"]).iloc[best].rename(columns={"name": "region"})
    regions["value"] = importance.regions[best]
    if importance.edge_sd is not None and importance.region_sd is not None:
        connections[MEMBERS_SD], regions[MEMBERS_SD] = upper(importance.edge_sd)[top], importance.region_sd[best]
    if refits:
        connections["stability"] = np.mean([np.isin(top, largest(each, len(top))) for each in refit_edges], axis=0)
        regions["stability"] = np.mean([np.isin(best, largest(r.regions, len(best))) for r in refits], axis=0)
    pairs = [np.corrcoef(*pair)[0, 1] for pair in combinations(refit_edges[:MOST_REFITS_COMPARED], 2)]
    agreement = float(np.mean(pairs)) if pairs else float("nan")
    return Explanation(
        atlas,
        importance,
        connections,
        regions,
        _with_stability(_networks(atlas, importance), [_networks(atlas, refit) for refit in refits]),
        len(refits),
        agreement,
        directions,
        contrast.name,
    )


def _with_stability(networks: pd.DataFrame, refits: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if not (refits and len(networks)):
        return networks
    return networks.assign(
        stability=np.mean([networks["network"].isin(each["network"].head(TOP_NETWORKS)) for each in refits], axis=0)
    )


def _networks(atlas: Atlas, importance: Importance) -> pd.DataFrame:
    """Each network's sum; and its share over its share of the regions, since large networks sum more."""
    if not atlas.networks:
        return pd.DataFrame()
    by_network = pd.Series(np.abs(importance.regions)).groupby(np.array(atlas.networks))
    table = by_network.agg(regions="size", total="sum").rename_axis("network").reset_index()
    table["relative_to_size"] = table["total"] / table["regions"] / (np.abs(importance.regions).mean() + 1e-30)
    return table.sort_values("relative_to_size", ascending=False)
