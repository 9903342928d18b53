"""Which rows of a table are people, and making one row of a person's several."""

import re

import pandas as pd

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.sessions import meant
from restdx.readers.tables.sheets import Sheet
from restdx.readers.tables.words import words

RUN_COLUMNS = ("session", "run")
SUMMARIES = words("total totals sum mean average median sd std count 合计 总计 平均 均值")


def shape(person: str) -> str:
    """What IDs of one study have in common: "sub-01" and "sub-217" are both "a-9".

    Args:
        person: An ID, or any text.
    """
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", person))


def people_rows(table: pd.DataFrame, sheet: Sheet, heading: str) -> pd.DataFrame:
    """A table without its notes, comments and totals, which are accounted for.

    Args:
        table: The sheet's cells under restdx's column names.
        sheet: Where they are from.
        heading: The plain heading of the IDs.
    """
    ids, filled = table["participant_id"].fillna(""), table.notna().sum(axis=1)
    alone = filled <= 1
    shapes = {shape(person) for person in (ids if alone.all() else ids[~alone]).tolist() if person}
    for line, cells in sheet.above.items():
        person = cells.get(heading, "")
        if re.search(r"\d", person) and shape(person) in shapes and 2 * sum(map(bool, cells.values())) > filled.max():
            raise InputError(f"row {line} looks like a person's, and is above the heading; move the heading to the top")
    reasons = {}
    hashes_are_ids = ids[~alone].str.startswith("#").all() and not alone.all()
    for line, person, is_alone in zip(table.index, ids.tolist(), alone, strict=True):
        if person.startswith("#") and not hashes_are_ids:
            reasons[line] = "a comment"
        elif plain_name(person) in SUMMARIES and shape(ids.iloc[0]) != "a":
            reasons[line] = "a total or average"
        elif is_alone and shape(person) not in shapes and not re.fullmatch(r"\S*\d\S*", person):
            reasons[line] = "a note"
        elif not person:
            raise InputError(f"row {line}{f' of sheet {sheet.name}' if sheet.name else ''} has no ID; give it one")
    for line, reason in reasons.items():
        account.passed_over("row", f"row {line} of {sheet.place}", reason)
    return table.drop(index=list(reasons))


def of_session(rows: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    """Each person's rows of the session that is read, so that a score after treatment never goes with a scan before.

    Args:
        rows: Typed, with each ID in one spelling.
        wanted: The user's `--session`. Whoever has no such session keeps all their rows.
    """
    if not wanted or "session" not in rows:
        return rows
    sessions = rows["session"].fillna("").astype(str)
    picks = sessions.groupby(rows["participant_id"]).transform(lambda own: meant(own, wanted))
    return rows[picks.isna() | (picks == sessions)]


def one_row_each(rows: pd.DataFrame, file: str) -> tuple[pd.DataFrame, list[str]]:
    """One row a person, and what was wrong. Rows that differ in run or session are one person's; no others may be.

    Args:
        rows: Typed, with each ID in one spelling.
        file: The table's name, for the notes.
    """
    if rows["participant_id"].is_unique:
        return rows, []
    runs = [name for name in RUN_COLUMNS if name in rows]
    if problems := [
        f"the ID {person} is repeated; give each person one row, or tell their rows apart in a run or session column"
        for person in rows["participant_id"][rows.duplicated(["participant_id", *runs])]
    ]:
        return rows, problems
    groups = rows.drop(columns=runs).groupby("participant_id", sort=False)
    people, counts = groups.first(), groups.nunique()
    account.decided(f"The rows of {file} that share an ID are one person's", f"they differ in {' or '.join(runs)}")
    lists_series = any(name.startswith("series_") for name in people.columns)
    for name in people.columns:
        mixed = counts.index[counts[name] > 1]
        if name.startswith("series_"):
            people[name] = groups[name].agg(lambda paths: "|".join(paths.dropna())).replace("", None)
        elif mixed.empty or name == "dx_as_coded":
            continue
        elif name == "tr" and lists_series:
            # Each file has its own row's.
            people.loc[mixed, name] = float("nan")
        elif name in ("diagnosis", "tr"):
            problems += [f"the rows of {person} differ in {name}; keep the rows of one {runs[0]}" for person in mixed]
        elif name == "mean_fd" and (
            "session" not in rows or rows.groupby("participant_id")["session"].nunique().max() < 2
        ):
            people[name] = groups[name].mean()
            account.decided(f"A person's mean_fd in {file} is the mean over their runs", "the runs are joined")
        else:
            account.warn(
                f"In {file}, the rows of {first_few(mixed, 3)} differ in {name}. The first row's is used. To use "
                f"another's, {'name its session with --session' if 'session' in runs else 'keep only that row'}."
            )
    return people.reset_index(), problems
