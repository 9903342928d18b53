"""One person, from loose files: their series in each atlas, or one preprocessed image."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.atlases import Atlas
from restdx.cohort import Cohort, Provenance
from restdx.cohort.arrays import with_scan_columns
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.features.connectome import Recording
from restdx.features.scan import Scan
from restdx.quality.same_scan import lengths_differ, rise_and_fall_together
from restdx.readers import account, bids
from restdx.readers.assembling import assemble
from restdx.readers.bids.motion import mean_of_file
from restdx.readers.choosing import choose_sessions
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.loose_files import (
    as_series_file,
    atlas_of_matrix,
    atlases_of_series,
    kind_of,
    person_name,
    understood,
)
from restdx.readers.names import RUN, atlases_named
from restdx.readers.options import Hints, MatrixValues
from restdx.readers.runs import joined
from restdx.readers.series.files import parsing_once, read_series
from restdx.readers.tables.values import typed
from restdx.readers.text import MISSING

LAYOUT = "one person's files"
POSSIBLE = {"age": (0, 125), "education": (0, 60), "mean_fd": (0, 100)}


@parsing_once()
def load_person(
    paths: Sequence[Path],
    atlases: Mapping[str, Atlas],
    tr: float | None,
    covariates: Mapping[str, str],
    levels: Mapping[str, Sequence[str]],
    hints: Hints | None = None,
    matrices: MatrixValues | None = None,
) -> Cohort:
    """A cohort of one. Each file goes to the atlas that its name and its regions say."""
    hints, files = hints or Hints(), defaultdict(list)
    for path in paths:
        files[kind_of(path)].append(path)
    if files["image"] and files["scan"]:
        raise InputError(
            f"{files['image'][0].name} is an image, and {files['scan'][0].name} would not be used beside it. Give one "
            "or the other. A table of confounds needs fMRIPrep's headings."
        )
    own = files["image"] or files["scan"]
    scans: dict[str, Recording] = {}
    with account.keeping() as ledger:
        # A model of the table's columns reads no scan, and the files only name the person.
        if atlases and files["image"] and not matrices:
            scans = _from_images(own, files["confounds"], atlases, tr, hints.session)
        elif atlases:
            listed = _matrix_files(own, atlases) if matrices else _series_files(own, atlases, tr, hints)
            chosen = _chosen(listed, atlases, hints.session, "a matrix" if matrices else "series")
            scans = _assembled(chosen, atlases, replace(hints, usual_values=matrices))
        _require_one_scan(own, scans, atlases)
        if tr and not matrices:
            _compare_trs(own, atlases, tr)
        facts = _facts(own, [*files["confounds"], *files["motion"]], atlases, hints.session)
        for path in (path for path in paths if kind_of(path) not in ("sidecar", "censoring", "mask")):
            account.used("file", path, kind_of(path))
        read = {Path(entry.name).name for entry in ledger.entries.values() if entry.used}
        if unused := [path.name for path in (*files["censoring"], *files["mask"]) if path.name not in read]:
            raise InputError(
                f"{first_few(unused)} is not named for this scan, as BIDS would name it. Rename it, or leave it out."
            )
    people = _row(facts, covariates, levels)
    stores = {name: ScanStore(atlases[name], [scan]) for name, scan in scans.items()}
    provenance = Provenance(people["participant_id"][0], notes=tuple(ledger.warnings), layout=LAYOUT)
    people = with_scan_columns(people, stores) if stores else people
    return Cohort(
        people.assign(files=", ".join(path.name for path in paths)), stores, np.arange(1), provenance=provenance
    )


def _facts(
    scans: Sequence[Path], tables: Sequence[Path], atlases: Mapping[str, Atlas], session: str | None
) -> dict[str, str]:
    """The ID, session and motion that the files give."""
    facts = {"participant_id": next(filter(None, (person_name(path, atlases) for path in scans)), "person")}
    chosen = (
        choose_sessions([as_series_file(path) for path in scans], session) if session else map(as_series_file, scans)
    )
    if sessions := sorted({file.session for file in chosen} - {""}):
        facts["session"] = ", ".join(sessions)
    motion = pd.Series([mean_of_file(path, path.name) for path in tables], dtype=float)
    if motion.count():
        facts["mean_fd"] = f"{motion.mean():.4g}"
    elif tables and kind_of(scans[0]) != "image":
        raise InputError(
            f"{tables[0].name} has no framewise_displacement, and series are not denoised again. Leave it out."
        )
    return facts


def _row(facts: Mapping[str, str], covariates: Mapping[str, str], levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    given = {key.lower(): value.strip() for key, value in covariates.items() if value.strip()}
    row = {
        key: None if value.casefold() in MISSING and key != "participant_id" else value for key, value in given.items()
    }
    people, problems = typed(pd.DataFrame([{**facts, **row}], dtype="str"))
    for name, (least, most) in POSSIBLE.items():
        if (
            name in people
            and (value := pd.to_numeric(people[name], errors="coerce")).lt(least).any() | value.gt(most).any()
        ):
            problems.append(f"the {name} is {value[0]:g}; give a number from {least} to {most}")
    raise_all([f"{problem[0].upper()}{problem[1:]}." for problem in problems])
    for key, text in given.items():
        for level in levels.get(key, ()):
            if level.casefold() == text.casefold():
                people[key] = level
    return people


def _require_one_scan(paths: Sequence[Path], scans: Mapping[str, Recording], atlases: Mapping[str, Atlas]) -> None:
    """Two atlases' files must be of one scan, by their names, their lengths and their series."""
    names = list(dict.fromkeys(filter(None, (person_name(path, atlases) for path in paths))))
    labelled = {
        person_name(path, atlases) for path in paths if atlases_named(path.name, atlases) or "_rois_" in path.name
    }
    lengths = {name: len(scan) for name, scan in scans.items() if isinstance(scan, Scan)}
    gap = max(lengths.values(), default=0) - min(lengths.values(), default=0)
    frames = f" ({first_few(f'{count} frames in {name}' for name, count in lengths.items())})" if gap else ""
    series = [scan for scan in scans.values() if isinstance(scan, Scan)]
    if len(labelled - {""}) > 1 or (len(names) > 1 and (gap or not rise_and_fall_together(series))):
        raise InputError(
            f"The files seem to be of different people: {first_few(names)}{frames}. Give one person's, named alike."
        )
    if lengths_differ(series):
        raise InputError(f"The files differ in length{frames}, so they are not of one scan. Give one scan's.")
    if len(names) > 1:
        account.warn(f"The files are named differently ({first_few(names)}), so check that they are one person's.")


def _compare_trs(paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float) -> None:
    for path in paths:
        has_own = kind_of(path) == "image" or path.suffix == ".nii"
        stated = understood(path, atlases, False).tr if has_own else bids.repetition_time(path)
        if stated and abs(stated - tr) > 0.01 * stated:
            account.warn(f"The TR of {tr:g} s that was given is used in place of the {stated:g} s of {path.name}.")


def _matrix_files(paths: Sequence[Path], atlases: Mapping[str, Atlas]) -> list[SeriesFile]:
    files = []
    for path in paths:
        with concerning(path):
            files.append(replace(as_series_file(path, atlas_of_matrix(path, atlases)), is_matrix=True))
    return files


def _series_files(
    paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None, hints: Hints
) -> list[SeriesFile]:
    """One for each atlas and session that a file holds."""
    files = []
    for path in paths:
        with concerning(path):
            series, outliers = read_series(path), bids.censoring(path, bids.Index())
            for name in atlases_of_series(path, series, atlases, hints.rows):
                whole = replace(
                    as_series_file(path, name), tr=tr or bids.repetition_time(path) or series.tr, outliers=outliers
                )
                parts = [] if series.runs is None else np.unique(series.runs).astype(int).tolist()
                files += [replace(whole, session=str(part), part=part) for part in parts] or [whole]
    return files


def _assembled(files: Sequence[SeriesFile], atlases: Mapping[str, Atlas], hints: Hints) -> dict[str, Recording]:
    """As a study of one person is."""
    if without_tr := [file for file in files if not (file.is_matrix or file.tr)]:
        raise InputError(f"{without_tr[0].path}: it does not hold the TR; give that in seconds, with --tr.")
    person = person_name(files[0].path, atlases) or "this person"
    files = [replace(file, person=person) for file in files]
    stores, _, lacking, _ = assemble(pd.DataFrame({"participant_id": [person]}), files, atlases, hints)
    if lacking:
        raise InputError(f"{files[0].path}: its columns do not reach {lacking[0].detail}; give series in that atlas.")
    if in_another_order := [file for file in files if file.atlas not in stores]:
        file = in_another_order[0]
        raise InputError(f"{file.path}: its parcels are not in the order of the model's {file.atlas}; give those.")
    return {name: stores[name].scans[0] for name in atlases}


def _chosen(
    files: Sequence[SeriesFile], atlases: Mapping[str, Atlas], session: str | None, what: str
) -> list[SeriesFile]:
    for name in atlases:
        _require_one_person(list({file.path: None for file in files if file.atlas == name}), f"{what} in {name}")
    chosen = choose_sessions(files, session)
    if absent := [name for name in atlases if name not in {file.atlas for file in chosen}]:
        raise InputError(
            f"The model needs {what} in {first_few(atlases)}, and no file is in {first_few(absent)}. Add it."
        )
    return chosen


def _require_one_person(paths: Sequence[Path], what: str) -> None:
    scans = {(as_series_file(path).session, path.name) for path in paths}
    if len({RUN.sub("", f"_{path.name}").lstrip("_") for path in paths}) > 1 or len(scans) < len(paths):
        raise InputError(
            f"{first_few(path.name for path in paths)} are each {what}. Give one person's files, with the atlas in "
            "each name and several runs named run-1, run-2; for several people give their folder or table."
        )


def _from_images(
    paths: Sequence[Path], tables: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None, session: str | None
) -> dict[str, Recording]:
    # Imported here: nilearn is slow to import, and series do not need it.
    from restdx.readers.downloads import atlas_volumes
    from restdx.readers.images.extraction import Cleaning, extract_series, open_bold

    _require_one_person(paths, "an image")
    # One table beside one image is its own, whatever it is called. Of several, BIDS names say which is whose.
    table = tables[0] if len(paths) == len(tables) == 1 else None
    chosen = choose_sessions([as_series_file(path) for path in paths], session)
    runs = [open_bold(file.path, Cleaning(tr), table=table) for file in chosen]
    if tables and not table and any(run.confounds is None for run in runs):
        raise InputError(
            f"Nothing says which image {first_few(each.name for each in tables)} belongs to. Give one run's."
        )
    volumes = {name: atlas_volumes(name, download=False) for name in atlases}
    found = [extract_series(run, volumes, Cleaning(tr)) for run in runs]
    with concerning(paths[0]):
        scans = {name: [Scan.from_series(run.series[name], run.tr) for run in found] for name in atlases}
    person = person_name(paths[0], atlases) or "this person"
    return {name: joined(person, list(zip(chosen, scans[name], strict=True))) for name in atlases}
