"""The pieces that a paper's study is described with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from restdx.cohort import Cohort
from restdx.models.base import Model
from restdx.models.registry import make_model
from restdx.models.structure import on_device
from restdx.readers.layouts import rest_meta_mdd

SHOWN_METRICS = ("accuracy", "sensitivity", "specificity", "f1", "auc")  # in the papers' order
TABLE_METRICS = (*SHOWN_METRICS, "balanced_accuracy")
QUICK_SETTINGS = {"epochs": 1, "pretrain_epochs": 1, "adversarial_epochs": 1, "mask_epochs": 1, "trees": 20}
# The papers train on all their training people, and report the last epoch.
PUBLISHED_TRAINING = {"holdout": 0, "patience": 0, "average": False, "members": 1, "views": 0}
PUBLISHED_SETTINGS: dict[str, dict[str, Any]] = {
    "hwstcl": {
        "pretrain_epochs": 40,
        "epochs": 120,
        "learning_rate": 2e-3,
        "dropout": 0.2,
        "mixup": False,
        "epsilon": 0.0,
    },
    # Its section 4.1 states this rate, and its Fig. 5b then finds 0.001 better.
    "knowmdd": {"learning_rate": 1e-4},
}
ABOUT_BASELINES = (
    "The other methods have restdx's default sizes and schedules, which for several are smaller than the originals'."
)
PartKind = Literal["table", "bars", "sweep", "explanation", "bias", "atlases"]


class Arm(NamedTuple):
    """One row of a table, or one point of a sweep."""

    label: str  # what the row is called
    model: str
    varied: Mapping[str, Any] = {}  # The settings that make this row what it is. The user's do not override them.
    defaults: Mapping[str, Any] = {}  # its other settings, which the user's do override
    where: str | None = None  # who takes part; by default everyone
    test: str | None = None  # who is tested, in a transfer
    site: str | None = None  # the test site that this row reports
    published: Mapping[str, float] = {}
    curve: str = ""  # in a sweep, the line that it is on
    as_published: bool = True  # false for the row that shows restdx's own defaults


class PaperFigure(NamedTuple):
    """One of two figures that come from the same fits."""

    name: str
    title: str


class Part(NamedTuple):
    """A table or figure of a paper."""

    name: str  # for `--only`, and for its files
    title: str
    kind: PartKind  # how its results are shown
    arms: Sequence[Arm]  # its rows or points
    setting: str = ""  # what a sweep varies
    remark: str = ""  # what a reader must know beside it
    quoted: Mapping[str, Mapping[str, float]] = {}  # rows that cannot be run, by label, with the paper's figures
    # For an explanation that the paper shows as two figures: that of the connections, then of the regions.
    figures: tuple[PaperFigure, ...] = ()


def with_our_defaults(main: Arm) -> Arm:
    """The row that shows the paper's model as `evaluate` trains it."""
    return main._replace(label=f"{main.label} (restdx's defaults)", published={}, as_published=False)


def bias_part(main: Arm) -> Part:
    """What picking the epoch on the test fold would have added."""
    return Part("bias", "A bias, not a result: picking the epoch on the test fold", "bias", [main])


@dataclass(frozen=True)
class Schedule:
    """How the user departs from a paper's protocol."""

    quick: bool = False
    cv: str = "kfold"
    folds: int | None = None  # their number; by default the paper's
    seeds: int | None = None  # the number of repeats; by default the paper's
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # for each model, those that the user gave
    device: str = "auto"  # where the networks train

    def model(self, arm: Arm) -> Model:
        """A row's model."""
        known = make_model(arm.model).get_params()
        own = self.settings.get(arm.model, {})
        stated = {**PUBLISHED_TRAINING, **PUBLISHED_SETTINGS.get(arm.model, {})} if arm.as_published else {}
        if "patience" in own:  # It needs held-out people.
            stated.pop("holdout", None)
        wanted = stated | QUICK_SETTINGS if self.quick else stated
        usual = {name: value for name, value in wanted.items() if name in known}
        model = make_model(arm.model, **{**usual, **arm.defaults, **own, **arm.varied})
        return model if self.device == "auto" else on_device(model, self.device)

    def overridden(self, part: Part) -> list[str]:
        """A sentence for each of the user's settings that some rows cannot take, because they vary it."""
        keys = [
            f"{arm.model}.{name}"
            for arm in part.arms
            for name in arm.varied
            if name in self.settings.get(arm.model, {})
        ]
        return [
            f"Your setting {key} does not apply to the rows of {part.name} that vary it." for key in dict.fromkeys(keys)
        ]

    def arms(self, part: Part) -> list[Arm]:
        """The rows to run. A quick sweep keeps the first, middle and last point of each curve."""
        if not (self.quick and part.kind == "sweep"):
            return list(part.arms)
        curves = [
            [arm for arm in part.arms if arm.curve == curve] for curve in dict.fromkeys(a.curve for a in part.arms)
        ]
        return [arms[at] for arms in curves for at in sorted({0, len(arms) // 2, len(arms) - 1})]


class Paper(NamedTuple):
    """A paper's whole study."""

    name: str  # as it is printed
    models: tuple[str, ...]  # those that it runs
    folds: int  # its number of folds
    seeds: int  # its number of repeats
    # Its tables and figures on a cohort. The last is the bias of its own model.
    parts: Callable[[Cohort, Schedule], list[Part]]


def is_rest_meta_mdd(cohort: Cohort) -> bool:
    """Whether this is the papers' own data."""
    return cohort.provenance.layout == rest_meta_mdd.LAYOUT or all(map(rest_meta_mdd.ID.fullmatch, cohort.ids))
