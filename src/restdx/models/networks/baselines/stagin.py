"""STAGIN with its squeeze-excitation readout (Kim, Ye and Kim 2021). Shapes: B people, T windows, N regions."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from restdx.cohort import Cohort
from restdx.features.windows import window_links, window_series
from restdx.models.networks.baselines.layers import Batch, Density, NormOverNodes, WindowedNetwork, dense
from restdx.models.networks.ops import for_products, recurrent
from restdx.models.settings import Count, Fraction, NonNegative, Width
from restdx.models.training import Inputs, Network, Stage

LAYERS, ORTHOGONALITY = 4, 1e-5


class Layer(nn.Module):
    """A GIN layer, a gated mean over regions, and attention between windows, which ends in a logit."""

    def __init__(self, regions: int, width: int) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.mlp = nn.Sequential(dense(width, width), dense(width, width))
        self.gates = nn.Sequential(
            *(nn.Linear(width, width), NormOverNodes(width), nn.GELU()),
            *(nn.Linear(width, regions), nn.Sigmoid(), nn.Dropout(0.1)),
        )
        self.attention = nn.MultiheadAttention(width, 1, batch_first=True)
        self.feed = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(2 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.out = nn.Linear(width, 1)

    def readout(self, H: Tensor) -> Tensor:
        """Each window's vector, (B, T, width). `H` is (B, T, N, width)."""
        output: Tensor = (self.gates(H.mean(dim=2))[..., None] * H).mean(dim=2)
        return output

    def forward(self, H: Tensor, A: Tensor) -> tuple[Tensor, Tensor]:
        """The new node features, and this layer's logits (B,). `H` is (B, T, N, width), and `A` is (B, T, N, N)."""
        H = self.mlp(A @ H + self.epsilon * H)
        windows = self.readout(H)
        windows = self.first_norm(self.attention(windows, windows, windows, need_weights=False)[0])
        return H, self.out(self.second_norm(windows + self.feed(windows)).sum(dim=1))[:, 0]


def overlap(H: Tensor) -> Tensor:
    """How far the nodes' features are from orthogonal. `H` is (B, T, N, width)."""
    products = H @ H.mT
    scaled = products / products.amax(dim=-1, keepdim=True).clamp_min(1e-6)
    lengths: Tensor = torch.linalg.matrix_norm((scaled - torch.eye(H.shape[2]).to(scaled)).triu())
    return lengths.mean()


class STAGINNetwork(Network):
    """Nodes that know their region and the time, and layers whose logits add up.

    Its inputs are the windows' series (B, T, frames, N) and graphs (B, T, N, N).
    """

    def __init__(self, regions: int, model: "STAGIN") -> None:
        super().__init__()
        self.gru = nn.GRU(regions, model.width, batch_first=True)
        self.lift = nn.Linear(regions + model.width, model.width)
        # A region's code is one input among many, and the time code is the same in all its neighbours. From the usual
        # small start, a sum over those would hold little but the time code. So that starts at zero, and may grow.
        nn.init.normal_(self.lift.weight[:, :regions])
        nn.init.zeros_(self.lift.weight[:, regions:])
        nn.init.zeros_(self.lift.bias)
        self.layers = nn.ModuleList(Layer(regions, model.width) for _ in range(LAYERS))
        self.dropout = nn.Dropout(model.dropout)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        series, links = map(for_products, inputs)
        people, windows, _, regions = series.shape
        identity = torch.eye(regions).to(links)
        states = recurrent(self.gru, series.flatten(0, 1))[1].view(people, windows, 1, -1).expand(-1, -1, regions, -1)
        H = self.lift(torch.cat([identity.expand(people, windows, -1, -1), states], dim=-1))
        A, logits, overlaps = links + identity, [], []
        for layer in self.layers:
            H, own = layer(H, A)
            logits.append(self.dropout(own))
            if self.training:
                overlaps.append(overlap(H))
        return torch.stack(logits).sum(dim=0), ORTHOGONALITY * torch.stack(overlaps).sum() if overlaps else None


@dataclass(repr=False, eq=False, kw_only=True)
class STAGIN(WindowedNetwork):
    """STAGIN (Kim et al. 2021): GIN layers in each window, with attention to regions and to windows.

    Args:
        frames: The frames in a window. That is shortened until 95% of the training scans fill it.
        density: The share of each window's connections, the largest, that make its graph.
        width: The number of channels; the original has 128.
        epochs: The most passes over the training people, which the one cycle of the rate spans.
        batch_size: People in a step; the original has 3.
        weight_decay: The optimiser's decay.
        dropout: The share of the layers' logits dropped in training.
    """

    frames: Annotated[int, Field(ge=10, le=2000)] = 50
    density: Density = 0.3
    width: Width = 32
    epochs: Count = 30
    batch_size: Batch = 16
    weight_decay: NonNegative = 0.0
    dropout: Fraction = 0.5

    def describe(self) -> list[str]:
        return ["STAGIN (Kim et al. 2021)"]

    def _inputs(self, cohort: Cohort) -> Inputs:
        return [self._windowed(cohort, window_series), self._windowed(cohort, window_links, density=self.density)]

    def _build(self) -> Network:
        return STAGINNetwork(self._size, self)

    def _stages(self) -> list[Stage]:
        def one_cycle(epoch: int) -> float:
            return float(np.interp(epoch / self.epochs, [0, 0.2, 1], [0.5, 1, 0.0005]))

        return [Stage("training", self.epochs, self.learning_rate, self.weight_decay, rate=one_cycle)]
