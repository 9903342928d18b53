"""Running tasks on this machine: in this process, or in one process for each core."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeAlias

import cloudpickle
import joblib
import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from restdx.cohort import Cohort
from restdx.execution.tasks import Fit, Task, run_light_task, run_task

OnProgress: TypeAlias = Callable[[Task, float], None]
WORKERS_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Otherwise glibc returns each large tensor to the kernel, and every step faults its pages back in.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # and keeps them in large pages
}


def worker_count(tasks: Sequence[Task], cohort: Cohort, jobs: int | None) -> int:
    """How many fits to run at a time: never more than the free memory holds.

    Args:
        tasks: The fits to run.
        cohort: Their people.
        jobs: What the user asked for; by default, one for each core.
    """
    models = {id(task.model): task.model for task in tasks}.values()
    needed = max(model.memory_needed(cohort) for model in models)
    return max(1, min(jobs or int(joblib.cpu_count()), len(tasks), psutil.virtual_memory().available // needed))


def in_this_process(tasks: Sequence[Task], cohort: Cohort, on_progress: OnProgress) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, in turn.

    Args:
        tasks: The fits to run.
        cohort: Everyone, without their diagnoses.
        on_progress: Given a task and the share of it that is done.
    """
    for task in tasks:
        on_progress(task, 0)
        yield task, run_task(task, cohort, partial(on_progress, task))


def in_threads(tasks: Sequence[Task], cohort: Cohort, count: int) -> Iterator[tuple[Task, Fit]]:
    """Each light task with its fit. They share this process's features, and wait for no worker to start.

    Args:
        tasks: Of light models.
        cohort: Everyone, without their diagnoses.
        count: The number of threads.
    """
    with threadpool_limits(1):
        pool = ThreadPoolExecutor(count)
        try:
            yield from zip(tasks, pool.map(partial(run_light_task, cohort=cohort), tasks), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)


def in_processes(
    tasks: Sequence[Task], cohort: Cohort, count: int, scratch: Path, on_progress: OnProgress
) -> Iterator[tuple[Task, Fit]]:
    """Each task with its fit, as they end. A crash or an out-of-memory kill costs its own fit alone.

    Args:
        tasks: The fits to run.
        cohort: Everyone, without their diagnoses.
        count: The number of workers.
        scratch: A folder for the scans and features, which all workers map.
        on_progress: Given a task and the share of it that is done.
    """
    joblib.dump(cohort, scratch / "cohort")
    waiting, idle = deque(tasks), [_Worker(scratch) for _ in range(count)]
    running: dict[_Worker, Task] = {}
    try:
        while waiting or running:
            while waiting and idle:
                worker = idle.pop()
                running[worker] = waiting.popleft()
                worker.start(running[worker])
            answered = wait([worker.connection for worker in running], 0.5)
            for worker, task in list(running.items()):
                message = worker.message() if worker.connection in answered else None
                if isinstance(message, Fit):
                    del running[worker]
                    idle.append(_Worker(scratch) if worker.connection.closed else worker)
                    yield task, message
                else:
                    on_progress(task, message or 0)
    finally:
        for worker in (*idle, *running):
            worker.end()


class _Worker:
    """A process that runs the tasks that it is sent, and ends when its parent does."""

    def __init__(self, scratch: Path) -> None:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        context = get_context("loky")
        self.connection, theirs = context.Pipe()
        lifeline, self.lifeline = context.Pipe(duplex=False)
        self.process = context.Process(target=_serve, args=(theirs, lifeline, scratch), env=WORKERS_ENVIRONMENT)
        self.process.start()
        theirs.close()
        lifeline.close()

    def start(self, task: Task) -> None:
        # If it has died, `message` says so.
        with suppress(OSError):
            self.connection.send_bytes(cloudpickle.dumps(task))

    def message(self) -> Fit | float:
        """The share of its fit that is done, or the fit."""
        try:
            message: Fit | float = self.connection.recv()
        except (EOFError, OSError):
            self.end()
            return Fit(error="Its worker was killed, perhaps for memory. Try --jobs 1.")
        return message

    def end(self) -> None:
        self.process.terminate()
        self.process.join()
        self.connection.close()
        self.lifeline.close()


def _serve(connection: Connection, lifeline: Connection, scratch: Path) -> None:
    # The parent answers Ctrl-C, and ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    with suppress(EOFError, OSError):
        cohort = joblib.load(scratch / "cohort", mmap_mode="c")
        for store in cohort.stores.values():
            store.folder = scratch
        while True:
            task = cloudpickle.loads(connection.recv_bytes())
            connection.send(run_task(task, cohort, connection.send))


def _end_with_parent(lifeline: Connection) -> None:
    # Nothing is ever sent: the wait ends when the parent's end closes, however the parent died.
    wait([lifeline])
    os._exit(1)
