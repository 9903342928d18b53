"""Whether series in different atlases come from one scan. That shows in the series, whatever their files are called."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.remembering import of_scans_alone
from restdx.features.scan import Scan

MOST_FRAMES_DROPPED = 10  # by one pipeline and not by another
REGIONS_COMPARED = 24
# In ABIDE, even across two pipelines, all of one scan's atlases gain 0.03 and 99% gain 0.07. 95% of strangers' gain
# under 0.05. A model asks for the higher; a finding names only those under the lower.
LEAST_GAIN, NO_GAIN = 0.07, 0.025
MOST_APART = 0.5  # a share of the people; beyond it, the atlases may cover different parts of the brain


def lengths_differ(scans: Sequence[Scan]) -> bool:
    """By more than pipelines do."""
    return bool(scans) and max(map(len, scans)) - min(map(len, scans)) > MOST_FRAMES_DROPPED


def rise_and_fall_together(scans: Sequence[Scan], least_gain: float = LEAST_GAIN) -> bool:
    """Whether each region has a match in the next atlas, and a better one than that atlas gives run backwards."""
    for pair in pairwise(scans):
        shorter, longer = (scan.values for scan in sorted(pair, key=len))
        if _best_match(shorter, longer) - _best_match(shorter, longer[::-1]) < least_gain:
            return False
    return True


@of_scans_alone
def of_other_scans(cohort: Cohort) -> list[bool]:
    """For each person, whether their atlases are not of one scan. Nobody's are, unless most people's are of one."""
    people = zip(*(cohort.scans(name) for name in cohort.atlases if cohort.has_series(name)), strict=True)
    apart = [lengths_differ(scans) or not rise_and_fall_together(scans, NO_GAIN) for scans in people]
    return apart if np.mean(apart) < MOST_APART else [False] * len(apart)


def _best_match(shorter: Array, longer: Array) -> float:
    """The median region's highest correlation with any of the other's, at the best of the possible first frames."""
    some, frames = shorter[:, :: math.ceil(shorter.shape[1] / REGIONS_COMPARED)], len(shorter)
    starts = range(min(len(longer) - frames, MOST_FRAMES_DROPPED) + 1)
    return max(float(np.median(np.abs(some.T @ longer[at : at + frames]).max(axis=1))) for at in starts) / frames
