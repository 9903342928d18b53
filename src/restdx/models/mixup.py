"""Mixup (Zhang et al. 2018): training on blends of two people, whom a network cannot recognise one by one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]


def mixed(inputs: Sequence[Tensor], loss: Loss) -> tuple[list[Tensor], Loss]:
    """A shuffled batch with each person blended with the one before, and the loss that weighs both labels alike."""
    # Drawn on the CPU, so that a seed gives the same blends on any device.
    drawn = torch.rand(len(inputs[0])).to(inputs[0].device)
    shares = torch.maximum(drawn, 1 - drawn)
    blends = [torch.lerp(each.roll(1, 0), each, shares.view(-1, *[1] * (each.ndim - 1))) for each in inputs]

    def blended_loss(outputs: Tensor, y: Tensor) -> Tensor:
        def of_each(labels: Tensor) -> Tensor:
            return torch.stack(list(map(loss, outputs.float().split(1), labels.split(1))))

        return torch.lerp(of_each(y.roll(1, 0)), of_each(y), shares).mean()

    return blends, blended_loss
