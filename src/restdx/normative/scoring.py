"""Everyone's z-scores, each from norms that were fitted without them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.deployment.applicability import Applicability
from restdx.errors import InputError, first_few
from restdx.normative.reference import Curves, Norms, People
from restdx.quality.seen import seen_in_training, sketches_of
from restdx.readers.options import MatrixValues
from restdx.targets import TwoClasses

FEWEST_CONTROLS, FEWEST_AT_A_SITE, FEWEST_TO_ADAPT = 20, 5, 10
FOLDS = 10


class Scored(NamedTuple):
    """A cohort against norms."""

    norms: Norms
    z_scores: dict[str, Array]  # for each atlas, (people, features)
    reasons: Array  # why it cannot say of each person; empty where it can
    sites: Array
    new_sites: list[str]  # those that the norms were adapted to here


def fitted(cohort: Cohort, is_control: Array) -> Scored:
    """Fit norms to the controls."""
    people = People.of(cohort)
    aged = cohort.people.get("age", pd.Series(np.nan, cohort.people.index)).notna().to_numpy()
    used = is_control & aged if aged[is_control].sum() >= is_control.sum() / 2 else is_control
    used = _at_large_sites(people.sites, used & (people.sites != ""), FEWEST_AT_A_SITE)
    if (count := len(set(cohort.groups[used]))) < FEWEST_CONTROLS:
        raise InputError(
            f"Norms need {FEWEST_CONTROLS} unrelated controls with an age, at sites that have {FEWEST_AT_A_SITE} or "
            f"more, and {cohort.provenance.name} has {count} (of {is_control.sum()} controls). Add controls, say who "
            "they are with --label and --positive, or apply norms from a larger study with --from."
        )
    controls, curves = cohort[used], Curves.fit(people.only(used))
    as_reference = replace(controls, target=TwoClasses())
    ages = controls.people["age"] if "age" in controls.people and aged[used].all() else None
    motion = controls.people.reindex(columns=["mean_fd"])["mean_fd"]
    norms = Norms(
        cohort.provenance.name,
        cohort.provenance.simulated,
        cohort.atlases,
        curves,
        None if ages is None else (float(ages.min()), float(ages.max())),
        float(motion.max() + motion.std()) if "mean_fd" in curves.covariates.names else None,
        None if cohort.has_series() else cast(MatrixValues, cohort.provenance.matrix_values),
        {name: Applicability.fit(as_reference, name, np.zeros(len(controls))) for name in cohort.atlases},
        [sketches_of(controls, list(cohort.atlases))],
    )
    reasons = _outside(norms, people, f"its site has fewer than {FEWEST_AT_A_SITE} controls")
    return _scored(norms, cohort, people, used, Curves.fit, reasons, [])


def applied(norms: Norms, cohort: Cohort, is_control: Array) -> Scored:
    """Apply norms, which are first adapted to each new site that has controls enough."""
    for name, atlas in norms.atlases.items():
        if cohort.atlas(name).names != atlas.names:
            raise InputError(f"The regions of {name} are not those of the norms. Give the same atlas's series.")
    cohort = replace(cohort, stores={name: cohort.stores[name] for name in norms.atlases})
    people, unlike = People.of(cohort), _unlike(norms, cohort)
    usable = is_control & (unlike == "") & (_out_of_range(norms, people) == "") & (people.sites != "")
    used = _at_large_sites(people.sites, usable & ~np.isin(people.sites, list(norms.curves.sites)), FEWEST_TO_ADAPT)
    given = norms.curves
    if used.any():
        sketches = [*norms.sketches, sketches_of(cohort[used], list(norms.atlases))]
        norms = replace(norms, curves=given.adapted(people.only(used)), sketches=sketches)
    new_site = (
        f"its site is new to the norms, and has fewer than {FEWEST_TO_ADAPT} controls of their ages to adapt them with"
    )
    reasons = np.where(unlike == "", _outside(norms, people, new_site), unlike)
    if (reasons != "").all():
        advice = f" If they were scanned at one of the norms' sites ({first_few(given.sites)}), name it with --site."
        raise InputError(
            f"The norms cannot say of anyone here: {'; '.join(pd.Series(reasons).value_counts().index[:2])}."
            + (advice if new_site in reasons else "")
        )
    return _scored(norms, cohort, people, used, given.adapted, reasons, sorted(set(people.sites[used].tolist())))


def _at_large_sites(sites: Array, who: Array, fewest: int) -> Array:
    names, counts = np.unique(sites[who], return_counts=True)
    return np.asarray(who & np.isin(sites, names[counts >= fewest]))


def _out_of_range(norms: Norms, people: People) -> Array:
    table, reasons = people.table.reindex(columns=["age", "mean_fd"]), np.full(len(people.sites), "")
    if norms.most_motion:
        restless = f"head motion (mean FD) is over the norms' limit of {norms.most_motion:.2f} mm"
        reasons = np.where(table["mean_fd"] > norms.most_motion, restless, reasons)
    if norms.ages:
        outside = "the age is outside the norms' {:g} to {:g} years".format(*norms.ages)
        reasons = np.where(
            table["age"].isna(), "the age is missing", np.where(table["age"].between(*norms.ages), reasons, outside)
        )
    return reasons


def _outside(norms: Norms, people: People, lacks_site: str) -> Array:
    of_sites = np.where(np.isin(people.sites, list(norms.curves.sites)), "", lacks_site)
    of_ages = _out_of_range(norms, people)
    return np.where(of_ages != "", of_ages, np.where(people.sites == "", "the site is missing", of_sites))


def _unlike(norms: Norms, cohort: Cohort) -> Array:
    """A faulty scan would pass for an extreme brain."""
    seen = np.any([seen_in_training(cohort, list(norms.atlases), each) for each in norms.sketches], axis=0)
    refusals = [
        [usual.objections(scan)[0] for scan in cohort.recordings(name)] for name, usual in norms.applicability.items()
    ]
    first = [next((text for texts in own for text in texts), "") for own in zip(*refusals, strict=True)]
    return np.where(seen, "the norms were fitted to this scan", first)


def _scored(
    norms: Norms,
    cohort: Cohort,
    people: People,
    used: Array,
    refit: Callable[[People], Curves],
    reasons: Array,
    new_sites: list[str],
) -> Scored:
    z_scores, folds = norms.curves.z_scores(people), _folds(people.sites, cohort.groups, used)
    for fold in np.unique(folds[folds >= 0]):
        held_out = folds == fold
        for name, own in refit(people.only(used & ~held_out)).z_scores(people.only(held_out)).items():
            z_scores[name][held_out] = own
    for own in z_scores.values():
        own[reasons != ""] = np.nan
    nothing = np.all([np.isnan(own).all(axis=1) for own in z_scores.values()], axis=0)
    reasons = np.where(nothing & (reasons == ""), "too few controls at its site are unrelated to it", reasons)
    return Scored(norms, z_scores, reasons, people.sites, new_sites)


def _folds(sites: Array, groups: Array, used: Array) -> Array:
    """Each site's controls take turns. Relatives and rescans of a control share their fold, and others have -1."""
    in_turn = pd.unique(groups[used][np.argsort(sites[used], kind="stable")])
    return pd.Series(np.arange(len(in_turn)) % FOLDS, in_turn).reindex(groups, fill_value=-1).to_numpy()
