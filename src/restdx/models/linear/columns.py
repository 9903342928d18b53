"""What can be told without the scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from restdx.arrays import Array, PerContrast
from restdx.cohort import Cohort
from restdx.cohort.roles import USUAL_CONFOUNDS
from restdx.models.base import Observer, Tags
from restdx.models.covariates import Covariates
from restdx.models.linear.ridge import weighted_sums
from restdx.models.mixins import EncodesColumns
from restdx.models.settings import Names
from restdx.statistics.calibration import Scale
from restdx.targets import ALL_KINDS
from restdx.words import variables


@dataclass(repr=False, eq=False, kw_only=True)
class Columns(EncodesColumns):
    """Logistic regression on columns of the table.

    Args:
        columns: Which. Of the usual confounds, those that the table lacks are passed over.
    """

    columns: Names = USUAL_CONFOUNDS

    learned: ClassVar[Mapping[str, Any]] = {"covariates_": Covariates, "weights_": Array, "intercept_": PerContrast}

    @property
    def tags(self) -> Tags:
        return Tags(ALL_KINDS, covariates=self.columns, is_light=True)

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return []

    def columns_used(self) -> dict[str, list[str]]:
        return self.covariates_.levels

    def describe(self) -> list[str]:
        return [f"{self.target_.words.regression} on {variables(self.covariates_.names) or 'no column'}"]

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self.covariates_ = Covariates.as_confounds(cohort.people, self.columns, cohort.target.strata(y), y)
        self.details_["columns used"] = variables(self.covariates_.names) or "none"
        regression = cohort.target.plain_regression().fit(self._design(cohort), y)
        self.weights_: Array = cohort.target.from_outputs(regression.coef_.T)
        self.intercept_: PerContrast = cohort.target.from_outputs(np.reshape(regression.intercept_, (1, -1)))[0]
        self.scale_ = Scale.of(self._log_odds(cohort))

    def _design(self, cohort: Cohort) -> Array:
        # The column of zeros lets a fold with nothing to use fit its base rate.
        return np.column_stack([self.covariates_.transform(cohort.people), np.zeros(len(cohort))])

    def _log_odds(self, cohort: Cohort) -> Array:
        return np.asarray(weighted_sums(self._design(cohort), self.weights_) + self.intercept_)
