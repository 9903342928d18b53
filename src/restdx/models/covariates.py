"""Columns of the table of people as numbers, imputed and scaled on training people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.roles import FIRST_SCORE, USUAL_CONFOUNDS, is_site_like, kind_of, site_among
from restdx.errors import InputError, first_few, unknown
from restdx.statistics.design import Coding, coding_of, curve_of

MOST_LEVELS = 200


def check_columns(cohort: Cohort, names: Sequence[str]) -> None:
    """The usual columns may be absent. Any other must exist, and must not give the diagnosis away."""
    for name in names:
        if name == cohort.target.column and name in USUAL_CONFOUNDS:
            continue  # It is predicted, so the model is not given it.
        if not cohort.may_grant(name):
            raise InputError(f"{name!r} gives the diagnosis away, so no model may use it. Leave it out.")
        if not cohort.has_column(name) and name not in (*USUAL_CONFOUNDS, FIRST_SCORE):
            raise unknown("covariate", name, filter(cohort.may_grant, cohort.people.columns))


def is_encodable(column: pd.Series) -> bool:
    """Whether a column is a number, or has few enough different texts."""
    numeric = pd.api.types.is_numeric_dtype(column) and not is_site_like(str(column.name))
    return numeric or column.nunique() <= MOST_LEVELS


@dataclass(frozen=True)
class Covariates:
    """Columns as the terms of a model. Missing and unseen values become the mean."""

    codings: dict[str, Coding]  # each column that is used
    mean: Array  # of each term, over the training people
    spread: Array  # its standard deviation there

    @classmethod
    def fit(cls, people: pd.DataFrame, names: Sequence[str], strata: Array) -> "Covariates":
        """A number is one term, and text has one for each level."""
        codings = {}
        for name in usable_columns(people, names, strata):
            numeric = pd.api.types.is_numeric_dtype(people[name]) and not is_site_like(name)
            codings[name] = Coding(texts=[] if numeric else sorted(set(people[name].dropna().astype(str))))
        return cls._scaled(people, codings)

    @classmethod
    def as_confounds(cls, people: pd.DataFrame, names: Sequence[str], strata: Array, y: Array) -> "Covariates":
        """With the terms that the verdict adjusts for: curves, codes, and each site's own if the site is used."""
        usable = usable_columns(people, names, strata)
        sites = _sites(people[usable])
        return cls._scaled(people, {name: coding_of(people[name], y, sites, kind_of(name))[0] for name in usable})

    @classmethod
    def as_curves(cls, people: pd.DataFrame, names: Sequence[str]) -> "Covariates":
        """With a gentle curve for each number, where there are people enough. No target has a say."""
        usable = [name for name in names if name in people and people[name].count() >= len(people) / 2]
        codings = cls.fit(people, usable, np.zeros(len(people))).codings
        curves = {name: curve_of(people[name]) for name, coding in codings.items() if not coding.texts}
        return cls._scaled(people, codings | curves)

    @classmethod
    def _scaled(cls, people: pd.DataFrame, codings: dict[str, Coding]) -> "Covariates":
        terms = _encode(people, codings)
        spread = np.nanstd(terms, axis=0)
        return cls(codings, np.nanmean(terms, axis=0), np.where(spread > 0, spread, 1))

    @property
    def names(self) -> list[str]:
        """The columns that are used."""
        return list(self.codings)

    @property
    def levels(self) -> dict[str, list[str]]:
        """Each of them, with its known texts unless it is a number."""
        return {name: coding.texts for name, coding in self.codings.items()}

    def transform(self, people: pd.DataFrame) -> Array:
        """(people, terms), of mean 0 and spread 1 over the training people."""
        if absent := [name for name in self.codings if name not in people]:
            raise InputError(f"The model was fitted with {first_few(absent)}. Give the same for these people.")
        return np.asarray(np.nan_to_num((_encode(people, self.codings) - self.mean) / self.spread).astype(np.float32))


def usable_columns(people: pd.DataFrame, names: Sequence[str], strata: Array) -> list[str]:
    """All but those that are absent, constant, or known for mostly one class."""
    usable = []
    for name in (name for name in names if name in people and people[name].nunique() > 1):
        # Where mostly one group has a value, having one is the label.
        known = [people[name].notna()[strata == label].mean() for label in np.unique(strata)]
        if min(known) < max(known) / 2:
            continue
        if not is_encodable(people[name]):
            raise InputError(f"Covariate {name!r} has over {MOST_LEVELS} different texts. Leave it out.")
        usable.append(name)
    return usable


def _sites(used: pd.DataFrame) -> Array:
    site = site_among(list(used.columns))
    return used[site].astype(str).to_numpy(str) if site in used else np.full(len(used), "")


def _encode(people: pd.DataFrame, codings: dict[str, Coding]) -> Array:
    terms, sites = [np.empty((len(people), 0))], _sites(people[list(codings)])
    for name, coding in codings.items():
        column = people[name]
        if not coding.texts and len(bad := column[pd.to_numeric(column, errors="coerce").isna() & column.notna()]):
            raise InputError(f"{name} must be a number, not {bad.iloc[0]!r}.")
        terms.append(coding.terms(column, sites))
    return np.hstack(terms)
