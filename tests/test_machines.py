"""Other people's machines: clusters, containers, GPUs, disks that are full or cannot lock, and being killed."""

import errno
import os
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import torch
from distributed import Client, LocalCluster
from distributed.core import Status
from helpers import all_gone, eventually, quick, run, small_cohort, write_small

import restdx
from restdx import InputError
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution import cluster, machine, runner
from restdx.execution.tasks import Fit
from restdx.folders import locked, scratch_folder
from restdx.processes import Workers


def test_a_client_without_a_gpu_sends_its_fits_to_the_cluster(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(cluster, "on_cluster", lambda tasks, *_: ((task, Fit(error="arrived")) for task in tasks))
    model = quick("gae", device="cuda")
    assert "arrived" in run(model, small_cohort(), scheduler="tcp://127.0.0.1:1").failures[0]
    with pytest.raises(InputError, match=r"(?i)cuda"):
        run(model, small_cohort())


def test_each_worker_gets_a_gpu_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    workers = Workers(2, environments=machine.one_for_each_gpu())
    assert list(workers.map(os.getenv, ["CUDA_VISIBLE_DEVICES"] * 2)) == ["2", "5"]


def test_a_resumed_model_does_not_mix_devices():
    first, second = plan({"gae": quick("gae")}, small_cohort(), Protocol(folds=2)).tasks
    tasks, fit = {first.key: first, second.key: second}, Fit(details={"trained on": "cuda"})
    assert not runner._of_this_device({first.key: fit}, tasks)
    assert runner._of_this_device({first.key: replace(fit, details={"trained on": "cpu"})}, tasks)
    assert len(runner._of_this_device(dict.fromkeys(tasks, fit), tasks)) == 2


def test_a_worker_that_dask_has_paused_ends_the_run_with_the_cause(monkeypatch):
    def pause(dask_worker):
        dask_worker.status = Status.paused

    monkeypatch.setattr(cluster, "MOST_SECONDS_PAUSED", 0)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=1, processes=False, **options) as local, Client(local) as client:
        client.run(pause)
        with pytest.raises(OSError, match=r"paused .* --memory-limit 0"):
            run("motion", small_cohort(), scheduler=local.scheduler_address)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    ],
)
def test_a_cgroups_limit_bounds_the_free_memory(tmp_path, monkeypatch, line, folder, limit, used):
    (tmp_path / folder / "step").mkdir(parents=True)
    for name, text in {
        "own": line,
        f"{folder}/{limit}": "5000",
        f"{folder}/{used}": "1000",
        f"{folder}/step/{limit}": "max",
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    assert machine.free_memory() == 4000


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_disk_that_cannot_lock_still_takes_one_run_at_a_time(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    with locked(tmp_path), pytest.raises(InputError, match="Another run"), locked(tmp_path):
        pass
    assert run("motion", small_cohort(), out=tmp_path / "run").names == ["motion"]


BUSY = """
import time
from restdx.folders import scratch_folder
from restdx.processes import Workers

def work(scratch):
    (scratch / "scans").touch()
    time.sleep(100)

with scratch_folder() as scratch:
    list(Workers(2, fork={fork}, scratch=scratch).map(work, [scratch] * 2))
"""


@pytest.mark.parametrize("fork", [False, True])
def test_workers_end_with_a_killed_parent_and_delete_its_scans(tmp_path, fork):
    with subprocess.Popen(
        [sys.executable, "-c", BUSY.format(fork=fork)], env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as parent:
        assert eventually(lambda: list(tmp_path.rglob("scans")))
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert children and eventually(lambda: all_gone(children) and not list(tmp_path.rglob("scans")), 30)


def test_what_a_killed_process_left_without_workers_goes_at_the_next_run(tmp_path):
    code = "import os; from restdx.folders import scratch_folder\nwith scratch_folder(): os._exit(0)"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir())
    with scratch_folder(tmp_path) as own, scratch_folder(tmp_path) as other:
        assert set(tmp_path.iterdir()) == {own, other}


@pytest.mark.parametrize("command", ["simulate", "predict"])
def test_after_a_full_disk_the_error_has_the_path_and_the_command_can_be_repeated(tmp_path, monkeypatch, cli, command):
    out, left = tmp_path / "out", iter(range(1))
    arguments = ["simulate", "--people", 4, "--sites", 1, out]
    if command == "predict":
        restdx.train("tangent", small_cohort(), folds=2, jobs=1, progress=False).save(tmp_path / "model")
        write_small(tmp_path / "data", small_cohort()[:2])
        arguments = ["predict", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "p.csv", "--report", out]

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        failed = cli(*arguments)
    assert failed.code and "No space" in failed.err and str(out) in failed.err
    assert cli(*arguments).code == 0
