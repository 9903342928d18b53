"""What restdx itself can tell of how each scan was taken and processed."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft
from scipy.optimize import linear_sum_assignment, quadratic_assignment
from scipy.spatial.distance import cdist

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.cohort import Cohort
from restdx.features.connectivity import correlation_matrix, pearson, upper, with_diagonal
from restdx.features.connectome import Connectome, Recording
from restdx.features.scan import Scan

UNLIKENESS = "unlikeness to the cohort"
SAMPLED_REGIONS, FEWEST_REGIONS, SAMPLED_PEOPLE = 64, 40, 200
FEWEST_REGIONS_TO_ORDER, MOST_REGIONS_TO_SEARCH = 16, 450
# Down to this share of the usual likeness, a scan is not unlike: an illness may do as much.
USUAL_SHARE = 0.7
ABOVE_THE_BAND = 0.14  # Hz


def scan_facts(cohort: Cohort) -> pd.DataFrame:
    """A row for each person, with a column for each way in which scans can differ without illness.

    Args:
        cohort: With or without diagnoses.
    """
    facts: dict[str, Any] = {}
    if with_series := [name for name in cohort.atlases if cohort.has_series(name)]:
        scans = list(zip(*map(cohort.scans, with_series), strict=True))
        facts["frames"] = [min(map(len, own)) for own in scans]
        facts["censored frames"] = [max(scan.censored for scan in own) for own in scans]
        facts["runs"] = [int(own[0].runs[-1]) + 1 for own in scans]
        facts["TR"] = [own[0].tr for own in scans]
        facts["low-pass filtering"] = ["yes" if _is_filtered(own[0]) else "no" for own in scans]
    dead = np.hstack([[scan.dead for scan in cohort.recordings(name)] for name in cohort.atlases])
    facts["dead regions"] = dead.sum(axis=1)
    if len(np.unique(dead[dead.any(axis=1)], axis=0)) > 1:
        some = dead[:, dead.any(axis=0)].astype(np.float32)
        shares = some / some.sum(axis=1, keepdims=True).clip(1)
        shares -= shares.mean(axis=0)
        facts["which regions are dead"] = (shares @ np.linalg.eigh(shares.T @ shares)[1][:, -1]).round(4)
    measured = [each for name in cohort.atlases if (each := _likeness(cohort.recordings(name)))]
    if measured:
        share = np.min([likeness / np.quantile(likeness, 0.75) for likeness, _ in measured], axis=0)
        facts[UNLIKENESS] = (1 - share / USUAL_SHARE).clip(0)
        facts["global signal regression"] = ["yes" if abs(mean) < 0.03 else "no" for mean in measured[0][1]]
    return pd.DataFrame(facts)


def _is_filtered(scan: Scan) -> bool:
    """Whether next to no power lies above the resting-state band. A TR too long to show that counts as filtered."""
    values = scan.values[:, :: math.ceil(scan.values.shape[1] / 8)]
    power = np.square(np.abs(fft.rfft(values * np.hanning(len(values))[:, None], axis=0))).sum(axis=1)
    return bool(power[fft.rfftfreq(len(values), scan.tr) > ABOVE_THE_BAND].sum() < 0.03 * power.sum())


def _likeness(scans: list[Recording]) -> tuple[Array, Array] | None:
    """How like the cohort's core each scan's connectivity is, and its mean; None where scans share no pattern.

    It is the median over regions, so that an illness of some regions does not count.
    """
    regions = len(scans[0].dead)
    if regions < FEWEST_REGIONS or len(scans) < 4:
        return None
    sample = np.linspace(0, regions - 1, min(regions, SAMPLED_REGIONS)).astype(int)
    rows = np.stack([
        each.correlations[np.ix_(sample, sample)] if isinstance(each, Connectome) else pearson(each.values[:, sample])
        for each in scans
    ])  # fmt: skip
    alive = np.einsum("pii->pi", rows) > 0.5
    means = with_diagonal(rows, 0).sum(axis=(1, 2)) / (alive.sum(axis=1) * (alive.sum(axis=1) - 1)).clip(1)
    rows -= rows.mean(axis=2, keepdims=True)
    rows = _unit(with_diagonal(rows, 0))
    # The half nearest the most typical scan: of two kinds of scan, the mean of all would be equally unlike both.
    some = rows[:: math.ceil(len(rows) / SAMPLED_PEOPLE)].reshape(-1, len(sample) ** 2)
    products = some @ some.T
    nearest = np.argsort(-products, axis=1)[:, : max(2, len(some) // 2)]
    core = nearest[np.take_along_axis(products, nearest, axis=1).sum(axis=1).argmax()]
    usual = some[core].sum(axis=0).reshape(rows.shape[1:])
    in_core = np.isin(np.arange(len(rows)), core * math.ceil(len(rows) / SAMPLED_PEOPLE))
    by_region = np.vecdot(rows, _unit(usual))
    # Nobody is compared with themselves.
    by_region[in_core] = np.vecdot(rows[in_core], _unit(usual - rows[in_core]))
    if np.quantile(by_region[in_core].mean(axis=0), 0.25) < 0.2:
        return None
    return np.array(
        [np.median(own[kept]) if kept.any() else 0 for own, kept in zip(by_region, alive, strict=True)]
    ), means


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + 1e-6))


def atlases_in_two_orders(cohort: Cohort) -> list[str]:
    """The atlases in which the patients' mean connectivity matches the controls' far better once it is reordered.

    Args:
        cohort: With diagnoses.
    """
    found, labels = [], cohort.labels
    for name, atlas in cohort.atlases.items():
        if len(atlas) >= FEWEST_REGIONS_TO_ORDER and np.bincount(labels, minlength=2).min() >= 2:
            first, second = (_mean_connectivity(cohort[labels == label].recordings(name)) for label in (0, 1))
            reordered = [second[np.ix_(order, order)] for order in _likely_orders(atlas, first, second)]
            best = min(reordered, key=lambda each: np.var(upper(each - first)))
            if np.var(upper(best - first)) < 0.6 * np.var(upper(second - first)) and _match(first, best) > 0.8:
                found.append(name)
    return found


def _mean_connectivity(scans: list[Recording]) -> Array:
    some = scans[:: math.ceil(len(scans) / 80)]
    return with_diagonal(np.mean([correlation_matrix(scan) for scan in some], axis=0), 0)


def _match(first: Array, second: Array) -> float:
    return float(pearson(np.column_stack([upper(first), upper(second)]))[0, 1])


def _likely_orders(atlas: Atlas, first: Array, second: Array) -> list[Array]:
    """Some regions exchanged; any order at all; left and right swapped."""
    orders = [
        linear_sum_assignment(np.vecdot(first, first)[:, None] - 2 * first @ second + np.vecdot(second, second))[1]
    ]
    if _match(first, second) < 0.8 and len(atlas) <= MOST_REGIONS_TO_SEARCH:
        orders.append(
            quadratic_assignment(first, second, options={"maximize": True, "rng": np.random.default_rng(0)}).col_ind
        )
    if atlas.has_coordinates:
        orders.append(linear_sum_assignment(cdist(atlas.coordinates, atlas.coordinates * [-1, 1, 1]))[1])
    return orders
