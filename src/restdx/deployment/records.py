"""What a trained model keeps of its training, its performance and its adaptation."""

from dataclasses import dataclass, field

from restdx.arrays import PerContrast
from restdx.errors import unknown
from restdx.quality.marks import Marks
from restdx.quality.seen import Sketches
from restdx.readers.options import MatrixValues
from restdx.statistics.intervals import Interval


@dataclass(frozen=True)
class TrainingPeople:
    """Whom a model learned from."""

    cohort: str  # its name
    simulated: bool
    people: int
    covariates: dict[str, tuple[float, float]]  # the mean and standard deviation of each numeric one
    usual_scores: tuple[PerContrast, PerContrast]  # the mean out-of-fold score of everyone, and of the controls
    matrices: MatrixValues | None  # what its files held, if they were matrices
    checksums: list[str]  # of their scans
    sketches: dict[str, Sketches] = field(default_factory=dict)  # by which their scans are known again
    sites: list[str] = field(default_factory=list)  # where they were scanned, if that was given
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of each numeric covariate
    marks: list[Marks] = field(default_factory=list)  # in place of sketches, for sites that shared only summaries
    demographics: str = ""  # their age and sex, in words
    atlases_match: bool = False  # whether one scan's series in its atlases show that they are one scan's


@dataclass(frozen=True)
class Performance:
    """How well a model did on people whom it had not seen. `performance["auc"]` is that metric."""

    protocol: str  # in words; empty where it was never measured
    metrics: dict[str, Interval]
    at_new_sites: bool = False  # whether it was measured where it was not trained

    def __getitem__(self, metric: str) -> Interval:
        if metric not in self.metrics:
            raise KeyError(str(unknown("metric", metric, self.metrics)))
        return self.metrics[metric]


@dataclass(frozen=True)
class Adaptation:
    """How `adapt` moved a model to another scanner."""

    shift: PerContrast  # added to every score
    caution: str  # repeated with each answer
    sites: list[str] = field(default_factory=list)  # where its people were scanned, if that was given
    errors: tuple[float, float] | None = None  # for a number, the interval that local people's own values gave
