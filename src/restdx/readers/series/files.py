"""One series file, in any of the formats that pipelines write."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.readers.series.matlab import read_mat
from restdx.readers.series.text import parse_series
from restdx.readers.text import check_file, check_size, read_text

TEXT_SUFFIXES = (".1d", ".txt", ".tsv", ".csv", ".dat")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", ".mat", ".ptseries.nii")
LONGEST_SIDE = 20_000
CONN_TISSUES = ("grey matter", "gray matter", "white matter", "csf")


@dataclass(frozen=True)
class Series:
    """What a file holds. Where there are `names`, the columns are regions; otherwise the rows may be.

    Args:
        values: The numbers, the way round that the file has them.
        names: A name for each column, if the file has them.
        tr: Seconds between frames, if the file says.
        runs: Each row's run, if the file holds several.
        coordinates: Each column's position in mm, (regions, 3), if the file says.
    """

    values: Array
    names: list[str] | None = None
    tr: float | None = None
    runs: Array | None = None
    coordinates: Array | None = None


def read_series(path: Path) -> Series:
    """Read a table of numbers from one file, and refuse what cannot be region series.

    Args:
        path: A text, `.npy`, `.mat` or `.ptseries.nii` file.
    """
    name = path.name.lower()
    check_file(path)
    if name.endswith(TEXT_SUFFIXES):
        series = Series(*parse_series(read_text(path)))
    elif name.endswith(".mat"):
        series = _from_mat(read_mat(path))
    elif name.endswith(".npy"):
        series = _from_npy(path)
    elif name.endswith(".ptseries.nii"):
        series = _from_cifti(path)
    elif name.endswith((".nii", ".nii.gz")):
        raise InputError("it is an image, not region series; run `restdx extract` on it first")
    else:
        raise InputError(f"its type is not one that holds series; use {', '.join(SUFFIXES)}")
    if {"trans_x", "framewise_displacement"} & set(series.names or ()):
        raise InputError("it is a table of confounds, not region series; give the series, or the image to `extract`")
    if series.values.ndim != 2 or series.values.dtype.kind not in "fiu":
        raise InputError(
            f"it holds {series.values.dtype} of shape {series.values.shape}, not numbers in frames x regions"
        )
    if max(series.values.shape) > LONGEST_SIDE:
        raise InputError(f"its shape is {series.values.shape}, over the limit of {LONGEST_SIDE:,}; give region series")
    return series


def _from_npy(path: Path) -> Series:
    try:
        # Mapped, so that a header that promises more than the file holds allocates nothing.
        return Series(np.array(np.lib.format.open_memmap(path, "r")))
    except (ValueError, EOFError) as error:
        raise InputError(f"it is not a whole NumPy array of numbers ({error}); copy or save it again") from None


def _from_mat(variables: dict[str, object]) -> Series:
    data = variables.get("data", 0)
    cells = isinstance(data, list) or np.asarray(data).dtype == object
    if cells and np.asarray(variables.get("names"), object).ndim == 1:
        return _from_conn(variables)
    tables = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "fiu" and min(value.shape) > 1
    }
    if "ROISignals" in tables or len(tables) == 1:
        return Series(tables.get("ROISignals", next(iter(tables.values()))))
    if not tables:
        raise InputError(
            f"it holds no frames x regions table, only {', '.join(variables) or 'nothing'}; give the series"
        )
    raise InputError(f"it holds several tables ({', '.join(tables)}); save the series as ROISignals")


def _from_conn(variables: dict[str, object]) -> Series:
    """CONN keeps a cell for each region, after three tissues and before any covariates, which have no place."""
    names, cells = variables.get("names"), variables.get("data")
    if isinstance(names, np.ndarray):
        names = list(np.atleast_1d(names))
    if isinstance(cells, np.ndarray):
        cells = list(np.atleast_1d(cells))
    assert isinstance(names, list) and isinstance(cells, list)
    xyz = variables.get("xyz", [])
    places = [np.ravel(place) for place in (xyz if isinstance(xyz, list | np.ndarray) else [])]
    placed = [at for at, place in enumerate(places) if place.shape == (3,) and np.isfinite(place).all()]
    kept = [
        at
        for at, name in enumerate(names)
        if str(name).casefold() not in CONN_TISSUES and ("." in str(name) or at in placed) and np.size(cells[at])
    ]
    if len(kept) < 2 or len({len(cells[at]) for at in kept}) > 1:
        raise InputError("it has no regions of one length; give CONN's ROI_Subject*_Condition000.mat")
    values = np.column_stack([np.reshape(cells[at], (len(cells[at]), -1))[:, 0] for at in kept])
    runs = np.ravel(np.asarray(variables.get("data_sessions", [])))
    return Series(
        values,
        [str(names[at]) for at in kept],
        runs=runs if len(runs) == len(values) else None,
        coordinates=np.array([places[at] for at in kept]) if set(kept) <= set(placed) else None,
    )


def _from_cifti(path: Path) -> Series:
    # Imported here: most studies have no CIFTI, and nibabel is slow to import.
    from nibabel.cifti2.cifti2 import Cifti2Image
    from nibabel.cifti2.cifti2_axes import ParcelsAxis, SeriesAxis

    try:
        image = Cifti2Image.from_filename(path)
        check_size(8 * int(np.prod(image.shape)))
        time, parcels, values = image.header.get_axis(0), image.header.get_axis(1), np.asarray(image.dataobj).copy()
    except InputError:
        raise
    except Exception as error:  # nibabel has no one class for a damaged file.
        raise InputError(f"it is not a whole CIFTI file ({error}); copy it again") from None
    if not (isinstance(time, SeriesAxis) and isinstance(parcels, ParcelsAxis)):
        raise InputError("it is not a series of parcels; give the parcellated .ptseries.nii")
    return Series(values, [str(name) for name in parcels.name], float(time.step) if time.unit == "SECOND" else None)
