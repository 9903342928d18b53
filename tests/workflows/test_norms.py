from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import small_cohort, with_columns, with_series, write_small
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import restdx
from restdx import InputError
from restdx.statistics.normative import NormativeModel


def norms(cohort, **options):
    return restdx.norms(cohort, progress=False, **options)


@pytest.fixture(scope="module")
def cohort():
    return small_cohort(120, sites=3)


@pytest.fixture(scope="module")
def two_sites(cohort):
    return norms(cohort[:80])


@given(st.integers(0, 1000))
def test_at_one_site_a_z_score_is_that_of_the_textbooks_prediction_interval(seed):
    rng = np.random.default_rng(seed)
    terms, values, sites = rng.normal(size=(31, 2)), rng.normal(size=(31, 1)), np.full(31, "a")
    model = NormativeModel.fit(terms[1:], sites[1:], values[1:])
    model = replace(model, widening=np.zeros(2), sites={"a": model.sites["a"]._replace(variance=model.variance)})
    design = np.column_stack([np.ones(31), terms])
    weights, (squares,), *_ = np.linalg.lstsq(design[1:], values[1:])
    leverage = design[0] @ np.linalg.inv(design[1:].T @ design[1:]) @ design[0]
    t = (values[0] - design[0] @ weights) / np.sqrt(squares / 27 * (1 + leverage))
    assert model.z_scores(terms[:1], sites[:1], values[:1])[0] == pytest.approx(stats.norm.ppf(stats.t.cdf(t, 27)))


def test_sites_and_motion_that_shift_and_widen_the_features_leave_the_z_scores_standard():
    rng = np.random.default_rng(0)
    motion, sites = rng.normal(size=(1200, 1)), np.tile(["a", "b", "new"], 400)
    spread = np.exp(0.3 * motion) * np.tile([1, 2, 0.5], 400)[:, None]
    values = motion + np.tile([0, 5, -3], 400)[:, None] + spread * rng.normal(size=(1200, 50))
    values[rng.random(1200) < 0.2, 0] = np.nan
    known, new = (np.flatnonzero((sites[:600] == "new") == side) for side in (False, True))
    model = NormativeModel.fit(motion[known], sites[known], values[known]).adapted("new", motion[new], values[new])
    z = model.z_scores(motion, sites, values)
    for who in (sites == "a", sites == "b", sites == "new", motion[:, 0] > 1, motion[:, 0] < -1):
        assert np.nanmean(np.abs(z[600:][who[600:]]) > 1.96) == pytest.approx(0.05, abs=0.012)


def test_the_controls_are_calibrated_and_the_patients_more_extreme(two_sites):
    assert 0.03 < two_sites.calibration["extreme"][0] < 0.075
    assert two_sites.conclusion.finding == "supported"
    assert norms(small_cohort(80, effect=0)).conclusion.finding == "not shown"


def test_no_patient_moves_the_norms_and_no_control_their_own(cohort):
    people, control = cohort[:80], int(np.argmin(cohort.labels))
    patient = int(np.argmax(cohort.labels))

    def z_with(person, strength):
        louder = with_series(
            people, lambda at, values: values + (at == person) * strength * values.mean(axis=1, keepdims=True)
        )
        return norms(louder).regions["first"].iloc[:, 1:].to_numpy()

    usual = z_with(patient, 0)
    assert np.allclose(
        np.delete(z_with(patient, 20), patient, 0), np.delete(usual, patient, 0), atol=2e-3, equal_nan=True
    )
    # Among 40 who include it, no value can lie more than 6.2 standard deviations out, or have a z over 5.
    assert np.median(z_with(control, 20)[control]) > 7


def test_saved_norms_adapt_to_a_new_site_and_cannot_say_outside_what_they_know(cohort, two_sites, tmp_path):
    two_sites.norms.save(tmp_path / "norms")
    saved, third = restdx.load_norms(tmp_path / "norms"), cohort[80:]
    ages = np.r_[90, np.nan, np.full(38, 40)]
    adapted = norms(with_columns(third, age=ages), reference=saved)
    assert [reason[:18] for reason in adapted.people["reason"][:3]] == ["the age is outside", "the age is missing", ""]
    assert np.isnan(adapted.z_scores[:2]).all()
    assert 0.02 < adapted.calibration["extreme"][0] < 0.09
    assert (
        "head motion" in norms(with_columns(third, mean_fd=np.r_[0.9, [0.1] * 39]), reference=saved).people["reason"][0]
    )
    patients = with_columns(third, age=ages)[third.labels == 1]
    again = norms(patients, reference=adapted.norms)
    assert np.array_equal(again.z_scores, adapted.z_scores[third.labels == 1], equal_nan=True)
    with pytest.raises(InputError, match=r"fewer than 10 controls .* --site"):
        norms(patients, reference=saved)
    with pytest.raises(InputError, match="fitted to this scan"):
        norms(cohort[:80][cohort.labels[:80] == 0], reference=saved)
    with pytest.raises(InputError, match="not a restdx model"):
        restdx.load_model(tmp_path / "norms")


def test_too_few_controls_are_refused():
    with pytest.raises(InputError, match=r"need 20 unrelated controls .* has 1\d"):
        norms(small_cohort(30))


def test_the_command_takes_controls_alone_and_its_run_opens_again(tmp_path, cli):
    people = restdx.simulate(24, sites=1, effect=0, atlases=["aal116"])
    write_small(tmp_path / "data", with_columns(people, diagnosis="HC"))
    out = tmp_path / "out"
    assert cli("norms", tmp_path / "data", "--out", out, "--pages", "sim-0003").code == 0
    table = pd.read_csv(out / "aal116_deviations.csv")
    assert (table.shape, table.columns[0], "default-default" in table) == ((24, 46), "participant_id", True)
    assert pd.read_csv(out / "aal116_region_deviations.csv").shape == (24, 117)
    assert "8 are expected on average" in (out / "people/sim-0003.html").read_text()
    again = restdx.load_run(out)
    assert again.networks["aal116"].equals(table)
    assert again.norms.curves.sites == {"site1": 24}
