"""The result of an evaluation: out-of-fold predictions, and the tables that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.metrics import METRICS, Metric, auc, average, within_site_auc
from restdx.evaluation import statistics
from restdx.evaluation.protocols import Protocol
from restdx.evaluation.statistics import Interval
from restdx.execution.tasks import Fit, Task
from restdx.models.base import Model


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model with a failed fit is in `failures` and in no table: part of the folds is no result."""

    cohort: Cohort
    protocol: Protocol
    models: Mapping[str, Model]
    fits: Sequence[tuple[Task, Fit]]
    shuffles: Array | None = None  # (permutations, people): the labels of the permutation test
    baselines: tuple[str, ...] = ()  # the models that were added for comparison

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.models)} on {len(self.tested)} people>"

    @property
    def failures(self) -> list[str]:
        return [f"{task}: {fit.error}" for task, fit in self.fits if fit.error]

    @cached_property
    def names(self) -> list[str]:
        failed = {task.name for task, fit in self.fits if fit.error}
        return [name for name in self.models if name not in failed]

    @cached_property
    def folds(self) -> int:
        return len({task.fold.name for task, _ in self.fits})

    @cached_property
    def _rows(self) -> Array:
        return np.unique(np.concatenate([task.fold.test for task, _ in self.fits]))

    @cached_property
    def tested(self) -> Cohort:
        """The people who have a prediction: everyone, unless this is a transfer."""
        return self.cohort[self._rows]

    def fits_of(self, name: str) -> list[tuple[Task, Fit]]:
        return [(task, fit) for task, fit in self.fits if task.name == name]

    @cached_property
    def probabilities(self) -> dict[str, Array]:
        """For each model, (seeds, tested people)."""
        tables = {name: np.zeros((self.protocol.seeds, len(self.cohort))) for name in self.names}
        for task, fit in self.fits:
            if task.name in tables:
                tables[task.name][task.seed, task.fold.test] = expit(fit.scores)
        return {name: table[:, self._rows] for name, table in tables.items()}

    @cached_property
    def predictions(self) -> pd.DataFrame:
        ids, labels = self.cohort.ids, self.cohort.labels
        rows = [
            (ids[person], name, task.seed, task.fold.name, labels[person], probability)
            for name in self.names
            for task, fit in self.fits_of(name)
            for person, probability in zip(task.fold.test, expit(fit.scores), strict=True)
        ]
        return pd.DataFrame(rows, columns=["participant_id", "model", "seed", "fold", "label", "probability"])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each model and seed, over that seed's pooled predictions."""
        y = self.tested.labels
        return pd.DataFrame([
            {"model": name, "seed": seed, "people": len(y)}
            | {label: metric(y, p).value for label, metric in self._all_metrics.items()}
            | {"brier": np.mean((p - y) ** 2), "calibration_slope": statistics.calibration_slope(y, p)}
            for name, table in self.probabilities.items()
            for seed, p in enumerate(table)
        ])  # fmt: skip

    @cached_property
    def _all_metrics(self) -> dict[str, Metric]:
        sites = self.tested.sites
        return METRICS | ({"within_site_auc": partial(within_site_auc, sites=sites)} if len(set(sites)) > 1 else {})

    def interval(self, name: str, metric: str = "auc", among: Array | slice = slice(None)) -> Interval:
        """A metric's mean over seeds with its 95% interval, for all tested people or some."""
        y, by_seed = self.tested.labels[among], self.probabilities[name][:, among]
        return statistics.metric_interval(self._all_metrics[metric], y, by_seed, self.folds)

    def difference(self, first: str, second: str) -> tuple[Interval, float]:
        """The first's AUC less the second's, paired by person, and its p."""
        a, b = (average([auc(self.tested.labels, p) for p in self.probabilities[name]]) for name in (first, second))
        return statistics.difference_interval(a - b, statistics.inflation(self.folds))

    @cached_property
    def _confounds(self) -> tuple[Array, list[str]]:
        return statistics.confound_design(self.tested.people, self.tested.labels)

    @property
    def confounds(self) -> list[str]:
        return self._confounds[1]

    def beyond_confounds(self, name: str) -> Interval:
        """The partial correlation of a model's score with the diagnosis, given the confounds."""
        scores, inflate = self.probabilities[name].mean(axis=0), statistics.inflation(self.folds)
        return statistics.partial_correlation(self.tested.labels, scores, self._confounds[0], inflate)

    @cached_property
    def permutation_p(self) -> dict[str, float]:
        """For each model that was refitted to shuffled labels, on the first seed's folds."""
        result = {}
        for name in self.names:
            permuted = [(task, fit) for task, fit in self.fits_of(name) if fit.shuffled_scores]
            if permuted and self.shuffles is not None:
                scores = np.zeros(self.shuffles.shape)
                for task, fit in permuted:
                    scores[:, task.fold.test] = fit.shuffled_scores
                observed = auc(self.tested.labels, self.probabilities[name][0]).value
                result[name] = statistics.permutation_p(observed, self.shuffles[:, self._rows], scores[:, self._rows])
        return result

    def summary(self) -> pd.DataFrame:
        """One row a model: each metric's mean over seeds, the AUC's 95% interval, and the permutation p."""
        if not self.names:
            return pd.DataFrame()
        table = self.metrics.drop(columns=["seed", "people"]).groupby("model", sort=False).mean()
        intervals = [self.interval(name) for name in self.names]
        table.insert(1, "auc_low", [each.low for each in intervals])
        table.insert(2, "auc_high", [each.high for each in intervals])
        return table.assign(permutation_p=[self.permutation_p.get(name, np.nan) for name in self.names])

    def comparisons(self) -> pd.DataFrame:
        """Paired differences in AUC, for each pair that has a model that was asked for."""
        pairs = [pair for pair in combinations(self.names, 2) if pair[0] not in self.baselines]
        rows = [(*pair, *interval, p) for pair in pairs for interval, p in [self.difference(*pair)]]
        return pd.DataFrame(rows, columns=["model", "against", "auc_difference", "low", "high", "p"])
