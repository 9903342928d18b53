"""Which weights a network keeps: their average over epochs, and the epoch that held-out people choose."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

LEAST_GAIN = 1e-3  # or groups that are already apart would be pushed further apart until the last epoch


def update_average(average: nn.Module, network: nn.Module, epoch: int) -> None:
    """Keep `average` at the mean of each epoch's weights, in which the k-th epoch counts k times.

    One epoch's weights are noisy enough to mislead a small hold-out, and to cost accuracy.
    """
    with torch.no_grad():
        for mean, latest in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
            mean.copy_(mean.lerp(latest, 2 / (epoch + 1)) if mean.is_floating_point() else latest)


@dataclass
class BestEpoch:
    """The epoch with the lowest held-out loss so far."""

    patience: int  # how many epochs to wait for a better one
    epoch: int = 0  # its number, from 1
    loss: float = math.inf
    weights: dict[str, Any] = field(default_factory=dict)  # the network's state after it
    plateau: int = 0  # the last epoch in which it still did no better than guessing on its training people

    @property
    def last(self) -> int:
        """When to stop. A network that has not begun to learn has not begun to overfit, so that time does not count."""
        return max(self.epoch, self.plateau) + self.patience

    def consider(self, epoch: int, loss: float, network: nn.Module) -> None:
        """Keep this epoch if it is the best."""
        if loss < self.loss - LEAST_GAIN:
            self.epoch, self.loss, self.weights = epoch, loss, deepcopy(network.state_dict())
