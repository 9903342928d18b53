"""A number as the target, learning curves, measures, adapting and thresholds; and that none of them leaks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import noise, run, small_cohort, with_columns, with_series, write_small

import restdx
from restdx import InputError
from restdx.readers.loading import add_measures


def with_score(cohort):
    return with_columns(cohort, hamd=5 + 15 * cohort.labels + 3 * noise(0, len(cohort), 1)[:, 0])


def with_table(cohort, signal=0.0):
    values = noise(1, len(cohort), 12) + signal * cohort.labels[:, None]
    return replace(cohort, measures={"measures": pd.DataFrame(values).add_prefix("area_")})


def train(model, cohort, **options):
    return restdx.train(model, cohort, **{"folds": 5, "seeds": 1, "jobs": 1, "progress": False} | options)


@pytest.mark.parametrize("model", ["auto", "tangent"])
def test_a_number_is_predicted_among_those_who_have_it(model):
    cohort = with_score(small_cohort(120))
    cohort = with_columns(cohort, hamd=cohort.people["hamd"].mask(np.arange(120) < 10))
    result = run(model, cohort, target="hamd")
    table = result.predictions.sort_values("participant_id")
    assert list(table["target"]) == pytest.approx(list(cohort.people["hamd"][10:]))
    assert result.interval(model).value == pytest.approx(table["target"].corr(result.score_table["score"]))
    assert result.interval(model).low > 0.4 and result.error_saved(model).low > 0


def test_a_number_that_the_scans_do_not_hold_is_not_shown():
    result = run("auto", with_score(small_cohort(120, effect=0)), target="hamd", baselines=True)
    assert result.verdicts["auto"].finding != "supported"


def test_a_predicted_numbers_interval_covers_new_people(tmp_path):
    cohort = with_score(small_cohort(360))
    train("tangent", cohort[np.arange(360) % 3 == 0], target="hamd", allow_confounded=True).save(tmp_path / "model")
    new = cohort[np.arange(360) % 3 > 0]
    table = restdx.load_model(tmp_path / "model").predict(new)
    assert 0.9 < new.people["hamd"].reset_index(drop=True).between(table["low"], table["high"]).mean() < 0.995


def test_a_learning_curve_rises_and_ends_at_the_evaluation():
    result = run("tangent", small_cohort(120, effect=0.6), sizes=[12, 30])
    curve = result.learning_curve
    assert list(curve["people"]) == [12, 30, 60] and curve["auc"].iloc[0] < curve["auc"].iloc[-1]
    assert curve["auc"].iloc[-1] == result.interval("tangent").value
    with pytest.raises(InputError, match="--sizes has 500"):
        run("tangent", small_cohort(), sizes=[500])


def test_measures_that_tell_are_used_and_noise_is_not():
    telling = run("auto", with_table(small_cohort(120, effect=0), signal=1))
    assert min(telling.interval(name).value for name in ("auto+measures", "measures")) > 0.9
    idle = run("auto", with_table(small_cohort(120)))
    assert idle.interval("auto+measures").value > idle.interval("auto").value - 0.005


def test_a_table_of_measures_is_matched_by_id_and_cannot_carry_the_diagnosis(tmp_path):
    write_small(tmp_path / "data")
    cohort = small_cohort()
    table = pd.DataFrame({"ID": cohort.ids, "diagnosis": cohort.labels, "HAMD": cohort.labels, "volume": range(40)})
    table[:1:-1].to_csv(tmp_path / "anatomy.csv", index=False)
    (read,) = restdx.load_cohort(tmp_path / "data", measures=tmp_path / "anatomy.csv").measures.values()
    assert list(read) == ["volume"] and list(read["volume"].fillna(-1)) == [-1, -1, *range(2, 40)]


@pytest.mark.parametrize("typed", ["1,509,494.5", "1.509.494,5", "1 509 494,5"])
def test_a_volume_with_marks_between_thousands_is_a_number(tmp_path, typed):
    pd.DataFrame({"ID": small_cohort().ids, "volume": typed}).to_csv(tmp_path / "anatomy.csv", index=False)
    assert set(add_measures(small_cohort(), tmp_path / "anatomy.csv").measures["measures"]["volume"]) == {1509494.5}


def test_measures_in_other_units_or_none_get_no_answer_and_a_copy_of_the_target_is_refused():
    cohort = with_table(small_cohort(), signal=1)
    model, table = train("measures", cohort), cohort.measures["measures"]
    assert model.predict(cohort)["probability"].notna().all()
    for wrong in (table * 1000, table * np.nan):
        assert set(model.predict(replace(cohort, measures={"measures": wrong}))["decision"]) == {"cannot say"}
    with pytest.raises(InputError, match="total all but equals"):
        run("auto", replace(cohort, measures={"measures": table.assign(total=3.0 * cohort.labels)}))


def test_a_test_cohort_never_gets_its_namesakes_measures(tmp_path, cli):
    write_small(tmp_path / "first"), write_small(tmp_path / "second", small_cohort(seed=1))
    pd.DataFrame({"ID": small_cohort().ids, "volume": noise(0, 40, 1)[:, 0]}).to_csv(tmp_path / "m.csv", index=False)
    options = ["--measures", tmp_path / "m.csv", "--test", tmp_path / "second", "--out", tmp_path / "out"]
    assert "--test-measures" in cli("evaluate", tmp_path / "first", *options).err


def test_a_confound_can_be_the_target_of_a_model_trained_from_its_run(tmp_path):
    result = run("auto", small_cohort(), target="age", out=tmp_path)
    model = train("auto", small_cohort(), target="age", from_run=tmp_path, allow_confounded=True)
    assert model.performance["correlation"][0] == pytest.approx(result.interval("auto").value)


def test_a_code_for_missing_is_no_target():
    cohort = with_score(small_cohort())
    with pytest.raises(InputError, match="hamd is 999 for sim-0001"):
        with_columns(cohort, hamd=cohort.people["hamd"].mask(np.arange(40) == 0, 999)).predicting("hamd")


@pytest.mark.parametrize("options", [{"target": "hamd"}, {"sizes": [20]}, {"cv": "site", "adapt": 10}], ids=str)
def test_nothing_of_one_test_person_moves_the_others_of_their_fold(options):
    cohort = with_table(with_score(small_cohort(80)), signal=0.3)
    before = run("auto", cohort, **options)
    person = cohort.ids.index(before.tested.ids[0])
    changed = with_series(cohort, lambda at, values: noise(0, *values.shape) if at == person else values)
    measures = cohort.measures["measures"].copy()
    measures.iloc[person] = 50
    hamd = cohort.people["hamd"].mask(np.arange(80) == person, 60)
    after = run("auto", replace(with_columns(changed, hamd=hamd), measures={"measures": measures}), **options)
    pairs = [pair for pair in zip(before.fits, after.fits, strict=True) if person in pair[0].people]
    assert len(pairs) >= 3
    for first, second in pairs:
        others = np.array(first.people) != person
        assert np.array(first.fit.scores)[others] == pytest.approx(np.array(second.fit.scores)[others], abs=1e-3)
        assert first.fit.scores != second.fit.scores


def test_those_adapted_to_are_not_scored_and_the_report_has_each_site(tmp_path):
    result = run("tangent", small_cohort(120, sites=3), cv="site", adapt=10, out=tmp_path)
    assert result.names == ["tangent", "tangent+adapted"] and len(result.tested) == 90
    sites = pd.read_csv(tmp_path / "tables/tangent_sites.csv", index_col="site")
    assert sites["auc_low"]["a new site"] <= sites["auc_low"]["mean of the sites"]


def test_adapting_to_controls_takes_out_a_scanners_shift_and_leaves_the_first_file(tmp_path, cli):
    cohort = small_cohort(120)
    model = train("tangent", cohort[np.arange(120) % 3 == 0])
    replace(model, shift=3.0).save(tmp_path / "first")
    before, local = (tmp_path / "first").read_bytes(), cohort[np.arange(120) % 3 == 1]
    write_small(tmp_path / "local", local)
    assert cli("adapt", tmp_path / "first", tmp_path / "local", "--out", tmp_path / "first").code == 2
    assert cli("adapt", tmp_path / "first", tmp_path / "local", "--out", tmp_path / "second").code == 0
    assert (tmp_path / "first").read_bytes() == before
    adapted = restdx.load_model(tmp_path / "second")
    off = model.training["usual_scores"][1] - model.estimator.decision_function(local[local.labels == 0]).mean()
    assert 0.5 < adapted.shift / off < 1 and "adapted to" in adapted.predict(cohort[:1])["warnings"][0]
    with pytest.raises(InputError, match="trained on all these"):
        restdx.adapt(model, cohort[np.arange(120) % 3 == 0])
    assert restdx.adapt(model, cohort[np.arange(120) % 3 < 2]).shift == pytest.approx(adapted.shift, abs=1e-3)
    with pytest.raises(InputError, match="Adapting to patients"):
        restdx.adapt(model, local[local.labels == 1])


def test_a_threshold_gives_new_controls_its_specificity_and_a_prevalence_moves_probabilities_alone():
    cohort = small_cohort(360, effect=0.5)
    known = np.arange(360) % 3 == 0
    model = train("tangent", cohort[known], specificity=0.9)
    usual, rare = (model.predict(cohort[~known], prevalence) for prevalence in (None, 0.1))
    _, low, high = model.performance["specificity"]
    assert 0.6 < low < (usual["decision"][cohort.labels[~known] == 0] == model.classes[0]).mean() < high
    assert usual["decision"].equals(rare["decision"])
    odds = [table["probability"] / (1 - table["probability"]) for table in (usual, rare)]
    share = model.training_share
    assert list((odds[1] / odds[0]).dropna()) == pytest.approx([(1 - share) / share / 9] * odds[0].count(), rel=1e-3)
    with pytest.raises(InputError, match="needs 200 controls"):
        train("tangent", cohort[known], specificity=0.99)
