"""Keeping the numerical libraries to one thread, so that a result has the same bits wherever it is computed."""

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_last_found: list[ThreadpoolController] = []


def one_thread(user_api: str | None = None) -> Any:
    """A context in which they use one; with "blas", only those of linear algebra."""
    return _known_libraries().limit(limits=1, user_api=user_api)


def _known_libraries() -> ThreadpoolController:
    """A pool's threads take those that its starter found: a search deadlocks while another thread loads a library."""
    if not (_last_found and threading.current_thread().name.startswith("ThreadPoolExecutor")):
        _last_found[:] = [_libraries(len(sys.modules))]
    return _last_found[0]


@lru_cache(maxsize=1)
def _libraries(imported_modules: int) -> ThreadpoolController:
    """Finding them takes longer than scoring a person, so it is done again only after an import."""
    return ThreadpoolController()


def shared_out(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Each item's result. Small matrices gain nothing from BLAS's threads, so those each take other items."""
    with one_thread("blas") as limits:
        if (count := limits.get_original_num_threads()["blas"] or 1) == 1:
            return list(map(work, items))
        threads = ThreadPoolExecutor(count)
        try:
            return list(threads.map(work, items))
        finally:
            threads.shutdown(cancel_futures=True)


def blas_kernels() -> list[str]:
    """The kinds of processor that the linear algebra is tuned for here. Each rounds in its own way."""
    return sorted({str(each.get("architecture")) for each in _known_libraries().select(user_api="blas").info()})
