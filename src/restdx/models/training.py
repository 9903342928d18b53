"""The one training loop that all networks share."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from restdx.arrays import Array
from restdx.cohort.store import Rows
from restdx.errors import InputError

Inputs = Sequence[Rows | Array]
Loss = Callable[[Tensor, Tensor], Tensor]


class Stage(NamedTuple):
    """A run of epochs with one optimiser.

    Args:
        name: "pretraining", which uses no labels, or "training".
        epochs: Passes over the training people.
        learning_rate: The optimiser's rate.
        weight_decay: The optimiser's decay.
        optimiser: Its class.
    """

    name: str
    epochs: int
    learning_rate: float
    weight_decay: float
    optimiser: Callable[..., torch.optim.Optimizer] = torch.optim.Adam


class Network(nn.Module):
    """What the loop trains."""

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each person's logit, and any self-supervised loss, already weighted.

        Args:
            *inputs: A batch of each of the model's inputs.
        """
        raise NotImplementedError

    def pretraining_loss(self, *inputs: Tensor) -> Tensor:
        """What a pretraining stage minimises.

        Args:
            *inputs: A batch of each of the model's inputs.
        """
        raise NotImplementedError

    def losses(self, stage: str, inputs: Sequence[Tensor], y: Tensor, loss: Loss) -> dict[str, Tensor]:
        """The terms whose sum is minimised.

        Args:
            stage: The stage's name.
            inputs: A batch of each of the model's inputs.
            y: Those people's target values.
            loss: The target's loss, of logits and values.
        """
        if stage == "pretraining":
            return {"pretraining": self.pretraining_loss(*inputs)}
        logits, auxiliary = self(*inputs)
        terms = {"classification": loss(logits, y)}
        return terms if auxiliary is None else terms | {"auxiliary": auxiliary}


def resolve_device(device: str) -> str:
    """Where to train: "cpu" or "cuda".

    Args:
        device: One of those, or "auto".
    """
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("No CUDA device is available to torch. Use --device cpu, or install a CUDA build.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def gather(inputs: Inputs, people: Array, device: str = "cpu") -> list[Tensor]:
    """A batch of each input.

    Args:
        inputs: Each has a row for every person.
        people: The batch's rows.
        device: Where the tensors go.
    """
    return [torch.from_numpy(np.asarray(each[people], np.float32)).to(device) for each in inputs]


def train(
    network: Network,
    inputs: Inputs,
    y: Array,
    loss: Loss,
    stages: Sequence[Stage],
    batch_size: int,
    device: str,
    after_epoch: Callable[[float, str], None],
) -> list[dict[str, Any]]:
    """Run each stage in turn. Returns each epoch's mean losses.

    Args:
        network: Trained in place.
        inputs: Each has a row for every person.
        y: Their target values.
        loss: The target's loss.
        stages: In order.
        batch_size: People in a step.
        device: Where to train.
        after_epoch: Given the share of the epochs that is done, and the stage's name.
    """
    history = []
    network.to(device)
    for stage in stages:
        optimiser = stage.optimiser(
            network.parameters(), lr=stage.learning_rate, weight_decay=stage.weight_decay, fused=True
        )
        for epoch in range(stage.epochs):
            network.train()
            totals: dict[str, Any] = defaultdict(float)
            for batch in torch.randperm(len(y)).split(batch_size):
                *tensors, labels = gather([*inputs, y], batch.numpy(), device)
                terms = network.losses(stage.name, tensors, labels, loss)
                optimiser.zero_grad()
                torch.stack(list(terms.values())).sum().backward()
                optimiser.step()
                for name, term in terms.items():
                    totals[name] += term.detach() * len(batch)
            losses = {name: float(total) / len(y) for name, total in totals.items()}
            if not all(map(math.isfinite, losses.values())):
                raise FloatingPointError(f"The loss diverged in epoch {epoch + 1}. Lower the learning rate.")
            history.append({"stage": stage.name, "epoch": epoch + 1, **losses})
            after_epoch(len(history) / sum(each.epochs for each in stages), stage.name)
    return history


def logits(network: Network, inputs: Inputs) -> Array:
    """One person at a time, so that no batch can change a result, even in its rounding.

    Args:
        network: Put into evaluation mode.
        inputs: Each has a row for every person.
    """
    device = str(next(network.parameters()).device)
    network.eval()
    with torch.no_grad():
        people = np.arange(len(inputs[0]))[:, None]
        return np.array([float(network(*gather(inputs, person, device))[0]) for person in people])
