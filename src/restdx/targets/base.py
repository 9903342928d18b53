"""What every kind of target provides.

A target asks one question or several, which are its contrasts: patients against controls, a number, or each pair of
several diagnoses. A model gives a person one score for each, so scores are (people,) or (people, contrasts).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.statistics.calibration import FIELD, Calibration, SlopePrior
from restdx.statistics.held_out import HeldOut
from restdx.statistics.intervals import Interval
from restdx.statistics.meta_analysis import Effects
from restdx.statistics.metrics import Estimate, Estimator
from restdx.targets.answers import NO_THRESHOLD, Answer, Rule

if TYPE_CHECKING:
    from torch import Tensor

Finding: TypeAlias = Literal["supported", "confounded", "not shown"]


class Metric(NamedTuple):
    """One figure of how well a model does."""

    title: str
    short: str  # its heading in a terminal
    estimate: Estimator
    interval: Callable[[Estimate, Array, int, Array], Interval]  # from the values, the number of folds and the groups
    ranks: bool = False  # whether it only orders people, and so is given z-scores in place of predictions


class Words(NamedTuple):
    """What the terminal and the pages say of a target."""

    subject: str  # "diagnosis", or the number's heading
    metric: str  # the headline metric, within a sentence
    meanings: Mapping[Finding, str]
    success: str
    differ: str  # before the confounds that go with the target
    alike: str  # before those that do not
    disagreeing: str  # what two copies of a scan have, if their values differ
    reference: str  # whom one person is compared with
    regression: str  # the plain model of a few columns
    loss: str  # what a network minimises
    effect_size: str
    metrics_method: str  # for the methods paragraph
    unsupported: str  # what to do about a model that cannot be fitted to it
    performance_note: str = ""
    checks_note: str = ""


class Target(ABC):
    """A task. `y` is each person's value: a class's number, or the number that is predicted."""

    kind: str  # what files, tags and templates call it
    column: str  # of the table of people

    headline: ClassVar[str]  # the metric that a verdict rests on
    chance: ClassVar[float]  # its value without any signal
    beside_headline: ClassVar[tuple[str, ...]]  # the metrics that a trained model and a subgroup also state
    moved_by_a_shift: ClassVar[tuple[str, str]]  # the metric that shows what adapting gains, and its name
    figures: ClassVar[tuple[str, ...]]  # of all models together, in an evaluation's report
    figures_of_a_model: ClassVar[tuple[str, ...]] = ()
    has_decision_curve: ClassVar[bool] = False
    reads_every_class: ClassVar[bool] = False  # whether a study's diagnoses are kept apart, and not reduced to two

    # The people

    @property
    @abstractmethod
    def words(self) -> Words:
        """What is said of it."""

    @property
    @abstractmethod
    def contrasts(self) -> Sequence["Contrast"]:
        """The questions that it asks, in the order of a model's scores."""

    @property
    @abstractmethod
    def strata_names(self) -> tuple[str, ...]:
        """What each stratum is called in a table."""

    @abstractmethod
    def values(self, people: pd.DataFrame) -> Array:
        """Each person's `y`."""

    @abstractmethod
    def as_written(self, y: Array) -> Array:
        """The reverse of `values`: what the table's column holds."""

    @abstractmethod
    def knows(self, people: pd.DataFrame) -> Array:
        """Who has a value of it."""

    @abstractmethod
    def as_spelled_in(self, people: pd.DataFrame, theirs: "Target") -> "Target":
        """The same task for another study, which was read with the target `theirs`."""

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """The whole numbers that a split keeps in balance."""

    @abstractmethod
    def groups(self, y: Array) -> dict[str, Array]:
        """Who is in each of the groups that a table or a histogram shows apart."""

    @abstractmethod
    def controls(self, y: Array) -> Array:
        """Who is a control; nobody, if it has none."""

    @property
    @abstractmethod
    def control_name(self) -> str | None:
        """What its column calls the controls, if it has any."""

    @abstractmethod
    def summary(self, y: Array) -> str:
        """Who there is, such as "96 MDD, 98 control"."""

    def counts(self, y: Array) -> Array:
        """The number of people in each stratum."""
        return np.bincount(self.strata(y), minlength=len(self.strata_names))

    def reference(self, y: Array) -> Array:
        """Whom one person is compared with: the controls, or else everyone."""
        return self.controls(y) if self.control_name else np.ones(len(y), bool)

    # Fitting

    @property
    def outputs(self) -> int:
        """The width of a network's last layer."""
        return 1

    @abstractmethod
    def encode(self, labels: Any) -> tuple[Array, Array]:
        """The classes that a caller of `fit` uses, and each person's `y`."""

    @abstractmethod
    def as_columns(self, y: Array) -> Array:
        """What least squares is fitted to: `y`, with a last axis of one column for each contrast."""

    @abstractmethod
    def as_scores(self, columns: Array) -> Any:
        """Values whose last axis has one column for each contrast, in the shape of a model's scores."""

    @abstractmethod
    def from_outputs(self, outputs: Any) -> Any:
        """Scores, from the array or tensor that a network or a scikit-learn estimator gives."""

    @abstractmethod
    def score(self, scores: Any) -> Any:
        """This contrast's own part of a model's scores, or of anything else that has their shape."""

    @abstractmethod
    def calibration(
        self, scores: Array, y: Array, offset: Array | None = None, prior: SlopePrior = FIELD
    ) -> Calibration:
        """From held-out scores. With an `offset` that is already calibrated, only what they add to it is fitted."""

    @abstractmethod
    def plain_regression(self) -> Any:
        """scikit-learn's usual model of a few columns."""

    @abstractmethod
    def loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        """What a network minimises."""

    @abstractmethod
    def loss_of_guessing(self, y: Array) -> float:
        """That loss, for a network that has learned nothing."""

    def for_a_network(self, y: Array) -> Array:
        """What a network is trained to give."""
        return y

    def no_scores(self, people: int) -> Array:
        """Scores that are all NaN, to be filled in."""
        return np.asarray(self.as_scores(np.full((people, len(self.contrasts)), np.nan)))

    # Evaluating

    @abstractmethod
    def link(self, scores: Any) -> Array:
        """The predictions that scores stand for: probabilities, or numbers."""

    @abstractmethod
    def class_probabilities(self, scores: Array) -> Array:
        """What `predict_proba` gives, (people, classes)."""

    @abstractmethod
    def predicted(self, scores: Array, classes: Array) -> Array:
        """What `predict` gives."""

    @abstractmethod
    def metrics(self, sites: Array) -> dict[str, Metric]:
        """For people at these sites. Where there are several, `within_site_` and the headline is one more."""

    @abstractmethod
    def checks(self, y: Array, predictions: Array, guesses: Array) -> dict[str, float]:
        """Further figures, which have no interval. `guesses` is the mean `y` outside each person's fold."""

    @abstractmethod
    def headlines(self, labellings: Array, scores: Array) -> Array:
        """The headline metric of each contrast under each of (labellings, people)."""

    @abstractmethod
    def headline_at(self, signal: Array) -> Array:
        """The headline metric of normal scores with this signal-to-noise ratio."""

    @abstractmethod
    def prediction_columns(self, y: Array, predictions: Array) -> dict[str, Array]:
        """The last columns of `predictions.csv`."""

    @abstractmethod
    def score_columns(self, y: Array, scores: Array) -> dict[str, Array]:
        """The last columns of `scores.csv`."""

    @abstractmethod
    def head_counts(self, y: Array) -> dict[str, int]:
        """The columns that say who is in a subgroup."""

    @abstractmethod
    def site_effects(self, values: Array, ys: Sequence[Array]) -> Effects:
        """Each site's headline metric, ready to be pooled.

        A site's variance is that of an ordinary value at its size: its own would favour whichever was luckiest.
        """

    # A trained model

    @abstractmethod
    def rule(self, y: Array, held_out: HeldOut) -> Rule:
        """How a model that was trained on these values answers."""

    def require_threshold(self, y: Array, specificity: float) -> None:
        """Refuse, before any fit, a specificity that cannot be set."""
        raise InputError(NO_THRESHOLD)

    def local_values(self, people: pd.DataFrame) -> Array | None:
        """What a model's scores of a new site's people should have been, where their table says so."""
        return None

    def contrast_behind(self, answer: Answer) -> "Contrast":
        """The contrast that decided an answer."""
        return self.contrasts[0]


class Contrast(Target):
    """One question, with one score for each person: the log-odds of its higher side, or a number."""

    @property
    def name(self) -> str:
        """Such as "MDD against HC"; empty where it is the whole target."""
        return ""

    @property
    def contrasts(self) -> Sequence["Contrast"]:
        return [self]

    @property
    @abstractmethod
    def sides(self) -> tuple[str, str]:
        """What the people of its lower and of its higher side are called in a sentence."""

    @property
    @abstractmethod
    def directions(self) -> tuple[str, str]:
        """What it means that a connection goes against the score, and with it."""

    @abstractmethod
    def separation(self, y: Array, fitted: Array) -> float:
        """How nearly fitted values fix who is on which side, as an AUC."""

    @abstractmethod
    def effect_size(self, standardised_slope: Array, partial_correlation: Array) -> Array:
        """What `compare` reports for a connection."""

    @abstractmethod
    def remarks(self, held_out: HeldOut, real_finding: Interval | None) -> list[str]:
        """What a verdict adds. `real_finding` is the headline metric, if it is supported and not simulated."""

    @abstractmethod
    def from_least_squares(self, mean: float, slope: float, left: float) -> Calibration:
        """From the line of `y` on centred scores, and the variance that it leaves."""

    @abstractmethod
    def unvalidated_rule(self, counts: Sequence[int]) -> Rule:
        """How a model answers that nobody has been held out from."""

    def sides_of(self, strata: Array) -> tuple[Array, Array]:
        """Who is on its lower side, and who on its higher, given the whole target's strata."""
        return strata == 0, strata == 1

    def among(self, y: Array) -> tuple[Array, Array]:
        """Who takes part, given the whole target's values; and their values in this contrast."""
        return np.ones(len(y), bool), y

    def as_columns(self, y: Array) -> Array:
        return y[..., None]

    def as_scores(self, columns: Array) -> Any:
        return columns[..., 0][()]

    def from_outputs(self, outputs: Any) -> Any:
        return outputs if outputs.ndim == 1 else outputs[:, -1]

    def score(self, scores: Any) -> Any:
        return scores
