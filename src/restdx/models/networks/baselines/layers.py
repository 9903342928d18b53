"""What the baseline networks share."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from restdx.cohort import Cohort
from restdx.features.connectivity import fisher_z, strongest
from restdx.models.base import first_atlas
from restdx.models.network import NetworkModel
from restdx.models.training import Inputs

WIDTH = 64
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
    """Each region's Fisher-z row, and the graph of each person's strongest connections.

    Args:
        cohort: The people.
        atlas: The atlas's name.
        density: The share of the connections that the graph keeps.
    """
    return [cohort.features(fisher_z, atlas), cohort.features(strongest, atlas, density=density)]


class GCN(nn.Module):
    """Two graph convolutions with a ReLU between.

    Args:
        features: The number of features that a region comes in with.
        out: The number of features that it goes out with.
    """

    def __init__(self, features: int, out: int = WIDTH) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features, WIDTH), nn.Linear(WIDTH, out)

    def forward(self, X: Tensor, P: Tensor) -> Tensor:
        """Each region's new features, (..., regions, out).

        Args:
            X: Node features, (..., regions, features).
            P: The propagation matrix, (..., regions, regions).
        """
        H = torch.relu(P @ self.first(X))
        output: Tensor = P @ self.second(H)
        return output


def mean_and_max(H: Tensor) -> Tensor:
    """The mean and the maximum over nodes, joined: (..., 2 * features).

    Args:
        H: Node features, (..., nodes, features).
    """
    return torch.cat([H.mean(dim=-2), H.max(dim=-2).values], dim=-1)


def classifier(width: int, dropout: float) -> nn.Module:
    """A dense network of one hidden layer, from (people, width) to logits (people,).

    Args:
        width: The length of each person's vector.
        dropout: The share of the hidden units dropped in training.
    """
    return nn.Sequential(nn.Linear(width, WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(WIDTH, 1), nn.Flatten(0))
