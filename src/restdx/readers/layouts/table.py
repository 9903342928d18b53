"""A cohort table: one row a person, and a `series_<atlas>` column of paths for each atlas."""

import re
from pathlib import Path

import pandas as pd

from restdx.errors import InputError
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile, Study
from restdx.readers.options import Hints
from restdx.readers.tables.people import read_listing

LAYOUT = "cohort table"


def find(path: Path, hints: Hints) -> Study:
    """The people of a cohort table, and the files that it lists.

    Args:
        path: The table. The paths in it are relative to its folder.
        hints: What the user said of the study.
    """
    listing = read_listing(path, hints)
    people = listing.people
    columns = [name for name in people.columns if name.startswith("series_")]
    if not columns:
        raise InputError(
            f"{path} has no series_<atlas> column. Add one with each person's file (series_aal116, say), or give "
            f"the folder of the series and --participants {path.name}."
        )
    files = []
    for column in columns:
        atlas = column.removeprefix("series_")
        rows = listing.rows.reindex(columns=["participant_id", column, "session", "tr"]).dropna(subset=column)
        for person, cell, session, seconds in rows.to_numpy():
            tr = None if pd.isna(seconds) else float(seconds)
            for name in filter(None, (listed.strip().replace("\\", "/") for listed in re.split(r"[|;]", cell))):
                visit = _session_in(name) if pd.isna(session) else session
                files.append(SeriesFile(person, atlas, path.parent / name, "", BLOCKS.get(atlas), tr=tr, session=visit))
    return Study(LAYOUT, files, people.drop(columns=columns))


def _session_in(path: str) -> str:
    """Where the table does not give the session, a BIDS name may."""
    sessions = re.findall(r"(?:^|[_/])ses-([A-Za-z0-9]+)", path)
    return sessions[-1] if sessions else ""
