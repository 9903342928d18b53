"""Choosing a model's settings inside the training people."""

from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.metrics import auc
from restdx.errors import InputError
from restdx.evaluation.protocols import stratified_folds
from restdx.models.base import Model, Observer
from restdx.models.settings import validated

MOST_CANDIDATES = 1000


@dataclass(repr=False, eq=False, kw_only=True)
class Search(Model):
    """Tries each combination in `grid` by cross-validation of the people it is fitted on, and refits the best."""

    model: Any
    grid: dict[str, list[Any]]
    folds: Annotated[int, Field(ge=2, le=100)] = 3

    def check(self, cohort: Cohort) -> None:
        super().check(cohort)
        for _, candidate in self._candidates():
            candidate.check(cohort)

    def memory_needed(self, cohort: Cohort) -> int:
        return max(candidate.memory_needed(cohort) for _, candidate in self._candidates())

    def _candidates(self) -> list[tuple[dict[str, Any], Model]]:
        if not 1 <= prod(map(len, self.grid.values())) <= MOST_CANDIDATES:
            raise InputError(f"A search needs 1 to {MOST_CANDIDATES:,} combinations. List each setting's values.")
        kind = type(self.model)
        points = [validated(kind, kind.__name__.lower(), point) for point in ParameterGrid(self.grid)]
        return [(point, clone(self.model).set_params(**point, random_state=self.random_state)) for point in points]

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        count = min(self.folds, int(np.bincount(y).min()))
        folds, candidates = stratified_folds(y, cohort.sites, count, self.random_state), self._candidates()
        merits = []
        for done, (_, candidate) in enumerate(candidates, 1):
            scores = np.empty(len(y))
            for held in (folds == fold for fold in range(count)):
                scores[held] = candidate.fit(cohort[~held], y[~held]).decision_function(cohort[held])
            merits.append(auc(y, scores).value)
            if observer:
                observer(done / (len(candidates) + 1), None)
        self.best_settings_, best = candidates[int(np.argmax(merits))]
        self.best_: Model = best.fit(cohort, y)
        self.history_ = getattr(best, "history_", [])
        self.details_ = best.details_ | {f"chosen {name}": str(value) for name, value in self.best_settings_.items()}

    def _log_odds(self, cohort: Cohort) -> Array:
        return self.best_.decision_function(cohort)
