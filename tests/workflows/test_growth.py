"""A run grows, holds variants side by side, and opens again."""

import re

import pandas as pd
import pytest
from helpers import run, small_cohort, with_columns, write_small

import restdx
from restdx import InputError
from restdx.execution import workers
from restdx.models.registry import MODELS
from restdx.workflows.planning import Asked

KFOLD = {"cv": "kfold", "folds": 2, "seeds": 1}


@pytest.fixture
def fitted(monkeypatch):
    """Each task that is run."""
    tasks = []
    for name in ("run_task", "run_light_task"):
        own = getattr(workers, name)
        monkeypatch.setattr(workers, name, lambda task, *a, own=own, **k: tasks.append(str(task)) or own(task, *a, **k))
    return tasks


@pytest.fixture(autouse=True)
def no_pages(monkeypatch):
    monkeypatch.setattr("restdx.workflows.records.write_pages", lambda *_: None)


@pytest.mark.parametrize(
    ("more", "new"),
    [
        ({"seeds": 2}, ["svm, seed 1, fold 0", "svm, seed 1, fold 1"]),
        ({"sizes": [12]}, ["svm, seed 0, fold 0, 12 people", "svm, seed 0, fold 1, 12 people"]),
        ({"permutations": 2}, ["svm, seed 0, fold 0, permutation 2", "svm, seed 0, fold 1, permutation 2"]),
    ],
)
def test_only_the_new_fits_run_and_the_result_is_that_of_one_go(tmp_path, fitted, more, new):
    first = KFOLD | {"permutations": 1}
    run("svm", small_cohort(), out=tmp_path, **first)
    fitted.clear()
    grown = run("svm", small_cohort(), out=tmp_path, **first | more)
    assert fitted == new
    for other in (run("svm", small_cohort(), **first | more), run("svm", small_cohort(), out=tmp_path, **KFOLD)):
        pd.testing.assert_frame_equal(grown.summary(), other.summary())
        pd.testing.assert_frame_equal(grown.learning_curve, other.learning_curve)


def test_a_model_that_is_not_named_again_stays_and_counts_among_the_tests(tmp_path, fitted):
    first = run({"auto": restdx.Auto(window=30)}, small_cohort(), out=tmp_path, sizes=[12], permutations=19)
    fitted.clear()
    grown = run("svm", small_cohort(), out=tmp_path, baselines=True)
    assert not any(task.startswith("auto") for task in fitted)
    assert grown.names[:2] == ["auto", "svm"]
    assert grown.corrected_for == 2
    assert grown.permutation_p == first.permutation_p
    pd.testing.assert_frame_equal(grown.learning_curve, first.learning_curve.reset_index(drop=True))
    assert restdx.train({"auto": restdx.Auto(window=30)}, small_cohort(), from_run=tmp_path, progress=False).verdict


def test_other_data_folds_or_settings_are_refused(tmp_path):
    run({"adjusted": restdx.Auto(regress=("age",))}, small_cohort(), out=tmp_path, **KFOLD)
    others = {
        "data": ("svm", small_cohort(seed=1), {}),
        "protocol.folds": ("svm", small_cohort(), {"folds": 3}),
        "columns.age": ("svm", with_columns(small_cohort(), age=range(40)), {}),
        "NAME=MODEL": ({"adjusted": "auto"}, small_cohort(), {}),
    }
    for said, (models, cohort, options) in others.items():
        with pytest.raises(InputError, match=said):
            run(models, cohort, out=tmp_path, **KFOLD | options)


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_leaves_the_earlier_results_whole(tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure("broken")

    first = run("svm", small_cohort(), out=tmp_path, **KFOLD)
    monkeypatch.setattr("restdx.execution.tasks._fit", fail)
    if failure is KeyboardInterrupt:
        with pytest.raises(KeyboardInterrupt):
            run("svm,auto", small_cohort(), out=tmp_path, **KFOLD | {"seeds": 2})
    else:
        assert len(run("svm,auto", small_cohort(), out=tmp_path, **KFOLD | {"seeds": 2}).failures) == 6
    pd.testing.assert_frame_equal(restdx.load_run(tmp_path).predictions, first.predictions)
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 40


def test_variants_a_dry_run_and_training_from_a_variant(tmp_path, cli):
    study = [tmp_path / "data", *write_small(tmp_path / "data"), "--folds", 2, "--seeds", 1, "--jobs", 1]
    options = [*study, "--model", "auto,short=auto", "--set", "short.window=20", "--no-baselines"]
    assert re.search(r"short +2 fits.*\nall +4 fits", cli("evaluate", *options, "--dry-run").out)
    assert cli("evaluate", *options, "--out", tmp_path / "run").code == 0
    windows = {name: facts.settings["window"] for name, facts in restdx.load_run(tmp_path / "run").models.items()}
    assert windows == {"auto": 60, "short": 20}
    more = cli("evaluate", *options, "--out", tmp_path / "run", "--seeds", 3, "--dry-run").out
    assert re.search(r"all +8 fits.*4 more are already done", more)
    variant = ["--model", "short=auto", "--set", "short.window=20", "--from-run", tmp_path / "run"]
    assert cli("train", *study, *variant, "--out", tmp_path / "model").code == 0
    assert "built-in" in cli("evaluate", *study, "--model", "auto=svm", "--dry-run").err


def test_all_plans_what_the_cohort_supports_and_lists_the_others():
    planned = Asked(target="age", folds=2).planned("all", small_cohort(), None).plan
    (note,) = planned.cohort.provenance.notes
    left_out = re.match(r"Not run: (.*?)\. It ", note)[1].split(", ")
    assert {"auto", "tangent"} <= planned.models.keys()
    assert sorted([*left_out, *planned.models, "clinical"]) == sorted(MODELS)
    with pytest.raises(InputError, match="SVM"):
        run("all,svm", small_cohort(), target="age")


def test_each_analysis_opens_as_it_was_returned(tmp_path):
    cohort = small_cohort()
    evaluated = run("auto", cohort, out=tmp_path / "run", permutations=19)
    pd.testing.assert_frame_equal(restdx.load_run(tmp_path / "run").summary(), evaluated.summary())
    assert restdx.load_run(tmp_path / "run").verdicts == evaluated.verdicts
    compared = restdx.compare(cohort, permutations=19, out=tmp_path / "compare", progress=False)
    pd.testing.assert_frame_equal(
        restdx.load_run(tmp_path / "compare").connections["first"], compared.connections["first"]
    )
    model = restdx.train("auto", cohort, from_run=tmp_path / "run", progress=False)
    explained = restdx.explain(model, cohort, folds=2, out=tmp_path / "why", progress=False)
    pd.testing.assert_frame_equal(
        restdx.load_run(tmp_path / "why")["first"].connections, explained["first"].connections
    )
