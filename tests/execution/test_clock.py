"""Progress tells the truth."""

import numpy as np
from helpers import quick, small_cohort

from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution.clock import Clock
from restdx.progress import Bar

SECONDS = {"auto": 0.05, "gae": 5, "hwstcl": 40, "knowmdd": 15}


def test_light_fits_do_not_run_the_bar_ahead_of_the_networks(monkeypatch):
    now, shown = [0.0], []
    tasks = plan({name: quick(name) for name in SECONDS}, small_cohort(), Protocol(seeds=1)).tasks
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    clock = Clock(tasks, bar := Bar("Fitting"))
    for task in sorted(tasks, key=lambda task: task.name != "auto"):
        now[0] += SECONDS[task.name]
        clock.finished(task, SECONDS[task.name])
        shown.append((now[0], bar.progress.tasks[0].completed, bar.progress.tasks[0].description))
    times, shares, texts = zip(*shown, strict=True)
    np.testing.assert_allclose(shares, np.divide(times, now[0]), atol=0.04)
    assert (np.diff(shares[10:]) > 0).all()
    assert "not yet known" in texts[9]
    assert "0:09:00 left" in texts[12]
