"""What the JSON API answers with."""

from typing import Any

from pydantic import BaseModel, Field

from restdx.deployment.trained import Answer, TrainedModel
from restdx.web.guard import LARGEST_UPLOAD


class ModelInfo(BaseModel):
    """A model on the server, and what it needs.

    Args:
        id: Its name in the API's paths.
        description: What it is, in words.
        finding: Whether its performance is real.
        target: The column that it predicts.
        classes: The two diagnoses, control first.
        atlases: Each atlas that it needs, with its number of regions.
        matrices: Whether it takes connectivity matrices, and not series.
        covariates: Each that it needs, with its levels unless it is a number.
        performance: The protocol, and each metric with its interval.
        simulated: Whether it was trained on simulated people.
        sample: Whether the server has a sample person to score.
        largest_upload: The limit on a request, in bytes.
    """

    id: str
    description: str
    finding: str = Field(description='"supported", "confounded" or "not shown".')
    target: str
    classes: tuple[str, str] = Field(description="Control first.")
    atlases: dict[str, int] = Field(description="Each atlas that it needs, with its number of regions.")
    matrices: bool
    covariates: dict[str, list[str]] = Field(description="Each that it needs, with its levels unless it is a number.")
    performance: dict[str, Any] = Field(description="The protocol; each metric as value, low, high.")
    simulated: bool
    sample: bool
    largest_upload: int = LARGEST_UPLOAD

    @classmethod
    def of(cls, name: str, model: TrainedModel, sample: bool) -> "ModelInfo":
        """Describe a model.

        Args:
            name: Its ID.
            model: The model.
            sample: Whether the server has a sample person.
        """
        return cls(
            id=name,
            description=model.describe(),
            finding=model.verdict.finding,
            target=model.target.column,
            classes=model.classes,
            atlases={atlas.name: len(atlas) for atlas in model.atlases.values()},
            matrices=bool(model.matrices),
            covariates=model.covariates,
            performance=model.performance,
            simulated=model.training["simulated"],
            sample=sample,
        )


class Prediction(BaseModel):
    """A model's answer for one person.

    Args:
        participant_id: The person's ID; unless one is given, from the files' names.
        probability: Of the second class; null where the model cannot say.
        decision: A class, or "cannot say".
        reason: Why the model cannot say, if it cannot.
        warnings: What to bear in mind about this answer.
        prediction: For a model of a number: that, and the two ends of its 95% interval.
        page: The printable page, as HTML, if it was asked for.
    """

    participant_id: str
    probability: float | None = Field(description="Of the second class; null where the model cannot say.")
    decision: str = Field(description='A class, or "cannot say".')
    reason: str
    warnings: list[str]
    prediction: tuple[float, float, float] | None = Field(description="For a model of a number: value, low, high.")
    page: str | None = Field(description="The printable page, as HTML, if it was asked for.")

    @classmethod
    def of(cls, answer: Answer, page: str | None = None) -> "Prediction":
        """An answer as the API gives it.

        Args:
            answer: The model's.
            page: Its printable page.
        """
        return cls(**vars(answer), page=page)


class FileInfo(BaseModel):
    """One uploaded file, as a model understands it.

    Args:
        name: As it is stored.
        understood: What it was taken for, or why it cannot be used.
        usable: Whether it can.
        aside: Whether it is for another of the server's models, and is not read by this one.
    """

    name: str
    understood: str
    usable: bool
    aside: bool = False


class UploadInfo(BaseModel):
    """One person's files, as a model understands them.

    Args:
        files: Each of them.
        missing: The model's atlases that no file gives.
        tr: The TR that the files state, if they all state one.
        participant_id: The ID in their names.
    """

    files: list[FileInfo]
    missing: list[str]
    tr: float | None
    participant_id: str


class Batch(BaseModel):
    """A model's answers for several people.

    Args:
        people: One for each.
        notes: Who and what was left out, and what the user should know of the reading.
        csv: The table that `restdx predict` writes.
    """

    people: list[Prediction]
    notes: list[str]
    csv: str
