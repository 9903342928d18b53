"""The contract of a model: what it is given, what it must say, and the checks before fitting and predicting."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.errors import InputError, first_few
from restdx.features.connectivity import correlation_with, fisher_z_edges, from_upper
from restdx.features.scan import FEWEST_FRAMES
from restdx.models.covariates import check_columns
from restdx.models.settings import Names, settings_of
from restdx.statistics.calibration import Scale
from restdx.targets import Target, TwoClasses

# After each epoch: the share of the fit that is done, and a function that scores people as it now stands.
Observer: TypeAlias = Callable[[float, Callable[[Cohort], Array] | None], None]
USUAL_REGIONS_SHOWN = 10


@dataclass(frozen=True)
class Tags:
    """What a model can do, and what it needs."""

    targets: tuple[str, ...] = (TwoClasses.kind,)  # the kinds of target that it can be fitted to
    covariates: tuple[str, ...] = ()  # the columns of the table that it is given
    needs_series: bool = False  # whether connectivity matrices are not enough
    reads_measures: bool = False
    is_light: bool = False  # whether a fit, once features exist, costs less than starting a worker for it
    fewest_frames: int = FEWEST_FRAMES
    if_too_short: str = ""  # what else would help with a shorter scan


class Importance(NamedTuple):
    """What drives a model in one atlas. Larger in size is more important."""

    edges: Array  # a value for each connection, (regions, regions)
    regions: Array  # a value for each region
    edge_method: str  # what a connection's value is, in words
    region_method: str
    regions_shown: int = USUAL_REGIONS_SHOWN  # how many of the top regions to list
    signed: bool = True  # whether a connection's value is positive where it is stronger in patients, or has only a size
    # For a mean over several networks, the standard deviation of their own values.
    edge_sd: Array | None = None
    region_sd: Array | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class Model(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of people. Settings are dataclass fields, and learned state ends in `_`.

    A subclass learns in `_fit` and scores in `_log_odds`. Both get a cohort with no column but those that its
    `covariates` setting names. To be saved, it lists its learned attributes and their types in `learned`. To say
    what else it can do or needs, it extends `tags`.

    Args:
        random_state: The seed of whatever the fit draws. An evaluation adds each fold's own seed to it.

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> model = restdx.Auto().fit(cohort[:30], cohort.labels[:30])
        >>> model.predict_proba(cohort[30:]).shape
        (10, 2)
    """

    random_state: int = 0

    learned: ClassVar[Mapping[str, Any] | None] = None

    @property
    def tags(self) -> Tags:
        """What it can do and needs. A subclass returns `dataclasses.replace(super().tags, ...)`."""
        return Tags(covariates=tuple(getattr(self, "covariates", ())))

    def fit(self, cohort: Cohort, y: Any, observer: Observer | None = None) -> Self:
        """Learn from these people.

        Args:
            cohort: The training people.
            y: One label for each, such as `cohort.labels`. Of two, the later when sorted is the patients'.
            observer: Told of the progress.

        Returns:
            The model itself.
        """
        labels = self._begin(cohort, y)
        self._fit(self._view(cohort), labels, observer)
        return self

    def decision_function(self, cohort: Cohort) -> Array:
        """Score people. Each person's score depends on that person alone.

        Args:
            cohort: The people to score.

        Returns:
            Each one's log-odds of the second class, or their predicted number. For several classes, a column for each
            pair of them, in the order (0, 1), (0, 2), ... (1, 2), with the log-odds of the later one.
        """
        check_is_fitted(self)
        for name, regions in self.regions_.items():
            if cohort.atlas(name).names != regions:
                raise InputError(f"The regions of atlas {name!r} are not those that the model was fitted on.")
        self._check_scans(cohort, list(self.regions_))
        return np.asarray(self._log_odds(self._view(cohort)), float)

    def predict_proba(self, cohort: Cohort) -> Array:
        """Each class's probability.

        Args:
            cohort: The people to score.

        Returns:
            (people, classes), in the order of `classes_`. Each row sums to 1.
        """
        scores = self.decision_function(cohort)
        return self.target_.class_probabilities(scores)

    def predict(self, cohort: Cohort) -> Array:
        """Class people, or predict their number.

        Args:
            cohort: The people to score.

        Returns:
            Each one's most probable class, as `fit` was given it; or their number.
        """
        scores = self.decision_function(cohort)
        return self.target_.predicted(scores, self.classes_)

    def check(self, cohort: Cohort) -> None:
        """Raise what a fit on these people would, before any training."""
        if not isinstance(cohort, Cohort):
            raise InputError("Models take a Cohort: see restdx.load_cohort and restdx.Cohort.from_arrays.")
        if type(self).predict_proba is not Model.predict_proba:
            raise InputError(f"{type(self).__name__} has its own predict_proba. Override _log_odds, which all use.")
        for name, value in settings_of(self).items():
            # Only a value of another form is replaced: scikit-learn compares settings by identity.
            given = getattr(self, name)
            if given is not value and (type(given) is not type(value) or repr(given) != repr(value)):
                setattr(self, name, value)
        if cohort.target.kind not in self.tags.targets:
            raise InputError(f"{type(self).__name__} {cohort.target.words.unsupported}.")
        check_columns(cohort, self.tags.covariates)
        self._check_scans(cohort, [cohort.atlas(name).name for name in self.atlases_in(cohort)])

    def atlases_in(self, cohort: Cohort) -> list[str]:
        """Which of a cohort's atlases it would use."""
        return list(cohort.atlases)

    def describe(self) -> list[str]:
        """What the fitted model did, for a methods paragraph: what it is, then each thing that was added."""
        return [f"the class {type(self).__name__}"]

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        """What drives the fitted model: by default, its activation pattern (Haufe et al. 2014).

        A weight may only cancel noise, where a pattern shows signal.

        Args:
            cohort: The people on whom it is measured. For several classes, those of one pair.

        Returns:
            For each of its atlases, a value for each connection and region.
        """
        scores, result = cohort.target.score(self.decision_function(cohort)), {}
        for atlas in self.regions_:
            pattern = from_upper(correlation_with(scores, cohort.features(fisher_z_edges, atlas)[:]))
            result[atlas] = Importance(
                pattern,
                np.sqrt(np.square(pattern).mean(axis=1)),
                "connection's correlation with the model's score (Haufe's pattern)",
                "root mean square correlation of the region's connections with the model's score",
            )
        return result

    def contributions(self, person: Cohort) -> dict[str, Array]:
        """How far each connection moved one person's score.

        Args:
            person: A cohort of one. For several classes, its target is the pair whose score is meant.

        Returns:
            (regions, regions) for each atlas in which it can say; by default, none.
        """
        return {}

    def _view(self, cohort: Cohort) -> Cohort:
        return cohort.blind(self.tags.covariates)

    def _begin(self, cohort: Cohort, labels: Any) -> Array:
        """Forget any earlier fit, check the input, and return each person's `y`."""
        for name in set(vars(self)) - {field.name for field in fields(self)}:
            if name.endswith("_") or name == "_network":
                delattr(self, name)
        self.check(cohort)
        self.target_: Target = cohort.target
        self.classes_, y = cohort.target.encode(labels)
        if y.shape != cohort.shape:
            raise InputError(f"Fitting needs one label for each person, and has {y.size} for {len(cohort)}.")
        if len(set(cohort.groups)) < 2:
            raise InputError("The training people are all in one group. Group by a column that parts them.")
        self.regions_ = {name: cohort.atlas(name).names for name in self.atlases_in(cohort)}
        self.columns_: dict[str, list[str]] = {
            str(name): [] if column.dtype.kind in "fiub" else sorted(set(column.dropna().astype(str)))
            for name, column in self._view(cohort).people.items()
        }
        # Learned values that the report lists. Nothing is decided from them.
        self.details_: dict[str, float | str] = {}
        self.scale_ = Scale()
        return y

    def _check_scans(self, cohort: Cohort, atlases: list[str]) -> None:
        tags = self.tags
        fewest = tags.fewest_frames
        for name in atlases:
            if cohort.has_series(name):
                lengths = map(len, cohort.scans(name))
                if short := [f"{cohort.ids[at]} ({length})" for at, length in enumerate(lengths) if length < fewest]:
                    raise InputError(
                        f"{type(self).__name__} needs scans of {fewest} frames or more. Too short: "
                        f'{first_few(short)}. Leave them out with --where "frames >= {fewest}"{tags.if_too_short}.'
                    )
            elif tags.needs_series:
                raise InputError(
                    f"{type(self).__name__} needs series, and {name} has only matrices. Use another model."
                )

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        raise NotImplementedError

    def _log_odds(self, cohort: Cohort) -> Array:
        raise NotImplementedError


@dataclass(repr=False, eq=False, kw_only=True)
class MultiAtlas(Model):
    """A model of any number of atlases.

    Args:
        atlases: Which to use; by default, all that the cohort has.
    """

    atlases: Names = ()

    def atlases_in(self, cohort: Cohort) -> list[str]:
        return list(dict.fromkeys(self.atlases or cohort.atlases))


def first_atlas(cohort: Cohort, chosen: str | None) -> list[str]:
    """For a model of one atlas: the chosen one, else AAL, else the cohort's first."""
    return [chosen or ("aal116" if "aal116" in cohort.atlases else next(iter(cohort.atlases)))]
