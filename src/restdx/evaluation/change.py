"""Two scans of each person, and the designs that test what changed between them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from restdx.cohort import Cohort, Exclusion, outcomes
from restdx.cohort.joining import joined
from restdx.cohort.provenance import NO_SESSION
from restdx.cohort.roles import DEMOGRAPHICS, FIRST_SCORE, arm_columns, plain_name
from restdx.errors import InputError, first_few
from restdx.evaluation.differences import Design, NothingToTest, means_by
from restdx.quality.acquisition import atlases_in_two_orders, scan_facts
from restdx.quality.confounds import Confounds, confounds_of
from restdx.quality.duplicates import SAME_SERIES, series_similarity
from restdx.readers.tables.words import CONTROL_ARMS
from restdx.statistics.design import WORTH_A_TERM, p_of_adding, residuals
from restdx.statistics.robust_tests import FEWEST_SPARE
from restdx.targets import Continuous, Contrast, Finding, SeveralClasses, TwoClasses
from restdx.words import variable, variables

FEWEST_PAIRS = 6  # with fewer, no flip of signs is rare enough for a p of 0.05
VISIT, GROUP = "visit", "group"
ALWAYS_HELD = ("mean_fd", "frames", "stated frames")


class Change(NamedTuple):
    """What was asked about two visits."""

    visits: tuple[str, str]
    against: Literal["no change", "groups", "a score"]

    @property
    def within_people(self) -> bool:
        """Whether the mean change itself is tested, and not how it goes with groups or a score."""
        return self.against == "no change"

    def meanings(self, subject: str) -> dict[Finding, str]:
        """What each finding says of it."""
        when = f"from {self.visits[0]} to {self.visits[1]}"
        claim = {
            "no change": f"changed {when}",
            "groups": f"changed differently in the groups {when}",
            "a score": f"changed with the {subject} {when}",
        }[self.against]
        return {
            "supported": f"connections {claim}, after adjustment for confounds",
            "confounded": f"something other than the brain could make it seem that connections {claim}",
            "not shown": f"there is too little evidence that any connection {claim}",
        }

    def directions(self, contrast: Contrast) -> tuple[str, str]:
        """What a negative and a positive difference mean."""
        if self.within_people:
            return f"weaker at {self.visits[1]}", f"stronger at {self.visits[1]}"
        if self.against == "groups":
            # The sign does not show whether either group rose or fell.
            where = f"in {contrast.strata_names[1]} than in {contrast.strata_names[0]}"
            return f"change more negative {where}", f"change more positive {where}"
        return "falls as the score rises", "rises as the score rises"


@dataclass(frozen=True)
class Visits:
    """The same people at two visits. The first visit's cohort has the target, if there is one."""

    before: Cohort
    after: Cohort  # it may hold others too
    change: Change

    def later(self, some: Cohort) -> Cohort:
        """These people at the second visit."""
        return self.after[pd.Index(self.after.ids).get_indexer(pd.Index(some.ids))]

    def confounds(self) -> list[Confounds]:
        """Those of each contrast of groups or scores; without either, how the visits' scans differ."""
        before, after = self.before, self.later(self.before)
        both = _as_one(before, after, self.change.visits)
        facts = scan_facts(both)
        if self.change.within_people:
            return confounds_of(both, facts)
        facts = facts.assign(**{name: both.people[name] for name in both.confounds if name not in DEMOGRAPHICS})
        first, second = facts.iloc[: len(before)], facts.iloc[len(before) :].reset_index(drop=True)
        changed = [name for name in facts.columns if not first[name].equals(second[name])]
        changes = {f"change in {name}": _difference(first[name], second[name]) for name in changed}
        held = {name: changes.pop(name) for name in (f"change in {own}" for own in ALWAYS_HELD) if name in changes}
        cohort = replace(before, people=before.people.assign(**held))
        cohort = replace(cohort, roles=replace(cohort.roles, confounds=(*cohort.roles.confounds, *held)))
        # A change alone would miss an effect that bends, as motion's does.
        changes |= {f"{name} at {self.change.visits[1]}": second[name] for name in changed if name in ALWAYS_HELD}
        found = confounds_of(cohort, first.drop(columns=before.confounds, errors="ignore").assign(**changes))
        for each in found:
            later = self.later(each.cohort)
            reordered = atlases_in_two_orders(replace(each.cohort, stores=later.stores, rows=later.rows))
            each.in_two_orders = list(dict.fromkeys([*each.in_two_orders, *reordered]))
        return found

    def design(self, confounds: Confounds) -> Design:
        """For one of those. Within people it tests the mean change, at no change in the confounds."""
        if not self.change.within_people:
            return Design.of(confounds)
        units = pd.factorize(self.before.groups)[0]
        ones, terms = np.ones(units.max() + 1), {}
        for each in (each for each in confounds.each if not each.fixes):
            plain, bent = (
                means_by(units, np.diff(np.split(own, 2), axis=0)[0]) for own in (each.plain_design, each.design)
            )
            if p_of_adding(np.zeros((len(ones), 1)), plain, ones) < WORTH_A_TERM:
                terms[f"change in {each.name}"] = bent
            elif each.name in ALWAYS_HELD and plain.any():
                terms[f"change in {each.name}"] = plain
        matrix = np.column_stack([np.zeros(len(ones)), *terms.values()])
        if (
            len(ones) - np.linalg.matrix_rank(matrix, rtol=1e-8) - 1 < FEWEST_SPARE
            or np.abs(residuals(matrix, ones)).max() < 1e-6
        ):
            raise NothingToTest(
                f"Nothing of the change is left to test once {variables(terms) or 'kinship'} is adjusted for among "
                f"these {len(ones)} people. Add people whose two scans were taken alike."
            )
        return Design(ones, matrix, list(terms), np.arange(len(ones)), units, confounds.contrast)


def _difference(first: pd.Series, second: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(first):
        return second - first
    return (first.astype("str") + " to " + second.astype("str")).where(first != second, "none")


def _as_one(before: Cohort, after: Cohort, names: tuple[str, str]) -> Cohort:
    """Every scan, with its visit as the target. Everyone is older at the second, and that is no fault of the scan."""
    target = TwoClasses(names, VISIT)
    kept = [name for name in before.confounds if name in after.people and name not in (*DEMOGRAPHICS, FIRST_SCORE)]
    sides = []
    for cohort, name in zip((before, after), names, strict=True):
        people = cohort.people.filter(list(dict.fromkeys(["participant_id", "frames", *kept]))).assign(**{VISIT: name})
        sides.append(replace(cohort, people=people, target=target, measures={}))
    return joined(*sides)


def paired(before: Cohort, after: Cohort, score: str | None = None) -> Visits:
    """Those who have two different scans. With a `score`, its change is the target."""
    names = _name_of(before, "the first visit"), _name_of(after, "the second visit")
    if names[0] == names[1]:
        raise InputError(f"Both scans are of the visit {names[0]}. Name two, as in --change pre,post.")
    if absent := [name for name in before.atlases if name not in after.atlases]:
        raise InputError(f"The scans at {names[1]} lack {first_few(absent)}. Name the atlases of both with --atlas.")
    if before.measures:
        raise InputError("A table of measures has one row a person, so it shows no change. Leave out --measures.")
    provenance = before.provenance
    before = before.noting(
        notes=tuple(dict.fromkeys([*provenance.notes, *after.provenance.notes])),
        account=provenance.account.with_reading(after.provenance.account),
        exclusions=(
            *(_as_one_visit(each, names[0]) for each in provenance.exclusions),
            *_only_later(before, after, names[0]),
        ),
    )
    visits = Visits(before.without(_only_earlier(before, after, names[1])), after, Change(names, "no change"))
    before = visits.before.without(_copies(visits.before, visits.later(visits.before)))
    if len(before) < FEWEST_PAIRS:
        reasons = [f"{count} {reason}" for reason, count in before.exclusions["reason"].value_counts().items()]
        raise InputError(
            f"Testing a change needs {FEWEST_PAIRS} people with a scan at both {names[0]} and {names[1]}, and there "
            f"are {len(before)}{f' (left out: {first_few(reasons)})' if reasons else ''}. A person must have the same "
            "ID at both visits."
        )
    if score:
        before = before.with_roles(confounds=arm_columns(before.people))
        return Visits(_predicting_change(before, visits.later(before), score, names), after, Change(names, "a score"))
    if not (before := _in_arms(before)).labelled:
        return replace(visits, before=before)
    return Visits(_with_groups(before), after, Change(names, "groups"))


def _name_of(cohort: Cohort, otherwise: str) -> str:
    sessions = cohort.people.get(outcomes.SCANNED_AT, pd.Series()).dropna().unique()
    return str(sessions[0]) if len(sessions) == 1 else otherwise


def _as_one_visit(exclusion: Exclusion, visit: str) -> Exclusion:
    return exclusion._replace(reason=f"no scan at {visit}", detail="") if exclusion.reason == NO_SESSION else exclusion


def _only_later(before: Cohort, after: Cohort, first: str) -> list[Exclusion]:
    known = {*before.ids, *before.exclusions["participant_id"]}
    return [Exclusion(person, f"no scan at {first}") for person in after.ids if person not in known]


def _only_earlier(before: Cohort, after: Cohort, second: str) -> list[Exclusion]:
    later, why = set(after.ids), {each.participant_id: each for each in after.provenance.exclusions}
    lacking = [why.get(person, Exclusion(person, NO_SESSION)) for person in before.ids if person not in later]
    return [
        _as_one_visit(each, second) if each.reason == NO_SESSION else each._replace(reason=f"{each.reason} at {second}")
        for each in lacking
    ]


def _copies(before: Cohort, after: Cohort) -> list[Exclusion]:
    atlas = next(iter(before.atlases))
    return [
        Exclusion(person, "the same scan at both visits", cause="duplicate")
        for person, first, second in zip(before.ids, before.recordings(atlas), after.recordings(atlas), strict=True)
        if series_similarity(first, second) >= SAME_SERIES
    ]


def _in_arms(cohort: Cohort) -> Cohort:
    """Arms that were pooled unasked would pass a placebo's change off as the drug's."""
    people = cohort.people
    columns = [
        *arm_columns(people),
        *(name for name in ["listed_diagnosis"] if name in people and people[name].nunique() > 1),
    ]
    if not (columns := [name for name in columns if name not in cohort.roles.confounds]):
        return cohort
    column, heading = columns[0], variable(columns[0])
    if cohort.labelled:
        note = f"The groups are the diagnoses, and {heading} is not used. To compare its arms, give --label {column}."
        return cohort.noting(notes=(*cohort.provenance.notes, note))
    arms = people[column].astype("str").str.removesuffix(".0")
    names = sorted(arms.dropna().unique(), key=lambda name: (plain_name(name) not in CONTROL_ARMS, name))
    target = (
        TwoClasses((names[0], names[1]), column) if len(names) == 2 else SeveralClasses(tuple(names), False, column)
    )
    note = (
        f"The groups that are compared are {first_few(names)}. To test everyone's change together, give --confounds "
        f"{column}."
    )
    cohort = replace(cohort, people=people.assign(**{column: arms})).with_target(target)
    return cohort.noting(notes=(*cohort.provenance.notes, note))


def _with_groups(cohort: Cohort) -> Cohort:
    """The groups of a trial are no diagnoses, and are not called so."""
    people = cohort.people.rename(columns={GROUP: f"listed_{GROUP}"}).rename(columns={cohort.target.column: GROUP})
    return replace(cohort, people=people, target=replace(cohort.target, column=GROUP))  # type: ignore[type-var]


def _predicting_change(before: Cohort, after: Cohort, typed: str, visits: tuple[str, str]) -> Cohort:
    if " at " in typed:
        return before.predicting(typed)
    columns = outcomes.columns_of(before.people, [plain_name(typed), before.name_of(typed)])
    if before.has_column(typed) and not all(outcomes.column_at(columns, visit) for visit in visits):
        name = before.name_of(typed)
        first, second = before.people[name], after.people.get(name, before.people[name])
        if first.equals(second):
            note = f"{typed} has one value for each person, so that was taken to be its change."
            return before.noting(notes=(*before.provenance.notes, note)).predicting(typed)
    else:
        first, second = (
            outcomes.scores_in(before.people, outcomes.require_column_at(columns, typed, visit)) for visit in visits
        )
    for scores in (first, second):
        Continuous.of(before.people.assign(score=scores), "score", typed)  # It refuses text, and codes for missing.
    column = f"change_in_{plain_name(typed)}"
    before = replace(before, people=before.people.assign(**{column: second - first}))
    return before.with_target(Continuous.of(before.people, column, f"change in {typed}"))
