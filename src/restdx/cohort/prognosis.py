"""A cohort whose target lies in the future, with the clinical baseline that a scan must then add to."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from restdx.cohort import outcomes
from restdx.cohort.outcomes import SCANNED_AT, Outcome
from restdx.cohort.provenance import Exclusion
from restdx.cohort.roles import DEMOGRAPHICS, FIRST_SCORE, arm_columns, plain_name
from restdx.cohort.sessions import by_name, in_time, is_early, named
from restdx.errors import InputError
from restdx.targets import Continuous, TwoClasses
from restdx.targets.two_classes import RESPONSE_CLASSES
from restdx.words import variable

if TYPE_CHECKING:
    from restdx.cohort.cohort import Cohort

OF_AN_OUTCOME = re.compile(rf"respon|remit|remiss|improv|outcome|(?<![a-z]){outcomes.CHANGE}(?![a-z])", re.IGNORECASE)
MADE_FROM_A_CHANGE = 0.7  # a correlation


def with_outcome(cohort: "Cohort", outcome: Outcome) -> "Cohort":
    """The cohort whose target is that outcome, among those who have it and were scanned before it."""
    columns = outcomes.columns_of(cohort.people, [outcome.score, cohort.name_of(outcome.score)])
    later = outcomes.require_column_at(columns, outcome.score, outcome.visit)
    outcomes.scores_in(cohort.people, later)
    cohort = cohort.without(_scanned_too_late(cohort, outcome.visit))
    if not len(cohort):
        raise InputError(f"Nobody's scan is from before {outcome.visit}. Name an earlier one with --session.")
    if not cohort.roles.baseline:
        first = outcomes.first_scores(cohort.people, {when: name for when, name in columns.items() if name != later})
        if first is None or first[0].equals(cohort.people[later]):
            raise InputError(
                f"The table has no {outcome.score} from before {outcome.visit}, and a scan must add to that first "
                "score. Name its column with --baseline."
            )
        cohort = with_first_scores(cohort, *first)
    column, values = plain_name(str(outcome)), outcome.values(cohort.people[later], cohort.people[FIRST_SCORE])
    cohort = replace(cohort, people=cohort.people.assign(**{column: values}))
    if outcome.form != "response":
        return cohort.with_target(Continuous.of(cohort.people, column, str(outcome)))
    if values.nunique() < 2:
        raise InputError(
            f"Predicting response needs both responders and non-responders, and by {outcome.visit} the "
            f"{outcome.score} of {'everyone' if RESPONSE_CLASSES[1] in set(values) else 'nobody'} fell by half. "
            f'Use --target "{outcome._replace(form="change")}".'
        )
    note = f"Response is a fall in {variable(outcome.score)} of {outcomes.RESPONSE:.0%} or more by {outcome.visit}."
    return _noted(cohort, note).with_target(TwoClasses(RESPONSE_CLASSES, column))


def _scanned_too_late(cohort: "Cohort", visit: str) -> list[Exclusion]:
    sessions = cohort.people.set_index("participant_id").get(SCANNED_AT, pd.Series()).dropna()

    def is_late(session: str) -> bool:
        if not is_early(session) and any(map(is_early, sessions.unique())):
            return True  # The others were scanned before the treatment.
        with suppress(InputError):  # Names that show no order are taken to be in the one that the user asked for.
            return bool(named([plain_name(session)], visit)) or by_name(in_time([session, visit])[0]) == by_name(visit)
        return False

    late = sessions[sessions.isin([session for session in sessions.unique() if is_late(session)])]
    return [Exclusion(str(person), "no scan at the start", f"scanned at {own}") for person, own in late.items()]


def with_first_scores(cohort: "Cohort", scores: pd.Series, source: str) -> "Cohort":
    """The cohort with a clinical baseline. Whoever lacks the score is left out, since it could not be held fixed."""
    if not pd.api.types.is_numeric_dtype(scores) or not scores.count():
        raise InputError(f"{source} holds no numbers, so it is no first score. Check --baseline.")
    confounds = tuple(dict.fromkeys([FIRST_SCORE, *cohort.roles.confounds, *arm_columns(cohort.people)]))
    cohort = replace(
        cohort,
        people=cohort.people.assign(**{FIRST_SCORE: scores}),
        roles=replace(cohort.roles, baseline=source, confounds=confounds),
    )
    lacking = cohort.people["participant_id"][scores.isna()]
    note = (
        f"The baseline score is the column {source}, and the result is adjusted for it (--baseline names another "
        "column)."
    )
    return _noted(cohort, note).without([Exclusion(person, "no first score") for person in lacking])


def with_evident_baseline(cohort: "Cohort") -> "Cohort":
    """Where the target is a later score, a change or a response, the table's first score is the baseline unasked."""
    if cohort.roles.baseline or not cohort.labelled:
        return cohort
    people, column = cohort.people, cohort.target.column
    is_a_number, is_so_named = pd.api.types.is_numeric_dtype(people[column]), is_named_as_an_outcome(cohort)
    if is_a_number and (found := outcomes.first_scores_of(people, column)):
        return with_first_scores(cohort, *found)
    if not is_so_named and (not is_a_number or column in DEMOGRAPHICS or outcomes.names_a_score(people, column)):
        return cohort
    scale, closeness = next(
        iter(outcomes.scales_in(people, pd.Series(cohort.labels, people.index, name=column)).items()), ("", 0)
    )
    if scale and (is_so_named or closeness > MADE_FROM_A_CHANGE):
        columns = outcomes.columns_of(people.drop(columns=column), [scale])
        if found := outcomes.first_scores(people, columns):
            return with_first_scores(cohort, *found)
    note = (
        "The target looks like an outcome, and the table has no baseline score to adjust for. Name one with --baseline."
    )
    return _noted(cohort, note) if is_so_named else cohort


def is_named_as_an_outcome(cohort: "Cohort") -> bool:
    """By the target's heading, or by its classes."""
    headings = [heading for heading, name in cohort.roles.headings.items() if name == cohort.target.column]
    return bool(OF_AN_OUTCOME.search(" ".join([cohort.target.column, *headings, *cohort.classes])))


def _noted(cohort: "Cohort", note: str) -> "Cohort":
    return cohort.noting(notes=tuple(dict.fromkeys([*cohort.provenance.notes, note])))
