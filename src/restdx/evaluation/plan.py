"""From models and a protocol to tasks, with every check made before any training."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.evaluation.protocols import Protocol, shuffled_labels
from restdx.evaluation.result import Evaluation
from restdx.execution.tasks import Fit, Task
from restdx.models.base import Model
from restdx.models.covariates import Covariates
from restdx.models.registry import CONFOUND_MODELS, make_model

USUAL_PERMUTATIONS = 199
MOST_PERMUTATIONS = 9999


@dataclass(frozen=True, eq=False)
class Plan:
    cohort: Cohort
    protocol: Protocol
    models: Mapping[str, Model]
    tasks: list[Task]
    shuffles: Array

    def result(self, fits: Mapping[str, Fit], baselines: Collection[str] = ()) -> Evaluation:
        done = [(task, fits[task.key]) for task in self.tasks]
        return Evaluation(self.cohort, self.protocol, self.models, done, self.shuffles, tuple(baselines))


def plan(
    models: Mapping[str, Model], cohort: Cohort, protocol: Protocol, permutations: int | None = 0, explain: bool = False
) -> Plan:
    """With `permutations=None`, the models whose refits are cheap get the usual number, and the others none."""
    if permutations is not None and not 0 <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"--permutations is {permutations}. Give 0 to {MOST_PERMUTATIONS:,}.")
    splits = [protocol.split(cohort, seed) for seed in range(protocol.seeds)]
    for model in models.values():
        model.check(cohort.blind())
    labels = cohort.labels
    shuffles = shuffled_labels(cohort, splits[0], USUAL_PERMUTATIONS if permutations is None else permutations)
    permuted = {
        name
        for name, model in models.items()
        if name not in CONFOUND_MODELS and (permutations is not None or model.refits_cheaply())
    }
    # Fold by fold, so that every model's pace is known early, and with it the time left.
    tasks = [
        Task(name, model, seed, fold, labels[fold.train], mixed if name in permuted else mixed[:0], explain=explain)
        for seed, folds in enumerate(splits)
        for fold in folds
        for mixed in [np.take(shuffles[: None if seed == 0 else 0], fold.train, axis=1)]
        for name, model in models.items()
    ]
    return Plan(cohort, protocol, models, tasks, shuffles)


def baselines_for(cohort: Cohort) -> dict[str, Model]:
    """`tangent`, and each confound model that has a column to use."""
    candidates = {name: make_model(name) for name in CONFOUND_MODELS}
    return {"tangent": make_model("tangent")} | {
        name: model
        for name, model in candidates.items()
        if Covariates.fit(cohort.people, model.settings()["columns"], cohort.labels).names
    }
