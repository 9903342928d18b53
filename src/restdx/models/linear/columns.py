"""What can be told without the scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from restdx.arrays import Array
from restdx.cohort import Cohort, Continuous
from restdx.cohort.roles import USUAL_CONFOUNDS
from restdx.models.base import Model, Observer
from restdx.models.covariates import Covariates
from restdx.models.settings import Names


@dataclass(repr=False, eq=False, kw_only=True)
class Columns(Model):
    """Logistic regression on columns of the table.

    Args:
        columns: Which. Of the usual confounds, those that the table lacks are passed over.
    """

    columns: Names = USUAL_CONFOUNDS

    learned: ClassVar[Mapping[str, Any]] = {"covariates_": Covariates, "weights_": Array, "intercept_": float}

    def granted(self) -> tuple[str, ...]:
        return self.columns

    def predicts_numbers(self) -> bool:
        return True

    def is_light(self) -> bool:
        return True

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return []

    def columns_used(self) -> dict[str, list[str]]:
        return self.covariates_.levels

    def describe(self) -> list[str]:
        kind = "logistic" if len(self.classes_) else "linear"
        return [f"{kind} regression on {', '.join(self.covariates_.names) or 'no column'}"]

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self.covariates_ = Covariates.fit(cohort.people, self.columns, cohort.target.strata(y))
        self.details_["columns used"] = ", ".join(self.covariates_.names) or "none"
        regression = Ridge() if isinstance(cohort.target, Continuous) else LogisticRegression(max_iter=1000)
        regression.fit(self._design(cohort), y)
        self.weights_, self.intercept_ = np.ravel(regression.coef_), float(np.ravel(regression.intercept_)[0])
        self._scale_by(self._log_odds(cohort))

    def _design(self, cohort: Cohort) -> Array:
        # The column of zeros lets a fold with nothing to use fit its base rate.
        return np.column_stack([self.covariates_.transform(cohort.people), np.zeros(len(cohort))])

    def _log_odds(self, cohort: Cohort) -> Array:
        return np.asarray((self._design(cohort) * self.weights_).sum(axis=1) + self.intercept_)
