"""The one way that restdx starts other processes. None outlives its parent, and a crash costs one item alone.

loky starts them. Its executor cannot run them: one killed worker fails all its items, and a busy one outlives a
killed parent.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context

Item = TypeVar("Item")
Result = TypeVar("Result")
SECONDS_BETWEEN_LOOKS = 0.25
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Otherwise glibc returns each large tensor to the kernel, and every step faults its pages back in.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # and keeps them in large pages
}
_to_parent: list[Connection] = []  # in a worker, its one connection


class WorkerLost(OSError):
    """A worker was killed before it answered."""


class _Progress(NamedTuple):
    share: float


@dataclass(frozen=True)
class Workers:
    """Some processes, which exist while `run` does."""

    count: int
    fork: bool = False  # start them as copies of this one where that is safe, which saves their imports
    scratch: Path | None = None  # a folder that they delete if their parent is killed
    # Further variables, which the workers take in turn.
    environments: Sequence[Mapping[str, str]] = field(default_factory=lambda: [{}])

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Each item's result, in order. Whatever the work raises is raised here."""
        ready, due = {}, 0
        for at, result in self.run(work, items):
            if isinstance(result, Exception):
                raise result
            ready[at] = result
            while due in ready:
                yield ready.pop(due)
                due += 1

    def run(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        on_progress: Callable[[Item, float], None] = lambda item, share: None,
    ) -> Iterator[tuple[int, Result | Exception]]:
        """Each item's position with its result or its error, as they end."""
        waiting, workers = deque(range(len(items))), []
        running: dict[int, int] = {}  # each busy worker's item
        try:
            for number in range(min(self.count, len(items))):
                workers.append(_Worker(self, number, work))
            while waiting or running:
                for number, worker in enumerate(workers):
                    if waiting and number not in running:
                        if worker.connection.closed:
                            worker = workers[number] = _Worker(self, number, work)
                        running[number] = waiting.popleft()
                        worker.send(items[running[number]])
                answered = wait([workers[number].connection for number in running], 0.5)
                for number, at in list(running.items()):
                    message = workers[number].message() if workers[number].connection in answered else _Progress(0)
                    if isinstance(message, _Progress):
                        on_progress(items[at], message.share)
                    else:
                        del running[number]
                        yield at, message
        finally:
            for worker in workers:
                worker.end()


def may_fork() -> bool:
    """Whether a copy of this process is safe: it would inherit any lock that another thread holds."""
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.current_process().daemon


def report_progress(share: float) -> None:
    """In a worker, tell the parent how far the present item is."""
    for connection in _to_parent:
        connection.send(_Progress(share))


class _Worker:
    def __init__(self, pool: Workers, number: int, work: Callable[[Any], Any]) -> None:
        # Unlike multiprocessing's spawned processes, loky's do not run the user's script again.
        forking = pool.fork and may_fork()
        context = multiprocessing.get_context("fork") if forking else get_context("loky")
        options = {} if forking else {"env": {**ENVIRONMENT, **pool.environments[number % len(pool.environments)]}}
        ours, theirs = context.Pipe()
        self.connection: Connection = ours
        parent = os.getpid(), psutil.Process().create_time()
        arguments = theirs, work if forking else cloudpickle.dumps(work), parent, pool.scratch
        self.process = context.Process(target=_serve, args=arguments, **options)  # type: ignore[arg-type]
        self.process.start()
        theirs.close()

    def send(self, item: Any) -> None:
        with suppress(OSError):  # If it has died, `message` says so.
            self.connection.send_bytes(cloudpickle.dumps(item))

    def message(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.end()
            return WorkerLost("Its worker was killed, perhaps for memory")

    def end(self) -> None:
        # Not terminate: a forked worker has its parent's handler of SIGTERM.
        with suppress(psutil.Error):
            if self.process.is_alive():
                psutil.Process(self.process.pid).kill()
        self.process.join()
        self.connection.close()


def _serve(
    connection: Connection, given: bytes | Callable[[Any], Any], parent: tuple[int, float], scratch: Path | None
) -> None:
    # The parent answers Ctrl-C and a job scheduler's SIGTERM, and ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    watcher = threading.Thread(target=_end_with_parent, args=(*parent, scratch))
    watcher.start()
    _to_parent[:] = [connection]
    try:
        work = cloudpickle.loads(given) if isinstance(given, bytes) else given
        while True:
            packed = connection.recv_bytes()
            try:
                result = work(cloudpickle.loads(packed))
            except Exception as error:
                result = error
            connection.send(result)
    except (EOFError, OSError):
        watcher.join(8 * SECONDS_BETWEEN_LOOKS)
    finally:
        os._exit(1)


def _end_with_parent(pid: int, started: float, scratch: Path | None) -> None:
    """By asking, which works on every system. A pipe's end does not close on all when its process dies."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        # Another process may since have been given the same number.
        while (
            abs(parent.create_time() - started) < 2 and parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE
        ):
            time.sleep(SECONDS_BETWEEN_LOOKS)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
