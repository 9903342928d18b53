"""What the training people's scans are like in one atlas, and whether a new scan is like them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.features.connectivity import correlation_matrix, fisher_z_edges, upper
from restdx.features.connectome import Recording
from restdx.features.scan import Scan
from restdx.quality.sides import Sides

MOST_DEAD = 0.2
SHORTEST_SHARE = 0.5
UNLIKE = 0.4  # a share of the usual likeness
PEOPLE_FOR_SIDES = 300


class MatrixForm(NamedTuple):
    """What shows that a matrix was thresholded, made absolute, or holds partial correlations."""

    zeros: float  # the share of its connections that are exactly 0
    negative: float  # the share that are under 0
    spread: float

    @classmethod
    def of(cls, scan: Recording) -> "MatrixForm":
        """Over the connections between its living regions."""
        values = upper(correlation_matrix(scan))[_alive(scan)]
        return cls(float(np.mean(values == 0)), float(np.mean(values < 0)), float(values.std()))

    def differences_from(self, lowest: "MatrixForm", highest: "MatrixForm") -> list[str]:
        """How it lies far outside the range of some others."""
        signs = {
            f"{self.zeros:.0%} of its values are 0": not lowest.zeros - 0.05 <= self.zeros <= highest.zeros + 0.05,
            "none of its values is negative": self.negative == 0 < lowest.negative,
            "some of its values are negative": self.negative > 0.05 and highest.negative == 0,
            f"its values have an SD of {self.spread:.2f}": not 0.6 * lowest.spread
            <= self.spread
            <= highest.spread / 0.6,
        }
        return [text for text, shown in signs.items() if shown]


@dataclass(frozen=True)
class Applicability:
    """Where a model applies: means and bounds over the training people, and nothing of any one of them."""

    control_mean: Array  # the controls' mean Fisher z of each connection
    control_spread: Array
    usual_likeness: float  # the median correlation of a person's connectivity with the controls' mean
    least_likeness: float  # under this, the model cannot say
    usual_dead: float  # the share of dead regions that 95% of people stay under
    seconds: float  # the length that 95% of scans reach; 0 for matrices
    sides: Sides | None = None  # where left can be told from right
    forms: tuple[MatrixForm, MatrixForm] | None = None  # for matrices, the range that 90% of people lie in

    @classmethod
    def fit(cls, cohort: Cohort, atlas: str, y: Array) -> "Applicability":
        """Measure the training people."""
        edges, scans = cohort.features(fisher_z_edges, atlas), cohort.recordings(atlas)
        is_control = cohort.target.reference(y)
        controls = edges[is_control]
        mean, count = controls.mean(axis=0), len(controls)
        # A control is compared with the mean of the others, as a new person would be.
        likeness = [
            _likeness(scan, own, (count * mean - own) / (count - 1) if control else mean)
            for scan, own, control in zip(scans, edges, is_control, strict=True)
        ]
        usual = float(np.median(likeness))
        return cls(
            mean,
            controls.std(axis=0, ddof=1),
            usual,
            min(UNLIKE * usual, float(np.quantile(likeness, 0.02))),
            float(np.quantile([scan.dead.mean() for scan in scans], 0.95)),
            float(np.quantile([_seconds(scan) for scan in scans], 0.05)),
            Sides.fit(cohort.atlas(atlas), edges[np.arange(0, len(y), 1 + len(y) // PEOPLE_FOR_SIDES)]),
            None if cohort.has_series(atlas) else _usual_forms(scans),
        )

    def moved_towards(self, local: Array, trust: float) -> "Applicability":
        """The norms for another scanner. Their spread, and the bounds past which it cannot say, stay the training's."""
        return replace(self, control_mean=(1 - trust) * self.control_mean + trust * local)

    def deviations(self, scan: Recording) -> Array:
        """Each connection's distance from the controls' mean, in their standard deviations; 0 for a dead one."""
        spread = np.where(self.control_spread > 1e-3, self.control_spread, np.inf)
        return np.asarray(_alive(scan) * (fisher_z_edges(scan) - self.control_mean) / spread)

    def objections(self, scan: Recording) -> tuple[list[str], list[str]]:
        """Why the model cannot say; and what is only worth a warning."""
        refusals: list[str] = []
        warnings: list[str] = []
        seconds, dead = _seconds(scan), float(scan.dead.mean())
        if seconds < 0.9 * self.seconds:
            short = (
                f"the scan has {seconds:.0f} s of usable signal, and most in training had {self.seconds:.0f} s or more"
            )
            (refusals if seconds < SHORTEST_SHARE * self.seconds else warnings).append(short)
        if dead > self.usual_dead:
            many = dead > max(MOST_DEAD, self.usual_dead + 0.1)
            (refusals if many else warnings).append(f"{scan.dead.sum()} of {len(scan.dead)} regions have no signal")
        if self.forms and (signs := MatrixForm.of(scan).differences_from(*self.forms)):
            refusals.append(f"it is another kind of matrix than the training people's ({', '.join(signs)})")
        edges = fisher_z_edges(scan)
        likeness = _likeness(scan, edges, self.control_mean)
        if likeness >= self.least_likeness and self.sides and self.sides.is_mirrored(edges):
            refusals.append("its left and right regions seem to be exchanged; check their order, and the image's sides")
        if likeness < max(self.least_likeness, 0.65 * self.usual_likeness):
            figures = f"(r = {likeness:z.2f}, usually {self.usual_likeness:z.2f})"
            if likeness < self.least_likeness:
                refusals.append(
                    f"its connectivity is unlike the training people's {figures}: the series may be noise, or its "
                    "regions in another order"
                )
            else:
                warnings.append(f"its connectivity is less like the training people's than most {figures}")
        if isinstance(scan, Scan) and scan.censored:
            warnings.append(f"{scan.censored} frames were censored")
        return refusals, warnings


def _usual_forms(scans: list[Recording]) -> tuple[MatrixForm, MatrixForm]:
    lowest, highest = np.quantile(list(map(MatrixForm.of, scans)), [0.05, 0.95], axis=0).tolist()
    return MatrixForm(*lowest), MatrixForm(*highest)


def _seconds(scan: Recording) -> float:
    return len(scan) * scan.tr if isinstance(scan, Scan) else 0.0


def _alive(scan: Recording) -> Array:
    return upper(np.outer(~scan.dead, ~scan.dead))


def _likeness(scan: Recording, edges: Array, mean: Array) -> float:
    if scan.dead.any():
        alive = _alive(scan)
        edges, mean = edges[alive], mean[alive]
    if len(edges) < 3:
        return 0.0
    own, usual = edges - edges.mean(), mean - mean.mean()
    return float(own @ usual / (np.linalg.norm(own) * np.linalg.norm(usual) + 1e-12))
