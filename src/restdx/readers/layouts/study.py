"""What a layout finds in a folder, before any series is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from restdx.atlases import Atlas
from restdx.cohort import Exclusion
from restdx.errors import first_few
from restdx.readers import account
from restdx.readers.options import MatrixValues
from restdx.readers.series.content import Series

UNNAMED = ""  # the atlas of files that do not say theirs


def folder_and_above(folder: Path, levels: int = 3) -> list[Path]:
    """Where a study's table may lie: the user may have pointed at a folder inside the download."""
    return [folder.resolve(), *folder.resolve().parents[:levels]]


def mean_motion(runs: Sequence[tuple[str, float]]) -> pd.Series:
    """Each person's mean displacement over their runs."""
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
    """One run of one person in one atlas."""

    person: str
    atlas: str  # the atlas's name, or `UNNAMED`
    path: Path
    variant: str = ""  # which preprocessing; a cohort takes one
    columns: Sequence[int] | None = None  # the atlas's part of a file that holds several
    prefix: str | None = None  # what the names of the atlas's regions start with, in a file that holds several
    names: tuple[str, ...] | None = None  # the columns' names, from a key beside the file
    tr: float | None = None  # seconds between frames, if known before the file is read
    outliers: Path | None = None  # XCP-D's table of censored frames
    # Which visit it is from; empty if nothing says. Runs of one session are joined, and sessions are not.
    session: str = ""
    part: int | None = None  # the session's number, or the person's place, inside a file that holds several
    width: int | None = None  # how many columns the key beside the file lists
    is_matrix: bool = False  # whether it holds a connectivity matrix, and no series
    stack: int = 0  # how many people's matrices the file holds; 0 if only one's
    holds: MatrixValues | None = None  # what its matrix holds, if the layout knows
    beside: Path | None = None  # the other hemisphere's file, whose columns follow its own
    content: Series | None = field(default=None, compare=False)  # its matrix, if the layout had to read that


@dataclass
class Study:
    """A study's files, and what its layout knows of them."""

    layout: str  # the layout's name, as the user sees it
    files: list[SeriesFile]  # every series found, in all atlases and preprocessings
    people: pd.DataFrame | None = None  # what the layout itself knows of each person; the user's table overrides it
    table: Path | None = None  # the table of people, if one lies with the files
    usual_variant: str = ""  # the preprocessing to read if there are several and the user names none
    low_pass: float | None = None  # the cutoff of the study's filter in Hz, if known
    # Given the table of people, says whom the layout leaves out.
    exclude: Callable[[pd.DataFrame], list[Exclusion]] = lambda people: []
    # Given the files that are read, those with what lies beside them: a TR and censored frames.
    with_companions: Callable[[Sequence[SeriesFile]], list[SeriesFile]] = list
    # Given the files that are read, each person's mean displacement in those, in mm.
    motion: Callable[[Sequence[SeriesFile]], pd.Series] = lambda files: pd.Series(dtype=float)
    more_tables: Sequence[Path] = ()  # BIDS's further tables, which add columns
    atlas: Atlas | None = None  # the regions of the files that name no atlas, if they are listed beside them
