"""How long tasks will take, from a short trial of each kind of model on this machine."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
from sklearn.base import clone

from restdx.cohort import Cohort
from restdx.execution.tasks import Task, run_task
from restdx.execution.workers import worker_count
from restdx.models.structure import schedule_of
from restdx.progress import say

TRIAL_PEOPLE = 16  # of each class
# The settings that change the cost of an epoch by much.
COSTLY = ("atlas", "atlases", "windows")


class Pace:
    """Estimates times for some of these tasks."""

    def __init__(self, cohort: Cohort, tasks: Sequence[Task], jobs: int | None) -> None:
        say("Timing a short trial of each model.")
        self.cohort = cohort
        self.workers = worker_count(tasks, cohort, jobs) if tasks else 1
        self.rates: dict[str, float] = {}

    def cost(self, tasks: Sequence[Task]) -> str:
        """Their number and their time, as two columns. Those that are equal run once."""
        distinct = {task.key: task for task in tasks}.values()
        seconds = round(sum(map(self.seconds, distinct)) / self.workers)
        return f"{len(distinct):>6,} fits  {timedelta(seconds=seconds)!s:>18}"

    def seconds(self, task: Task) -> float:
        """About how long a fit takes on one core."""
        settings = task.model.get_params()
        kind = repr((type(task.model), [settings.get(name) for name in COSTLY]))
        if kind not in self.rates:
            self.rates[kind] = self._trial(task)
        return self.rates[kind] * (sum(schedule_of(task.model).values()) or 1) * len(task.labels)

    def _trial(self, task: Task) -> float:
        """Seconds for each person: of a network's second epoch, or of any other model's whole fit."""
        people, short = self.cohort.blind(task.model.tags.covariates), schedule_of(task.model)
        if task.model.tags.is_light:
            # The first fit computes the features, which all the others share.
            return min(run_task(task, people).seconds for _ in range(2)) / len(task.labels)
        strata = self.cohort.target.strata(task.labels)
        few = np.concatenate([np.flatnonzero(strata == label)[:TRIAL_PEOPLE] for label in np.unique(strata)])
        model = clone(task.model).set_params(**{stage: 2 if stage == "epochs" else 0 for stage in short})
        fold = task.fold._replace(train=task.fold.train[few], test=task.fold.test[:1])
        trial = replace(task, model=model, fold=fold, labels=task.labels[few], shuffles=task.shuffles[:, few])
        trial = replace(trial, trace=False, explain=False)
        ticks: list[float] = []
        fit = run_task(trial, people, lambda _: ticks.append(time.perf_counter()))
        return (ticks[1] - ticks[0] if short and len(ticks) > 1 else fit.seconds) / len(few)
