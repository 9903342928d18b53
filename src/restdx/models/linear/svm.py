"""A support vector machine and a random forest, on the upper triangle of Pearson connectivity."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.features.connectivity import pearson_edges
from restdx.models.adjustment import Adjustable
from restdx.models.base import Observer
from restdx.models.calibration import Calibration
from restdx.models.linear.ridge import random_shards
from restdx.models.settings import Count, Positive


@dataclass(repr=False, eq=False, kw_only=True)
class EdgeModel(Adjustable):
    def _edges(self, cohort: Cohort) -> Array:
        return np.hstack([cohort.features(pearson_edges, atlas)[:] for atlas in self.regions_])

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        edges = self._edges(cohort)
        self.adjustment_ = self._adjustment(edges, cohort, y)
        self.calibration_ = Calibration.fit(self._fit_edges(self.adjustment_.apply(edges, cohort), y), y)

    def _log_odds(self, cohort: Cohort) -> Array:
        return self.calibration_(self._scores(self.adjustment_.apply(self._edges(cohort), cohort)))

    def _fit_edges(self, edges: Array, y: Array) -> Array:
        """Fit, and return each person's score from a fit without them."""
        raise NotImplementedError

    def _scores(self, edges: Array) -> Array:
        raise NotImplementedError


@dataclass(repr=False, eq=False, kw_only=True)
class SVM(EdgeModel):
    c: Positive = 1.0

    def _fit_edges(self, edges: Array, y: Array) -> Array:
        self.mean_ = edges.mean(axis=0)
        centred, shards = edges - self.mean_, random_shards(len(y))
        # As with the ridge, a large cohort gets the mean of its shards' machines.
        fits = [self._fit_shard(centred[shard], y[shard], self.c * len(shards)) for shard in shards]
        weights, intercepts, held_out = zip(*fits, strict=True)
        self.weights_, self.intercept_ = np.mean(weights, axis=0), float(np.mean(intercepts))
        scores = centred @ np.array(weights, np.float32).T + np.array(intercepts)
        for at, shard in enumerate(shards):
            scores[shard, at] = held_out[at]
        return np.asarray(scores.mean(axis=1))

    def _fit_shard(self, centred: Array, y: Array, c: float) -> tuple[Array, float, Array]:
        """The weights, the intercept and cross-validated scores."""
        gram = (centred @ centred.T).astype(float)
        # Scaled so that `c` means the same for any number of regions.
        scale = len(y) / (np.trace(gram) + 1e-12)
        gram *= scale
        machine = SVC(C=c, kernel="precomputed").fit(gram, y)
        folds = StratifiedKFold(min(5, int(np.bincount(y).min())), shuffle=True, random_state=self.random_state)
        held_out = cross_val_predict(machine, gram, y, cv=folds, method="decision_function")
        return scale * machine.dual_coef_[0] @ centred[machine.support_], float(machine.intercept_[0]), held_out

    def _scores(self, edges: Array) -> Array:
        return np.asarray(np.array([np.sum((row - self.mean_) * self.weights_) for row in edges]) + self.intercept_)


@dataclass(repr=False, eq=False, kw_only=True)
class Forest(EdgeModel):
    trees: Count = 300

    def _fit_edges(self, edges: Array, y: Array) -> Array:
        self.forest_ = RandomForestClassifier(self.trees, oob_score=True, random_state=self.random_state).fit(edges, y)
        return np.asarray(np.nan_to_num(self.forest_.oob_decision_function_[:, 1], nan=y.mean()))

    def _scores(self, edges: Array) -> Array:
        return np.asarray(self.forest_.predict_proba(edges)[:, 1])
