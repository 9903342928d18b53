"""Reading batches of files side by side, in whatever way starts fastest."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from restdx.progress import tracked

Batch = TypeVar("Batch")
Result = TypeVar("Result")
MOST_WORKERS = 8
TEXT_WORTH_FORKING = 30 << 20
TEXT_WORTH_STARTING = 200 << 20


def side_by_side(read: Callable[[Batch], Result], batches: Sequence[Batch], text: int) -> list[Result]:
    """Each batch's result, in order.

    Args:
        read: Reads one batch. It must be picklable.
        batches: The work.
        text: How many bytes of it are text. Parsing text holds the interpreter's lock; reading arrays mostly does not.
    """
    workers = min(cpu_count(), MOST_WORKERS)
    with threadpool_limits(1):
        if text > TEXT_WORTH_FORKING and workers > 1 and _may_fork():
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
            try:
                return list(tracked(pool.map(read, batches), "Reading", len(batches)))
            finally:
                pool.shutdown(cancel_futures=True)
        with parallel_config("loky" if text > TEXT_WORTH_STARTING else "threading"):
            jobs = Parallel(workers, return_as="generator")(delayed(read)(batch) for batch in batches)
            return list(tracked(jobs, "Reading", len(batches)))


def _may_fork() -> bool:
    """A fork saves seconds of imports, but would inherit any lock that another thread holds."""
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.current_process().daemon
