"""What the JSON API answers with."""

import math
from typing import Any

from pydantic import BaseModel, Field

from restdx.deployment.trained import TrainedModel
from restdx.targets import Answer
from restdx.web.guard import LARGEST_UPLOAD


class ModelInfo(BaseModel):
    """A model on the server, and what it needs."""

    id: str  # its name in the API's paths
    description: str  # what it is, in words
    finding: str = Field(description='"supported", "confounded" or "not shown".')
    look: str  # the class that colours it on a page
    sites: list[str] = Field(description="Where it was trained. Give one, or 'training', as the covariate `site`.")
    target: str  # the column that it predicts
    classes: tuple[str, ...] = Field(description="Control first.")
    atlases: dict[str, int] = Field(description="Each atlas that it needs, with its number of regions.")
    matrices: bool  # whether it takes connectivity matrices, and not series
    covariates: dict[str, list[str]] = Field(description="Each that it needs, with its levels unless it is a number.")
    performance: dict[str, Any] = Field(description="The protocol; each metric as value, low, high.")
    simulated: bool  # whether it was trained on simulated people
    sample: bool  # whether the server has a sample person to score
    largest_upload: int = LARGEST_UPLOAD  # the limit on a request, in bytes

    @classmethod
    def of(cls, name: str, model: TrainedModel, sample: bool) -> "ModelInfo":
        """Describe a model."""
        return cls(
            id=name,
            description=model.describe(),
            finding=model.verdict.finding,
            look=model.verdict.look,
            sites=model.training.sites,
            target=model.target.column,
            classes=model.classes,
            atlases={atlas.name: len(atlas) for atlas in model.recorded_atlases.values()},
            matrices=bool(model.training.matrices),
            covariates=model.covariates,
            performance={
                "protocol": model.performance.protocol,
                **{name: each for name, each in model.performance.metrics.items() if not math.isnan(each.value)},
            },
            simulated=model.training.simulated,
            sample=sample,
        )


class Prediction(BaseModel):
    """A model's answer for one person."""

    participant_id: str  # the person's ID; unless one is given, from the files' names
    probability: float | None = Field(description="Of the second class; null where the model cannot say.")
    probabilities: dict[str, float] | None = Field(description="For a model of several classes: each one's.")
    decision: str = Field(description='A class, or "cannot say".')
    reason: str  # why the model cannot say, if it cannot
    warnings: list[str]  # what to bear in mind about this answer
    prediction: tuple[float, float | None, float | None] | None = Field(
        description="For a model of a number: value, low, high."
    )
    page: str | None = Field(description="The printable page, as HTML, if it was asked for.")

    @classmethod
    def of(cls, answer: Answer, page: str | None = None) -> "Prediction":
        """An answer as the API gives it."""
        prediction = answer.prediction and tuple(None if math.isnan(each) else each for each in answer.prediction)
        return cls.model_validate(vars(answer) | {"prediction": prediction, "page": page})


class FileInfo(BaseModel):
    """One uploaded file, as a model understands it."""

    name: str  # as it is stored
    understood: str  # what it was taken for, or why it cannot be used
    usable: bool
    aside: bool = False  # whether it is for another of the server's models, and is not read by this one
    of_a_batch: bool = False  # whether it lists people, and so belongs in a batch


class UploadInfo(BaseModel):
    """One person's files, as a model understands them."""

    files: list[FileInfo]
    missing: list[str]  # the model's atlases that no file gives
    tr: float | None  # the TR that the files state, if they all state one
    participant_id: str  # the ID in their names


class Batch(BaseModel):
    """A model's answers for several people."""

    people: list[Prediction]
    notes: list[str]  # who and what was left out, and what the user should know of the reading
    csv: str  # the table that `restdx predict` writes
