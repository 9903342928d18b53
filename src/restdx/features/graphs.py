"""The usual graph measures of one scan (Rubinov and Sporns 2010)."""

from typing import Any

import numpy as np

from restdx.arrays import Array
from restdx.features.connectivity import correlation_matrix, upper, with_diagonal
from restdx.features.connectome import Recording

OF_A_REGION, OF_THE_GRAPH = (
    ("strength", "clustering", "efficiency"),
    ("strength", "clustering", "efficiency", "modularity"),
)


def graph_measures(scan: Recording, density: float) -> Array:
    """Each of `OF_A_REGION` for every region in turn, and then the modularity. A dead region is no node, and has NaN.

    Strength is the sum of a region's positive correlations. The others are of the binary graph of the strongest
    connections, which has one density for everyone.
    """
    # Imported here: it takes a second, and only `export` needs it.
    import networkit

    alive, by_region = np.flatnonzero(~scan.dead), np.full((len(OF_A_REGION), len(scan.dead)), np.nan)
    weights = with_diagonal(correlation_matrix(scan)[np.ix_(alive, alive)], 0).clip(0)
    edges = upper(weights)
    strongest = np.argsort(-edges, kind="stable")[: min(round(density * len(edges)), np.count_nonzero(edges))]
    if not len(strongest):
        return np.append(by_region, np.nan)
    # With one thread and one seed, the communities are the same at every call.
    networkit.setNumberOfThreads(1)
    networkit.setSeed(0, False)
    graph: Any = networkit.Graph(len(alive))
    graph.addEdges(tuple(ends[strongest].astype(np.uint64) for ends in np.triu_indices(len(alive), 1)))
    clustering = networkit.centrality.LocalClusteringCoefficient(graph, turbo=True).run().scores()
    efficiency = networkit.centrality.HarmonicCloseness(graph, normalized=True).run().scores()
    communities = networkit.community.PLM(graph, refine=True, par="none").run().getPartition()
    by_region[:, alive] = weights.sum(axis=1), clustering, efficiency
    return np.append(by_region, networkit.community.Modularity().getQuality(communities, graph))
