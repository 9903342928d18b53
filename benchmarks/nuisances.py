"""Simulated cohorts in which the target goes with some nuisance, and never with an illness."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from sklearn.covariance import ledoit_wolf

import restdx
from restdx.atlases import Atlas
from restdx.cohort.deriving import with_derived
from restdx.cohort.store import ScanStore

PEOPLE, REGIONS, FRAMES, SOURCES = 63, 48, 180, 8
PAIRS = 40
TARGETS, INPUTS = ("two classes", "several", "a number"), ("series", "matrices", "measures")
OF_PEOPLE = (
    *("nothing", "unequal variances", "motion", "motion, partly recorded", "scanned twice", "families", "site"),
    *("site, in part", "coded clinics", "curve of age", "age within site"),
)
OF_SCANS = (
    *("shorter scans", "some short scans", "overlapping lengths", "censoring", "dead regions", "other dead regions"),
    *("scanner and TR", "region order", "a few regions exchanged", "global signal regression", "filtering"),
)
OF_MEASURES = ("failed rows", "missing rows")
KINDS = OF_PEOPLE + OF_SCANS + OF_MEASURES
OF_VISITS = ("nothing", "motion", "site, in part", *(kind for kind in OF_SCANS if kind != "scanner and TR"))
FEW_PATIENTS = ("unequal variances", "some short scans")  # 15 against 48


def scan(rng, loadings):
    series = rng.standard_normal((FRAMES, SOURCES)) @ loadings + 1.5 * rng.standard_normal((FRAMES, REGIONS))
    return gaussian_filter1d(series, 1.2, axis=0)


def null_cohort(kind, seed, effect=0.0, target=TARGETS[0], form=INPUTS[0], study=0):
    """With an `effect`, the patients also have a real one. Each `study` has other people, and the same nuisance."""
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((SOURCES, REGIONS)) * (rng.random((SOURCES, REGIONS)) < 0.4) + 0.3
    ill = (rng.permutation(PEOPLE) < 15).astype(int) if kind in FEW_PATIENTS else rng.permutation(PEOPLE) % 2
    own = 0.5 * rng.standard_normal((PEOPLE, SOURCES, REGIONS))
    other = rng.standard_normal((SOURCES, REGIONS))
    if study:
        rng = np.random.default_rng([seed, study])
        ill, own = rng.permutation(ill), 0.5 * rng.standard_normal(own.shape)
    # Who has the trait: most patients, and some controls.
    mostly = rng.random(PEOPLE) < np.where(ill, 0.8, 0.2)
    person = np.arange(PEOPLE) // {"scanned twice": 2, "families": 3}.get(kind, 1)
    ill, own, people = with_a_nuisance(kind, rng, ill, own[person], other, mostly, person)
    series = [scan(rng, shared + loadings) for loadings in own]
    order = rng.permutation(REGIONS)
    for at, values in enumerate(series):
        values[:, :6] += effect * ill[at] * scan(rng, shared)[:, :1]
        if study == 2:  # Its pipeline smooths more.
            values = gaussian_filter1d(values, 0.8, axis=0) + 0.3 * values.mean(axis=1, keepdims=True)
        series[at] = acquired(kind, rng, values, ill[at], mostly[at], order)
    options = {"labels": ill, "people": people}
    if target == "several":
        sham = rng.permutation(PEOPLE) % 2
        if person.max() + 1 < PEOPLE:  # So few groups take turns, or a class could be left with one.
            sham[ill == 0] = pd.factorize(person[ill == 0])[0] % 2
        options |= {"labels": np.where(ill, 2, sham), "classes": ["HC", "sham", "ill"]}
    elif target == "a number":
        # The diagnosis is withheld, as it would be a confound of the number.
        people["score"], options["labels"] = 2 * ill + rng.standard_normal(PEOPLE)[person], None
    if form == "matrices":
        options["matrices"] = {"simulated": [matrix(values, shrunk=seed % 2) for values in series]}
    else:
        options |= {"series": {"simulated": series}, "tr": np.where(ill * (kind == "scanner and TR"), 3.0, 2.0)}
    if form == "measures":
        table = pd.DataFrame(2.5 + 0.4 * own[:, 0] + 0.1 * rng.standard_normal((PEOPLE, REGIONS)))
        if kind in OF_MEASURES:
            table[(ill == 1) & (rng.random(PEOPLE) < 0.5)] = 0 if kind == "failed rows" else np.nan
        options["measures"] = {"anatomy": table.add_prefix("thickness_")}
    cohort = restdx.Cohort.from_arrays(**options)
    cohort = cohort.with_roles("family" if "family" in people else None, list(people.filter(["clinic"])))
    return cohort.predicting("score") if target == "a number" else cohort


def null_studies(kind, seed, **options):
    """Three studies that differ in atlas, in pipeline and in their share of patients."""
    first, second, third = (null_cohort(kind, seed, study=study, **options) for study in range(3))
    places = np.random.default_rng(seed).uniform(-60, 60, (2, REGIONS, 3))
    own, other = (
        Atlas(name, Atlas.numbered(name, REGIONS).regions.join(pd.DataFrame(xyz, columns=list("xyz"))))
        for name, xyz in {"simulated": places[0], "other": places[0] + places[1] / 8}.items()
    )
    second = with_derived(replace(second, stores={"other": ScanStore(other, second.recordings())}), own)
    second = replace(second, stores={"simulated": second.stores["simulated"]})
    # Each loses a third of one side.
    sides = {"second": (second, 0), "third": (third, third.strata.max())}
    kept = {name: each[(each.strata != side) | (each.rows % 3 > 0)] for name, (each, side) in sides.items()}
    return {"first": first, **kept}


def with_a_nuisance(kind, rng, ill, own, other, mostly, person):
    """Who is a patient, what is each person's own in their loadings, and the table."""
    people, amount = pd.DataFrame(index=range(PEOPLE)), np.zeros(PEOPLE)
    if kind in ("scanned twice", "families"):
        ill = rng.permutation(person.max() + 1)[person] % 2
        if kind == "families":
            people["family"] = person
    elif kind == "unequal variances":
        own = own * np.where(ill, 1.5, 1)[:, None, None]
    elif kind in ("site", "site, in part", "scanner and TR"):
        where = mostly if kind == "site, in part" else ill
        people["scanner" if kind == "scanner and TR" else "site"] = np.where(where, "north", "south")
        amount = 0.4 * where
    elif kind.startswith("motion"):
        motion = rng.normal(ill * 1.5, 1)
        people["mean_fd"] = np.where(rng.random(PEOPLE) < (0.3 if "recorded" in kind else 0), np.nan, 0.1 * 1.5**motion)
        amount = 0.3 * motion
    elif kind == "coded clinics":
        people["clinic"] = clinic = 2 * rng.integers(4, size=PEOPLE) + mostly + 1
        amount = 0.4 * (clinic % 2)
    elif kind == "curve of age":
        # Most patients are of middle age, where the brain's curve turns.
        away = np.where(mostly, rng.uniform(0, 0.5, PEOPLE), rng.uniform(0.5, 1, PEOPLE))
        people["age"], amount = 45 + 25 * away * rng.choice([-1, 1], PEOPLE), 0.8 * away**2
    elif kind == "age within site":
        north = rng.permutation(PEOPLE) < 40
        age = 30 + 15 * (mostly == north) + rng.uniform(0, 15, PEOPLE)
        people["site"], people["age"] = np.where(north, "north", "south"), age
        amount = np.where(north, 0.04 * (age - 45), 0)
    return ill, own + amount[:, None, None] * other, people


def acquired(kind, rng, values, ill, mostly, order):
    """One person's series, as this kind of cohort took and processed it."""
    if kind == "shorter scans" and ill:
        return values[:120]
    if kind == "some short scans" and rng.random() < (0.6 if ill else 0.1):
        return values[:70]
    if kind == "overlapping lengths":
        return values[: rng.integers(70, 150) + 30 * (1 - ill)]
    if kind == "region order" and ill:
        return values[:, order]
    if kind == "censoring":
        values.reshape(18, 10, -1)[rng.choice(18, rng.integers(4, 9) if mostly else 0, replace=False)] = 0
    elif kind == "dead regions" and mostly:
        values[:, 10:14] = 0
    elif kind == "other dead regions":
        values[:, 10 + 4 * ill : 14 + 4 * ill] = 0
    elif kind == "a few regions exchanged" and ill:
        values[:, :8] = values[:, 7::-1].copy()
    elif kind == "global signal regression" and ill:
        mean = values.mean(axis=1, keepdims=True)
        values -= mean @ np.linalg.lstsq(mean, values)[0]
    elif kind == "filtering" and ill:
        values += rng.standard_normal(values.shape)
    return values


def matrix(values, shrunk):
    """Pearson's correlations, or Ledoit and Wolf's, of the frames that were not censored."""
    values = values[values.any(axis=1)]
    alive = values.any(axis=0)
    scores = (values - values.mean(axis=0)) / np.where(alive, values.std(axis=0), 1)
    return (ledoit_wolf(scores)[0] if shrunk else scores.T @ scores / len(scores)) * np.outer(alive, alive)


def null_visits(kind, seed, effect=0.0, target=TARGETS[0], form=INPUTS[0]):
    """Two visits, where the nuisance goes with the second: for everyone, in one arm, or with a score's change.

    The target "several" stands for a trial without groups.
    """
    rng = np.random.default_rng(seed)
    shared = rng.standard_normal((SOURCES, REGIONS)) * (rng.random((SOURCES, REGIONS)) < 0.4) + 0.3
    own, other = 0.5 * rng.standard_normal((PAIRS, SOURCES, REGIONS)), rng.standard_normal((SOURCES, REGIONS))
    arm, order = np.ones(PAIRS, int) if target == "several" else rng.permutation(PAIRS) % 2, rng.permutation(REGIONS)
    restless, visits = rng.normal(0, 0.7, PAIRS), []
    for treated in (0 * arm, arm):
        people = pd.DataFrame({"score": 2 * treated + rng.standard_normal(PAIRS)})
        mostly, amount = rng.random(PAIRS) < np.where(treated, 0.8, 0.2), np.zeros(PAIRS)
        if kind == "motion":
            motion = restless + rng.normal(treated, 0.7)
            people["mean_fd"], amount = 0.1 * 1.5**motion, 0.3 * motion
        elif kind == "site, in part":
            people["site"], amount = np.where(mostly, "north", "south"), 0.4 * mostly
        series = [scan(rng, shared + loadings) for loadings in own + amount[:, None, None] * other]
        for at, values in enumerate(series):
            values[:, :6] += effect * treated[at] * scan(rng, shared)[:, :1]
            series[at] = acquired(kind, rng, values, treated[at], mostly[at], order)
        scans = {"series": {"simulated": series}, "tr": 2.0}
        if form == "matrices":
            scans = {"matrices": {"simulated": [matrix(values, shrunk=seed % 2) for values in series]}}
        visits.append(
            restdx.Cohort.from_arrays(labels=arm if target == "two classes" else None, people=people, **scans)
        )
    return *visits, "score" if target == "a number" else None


def null_outcome(kind, seed, effect=0.0, target=TARGETS[0], form=INPUTS[0]):
    """The scans show the first score, and the outcome depends on nothing else but the nuisance."""
    cohort = null_cohort(kind, seed, effect, "a number", form)
    rng, people = np.random.default_rng([seed, 99]), cohort.people
    if kind != "nothing" or effect:
        first, improvement = rng.normal(24, 4, PEOPLE), 3 * people["score"]
    else:
        cohort = null_cohort(kind, seed, 5.0, "a number", form)
        first, improvement = 22 + 3 * people["score"], 3
    later = (8 + 0.3 * first - improvement + rng.normal(0, 1, PEOPLE)).clip(0)
    cohort = replace(cohort, people=people.drop(columns="score").assign(hamd_baseline=first, hamd_week8=later))
    return cohort.predicting("hamd response at week8" if target == "two classes" else "hamd change at week8")
