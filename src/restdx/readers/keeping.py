"""What the readers make of a file is kept in the cache, under the file's bytes and all that they were told of it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from restdx.cache import Cache, Record, content_digest
from restdx.cohort.account import Decision, Entry
from restdx.files import digest
from restdx.progress import say
from restdx.readers import account
from restdx.readers.text import LARGEST_FILE


class Source(NamedTuple):
    """All that a reading depends on."""

    paths: Sequence[Path]  # the file, and any that are read with it
    told: object  # what JSON can hold


class KeptFiles:
    """The cache's records of some sources, by their places in a list."""

    def __init__(self, cache: Cache | None, kind: str, sources: Sequence[Source]) -> None:
        self.cache, self.kind, self.sources = cache, kind, sources
        self.stamps = [_stamp(source) for source in sources] if cache else []
        with ThreadPoolExecutor(cpu_count()) as threads:
            self.keys = list(threads.map(_key, sources, self.stamps))

    def found(self) -> dict[int, Record]:
        """Those that it holds."""
        if not (self.cache and self.sources):
            return {}
        places: dict[str, list[int]] = {}
        for at, key in enumerate(self.keys):
            places.setdefault(key, []).append(at)
        records = {at: record for key, record in self.cache.get(self.kind, places) for at in places[key]}
        say(
            f"Cache: {len(records):,} of {len(self.sources):,} files were already read. {self.cache.folder} holds "
            "people's scans; --no-cache does without it."
        )
        return records

    def keep(self, records: Iterator[tuple[int, Record]]) -> None:
        """All but those whose files changed while they were read."""
        if self.cache:
            self.cache.put(self.kind, ((self.keys[at], record) for at, record in records if self._is_unchanged(at)))

    def _is_unchanged(self, at: int) -> bool:
        return bool(self.keys[at]) and _stamp(self.sources[at]) == self.stamps[at]


def _stamp(source: Source) -> list[tuple[int, ...]] | None:
    """None for a file that will be refused."""
    try:
        found = [path.stat() for path in source.paths]
    except OSError:
        return None
    if not all(0 < status.st_size <= LARGEST_FILE for status in found):
        return None
    return [(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in found]


def _key(source: Source, stamp: object) -> str:
    try:
        files = [(path.suffix.lower(), content_digest(path)) for path in source.paths] if stamp else []
    except OSError:
        return ""
    return digest(files, source.told)[:40] if files else ""


def plain_ledger(ledger: account.Ledger) -> list[list[object]]:
    """What reading a file told the account of its content. Whoever names the file accounts for the file itself."""
    entries = [entry for entry in ledger.entries.values() if entry.kind != "file"]
    return [list(entries), list(ledger.decisions), list(ledger.warnings)]


def ledger_from(plain: Sequence[Sequence[Any]]) -> account.Ledger:
    """The reverse."""
    entries = [Entry(*each) for each in plain[0]]
    decisions = [Decision(*each) for each in plain[1]]
    return account.Ledger({each[:2]: each for each in entries}, dict.fromkeys(decisions), dict.fromkeys(plain[2]))
