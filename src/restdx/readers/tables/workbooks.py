"""Making one table of a workbook's sheets: they may hold more people, or more columns of the same people."""

import re
from typing import NamedTuple

import pandas as pd

from restdx.cohort.roles import site_among
from restdx.errors import InputError
from restdx.readers import account
from restdx.readers.tables.columns import ROLES
from restdx.readers.tables.rows import RUN_COLUMNS, shape
from restdx.readers.tables.sheets import Sheet
from restdx.readers.tables.words import PATH_COLUMNS, is_control

LEFT_OUT = re.compile(r"exclu(ded|sions?)|drop.?outs?|dropped|withdr[ae]w|排除|剔除", re.IGNORECASE)


class Part(NamedTuple):
    """One sheet's people."""

    sheet: Sheet  # where they are from
    names: dict[str, str]  # for each plain heading, restdx's name
    table: pd.DataFrame  # cells of text under those names


def joined(parts: list[Part]) -> tuple[pd.DataFrame, list[Part]]:
    """One table, and the parts that went into it. Each sheet is accounted for."""
    # A sheet of notes may come first.
    first = max(parts, key=lambda part: (not LEFT_OUT.search(part.sheet.name), _has_roles(part.table)))
    others = [part for part in parts if part is not first]
    by_group = bool(others) and any(is_control(part.sheet.name) for part in parts)
    if by_group and "diagnosis" not in first.table:
        account.decided("Each sheet's name is its people's diagnosis", "one is named as controls are", "--label")
    table, read = _with_group(first) if by_group else first.table, [first]
    for part in others:
        more, place = part.table, part.sheet.place
        ids, known = more["participant_id"].str.casefold(), table["participant_id"].str.casefold()
        shared = more.columns.intersection(table.columns).drop("participant_id")
        same_people = ids.isin(known).any()
        alike = set(more) == set(first.table) or any(name in shared for name in RUN_COLUMNS)
        if LEFT_OUT.search(part.sheet.name):
            _not_read(part, "its name says that its people are left out", "rename it")
            continue
        if same_people and not alike and ids.is_unique:
            table = _with_columns(table, more, part.sheet.name)
            account.decided(f"The {place} adds columns to the people before it", "it has their IDs")
        elif alike or (not same_people and (len(shared) or by_group)):
            table = pd.concat([table, _with_group(part) if by_group else more], ignore_index=True)
            account.decided(f"The {place} adds rows to those before it", "it has like columns")
            if not (by_group or same_people or site_among(list(table.columns)) in table):
                account.warn("The table's people are on several sheets. If those are sites, add a column site.")
        elif set(map(shape, ids)) & set(map(shape, known)):
            _not_read(part, "it does not fit the other sheets", "give it their columns and one row a person")
            continue
        else:
            account.passed_over("sheet", place, "it lists no people")
            continue
        read.append(part)
    for part in read:
        if part.sheet.place.startswith("sheet "):
            account.used("sheet", part.sheet.place, "a table of people")
    return table.reset_index(drop=True), read


def _has_roles(table: pd.DataFrame) -> bool:
    return any(name in ROLES[1:] or name.startswith(PATH_COLUMNS) for name in table.columns)


def _with_group(part: Part) -> pd.DataFrame:
    return part.table if "diagnosis" in part.table else part.table.assign(diagnosis=part.sheet.name)


def _not_read(part: Part, reason: str, fix: str) -> None:
    account.passed_over("sheet", part.sheet.place, reason)
    account.warn(f"The {part.sheet.place} ({len(part.table)} rows) was not read: {reason}. To have it read, {fix}.")


def _with_columns(table: pd.DataFrame, more: pd.DataFrame, sheet: str) -> pd.DataFrame:
    known, ids = table["participant_id"].str.casefold(), more["participant_id"].str.casefold()
    table, theirs = table.reset_index(drop=True), more.set_axis(ids).reindex(known).reset_index(drop=True)
    for name in more.columns.drop("participant_id"):
        if name in table:
            differs = table[name].notna() & theirs[name].notna()
            differs &= table[name].str.casefold() != theirs[name].str.casefold()
            if differs.any():
                raise InputError(
                    f"the sheet {sheet} and one before it differ in the {name} of "
                    f"{table['participant_id'][differs].iloc[0]}; make them agree, or rename one of the two columns"
                )
        table[name] = table[name].fillna(theirs[name]) if name in table else theirs[name]
    return pd.concat([table, more[~ids.isin(known)]], ignore_index=True)
