"""The cache on disk: records of JSON and arrays, under keys that are made from content and code.

It never changes a result. Whatever is missing, damaged or cannot be written is worked out again, and no code is run
from it. Records are packed many to a file, since a cluster's disk is slow with small files.
"""

import json
import os
import platform
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import scipy
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from xxhash import xxh3_64, xxh3_128_hexdigest

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.files import CACHE, digest
from restdx.progress import say
from restdx.threads import blas_kernels

USUAL_GIGABYTES = 5.0
KEPT_FREE = 2 << 30  # of the disk, for the results
LARGEST_PACK = 16 << 20
SHELF = re.compile(r"[0-9a-f]{24}|\.DS_Store|\.nfs\w+")
# What git and backup programs look for.
MARKS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


class Record(NamedTuple):
    """One thing that is kept."""

    plain: Any  # what JSON can hold
    arrays: list[Array]


@dataclass(frozen=True)
class Cache:
    """A private folder. Make one with `open_cache`."""

    folder: Path
    limit: float  # in bytes
    opened: float = field(default_factory=time.time)

    def get(self, kind: str, keys: Collection[str]) -> Iterator[tuple[str, Record]]:
        """Those of the records that it holds whole."""
        wanted = set(keys)
        for pack in _packs(self._shelf(kind)):
            if not wanted:
                return
            try:
                for key, record in _records_in(pack, wanted):
                    wanted.remove(key)
                    yield key, record
            except (OSError, SafetensorError, ValueError, TypeError):
                with suppress(OSError):
                    pack.unlink()

    def put(self, kind: str, records: Iterable[tuple[str, Record]]) -> None:
        """Keep them, as far as there is room."""
        pack: dict[str, Record] = {}
        size = 0
        for key, record in records:
            pack[key] = record
            size += sum(array.nbytes for array in record.arrays)
            if size > LARGEST_PACK:
                self._write(kind, pack)
                pack, size = {}, 0
        if pack:
            self._write(kind, pack)

    def _shelf(self, kind: str) -> Path:
        return self.folder / digest(_code(), kind)[:24]

    def _write(self, kind: str, records: dict[str, Record]) -> None:
        arrays: dict[str, Array] = {}
        texts = {}
        for key, record in records.items():
            own = [np.ascontiguousarray(array) for array in record.arrays]
            arrays |= {f"{key}/{at}": array for at, array in enumerate(own)}
            plain = json.dumps(record.plain)
            texts[key] = f"{_checksum(key, plain, own)} {len(own)} {plain}"
        size = sum(array.nbytes for array in arrays.values()) + sum(map(len, texts.values()))
        partial = self._shelf(kind) / f"{uuid4().hex}.partial"
        with suppress(OSError, SafetensorError):
            try:
                if self._make_room(size):
                    partial.parent.mkdir(mode=0o700, exist_ok=True)
                    save_file(arrays, partial, texts)
                    partial.chmod(0o600)
                    partial.replace(partial.with_suffix(".pack"))
            finally:
                partial.unlink(missing_ok=True)

    def _make_room(self, size: int) -> bool:
        """By deleting what has been unused for longest, but nothing that this command has used."""
        files = []
        for path in (*self.folder.glob("*/*.pack"), *self.folder.glob("*/*.partial")):
            with suppress(OSError):  # Another command may have deleted it.
                files.append(((status := path.stat()).st_mtime, status.st_size, path))
        held = sum(own for _, own, _ in files)
        excess = max(held + size - self.limit, KEPT_FREE + size - shutil.disk_usage(self.folder).free)
        for used, own, path in sorted(files):
            if excess <= 0 or used >= self.opened:
                break
            path.unlink(missing_ok=True)
            excess -= own
        return excess <= 0


def open_cache(where: bool | str | Path) -> Cache | None:
    """In a folder; or for True, in the working folder. None if it is off, or could not be private."""
    if where is False or not (limit := _limit()):
        return None
    folder = Path(CACHE if where is True else where)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
            raise PermissionError("it is another user's")
        if any(path.name not in MARKS and not SHELF.fullmatch(path.name) for path in folder.iterdir()):
            raise FileExistsError("it holds other files")
        if (mode := folder.stat().st_mode) & 0o077:
            folder.chmod(mode & 0o700)
        for name, text in MARKS.items():
            if not (folder / name).exists():
                (folder / name).write_text(text)
    except OSError as error:
        say(f"The cache {folder} is not used: {error.strerror or error}.")
        return None
    return Cache(folder.absolute(), limit)


def _limit() -> float:
    typed = os.environ.get("RESTDX_CACHE_GB") or USUAL_GIGABYTES
    with suppress(ValueError):
        if (gigabytes := float(typed)) >= 0:
            return gigabytes * 1e9
    raise InputError(f"RESTDX_CACHE_GB is {typed!r}. Set it to a number such as 5, or to 0 for no cache.")


def content_digest(path: Path) -> str:
    """A hash of a file's bytes."""
    return xxh3_128_hexdigest(path.read_bytes())


@cache
def _code() -> str:
    """All of restdx, and all else that can change a bit of what it computes."""
    package = Path(__file__).parent
    files = sorted([*package.rglob("*.py"), *package.glob("atlases/tables/*.tsv")])
    versions = platform.python_version(), np.__version__, scipy.__version__
    return digest(list(map(content_digest, files)), versions, platform.machine(), blas_kernels())


def _packs(shelf: Path) -> list[Path]:
    try:
        return list(shelf.glob("*.pack"))
    except OSError:
        return []


def _records_in(pack: Path, wanted: set[str]) -> Iterator[tuple[str, Record]]:
    with safe_open(pack, "numpy") as file:
        texts = file.metadata() or {}
        if keys := [key for key in texts if key in wanted]:
            with suppress(OSError):
                os.utime(pack)
        for key in keys:
            checksum, count, plain = texts[key].split(" ", 2)
            arrays = [file.get_tensor(f"{key}/{at}") for at in range(int(count))]
            if _checksum(key, plain, arrays) != int(checksum):
                raise ValueError("it is damaged")
            yield key, Record(json.loads(plain), arrays)


def _checksum(key: str, plain: str, arrays: list[Array]) -> int:
    total = xxh3_64(repr((key, plain, [(array.dtype.str, array.shape) for array in arrays])).encode())
    for array in arrays:
        total.update(array.reshape(-1).view(np.uint8).data)
    return total.intdigest()
