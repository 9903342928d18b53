"""One person, from loose files: their series in each atlas, or one preprocessed image."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.atlases import Atlas
from restdx.cohort import Cohort, Provenance
from restdx.cohort.building import with_scan_columns
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.features.scan import Scan
from restdx.readers import bids
from restdx.readers.choosing import choose_sessions
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.names import RUN, atlases_named, is_image, session_named, without_atlas
from restdx.readers.series.content import Rows, Series
from restdx.readers.series.files import read_series
from restdx.readers.series.orientation import Reading
from restdx.readers.series.scans import NoTR, reading_of
from restdx.readers.series.settling import places_of, settle
from restdx.readers.tables.values import typed
from restdx.readers.text import MISSING


def load_person(
    paths: Sequence[Path],
    atlases: Mapping[str, Atlas],
    tr: float | None,
    covariates: Mapping[str, str],
    levels: Mapping[str, Sequence[str]],
    rows: Rows = None,
    session: str | None = None,
) -> Cohort:
    """A cohort of one. Each file goes to the atlas that its name and its regions say.

    Args:
        paths: The person's series or preprocessed images, and any sidecars.
        atlases: The atlases that the model needs, by name.
        tr: Seconds between frames; None takes it from the files.
        covariates: The person's values as typed, such as `{"age": "34"}`.
        levels: The covariates' texts in training, which one row alone could not be decoded to.
        rows: What the rows of a series file are, "frames" or "regions", where the files do not show it.
        session: Which of several sessions to read: its name, "first" or "last"; or "join" for all as one.
    """
    images = [path for path in paths if is_image(path)]
    if not atlases:  # A model of the table's columns reads no scan, and the files only name the person.
        scans = {}
    elif images:
        scans = _from_images(images, atlases, tr, session)
    else:
        scans = _from_series(paths, atlases, tr, rows, session)
    names = [name for path in images or paths if (name := _person_name(path, atlases))]
    labelled = [path for path in paths if atlases_named(path.name, atlases) or "_rois_" in path.name]
    if len({_person_name(path, atlases) for path in labelled} - {""}) > 1:
        raise InputError(
            f"The files seem to be of different people: {first_few(dict.fromkeys(names))}. Name them alike."
        )
    given = {key.lower(): value.strip() for key, value in covariates.items() if value.strip()}
    row = {key: None if value.casefold() in MISSING else value for key, value in given.items()}
    people, problems = typed(pd.DataFrame([row | {"participant_id": (names or ["person"])[0]}], dtype="str"))
    raise_all([f"{problem[0].upper()}{problem[1:]}." for problem in problems])
    for key, value in given.items():
        for level in levels.get(key, ()):
            if level.casefold() == value.casefold():
                people[key] = level
    stores = {atlas: ScanStore(atlases[atlas], [Scan.join(runs)]) for atlas, runs in scans.items()}
    people = with_scan_columns(people, stores) if stores else people
    return Cohort(people, stores, np.arange(1), provenance=Provenance(people["participant_id"][0]))


def _person_name(path: Path, atlases: Iterable[str]) -> str:
    if subject := bids.entities(path).get("sub"):
        return f"sub-{subject}"
    stem = re.sub(r"^ROISignals_|_rois_\w+|(\.\w+)+$", "", path.name)
    return RUN.sub("", without_atlas(stem, next(iter(atlases_named(stem, atlases)), ""))).strip("_-")


def _file(path: Path, atlas: str = "") -> SeriesFile:
    session = session_named("/".join(path.parts[-3:]))
    return SeriesFile("This person", atlas, path, columns=BLOCKS.get(atlas), session=session)


def _require_one_person(paths: Sequence[Path], what: str) -> None:
    scans = {(_file(path).session, path.name) for path in paths}
    if len({RUN.sub("", f"_{path.name}").lstrip("_") for path in paths}) > 1 or len(scans) < len(paths):
        raise InputError(
            f"{first_few(path.name for path in paths)} are each {what}. Give one person's files, with the atlas in "
            "each name and several runs named run-1, run-2; for several people give their folder or table."
        )


def _from_images(
    paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None, session: str | None
) -> dict[str, list[Scan]]:
    # Imported here: nilearn is slow to import, and series do not need it.
    from restdx.readers.downloads import atlas_volumes
    from restdx.readers.images.extraction import Cleaning, extract_series, open_bold

    paths = [path for path in paths if "_mask." not in path.name] or paths
    _require_one_person(paths, "an image")
    paths = [file.path for file in choose_sessions([_file(path) for path in paths], session)]
    runs = [open_bold(path, Cleaning(tr)) for path in paths]
    volumes = {name: atlas_volumes(name, download=False) for name in atlases}
    found = [extract_series(run, volumes, Cleaning(tr)) for run in runs]
    with concerning(paths[0]):
        return {name: [Scan.from_series(run.series[name], run.tr) for run in found] for name in atlases}


def _from_series(
    paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None, rows: Rows, session: str | None
) -> dict[str, list[Scan]]:
    readings: dict[SeriesFile, Reading] = {}
    for path in paths:
        if path.name.endswith((".json", "outliers.tsv")):
            continue
        with concerning(path):
            series = read_series(path)
            outliers = bids.companion(path, "sub-*outliers.tsv")
            for name in _atlases_of(path, series, atlases, rows):
                whole = replace(_file(path, name), tr=tr or bids.repetition_time(path), outliers=outliers)
                parts = [] if series.runs is None else np.unique(series.runs).astype(int).tolist()
                for file in [replace(whole, session=str(part), part=part) for part in parts] or [whole]:
                    readings[file] = reading_of(series, file, atlases[name], rows)
    for name in atlases:
        _require_one_person(list({file.path: None for file in readings if file.atlas == name}), f"a series in {name}")
    files = choose_sessions(list(readings), session)
    if absent := [name for name in atlases if name not in {file.atlas for file in files}]:
        raise InputError(
            f"The model needs series in {first_few(atlases)}, and no file is in {first_few(absent)}. Add it."
        )
    return {name: _runs(atlas, [readings[f] for f in files if f.atlas == name]) for name, atlas in atlases.items()}


def _runs(atlas: Atlas, readings: Sequence[Reading]) -> list[Scan]:
    settled, results = settle(atlas.name, atlas, readings)
    runs = []
    for reading, result in zip(readings, results, strict=True):
        path = reading.file.path
        if isinstance(result, NoTR):
            raise InputError(f"{path}: it does not hold the TR; give that in seconds, in the form or as --tr.")
        if isinstance(result, InputError):
            raise result
        if settled is not atlas:
            raise InputError(f"{path}: its parcels are not in the order of the model's {atlas.name}; give those.")
        runs += result
    return runs


def _atlases_of(path: Path, series: Series, atlases: Mapping[str, Atlas], rows: Rows) -> list[str]:
    """The atlases that a file holds: the one in its name, else those that fit its columns, else its rows."""
    named = atlases_named(path.name, atlases)
    if named and not set(named) & set(atlases):
        raise InputError(
            f"its name says {named[0]}, and the model's atlases are {first_few(atlases)}; give series in those"
        )
    if named:
        return [name for name in atlases if name in named]
    upright: list[str] = []
    turned: list[str] = []
    causes = []
    for name, atlas in atlases.items():
        try:
            reading = reading_of(series, _file(path, name), atlas, rows)
            places_of(reading, atlas)
            if reading.turned:
                turned.append(name)
            else:
                upright.append(name)
        except InputError as error:
            causes.append(error)
    if not upright and not turned:
        if series.names and len(atlases) == 1:
            raise causes[0]
        sizes = first_few(f"{name} ({len(atlas)} regions)" for name, atlas in atlases.items())
        height, width = series.values.shape
        raise InputError(
            f"it is {height} x {width}, which fits none of the model's atlases: {sizes}; give series in those"
        )
    return upright or turned
