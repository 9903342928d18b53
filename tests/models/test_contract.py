"""What holds for every model in the registry."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import noise, quick, run, small_cohort, with_columns, with_series
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import restdx
from restdx import InputError
from restdx.evaluation.protocols import Protocol
from restdx.models.registry import MODELS, name_of

SCAN_MODELS = [name for name, entry in MODELS.items() if entry.kind != "confounds"]
ADJUSTED = {"tangent": {"combat": True, "regress": "age,mean_fd"}, "svm": {"combat": True}}
LOGISTIC = restdx.OnFeatures(make_pipeline(StandardScaler(), SelectKBest(k=20), LogisticRegression()))
WRAPPED = {
    "search": restdx.Search(model=restdx.Tangent(), grid={"shrinkage": [0.1, 0.9]}),
    "on-features": LOGISTIC,
    "calibrated": restdx.Calibrated(LOGISTIC),
    "harmonised": restdx.Harmonised(restdx.Tangent(), regress="age"),
    "edge-path": restdx.EdgePath(LOGISTIC),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_is_an_estimator_whose_answer_depends_on_the_person_alone(name):
    cohort, model = small_cohort(), quick(name)
    assert name_of(model) == name
    assert clone(model).get_params() == model.get_params()
    p = model.fit(cohort[:30], cohort.labels[:30]).predict_proba(cohort)
    assert p.shape == (40, 2)
    assert np.allclose(p.sum(axis=1), 1)
    assert np.array_equal(model.predict(cohort), p[:, 1] >= 0.5)
    assert np.array_equal(model.predict_proba(cohort[::-1])[::-1], p)
    assert np.array_equal(model.predict_proba(cohort.alone(33).blind())[0], p[33])
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(cohort), p)
    assert np.array_equal(clone(model).fit(cohort[:30], cohort.labels[:30]).predict_proba(cohort), p)


@pytest.mark.parametrize(("name", "settings"), [*((name, {}) for name in (*MODELS, *WRAPPED)), *ADJUSTED.items()])
def test_nothing_of_a_test_person_reaches_the_fit(name, settings):
    cohort = with_series(small_cohort(), lambda _, values: values).noting(screened=True)
    model = WRAPPED.get(name) or quick(name, 1, **settings)
    changed = int(np.flatnonzero(cohort.people["fold"] == 0)[3])
    is_changed = np.arange(len(cohort)) == changed

    def fold_0(people):
        table = run(model, people).predictions
        return table[table["fold"] == "0"].set_index("participant_id")["probability"]

    usual = fold_0(cohort)
    flipped = np.take(cohort.classes, cohort.labels ^ is_changed)
    assert fold_0(with_columns(cohort, diagnosis=flipped)).equals(usual)
    other = with_series(small_cohort(), lambda at, values: noise(0, 90, values.shape[1]) if at == changed else values)
    other = with_columns(other, **{c: cohort.people[c].mask(is_changed, 99) for c in ("age", "mean_fd")})
    moved = fold_0(other.noting(screened=True)) != usual
    assert set(moved.index[moved]) <= {cohort.ids[changed]}
    # Site is unchanged, and a forest has so few scores that two may tie.
    assert moved.any() or name in ("site", "forest")


def null_auc(model):
    (auc,) = run(model, small_cohort(160, effect=0)).summary()["auc"]
    return auc


# Three standard errors, for 80 + 80 people.
NULL_MARGIN = 0.14


@pytest.mark.parametrize("name", [*MODELS, *WRAPPED])
def test_it_is_at_chance_on_a_null_cohort(name):
    assert abs(null_auc(WRAPPED.get(name) or quick(name, 3)) - 0.5) < NULL_MARGIN


@pytest.mark.parametrize("name", ["auto", "svm", "forest"])
def test_the_null_check_fails_once_test_people_reach_the_fit(monkeypatch, name):
    split = Protocol.split

    def leaking(self, cohort, seed):
        return [fold._replace(train=np.arange(len(cohort))) for fold in split(self, cohort, seed)]

    monkeypatch.setattr(Protocol, "split", leaking)
    assert null_auc(quick(name, 3)) - 0.5 > NULL_MARGIN


@pytest.mark.parametrize("name", SCAN_MODELS)
def test_it_learns_the_planted_effect(name):
    cohort = small_cohort(120, effect=1.5)
    train = np.arange(120) % 3 > 0
    scores = quick(name, 20).fit(cohort[train], cohort.labels[train]).decision_function(cohort[~train])
    assert roc_auc_score(cohort.labels[~train], scores) > (0.8 if name == "esta" else 0.85)


@pytest.mark.parametrize("covariates", [(), ("age",)])
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: restdx.Harmonised(model, regress="sex")])
def test_a_model_sees_the_covariates_that_it_was_granted_and_no_other_column(covariates, wrap):
    @dataclass(repr=False, eq=False, kw_only=True)
    class Spy(restdx.Tangent):
        covariates: tuple[str, ...] = ()

        def _correlations(self, cohort, atlas):
            seen.add(tuple(cohort.people.columns))
            return super()._correlations(cohort, atlas)

    seen = set()
    cohort = with_columns(small_cohort(), hamd=20.0, bdi=9, listed_diagnosis="MDD", remarks="low mood")
    run([wrap(Spy(covariates=covariates)), quick("demographics")], cohort)
    wrap(Spy(covariates=covariates)).fit(cohort, cohort.labels).predict(cohort)
    assert seen == {covariates}
    assert set(cohort.blind().people) == {"age", "sex", "education", "mean_fd", "site"}


@pytest.mark.parametrize("column", ["bdi", "bdi_ii", "listed_diagnosis", "hamd", "diagnosis", "participant_id"])
def test_what_gives_the_diagnosis_away_cannot_be_granted(column):
    cohort = with_columns(small_cohort(), bdi=9, bdi_ii=9, hamd=20.0, listed_diagnosis="MDD")
    with pytest.raises(InputError, match="gives the diagnosis away"):
        run(quick("confounds", columns=column), cohort)


def test_a_covariate_that_mostly_one_group_has_is_not_used():
    cohort = small_cohort()
    cohort = with_columns(cohort, education=cohort.people["education"].where(cohort.labels == 1))
    assert quick("demographics").fit(cohort, cohort.labels).details_["columns used"] == "age and sex"


def test_scikit_learns_own_tools_work():
    cohort = small_cohort()
    assert cross_val_score(restdx.Tangent(), cohort, cohort.labels, cv=2, scoring="roc_auc").min() > 0.8
    search = GridSearchCV(quick("knowmdd"), {"walk_length": [2, 3]}, cv=2).fit(cohort, cohort.labels)
    assert search.predict_proba(cohort).shape == (40, 2)


def test_a_search_picks_the_setting_that_works():
    cohort = with_columns(small_cohort(), clue=small_cohort().labels + noise(0, 40, 1)[:, 0] / 4)
    search = restdx.Search(model=quick("confounds"), grid={"columns": ["age", "clue", "sex"]})
    assert search.fit(cohort, cohort.labels).best_settings_ == {"columns": ("clue",)}


@pytest.mark.parametrize(("settings", "cause"), [({"tua": 1}, "Did you mean 'tau'"), ({"tau": "2"}, "less than 1")])
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        restdx.make_model("hwstcl", **settings)
