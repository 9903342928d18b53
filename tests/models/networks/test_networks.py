"""The papers' networks against their plain forms, and each of their variants."""

import numpy as np
import pytest
import torch
from helpers import quick, run, small_cohort, with_columns, with_series
from hypothesis import given
from hypothesis import strategies as st
from reference import hwstcl, knowmdd
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist, pdist
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import restdx
from restdx import InputError
from restdx.atlases import Atlas, known_atlas
from restdx.models import training
from restdx.models.networks import ops
from restdx.models.networks.knowmdd.walks import Walker, seed_regions
from restdx.models.registry import MODELS
from restdx.models.stopping import LEAST_GAIN
from restdx.models.structure import schedule_of
from restdx.papers.knowmdd import ABLATIONS
from restdx.targets import TwoClasses

NETWORKS = [name for name in MODELS if schedule_of(restdx.make_model(name))]


def untrained(model, cohort):
    model._prepare(cohort, model._begin(cohort, cohort.labels))
    torch.manual_seed(0)
    inputs = [each.double() for each in training.gather(model._inputs(cohort), np.arange(5))]
    return model._build().double(), inputs, torch.tensor(cohort.labels[:5]).double()


def assert_same(network, ours, theirs):
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(sum(terms), list(network.parameters())) for terms in (ours, theirs)]
    assert all(gradient.abs().max() > 0 for gradient in gradients[1])
    torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-7)


def with_a_dead_region(cohort):
    return with_series(cohort, lambda _, values: values * (np.arange(values.shape[1]) != 3))


@pytest.mark.parametrize("plain", [hwstcl.edge_list_losses, hwstcl.dense_losses])
@pytest.mark.parametrize("settings", [{}, {"spatial_gin": False}, {"joint_graph": False}, {"windows": 3, "tau": 0.7}])
def test_hwstcl_equals_its_plain_form_in_values_and_gradients(plain, settings):
    model = restdx.HWSTCL(dropout=0, **settings)
    network, inputs, y = untrained(model, with_a_dead_region(small_cohort()))
    Z, classification, contrastive = plain(model, network, *inputs, y)
    torch.testing.assert_close(network.encode(inputs[0], network.adjacency(inputs[1]))[0], Z)
    torch.testing.assert_close(network.pretraining_loss(*inputs), contrastive)
    ours = list(network.losses("training", inputs, y, TwoClasses().loss).values())
    assert_same(network, ours, [classification, model.lambda_hw * contrastive])


def test_a_window_receives_only_from_earlier_ones():
    network, (X, strengths), _ = untrained(restdx.HWSTCL(), small_cohort())
    changed = X.clone()
    changed[:, 4] += 1
    before, after = (network.eval().encode(each, network.adjacency(strengths))[0] for each in (X, changed))
    assert (before != after).any(dim=(0, 2, 3)).tolist() == [False] * 4 + [True] * 4


HWSTCL_VARIANTS = [
    *({name: False} for name in ("distance_prior", "spatial_gin", "joint_graph", "pretrain")),
    *({"features": name} for name in ("psd", "raw", "correlation", "mean")),
    *({"head": name} for name in ("mlp", "cheb-mlp", "cheb-lstm", "cheb-tcn", "cheb-rnn")),
    *({name: False} for name in ("centre", "batch_norm")),
    *({"pooling": "mean"}, {"states": "last"}, {"normalise": True}, {"skip": True}, {"region_vectors": 1}),
]
KNOWMDD_VARIANTS = [
    *ABLATIONS.values(),
    *({"activations": False}, {"batch_norm": False}, {"region_readout": True}, {"features": "partial"}),
    *({"scaling": name} for name in ("none", "standard")),
]


@pytest.mark.parametrize(
    ("name", "settings"),
    [*(("hwstcl", each) for each in HWSTCL_VARIANTS), *(("knowmdd", each) for each in KNOWMDD_VARIANTS)],
    ids=str,
)
def test_each_variant_trains_on_mixed_scans_and_is_another_model(name, settings):
    cohort = with_a_dead_region(small_cohort(24, sites=3))
    assert cohort.people["tr"].nunique() > 1
    assert cohort.people["frames"].nunique() > 1
    usual, variant = (
        quick(name, 1, **each).fit(cohort, cohort.labels).decision_function(cohort) for each in ({}, settings)
    )
    assert np.isfinite(variant).all()
    assert not np.allclose(usual, variant)


def test_hwstcls_spectra_keep_a_regions_amplitude_and_not_the_scanners_gain():
    plain = with_series(small_cohort(), lambda _, values: values)
    louder = with_series(plain, lambda _, values: 7 * values * np.where(np.arange(values.shape[1]) == 0, 2, 1))
    before, after = (untrained(restdx.HWSTCL(), each)[1][0] for each in (plain, louder))
    assert float((after - before)[:, :, 0].median()) == pytest.approx(np.log(2), abs=0.01)
    assert float((after - before)[:, :, 1:].abs().median()) < 0.01


def test_hwstcl_names_both_ways_on_without_coordinates():
    cohort = restdx.Cohort.from_arrays({"own": [s.values for s in small_cohort().scans()]}, small_cohort().labels, tr=2)
    with pytest.raises(InputError, match=r"--regions own=FILE.*distance_prior=false"):
        restdx.HWSTCL().fit(cohort, cohort.labels)


def test_knowmdd_equals_its_plain_form_in_values_and_gradients():
    model = restdx.KnowMDD(dropout=0, edge_p=0.2)
    network, inputs, y = untrained(model, small_cohort())
    torch.manual_seed(1)
    ours = list(network.losses("training", inputs, y, TwoClasses().loss).values())
    torch.manual_seed(1)
    _, classification, contrastive = knowmdd.edge_list_losses(model, network, *inputs, y)
    assert_same(network, ours, [classification, model.contrastive_weight * contrastive])


def test_each_positive_pair_is_one_person(monkeypatch):
    cohort, model, batches = small_cohort(), quick("knowmdd", holdout=0), []
    gather = training.gather
    monkeypatch.setattr(training, "gather", lambda *arguments: batches.append(gather(*arguments)) or batches[-1])
    model.fit(cohort, cohort.labels)
    everyone = [each[:] for each in model._inputs(cohort)[:2]]
    for batch in batches:
        first, second = (
            [np.abs(table - row.numpy()).sum(axis=(1, 2)).argmin() for row in rows]
            for table, rows in zip(everyone, batch, strict=False)
        )
        assert first == second != sorted(first)
    views = torch.randn(6, 32)
    assert model._network.nce(views, views) < model._network.nce(views, views.roll(1, 0)) - 1


@given(st.integers(0, 1000), st.floats(0, 0.6), st.integers(1, 8))
def test_walks_start_at_the_seeds_follow_edges_and_stop_only_at_dead_ends(seed, density, length):
    rng = np.random.default_rng(seed)
    graph = np.triu(rng.random((15, 15)) < density, 1)
    graph |= graph.T
    walks = Walker(graph, np.array([0, 7]), length).walk(4, rng)
    assert (walks[:, :, 0] == [0, 7]).all()
    for walk in walks.reshape(-1, length):
        for step in range(1, length):
            free = set(np.flatnonzero(graph[walk[step - 1]])) - set(walk[:step])
            assert walk[step] in (free or {walk[step - 1]})


def test_steps_are_uniform_over_neighbours():
    graph = ~np.eye(5, dtype=bool)
    steps = Walker(graph, np.array([0]), 2).walk(4000, np.random.default_rng(0))[:, 0, 1]
    assert np.allclose(np.bincount(steps)[1:] / 4000, 0.25, atol=0.03)


def test_the_default_seeds_are_the_default_networks_core_and_others_can_be_named():
    aal = known_atlas("aal116")
    named = {aal.names[at].rsplit("_", 1)[0] for at in seed_regions(aal, ["dmn_core"])}
    assert named == {"Frontal_Sup_Medial", "Cingulum_Post", "Precuneus", "Angular"}
    assert [aal.names[at] for at in seed_regions(aal, ["amygdala"])] == ["Amygdala_L", "Amygdala_R"]
    assert len(seed_regions(aal, ["visual"])) == 14
    with pytest.raises(InputError, match="--regions own=FILE"):
        seed_regions(Atlas.numbered("own", 9), ["dmn_core"])


def test_knowmdd_trains_with_no_edges_and_batches_of_one():
    cohort = small_cohort()[:13]
    model = quick("knowmdd", edge_p=0, holdout=0, batch_size=1).fit(cohort, cohort.labels)
    assert not any(graph.any() for graph in model.graphs_.values())
    assert np.isfinite(model.decision_function(cohort)).all()


def test_knowmdd_uses_the_covariates_that_it_can_and_never_a_clinical_one():
    cohort = small_cohort()
    gappy = with_columns(cohort, age=cohort.people["age"].mask(np.arange(40) % 5 == 0), education=np.nan, hamd=1.0)
    model = quick("knowmdd").fit(gappy, cohort.labels)
    assert model.details_["covariates used"] == "age, sex"
    assert np.isfinite(model.decision_function(gappy)).all()
    with pytest.raises(InputError, match="gives the diagnosis away"):
        quick("knowmdd", covariates="hamd").fit(gappy, cohort.labels)


def test_knowmdd_says_that_it_needs_two_atlases():
    cohort = restdx.simulate(8, atlases=["aal116"])
    with pytest.raises(InputError, match="two different atlases"):
        restdx.KnowMDD().fit(cohort, cohort.labels)


@pytest.mark.parametrize("name", ["hwstcl", "knowmdd", "brainnetcnn", "braingnn", "gae", "stgcn", "multi-gcn"])
def test_each_stage_runs_under_bfloat16_autocast_with_nearly_the_same_losses(name):
    model = quick(name, dropout=0)
    network, inputs, y = untrained(model, small_cohort())
    network, inputs, y = network.float(), [each.float() for each in inputs], y.float()
    for stage in model._stages():
        torch.manual_seed(1)
        exact = network.losses(stage.name, inputs, y, TwoClasses().loss)
        torch.manual_seed(1)
        with torch.autocast("cpu", torch.bfloat16):
            rounded = network.losses(stage.name, inputs, y, TwoClasses().loss)
        torch.testing.assert_close(rounded, exact, rtol=0.05, atol=0.01, check_dtype=False)
        sum(rounded.values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("name", ["hwstcl", "knowmdd"])
def test_help_explains_every_setting(name):
    model = quick(name)
    assert [setting for setting in model.get_params() if f" {setting}: " not in model.__doc__] == []


@pytest.mark.parametrize("name", ["hwstcl", "knowmdd", "multi-gcn"])
@pytest.mark.parametrize("average", [True, False])
def test_a_network_stops_and_keeps_the_epoch_that_held_out_people_chose(name, average):
    cohort = small_cohort(60, effect=0)
    model = quick(name, 60, patience=6, holdout=0.3, precision="float32", average=average).fit(cohort, cohort.labels)
    losses = [each.losses["held-out"] for each in model.training_.history if "held-out" in each.losses]
    chosen = model.training_.chosen_epoch
    assert len(losses) < 60
    if average:
        assert chosen == len(losses)
    else:
        assert chosen < len(losses)
        assert losses[chosen - 1] <= min(losses) + LEAST_GAIN
    stopped_there = clone(model).set_params(epochs=chosen, patience=0).fit(cohort, cohort.labels)
    assert stopped_there.training_.chosen_epoch is None
    np.testing.assert_array_equal(model.decision_function(cohort), stopped_there.decision_function(cohort))


def test_the_kept_weights_are_the_epochs_average_in_which_later_ones_count_more():
    cohort = small_cohort()

    def weights(epochs, average):
        model = quick("multi-gcn", epochs, holdout=0, average=average)
        return model.fit(cohort, cohort.labels).weights_["head.0.weight"]

    expected = np.average([weights(epochs, False) for epochs in (1, 2, 3)], axis=0, weights=[1, 2, 3])
    np.testing.assert_allclose(weights(3, True), expected, atol=1e-6)


def test_a_wrapper_passes_on_its_models_parts():
    model = restdx.Harmonised(quick("knowmdd-plus", features="pearson"), regress="age")
    assert set(run({"wrapped": model}, small_cohort()).parts("wrapped")) == {"the network", "the edge path"}


def test_the_precision_is_recorded_and_scores_are_in_float32():
    cohort = small_cohort()
    fits = [quick("hwstcl", precision=each).fit(cohort, cohort.labels) for each in ("float32", "bfloat16")]
    assert [fit.training_.precision for fit in fits] == ["float32", "bfloat16"]
    exact, rounded = (training.logits(fit._network, fit._inputs(cohort)) for fit in fits)
    assert (exact != rounded).any()
    assert (torch.tensor(rounded).bfloat16().double().numpy() != rounded).any()


def test_a_plus_models_report_gives_the_networks_own_auc(tmp_path):
    result = run(
        {"plus": quick("knowmdd-plus"), "alone": quick("knowmdd-plus", edge_path=False)}, small_cohort(80), out=tmp_path
    )
    assert result.parts("plus")["the network"] == pytest.approx(result.interval("alone"))
    assert not result.parts("alone")
    page = (tmp_path / "report.html").read_text()
    assert "AUC of the network alone" in page
    assert "an epoch chosen by early stopping" in page


@pytest.mark.parametrize("name", ["hwstcl", "hwstcl-plus", "knowmdd", "knowmdd-plus"])
def test_the_network_alone_learns_a_planted_effect_whose_regions_are_scattered(name):
    cohort, rng = small_cohort(120, effect=0), np.random.default_rng(0)
    places = cohort.atlas("first").coordinates
    scattered = [0]
    while len(scattered) < 6:
        scattered.append(int(cdist(places, places[scattered]).min(axis=1).argmax()))
    assert pdist(places[scattered]).min() > 50

    def planted(person, values):
        source = gaussian_filter1d(np.random.default_rng(person).standard_normal(len(values)), 1.5)
        values[:, scattered] += 1.5 * cohort.labels[person] * (source / source.std())[:, None]
        return values

    cohort, train = with_series(cohort, planted), rng.permutation(120) < 80
    model = quick(name, 30, edge_path=False).fit(cohort[train], cohort.labels[train])
    assert roc_auc_score(cohort.labels[~train], model.decision_function(cohort[~train])) > 0.85


def test_dropout_drops_its_share_and_keeps_the_mean():
    mask = ops.dropout_mask(torch.empty(200, 500), 0.2)
    assert float((mask == 0).float().mean()) == pytest.approx(0.2, abs=0.01)
    assert float(mask.mean()) == pytest.approx(1, abs=0.01)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("name", NETWORKS)
def test_cuda_training_follows_the_cpu(name):
    cohort = small_cohort()
    cpu, cuda = (quick(name, 1, device=each, dropout=0).fit(cohort, cohort.labels) for each in ("cpu", "cuda"))
    assert cuda.training_.history[-1].losses == pytest.approx(cpu.training_.history[-1].losses, rel=0.2, abs=0.05)
    assert np.isfinite(cuda.decision_function(cohort)).all()
