"""The page and the JSON API."""

import os
import re
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import FastAPI, File, Form, HTTPException, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, unknown
from restdx.readers.one_person import load_person
from restdx.report.pages import render
from restdx.report.person import person_page
from restdx.web.guard import LARGEST_UPLOAD, Guard
from restdx.workflows.predict import seconds

MOST_FILES = 32
COVARIATES = TypeAdapter(dict[str, str | float])
ShownAtlas = Annotated[str, Form(description="The atlas that the page shows; by default the model's first.")]
WantsPage = Annotated[bool, Form(description="Whether to draw the printable page too.")]


class ModelInfo(BaseModel):
    """A model on the server, and what it needs.

    Args:
        id: Its name in the API's paths.
        description: What it is, in words.
        classes: The two diagnoses, control first.
        atlases: Each atlas that it needs, with its number of regions.
        covariates: Each that it needs, with its levels unless it is a number.
        performance: The protocol, and each metric with its interval.
        simulated: Whether it was trained on simulated people.
        sample: Whether the server has a sample person to score.
        largest_upload: The limit on a request, in bytes.
    """

    id: str
    description: str
    finding: str = Field(description='"supported", "confounded" or "not shown".')
    classes: tuple[str, str] = Field(description="Control first.")
    atlases: dict[str, int] = Field(description="Each atlas that it needs, with its number of regions.")
    covariates: dict[str, list[str]] = Field(description="Each that it needs, with its levels unless it is a number.")
    performance: dict[str, Any] = Field(description="The protocol; each metric as value, low, high.")
    simulated: bool
    sample: bool
    largest_upload: int = LARGEST_UPLOAD


class Prediction(BaseModel):
    """A model's answer for one person.

    Args:
        participant_id: The person's ID; for an upload, from the files' names.
        probability: Of the second class; null where the model cannot say.
        decision: A class, or "cannot say".
        reason: Why the model cannot say, if it cannot.
        warnings: What to bear in mind about this answer.
        page: The printable page, as HTML, if it was asked for.
    """

    participant_id: str
    probability: float | None = Field(description="Of the second class; null where the model cannot say.")
    decision: str = Field(description='A class, or "cannot say".')
    reason: str
    warnings: list[str]
    page: str | None = Field(description="The printable page, as HTML, if it was asked for.")


def create_app(models: Mapping[str, TrainedModel], token: str | None = None, sample: Cohort | None = None) -> FastAPI:
    """The page and the API for some trained models.

    Args:
        models: The models, by the names that the page lists.
        token: What API requests must send as a bearer token; without one, only localhost is served.
        sample: One person who can be scored without an upload.
    """
    # FastAPI's own docs pages load their scripts from the internet.
    app = FastAPI(title="restdx", version=__version__, openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    # Scoring holds the interpreter's lock anyway, and one at a time keeps memory flat.
    scoring, reading = threading.Lock(), threading.Semaphore(2)

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def bad_form(request: Request, error: RequestValidationError) -> JSONResponse:
        return bad_input(request, InputError(" ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors())))

    def find(model_id: str) -> TrainedModel:
        if model_id not in models:
            raise HTTPException(404, str(unknown("model", model_id, models)))
        return models[model_id]

    def score(model: TrainedModel, person: Cohort, atlas: str, page: bool) -> Prediction:
        if atlas and atlas not in model.atlases:
            raise unknown("atlas of this model", atlas, model.atlases)
        with scoring:
            (answer,) = model.answers(person)
        return Prediction(**vars(answer), page=person_page(model, person, answer, atlas) if page else None)

    @app.get("/", include_in_schema=False)
    def index() -> HTMLResponse:
        return HTMLResponse(render("app.html"))

    @app.get("/api/models")
    def list_models() -> list[ModelInfo]:
        """The models, and what each needs."""
        return [
            ModelInfo(
                id=name,
                description=model.describe(),
                finding=model.verdict.finding,
                classes=model.classes,
                atlases={atlas.name: len(atlas) for atlas in model.atlases.values()},
                covariates=model.covariates,
                performance=model.performance,
                simulated=model.training["simulated"],
                sample=sample is not None,
            )
            for name, model in models.items()
        ]

    @app.post("/api/models/{model_id}/predict")
    def predict(
        model_id: str,
        files: Annotated[list[UploadFile], File(description="One person's series in each atlas, or their 4D image.")],
        tr: Annotated[str, Form(description="In seconds; an image's header may give it.")] = "",
        covariates: Annotated[str, Form(description='A JSON object: {"age": 34, "sex": "F"}.')] = "{}",
        atlas: ShownAtlas = "",
        page: WantsPage = False,
    ) -> Prediction:
        """Score one person. Bad input gets status 422, with the reason in `detail`."""
        model = find(model_id)
        try:
            given = {name: str(value) for name, value in COVARIATES.validate_json(covariates).items()}
        except ValidationError:
            raise InputError('covariates must be a JSON object, such as {"age": 34, "sex": "F"}.') from None
        with reading, TemporaryDirectory(prefix="restdx-") as folder:
            # Nested, so that no file of the server's own can pass for a sidecar above an upload.
            inner = Path(folder, *"abcd")
            try:
                person = load_person(_stored(files, inner), model.atlases, seconds(tr), given, model.covariates)
            except InputError as error:
                raise InputError(str(error).replace(f"{inner}{os.sep}", "")) from None
        return score(model, person, atlas, page)

    @app.post("/api/models/{model_id}/sample")
    def score_sample(model_id: str, atlas: ShownAtlas = "", page: WantsPage = False) -> Prediction:
        """Score the simulated person of `serve --demo`."""
        if sample is None:
            raise HTTPException(404, "There is a sample person only under `restdx serve --demo`.")
        return score(find(model_id), sample, atlas, page)

    return app


def _stored(uploads: Sequence[UploadFile], folder: Path) -> list[Path]:
    """The uploads as files. Their names say their format and atlas, so all that is harmless in them is kept."""
    names = []
    for upload in uploads:
        last_part = re.split(r"[/\\]", upload.filename or "")[-1]
        names.append(re.sub(r'[\x00-\x1f<>:"|?*]', "_", last_part).lstrip(". "))
    if len(names) > MOST_FILES or len(set(names)) < len(names) or not all(0 < len(n.encode()) < 200 for n in names):
        raise InputError(f"Upload 1 to {MOST_FILES} files, each under its own name of under 200 characters.")
    folder.mkdir(parents=True)
    for upload, name in zip(uploads, names, strict=True):
        with (folder / name).open("wb") as file:
            shutil.copyfileobj(upload.file, file)
    return [folder / name for name in names]
