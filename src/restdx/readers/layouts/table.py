"""A cohort table: one row a person, and a `series_<atlas>` or `matrix_<atlas>` column of paths for each atlas."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from restdx.errors import InputError, concerning
from restdx.readers import account
from restdx.readers.folders import listed_path
from restdx.readers.layouts import connections
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.stacks import as_stack
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.names import atlases_named
from restdx.readers.options import Hints
from restdx.readers.tables.columns import named_columns
from restdx.readers.tables.people import read_listing, sheets_of
from restdx.readers.tables.words import PATH_COLUMNS

LAYOUT, STACK = "cohort table", "stack of matrices"


def find(path: Path, hints: Hints) -> Study:
    """The people of a cohort table, and the files that it lists."""
    with concerning(path):
        sheets = sheets_of(path, named_columns(hints))
    if study := connections.find(path, sheets, hints):
        return study
    listing = read_listing(path, hints, sheets=sheets)
    people = listing.people
    columns = [name for name in people.columns if name.startswith(PATH_COLUMNS)]
    if not columns:
        raise InputError(
            f"{path} has no series_<atlas> or matrix_<atlas> column. Add one with each person's file "
            f"(series_aal116, say), or give the folder of the series and --participants {path.name}. Connections "
            "may also stand in the table itself, a column for each pair of regions."
        )
    files = []
    for column in columns:
        kind, _, atlas = column.partition("_")
        if kind == "matrix" and f"series_{atlas}" in columns:
            listing.pass_over([column], "that atlas has series too")
            continue
        rows = listing.rows.reindex(columns=["participant_id", column, "session", "tr"]).dropna(subset=column)
        own = []
        for person, cell, session, seconds in rows.to_numpy():
            tr = None if pd.isna(seconds) else float(seconds)
            for name in filter(None, (listed.strip().replace("\\", "/") for listed in re.split(r"[|;]", cell))):
                visit = _session_in(name) if pd.isna(session) else session
                own.append(
                    SeriesFile(person, atlas, listed_path(path, name), "", BLOCKS.get(atlas), tr=tr, session=visit)
                )
        files += _as_matrices(own) if kind == "matrix" else own
    return Study(LAYOUT, files, people.drop(columns=columns))


def find_stack(stack: Path, table: Path, hints: Hints) -> Study:
    """One file of everyone's matrices, with a table of those people."""
    with account.keeping():  # It is read again once the files are known.
        rows = read_listing(table, hints).rows.reindex(columns=["participant_id", "session"]).astype(object).fillna("")
    atlas = next(iter(atlases_named(stack.name, ())), UNNAMED)
    files = [SeriesFile(person, atlas, stack, session=session) for person, session in rows.to_numpy()]
    return Study(STACK, _as_matrices(files), table=table)


def _as_matrices(files: list[SeriesFile]) -> list[SeriesFile]:
    """A file that everyone lists is a stack."""
    if len(files) > 1 and len({file.path for file in files}) == 1:
        return as_stack(files)
    return [replace(file, is_matrix=True) for file in files]


def _session_in(path: str) -> str:
    """Where the table does not give the session, a BIDS name may."""
    sessions = re.findall(r"(?:^|[_/])ses-([A-Za-z0-9]+)", path)
    return sessions[-1] if sessions else ""
