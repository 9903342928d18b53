"""Running tasks on this machine: in this process, or in one process for each core."""

import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import psutil
from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor

from restdx.cohort import Cohort
from restdx.execution.tasks import Fit, Task, run_task

OnProgress: TypeAlias = Callable[[Task, float], None]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ALIGNMENT = 64
_worker: dict[str, Any] = {}


def worker_count(tasks: Sequence[Task], cohort: Cohort, jobs: int | None) -> int:
    """One for each core, or `jobs`; never more than the free memory holds."""
    models = {id(task.model): task.model for task in tasks}.values()
    needed = max(model.memory_needed(cohort) for model in models)
    return max(1, min(jobs or int(cpu_count()), len(tasks), psutil.virtual_memory().available // needed))


def in_this_process(tasks: Sequence[Task], cohort: Cohort, on_progress: OnProgress) -> Iterator[tuple[Task, Fit]]:
    for task in tasks:
        on_progress(task, 0)
        yield task, run_task(task, cohort, partial(on_progress, task))


def in_processes(
    tasks: Sequence[Task], cohort: Cohort, workers: int, scratch: Path, on_progress: OnProgress
) -> Iterator[tuple[Task, Fit]]:
    """Each worker is a pool of one, so that a crash or an out-of-memory kill costs its own fit alone."""
    _share(cohort, scratch)
    (scratch / "progress").write_bytes(bytes(8 * workers))
    shares = np.memmap(scratch / "progress", float, "r+")
    new_pool = partial(ProcessPoolExecutor, 1, initializer=_start, initargs=(scratch, os.getpid()), env=ONE_THREAD)
    pools, idle, waiting = [new_pool() for _ in range(workers)], list(range(workers)), deque(tasks)
    running: dict[Future[Fit], tuple[Task, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                task, slot = waiting.popleft(), idle.pop()
                shares[slot] = 0
                running[pools[slot].submit(_run, task, slot)] = task, slot
            for task, slot in running.values():
                on_progress(task, float(shares[slot]))
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                task, slot = running.pop(future)
                idle.append(slot)
                try:
                    fit = future.result()
                except BrokenProcessPool:
                    fit, pools[slot] = (
                        Fit(error="Its worker was killed, perhaps for memory. Try --jobs 1."),
                        new_pool(),
                    )
                yield task, fit
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _share(cohort: Cohort, scratch: Path) -> None:
    """Write the cohort once, with its arrays laid out so that every worker maps the same pages."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(cohort, 5, buffer_callback=buffers.append)
    sizes = [buffer.raw().nbytes for buffer in buffers]
    with (scratch / "arrays").open("wb") as file:
        for buffer, size in zip(buffers, sizes, strict=True):
            file.write(buffer)
            file.write(bytes(-size % ALIGNMENT))
    (scratch / "cohort").write_bytes(pickle.dumps((outline, sizes)))


def _start(scratch: Path, parent: int) -> None:
    # The parent answers Ctrl-C, and ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # loky would take the mapped features for a leak, and restart the worker with a warning.
    process_executor._USE_PSUTIL = False
    outline, sizes = pickle.loads((scratch / "cohort").read_bytes())
    memory = np.memmap(scratch / "arrays", np.uint8, "c").data
    starts = pairwise(accumulate((size + -size % ALIGNMENT for size in sizes), initial=0))
    buffers = [memory[start : start + size] for (start, _), size in zip(starts, sizes, strict=True)]
    _worker.update(cohort=pickle.loads(outline, buffers=buffers), shares=np.memmap(scratch / "progress", float, "r+"))
    for store in _worker["cohort"].stores.values():
        store.folder = scratch


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.3)
    os._exit(1)


def _run(task: Task, slot: int) -> Fit:
    return run_task(task, _worker["cohort"], partial(_worker["shares"].__setitem__, slot))
