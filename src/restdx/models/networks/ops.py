"""Tensor operations that the networks share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function


class _MishDropout(Function):
    """With `dropout_mask`, this takes a quarter off KnowMDD's training step against torch's mish and dropout."""

    apply: ClassVar[Callable[..., Tensor]]  # torch leaves it without types

    @staticmethod
    def forward(ctx: Any, x: Tensor, keep: Tensor | None) -> Tensor:
        # With s = sigmoid(-x): tanh(softplus(x)) = 2 / (1 + s^2) - 1. One exponential, where torch takes three.
        s = x.neg().sigmoid_()
        squared = s * s
        inverse = (squared + 1).reciprocal_()
        gate = (1 - squared).mul_(inverse)
        if ctx.needs_input_grad[0]:
            slope = squared.addcmul_(squared, s, value=-1).mul_(inverse.square_())
            slope = torch.addcmul(gate, slope, x, value=4, out=slope)
            ctx.save_for_backward(slope if keep is None else slope.mul_(keep))
        return gate.mul_(x) if keep is None else gate.mul_(x).mul_(keep)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        return grads[0] * ctx.saved_tensors[0], None


def mish_dropout(x: Tensor, rate: float = 0.0) -> Tensor:
    """Mish, then dropout, in one pass. The result has at least single precision.

    Args:
        x: Values of any shape.
        rate: The share of the values to drop; 0 drops none.
    """
    # Autocast's bfloat16 would lose the gate's small values in 1 - s^2.
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    return _MishDropout.apply(x, dropout_mask(x, rate) if rate else None)


def seeded_generator() -> np.random.Generator:
    """A numpy generator that follows torch's seed."""
    return np.random.Generator(np.random.SFC64(int(torch.randint(2**62, ()))))


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """A random mask of 0 and 1 / (1 - rate).

    On the CPU it draws 16 random bits an entry, which costs a tenth of torch's own draws.

    Args:
        like: The tensor whose shape, type and device the mask takes.
        rate: The chance that an entry is 0.
    """
    if like.device.type != "cpu":
        return torch.empty_like(like).bernoulli_(1 - rate).div_(1 - rate)
    bits = seeded_generator().bit_generator.random_raw(like.numel() // 4 + 1).view(np.uint16)[: like.numel()]
    keep = np.multiply(bits >= round(rate * 65536), 1 / (1 - rate), dtype=np.float32)
    return torch.from_numpy(keep).view(like.shape).to(like.dtype)


def normalised(adjacency: Tensor) -> Tensor:
    """D^-1/2 A D^-1/2. A region without edges keeps a row of zeros.

    Args:
        adjacency: Edge weights of zero or more, (..., regions, regions).
    """
    degree = adjacency.sum(-1)
    scale = torch.where(degree > 0, degree.clamp_min(1e-12).rsqrt(), 0)
    return scale[..., None] * adjacency * scale[..., None, :]


def with_self_loops(adjacency: Tensor) -> Tensor:
    """A GCN's propagation matrix (Kipf and Welling 2017).

    Args:
        adjacency: Edge weights of zero or more, (..., regions, regions).
    """
    return normalised(adjacency + torch.eye(adjacency.shape[-1], dtype=adjacency.dtype, device=adjacency.device))
