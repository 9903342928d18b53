"""Time and peak memory on simulated cohorts of several sizes, as a CSV file and a chart beside the docs."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from commands import REPEATS
from matplotlib.figure import Figure
from measuring import CORES, heading, in_fresh_processes, peak_gigabytes, row, seconds

import restdx

DOCS = Path(__file__).parents[1] / "docs"
SIZES = ((100, "aal116"), (1000, "aal116"), (10_000, "aal116"), (100, "schaefer400"), (1000, "schaefer400"))
COMPARED = SIZES[1:3]
STEPS = 3
TEN_FOLDS = "ten folds of auto"


def _write(folder, people, atlas):
    folder.mkdir()
    cohort = restdx.simulate(people, effect=0.3, atlases=[atlas])
    (folder / "cohort.pickle").write_bytes(pickle.dumps(cohort))
    for person, scan in zip(cohort.ids, cohort.scans(), strict=True):
        np.save(folder / f"{person}.npy", scan.values)
    files = {f"series_{atlas}": cohort.people["participant_id"] + ".npy"}
    cohort.people.assign(**files).to_csv(folder / "cohort.csv", index=False)


def _load(folder):
    from restdx.readers import load_cohort

    return seconds(load_cohort, folder / "cohort.csv", cache=False)


def _ten_folds(cohort):
    from restdx.workflows.evaluate import evaluate

    return seconds(evaluate, "auto", cohort, seeds=1, baselines=False, progress=False)


def _compare(cohort):
    from restdx.workflows.compare import compare

    return seconds(compare, cohort, permutations=1000, progress=False)


def _epoch(cohort):
    import steps

    model = restdx.make_model("hwstcl")
    return steps.seconds_a_step(model, *steps.prepared(model, cohort[:100]), STEPS) * len(cohort) / model.batch_size


OF_A_COHORT = {TEN_FOLDS: _ten_folds, "compare, 1,000 permutations": _compare, "an epoch of hwstcl, scaled": _epoch}


def _measure(work, folder):
    if work == "load":
        return _load(folder), peak_gigabytes()
    return OF_A_COHORT[work](pickle.loads((folder / "cohort.pickle").read_bytes())), peak_gigabytes()


def _chart(grid):
    figure = Figure(figsize=(7.5, 3), layout="constrained")
    for axes, (regions, part) in zip(figure.subplots(1, 2, sharey=True), grid.groupby("regions"), strict=True):
        for work, own in part.groupby("work", sort=False):
            axes.loglog(own["people"], own["seconds"], "o-", label=work)
        axes.set(title=f"{regions} regions", xlabel="people")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("seconds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def scaling(table, scratch):
    """One measurement at a time, each in a fresh process on every core."""
    folders = [scratch / f"{people}-{atlas}" for people, atlas in SIZES]
    in_fresh_processes([(_write, folder, *size) for folder, size in zip(folders, SIZES, strict=True)])
    sizes = list(zip(folders, SIZES, strict=True))
    jobs = [(work, *size) for work in ("load", *OF_A_COHORT) for size in sizes]
    # The docs give the ratio of these, and one timing may be off by a third.
    repeated = [(TEN_FOLDS, folder, size) for folder, size in sizes if size in COMPARED]
    rows = [
        (work, people, int(atlas[-3:]), *in_fresh_processes([(_measure, work, folder)], 1, CORES)[0])
        for work, folder, (people, atlas) in jobs + repeated * (REPEATS - 1)
    ]
    timings = pd.DataFrame(rows, columns=["work", "people", "regions", "seconds", "peak_gigabytes"])
    grid = timings.groupby(["work", "people", "regions"], sort=False, as_index=False).median()
    grid.round(2).to_csv(DOCS / "by-size.csv", index=False)
    _chart(grid).savefig(DOCS / "by-size.svg", metadata={"Date": None})
    heading(TEN_FOLDS, "seconds", "peak")
    for each in grid.query("work == @TEN_FOLDS and regions == 116").itertuples():
        row(f"{each.people:,} people", f"{each.seconds:.1f}", f"{each.peak_gigabytes:.1f} GB")
