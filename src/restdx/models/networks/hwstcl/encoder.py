"""HWSTCL's encoder, Eq. 8-12. Shapes: B people, T windows, N regions, C channels."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from restdx.models.networks.ops import Operation, matmul, product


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
        return softplus(self.raw)

    def forward(self) -> Tensor:
        """(T, T): entry [t, s] is the weight with which window t receives from the earlier window s."""
        alpha, beta = self.alpha_beta
        return torch.exp(-beta * self.lags).mul(alpha) * self.linked


def _mixed(h: Tensor, A: Tensor, K: Tensor) -> Tensor:
    return product(A, h).flatten(2).baddbmm_(K.expand(len(h), -1, -1), h.flatten(2)).view_as(h)


class _Aggregate(Operation):
    """The joint operator of Eq. 9-12, never built: A mixes regions in a window, K mixes windows of a region."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, A: Tensor, K: Tensor) -> Tensor:
        ctx.save_for_backward(h, A, K)
        return _mixed(h, A, K)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        h, A, K = ctx.saved_tensors
        grad = grads[0].contiguous()
        needs_h, needs_A, needs_K = ctx.needs_input_grad
        return (
            # A is symmetric.
            _mixed(grad, A, K.T) if needs_h else None,
            product(grad, h.mT) if needs_A else None,
            product(grad.flatten(2), h.flatten(2).mT).sum(0) if needs_K else None,
        )


class GINLayer(nn.Module):
    """The parameters of Eq. 8 and 12. Phi is linear, batch normalisation (which gives the bias), ReLU, linear."""

    def __init__(self, width: int, hidden: int, joint: bool) -> None:
        super().__init__()
        self.joint = joint
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.first = nn.Linear(width, hidden, bias=False)
        self.norm = nn.BatchNorm1d(hidden)
        self.second = nn.Linear(hidden, hidden, bias=False)


class Encoder(nn.Module):
    def __init__(self, width: int, hidden: int, joint: list[bool]) -> None:
        """`joint` says of each layer whether it also passes messages between windows."""
        super().__init__()
        self.layers = nn.ModuleList(GINLayer(hidden if at else width, hidden, j) for at, j in enumerate(joint))

    def forward(self, X: Tensor, A: Tensor, w: Tensor) -> Tensor:
        """X (B, T, N, d), A (B, T, N, N) and the kernel w (T, T) to Z (B, T, N, C)."""
        identity = torch.eye(len(w), dtype=w.dtype, device=w.device)
        h, pending = X, None
        for layer in self.layers:
            assert isinstance(layer, GINLayer)
            K = (1 + layer.epsilon) * identity + (w if layer.joint else 0)
            # Aggregation is linear, so one layer's second map and the next one's first are a single product.
            weight = layer.first.weight if pending is None else layer.first.weight @ pending
            h = matmul(_Aggregate.apply(h, A, K), weight.T)
            h = layer.norm(h.flatten(0, 2)).relu_().view_as(h)
            pending = layer.second.weight
        assert pending is not None
        return matmul(h, pending.T)
