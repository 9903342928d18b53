"""What users stored with a released restdx opens, and the programs of its docs run."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick, run, small_cohort, with_columns, with_series

import restdx
from restdx import InputError
from restdx.cohort.store import ScanStore

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(DATA / "format-1.tar.xz", tmp_path, filter="data")
    return tmp_path


@pytest.fixture(scope="module")
def format_2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    shutil.unpack_archive(DATA / "format-2.tar.xz", folder, filter="data")
    return folder


def stored_people(stored, atlases):
    with np.load(DATA / "people.npz") as arrays:
        series = {name: [arrays[f"{name} {at}"] for at in range(4)] for name in atlases}
    people = pd.DataFrame(json.loads((stored / "expected.json").read_text())["people"])
    cohort = restdx.Cohort.from_arrays(series, tr=2, people=people)
    return replace(cohort, stores={name: ScanStore(atlas, cohort.scans(name)) for name, atlas in atlases.items()})


def as_then(model, people):
    """Earlier releases took everyone to be from a training site."""
    if model.adaptation:
        return model.predict(people)
    if model.covariates.get("site"):
        model = replace(model, training=replace(model.training, sites=people.named_sites))
    return model.predict(people if model.covariates.get("site") else with_columns(people, site="training"))


def probabilities(model, people):
    return list(as_then(model, people)["probability"])


@pytest.mark.parametrize("name", ["auto", "tangent", "hwstcl", "hwstcl-plus", "knowmdd"])
def test_a_model_file_gives_its_probabilities_also_when_saved_again(stored, name):
    expected = json.loads((stored / "expected.json").read_text())[name]
    restdx.load_model(stored / f"{name}.restdx").save(stored / "again")
    for model in map(restdx.load_model, (stored / f"{name}.restdx", stored / "again")):
        people = stored_people(stored, model.atlases)
        assert probabilities(model, people) == pytest.approx(expected["probabilities"], rel=2e-3)
        assert model.estimator.contributions(people[:1])["first"][1, 2] == pytest.approx(expected["moved"], rel=5e-3)
        assert restdx.explain(model, small_cohort(), folds=2, jobs=1, progress=False)["first"].refits == 2


@pytest.mark.parametrize(
    ("command", "shown"),
    [("evaluate", "Losses by epoch"), ("explain", "first_chord.svg"), ("reproduce", "tables/table3.csv")],
)
def test_a_runs_page_is_rebuilt_says_what_it_lacks_and_keeps_the_original(stored, cli, command, shown):
    folder = stored / command
    before = {path.name: path.read_bytes() for path in folder.glob("[a-z]*.*")}
    for _ in range(2):
        assert cli("report", folder).code == 0
    page = (folder / "report.html").read_text()
    assert "format 1" in page
    assert shown in page
    assert ("Simulated data" in page) == json.loads(before["run.json"])["cohort"]["simulated"]
    assert (folder / "report-format-1.html").read_bytes() == before.pop("report.html")
    assert [name for name, content in before.items() if (folder / name).read_bytes() != content] == []
    if command == "evaluate":
        aucs = re.findall(r"<tr><td>[^<]*</td>(?:<td>[a-z, ]*</td>)?<td>([\d.]+)", page.partition("</table>")[0])
        assert sorted(map(float, aucs)) == pytest.approx(sorted(pd.read_csv(folder / "metrics.csv")["auc"]), abs=6e-4)
        assert "better than chance" not in page.lower()


def test_an_old_run_vouches_only_for_the_model_that_gives_its_scores(stored):
    cohort, folder = small_cohort(effect=0.6), stored / "evaluate"
    expected = pd.read_csv(folder / "metrics.csv").set_index("model")["sensitivity"]["auto"]
    as_it_was = restdx.Tangent(shrinkage=(0.25, 0.6), penalty=(1, 2), parts=2, equalise=True, diagonal=True)
    model = restdx.train({"auto": as_it_was}, cohort, from_run=folder, progress=False)
    assert model.performance["sensitivity"][0] == pytest.approx(expected)
    for other, people in [("auto", cohort), ({"auto": as_it_was}, with_series(cohort, lambda _, v: v[:150]))]:
        with pytest.raises(InputError, match="figures are not this model's"):
            restdx.train(other, people, from_run=folder, progress=False)
    with pytest.raises(InputError, match="earlier restdx"):
        run(quick("svm"), cohort, out=folder)


def test_an_old_runs_predictions_may_be_saved_again_but_not_cut_short(stored):
    path = stored / "evaluate/predictions.csv"
    whole, clean = path.read_text(), restdx.rebuild_report(path.parent).read_text()
    pd.read_csv(path).to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig", quoting=csv.QUOTE_ALL)
    assert restdx.rebuild_report(path.parent).read_text() == clean
    for cut in (whole[:2000], whole[: whole.rindex("\n", 0, -1)], whole[: whole.rindex(".") + 1]):
        path.write_text(cut)
        with pytest.raises(InputError, match="cut short"):
            restdx.rebuild_report(path.parent)


def opened_twice(folder, name, tmp_path):
    """The stored model, and that saved again in the present format."""
    restdx.load_model(folder / f"{name}.restdx").save(tmp_path / "again")
    return map(restdx.load_model, (folder / f"{name}.restdx", tmp_path / "again"))


@pytest.mark.parametrize(
    "name",
    "auto tangent hwstcl hwstcl-plus knowmdd svm forest pipeline selecting trees grid wrapped".split(),  # noqa: SIM905
)
def test_a_model_file_of_format_2_gives_its_probabilities_also_when_saved_again(format_2, tmp_path, name):
    expected = json.loads((format_2 / "expected.json").read_text())[name]
    for model in opened_twice(format_2, name, tmp_path):
        people = stored_people(format_2, model.atlases)
        assert probabilities(model, people) == pytest.approx(expected["probabilities"], rel=2e-3)
        moved = model.estimator.contributions(people[:1])
        assert (moved["first"][1, 2] if moved else 0) == pytest.approx(expected.get("moved", 0), rel=5e-3)


@pytest.mark.parametrize("name", ["strict", "adapted", "age"])
def test_format_2_keeps_its_threshold_its_adaptation_and_its_interval(format_2, tmp_path, name):
    expected = json.loads((format_2 / "expected.json").read_text())[name]
    record = expected.pop("record")
    for model in opened_twice(format_2, name, tmp_path):
        table = as_then(model, stored_people(format_2, model.atlases)).drop(columns="participant_id")
        assert list(table.pop("warnings") != "") == list(map(bool, expected["warnings"]))
        pd.testing.assert_frame_equal(table, pd.DataFrame(expected)[table.columns], rtol=2e-3)
        assert model.record().replace("95% CI ", "").startswith(record.partition(", which these")[0])


def test_a_file_of_format_2_is_widened_for_a_new_site(format_2):
    model = restdx.load_model(format_2 / "strict.restdx")
    people = with_columns(stored_people(format_2, model.atlases), site="elsewhere")
    here, there = (abs(table["probability"] - 0.5) for table in (as_then(model, people), model.predict(people)))
    assert (there < here).all()
    assert model.at_a_new_site().rule.threshold > model.rule.threshold


@pytest.mark.parametrize("kind", ["evaluate", "variants", "number", "compare", "explain", "reproduce"])
def test_a_run_of_format_2_is_rebuilt_with_the_same_figures(format_2, tmp_path, kind):
    restdx.rebuild_report(format_2 / kind, tmp_path)
    tables = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.csv")]
    assert len(tables) >= 4
    for name in (name for name in tables if name.name not in ("sites.csv", "decision_curve.csv")):
        old, new = (pd.read_csv(folder / name) for folder in (format_2 / kind, tmp_path))
        new = new if "direction" in old else new.drop(columns="direction", errors="ignore")
        if kind == "variants" and "subgroups" in name.name:  # A site that was left out had too wide an interval.
            new = new.drop(columns=["auc_low", "auc_high"])
        # What a model of the table's columns did within site was an artefact of the folds.
        kept = ~new.get("model", pd.Series(index=new.index)).isin(["site", "demographics", "motion", "confounds"])
        pd.testing.assert_frame_equal(new[kept], old[kept][new.columns], rtol=1e-6)
        others = new.columns[~new.columns.str.startswith("within_site")]
        pd.testing.assert_frame_equal(new[others], old[others], rtol=1e-6)
    findings = [
        re.findall(r'class="conclusion[^>]*>(?:<div><p><b>)?([^<]*)', (folder / "report.html").read_text())
        for folder in (format_2 / kind, tmp_path)
    ]
    before, now = ([text.partition(":")[0] for text in each] for each in findings)
    assert before[0] in (tmp_path / "report.html").read_text() if kind == "explain" else before == now != []
    assert "bootstrap" not in (tmp_path / "report.html").read_text()


def test_a_run_of_format_2_vouches_for_the_model_that_gives_its_scores(format_2):
    expected = pd.read_csv(format_2 / "evaluate/metrics.csv").set_index("model")["auc"]["auto"]
    model = restdx.train("auto", small_cohort(effect=0.6), from_run=format_2 / "evaluate", progress=False)
    assert model.performance["auc"].value == pytest.approx(expected)


@pytest.mark.parametrize("program", sorted((DATA / "released").iterdir()), ids=lambda path: path.stem)
def test_the_examples_of_the_released_docs_run_unchanged(program, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(program.read_text(), {"__name__": __name__})
    assert "auc_low" in capsys.readouterr().out
