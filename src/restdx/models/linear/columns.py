"""What can be told without the scan."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models.base import Model, Observer
from restdx.models.covariates import CONFOUNDS, Covariates, check_columns
from restdx.models.settings import Names


@dataclass(repr=False, eq=False, kw_only=True)
class Columns(Model):
    """Logistic regression on those of `columns` that the table has."""

    columns: Names = CONFOUNDS

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        check_columns(cohort, self.columns)

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self.covariates_ = Covariates.fit(cohort.people, self.columns, y)
        self.details_["columns used"] = ", ".join(self.covariates_.names) or "none"
        self.regression_ = LogisticRegression(max_iter=1000).fit(self._design(cohort), y)

    def _design(self, cohort: Cohort) -> Array:
        # The column of zeros lets a fold with nothing to use fit its base rate.
        return np.column_stack([self.covariates_.transform(cohort.people), np.zeros(len(cohort))])

    def _log_odds(self, cohort: Cohort) -> Array:
        return np.asarray((self._design(cohort) * self.regression_.coef_).sum(axis=1) + self.regression_.intercept_)
