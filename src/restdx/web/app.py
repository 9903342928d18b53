"""The page and the JSON API."""

import asyncio
import mimetypes
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, File, Form, HTTPException, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import UploadFile as FormFile
from starlette.requests import ClientDisconnect

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, unknown
from restdx.readers.series.files import parsing_once
from restdx.report.pages import render
from restdx.web import scoring, uploads
from restdx.web.guard import Guard
from restdx.web.schemas import Batch, ModelInfo, Prediction, UploadInfo
from restdx.web.wording import for_the_form
from restdx.workflows import predict as workflow
from restdx.workflows.predict import Scored

Files = Annotated[list[UploadFile], File(description="One person's series or matrices, or their 4D image.")]
TR = Annotated[str, Form(description="In seconds; an image's header or a sidecar may give it.")]
Covariates = Annotated[str, Form(description='A JSON object: {"age": 34, "sex": "F"}.')]
PersonID = Annotated[str, Form(description="By default, the ID in the files' names.")]
ShownAtlas = Annotated[str, Form(description="The atlas that the page shows; by default the model's first.")]
WantsPage = Annotated[bool, Form(description="Whether to draw the printable page too.")]


class _Served:
    """The models, and the turns that requests take at them."""

    def __init__(self, models: Mapping[str, TrainedModel]) -> None:
        self.models = models
        # Scoring holds the interpreter's lock anyway, and few at a time keep memory flat.
        self.scoring, self.reading, self.batching = threading.Lock(), threading.Semaphore(2), threading.Lock()

    def find(self, model_id: str) -> TrainedModel:
        if model_id not in self.models:
            raise HTTPException(404, str(unknown("model", model_id, self.models)))
        return self.models[model_id]

    def score(self, model_id: str, person: Cohort) -> Scored:
        with self.scoring:
            return workflow.predict(self.find(model_id), person)


def _shown(model_id: str, scored: Scored, atlas: str, page: bool) -> Prediction:
    return Prediction.of(scored.answers[0], scored.page(0, model_id, atlas) if page else None)


def create_app(models: Mapping[str, TrainedModel], token: str | None = None, sample: Cohort | None = None) -> FastAPI:
    """The page and the API for some trained models."""
    served, held = _Served(models), uploads.Uploads()

    async def forget_unused() -> None:
        while True:
            await asyncio.sleep(uploads.SECONDS_KEPT / 20)
            await run_in_threadpool(held.close_unused, uploads.SECONDS_KEPT)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        forgetting = asyncio.create_task(forget_unused())
        yield
        forgetting.cancel()
        held.close_unused(0)

    # FastAPI's own docs pages load their scripts from the internet.
    app = FastAPI(
        title="restdx",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(Guard, token=token)
    # Windows' registry may call these plain text, which browsers then refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": for_the_form(str(error))}, 422)

    @app.exception_handler(RequestValidationError)
    def bad_form(request: Request, error: RequestValidationError) -> JSONResponse:
        return bad_input(request, InputError(" ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors())))

    @app.get("/", include_in_schema=False)
    def index() -> HTMLResponse:
        return HTMLResponse(render("app.html", minutes_kept=uploads.SECONDS_KEPT // 60))

    app.include_router(_model_routes(served, held, sample), prefix="/api/models")
    app.include_router(_upload_routes(served, held), prefix="/api/uploads")
    return app


def _model_routes(served: _Served, held: uploads.Uploads, sample: Cohort | None) -> APIRouter:
    """Requests that leave no file on the server."""
    routes = APIRouter()

    @routes.get("")
    def list_models() -> list[ModelInfo]:
        """The models, and what each needs."""
        return [ModelInfo.of(name, model, sample is not None) for name, model in served.models.items()]

    @routes.post("/{model_id}/predict")
    def predict(
        model_id: str,
        files: Files,
        tr: TR = "",
        covariates: Covariates = "{}",
        participant_id: PersonID = "",
        atlas: ShownAtlas = "",
        page: WantsPage = False,
    ) -> Prediction:
        """Score one person. Bad input gets status 422, with the reason in `detail`."""
        model = served.find(model_id)
        with served.reading, uploads.private_folder() as folder:
            person = scoring.read_person(model, uploads.store_files(files, folder), tr, covariates, participant_id)
        return _shown(model_id, served.score(model_id, person), atlas, page)

    @routes.post("/{model_id}/sample")
    def score_sample(model_id: str, atlas: ShownAtlas = "", page: WantsPage = False) -> Prediction:
        """Score the simulated person of `serve --demo`."""
        if sample is None:
            raise HTTPException(404, "There is a sample person only under `restdx serve --demo`.")
        return _shown(model_id, served.score(model_id, sample), atlas, page)

    @routes.post("/{model_id}/batch")
    async def score_batch(model_id: str, request: Request) -> Batch:
        """Score a study. The form has `files`, each named by its path or a zip, and may have `tr` and `additions`.

        With the ID of an `upload`, the result is kept there for its people's pages.
        """
        model = served.find(model_id)

        def score(files: list[UploadFile], additions: list[UploadFile], tr: str, secret: str) -> Batch:
            with served.batching, uploads.private_folder() as folder:
                study = uploads.store_study(files, folder)
                batch, scored = scoring.scored_batch(model, study, uploads.store_additions(additions, study), tr)
            if secret:
                held.keep_batch(secret, (model_id, scored))
            return batch

        try:
            # The form is read here, because FastAPI's own reading stops at a thousand files.
            async with request.form(max_files=uploads.MOST_BATCH_FILES) as form:
                files, additions = (
                    [
                        UploadFile(each.file, filename=each.filename)
                        for each in form.getlist(name)
                        if isinstance(each, FormFile)
                    ]
                    for name in ("files", "additions")
                )
                if not (files or additions):
                    raise InputError("Add a folder or a zip of people.")
                return await run_in_threadpool(
                    score, files, additions, str(form.get("tr", "")), str(form.get("upload", ""))
                )
        except ClientDisconnect:
            raise HTTPException(408, "The upload stopped. Send it again.") from None

    return routes


def _upload_routes(served: _Served, held: uploads.Uploads) -> APIRouter:
    """One person's files, kept between requests so that the model or the atlas can change."""
    routes = APIRouter()

    @routes.post("")
    def open_upload() -> str:
        """Start an upload. Its ID is its only key, so keep it private."""
        return held.open()

    @routes.post("/{secret}/files")
    def add_files(secret: str, files: Files) -> None:
        """Add files to it."""
        with held.using(secret) as upload:
            upload.results.clear()
            uploads.store_files(files, upload.folder)

    @routes.delete("/{secret}/files")
    def remove_file(secret: str, name: str) -> None:
        """Take one file out."""
        with held.using(secret) as upload:
            upload.results.clear()
            (upload.folder / uploads.harmless(name)[-1]).unlink(missing_ok=True)

    @routes.get("/{secret}")
    def describe_upload(secret: str, model_id: str) -> UploadInfo:
        """What a model makes of each file."""
        with held.using(secret) as upload, served.reading:
            return understood_by(model_id, upload)

    def understood_by(model_id: str, upload: uploads.Held) -> UploadInfo:
        model, paths = served.find(model_id), sorted(upload.folder.iterdir())
        with parsing_once(upload.remembered("parsed", None, dict)):
            return upload.remembered("files", model_id, lambda: scoring.described(model, paths, served.models.values()))

    @routes.post("/{secret}/predict")
    def score_upload(
        secret: str,
        model_id: Annotated[str, Form()],
        tr: TR = "",
        covariates: Covariates = "{}",
        participant_id: PersonID = "",
        atlas: ShownAtlas = "",
        page: WantsPage = False,
    ) -> Prediction:
        """Score it. Files that only another of the server's models reads are left aside."""

        def score() -> Scored:
            with served.reading, parsing_once(upload.remembered("parsed", None, dict)):
                paths = [upload.folder / each.name for each in understood_by(model_id, upload).files if not each.aside]
                person = scoring.read_person(served.find(model_id), paths, tr, covariates, participant_id)
            return served.score(model_id, person)

        with held.using(secret) as upload:
            scored = upload.remembered("answer", (model_id, tr, covariates, participant_id), score)
        return _shown(model_id, scored, atlas, page)

    @routes.get("/{secret}/people/{index}")
    def person_of_batch(secret: str, index: int, atlas: str = "") -> Prediction:
        """One row of the batch that was scored with this upload, with its page."""
        with held.using(secret) as upload:
            if not (kept := upload.results.get(uploads.BATCH)):
                raise HTTPException(410, "The batch is no longer on the server. Score it again.")
        model_id, scored = kept[1]
        if not 0 <= index < len(scored.answers):
            raise HTTPException(404, f"The batch has the rows 0 to {len(scored.answers) - 1}.")
        return Prediction.of(scored.answers[index], scored.page(index, model_id, atlas))

    @routes.delete("/{secret}")
    def close_upload(secret: str) -> None:
        """Delete it."""
        held.close(secret)

    return routes
