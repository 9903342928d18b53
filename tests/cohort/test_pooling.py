"""Several studies as one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import run, small_cohort, with_columns, with_series, write_small

import restdx
from restdx import InputError
from restdx.features.connectivity import correlation_matrix


def test_each_study_is_read_with_its_own_codes_and_ids_may_collide(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = small_cohort(), small_cohort(30, seed=1, sites=1)
    write_small(tmp_path / "a", first)
    write_small(
        tmp_path / "b",
        replace(second, people=second.people.drop(columns=["diagnosis", "site"]).assign(Gruppe=2 - second.labels)),
    )
    (tmp_path / "s.toml").write_text('seeds = 1\nfolds = 3\n[studies.b]\nlabel = "Gruppe"\npositive = 1\n')
    assert "The study b" in cli("evaluate", "a", "b", "--out", "run").err
    done = cli("evaluate", "a", "b", "--config", "s.toml", "--out", "run", "--no-baselines")
    result = restdx.load_run("run")
    assert result.cohort.labels.tolist() == [*first.labels, *second.labels]
    assert result.cohort.ids[::40] == ["a/sim-0001", "b/sim-0001"]
    assert result.cohort.named_sites == ["a/site1", "a/site2", "b"]
    assert "study" in result.cohort.confounds
    assert "b: the other studies" in done.out
    assert "Not used by inspect: seeds" in cli("inspect", "a", "b", "--config", "s.toml").err
    (tmp_path / "s.toml").write_text("[studies.bb]\npositive = 1\n")
    assert "options for the study bb" in cli("inspect", "a", "b", "--config", "s.toml").err
    assert "twice" in cli("inspect", "a", "a/cohort.tsv").err


def test_others_help_a_small_study_unless_their_effect_is_the_opposite():
    whole = small_cohort(120, effect=0.35, sites=1)
    mine, others = whole[:24], whole[24:]
    reversed_others = with_columns(others, diagnosis=np.take(others.classes, 1 - others.labels))
    helped, hurt = (
        run("auto", restdx.pool({"mine": mine, "others": each}), cv="kfold", folds=3, seeds=1).studies.iloc[0]
        for each in (others, reversed_others)
    )
    assert helped["people"] == 24
    assert helped["from_others"] > 0.8 > 0.2 > hurt["from_others"]
    assert helped["gain"] == pytest.approx(helped["together"] - helped["alone"])
    assert hurt["gain"] < min(0, helped["gain"])


def test_someone_in_two_studies_is_in_the_analysis_once():
    whole = small_cohort()
    again = with_series(whole[18:], lambda at, values: values.round(2)[2:])
    result = run("auto", restdx.pool({"a": whole[:20], "b": again}))
    assert list(result.cohort.exclusions["participant_id"]) == ["a/sim-0019", "a/sim-0020"]


def test_series_join_matrices_and_unlike_studies_are_refused():
    first, other = small_cohort(), small_cohort(30, seed=1)
    matrices = restdx.Cohort.from_arrays(
        None, other.labels, matrices={"first": list(map(correlation_matrix, other.scans()))}
    )
    with pytest.raises(InputError, match="share no atlas"):
        restdx.pool({"a": first, "b": matrices})
    named = replace(matrices, stores={"first": replace(matrices.stores["first"], atlas=first.atlas("first"))})
    assert not restdx.pool({"a": first, "b": named}).has_series()
    with pytest.raises(InputError, match="Only a of a, b has diagnoses"):
        restdx.pool({"a": first, "b": replace(other, people=pd.DataFrame({"participant_id": other.ids}))})
