"""Fits on dask."""

import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import torch
from distributed import Client, LocalCluster
from distributed.core import Status
from helpers import plug_in, quick, run, small_cohort

from restdx import InputError
from restdx.execution import cluster
from restdx.execution.fits import Fit


def test_a_client_without_a_gpu_sends_its_fits_to_the_cluster(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(cluster, "on_cluster", lambda tasks, *_: ((task, Fit(error="arrived")) for task in tasks))
    model = quick("gae", device="cuda")
    assert "arrived" in run(model, small_cohort(), scheduler="tcp://127.0.0.1:1").failures[0]
    with pytest.raises(InputError, match=r"(?i)cuda"):
        run(model, small_cohort())


def test_a_worker_that_dask_has_paused_ends_the_run_with_the_cause(monkeypatch):
    def pause(dask_worker):
        dask_worker.status = Status.paused

    monkeypatch.setattr(cluster, "MOST_SECONDS_PAUSED", 0)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=1, processes=False, **options) as local, Client(local) as client:
        client.run(pause)
        with pytest.raises(OSError, match=r"paused .* --memory-limit 0"):
            run("motion", small_cohort(), scheduler=local.scheduler_address)


def test_a_cluster_gives_the_local_predictions_also_of_own_code_and_when_a_worker_is_killed(tmp_path, monkeypatch):
    from distributed import Client

    from restdx.execution.folder import RunFolder

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        dask("scheduler", "--host", address)
        processes = [dask("worker", address, "--host", "127.0.0.1", "--nthreads", "2", "--no-nanny") for _ in range(2)]
        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        # Only the client has these files. One is imported when the model is defined, and one when it scores.
        (tmp_path / "client/own_tools").mkdir(parents=True)
        (tmp_path / "client/own_scale.py").write_text("def scale():\n    return 0.2\n")
        (tmp_path / "client/own_tools/signs.py").write_text("SIGN = 1\n")
        scoring = "from own_tools.signs import SIGN\n        return SIGN * own_scale.scale() *"
        own = plug_in(tmp_path / "client", "return SHARPNESS *", scoring, first="import own_scale")
        assert run(own, small_cohort(), scheduler=address).predictions.equals(run(own, small_cohort()).predictions)
        models, finished = [quick("knowmdd", 3), quick("tangent")], []

        def kill_halfway(*_):
            finished.append(1)
            if len(finished) == 8:
                processes[0].kill()

        local = run(models, small_cohort(), seeds=4).predictions
        monkeypatch.setattr(RunFolder, "save", kill_halfway)
        assert run(models, small_cohort(), seeds=4, scheduler=address).predictions.equals(local)
        assert processes[0].wait(5) == -signal.SIGKILL
        assert processes[1].poll() is None
