"""HWSTCL as a whole: its settings, its inputs (Eq. 1-7) and its two training stages (Eq. 16-18)."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.features import spectra
from restdx.features.connectivity import correlation_with, distance_prior, from_upper, upper, window_strengths
from restdx.models import training
from restdx.models.base import Importance, Tags, first_atlas
from restdx.models.network import USUAL_VIEWS, Members, NetworkModel, Views
from restdx.models.networks.hwstcl.encoder import Encoder, HawkesKernel
from restdx.models.networks.hwstcl.heads import Head, HeadName, Pooling, States
from restdx.models.networks.hwstcl.loss import hawkes_contrastive_loss
from restdx.models.networks.ops import for_products, normalised
from restdx.models.settings import Count, CountOrZero, Fraction, NonNegative, Positive, Width
from restdx.models.training import Inputs, Network, Stage
from restdx.targets import ALL_KINDS

SHORTEST_WINDOW = 7
Layers = Annotated[int, Field(ge=1, le=16)]


@dataclass(repr=False, eq=False, kw_only=True)
class HWSTCL(NetworkModel):
    """Hawkes-weighted spatio-temporal contrastive learning. The defaults keep the paper's equations.

    Args:
        atlas: The atlas to use; by default aal116 if the cohort has it, else its first.
        windows: How many windows a scan is cut into; each needs 7 frames or more.
        tau: The weakest connection kept, where a window's strengths run from 0 to 1.
        features: A region's features in a window: "fft" (log spectrum), "psd" (Welch's log power), "raw"
            (the series), "correlation" (its connectivity row) or "mean" (the series' mean).
        distance_prior: Whether to weight connections by the distance between regions; it needs coordinates.
        spatial_gin: Whether the spatial layers come before the joint ones.
        joint_graph: Whether the joint layers link each region to itself in earlier windows.
        pretrain: Whether to train on the contrastive loss alone first.
        amplitude: Whether spectra keep each region's amplitude relative to the others.
        centre: Whether each GIN layer subtracts the mean over regions from its sums.
        epsilon: Where each GIN layer's learned epsilon starts. A region counts 1 + epsilon times beside its neighbours.
        normalise: Whether the encoder scales each graph by its regions' degrees.
        neighbour_weight: What a normalised graph is then multiplied by.
        skip: Whether each GIN layer after the first adds its output to its input.
        region_vectors: The starting spread of a learned vector for each region, added after layer 1; 0 for none.
        spatial_layers: The number of GIN layers that work within a window.
        joint_layers: The number of GIN layers that work within and between windows.
        max_lag: How many windows back the links and the contrastive pairs reach.
        hidden: The number of channels in each GIN layer.
        embedding: The length of a window's vector in the head.
        head: The classifier: "cheb-gru", "cheb-lstm", "cheb-rnn", "cheb-tcn", "cheb-mlp" or "mlp".
        pooling: Whether the head averages a window's regions ("mean") or joins them ("flatten").
        batch_norm: Whether the head batch-normalises what it has pooled.
        states: Whether a recurrent head's outputs are averaged ("mean"), or its final states are taken ("last").
        lambda_neg: The weight of the contrastive term that pushes different regions apart.
        lambda_hw: The weight of the contrastive loss beside the classification loss.
        pretrain_epochs: Passes over the training people in pretraining.
        pretrain_learning_rate: The optimiser's step size in pretraining.
        pretrain_weight_decay: The optimiser's penalty on large weights in pretraining.
        epochs: The most passes over the training people, with their labels.
        patience: How many steps to wait for a lower held-out loss; 0 runs every epoch.
        average: Whether the weights that are scored and kept are the average over the epochs so far.
        batch_size: People in each training step.
        learning_rate: The optimiser's step size.
        weight_decay: The optimiser's penalty on large weights.
        dropout: The share of a window's vector dropped in training.
        holdout: The share of the training people kept back to choose the epoch and calibrate; 0 turns that off.
        members: How many networks are averaged, each with other people held out.
        views: Windows are drawn anew in each epoch, and a score is the mean over this many; 0 keeps them fixed.
        mixup: Whether training is on random blends of two people and of their labels.
        edge_path: Whether to wrap it in `EdgePath`, which adds a ridge path from each connection.
        device: Where to train: "cpu", "cuda", or "auto" for CUDA if there is a device.
        precision: What training's products are in: "float32", "bfloat16", or "auto" for bfloat16 if the device has it.
        random_state: The seed of everything random in a fit.
    """

    atlas: str | None = None
    windows: Annotated[int, Field(ge=2, le=256)] = 8
    tau: Fraction = 0.44
    features: Literal["fft", "psd", "raw", "correlation", "mean"] = "fft"
    distance_prior: bool = True
    spatial_gin: bool = True
    joint_graph: bool = True
    pretrain: bool = True
    amplitude: bool = True
    centre: bool = True
    epsilon: NonNegative = 15.0
    normalise: bool = False
    neighbour_weight: Positive = 1.0
    skip: bool = False
    region_vectors: NonNegative = 0.0
    spatial_layers: Layers = 2
    joint_layers: Layers = 3
    max_lag: Count = 3
    hidden: Width = 64
    embedding: Width = 256
    head: HeadName = "cheb-gru"
    pooling: Pooling = "flatten"
    batch_norm: bool = True
    states: States = "mean"
    lambda_neg: NonNegative = 0.2
    lambda_hw: NonNegative = 0.1
    pretrain_epochs: CountOrZero = 8
    pretrain_learning_rate: Positive = 9e-4
    pretrain_weight_decay: NonNegative = 6e-6
    epochs: Count = 120
    patience: CountOrZero = 220
    batch_size: Count = 16
    learning_rate: Positive = 2e-4
    weight_decay: NonNegative = 4e-5
    dropout: Fraction = 0.5
    members: Members = 2
    views: Views = USUAL_VIEWS
    mixup: bool = True

    learned: ClassVar[Mapping[str, Any]] = {
        "window_frames_": int,
        "frequencies_": list[float],
        "prior_": Array | None,
        "width_": int,
    }

    def describe(self) -> list[str]:
        mixup = ["trained with mixup (Zhang et al. 2018)"] if self.mixup else []
        return ["the HWSTCL spatio-temporal graph network", *mixup]

    @property
    def tags(self) -> Tags:
        return replace(
            super().tags,
            targets=ALL_KINDS,
            needs_series=True,
            fewest_frames=SHORTEST_WINDOW * self.windows,
            if_too_short=", or use fewer windows: --set hwstcl.windows=4",
        )

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return first_atlas(cohort, self.atlas)

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        (name,) = self.atlases_in(cohort)
        if self.distance_prior and not cohort.atlas(name).has_coordinates:
            raise InputError(
                f"HWSTCL's distance prior needs coordinates, and atlas {name!r} has none. Give a region table "
                f"(--regions {name}=FILE, with name, x, y, z), or --set hwstcl.distance_prior=false."
            )
        frames, tr = self._commonest_window(cohort, name)
        if self.features in ("fft", "psd") and not spectra.band_frequencies(frames, tr):
            raise InputError(
                f"A window of {frames} frames at TR {tr:g} s resolves no frequency in 0.01-0.1 Hz. "
                "Use fewer windows: --set hwstcl.windows=4."
            )

    def _commonest_window(self, cohort: Cohort, atlas: str) -> tuple[int, float]:
        counts = Counter((len(scan) // self.windows, scan.tr) for scan in cohort.scans(atlas))
        return max(sorted(counts), key=counts.__getitem__)

    def _prepare(self, cohort: Cohort, y: Array) -> None:
        (name,) = self.regions_
        self.window_frames_, tr = self._commonest_window(cohort, name)
        self.frequencies_ = list(spectra.band_frequencies(self.window_frames_, tr))
        self.prior_ = distance_prior(cohort.atlas(name).coordinates) if self.distance_prior else None
        self.width_ = self._inputs(cohort[:1])[0][:1].shape[-1]

    def _inputs(self, cohort: Cohort) -> Inputs:
        (name,) = self.regions_
        grid = {"frequencies": tuple(self.frequencies_), "amplitude": self.amplitude}
        choices: dict[str, tuple[Any, dict[str, Any]]] = {
            "fft": (spectra.log_spectrum, grid),
            "psd": (spectra.log_welch, grid),
            "raw": (spectra.raw_bold, {"frames": self.window_frames_}),
            "correlation": (spectra.correlation_rows, {}),
            "mean": (spectra.mean_bold, {}),
        }
        function, settings = choices[self.features]
        return [
            cohort.features(function, name, windows=self.windows, **settings),
            cohort.features(window_strengths, name, windows=self.windows),
        ]

    def _build(self) -> "HWSTCLNetwork":
        return HWSTCLNetwork(self)

    def _stages(self) -> list[Stage]:
        adamw = torch.optim.AdamW
        epochs = self.pretrain_epochs if self.pretrain else 0
        return [
            Stage("pretraining", epochs, self.pretrain_learning_rate, self.pretrain_weight_decay, adamw),
            Stage("training", self.epochs, self.learning_rate, self.weight_decay, adamw, mixup=self.mixup),
        ]

    def _edge_inputs(self) -> dict[str, int]:
        return dict.fromkeys(self.regions_, 1)

    def _details(self) -> dict[str, Any]:
        alpha, beta = np.logaddexp(0, self.weights_["kernel.raw"]).tolist()
        return {"alpha": alpha, "beta": beta, "node features": self.width_}

    def _own_importance(self, cohort: Cohort) -> dict[str, Importance]:
        """Section IV-F: gradient saliency of each connection, and its sum at each region.

        The gradient alone is largest at hubs, whatever the labels, so it is weighted by how closely the connection
        follows the logit.
        """
        gradient, following = self._saliency(cohort)
        method = "saliency: the size of the logit's gradient, times the connection's squared correlation with the logit"
        return self._summed_at_regions(
            gradient * following * np.abs(following), f"{method}, with that one's sign", True
        )

    def _own_published_importance(self, cohort: Cohort) -> dict[str, Importance]:
        return self._summed_at_regions(
            self._saliency(cohort)[0], "the size of the logit's gradient, as in the paper", False
        )

    def _summed_at_regions(self, edges: Array, method: str, signed: bool) -> dict[str, Importance]:
        (name,) = self.regions_
        summed = "sum of the saliency of the region's connections"
        return {name: Importance(edges, np.abs(edges).sum(axis=1), method, summed, signed=signed)}

    def _saliency(self, cohort: Cohort) -> tuple[Array, Array]:
        """Each connection's mean size of gradient, and its correlation with the logit."""
        (regions,) = self.regions_.values()
        network, inputs = self._network, self._inputs(cohort)
        assert isinstance(network, HWSTCLNetwork)
        slope, logits, connections = torch.zeros(len(regions), len(regions)), [], []
        for people in np.array_split(np.arange(len(cohort)), math.ceil(len(cohort) / 16)):
            X, strengths = training.gather(inputs, people)
            A = network.adjacency(strengths).requires_grad_()
            logit = cohort.target.score(self.target_.from_outputs(network.head(network.encode(X, A)[0], A)))
            (gradient,) = torch.autograd.grad(logit.sum(), A)
            slope += (gradient + gradient.mT).sum(dim=1).abs().sum(dim=0) / len(cohort)
            logits.append(logit.detach().numpy())
            connections.append(upper(A.detach().mean(dim=1).numpy()))
        return slope.numpy(), from_upper(correlation_with(np.concatenate(logits), np.concatenate(connections)))


class HWSTCLNetwork(Network):
    """HWSTCL's encoder and head, for B people, T windows and N regions.

    Its inputs are node features (B, T, N, width) and connection strengths (B, T, N, N).
    """

    prior: Tensor | None

    def __init__(self, model: HWSTCL) -> None:
        super().__init__()
        # threshold() drops what equals its bound, and Eq. 4 keeps it.
        self.below_tau = float(np.nextafter(np.float32(model.tau), -1))
        self.normalise, self.lambda_neg, self.lambda_hw = model.normalise, model.lambda_neg, model.lambda_hw
        self.neighbour_weight = model.neighbour_weight
        prior = None if model.prior_ is None else torch.tensor(model.prior_)
        self.register_buffer("prior", prior, persistent=False)
        self.kernel = HawkesKernel(model.windows, model.max_lag)
        spatial_layers = model.spatial_layers if model.spatial_gin else 0
        joint = [False] * spatial_layers + [model.joint_graph] * model.joint_layers
        (regions,) = model.regions_.values()
        vectors = model.region_vectors * torch.randn(len(regions), model.hidden) if model.region_vectors else None
        self.encoder = Encoder(model.width_, model.hidden, joint, model.centre, model.epsilon, model.skip, vectors)
        self.head = Head(
            model.head,
            model.pooling,
            model.batch_norm,
            model.states,
            len(regions),
            model.hidden,
            model.embedding,
            model.dropout,
            model.target_.outputs,
        )

    def adjacency(self, strengths: Tensor) -> Tensor:
        """Each window's graph, by Eq. 4 and 7.

        They are cheap, so a sweep over tau shares one set of strengths.

        `strengths` is (B, T, N, N).
        """
        A = torch.threshold(strengths, self.below_tau, 0)
        return for_products(A if self.prior is None else A.mul_(self.prior))

    def encode(self, X: Tensor, A: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings Z (B, T, N, hidden), and the Hawkes weights w (T, T).

        `X` is (B, T, N, width), and `A` is (B, T, N, N).
        """
        w = self.kernel()
        return self.encoder(X, self.neighbour_weight * normalised(A) if self.normalise else A, w), w

    def pretraining_loss(self, *inputs: Tensor) -> Tensor:
        """The contrastive loss of Eq. 16."""
        X, strengths = inputs
        return hawkes_contrastive_loss(*self.encode(X, self.adjacency(strengths)), self.lambda_neg)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        X, strengths = inputs
        A = self.adjacency(strengths)
        Z, w = self.encode(X, A)
        contrastive = self.lambda_hw * hawkes_contrastive_loss(Z, w, self.lambda_neg) if self.training else None
        return self.head(Z, A), contrastive
