"""One fit as a pure function: the same task gives the same bits in any process."""

import hashlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from restdx._version import __version__
from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.evaluation.protocols import Fold
from restdx.features.connectivity import upper
from restdx.files import digest
from restdx.models.base import Model

NUMERICAL_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")
FITTING_CODE = ("features/*.py", "models/**/*.py", "cohort/store.py", "evaluation/tasks.py", "evaluation/search.py")
# Seeds and thread limits belong to the whole process, and a cluster's worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


@cache
def code_version() -> dict[str, str]:
    """All that can change a fit's result, apart from its data and settings."""
    package = Path(__file__).parents[1]
    sources = [path.read_text("utf-8") for pattern in FITTING_CODE for path in sorted(package.glob(pattern))]
    libraries = {name: version(name).partition("+")[0] for name in NUMERICAL_LIBRARIES}
    return {"restdx": __version__, "source": digest(sources)[:16], **libraries}


def description(model: Model) -> dict[str, Any]:
    """A model's class and every setting that shapes its result."""
    settings = {k: description(v) if isinstance(v, Model) else v for k, v in model.settings().items() if k != "device"}
    return {"class": type(model).__name__, **settings}


@dataclass(frozen=True, eq=False)
class Task:
    """It holds the training people's labels and no others."""

    name: str
    model: Model
    seed: int
    fold: Fold
    labels: Array
    shuffles: Array  # (permutations, training people)
    trace: bool = False  # score the test people after each epoch
    explain: bool = False

    @cached_property
    def random_state(self) -> int:
        return int(digest(description(self.model), self.seed, self.fold.name)[:7], 16)

    @cached_property
    def key(self) -> str:
        """Equal for tasks that give equal results on one cohort."""
        arrays = (self.fold.train, self.fold.test, self.labels, self.shuffles)
        content = [hashlib.sha256(each.tobytes()).hexdigest() for each in arrays]
        return digest(description(self.model), self.seed, self.fold.name, content, self.trace, self.explain)

    def __str__(self) -> str:
        return f"{self.name}, seed {self.seed}, fold {self.fold.name}"


@dataclass
class Fit:
    """What a task leaves, as JSON holds it. Scores are the test people's log-odds."""

    scores: list[float] = field(default_factory=list)
    shuffled_scores: list[list[float]] = field(default_factory=list)
    epoch_scores: list[list[float]] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, dict[str, Any]] = field(default_factory=dict)
    seconds: float = 0.0
    error: str = ""


def run_task(task: Task, cohort: Cohort, progress: Callable[[float], None] = lambda share: None) -> Fit:
    """Fit and score. A failure is returned, not raised, so that it costs no other fit."""
    with _ONE_AT_A_TIME, threadpool_limits(1):
        started = time.perf_counter()
        try:
            fit = _fit(task, cohort[task.fold.train], cohort[task.fold.test], progress)
        except Exception as error:
            fit = Fit(error=f"{type(error).__name__}: {error}")
        fit.seconds = time.perf_counter() - started
    return fit


def _fit(task: Task, train: Cohort, test: Cohort, progress: Callable[[float], None]) -> Fit:
    model: Model = clone(task.model).set_params(random_state=task.random_state)
    fit = Fit()

    def observe(share: float, score: Callable[[Cohort], Array] | None) -> None:
        progress(share / (1 if model.refits_cheaply() else 1 + len(task.shuffles)))
        if task.trace and score:
            fit.epoch_scores.append(score(test).tolist())

    scores = model.fit_and_permute(train, task.labels, task.shuffles, test, observe)
    if not np.isfinite(scores).all():
        raise FloatingPointError("The model gave a score that is not a number.")
    fit.scores, fit.shuffled_scores = scores[0].tolist(), scores[1:].round(5).tolist()
    fit.history, fit.details = getattr(model, "history_", []), model.details_
    if task.explain:
        for atlas, found in model.importance(train).items():
            fit.importance[atlas] = found._asdict() | {
                "edges": upper(found.edges).tolist(),
                "regions": found.regions.tolist(),
            }
    return fit
