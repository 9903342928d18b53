"""`validate`: a model on other people, with nothing refitted."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import noise, small_cohort, train, with_columns, with_score, with_series, write_small
from sklearn.metrics import roc_auc_score

import restdx
from restdx import InputError

WHOLE = small_cohort(120, effect=0.6, sites=1)
MINE = with_columns(WHOLE[60:], site="mine")


@cache
def model():
    return train("auto", WHOLE[:60], specificity=0.9)


def test_its_figures_are_those_of_predicts_answers_and_it_says_who_got_none(tmp_path, cli):
    cohort = with_series(
        with_columns(WHOLE[58:], site="mine"), lambda at, v: noise(0, 40, v.shape[1]) if at == 9 else v
    )
    model().save(tmp_path / "model")
    write_small(tmp_path / "data", cohort)
    done = cli("validate", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "out")
    result, answers = restdx.load_run(tmp_path / "out"), model().predict(cohort).assign(y=cohort.labels).dropna()
    assert list(result.cannot_say["participant_id"]) == [cohort.ids[at] for at in (0, 1, 9)]
    assert result.found["auc"].value == pytest.approx(roc_auc_score(answers["y"], answers["probability"]))
    assert result.found["specificity"].value == np.mean(answers.query("y == 0")["decision"] == "control")
    assert result.promised["specificity"] == pytest.approx(model().at_a_new_site().performance["specificity"])
    assert result.finding == "supported"
    assert "gave no answer" in done.out
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 62
    assert cli("report", tmp_path / "out").code == 0


def test_the_verdict_is_against_these_peoples_confounds():
    confounded = with_columns(MINE, mean_fd=0.05 + 0.1 * MINE.labels + np.arange(60) / 1e4)
    assert restdx.validate(model(), confounded, progress=False).finding == "confounded"


def test_training_people_and_people_without_the_target_are_refused():
    with pytest.raises(InputError, match="trained on this scan"):
        restdx.validate(model(), WHOLE[:60])
    with pytest.raises(InputError, match="needs each person's HAMD"):
        restdx.validate(train("auto", with_score(WHOLE)[:60], target="hamd"), MINE)


@pytest.mark.parametrize(
    ("cohort", "options"), [(with_score(WHOLE), {"target": "hamd"}), (small_cohort(120, sites=1, classes=3), {})]
)
def test_a_number_and_several_classes(cohort, options, tmp_path):
    result = restdx.validate(train("auto", cohort[:60], **options), cohort[60:], out=tmp_path, progress=False)
    assert result.verdict.estimate.low > result.evaluation.target.chance
    assert "Expected and observed performance" in (tmp_path / "report.html").read_text()
