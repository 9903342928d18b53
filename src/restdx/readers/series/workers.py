"""Reading files side by side, in whatever way starts fastest."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from joblib import cpu_count

from restdx.processes import Workers, may_fork
from restdx.progress import tracked
from restdx.threads import one_thread

File = TypeVar("File")
Result = TypeVar("Result")
MOST_WORKERS, FILES_IN_A_JOB = 8, 32
TEXT_WORTH_FORKING = 30 << 20
TEXT_WORTH_STARTING = 200 << 20


def side_by_side(read: Callable[[File], Result], files: Sequence[File], text: int) -> list[Result]:
    """Each file's result, in order. `text` is how many bytes of it they hold."""
    batches = [files[start : start + FILES_IN_A_JOB] for start in range(0, len(files), FILES_IN_A_JOB)]
    with one_thread():
        return [result for batch in _each(partial(_in_turn, read), batches, text) for result in batch]


def _in_turn(read: Callable[[File], Result], files: Sequence[File]) -> list[Result]:
    return list(map(read, files))


def _each(read: Callable[[File], Result], batches: Sequence[File], text: int) -> list[Result]:
    if (count := min(cpu_count(), MOST_WORKERS, len(batches))) <= 1:
        return list(map(read, tracked(batches, "Reading", len(batches))))
    if text > (TEXT_WORTH_FORKING if may_fork() else TEXT_WORTH_STARTING):
        results = Workers(count, fork=True).map(read, batches)
        # The first result starts the workers, before the bar has a thread of its own.
        return [next(results), *tracked(results, "Reading", len(batches))]
    threads = ThreadPoolExecutor(count)
    try:
        return list(tracked(threads.map(read, batches), "Reading", len(batches)))
    finally:
        threads.shutdown(cancel_futures=True)
