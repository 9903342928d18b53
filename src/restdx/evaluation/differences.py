"""Which connections differ: a linear model of each, with the confounds, and tests over them all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.connections import known_mean, network_means, network_pairs, region_pairs
from restdx.errors import InputError
from restdx.quality.confounds import Confounds
from restdx.statistics.design import residuals, with_constant
from restdx.statistics.robust_tests import FEWEST_SPARE, Batch, Slopes, batches, slopes, tail
from restdx.targets import Contrast
from restdx.threads import shared_out
from restdx.words import variables


class NothingToTest(InputError):
    """The confounds leave none of the target."""


@dataclass(frozen=True)
class Design:
    """The linear model. A row is a person, or the mean of related people who have one value of the target."""

    target: Array  # each row's diagnosis or number
    confounds: Array  # (rows, terms), with a constant
    held_fixed: list[str]  # the columns that those terms are made from
    groups: Array  # a number for each row, which relatives share
    units: Array  # each person's row
    contrast: Contrast

    @classmethod
    def of(cls, confounds: Confounds) -> "Design":
        """With the confounds that the verdict adjusts for, and the table's others, which only take out noise."""
        cohort, y = confounds.cohort, confounds.y
        units = pd.MultiIndex.from_arrays([cohort.groups, cohort.strata]).factorize()[0]
        terms = {each.name: each.plain_design for each in confounds.each if each.name in cohort.confounds}
        terms |= {each.name: each.design for each in confounds.held_fixed}
        table = means_by(units, with_constant(y, *terms.values()))
        target, matrix = table[:, 1], np.delete(table, 1, axis=1)
        spare = len(table) - np.linalg.matrix_rank(matrix, rtol=1e-8) - 1
        if spare < FEWEST_SPARE or residuals(matrix, target).std() < 1e-6 * y.std():
            raise NothingToTest(
                f"Nothing of the {cohort.target.column} is left to test once "
                f"{variables(terms) or 'the mean'} is adjusted for among these {len(table)} people. Add people in whom "
                "the groups overlap."
            )
        groups = cohort.groups[np.unique(units, return_index=True)[1]]
        return cls(target, matrix, list(terms), groups, units, confounds.contrast)

    def rows(self, values: Array) -> Array:
        """People's values as the design's rows. `values` is (people, columns)."""
        return means_by(self.units, values)


def means_by(units: Array, values: Array) -> Array:
    """A row for each unit, with the mean of its people's known values."""
    _, first, counts = np.unique(units, return_index=True, return_counts=True)
    means = values[first]
    for unit in np.flatnonzero(counts > 1):
        means[unit] = known_mean(values[units == unit], axis=0)
    return means


def linear_models(design: Design, values: Array, seed: int) -> tuple[pd.DataFrame, Slopes, Array]:
    """A row for each column of the values; the fits; and the statistic's sizes under the null, which give p."""
    found = slopes(design.target, design.confounds, values, design.groups)
    null = found.pooled_null(seed)
    table = pd.DataFrame({
        "difference": found.slope,
        "effect_size": design.contrast.effect_size(found.slope / found.spread, found.partial_correlation),
        "t": found.t,
        "p": tail(null, np.abs(found.statistic)),
    })  # fmt: skip
    tested = table["p"].dropna()
    table["q"] = pd.Series(stats.false_discovery_control(tested), tested.index)
    return table.assign(people=np.sum(~np.isnan(values), axis=0)), found, null


def components(chosen: Array, regions: int) -> tuple[Array, Array]:
    """The connected components of many graphs at once.

    `chosen` is (graphs, connections). Returns each chosen connection's component, and the number of connections in each
    graph's largest.
    """
    graph, edge = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
    ends = graph * regions + np.array(np.triu_indices(regions, 1))[:, edge]
    nodes = len(chosen) * regions
    labels = connected_components(coo_array((np.ones(len(edge)), ends), shape=(nodes, nodes)), directed=False)[1]
    own, largest = labels[ends[0]], np.zeros(len(chosen), int)
    np.maximum.at(largest, graph, np.bincount(own)[own])
    return own, largest


def differences_in(
    regions: Atlas, values: Array, design: Design, permutations: int, threshold: float, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each connection, and a row for each pair of networks. `values` is (people, connections)."""
    edges = design.rows(values)
    pairs, means = network_pairs(regions), network_means(regions, edges)
    connections, by_edge, null = linear_models(design, edges, seed)
    networks, by_pair, _ = linear_models(design, means, seed)
    bound = null[int((1 - threshold) * len(null))] if len(null) else np.inf

    def extremes(batch: Batch) -> Array:
        t = by_edge.draws(batch) @ by_edge.residuals
        between_networks = np.abs(by_pair.draws(batch) @ by_pair.residuals)
        extent = np.maximum(components(t > bound, len(regions))[1], components(t < -bound, len(regions))[1])
        strongest = np.maximum(t.max(axis=1), -t.min(axis=1))
        return np.column_stack([strongest, extent, between_networks.max(axis=1, initial=0)])

    null_edges, null_extents, null_pairs = np.sort(np.vstack(shared_out(extremes, batches(permutations, seed))).T)
    connections["p_fwe"] = tail(null_edges, np.abs(by_edge.statistic))
    networks["p_fwe"] = tail(null_pairs, np.abs(by_pair.statistic))
    # Stronger and weaker connections form components apart.
    chosen = np.array([by_edge.statistic > bound, by_edge.statistic < -bound])
    members = pd.Series(components(chosen, len(regions))[0], np.nonzero(chosen)[1])
    sizes = members.value_counts()
    connections["component"] = members.map(pd.Series(range(1, len(sizes) + 1), sizes.index))
    connections["p_nbs"] = pd.Series(tail(null_extents, members.map(sizes).to_numpy(float)), members.index)
    return region_pairs(regions).join(connections), pairs.join(networks)


def differences_in_measures(measures: pd.DataFrame, design: Design, permutations: int, seed: int) -> pd.DataFrame:
    """A row for each column of a table of measures."""
    table, found, _ = linear_models(design, design.rows(measures.to_numpy(float)), seed)
    strongest = [np.abs(found.draws(batch) @ found.residuals).max(axis=1) for batch in batches(permutations, seed)]
    table["p_fwe"] = tail(np.sort(np.concatenate(strongest)), np.abs(found.statistic))
    return pd.DataFrame({"measure": measures.columns}).join(table)
