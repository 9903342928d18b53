"""A linear path from each connection, beside any model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models.base import Importance, Model, Observer
from restdx.models.calibration import Calibration
from restdx.models.linear.auto import Auto
from restdx.models.wrappers.base import Wrapper


@dataclass(repr=False, eq=False, kw_only=True)
class EdgePath(Wrapper):
    """The default linear model on another model's atlases, plus as much of that model as held-out people support.

    Args:
        model: Any model of scans.
        random_state: Added to the model's own seed.
    """

    learned: ClassVar[Mapping[str, Any]] = {"path_": Model, "weight_": Calibration}

    def describe(self) -> list[str]:
        return [*self.model_.describe(), "added to a ridge path from each connection, by a weight from held-out people"]

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        return Model.importance(self, cohort)

    def part_scores(self, cohort: Cohort) -> dict[str, Array]:
        inner = "the network" if self.schedule() else "the inner model"
        parts = {inner: self.model_, "the edge path": self.path_}
        return {
            name: (part.decision_function(cohort) - part.scale()[0]) / part.scale()[1] for name, part in parts.items()
        }

    def contributions(self, person: Cohort) -> dict[str, Array]:
        own = super().contributions(person)
        path = self.path_.contributions(person)
        return {atlas: parts + self.weight_.slope * own.get(atlas, 0) for atlas, parts in path.items()}

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        self.path_: Model = Auto(atlases=tuple(self.regions_))
        # Both are scores of people unseen, so the weight meets the errors that new people will bring.
        offset = self.path_.fit_held_out(cohort, y)
        self.weight_ = Calibration.to_target(cohort.target, self._start().fit_held_out(cohort, y, observer), y, offset)
        self._scale_by(offset)
        self.details_ = self.model_.details_ | {"weight beside the edge path": self.weight_.slope}

    def _log_odds(self, cohort: Cohort) -> Array:
        return self.weight_(self.model_.decision_function(cohort)) + self.path_.decision_function(cohort)
