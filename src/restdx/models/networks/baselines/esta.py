"""ESTA (Lee, Kang, Maeng and Suk 2024). Shapes: B scans, N regions, F frames. An item is a region or a frame."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from restdx.cohort import Cohort
from restdx.features.windows import window_series
from restdx.models.networks.baselines.layers import WindowedNetwork, dense
from restdx.models.networks.ops import recurrent
from restdx.models.settings import Count, NonNegative, Width
from restdx.models.training import Inputs, Network

EIGENVECTORS, SUMMARY = 15, 32


def leading_eigenvectors(graph: Tensor, count: int) -> Tensor:
    """The eigenvectors of the largest eigenvalues, (B, items, count).

    torch's own gradient divides by the gaps between eigenvalues, which two dead regions make zero. This has the same
    gradient wherever a gap is not tiny.

    `graph` is (B, items, items).
    """
    values, vectors = torch.linalg.eigh(graph.detach())
    leading = vectors[..., -count:]
    gaps = values[:, None, -count:] - values[:, :, None]
    # Zero in value, this is the eigenvectors' first-order change with the graph.
    change = vectors.mT @ ((graph - graph.detach()) @ leading) * gaps / (gaps.square() + 1e-6)
    output: Tensor = leading + vectors @ change
    return output


class Branch(nn.Module):
    """A learned graph of the items, whose eigenvectors weight copies of the input."""

    def __init__(self, items: int, values: int, embedding: int, model: "ESTA") -> None:
        super().__init__()
        self.count = min(EIGENVECTORS, items)
        self.score = nn.Sequential(dense(embedding, model.width), nn.Linear(model.width, 1), nn.Sigmoid())
        self.summarise = nn.Linear(self.count * values, SUMMARY)
        self.rectify = model.rectify
        self.over_items = nn.Linear(items, 1)

    def graph(self, E: Tensor) -> Tensor:
        """Each pair's score, with 1 on the diagonal, (B, items, items). `E` is (B, items, embedding)."""
        first, second = torch.triu_indices(E.shape[1], E.shape[1], 1, device=E.device)
        scores = self.score((E.index_select(1, first) - E.index_select(1, second)).abs())[..., 0]
        graph = self.over_items.weight.new_zeros(len(E), E.shape[1], E.shape[1])
        graph[:, first, second] = scores.to(graph)
        return graph + graph.mT + torch.eye(E.shape[1]).to(graph)

    def forward(self, X: Tensor, E: Tensor) -> Tensor:
        """The branch's summary, (B, 32). `X` is (B, items, values), and `E` is (B, items, embedding)."""
        graph = self.graph(E)
        with torch.autocast(X.device.type, enabled=False):
            weights = leading_eigenvectors(graph, self.count).abs()
        copies = (weights[..., None] * (X.abs() if self.rectify else X)[:, :, None]).flatten(2)
        output: Tensor = self.over_items(self.summarise(copies).mT)[..., 0]
        return output


class ESTANetwork(Network):
    """A branch over regions and a branch over frames, on series (B, windows, F, N)."""

    def __init__(self, regions: int, model: "ESTA") -> None:
        super().__init__()
        frames, width = model.frames_, model.width
        self.embed_regions = dense(frames, width // 2)
        self.embed_frames = nn.Sequential(dense(regions, width), dense(width, width))
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attention = nn.MultiheadAttention(width, 1, dropout=0.1, batch_first=True)
        self.feed = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(2 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.spatial, self.temporal = Branch(regions, frames, width // 2, model), Branch(frames, regions, width, model)
        self.head = nn.Sequential(nn.Linear(SUMMARY, 128), nn.Dropout(model.dropout), nn.Linear(128, 1))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, None]:
        (windows,) = inputs
        if self.training:  # Shown the same frames in every epoch, it learns them by heart.
            windows = windows[torch.arange(len(windows)), torch.randint(windows.shape[1], (len(windows),))][:, None]
        X = windows.flatten(0, 1)
        states = recurrent(self.lstm, self.embed_frames(X))[0]
        states = self.first_norm(self.attention(states, states, states, need_weights=False)[0])
        states = self.second_norm(states + self.feed(states))
        summary = self.spatial(X.mT, self.embed_regions(X.mT)) + self.temporal(X, states)
        return self.head(summary).view(windows.shape[:2]).mean(dim=1), None


@dataclass(repr=False, eq=False, kw_only=True)
class ESTA(WindowedNetwork):
    """ESTA (Lee et al. 2024): attention to regions and to frames, from the eigenvectors of learned graphs.

    Args:
        windows: How many cover a scan. Training draws one, and scoring averages all. The original has 1.
        frames: The frames in a window; the original has 176.
        width: The width of the frames' embedding and of the layer that scores pairs; the original has 128.
        rectify: Whether the eigenvectors weight the signal's size. The original, made for tasks, weights the signal,
            and its head is linear in that, whose sign means nothing at rest.
        batch_size: People in a step.
        weight_decay: The optimiser's decay.
    """

    windows: Annotated[int, Field(ge=1, le=256)] = 6
    frames: Annotated[int, Field(ge=10, le=2000)] = 64
    width: Annotated[Width, Field(ge=2)] = 32
    rectify: bool = True
    batch_size: Count = 8
    weight_decay: NonNegative = 5e-6

    def memory_needed(self, cohort: Cohort) -> int:
        (name,) = self.atlases_in(cohort)
        pairs = len(cohort.atlas(name)) ** 2 + self.frames**2
        return super().memory_needed(cohort) + 20 * self.batch_size * self.windows * self.width * pairs

    def describe(self) -> list[str]:
        return ["ESTA (Lee et al. 2024)"]

    def _inputs(self, cohort: Cohort) -> Inputs:
        return [self._windowed(cohort, window_series)]

    def _build(self) -> Network:
        return ESTANetwork(self._size, self)
