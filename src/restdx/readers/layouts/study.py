"""What a layout finds in a folder, before any series is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from restdx.cohort import Exclusion

UNNAMED = ""  # the atlas of files that do not say theirs


def folder_and_above(folder: Path, levels: int = 3) -> list[Path]:
    """Where a study's table may lie: the user may have pointed at a folder inside the download."""
    return [folder.resolve(), *folder.resolve().parents[:levels]]


@dataclass(frozen=True)
class SeriesFile:
    """One run of one person in one atlas."""

    person: str
    atlas: str
    path: Path
    variant: str = ""  # which preprocessing; a cohort takes one
    columns: range | None = None  # the atlas's part of a file that holds several
    prefix: str | None = None  # or what its regions' names start with
    names: tuple[str, ...] | None = None  # from a key beside the file
    tr: float | None = None
    outliers: Path | None = None


@dataclass
class Study:
    layout: str
    files: list[SeriesFile]
    people: pd.DataFrame | None = None  # what the layout itself knows; the user's table overrides it
    table: Path | None = None  # the table of people, if one lies with the files
    usual_variant: str = ""
    notes: list[str] = field(default_factory=list)
    low_pass: float | None = None
    exclude: Callable[[pd.DataFrame], list[Exclusion]] = lambda people: []
