"""One person, from loose files: their series in each atlas, or one preprocessed image."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from restdx.atlases import Atlas
from restdx.cohort import Cohort, Provenance
from restdx.cohort.building import with_scan_columns
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.features.scan import Scan
from restdx.readers import bids
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.names import RUN, atlases_named, is_image, without_atlas
from restdx.readers.series.files import Series, read_series
from restdx.readers.series.regions import in_atlas_order
from restdx.readers.series.scans import AtlasPlan, NoTR, atlas_part, scans_of
from restdx.readers.tables.people import typed
from restdx.readers.text import MISSING


def load_person(
    paths: Sequence[Path],
    atlases: Mapping[str, Atlas],
    tr: float | None,
    covariates: Mapping[str, str],
    levels: Mapping[str, Sequence[str]],
    rows: Literal["frames", "regions"] | None = None,
    session: str | None = None,
) -> Cohort:
    """A cohort of one. Each file goes to the atlas that its name and its regions say.

    Args:
        paths: The person's series or preprocessed images, and any sidecars.
        atlases: The atlases that the model needs, by name.
        tr: Seconds between frames; None takes it from the files.
        covariates: The person's values as typed, such as `{"age": "34"}`.
        levels: The covariates' texts in training, which one row alone could not be decoded to.
    """
    images = [path for path in paths if is_image(path)]
    scans = _from_images(images, atlases, tr) if images else _from_series(paths, atlases, tr)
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
    return Cohort(
        with_scan_columns(people, stores), stores, np.arange(1), provenance=Provenance(people["participant_id"][0])
    )


def _person_name(path: Path, atlases: Iterable[str]) -> str:
    if subject := bids.entities(path).get("sub"):
        return f"sub-{subject}"
    stem = re.sub(r"^ROISignals_|_rois_\w+|(\.\w+)+$", "", path.name)
    return RUN.sub("", without_atlas(stem, next(iter(atlases_named(stem, atlases)), ""))).strip("_-")


def _require_one_person(paths: Sequence[Path], what: str) -> None:
    if len({RUN.sub("", path.name) for path in paths}) > 1 or len({path.name for path in paths}) < len(paths):
        raise InputError(
            f"{first_few(path.name for path in paths)} are each {what}. Give one person's files, with the atlas in "
            "each name and several runs named run-1, run-2; for several people give their folder or table."
        )


def _from_images(paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None) -> dict[str, list[Scan]]:
    # Imported here: nilearn is slow to import, and series do not need it.
    from restdx.readers.downloads import atlas_volumes
    from restdx.readers.images.extraction import Cleaning, extract_series, open_bold

    paths = [path for path in paths if "_mask." not in path.name] or paths
    _require_one_person(paths, "an image")
    runs = [open_bold(path, Cleaning(tr)) for path in paths]
    volumes = {name: atlas_volumes(name, download=False) for name in atlases}
    found = [extract_series(run, volumes, Cleaning(tr)) for run in runs]
    with concerning(paths[0]):
        return {name: [Scan.from_series(run.series[name], run.tr) for run in found] for name in atlases}


def _from_series(paths: Sequence[Path], atlases: Mapping[str, Atlas], tr: float | None) -> dict[str, list[Scan]]:
    scans: dict[str, dict[Path, list[Scan]]] = {name: {} for name in atlases}
    for path in paths:
        if path.name.endswith((".json", "outliers.tsv")):
            continue
        with concerning(path):
            series = read_series(path)
            outliers = bids.companion(path, "sub-*outliers.tsv")
            for name in _atlases_of(path, series, atlases):
                file = SeriesFile(
                    "", name, path, columns=BLOCKS.get(name), tr=tr or bids.repetition_time(path), outliers=outliers
                )
                try:
                    scans[name][path] = scans_of(series, file, AtlasPlan(atlases[name]))
                except NoTR:
                    raise InputError("it does not hold the TR; give that in seconds, in the form or as --tr") from None
    if absent := [name for name, found in scans.items() if not found]:
        raise InputError(
            f"The model needs series in {first_few(atlases)}, and no file is in {first_few(absent)}. Add it."
        )
    for name, found in scans.items():
        _require_one_person(list(found), f"a series in {name}")
    return {name: [scan for runs in found.values() for scan in runs] for name, found in scans.items()}


def _atlases_of(path: Path, series: Series, atlases: Mapping[str, Atlas]) -> list[str]:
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
            part = atlas_part(series, SeriesFile("", name, path, columns=BLOCKS.get(name)))
            fits_rows = len(in_atlas_order(part, atlas)) != len(part.values)
            if fits_rows:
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
