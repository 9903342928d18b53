"""Ways to fit any model, by its own shortcut where it has one."""

import numpy as np
from sklearn.base import clone

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models.base import Model, Observer
from restdx.models.mixins import FitsManyLabellings, ScoresHeldOut
from restdx.models.splits import INNER_FOLDS, inner_folds
from restdx.statistics.calibration import Scale


def fit_held_out(model: Model, cohort: Cohort, y: Array, observer: Observer | None = None) -> Array:
    """Fit, and return each training person's score from a fit without their group; NaN where there is none."""
    if isinstance(model, ScoresHeldOut) and _stands_for_its_fit(model, "_fit_held_out"):
        return model.fit_held_out(cohort, y, observer)
    scores = cohort.target.no_scores(len(y))
    for train, test in inner_folds(cohort, y, INNER_FOLDS, model.random_state):
        scores[test] = clone(model).fit(cohort[train], y[train]).decision_function(cohort[test])
    model.fit(cohort, y, observer)
    return scores


def fit_and_permute(
    model: Model, train: Cohort, y: Array, shuffles: Array, test: Cohort, observer: Observer | None = None
) -> Array:
    """The test people's scores under `y`; then, if it refits cheaply, their z-scores under each row of `shuffles`.

    Afterwards the model can describe its fit, but may need fitting again to score anyone else.
    """
    if isinstance(model, FitsManyLabellings) and refits_cheaply(model):
        return model.fit_labellings(train, np.vstack([y, shuffles]), test, observer)
    assert not len(shuffles), "each refit of such a model is a task of its own"
    return model.fit(train, y, observer).decision_function(test)[None]


def refits_cheaply(model: Model) -> bool:
    """Whether `fit_and_permute` costs little more than one fit."""
    return isinstance(model, FitsManyLabellings) and _stands_for_its_fit(model, "_fit_labellings")


def scale_of(model: Model) -> Scale:
    """A fitted model's scale, unless a user's subclass has changed the score that it was measured on."""
    own_score = not all(each.__module__.startswith("restdx.") for each in (model._log_odds, model.decision_function))
    return Scale() if own_score else model.scale_


def standard_scores(model: Model, cohort: Cohort) -> Array:
    """A fitted model's scores, as z-scores among its held-out training people."""
    return scale_of(model).standard(model.decision_function(cohort))


def _stands_for_its_fit(model: Model, shortcut: str) -> bool:
    """False once a subclass has changed the fit or the score, and not the shortcut."""
    owner = next(kind for kind in type(model).__mro__ if shortcut in vars(kind))
    replaced = ("fit", "_fit", "decision_function", "_log_odds")
    return all(getattr(type(model), name) is getattr(owner, name) for name in replaced)
