"""What `compare` found, and whether it is real."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.evaluation.differences import Design, NothingToTest, differences_in
from restdx.evaluation.finding import Conclusion
from restdx.progress import tracked
from restdx.quality.confounds import Confounds
from restdx.quality.inspection import Inspection, inspect
from restdx.statistics.multiplicity import LEVEL, holm
from restdx.targets import Finding
from restdx.targets.naming import by_contrast

MEANINGS: dict[Finding, str] = {
    "supported": "connections go with the {}, adjusted for the known confounds",
    "confounded": "something other than the {} sets these people apart, so the differences are no evidence of it",
    "not shown": "there is too little evidence that any connection goes with the {}",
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
    held_fixed: list[str]
    p: float  # over all its tests
    conclusion: Conclusion


def compared(cohort: Cohort, options: Options) -> Comparison:
    """Test every connection and pair of networks in each atlas, for each of the target's contrasts."""
    inspection, subject = inspect(cohort), cohort.target.column
    tested, untestable = {}, {}
    for confounds in inspection.confounds:
        try:
            tested[confounds.contrast.name] = _tested(inspection, confounds, options)
        except NothingToTest as error:
            untestable[confounds.contrast.name] = concluded("confounded", subject, [str(error)])
    if not tested:
        reason = next(iter(untestable.values())).reasons[0]
        raise InputError(f"Confounded: {reason[0].lower()}{reason[1:]}")
    adjusted = holm({name: each.p for name, each in tested.items()})
    conclusions = {
        name: _corrected(each.conclusion, adjusted[name], len(tested), subject) for name, each in tested.items()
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
        units=len(set(zip(cohort.groups, cohort.strata, strict=True))),
        permutations=options.permutations,
        threshold=options.threshold,
        conclusion=conclusions.get("") or Conclusion.of_pairs(conclusions),
        warnings=inspection.findings,
        bootstrapped=True,
    )


def concluded(finding: Finding, subject: str, reasons: list[str], unchecked: Sequence[str] = ()) -> Conclusion:
    """A finding about connections."""
    meaning = MEANINGS[finding].format(subject)
    return Conclusion(finding=finding, meaning=meaning, reasons=reasons, unchecked=tuple(unchecked))


def _corrected(alone: Conclusion, adjusted_p: float, pairs: int, subject: str) -> Conclusion:
    if alone.finding != "supported" or pairs == 1:
        return alone
    reasons = [*alone.reasons, f"Corrected for the {pairs} pairs of classes (Holm), p = {adjusted_p:.2g}."]
    return concluded("supported" if adjusted_p <= LEVEL else "not shown", subject, reasons, alone.unchecked)


def _tested(inspection: Inspection, confounds: Confounds, options: Options) -> _Tested:
    cohort, design = confounds.cohort, Design.of(confounds)
    tables = {
        atlas: differences_in(cohort, atlas, design, *options)
        for atlas in tracked(cohort.atlases, "Comparing", len(cohort.atlases))
    }
    # Each atlas has two tests over all its connections, and the finding allows for their number.
    best = min(connections[["p_fwe", "p_nbs"]].fillna(1).to_numpy().min() for connections, _ in tables.values())
    overall = min(1.0, 2 * len(tables) * float(best))
    reasons = [_counts(atlas, connections) for atlas, (connections, _) in tables.items()]
    reasons.append(f"Over all these tests, p = {overall:.2g}.")
    finding: Finding = "supported" if overall <= LEVEL else "not shown"
    if 2 * len(tables) * len(inspection.confounds) / (options.permutations + 1) > LEVEL:
        reasons.append(f"{options.permutations} permutations are too few to show anything.")
    if confounds.one_sided:
        finding = "not shown"
        reasons += [
            f"Hardly anyone in one group has a value for {each}, so it cannot be ruled out."
            for each in confounds.one_sided
        ]
    if confounds.fatal:
        finding, reasons = "confounded", confounds.fatal + reasons
    reasons.append(f"Adjusted for: {', '.join(design.held_fixed) or 'nothing, since the table has no confound'}.")
    conclusion = concluded(finding, cohort.target.column, reasons, confounds.unchecked)
    return _Tested(tables, design.held_fixed, overall, conclusion)


def _counts(atlas: str, table: pd.DataFrame) -> str:
    passing = (table[["q", "p_fwe", "p_nbs"]] <= LEVEL).sum()
    return (
        f"In {atlas}, of {table['p'].count():,} connections, {passing['q']:,} pass the false discovery rate, "
        f"{passing['p_fwe']:,} the family-wise test, and {passing['p_nbs']:,} lie in a component that passes the "
        f"network-based statistic, each at {LEVEL}."
    )
