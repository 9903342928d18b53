"""What only some models can do. `fitting.py` and `structure.py` use these where a model has them."""

from typing import Any, NamedTuple

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models.base import Importance, Model, Observer

STILL_GUESSING = 0.98  # a training loss, as a share of that of guessing


class Epoch(NamedTuple):
    """One pass over the training people."""

    stage: str
    number: int  # within its stage, from 1
    losses: dict[str, float]  # the mean of each term


class Training(NamedTuple):
    """How a network was trained."""

    device: str  # "cpu" or "cuda"; empty where an earlier release did not keep it
    precision: str  # "bfloat16" or "float32"; likewise
    history: list[Epoch]
    chosen_epoch: int | None = None  # that which held-out people chose; None where the last was kept
    members: int = 1  # how many networks were averaged; the history is the first one's
    views: int = 0  # how many each person's score is the mean of; 0 where the windows were fixed


class ScoresHeldOut(Model):
    """A model whose fit already scores each training person without their group."""

    def fit_held_out(self, cohort: Cohort, labels: Any, observer: Observer | None = None) -> Array:
        """Fit, and return those scores; NaN where a person has none."""
        y = self._begin(cohort, labels)
        return self._fit_held_out(self._view(cohort), y, observer)

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self._fit_held_out(cohort, y, observer)

    def _fit_held_out(self, cohort: Cohort, y: Array, observer: Observer | None) -> Array:
        raise NotImplementedError


class FitsManyLabellings(Model):
    """A model for which many labellings of the same people cost little more than one."""

    def fit_labellings(self, train: Cohort, labellings: Array, test: Cohort, observer: Observer | None = None) -> Array:
        """The test people's scores under the first of (labellings, people), then their z-scores under each other."""
        self._begin(train, labellings[0])
        self._check_scans(test, list(self.regions_))
        return self._fit_labellings(self._view(train), labellings.T, self._view(test), observer)

    def _fit_labellings(self, train: Cohort, labellings: Array, test: Cohort, observer: Observer | None) -> Array:
        """`labellings` is (people, labellings)."""
        raise NotImplementedError


class TrainsInEpochs(Model):
    """A network, as those parts of restdx know it that never import torch."""

    device: Any
    training_: Training

    def trains_on(self) -> str:
        """Where it would train on this machine: "cpu" or "cuda"."""
        raise NotImplementedError

    def schedule(self) -> dict[str, int]:
        """The setting that gives each stage's number of epochs, and that number."""
        raise NotImplementedError

    def memory_needed(self, cohort: Cohort) -> int:
        """About how many bytes its training takes, beside the features."""
        raise NotImplementedError

    def expanded(self) -> Model:
        """This network, inside any wrapper that a setting asks for."""
        return self

    def importance_as_published(self, cohort: Cohort) -> dict[str, Importance]:
        """What drives it by its paper's own method, where `importance` departs from that."""
        return {}


class EncodesColumns(Model):
    """A model that may pass over some of the columns that it was granted."""

    def columns_used(self) -> dict[str, list[str]]:
        """Those that it reads once fitted, each with its known texts unless it is a number."""
        raise NotImplementedError


class HasParts(Model):
    """A model that adds up others."""

    def parts(self) -> dict[str, Model]:
        """Each fitted part, by what a report calls it."""
        raise NotImplementedError


class StandardisesMeasures(Model):
    """A model that knows the training people's measures."""

    def standard_measures(self, cohort: Cohort) -> Array:
        """Each measure that it reads, as a z-score among the training people; NaN where it is missing."""
        raise NotImplementedError

    def share_of_measures(self) -> float | None:
        """Their share of the weight, if it also reads scans."""
        return None
