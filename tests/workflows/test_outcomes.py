from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import run, small_cohort, train, with_columns
from hypothesis import given
from hypothesis import strategies as st
from nuisances import null_outcome

import restdx
from restdx import InputError
from restdx.statistics.decisions import THRESHOLDS, decision_curves
from restdx.targets import TwoClasses
from restdx.trials import write_trial
from restdx.workflows.preparing import prepared

FIRST, LATER = np.linspace(18, 30, 40).round(), np.tile([4.0, 9, 15, 20], 10)


@pytest.mark.parametrize(
    ("first", "later", "target"),
    [
        ("hamd", "hamd_week8", "hamd_week8"),
        ("hamd_baseline", "hamd_post", "hamd_post"),
        ("madrs_week0", "madrs_post", "madrs at post"),
        ("pre_bdi", "post_bdi", "bdi at post"),
        ("mood_t1", "mood_t2", "mood_t2"),
        ("hamd_pre", "hamd_change", "hamd_change"),
    ],
)
def test_the_first_score_is_found_however_the_columns_are_headed(first, later, target):
    cohort = with_columns(small_cohort(), **{later: LATER, first: FIRST})
    outcome = cohort.predicting(target)
    assert outcome.roles.baseline == first
    assert (outcome.labels.tolist(), outcome.people["first_score"].tolist()) == (LATER.tolist(), FIRST.tolist())
    assert cohort.predicting(first).roles.baseline is None


def test_change_and_response_are_made_from_the_two_scores():
    cohort = with_columns(small_cohort(), hamd=np.r_[np.nan, FIRST[1:]], hamd_week8=np.r_[LATER[:-1], np.nan])
    assert cohort.predicting("HAMD change at week 8").labels.tolist() == (LATER - FIRST)[1:-1].tolist()
    response = cohort.predicting("hamd response at week8")
    assert response.labels.tolist() == (LATER <= FIRST / 2)[1:-1].tolist()
    assert list(response.exclusions["reason"]) == ["no first score", "no HAMD response at week8"]
    with pytest.raises(InputError, match="no hamd at week6, only at week8"):
        cohort.predicting("hamd change at week6")
    with pytest.raises(InputError, match="--baseline"):
        with_columns(small_cohort(), hamd_week8=LATER).predicting("hamd change at week8")


def test_a_listed_response_gets_the_tables_one_scale_as_its_baseline():
    cohort = with_columns(small_cohort(), hamd=FIRST)
    assert prepared(cohort).roles.baseline is None
    headed = replace(cohort, roles=replace(cohort.roles, headings={"responder": "diagnosis"}))
    assert prepared(headed).roles.baseline == "hamd"
    assert "--baseline" in prepared(replace(headed, people=headed.people.drop(columns="hamd"))).provenance.notes[-1]


@pytest.mark.parametrize("name", ["improvement", "gain", "y"])
def test_an_outcome_of_any_name_gets_the_scale_that_it_was_made_from(name):
    scores = {"hama_pre": FIRST[::-1], "hama_post": LATER[::-1], "mood_pre": FIRST, "mood_post": LATER}
    cohort = with_columns(small_cohort(), **scores, **{name: 100 - 100 * LATER / FIRST}, arm=["drug", "placebo"] * 20)
    scores["hama_post"] = np.random.default_rng(0).permutation(LATER)
    outcome = with_columns(cohort, **scores).predicting(name)
    assert (outcome.roles.baseline, "arm" in outcome.confounds) == ("mood_pre", True)
    assert cohort.predicting("age").roles.baseline is None


def test_text_among_the_scores_is_named():
    cohort = with_columns(small_cohort(), hamd=FIRST, hamd_week8=["dropout", *map(str, LATER[1:])])
    with pytest.raises(InputError, match="hamd_week8 of sim-0001 is 'dropout'"):
        cohort.predicting("hamd change at week8")


def test_regression_to_the_mean_is_no_biomarker():
    cohort = null_outcome("nothing", 0, target="a number")
    result = run("auto", cohort, cv="kfold", folds=5, seeds=1, baselines=True)
    assert result.interval("auto").low > 0
    assert result.interval("clinical").value > result.interval("auto").value
    assert result.verdicts["auto"].finding == "confounded"
    real = run("auto", null_outcome("nothing", 0, effect=5.0, target="a number"), cv="kfold", folds=5, seeds=1)
    assert real.verdicts["auto"].finding == "supported"


def test_an_outcome_comes_from_a_visit_without_a_scan_and_never_goes_with_a_later_scan(tmp_path, cli):
    before, after = restdx.simulate_trial(36, sites=1, effect=1.5, atlases=["aal116"])
    table = pd.read_csv(path := write_trial(before, after, tmp_path / "trial"), sep="\t")
    table[1:].to_csv(path, sep="\t", index=False)
    target = "hamd response at week12"
    assert cli("evaluate", path, "--target", target, "--folds", 3, "--seeds", 1, "--out", tmp_path / "run").code == 0
    result = restdx.load_run(tmp_path / "run")
    assert result.cohort.labels.tolist() == before[1:].predicting(target).labels.tolist()
    assert list(result.cohort.exclusions["reason"]) == ["no scan at the start"]
    curves = pd.read_csv(tmp_path / "run/tables/decision_curve.csv")
    assert list(curves.columns[:5]) == ["threshold", "auto", "clinical", "treat all", "treat none"]
    others = restdx.simulate_trial(36, sites=1, seed=1, effect=1.5, atlases=["aal116"])[0]
    model = train("auto", before, target=target, cv="kfold", folds=3, allow_confounded=True)
    validation = restdx.validate(model, others, progress=False)
    assert (validation.cohort.classes, list(validation.rivals)) == (("non-responder", "responder"), ["clinical"])
    truth = validation.cohort.people[model.target.column]
    listed = replace(with_columns(others, diagnosis=truth), target=TwoClasses(model.classes))
    listed = replace(listed, people=listed.people.drop(columns="hamd_at_week12"))
    assert restdx.validate(model, listed, progress=False).found == validation.found


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=20))
def test_net_benefit_is_the_textbooks(people):
    y, p = np.array(people).T
    curves = decision_curves(y, {"model": p[None], "perfect": y[None]})
    by_hand = [(y[p >= t].sum() - (1 - y[p >= t]).sum() * t / (1 - t)) / len(y) for t in THRESHOLDS]
    assert curves["model"].tolist() == pytest.approx(by_hand)
    assert curves["perfect"].tolist() == pytest.approx([y.mean()] * len(THRESHOLDS))
    assert (curves.drop(columns="threshold").max(axis=1) <= y.mean() + 1e-12).all()
