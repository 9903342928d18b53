"""A network as an estimator: the calibration hold-out, the optional edge path, and the learned weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models import training
from restdx.models.base import Importance, Model, Observer
from restdx.models.calibration import Calibration
from restdx.models.isolation import isolated
from restdx.models.linear.tangent import Auto
from restdx.models.settings import Count, Fraction, NonNegative, Positive
from restdx.models.training import Inputs, Network, Stage

FEWEST_HELD_OUT = 2  # of each class


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkModel(Model):
    """Subclasses say what is learned before training, what the inputs are, and what the network is.

    `holdout` is the share of the training people kept back to calibrate the probabilities; 0 turns that off.
    `edge_path` adds a ridge-penalised path from each connection to the logit; the network learns the rest.
    """

    epochs: Count = 60
    batch_size: Count = 32
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 5e-4
    dropout: Fraction = 0.2
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    edge_path: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        if not hasattr(self, "weights_"):
            training.resolve_device(self.device)

    def memory_needed(self, cohort: Cohort) -> int:
        widest = max(len(cohort.atlas(name)) for name in self.atlases_in(cohort))
        return super().memory_needed(cohort) + 300_000_000 + 250 * self.batch_size * widest * (widest + 400)

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        return self.edge_path_.importance(cohort) if self.edge_path_ else self._importance(cohort)

    def contributions(self, person: Cohort) -> dict[str, Array]:
        """The gradient at this person, times their difference from the controls; plus the edge path's terms."""
        result = self.edge_path_.contributions(person) if self.edge_path_ else {}
        for atlas, (value, gradient) in self._edge_gradients(person).items():
            terms = (gradient * (value - self.controls_[atlas])).reshape(-1, *value.shape[-2:]).sum(axis=0)
            result[atlas] = result.get(atlas, 0) + self.calibration_.slope * (terms + terms.T)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_network"}

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        with isolated(self.random_state):
            self.edge_path_ = Auto(atlases=tuple(self.regions_)) if self.edge_path else None
            # Scores from fits without each person: the network must see the errors that new people will bring.
            offset = self.edge_path_.fit_held_out(cohort, y) if self.edge_path_ else np.zeros(len(y))
            held = _holdout(y, self.holdout, self.random_state)
            people, labels = cohort[~held], y[~held]
            self._prepare(people, labels)
            inputs, network = self._inputs(people), self._build()

            def after_epoch(done: float, stage: str) -> None:
                if observer:
                    scoring = stage != "pretraining"
                    observer(done, (lambda new: training.logits(network, self._inputs(new))) if scoring else None)

            self.history_ = training.train(
                network,
                inputs,
                labels,
                offset[~held],
                self._stages(),
                self.batch_size,
                training.resolve_device(self.device),
                after_epoch,
            )
            self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
            self.controls_ = {
                atlas: np.mean([inputs[at][row[None]][0] for row in np.flatnonzero(labels == 0)[:500]], axis=0)
                for atlas, at in self._edge_inputs().items()
            }
            self.calibration_ = Calibration()
            if held.any():
                scores = training.logits(self._network, self._inputs(cohort[held]))
                self.calibration_ = Calibration.fit(scores, y[held], offset[held] if self.edge_path_ else None)
            self.details_ |= self._describe() | {"people held out for calibration": int(held.sum())}

    def _log_odds(self, cohort: Cohort) -> Array:
        scores = self.calibration_(training.logits(self._network, self._inputs(cohort)))
        return scores + self.edge_path_.decision_function(cohort) if self.edge_path_ else scores

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng([]):
            network = self._build()
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights_.items()})
        return network.eval().requires_grad_(False)

    def _edge_gradients(self, person: Cohort) -> dict[str, tuple[Array, Array]]:
        """For each atlas, one person's connectivity input and the logit's gradient with respect to it."""
        tensors = training.gather(self._inputs(person), np.arange(1))
        edges = {atlas: tensors[at].requires_grad_() for atlas, at in self._edge_inputs().items()}
        gradients = torch.autograd.grad(self._network(*tensors)[0].sum(), list(edges.values()))
        pairs = zip(edges.items(), gradients, strict=True)
        return {atlas: (value.detach().numpy()[0], gradient.numpy()[0]) for (atlas, value), gradient in pairs}

    def _prepare(self, cohort: Cohort, y: Array) -> None:
        """Learn whatever the inputs and the network's shape depend on."""

    def _inputs(self, cohort: Cohort) -> Inputs:
        raise NotImplementedError

    def _build(self) -> Network:
        """A fresh network, from the settings and learned state alone."""
        raise NotImplementedError

    def _stages(self) -> list[Stage]:
        return [Stage("training", self.epochs, self.learning_rate, self.weight_decay)]

    def _edge_inputs(self) -> dict[str, int]:
        """For a model that can be explained: which input holds each atlas's connectivity."""
        return {}

    def _importance(self, cohort: Cohort) -> dict[str, Importance]:
        raise NotImplementedError

    def _describe(self) -> dict[str, Any]:
        """Learned values for the report."""
        return {}


def _holdout(y: Array, share: float, seed: int) -> Array:
    """Who is kept back: the same share of each class, or nobody if that would be too few."""
    held = np.zeros(len(y), bool)
    for label in (0, 1):
        members = np.random.default_rng([seed, label]).permutation(np.flatnonzero(y == label))
        held[members[: round(share * len(members))]] = True
    return np.asarray(held & (np.bincount(y[held], minlength=2).min() >= FEWEST_HELD_OUT))
