"""The baselines' own layers against plain forms of their equations, and the loop's several optimisers."""

from itertools import product

import numpy as np
import pytest
import torch
from helpers import quick, small_cohort, with_series, write_small
from torch.nn.functional import kl_div, layer_norm, triplet_margin_loss
from torch.testing import assert_close

import restdx
from restdx.models import training
from restdx.models.catalogue import listing
from restdx.models.networks.baselines import (
    adversarial,
    bnt,
    esta,
    gnnma,
    ibgnn,
    layers,
    mmtgcn,
    msstan,
    stagcn,
    stagin,
    temporal_bcgcn,
)
from restdx.models.registry import MODELS
from restdx.models.settings import settings_of
from restdx.targets import TwoClasses

N = 7
BASELINES = [name for name in MODELS if ".baselines." in type(restdx.make_model(name)).__module__]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def graph():
    links = (torch.rand(N, N) < 0.4).triu(1)
    links[0] = False  # a region without neighbours
    return (links | links.T).float()


def built(name, **settings):
    cohort, model = small_cohort(), quick(name, **settings)
    model._prepare(cohort, model._begin(cohort, cohort.labels))
    *inputs, y = training.gather([*model._inputs(cohort), cohort.labels], np.arange(0, 40, 5) + np.arange(8) % 2)
    return model, model._build(), inputs, y


def test_ibgnn_sums_a_message_for_each_edge():
    layer, X, edges = ibgnn.MessageLayer(5, 3), torch.randn(N, 5), graph() + torch.eye(N)
    weights, h, expected = edges * torch.rand(N, N), layer.project(X), torch.zeros(N, 3)
    for i, j in edges.nonzero():
        expected[i] += layer.message(torch.cat([h[i], h[j], weights[i, j, None]]))
    assert_close(layer(X[None], edges[None], weights[None])[0], expected / N + layer.bias)


def test_ibgnns_mask_is_learned_only_when_asked_and_for_a_frozen_network():
    cohort = small_cohort()
    plain, masked = (quick("ibgnn", mask=each).fit(cohort, cohort.labels) for each in (False, True))
    assert (plain.weights_["mask.0"] == 1).all()
    assert not plain.weights_["is_masked"]
    assert masked.weights_["mask.0"].std() > 0
    assert masked.weights_["is_masked"]
    assert [each.stage for each in masked.training_.history] == ["training"] * 2 + ["mask"] + ["training"] * 2


def test_gnnmas_first_attention_is_the_truncated_svd_of_the_plain_one():
    layer, X, Z = gnnma.ModularLayer(N, 3), torch.randn(1, N, N), torch.randn(1, N, N)
    P = layer.to_p(X[0])
    U, S, V = torch.linalg.svd(layer.to_u(Z[0]) @ (P @ P.T).softmax(dim=1).T)
    A = layer.attention(X, Z)
    assert_close(A[0], U[:, :3] * S[:3] @ V[:3], atol=1e-4, rtol=0)
    assert not A.requires_grad


def test_stagcns_steps():
    spatial, X, A = stagcn.SpatialStep(N, 5, 8).eval(), torch.randn(1, 3, N, 5), graph().expand(1, 3, N, N)
    spatial.gain.data.normal_()
    scaled, H = torch.diag(1 + spatial.gain[:, 0]) @ X, spatial(X, A)
    assert_close(H, ((A @ scaled @ spatial.neighbours.weight.T + spatial.own(scaled)) / (1 + 1e-5) ** 0.5).relu())
    temporal, tokens = stagcn.TemporalStep(N, stagcn.STAGCN()).eval(), H[0].flatten(1)
    Q, K, V = (each.chunk(8, dim=1) for each in temporal.to_qkv(tokens).chunk(3, dim=1))
    heads = [(q @ k.T / N**0.5).softmax(dim=1) @ v for q, k, v in zip(Q, K, V, strict=True)]
    nodes = layer_norm(tokens + torch.cat(heads, dim=1), [8 * N]).view(3, N, 8)
    assert_close(temporal(H)[0], layer_norm(nodes + temporal.feed(nodes), [8]))


def test_estas_eigenvectors_have_torchs_gradient_and_a_finite_one_where_eigenvalues_repeat():
    root = torch.randn(2, N, N, dtype=torch.float64, requires_grad=True)
    ours, theirs = esta.leading_eigenvectors(root + root.mT, 3), torch.linalg.eigh(root + root.mT)[1][..., -3:]
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(each.abs().sum(), root) for each in (ours, theirs)), atol=1e-4, rtol=1e-4)
    flat = torch.ones(1, N, N, requires_grad=True)
    assert torch.autograd.grad(esta.leading_eigenvectors(flat, 3).abs().sum(), flat)[0].isfinite().all()


def test_estas_graph_scores_each_pair():
    branch, E = esta.Branch(N, 5, 4, esta.ESTA()).eval(), torch.randn(1, N, 4)
    pairs = [1.0 if i == j else branch.score((E[:, i] - E[:, j]).abs()).item() for i, j in product(range(N), repeat=2)]
    assert_close(branch.graph(E)[0], torch.tensor(pairs).view(N, N))


def test_temporal_bcgcn_weights_each_connection_in_each_window():
    layer, x, c = temporal_bcgcn.EdgeWeightedLayer(2, N).eval(), torch.randn(2, N), torch.randn(2, N, N)
    h = layer(x[None], c[None])[0] * (1 + 1e-5) ** 0.5
    for t, i in product(range(2), range(N)):
        assert_close(h[t, i], sum(layer.edges[t, i, j] * c[t, i, j] * x[t, j] for j in range(N)) + x[t, i])
    _, network, _, _ = built("temporal-bcgcn")
    across = small_cohort().atlas("first").coordinates[:, 0]
    assert [(set(across[regions] < 0), count) for regions, count in network.sides] == [({True}, 7), ({False}, 3)]


def test_msstan_adds_its_graph_to_the_logits_and_has_the_focal_loss():
    block, X, A = msstan.SpatialBlock(N, 0), torch.randn(N, N), graph()
    weights = (block.query(X) @ block.key(X).T / N**0.5).exp() * A.exp()
    y = weights / weights.sum(dim=1, keepdim=True) @ block.value(X)
    y = block.feed(y + layer_norm(y, [N]))
    assert_close(block(X, A), y + layer_norm(y, [N]))
    _, network, inputs, labels = built("msstan", dropout=0)
    right = (1 - labels - network(*inputs)[0].sigmoid()).abs()
    assert_close(network.losses("training", inputs, labels, None)["focal"], -((1 - right) ** 2 * right.log()).mean())


def test_the_spectral_convolution():
    A, X = graph(), torch.randn(2, N, 5)
    layer, scale = layers.SpectralConv(A.bool().numpy(), 5, 3), torch.diag(A.sum(dim=1).clamp_min(1) ** -0.5)
    L = torch.eye(N) - scale @ A @ scale
    assert_close(layer(X), X @ layer.own.weight.T + L @ X @ layer.across.weight.T + layer.own.bias)


def test_mrmr_passes_over_a_copy_of_what_it_has():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    strong, weak, noise = (size * y + rng.standard_normal(200) for size in (2, 1, 0))
    edges = np.column_stack([noise, strong, strong + 0.3 * rng.standard_normal(200), weak])
    assert adversarial.mrmr(edges, y, 2) == [1, 3]


def test_the_gradient_penalty_of_a_linear_critic_is_its_weights_distance_from_unit_length():
    _, network, (real,), y = built("wgan-gp")
    network.critic = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(real[0].numel(), 1))
    assert_close(network.gradient_penalty(real, network.generator(y)), (network.critic[1].weight.norm() - 1) ** 2)


def test_a_generator_forges_connectivity_and_full_size_is_the_originals():
    _, network, (real,), y = built("gc-gan")
    fake = network.generator(y)
    assert fake.shape == real.shape
    assert torch.allclose(fake, fake.mT)
    assert not fake.diagonal(dim1=1, dim2=2).any()
    cohort, model = restdx.simulate(8, atlases=["ho112"]), quick("gc-gan", full_size=True, edges=5)
    model._prepare(cohort, model._begin(cohort, cohort.labels))
    with torch.device("meta"):
        weights = sum(each.numel() for each in adversarial.Discriminator(model, 4).parameters())
    assert round(weights / 1e6) == 206


@pytest.mark.parametrize("name", ["ssgan", "wgan-gp", "gc-gan", "ibgnn"])
def test_a_player_moves_its_own_weights_and_no_others(name):
    model, network, inputs, y = built(name, **({"mask": True} if name == "ibgnn" else {}))
    arrays, players = [each.numpy() for each in inputs], 0
    for stage in model._stages():
        for player in stage.players:
            before, alone = (
                {key: each.clone() for key, each in network.named_parameters()},
                stage._replace(players=(player,)),
            )
            next(training.train(network, arrays.copy, y.numpy(), TwoClasses().loss, alone, 8, "float32"))
            moved = {key.split(".")[0] for key, each in network.named_parameters() if not each.equal(before[key])}
            assert moved == {player.name}
            players += 1
    assert players


def test_mmtgcns_losses_are_the_triplet_loss_and_the_divergence_between_atlases():
    _, network, inputs, y = built("mmtgcn", dropout=0)
    triplets = [(a, p, n) for a, p, n in product(range(8), repeat=3) if a != p and y[a] == y[p] != y[n]]
    views = [embedder(X)[torch.tensor(triplets).T] for embedder, X in zip(network.embedders, inputs, strict=True)]
    first, second = ((-(view[1:] - view[0]).norm(dim=-1).T).log_softmax(dim=1) for view in views)
    mutual = sum(kl_div(a, b, reduction="batchmean", log_target=True) for a, b in ((first, second), (second, first)))
    expected = {
        "triplet": sum(triplet_margin_loss(*view, margin=mmtgcn.MARGIN) for view in views) / 2,
        "mutual": mutual / 4,
    }
    assert_close(network.losses("training", inputs, y, None), expected, atol=1e-4, rtol=1e-4)


def test_lee2024_averages_the_probabilities_of_each_atlas_and_of_both_together():
    _, network, inputs, _ = built("lee2024")
    first, second, both = inputs
    assert_close(both[:, : first.shape[1], : first.shape[1]], first, atol=1e-4, rtol=0)
    assert both.shape[1] == first.shape[1] + second.shape[1]
    assert_close(network(*inputs)[0].sigmoid(), network.by_view(inputs).sigmoid().mean(dim=1))


def test_bnts_clusters():
    readout, H = bnt.ClusterReadout(N, 8), torch.randn(1, N, 8)
    assert_close(readout.centres @ readout.centres.T, torch.eye(8))
    expected = sum(torch.outer((readout.centres @ node).square().softmax(dim=0), node) for node in readout.encode(H)[0])
    assert_close(readout(H)[0], expected)


def test_stagins_readout_and_penalty():
    layer, H = stagin.Layer(N, 4).eval(), torch.rand(1, 1, N, 4)
    nodes = H[0, 0]
    assert_close(layer.readout(H)[0, 0], layer.gates(nodes.mean(dim=0)[None])[0] @ nodes / N)
    products = nodes @ nodes.T
    terms = [(products[i, j] / products[i].max() - float(i == j)) ** 2 for i in range(N) for j in range(i, N)]
    assert_close(stagin.overlap(H), sum(terms).sqrt())


@pytest.mark.parametrize("name", BASELINES)
def test_it_trains_in_bfloat16_on_five_regions_without_coordinates_and_scans_of_any_length(name):
    cohort = with_series(small_cohort(12), lambda at, values: values[: 30 + 9 * at])
    series = [scan.values[:, :5] * (np.arange(5) > 0) for scan in cohort.scans()]
    cohort = restdx.Cohort.from_arrays({"own": series}, cohort.labels, tr=[0.7, 3] * 6)
    model = quick(name, 1, precision="bfloat16").fit(cohort[2:], cohort.labels[2:])
    assert np.isfinite(model.decision_function(cohort)).all()


@pytest.mark.parametrize("name", MODELS)
def test_each_listed_setting_is_explained_and_can_be_typed_back(name):
    settings = listing(name).settings
    assert all(each.meaning for each in settings)
    typed = restdx.make_model(name, **{each.name: each.default for each in settings})
    assert settings_of(typed) == settings_of(restdx.make_model(name))


def test_the_models_command(cli):
    assert all(f"\n{name} (" in f"\n{cli('models').out}" for name in ("auto", "gc-gan", "mgrl"))
    assert "full_size=false: Whether" in cli("models", "gc-gan").out
    assert "Did you mean" in cli("models", "gcgan").err


def test_a_model_of_confounds_is_trained_and_scores_a_cohort_or_one_person(tmp_path, cli):
    write_small(tmp_path / "data")
    options = ["--model", "demographics", "--allow-confounded", "--out", tmp_path / "model"]
    assert cli("train", tmp_path / "data", *options).code == 0
    assert cli("predict", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "all.csv").code == 0
    given = [word for each in ("age=30", "sex=F", "education=12") for word in ("--covariate", each)]
    file = next((tmp_path / "data").glob("*.npy"))
    one = cli("predict", tmp_path / "model", file, "--out", tmp_path / "one.csv", "--report", tmp_path / "page", *given)
    assert "probability of" in one.out
