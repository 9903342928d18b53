"""BIDS's further tables of people: each person's `_sessions.tsv`, and those in `phenotype/`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, concerning, first_few
from restdx.readers import account
from restdx.readers.options import Hints
from restdx.readers.tables.columns import ROLES
from restdx.readers.tables.ids import match_ids
from restdx.readers.tables.people import Listing, read_listing
from restdx.readers.tables.rows import RUN_COLUMNS
from restdx.readers.tables.sheets import Sheet, first_headings, read_sheets

SESSIONS = "_sessions.tsv"
DIAGNOSIS = ("diagnosis", "dx_as_coded")


def tables_of_people(paths: Sequence[Path], top: Path) -> list[Path]:
    """Among a study's files, and beside its table of participants."""
    of_people = [path for path in paths if path.name.startswith("sub-") and path.name.endswith(SESSIONS)]
    return [*of_people, *sorted(top.glob("phenotype/*.tsv"))]


def has_heading(path: Path, heading: str) -> bool:
    """Whether a table has a column."""
    with concerning(path):
        return plain_name(heading) in map(plain_name, first_headings(path))


def with_more_tables(
    people: pd.DataFrame, tables: Sequence[Path], asked: Hints, scanned: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """The people with those tables' columns, for the session that is read. The main table's values come first."""
    of_sessions = [path for path in tables if path.name.endswith(SESSIONS)]
    added: dict[str, pd.DataFrame] = {}
    for paths in filter(None, [of_sessions, *([path] for path in tables if path not in of_sessions)]):
        has_label = bool(asked.label and "diagnosis" not in people and has_heading(paths[0], asked.label))
        hints = Hints(asked.label if has_label else None, session=asked.session)
        wants_diagnosis = has_label or not (asked.label or "diagnosis" in people)
        try:
            listing = read_listing(paths[0], hints, scanned, [_as_one_sheet(paths)] if paths is of_sessions else None)
            with concerning(paths[0]):
                source = "sessions" if paths is of_sessions else plain_name(paths[0].stem)
                added[source] = _rows_for(people, listing, wants_diagnosis)
        except InputError as error:
            account.warn(f"A table of people was not used. {error}")
            for path in paths:
                account.passed_over("file", path, "a table of people that could not be read")
        else:
            for path in paths:
                account.used("file", path, "further columns of the table of people")
    if len(diagnosed := [source for source, table in added.items() if "diagnosis" in table]) > 1:
        account.undecided(
            "diagnosis", f"The tables {first_few(diagnosed)} each have a diagnosis. Put one in participants.tsv."
        )
        added = {source: table.drop(columns=list(DIAGNOSIS), errors="ignore") for source, table in added.items()}
    # Two questionnaires may each have a total. An age, or another of restdx's own columns, is one thing everywhere.
    tables_with = Counter(name for table in (people, *added.values()) for name in table.columns if name not in ROLES)
    for source, table in added.items():
        if names := {name: f"{source}_{name}" for name in table.columns if tables_with[name] > 1}:
            account.decided(
                f"Columns of {source} are called {first_few(names.values())}", "another table has those headings"
            )
        more = table.rename(columns=names)
        people = people.combine_first(more)[list(dict.fromkeys([*people.columns, *more.columns]))]
    return people


def _as_one_sheet(paths: Sequence[Path]) -> Sheet:
    whole, tables = Sheet("", f"the {SESSIONS} files", headings={"participant_id": "participant_id"}), []
    for path in paths:
        with concerning(path):
            (sheet,) = read_sheets(path, ("session_id", "session"))
        tables.append(sheet.cells.assign(participant_id=path.name.removesuffix(SESSIONS)))
        whole.headings |= sheet.headings
    whole.cells = pd.concat(tables, ignore_index=True)[list(whole.headings)].astype("str")
    return whole


def _rows_for(people: pd.DataFrame, listing: Listing, with_diagnosis: bool) -> pd.DataFrame:
    if not with_diagnosis:
        listing.pass_over(["diagnosis"], "the diagnosis comes from another table")
    dropped = [*RUN_COLUMNS, *(() if with_diagnosis else DIAGNOSIS)]
    matched = match_ids(people["participant_id"], listing.people["participant_id"])
    more = listing.people.drop(columns=dropped, errors="ignore").set_index("participant_id")
    return more.reindex(people["participant_id"].map(matched)).set_axis(people.index)
