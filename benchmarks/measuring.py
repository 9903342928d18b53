"""Running work in fresh processes, and printing what it took."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from joblib import cpu_count

CORES = cpu_count()


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def restdx_seconds(*arguments, **options):
    command = [sys.executable, "-m", "restdx", *arguments]
    return seconds(subprocess.run, command, capture_output=True, check=True, **options)


def peak_gigabytes():
    # Linux only. getrusage would count the parent's peak too.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def in_fresh_processes(jobs, at_a_time=CORES, threads=1, environment=()):
    """The result of each (function, *arguments), each in a process of its own."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)))
    os.environ.update(environment)
    try:
        with ProcessPoolExecutor(at_a_time, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            return [future.result() for future in [pool.submit(*job) for job in jobs]]
    finally:
        os.environ.clear()
        os.environ.update(before)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
