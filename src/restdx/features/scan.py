"""One person's region series in one atlas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.features.content import Hashed

SHORTEST_TR, LONGEST_TR = 0.05, 10.0
FEWEST_FRAMES = 30  # under this, a correlation is mostly noise


@dataclass(frozen=True, eq=False)
class Scan(Hashed):
    """The frames that were not censored, each with the time at which it was taken."""

    values: Array  # (frames, regions) float32, z-scored within each run. A dead region is zeros.
    times: Array  # (frames,) in seconds. Censored frames leave gaps.
    runs: Array  # (frames,) which run each frame is from
    tr: float  # the repetition time, in seconds
    # (regions,) each region's standard deviation over the median living region's. The scanner's gain is not in it, so
    # `values * amplitudes` is the series on one scale.
    amplitudes: Array

    @classmethod
    def from_series(cls, series: Array, tr: float, frame_numbers: Array | None = None) -> "Scan":
        """Z-score one run. `series` is (frames, regions)."""
        check_tr(tr)
        series = np.asarray(series, np.float64)
        if series.ndim != 2 or min(series.shape) < 2:
            raise InputError(f"its shape is {series.shape}; a series is a table of frames x regions")
        if _is_connectivity(series):
            raise InputError(
                "it is a connectivity matrix (square and symmetric); give the region series, or list everyone's "
                "matrices in a matrix_<atlas> column"
            )
        numbers = np.arange(len(series)) if frame_numbers is None else frame_numbers
        if not np.isfinite(series.sum()):
            series = _without_missing(series)
        if not series[:, 0].all() and not (kept := series.any(axis=1)).all():
            series, numbers = series[kept], numbers[kept]
        if len(series) < 2:
            raise InputError("all its values are zero or missing; extract the series again")
        values, spread = _z_scored(series)
        if not spread.any():
            raise InputError("no region varies over time; extract the series again")
        amplitudes = (spread / np.median(spread[spread > 0])).astype(np.float32)
        return cls(values, numbers * float(tr), np.zeros(len(values), np.int16), float(tr), amplitudes)

    @classmethod
    def join(cls, runs: Sequence["Scan"]) -> "Scan":
        """Several runs of one person as one scan."""
        if len(runs) == 1:
            return runs[0]
        starts = np.cumsum([0.0] + [run.times[-1] + run.tr for run in runs[:-1]])
        return cls(
            np.concatenate([run.values for run in runs]),
            np.concatenate([run.times + start for run, start in zip(runs, starts, strict=True)]),
            np.repeat(np.arange(len(runs), dtype=np.int16), [len(run) for run in runs]),
            runs[0].tr,
            np.average([run.amplitudes for run in runs], axis=0, weights=list(map(len, runs))).astype(np.float32),
        )

    def split(self) -> list["Scan"]:
        """Each run as a scan."""
        if not self.runs.any():
            return [self]
        parts = [self.runs == run for run in np.unique(self.runs)]
        return [
            replace(self, values=self.values[at], times=self.times[at] - self.times[at][0], runs=0 * self.runs[at])
            for at in parts
        ]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dead(self) -> Array:
        """Which regions have no signal."""
        return np.asarray(self.amplitudes == 0)

    @property
    def censored(self) -> int:
        """How many frames are missing before or between those kept."""
        return max(0, round(float(self.times[-1]) / self.tr) + 1 - len(self))

    def windows(self, count: int) -> tuple[Array, Array, Array]:
        """Values, times and runs, cut into (count, frames // count, ...). The remainder is dropped."""
        length = len(self) // count
        values, times, runs = (
            whole[: count * length].reshape(count, length, *whole.shape[1:])
            for whole in (self.values, self.times, self.runs)
        )
        return values, times, runs


def check_tr(tr: float) -> None:
    """Refuse a repetition time that no scanner has."""
    if not SHORTEST_TR <= tr <= LONGEST_TR:
        raise InputError(f"a TR of {tr:g} is not between {SHORTEST_TR} and {LONGEST_TR:g}; give it in seconds")


def _is_connectivity(series: Array) -> bool:
    square = series.shape[0] == series.shape[1]
    return bool(square and np.allclose(series, series.T, atol=0, rtol=1e-3, equal_nan=True) and series.any())


def _without_missing(series: Array) -> Array:
    if np.isinf(series).any():
        frame, region = np.argwhere(np.isinf(series))[0] + 1
        raise InputError(f"frame {frame} of region {region} is infinite; extract the series again")
    missing = np.isnan(series)
    stray = missing & ~missing.all(axis=0) & ~missing.all(axis=1, keepdims=True)
    if stray.any():
        frame, region = np.argwhere(stray)[0] + 1
        raise InputError(
            f"frame {frame} of region {region} is missing, and only whole frames or whole regions may be; "
            "if the file was cut short, copy it again"
        )
    return np.where(missing, 0.0, series)


def _z_scored(series: Array) -> tuple[Array, Array]:
    """The values, and each region's standard deviation; 0 for a dead one."""
    mean = series.mean(axis=0)
    centred = series - mean
    spread = np.sqrt(np.einsum("fr,fr->r", centred, centred) / len(series))
    # Filtering a constant leaves rounding error, which must not be scaled up into a signal.
    alive = spread > 1e-7 * np.abs(mean) + 1e-9 * spread.max()
    centred *= 1 / np.where(alive, spread, np.inf)
    return centred.astype(np.float32, order="C"), np.where(alive, spread, 0)
