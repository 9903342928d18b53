"""From models and a protocol to tasks, with every check made before any training."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.digests import cohort_digest, column_digests
from restdx.errors import InputError
from restdx.evaluation.protocols import Protocol, shuffled_labels
from restdx.evaluation.result import Evaluation, ModelFacts, Tested, Variant
from restdx.execution.fits import Fit
from restdx.execution.tasks import Fold, Task
from restdx.files import digest
from restdx.models.base import Model
from restdx.models.fitting import refits_cheaply
from restdx.models.identity import description, version_of
from restdx.models.registry import basis_of, shortened
from restdx.models.wrappers.base import expanded

USUAL_PERMUTATIONS = 199
MOST_PERMUTATIONS = 9999
FEWEST_TRAINED = 10


class Extent(NamedTuple):
    """How much is run of one model."""

    seeds: int
    permutations: int
    sizes: tuple[int, ...] = ()  # of its learning curve

    def covering(self, other: "Extent") -> "Extent":
        """The least that holds both."""
        sizes = tuple(sorted({*self.sizes, *other.sizes}))
        return Extent(max(self.seeds, other.seeds), max(self.permutations, other.permutations), sizes)


@dataclass(frozen=True, eq=False)
class Plan:
    """An evaluation that is ready to run."""

    cohort: Cohort
    protocol: Protocol  # how they are split
    models: Mapping[str, Model]
    tasks: list[Task]  # one for each model, seed and fold
    shuffles: Array  # (permutations, people) the labels of the permutation test
    # For the tasks of models that do not refit cheaply, one more for each permutation.
    refits: Mapping[Task, list[Task]] = field(default_factory=dict)
    smaller: Sequence["Plan"] = ()  # one for each size of the learning curve

    @property
    def all_tasks(self) -> list[Task]:
        """With those of the permutation test and the learning curve."""
        refits = [refit for own in self.refits.values() for refit in own]
        return [*self.tasks, *(task for each in self.smaller for task in each.tasks), *refits]

    def result(
        self, fits: Mapping[str, Fit], baselines: Collection[str] = (), variants: Mapping[str, Variant] | None = None
    ) -> Evaluation:
        """The evaluation, once the tasks have run."""
        facts = {
            name: ModelFacts(
                description(model),
                bool(model.atlases_in(self.cohort)) or model.tags.reads_measures,
                name in baselines,
                shortened(model),
                basis_of(model),
                (variants or {}).get(name),
            )
            for name, model in self.models.items()
        }
        failed = [refit for own in self.refits.values() for refit in own if fits[refit.key].error]
        tested = [
            Tested(
                task.name,
                task.seed,
                task.fold.name,
                task.fold.test,
                replace(fits[task.key], shuffled_scores=np.empty(0)),
                len(task.labels),
            )
            for task in (*self.tasks, *failed)
        ]
        broken = {each.model for each in tested if each.fit.error}
        nulls = {name: self._nulls(name, fits) for name in self.models if name not in broken}
        return Evaluation(
            self.cohort, self.protocol, facts, tested, {n: each for n, each in nulls.items() if len(each)}
        )

    def with_fewer(self, people: int, names: Collection[str]) -> "Plan":
        """The same folds, each trained on a sample of its training people. A smaller sample is part of a larger one."""
        most, strata, folds = min(len(task.fold.train) for task in self.tasks), self.cohort.strata, {}
        if not FEWEST_TRAINED <= people <= most:
            raise InputError(
                f"--sizes has {people}. Give sizes of {FEWEST_TRAINED} to {most}, which every fold trains on."
            )
        for task in (task for task in self.tasks if task.name in names):
            order = np.random.default_rng(int(digest(task.seed, task.fold.name)[:7], 16)).permutation(len(task.labels))
            # Each stratum's people are spread evenly along the order, so that any start of it is balanced.
            places = pd.Series(order).groupby(strata[task.fold.train]).rank(pct=True).to_numpy()
            kept = np.sort(np.argsort(places, kind="stable")[:people])
            folds[task] = task.fold._replace(train=task.fold.train[kept])
        return self.refitted(folds, f"{people} people")

    def refitted(self, folds: Mapping[Task, Fold], purpose: str) -> "Plan":
        """Some of its tasks, each on other people, and without permutations."""
        y, none = self.cohort.labels, self.shuffles[:0]
        tasks = [
            replace(task, fold=fold, labels=y[fold.train], shuffles=none[:, fold.train], purpose=purpose)
            for task, fold in folds.items()
        ]
        return Plan(self.cohort, self.protocol, {task.name: task.model for task in tasks}, tasks, none)

    def _nulls(self, name: str, fits: Mapping[str, Fit]) -> Array:
        tasks = [task for task in self.tasks if task.name == name and (len(task.shuffles) or task in self.refits)]
        if not tasks:
            return np.empty(0)
        scores = np.hstack([self._shuffled_scores(task, fits) for task in tasks])
        labels = self.shuffles[: len(scores), np.concatenate([task.fold.test for task in tasks])]
        return self.cohort.target.headlines(labels, scores)

    def _shuffled_scores(self, task: Task, fits: Mapping[str, Fit]) -> Array:
        if refits := [fits[refit.key] for refit in self.refits.get(task, ())]:
            return np.array([fit.scale.standard(fit.scores) for fit in refits]).round(4)
        return fits[task.key].shuffled_scores


def extent_of(model: Model, cohort: Cohort, protocol: Protocol, permutations: int | None) -> Extent:
    """Its seeds and permutations: those asked for, or else as many as are cheap. The model is checked first."""
    if permutations is not None and not 0 <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"--permutations is {permutations}. Give 0 to {MOST_PERMUTATIONS:,}.")
    model.check(cohort)
    repeats = model.tags.is_light and (model.atlases_in(cohort) or model.tags.reads_measures)
    if permutations is None:
        permutations = USUAL_PERMUTATIONS if refits_cheaply(model) else 0
    return Extent(
        protocol.seeds or (protocol.usual_seeds(len(cohort)) if repeats else 1),
        permutations if model.atlases_in(cohort) else 0,
    )


def plan(
    models: Mapping[str, Model],
    cohort: Cohort,
    protocol: Protocol,
    extents: Mapping[str, Extent] | None = None,
    explain: bool = False,
) -> Plan:
    """Split the cohort, and list the fits. By default there are no permutations and no learning curve."""
    first = protocol.split(cohort, 0)
    extents = extents or {name: extent_of(model, cohort, protocol, 0) for name, model in models.items()}
    splits = [first, *(protocol.split(cohort, seed) for seed in range(1, max(e.seeds for e in extents.values())))]
    labels, scans = cohort.labels, cohort_digest(cohort)
    shuffles = shuffled_labels(cohort, first, max(each.permutations for each in extents.values()))
    versions = {name: version_of(model) for name, model in models.items()}
    data = {
        name: digest(scans, cohort.target.kind, column_digests(cohort, model.tags.covariates))
        for name, model in models.items()
    }
    cheap = {name for name, model in models.items() if refits_cheaply(expanded(model))}
    tasks, refits = [], {}
    for seed, folds in enumerate(splits):
        # Fold by fold, so that every model's pace is known early, and with it the time left.
        for fold in folds:
            for name in (name for name in models if seed < extents[name].seeds):
                y, others = labels[fold.train], shuffles[: 0 if seed else extents[name].permutations, fold.train]
                together = others if name in cheap else others[:0]
                task = Task(name, models[name], versions[name], data[name], seed, fold, y, together, explain=explain)
                tasks.append(task)
                if len(others) > len(together):
                    refits[task] = [
                        replace(task, labels=row, purpose=f"permutation {at}") for at, row in enumerate(others, 1)
                    ]
    whole = Plan(cohort, protocol, models, tasks, shuffles, refits)
    sizes = sorted({size for each in extents.values() for size in each.sizes})
    smaller = [whole.with_fewer(size, [name for name in models if size in extents[name].sizes]) for size in sizes]
    return replace(whole, smaller=smaller)
