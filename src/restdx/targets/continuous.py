"""A number, such as a symptom score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.errors import InputError, first_few
from restdx.statistics.calibration import FIELD, Calibration, SlopePrior
from restdx.statistics.held_out import HeldOut, usual_errors
from restdx.statistics.intervals import Interval, difference_interval, error_interval, inflation, pearson_interval
from restdx.statistics.meta_analysis import Effects
from restdx.statistics.metrics import average, correlation, mean_absolute_error, within_site_correlation
from restdx.statistics.new_sites import shift_at_a_new_site
from restdx.targets.answers import Answer, Rule
from restdx.targets.base import Contrast, Metric, Target, Words
from restdx.words import UNITS, capitalised, listed, number, variable

if TYPE_CHECKING:
    from torch import Tensor

# Codes for a missing value. One is refused if it lies several times the usual range away.
MISSING_CODES, FARTHEST = (88, 99, 888, 999, 9999), 2
# A new site's people may lie outside the range of a few training sites', and no scan shows that.
SITES_FOR_AN_INTERVAL = 10


def require_no_codes(people: pd.DataFrame, column: str, heading: str) -> None:
    """Refuse a number such as 999 that stands for a missing value."""
    values = people[column]
    low, high = values.quantile([0.1, 0.9])
    far = values[(values - values.median()).abs() > FARTHEST * (high - low)]
    if high > low and len(codes := far[far.abs().isin(MISSING_CODES)]):
        raise InputError(
            f"{heading} is {listed(map('{:g}'.format, codes), 'or')} for "
            f"{first_few(people['participant_id'][codes.index])}, far from everyone else's. If that means missing, "
            "write n/a."
        )


@dataclass(frozen=True)
class Continuous(Contrast):
    """A number. A model's score is its prediction, in the number's own units."""

    column: str
    heading: str  # what the user calls that column
    kind: Literal["number"] = "number"

    headline: ClassVar[str] = "correlation"
    chance: ClassVar[float] = 0.0
    beside_headline: ClassVar[tuple[str, ...]] = ("mae",)
    moved_by_a_shift: ClassVar[tuple[str, str]] = "mae", "error"
    figures: ClassVar[tuple[str, ...]] = ()
    figures_of_a_model: ClassVar[tuple[str, ...]] = ("predictions",)

    @classmethod
    def of(cls, people: pd.DataFrame, column: str, heading: str) -> "Continuous":
        """The target, if the column holds numbers and no code for a missing one."""
        values = people[column]
        if not pd.api.types.is_numeric_dtype(values) or values.nunique() < 3:
            raise InputError(
                f"--target takes 3 or more different numbers, and {heading} has "
                f"{first_few(values.dropna().unique()) or 'none'}. Correct any text in it; for two groups, use --label."
            )
        require_no_codes(people, column, heading)
        return cls(column, heading)

    @property
    def words(self) -> Words:
        name = variable(self.heading)
        return Words(
            subject=name,
            metric="correlation",
            meanings={
                "supported": f"the scans predict {name}, and the confounds that were checked do not explain it",
                "confounded": f"something other than the brain predicts {name}, and may explain the result",
                "not shown": f"there is too little evidence that the scans predict {name}",
            },
            success=f"It predicts {name}",
            differ=f"{capitalised(name)} is related to",
            alike=f"{capitalised(name)} is not significantly related to",
            disagreeing=f"another {self.heading}",
            reference="training people",
            regression="linear regression",
            loss="squared error",
            effect_size="partial correlation",
            metrics_method=(
                "Metrics were computed from the pooled test predictions. For the correlation, each fold's "
                "predictions were first converted to z-scores, by its held-out training participants. The error was "
                "compared with that of always predicting the training mean."
            ),
            unsupported="cannot predict a number. For --target, use auto, tangent, hwstcl or knowmdd",
        )

    @property
    def sides(self) -> tuple[str, str]:
        return f"lower {variable(self.heading)}", f"higher {variable(self.heading)}"

    @property
    def strata_names(self) -> tuple[str, ...]:
        return self.sides

    @property
    def directions(self) -> tuple[str, str]:
        return f"weaker with {self.sides[1]}", f"stronger with {self.sides[1]}"

    @property
    def control_name(self) -> None:
        return None

    def amount(self, value: float) -> str:
        """With its unit, where that is known."""
        return f"{number(value)} {UNITS.get(self.column.partition('_')[0], UNITS.get(self.column, ''))}".strip()

    def values(self, people: pd.DataFrame) -> Array:
        return people[self.column].to_numpy(float)

    def as_written(self, y: Array) -> Array:
        return y

    def knows(self, people: pd.DataFrame) -> Array:
        return people[self.column].notna().to_numpy()

    def as_spelled_in(self, people: pd.DataFrame, theirs: Target) -> Target:
        return self.of(people, self.column, self.heading) if self.column in people else self

    def strata(self, y: Array) -> Array:
        """0 for the lower half, and 1 for the higher. Ties go to whichever side makes the halves more even."""
        above, from_middle = y > np.median(y), y >= np.median(y)
        return np.asarray(above if above.mean() >= 1 - from_middle.mean() else from_middle, int)

    def groups(self, y: Array) -> dict[str, Array]:
        return {"everyone": np.ones(len(y), bool)}

    def controls(self, y: Array) -> Array:
        return np.zeros(len(y), bool)

    def summary(self, y: Array) -> str:
        return (
            f"{variable(self.heading)} {number(y.min())} to {self.amount(y.max())}, mean {number(y.mean())}, SD "
            f"{number(pd.Series(y).std())}"
        )

    def encode(self, labels: Any) -> tuple[Array, Array]:
        y = np.asarray(labels, float)
        if not np.isfinite(y).all() or len(np.unique(y)) < 2:
            raise InputError(f"Fitting {self.heading} needs a number for each person, and they must differ.")
        return np.empty(0), y

    def calibration(
        self, scores: Array, y: Array, offset: Array | None = None, prior: SlopePrior = FIELD
    ) -> Calibration:
        return Calibration.linear(scores, y, offset)

    def plain_regression(self) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge()

    def for_a_network(self, y: Array) -> Array:
        return np.asarray((y - y.mean()) / y.std())

    def loss(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        return (outputs - y).square().mean()

    def loss_of_guessing(self, y: Array) -> float:
        return 1.0

    def link(self, scores: Any) -> Array:
        return np.asarray(scores, float)

    def class_probabilities(self, scores: Array) -> Array:
        raise InputError(f"A model of {self.heading} has no classes. Use predict.")

    def predicted(self, scores: Array, classes: Array) -> Array:
        return scores

    def metrics(self, sites: Array) -> dict[str, Metric]:
        found = {
            "correlation": Metric("Correlation", "r", correlation, pearson_interval, ranks=True),
            "mae": Metric(
                f"Mean absolute error{f' ({UNITS[self.column]})' if self.column in UNITS else ''}",
                "error",
                mean_absolute_error,
                error_interval,
            ),
        }
        if len(set(sites)) > 1:
            within = partial(within_site_correlation, sites=sites)
            found["within_site_correlation"] = Metric(
                "Correlation within site", "site r", within, pearson_interval, ranks=True
            )
        return found

    def checks(self, y: Array, predictions: Array, guesses: Array) -> dict[str, float]:
        return {
            "mae_of_guessing": mean_absolute_error(y, guesses).value,
            "r2": 1 - np.mean((y - predictions) ** 2) / np.mean((y - guesses) ** 2),
        }

    def headlines(self, labellings: Array, scores: Array) -> Array:
        return np.array([correlation(*pair).value for pair in zip(labellings, scores, strict=True)])

    def headline_at(self, signal: Array) -> Array:
        return np.asarray(signal / np.hypot(1, signal))

    def from_least_squares(self, mean: float, slope: float, left: float) -> Calibration:
        return Calibration(slope, mean)

    def unvalidated_rule(self, counts: Sequence[int]) -> Rule:
        return ErrorBand(self.heading, (np.nan, np.nan))

    def prediction_columns(self, y: Array, predictions: Array) -> dict[str, Array]:
        return {"target": y, "prediction": predictions}

    def score_columns(self, y: Array, scores: Array) -> dict[str, Array]:
        return {"target": y, "score": scores}

    def head_counts(self, y: Array) -> dict[str, int]:
        return {"people": len(y)}

    def site_effects(self, values: Array, ys: Sequence[Array]) -> Effects:
        people = np.array([len(y) for y in ys])
        return Effects(np.arctanh(values.clip(-0.99, 0.99)), 1 / (people - 3).clip(1), np.tanh)

    def separation(self, y: Array, fitted: Array) -> float:
        """Never: whatever sets a number's halves apart, it still varies within each."""
        return 0.5

    def effect_size(self, standardised_slope: Array, partial_correlation: Array) -> Array:
        return partial_correlation

    def remarks(self, held_out: HeldOut, real_finding: Interval | None) -> list[str]:
        error = average([mean_absolute_error(held_out.y, predictions) for predictions in held_out.scores])
        guessing = mean_absolute_error(held_out.y, held_out.guesses)
        saved, _ = difference_interval((guessing - error).by_group(held_out.groups), inflation(held_out.fold_count))
        relation = "better than" if saved.low > 0 else "worse than" if saved.high < 0 else "not shown to be better than"
        return [
            f"Its mean absolute error is {self.amount(error.value)}, which is {relation} guessing the mean "
            f"({self.amount(guessing.value)})."
        ]

    def local_values(self, people: pd.DataFrame) -> Array | None:
        known = (
            self.column in people and pd.api.types.is_numeric_dtype(people[self.column]) and self.knows(people).all()
        )
        return self.values(people) if known else None

    def rule(self, y: Array, held_out: HeldOut) -> "ErrorBand":
        return ErrorBand(self.heading, usual_errors(held_out.y - held_out.scores))


@dataclass(frozen=True)
class ErrorBand(Rule):
    """The predicted number, with an interval from the errors that cross-validation found."""

    heading: str
    errors: tuple[float, float]  # added to a prediction, they give the two ends of its 95% interval, or NaN
    kind: Literal["number"] = "number"

    confidence = 1.0

    def answer(self, participant_id: str, score: Any) -> Answer:
        value = float(score)
        return Answer(participant_id, prediction=Interval(value, value + self.errors[0], value + self.errors[1]))

    def at_a_new_site(self, sites: int, metrics: Mapping[str, Interval]) -> tuple[Rule, dict[str, Interval]]:
        wider = 1 + shift_at_a_new_site(sites) ** 2 if sites >= SITES_FOR_AN_INTERVAL else np.nan
        error = Interval(*(end * wider for end in metrics["mae"]))
        return replace(self, errors=(self.errors[0] * wider, self.errors[1] * wider)), {"mae": error}

    def with_local_errors(self, errors: tuple[float, float] | None) -> Rule:
        """Without their values, a difference in the people cannot be told from one in the scanner."""
        return replace(self, errors=errors or (np.nan, np.nan))

    @property
    def new_site_in_words(self) -> str:
        if np.isnan(self.errors[0]):
            return f"there is no interval, since its people's {self.heading} may lie outside the training people's"
        return "the interval is wider, to allow for differences between scanners"

    def columns(self, answers: Sequence[Answer]) -> dict[str, list[Any]]:
        rows = [each.prediction or (np.nan,) * 3 for each in answers]
        return {name: [row[at] for row in rows] for at, name in enumerate(("prediction", "low", "high"))}

    def in_words(self, answer: Answer) -> str:
        assert answer.prediction
        value, low, high = answer.prediction
        interval = "no interval" if np.isnan(low) else f"95% interval {number(low)} to {number(high)}"
        return f"{self.heading} {number(value)} ({interval})"

    def training_in_words(self, people: int, simulated: bool) -> str:
        return f"to predict {self.heading} on {people} {'simulated ' if simulated else ''}people"

    def performance_in_words(self, metrics: Mapping[str, Interval]) -> str:
        error = metrics["mae"].value
        return "its error is not known." if np.isnan(error) else f"mean absolute error {number(error)}."
