"""Tables of people: the usual names for columns, and the usual codes in them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, concerning, first_few, raise_all, unknown
from restdx.readers import account
from restdx.readers.options import Hints
from restdx.readers.tables.diagnoses import CONTROL_WORDS
from restdx.readers.tables.sheets import TABLES, WORKBOOKS, as_numbers, read_table, read_tables
from restdx.readers.text import read_text

# In order of preference.
ALIASES = {
    "participant_id": "participantid sub_id subject_id subjectid subid subj_id subjid participant subject subj sub id",
    "diagnosis": "dx_group dx group label class condition status",
    "site": "site_id site_name centre center",
    "age": "age_at_scan age_years age_yrs age_y",
    "sex": "gender",
    "education": "education_years years_of_education edu edu_years",
    "mean_fd": "func_mean_fd meanfd fd_mean fdmean mean_fd_mm fd mean_framewise_displacement",
    "tr": "repetition_time repetitiontime tr_s tr_sec tr_seconds",
    "first_episode": "if_first_episode",
    "medication": "on_medication medicated",
    "illness_duration": "illness_duration_months",
    "hamd": "hamd17 hamd_17 hamd_total hdrs",
    "hama": "hama_total",
}
ID_COLUMNS = ("participant_id", *ALIASES["participant_id"].split())
RUN_COLUMNS = ("session", "session_id", "ses", "run", "run_id")
NUMBERS = ("age", "mean_fd", "tr", "hamd", "hama", "illness_duration")
SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "woman": "F", "w": "F", "unknown": None}
YES_NO = dict.fromkeys(("1", "yes", "y", "true"), "yes") | dict.fromkeys(("-1", "0", "no", "n", "false"), "no")
UNITS = r"(?i)\s*(s|sec|secs|seconds|mm|y|yr|yrs|years|\+)$"


def read_people(path: Path, hints: Hints | None = None) -> pd.DataFrame:
    """One row a person, under restdx's column names.

    Args:
        path: The table, as text or a workbook.
        hints: Which headings hold which of restdx's columns, where the user said so.
    """
    label = hints.label if hints else None
    with concerning(path):
        found = read_tables(path, ID_COLUMNS)
        sheets = {name: _renamed(table, label) for name, table in found.items()}
        table = next(iter(sheets.values()))
        heading = dict(zip(table, next(iter(found.values())), strict=True)).get("diagnosis")
        if not label and heading and not re.match(r"dx|diagnosis", str(heading)):
            account.warn(f"The column {heading!r} of {path.name} was taken for the diagnosis (--label names another).")
        if len(sheets) > 1 and any(plain_name(name) in CONTROL_WORDS for name in sheets):
            # One sheet for each group, as in REST-meta-MDD.
            groups = [s if "diagnosis" in s else s.assign(diagnosis=name) for name, s in sheets.items()]
            table = pd.concat(groups)
        else:
            # Or one for each site.
            table = pd.concat([sheet for sheet in sheets.values() if set(sheet) == set(table)])
        # A row of one cell, with no ID or with words in its place, is a note under the table.
        has_id = table["participant_id"].str.fullmatch(r"\S+", na=False) | (table.shape[1] == 1)
        table = table[has_id | (table.notna().sum(axis=1) > 1)]
        if table.empty:
            raise InputError("it lists nobody")
        problems = [f"row {line} has no ID; give it one" for line in table.index[table["participant_id"].isna()]]
        table, typing_problems = typed(table)
        table, repeats = _one_row_each(table)
    raise_all([f"{path}: {problem}." for problem in problems + typing_problems + repeats])
    return table.reset_index(drop=True)


def _renamed(table: pd.DataFrame, label: str | None) -> pd.DataFrame:
    for name, aliases in ALIASES.items():
        found = [alias for alias in aliases.split() if alias in table]
        if name == "diagnosis":
            found = [alias for alias in found if _may_be_diagnosis(table, alias)]
        if name not in table and found:
            table = table.rename(columns={found[0]: name})
            if label and plain_name(label) == found[0]:
                label = name
    if label and plain_name(label) != "diagnosis":
        if plain_name(label) not in table:
            raise unknown("label column", label, table.columns)
        table = table.rename(columns={"diagnosis": "listed_diagnosis", plain_name(label): "diagnosis"})
    return table


def _may_be_diagnosis(table: pd.DataFrame, column: str) -> bool:
    """A vague heading counts if it names the controls; `group` and `label` also where no column looks likelier."""
    if column.startswith("dx") or table[column].dropna().map(plain_name).isin(CONTROL_WORDS - {"no", "false"}).any():
        return True
    return column in ("group", "label") and not any(re.search(r"^dx|diagnos", name) for name in table.columns)


def typed(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A table of text with numbers as numbers, and codes in one spelling; and what was wrong with it.

    Args:
        table: Cells of text under restdx's column names, `participant_id` among them.
    """
    columns, problems = {}, []
    for name in table.columns:
        text = table[name]
        numbers = as_numbers(text.str.replace(UNITS, "", regex=True) if name in (*NUMBERS, "education") else text)
        wrong = text.notna() & numbers.isna()
        if name == "participant_id" or name.startswith("series_"):
            columns[name] = text
        elif name in NUMBERS or (name == "education" and wrong.sum() < numbers.notna().sum()):
            columns[name] = numbers.mask(numbers == -9999)
            problems += [
                f"the {name} of {person} is {value!r}; write a number, or n/a"
                for person, value in zip(table["participant_id"][wrong], text[wrong], strict=True)
            ]
        elif name in ("diagnosis", "site", "sex", "medication", "first_episode") or wrong.any():
            # A spreadsheet writes the code 1 as 1.0.
            columns[name] = _decoded(name, _one_spelling(text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)))
        else:
            columns[name] = numbers
    return pd.DataFrame(columns), problems


def _one_spelling(text: pd.Series) -> pd.Series:
    spellings = {value.casefold(): value for value, _ in reversed(Counter(text.dropna()).most_common())}
    return text.str.casefold().map(spellings).astype("str")


def _decoded(name: str, text: pd.Series) -> pd.Series:
    codes: dict[str, str | None] = {}
    if name == "sex":
        # 0 and 1 could be either way round, so they stay codes.
        numbered = "2" in set(text) or "0" not in set(text)
        codes = SEXES | ({"1": "M", "2": "F", "0": None} if numbered else {})
    elif name in ("medication", "first_episode"):
        codes = dict(YES_NO)
    return pd.Series([codes.get(str(value).casefold(), value) for value in text], text.index, dtype="str")


def _one_row_each(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Rows that differ in a run or session column are one person's runs. Any other repeat is a mistake."""
    table = table.dropna(subset="participant_id")
    keys = table["participant_id"].str.casefold()
    if keys.is_unique:
        return table, []
    runs = [name for name in RUN_COLUMNS if name in table]
    repeated = table.assign(participant_id=keys).duplicated(["participant_id", *runs])
    problems = [
        f"the ID {person} is repeated; give each person one row, or tell their runs apart in a run column"
        for person in table["participant_id"][repeated]
    ]
    groups = table.groupby(keys.to_numpy(), sort=False)
    merged = groups.first().drop(columns=runs)
    if not problems:
        for name in ("diagnosis", "tr"):
            if name in table:
                mixed = merged["participant_id"][groups[name].nunique() > 1]
                problems += [f"the rows of {person} differ in {name}; keep the rows of one" for person in mixed]
    for name in table.columns:
        if name.startswith("series_"):
            merged[name] = groups[name].agg(lambda paths: "|".join(paths.dropna())).replace("", None)
    return merged, problems


def loose_id(person: str) -> str:
    """An ID without what tools and spreadsheets add or take: case, "sub-", leading zeros.

    Args:
        person: The ID as it was written.
    """
    return re.sub(r"^(subject)?0+(?=\d+$)", r"\1", re.sub(r"^sub[-_]?(?!j)", "", person.casefold()))


def match_ids(found: Iterable[str], listed: Iterable[str]) -> dict[str, str]:
    """For each found ID, the listed one that it means: the same text, or else the only one like it.

    Args:
        found: The IDs to look up. Those without a match are left out of the result.
        listed: The IDs that they may mean.
    """
    found, listed = list(dict.fromkeys(found)), list(listed)
    exact = set(found) & set(listed)
    matches = {person: person for person in exact}
    alike: dict[str, list[str]] = {}
    for person in listed:
        if person in exact:
            continue
        alike.setdefault(loose_id(person), []).append(person)
        if person.isdigit():
            # CONN numbers its subjects, and a table may give that number bare.
            alike.setdefault(f"subject{int(person)}", []).append(person)
    unmatched = [person for person in found if person not in exact]
    counts = Counter(loose_id(person) for person in unmatched)
    for person in unmatched:
        options = alike.get(loose_id(person), [])
        if options and (len(options) > 1 or counts[loose_id(person)] > 1):
            raise InputError(
                f"The ID {person} is ambiguous: it is like {first_few(options)}. Spell it one way throughout."
            )
        if options:
            matches[person] = options[0]
    return matches


def read_ids(path: Path) -> list[str]:
    """A list of IDs: a table with an ID column, or bare IDs on lines or between commas.

    Args:
        path: A text file or workbook.
    """
    with concerning(path):
        words = [] if path.suffix.lower() in WORKBOOKS else re.findall(r"[^\s,;\"']+", read_text(path))
        if words and not any(plain_name(word) in ID_COLUMNS for word in words[:200]):
            return words
        return list(_renamed(read_table(path, ID_COLUMNS), None)["participant_id"].dropna())


def is_table_of_people(path: Path) -> bool:
    """Whether a file is a table with an ID column, and so no series.

    Args:
        path: Any file.
    """
    try:
        return path.suffix.lower() in (*TABLES, ".txt") and bool(read_tables(path, ID_COLUMNS))
    except InputError:
        return False
