"""Scores at several visits: which column holds each, and the outcomes that are made from them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.cohort.roles import is_outcome, plain_name
from restdx.cohort.sessions import EARLY, by_name
from restdx.errors import InputError, first_few
from restdx.targets.continuous import require_no_codes
from restdx.targets.two_classes import RESPONSE_CLASSES

SCANNED_AT = "scanned_at"  # the column of the session that each person's scan is of
RESPONSE = 0.5  # the share by which a score must fall
ASKED = re.compile(r"(?P<score>.+?)_(?:(?P<form>change|response)_)?at_(?P<visit>.+)")
CHANGE = r"(?:(?:percent|pct)_)?(?:change|delta|diff|difference|reduction|improvement)"
VISIT = "|".join([
    *filter(None, EARLY), "post|after|end|endpoint|final|follow_?up|fu",
    r"(?:week|wk|w|month|m|day|d|time|t|visit|v|session|ses)_?\d+|\d+_?(?:w|wks?|weeks?|m|months?)",
])  # fmt: skip
HEADINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<score>.+?)_at_(?P<when>.+)",
        rf"(?P<score>.+?)_(?P<when>{VISIT}|{CHANGE})",
        rf"(?P<when>{VISIT}|{CHANGE})_(?P<score>.+)",
    )
]


class Outcome(NamedTuple):
    """What a target such as "hamd change at week8" asks for."""

    score: str
    form: str  # "change", "response", or empty for the score itself
    visit: str

    @classmethod
    def parse(cls, typed: str) -> "Outcome | None":
        """None for a target of any other form."""
        found = ASKED.fullmatch(plain_name(typed))
        return cls(found["score"], found["form"] or "", found["visit"]) if found else None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.score, self.form, "at", self.visit)))

    def values(self, later: pd.Series, first: pd.Series) -> pd.Series:
        """Each person's, from their two scores."""
        if self.form != "response":
            return later - first if self.form else later
        known = later.notna() & (first > 0)
        return pd.Series(np.take(RESPONSE_CLASSES, later <= (1 - RESPONSE) * first), later.index).where(known)


def at_visit(score: str, visit: str) -> str:
    """The column that the readers make of a score in one visit's rows."""
    return f"{score}_at_{plain_name(visit)}"


def _score_and_time(column: str) -> tuple[str, str]:
    found = next(filter(None, (pattern.fullmatch(column) for pattern in HEADINGS)), None)
    return (found["score"], found["when"]) if found else (column, "")


def columns_of(people: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """A score's columns by their visit, such as {"week8": "hamd_week8"}. One that names no visit is under ""."""
    parts, wanted = {name: _score_and_time(name) for name in people.columns}, set(names)
    return {when: name for name, (score, when) in parts.items() if score in wanted and not re.fullmatch(CHANGE, when)}


def column_at(columns: Mapping[str, str], visit: str) -> str | None:
    """Among those, the one of a visit, however that is spelled."""
    wanted = by_name(plain_name(visit).removeprefix("ses_").replace("_", ""))
    return next((name for when, name in columns.items() if when and by_name(when.replace("_", "")) == wanted), None)


def scores_in(people: pd.DataFrame, column: str) -> pd.Series:
    """A column of scores, which must hold no text and no code for a missing one."""
    values = people[column]
    if len(texts := values[pd.to_numeric(values, errors="coerce").isna() & values.notna()]):
        raise InputError(
            f"The {column} of {first_few(people['participant_id'][texts.index], 3)} is "
            f"{first_few(map(repr, texts.unique()), 3)}. Write a number, or n/a for a missing score."
        )
    require_no_codes(people, column, column)
    return values


def require_column_at(columns: Mapping[str, str], score: str, visit: str) -> str:
    """The same, or an error that lists the visits."""
    if name := column_at(columns, visit):
        return name
    visits = sorted(filter(None, columns), key=_in_time)
    raise InputError(
        f"The table has no {score} at {visit}{f', only at {first_few(visits)}' if visits else ''}. Give each visit a "
        f"row, with a column session, or head a column {score}_{visit}."
    )


def _in_time(when: str) -> tuple[int, str]:
    """Week 0 is as early as a baseline."""
    return (-1, when) if re.fullmatch(r"\D*0+\D*", when) else by_name(when)


def first_scores(people: pd.DataFrame, columns: Mapping[str, str]) -> tuple[pd.Series, str] | None:
    """Each person's score when they were scanned, or else at the first visit; and where that stands."""
    visits = people[SCANNED_AT].dropna().unique() if SCANNED_AT in people else []
    if own := {visit: name for visit in visits if (name := column_at(columns, visit))}:
        parts = [scores_in(people, name)[people[SCANNED_AT] == visit] for visit, name in own.items()]
        return pd.concat(parts).reindex(people.index), " or ".join(own.values())
    if not columns:
        return None
    # A column without a visit holds the rows that were read, which may be a later visit's.
    first = min(columns, key=lambda when: (_in_time(when)[0], not when, _in_time(when)))
    return scores_in(people, columns[first]), columns[first]


def first_scores_of(people: pd.DataFrame, target: str) -> tuple[pd.Series, str] | None:
    """The same for a column that may hold a later score or a change. None if it is the first score itself."""
    found = first_scores(people, columns_of(people, [_score_and_time(target)[0]]))
    return None if found is None or found[0].equals(people[target]) else found


def scales_in(people: pd.DataFrame, target: pd.Series) -> dict[str, float]:
    """The table's other symptom scales, with how closely each one's change follows the target; the closest first."""
    numbers = people.select_dtypes("number").drop(columns=[target.name], errors="ignore")
    closeness = {}
    for score in dict.fromkeys(_score_and_time(name)[0] for name in numbers.columns):
        columns = columns_of(numbers, [score])
        if not (columns and (len(columns) > 1 or (is_outcome(score) and score != "illness_duration"))):
            continue
        first = numbers[columns[min(columns, key=_in_time)]]
        changes = numbers[list(columns.values())].sub(first, axis=0)
        changes = pd.concat([changes, changes.div(first.where(first > 0), axis=0)], axis=1, ignore_index=True)
        with np.errstate(all="ignore"):
            closeness[score] = float(
                changes.loc[:, changes.count() > 2].corrwith(target).abs().fillna(0).to_numpy().max(initial=0)
            )
    return dict(sorted(closeness.items(), key=lambda item: -item[1]))


def names_a_score(people: pd.DataFrame, column: str) -> bool:
    """Whether a column is a symptom scale, or a score that the table has at several visits."""
    score = _score_and_time(column)[0]
    return is_outcome(score) or len(columns_of(people, [score])) > 1
