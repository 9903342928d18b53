"""Views of a scan: the same frames rotated in time, so that a network's windows fall elsewhere.

Shown the same windows in every epoch, a network learns their noise as a name tag.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.store import Rows
from restdx.features.connectome import Recording
from restdx.features.scan import Scan

# Multiples of this spread out evenly, and never fall in step with the windows, however many those are.
GOLDEN = (5**0.5 - 1) / 2


def fixed_turns(count: int) -> Array:
    """The views that a person is scored on, as shares of the scan's length. The first is the scan as it is."""
    return np.arange(count) * GOLDEN % 1


def rotated(scan: Recording, turn: float) -> Recording:
    """The scan from this share of its length on, with its start after its end."""
    if not isinstance(scan, Scan) or not (start := int(turn * len(scan))):
        return scan
    times = np.r_[scan.times[start:], scan.times[:start] + scan.times[-1] + scan.tr] - scan.times[start]
    return replace(scan, values=np.roll(scan.values, -start, axis=0), times=times, runs=np.roll(scan.runs, -start))


@dataclass(frozen=True)
class _Computed(Rows):
    """Rows that are computed when they are asked for, and not kept. `table` has each person's turn."""

    scans: list[Recording]
    feature: Callable[[Recording], Array]

    def __getitem__(self, people: Array | slice) -> Array:
        return np.array([self.feature(rotated(self.scans[at], self.table[at])) for at in self.rows[people]], np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class Viewed(Cohort):
    """A cohort whose features are those of one view of each person."""

    turns: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, cohort: Cohort, turns: Array) -> "Viewed":
        """With each person's turn."""
        own = {each.name: getattr(cohort, each.name) for each in fields(Cohort)}
        return cls(**own, turns=turns)

    def features(self, function: Callable[..., Array], atlas: str, **settings: Any) -> Rows:
        return _Computed(self.turns, np.arange(len(self)), self.recordings(atlas), partial(function, **settings))
