"""Tensor operations that the networks share."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def for_products(values: Tensor) -> Tensor:
    """An input in autocast's type, where that is on. Otherwise each product would cast it again."""
    device = values.device.type
    return values.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else values


def recurrent(layer: nn.Module, sequence: Tensor) -> Any:
    """A recurrent layer's output and state. On a GPU it runs in float32.

    Under autocast, cuDNN would take float16 even where bfloat16 is asked for, and no loss is scaled against underflow.
    """
    if not sequence.is_cuda:
        return layer(sequence)
    with torch.autocast("cuda", enabled=False):
        return layer(sequence.float())


def seeded_generator() -> np.random.Generator:
    """A numpy generator that follows torch's seed."""
    return np.random.Generator(np.random.SFC64(int(torch.randint(2**62, ()))))


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """A random mask of 0 and 1 / (1 - rate).

    On the CPU it draws 16 random bits an entry, which costs a tenth of torch's own draws.
    """
    if like.device.type != "cpu":
        return torch.empty_like(like).bernoulli_(1 - rate).div_(1 - rate)
    bits = seeded_generator().bit_generator.random_raw(like.numel() // 4 + 1).view(np.uint16)[: like.numel()]
    keep = np.multiply(bits >= round(rate * 65536), 1 / (1 - rate), dtype=np.float32)
    return torch.from_numpy(keep).view(like.shape).to(like.dtype)


def normalised(adjacency: Tensor) -> Tensor:
    """D^-1/2 A D^-1/2. A region without edges keeps a row of zeros. `adjacency` is (..., regions, regions)."""
    degree = adjacency.sum(-1)
    scale = torch.where(degree > 0, degree.clamp_min(1e-12).rsqrt(), 0)
    return scale[..., None] * adjacency * scale[..., None, :]


def with_self_loops(adjacency: Tensor) -> Tensor:
    """A GCN's propagation matrix (Kipf and Welling 2017). `adjacency` is (..., regions, regions)."""
    return normalised(adjacency + torch.eye(adjacency.shape[-1], dtype=adjacency.dtype, device=adjacency.device))
