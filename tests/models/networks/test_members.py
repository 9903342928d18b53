"""Members, views and plateaus: the training that all networks share."""

import numpy as np
import pytest
import torch
from helpers import quick, small_cohort, train
from hypothesis import given
from hypothesis import strategies as st

import restdx
from restdx.features.connectivity import correlation_matrix
from restdx.models import training
from restdx.models.mixup import mixed
from restdx.models.networks.ops import recurrent
from restdx.models.splits import hold_outs
from restdx.models.stopping import BestEpoch
from restdx.models.views import rotated
from restdx.papers.design import PUBLISHED_TRAINING, Arm, Schedule
from restdx.targets import TwoClasses


@given(st.floats(0, 0.999))
def test_a_view_has_the_scans_own_frames_in_order_of_time(turn):
    scan = small_cohort().scans()[0]
    view = rotated(scan, turn)
    assert np.allclose(correlation_matrix(view), correlation_matrix(scan), atol=1e-5)
    assert np.allclose(view.times, scan.times)
    assert (view.values[0] == scan.values[int(turn * len(scan))]).all()


@given(st.integers(0, 1000), st.integers(1, 9))
def test_members_hold_out_different_people_and_part_no_group(seed, count):
    cohort = small_cohort(60).linking([(at, at + 1) for at in range(0, 20, 2)])
    masks = hold_outs(cohort, cohort.labels, 0.15, seed, count)
    assert min(count, 5) <= len(masks) <= count
    assert np.sum(masks, axis=0).max() == 1
    assert not any(set(cohort.groups[held]) & set(cohort.groups[~held]) for held in masks)


@pytest.mark.parametrize(("views", "epochs_differ"), [(0, False), (2, True)])
def test_windows_are_drawn_anew_in_each_epoch(monkeypatch, views, epochs_differ):
    seen, gather = [], training.gather
    monkeypatch.setattr(training, "gather", lambda inputs, *rest: seen.append(inputs[0][:1]) or gather(inputs, *rest))
    cohort = small_cohort()
    quick("stagcn", views=views, holdout=0, batch_size=40).fit(cohort, cohort.labels)
    assert (not np.array_equal(*seen)) == epochs_differ


def test_an_answer_is_the_members_mean_and_the_same_alone_and_from_a_file(tmp_path):
    cohort = small_cohort(60)
    model = train(quick("hwstcl", 1, members=3, views=2), cohort[:56], allow_confounded=True)
    model.save(tmp_path / "model")
    network, new = model.estimator, cohort[56:]
    assert network.details_["people held out"] == 24
    scores = network.decision_function(new)
    members = [member.decision_function(new) for member in network._members()]
    assert scores == pytest.approx(
        network.calibration_(
            np.mean([(members[0] - network.calibration_.intercept) / network.calibration_.slope, *members[1:]], axis=0)
        )
    )
    assert restdx.load_model(tmp_path / "model").estimator.decision_function(new.alone(2)) == pytest.approx(scores[2])
    found = restdx.explain(model, cohort, folds=0, progress=False)["first"]
    own = [member.importance(cohort)["first"].regions for member in network._members()]
    assert found.importance.regions == pytest.approx(np.mean(own, axis=0))
    assert (found.regions["sd_between_members"] > 0).all()


def test_the_papers_training_is_one_member_with_fixed_windows():
    assert (PUBLISHED_TRAINING["members"], PUBLISHED_TRAINING["views"]) == (1, 0)


def test_patience_starts_once_the_network_has_left_its_plateau():
    assert BestEpoch(patience=2, epoch=1, plateau=9).last == 11
    cohort = small_cohort(60, effect=0)
    stuck = quick("multi-gcn", 8, patience=1, learning_rate=1e-9).fit(cohort, cohort.labels)
    assert len(stuck.training_.history) == 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_recurrent_layer_stays_in_float32_on_a_gpu():
    layer, sequence = torch.nn.GRU(4, 4).cuda(), torch.ones(3, 2, 4).cuda().bfloat16()
    with torch.autocast("cuda", torch.bfloat16):
        assert recurrent(layer, sequence)[0].dtype == torch.float32


@given(st.integers(0, 1000), st.integers(1, 9))
def test_mixup_weighs_the_labels_as_it_blends_the_people(seed, people):
    torch.manual_seed(seed)
    y, outputs, loss = (torch.rand(people) > 0.5).float(), torch.randn(people), TwoClasses().loss
    (blended_labels, blended_scans), blended_loss = mixed([y, y[:, None, None].expand(-1, 2, 3)], loss)
    assert (blended_labels - y).abs().max() <= 0.5
    assert torch.allclose(blended_scans[:, 1, 2], blended_labels)
    assert torch.allclose(blended_loss(outputs, y), loss(outputs, blended_labels), atol=1e-5)


def test_hwstcl_says_when_it_trains_with_mixup_and_the_papers_training_has_none():
    cohort = small_cohort()
    blended, plain = (quick("hwstcl", 1, mixup=mixup).fit(cohort, cohort.labels) for mixup in (True, False))
    assert not np.allclose(blended.decision_function(cohort), plain.decision_function(cohort))
    assert ["mixup" in " ".join(model.describe()) for model in (blended, plain)] == [True, False]
    assert not Schedule().model(Arm("", "hwstcl")).mixup


def test_hwstcl_starts_with_a_regions_own_features_not_drowned_by_its_neighbours():
    cohort = restdx.simulate(12, atlases=["aal116"])

    def own_share(model):
        """How much of what a region's features do to the embeddings is done to its own."""
        model._begin(cohort, cohort.labels)
        model._prepare(cohort, cohort.labels)
        torch.manual_seed(0)
        network = model._build().requires_grad_(False)
        X, strengths = training.gather(model._inputs(cohort), np.arange(4))
        A, regions = network.adjacency(strengths), np.arange(0, 116, 12)
        before, shares = network.encode(X, A)[0], []
        for region in regions:
            moved = X.clone()
            moved[:, :, region] += 0.1
            change = (network.encode(moved, A)[0] - before).square().sum(dim=(0, 1, 3))
            shares.append(change[region] / change.sum())
        return np.mean(shares)

    own, papers = (own_share(each) for each in (restdx.make_model("hwstcl"), Schedule().model(Arm("", "hwstcl"))))
    assert own > 0.5 > 0.1 > papers
