import numpy as np
import pandas as pd
import pytest
from helpers import noise, run, small_cohort, with_columns, with_series
from hypothesis import given
from hypothesis import strategies as st
from neuroCombat import neuroCombat
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge

import restdx
from restdx.features.connectivity import upper
from restdx.features.connectome import Connectome
from restdx.features.harmonisation import ComBat
from restdx.features.precision import precision_edges
from restdx.features.scan import Scan
from restdx.models.adjustment import Adjustment
from restdx.models.fitting import fit_and_permute, standard_scores
from restdx.models.forest import Trees
from restdx.models.linear import ridge
from restdx.models.linear.kernels import OfFeatures, OfProducts
from restdx.statistics.calibration import Calibration, tempering


@given(st.integers(0, 1000), st.floats(0.1, 100))
def test_leave_one_out_scores_are_those_of_refits(seed, penalty):
    X, y = noise(seed, 12, 30), np.arange(12) % 2.0
    centred = X - X.mean(axis=0)
    (fit,) = ridge.solve(OfFeatures([centred], [1]), y[:, None], [penalty], np.arange(12))
    refits = np.array([
        Ridge(penalty).fit(X[rest], y[rest]).predict(X[~rest])[0] - y[rest].mean() for rest in ~np.eye(12, dtype=bool)
    ])  # fmt: skip
    assert np.allclose(fit.held_out[:, 0], refits / refits.std(), atol=1e-4)


@given(st.integers(0, 1000), st.floats(0.1, 100))
def test_a_groups_held_out_scores_are_those_of_a_refit_without_all_of_it(seed, penalty):
    X, y, groups = noise(seed, 12, 30), np.arange(12) % 2.0, np.random.default_rng(seed).permutation(12) // 2 % 5
    (fit,) = ridge.solve(OfFeatures([X - X.mean(axis=0)], [1]), y[:, None], [penalty], groups)
    refits = np.zeros(12)
    for rest in (groups != group for group in set(groups)):
        refits[~rest] = Ridge(penalty).fit(X[rest], y[rest]).predict(X[~rest]) - y[rest].mean()
    assert np.allclose(fit.held_out[:, 0], refits / refits.std(), atol=1e-4)


def test_the_forests_arrays_vote_as_the_forest_does():
    X, y = noise(0, 60, 9).astype(np.float32), np.arange(60) % 2
    forest = RandomForestClassifier(20, random_state=0).fit(X[:40], y[:40])
    assert np.allclose(Trees.of(forest).vote(X), forest.predict_proba(X)[:, 1])


def test_a_large_cohort_gets_the_mean_of_its_shards_ridges_and_their_leave_one_out_scores(monkeypatch):
    monkeypatch.setattr(ridge, "LARGEST_SHARD", 200)
    X, y = noise(0, 300, 40), np.arange(300) % 3 // 2.0
    X -= X.mean(axis=0)
    (fit,) = ridge.solve(OfFeatures([X[:, :9], X[:, 9:] / 2], [1, 4]), y[:, None], [30], np.arange(300))
    shards = np.split(np.random.default_rng(0).permutation(300), 3)

    def score(person, shard):
        rest = shard[shard != person]
        return Ridge(10).fit(X[rest], y[rest]).coef_ @ (X[person] - (person in shard) * X[rest].mean(axis=0))

    weights = sum(Ridge(10).fit(X[shard], y[shard]).coef_ for shard in shards)
    assert np.corrcoef(X.T @ fit.duals[:, 0], weights)[0, 1] > 0.999999
    refits = [sum(score(person, shard) for shard in shards) for person in range(60)]
    assert np.corrcoef(fit.held_out[:60, 0], refits)[0, 1] > 0.999999


@pytest.mark.parametrize("largest_shard", [20, 60])
def test_a_persons_label_does_not_move_their_own_held_out_score(monkeypatch, largest_shard):
    monkeypatch.setattr(ridge, "LARGEST_SHARD", largest_shard)
    X, y = noise(0, 60, 90), np.arange(60) % 2.0
    # A score is linear in the labels, so a labelling of one person alone gives that person's part in it.
    (fit,) = ridge.solve(OfFeatures([X - X.mean(axis=0)], [1]), np.column_stack([np.eye(60), y]), [30], np.arange(60))
    assert np.abs(fit.held_out.diagonal()).max() < 1e-4 < np.abs(fit.held_out[:, -1]).min()


@given(st.integers(1, 20_000))
def test_shards_hold_everyone_once_and_none_is_under_half_the_largest(people):
    shards = [np.arange(people)[shard] for shard in ridge.random_shards(np.arange(people))]
    assert np.array_equal(np.sort(np.concatenate(shards)), np.arange(people))
    assert all(min(people, ridge.LARGEST_SHARD // 2) <= len(shard) <= ridge.LARGEST_SHARD for shard in shards)


def test_shuffled_labels_weigh_a_large_cohorts_candidates_as_the_true_ones_do(monkeypatch):
    monkeypatch.setattr(ridge, "LARGEST_SHARD", 40)
    X, y = noise(0, 80, 90), np.arange(80) % 2
    kernel, labellings = OfFeatures([X - X.mean(axis=0)], [1]), np.column_stack([y, y])
    candidates = ridge.solve(kernel, labellings.astype(float), [3, 300], np.arange(80), true=1)
    blend = ridge.blend([candidates], labellings, small_cohort().target)
    assert np.allclose(blend.shares[..., 0], blend.shares[..., 1])
    assert np.corrcoef(blend.duals[0].T)[0, 1] > 0.999999


def test_the_mean_of_the_shards_machines_scores_as_one_machine_does(monkeypatch):
    cohort = restdx.simulate(160, sites=1, atlases=["aal116"])
    whole = restdx.make_model("svm").fit(cohort[:120], cohort.labels[:120]).decision_function(cohort[120:])
    monkeypatch.setattr(ridge, "LARGEST_SHARD", 110)
    shards = restdx.make_model("svm").fit(cohort[:120], cohort.labels[:120]).decision_function(cohort[120:])
    assert 0.95 < np.corrcoef(whole, shards)[0, 1] < 0.999999


@pytest.mark.parametrize(("largest_shard", "named"), [(10, True), (20, False)])
def test_the_reports_methods_say_when_there_were_shards(monkeypatch, tmp_path, largest_shard, named):
    monkeypatch.setattr(ridge, "LARGEST_SHARD", largest_shard)
    restdx.evaluate("tangent", small_cohort(), folds=2, baselines=False, jobs=1, out=tmp_path)
    assert ("random shards" in (tmp_path / "report.html").read_text()) == named


@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_a_windows_feature_is_minus_the_inverse_of_its_shrunk_correlations(seed, shrinkage):
    scan = Scan.from_series(noise(seed, 40, 9), 2)
    r = np.corrcoef(gaussian_filter1d(scan.values, 0.75, axis=0, truncate=3).T)
    inverse = np.linalg.inv((1 - shrinkage) * r + shrinkage * np.eye(9))
    for recording in (scan, Connectome.from_correlations(r)):
        assert np.allclose(precision_edges(recording, 40, shrinkage, False), -shrinkage * upper(inverse), atol=1e-4)


def test_the_window_is_one_that_nearly_all_training_scans_fill():
    short = with_series(small_cohort(), lambda at, values: values[: 47 + 3 * at])
    assert restdx.Auto().fit(short, short.labels).window_ == 50


def test_combat_leaves_the_illness_in_a_site_of_one_class():
    cohort = small_cohort(80)
    only_patients = (cohort.labels == 1) & (np.arange(80) % 2 == 0)
    cohort = with_columns(cohort, site=np.where(only_patients, "clinic", cohort.sites))
    result = run(restdx.Auto(combat=True), cohort, cv="kfold", folds=4)
    assert result.interval("auto", "sensitivity", only_patients).value > 0.8


@pytest.mark.parametrize("model", [restdx.Auto(), restdx.Auto(combat=True), restdx.Tangent()])
def test_the_cheap_permutations_are_real_refits(model):
    train, test = small_cohort()[:30], small_cohort()[30:]
    shuffles = np.random.default_rng(0).permuted(np.tile(train.labels, (3, 1)), axis=1)
    cheap = fit_and_permute(model, train, train.labels, shuffles, test)
    refits = [model.fit(train, train.labels).decision_function(test)]
    refits += [standard_scores(model.fit(train, y), test) for y in shuffles]
    assert np.allclose(cheap, refits, atol=1e-3)


def test_a_persons_contributions_add_up_to_their_score():
    cohort = small_cohort()
    model = restdx.Auto().fit(cohort[1:], cohort.labels[1:])
    total = sum(np.triu(parts).sum() for parts in model.contributions(cohort[:1]).values())
    assert total + model.intercept_ == pytest.approx(model.decision_function(cohort[:1])[0], abs=1e-3)


def site_effects():
    sites = np.repeat(["a", "b", "c"], [12, 20, 7])
    return noise(0, 39, 50) * np.repeat([1, 2, 0.5], [12, 20, 7])[:, None] + (sites == "b")[:, None], sites


@pytest.mark.filterwarnings("ignore")
def test_combat_gives_neurocombats_values():
    features, sites = site_effects()
    theirs = neuroCombat(features.T, pd.DataFrame({"site": sites}), "site")["data"].T
    assert np.allclose(ComBat.fit(features, sites).transform(features, sites), theirs, atol=1e-3)


def test_combat_passes_an_unseen_site_a_one_person_site_and_a_constant_feature():
    features, sites = site_effects()
    features[:, 0], sites[0] = 3, "d"
    combat = ComBat.fit(features, sites)
    result = combat.transform(features, sites)
    assert np.array_equal(result[0], features[0])
    assert np.allclose(result[:, 0], 3)
    assert not np.allclose(result[1], features[1])
    assert np.array_equal(combat.transform(features, np.full(39, "z")), features)


def test_regression_removes_a_confound():
    cohort = small_cohort()
    age = cohort.people["age"].to_numpy()
    features = noise(0, 40, 5) + age[:, None]
    cleaned = Adjustment.fit(features, cohort, cohort.labels, False, ["age"]).apply(features, cohort.blind())
    assert np.abs(np.corrcoef(age, cleaned.T)[0, 1:]).max() < 1e-4


def test_calibration_recovers_a_known_slope_and_never_reverses_the_ranking():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(20_000)
    y = (rng.random(20_000) < expit(1.5 * scores - 1)).astype(int)
    fit = Calibration.logistic(scores, y)
    assert (fit.slope, fit.intercept) == pytest.approx((1.5, -1), abs=0.07)
    assert 0 < Calibration.logistic(-scores, y).slope < 0.01
    assert tempering(2 * (1.5 * scores - 1), y) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("largest_shard", [25, 100])
def test_shared_products_give_the_fit_that_the_features_give(monkeypatch, largest_shard):
    monkeypatch.setattr(ridge, "LARGEST_SHARD", largest_shard)
    rng = np.random.default_rng(0)
    X, rows, y = 2 + rng.standard_normal((80, 30)), rng.permutation(80)[:60], rng.standard_normal((60, 2))
    shared = OfProducts([X @ X.T], [rows])
    kernels = shared, OfFeatures([X[rows] - X[rows].mean(axis=0)], shared.scales)
    ours, plain = (ridge.solve(kernel, y, [1], np.arange(60))[0] for kernel in kernels)
    np.testing.assert_allclose(ours, plain, atol=1e-4)
