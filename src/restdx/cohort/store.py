"""Scans, and the features that depend on one scan alone: computed once, shared by every fit."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cache import Cache, Record
from restdx.features.connectome import Recording
from restdx.files import digest
from restdx.folders import lock_at
from restdx.identity import identity_of, is_ours
from restdx.threads import one_thread, shared_out

MOST_FEATURES_KEPT = 6
SCANS_IN_A_JOB, FEWEST_TO_CACHE = 50, 8
MOST_SCANS_MULTIPLIED, MOST_PRODUCTS_CACHED, ROWS_MULTIPLIED = 12_000, 4000, 1000


@dataclass(frozen=True)
class Rows:
    """Some people's rows of a shared array. Only what is indexed is copied."""

    table: Array
    rows: Array  # where these people are in it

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
    """Everyone's scans in one atlas. Once its `folder` is set, features live in files that processes map together."""

    atlas: Atlas
    scans: Sequence[Recording]  # each person's series, or else each person's matrix
    cache: Cache | None = None  # where restdx's own features are kept for later commands

    def __post_init__(self) -> None:
        self.scans = list(self.scans)
        self.folder: Path | None = None
        self.results: dict[str, Any] = {}  # of `of_scans_alone`
        self._features: dict[str, _Feature] = {}
        self._products: dict[str, tuple[Array, set[tuple[int, int]]]] = {}  # with the blocks that each lacks
        self._from_workers: dict[str, Array] = {}
        self._lock = threading.RLock()
        for scan in self.scans:
            for array in scan.arrays:
                # Features stay valid only while the scan does not change.
                array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        # One array for each field: a worker then maps a few, where it could not map thousands.
        packed = {}
        for field in fields(self.scans[0]) if self.scans else ():
            parts = [np.atleast_1d(getattr(scan, field.name)) for scan in self.scans]
            packed[field.name] = np.concatenate(parts), np.cumsum([len(part) for part in parts])[:-1]
        return {
            "atlas": self.atlas,
            "kind": type(self.scans[0]) if self.scans else None,
            "packed": packed,
            "features": {key: feature for key, feature in self._features.items() if feature.ready.all()},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Without its cache: this may be another machine.
        columns: dict[str, Any] = {name: np.split(np.asarray(a), ends) for name, (a, ends) in state["packed"].items()}
        if "tr" in columns:
            columns["tr"] = [part.item() for part in columns["tr"]]
        self.atlas, self.scans = state["atlas"], [state["kind"](*own) for own in zip(*columns.values(), strict=True)]
        self.__post_init__()
        self._features = {key: _Feature(*map(np.asarray, feature)) for key, feature in state["features"].items()}

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each scan's content."""
        return [scan.digest for scan in self.scans]

    def features(self, rows: Array, function: Callable[..., Array], settings: dict[str, Any]) -> Rows:
        """A feature of some scans. It is kept under what the function computes, not under its name."""
        key, cache = self._key(function, settings), self._cache_for(function, settings)
        table, ready = feature = self._entry(key, rows[0], function, settings)
        computed = []

        def fill(some: Array) -> None:
            for row in some:
                if not ready[row]:
                    table[row] = function(self.scans[row], **settings)
                    ready[row] = 1
                    computed.append(row)

        if len(missing := rows[ready[rows] == 0]):
            shared_out(fill, np.array_split(_in_own_order(missing), 1 + len(missing) // SCANS_IN_A_JOB))
        if cache and len(computed) >= FEWEST_TO_CACHE:
            cache.put(key, ((self._name_in_cache(row), Record(None, [table[row]])) for row in computed))
        # A function that keeps a log or a count has changed by running, and is still the same feature.
        if not is_ours(function) and (changed := self._key(function, settings)) != key:
            with self._lock:
                _keep(self._features, changed, self._features.pop(key, feature))
        return Rows(table, rows)

    def worth_multiplying(self, rows: Array) -> bool:
        """Whether everyone's products should be computed, and kept, to serve these people."""
        return len(self.scans) <= min(MOST_SCANS_MULTIPLIED, 3 * len(rows))

    def products(self, function: Callable[..., Array], settings: dict[str, Any]) -> Array:
        """The Gram matrix of everyone's feature."""
        key, people = self._key(function, settings), len(self.scans)
        cache = self._cache_for(function, settings) if people <= MOST_PRODUCTS_CACHED else None
        with self._lock:
            if key not in self._products:
                kept = dict(cache.get(key, [self._name_of_all])) if cache else {}
                gram = kept[self._name_of_all].arrays[0] if kept else np.empty((people, people), np.float32)
                starts = [] if kept else range(0, people, ROWS_MULTIPLIED)
                _keep(self._products, key, (gram, set(combinations_with_replacement(starts, 2))))
            gram, missing = self._products[key]
            blocks = list(missing)
        if not blocks:
            return gram
        table = self.features(np.arange(people), function, settings).table

        def fill(block: Array) -> None:
            if tuple(block) in missing:
                down, across = (slice(start, start + ROWS_MULTIPLIED) for start in block)
                part = table[down] @ table[across].T
                gram[down, across], gram[across, down] = part, part.T
                with self._lock:
                    was_last = missing == {tuple(block)}
                    missing.discard(tuple(block))
                if cache and was_last:
                    cache.put(key, [(self._name_of_all, Record(None, [gram]))])

        shared_out(fill, _in_own_order(np.array(blocks)))
        return gram

    def take_over(self, folder: Path) -> None:
        """Keep the features that workers computed in their folder."""
        files = sorted(folder.glob(f"{self._prefix}*.feature"), key=lambda path: path.stat().st_mtime)
        self._from_workers = {path.stem: np.fromfile(path, np.uint8) for path in files[-MOST_FEATURES_KEPT:]}

    @cached_property
    def _prefix(self) -> str:
        return digest(self.atlas.name)[:8]

    def _key(self, function: Callable[..., Array], settings: dict[str, Any]) -> str:
        return (
            self._prefix + identity_of(function, sorted(settings.items()), users_code_only=True, compiled=True).digest
        )

    def _cache_for(self, function: Callable[..., Array], settings: dict[str, Any]) -> Cache | None:
        """A user's function may read files or settings that no key shows, so it never reaches a later command."""
        is_plain = all(isinstance(value, bool | int | float | str | None) for value in settings.values())
        return self.cache if is_ours(function) and is_plain else None

    def _name_in_cache(self, row: int) -> str:
        return f"{self.digests[row][:32]}-{getattr(self.scans[row], 'tr', '')}"

    @cached_property
    def _name_of_all(self) -> str:
        return digest(list(map(self._name_in_cache, range(len(self.scans)))))

    def _entry(self, key: str, row: int, function: Callable[..., Array], settings: dict[str, Any]) -> "_Feature":
        with self._lock:
            if key not in self._features:
                self._features[key] = self._begun(key, row, function, settings)
            _keep(self._features, key, self._features[key])
            return self._features[key]

    def _begun(self, key: str, row: int, function: Callable[..., Array], settings: dict[str, Any]) -> "_Feature":
        """With all that the cache holds. Otherwise one scan's feature shows how much room they need."""
        feature, cache = None, self._cache_for(function, settings)
        rows = {self._name_in_cache(at): at for at in range(len(self.scans))} if cache else {}
        for name, record in cache.get(key, rows) if cache else ():
            feature = feature or self._allocate(key, record.arrays[0].shape)
            feature.table[rows[name]], feature.ready[rows[name]] = record.arrays[0], 1
        if feature is None:
            with one_thread("blas"):
                first = function(self.scans[row], **settings)
            feature = self._allocate(key, np.shape(first))
            # With a cache it is left to be computed with the others, and kept with them.
            if not cache:
                feature.table[row], feature.ready[row] = first, 1
        return feature

    def _allocate(self, key: str, shape: tuple[int, ...]) -> "_Feature":
        people = len(self.scans)
        size = people * int(np.prod(shape)) * 4
        if len(self._from_workers.get(key, ())) == size + people:
            memory = self._from_workers.pop(key)
        elif self.folder is None:
            memory = np.zeros(size + people, np.uint8)
        else:
            path = self.folder / f"{key}.feature"
            with lock_at(path.with_suffix(".lock"), timeout=600), path.open("ab") as file:
                # Real zeros: writing through the map into a sparse file would crash on a full disk.
                while (missing := size + people - file.tell()) > 0:
                    file.write(bytes(min(missing, 1 << 22)))
            memory = np.asarray(np.memmap(path, np.uint8, "r+"))
        return _Feature(memory[:size].view(np.float32).reshape(people, *shape), memory[size:])


class _Feature(NamedTuple):
    table: Array  # room for everyone's
    ready: Array  # a flag for each that says it is there


def _in_own_order(work: Array) -> Array:
    """Each worker takes its own, so that they share the work. A clash writes the same bytes twice."""
    return np.random.default_rng([os.getpid(), threading.get_ident()]).permutation(work)


def _keep(kept: dict[str, Any], key: str, value: Any) -> None:
    """As the latest, and forget those that have been unused for longest."""
    kept.pop(key, None)
    kept[key] = value
    for oldest in list(kept)[:-MOST_FEATURES_KEPT]:
        del kept[oldest]
