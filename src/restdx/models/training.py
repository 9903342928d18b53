"""The one training loop that all networks share."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from restdx.arrays import Array
from restdx.cohort.store import Rows
from restdx.errors import InputError
from restdx.models.mixins import Epoch
from restdx.models.mixup import Loss as Loss
from restdx.models.mixup import mixed

Inputs = Sequence[Rows | Array]
Epochs = Iterator[Epoch]


class Player(NamedTuple):
    """A part of a network that has an optimiser and a loss of its own, as a generator has."""

    name: str  # The network's attribute that holds it. `Network.losses` gets this in place of the stage's name.
    pace: float = 1.0  # its rate, as a multiple of the stage's
    every: int = 1  # it takes a step on one batch in so many


class Stage(NamedTuple):
    """A run of epochs."""

    name: str  # "training" is what classifies, and may stop early. Any other, such as "pretraining", runs in full.
    epochs: int  # passes over the training people
    learning_rate: float
    weight_decay: float
    optimiser: Callable[..., torch.optim.Optimizer] = torch.optim.Adam
    # What the rate is multiplied by, given the number of epochs that are done.
    rate: Callable[[int], float] = lambda epoch: 1.0
    # The parts that take turns on each batch. Without any, one optimiser trains the whole network.
    players: tuple[Player, ...] = ()
    mixup: bool = False  # whether it trains on blends of two people

    @property
    def setting(self) -> str:
        """The model's setting that gives its number of epochs."""
        return {"training": "epochs", "pretraining": "pretrain_epochs"}.get(self.name, f"{self.name}_epochs")


class Network(nn.Module):
    """What the loop trains. While it does, `epoch` is the number of the stage's epochs that are done."""

    epoch = 0

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each person's logit, or one for each of several classes; and any self-supervised loss, already weighted."""
        raise NotImplementedError

    def pretraining_loss(self, *inputs: Tensor) -> Tensor:
        """What a pretraining stage minimises."""
        raise NotImplementedError

    def losses(self, stage: str, inputs: Sequence[Tensor], y: Tensor, loss: Loss) -> dict[str, Tensor]:
        """The terms whose sum is minimised."""
        if stage == "pretraining":
            return {"pretraining": self.pretraining_loss(*inputs)}
        logits, auxiliary = self(*inputs)
        terms = {"classification": loss(logits, y)}
        return terms if auxiliary is None else terms | {"auxiliary": auxiliary}


def resolve_device(device: str) -> str:
    """Where to train: "cpu" or "cuda"."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("No CUDA device is available to torch. Use --device cpu, or install a CUDA build.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def resolve_precision(precision: str, device: str) -> str:
    """What the products of training are done in: "bfloat16" or "float32"."""
    if precision != "auto":
        return precision
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Older releases of torch cannot say, and train in float32.
        capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
        native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"


def gather(inputs: Inputs, people: Array, device: str = "cpu") -> list[Tensor]:
    """A batch of each input."""
    return [torch.from_numpy(np.asarray(each[people], np.float32)).to(device) for each in inputs]


def train(
    network: Network, draw: Callable[[], Inputs], y: Array, loss: Loss, stage: Stage, batch_size: int, precision: str
) -> Epochs:
    """Train one more epoch whenever it is asked, and yield the mean losses. `draw` gives an epoch's inputs."""
    device = _device_of(network)
    optimisers = {}
    for player in stage.players or [Player(stage.name)]:
        part = network.get_submodule(player.name) if stage.players else network
        optimisers[player] = stage.optimiser(part.parameters(), lr=0.0, weight_decay=stage.weight_decay, fused=True)
    steps = 0
    for epoch in range(1, stage.epochs + 1):
        network.train()
        network.epoch, inputs = epoch - 1, draw()
        for player, optimiser in optimisers.items():
            optimiser.param_groups[0]["lr"] = stage.learning_rate * player.pace * stage.rate(epoch - 1)
        totals: dict[str, Any] = defaultdict(float)
        people: Counter[str] = Counter()
        # Even batches: a last one of two or three people would upset batch normalisation.
        for batch in torch.randperm(len(y)).tensor_split(math.ceil(len(y) / batch_size)):
            *tensors, labels = gather([*inputs, y], batch.numpy(), device)
            tensors, batch_loss = mixed(tensors, loss) if stage.mixup else (tensors, loss)
            for player, optimiser in optimisers.items():
                if steps % player.every:
                    continue
                with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
                    terms = network.losses(player.name, tensors, labels, batch_loss)
                _step(optimiser, torch.stack(list(terms.values())).sum())
                for name, term in terms.items():
                    totals[name] += term.detach().float() * len(batch)
                    people[name] += len(batch)
            steps += 1
        losses = {name: float(total) / people[name] for name, total in totals.items()}
        if not all(map(math.isfinite, losses.values())):
            raise FloatingPointError(f"The loss diverged in epoch {epoch}. Lower the learning rate.")
        yield Epoch(stage.name, epoch, losses)


def _step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    # Only its own weights get a gradient: a generator's loss passes through its opponent.
    torch.autograd.backward(loss, inputs=[each for each in optimiser.param_groups[0]["params"] if each.requires_grad])
    optimiser.step()


def logits(network: Network, inputs: Inputs, batch_size: int = 1, precision: str = "float32") -> Array:
    """Each person's logit."""
    device = _device_of(network)
    network.eval()
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
        batches = torch.arange(len(inputs[0])).split(batch_size)
        scores = [network(*gather(inputs, batch.numpy(), device))[0] for batch in batches]
    return torch.cat(scores).double().cpu().numpy()


def _device_of(network: Network) -> str:
    return next(network.parameters()).device.type
