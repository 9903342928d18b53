"""What each of one person's loose files is, and whose."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from restdx.atlases import Atlas
from restdx.errors import InputError, first_few
from restdx.readers import account, bids
from restdx.readers.bids.motion import DISPLACEMENTS, mean_of_file
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.matrices.forms import side_of, whole
from restdx.readers.matrices.reading import is_matrix, read_matrix
from restdx.readers.names import RUN, atlases_named, is_image, session_named, without_atlas
from restdx.readers.series.content import Rows, Series
from restdx.readers.series.files import SUFFIXES, TEXT_SUFFIXES, read_series
from restdx.readers.series.scans import reading_of
from restdx.readers.series.settling import places_of

Kind: TypeAlias = Literal["image", "mask", "sidecar", "censoring", "confounds", "motion", "scan"]
ATLAS_WORDS = re.compile(
    r"(?<![a-z])(aal|ho|cc|harvard|oxford|craddock|power|dosenbach|schaefer|atlas|rois?|series|timeseries|ts)\d*(?![a-z])",
    re.IGNORECASE,
)
COMPANIONS = {"mask": "a brain mask", "sidecar": "a sidecar, which may give the TR", "censoring": "censored frames"}


class Understood(NamedTuple):
    """What one file was taken for."""

    text: str
    atlases: tuple[str, ...] = ()  # those of the model's that it gives
    tr: float | None = None  # the TR that it states, if any


def kind_of(path: Path) -> Kind:
    """What a file is, by its name or its first line. A "scan" is region series or a matrix."""
    if is_image(path):
        return "mask" if re.search(r"_(brain)?mask\.", path.name) else "image"
    if path.name.endswith((".json", "outliers.tsv")):
        return "sidecar" if path.suffix == ".json" else "censoring"
    if path.suffix.lower() in TEXT_SUFFIXES and path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            line = file.readline(1 << 20)
        headings = {*re.split(r'[\s,;"]+', line), *line.strip().split("\t")}
        # A table of regions may have a few confounds beside them.
        if not any(map(headings.__contains__, ("trans_x", "RotX", *DISPLACEMENTS))) or _has_regions(path):
            return "scan"
        return "confounds" if headings & {"white_matter", "WhiteMatter"} else "motion"
    return "scan"


def _has_regions(path: Path) -> bool:
    try:
        return bool(read_series(path).values.shape[1] > 40)
    except InputError:
        return False


def person_name(path: Path, atlases: Iterable[str]) -> str:
    """The ID in a file's name; empty if it has only an atlas's."""
    if subject := bids.entities(path).get("sub"):
        return f"sub-{subject}"
    suffix = next((each for each in (*SUFFIXES, ".nii.gz", ".nii") if path.name.lower().endswith(each)), "")
    stem = re.sub(r"^ROISignals_|_rois_\w+", "", path.name[: len(path.name) - len(suffix)])
    stem = without_atlas(stem, next(iter(atlases_named(stem, atlases)), ""))
    return ATLAS_WORDS.sub("", RUN.sub("", stem)).strip("_-. ")


def as_series_file(path: Path, atlas: str = "") -> SeriesFile:
    """A loose file, with the session that its name or folders give."""
    session = session_named("/".join(path.parts[-3:]))
    return SeriesFile("This person", atlas, path, columns=BLOCKS.get(atlas), session=session)


def _named(path: Path, atlases: Mapping[str, Atlas]) -> list[str]:
    named = atlases_named(path.name, atlases)
    if named and not set(named) & set(atlases):
        raise InputError(
            f"its name says {named[0]}, and the model's atlases are {first_few(atlases)}; give series in those"
            + (f", or derive them with --add-atlas {','.join(atlases)}" if _have_places(atlases) else "")
        )
    return [name for name in atlases if name in named]


def _have_places(atlases: Mapping[str, Atlas]) -> bool:
    return all(atlas.has_coordinates for atlas in atlases.values())


def _fits_none(shape: tuple[int, ...], atlases: Mapping[str, Atlas], what: str) -> InputError:
    sizes = first_few(f"{name} ({len(atlas)} regions)" for name, atlas in atlases.items())
    return InputError(
        f"it is {' x '.join(map(str, shape))}, which fits none of the model's atlases: {sizes}; give {what} in those"
    )


def atlases_of_series(path: Path, series: Series, atlases: Mapping[str, Atlas], rows: Rows) -> list[str]:
    """The atlases that a file holds: the one in its name, else those that fit its columns, else its rows."""
    if named := _named(path, atlases):
        return named
    fitting: dict[bool, list[str]] = {False: [], True: []}
    causes = []
    for name, atlas in atlases.items():
        try:
            reading = reading_of(series, as_series_file(path, name), atlas, rows)
            places_of(reading, atlas)
            fitting[reading.turned].append(name)
        except InputError as error:
            causes.append(error)
    if not any(fitting.values()):
        raise causes[0] if series.names and len(atlases) == 1 else _fits_none(series.values.shape, atlases, "series")
    return fitting[False] or fitting[True]


def atlas_of_matrix(path: Path, atlases: Mapping[str, Atlas]) -> str:
    """The atlas that a matrix is in: the one in its name, else the one of its size."""
    values = read_matrix(path).values
    if not is_matrix(values):
        raise InputError(f"its shape is {values.shape}, and the model takes a connectivity matrix; give that")
    side = side_of(len(values)) or 0
    sizes = (side, side - 1) if values.ndim == 1 else values.shape[:1]
    fitting = _named(path, atlases) or [name for size in sizes for name in atlases if len(atlases[name]) == size]
    if not fitting:
        raise _fits_none(values.shape, atlases, "a matrix")
    return fitting[0]


def understood(path: Path, atlases: Mapping[str, Atlas], matrices: bool) -> Understood:
    """What a file would be read as. One that cannot be raises the cause, without the file's name."""
    kind = kind_of(path)
    if kind in COMPANIONS or not atlases:
        return Understood(COMPANIONS.get(kind, "not read: the model reads no scan"))
    if kind in ("confounds", "motion"):
        with account.keeping():
            motion = mean_of_file(path, path.name)
        return Understood(
            f"a table of {kind}" + ("" if np.isnan(motion) else f", with a mean displacement of {motion:.2f} mm")
        )
    if kind == "image":
        return _image(path, atlases)
    if matrices:
        name = atlas_of_matrix(path, atlases)
        return Understood(f"a connectivity matrix in {name}", (name,))
    series = read_series(path)
    if whole(series.values) is not None:
        raise InputError("it is a connectivity matrix, and the model takes region series; give those")
    names = atlases_of_series(path, series, atlases, None)
    readings = [reading_of(series, as_series_file(path, name), atlases[name], None) for name in names]
    for reading in readings:
        places_of(reading, atlases[reading.file.atlas])
    frames = readings[0].shape[1 if readings[0].turned else 0]
    return Understood(f"{frames} frames in {', '.join(names)}", tuple(names), series.tr or bids.repetition_time(path))


def _image(path: Path, atlases: Iterable[str]) -> Understood:
    # Imported here: nilearn is slow to import, and series do not need it.
    from restdx.readers.images.extraction import stated_tr
    from restdx.readers.images.nifti import open_image, reading

    with reading(path):
        image = open_image(path)
    try:
        tr = stated_tr(path, image, bids.Index()) if image.ndim == 4 else None
    except InputError:
        tr = None
    return Understood(f"an image of {image.shape[3] if image.ndim == 4 else 1} frames", tuple(atlases), tr)
