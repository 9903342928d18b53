"""Scans, and the features that depend on one scan alone: computed once, shared by every fit."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.features.connectome import Recording
from restdx.files import digest
from restdx.fingerprints import fingerprint

MOST_FEATURES_KEPT = 6


@dataclass(frozen=True)
class Rows:
    """Some people's rows of a shared array. Only what is indexed is copied.

    Args:
        table: Everyone's features.
        rows: Where these people are in it.
    """

    table: Array
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, people: Array | slice) -> Array:
        return self.table.take(self.rows[people], axis=0)

    def __iter__(self) -> Iterator[Array]:
        return (self.table[row] for row in self.rows)

    def mean(self) -> Array:
        """The mean over these people."""
        total = np.zeros(self.table.shape[1:])
        for row in self:
            total += row
        return np.asarray(total / len(self), np.float32)


@dataclass(eq=False, repr=False)
class ScanStore:
    """Everyone's scans in one atlas. Once its `folder` is set, features live in files that processes map together.

    Args:
        atlas: The regions.
        scans: Each person's series, or else each person's matrix.
    """

    atlas: Atlas
    scans: Sequence[Recording]

    def __post_init__(self) -> None:
        self.scans = list(self.scans)
        self.folder: Path | None = None
        self._features: dict[str, tuple[Array, Array]] = {}
        for scan in self.scans:
            for array in _arrays(scan):
                # Features stay valid only while the scan does not change.
                array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        # One array for each field: a worker then maps a few, where it could not map thousands.
        packed = {}
        for field in fields(self.scans[0]) if self.scans else ():
            parts = [np.atleast_1d(getattr(scan, field.name)) for scan in self.scans]
            packed[field.name] = np.concatenate(parts), np.cumsum([len(part) for part in parts])[:-1]
        return {"atlas": self.atlas, "kind": type(self.scans[0]) if self.scans else None, "packed": packed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        columns: dict[str, Any] = {name: np.split(np.asarray(a), ends) for name, (a, ends) in state["packed"].items()}
        if "tr" in columns:
            columns["tr"] = [part.item() for part in columns["tr"]]
        self.atlas, self.scans = state["atlas"], [state["kind"](*own) for own in zip(*columns.values(), strict=True)]
        self.__post_init__()

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each scan's content."""
        hashes = [hashlib.sha256() for _ in self.scans]
        for content, scan in zip(hashes, self.scans, strict=True):
            for array in _arrays(scan):
                content.update(np.ascontiguousarray(array).data)
        return [content.hexdigest() for content in hashes]

    def features(self, rows: Array, function: Callable[..., Array], settings: dict[str, Any]) -> Rows:
        """A feature of some scans. It is kept under what the function computes, not under its name.

        Args:
            rows: Which scans.
            function: Takes a scan and the settings, and gives an array of the same shape for everyone.
            settings: Its keywords.
        """
        key = digest(self.atlas.name, fingerprint(function, sorted(settings.items())))
        entry = self._features.pop(key, None)
        if entry is None:
            first = function(self.scans[rows[0]], **settings)
            entry = self._allocate(key, np.shape(first))
            entry[0][rows[0]], entry[1][rows[0]] = first, 1
        table, ready = self._features[key] = entry
        while len(self._features) > MOST_FEATURES_KEPT:
            del self._features[next(iter(self._features))]
        # Each process takes its own order, so that they share the work. A clash writes the same bytes twice.
        for row in np.random.default_rng(os.getpid()).permutation(rows[ready[rows] == 0]):
            if not ready[row]:
                table[row] = function(self.scans[row], **settings)
                ready[row] = 1
        return Rows(table, rows)

    def _allocate(self, key: str, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Room for everyone's feature, and a flag for each that says it is there."""
        people = len(self.scans)
        size = people * int(np.prod(shape)) * 4
        if self.folder is None:
            memory = np.zeros(size + people, np.uint8)
        else:
            path = self.folder / key
            with FileLock(f"{path}.lock"), path.open("ab") as file:
                # Real zeros: writing through the map into a sparse file would crash on a full disk.
                while (missing := size + people - file.tell()) > 0:
                    file.write(bytes(min(missing, 1 << 22)))
            memory = np.asarray(np.memmap(path, np.uint8, "r+"))
        return memory[:size].view(np.float32).reshape(people, *shape), memory[size:]


def _arrays(scan: Recording) -> list[Array]:
    return [value for value in vars(scan).values() if isinstance(value, np.ndarray)]
