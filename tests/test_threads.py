"""Sharing work among threads."""

import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

from restdx import threads


def test_a_pools_thread_never_searches_for_libraries_which_deadlocks_beside_an_import(monkeypatch):
    found = threads._known_libraries()
    monkeypatch.setitem(sys.modules, "imported_meanwhile", ModuleType("imported_meanwhile"))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(threads._known_libraries).result() is found
    assert threads._known_libraries() is not found
