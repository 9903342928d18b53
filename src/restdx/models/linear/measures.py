"""A linear model of the cohort's tables of measures, such as cortical thickness."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from restdx.arrays import Array, PerContrast
from restdx.cohort import Cohort
from restdx.errors import InputError, first_few
from restdx.models.base import Observer, Tags
from restdx.models.linear import ridge
from restdx.models.linear.kernels import OfFeatures, equal_say
from restdx.models.mixins import ScoresHeldOut, StandardisesMeasures
from restdx.models.settings import Penalties
from restdx.statistics.calibration import Scale
from restdx.targets import ALL_KINDS

FARTHEST = 5.0  # standard deviations; a failed segmentation must not decide a score


@dataclass(repr=False, eq=False, kw_only=True)
class Measures(ScoresHeldOut, StandardisesMeasures):
    """Ridge regression on the tables of measures. A missing value is the training people's mean.

    Args:
        penalty: The ridge's, where 1 is one person's squared length. They are averaged by leave-one-out likelihood.
    """

    penalty: Penalties = (0.03, 0.3, 3.0)

    learned: ClassVar[Mapping[str, Any]] = {
        "names_": list[str],
        "mean_": Array,
        "spread_": Array,
        "weights_": Array,
        "intercept_": PerContrast,
    }

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        if not cohort.measures:
            raise InputError("The model needs a table of measures. Give it with --measures FILE.")

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return []

    @property
    def tags(self) -> Tags:
        return Tags(ALL_KINDS, reads_measures=True, is_light=True)

    def describe(self) -> list[str]:
        return [f"ridge regression on {len(self.names_)} standardised measures"]

    def _fit_held_out(self, cohort: Cohort, y: Array, observer: Observer | None) -> Array:
        table = _joined(cohort)
        self.names_ = list(table.columns)
        self.mean_, self.spread_ = table.mean().fillna(0).to_numpy(), table.std().fillna(0).to_numpy()
        vectors = self._standard(cohort)
        middle = vectors.mean(axis=0)
        vectors -= middle
        scale = equal_say(np.vecdot(vectors, vectors), 1)
        candidates = ridge.solve(
            OfFeatures([vectors], [scale]), cohort.target.as_columns(y), self.penalty, cohort.groups
        )
        blend = ridge.blend([candidates], y[:, None], cohort.target)
        self.weights_ = cohort.target.as_scores(scale * vectors.T @ blend.duals[0])
        self.intercept_: PerContrast = cohort.target.as_scores(blend.intercept) - middle @ self.weights_
        self.scale_ = Scale.of(blend.held_out)
        return blend.held_out

    def _standard(self, cohort: Cohort) -> Array:
        return np.asarray(np.nan_to_num(self.standard_measures(cohort)).clip(-FARTHEST, FARTHEST), order="C")

    def standard_measures(self, cohort: Cohort) -> Array:
        table = _joined(cohort)
        if absent := [name for name in self.names_ if name not in table]:
            raise InputError(f"The model needs the measures {first_few(absent)}. Give them with --measures FILE.")
        scores = (table[self.names_].to_numpy(float) - self.mean_) / np.where(self.spread_ > 0, self.spread_, np.inf)
        return np.asarray(scores)

    def _log_odds(self, cohort: Cohort) -> Array:
        return np.asarray(ridge.weighted_sums(self._standard(cohort), self.weights_) + self.intercept_)


def _joined(cohort: Cohort) -> pd.DataFrame:
    tables = [table.rename(columns=f"{name}: {{}}".format) for name, table in cohort.measures.items()]
    return pd.concat(tables, axis=1) if tables else pd.DataFrame()
