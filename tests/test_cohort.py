"""What a cohort holds, and the groups that every split keeps together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import noise, quick, run, small_cohort, with_columns, with_series
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import restdx
from restdx import InputError
from restdx.evaluation.protocols import Protocol
from restdx.features.scan import Scan
from restdx.models.splits import hold_out, inner_folds


@given(st.integers(0, 1000), st.floats(1e-3, 1e4))
def test_a_scan_keeps_its_regions_amplitudes_and_not_the_scanners_gain(seed, gain):
    series = noise(seed, 50, 6) * [1, 2, 3, 4, 5, 0]
    scan, centred = Scan.from_series(gain * (series + 9), 2), series - series.mean(axis=0)
    assert np.allclose(scan.values * scan.amplitudes, centred / np.median(centred.std(axis=0)[:5]), atol=1e-4)


def as_matrices(cohort, **more):
    matrices = {name: [np.corrcoef(scan.values.T) for scan in cohort.scans(name)] for name in cohort.atlases}
    people = cohort.people.drop(columns=["tr", "frames"])
    return restdx.Cohort.from_arrays(matrices=matrices, labels=cohort.labels, people=people, **more)


@pytest.mark.parametrize("name", ["tangent", "svm"])
def test_matrices_give_what_their_series_do(name, tmp_path):
    matrices = as_matrices(small_cohort())
    ours, theirs = run(name, matrices, jobs=2, out=tmp_path), run(name, small_cohort())
    assert np.allclose(ours.probabilities[name], theirs.probabilities[name], atol=1e-3)
    model = restdx.train(name, matrices, from_run=tmp_path, progress=False)
    assert model.predict(matrices)["probability"].notna().all()


def test_a_model_of_series_refuses_matrices():
    with pytest.raises(InputError, match="needs series"):
        run(quick("hwstcl"), as_matrices(small_cohort()))


def test_measures_follow_their_people():
    table = pd.DataFrame({"thickness": 3 * small_cohort().labels + noise(0, 40, 1)[:, 0]})
    cohort = as_matrices(small_cohort(), measures={"anatomy": table})[::-1]
    assert run(restdx.OnFeatures(LogisticRegression(), "anatomy"), cohort).summary()["auc"].item() > 0.9


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from(["kfold", "site", "column:fold"]))
def test_no_split_parts_a_group(seed, size, cv):
    family = np.random.default_rng(seed).permutation(120) // size
    cohort = with_columns(small_cohort(120), family=np.where(family % 3, np.nan, family)).grouped_by("family")
    held = hold_out(cohort, cohort.labels, 0.2, seed)
    splits = [fold[1:3] for fold in Protocol(cv, 5).split(cohort, seed)] + inner_folds(cohort, cohort.labels, 3, seed)
    assert held.any() and len(set(cohort.groups)) >= 80
    for train, test in [*splits, (~held, held)]:
        assert not set(cohort.groups[train]) & set(cohort.groups[test])


def twice_scanned_null():
    """Each person is there twice, and nothing tells the classes apart."""
    once = small_cohort(60, effect=0)
    twice = once[np.repeat(np.arange(60), 2)]
    twice = with_series(twice, lambda at, values: values + 0.2 * noise(at, *values.shape))
    return with_columns(twice, participant_id=list(map(str, range(120))), person=np.repeat(once.ids, 2))


@dataclass(repr=False, eq=False, kw_only=True)
class Memorising(restdx.Tangent):
    def _log_odds(self, cohort):
        return super()._log_odds(cohort)


@pytest.mark.parametrize(
    "model", [quick("auto"), quick("svm"), quick("forest"), Memorising(), restdx.OnFeatures(KNeighborsClassifier(1))]
)
def test_groups_reach_the_splits_inside_a_fit(model):
    cohort = twice_scanned_null()
    apart, together = (model.fit_held_out(each, cohort.labels) for each in (cohort, cohort.grouped_by("person")))
    assert np.corrcoef(together, cohort.labels)[0, 1] < 0.3 < np.corrcoef(apart, cohort.labels)[0, 1]


def test_groups_reach_an_estimators_own_search():
    cohort = twice_scanned_null().grouped_by("person")
    model = restdx.OnFeatures(GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]})).fit(cohort, cohort.labels)
    assert all(not set(cohort.groups[a]) & set(cohort.groups[b]) for a, b in model.estimator_.cv)
