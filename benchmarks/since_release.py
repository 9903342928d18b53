"""This version beside restdx 0.1.0, whose `src` folder is given as --released."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from measuring import CORES, heading, restdx_seconds, row

import restdx

FOLDS = 10
NETWORK_FIT = """
import sys, time, numpy as np, restdx
cohort, usual = restdx.load_cohort(sys.argv[1]), restdx.make_model(sys.argv[2]).get_params()
train = cohort[np.arange(len(cohort)) % 10 > 0]
stages = [name for name in ("pretrain_epochs", "epochs") if name in usual]
model, ticks = restdx.make_model(sys.argv[2], **dict.fromkeys(stages, 4)), []
model.fit(train, train.labels, lambda *_: ticks.append(time.perf_counter()))
print(sum(usual[name] * (ticks[4 * at + 3] - ticks[4 * at]) / 3 for at, name in enumerate(stages)))
"""
AUTO_FIT = """
import time, restdx
cohort, model = restdx.simulate(1000, effect=0.3, atlases=["schaefer400"]), restdx.Auto()
started = time.perf_counter()
model.fit(cohort, cohort.labels)
print(time.perf_counter() - started)
"""
TRAIN = """
import sys, restdx
restdx.train("auto", restdx.simulate(60), folds=2, jobs=1, progress=False).save(sys.argv[1])
"""


def released_networks(table, scratch, released):
    """0.1.0 ran every epoch, which takes over an hour. So a fit on each core runs a few, and their time is scaled."""
    heading("ten folds", "seconds", "AUC", "0.1.0, scaled", "ratio")
    for name in ("knowmdd", "hwstcl"):
        command, environment = [sys.executable, "-c", NETWORK_FIT, table, name], os.environ | {"PYTHONPATH": released}
        fits = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(CORES)]
        theirs = sum(float(fit.communicate()[0]) for fit in fits) / CORES * FOLDS / CORES
        options = ["--model", name, "--cv", "column:fold", "--no-baselines", "--out", scratch / name]
        ours = restdx_seconds("evaluate", table, *options)
        auc = pd.read_csv(scratch / name / "metrics.csv")["auc"][0]
        row(name, f"{ours:.0f}", f"{auc:.3f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x")


def released_auto(table, scratch, released):
    """Each version fits and scores with its own `auto`."""
    person, fits, answers = restdx.simulate(2, sites=1, seed=1), [], []
    files = [scratch / f"one_{atlas}.txt" for atlas in person.atlases]
    for file, atlas in zip(files, person.atlases, strict=True):
        np.savetxt(file, person.scans(atlas)[0].values, "%.5f")
    environments = os.environ, os.environ | {"PYTHONPATH": released}
    for version, environment in enumerate(environments):
        fits.append(float(subprocess.check_output([sys.executable, "-c", AUTO_FIT], env=environment)))
        subprocess.run([sys.executable, "-c", TRAIN, scratch / f"model{version}"], env=environment, check=True)
    for turn in range(7):
        for version, environment in enumerate(environments):
            arguments = scratch / f"model{version}", *files, "--tr=2", "--out", scratch / f"{turn}-{version}.csv"
            answers.append(restdx_seconds("predict", *arguments, env=environment))
    heading("`auto`", "seconds", "0.1.0", "ratio")
    for label, (ours, theirs) in {
        "one fit, 1,000 people and 400 regions": fits,
        "`restdx predict`, one person": np.median(np.reshape(answers, (-1, 2)), axis=0),
    }.items():
        row(label, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x")
