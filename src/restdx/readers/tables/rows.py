"""Which rows of a table are people, and making one row of a person's several."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from restdx.cohort.outcomes import at_visit
from restdx.cohort.roles import plain_name
from restdx.cohort.sessions import in_time, meant, named
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.tables.ids import match_ids
from restdx.readers.tables.sheets import Sheet
from restdx.readers.tables.words import PATH_COLUMNS, words

RUN_COLUMNS = ("session", "run")
LASTING = ("diagnosis", "dx_as_coded", "sex", "site", "age", "education")
NO_SCORES = (*RUN_COLUMNS, *LASTING, "tr", "mean_fd", "frames")
MOST_VISITS = 50  # with more, the sessions are dates or scans' own numbers
SUMMARIES = words("total totals sum mean average median sd std count 合计 总计 平均 均值")


def shape(person: str) -> str:
    """What IDs of one study have in common: "sub-01" and "sub-217" are both "a-9"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", person))


def people_rows(table: pd.DataFrame, sheet: Sheet, heading: str) -> pd.DataFrame:
    """A table without its notes, comments and totals, which are accounted for."""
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


def with_each_visits_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Every row with a column such as `hamd_at_week8` for each number that changes from visit to visit."""
    if "session" not in rows or not 1 < rows["session"].nunique() <= MOST_VISITS:
        return rows
    ids, numbers = rows["participant_id"], rows.select_dtypes("number").drop(columns=list(NO_SCORES), errors="ignore")
    by_visit = numbers.groupby([ids, rows["session"].astype("str")]).first()
    by_person = by_visit.groupby(level=0)
    # One that is given at some visits only, as an outcome may be, counts as changing.
    changing = (by_person.nunique(dropna=False) > 1).any()
    added = {
        at_visit(score, str(visit)): ids.map(own.droplevel(1))
        for score in changing.index[changing]
        for visit, own in by_visit[score].dropna().groupby(level=1)
    }
    return rows.assign(**{name: column for name, column in added.items() if name not in rows})


def of_session(rows: pd.DataFrame, wanted: str | None, scanned: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """Each person's rows of the session that is read, so that a score after treatment never goes with a scan before."""
    if "session" not in rows:
        return rows
    ids, sessions = rows["participant_id"], rows["session"].fillna("").astype(str)
    of_files = {listed: scanned[own] for own, listed in match_ids(list(scanned), ids.unique()).items()}
    sessions = _under_the_files_names(sessions, ids, of_files)
    has_files = rows[[name for name in rows.columns if name.startswith(PATH_COLUMNS)]].notna().any(axis=1)
    if not scanned and not has_files.all():  # A cohort table with visits that have no scan.
        of_files = {str(person): set(own) for person, own in sessions[has_files].groupby(ids)}

    def pick(listed: pd.Series) -> str | None:
        own = of_files.get(str(listed.name), ())
        if len(own) == 1:
            return named(listed, next(iter(own)))
        if own and wanted:
            return named(listed, meant(own, wanted) or wanted)
        return meant(listed, wanted) if wanted else None

    picks = sessions.groupby(ids).transform(pick)
    chosen = picks.isna() | (picks == sessions)
    rows = rows.assign(session=sessions.replace("", None))
    return _with_lasting_facts(rows[chosen], rows)


def _under_the_files_names(sessions: pd.Series, ids: pd.Series, of_files: Mapping[str, Collection[str]]) -> pd.Series:
    """Visits 1 and 2 of a table are the files' pre and post, if the two share no name. Numbers are never renumbered."""
    listed = set(sessions)
    scanned: set[str] = set().union(*of_files.values())
    if any(named(listed, name) for name in scanned) or all(name.isdecimal() for name in listed | scanned):
        return sessions
    pairs: dict[str, set[str]] = defaultdict(set)
    for person, visits in sessions.groupby(ids):
        own = of_files.get(str(person), ())
        if len(own) == visits.nunique() > 1:
            for visit, name in zip(in_time(visits), in_time(own), strict=True):
                pairs[visit].add(name)
    names = {visit: found.pop() for visit, found in pairs.items() if len(found) == 1}
    if not names or len(names) < len(pairs):
        return sessions
    account.decided(
        f"The table's sessions {first_few(names)} are the files' {first_few(names.values())}",
        "they share no name, and are as many and in that order",
        "the files' names in the session column",
    )
    return sessions.replace(names)


def _with_lasting_facts(chosen: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """What does not change between visits is often written at the first alone."""
    for name in rows.columns.intersection(list(LASTING)):
        given = rows.groupby("participant_id")[name]
        agreed = chosen["participant_id"].map(given.first()[given.nunique() == 1])
        if (chosen[name].isna() & agreed.notna()).any():
            chosen = chosen.assign(**{name: chosen[name].fillna(agreed)})
            account.decided(
                "A blank diagnosis, site or demographic is filled from the person's other rows", "they agree"
            )
    return chosen


def one_row_each(rows: pd.DataFrame, file: str, joining: bool) -> tuple[pd.DataFrame, list[str]]:
    """One row a person, and what was wrong. Rows that differ in run or session are one person's; no others may be."""
    if rows["participant_id"].is_unique:
        return rows, []
    runs = [name for name in RUN_COLUMNS if name in rows]
    if problems := [
        f"the ID {person} is repeated; if the rows are of different people, give each an ID of their own, in their "
        "files' names too; if of one person, keep one row, or tell them apart in a run or session column"
        for person in rows["participant_id"][rows.duplicated(["participant_id", *runs])]
    ]:
        return rows, problems
    groups = rows.drop(columns=runs).groupby("participant_id", sort=False)
    people, counts = groups.first(), groups.nunique()
    account.decided(f"The rows of {file} that share an ID are one person's", f"they differ in {' or '.join(runs)}")
    lists_series = any(name.startswith(PATH_COLUMNS) for name in people.columns)
    for name in people.columns:
        mixed = counts.index[counts[name] > 1]
        if name.startswith(PATH_COLUMNS):
            people[name] = groups[name].agg(lambda paths: "|".join(paths.dropna())).replace("", None)
        elif mixed.empty or name == "dx_as_coded":
            continue
        elif name == "tr" and lists_series:
            # Each file has its own row's.
            people.loc[mixed, name] = float("nan")
        elif name in ("diagnosis", "tr"):
            problems += [f"the rows of {person} differ in {name}; keep the rows of one {runs[0]}" for person in mixed]
        elif name == "mean_fd" and (
            joining or "session" not in rows or rows.groupby("participant_id")["session"].nunique().max() < 2
        ):
            people[name] = groups[name].mean()
            account.decided(f"A person's mean_fd in {file} is the mean over their runs", "the runs are joined")
        else:
            account.warn(
                f"In {file}, the rows of {first_few(mixed, 3)} differ in {name}. The first row's is used. To use "
                f"another's, {'name its session with --session' if 'session' in runs else 'keep only that row'}."
            )
    return people.reset_index(), problems
