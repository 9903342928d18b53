"""The runner: equal results however it runs, and whatever stops it."""

import errno
import json
import os
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import all_gone, eventually, noise, quick, run, small_cohort, start, with_columns, with_series, write_small
from sklearn.metrics import accuracy_score, roc_auc_score

import restdx
from restdx import InputError
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution import runner, workers
from restdx.execution.fits import Fit
from restdx.execution.folder import claim
from restdx.files import SCRATCH
from restdx.models.base import MultiAtlas
from restdx.models.mixins import Training
from restdx.models.structure import memory_needed


def saved(out):
    return sorted((out / "fits").glob("*.json"))


def test_jobs_and_company_change_no_prediction_and_seeds_do():
    models = [quick("hwstcl"), quick("knowmdd"), quick("auto")]
    one, two = (run(models, small_cohort(), cv="kfold", folds=2, seeds=2, jobs=jobs).predictions for jobs in (1, 2))
    assert one.equals(two)
    alone = run(models[1], small_cohort(), cv="kfold", folds=2).predictions
    first, second = (one.query(f"model == 'knowmdd' and seed == {seed}")["probability"].tolist() for seed in (0, 1))
    assert alone["probability"].tolist() == first != second


def test_the_outputs_agree_with_each_other(tmp_path):
    run([quick("knowmdd"), "tangent"], small_cohort(), seeds=2, out=tmp_path)
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert list(predictions) == ["participant_id", "model", "seed", "fold", "label", "probability"]
    metrics = pd.read_csv(tmp_path / "metrics.csv").set_index(["model", "seed"])
    predictions["score"] = pd.read_csv(tmp_path / "scores.csv")["score"]
    for key, rows in predictions.groupby(["model", "seed"]):
        assert sorted(rows["participant_id"]) == small_cohort().ids
        assert metrics.loc[key, "auc"] == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
        assert metrics.loc[key, "accuracy"] == pytest.approx(accuracy_score(rows["label"], rows["probability"] >= 0.5))
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["models"]["knowmdd"]["epochs"] == 2
    assert record["cohort"]["simulated"]
    assert "torch" in record["libraries"]
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("Simulated data", "Losses by epoch", "2 of the usual 250 epochs", "age, sex"))
    assert 'src="http' not in page


def test_a_rerun_repeats_only_what_is_missing_or_damaged(tmp_path, monkeypatch):
    first = run("tangent", small_cohort(), seeds=2, out=tmp_path).predictions
    saved(tmp_path)[0].unlink()
    saved(tmp_path)[0].write_text('{"scores": [')
    ran, run_task = [], workers.run_task
    monkeypatch.setattr(workers, "run_task", lambda *arguments: ran.append(1) or run_task(*arguments))
    assert run("tangent", small_cohort(), seeds=2, out=tmp_path).predictions.equals(first)
    assert len(ran) == 2


def test_a_folder_with_other_data_settings_or_folds_is_refused_untouched(tmp_path):
    run("site", small_cohort(), out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    other = with_series(small_cohort(), lambda at, values: values + (at == 5) * noise(0, *values.shape))
    with pytest.raises(InputError, match="differs in data"):
        run("site", other, out=tmp_path)
    with pytest.raises(InputError, match=r"differs in .*models\.site\.columns"):
        run({"site": quick("motion")}, small_cohort(), out=tmp_path)
    with pytest.raises(InputError, match=r"differs in columns\.site"):
        run("site", with_columns(small_cohort(), site=["a", "b"] * 20), out=tmp_path)
    with pytest.raises(InputError, match="differs in splits"):
        run("site", with_columns(small_cohort(), fold=[0, 0, 1, 1] * 10), out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    request = {"data": ""}
    with claim(tmp_path, request), pytest.raises(InputError, match="Another run is writing"), claim(tmp_path, request):
        pass


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failed_fit_is_reported_and_costs_no_other(tmp_path, jobs):
    @dataclass(repr=False, eq=False, kw_only=True)
    class Fragile(restdx.Tangent):
        def _fit_each(self, cohort, *rest):
            if "sim-0001" in cohort.ids:
                raise RuntimeError("no luck") if jobs == 1 else os._exit(1)
            return super()._fit_each(cohort, *rest)

    result = run([Fragile(), "tangent"], small_cohort(), out=tmp_path, jobs=jobs)
    assert result.names == ["tangent"]
    assert len(result.failures) == 1
    assert len(saved(tmp_path)) == 3
    assert ("no luck" if jobs == 1 else "worker was killed") in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("writes", [0, 2, 5])
def test_a_run_stopped_by_a_full_disk_resumes(tmp_path, monkeypatch, writes):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        run("motion", small_cohort(), seeds=2, out=tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    resumed = run("motion", small_cohort(), seeds=2, out=tmp_path)
    assert resumed.predictions.equals(run("motion", small_cohort(), seeds=2).predictions)


def test_workers_are_limited_by_free_memory(monkeypatch):
    planned = plan({"tangent": restdx.Tangent()}, small_cohort(), Protocol(folds=10))
    memory = psutil.virtual_memory()._replace(available=3 * memory_needed(restdx.Tangent(), small_cohort()))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert workers.worker_count(planned.tasks, small_cohort(), 8) == 3


def test_a_run_that_is_killed_or_interrupted_leaves_no_worker_and_resumes_to_the_same_result(tmp_path, cli):
    command = [
        "evaluate",
        tmp_path / "data",
        "--model",
        "tangent",
        "--seeds",
        4,
        "--no-baselines",
        *write_small(tmp_path / "data"),
    ]
    out, rng = tmp_path / "stopped", np.random.default_rng(0)
    # A shell's background job, as this may be, passes on that Ctrl-C is ignored.
    as_in_a_terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        enough = len(saved(out)) + rng.integers(1, 5)
        with start(*command, "--out", out, "--jobs", 2, stderr=subprocess.PIPE, **as_in_a_terminal) as process:
            assert eventually(lambda enough=enough: len(saved(out)) >= enough)
            children = psutil.Process(process.pid).children(recursive=True)
            time.sleep(rng.random() / 50)
            # A terminal sends Ctrl-C to the whole group; a kill reaches the parent alone.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            assert "Traceback" not in process.communicate()[1]
        assert len(children) >= 2
        assert not (out / "predictions.csv").exists()
        assert eventually(lambda children=children: all_gone(children), 20)
    assert "Resuming" in cli(*command, "--out", out, "--jobs", 1).err
    assert cli(*command, "--out", tmp_path / "whole", "--jobs", 1).code == 0
    assert (out / "predictions.csv").read_bytes() == (tmp_path / "whole/predictions.csv").read_bytes()
    assert not list(out.glob(f"{SCRATCH}*"))


def test_a_resumed_model_does_not_mix_devices():
    first, second = plan({"gae": quick("gae")}, small_cohort(), Protocol(folds=2)).tasks
    tasks, fit = {first.key: first, second.key: second}, Fit(training=Training("cuda", "float32", []))
    assert not runner._of_this_device({first.key: fit}, tasks)
    assert runner._of_this_device({first.key: replace(fit, training=Training("cpu", "float32", []))}, tasks)
    assert len(runner._of_this_device(dict.fromkeys(tasks, fit), tasks)) == 2


def test_a_feature_is_computed_once_between_a_command_and_its_workers(tmp_path):
    log = str(tmp_path / "log")

    def logged(scan, part):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(f"{part}\n")
        return scan.values[part]

    @dataclass(repr=False, eq=False, kw_only=True)
    class Logging(MultiAtlas):
        def _fit(self, cohort, y, observer):
            pass

        def _log_odds(self, cohort):
            return sum(cohort.features(logged, "first", part=part)[:][:, 0] for part in (0, 1))

    cohort = with_series(small_cohort(), lambda at, values: values)
    cohort.features(logged, "first", part=0)
    assert not run(Logging(), cohort, jobs=2).failures
    cohort.features(logged, "first", part=1)
    counts = Counter((tmp_path / "log").read_text().split())
    assert counts["0"] == 40
    assert counts["1"] <= 43  # Each process computes one, to learn its shape.
