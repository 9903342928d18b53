"""How often a cohort of healthy people gets a finding: `python benchmarks/null_cohorts.py [COHORTS [KIND...]]`.

In each kind of simulated cohort, the groups differ in something, and never in an illness.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d

import restdx

PEOPLE, REGIONS, FRAMES, SOURCES = 63, 48, 180, 8


def scan(rng, loadings):
    series = rng.standard_normal((FRAMES, SOURCES)) @ loadings + 1.5 * rng.standard_normal((FRAMES, REGIONS))
    return gaussian_filter1d(series, 1.2, axis=0)


def null_cohort(kind, seed, effect=0.0):
    """With an `effect`, the patients also have a real one."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((SOURCES, REGIONS)) * (rng.random((SOURCES, REGIONS)) < 0.4) + 0.3
    ill, tr, people = rng.permutation(PEOPLE) % 2, np.full(PEOPLE, 2.0), pd.DataFrame(index=range(PEOPLE))
    loadings = shared + 0.5 * rng.standard_normal((PEOPLE, SOURCES, REGIONS))
    other = rng.standard_normal((SOURCES, REGIONS))
    # Who has the trait: most patients, and some controls.
    mostly = rng.random(PEOPLE) < np.where(ill, 0.8, 0.2)
    if kind in ("scanned twice", "families"):
        person = np.arange(PEOPLE) // (2 if kind == "scanned twice" else 3)
        ill, loadings = rng.permutation(PEOPLE)[person] % 2, loadings[person]
        if kind == "families":
            people["family"] = person
    elif kind in ("site", "site, in part", "scanner and TR"):
        where = mostly if kind == "site, in part" else ill
        loadings = loadings + 0.4 * where[:, None, None] * other
        people["scanner" if kind == "scanner and TR" else "site"] = np.where(where, "north", "south")
        tr = np.where(ill, 3.0, 2.0) if kind == "scanner and TR" else tr
    elif kind.startswith("motion"):
        motion = rng.normal(ill * 1.5, 1)
        loadings = loadings + 0.3 * motion[:, None, None] * other
        people["mean_fd"] = np.where(rng.random(PEOPLE) < (0.3 if "recorded" in kind else 0), np.nan, 0.1 * 1.5**motion)
    series, order = [scan(rng, own) for own in loadings], rng.permutation(REGIONS)
    for at, values in enumerate(series):
        values[:, :6] += effect * ill[at] * scan(rng, shared)[:, :1]
        if kind == "shorter scans" and ill[at]:
            series[at] = values[:120]
        elif kind == "overlapping lengths":
            series[at] = values[: rng.integers(70, 150) + 30 * (1 - ill[at])]
        elif kind == "censoring":
            values.reshape(18, 10, -1)[rng.choice(18, rng.integers(4, 9) if mostly[at] else 0, replace=False)] = 0
        elif kind == "dead regions" and mostly[at]:
            values[:, 10:14] = 0
        elif kind == "other dead regions":
            values[:, 10 + 4 * ill[at] : 14 + 4 * ill[at]] = 0
        elif kind == "region order" and ill[at]:
            series[at] = values[:, order]
        elif kind == "a few regions exchanged" and ill[at]:
            values[:, :8] = values[:, 7::-1].copy()
        elif kind == "global signal regression" and ill[at]:
            mean = values.mean(axis=1, keepdims=True)
            values -= mean @ np.linalg.lstsq(mean, values)[0]
        elif kind == "filtering" and ill[at]:
            values += rng.standard_normal(values.shape)
    return restdx.Cohort.from_arrays({"simulated": series}, ill, tr=tr, people=people)


KINDS = (
    *("nothing", "shorter scans", "overlapping lengths", "censoring", "dead regions", "other dead regions"),
    *("scanner and TR", "region order", "a few regions exchanged", "motion", "motion, partly recorded"),
    *("scanned twice", "families", "site", "site, in part", "global signal regression", "filtering"),
)


def outcome(kind, seed):
    """The finding and the AUC. The settings are the defaults, but for the families, which are each one fold."""
    options = {"cv": "column:family", "group": "family"} if kind == "families" else {}
    result = restdx.evaluate("auto", null_cohort(kind, seed), baselines=False, jobs=1, progress=False, **options)
    return result.verdicts["auto"].finding, result.interval("auto").value


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| the groups differ in | cohorts | supported | confounded | mean AUC |\n|---|---|---|---|---|")
    for kind in sys.argv[2:] or KINDS:
        findings, aucs = map(
            np.array, zip(*Parallel(-1)(delayed(outcome)(kind, seed) for seed in range(count)), strict=True)
        )
        shares = (f"{np.mean(findings == finding):.1%}" for finding in ("supported", "confounded"))
        print(f"| {kind} | {count} | {' | '.join(shares)} | {aucs.mean():.3f} |", flush=True)
