"""Ten folds of each paper's network, beside restdx 0.1.0's: `python networks_since_release.py TABLE OLD_SOURCE`.

OLD_SOURCE is the `src` folder of that release. It always ran every epoch, which would take over an hour, so a fit on
each core runs a few epochs, and their time is scaled to its default schedule.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from measuring import CORES, heading, row, seconds

FOLDS = 10
OLD_FIT = """
import sys, time, numpy as np, restdx
cohort, usual = restdx.load_cohort(sys.argv[1]), restdx.make_model(sys.argv[2]).get_params()
train = cohort[np.arange(len(cohort)) % 10 > 0]
stages = [name for name in ("pretrain_epochs", "epochs") if name in usual]
model, ticks = restdx.make_model(sys.argv[2], **dict.fromkeys(stages, 4)), []
model.fit(train, train.labels, lambda *_: ticks.append(time.perf_counter()))
print(sum(usual[name] * (ticks[4 * at + 3] - ticks[4 * at]) / 3 for at, name in enumerate(stages)))
"""

if __name__ == "__main__":
    table, old_source = sys.argv[1:]
    heading("ten folds", "seconds", "AUC", "0.1.0, scaled", "ratio")
    for name in ("knowmdd", "hwstcl"):
        command, environment = [sys.executable, "-c", OLD_FIT, table, name], os.environ | {"PYTHONPATH": old_source}
        fits = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(CORES)]
        theirs = sum(float(fit.communicate()[0]) for fit in fits) / CORES * FOLDS / CORES
        with TemporaryDirectory() as out:
            options = ["--model", name, "--cv", "column:fold", "--no-baselines", "--out", out]
            ours = seconds(
                subprocess.run, [sys.executable, "-m", "restdx", "evaluate", table, *options], capture_output=True
            )
            auc = pd.read_csv(Path(out) / "metrics.csv")["auc"][0]
        row(name, f"{ours:.0f}", f"{auc:.3f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x")
