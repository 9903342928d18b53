"""Each command as a whole process, with its defaults: first with nothing cached, and then as a later command."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
from measuring import heading, restdx_seconds, row

REPEATS = 3
PEOPLE_TRAINED_ON = 100


def commands(table, scratch):
    """Each figure is the median of a few rounds. Returns that of the first `evaluate`."""
    rounds = pd.DataFrame([_round(table.resolve(), scratch / f"round{number}") for number in range(REPEATS)]).median()
    heading("command", "seconds", "of the first")
    for label, taken in rounds.items():
        row(label, f"{taken:.1f}", f"{taken / rounds.iloc[0]:.0%}")
    return rounds.iloc[0]


def _round(table, folder):
    folder.mkdir()
    timed = partial(restdx_seconds, cwd=folder)
    seconds = {
        "`evaluate`, nothing cached": timed("evaluate", table, "--out", "run"),
        "`inspect`": timed("inspect", table),
        "`train --from-run`": timed("train", table, "--from-run", "run", "--out", "model"),
        "`compare`": timed("compare", table, "--out", "differences"),
        "`explain`, with refits": timed("explain", "model", table, "--out", "why"),
        "`evaluate --target age`": timed("evaluate", table, "--target", "age", "--out", "age"),
        "`report`": timed("report", "run"),
    }
    # A model gives no score to its own training people, so this one learns from a few.
    people = pd.read_csv(table, sep=None, engine="python")
    np.savetxt(folder / "few.txt", people["participant_id"].sample(PEOPLE_TRAINED_ON, random_state=0), "%s")
    timed("train", table, "--keep", "few.txt", "--allow-confounded", "--out", "small")
    last = people.iloc[-1]
    files = [table.parent / last[name] for name in people if name.startswith("series_")]
    seconds["`predict`, everyone"] = timed("predict", "small", table, "--out", "all.csv")
    seconds["`predict`, one person"] = timed("predict", "small", *files, "--tr", str(last["tr"]), "--out", "one.csv")
    shutil.rmtree(folder)
    return seconds
