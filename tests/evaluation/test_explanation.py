"""Explanations find what the simulator planted, and lose it when the labels are shuffled."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick, small_cohort, write_small

import restdx
from restdx.evaluation.explanation import explanation_of
from restdx.models.wrappers.base import expanded
from restdx.simulator import planted_regions


@pytest.fixture(scope="module")
def cohort():
    return restdx.simulate(80, atlases=["aal116", "ho112"])


def explained(model, cohort, shuffled):
    """The findings in AAL, and the planted regions' names. The shuffle leaves no trace of the diagnosis."""
    y = np.arange(len(cohort))[np.argsort(np.argsort(cohort.labels, kind="stable"))] % 2 if shuffled else cohort.labels
    atlas = cohort.atlas("aal116")
    found = explanation_of(atlas, cohort.target, expanded(model).fit(cohort, y).importance(cohort)["aal116"])
    return found, [atlas.names[at] for at in planted_regions(atlas)]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("name", ["auto", "tangent", "hwstcl-plus", "knowmdd-plus"])
def test_the_planted_connections(cohort, name, shuffled):
    found, planted = explained(quick(name, 1), cohort, shuffled)
    hits = found.connections[["region_a", "region_b"]].isin(planted).all(axis=1).sum()
    assert hits <= 2 if shuffled else hits == 15


@pytest.mark.parametrize("shuffled", [False, True])
def test_hwstcls_saliency(cohort, shuffled):
    found, planted = explained(
        restdx.HWSTCL(pretrain_epochs=1, epochs=8, holdout=0, views=0, learning_rate=1e-4), cohort, shuffled
    )
    hits = found.regions["region"].isin(planted).sum()
    assert len(found.regions) == 10
    assert hits <= 3 if shuffled else hits >= 8


@pytest.mark.parametrize("shuffled", [False, True])
def test_knowmdds_attention_and_group_differences(cohort, shuffled):
    found, planted = explained(restdx.KnowMDD(epochs=50, holdout=0), cohort, shuffled)
    attention = found.importance.regions[planted_regions(found.atlas)].mean()
    edges = found.connections[["region_a", "region_b"]].isin(planted).all(axis=1).sum()
    if shuffled:
        assert attention < 1.1
        assert not found.regions_stand_out
        assert edges <= 2
    else:
        assert len(found.regions) == 23
        assert found.regions["region"].isin(planted).sum() >= 15
        assert attention > 1.2
        assert found.regions_stand_out
        assert edges == 15


def test_hwstcl_finds_the_planted_effect_in_new_people():
    from sklearn.metrics import roc_auc_score

    cohort = restdx.simulate(140, seed=1, atlases=["aal116"])
    train = np.arange(140) % 3 > 0
    model = restdx.HWSTCL(pretrain_epochs=1, epochs=10).fit(cohort[train], cohort.labels[train])
    assert roc_auc_score(cohort.labels[~train], model.decision_function(cohort[~train])) > 0.85


def test_the_command_writes_a_table_beside_each_figure_with_stability(tmp_path, cli):
    write_small(tmp_path / "data")
    restdx.train(restdx.Tangent(atlases="first"), small_cohort(), folds=2, jobs=1).save(tmp_path / "model")
    assert cli("explain", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "out", "--jobs", 1).code == 0
    for name in ("chord", "connections", "regions"):
        assert all((tmp_path / f"out/first_{name}.{kind}").stat().st_size for kind in ("csv", "svg", "pdf"))
    regions, networks = (pd.read_csv(tmp_path / f"out/first_{name}.csv") for name in ("regions", "networks"))
    assert regions["stability"][0] == 1
    assert networks["regions"].sum() == len(small_cohort().atlas("first"))


def test_directions_are_in_words_few_people_are_warned_of_and_regions_can_be_named(tmp_path, cli):
    write_small(tmp_path / "data")
    unnamed = restdx.load_cohort(tmp_path / "data")
    restdx.train(restdx.Tangent(atlases="first"), unnamed, folds=2, jobs=1).save(tmp_path / "model")
    options = ["--out", tmp_path / "out", "--folds", 0, "--regions", f"first={tmp_path / 'data/first.tsv'}"]
    assert cli("explain", tmp_path / "model", tmp_path / "data", *options).code == 0
    top = pd.read_csv(tmp_path / "out/first_connections.csv").iloc[0]
    assert top["direction"] == "stronger in patients"
    assert top["region_a"] in small_cohort().atlas("first").names
    assert "40 people are too few" in (tmp_path / "out/report.html").read_text()
