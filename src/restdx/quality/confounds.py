"""How far anything other than the illness tells the two groups apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import comb

from restdx.arrays import Array
from restdx.cohort.cohort import Cohort
from restdx.cohort.roles import CLINICAL_BASELINE, kind_of
from restdx.errors import first_few
from restdx.least_squares import basis_of
from restdx.quality.acquisition import SIGNS_OF_LENGTH, atlases_in_two_orders, scan_facts
from restdx.statistics.design import (
    WORTH_A_TERM,
    Kind,
    coding_of,
    p_of_adding,
    standardised,
    with_constant,
    without,
)
from restdx.targets import Contrast
from restdx.targets.naming import about, by_contrast
from restdx.words import capitalised, number, variable, variables

DIFFERS = 0.05  # p
FIXES_AUC, FIXES_P = 0.9, 1e-4
FEWEST_KNOWN = 3
EXPECTED = {"age": "age", "sex": "sex", "mean_fd": "head motion"}


@dataclass(frozen=True)
class Confound:
    """One thing that may tell the groups apart."""

    name: str  # its column, or what restdx measured
    design: Array  # (people, terms), as many as it needs to follow the target; the last says who lacks it
    plain_design: Array  # the same without curves, or terms for single sites
    known: Array  # who has a value
    patients: str  # their values, in words
    controls: str
    p: float  # of the test that it tells the groups apart; NaN if too few of one group have it
    auc: float  # how well it does so, with each person left out
    p_by_site: float = 1.0  # of the test that, within sites, it does so in ways of their own
    sites: tuple[str, ...] = ()  # those sites

    @property
    def differs_only_within_sites(self) -> bool:
        """Whether the groups look alike in it over all the people."""
        return self.p_by_site < DIFFERS <= self.p

    @property
    def is_curved(self) -> bool:
        """Whether its test has more than a straight line, so that it can be significant with equal means."""
        return not self.sites and self.design.shape[1] > self.plain_design.shape[1]

    def goes_with_the_target(self, level: float) -> bool:
        """Whether it does at this p, over all the people or within sites."""
        return self.p < level or self.p_by_site < level

    @property
    def fixes(self) -> bool:
        """Whether it all but fixes the diagnosis."""
        return self.auc >= FIXES_AUC and self.p < FIXES_P

    def __str__(self) -> str:
        missing = "" if self.known.all() else f" (missing for {np.sum(~self.known)} of {len(self.known)})"
        where = f" within sites ({first_few(self.sites, 3)})" if self.differs_only_within_sites else ""
        return f"{variable(self.name)}{where}{missing}"


class Confounds:
    """One contrast's confounds: those of its table, and what restdx knows of each scan."""

    def __init__(self, cohort: Cohort, facts: pd.DataFrame, in_two_orders: Sequence[str]) -> None:
        self.in_two_orders = in_two_orders  # the atlases whose regions are in another order on each side
        (self.contrast,) = cohort.target.contrasts
        self.cohort, self.y, self.strata = cohort, cohort.labels, cohort.strata
        measured = [_measured(cohort.people[name], kind_of(name), cohort) for name in cohort.confounds]
        measured += [_measured(column, "amount", cohort) for _, column in facts.items()]
        self.each = [each for each in measured if each]

    @property
    def differing(self) -> list[Confound]:
        """Those in which the groups differ."""
        return [each for each in self.each if each.goes_with_the_target(DIFFERS)]

    @property
    def held_fixed(self) -> list[Confound]:
        """Those that a result must add to: all that may differ between the groups, and any clinical baseline."""
        clinical = list(map(self.cohort.name_of, CLINICAL_BASELINE)) if self.cohort.roles.baseline else []
        return [each for each in self.each if each.name in clinical or each.goes_with_the_target(WORTH_A_TERM)]

    @property
    def unchecked(self) -> list[str]:
        """The usual confounds that the table lacks, or has for under half of the people."""
        people = self.cohort.people
        return [said for name, said in EXPECTED.items() if name not in people or people[name].count() < len(people) / 2]

    @property
    def one_sided(self) -> list[Confound]:
        """Those that hardly anyone of one group has, so that they cannot be held fixed."""
        return [each for each in self.each if np.isnan(each.p)]

    @property
    def site_predicts(self) -> bool:
        """Whether the sites differ in their share of patients."""
        return any(each.name == self.cohort.roles.site for each in self.differing)

    @property
    def complete(self) -> Array:
        """Who has a value for every confound that is held fixed."""
        return np.asarray(np.all([np.ones(len(self.y), bool), *(each.known for each in self.held_fixed)], axis=0))

    @cached_property
    def design(self) -> Array:
        """(people, terms): a constant, the confounds that are held fixed, and who lacks each."""
        return with_constant(np.empty((len(self.y), 0)), *(each.design for each in self.held_fixed))

    @cached_property
    def fatal(self) -> list[str]:
        """Why no model's result on these people can be put down to the illness, if that is so."""
        (lower, higher), subject = self.contrast.sides, self.contrast.words.subject
        reasons = [
            f"The regions of {name} seem to be in one order for the {higher} and another for the {lower}. Extract "
            "both groups' series the same way."
            for name in self.in_two_orders
        ]
        reasons += [
            f"{capitalised(str(each))} alone almost determines the {subject}, with AUC {each.auc:.2f} ({higher} "
            f"{each.patients}, {lower} {each.controls})."
            for each in self.each
            if each.fixes
        ]
        if not reasons and self.held_fixed:
            p, together = _tells_apart(self.design, self.y, self.strata, self.contrast)
            if together >= FIXES_AUC and p < FIXES_P:
                names = capitalised(variables(each.name for each in self.held_fixed))
                reasons.append(f"{names} together almost determine the {subject}, with AUC {together:.2f}.")
        if reasons and any(each.name in SIGNS_OF_LENGTH for each in self.differing):
            reasons.append(
                "The matrices' eigenvalues were used as a sign of scan length, but a very strong difference in "
                "connectivity also changes them. To tell the two apart, add a column “frames” with the length of "
                "each scan."
            )
        return reasons

    def table(self) -> pd.DataFrame:
        """One row for each confound."""
        rows = [(each.name, each.patients, each.controls, int(np.sum(~each.known)), each.p) for each in self.each]
        rows += [
            (f"{each.name}, within sites", "", "", int(np.sum(~each.known)), each.p_by_site)
            for each in self.each
            if each.p_by_site < WORTH_A_TERM
        ]
        return pd.DataFrame(rows, columns=["variable", *self.contrast.sides[::-1], "missing", "p"])


def confounds_of(cohort: Cohort, facts: pd.DataFrame | None = None) -> list[Confounds]:
    """Those of each of the target's contrasts, among its own people. `facts` are everyone's `scan_facts`."""
    facts = scan_facts(cohort) if facts is None else facts
    people = {contrast: cohort.for_contrast(contrast) for contrast in cohort.target.contrasts}
    reordered = {contrast: atlases_in_two_orders(its_people) for contrast, its_people in people.items()}
    # Two illnesses of different regions can look like one in two orders. If it is so, any third class is in one of
    # those orders, and differs from the other.
    apart = {(name, frozenset(each.strata_names)) for each, names in reordered.items() for name in names}
    for contrast, names in reordered.items():
        own = contrast.strata_names
        thirds = [name for name in cohort.classes if name not in own]
        reordered[contrast] = [
            name
            for name in names
            if all(any((name, frozenset([side, third])) in apart for side in own) for third in thirds)
        ]
    return [
        Confounds(its_people, facts[contrast.knows(cohort.people)].reset_index(drop=True), reordered[contrast])
        for contrast, its_people in people.items()
    ]


def fatal_reasons(confounds: Sequence[Confounds]) -> list[str]:
    """Why no model's result on some contrast could be put down to the illness."""
    return [about(each.contrast, reason) for each in confounds for reason in each.fatal]


def balance_of(confounds: Sequence[Confounds]) -> pd.DataFrame:
    """One row for each confound of each contrast."""
    if not confounds:
        return pd.DataFrame()
    table = by_contrast({each.contrast.name: each.table() for each in confounds})
    return table[[*table.columns.drop(["missing", "p"]), "missing", "p"]]


def _measured(column: pd.Series, kind: Kind, cohort: Cohort) -> Confound | None:
    """None for a column that is the same for all who have it, or that hardly anyone has."""
    (contrast,), y, strata, known = cohort.target.contrasts, cohort.labels, cohort.strata, column.notna().to_numpy()
    counts = np.bincount(strata[known], minlength=2)
    if column.nunique() < 2 or counts.max() < FEWEST_KNOWN:
        return None
    coding, p_by_site = coding_of(column, y, cohort.sites, kind)
    # Those whose name nobody shares count as having one name between them.
    pooled = replace(coding, by_site={}).terms(column)
    rare = np.isnan(pooled[:, 0]) & known
    design = np.column_stack([standardised(coding.terms(column, cohort.sites)), rare, ~known])
    if not design[:, :-1].std(axis=0).any():
        return None
    p, left_out = np.nan, np.nan
    if known.all() or counts.min() >= FEWEST_KNOWN:
        p, left_out = _tells_apart(with_constant(standardised(pooled), rare)[known], y[known], strata[known], contrast)
    sides = column[known & (strata == 1)], column[known & (strata == 0)]
    higher, lower = (_in_words(side, sides, kind) for side in sides)
    straight = standardised(replace(coding, degree=0, by_site={}).terms(column))
    plain_design = np.column_stack([straight, rare, ~known])
    return Confound(
        str(column.name), design, plain_design, known, higher, lower, p, left_out, p_by_site, tuple(coding.by_site)
    )


def _in_words(values: pd.Series, sides: tuple[pd.Series, pd.Series], kind: Kind) -> str:
    if values.empty:
        return "not known"
    if pd.api.types.is_numeric_dtype(values) and kind != "names":
        return f"{number(values.mean())} (SD {number(values.std() if len(values) > 1 else 0.0, 2)})"
    # The name whose share differs most between the sides; of equals, such as two sexes, the commoner.
    commonest_first = pd.concat(sides).value_counts().index
    first, second = (side.value_counts(normalize=True).reindex(commonest_first).fillna(0) for side in sides)
    shown = (first - second).abs().round(9).idxmax()
    return f"{(values == shown).mean():.0%} {shown}"


def _tells_apart(design: Array, y: Array, strata: Array, contrast: Contrast) -> tuple[float, float]:
    """The p of least squares on these terms, and its leave-one-out AUC for the strata."""
    if (p := p_of_adding(design[:, :1], design[:, 1:], y)) == 1:
        return 1.0, 0.5
    basis = basis_of(design)
    errors, spare_weight = without(basis, y), 1 - np.vecdot(basis, basis)
    left_out = np.where(spare_weight > 1e-6, y - errors / spare_weight.clip(1e-6), y.mean())
    # The F test is far too sure where a few people are split exactly: no p is below one labelling's chance.
    return max(p, float(1 / comb(len(y), strata.sum()))), contrast.separation(strata, left_out.round(6))
