"""Reading a table of people, and accounting for each of its sheets, rows and columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from restdx.cohort.filters import columns_in, matches
from restdx.cohort.sessions import JOIN
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.readers import account
from restdx.readers.options import Hints
from restdx.readers.tables import columns
from restdx.readers.tables.dictionary import explained, read_dictionary
from restdx.readers.tables.rows import of_session, one_row_each, people_rows, with_each_visits_scores
from restdx.readers.tables.sheets import (
    TABLES,
    NoHeading,
    Sheet,
    first_headings,
    missing_marks,
    read_sheets,
    without_missing,
)
from restdx.readers.tables.thousands import may_have_them, without_thousands_marks
from restdx.readers.tables.values import typed, without_stand_ins
from restdx.readers.tables.words import PATH_COLUMNS
from restdx.readers.tables.workbooks import Part, joined

OLDEST = 125


@dataclass(frozen=True)
class Listing:
    """A table of people, under restdx's column names."""

    people: pd.DataFrame  # one row a person
    rows: pd.DataFrame  # one row a run or session, as in the file
    parts: list[Part]  # the sheets that were read

    @property
    def headings(self) -> dict[str, str]:
        """From each plain heading to restdx's name for its column."""
        return _headings(self.parts)

    def pass_over(self, names: Iterable[str], reason: str) -> None:
        """Say that some columns were not used after all."""
        dropped = set(names)
        for part in self.parts:
            for heading in (heading for heading, name in part.names.items() if name in dropped):
                account.passed_over("column", part.sheet.column(heading), reason)


def read_people(path: Path, hints: Hints | None = None) -> pd.DataFrame:
    """One row a person, under restdx's column names."""
    return read_listing(path, hints or Hints()).people


def read_listing(
    path: Path, hints: Hints, scanned: Mapping[str, Collection[str]] | None = None, sheets: list[Sheet] | None = None
) -> Listing:
    """A table of people, with the rows that each person was made from. `sheets` are the file's, if they are read."""
    with concerning(path):
        named = columns.named_columns(hints)
        sheets, dictionary = sheets or sheets_of(path, named), read_dictionary(path)
        columns.require_named(sheets, named)
        parts = [_part(sheet, named, dictionary) for sheet in sheets if len(sheet.cells)]
        if not (parts := [part for part in parts if len(part.table)]):
            raise InputError("it lists nobody; add a row for each person under the heading")
        for sheet in sheets if len(sheets) > 1 else ():
            account.passed_over("sheet", sheet.place, "it lists no people" if sheet.headings else "no column of IDs")
        table, parts = joined(parts)
        account.used("file", path, "the table of people")
        for part in parts:
            part.sheet.pass_over_margins()
            columns.account_for_columns(part.sheet, part.names, list(table.columns))
        ids = table["participant_id"]
        table["participant_id"] = ids.groupby(ids.str.casefold()).transform("first")
        if "session" in table:
            table["session"] = table["session"].str.replace(r"(?i)^ses-", "", regex=True)
        rows, problems = typed(table)
        rows = _of_chosen_visits(with_each_visits_scores(rows), hints.where, parts)
        joining = (hints.session or "").lower() == JOIN
        people, repeats = one_row_each(of_session(rows, hints.session, scanned or {}), path.name, joining)
    raise_all([f"{path}: {problem}." for problem in problems + repeats])
    if "age" in people and len(old := people["participant_id"][people["age"] > OLDEST]):
        account.warn(
            f"The age of {first_few(old, 3)} in {path.name} is over {OLDEST}. Correct it, or if the ages are in "
            "months, head the column 'age (months)'."
        )
    return Listing(people, rows, parts)


def _headings(parts: list[Part]) -> dict[str, str]:
    return {heading: name for part in parts for heading, name in part.names.items()}


def _of_chosen_visits(rows: pd.DataFrame, where: str | None, parts: list[Part]) -> pd.DataFrame:
    """A condition on the visit chooses among a person's rows. Who has no such row keeps one, and fails it later."""
    headings = _headings(parts)
    used = set(columns_in(where, headings)) if where else set()
    if not (where and "session" in used and used <= set(rows.columns)):
        return rows
    met, ids = pd.Series(matches(rows, where, headings), rows.index), rows["participant_id"]
    return rows[met | ~(met.groupby(ids).transform("any") | ids.duplicated())]


def sheets_of(path: Path, named: Mapping[str, str]) -> list[Sheet]:
    """Those with a column of IDs, under the heading that the user named or a usual one."""
    heading = named.get("participant_id")
    try:
        return read_sheets(path, columns.ID_COLUMNS if heading in (None, "participant_id") else (str(heading),))
    except NoHeading as error:
        if heading:
            raise InputError(f"no row has the heading {heading!r}; check --column participant_id") from None
        if not (first := first_headings(path)):
            raise InputError(f"{error}, or name the column of IDs with --column participant_id=HEADING") from None
        raise InputError(
            f"none of its headings ({first_few(first, 10)}) is known as that of the IDs; name it, as in "
            f'--column participant_id="{first[0]}"'
        ) from None


def _part(sheet: Sheet, named: Mapping[str, str], dictionary: Mapping[str, Mapping[str, Any]]) -> Part:
    names = columns.column_names(sheet, named)
    headings = {name: heading for heading, name in names.items()}
    table = _without_marks(sheet.cells.rename(columns=names), sheet.place)
    table = without_stand_ins(people_rows(table, sheet, headings["participant_id"]), sheet.place)
    others = [name for name in table.columns if name not in columns.ROLES and not name.startswith(PATH_COLUMNS)]
    for name in may_have_them(table[others]):
        table[name] = without_thousands_marks(table[[name]], sheet.place)[name]
    for role in (role for role in columns.ROLES if role in headings):
        heading = headings[role]
        table = table.assign(**explained(table, role, sheet.headings[heading], dictionary.get(heading, {})))
    return Part(sheet, names, table)


def _without_marks(cells: pd.DataFrame, place: str) -> pd.DataFrame:
    """NA is a name among other initials, unless the table uses it for missing values elsewhere."""
    table, rest = without_missing(cells), cells
    for name in cells.columns.intersection(["participant_id", "site"]):
        if not (is_na := cells[name] == "NA").any():
            continue
        initials = table[name].dropna().str.fullmatch(r"[A-Z]{2,4}")
        if len(initials) and initials.all() and "NA" not in missing_marks(cells.drop(columns=name)):
            table[name], rest = table[name].mask(is_na, "NA"), rest.assign(**{name: rest[name].mask(is_na)})
            account.decided(f"NA is a {name} in {place}", "the others are initials too; write n/a for a missing one")
        elif name == "site":
            account.warn(f"The site NA in {place} was taken as missing. If it is a site, give it a longer name.")
    if marks := missing_marks(rest):
        account.decided(f"In {place}, {first_few(map(repr, marks))} means missing", "that is the usual meaning")
    return table


def is_table_of_people(path: Path) -> bool:
    """Whether a file is a table with an ID column, and so no series."""
    try:
        return path.suffix.lower() in (*TABLES, ".txt") and bool(read_sheets(path, columns.ID_COLUMNS))
    except InputError:
        return False
