"""What a site sends. With their fields, these types are the schema of a summary's file."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeAlias

import numpy as np
from pydantic import Field

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.deployment.applicability import Applicability
from restdx.deployment.codec import Writer
from restdx.deployment.files import Content, write_file
from restdx.errors import InputError
from restdx.files import require_new_file
from restdx.quality.marks import Marks
from restdx.readers.options import MatrixValues
from restdx.schema import from_plain
from restdx.statistics.intervals import Interval
from restdx.targets import Finding, StoredTarget

SMALLEST_GROUP = 5


class Settings(NamedTuple):
    """What all sites must share, for their weights to add up."""

    window: int
    shrinkage: tuple[float, ...]
    penalty: float
    features: int = 1  # raised whenever the features' arithmetic changes


class SiteEffects(NamedTuple):
    """One site's effect in each column, adjusted for its confounds; NaN where too few people have the column."""

    size: Array
    error: Array


@dataclass(frozen=True)
class AtlasSummary:
    """One atlas's part of a summary. Each array has a value for each connection, or for each pair of networks."""

    atlas: Atlas
    weights: list[Array]  # of the site's own ridge regression, for each shrinkage
    means: list[Array]  # of the features, likewise
    usual: Applicability
    connections: SiteEffects
    networks: SiteEffects


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What either kind says of its site."""

    site: str
    simulated: bool
    target: StoredTarget
    counts: list[int]  # of its people in each class, or in each half of a number

    @property
    def people(self) -> int:
        """How many it sums up."""
        return sum(self.counts)

    def save(self, path: str | Path) -> None:
        """Write the file alone. `restdx.share` also writes the page that shows it."""
        require_new_file(Path(path))
        writer = Writer()
        write_file(Path(path), writer.plain(self), writer.arrays, "summary")


@dataclass(frozen=True, kw_only=True)
class TrainingSummary(Summary):
    """A site's part in a joint model and a meta-analysis."""

    settings: Settings
    atlases: dict[str, AtlasSummary]
    matrices: MatrixValues | None
    tr_range: tuple[float, float]
    target_moments: tuple[float, float]  # its mean and variance
    # The variance of the weights' leave-one-out scores, and their covariance with the target.
    score_moments: tuple[float, float]
    adjusted_for: list[str]
    unchecked: list[str]  # the usual confounds that its table lacks
    marks: Marks
    kind: Literal["training"] = "training"


@dataclass(frozen=True, kw_only=True)
class ValidationSummary(Summary):
    """How one model did at a site."""

    model: str  # its fingerprint
    unscored: int  # how many more people got "cannot say"
    finding: Finding
    estimate: Interval  # the headline metric; within site, where site predicts the target
    beyond_confounds: Interval
    metrics: dict[str, Interval]
    can_be_adjusted: bool  # false where a confound all but fixes the target, or only one group has it
    unchecked: list[str]
    kind: Literal["validation"] = "validation"


AnySummary: TypeAlias = Annotated[TrainingSummary | ValidationSummary, Field(discriminator="kind")]


def summary_in(content: Content) -> TrainingSummary | ValidationSummary:
    """Only numbers, texts and arrays are built, and only those that are declared here."""
    try:
        summary: AnySummary = from_plain(AnySummary, content.state, {"$array": content.arrays.__getitem__})
        if isinstance(summary, TrainingSummary):
            _check_shapes(summary)
        if len(summary.counts) != len(summary.target.strata_names) or min(summary.counts) < SMALLEST_GROUP:
            raise ValueError(f"its groups have {summary.counts} people")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"its content is not that of a summary ({cause}); ask the site to make it again") from None
    return summary


def _check_shapes(summary: TrainingSummary) -> None:
    for name, part in summary.atlases.items():
        arrays = [*part.weights, *part.means, part.usual.control_mean, part.usual.control_spread, *part.connections]
        arrays += [summary.marks.mean, *summary.marks.sums.T] if name == summary.marks.atlas else []
        is_finite = all(np.isfinite(each).all() for each in (*part.weights, *part.means))
        counts = {len(part.weights), len(part.means), len(summary.settings.shrinkage)}
        if (
            {each.shape for each in arrays} != {(math.comb(len(part.atlas.names), 2),)}
            or len(counts) > 1
            or not is_finite
        ):
            raise ValueError(f"its arrays do not fit the atlas {name}")
    if summary.marks.atlas not in summary.atlases:
        raise ValueError("it lacks an atlas")
