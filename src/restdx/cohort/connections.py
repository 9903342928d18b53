"""People's connections, and their means between networks, as columns with names."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.cohort import Cohort
from restdx.features.connectivity import fisher_z_edges, upper


def living_connections(cohort: Cohort, atlas: str) -> Array:
    """Fisher's z, as a fresh (people, connections). A connection of a dead region is NaN."""
    edges = cohort.features(fisher_z_edges, atlas)[:]
    for person, scan in enumerate(cohort.recordings(atlas)):
        if scan.dead.any():
            edges[person, upper(scan.dead[:, None] | scan.dead)] = np.nan
    return edges


def known_mean(values: Array, axis: int) -> Array:
    """The mean of the values that are not NaN; NaN where there are none."""
    known = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(known, known, np.nan))


def region_pairs(atlas: Atlas) -> pd.DataFrame:
    """A row for each connection."""
    first, second = np.array(atlas.names)[np.array(np.triu_indices(len(atlas), 1))]
    return pd.DataFrame({"region_a": first, "region_b": second})


def network_pairs(atlas: Atlas) -> pd.DataFrame:
    """A row for each pair of networks that has a connection; none if the atlas has no networks."""
    rows = [(first, second, int(between.sum())) for first, second, between in _between_networks(atlas)]
    return pd.DataFrame(rows, columns=["network_a", "network_b", "connections"])


def network_means(atlas: Atlas, edges: Array) -> Array:
    """Each row's mean over the living connections of each such pair, (rows, pairs)."""
    means = [known_mean(edges.compress(between, axis=1), axis=1) for *_, between in _between_networks(atlas)]
    return np.reshape(means, (len(means), len(edges))).T


def region_means(atlas: Atlas, edges: Array) -> Array:
    """Each row's mean over each region's living connections, (rows, regions)."""
    ends = np.concatenate(np.triu_indices(len(atlas), 1))
    incidence = coo_array((np.ones(len(ends), np.float32), (np.tile(np.arange(edges.shape[1]), 2), ends))).tocsc()
    known = (~np.isnan(edges)).astype(np.float32) @ incidence
    return np.asarray(np.where(np.isnan(edges), 0, edges) @ incidence / np.where(known, known, np.nan))


def pair_names(pairs: pd.DataFrame) -> list[str]:
    """A heading for each row of `region_pairs` or `network_pairs`, such as "default-visual"."""
    return [f"{first}-{second}" for first, second in pairs.iloc[:, :2].to_numpy()]


def _between_networks(atlas: Atlas) -> Iterator[tuple[str, str, Array]]:
    networks = np.array(atlas.networks, str)
    for first, second in combinations_with_replacement(dict.fromkeys(atlas.networks), 2):
        between = np.outer(networks == first, networks == second)
        if (connections := upper(between | between.T)).any():
            yield first, second, connections
