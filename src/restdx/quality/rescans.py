"""Finding different scans of one person. They stay in, and on one side of every split."""

from itertools import product

import numpy as np

from restdx.arrays import Array
from restdx.cohort.cohort import Cohort
from restdx.cohort.remembering import of_scans_alone
from restdx.features.precision import USUAL_SHRINKAGES, USUAL_WINDOW, precision_edges
from restdx.threads import shared_out

# In robust standard deviations above both scans' next nearest. A false match only keeps two people in one fold.
STANDS_OUT, STANDS_OUT_AMONG_RESCANS = 3.0, 0.5
MOST_SCANS_OF_ONE = 9
FEWEST_PEOPLE, FEWEST_CONNECTIONS = 8, 100
ROWS_AT_A_TIME, MOST_IN_EVERY_ATLAS = 500, 4000


def prominence(cohort: Cohort) -> Array:
    """How far each pair's likeness stands out from that of both to their other neighbours, (people, people).

    A site's or a diagnosis's people are all somewhat alike, so the mark is the next nearest, not the average.
    """
    atlases = sorted(cohort.atlases, key=lambda name: len(cohort.atlas(name)))
    regions = len(cohort.atlas(atlases[-1]))
    if len(cohort) < FEWEST_PEOPLE or regions * (regions - 1) / 2 < FEWEST_CONNECTIONS:
        return np.zeros((len(cohort),) * 2, np.float32)
    likeness = _cosines(cohort, atlases if len(cohort) <= MOST_IN_EVERY_ATLAS else atlases[:1])
    np.fill_diagonal(likeness, -1)
    rank = min(MOST_SCANS_OF_ONE, len(cohort) // 4 + 1)

    def standardise(start: int) -> None:
        rows = likeness[start : start + ROWS_AT_A_TIME]
        ordered = np.sort(rows, axis=1)
        low, high = ordered[:, len(cohort) // 4], ordered[:, 3 * len(cohort) // 4]
        rows -= ordered[:, -rank, None]
        rows /= (high - low)[:, None] / 1.349 + 1e-6

    shared_out(standardise, range(0, len(cohort), ROWS_AT_A_TIME))
    # Block by block, since a large matrix is slow to read across.
    blocks = [slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(cohort), ROWS_AT_A_TIME)]
    for down, across in product(blocks, repeat=2):
        likeness[down, across] = np.minimum(likeness[down, across], likeness[across, down].T)
    return likeness


def _cosines(cohort: Cohort, atlases: list[str]) -> Array:
    """Between people's features about their mean. These are the default model's, so it then finds them ready."""

    def centred_products(atlas: str) -> Array:
        settings = {"window": USUAL_WINDOW, "shrinkage": min(USUAL_SHRINKAGES), "equalise": True}
        gram = cohort.products(cohort, precision_edges, atlas, **settings)
        means = gram.mean(axis=0)
        gram -= means
        gram -= (means - means.mean())[:, None]
        return np.asarray(np.divide(gram, gram.diagonal().mean() + 1e-12, out=gram))

    total = centred_products(atlases[0])
    for atlas in atlases[1:]:
        total += centred_products(atlas)
    lengths = np.sqrt(total.diagonal().clip(1e-12))
    total /= lengths
    total /= lengths[:, None]
    return total


def rescan_pairs(standing: Array) -> list[tuple[int, int]]:
    """The pairs of scans that look like one person's."""
    matched = standing > STANDS_OUT
    # Where a quarter have a match, this is a study of rescans, and two scans nearest each other are one more.
    if matched.any(axis=1).mean() > 0.25:
        nearest = standing == standing.max(axis=1, keepdims=True)
        matched |= nearest & nearest.T & (standing > STANDS_OUT_AMONG_RESCANS)
    pairs = (divmod(int(at), len(matched)) for at in np.flatnonzero(matched))
    return [(first, second) for first, second in pairs if first < second]


@of_scans_alone
def _rescans_in(cohort: Cohort) -> list[tuple[int, int]]:
    return rescan_pairs(prominence(cohort))


def with_rescans_grouped(cohort: Cohort) -> Cohort:
    """The cohort in which scans that look like one person's stay together."""
    if cohort.provenance.rescans is not None:
        return cohort
    pairs, ids = _rescans_in(cohort), cohort.ids
    return cohort.linking(pairs).noting(rescans=tuple((ids[first], ids[second]) for first, second in pairs))
