"""Optional removal of site and confounds from a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.features.harmonisation import ComBat, confound_slopes
from restdx.models.base import MultiAtlas
from restdx.models.covariates import Covariates, check_columns
from restdx.models.settings import Names


@dataclass(frozen=True)
class Adjustment:
    """ComBat, then confound regression, as fitted on training people."""

    combat: ComBat | None
    confounds: Covariates
    slopes: Array

    @classmethod
    def fit(cls, features: Array, cohort: Cohort, y: Array, combat: bool, regress: Sequence[str]) -> "Adjustment":
        sites = ComBat.fit(features, cohort.sites) if combat else None
        confounds = Covariates.fit(cohort.people, regress, y)
        if sites and confounds.names:
            features = sites.transform(features, cohort.sites)
        return cls(sites, confounds, confound_slopes(features, confounds.transform(cohort.people)))

    @property
    def columns(self) -> dict[str, list[str]]:
        return self.confounds.levels | ({"site": self.combat.sites} if self.combat else {})

    def apply(self, features: Array, cohort: Cohort) -> Array:
        if self.combat:
            features = self.combat.transform(features, cohort.sites)
        if self.confounds.names:
            features = features - self.confounds.transform(cohort.people) @ self.slopes
        return features


@dataclass(repr=False, eq=False, kw_only=True)
class Adjustable(MultiAtlas):
    """A model of one feature vector a person, from which site (`combat`) and columns (`regress`) can go."""

    combat: bool = False
    regress: Names = ()

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        check_columns(cohort, self.regress)
        for name in (*self.regress, *["site"] * self.combat):
            if name not in cohort.people:
                raise InputError(f"Removing {name} needs a {name!r} column, and the table has none. Add one.")

    def _adjustment(self, features: Array, cohort: Cohort, y: Array) -> Adjustment:
        return Adjustment.fit(features, cohort, y, self.combat, self.regress)
