"""KnowMDD's network. Shapes: B people, N regions, d covariates.

Linear maps that follow one another are multiplied first, and whatever follows the last nonlinearity is done
after pooling, on one vector a person.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mish, normalize

from restdx.arrays import Array
from restdx.models.networks.knowmdd.walks import Walker
from restdx.models.networks.ops import mish_dropout, seeded_generator, with_self_loops
from restdx.models.training import Network

LIFTED, GCN_WIDTH, VIEW = 64, 128, 32


class AtlasGraph(NamedTuple):
    """What all people share in one atlas.

    Args:
        graph: Which regions are connected, (N, N) boolean.
        walker: The source of random walks, or None where all regions are pooled.
        pooling: Each region's mean weight over many walks, (N,).
    """

    graph: Array
    walker: Walker | None
    pooling: Array


class Attention(nn.Module):
    """Self-attention between an atlas's regions (Eq. 2-4).

    Args:
        regions: The number of regions, N.
    """

    def __init__(self, regions: int) -> None:
        super().__init__()
        self.lift = nn.Linear(regions, LIFTED)
        self.query, self.key, self.value = (nn.Linear(LIFTED, VIEW, bias=False) for _ in range(3))

    def received(self, fc: Tensor) -> Tensor:
        """The attention that each region receives, averaged over the regions that give it, (B, 1, N).

        Args:
            fc: Fisher-z connectivity, (B, N, N).
        """
        to_query = self.query.weight / VIEW**0.5
        Q = fc @ (to_query @ self.lift.weight).T + to_query @ self.lift.bias
        # The keys' bias adds the same to a whole row, which softmax ignores.
        K = fc @ (self.key.weight @ self.lift.weight).T
        return torch.softmax(Q @ K.mT, dim=-1).mean(dim=1, keepdim=True)

    def forward(self, fc: Tensor) -> Tensor:
        """The attention view z, (B, 32).

        Args:
            fc: Fisher-z connectivity, (B, N, N).
        """
        z: Tensor = self.value(self.lift((self.received(fc) @ fc)[:, 0]))
        return z


class View(nn.Module):
    """What belongs to one atlas.

    Args:
        graph: The atlas's graph, walker and mean pooling weights.
        covariates: The number of covariates, d.
        attention: Whether the atlas has an attention view.
    """

    propagation: Tensor
    mean_pooling: Tensor

    def __init__(self, graph: AtlasGraph, covariates: int, attention: bool) -> None:
        super().__init__()
        self.walker = graph.walker
        self.register_buffer("propagation", with_self_loops(torch.tensor(graph.graph).float()), persistent=False)
        self.register_buffer("mean_pooling", torch.tensor(graph.pooling).float(), persistent=False)
        self.lift = nn.Linear(len(graph.graph) + covariates, LIFTED)
        self.project = nn.Linear(GCN_WIDTH, VIEW)
        self.attention = Attention(len(graph.graph)) if attention else None

    def pooling(self, people: int) -> Tensor:
        """Each region's pooling weight, (B, N): from new walks while training, their fixed mean otherwise.

        Args:
            people: The number of people, B.
        """
        if self.training and self.walker:
            return torch.from_numpy(self.walker.pooling(people, seeded_generator())).to(self.mean_pooling)
        return self.mean_pooling.expand(people, -1)


class KnowMDDNetwork(Network):
    """A subgraph view and an attention view of each atlas, and a classifier of them all.

    Its inputs are each atlas's connectivity (B, N, N), then the covariates (B, d).

    Args:
        graphs: One graph for each of the two atlases.
        covariates: The number of covariates, d.
        attention: Whether each atlas has an attention view.
        contrastive_weight: The weight of the cross-atlas contrastive loss.
        temperature: What the contrastive loss divides cosines by.
        dropout: The share of the first graph convolution's output dropped in training.
    """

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
        vectors_an_atlas = 2 if attention else 1
        self.hidden = nn.Linear(VIEW * len(graphs) * vectors_an_atlas, 64)
        self.out = nn.Linear(64, 1)

    def subgraph(self, view: View, fc: Tensor, info: Tensor) -> Tensor:
        """The subgraph view h of Eq. 1 and 5-7, (B, 32).

        Args:
            view: The atlas's own layers and graph.
            fc: Fisher-z connectivity, (B, N, N).
            info: The scaled covariates, (B, d).
        """
        regions = fc.shape[1]
        from_row, from_info = view.lift.weight[:, :regions], view.lift.weight[:, regions:]
        H = fc @ from_row.T + (info @ from_info.T + view.lift.bias)[:, None]
        hidden = mish_dropout(self.gcn1(view.propagation @ H), self.dropout if self.training else 0.0)
        weights = view.pooling(len(fc)) @ view.propagation
        h: Tensor = view.project(self.gcn2((weights[:, None] @ hidden)[:, 0]))
        return h

    def embeddings(self, *inputs: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The views h and z of each atlas, each (B, 32). Row i of each is person i.

        Args:
            *inputs: Each atlas's connectivity (B, N, N), then the covariates (B, d).
        """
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
        """Eq. 8-9: each person's view in one atlas must pick out their view in the other.

        Args:
            a: Each person's view in one atlas, (B, 32).
            b: The same people's views in the other, (B, 32).
        """
        cosines = normalize(a) @ normalize(b).T
        return cross_entropy(cosines / self.temperature, torch.arange(len(a), device=a.device))
