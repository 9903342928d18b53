"""From tasks to their fits: reusing what is saved, and running the rest here or on a cluster."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec

from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.execution import workers
from restdx.execution.clock import Clock
from restdx.execution.fits import Fit
from restdx.execution.folder import RunFolder
from restdx.execution.tasks import Task
from restdx.folders import scratch_folder
from restdx.models.structure import trains_on
from restdx.progress import Bar, say


@dataclass(frozen=True)
class Resources:
    """Where fits run. It changes no result."""

    jobs: int | None = None  # fits at a time on this machine; by default, one for each core
    scheduler: str | None = None  # the address of a dask scheduler to use instead

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}. Give 1 or more, or leave it out to use every core.")
        if self.scheduler and not find_spec("distributed"):
            raise InputError("--scheduler needs dask. In restdx's source folder, run: pip install '.[dask]'.")


def run_tasks(tasks: Sequence[Task], cohort: Cohort, folder: RunFolder, resources: Resources) -> dict[str, Fit]:
    """Each task's fit, by its key. Tasks with one key run once."""
    distinct = {task.key: task for task in tasks}
    fits = {key: fit for key, task in distinct.items() if (fit := folder.saved(task))}
    if not resources.scheduler:
        fits = _of_this_device(fits, distinct)
    waiting = [task for key, task in distinct.items() if key not in fits]
    if fits:
        say(f"Resuming: {len(fits)} of {len(distinct)} fits are already done.")
    if not waiting:
        return fits
    models = {id(task.model): task.model for task in waiting}.values()
    blind = cohort.blind(name for model in models for name in model.tags.covariates)
    with Bar("Fitting") as bar:
        clock = Clock(waiting, bar)
        with closing(_execute(waiting, blind, folder, resources, clock.running)) as results:
            for task, fit in results:
                folder.save(task, fit)
                fits[task.key] = fit
                clock.finished(task, fit.seconds)
                if fit.error:
                    say(f"Failed: {task}. {fit.error}")
    return fits


def _of_this_device(fits: dict[str, Fit], tasks: dict[str, Task]) -> dict[str, Fit]:
    """A CPU and a GPU round differently, so an unfinished model's fits from the other are done again."""
    unfinished = {task.name: task.model for key, task in tasks.items() if key not in fits}
    devices = {name: trains_on(model) for name, model in unfinished.items()}
    stale = {
        key
        for key, fit in fits.items()
        if (here := devices.get(tasks[key].name)) and fit.training and fit.training.device != here
    }
    if stale:
        say(f"{len(stale)} fits were trained on another kind of device, so they are done again.")
    return {key: fit for key, fit in fits.items() if key not in stale}


def _execute(
    tasks: Sequence[Task], cohort: Cohort, folder: RunFolder, resources: Resources, on_progress: workers.OnProgress
) -> Generator[tuple[Task, Fit], None, None]:
    if resources.scheduler:
        from restdx.execution.cluster import on_cluster

        yield from on_cluster(tasks, cohort, resources.scheduler)
        return
    say(f"Running {len(tasks)} fits.")
    if light := [task for task in tasks if task.model.tags.is_light]:
        yield from workers.in_threads(light, cohort, workers.worker_count(light, cohort, resources.jobs))
    tasks = [task for task in tasks if not task.model.tags.is_light]
    if not tasks:
        return
    if (count := workers.worker_count(tasks, cohort, resources.jobs)) == 1:
        yield from workers.in_this_process(tasks, cohort, on_progress)
    else:
        with scratch_folder(folder.path) as scratch:
            yield from workers.in_processes(tasks, cohort, count, scratch, on_progress)
