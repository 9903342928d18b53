"""What every model shares: the estimator interface, and the checks before fitting and predicting."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError, first_few
from restdx.features.scan import FEWEST_FRAMES
from restdx.models.settings import Names, validated

# After each epoch: the share of the fit that is done, and a function that scores people as it now stands.
Observer: TypeAlias = Callable[[float, Callable[[Cohort], Array] | None], None]


class Importance(NamedTuple):
    """What drives a model in one atlas. Larger in size is more important."""

    edges: Array  # (regions, regions)
    regions: Array
    edge_method: str
    region_method: str


@dataclass(repr=False, eq=False, kw_only=True)
class Model(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of people. Settings are dataclass fields; learned state ends in `_`."""

    random_state: int = 0

    def fit(self, cohort: Cohort, y: Any, observer: Observer | None = None) -> Self:
        labels = self._begin(cohort, y)
        self._fit(cohort.blind(), labels, observer)
        return self

    def fit_and_permute(
        self, train: Cohort, y: Array, shuffles: Array, test: Cohort, observer: Observer | None = None
    ) -> Array:
        """Fit to `y`. Return test people's log-odds under it, then under a refit to each row of `shuffles`."""
        fits = chain([self.fit(train, y, observer)], (clone(self).fit(train, each) for each in shuffles))
        return np.stack([fit.decision_function(test) for fit in fits])

    def decision_function(self, cohort: Cohort) -> Array:
        """Log-odds of the second class. Each person's depends on that person alone."""
        check_is_fitted(self)
        for name, regions in self.regions_.items():
            if cohort.atlas(name).names != regions:
                raise InputError(f"The regions of atlas {name!r} are not those that the model was fitted on.")
        self._check_lengths(cohort, list(self.regions_))
        return np.asarray(self._log_odds(cohort.blind()), float)

    def predict_proba(self, cohort: Cohort) -> Array:
        probability = expit(self.decision_function(cohort))
        return np.column_stack([1 - probability, probability])

    def predict(self, cohort: Cohort) -> Array:
        positive = self.decision_function(cohort) >= 0
        return np.asarray(self.classes_[positive.astype(int)])

    def check(self, cohort: Cohort) -> None:
        """Raise what a fit would, before any training."""
        if not isinstance(cohort, Cohort):
            raise InputError("Models take a Cohort: see restdx.load_cohort and restdx.Cohort.from_arrays.")
        for name, value in self.settings().items():
            # Only a value of another form is replaced: scikit-learn compares settings by identity.
            if getattr(self, name) != value or type(getattr(self, name)) is not type(value):
                setattr(self, name, value)
        self._check_lengths(cohort, [cohort.atlas(name).name for name in self.atlases_in(cohort)])

    def settings(self) -> dict[str, Any]:
        return validated(type(self), type(self).__name__.lower(), self.get_params(deep=False))

    def atlases_in(self, cohort: Cohort) -> list[str]:
        """The atlases that the model would use."""
        return []

    def columns_used(self) -> dict[str, list[str]]:
        """The columns of the table that a fitted model reads, each with its known texts unless it is a number."""
        return {}

    def fewest_frames(self) -> tuple[int, str]:
        """The shortest scan that the model can use, and what else would help."""
        return FEWEST_FRAMES, ""

    def memory_needed(self, cohort: Cohort) -> int:
        """About how many bytes one fit takes, apart from what fits share."""
        edges = sum(len(cohort.atlas(name)) ** 2 // 2 for name in self.atlases_in(cohort))
        return 300_000_000 + 16 * len(cohort) * (edges + len(cohort))

    def refits_cheaply(self) -> bool:
        """Whether `fit_and_permute` costs little more than one fit."""
        return False

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        """For each atlas, what drives the fitted model on these people."""
        raise NotImplementedError

    def contributions(self, person: Cohort) -> dict[str, Array]:
        """For each atlas, how far each connection moved one person's log-odds, (regions, regions)."""
        raise NotImplementedError

    def _begin(self, cohort: Cohort, y: Any) -> Array:
        """Forget any earlier fit, check the input, and return the labels as 0 and 1."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_network"]:
            delattr(self, name)
        self.check(cohort)
        classes, labels = np.unique(np.asarray(y), return_inverse=True)
        if labels.shape != cohort.shape or len(classes) != 2 or np.bincount(labels).min() < 2:
            raise InputError("Fitting needs one label for each person: two classes, of two people or more each.")
        self.classes_ = classes
        self.regions_ = {name: cohort.atlas(name).names for name in self.atlases_in(cohort)}
        self.details_: dict[str, Any] = {}
        return labels

    def _check_lengths(self, cohort: Cohort, atlases: list[str]) -> None:
        fewest, advice = self.fewest_frames()
        for name in atlases:
            scans = zip(cohort.ids, cohort.scans(name), strict=True)
            if short := [f"{person} ({len(scan)})" for person, scan in scans if len(scan) < fewest]:
                raise InputError(
                    f"{type(self).__name__} needs scans of {fewest} frames or more. Too short: {first_few(short)}. "
                    f'Leave them out with --where "frames >= {fewest}"{advice}.'
                )

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        raise NotImplementedError

    def _log_odds(self, cohort: Cohort) -> Array:
        raise NotImplementedError


@dataclass(repr=False, eq=False, kw_only=True)
class MultiAtlas(Model):
    """A model of any number of atlases; by default, of all that the cohort has."""

    atlases: Names = ()

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return list(dict.fromkeys(self.atlases or cohort.atlases))


def first_atlas(cohort: Cohort, chosen: str | None) -> list[str]:
    """For a model of one atlas: the chosen one, else AAL, else the cohort's first."""
    return [chosen or ("aal116" if "aal116" in cohort.atlases else next(iter(cohort.atlases)))]
