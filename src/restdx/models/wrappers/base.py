"""What all wrappers share: whatever they do not change, they pass on to their model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from sklearn.base import clone

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.models.base import Importance, Model


@dataclass(repr=False, eq=False, kw_only=True)
class Wrapper(Model):
    """A model around another, of which it fits a copy as `model_`.

    Args:
        model: Any model.
    """

    model: Any = field(kw_only=False)

    learned: ClassVar[Mapping[str, Any]] = {"model_": Model}

    def check(self, cohort: Cohort) -> None:
        if not isinstance(self.model, Model):
            raise InputError(f"{type(self).__name__} wraps a restdx model. For another, see restdx.OnFeatures.")
        self.model.check(cohort)
        super().check(cohort)

    def innermost(self) -> Model:
        return self._inner.innermost()

    def granted(self) -> tuple[str, ...]:
        return self._inner.granted()

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return self._inner.atlases_in(cohort)

    def predicts_numbers(self) -> bool:
        return self._inner.predicts_numbers()

    def reads_measures(self) -> bool:
        return self._inner.reads_measures()

    def standard_measures(self, cohort: Cohort) -> Array:
        return self._inner.standard_measures(cohort)

    def needs_series(self) -> bool:
        return self._inner.needs_series()

    def fewest_frames(self) -> tuple[int, str]:
        return self._inner.fewest_frames()

    def memory_needed(self, cohort: Cohort) -> int:
        return self._inner.memory_needed(cohort)

    def on_device(self, device: str) -> Self:
        copy: Self = clone(self).set_params(model=self.model.on_device(device))
        return copy

    def trains_on(self) -> str | None:
        return self._inner.trains_on()

    def schedule(self) -> dict[str, int]:
        return self._inner.schedule()

    def columns_used(self) -> dict[str, list[str]]:
        return self.model_.columns_used()

    def history(self) -> list[dict[str, Any]]:
        return self.model_.history()

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        return self.model_.importance(self.model_._view(cohort))

    def part_scores(self, cohort: Cohort) -> dict[str, Array]:
        return self.model_.part_scores(self.model_._view(cohort))

    def contributions(self, person: Cohort) -> dict[str, Array]:
        return self.model_.contributions(self.model_._view(person))

    @property
    def _inner(self) -> Model:
        inner: Model = getattr(self, "model_", self.model)
        return inner

    def _start(self, **settings: Any) -> Model:
        """Make `model_`: an unfitted copy that follows this fit's seed."""
        seed = self.model.random_state + self.random_state
        fresh: Model = clone(self.model).set_params(**settings, random_state=seed).expanded()
        self.model_: Model = fresh
        return fresh
