"""What a layout finds in a folder, before any series is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from restdx.cohort import Exclusion
from restdx.errors import first_few
from restdx.readers import account

UNNAMED = ""  # the atlas of files that do not say theirs


def folder_and_above(folder: Path, levels: int = 3) -> list[Path]:
    """Where a study's table may lie: the user may have pointed at a folder inside the download.

    Args:
        folder: The folder that the user gave.
        levels: How many of its parents to include.
    """
    return [folder.resolve(), *folder.resolve().parents[:levels]]


def mean_motion(runs: Sequence[tuple[str, float]]) -> pd.Series:
    """Each person's mean displacement over their runs.

    Args:
        runs: The person and the mean displacement of each; NaN for a run that has no file of motion.
    """
    by_person = pd.DataFrame(runs, columns=["person", "mean_fd"]).groupby("person")["mean_fd"]
    known = by_person.count()
    if len(partly := known.index[(known > 0) & (known < by_person.size())]):
        account.warn(
            f"Some runs of {first_few(partly)} have no file of motion, so their mean_fd is that of the others. Put "
            "the pipeline's file beside each run, or give a mean_fd column."
        )
    return by_person.mean()


@dataclass(frozen=True)
class SeriesFile:
    """One run of one person in one atlas.

    Args:
        person: The person's ID.
        atlas: The atlas's name, or `UNNAMED`.
        path: The file.
        variant: Which preprocessing; a cohort takes one.
        columns: The atlas's part of a file that holds several.
        prefix: What the names of the atlas's regions start with, in a file that holds several.
        names: The columns' names, from a key beside the file.
        tr: Seconds between frames, if known before the file is read.
        outliers: XCP-D's table of censored frames.
        session: Which visit it is from; empty if nothing says. Runs of one session are joined, and sessions are not.
        part: The session's number, or the person's place, inside a file that holds several.
        width: How many columns the key beside the file lists.
        is_matrix: Whether it holds a connectivity matrix, and no series.
        stack: How many people's matrices the file holds; 0 if only one's.
    """

    person: str
    atlas: str
    path: Path
    variant: str = ""
    columns: range | None = None
    prefix: str | None = None
    names: tuple[str, ...] | None = None
    tr: float | None = None
    outliers: Path | None = None
    session: str = ""
    part: int | None = None
    width: int | None = None
    is_matrix: bool = False
    stack: int = 0


@dataclass
class Study:
    """A study's files, and what its layout knows of them.

    Args:
        layout: The layout's name, as the user sees it.
        files: Every series found, in all atlases and preprocessings.
        people: What the layout itself knows of each person; the user's table overrides it.
        table: The table of people, if one lies with the files.
        usual_variant: The preprocessing to read if there are several and the user names none.
        low_pass: The cutoff of the study's filter in Hz, if known.
        exclude: Given the table of people, says whom the layout leaves out.
        with_companions: Given the files that are read, those with what lies beside them: a TR and censored frames.
        motion: Given the files that are read, each person's mean displacement in those, in mm.
    """

    layout: str
    files: list[SeriesFile]
    people: pd.DataFrame | None = None
    table: Path | None = None
    usual_variant: str = ""
    low_pass: float | None = None
    exclude: Callable[[pd.DataFrame], list[Exclusion]] = lambda people: []
    with_companions: Callable[[Sequence[SeriesFile]], list[SeriesFile]] = list
    motion: Callable[[Sequence[SeriesFile]], pd.Series] = lambda files: pd.Series(dtype=float)
