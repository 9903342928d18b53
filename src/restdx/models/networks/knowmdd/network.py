"""KnowMDD's network. Shapes: B people, N regions, d covariates.

Linear maps that follow one another are multiplied first, and whatever follows the last nonlinearity is done
after pooling, on one vector a person.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mish, normalize

from restdx.arrays import Array
from restdx.models.networks.knowmdd.walks import Walker
from restdx.models.networks.ops import (
    Operation,
    SparseSymmetric,
    matmul,
    mish_dropout,
    product,
    seeded_generator,
    with_self_loops,
)
from restdx.models.training import Network

LIFTED, GCN_WIDTH, VIEW = 64, 128, 32


class AtlasGraph(NamedTuple):
    graph: Array  # (N, N) boolean
    walker: Walker | None  # none where all regions are pooled
    pooling: Array  # (N,) each region's mean weight over many walks


class _Received(Operation):
    """The mean over rows of softmax(Q K'), whose gradient is the same for every row."""

    @staticmethod
    def forward(ctx: Any, Q: Tensor, K: Tensor) -> Tensor:
        S = product(Q, K.mT.contiguous())
        torch.softmax(S, dim=-1, out=S)
        ctx.save_for_backward(Q, K, S)
        return product(S.new_full((1, S.shape[1]), 1 / S.shape[1]), S)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        Q, K, S = ctx.saved_tensors
        grad = grads[0] / S.shape[1]
        d_scores = (grad - product(S, grad.mT)).mul_(S)
        return product(d_scores, K), product(d_scores.mT, Q)


class Attention(nn.Module):
    """Eq. 2-4."""

    def __init__(self, regions: int) -> None:
        super().__init__()
        self.lift = nn.Linear(regions, LIFTED)
        self.query, self.key, self.value = (nn.Linear(LIFTED, VIEW, bias=False) for _ in range(3))

    def received(self, fc: Tensor) -> Tensor:
        """(B, 1, N): the attention that each region receives, averaged over the regions that give it."""
        to_query = self.query.weight / VIEW**0.5
        Q = matmul(fc, (to_query @ self.lift.weight).T) + to_query @ self.lift.bias
        # The keys' bias adds the same to a whole row, which softmax ignores.
        K = matmul(fc, (self.key.weight @ self.lift.weight).T)
        received: Tensor = _Received.apply(Q, K)
        return received

    def forward(self, fc: Tensor) -> Tensor:
        z: Tensor = self.value(self.lift(matmul(self.received(fc), fc)[:, 0]))
        return z


class View(nn.Module):
    """What belongs to one atlas."""

    mean_pooling: Tensor

    def __init__(self, graph: AtlasGraph, covariates: int, attention: bool) -> None:
        super().__init__()
        self.walker = graph.walker
        self.propagate = SparseSymmetric(with_self_loops(torch.tensor(graph.graph).float()))
        self.register_buffer("mean_pooling", torch.tensor(graph.pooling).float(), persistent=False)
        self.lift = nn.Linear(len(graph.graph) + covariates, LIFTED)
        self.project = nn.Linear(GCN_WIDTH, VIEW)
        self.attention = Attention(len(graph.graph)) if attention else None

    def pooling(self, people: int) -> Tensor:
        """(B, N): new walks while training, their fixed mean otherwise."""
        if self.training and self.walker:
            return torch.from_numpy(self.walker.pooling(people, seeded_generator())).to(self.mean_pooling)
        return self.mean_pooling.expand(people, -1)


class KnowMDDNetwork(Network):
    def __init__(
        self,
        graphs: list[AtlasGraph],
        covariates: int,
        attention: bool,
        contrastive_weight: float,
        temperature: float,
        dropout: float,
    ) -> None:
        super().__init__()
        self.contrastive_weight, self.temperature, self.dropout = contrastive_weight, temperature, dropout
        self.views = nn.ModuleList(View(graph, covariates, attention) for graph in graphs)
        self.gcn1, self.gcn2 = nn.Linear(LIFTED, GCN_WIDTH), nn.Linear(GCN_WIDTH, GCN_WIDTH)
        self.hidden = nn.Linear(VIEW * len(graphs) * (1 + attention), 64)
        self.out = nn.Linear(64, 1)

    def subgraph(self, view: View, fc: Tensor, info: Tensor) -> Tensor:
        """Eq. 1 and 5-7: fc (B, N, N) and info (B, d) to h (B, 32)."""
        regions = fc.shape[1]
        from_row, from_info = view.lift.weight[:, :regions], view.lift.weight[:, regions:]
        H = matmul(fc, from_row.T).add_((info @ from_info.T + view.lift.bias)[:, None])
        hidden = matmul(view.propagate(H), self.gcn1.weight.T).add_(self.gcn1.bias)
        hidden = mish_dropout(hidden, self.dropout * self.training)
        weights = view.pooling(len(fc)) @ view.propagate.matrix
        h: Tensor = view.project(self.gcn2(matmul(weights[:, None], hidden)[:, 0]))
        return h

    def embeddings(self, *inputs: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """h and z for each atlas. Row i of each is person i."""
        *connectivity, info = inputs
        h, z = [], []
        for view, fc in zip(self.views, connectivity, strict=True):
            assert isinstance(view, View)
            h.append(self.subgraph(view, fc, info))
            if view.attention:
                z.append(view.attention(fc))
        return h, z

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        h, z = self.embeddings(*inputs)
        logits = self.out(mish(self.hidden(torch.cat([h[0], z[0], h[1], z[1]] if z else h, dim=1))))[:, 0]
        if not (self.training and z and self.contrastive_weight):
            return logits, None
        return logits, self.contrastive_weight * (self.nce(h[0], z[1]) + self.nce(h[1], z[0]))  # Eq. 10

    def nce(self, a: Tensor, b: Tensor) -> Tensor:
        """Eq. 8-9: each person's view in one atlas must pick out their view in the other."""
        cosines = normalize(a) @ normalize(b).T
        return cross_entropy(cosines / self.temperature, torch.arange(len(a), device=a.device))
