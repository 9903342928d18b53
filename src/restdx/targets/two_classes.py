"""Patients against controls."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.statistics import metrics
from restdx.statistics.calibration import FIELD, Calibration, SlopePrior, tempering
from restdx.statistics.held_out import HeldOut, operating_point
from restdx.statistics.intervals import Interval, calibration_slope, class_interval
from restdx.statistics.new_sites import KEPT_AT, share_at_a_new_site, shift_at_a_new_site
from restdx.targets.answers import Answer, Rule
from restdx.targets.base import Contrast, Metric, Target, Words
from restdx.targets.classes import WORDS, Classes, words_for
from restdx.words import variable

if TYPE_CHECKING:
    from torch import Tensor

TOO_GOOD = 0.95  # an AUC
LOW_PREVALENCE, TOSS_UP = 0.1, 0.1
RESPONSE_CLASSES = "non-responder", "responder"


@dataclass(frozen=True)
class TwoClasses(Classes, Contrast):
    """Patients against controls. A model's score is the log-odds of the second class."""

    classes: tuple[str, str] = ("control", "patient")
    column: str = "diagnosis"
    kind: Literal["two_classes"] = "two_classes"

    beside_headline: ClassVar[tuple[str, ...]] = ("sensitivity", "specificity")
    figures: ClassVar[tuple[str, ...]] = ("roc", "calibration")
    has_decision_curve: ClassVar[bool] = True

    @property
    def words(self) -> Words:
        words = WORDS if self.is_a_diagnosis else words_for(variable(self.column), self.classes)
        return words._replace(
            performance_note=f"The positive class is {self.classes[1]}.",
            checks_note="A lower Brier score is better. A calibration slope under 1 means overconfidence, and one over "
            "1 underconfidence.",
        )

    @property
    def is_a_diagnosis(self) -> bool:
        """False for two arms of a trial, two visits, or response."""
        return self.column == "diagnosis"

    @property
    def sides(self) -> tuple[str, str]:
        return ("controls", "patients") if self.is_a_diagnosis else self.classes

    @property
    def directions(self) -> tuple[str, str]:
        return f"weaker in {self.sides[1]}", f"stronger in {self.sides[1]}"

    @property
    def control_name(self) -> str | None:
        return self.classes[0]

    def as_spelled_in(self, people: pd.DataFrame, theirs: Target) -> Target:
        if not self.is_a_diagnosis:
            return self
        if not isinstance(theirs, TwoClasses):
            raise InputError("The model tells two classes apart. Load these people without --classes and --target.")
        return theirs

    def calibration(
        self, scores: Array, y: Array, offset: Array | None = None, prior: SlopePrior = FIELD
    ) -> Calibration:
        return Calibration.logistic(scores, y, offset, prior)

    def loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        # Imported here: the linear models never wait for torch.
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs, y)

    def link(self, scores: Any) -> Array:
        return np.asarray(expit(scores))

    def class_probabilities(self, scores: Array) -> Array:
        return np.column_stack([1 - expit(scores), expit(scores)])

    def predicted(self, scores: Array, classes: Array) -> Array:
        return np.asarray(classes[(scores >= 0).astype(int)])

    def metrics(self, sites: Array) -> dict[str, Metric]:
        found = {
            "auc": Metric("AUC", "AUC", metrics.auc, class_interval, ranks=True),
            "accuracy": Metric("Accuracy", "ACC", metrics.accuracy, class_interval),
            "balanced_accuracy": Metric("Balanced accuracy", "BACC", metrics.balanced_accuracy, class_interval),
            "sensitivity": Metric("Sensitivity", "SEN", metrics.sensitivity, class_interval),
            "specificity": Metric("Specificity", "SPEC", metrics.specificity, class_interval),
            "f1": Metric("F1", "F1", metrics.f1, class_interval),
        }
        return found | self._within_site(metrics.within_site_auc, sites)

    def checks(self, y: Array, predictions: Array, guesses: Array) -> dict[str, float]:
        return {"brier": np.mean((predictions - y) ** 2), "calibration_slope": calibration_slope(y, predictions)}

    def headlines(self, labellings: Array, scores: Array) -> Array:
        return metrics.auc_of_each(*self.sides_of(labellings), scores)

    def prediction_columns(self, y: Array, predictions: Array) -> dict[str, Array]:
        return {"label": y, "probability": predictions}

    def score_columns(self, y: Array, scores: Array) -> dict[str, Array]:
        return {"label": y, "score": scores}

    def head_counts(self, y: Array) -> dict[str, int]:
        return {self.sides[1]: int(np.sum(y == 1)), self.sides[0]: int(np.sum(y == 0))}

    def separation(self, y: Array, fitted: Array) -> float:
        return metrics.auc(y, fitted).value

    def effect_size(self, standardised_slope: Array, partial_correlation: Array) -> Array:
        return standardised_slope

    def remarks(self, held_out: HeldOut, real_finding: Interval | None) -> list[str]:
        if real_finding and real_finding.value >= TOO_GOOD:
            return ["No known illness shows this clearly in a scan: check that both groups were processed alike."]
        return []

    def rule(self, y: Array, held_out: HeldOut) -> "Threshold":
        controls, patients = self.counts(y).tolist()
        return Threshold(self.classes, (controls, patients), confidence_in(held_out.scores, held_out.y))

    def from_least_squares(self, mean: float, slope: float, left: float) -> Calibration:
        """Fisher's discriminant."""
        return Calibration(slope / left, float(logit(mean)))

    def unvalidated_rule(self, counts: Sequence[int]) -> Rule:
        return Threshold(self.classes, (counts[0], counts[1]), confidence=1.0)

    def require_threshold(self, y: Array, specificity: float) -> None:
        _require_controls(y, specificity)


def confidence_in(by_seed: Array, y: Array) -> float:
    """What out-of-fold log-odds, (seeds, people), must be multiplied by to be no surer than they proved."""
    return float(np.mean([tempering(log_odds, y) for log_odds in by_seed]))


def _require_controls(y: Array, specificity: float) -> None:
    if not 0 < specificity < 1:
        raise InputError(f"--specificity is {specificity:g}. Give a share between 0 and 1, such as 0.9.")
    if (controls := int(np.sum(y == 0))) < (needed := math.ceil(2 / (1 - specificity) - 1e-9)):
        raise InputError(
            f"A specificity of {specificity:g} needs {needed} controls to set, and there are {controls}. Lower it."
        )


@dataclass(frozen=True)
class Threshold(Rule):
    """The probability of the patients' class, and a decision."""

    classes: tuple[str, str]
    counts: tuple[int, int]  # of the training people in each class
    confidence: float  # multiplies the log-odds, so that they match what cross-validation found
    threshold: float = 0.0  # from this score up, a person is classed as a patient
    prevalence: float | None = None  # the share of patients that probabilities are for, if not the training people's
    control_spread: float = 0.0  # the standard deviation of the controls' scores, where a threshold was set
    kind: Literal["two_classes"] = "two_classes"

    @property
    def training_share(self) -> float:
        """The share of the training people who were patients."""
        return self.counts[1] / sum(self.counts)

    def probability_at(self, score: float) -> float:
        """The probability of the patients' class that it gives for a score."""
        return float(expit(self.calibrated(score)))

    def is_a_toss_up(self, answer: Answer) -> bool:
        """Whether both classes are about as likely, in a group like the training people."""
        return (
            abs(
                (self.at_another_share(answer, self.training_share) if self.prevalence else answer.probability or 0)
                - 0.5
            )
            <= TOSS_UP
        )

    def at_another_share(self, answer: Answer, share: float) -> float:
        """An answer's probability in a group with this share of patients."""
        return float(expit(logit(answer.probability) + logit(share) - logit(self.prevalences_shown[0])))

    def answer(self, participant_id: str, score: Any) -> Answer:
        return Answer(participant_id, self.classes[int(score >= self.threshold)], self.probability_at(score))

    def calibrated(self, score: Any) -> Any:
        rarer = logit(self.prevalence) - logit(self.training_share) if self.prevalence else 0.0
        return self.confidence * score + rarer

    def decisive(self, score: Any) -> Any:
        return score - self.threshold

    def columns(self, answers: Sequence[Answer]) -> dict[str, list[Any]]:
        return {
            "probability": [np.nan if each.probability is None else each.probability for each in answers],
            "decision": [each.decision for each in answers],
        }

    def in_words(self, answer: Answer) -> str:
        return f"{answer.decision} (probability of {self.classes[1]} {answer.probability:.3f})"

    def training_in_words(self, people: int, simulated: bool) -> str:
        if self.classes == RESPONSE_CLASSES:
            return (
                f"on {self.counts[1]} {'simulated ' if simulated else ''}responders and {self.counts[0]} non-responders"
            )
        disorder = "" if self.classes[1] == "patient" else f" ({self.classes[1]})"
        return (
            f"on {self.counts[1]} {'simulated ' if simulated else ''}patients{disorder} and {self.counts[0]} controls"
        )

    def performance_in_words(self, metrics: Mapping[str, Interval]) -> str:
        return f"sensitivity {metrics['sensitivity'].value:.0%}, specificity {metrics['specificity'].value:.0%}."

    @property
    def threshold_in_words(self) -> str:
        return (
            " Its threshold was set for that specificity, and both figures include the error of setting it."
            if self.threshold
            else ""
        )

    def at_specificity(self, held_out: HeldOut, specificity: float) -> tuple[Rule, dict[str, Interval]]:
        _require_controls(held_out.y, specificity)
        point = operating_point(held_out, specificity)
        achieved = {"sensitivity": point.sensitivity, "specificity": point.specificity}
        spread = float(held_out.scores[:, held_out.y == 0].std(axis=1).mean())
        return replace(self, threshold=point.log_odds, control_spread=spread), achieved

    def at_a_new_site(self, sites: int, metrics: Mapping[str, Interval]) -> tuple[Rule, dict[str, Interval]]:
        shift = shift_at_a_new_site(sites)
        margin = KEPT_AT * shift if self.control_spread else 0.0
        threshold = self.threshold + margin * self.control_spread
        expected = {
            "sensitivity": share_at_a_new_site(metrics["sensitivity"], -margin, shift),
            "specificity": share_at_a_new_site(metrics["specificity"], margin, shift),
        }
        return replace(self, confidence=self.confidence / (1 + shift**2), threshold=threshold), expected

    @property
    def new_site_in_words(self) -> str:
        held = ", and the threshold is raised to keep the specificity" if self.control_spread else ""
        return super().new_site_in_words + held

    def at_prevalence(self, prevalence: float) -> Rule:
        if not 0 < prevalence < 1:
            raise InputError("--prevalence is a share between 0 and 1, such as 0.1, for a model of two classes.")
        return replace(self, prevalence=prevalence)

    def predictive_values(self, metrics: Mapping[str, Interval], prevalence: float) -> dict[str, float]:
        """How often each class is the right answer when it is given."""
        # Half a person each way, so that a small sample without errors never promises certainty.
        specificity, sensitivity = (
            (metrics[name].value * people + 0.5) / (people + 1)
            for name, people in zip(("specificity", "sensitivity"), self.counts, strict=True)
        )
        found, cleared = prevalence * sensitivity, (1 - prevalence) * specificity
        control, patient = self.classes
        return {control: cleared / (cleared + prevalence - found), patient: found / (found + 1 - prevalence - cleared)}

    @property
    def prevalences_shown(self) -> list[float]:
        """The one that the probabilities are for, first; and a low one, unless another was asked for."""
        return [self.prevalence] if self.prevalence else list(dict.fromkeys([self.training_share, LOW_PREVALENCE]))

    def prevalence_in_words(self, metrics: Mapping[str, Interval]) -> str:
        if not self.prevalence:
            return ""
        cleared, found = (min(share, 0.99) for share in self.predictive_values(metrics, self.prevalence).values())
        return (
            f"Where {100 * self.prevalence:.3g}% of people are patients, the answer {self.classes[1]!r} is right "
            f"{found:.0%} of the time, and {self.classes[0]!r} {cleared:.0%}."
        )
