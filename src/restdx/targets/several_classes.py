"""Several diagnoses at once. Each pair of them is a contrast, with its own log-odds, calibration and finding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from restdx.arrays import Array
from restdx.errors import InputError, first_few
from restdx.statistics import metrics
from restdx.statistics.calibration import FIELD, Calibration, SlopePrior
from restdx.statistics.held_out import HeldOut
from restdx.statistics.intervals import Interval, class_interval
from restdx.statistics.metrics import Estimate
from restdx.statistics.new_sites import share_at_a_new_site, shift_at_a_new_site
from restdx.targets.answers import Answer, Rule
from restdx.targets.base import Metric, Target, Words
from restdx.targets.classes import WORDS, Classes
from restdx.targets.two_classes import TwoClasses, confidence_in

if TYPE_CHECKING:
    from torch import Tensor

MOST_CLASSES = 10


@dataclass(frozen=True)
class Pair(TwoClasses):
    """Two of several classes, among their people alone."""

    labels: tuple[int, int] = (0, 1)  # their `y` in the whole target
    number: int = 0  # its column of a model's scores
    has_controls: bool = True

    @property
    def name(self) -> str:
        return f"{self.classes[1]} against {self.classes[0]}"

    @property
    def sides(self) -> tuple[str, str]:
        return self.classes

    @property
    def directions(self) -> tuple[str, str]:
        compared = f"in {self.classes[1]} than in {self.classes[0]}"
        return f"weaker {compared}", f"stronger {compared}"

    @property
    def control_name(self) -> str | None:
        return self.classes[0] if self.has_controls else None

    def sides_of(self, strata: Array) -> tuple[Array, Array]:
        return strata == self.labels[0], strata == self.labels[1]

    def among(self, y: Array) -> tuple[Array, Array]:
        lower, higher = self.sides_of(y)
        return lower | higher, higher[lower | higher].astype(int)

    def score(self, scores: Any) -> Any:
        return scores[..., self.number] if np.ndim(scores) else scores


@dataclass(frozen=True)
class SeveralClasses(Classes):
    """Several diagnoses. A model's scores are the log-odds of the later class in each pair."""

    classes: tuple[str, ...]  # the controls come first, if there are any
    has_controls: bool = True
    column: str = "diagnosis"
    kind: Literal["several_classes"] = "several_classes"

    beside_headline: ClassVar[tuple[str, ...]] = ("balanced_accuracy",)
    figures: ClassVar[tuple[str, ...]] = ()
    figures_of_a_model: ClassVar[tuple[str, ...]] = ("confusion",)
    reads_every_class: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not 2 <= len(set(self.classes)) == len(self.classes) <= MOST_CLASSES:
            raise InputError(
                f"--classes takes 2 to {MOST_CLASSES} different classes, and there are {len(self.classes)}: "
                f"{first_few(self.classes)}. Name those to tell apart, such as --classes MDD,BD,HC."
            )

    @property
    def words(self) -> Words:
        return WORDS._replace(
            disagreeing="different diagnoses",
            reference="controls" if self.has_controls else "training people",
            metrics_method=(
                "Each pair of classes had its own calibrated log-odds, which were coupled into one probability for "
                "each class (Price et al. 1995); the decision was the most probable class. Metrics pool the test "
                "predictions. A pair's AUC is among its two classes, with each fit's scores first standardised on its "
                "held-out training people, and the overall AUC is the mean of the pairs' (Hand and Till 2001)."
            ),
            unsupported="tells only two classes apart. For --classes, use auto, tangent, hwstcl, knowmdd or a "
            "classifier in OnFeatures that scores each class, as one with decision_function_shape='ovo' does not",
            performance_note="The AUC is the mean over the pairs of classes. By chance, the balanced accuracy is "
            f"{1 / len(self.classes):.2f}.",
        )

    @property
    def contrasts(self) -> Sequence[Pair]:
        return [
            Pair(
                (self.classes[first], self.classes[second]),
                self.column,
                labels=(first, second),
                number=number,
                has_controls=self.has_controls and first == 0,
            )
            for number, (first, second) in enumerate(combinations(range(len(self.classes)), 2))
        ]

    @property
    def control_name(self) -> str | None:
        return self.classes[0] if self.has_controls else None

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def as_spelled_in(self, people: pd.DataFrame, theirs: Target) -> Target:
        if self.column not in people:
            return self
        spellings = {str(name).casefold(): name for name in people[self.column].dropna().unique()}
        if self.control_name and theirs.control_name:
            spellings.setdefault(self.control_name.casefold(), theirs.control_name)
        if absent := [name for name in self.classes if name.casefold() not in spellings]:
            raise InputError(
                f"The classes {first_few(self.classes, MOST_CLASSES)} are needed, and nobody here is "
                f"{first_few(absent)}. Give people of each class, under these names; to explain a model, people "
                "without any diagnosis will also do."
            )
        return replace(self, classes=tuple(spellings[name.casefold()] for name in self.classes))

    def as_columns(self, y: Array) -> Array:
        """The two classes of a pair weigh the same, and everyone else stands between them, at the mean."""
        columns = []
        for pair in self.contrasts:
            lower, higher = pair.sides_of(y)
            columns.append(higher / higher.mean(axis=0).clip(1e-9) - lower / lower.mean(axis=0).clip(1e-9))
        return np.stack(columns, axis=-1)

    def as_scores(self, columns: Array) -> Any:
        return columns

    def from_outputs(self, outputs: Any) -> Any:
        if outputs.ndim == 1 or outputs.shape[1] == 1:  # For two classes, scikit-learn gives their log-odds.
            return outputs.reshape(-1, 1)
        firsts, seconds = np.triu_indices(len(self.classes), 1)
        return outputs[:, seconds] - outputs[:, firsts]

    def score(self, scores: Any) -> Any:
        raise InputError("Several classes are explained one pair at a time: give cohort.for_contrast(pair).")

    def calibration(
        self, scores: Array, y: Array, offset: Array | None = None, prior: SlopePrior = FIELD
    ) -> Calibration:
        lines = []
        for pair in self.contrasts:
            who, sides = pair.among(y)
            given = None if offset is None else pair.score(offset[who])
            lines.append(pair.calibration(pair.score(scores[who]), sides, given, prior))
        return Calibration(np.array([line.slope for line in lines]), np.array([line.intercept for line in lines]))

    def loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        return -outputs.float().log_softmax(dim=1).gather(1, y.long()[:, None]).mean()

    def link(self, scores: Any) -> Array:
        return coupled(np.asarray(scores), len(self.classes))

    def class_probabilities(self, scores: Array) -> Array:
        return self.link(scores)

    def predicted(self, scores: Array, classes: Array) -> Array:
        return np.asarray(classes[self.link(scores).argmax(axis=1)])

    def metrics(self, sites: Array) -> dict[str, Metric]:
        pooled = partial(self._mean_auc, sites=np.zeros(0))
        found = {
            "auc": Metric("AUC", "AUC", pooled, class_interval, ranks=True),
            "accuracy": Metric("Accuracy", "ACC", metrics.top_accuracy, class_interval),
            "balanced_accuracy": Metric("Balanced accuracy", "BACC", metrics.mean_recall, class_interval),
        }
        return found | self._within_site(self._mean_auc, sites)

    def _mean_auc(self, y: Array, scores: Array, sites: Array) -> Estimate:
        """Over the pairs that have one (Hand and Till 2001); within site, if sites are given."""
        estimates = []
        for pair in self.contrasts:
            who, sides = pair.among(y)
            own = pair.score(scores[who])
            estimate = metrics.within_site_auc(sides, own, sites[who]) if len(sites) else metrics.auc(sides, own)
            if not np.isnan(estimate.value):
                estimates.append(estimate.among_more(who))
        if not estimates:
            return Estimate(np.nan, np.zeros(len(y)))
        # The pairs share their people, so together they are counted as worth one.
        information = float(np.mean([each.information for each in estimates]))
        return replace(metrics.average(estimates), information=information)

    def checks(self, y: Array, predictions: Array, guesses: Array) -> dict[str, float]:
        return {"brier": np.square(predictions - np.eye(len(self.classes))[y]).sum(axis=1).mean()}

    def headlines(self, labellings: Array, scores: Array) -> Array:
        return np.column_stack([pair.headlines(labellings, pair.score(scores)) for pair in self.contrasts])

    def prediction_columns(self, y: Array, predictions: Array) -> dict[str, Array]:
        by_class = {f"probability_{name}": column for name, column in zip(self.classes, predictions.T, strict=True)}
        return {"label": self.as_written(y), **by_class}

    def score_columns(self, y: Array, scores: Array) -> dict[str, Array]:
        by_pair = {f"score_{pair.classes[1]}_against_{pair.classes[0]}": pair.score(scores) for pair in self.contrasts}
        return {"label": self.as_written(y), **by_pair}

    def head_counts(self, y: Array) -> dict[str, int]:
        return {f"n {name}": int(who.sum()) for name, who in self.groups(y).items()}

    def rule(self, y: Array, held_out: HeldOut) -> "MostProbable":
        confidence = []
        for pair in self.contrasts:
            who, sides = pair.among(held_out.y)
            confidence.append(confidence_in(pair.score(held_out.scores[:, who]), sides))
        return MostProbable(self.classes, tuple(self.counts(y).tolist()), np.array(confidence))

    def contrast_behind(self, answer: Answer) -> Pair:
        """The most probable class against the next."""
        probabilities = answer.probabilities or {}
        leading = set(sorted(probabilities, key=probabilities.__getitem__)[-2:])
        return next(pair for pair in self.contrasts if set(pair.classes) == leading)


def coupled(log_odds: Array, classes: int) -> Array:
    """Each class's probability from each pair's log-odds (Price et al. 1995): (..., pairs) to (..., classes).

    It is exact where the pairs agree, and a class that is ruled out has no say between the others.
    """
    firsts, seconds = np.triu_indices(classes, 1)
    against = np.zeros((*log_odds.shape[:-1], classes, classes))
    against[..., firsts, seconds], against[..., seconds, firsts] = log_odds, -log_odds
    return np.asarray(softmax(-logsumexp(against, axis=-1), axis=-1))


@dataclass(frozen=True)
class MostProbable(Rule):
    """Each class's probability, and the class that has the highest."""

    classes: tuple[str, ...]
    counts: tuple[int, ...]  # of the training people in each class
    confidence: Array  # multiplies each pair's log-odds, so that they match what cross-validation found
    kind: Literal["several_classes"] = "several_classes"

    def answer(self, participant_id: str, score: Any) -> Answer:
        probabilities = coupled(self.confidence * score, len(self.classes))
        by_class = dict(zip(self.classes, probabilities.tolist(), strict=True))
        return Answer(participant_id, self.classes[probabilities.argmax()], probabilities=by_class)

    def at_a_new_site(self, sites: int, metrics: Mapping[str, Interval]) -> tuple[Rule, dict[str, Interval]]:
        shift = shift_at_a_new_site(sites)
        expected = {
            "balanced_accuracy": share_at_a_new_site(metrics["balanced_accuracy"], 0, shift, 1 / len(self.classes))
        }
        return replace(self, confidence=self.confidence / (1 + shift**2)), expected

    def columns(self, answers: Sequence[Answer]) -> dict[str, list[Any]]:
        by_class: dict[str, list[Any]] = {
            f"probability_{name}": [each.probabilities[name] if each.probabilities else np.nan for each in answers]
            for name in self.classes
        }
        return by_class | {"decision": [each.decision for each in answers]}

    def in_words(self, answer: Answer) -> str:
        listed = ", ".join(f"{name} {value:.3f}" for name, value in (answer.probabilities or {}).items())
        return f"{answer.decision} (probability of {listed})"

    def training_in_words(self, people: int, simulated: bool) -> str:
        counted = ", ".join(f"{count} {name}" for name, count in zip(self.classes, self.counts, strict=True))
        return f"on {people} {'simulated ' if simulated else ''}people ({counted})"

    def performance_in_words(self, metrics: Mapping[str, Interval]) -> str:
        return (
            f"balanced accuracy {metrics['balanced_accuracy'].value:.0%}, where chance gives "
            f"{1 / len(self.classes):.0%}."
        )
