"""Several diagnoses at once, through every command."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import noise, quick, run, small_cohort, train, with_columns, with_table, write_small
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score
from sklearn.svm import SVC
from starlette.testclient import TestClient

import restdx
from restdx import InputError
from restdx.models.registry import MODELS
from restdx.simulator import planted_regions
from restdx.targets import SeveralClasses
from restdx.targets.several_classes import coupled
from restdx.web.app import create_app

PAIRS = ["MDD against HC", "BD against HC", "BD against MDD"]
COLUMNS = ["probability_HC", "probability_MDD", "probability_BD"]


def three(people=90, **options):
    return small_cohort(people, classes="HC,MDD,BD", **options)


def with_sham(cohort):
    """Half of the controls get a third diagnosis."""
    diagnosis = cohort.people["diagnosis"].mask((cohort.labels == 0) & (np.arange(len(cohort)) % 4 < 2), "sham")
    return replace(with_columns(cohort, diagnosis=diagnosis), target=SeveralClasses(("control", "patient", "sham")))


def findings(verdict):
    return {name: pair.finding for name, pair in verdict.pairs.items()}


@given(st.integers(0, 1000), st.integers(2, 6))
def test_coupling_gives_back_the_probabilities_that_the_pairs_came_from(seed, classes):
    logits = 5 * noise(seed, 7, classes)
    pairs = SeveralClasses(tuple("abcdef"[:classes])).from_outputs(logits)
    assert np.allclose(coupled(pairs, classes), softmax(logits, axis=1))


def test_a_class_that_is_ruled_out_has_no_say_between_the_others():
    first, second, _ = coupled(np.array([0.0, -30, -50]), 3)
    assert first == pytest.approx(second)


SUPPORTING = {
    **{name: quick(name, 20) for name in ("auto", "tangent", "hwstcl", "knowmdd", "knowmdd-plus")},
    "combat": restdx.Auto(combat=True, regress="age"),
    "logistic": restdx.OnFeatures(LogisticRegression()),
    "svc": restdx.OnFeatures(SVC()),
    "trees": restdx.OnFeatures(RandomForestClassifier(30)),
    "wrapped": restdx.Calibrated(restdx.Harmonised(restdx.Tangent())),
    "search": restdx.Search(restdx.Auto(), grid={"penalty": [1, 3]}),
}


@pytest.mark.parametrize("name", SUPPORTING)
def test_a_model_learns_each_class_and_answers_the_same_alone(name):
    cohort, known = three(150, effect=1.5), np.arange(150) % 5 > 0
    model = SUPPORTING[name].fit(cohort[known], cohort.labels[known])
    probabilities = model.predict_proba(cohort[~known])
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert roc_auc_score(cohort.labels[~known], probabilities, multi_class="ovo") > 0.85
    assert np.array_equal(model.predict(cohort[~known]), probabilities.argmax(axis=1))
    assert np.allclose(model.predict_proba(cohort[~known].alone(4))[0], probabilities[4], atol=1e-5)


@pytest.mark.parametrize("name", ["auto", "hwstcl", "knowmdd-plus", "confounds"])
def test_a_model_answers_the_same_from_its_file(name, tmp_path):
    model = train(quick(name), three(), folds=2, allow_confounded=True)
    model.save(tmp_path / "model")
    new = three(12)
    assert restdx.load_model(tmp_path / "model").predict(new).equals(model.predict(new))


@pytest.mark.parametrize("name", ["auto", "tangent", "hwstcl", "knowmdd", "confounds"])
def test_a_model_is_at_chance_on_a_null_cohort(name):
    result = run(quick(name, 3), three(150, effect=0))
    assert max(abs(each.interval(name).value - 0.5) for each in result.contrasts.values()) < 0.18
    assert "supported" not in findings(result.verdicts[name]).values()


@pytest.mark.parametrize("name", ["auto", "tangent", "knowmdd"])
def test_a_test_persons_diagnosis_reaches_no_fit(name):
    cohort = three()
    changed = np.arange(90) == np.flatnonzero(cohort.people["fold"] == 0)[3]
    relabelled = with_columns(cohort, diagnosis=cohort.target.as_written((cohort.labels + changed) % 3))
    before, after = (run(quick(name), each).predictions.query("fold == '0'")[COLUMNS] for each in (cohort, relabelled))
    assert before.equals(after)


OTHERS = [
    name for name, entry in MODELS.items() if entry.kind not in ("auto", "tangent", "hwstcl", "knowmdd", "confounds")
]


@pytest.mark.parametrize(
    "model", [*OTHERS, restdx.OnFeatures(Ridge()), restdx.OnFeatures(SVC(decision_function_shape="ovo"))], ids=str
)
def test_any_other_model_says_so_before_any_fit(model, tmp_path):
    with pytest.raises(InputError, match="tells only two classes apart"):
        run(["auto", model], three(), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_outputs_agree_with_scikit_learn(tmp_path):
    result = run("auto", three(effect=0.5), out=tmp_path, baselines=True)
    table, scores = (
        pd.read_csv(tmp_path / name).query("model == 'auto'") for name in ("predictions.csv", "scores.csv")
    )
    assert list(table) == ["participant_id", "model", "seed", "fold", "label", *COLUMNS]
    assert np.allclose(table[COLUMNS].sum(axis=1), 1)
    predicted = table[COLUMNS].idxmax(axis=1).str.removeprefix("probability_")
    assert result.summary()["balanced_accuracy"]["auto"] == pytest.approx(
        balanced_accuracy_score(table["label"], predicted)
    )
    written = pd.read_csv(tmp_path / "tables/auto_confusion.csv").filter(like="predicted")
    assert np.array_equal(written, confusion_matrix(table["label"], predicted, labels=["HC", "MDD", "BD"]))
    pairs = pd.read_csv(tmp_path / "tables/pairs.csv").query("model == 'auto'").set_index("pair")
    for pair in PAIRS:
        among = scores[scores["label"].isin(pair.split(" against "))]
        expected = roc_auc_score(among["label"] == pair.split()[0], among[f"score_{pair.replace(' ', '_')}"])
        assert pairs["auc"][pair] == pytest.approx(expected)
    assert result.interval("auto").value == pytest.approx(pairs["auc"].mean())
    assert list(json.loads((tmp_path / "verdict.json").read_text())["auto"]["pairs"]) == PAIRS
    page = (tmp_path / "report.html").read_text()
    assert restdx.rebuild_report(tmp_path).read_text() == page


def test_a_sham_class_is_not_shown_and_its_probability_says_so():
    result = run("auto", with_sham(small_cohort(160)), cv="kfold", seeds=1, permutations=None)
    assert findings(result.verdicts["auto"]) == {
        "patient against control": "supported",
        "sham against control": "not shown",
        "sham against patient": "supported",
    }
    assert result.verdicts["auto"].finding == "not shown"
    healthy = result.predictions.query("label != 'patient'")
    between_them = healthy["probability_sham"] / (healthy["probability_sham"] + healthy["probability_control"])
    assert between_them.between(0.25, 0.75).mean() > 0.9


def test_a_class_that_lives_at_one_site_is_confounded_for_its_pairs_alone():
    cohort = three(120)
    cohort = with_columns(cohort, site=cohort.people["site"].mask(cohort.labels == 2, "clinic"))
    expected = {"MDD against HC": "supported", "BD against HC": "confounded", "BD against MDD": "confounded"}
    assert findings(run("auto", cohort).verdicts["auto"]) == expected
    assert findings(restdx.compare(cohort, permutations=499, progress=False).conclusion) == expected
    with pytest.raises(InputError, match="BD against HC: Site alone almost determines the diagnosis"):
        train("auto", cohort)


def test_a_pair_that_passes_alone_is_corrected_for_the_number_of_pairs():
    for effect in np.arange(0.3, 0.6, 0.01):
        pairs = run("auto", three(effect=round(effect, 2))).verdicts["auto"].pairs.values()
        if lucky := [pair for pair in pairs if "may be chance" in pair.reasons[0]]:
            break
    assert lucky[0].estimate.low > 0.5
    assert lucky[0].finding == "not shown"
    assert lucky[0].reasons[1].startswith("Before that correction, it ")


def test_a_class_that_is_too_small_for_the_folds_is_named():
    cohort = three()
    cohort = cohort[(cohort.labels < 2) | (np.cumsum(cohort.labels == 2) <= 4)]
    with pytest.raises(InputError, match=r"BD is too small: there are 4 BD.*--folds 4.*--classes HC,MDD"):
        run("auto", cohort, cv="kfold")


@pytest.mark.parametrize(
    ("classes", "expected", "left_out"),
    [("all", ("HC", "BD", "MDD"), 0), ("mdd, bd ,control", ("HC", "MDD", "BD"), 0), (["BD", "MDD"], ("BD", "MDD"), 4)],
)
def test_the_classes_are_read_with_the_controls_first(tmp_path, classes, expected, left_out):
    write_small(tmp_path, three(12))
    cohort = restdx.load_cohort(tmp_path, classes=classes)
    assert cohort.classes == expected
    assert list(cohort.exclusions["reason"]) == ["another diagnosis"] * left_out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--classes all"),
        (["--classes", "MDD,SZ"], "names 'SZ', but the diagnoses are"),
        (["--classes", "MDD"], "2 to 10 different classes"),
        (["--classes", "all", "--positive", "MDD"], "Give one of them"),
        (["--classes", "all", "--target", "age"], "Give one of them"),
    ],
)
def test_classes_that_cannot_work_are_refused(tmp_path, cli, options, message):
    write_small(tmp_path / "data", three(12))
    assert message in cli("evaluate", tmp_path / "data", "--out", tmp_path / "out", *options).err


def test_measures_a_learning_curve_sites_and_adapting_take_several_classes():
    cohort = with_table(three(120, sites=3), signal=0.5)
    result = run("auto", cohort, cv="site", adapt=8, sizes=[30])
    assert result.failures == []
    assert min(result.summary()["auc"][["auto", "auto+measures", "auto+adapted"]]) > 0.85


def test_a_transfer_matches_classes_by_name():
    first, second = three(120)[::2], three(120)[1::2]
    reordered = replace(second, target=SeveralClasses(("HC", "BD", "MDD")))
    assert run("auto", first, cv="kfold", test=reordered).interval("auto").value > 0.85


def test_compare_and_explain_find_each_pairs_own_regions():
    cohort = restdx.simulate(90, sites=1, atlases=["aal116"], classes="HC,MDD,BD")
    atlas = cohort.atlas("aal116")
    table = restdx.compare(cohort, permutations=199, progress=False).connections["aal116"]
    explained = restdx.explain(train("auto", cohort), cohort, folds=2, jobs=1, progress=False)
    for label, name in ((1, "MDD"), (2, "BD")):
        planted = np.take(atlas.names, planted_regions(atlas, label))
        top = table[table["pair"] == f"{name} against HC"].nsmallest(20, "p")
        assert top["region_a"].isin(planted).all()
        connections = explained[f"aal116_{name}_against_HC"].connections
        assert connections["region_a"].isin(planted).all()
        assert set(connections["direction"]) == {f"stronger in {name} than in HC"}


def test_from_the_command_line_to_the_web_app(tmp_path, cli):
    data, file = tmp_path / "data", tmp_path / "model"
    assert cli("simulate", data, "--people", 36, "--sites", 1, "--atlas", "aal116", "--classes", "MDD,BD,HC").code == 0
    assert "--classes all" in cli("inspect", data, "--classes", "all").out
    assert cli("train", data, "--classes", "all", "--out", file, "--folds", 3, "--seeds", 1).code == 0
    assert (
        cli(
            "simulate", tmp_path / "new", "--people", 48, "--sites", 1, "--atlas", "aal116", "--classes", "MDD,BD,HC"
        ).code
        == 0
    )
    assert cli("predict", file, tmp_path / "new", "--out", tmp_path / "p.csv").code == 0
    table = pd.read_csv(tmp_path / "p.csv")
    assert list(table) == [
        "participant_id",
        *sorted(COLUMNS, key=lambda name: ("HC" not in name, name)),
        "decision",
        "reason",
        "warnings",
    ]
    assert np.allclose(table[COLUMNS].sum(axis=1), 1)
    assert cli("adapt", file, tmp_path / "new", "--out", tmp_path / "local").code == 0
    client = TestClient(create_app({"m": restdx.load_model(file)}), base_url="http://localhost")
    files = {"files": ("p_aal116.1D", (tmp_path / "new/aal116/sim-0001_aal116.1D").read_bytes())}
    answer = client.post(
        "/api/models/m/predict", files=files, data={"tr": "2", "page": "true", "covariates": '{"site": "training"}'}
    ).json()
    assert answer["probabilities"] == pytest.approx({name[12:]: table[name][0] for name in COLUMNS})
    assert "the most probable of 3 classes" in answer["page"]
