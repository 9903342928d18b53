"""MATLAB files of any version, measured before they are unpacked."""

import io
import re
import struct
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import isal_zlib
from scipy.io import loadmat
from scipy.io.matlab import matfile_version

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.readers.text import LARGEST_FILE, check_size

HEADER_BYTES = 128
COMPRESSED = 15
# How DPABI's files start: the tags of a real matrix of doubles called ROISignals, around its shape.
ROI_SIGNALS = re.compile(
    rb"\x0e\0{3}.{4}\x06\0{3}\x08\0{3}\x06\0.{6}\x05\0{3}\x08\0{3}(.{8})\x01\0{3}\x0a\0{3}ROISignals\0{6}\x09\0{3}.{4}",
    re.DOTALL,
)


def read_mat(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            version = matfile_version(file)[0]
            if version == 2:
                return _read_hdf5(path)
            if version == 1:
                check_size(_unpacked_size(file), "unpacked, it")
            variables = loadmat(file, squeeze_me=True)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # scipy and h5py raise half a dozen classes for a damaged file.
        raise InputError(f"it is not a whole MATLAB file ({error}); copy it again") from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def leading_columns(path: Path, count: int, widths: Collection[int]) -> tuple[Array, int] | None:
    """The first columns of a DPABI file of one of these widths, and its width; None for any other file.

    MATLAB stores column after column, and the papers' atlases are the first quarter, so the rest is never read. A
    compressed file is unpacked whole, since its checksum is at its end.
    """
    try:
        with path.open("rb") as file:
            header = file.read(HEADER_BYTES + 8)
            if header[124:128] != b"\0\1IM":
                return None
            check_size(_unpacked_size(file))
            packed = header[HEADER_BYTES] == COMPRESSED
            file.seek(HEADER_BYTES + 8 * packed)
            source = _unpacked(file, int.from_bytes(header[-4:], "little")) if packed else file
            match = ROI_SIGNALS.fullmatch(source.read(72))
            frames, width = struct.unpack("<ii", match[1]) if match else (0, 0)
            size = 8 * frames * min(count, width)
            if width not in widths or size <= 0:
                return None
            check_size(size)
            return np.frombuffer(source.read(size)).reshape(min(count, width), frames).T, width
    except (OSError, ValueError, struct.error, isal_zlib.error):
        return None  # `read_mat` says what is wrong.


def _unpacked(file: BinaryIO, size: int) -> BinaryIO:
    """The variable that starts here, or nothing if it does not end."""
    unpacker = isal_zlib.decompressobj()
    content = unpacker.decompress(file.read(size), LARGEST_FILE)
    return io.BytesIO(content if unpacker.eof else b"")


def _unpacked_size(file: BinaryIO) -> int:
    """The sum of the sizes that the variables declare, which scipy would allocate unasked."""
    end = file.seek(0, 2)
    file.seek(HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    total, place = 0, HEADER_BYTES
    while place < end:
        file.seek(place)
        kind, size = tag.unpack(file.read(tag.size))
        place += tag.size + size
        total += tag.unpack(isal_zlib.decompressobj().decompress(file.read(4096), 8))[1] if kind == COMPRESSED else size
    if place > end:
        raise InputError(f"it is cut short, at {end:,} of {place:,} bytes; copy it again")
    return total


def _read_hdf5(path: Path) -> dict[str, object]:
    # Imported here: only version 7.3 needs them.
    import h5py
    import pymatreader

    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_size(sum(sizes), "unpacked, it")
    return dict(pymatreader.read_mat(path))
