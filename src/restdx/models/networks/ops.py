"""Tensor operations that the networks spend their time in, each with a lean gradient."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn.functional import conv2d, embedding_bag

SMALL_PRODUCT = 900_000
# Only with AVX-512 has numpy's BLAS a kernel for small products, which takes two thirds of torch's time.
HAS_SMALL_KERNEL = torch.backends.cpu.get_cpu_capability() == "AVX512"


class Operation(Function):
    """An operation with its own gradient. torch leaves `apply` without types."""

    apply: ClassVar[Callable[..., Any]]


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` without a gradient, by whichever library is fastest for these shapes."""
    if a.device.type != "cpu":
        return a @ b
    if a.shape[-1] == 1:
        return a.detach() * b.detach()
    if a.ndim == 4 and b.ndim == 2:
        # As a 1 x 1 convolution it goes to oneDNN, which writes the result once where BLAS first clears it.
        return conv2d(a.permute(0, 3, 1, 2), b.T[..., None, None]).permute(0, 2, 3, 1).detach()
    if a.ndim == 4 and a.shape[-2] > 16 and not HAS_SMALL_KERNEL:
        return a @ b
    # torch aligns its memory to cache lines, and numpy does not.
    result = a.new_empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))
    left, right, out = a.detach().numpy(), b.detach().numpy(), result.numpy()
    # Large products go in bands of rows, to reach that kernel.
    bands = -(-a.shape[-2] * a.shape[-1] * b.shape[-1] // SMALL_PRODUCT)
    rows = max(32, -(-a.shape[-2] // bands // 4) * 4 + 4)
    for band in (slice(start, start + rows) for start in range(0, a.shape[-2], rows)):
        np.matmul(left[..., band, :], right, out=out[..., band, :])
    return result


class _Matmul(Operation):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return product(a, b)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        grad = grads[0].contiguous()
        b_t = b.mT.contiguous() if b.ndim == 2 else b.mT
        d_a = product(grad, b_t).sum_to_size(a.shape) if ctx.needs_input_grad[0] else None
        if a.ndim == 4 and b.ndim == 2:
            a, grad = a.flatten(0, -2), grad.flatten(0, -2)
        return d_a, product(a.mT, grad).sum_to_size(b.shape) if ctx.needs_input_grad[1] else None


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for matrices, or stacks of them."""
    result: Tensor = _Matmul.apply(a, b.contiguous() if b.ndim == 2 else b)
    return result


class SparseSymmetric(nn.Module):
    """Multiplies each (N, C) of a stack by one sparse symmetric matrix, at a fifth of the dense product's cost."""

    matrix: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("matrix", matrix, persistent=False)
        self._bags: dict[tuple[int, torch.device, torch.dtype], tuple[Tensor, Tensor, Tensor]] = {}

    def forward(self, x: Tensor) -> Tensor:
        key = len(x), x.device, x.dtype
        if key not in self._bags:
            rows, columns = self.matrix.nonzero().T
            first = torch.arange(len(x), device=x.device)[:, None] * len(self.matrix)
            starts = torch.searchsorted((rows + first).flatten(), torch.arange(x.shape[:2].numel(), device=x.device))
            self._bags[key] = (columns + first).flatten(), starts, self.matrix[rows, columns].repeat(len(x))
        result: Tensor = _WeightedBags.apply(x, *self._bags[key])
        return result


class _WeightedBags(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, members: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
        ctx.bags = members, starts, weights
        flat = x.detach().flatten(0, 1)
        return embedding_bag(members, flat, starts, mode="sum", per_sample_weights=weights).view_as(x)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        # The matrix is its own transpose.
        return _WeightedBags.apply(grads[0], *ctx.bags), None, None, None


class _MishDropout(Operation):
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
    result: Tensor = _MishDropout.apply(x, dropout_mask(x, rate) if rate else None)
    return result


def seeded_generator() -> np.random.Generator:
    """A numpy generator that follows torch's seed."""
    return np.random.Generator(np.random.SFC64(int(torch.randint(2**62, ()))))


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """0 or 1 / (1 - rate). On the CPU 16 random bits an entry cost a tenth of torch's own draws."""
    if like.device.type != "cpu":
        return torch.empty_like(like).bernoulli_(1 - rate).div_(1 - rate)
    bits = seeded_generator().bit_generator.random_raw(like.numel() // 4 + 1).view(np.uint16)[: like.numel()]
    keep = np.multiply(bits >= round(rate * 65536), 1 / (1 - rate), dtype=np.float32)
    return torch.from_numpy(keep).view(like.shape).to(like.dtype)


def normalised(adjacency: Tensor) -> Tensor:
    """D^-1/2 A D^-1/2 for weights of zero or more. A region without edges keeps a row of zeros."""
    degree = adjacency.sum(-1)
    scale = torch.where(degree > 0, degree.clamp_min(1e-12).rsqrt(), 0)
    return (adjacency * scale[..., None]).mul_(scale[..., None, :])


def with_self_loops(adjacency: Tensor) -> Tensor:
    """A GCN's propagation matrix (Kipf and Welling 2017)."""
    return normalised(adjacency + torch.eye(adjacency.shape[-1], dtype=adjacency.dtype, device=adjacency.device))


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer(x)` for a stack of graphs."""
    y = matmul(x, layer.weight.T)
    return y if layer.bias is None else y + layer.bias
