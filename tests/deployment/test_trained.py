"""Model files, and scoring with them."""

import numpy as np
import pandas as pd
import pytest
from helpers import noise, quick, run, small_cohort, with_columns, with_series, write_small
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import restdx
from restdx import InputError
from restdx.models.identity import description
from restdx.models.registry import MODELS
from restdx.workflows.new_people import read_person


def trained(model, cohort=None):
    return restdx.train(model, cohort or small_cohort(), folds=2, jobs=1, progress=False, allow_confounded=True)


@pytest.fixture(scope="module")
def tangent(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tangent.restdx"
    trained("tangent").save(path)
    return path


@pytest.mark.parametrize(
    ("name", "settings"), [*((name, {}) for name in MODELS), ("tangent", {"combat": True, "regress": "age"})]
)
def test_a_saved_model_answers_as_it_did_and_holds_only_a_sketch_of_anyone(tmp_path, name, settings):
    cohort = small_cohort(53)
    model, cohort = trained(quick(name, **settings), cohort[:43]), cohort[43:]
    model.save(tmp_path / "model")
    loaded, new = restdx.load_model(tmp_path / "model"), small_cohort(6, seed=0).blind()
    assert loaded.predict(cohort.blind()).equals(model.predict(cohort))
    assert loaded.describe() == model.describe()
    scored = model.predict(cohort)["probability"].dropna()
    assert loaded.predict(cohort[[scored.index[-1]]])["probability"][0] == scored.iloc[-1]
    assert description(loaded.estimator) == description(model.estimator)
    assert all(np.isfinite(parts).all() and parts.any() for parts in loaded.estimator.contributions(new[:1]).values())
    assert b"sim-00" not in (tmp_path / "model").read_bytes()
    of_people = [array for array in load_file(tmp_path / "model").values() if 43 in array.shape]
    assert len(of_people) == 2 * len(model.training.sketches)
    with pytest.raises(InputError, match="overwrites nothing"):
        model.save(tmp_path / "model")


def rewritten(source, target, **header):
    with safe_open(source, "numpy") as file:
        save_file(load_file(source), target, file.metadata() | header)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good, bad: bad.write_bytes(good.read_bytes()[:-100]), "cut short"),
        (lambda good, bad: bad.write_bytes(good.read_bytes()[:-3] + b"abc"), "altered"),
        (lambda good, bad: bad.write_bytes(good.read_bytes().replace(b"Frontal", b"Frontel")), "altered"),
        (lambda good, bad: rewritten(good, bad, format="4"), "newer restdx"),
        (lambda good, bad: save_file({"x": np.ones(1)}, bad), "not a restdx model"),
        (lambda good, bad: bad.write_text("participant_id\n"), "no restdx model"),
        (lambda good, bad: None, "no such model file"),
    ],
)
def test_a_spoiled_file_is_refused(tangent, tmp_path, spoil, cause):
    spoil(tangent, tmp_path / "bad")
    with pytest.raises(InputError, match=cause):
        restdx.load_model(tmp_path / "bad")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda at, v: noise(at, *v.shape), "unlike the training"),
        (lambda at, v: np.random.default_rng(at).permutation(v, axis=1), "unlike the training"),
        (lambda at, v: v * (np.arange(v.shape[1]) % 3 > 0), "regions have no signal"),
        (lambda at, v: v[:40], "80 s of usable signal"),
        (lambda at, v: v[:5], "10 s of usable signal"),
    ],
)
def test_a_scan_unlike_the_training_data_gets_cannot_say(whole_atlas, spoil, reason):
    model, new = whole_atlas
    table = model.predict(with_series(new[:10], spoil))
    assert (table["decision"] == "cannot say").all()
    assert table["probability"].isna().all()
    assert table["reason"].str.contains(reason).all()


@pytest.fixture(scope="module")
def whole_atlas():
    cohort = restdx.simulate(100, sites=1, atlases=["aal116"])
    return trained("tangent", cohort[:40]), cohort[40:]


def test_ordinary_new_people_get_an_answer(whole_atlas):
    model, new = whole_atlas
    assert (model.predict(new)["decision"] == new.people["diagnosis"]).mean() > 0.95


def test_another_atlas_or_a_missing_covariate_is_refused_and_a_gap_is_a_warning(tangent):
    with pytest.raises(InputError, match="Give series in the model's atlases: first, second"):
        restdx.load_model(tangent).predict(restdx.simulate(2, sites=1, atlases=["cc200"]))
    model, cohort = trained(quick("knowmdd")), small_cohort()[:2]
    assert model.predict(with_columns(cohort, age=[30, np.nan]))["warnings"].str.contains("age is").tolist() == [
        False,
        True,
    ]
    cohort.people.pop("age")
    with pytest.raises(InputError, match="needs age"):
        model.predict(cohort)


def test_from_run_takes_that_runs_performance_and_only_for_the_same_model_and_people(tmp_path):
    cohort = small_cohort(effect=0.3)
    result = run("tangent", cohort, out=tmp_path)
    model = restdx.train("tangent", cohort, from_run=tmp_path, progress=False)
    assert model.performance["auc"] == pytest.approx(list(result.interval("tangent")))
    assert 0 < model.rule.confidence <= 1
    for other, people, cause in [
        ("auto", cohort, "and not auto"),
        (restdx.Tangent(parts=2), cohort, "another parts"),
        ("tangent", cohort[1:], "other people"),
    ]:
        with pytest.raises(InputError, match=cause):
            restdx.train(other, people, from_run=tmp_path)


def test_from_the_command_line_one_persons_files_score_as_in_the_cohort(tmp_path, cli):
    data, model = tmp_path / "data", tmp_path / "model.restdx"
    options = ["--model", "knowmdd-plus", "--set", "knowmdd-plus.epochs=1", "--folds", 2, "--jobs", 1]
    others = write_small(tmp_path / "others", small_cohort()[1:])
    assert cli("train", tmp_path / "others", "--out", model, *options, *others).code == 0
    write_small(data)
    assert cli("predict", model, data, "--out", tmp_path / "all.csv").code == 0
    row = small_cohort().people.iloc[0]
    one = ["predict", model, *data.glob("sim-0001_*"), "--out", tmp_path / "one.csv", "--report", tmp_path / "pages"]
    assert "--tr" in cli(*one).err
    assert "--covariate age=VALUE" in cli(*one, "--tr", 2).err
    given = [f"--covariate={name}={row[name]}" for name in ("age", "sex", "education")]
    given += ["--site", row["site"]]
    assert "one person's files" in cli(*one, data / "sim-0002_first.npy", "--tr", 2, *given).err
    assert cli(*one, "--tr", 2, *given).code == 0
    everyone, alone = (pd.read_csv(tmp_path / name) for name in ("all.csv", "one.csv"))
    assert list(alone)[:4] == ["participant_id", "probability", "decision", "reason"]
    assert alone.iloc[0, :3].tolist() == everyone.iloc[0, :3].tolist()
    assert (tmp_path / "pages/sim-0001.html").read_text().count("<img") == 2
    assert cli(*one, "--tr", 2, *given).code == 2


def test_one_persons_covariates_mean_what_they_did_in_training(tmp_path):
    cohort = with_columns(small_cohort(), sex=["1", "0"] * 20)
    model = trained(restdx.Tangent(regress=("sex", "age")), cohort[1:])
    write_small(tmp_path, cohort)

    def alone(age, files=("sim-0001_first.npy", "sim-0001_second.npy")):
        return model.answers(
            read_person(model, [tmp_path / name for name in files], {"sex": "1", "age": age, "site": "training"}, "2")
        )[0]

    assert alone(str(cohort.people["age"][0])).probability == pytest.approx(model.answers(cohort)[0].probability, 1e-4)
    assert "age is missing" in alone("n/a").warnings[-1]
    for impossible in ("3400", "-5"):
        with pytest.raises(InputError, match=f"The age is {impossible}"):
            alone(impossible)
    with pytest.raises(InputError, match="different people"):
        alone("30", ("sim-0001_first.npy", "sim-0002_second.npy"))
    (tmp_path / "sim-0002_second.npy").rename(tmp_path / "sim-0002_rois_2.npy")
    with pytest.raises(InputError, match="different people"):
        alone("30", ("sim-0001_first.npy", "sim-0002_rois_2.npy"))
