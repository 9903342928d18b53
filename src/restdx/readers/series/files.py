"""One series file, in any of the formats that pipelines write."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from restdx.errors import InputError
from restdx.readers import account
from restdx.readers.matrices.forms import stacked_matrices
from restdx.readers.series.arrays import A_FILE_EACH, PICKLED, one_table, read_hdf5, read_npy, read_npz
from restdx.readers.series.columns import CONFOUND, TISSUE, drop_column, not_regions
from restdx.readers.series.content import Series
from restdx.readers.series.matlab import read_mat
from restdx.readers.series.text import parse_series
from restdx.readers.text import check_file, check_size, read_text

TEXT_SUFFIXES = (".1d", ".txt", ".tsv", ".csv", ".dat", ".netts", ".netcc")
SUFFIXES = (*TEXT_SUFFIXES, ".npy", ".npz", ".mat", ".h5", ".hdf5", ".ptseries.nii", ".pconn.nii")
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
LONGEST_SIDE = 20_000
CONN_TISSUES = ("grey matter", "gray matter", "white matter", "csf")
Parsed: TypeAlias = dict[tuple[Path, int], tuple[Series, account.Ledger]]
_parsed: ContextVar[Parsed] = ContextVar("parsed")


@contextmanager
def parsing_once(parsed: Parsed | None = None) -> Iterator[None]:
    """In this context a file is parsed once, however often it is looked at. `parsed` may be kept for a later one."""
    token = _parsed.set(parsed if parsed is not None else _parsed.get({}))
    try:
        yield
    finally:
        _parsed.reset(token)


def read_numbers(path: Path, fewest_axes: int = 2) -> Series:
    """The array in one file, of whatever shape."""
    parsed, key = _parsed.get({}), (path, fewest_axes)
    if key not in parsed:
        with account.keeping() as ledger:
            parsed[key] = _parse(path, fewest_axes), ledger
    account.merge(parsed[key][1])
    return parsed[key][0]


def _parse(path: Path, fewest_axes: int) -> Series:
    name = path.name.lower()
    check_file(path)
    if name.endswith(TEXT_SUFFIXES):
        series = parse_series(read_text(path), "regions" if name.endswith(".netts") else None)
    elif name.endswith(".mat"):
        series = _from_mat(read_mat(path), fewest_axes)
    elif name.endswith(".npy"):
        series = read_npy(path)
    elif name.endswith(".npz"):
        series = read_npz(path, fewest_axes)
    elif name.endswith((".h5", ".hdf5")):
        series = read_hdf5(path, fewest_axes)
    elif name.endswith(PICKLES):
        raise InputError(PICKLED)
    elif name.endswith((".ptseries.nii", ".pconn.nii")):
        series = _from_cifti(path)
    elif name.endswith((".nii", ".nii.gz")):
        raise InputError("it is an image, not region series; run `restdx extract` on it first")
    else:
        raise InputError(f"its type is not one that holds series; use {', '.join(SUFFIXES)}")
    return series


def read_series(path: Path) -> Series:
    """Read a table of numbers from one file, and refuse what cannot be region series."""
    series = read_numbers(path)
    others = list(not_regions(tuple(series.names or ())).values())
    if CONFOUND in others and 2 * (others.count(CONFOUND) + others.count(TISSUE)) >= len(series.names or ()):
        raise InputError("it is a table of confounds, not region series; give the series, or the image to `extract`")
    if series.values.ndim > 2:
        series = replace(series, values=series.values.squeeze())
    if series.values.ndim == 3:
        raise InputError(f"its shape is {series.values.shape}, as if it held several people or runs; {A_FILE_EACH}")
    if series.values.ndim != 2 or series.values.dtype.kind not in "fiu":
        raise InputError(
            f"it holds {series.values.dtype} of shape {series.values.shape}, not numbers in frames x regions"
        )
    if count := stacked_matrices(series.values):
        raise InputError(f"it holds {count} matrices, one under the other, and no series; save one matrix in each file")
    if max(series.values.shape) > LONGEST_SIDE:
        raise InputError(f"its shape is {series.values.shape}, over the limit of {LONGEST_SIDE:,}; give region series")
    return series


def _from_mat(variables: dict[str, object], fewest_axes: int) -> Series:
    if isinstance(z := variables.get("Z"), np.ndarray) and z.ndim >= 2 and "names" in variables:
        # CONN's results. After a column for each source, they may have some for regions that are only targets.
        names = [str(name) for name in np.ravel(np.asarray(variables["names"], object))]
        return Series(z[:, : len(names)], names, holds="fisher-z")
    if isinstance(r := variables.get("corr_r"), np.ndarray):  # BRANT's, perhaps beside their Fisher z and p
        return Series(r, holds="correlations")
    data = variables.get("data", 0)
    cells = isinstance(data, list) or np.asarray(data).dtype == object
    if cells and np.asarray(variables.get("names"), object).ndim == 1:
        return _from_conn(variables)
    return one_table(variables, fewest_axes)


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
    for at in sorted(set(range(len(names))) - set(kept)):
        drop_column(str(names[at]), TISSUE if str(names[at]).casefold() in CONN_TISSUES else CONFOUND)
    values = np.column_stack([np.reshape(cells[at], (len(cells[at]), -1))[:, 0] for at in kept])
    runs = np.ravel(np.asarray(variables.get("data_sessions", [])))
    return Series(
        values,
        [str(names[at]) for at in kept],
        runs=runs if len(runs) == len(values) else None,
        coordinates=np.array([places[at] for at in kept]) if set(kept) <= set(placed) else None,
        rows="frames",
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
    if isinstance(time, ParcelsAxis) and time == parcels:
        return Series(values, [str(name) for name in time.name])
    if not (isinstance(time, SeriesAxis) and isinstance(parcels, ParcelsAxis)):
        raise InputError("it is not a series of parcels; give the parcellated .ptseries.nii")
    tr = float(time.step) if time.unit == "SECOND" else None
    return Series(values, [str(name) for name in parcels.name], tr, rows="frames")
