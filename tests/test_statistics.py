import numpy as np
import pandas as pd
import pytest
from helpers import noise, run, small_cohort, with_columns, with_series
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

import restdx
from restdx import InputError
from restdx.cohort import metrics
from restdx.evaluation.protocols import Protocol, shuffled_labels
from restdx.evaluation.subgroups import severity, subgroups
from restdx.models.splits import assign_folds


@given(st.integers(0, 10_000), st.integers(4, 60))
def test_metrics_are_scikit_learns_also_with_ties(seed, people):
    rng = np.random.default_rng(seed)
    y, p = np.r_[0, 1, rng.integers(0, 2, people)], rng.random(people + 2).round(1)
    expected = {
        "auc": theirs.roc_auc_score(y, p),
        "accuracy": theirs.accuracy_score(y, p >= 0.5),
        "balanced_accuracy": theirs.balanced_accuracy_score(y, p >= 0.5),
        "sensitivity": theirs.recall_score(y, p >= 0.5),
        "specificity": theirs.recall_score(y, p >= 0.5, pos_label=0),
        "f1": theirs.f1_score(y, p >= 0.5),
    }
    assert {name: metric(y, p).value for name, metric in metrics.METRICS.items()} == pytest.approx(expected)


@pytest.mark.parametrize("name", metrics.METRICS)
def test_the_variance_from_influences_is_that_over_fresh_samples(name):
    rng = np.random.default_rng(0)
    samples = [(y, 0.3 * y + 0.7 * rng.random(200)) for y in rng.integers(0, 2, (600, 200))]
    estimates = [metrics.METRICS[name](*sample) for sample in samples]
    assert np.mean([e.variance for e in estimates]) == pytest.approx(np.var([e.value for e in estimates]), rel=0.2)


def test_site_alone_cannot_raise_the_within_site_auc():
    sites, y = np.repeat(["a", "b", "c"], 10), np.r_[[1] * 8, [0] * 2, [1] * 2, [0] * 8, [1] * 10]
    p = (sites != "b").astype(float)
    assert metrics.auc(y, p).value > 0.8 and metrics.within_site_auc(y, p, sites).value == 0.5


@given(st.integers(0, 1000), st.integers(2, 6))
def test_folds_are_even_in_size_class_and_site(seed, folds):
    rng = np.random.default_rng(seed)
    labels, sites = np.r_[[0, 1] * 6, rng.integers(0, 2, 40)], rng.choice(["a", "b", "c"], 52)
    fold = assign_folds(with_columns(small_cohort(52), site=sites), labels, folds, seed)
    for groups in (np.zeros(52), labels, [labels, sites]):
        assert np.ptp(pd.crosstab(groups, fold).to_numpy(), axis=1).max() <= 1


def test_labels_are_shuffled_within_site():
    cohort = small_cohort(site_bias=0.6)
    shuffles = shuffled_labels(cohort, Protocol(folds=2).split(cohort, 0), 20)
    here = cohort.sites == "site1"
    assert (shuffles[:, here].sum(axis=1) == cohort.labels[here].sum()).all()
    assert len(np.unique(shuffles, axis=0)) == 20


def test_intervals_cover_chance_in_200_null_cohorts():
    covered = 0
    for seed in range(200):
        series = list(np.random.default_rng(seed).standard_normal((40, 30, 6)))
        cohort = restdx.Cohort.from_arrays({"six": series}, np.arange(40) % 2, tr=2).noting(screened=True)
        interval = run(restdx.Tangent(shrinkage=0.5, penalty=1), cohort, cv="kfold", folds=5).interval("tangent")
        covered += interval.low <= 0.5 <= interval.high
    assert 184 <= covered < 200


def test_subgroups_and_severity():
    cohort = small_cohort(80, effect=0.4)
    result = run("tangent", cohort)
    patients = cohort.labels == 1
    hamd = np.where(patients, 30 + result.scores["tangent"][0], np.nan)
    medication = pd.Series(["yes", "no"] * 40).where(patients)
    result = run("tangent", with_columns(cohort, hamd=hamd, medication=medication))
    table = subgroups(result, "tangent").groupby("by")[["patients", "controls"]].sum()
    assert table.to_dict("index") == {
        **{name: {"patients": 40, "controls": 40} for name in ("age", "sex", "site")},
        "medication": {"patients": 40, "controls": 80},
    }
    assert severity(result, "tangent")[0].value == pytest.approx(1)


def test_each_site_is_left_out_in_turn():
    cohort = small_cohort(60, sites=3)
    table = run("tangent", cohort, cv="site").predictions.set_index("participant_id")
    assert list(table.loc[cohort.ids, "fold"]) == list(cohort.sites)


def test_transfer_tests_only_the_others_and_trains_on_no_copy_of_them():
    first, second = small_cohort(), small_cohort(20, seed=1)
    assert run("tangent", first, cv="kfold", test="site == 'site2'").tested.ids == first.ids[20:]
    by_width = {scan.values.shape[1]: scan.values for name in first.atlases for scan in first[:1].scans(name)}
    second = with_series(second, lambda at, v: by_width[v.shape[1]] + 0.1 * noise(0, 200, v.shape[1]) if at == 0 else v)
    result = run("tangent", first, cv="kfold", test=second)
    assert first.ids[0] in set(result.cohort.exclusions["participant_id"])
    assert set(result.tested.people["role"]) == {"test"} and result.interval("tangent").value > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cv": "kfold", "folds": 30}, "Use --folds 20"),
        ({"cv": "column:fodl"}, "Did you mean 'fold'"),
        ({"cv": "column:diagnosis"}, "needs two of each"),
        ({"cv": "loo"}, "Unknown --cv"),
        ({"seeds": 0}, "--seeds"),
    ],
)
def test_a_protocol_that_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        run("tangent", small_cohort(), **options)


def test_folds_too_small_to_shuffle_in_get_no_permutation_test_and_keep_their_names():
    cohort = small_cohort(20)
    result = run("tangent", with_columns(cohort, family=1e7 + np.arange(20)), cv="column:family", permutations=None)
    assert result.folds == 20 and not result.permutation_p and result.predictions["fold"][1] == "10000001"
