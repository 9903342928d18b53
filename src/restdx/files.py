"""Writing outputs so that a crash leaves no half file, and nothing of the user's is replaced."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from restdx.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SCRATCH, CACHE = ".restdx-scratch-", ".restdx-cache"


def write_atomically(path: Path, content: str | bytes, lasting: bool = True) -> None:
    """Write a file whole or not at all, replacing any that is there. A `lasting` one also outlives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if lasting:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table that a spreadsheet opens as it is."""
    write_atomically(path, as_csv(table))


def as_csv(table: "pd.DataFrame") -> bytes:
    """A table's file; text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        runs = isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not re.fullmatch(r"-[\d.]+", cell)
        return f"'{cell}" if runs else cell

    text = {name: column.map(as_text) for name, column in table.select_dtypes(exclude="number").items()}
    safe = table.assign(**{str(name): column for name, column in text.items()}).rename(columns=as_text)
    content = safe.to_csv(index=False, lineterminator="\n")
    # Without a byte order mark, Excel reads any other letter in the machine's own code page.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def require_unused(path: Path) -> None:
    """Refuse a file that exists, or a folder that holds anything."""
    if path.is_file() or (path.is_dir() and any(not each.name.startswith((SCRATCH, CACHE)) for each in path.iterdir())):
        raise InputError(f"{path} already exists, and restdx overwrites nothing. Move it or choose another.")


def require_new_file(path: Path) -> None:
    """Refuse, before any long work, a file that could not be written at its end."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file to write.")
    require_unused(path)
    existing = next(parent for parent in path.absolute().parents if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{path} cannot be written: {existing} is no folder that you may write to. Choose another.")


def file_name(text: str) -> str:
    """A name that is safe on any disk, and different for different texts."""
    safe = re.sub(r"[^A-Za-z0-9_.-]", "_", text).lstrip(".")[:100]
    return safe if safe == text else f"{safe}-{digest(text)[:8]}"


def digest(*parts: Any) -> str:
    """A hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
