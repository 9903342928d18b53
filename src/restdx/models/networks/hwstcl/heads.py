"""HWSTCL's diagnostic heads (section III-D and Table IV)."""

from typing import Literal

import torch
from torch import Tensor, nn

from restdx.models.networks.ops import normalised, recurrent

HeadName = Literal["cheb-gru", "cheb-lstm", "cheb-rnn", "cheb-tcn", "cheb-mlp", "mlp"]
Pooling = Literal["mean", "flatten"]
States = Literal["mean", "last"]
RECURRENT = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}


class ChebLayer(nn.Module):
    """ChebNet with K = 2: orders 0 and 1 of the scaled Laplacian, which is -D^-1/2 A D^-1/2."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.neighbours = nn.Linear(width, width, bias=False)

    def forward(self, Z: Tensor, A: Tensor) -> Tensor:
        """The refined embeddings, (B, T, N, C). `Z` is (B, T, N, C), and `A` is (B, T, N, N)."""
        return torch.relu(self.own(Z) - self.neighbours(normalised(A) @ Z))


class Head(nn.Module):
    """Pools each window to a vector, then the windows to one logit a person."""

    def __init__(
        self,
        name: HeadName,
        pooling: Pooling,
        batch_norm: bool,
        states: States,
        regions: int,
        hidden: int,
        embedding: int,
        dropout: float,
        outputs: int = 1,
    ) -> None:
        super().__init__()
        self.pooling, self.states = pooling, states
        self.cheb = ChebLayer(hidden) if name.startswith("cheb") else None
        width = hidden * (regions if pooling == "flatten" else 1)
        self.norm = nn.BatchNorm1d(width, affine=False) if batch_norm else nn.Identity()
        self.embed = nn.Sequential(nn.Linear(width, embedding), nn.ReLU(), nn.Dropout(dropout))
        self.kind = name.removeprefix("cheb-")
        self.over_time: nn.Module
        if self.kind in RECURRENT:
            self.over_time = RECURRENT[self.kind](embedding, embedding, batch_first=True, bidirectional=True)
        elif self.kind == "tcn":
            convolutions = [nn.Conv1d(embedding, embedding, 3, padding=step, dilation=step) for step in (1, 2)]
            self.over_time = nn.Sequential(convolutions[0], nn.ReLU(), convolutions[1], nn.ReLU())
        else:
            self.over_time = nn.Sequential(nn.Linear(embedding, embedding), nn.ReLU())
        self.out = nn.Linear(embedding * (2 if self.kind in RECURRENT else 1), outputs)

    def forward(self, Z: Tensor, A: Tensor) -> Tensor:
        """The logits, (B,) or (B, classes). `Z` is (B, T, N, C), and `A` is (B, T, N, N)."""
        h = self.cheb(Z, A) if self.cheb else Z
        pooled = h.mean(dim=2) if self.pooling == "mean" else h.flatten(2)
        windows = self.embed(self.norm(pooled.flatten(0, 1)).view_as(pooled))
        if self.kind in RECURRENT:
            outputs = recurrent(self.over_time, windows)[0]
            forwards, backwards = outputs.chunk(2, dim=-1)
            last = torch.cat([forwards[:, -1], backwards[:, 0]], dim=-1)
            person = outputs.mean(dim=1) if self.states == "mean" else last
        elif self.kind == "tcn":
            person = self.over_time(windows.mT).mean(dim=-1)
        else:
            person = self.over_time(windows.mean(dim=1))
        logits: Tensor = self.out(person).squeeze(1)
        return logits
