"""Finding one scan filed under two names, by similarity: the copies' bytes usually differ."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from restdx.arrays import Array
from restdx.cohort import Cohort, Exclusion
from restdx.cohort.remembering import of_scans_alone
from restdx.features.connectivity import correlation_matrix, upper
from restdx.features.connectome import Connectome, Recording
from restdx.features.scan import FEWEST_FRAMES, Scan
from restdx.threads import one_thread

# Two people's series correlate near zero (0.26 at most in the development cohorts); copies at 0.83 and more.
SAME_SERIES = 0.6
SAME_CONNECTIVITY = 0.9
NEIGHBOURS = 4
MOST_REGIONS = 120
MOST_SERIES_COMPARED = 32
LONGEST_SHIFT = 20
MOST_RUNS_IN_FULL, FEWEST_EDGES = 2500, 1500


class Duplicate(NamedTuple):
    """Two people who seem to share a scan."""

    first: int  # one's position in the cohort
    second: int
    series_r: float  # the best correlation of their series, over small shifts in time
    connectivity_r: float  # the correlation of their connections

    def evidence(self, cohort: Cohort) -> str:
        """In words. Matrices have no series to compare."""
        series = f"series r = {self.series_r:.2f}, " if cohort.has_series() else ""
        return f"{series}connectivity r = {self.connectivity_r:.2f}"


@of_scans_alone
def find_duplicates(cohort: Cohort) -> list[Duplicate]:
    """Pairs whose series match, or whose connectivity is far closer than that of their other neighbours."""
    if len(cohort) < 2:
        return []
    whole = cohort.recordings(min(cohort.atlases, key=lambda name: len(cohort.atlas(name))))
    # Run by run: a copy may be anyone's second.
    owners: list[int] = []
    scans: list[Recording] = []
    for person, scan in enumerate(whole):
        for run in scan.split() if isinstance(scan, Scan) else [scan]:
            owners.append(person)
            scans.append(run)
    # Every pair of runs is compared, so a large cohort is compared on a sample of its connections.
    step = math.ceil(len(scans) / MOST_RUNS_IN_FULL)
    with one_thread():
        edges = _unit_rows(np.stack([_edges(scan, step) for scan in scans]))
    found = []
    for (first, second), (r, stands_out) in sorted(_close_pairs(edges).items()):
        if owners[first] == owners[second]:
            continue
        series_r = series_similarity(scans[first], scans[second])
        if series_r >= SAME_SERIES or stands_out:
            found.append(Duplicate(owners[first], owners[second], series_r, r))
    return found


def _some_regions(scan: Scan, most: int) -> Array:
    """The series of at most this many evenly spaced regions."""
    step = math.ceil(scan.values.shape[1] / most)
    return scan.values[:, ::step]


def _edges(scan: Recording, step: int) -> Array:
    """A run is z-scored, so its products are its correlations, up to a scale that `_unit_rows` removes."""
    if isinstance(scan, Connectome):
        edges = upper(scan.correlations)
    else:
        values = _some_regions(scan, MOST_REGIONS)
        edges = upper(values.T @ values)
    return np.ascontiguousarray(edges[:: max(1, min(step, len(edges) // FEWEST_EDGES))])


def _unit_rows(rows: Array) -> Array:
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("pe,pe->p", rows, rows))[:, None] + 1e-12
    return rows


def _close_pairs(edges: Array) -> dict[tuple[int, int], tuple[float, bool]]:
    """The pairs worth a look at their series: {pair: (connectivity r, whether that alone marks a copy)}."""
    people = len(edges)
    similarity = edges @ edges.T
    # What is left once the connectivity that everyone shares is taken out.
    shared = similarity.mean(axis=1)
    own = np.sqrt(np.maximum(1 - 2 * shared + shared.mean(), 1e-6))
    few = people <= 3 * NEIGHBOURS
    pairs = {}
    for person, row in enumerate(similarity):
        residual = (row - shared - shared[person] + shared.mean()) / own / own[person]
        others = np.arange(people) if few else np.flatnonzero((residual > 0.3) | (row >= SAME_CONNECTIVITY))
        others = others[others != person]
        if not len(others):
            continue
        if few:
            usual = -np.inf
        else:
            usual = 1 - np.partition(row, -NEIGHBOURS - 1)[-NEIGHBOURS - 1]
            others = others[np.argsort(-residual[others])[:NEIGHBOURS]]
        for other in others:
            stands_out = edges.shape[1] > 1000 and row[other] >= SAME_CONNECTIVITY and 1 - row[other] < usual / 3
            pairs[min(person, int(other)), max(person, int(other))] = float(row[other]), bool(stands_out)
    return pairs


def series_similarity(first: Recording, second: Recording) -> float:
    """The best correlation of two series over small shifts, since pipelines drop different first frames."""
    if isinstance(first, Connectome) or isinstance(second, Connectome):
        # Without series, only equal matrices are sure to be copies.
        return float(np.allclose(correlation_matrix(first), correlation_matrix(second), atol=1e-3))
    shortest = min(len(first), len(second))
    if shortest < FEWEST_FRAMES:
        return float(np.array_equal(first.values, second.values))
    size = fft.next_fast_len(shortest + LONGEST_SHIFT, real=True)
    a = _some_regions(first, MOST_SERIES_COMPARED)[:shortest]
    b = _some_regions(second, MOST_SERIES_COMPARED)[:shortest]
    cross = fft.irfft((fft.rfft(a, size, axis=0) * fft.rfft(b, size, axis=0).conj()).sum(axis=1), size)
    best = max(cross[: LONGEST_SHIFT + 1].max(), cross[-LONGEST_SHIFT:].max())
    return float(best / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))


def without_duplicates(cohort: Cohort) -> Cohort:
    """Keep one copy of each scan, the last listed, and none where the copies' diagnoses disagree.

    With one copy, no split can put a scan on both sides: not ours, not one inside a fit, not the user's own.
    """
    if cohort.provenance.screened:
        return cohort
    pairs = find_duplicates(cohort)
    ends = np.array([pair[:2] for pair in pairs], int).reshape(-1, 2)
    _, groups = connected_components(coo_array((np.ones(len(ends)), ends.T), shape=(len(cohort),) * 2))
    ids, labels = cohort.ids, cohort.labels if cohort.labelled else np.zeros(len(cohort))
    disagreeing, exclusions = f"duplicate scan with {cohort.target.words.disagreeing}", []
    for person in np.unique(ends):
        copies = np.flatnonzero(groups == groups[person])
        pair = next(pair for pair in pairs if person in pair[:2])
        detail = f"same scan as {', '.join(ids[copy] for copy in copies if copy != person)} ({pair.evidence(cohort)})"
        if len(set(labels[copies])) > 1:
            exclusions.append(Exclusion(ids[person], disagreeing, detail, "duplicate"))
        elif person != copies[-1]:
            exclusions.append(Exclusion(ids[person], "duplicate scan", detail, "duplicate"))
    return cohort.without(exclusions).noting(screened=True)
