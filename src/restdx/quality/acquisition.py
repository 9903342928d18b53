"""What restdx itself can tell of how each scan was taken and processed."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft
from scipy.optimize import linear_sum_assignment, quadratic_assignment

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.cohort import Cohort
from restdx.cohort.remembering import of_scans_alone
from restdx.features.connectivity import correlation_matrix, pearson, upper, with_diagonal
from restdx.features.connectome import Connectome, Recording
from restdx.features.scan import Scan
from restdx.quality.sides import partners
from restdx.statistics.design import FEW_VALUES

UNLIKENESS, DRIFT = "unlikeness to the cohort", "strong drift"
SIGNS_OF_LENGTH = ("smallest eigenvalues of the matrix", "spacing of the matrix's eigenvalues")
SAMPLED_REGIONS, FEWEST_REGIONS, SAMPLED_PEOPLE = 64, 40, 200
FEWEST_REGIONS_TO_ORDER, MOST_REGIONS_TO_SEARCH, RANKED_REGIONS = 16, 450, 200
# Down to this share of the usual likeness, a scan is not unlike: an illness may do as much.
USUAL_SHARE = 0.7
ABOVE_THE_BAND = 0.14  # Hz
FAR_OUT = 4  # interquartile ranges from the median
MOST_PLACES = 2000


def scan_facts(cohort: Cohort) -> pd.DataFrame:
    """A row for each person, with a column for each way in which scans can differ without illness."""
    facts = _shown_by_scans(cohort)
    stated = cohort.people.filter(["frames"]).select_dtypes("number").dropna(axis=1)
    if "frames" in stated and "frames" not in facts:
        facts = facts.drop(columns=list(SIGNS_OF_LENGTH)).assign(**{"stated frames": stated["frames"].to_numpy()})
    if "dead_regions" in cohort.people and any(atlas.derived_from for atlas in cohort.atlases.values()):
        # Deriving fills a dead region from its neighbours, which still changes the scan.
        facts = facts.assign(
            **{"dead regions": np.fmax(facts["dead regions"], cohort.people["dead_regions"].to_numpy())}
        )
    for name, table in cohort.measures.items():
        facts = facts.assign(
            **_counted_and_placed(table.isna().to_numpy(), f"missing {name}", f"which {name} are missing"),
            **_counted_and_placed(_failed(table), f"failed {name}", f"which {name} failed"),
        )
    return facts


@of_scans_alone
def _shown_by_scans(cohort: Cohort) -> pd.DataFrame:
    facts: dict[str, Any] = {}
    if with_series := [name for name in cohort.atlases if cohort.has_series(name)]:
        scans = list(zip(*map(cohort.scans, with_series), strict=True))
        facts["frames"] = [min(map(len, own)) for own in scans]
        facts["censored frames"] = [max(scan.censored for scan in own) for own in scans]
        facts["runs"] = [int(own[0].runs[-1]) + 1 for own in scans]
        facts["TR"] = [own[0].tr for own in scans]
        facts["low-pass filtering"] = ["yes" if _is_filtered(own[0]) else "no" for own in scans]
        facts[DRIFT] = ["yes" if any(map(_drifts, own[0].split())) else "no" for own in scans]
    if with_matrices := [name for name in cohort.atlases if not cohort.has_series(name)]:
        largest = max(with_matrices, key=lambda name: len(cohort.atlas(name)))
        facts |= _of_matrices(cohort.recordings(largest))
    dead = np.hstack([[scan.dead for scan in cohort.recordings(name)] for name in cohort.atlases])
    facts |= _counted_and_placed(dead, "dead regions", "which regions are dead")
    measured = [each for name in cohort.atlases if (each := _likeness(cohort.atlas(name), cohort.recordings(name)))]
    if measured:
        share = np.min([likeness / np.quantile(likeness, 0.75) for likeness, _ in measured], axis=0)
        facts[UNLIKENESS] = (1 - share / USUAL_SHARE).clip(0)
        facts["global signal regression"] = ["yes" if abs(mean) < 0.03 else "no" for mean in measured[0][1]]
    return pd.DataFrame(facts)


def _of_matrices(scans: list[Recording]) -> dict[str, Array]:
    """Fewer frames give a lower rank and smaller eigenvalues. Shrinkage hides that, but not the spectrum's shape."""
    rows = []
    for scan in scans:
        alive = np.flatnonzero(~scan.dead)[:RANKED_REGIONS]
        eigenvalues = np.linalg.eigvalsh(correlation_matrix(scan)[np.ix_(alive, alive)].astype(float))
        # The means of the three lowest quarters.
        first, second, third = np.repeat(eigenvalues, 4).reshape(4, -1).mean(axis=1)[:3]
        rows.append((np.sum(eigenvalues > 1e-3), first, (second - first) / (third - second + 1e-4)))
    return dict(zip(("rank of the matrix", *SIGNS_OF_LENGTH), np.round(rows, 6).T, strict=True))


def _failed(measures: pd.DataFrame) -> Array:
    """Which values look filled in or wrong: a continuous measure's commonest value, or one far from everyone's."""
    failed = np.zeros(measures.shape, bool)
    for at, values in enumerate(measures.to_numpy(float).T):
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(distinct) <= FEW_VALUES:
            continue
        # Rounded values tie by chance, but no one of them far more often than the next.
        runner_up, most = np.sort(counts)[-2:]
        filled_in = (values == distinct[counts.argmax()]) & (most > 2 * runner_up)
        low, middle, high = np.nanquantile(values[~filled_in], [0.25, 0.5, 0.75])
        failed[:, at] = filled_in | (np.abs(values - middle) > FAR_OUT * (high - low))
    return failed


def _counted_and_placed(faults: Array, how_many: str, which: str) -> dict[str, Array]:
    """From (people, places): each person's number, and where they lie along the main way in which places differ."""
    facts = {how_many: faults.sum(axis=1)}
    if len(np.unique(faults[faults.any(axis=1)], axis=0)) > 1:
        anywhere = faults[:, faults.any(axis=0)][:, :MOST_PLACES].astype(np.float32)
        shares = anywhere / anywhere.sum(axis=1, keepdims=True).clip(1)
        shares -= shares.mean(axis=0)
        facts[which] = (shares @ np.linalg.eigh(shares.T @ shares)[1][:, -1]).round(4)
    return facts


def _is_filtered(scan: Scan) -> bool:
    """Whether next to no power lies above the resting-state band. A TR too long to show that counts as filtered."""
    values = scan.values[:, :: math.ceil(scan.values.shape[1] / 8)]
    power = np.square(np.abs(fft.rfft(values * np.hanning(len(values))[:, None], axis=0))).sum(axis=1)
    return bool(power[fft.rfftfreq(len(values), scan.tr) > ABOVE_THE_BAND].sum() < 0.03 * power.sum())


def _drifts(run: Scan) -> bool:
    """Whether a line and a parabola take much of the usual region's variance. In a very short run they always do."""
    if run.times[-1] < 120:
        return False
    time = 2 * run.times / run.times[-1] - 1
    trends = np.stack([time - time.mean(), time**2 - np.mean(time**2)])
    shares = np.square(_unit(trends) @ run.values[:, :: math.ceil(run.values.shape[1] / 16)]).sum(axis=0) / len(run)
    return bool(np.median(shares) > 0.3)


def _likeness(atlas: Atlas, scans: list[Recording]) -> tuple[Array, Array] | None:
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
    likeness, structure = _like_the_core(rows, alive, np.arange(len(rows)))
    if structure < 0.2:
        return None
    unlike = likeness < 0.3 * np.quantile(likeness, 0.75)
    if atlas.has_coordinates and unlike.mean() > 0.25:
        # Of two kinds of scan, the right one is that in which left and right partners are more alike.
        mirror = partners(atlas)
        core, others = (_mean_connectivity([scans[at] for at in np.flatnonzero(who)]) for who in (~unlike, unlike))
        if others[np.arange(regions), mirror].mean() > core[np.arange(regions), mirror].mean() + 0.1:
            likeness = _like_the_core(rows, alive, np.flatnonzero(unlike))[0]
    return likeness, means


def _like_the_core(rows: Array, alive: Array, candidates: Array) -> tuple[Array, float]:
    """Each scan's likeness to the half of the candidates that is most alike; and how much pattern that half shares.

    Of two kinds of scan, the mean of all would be equally unlike both.
    """
    candidates = candidates[:: math.ceil(len(candidates) / SAMPLED_PEOPLE)]
    flat = rows[candidates].reshape(len(candidates), -1)
    products = flat @ flat.T
    nearest = np.argsort(-products, axis=1)[:, : max(2, len(flat) // 2)]
    core = candidates[nearest[np.take_along_axis(products, nearest, axis=1).sum(axis=1).argmax()]]
    usual = rows[core].sum(axis=0)
    by_region = np.vecdot(rows, _unit(usual))
    # Nobody is compared with themselves.
    by_region[core] = np.vecdot(rows[core], _unit(usual - rows[core]))
    likeness = [np.median(own[kept]) if kept.any() else 0 for own, kept in zip(by_region, alive, strict=True)]
    return np.array(likeness), float(np.quantile(by_region[core].mean(axis=0), 0.25))


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + 1e-6))


def atlases_in_two_orders(cohort: Cohort) -> list[str]:
    """The atlases in which the patients' mean connectivity matches the controls' far better once it is reordered."""
    return _in_two_orders(cohort, cohort.strata)


@of_scans_alone
def _in_two_orders(cohort: Cohort, labels: Array) -> list[str]:
    found = []
    for name, atlas in cohort.atlases.items():
        if len(atlas) >= FEWEST_REGIONS_TO_ORDER and np.bincount(labels, minlength=2).min() >= 2:
            first, second = (_mean_connectivity(cohort[labels == label].recordings(name)) for label in (0, 1))
            reordered = [second[np.ix_(order, order)] for order in _likely_orders(atlas, first, second)]
            best = min(reordered, key=lambda each: np.var(upper(each - first)))
            if np.var(upper(best - first)) < 0.6 * np.var(upper(second - first)) and _match(first, best) > 0.8:
                found.append(name)
    return found


def _mean_connectivity(scans: list[Recording]) -> Array:
    sample = scans[:: math.ceil(len(scans) / 80)]
    return with_diagonal(np.mean([correlation_matrix(scan) for scan in sample], axis=0), 0)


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
        orders.append(partners(atlas))
    return orders
