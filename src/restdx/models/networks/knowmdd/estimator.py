"""KnowMDD as a whole: its settings, and what it learns before the network trains."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field

from restdx.arrays import Array
from restdx.atlases import advice_to_derive, known_atlas
from restdx.cohort import Cohort
from restdx.cohort.roles import DEMOGRAPHICS
from restdx.errors import InputError, first_few
from restdx.features.connectivity import correlation_with, fisher_z, fisher_z_edges, from_upper, welch_test
from restdx.features.precision import USUAL_WINDOW, precision_matrix
from restdx.models import training
from restdx.models.base import Importance, Tags
from restdx.models.covariates import Covariates
from restdx.models.linear.auto import filled_window
from restdx.models.mixins import EncodesColumns
from restdx.models.network import Members, NetworkModel
from restdx.models.networks.knowmdd.network import AtlasGraph, Design, KnowMDDNetwork, View
from restdx.models.networks.knowmdd.walks import CORE, Walker, check_seed_regions, seed_regions
from restdx.models.networks.scaling import RowScale
from restdx.models.settings import Count, CountOrZero, Names, NonNegative, Positive
from restdx.models.training import Inputs
from restdx.targets import ALL_KINDS

PREFERRED_ATLASES = ("ho112", "ho111", "cc200", "aal116")
WALKS_FOR_PREDICTION = 2000
ATTENDED_SHARE = 0.2  # of the regions, which the paper shows


def usual_walk_length(atlases: Iterable[str]) -> int:
    """The paper's walk length for a pair of atlases (section 4.6)."""
    return 3 if set(atlases) == {"aal116", "cc200"} else 6


@dataclass(repr=False, eq=False, kw_only=True)
class KnowMDD(NetworkModel, EncodesColumns):
    """Knowledge-guided cross contrastive learning; by default over Harvard-Oxford and Craddock.

    Args:
        atlases: The two atlases to contrast; by default Harvard-Oxford and Craddock, where the cohort has them.
        covariates: Columns of the table that join each region's features, where the cohort has them.
        seeds: The seed regions, where walks start: "dmn_core", or any networks or parts of region names.
        walk_length: Regions in each walk; by default 6, or 3 for AAL with Craddock.
        edge_p: A connection is in the graph if Welch's p between the training groups is under this.
        attention: Whether each atlas also has an attention view; the contrastive loss needs it.
        walks: Whether to pool over the regions that the walks cover, or over all regions.
        activations: Whether Eq. 1, 5 and 7 each end in an activation, as in the paper. Without, the only one is
            between the two graph convolutions.
        batch_norm: Whether the pooled views are batch-normalised.
        features: A region's row: "pearson" (Fisher z), or "partial" (what `auto` uses).
        scaling: Whether the rows are divided by their spread among the training people ("spread"), first lose those
            people's mean too ("standard"), or are left as they are ("none").
        region_readout: Whether each region's features also reach the subgraph view by weights of their own.
        contrastive_weight: The weight of the cross-atlas contrastive loss; 0 turns it off.
        temperature: What the contrastive loss divides cosines by; lower is sharper.
        epochs: The most passes over the training people, with their labels.
        patience: How many steps to wait for a lower held-out loss; 0 runs every epoch and keeps the last.
        average: Whether the weights that are scored and kept are the average over the epochs so far.
        batch_size: People in each training step.
        learning_rate: The optimiser's step size.
        weight_decay: The optimiser's penalty on large weights.
        dropout: The share of the first graph convolution's output dropped in training.
        holdout: The share of the training people kept back to choose the epoch and calibrate; 0 turns that off.
        members: How many networks are averaged, each with other people held out.
        views: How many rotations of a scan its score is the mean of; only partial features differ between them.
        edge_path: Whether to wrap it in `EdgePath`, which adds a ridge path from each connection.
        device: Where to train: "cpu", "cuda", or "auto" for CUDA if there is a device.
        precision: What training's products are in: "float32", "bfloat16", or "auto" for bfloat16 if the device has it.
        random_state: The seed of everything random in a fit.
    """

    atlases: Names = ()
    covariates: Names = DEMOGRAPHICS
    seeds: Names = (CORE,)
    walk_length: Annotated[int, Field(ge=1, le=100)] | None = None
    edge_p: Annotated[float, Field(ge=0, le=1)] = 0.05
    attention: bool = True
    walks: bool = True
    activations: bool = True
    batch_norm: bool = True
    features: Literal["pearson", "partial"] = "pearson"
    scaling: Literal["none", "spread", "standard"] = "spread"
    region_readout: bool = False
    contrastive_weight: NonNegative = 0.25
    temperature: Positive = 0.6
    epochs: Count = 250
    patience: CountOrZero = 70
    members: Members = 4

    learned: ClassVar[Mapping[str, Any]] = {
        "covariates_": Covariates,
        "walk_length_": int,
        "t_values_": dict[str, Array],
        "graphs_": dict[str, Array],
        "seeds_": dict[str, Array],
        "pooling_": dict[str, Array],
        "window_": int | None,
        "scales_": dict[str, RowScale],
    }

    def describe(self) -> list[str]:
        used = f", given {', '.join(self.covariates_.names)}" if self.covariates_.names else ""
        return [f"the KnowMDD two-atlas graph network{used}"]

    def atlases_in(self, cohort: Cohort) -> list[str]:
        usual = [name for name in PREFERRED_ATLASES if name in cohort.atlases]
        if {"ho111", "ho112"} < set(usual):
            usual.remove("ho111")
        chosen = list(dict.fromkeys(self.atlases)) or list(dict.fromkeys([*usual, *cohort.atlases]))[:2]
        if len(chosen) != 2:
            raise InputError(
                f"KnowMDD contrasts two different atlases, and was given {first_few(chosen)}. Give each person's "
                "series in two (two series_<atlas> columns, or `restdx extract --atlas ho112,cc200`) and, of more, "
                "pick with --set knowmdd.atlases=ho112,cc200. On one atlas, use auto, tangent or hwstcl."
                + advice_to_derive(known_atlas("ho112" if "cc200" in chosen else "cc200"), cohort.atlases.values())
            )
        return chosen

    @property
    def tags(self) -> Tags:
        return replace(super().tags, targets=ALL_KINDS)

    def columns_used(self) -> dict[str, list[str]]:
        return self.covariates_.levels

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        if self.walks:
            check_seed_regions([cohort.atlas(name) for name in self.atlases_in(cohort)], self.seeds)

    def _prepare(self, cohort: Cohort, y: Array) -> None:
        self.covariates_ = Covariates.fit(cohort.people, self.covariates, y)
        self.walk_length_ = self.walk_length or usual_walk_length(self.regions_)
        self.t_values_: dict[str, Array] = {}
        self.graphs_: dict[str, Array] = {}
        self.seeds_: dict[str, Array] = {}
        self.pooling_: dict[str, Array] = {}
        for name, regions in self.regions_.items():
            self._learn_graph(cohort, y, name)
            self.pooling_[name] = np.full(len(regions), 1 / len(regions))
            if self.walks:
                self.seeds_[name] = seed_regions(cohort.atlas(name), self.seeds)
                walker, rng = self._walker(name), np.random.default_rng(self.random_state)
                batches = [walker.pooling(100, rng).mean(axis=0) for _ in range(WALKS_FOR_PREDICTION // 100)]
                self.pooling_[name] = np.mean(batches, axis=0)
        self._learn_scale(cohort)

    def _learn_graph(self, cohort: Cohort, strata: Array, atlas: str) -> None:
        """Of several classes, a connection may differ between any pair, at a p that allows for their number."""
        edges = cohort.features(fisher_z_edges, atlas)
        sides = [contrast.sides_of(strata) for contrast in self.target_.contrasts]
        t, p = np.stack([welch_test(edges[higher], edges[lower]) for lower, higher in sides], axis=-1)
        self.t_values_[atlas] = self.target_.as_scores(t.astype(np.float32))
        self.graphs_[atlas] = from_upper(p.min(axis=1) < self.edge_p / len(sides))

    def _learn_scale(self, cohort: Cohort) -> None:
        self.window_ = filled_window(cohort, self.regions_) if self.features == "partial" else None
        self.scales_: dict[str, RowScale] = {}
        if self.scaling != "none":
            for name, rows in zip(self.regions_, self._inputs(cohort), strict=False):
                self.scales_[name] = RowScale.fit(rows, centre=self.scaling == "standard")

    def _walker(self, name: str) -> Walker:
        return Walker(self.graphs_[name], self.seeds_[name], self.walk_length_)

    def _inputs(self, cohort: Cohort) -> Inputs:
        if self.features == "partial":
            rows = [
                cohort.features(precision_matrix, name, window=self.window_ or USUAL_WINDOW) for name in self.regions_
            ]
        else:
            rows = [cohort.features(fisher_z, name) for name in self.regions_]
        return [*rows, self.covariates_.transform(cohort.people)]

    def _build(self) -> KnowMDDNetwork:
        graphs = [
            AtlasGraph(
                self.graphs_[name],
                self._walker(name) if self.walks else None,
                self.pooling_[name],
                self.scales_.get(name, RowScale()),
            )
            for name in self.regions_
        ]
        design = Design(*(getattr(self, name) for name in Design._fields))
        return KnowMDDNetwork(graphs, len(self.covariates_.mean), design, self.target_.outputs)

    def _edge_inputs(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.regions_)}

    def _details(self) -> dict[str, Any]:
        edges = {f"edges in {name}": int(graph.sum()) // 2 for name, graph in self.graphs_.items()}
        return {"covariates used": ", ".join(self.covariates_.names) or "none", **edges}

    def _own_importance(self, cohort: Cohort) -> dict[str, Importance]:
        """Section 4.7: the training groups' differences, and the attention that each region receives.

        Attention goes to the regions that vary most, whatever the labels. So what a region gets beyond an even share
        counts as far as it follows the logit.
        """
        return self._importance(cohort, cohort.target.score(self._scores(self._network, cohort, self.batch_size)))

    def _own_published_importance(self, cohort: Cohort) -> dict[str, Importance]:
        return self._importance(cohort, None) if self.attention else {}

    def _importance(self, cohort: Cohort, logits: Array | None) -> dict[str, Importance]:
        network, inputs = self._network, self._inputs(cohort)
        assert isinstance(network, KnowMDDNetwork)
        (contrast,) = cohort.target.contrasts
        result, (lower, higher) = {}, contrast.sides
        for name, view, fc in zip(self.regions_, network.views, inputs, strict=False):
            assert isinstance(view, View)
            regions, method = self.pooling_[name], "the region's weight in the pooled subgraph"
            if view.attention:
                batches = np.array_split(np.arange(len(cohort)), math.ceil(len(cohort) / 32))
                received = [view.attention.received(view.scaled(*training.gather([fc], people))) for people in batches]
                shares = torch.cat(received)[:, 0].numpy() * len(regions)
                regions = shares.mean(axis=0)
                method = "mean attention that the region receives, where 1 is an even share"
                if logits is not None:
                    regions = 1 + (regions - 1).clip(0) * correlation_with(logits, shares) ** 2
                    method += ", and any more counts by its squared correlation with the logit"
            edges, shown = from_upper(contrast.score(self.t_values_[name])), round(ATTENDED_SHARE * len(regions))
            result[name] = Importance(edges, regions, f"Welch's t, {higher} against {lower} in training", method, shown)
        return result
