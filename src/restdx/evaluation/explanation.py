"""From a model's importance to named connections, regions and networks, and how stable each is across folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.execution.tasks import Fit
from restdx.features.connectivity import from_upper, upper
from restdx.models.base import Importance

TOP_CONNECTIONS, TOP_REGIONS = 15, 10
ATTENDED_SHARE = 0.2


@dataclass(frozen=True)
class Findings:
    atlas: Atlas
    importance: Importance
    connections: pd.DataFrame
    regions: pd.DataFrame
    networks: pd.DataFrame  # empty where the atlas names none
    refits: int
    agreement: float  # the mean correlation of two refits' maps of connections

    @property
    def regions_stand_out(self) -> bool:
        """An attention that learned nothing is nearly even, and still has a top 20%."""
        sizes = np.abs(self.importance.regions)
        return bool(sizes.max() > 1.1 * sizes.mean())


def largest(values: Array, count: int) -> Array:
    """Where the values of largest size are, largest first."""
    return np.argsort(-np.abs(values), kind="stable")[:count]


def strongest_pairs(edges: Array, count: int) -> tuple[Array, Array]:
    """The (count, 2) pairs of regions whose connections are largest in size, and their values."""
    top = largest(upper(edges), count)
    return np.transpose(np.triu_indices(len(edges), 1))[top], upper(edges)[top]


def connection_table(atlas: Atlas, edges: Array, count: int) -> pd.DataFrame:
    pairs, values = strongest_pairs(edges, count)
    first, second = np.array(atlas.names)[pairs.T]
    return pd.DataFrame({"region_a": first, "region_b": second, "value": values})


def importance_in(fits: Sequence[Fit], atlas: str) -> list[Importance]:
    saved = [fit.importance[atlas] for fit in fits]
    return [
        Importance(
            from_upper(np.array(each["edges"])), np.array(each["regions"]), each["edge_method"], each["region_method"]
        )
        for each in saved
    ]


def mean_importance(refits: Sequence[Importance]) -> Importance:
    edges, regions = np.mean([r.edges for r in refits], axis=0), np.mean([r.regions for r in refits], axis=0)
    return refits[0]._replace(edges=edges, regions=regions)


def findings(atlas: Atlas, importance: Importance, refits: Sequence[Importance] = ()) -> Findings:
    """`stability` is the share of the refits in which a finding is again among the top."""
    refit_edges = [upper(refit.edges) for refit in refits]
    top = largest(upper(importance.edges), TOP_CONNECTIONS)
    connections = connection_table(atlas, importance.edges, TOP_CONNECTIONS)
    # KnowMDD's paper shows a share of the regions, HWSTCL's a number.
    count = round(ATTENDED_SHARE * len(atlas)) if "attention" in importance.region_method else TOP_REGIONS
    best = largest(importance.regions, count)
    regions = atlas.regions.filter(["name", "network", "x", "y", "z"]).iloc[best].rename(columns={"name": "region"})
    regions["value"] = importance.regions[best]
    if refits:
        connections["stability"] = np.mean([np.isin(top, largest(each, len(top))) for each in refit_edges], axis=0)
        regions["stability"] = np.mean([np.isin(best, largest(r.regions, count)) for r in refits], axis=0)
    pairs = [np.corrcoef(*pair)[0, 1] for pair in combinations(refit_edges[:20], 2)]
    agreement = float(np.mean(pairs)) if pairs else float("nan")
    return Findings(atlas, importance, connections, regions, _networks(atlas, importance), len(refits), agreement)


def _networks(atlas: Atlas, importance: Importance) -> pd.DataFrame:
    """Each network's sum; and its share over its share of the regions, since large networks sum more."""
    if not atlas.networks:
        return pd.DataFrame()
    by_network = pd.Series(np.abs(importance.regions)).groupby(np.array(atlas.networks))
    table = by_network.agg(regions="size", total="sum").rename_axis("network").reset_index()
    table["relative_to_size"] = table["total"] / table["regions"] / (np.abs(importance.regions).mean() + 1e-30)
    return table.sort_values("relative_to_size", ascending=False)
