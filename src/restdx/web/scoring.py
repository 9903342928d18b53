"""What the web app does with files: understanding them, and scoring one person or a batch."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, concerning
from restdx.files import as_csv
from restdx.readers.folders import confined_to
from restdx.readers.loose_files import Understood, person_name, understood
from restdx.readers.tables.people import is_table_of_people
from restdx.web.schemas import Batch, FileInfo, Prediction, UploadInfo
from restdx.web.wording import for_a_batch, for_the_form
from restdx.workflows import new_people
from restdx.workflows.predict import Scored, predict

COVARIATES = TypeAdapter(dict[str, str | float])
LONGEST_ID = 100


def described(model: TrainedModel, paths: Sequence[Path], others: Collection[TrainedModel]) -> UploadInfo:
    """What a model makes of each file, before anything is scored."""
    files, found = [], {}
    for path in paths:
        if is_table_of_people(path) or path.suffix.lower() == ".zip":
            text = "It is a table of people, or a zip. Choose “a batch of people” to use it."
            files.append(FileInfo(name=path.name, understood=text, usable=False, of_a_batch=True))
        elif isinstance(own := _understood(model, path), Understood):
            found[path] = own
            files.append(FileInfo(name=path.name, understood=own.text, usable=True))
        elif theirs := [
            each for other in others if isinstance(each := _understood(other, path), Understood) and each.atlases
        ]:
            text = f"{theirs[0].text}, which this model does not read"
            files.append(FileInfo(name=path.name, understood=text, usable=True, aside=True))
        else:
            files.append(FileInfo(name=path.name, understood=own, usable=False))
    scans = {path: each for path, each in found.items() if each.atlases}
    trs = {each.tr for each in scans.values()}
    return UploadInfo(
        files=files,
        missing=[name for name in model.recorded_atlases if not any(name in each.atlases for each in scans.values())],
        tr=trs.pop() if len(trs) == 1 else None,
        participant_id=next(filter(None, (person_name(path, model.atlases) for path in scans)), ""),
    )


def _understood(model: TrainedModel, path: Path) -> Understood | str:
    """Or why it cannot be."""
    try:
        with concerning(path):
            return understood(path, model.recorded_atlases, bool(model.training.matrices))
    except InputError as error:
        return for_the_form(str(error).replace(f"{path}: ", "").replace(str(path.parent), ""))


def read_person(model: TrainedModel, paths: Sequence[Path], tr: str, covariates: str, participant_id: str) -> Cohort:
    """A cohort of one, from a form."""
    try:
        given = {name: str(value) for name, value in COVARIATES.validate_json(covariates).items()}
    except ValidationError:
        raise InputError('covariates must be a JSON object, such as {"age": 34, "sex": "F"}.') from None
    if len(participant_id) > LONGEST_ID:
        raise InputError(f"The ID is over {LONGEST_ID} characters. Shorten it.")
    if participant_id.strip():
        given["participant_id"] = participant_id
    return new_people.read_person(model, paths, given, tr)


def scored_batch(model: TrainedModel, folder: Path, added: Sequence[Path], tr: str) -> tuple[Batch, Scored]:
    """Score everyone in a study's folder. Of the files that were `added` to it, a table of people is the study's."""
    tables = [path for path in added if is_table_of_people(path) and path.stem != "cohort"]
    options = {"usual_tr": new_people.seconds(tr), "labelled": False, "cache": False, "skip_unreadable": True}
    try:
        with confined_to(folder):
            cohort = new_people.read_study(model, folder, participants=next(reversed(tables), None), **options)
        scored = predict(model, cohort)
    except InputError as error:
        raise InputError(for_a_batch(str(error))) from None
    notes = [for_the_form(note.replace(f"{folder}{os.sep}", "").replace(str(folder), "")) for note in scored.notes]
    people = [Prediction.of(answer) for answer in scored.answers]
    return Batch(people=people, notes=notes, csv=as_csv(scored.table).decode()), scored
