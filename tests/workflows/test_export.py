import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import small_cohort, with_columns, with_series

import restdx
from restdx.cohort.connections import living_connections
from restdx.features.connectivity import correlation_matrix


def test_graph_measures_are_networkxs():
    cohort = small_cohort(3)
    result = restdx.export(cohort, density=0.2, progress=False)
    weights = correlation_matrix(cohort.scans("first")[1]).clip(0) * (1 - np.eye(len(cohort.atlas("first"))))
    edges = np.sort(weights[np.triu_indices(len(weights), 1)])
    graph, own = nx.from_numpy_array(weights >= edges[-round(0.2 * len(edges))]), result.graph["first"].iloc[1]
    expected = [weights.sum(axis=1).mean(), nx.average_clustering(graph), nx.global_efficiency(graph)]
    assert own[["strength", "clustering", "efficiency"]].tolist() == pytest.approx(expected, abs=1e-4)
    best = max(nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=seed)) for seed in range(5))
    assert own["modularity"] == pytest.approx(best, abs=0.03)


def test_the_tables_hold_the_connections_and_go_back_in(tmp_path, cli):
    cohort = restdx.simulate(24, sites=1, effect=2, atlases=["aal116"])
    cohort = with_series(cohort, lambda at, values: values * (np.arange(116) != (0 if at == 1 else -1)))
    cohort = with_columns(cohort, participant_id=["=1+1", "Zoë, B", *cohort.ids[2:]])
    restdx.export(cohort, out=(out := tmp_path / "out"), progress=False)
    table = pd.read_csv(out / "aal116_connections.csv", index_col=0)
    assert (list(table.index[:2]), table.columns[0]) == (["'=1+1", "Zoë, B"], "Precentral_L-Precentral_R")
    assert np.allclose(table, np.tanh(living_connections(cohort, "aal116")), atol=1e-5, equal_nan=True)
    assert pd.read_csv(out / "aal116_region_graph.csv").isna().sum(axis=1).tolist() == [0, 3, *[0] * 22]
    again = restdx.load_cohort(out, measures=out / "measures.csv")
    assert np.allclose(
        living_connections(again, "aal116"), living_connections(cohort, "aal116"), atol=1e-4, equal_nan=True
    )
    measures = restdx.compare(again, permutations=199, progress=False).measures
    assert len(measures) == 49
    assert measures["p_fwe"].min() < 0.05
    assert "already exists" in cli("export", out, "--out", out).err
