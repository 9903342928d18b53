"""Series in files of arrays: NumPy's, HDF5, and MATLAB's variables. Nothing is ever unpickled."""

import re
import threading
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.series.content import Series
from restdx.readers.text import check_size

A_FILE_EACH = "save a frames x regions array for each person, or use restdx.Cohort.from_arrays in Python"
PICKLED = (
    "it holds pickled Python objects, not a NumPy array of numbers, and is not opened because that could run code; "
    f"if you trust it, open it yourself and {A_FILE_EACH}"
)
CALLED_IDS = re.compile(r"sub|participant|ids?$", re.IGNORECASE)
SERIES_VARIABLES = ("roisignals", "timeseries", "time_series", "series")
# NumPy parses headers with `ast`, which in Python 3.11 fails now and then when two threads are in it.
_PARSING_A_HEADER = threading.Lock()


def read_npy(path: Path) -> Series:
    """The array of a `.npy` file."""
    try:
        # Mapped, so that a header that promises more than the file holds allocates nothing.
        with _PARSING_A_HEADER:
            mapped = np.lib.format.open_memmap(path, "r")
        return Series(np.array(mapped))
    except (ValueError, EOFError) as error:
        if "Python objects" in str(error):
            raise InputError(PICKLED) from None
        raise InputError(f"it is not a whole NumPy array of numbers ({error}); copy or save it again") from None


def read_npz(path: Path, fewest_axes: int = 2) -> Series:
    """The one table of a `.npz` file."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), "unpacked, it")
        with _PARSING_A_HEADER, np.load(path, allow_pickle=False) as arrays:
            variables = dict(arrays)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own classes for a damaged file.
        if "allow_pickle" in str(error):
            raise InputError(PICKLED) from None
        raise InputError(f"it is not a whole NumPy archive ({error}); copy it again") from None
    return one_table(variables, fewest_axes)


def read_hdf5(path: Path, fewest_axes: int = 2) -> Series:
    """The one table of an HDF5 file, in whatever group."""
    # Imported here: few studies need it.
    import h5py

    try:
        with h5py.File(path) as file:
            names: list[str] = []
            file.visit(names.append)
            datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
            if any(dataset.external or dataset.is_virtual for dataset in datasets.values()):
                raise InputError("its numbers are kept in other files; save them in the file itself")
            check_size(sum(dataset.nbytes for dataset in datasets.values()), "unpacked, it")
            variables = {name: dataset[()] for name, dataset in datasets.items()}
    except (InputError, PermissionError):
        raise
    except Exception as error:  # h5py has no one class for a damaged file.
        raise InputError(f"it is not a whole HDF5 file ({error}); copy it again") from None
    return one_table(variables, fewest_axes)


def one_table(variables: Mapping[str, object], fewest_axes: int = 2) -> Series:
    """The only table among a file's variables, or else the only one that is named as series."""
    numbers = {name: v for name, v in variables.items() if isinstance(v, np.ndarray) and v.dtype.kind in "fiu"}
    tables = {name: value for name, value in numbers.items() if value.ndim >= 2 and sorted(value.shape)[-2] > 1}
    if not tables and fewest_axes == 1:
        tables = {name: value for name, value in numbers.items() if value.size > 1}
    if not tables:
        raise InputError(f"it holds no frames x regions table, only {first_few(variables) or 'nothing'}; {A_FILE_EACH}")
    if len(tables) == 1:
        return Series(next(iter(tables.values())), lists=_lists_of_names(variables))
    named = [name for name in tables if name.rpartition("/")[2].lower() in SERIES_VARIABLES]
    if "ROISignals" not in tables and len(named) != 1:
        raise InputError(f"it holds several tables ({first_few(tables)}); save one person's series as ROISignals")
    name = "ROISignals" if "ROISignals" in tables else named[0]
    account.decided(f"Of the tables {first_few(tables)} in a file, {name} is read", "it is named as series")
    return Series(tables[name], lists=_lists_of_names(variables))


def _lists_of_names(variables: Mapping[str, object]) -> dict[str, list[str]]:
    """Vectors of distinct texts, and of numbers that are called IDs."""
    lists = {}
    for name, value in variables.items():
        cells = np.ravel(np.asarray(value, object)).tolist() if isinstance(value, list) or _is_vector(value) else []
        texts = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells]
        if all(isinstance(text, str) for text in texts) or CALLED_IDS.search(name):
            names = [str(text).strip().removesuffix(".0") for text in texts]
            if len(set(names)) == len(names) > 1:
                lists[name] = names
    return lists


def _is_vector(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.squeeze().ndim == 1
