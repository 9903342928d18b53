"""BIDS file names, and the files that belong with a run."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from restdx.arrays import Array
from restdx.errors import InputError, concerning
from restdx.readers.tables.sheets import as_numbers, read_table
from restdx.readers.text import read_text

RUN_ENTITIES = ("sub", "ses", "task", "acq", "dir", "run")


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs in a BIDS name: `sub-01_run-2_bold.nii` gives `{"sub": "01", "run": "2"}`.

    Args:
        path: The file; only its name is read.
    """
    return dict(re.findall(r"(?:^|_)([A-Za-z]+)-([^_.]+)", path.name))


def companion(path: Path, pattern: str, levels: int = 0, same_space: bool = False) -> Path | None:
    """Another file of the same run, or None. The nearest wins, and then the longest name.

    Args:
        path: A file of the run.
        pattern: A glob for the other file's name.
        levels: How many folders above to search too, if `path` has a BIDS name.
        same_space: Whether the `space` in the names must agree as well.
    """
    own = entities(path)
    keys = list(RUN_ENTITIES)
    if same_space:
        keys.append("space")
    if "sub" not in own:
        levels = 0
    for level, folder in enumerate(path.absolute().parents[: levels + 1]):
        for other in sorted(folder.glob(pattern), key=lambda other: -len(other.name)):
            theirs = entities(other)
            # A file in a folder above applies to every run that its name does not rule out.
            compared = keys if level == 0 else [key for key in keys if key in theirs]
            if all(theirs.get(key) == own.get(key) for key in compared):
                return other
    return None


def sidecar(path: Path | None) -> dict[str, Any]:
    """The fields of a JSON sidecar; empty if there is none.

    Args:
        path: The JSON file, which need not exist.
    """
    if path is None or not path.is_file():
        return {}
    with concerning(path):
        try:
            content = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON ({error}); copy it again") from None
    return content if isinstance(content, dict) else {}


def own_sidecar(path: Path) -> dict[str, Any]:
    """The fields of the JSON file of the same name beside a file; empty if there is none.

    Args:
        path: A series or image.
    """
    return sidecar(path.with_name(path.name.split(".")[0] + ".json"))


def repetition_time(path: Path) -> float | None:
    """The TR in the file's own sidecar, or in that of its run's BOLD image.

    Args:
        path: A series or image.
    """
    tr = own_sidecar(path).get("RepetitionTime") or sidecar(companion(path, "*bold.json", 4)).get("RepetitionTime")
    return float(tr) if isinstance(tr, int | float) else None


def displacement(path: Path) -> Array:
    """The `framewise_displacement` column of a motion, confounds or outliers file.

    Args:
        path: The table, with a row for each frame.
    """
    with concerning(path):
        table = read_table(path, ("framewise_displacement",))
    return np.asarray(as_numbers(table["framewise_displacement"]))
