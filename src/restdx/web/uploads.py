"""Uploaded files: private to whoever holds their ID, and deleted when they are done with or left alone."""

import re
import secrets
import shutil
import stat
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar

from fastapi import HTTPException, UploadFile

from restdx.errors import InputError
from restdx.folders import scratch_folder
from restdx.web import guard

T = TypeVar("T")
MOST_FILES, MOST_BATCH_FILES, MOST_HELD = 32, 20_000, 64
SECONDS_KEPT = 600
BATCH, MOST_BATCHES_HELD = "batch", 2
LARGEST_UNPACKED = 8 << 30
# Nested, so that no file of the server's own can pass for a sidecar or a table above an upload.
NESTING = Path(*"abcde")


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder for one request's files. Errors name them without it."""
    with scratch_folder() as root, without_paths(folder := root / NESTING):
        folder.mkdir(parents=True)
        yield folder


@contextmanager
def without_paths(folder: Path) -> Iterator[None]:
    """Keep the server's paths out of an error."""
    try:
        yield
    except InputError as error:
        raise InputError(
            re.sub(re.escape(str(folder)) + r"[/\\]", "", str(error)).replace(str(folder), "The upload")
        ) from None


def harmless(name: str) -> list[str]:
    """The parts of an uploaded path. A name says a file's format and atlas, so all that is harmless in it is kept."""
    parts = [re.sub(r'[\x00-\x1f<>:"|?*]', "_", part).strip(". ") for part in re.split(r"[/\\]", name)]
    parts = [part for part in parts if part]
    if not parts or len(parts) > 20 or any(len(part.encode()) >= 200 for part in parts):
        raise InputError("Each file needs a name of under 200 characters, at most 20 folders deep. Rename it.")
    return parts


def _write(source: IO[bytes], path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            shutil.copyfileobj(source, file)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"Two files are named {path.name}. Remove or rename one.") from None


def store_files(uploads: Sequence[UploadFile], folder: Path) -> list[Path]:
    """Add one person's files to a folder, and return all that it holds."""
    held = list(folder.iterdir())
    size = sum(path.stat().st_size for path in held) + sum(each.size or 0 for each in uploads)
    if len(held) + len(uploads) > MOST_FILES or size > guard.LARGEST_UPLOAD:
        raise InputError(
            f"One person may have {MOST_FILES} files, of {guard.LARGEST_UPLOAD >> 20} MB in all. Remove some."
        )
    paths = [folder / harmless(upload.filename or "")[-1] for upload in uploads]
    for path in set(held) & set(paths):
        path.unlink()  # A corrected file replaces its namesake.
    for upload, path in zip(uploads, paths, strict=True):
        _write(upload.file, path)
    return sorted(folder.iterdir())


def store_study(uploads: Sequence[UploadFile], folder: Path) -> Path:
    """Write a batch's files with their folders, unpacking any zip, and return the study's folder."""
    for upload in uploads:
        if (upload.filename or "").lower().endswith(".zip"):
            _unpack(upload, folder)
        elif not _is_hidden(upload.filename or ""):
            _write(upload.file, folder.joinpath(*harmless(upload.filename or "")))
    while (
        len(entries := list(folder.iterdir())) == 1 and entries[0].is_dir() and not entries[0].name.startswith("sub-")
    ):
        folder = entries[0]
    return folder


def store_additions(uploads: Sequence[UploadFile], study: Path) -> list[Path]:
    """Add files to a stored study. Each replaces its one namesake, wherever that lies, or else goes at the top."""
    paths, stored = [], [path for path in study.rglob("*") if path.is_file()] if uploads else []
    for upload in uploads:
        name = harmless(upload.filename or "")[-1]
        namesakes = [path for path in stored if path.name == name]
        if len(namesakes) > 1:
            raise InputError(
                f"{len(namesakes)} files of the batch are named {name}. Correct it in its folder, and choose that "
                "again."
            )
        paths.append(path := namesakes[0] if namesakes else study / name)
        if namesakes:
            path.unlink()
        _write(upload.file, path)
    return paths


def _is_hidden(name: str) -> bool:
    return any(re.match(r"\.[^.]|__MACOSX", part) for part in re.split(r"[/\\]", name))


def _unpack(upload: UploadFile, folder: Path) -> None:
    try:
        with zipfile.ZipFile(upload.file) as archive:
            members = [each for each in archive.infolist() if not (each.is_dir() or _is_hidden(each.filename))]
            if len(members) > MOST_BATCH_FILES or sum(each.file_size for each in members) > LARGEST_UNPACKED:
                raise InputError(
                    f"{upload.filename} holds over {MOST_BATCH_FILES:,} files or {LARGEST_UNPACKED >> 30} GB. Score it "
                    "in parts."
                )
            for member in (each for each in members if not stat.S_ISLNK(each.external_attr >> 16)):
                with archive.open(member) as source:
                    _write(source, folder.joinpath(*harmless(member.filename)))
    except (zipfile.BadZipFile, RuntimeError, EOFError, zlib.error) as error:
        raise InputError(f"{upload.filename} cannot be unpacked ({error}). Zip it again, without a password.") from None


@dataclass
class Held:
    """One person's files, and what was last worked out from them."""

    folder: Path
    cleanup: ExitStack
    used: float = field(default_factory=time.monotonic)  # when it was last asked for
    lock: threading.Lock = field(default_factory=threading.Lock)  # one request at a time may work on it
    # The latest of each kind, with what it was for.
    results: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def remembered(self, kind: str, key: Hashable, work: Callable[[], T]) -> T:
        """A result that is worked out again only when its key or the files change."""
        if kind not in self.results or self.results[kind][0] != key:
            self.results[kind] = key, work()
        result: T = self.results[kind][1]
        return result


class Uploads:
    """The uploads that the server holds, by their secret IDs."""

    def __init__(self) -> None:
        self._held: dict[str, Held] = {}

    def open(self) -> str:
        """Start an empty upload, and return its ID."""
        if len(self._held) >= MOST_HELD:
            raise HTTPException(503, "The server holds too many people's files. Try again in a few minutes.")
        cleanup, secret = ExitStack(), secrets.token_urlsafe(24)
        folder = cleanup.enter_context(scratch_folder()) / NESTING
        folder.mkdir(parents=True)
        self._held[secret] = Held(folder, cleanup)
        return secret

    @contextmanager
    def using(self, secret: str) -> Iterator[Held]:
        """An upload, which is not deleted meanwhile."""
        held = self._held.get(secret)
        with held.lock if held else ExitStack():
            if not held or secret not in self._held:
                raise HTTPException(
                    410, f"The files were deleted after {SECONDS_KEPT // 60} minutes without use. Add them again."
                )
            try:
                with without_paths(held.folder):
                    yield held
            finally:
                held.used = time.monotonic()

    def keep_batch(self, secret: str, batch: object) -> None:
        """For its people's pages. Scans take much memory, so only the latest few batches stay."""
        with self.using(secret) as upload:
            upload.results[BATCH] = None, batch
        having = sorted(
            (each for each in list(self._held.values()) if BATCH in each.results), key=lambda each: each.used
        )
        for held in having[:-MOST_BATCHES_HELD]:
            held.results.pop(BATCH, None)

    def close(self, secret: str) -> None:
        """Delete an upload, if it is still there."""
        if held := self._held.pop(secret, None):
            with held.lock:
                held.cleanup.close()

    def close_unused(self, seconds: float) -> None:
        """Delete those that nobody has asked for lately."""
        for secret, held in list(self._held.items()):
            if time.monotonic() - held.used >= seconds and not held.lock.locked():
                self.close(secret)
