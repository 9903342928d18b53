"""Studies that share connectivity matrices, and no series."""

import numpy as np
import pandas as pd
import pytest
from helpers import noise, people_table, quick, run, small_cohort
from starlette.testclient import TestClient

import restdx
from restdx.readers.loose_files import understood
from restdx.web.app import create_app
from restdx.workflows.new_people import read_study

COHORT = small_cohort(60, effect=0.7)
CORRELATIONS = np.array([np.corrcoef(scan.values.T) for scan in COHORT.scans("first")])
SIDE = CORRELATIONS.shape[1]
SPREADS = np.linspace(1, 9, SIDE)
FORMS = {
    "correlations": lambda r: r,
    "fisher": lambda r: np.arctanh(r - np.diag(r.diagonal())),
    "covariances": lambda r: r * np.outer(SPREADS, SPREADS),
    "half filled": np.triu,
    "upper vector": lambda r: r[np.triu_indices(SIDE, 1)],
    "lower vector": lambda r: r[np.tril_indices(SIDE, -1)],
    "vector with diagonal": lambda r: r[np.tril_indices(SIDE)],
}


def write(folder, form=FORMS["correlations"]):
    for person, matrix in zip(COHORT.ids, CORRELATIONS, strict=True):
        np.savetxt(folder / f"{person}.csv", form(matrix), delimiter=",")
    files = [f"{person}.csv" for person in COHORT.ids]
    COHORT.people.assign(matrix_own=files).drop(columns="tr", errors="ignore").to_csv(
        folder / "cohort.csv", index=False
    )
    return folder / "cohort.csv"


def matrices_of(cohort):
    return np.array([each.correlations for each in cohort.recordings()])


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_correlations(tmp_path, form):
    assert matrices_of(restdx.load_cohort(write(tmp_path, FORMS[form]))) == pytest.approx(CORRELATIONS, abs=1e-3)


@pytest.mark.parametrize("kind", ["folder", "stack"])
def test_a_folder_or_a_stack_goes_with_a_table(tmp_path, kind):
    (data := tmp_path / "data").mkdir()
    if kind == "folder":
        write(data).unlink()
    else:
        np.save(data := data / "all.npy", np.moveaxis(CORRELATIONS, 0, 2))
    cohort = restdx.load_cohort(data, participants=people_table(tmp_path / "people.tsv", COHORT.ids))
    assert matrices_of(cohort) == pytest.approx(CORRELATIONS, abs=1e-3)


def test_empty_rows_below_a_matrix_change_nothing(tmp_path):
    table = write(tmp_path)
    with (tmp_path / "sim-0001.csv").open("a") as file:
        file.write(("," * (SIDE - 1) + "\n") * 2)
    assert matrices_of(restdx.load_cohort(table)) == pytest.approx(CORRELATIONS, abs=1e-3)


def test_a_file_that_is_no_matrix_is_named(tmp_path):
    table = write(tmp_path)
    np.savetxt(tmp_path / f"{COHORT.ids[3]}.csv", COHORT.scans("first")[3].values[:SIDE], delimiter=",")
    with pytest.raises(restdx.InputError, match=f"{COHORT.ids[3]}.csv.*no symmetric matrix"):
        restdx.load_cohort(table)


def test_models_that_need_no_series_do_as_well_and_the_others_say_what_they_need(tmp_path):
    cohort = restdx.load_cohort(write(tmp_path))
    of_series = run(restdx.Tangent(atlases="first"), COHORT).interval("tangent").value
    result = run(["tangent", "auto", quick("braingnn")], cohort)
    assert result.interval("tangent").value == pytest.approx(of_series, abs=0.015)
    assert not result.failures
    with pytest.raises(restdx.InputError, match="series"):
        run(quick("hwstcl"), cohort)


def test_a_model_of_small_fisher_values_reads_a_cohort_as_it_was_trained(tmp_path):
    table = write(tmp_path, lambda r: FORMS["upper vector"](r) * 0.99)
    cohort = restdx.load_cohort(table, values="fisher-z")
    model = restdx.train("auto", cohort, folds=2, seeds=1, progress=False)
    assert matrices_of(read_study(model, table)) == pytest.approx(matrices_of(cohort))


def test_a_file_of_the_wrong_kind_is_listed_as_that(tmp_path):
    write(tmp_path)
    np.savetxt(tmp_path / "series.txt", COHORT.scans("first")[0].values)
    for name, matrices in {"series.txt": True, "sim-0001.csv": False}.items():
        with pytest.raises(restdx.InputError, match="the model takes"):
            understood(tmp_path / name, {"first": COHORT.atlas("first")}, matrices)


def test_a_model_of_matrices_scores_one_through_predict_and_the_web_app(tmp_path, cli):
    cohort = restdx.load_cohort(write(tmp_path))
    model, file = restdx.train("auto", cohort[:50], folds=2, progress=False), tmp_path / f"{COHORT.ids[55]}.csv"
    model.save(tmp_path / "model")
    expected = pytest.approx(model.predict(cohort.blind([]))["probability"][55], abs=1e-4)
    assert (
        cli("predict", tmp_path / "model", file, "--out", tmp_path / "p.csv", "--report", tmp_path / "pages").code == 0
    )
    assert pd.read_csv(tmp_path / "p.csv")["probability"][0] == expected
    client = TestClient(create_app({"own": model}), base_url="http://localhost")
    assert (
        client.post("/api/models/own/predict", files={"files": (file.name, file.read_bytes())}).json()["probability"]
        == expected
    )


def test_stated_lengths_tell_a_strong_connection_from_a_shorter_scan():
    def matrix(at):
        values = noise(at, 200, 12)
        values[:, 1] += at % 2 * values[:, 0]
        return np.corrcoef(values.T)

    def compared(**columns):
        people = pd.DataFrame(columns, index=range(40))
        cohort = restdx.Cohort.from_arrays(
            None, [0, 1] * 20, matrices={"own": list(map(matrix, range(40)))}, people=people
        )
        return restdx.compare(cohort, permutations=99, progress=False)

    assert "add a column “frames”" in str(compared())
    assert compared(frames=200).finding == "supported"
