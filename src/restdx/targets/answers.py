"""What a trained model says of one person, and the rule by which a score becomes that."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from restdx.arrays import PerContrast
from restdx.errors import InputError
from restdx.statistics.held_out import HeldOut
from restdx.statistics.intervals import Interval

CANNOT_SAY = "cannot say"
NO_THRESHOLD = "--specificity sets a threshold between two classes. Leave it out, or leave out --target and --classes."


@dataclass(frozen=True)
class Answer:
    """What a trained model says of one person. Where it cannot say, there is only the reason."""

    participant_id: str
    decision: str = ""  # a class's name, or "cannot say"; empty for a predicted number
    probability: float | None = None  # of the patients' class, of two
    probabilities: dict[str, float] | None = None  # of each class, of several
    prediction: Interval | None = None  # a number, with its 95% interval; that is NaN where there is no honest one
    reason: str = ""  # why it cannot say
    warnings: list[str] = field(default_factory=list)
    score: Any = field(default=None, compare=False, repr=False)  # what the answer was made from


class Rule(ABC):
    """How a trained model's scores become answers. Each kind of target has its own."""

    confidence: PerContrast  # what multiplies the scores

    @abstractmethod
    def answer(self, participant_id: str, score: Any) -> Answer:
        """The answer for one person's score."""

    @abstractmethod
    def columns(self, answers: Sequence[Answer]) -> dict[str, list[Any]]:
        """What a table of answers has between the ID and the reason."""

    @abstractmethod
    def in_words(self, answer: Answer) -> str:
        """An answer that was given, for a terminal."""

    @abstractmethod
    def training_in_words(self, people: int, simulated: bool) -> str:
        """What completes "This is auto, trained"."""

    @abstractmethod
    def performance_in_words(self, metrics: Mapping[str, Interval]) -> str:
        """What follows the headline metric, to the end of its sentence."""

    @abstractmethod
    def at_a_new_site(self, sites: int, metrics: Mapping[str, Interval]) -> tuple["Rule", dict[str, Interval]]:
        """The rule for a scanner other than the model's training sites, and the metrics that this changes."""

    def calibrated(self, score: Any) -> Any:
        """The score whose link is the answer's probability, or its number."""
        return self.confidence * score

    def decisive(self, score: Any) -> Any:
        """The score whose link, at the usual threshold, gives the answer's decision."""
        return self.calibrated(score)

    def with_local_errors(self, errors: tuple[float, float] | None) -> "Rule":
        """The rule at a site that the model was adapted to, given the errors that its people showed, if any did."""
        return self

    @property
    def new_site_in_words(self) -> str:
        """What `at_a_new_site` did to this rule."""
        return "the probability is moved towards 50% to allow for differences between scanners"

    @property
    def threshold_in_words(self) -> str:
        """What follows the performance, if a threshold was chosen."""
        return ""

    def at_specificity(self, held_out: HeldOut, specificity: float) -> tuple["Rule", dict[str, Interval]]:
        """The rule whose threshold gives a specificity, and the metrics that this changes."""
        raise InputError(NO_THRESHOLD)

    def at_prevalence(self, prevalence: float) -> "Rule":
        """The rule whose probabilities are for a group with this share of patients."""
        raise InputError("--prevalence is for a model of two classes. Leave it out.")

    def prevalence_in_words(self, metrics: Mapping[str, Interval]) -> str:
        """How often each answer is right at the prevalence that was asked for, if one was."""
        return ""
