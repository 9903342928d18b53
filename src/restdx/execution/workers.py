"""Running tasks on this machine: in this process, or in one process for each core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias, cast

import joblib

from restdx.cohort import Cohort
from restdx.execution.fits import Fit
from restdx.execution.machine import free_memory, one_for_each_gpu
from restdx.execution.tasks import Task, run_light_task, run_task
from restdx.models.structure import memory_needed, trains_on
from restdx.processes import Workers, report_progress
from restdx.threads import one_thread

OnProgress: TypeAlias = Callable[[Task, float], None]


def worker_count(tasks: Sequence[Task], cohort: Cohort, jobs: int | None) -> int:
    """How many fits to run at a time: never more than the free memory holds."""
    models = {id(task.model): task.model for task in tasks}.values()
    needed = max(memory_needed(model, cohort) for model in models)
    return max(1, min(jobs or int(joblib.cpu_count()), len(tasks), free_memory() // needed))


def in_this_process(tasks: Sequence[Task], cohort: Cohort, on_progress: OnProgress) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, in turn."""
    for task in tasks:
        on_progress(task, 0)
        yield task, run_task(task, cohort, partial(on_progress, task))


def in_threads(tasks: Sequence[Task], cohort: Cohort, count: int) -> Iterator[tuple[Task, Fit]]:
    """Each light task with its fit. They share this process's features, and wait for no worker to start."""
    with one_thread():
        pool = ThreadPoolExecutor(count)
        try:
            yield from zip(tasks, pool.map(partial(run_light_task, cohort=cohort), tasks), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)


def in_processes(
    tasks: Sequence[Task], cohort: Cohort, count: int, scratch: Path, on_progress: OnProgress
) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, as they end. A crash or an out-of-memory kill costs its own fit alone."""
    joblib.dump((cohort, {name: store.cache for name, store in cohort.stores.items()}), scratch / "cohort")
    on_gpu = any(trains_on(task.model) == "cuda" for task in tasks)
    workers = Workers(count, scratch=scratch, environments=one_for_each_gpu() if on_gpu else [{}])
    for at, fit in workers.run(partial(_run_in_worker, scratch), tasks, on_progress):
        yield tasks[at], fit if isinstance(fit, Fit) else Fit(error=f"{fit}. Try --jobs 1.")
    for store in cohort.stores.values():
        store.take_over(scratch)


def _run_in_worker(scratch: Path, task: Task) -> Fit:
    return run_task(task, _mapped_cohort(scratch), report_progress)


@cache
def _mapped_cohort(scratch: Path) -> Cohort:
    cohort, caches = joblib.load(scratch / "cohort", mmap_mode="c")
    for name, store in cohort.stores.items():
        store.folder, store.cache = scratch, caches[name]
    return cast(Cohort, cohort)
