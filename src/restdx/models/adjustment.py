"""Optional removal of site and confounds from a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.features.harmonisation import ComBat, confound_slopes
from restdx.models.base import MultiAtlas, Tags
from restdx.models.covariates import Covariates
from restdx.models.mixins import EncodesColumns
from restdx.models.settings import Names
from restdx.words import variables

SMALLEST_SHARE = 0.1


@dataclass(frozen=True)
class Adjustment:
    """ComBat, then confound regression, as fitted on training people."""

    combat: ComBat | None  # each site's shift and scale, if sites are removed
    confounds: Covariates  # the encoding of the columns that are regressed out
    slopes: Array  # (encoded columns, features)

    @classmethod
    def fit(cls, features: Array, cohort: Cohort, y: Array, combat: bool, regress: Sequence[str]) -> "Adjustment":
        """Learn what to remove. `features` is (people, features)."""
        sites, y = None, cohort.target.strata(y)
        if combat:
            # Where nearly everyone is of one class, the site's mean is the illness, and removing it removes that.
            counts = pd.crosstab(cohort.sites, y)
            outside_the_largest = (counts.sum(axis=1) - counts.max(axis=1)) / counts.sum(axis=1)
            mixed = outside_the_largest[cohort.sites].to_numpy() >= SMALLEST_SHARE
            mixed = mixed if mixed.any() else np.arange(len(y)) == 0
            sites = ComBat.fit(features[mixed], cohort.sites[mixed])
        confounds = Covariates.fit(cohort.people, regress, y)
        if sites and confounds.names:
            features = sites.transform(features, cohort.sites)
        return cls(sites, confounds, confound_slopes(features, confounds.transform(cohort.people)))

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that it reads, each with its known texts unless it is a number."""
        return self.confounds.levels | ({"site": self.combat.sites} if self.combat and self.combat.sites else {})

    def describe(self) -> list[str]:
        """What was really removed, for a methods paragraph."""
        phrases = []
        if self.combat and len(self.combat.sites) > 1:
            phrases.append(
                f"{len(self.combat.sites)} sites with both classes harmonised by ComBat (Johnson et al. 2007)"
            )
        if self.confounds.names:
            phrases.append(f"{variables(self.confounds.names)} regressed out")
        return phrases

    def apply(self, features: Array, cohort: Cohort) -> Array:
        """The features without site and confounds. `features` is (people, features)."""
        if self.combat and self.combat.sites:
            features = self.combat.transform(features, cohort.sites)
        if self.confounds.names:
            features = features - self.confounds.transform(cohort.people) @ self.slopes
        return features


def columns_to_remove(combat: bool, regress: Sequence[str]) -> tuple[str, ...]:
    """The columns that an adjustment must be granted."""
    return (*regress, "site") if combat else tuple(regress)


def require_columns(cohort: Cohort, names: Sequence[str]) -> None:
    """Refuse to remove what the table does not have."""
    for name in names:
        if not cohort.has_column(name):
            raise InputError(f"Removing {name} needs a {name!r} column, and the table has none. Add one.")


@dataclass(repr=False, eq=False, kw_only=True)
class Adjustable(MultiAtlas, EncodesColumns):
    """A model of one feature vector a person, from which site and other columns can be removed.

    Args:
        combat: Remove differences between sites, by ComBat.
        regress: Columns to regress out.
    """

    combat: bool = False
    regress: Names = ()

    @property
    def tags(self) -> Tags:
        tags = super().tags
        return replace(tags, covariates=(*tags.covariates, *columns_to_remove(self.combat, self.regress)))

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        require_columns(cohort, columns_to_remove(self.combat, self.regress))

    def _adjustment(self, features: Array, cohort: Cohort, y: Array) -> Adjustment:
        return Adjustment.fit(features, cohort, y, self.combat, self.regress)
