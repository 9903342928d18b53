"""An atlas that is derived from another."""

import numpy as np
import pandas as pd
import pytest
from helpers import noise, quick, run, small_cohort, train, write_small
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import restdx
from restdx import InputError
from restdx.features.connectivity import correlation_matrix
from restdx.features.connectome import Connectome
from restdx.features.derivation import Derivation
from restdx.features.scan import Scan
from restdx.simulator import write_cohort


@given(st.integers(0, 1000))
def test_a_matrix_is_derived_as_its_series_would_be_and_far_regions_are_dead(seed):
    source = 20 * noise(seed, 30, 3)
    series = noise(seed, 80, 30) * (np.arange(30) > 0)
    source[0] = 500  # The only one near the last region, and dead.
    derive, scan = (
        Derivation(source, np.vstack([source[1:9] + 3, [[-500] * 3, [500] * 3]])),
        Scan.from_series(series, 2),
    )
    derived, matrix = derive(scan), derive(Connectome.from_correlations(correlation_matrix(scan)))
    assert derived.dead.tolist() == matrix.dead.tolist() == [False] * 8 + [True] * 2
    np.testing.assert_allclose(derived.values.std(axis=0), ~derived.dead, atol=1e-4)
    np.testing.assert_allclose(matrix.correlations, correlation_matrix(derived), atol=1e-4)


@pytest.fixture(scope="module")
def in_cc200(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "cc200"
    write_cohort(restdx.simulate(24, sites=1, seed=1, atlases=["cc200"]), folder)
    return folder


def test_a_refusal_offers_it_and_a_model_then_scores_another_atlas(in_cc200, tmp_path, cli):
    train("auto", restdx.simulate(30, sites=1, atlases=["ho112"])).save(model := tmp_path / "model")
    one = [in_cc200 / "cc200/sim-0001_cc200.1D", "--tr", 2, "--site", "site1"]
    for name, data in {"all": [in_cc200], "one": one}.items():
        assert "--add-atlas ho112" in cli("predict", model, *data, "--out", tmp_path / name).err
        assert cli("predict", model, *data, "--out", tmp_path / name, "--add-atlas", "ho112").code == 0
    everyone, first = pd.read_csv(tmp_path / "all"), pd.read_csv(tmp_path / "one")
    truth = pd.read_csv(in_cc200 / "cohort.tsv", sep="\t")["diagnosis"]
    assert roc_auc_score(truth == "patient", everyone["probability"]) > 0.9
    assert "ho112 (derived from cc200)" in first["warnings"][0]
    assert first["probability"][0] == pytest.approx(everyone["probability"][0], abs=1e-4)


def test_knowmdd_runs_on_one_atlas_and_its_file_and_pages_say_how(tmp_path, cli):
    regions = write_small(tmp_path / "data")
    options = {"atlases": "first", "regions": dict(each.split("=") for each in regions[1::2])}
    with pytest.raises(InputError, match="--add-atlas cc200"):
        run(quick("knowmdd"), restdx.load_cohort(tmp_path / "data", **options))
    cohort = restdx.load_cohort(tmp_path / "data", add_atlases="second", **options)
    assert not np.allclose(cohort.scans("second")[0].values, small_cohort().scans("second")[0].values, atol=0.1)
    train(quick("knowmdd"), cohort[:30], folds=2).save(tmp_path / "model")
    assert restdx.load_model(tmp_path / "model").atlases["second"].derived_from == "first"
    last = ["--where", "participant_id == 'sim-0040'", "--report", tmp_path / "pages"]
    done = cli("predict", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "p.csv", *last)
    assert "second (derived from first)" in done.out
    assert "A derived atlas" in (tmp_path / "pages/sim-0040.html").read_text()


def test_an_atlas_without_places_cannot_be_a_source(tmp_path):
    write_small(tmp_path)
    with pytest.raises(InputError, match="needs the places"):
        restdx.load_cohort(tmp_path, add_atlases="aal116")
