"""A fitted model with all that scoring a stranger needs: what it was trained on, and how well it did."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits
from typing_extensions import TypedDict

from restdx.atlases import Atlas
from restdx.cohort import Cohort, Target
from restdx.deployment.applicability import Applicability
from restdx.deployment.codec import Reader, Writer
from restdx.deployment.files import read_file, write_file
from restdx.deployment.migrations import migrated
from restdx.errors import InputError, concerning, first_few
from restdx.evaluation.finding import MEANINGS, Verdict
from restdx.features.scan import Scan
from restdx.files import require_new_file
from restdx.models.base import Model
from restdx.progress import tracked

CANNOT_SAY = "cannot say"


@dataclass(frozen=True)
class Answer:
    """What a trained model says of one person.

    Args:
        participant_id: Who.
        probability: Of the patients' class; None where the model cannot say.
        decision: A class's name, or "cannot say".
        reason: Why it cannot say.
        warnings: What weakens the answer.
    """

    participant_id: str
    probability: float | None
    decision: str
    reason: str = ""
    warnings: list[str] = field(default_factory=list)


def as_table(answers: list[Answer]) -> pd.DataFrame:
    """One row a person.

    Args:
        answers: From `TrainedModel.answers`.
    """
    rows = [vars(answer) | {"warnings": "; ".join(answer.warnings)} for answer in answers]
    return pd.DataFrame(rows).astype({"probability": float})


class Training(TypedDict):
    """Whom a model learned from.

    The `cohort`'s name, whether it is `simulated`, its numbers of `patients` and `controls`, and the mean and
    standard deviation of each of the model's numeric `covariates`.
    """

    cohort: str
    simulated: bool
    patients: int
    controls: int
    covariates: dict[str, list[float]]


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A model that is ready for new people. Make one with `restdx.train` or `restdx.load_model`.

    These fields, and the `learned` of the estimator's class, are the schema of a model file.

    Args:
        name: What it was trained as, such as "auto".
        estimator: Fitted on everyone.
        atlases: Those that it reads.
        target: What it predicts.
        applicability: For each atlas, what the training people's scans are like.
        tr_range: The shortest and longest TR in training; NaN for matrices.
        confidence: Multiplies the log-odds, so that they match what cross-validation found.
        training: Whom it learned from.
        performance: The `protocol`, and [value, low, high] for `auc`, `sensitivity` and `specificity`.
        verdict: Whether that performance is real.
        cautions: What else is repeated with each answer.
    """

    name: str
    estimator: Model
    atlases: dict[str, Atlas]
    target: Target
    applicability: dict[str, Applicability]
    tr_range: tuple[float, float]
    confidence: float
    training: Training
    performance: dict[str, Any]
    verdict: Verdict
    cautions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<TrainedModel {self.name}, on {self.training['cohort']}; atlases {', '.join(self.atlases)}>"

    def describe(self) -> str:
        """Its finding, whom it learned from, and how well it did."""
        return f"{self.verdict.sentence} {self.record()}"

    def record(self) -> str:
        """Whom it learned from, and how well it did."""
        patients = "simulated patients" if self.training["simulated"] else "patients"
        if self.classes[1] != "patient":
            patients += f" ({self.classes[1]})"
        auc, sensitivity, specificity = (
            self.verdict.auc,
            self.performance["sensitivity"],
            self.performance["specificity"],
        )
        interval = f" ({auc.low:.2f} to {auc.high:.2f})" if auc.low >= 0 else ""
        return (
            f"This is {self.name}, trained on {self.training['patients']} {patients} and "
            f"{self.training['controls']} controls. By {self.performance['protocol']}: {self.verdict.headline} "
            f"{auc.value:.2f}{interval}, sensitivity {sensitivity[0]:.0%}, specificity {specificity[0]:.0%}."
        )

    @property
    def classes(self) -> tuple[str, str]:
        """The controls' name, then the patients'."""
        return self.target.classes

    @property
    def standing_warnings(self) -> list[str]:
        """What is repeated with every answer: any finding but "supported", and the cautions."""
        if self.verdict.finding == "supported":
            return list(self.cautions)
        return [f'the model\'s finding is "{self.verdict.finding}": {MEANINGS[self.verdict.finding]}', *self.cautions]

    @property
    def covariates(self) -> dict[str, list[str]]:
        """Each column that the model reads, with the texts that it knows unless it is a number."""
        return self.estimator.columns_used()

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """One row a person: participant_id, probability, decision, reason and warnings.

        Args:
            cohort: The people to score. They need no diagnosis.
        """
        return as_table(self.answers(cohort))

    def answers(self, cohort: Cohort) -> list[Answer]:
        """What `predict` gives, as a list.

        Args:
            cohort: The people to score.
        """
        self.check(cohort)
        # One thread gives the same bits everywhere, and on these small matrices more only wait for each other.
        with threadpool_limits(1):
            return [self._answer(cohort.alone(at)) for at in tracked(range(len(cohort)), "Scoring", len(cohort))]

    def check(self, cohort: Cohort) -> None:
        """Refuse people who lack one of the model's atlases or covariates.

        Args:
            cohort: The people to score.
        """
        for name, atlas in self.atlases.items():
            if name not in cohort.atlases or cohort.atlas(name).names != atlas.names:
                raise InputError(
                    f"The model needs series in the {len(atlas)} regions of its atlas {name}, and these people have "
                    f"{first_few(cohort.atlases)}. Give series in the model's atlases: {first_few(self.atlases)}."
                )
            if cohort.has_series(name) != (self.applicability[name].seconds > 0):
                kind = "matrices" if cohort.has_series(name) else "series"
                raise InputError(f"The model was trained on {kind} in {name}. Give the same for these people.")
        if absent := [name for name in self.covariates if not cohort.has_column(name)]:
            raise InputError(
                f"The model needs {first_few(absent)}, and nobody here has it. Add it to the table of people, or for "
                f"one person give --covariate {absent[0]}=VALUE."
            )

    def _answer(self, person: Cohort) -> Answer:
        refusals, warnings = [], self.standing_warnings
        for name, usual in self.applicability.items():
            refused, warned = usual.objections(person.recordings(name)[0])
            refusals += [f"{name}: {text}" for text in refused]
            warnings += [f"{name}: {text}" for text in warned]
        scans = [scan for name in self.atlases for scan in person.recordings(name) if isinstance(scan, Scan)]
        row, fewest = person.blind(self.covariates).people.iloc[0], self.estimator.fewest_frames()[0]
        if not refusals and (frames := min(map(len, scans), default=fewest)) < fewest:
            refusals.append(f"the scan has {frames} usable frames, and the model needs {fewest}")
        if scans and not 0.95 * self.tr_range[0] <= scans[0].tr <= 1.05 * self.tr_range[1]:
            trained = " to ".join(dict.fromkeys(f"{seconds:g}" for seconds in self.tr_range))
            warnings.append(f"a TR of {scans[0].tr:g} s is outside training's {trained} s")
        warnings += [
            f"{name} is missing or was not seen in training, so the model does without it"
            for name, known in self.covariates.items()
            if pd.isna(row[name]) or (known and str(row[name]) not in known)
        ]
        for name, (mean, spread) in self.training["covariates"].items():
            if (distance := abs(pd.to_numeric(row[name], errors="coerce") - mean) / spread) > 4:
                far = f"{name} is {row[name]}, far from the training people's {mean:.3g} (SD {spread:.2g})"
                (refusals if distance > 15 else warnings).append(far)
        if refusals:
            return Answer(person.ids[0], None, CANNOT_SAY, "; ".join(refusals), warnings)
        probability = float(self.target.link(self.confidence * self.estimator.decision_function(person)[0]))
        return Answer(person.ids[0], probability, self.classes[int(probability >= 0.5)], "", warnings)

    def save(self, path: str | Path) -> None:
        """Write the model file.

        Args:
            path: A file that does not yet exist.
        """
        require_new_file(Path(path))
        writer = Writer()
        write_file(Path(path), writer.plain(self), writer.arrays)


def load_model(path: str | Path) -> TrainedModel:
    """Open a model file of this or any earlier release. No code is run from it.

    Args:
        path: A file from `restdx train` or `TrainedModel.save`. If it holds your own class, import that first.
    """
    with concerning(path):
        content = read_file(Path(path))
        reader = Reader(content.arrays)
        try:
            model: TrainedModel = reader.read(TrainedModel, migrated(content))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(f"its content is not what its model's class declares ({cause}); train it again") from None
    return replace(model, cautions=tuple(dict.fromkeys([*model.cautions, *reader.warnings])))
