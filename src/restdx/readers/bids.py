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
    return dict(re.findall(r"(?:^|_)([A-Za-z]+)-([^_.]+)", path.name))


def companion(path: Path, pattern: str, levels: int = 0, same_space: bool = False) -> Path | None:
    """The file of the same run that matches `pattern`: beside it or, for a BIDS name, up to `levels` above."""
    own, keys = entities(path), (*RUN_ENTITIES, *["space"] * same_space)
    for level, folder in enumerate(path.absolute().parents[: 1 + levels * ("sub" in own)]):
        for other in sorted(folder.glob(pattern), key=lambda other: -len(other.name)):
            theirs = entities(other)
            same = [theirs.get(key) == own.get(key) or (level and key not in theirs) for key in keys]
            if all(same):
                return other
    return None


def sidecar(path: Path | None) -> dict[str, Any]:
    if path is None or not path.is_file():
        return {}
    with concerning(path):
        try:
            content = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise InputError(f"it is not valid JSON ({error}); copy it again") from None
    return content if isinstance(content, dict) else {}


def own_sidecar(path: Path) -> dict[str, Any]:
    return sidecar(path.with_name(path.name.split(".")[0] + ".json"))


def repetition_time(path: Path) -> float | None:
    """The TR in the file's own sidecar, or in that of its run's BOLD image."""
    tr = own_sidecar(path).get("RepetitionTime") or sidecar(companion(path, "*bold.json", 4)).get("RepetitionTime")
    return float(tr) if isinstance(tr, int | float) else None


def displacement(path: Path) -> Array:
    """The `framewise_displacement` column of a motion, confounds or outliers file."""
    with concerning(path):
        table = read_table(path, ("framewise_displacement",))
    return np.asarray(as_numbers(table["framewise_displacement"]))
