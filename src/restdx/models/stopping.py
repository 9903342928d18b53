"""Choosing a network's epoch on people who were held out of its training."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from torch import nn

LEAST_GAIN = 1e-3  # or groups that are already apart would be pushed further apart until the last epoch


@dataclass
class BestEpoch:
    """The epoch with the lowest held-out loss so far.

    Args:
        patience: How many epochs to wait for a better one.
        epoch: Its number, from 1.
        loss: Its held-out loss.
        weights: The network's state after it.
    """

    patience: int
    epoch: int = 0
    loss: float = math.inf
    weights: dict[str, Any] = field(default_factory=dict)

    def consider(self, epoch: int, loss: float, network: nn.Module) -> None:
        """Keep this epoch if it is the best.

        Args:
            epoch: Its number.
            loss: Its held-out loss.
            network: As it now stands.
        """
        if loss < self.loss - LEAST_GAIN:
            self.epoch, self.loss, self.weights = epoch, loss, deepcopy(network.state_dict())

    def is_overdue(self, epoch: int) -> bool:
        """Whether training should stop.

        Args:
            epoch: The one that has just ended.
        """
        return epoch - self.epoch >= self.patience
