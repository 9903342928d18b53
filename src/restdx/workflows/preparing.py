"""What is done to a cohort before any split: its columns get their roles, and nobody is in it twice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.cohort import Cohort, Exclusion
from restdx.cohort.joining import joined
from restdx.cohort.prognosis import with_evident_baseline
from restdx.errors import InputError, first_few
from restdx.quality.duplicates import without_duplicates
from restdx.quality.rescans import STANDS_OUT, STANDS_OUT_AMONG_RESCANS, prominence, with_rescans_grouped
from restdx.quality.seen import seen_in_training, sketches_of

COPY, FEWEST_TO_COMPARE = 0.97, 15
TRANSFER = "role == 'test'"


def prepared(
    cohort: Cohort, group: str | None = None, confounds: Sequence[str] | str = (), target: str | None = None
) -> Cohort:
    """The cohort without copies of a scan, and with relatives and rescans grouped."""
    if not isinstance(cohort, Cohort):
        raise InputError("Give the model first, then a Cohort: see restdx.load_cohort.")
    cohort = cohort.predicting(target) if target else with_evident_baseline(cohort)
    _refuse_copies_of_the_target(cohort)
    return with_rescans_grouped(without_duplicates(cohort.with_roles(group, confounds)))


def _refuse_copies_of_the_target(cohort: Cohort) -> None:
    """No measure of a brain follows a diagnosis or a score so closely, under whatever heading."""
    for table in cohort.measures.values() if cohort.labelled else ():
        varied = table.loc[:, (table.count() >= FEWEST_TO_COMPARE) & (table.nunique() > 1)]
        likeness = varied.corrwith(pd.Series(cohort.labels, table.index)).abs()
        if len(copies := likeness[likeness > COPY]):
            raise InputError(
                f"Among the measures, {first_few(copies.index)} all but equals {cohort.target.column} (r = "
                f"{copies.max():.2f}), so a model would only read it back. Remove it from the table."
            )


def for_transfer(train: Cohort, test: Cohort) -> Cohort:
    """Both cohorts as one, in which `TRANSFER` picks the test people. Anyone who is in both only trains."""
    sides = {"train": train, "test": test}
    both = without_duplicates(joined(*(replace(c, people=c.people.assign(role=side)) for side, c in sides.items())))
    ids, tested, standing = both.ids, (both.people["role"] == "test").to_numpy(), prominence(both)
    pairs = [(a, b) for a, b in np.argwhere(standing > STANDS_OUT).tolist() if tested[b] and not tested[a]]
    # Two studies may both have a sub-01, so one ID needs a second sign, though a weak one will do.
    place = {person: at for at, person in enumerate(ids)}
    namesakes = [(place[p], place[f"{p} (2)"]) for p in train.ids if p in place and f"{p} (2)" in place]
    alike = [pair for pair in namesakes if standing[pair] > STANDS_OUT_AMONG_RESCANS or _same_facts(both, *pair)]
    pairs += namesakes if len(alike) > max(2, len(namesakes) / 2) else alike
    atlases = list(both.atlases)
    twice = {second: f"as {ids[first]}" for first, second in pairs}
    seen = seen_in_training(both, atlases, sketches_of(both[~tested], atlases)) if (~tested).any() else ~tested
    twice = dict.fromkeys(np.flatnonzero(seen & tested).tolist(), "by their scan") | twice
    if len(set(both.labels[tested & ~np.isin(np.arange(len(both)), list(twice))])) < 2:
        copies = [each.participant_id for each in both.provenance.left_out_for("duplicate")]
        if people := [ids[second].removesuffix(" (2)") for second in twice] + copies:
            raise InputError(
                f"The test cohort's people are in the training cohort too ({first_few(people)}), by their scans or "
                "IDs. A transfer needs new people; for rescans, evaluate all together with --group."
            )
    reason = "also in the training cohort"
    both = both.without([Exclusion(ids[second], reason, detail) for second, detail in twice.items()])
    return both.grouped_by(train.roles.group) if train.roles.group else both


def _same_facts(cohort: Cohort, first: int, second: int) -> bool:
    facts = cohort.people.filter(["age", "sex", cohort.target.column]).iloc[[first, second]]
    return facts.shape[1] == 3 and bool((facts.iloc[0] == facts.iloc[1]).all())
