"""HWSTCL's encoder, Eq. 8-12. Shapes: B people, T windows, N regions, C channels."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus


class HawkesKernel(nn.Module):
    """Eq. 10. Alpha and beta are positive by parametrisation, and start at 1 and 0.5."""

    lags: Tensor
    linked: Tensor

    def __init__(self, windows: int, max_lag: int) -> None:
        super().__init__()
        self.raw = nn.Parameter(torch.tensor([math.log(math.expm1(1.0)), math.log(math.expm1(0.5))]))
        lags = torch.arange(windows)[:, None] - torch.arange(windows)
        self.register_buffer("lags", lags.abs(), persistent=False)
        self.register_buffer("linked", (lags >= 1) & (lags <= max_lag), persistent=False)

    @property
    def alpha_beta(self) -> Tensor:
        """The kernel's strength and its rate of decay, (2,)."""
        return softplus(self.raw)

    def forward(self) -> Tensor:
        """(T, T): entry [t, s] is the weight with which window t receives from the earlier window s."""
        alpha, beta = self.alpha_beta
        return torch.where(self.linked, alpha * torch.exp(-beta * self.lags), 0)


class GINLayer(nn.Module):
    """Eq. 8 and 12: sum the neighbours, add the node itself, and apply the MLP phi."""

    def __init__(self, width: int, hidden: int, joint: bool, centre: bool, epsilon: float) -> None:
        super().__init__()
        self.joint, self.centre = joint, centre
        self.epsilon = nn.Parameter(torch.tensor(float(epsilon)))
        self.first = nn.Linear(width, hidden, bias=False)
        self.norm = nn.BatchNorm1d(hidden)
        self.second = nn.Linear(hidden, hidden, bias=False)

    def forward(self, h: Tensor, A: Tensor, w: Tensor) -> Tensor:
        """The new node features, (B, T, N, hidden). `h` is (B, T, N, width), `A` is (B, T, N, N), and `w` is (T, T)."""
        neighbours = A @ h  # Eq. 9: the other regions in this window
        # This region in this window (Eq. 8), and in earlier ones (Eq. 11)
        over_time = (1 + self.epsilon) * torch.eye(len(w)).to(w) + (w if self.joint else 0)
        itself = over_time.expand(len(h), -1, -1) @ h.flatten(2)
        return self.phi(neighbours.add_(itself.view_as(h)))

    def phi(self, h: Tensor) -> Tensor:
        """The MLP: linear, batch normalisation (which gives the bias), ReLU, linear. `h` is (B, T, N, width)."""
        if self.centre:
            # Sums over most of the brain are nearly the same for every region. What sets one apart is the rest.
            h += h.sum(dim=2, keepdim=True) / -h.shape[2]  # less the mean, with the cheapest gradient
        nodes = h.flatten(0, 2)
        output: Tensor = self.second(self.norm(self.first(nodes)).relu_())
        return output.view(*h.shape[:3], -1)


class Encoder(nn.Module):
    """A stack of GIN layers. `region_vectors` is (N, hidden)."""

    def __init__(
        self,
        width: int,
        hidden: int,
        joint: list[bool],
        centre: bool,
        epsilon: float,
        skip: bool,
        region_vectors: Tensor | None,
    ) -> None:
        super().__init__()
        self.skip = skip
        self.region_vectors = None if region_vectors is None else nn.Parameter(region_vectors)
        self.layers = nn.ModuleList()
        for is_joint in joint:
            self.layers.append(GINLayer(width, hidden, is_joint, centre, epsilon))
            width = hidden

    def forward(self, X: Tensor, A: Tensor, w: Tensor) -> Tensor:
        """The embeddings Z, (B, T, N, hidden). `X` is (B, T, N, width), `A` is (B, T, N, N), and `w` is (T, T)."""
        first, *others = self.layers
        h: Tensor = first(X, A, w)
        if self.region_vectors is not None:
            h = h + self.region_vectors.to(h.dtype)
        for layer in others:
            h = h + layer(h, A, w) if self.skip else layer(h, A, w)
        return h
