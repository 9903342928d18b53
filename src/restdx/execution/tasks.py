"""One fit as a pure function: the same task gives the same bits in any process."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.execution.fits import Detail, Driver, Fit
from restdx.files import digest
from restdx.identity import Identity
from restdx.models.base import Importance, Model
from restdx.models.fitting import fit_and_permute, scale_of
from restdx.models.mixins import TrainsInEpochs
from restdx.models.structure import importance_as_published, layer_of, layers, part_scores
from restdx.models.wrappers.base import expanded
from restdx.threads import one_thread

# Seeds and thread limits belong to the whole process, and a cluster's worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


class Fold(NamedTuple):
    """One split of a cohort."""

    name: str  # as it is in `predictions.csv`
    train: Array  # the positions of those who train
    test: Array  # the positions of those who are scored
    local: Array = np.empty(0, int)  # Those of the test site whom the score is adapted to. They are not tested.


@dataclass(frozen=True, eq=False)
class Task:
    """One fit. It holds the training people's labels and no others."""

    name: str  # what the run calls the model
    model: Model
    version: Identity  # of the model's settings and code
    data: str  # a digest of all that the model is given of the cohort
    seed: int  # which repeat of the protocol this is
    fold: Fold  # who trains, and who is scored
    labels: Array
    shuffles: Array  # (permutations, training people) labels to refit to, if the model does that cheaply
    trace: bool = False  # score the test people after each epoch
    explain: bool = False  # keep what drives the fit
    purpose: str = ""  # what it is for, if not for the model's own result

    @cached_property
    def random_state(self) -> int:
        """The fit's seed. No setting is in it, so that two variants of a model are paired."""
        return int(digest(self.seed, self.fold.name)[:7], 16) + self.model.random_state

    @cached_property
    def key(self) -> str:
        """Equal for tasks that give equal results."""
        arrays = (self.fold.train, self.fold.test, self.fold.local, self.labels, self.shuffles)
        content = [hashlib.sha256(each.tobytes()).hexdigest() for each in arrays]
        return digest(self.version.digest, self.data, self.random_state, content, self.trace, self.explain)

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.name, f"seed {self.seed}", f"fold {self.fold.name}", self.purpose)))


def run_task(task: Task, cohort: Cohort, progress: Callable[[float], None] = lambda share: None) -> Fit:
    """Fit and score. A failure is returned, not raised, so that it costs no other fit."""
    with _ONE_AT_A_TIME, one_thread():
        return run_light_task(task, cohort, progress)


def run_light_task(task: Task, cohort: Cohort, progress: Callable[[float], None] = lambda share: None) -> Fit:
    """The same beside other threads, for a model that draws nothing. The caller limits the libraries' threads."""
    started = time.perf_counter()
    try:
        fit = _fit(task, cohort[task.fold.train], cohort[np.r_[task.fold.test, task.fold.local]], progress)
    except Exception as error:
        fit = Fit(error=f"{type(error).__name__}: {error}")
    fit.seconds = time.perf_counter() - started
    return fit


def _fit(task: Task, train: Cohort, test: Cohort, progress: Callable[[float], None]) -> Fit:
    model = expanded(clone(task.model).set_params(random_state=task.random_state))
    tested = len(task.fold.test)
    epoch_scores = []

    def observe(share: float, score: Callable[[Cohort], Array] | None) -> None:
        progress(share)
        if task.trace and score:
            epoch_scores.append(score(test))

    if task.explain:
        scores = model.fit(train, task.labels, observe).decision_function(test)[None]
    else:
        scores = fit_and_permute(model, train, task.labels, task.shuffles, test, observe)
    if scores.shape[1:] != train.target.no_scores(len(test)).shape or not np.isfinite(scores).all():
        raise ValueError("The model must give one finite score for each person.")
    network = layer_of(model, TrainsInEpochs)
    fit = Fit(
        scores=scores[0, :tested].copy(),
        local_scores=scores[0, tested:].copy(),
        scale=scale_of(model),
        shuffled_scores=scores[1:, :tested].round(4),
        part_scores=part_scores(model, test[:tested]),
        epoch_scores=epoch_scores,
        training=network.training_ if network else None,
        details=[Detail(*item) for layer in reversed(layers(model)) for item in layer.details_.items()],
        methods=model.describe(),
    )
    if task.explain:
        fit.importance = drivers(model.importance, train, task.labels)
        fit.published_importance = drivers(partial(importance_as_published, model), train, task.labels)
    return fit


def drivers(importance: Callable[[Cohort], dict[str, Importance]], cohort: Cohort, y: Array | None) -> list[Driver]:
    """What drives a model in each atlas for each contrast: among that one's people, or without `y` among everyone."""
    found = []
    for contrast in cohort.target.contrasts:
        people = cohort if y is None else cohort[contrast.among(y)[0]]
        found += [
            Driver.of(atlas, contrast.name, each) for atlas, each in importance(people.for_contrast(contrast)).items()
        ]
    return found
