"""`compare`: against other implementations, on null cohorts, and on a planted effect."""

import numpy as np
import pandas as pd
import pytest
from helpers import small_cohort, with_columns, with_series, write_small
from nilearn.mass_univariate import permuted_ols
from scipy import stats
from scipy.linalg import orth

import restdx
from restdx.cohort.connections import living_connections
from restdx.evaluation.differences import Design, components, differences_in, linear_models
from restdx.features.connectivity import fisher_z_edges
from restdx.quality.confounds import confounds_of
from restdx.simulator import PLANTED
from restdx.targets import TwoClasses


def compare(cohort, **options):
    return restdx.compare(cohort, **{"permutations": 199, "progress": False} | options)


def design_of(cohort):
    return Design.of(confounds_of(cohort)[0])


def test_with_equal_variances_t_and_the_family_wise_p_are_near_nilearns():
    cohort = small_cohort(60, sites=1, effect=0.3)
    ours, design = compare(cohort, permutations=2000).connections["first"], design_of(cohort)
    edges = cohort.features(fisher_z_edges, "first")[:].astype(float)
    terms = orth(design.confounds - design.confounds.mean(axis=0), 1e-8)
    theirs = permuted_ols(cohort.labels[:, None].astype(float), edges, terms, n_perm=2000, random_state=0)
    assert ours["t"].to_numpy() == pytest.approx(theirs["t"][0], rel=0.1)
    assert ours["p_fwe"].to_numpy() == pytest.approx(10 ** -theirs["logp_max_t"][0], abs=0.15)
    assert ours["q"].to_numpy() == pytest.approx(stats.false_discovery_control(ours["p"]))


def two_groups(y, values):
    design = Design(y, np.ones((len(y), 1)), [], np.arange(len(y)), np.arange(len(y)), TwoClasses())
    return linear_models(design, values, 0)[0]


def test_without_confounds_it_is_near_students_p_and_is_cohens_d_among_those_whose_region_lives():
    values, y = np.random.default_rng(0).standard_normal((30, 500)), np.arange(30) % 2.0
    values[:7, 1] = np.nan
    table, expected = two_groups(y, values), stats.ttest_ind(values[y == 1], values[y == 0], nan_policy="omit")
    assert list(table["p"]) == pytest.approx(list(expected.pvalue), abs=0.03)
    assert list(table["people"][:2]) == [30, 23]
    assert table["effect_size"][0] == pytest.approx(expected.statistic[0] * (2 / 15) ** 0.5)


@pytest.mark.parametrize("ratio", [0.5, 1.5, 3])
def test_p_holds_when_a_small_group_varies_more_or_less(ratio):
    y = (np.arange(96) < 15).astype(float)
    values = np.random.default_rng(0).standard_normal((96, 4000)) * np.where(y, ratio, 1)[:, None]
    assert np.mean(two_groups(y, values)["p"] <= 0.05) == pytest.approx(0.05, abs=0.015)


def test_a_class_of_one_person_shows_nothing():
    cohort = small_cohort(42, effect=0, classes=("HC", "MDD", "BD"))
    cohort = cohort[(cohort.labels < 2) | (np.cumsum(cohort.labels == 2) == 1)]
    assert "supported" not in {pair.finding for pair in compare(cohort, permutations=499).conclusion.pairs.values()}


def test_components_are_counted_in_connections():
    # Of five regions: 0-1, 1-2 and 3-4 in the first graph, and nothing in the second.
    chosen = np.array([[1, 0, 0, 0, 1, 0, 0, 0, 0, 1], [0] * 10], bool)
    assert list(components(chosen, 5)[1]) == [2, 0]


def test_the_error_rates_hold_over_200_null_cohorts_whose_diagnosis_goes_with_site():
    people, false = small_cohort(120, effect=0, sites=3), []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        cohort = people[np.sort(rng.choice(120, 60, replace=False))]
        ill = rng.random(60) < np.where(cohort.sites == cohort.sites[0], 0.75, 0.35)
        cohort = with_columns(cohort, diagnosis=np.array(cohort.classes)[ill.astype(int)])
        table = differences_in(
            cohort.atlas("first"), living_connections(cohort, "first"), design_of(cohort), 99, 0.01, seed
        )[0]
        false.append([(table["p"] <= 0.05).mean(), *(table[["q", "p_fwe", "p_nbs"]] <= 0.05).any()])
    each, *families = np.mean(false, axis=0)
    assert each == pytest.approx(0.05, abs=0.01)
    assert max(families) <= stats.binom.ppf(0.99, 200, 0.05) / 200


def test_it_finds_the_planted_connections_and_a_null_cohort_shows_nothing():
    result = compare(small_cohort(120))
    table = result.connections["first"]
    planted = table["region_a"].isin(PLANTED) & table["region_b"].isin(PLANTED)
    assert result.finding == "supported"
    assert (table[planted]["effect_size"] > 0).all()
    assert (table[planted][["q", "p_fwe", "p_nbs"]] <= 0.05).mean().min() > 0.9
    assert compare(small_cohort(120, effect=0)).finding == "not shown"


def test_a_diagnosis_that_is_the_site_is_refused():
    with pytest.raises(restdx.InputError, match="Confounded"):
        compare(small_cohort(40, effect=0, site_bias=1.0))


def test_a_dead_region_costs_its_own_connections_alone():
    cohort = with_series(small_cohort(), lambda at, values: values * (np.arange(values.shape[1]) >= (at < 5)))
    table = compare(cohort).connections["first"]
    dead = table["region_a"] == cohort.atlas("first").names[0]
    assert set(table[dead]["people"]) == {35}
    assert set(table[~dead]["people"]) == {40}


def test_the_command_writes_tables_figures_and_a_report_that_can_be_rebuilt(tmp_path, cli):
    options, out = write_small(tmp_path / "data"), tmp_path / "out"
    assert cli("compare", tmp_path / "data", *options, "--permutations", 199, "--out", out).code == 0
    assert {"effect_size", "p", "q", "p_fwe", "p_nbs"} < set(pd.read_csv(out / "first_connections.csv"))
    assert list(out.rglob("*.pdf"))
    assert (out / "tables/participants.tex").exists()
    assert cli("report", out, "--out", tmp_path / "again").code == 0
    assert (out / "report.html").read_text() == (tmp_path / "again/report.html").read_text()


def test_connections_at_the_lowest_p_are_listed_by_their_t(tmp_path):
    table = compare(small_cohort(120), out=tmp_path).connections["first"]
    assert (table["p"] == table["p"].min()).sum() > 15
    top = pd.read_csv(tmp_path / "tables/first_top_connections.csv").iloc[0]
    assert list(top[:2]) == list(table.loc[table["t"].abs().idxmax(), ["region_a", "region_b"]])
