"""What `compare` found, and whether it is real."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from restdx.cohort import Cohort
from restdx.cohort.connections import living_connections
from restdx.cohort.roles import DEMOGRAPHICS
from restdx.errors import InputError
from restdx.evaluation.change import Change, Visits
from restdx.evaluation.differences import Design, NothingToTest, differences_in, differences_in_measures
from restdx.evaluation.finding import Conclusion
from restdx.progress import tracked
from restdx.quality.confounds import Confounds
from restdx.quality.inspection import inspect
from restdx.statistics.multiplicity import LEVEL, holm
from restdx.targets import Finding
from restdx.targets.naming import by_contrast
from restdx.words import capitalised, counted, p_value, variables

MEANINGS: dict[Finding, str] = {
    "supported": "connectivity is related to {}, after adjustment for confounds",
    "confounded": "something other than {} sets these participants apart, and may cause the differences",
    "not shown": "there is too little evidence that any connection is related to {}",
}


class Options(NamedTuple):
    """How the connections are tested."""

    permutations: int  # how many make the family-wise p and the network-based statistic
    threshold: float  # the p under which a connection joins a component
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Which connections differ between the groups, or go with a number.

    For several classes, each table has a row for each pair of them too, which its column `pair` names.
    """

    cohort: Cohort
    connections: dict[str, pd.DataFrame]  # for each atlas, a row for each connection
    networks: dict[str, pd.DataFrame]  # for each atlas, a row for each pair of its networks
    held_fixed: list[str]  # the confounds in the linear model
    units: int  # its number of rows, in which related people who have one value of the target are averaged
    permutations: int
    threshold: float
    conclusion: Conclusion
    warnings: list[str]  # what `inspect` finds in the cohort
    bootstrapped: bool = False  # whether its tests flipped signs; those of an earlier format permuted the target
    measures: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row for each of the cohort's measures
    change: Change | None = None  # where two visits were compared

    @property
    def finding(self) -> Finding:
        """One of "supported", "confounded" and "not shown"; of several pairs of classes, the weakest."""
        return self.conclusion.finding

    @property
    def reasons(self) -> list[str]:
        """Why, in whole sentences."""
        return self.conclusion.reasons

    def __str__(self) -> str:
        return str(self.conclusion)


class _Tested(NamedTuple):
    """One contrast."""

    tables: dict[str, tuple[pd.DataFrame, pd.DataFrame]]  # for each atlas, its connections and its networks
    measures: pd.DataFrame
    held_fixed: list[str]
    p: float  # over all its tests
    finding: Finding
    reasons: list[str]


def compared(cohort: Cohort, options: Options, visits: Visits | None = None) -> Comparison:
    """Test every connection and pair of networks in each atlas, for each of the target's contrasts.

    With `visits`, whose first the cohort is, it is their changes that are tested.
    """
    inspection, subject = inspect(cohort), cohort.target.words.subject
    contrasts = visits.confounds() if visits else inspection.confounds
    meanings = visits.change.meanings(subject) if visits else meanings_of(subject)
    tested, untestable = {}, {}
    for confounds in contrasts:
        try:
            tested[confounds.contrast.name] = _tested(confounds, options, len(contrasts), visits)
        except NothingToTest as error:
            untestable[confounds.contrast.name] = concluded("confounded", meanings, [str(error)])
    if not tested:
        reason = next(iter(untestable.values())).reasons[0]
        raise InputError(f"Confounded: {reason[0].lower()}{reason[1:]}")
    adjusted = holm({name: each.p for name, each in tested.items()})
    unchecked = {each.contrast.name: _unchecked(each, visits) for each in contrasts}
    conclusions = {
        name: _corrected(each, adjusted[name], len(tested), meanings, unchecked[name]) for name, each in tested.items()
    }
    conclusions |= untestable
    connections, networks = (
        {
            atlas: by_contrast({name: each.tables[atlas][kind] for name, each in tested.items()})
            for atlas in cohort.atlases
        }
        for kind in (0, 1)
    )
    return Comparison(
        cohort,
        connections,
        networks,
        held_fixed=list(dict.fromkeys(name for each in tested.values() for name in each.held_fixed)),
        units=len(set(zip(cohort.groups, cohort.strata, strict=True)) if cohort.labelled else set(cohort.groups)),
        permutations=options.permutations,
        threshold=options.threshold,
        conclusion=conclusions.get("") or Conclusion.of_pairs(conclusions),
        warnings=inspection.findings,
        bootstrapped=True,
        measures=by_contrast({name: each.measures for name, each in tested.items()}),
        change=visits.change if visits else None,
    )


def meanings_of(subject: str) -> dict[Finding, str]:
    """What each finding says of connections and this target."""
    return {finding: meaning.format(subject) for finding, meaning in MEANINGS.items()}


def concluded(
    finding: Finding, meanings: Mapping[Finding, str], reasons: list[str], unchecked: Sequence[str] = ()
) -> Conclusion:
    """A finding, with its meaning."""
    return Conclusion(finding=finding, meaning=meanings[finding], reasons=reasons, unchecked=tuple(unchecked))


def _unchecked(confounds: Confounds, visits: Visits | None) -> list[str]:
    """Age and sex cannot explain a change within people."""
    within_people = visits and visits.change.within_people
    return [name for name in confounds.unchecked if not (within_people and name in DEMOGRAPHICS)]


def _corrected(
    alone: _Tested, adjusted_p: float, pairs: int, meanings: Mapping[Finding, str], unchecked: list[str]
) -> Conclusion:
    if alone.finding != "supported" or pairs == 1:
        return concluded(alone.finding, meanings, alone.reasons, unchecked)
    reasons = [
        *alone.reasons,
        f"Corrected also for the {pairs} pairs of classes (Holm), that test gives {p_value(adjusted_p)}.",
    ]
    return concluded("supported" if adjusted_p <= LEVEL else "not shown", meanings, reasons, unchecked)


def _tested(confounds: Confounds, options: Options, contrasts: int, visits: Visits | None) -> _Tested:
    design = visits.design(confounds) if visits else Design.of(confounds)
    cohort = visits.before if visits and visits.change.within_people else confounds.cohort
    tables, measures = {}, pd.DataFrame()
    for name, atlas in tracked(cohort.atlases.items(), "Comparing", len(cohort.atlases)):
        values = living_connections(cohort, name)
        if visits:
            values = living_connections(visits.later(cohort), name) - values
        tables[name] = differences_in(atlas, values, design, *options)
    # Each atlas has two tests over all its connections, and the finding allows for their number.
    p_values = [p for connections, _ in tables.values() for p in connections[["p_fwe", "p_nbs"]].fillna(1).min()]
    reasons = [how_many_pass(connections, f"connections in {atlas}") for atlas, (connections, _) in tables.items()]
    if cohort.measures:
        table = pd.concat(cohort.measures.values(), axis=1)
        measures = differences_in_measures(table, design, options.permutations, options.seed)
        p_values.append(measures["p_fwe"].fillna(1).min())
        reasons.append(how_many_pass(measures, "measures"))
    overall = min(1.0, len(p_values) * float(min(p_values)))
    reasons.append(over_all_tests(overall))
    if len(p_values) * contrasts / (options.permutations + 1) > LEVEL:
        reasons.append(f"With only {options.permutations} permutations, no result could reach significance.")
    return _Tested(
        tables, measures, design.held_fixed, overall, *against_confounds(overall, reasons, confounds, design)
    )


def against_confounds(p: float, reasons: list[str], confounds: Confounds, design: Design) -> tuple[Finding, list[str]]:
    """The finding of a test under this design, and its reasons with what the confounds add to them."""
    finding: Finding = "supported" if p <= LEVEL and not confounds.one_sided else "not shown"
    lacking = [
        f"{capitalised(str(each))} is known for hardly anyone in one group, so it cannot be ruled out."
        for each in confounds.one_sided
    ]
    adjusted = (
        f"The tests are adjusted for {variables(design.held_fixed)}."
        if design.held_fixed
        else "No confound was available to adjust for."
    )
    return "confounded" if confounds.fatal else finding, [*confounds.fatal, *reasons, *lacking, adjusted]


def how_many_pass(table: pd.DataFrame, tested: str) -> str:
    """A sentence on a table of tests. `tested` names its rows, such as "connections in cc200"."""
    passing = (table.filter(["q", "p_fwe", "p_nbs"]) <= LEVEL).sum()
    text = (
        f"Of {table['p'].count():,} {tested}, {counted(passing['p_fwe'], 'is', 'are')} significant after family-wise "
        f"error (FWE) correction, and {passing['q']:,} at a false discovery rate (FDR) of {LEVEL:.0%}"
    )
    if "p_nbs" in passing:
        in_component = counted(passing["p_nbs"], "lies", "lie")
        text += f"; {in_component} in a significant component by the network-based statistic (NBS)"
    return f"{text}."


def over_all_tests(p: float) -> str:
    """The sentence of the p that a finding rests on."""
    return f"The test for any effect at all, corrected for all these tests together, gives {p_value(p)}."
