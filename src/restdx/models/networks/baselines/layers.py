"""What the baseline networks share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import Rows
from restdx.features.connectivity import fisher_z, strongest
from restdx.models.base import Tags, first_atlas
from restdx.models.network import USUAL_VIEWS, NetworkModel, Views
from restdx.models.networks.ops import dropout_mask, normalised
from restdx.models.training import Inputs

WIDTH = 64
Batch = Annotated[int, Field(ge=3, le=100_000)]  # even batches then have two people, as batch normalisation needs
Density = Annotated[float, Field(gt=0, le=1)]


@dataclass(repr=False, eq=False, kw_only=True)
class OneAtlasNetwork(NetworkModel):
    """A network model of one atlas.

    The other settings are `NetworkModel`'s.

    Args:
        atlas: The atlas to use; by default aal116 if the cohort has it, else its first.
    """

    atlas: str | None = None

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return first_atlas(cohort, self.atlas)

    @property
    def _size(self) -> int:
        (regions,) = self.regions_.values()
        return len(regions)


def rows_and_graph(cohort: Cohort, atlas: str, density: float) -> Inputs:
    """Each region's Fisher-z row, and the graph of each person's strongest connections."""
    return [cohort.features(fisher_z, atlas), cohort.features(strongest, atlas, density=density)]


class GCN(nn.Module):
    """Two graph convolutions with a ReLU between."""

    def __init__(self, features: int, out: int = WIDTH) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features, WIDTH), nn.Linear(WIDTH, out)

    def forward(self, X: Tensor, P: Tensor) -> Tensor:
        """Each region's new features, (..., regions, out).

        `X` is (..., regions, features), and `P` is (..., regions, regions).
        """
        H = torch.relu(P @ self.first(X))
        output: Tensor = P @ self.second(H)
        return output


def mean_and_max(H: Tensor) -> Tensor:
    """The mean and the maximum over nodes, joined: (..., 2 * features). `H` is (..., nodes, features)."""
    return torch.cat([H.mean(dim=-2), H.max(dim=-2).values], dim=-1)


def classifier(width: int, dropout: float) -> nn.Module:
    """A dense network of one hidden layer, from (people, width) to logits (people,)."""
    return nn.Sequential(nn.Linear(width, WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(WIDTH, 1), nn.Flatten(0))


@dataclass(repr=False, eq=False, kw_only=True)
class WindowedNetwork(OneAtlasNetwork):
    """A network model of evenly spaced windows in one atlas.

    Args:
        windows: How many windows cover a scan. They overlap as much as they must.
        frames: The frames in a window. That is shortened until 95% of the training scans fill it.
    """

    windows: Annotated[int, Field(ge=1, le=256)] = 4
    frames: Annotated[int, Field(ge=10, le=2000)] = 100
    views: Views = USUAL_VIEWS

    learned: ClassVar[Mapping[str, Any]] = {"frames_": int}

    @property
    def tags(self) -> Tags:
        return replace(super().tags, needs_series=True)

    def _prepare(self, cohort: Cohort, y: Array) -> None:
        lengths = [len(scan) for scan in cohort.scans(*self.regions_)]
        self.frames_ = min(self.frames, int(np.quantile(lengths, 0.05)))

    def _windowed(self, cohort: Cohort, function: Callable[..., Array], **settings: Any) -> Rows:
        (name,) = self.regions_
        return cohort.features(function, name, windows=self.windows, frames=self.frames_, **settings)

    def _details(self) -> dict[str, Any]:
        return {"frames in a window": self.frames_}


class Dropout(nn.Dropout):
    """torch's dropout with cheaper draws, for large tensors."""

    def forward(self, input: Tensor) -> Tensor:
        """The input, thinned while training."""
        return input * dropout_mask(input, self.p) if self.training and self.p else input


class NormOverNodes(nn.BatchNorm1d):
    """Batch normalisation of the last axis, over all the others."""

    def forward(self, input: Tensor) -> Tensor:
        """The normalised input. `input` is (..., channels)."""
        return super().forward(input.flatten(0, -2)).view(input.shape)


def dense(features: int, out: int) -> nn.Sequential:
    """Linear, batch normalisation and ReLU, on the last axis."""
    return nn.Sequential(nn.Linear(features, out), NormOverNodes(out), nn.ReLU())


class SpectralConv(nn.Module):
    """X W0 + L X W1 + b, with L the normalised Laplacian of one graph that all people share.

    `graph` is (regions, regions).
    """

    laplacian: Tensor

    def __init__(self, graph: Array, features: int, out: int) -> None:
        super().__init__()
        laplacian = torch.eye(len(graph)) - normalised(torch.tensor(graph).float())
        self.register_buffer("laplacian", laplacian, persistent=False)
        self.own, self.across = nn.Linear(features, out), nn.Linear(features, out, bias=False)

    def forward(self, X: Tensor) -> Tensor:
        """The new features, (people, regions, out). `X` is (people, regions, features)."""
        output: Tensor = self.own(X) + self.laplacian.expand(len(X), -1, -1) @ self.across(X)
        return output


def class_weights(y: Tensor, patients: float) -> Tensor:
    """Each person's weight: twice the other class's share, so that both classes count alike."""
    return 2 * torch.where(y == 1, 1 - patients, patients)


def decaying(factor: float) -> Callable[[int], float]:
    """A stage's `rate` that shrinks with each epoch."""
    return lambda epoch: factor**epoch


# Adam as adversarial networks use it, with a short memory.
NIMBLE_ADAM = partial(torch.optim.Adam, betas=(0.5, 0.9))
