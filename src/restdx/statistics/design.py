"""The design of confounds: how a column of the table becomes the terms of a linear model.

The verdict, `compare` and the models of the confounds all adjust through this, so that they adjust for the same things.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy import stats

from restdx.arrays import Array
from restdx.least_squares import basis_of

Kind: TypeAlias = Literal["names", "amount"] | None  # of a column, where its heading says so

FEW_VALUES = 6  # a number with no more than these has a term for each
MOST_CODES, PEOPLE_FOR_A_CODE = 60, 3
DEGREES, PEOPLE_FOR_A_DEGREE = (2, 4, 8), 15
KNOTS, PEOPLE_FOR_A_CURVE = 101, 60
FEWEST_IN_A_SITE = 10
# These p are generous, since a needless term costs little, and a missing one gives a false finding.
WORTH_A_TERM, WORTH_MORE_BENDS = 0.2, 0.05
CLEARLY_NEEDED = 0.01


@dataclass(frozen=True)
class Coding:
    """How one column becomes terms. With no field set, it is a straight line."""

    texts: list[str] = field(default_factory=list)  # for a column of names: each has an indicator
    codes: list[float] = field(default_factory=list)  # numbers that may be names, and so have one too
    knots: list[float] = field(default_factory=list)  # an amount's quantiles, which give any value its rank
    degree: int = 0  # of the curve in that rank
    by_site: dict[str, "Coding"] = field(default_factory=dict)  # further terms, for these sites' people alone

    def terms(self, column: pd.Series, sites: Array | None = None) -> Array:
        """(people, terms). A value that is missing, or a text that is not known, gives NaN."""
        if self.texts:
            terms = _indicators(column.astype(str).to_numpy(object), self.texts).astype(float)
            terms[~terms.any(axis=1)] = np.nan
            parts = [terms[:, 1:] if len(self.texts) == 2 else terms]
        else:
            values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
            parts = [values[:, None], np.where(np.isnan(values)[:, None], np.nan, _indicators(values, self.codes))]
            if self.degree:
                parts.append(legvander(_ranks(values, self.knots), self.degree)[:, 1:])
        for site, coding in self.by_site.items():
            parts.append(np.where(np.reshape(sites == site, (-1, 1)), coding.terms(column), np.nan))
        return np.hstack(parts)


def _indicators(values: Array, levels: list[str] | list[float]) -> Array:
    return np.asarray(values[:, None] == np.array(levels, values.dtype))


def _ranks(values: Array, knots: list[float]) -> Array:
    """From -1 to 1. Equal values share the mean of their ranks."""
    distinct, first, counts = np.unique(knots, return_index=True, return_counts=True)
    return np.asarray(np.interp(values, distinct, (2 * first + counts - 1) / (len(knots) - 1) - 1))


def standardised(terms: Array) -> Array:
    """Those that vary, as z-scores; a missing value is the mean."""
    terms = terms[:, np.fmax.reduce(terms, initial=-np.inf) > np.fmin.reduce(terms, initial=np.inf)]
    return np.asarray(np.nan_to_num((terms - np.nanmean(terms, axis=0)) / np.nanstd(terms, axis=0)))


def with_constant(*terms: Array) -> Array:
    """The terms side by side, after a column of ones."""
    return np.column_stack([np.ones(len(terms[0])), *terms])


def without(basis: Array, values: Array) -> Array:
    """The values less their projection on an orthonormal basis."""
    return np.asarray(values - basis @ (basis.T @ values))


def residuals(design: Array, values: Array) -> Array:
    """What least squares on the design leaves of the values."""
    return without(basis_of(design), values)


def p_of_adding(design: Array, more: Array, y: Array) -> float:
    """The F test that further terms explain some of what the design leaves; 1 where that cannot be tested."""
    bases = basis_of(design), basis_of(np.column_stack([design, more]))
    before, after = (float(np.sum(np.square(without(basis, y)))) for basis in bases)
    added, spare = bases[1].shape[1] - bases[0].shape[1], len(y) - bases[1].shape[1]
    if added < 1 or spare < 1 or before < 1e-12:
        return 1.0
    return float(stats.f.sf((before - after) / added / (max(after, 1e-12) / spare), added, spare))


def coding_of(column: pd.Series, y: Array, sites: Array, kind: Kind = None) -> tuple[Coding, float]:
    """The terms that a confound needs to follow the target; and the p that it does so differently between sites.

    No scan has a say in any of these choices.
    """
    known = column.notna().to_numpy()
    column, y, sites = column[known], y[known].astype(float), sites[known]
    coding = _coding(column, y, kind)
    pooled = with_constant(standardised(coding.terms(column)))
    # Terms that are not clearly needed would still soak up part of what each site shows.
    left = residuals(pooled, y) if p_of_adding(pooled[:, :1], pooled, y) < CLEARLY_NEEDED else y
    by_site, p_values = {}, {}
    for site in np.unique(sites) if len(set(sites)) > 1 else ():
        here = sites == site
        if here.sum() >= FEWEST_IN_A_SITE and np.ptp(y[here]) and column[here].nunique() > 1:
            by_site[str(site)] = own = _coding(column[here], left[here], kind)
            terms = standardised(own.terms(column[here]))
            # The F test is far too sure where a few people are split exactly.
            p_values[str(site)] = max(
                p_of_adding(np.ones((here.sum(), 1)), terms, left[here]), 2.0 ** -min(here.sum(), 300)
            )
    p = float(stats.chi2.sf(-2 * np.log(list(p_values.values())).sum(), 2 * len(p_values))) if p_values else 1.0
    if p < WORTH_A_TERM:
        coding = replace(coding, by_site={site: own for site, own in by_site.items() if p_values[site] < WORTH_A_TERM})
    return coding, p


def curve_of(column: pd.Series) -> Coding:
    """The fewest bends that an amount is given; a straight line for few people or few values."""
    if column.nunique() <= FEW_VALUES or column.count() < PEOPLE_FOR_A_CURVE:
        return Coding()
    return Coding(knots=_knots(column.dropna().to_numpy(float)), degree=DEGREES[0])


def _knots(values: Array) -> list[float]:
    return list(np.quantile(values, np.linspace(0, 1, KNOTS)).tolist())


def _coding(column: pd.Series, y: Array, kind: Kind) -> Coding:
    if kind == "names" or not pd.api.types.is_numeric_dtype(column):
        # A name that only one person has would only single them out.
        names = column.astype(str)
        return Coding(texts=sorted(set(names[names.duplicated()])) or [str(name) for name in names[:1]])
    values = column.to_numpy(float)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= FEW_VALUES:
        return Coding(codes=distinct[counts > 1].tolist() if len(distinct) > 2 else [])
    # Clinics 1 to 12 cannot be told from years of school, so such a column is given the terms of both.
    may_be_codes = kind != "amount" and len(distinct) <= min(MOST_CODES, len(values) / PEOPLE_FOR_A_CODE)
    coding = Coding(
        codes=distinct[counts > 1].tolist() if may_be_codes else [],
        knots=_knots(values),
        degree=DEGREES[0],
    )
    for degree in (degree for degree in DEGREES[1:] if degree * PEOPLE_FOR_A_DEGREE <= len(values)):
        plain, bent = (standardised(each.terms(column)) for each in (coding, replace(coding, degree=degree)))
        if p_of_adding(with_constant(plain), bent, y) < WORTH_MORE_BENDS:
            coding = replace(coding, degree=degree)
    return coding
