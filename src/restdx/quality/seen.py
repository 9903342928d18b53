"""Whether a model has seen a scan in training: under any name, in any of its atlases, and however it was saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.digests import scan_checksums
from restdx.features.connectivity import correlation_matrix, upper
from restdx.features.connectome import Recording
from restdx.files import digest

MOST_BITS, FEWEST_BITS = 1024, 40
FEWEST_MEASURES = 5  # with fewer, strangers may have the same values
# Of the distance from a training scan to its nearest neighbour. In the development cohorts a rounded copy lay at 0.04
# or less, its first half at about 0.47, and every stranger at 0.75 or more.
NEARER = 0.6
NEIGHBOURS_SEARCHED = 2000
# In ABIDE about 1% of strangers have such a scan, and 10 to 50% of the training people in a derived atlas.
NEIGHBOURS_COMPARED, STANDS_OUT, SHARE_OF_STRANGERS = 20, 1.5, 0.03


@dataclass(frozen=True)
class Sketches:
    """For each training person, whether each of some values was above its median. Rounding changes few such bits."""

    medians: Array
    bits: Array  # (people, bytes)
    reach: Array  # for each, a sketch that differs in fewer bits than this is of the same scan

    @classmethod
    def of(cls, values: Array) -> "Sketches":
        """From (people, values)."""
        medians = np.median(values, axis=0)
        signs = np.where(values > medians, 1, -1).astype(np.float32)
        # In the table's order, a sketch's place could give its person's diagnosis away.
        signs = signs[np.lexsort(signs.T)]
        step = 1 + len(signs) // NEIGHBOURS_SEARCHED
        differing = (signs.shape[1] - signs @ signs[::step].T) / 2
        differing[np.arange(0, len(signs), step), np.arange(differing.shape[1])] = signs.shape[1] / 2
        return cls(medians, np.packbits(signs > 0, axis=1), NEARER * differing.min(axis=1))

    def hold(self, values: Array) -> bool:
        """Whether one person's values are some training person's."""
        return bool((self.distances(values) < self.reach).any())

    def distances(self, values: Array) -> Array:
        """In bits, from one person to each training person."""
        return np.asarray(np.bitwise_count(self.bits ^ np.packbits(values > self.medians)).sum(axis=1))


def lean_to_training_scans(cohort: Cohort, atlas: str, sketches: Sketches) -> bool:
    """Whether far too many scans each have one training scan that is much nearer than the rest.

    In a derived atlas that is all that shows of a training scan, and it is too little to name any one of them.
    """
    if len(sketches.bits) <= NEIGHBOURS_COMPARED:
        return False
    nearest = np.sort([sketches.distances(row) for row in cohort.features(_sampled_connections, atlas)], axis=1)
    first, second, last = nearest[:, [0, 1, NEIGHBOURS_COMPARED]].T.astype(float)
    standing_out = int(np.sum(second - first > STANDS_OUT * (last - second)))
    return bool(binom.sf(standing_out - 1, len(cohort), SHARE_OF_STRANGERS) < 0.001)


def sketches_of(cohort: Cohort, atlases: Sequence[str], measures: Array | None = None) -> dict[str, Sketches]:
    """By atlas. Any `measures`, as (people, z-scores), are sketched under no name."""
    found = _values_by_name(cohort, atlases, measures)
    return {name: Sketches.of(values) for name, values in found.items() if values.shape[1] >= FEWEST_BITS}


def checksums_of(cohort: Cohort, atlases: Sequence[str], measures: Array | None = None) -> list[list[str]]:
    """For each atlas, and any measures, each person's. They find exact copies where there is too little to sketch."""
    checksums = [scan_checksums(cohort, name) for name in atlases]
    if measures is not None and measures.shape[1] >= FEWEST_MEASURES:
        checksums.append([digest((np.nan_to_num(row).round(2) + 0.0).tolist())[:16] for row in measures])
    return checksums


def seen_in_training(
    cohort: Cohort,
    atlases: Sequence[str],
    sketches: Mapping[str, Sketches],
    checksums: Sequence[str] = (),
    measures: Array | None = None,
) -> Array:
    """For each person."""
    seen, known = np.zeros(len(cohort), bool), set(checksums)
    for own in checksums_of(cohort, atlases, measures) if known else ():
        seen |= [checksum in known for checksum in own]
    for name, values in _values_by_name(cohort, [name for name in atlases if name in sketches], measures).items():
        if name in sketches:
            seen |= [sketches[name].hold(row) for row in values]
    return seen


def _values_by_name(cohort: Cohort, atlases: Sequence[str], measures: Array | None) -> dict[str, Array]:
    of_measures = {} if measures is None else {"": np.nan_to_num(measures[:, :MOST_BITS])}
    return {name: cohort.features(_sampled_connections, name)[:] for name in atlases} | of_measures


def _sampled_connections(scan: Recording) -> Array:
    """A fixed sample of a person's connections, without the overall level that many strangers share."""
    edges = upper(correlation_matrix(scan))
    sample = edges[np.linspace(0, len(edges) - 1, min(len(edges), MOST_BITS)).astype(int)]
    return np.asarray((sample - sample.mean()) / (sample.std() + 1e-9))
