"""Files become a scan in one way, and are what their content says."""

import io
import json

import numpy as np
import pytest
from helpers import noise, train
from invented_studies import (
    IDS,
    people,
    plain,
    save,
    series,
)
from scipy.io import savemat
from starlette.testclient import TestClient

import restdx
from restdx import InputError
from restdx.atlases import known_atlas
from restdx.web.app import create_app
from restdx.workflows.new_people import read_person, read_study


@pytest.fixture(scope="module")
def simulated():
    cohort = restdx.simulate(32, sites=1, atlases=["aal116", "ho112"])
    return train("auto", cohort[:30], folds=2), cohort[30:]


def test_loose_runs_at_two_trs_are_refused_as_a_folders_are(simulated, tmp_path):
    model, new = simulated
    for atlas in model.atlases:
        for number, (tr, half) in enumerate(zip((2, 0.8), np.array_split(new.scans(atlas)[0].values, 2), strict=True)):
            save(path := tmp_path / f"sub-01_run-{number}_atlas-{atlas}_timeseries.tsv", half)
            path.with_suffix(".json").write_text(json.dumps({"RepetitionTime": tr}))
    with pytest.raises(InputError, match="The runs of sub-01 differ in TR"):
        read_study(model, tmp_path, labelled=False)
    with pytest.raises(InputError, match="The runs of sub-01 differ in TR"):
        read_person(model, sorted(tmp_path.glob("*.tsv")), {}, None)


def test_one_run_under_two_names_is_not_two_runs(tmp_path):
    plain(tmp_path)
    save(tmp_path / "again.txt", series(0) + 0.3 * noise(7, 100, 20))
    people(tmp_path, series_own=["sub-01.txt;again.txt", *(f"{person}.txt" for person in IDS[1:])])
    with pytest.raises(InputError, match="one run twice"):
        restdx.load_cohort(tmp_path, tr=2)


def test_two_peoples_files_are_never_one_answer(simulated, tmp_path):
    model, new = simulated
    for first, second in (("a_aal.1D", "b_ho.1D"), ("p_aal116.1D", "p_ho112.1D")):
        save(tmp_path / first, new.scans("aal116")[0].values)
        save(tmp_path / second, new.scans("ho112")[1].values)
    with pytest.raises(InputError, match="different people"):
        read_person(model, [tmp_path / "a_aal.1D", tmp_path / "b_ho.1D"], {}, "2")
    (answer,) = model.answers(read_person(model, [tmp_path / "p_aal116.1D", tmp_path / "p_ho112.1D"], {}, "2"))
    assert "not of one scan" in answer.reason


def test_a_batch_keeps_the_tables_tr_and_does_not_score_two_lengths(simulated):
    model, new = simulated
    files = [("files", ("participants.tsv", b"participant_id\ttr\np0\t2\np1\t2\n"))]
    for at, atlas in np.ndindex(2, 2):
        name = list(model.atlases)[atlas]
        np.savetxt(text := io.BytesIO(), new.scans(name)[at].values[: 120 if at and atlas else None])
        files.append(("files", (f"p{at}_{name}.txt", text.getvalue())))
    client = TestClient(create_app({"m": model}), base_url="http://localhost")
    whole, cut = client.post("/api/models/m/batch", files=files, data={"tr": "0.8"}).json()["people"]
    assert whole["probability"] == pytest.approx(model.answers(new.blind([]))[0].probability, rel=1e-3)
    assert "differ in length" in cut["reason"]


def test_200_frames_of_aal_are_not_turned_into_cc200(simulated, tmp_path):
    values = simulated[1].scans("aal116")[0].values
    save(tmp_path / "p.txt", np.vstack([values, values])[:200])
    with pytest.raises(InputError, match="200 x 116"):
        restdx.load_cohort(tmp_path, tr=2, atlases="cc200", labelled=False)


def test_rows_with_baselines_of_their_own_are_regions(tmp_path):
    for at, person in enumerate(IDS):
        savemat(tmp_path / f"{person}.mat", {"tc": (9000 + 900 * noise(1, 1, 30) + 10 * series(at, 30)).T})
    assert restdx.load_cohort(tmp_path, tr=2, labelled=False).scans()[0].values.shape == (100, 30)


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#VALUE!"])
def test_a_row_of_a_spreadsheets_errors_is_a_censored_frame(tmp_path, error):
    lines = (plain(tmp_path) / "sub-01.txt").read_text().splitlines()
    lines[20] = "\t".join([error] * 20)
    (tmp_path / "sub-01.txt").write_text("\n".join(["# a comment", *lines]))
    scan = restdx.load_cohort(tmp_path, tr=2).scans()[0]
    assert (scan.censored, scan.times[-1]) == (1, 198)


def test_matrices_in_the_17_network_order_are_reordered_as_series_are(tmp_path):
    for kind, values in {"series": series(0, 200, 300), "matrix": np.corrcoef(series(0, 200, 300).T)}.items():
        save(tmp_path / kind / "p_schaefer200_17Networks.txt", values)
    of_series, of_matrix = (restdx.load_cohort(tmp_path / kind, tr=2, labelled=False) for kind in ("series", "matrix"))
    np.testing.assert_allclose(
        of_matrix.recordings()[0].correlations, np.corrcoef(of_series.scans()[0].values.T), atol=1e-3
    )


def test_destrieux_of_164_regions_has_names_and_an_earlier_model_of_it_still_applies(tmp_path):
    for at, person in enumerate(IDS):
        save(tmp_path / f"{person}.txt", series(at, 164))
    atlas = restdx.load_cohort(tmp_path, tr=2, atlases="destrieux", labelled=False).atlas("destrieux")
    assert atlas.names == known_atlas("destrieux164").names
    assert restdx.atlases.Atlas.numbered("destrieux", 164).fits(atlas)
