"""A fitted model with all that scoring a stranger needs: what it was trained on, and how well it did."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from restdx.atlases import Atlas
from restdx.cohort import Cohort
from restdx.deployment.applicability import Norms
from restdx.deployment.files import read_state, write_state
from restdx.errors import InputError, first_few
from restdx.files import require_new_file
from restdx.models.base import Model
from restdx.progress import tracked

CANNOT_SAY = "cannot say"


@dataclass(frozen=True)
class Answer:
    participant_id: str
    probability: float | None  # of the positive class; none where the model cannot say
    decision: str
    reason: str = ""
    warnings: list[str] = field(default_factory=list)


def as_table(answers: list[Answer]) -> pd.DataFrame:
    rows = [vars(answer) | {"warnings": "; ".join(answer.warnings)} for answer in answers]
    return pd.DataFrame(rows).astype({"probability": float})


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    name: str
    estimator: Model
    atlases: dict[str, Atlas]
    classes: tuple[str, str]
    norms: dict[str, Norms]
    tr_range: tuple[float, float]
    confidence: float  # multiplies the log-odds, so that they match what cross-validation found
    training: dict[str, Any]  # cohort, simulated, patients, controls; numeric covariates' mean and spread
    performance: dict[str, Any]  # protocol, and [value, low, high] for auc, sensitivity and specificity

    def __repr__(self) -> str:
        return f"<TrainedModel {self.name}, on {self.training['cohort']}; atlases {', '.join(self.atlases)}>"

    def describe(self) -> str:
        kind = "simulated " * self.training["simulated"]
        disorder = f" ({self.classes[1]})" * (self.classes[1] != "patient")
        auc, sensitivity, specificity = (self.performance[name] for name in ("auc", "sensitivity", "specificity"))
        return (
            f"{self.name}, trained on {self.training['patients']} {kind}patients{disorder} and "
            f"{self.training['controls']} controls. By {self.performance['protocol']}: AUC {auc[0]:.2f} ({auc[1]:.2f} "
            f"to {auc[2]:.2f}), sensitivity {sensitivity[0]:.0%}, specificity {specificity[0]:.0%}."
        )

    @property
    def beats_chance(self) -> bool:
        return bool(self.performance["auc"][1] > 0.5)

    @property
    def covariates(self) -> dict[str, list[str]]:
        """Each column that the model reads, with the texts that it knows unless it is a number."""
        return self.estimator.columns_used()

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """One row a person: participant_id, probability, decision, reason and warnings."""
        return as_table(self.answers(cohort))

    def answers(self, cohort: Cohort) -> list[Answer]:
        self.check(cohort)
        # One thread gives the same bits everywhere, and on these small matrices more only wait for each other.
        with threadpool_limits(1):
            return [self._answer(cohort.alone(at)) for at in tracked(range(len(cohort)), "Scoring", len(cohort))]

    def check(self, cohort: Cohort) -> None:
        for name, atlas in self.atlases.items():
            if name not in cohort.atlases or cohort.atlas(name).names != atlas.names:
                raise InputError(
                    f"The model needs series in the {len(atlas)} regions of its atlas {name}, and these people "
                    f"have {first_few(cohort.atlases)}. Give series in the model's atlases: {first_few(self.atlases)}."
                )
        if absent := [name for name in self.covariates if name not in cohort.people]:
            raise InputError(
                f"The model needs {first_few(absent)}, and nobody here has it. Add it to the table of people, or for one "
                f"person give --covariate {absent[0]}=VALUE."
            )

    def _answer(self, person: Cohort) -> Answer:
        refusals, warnings = [], []
        for name, norms in self.norms.items():
            refused, warned = norms.objections(person.scans(name)[0])
            refusals += [f"{name}: {text}" for text in refused]
            warnings += [f"{name}: {text}" for text in warned]
        row, fewest = person.people.iloc[0], self.estimator.fewest_frames()[0]
        if not refusals and (frames := min(len(person.scans(name)[0]) for name in self.atlases)) < fewest:
            refusals.append(f"the scan has {frames} usable frames, and the model needs {fewest}")
        if not 0.95 * self.tr_range[0] <= row["tr"] <= 1.05 * self.tr_range[1]:
            usual = " to ".join(dict.fromkeys(f"{seconds:g}" for seconds in self.tr_range))
            warnings.append(f"a TR of {row['tr']:g} s is outside training's {usual} s")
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
        probability = float(expit(self.confidence * self.estimator.decision_function(person)[0]))
        return Answer(person.ids[0], probability, self.classes[probability >= 0.5], "", warnings)

    def save(self, path: str | Path) -> None:
        require_new_file(Path(path))
        atlases = {name: atlas.regions.to_dict("list") for name, atlas in self.atlases.items()}
        write_state(Path(path), vars(self) | {"atlases": atlases})


def load_model(path: str | Path) -> TrainedModel:
    state = read_state(Path(path))
    state["atlases"] = {name: Atlas(name, pd.DataFrame(regions)) for name, regions in state["atlases"].items()}
    state |= {name: tuple(state[name]) for name in ("classes", "tr_range")}
    return TrainedModel(**state)
