"""What two classes and several have in common."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from scipy.stats import entropy

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.statistics.intervals import class_interval
from restdx.statistics.meta_analysis import Effects
from restdx.statistics.metrics import Estimate
from restdx.targets.base import Finding, Metric, Target, Words

WORDS = Words(
    subject="diagnosis",
    metric="AUC",
    meanings={
        "supported": "the scans tell the groups apart, and the confounds that were checked do not explain it",
        "confounded": "something other than the illness tells the groups apart, so the figures are no evidence of it",
        "not shown": "there is too little evidence that the scans tell the groups apart",
    },
    success="It tells the groups apart",
    differ="The groups differ in",
    alike="The groups do not differ significantly in",
    disagreeing="opposite diagnoses",
    reference="controls",
    regression="logistic regression",
    loss="classification",
    effect_size="Cohen's d",
    metrics_method=(
        "Metrics were computed from the pooled test predictions, with a threshold of 0.5. For the AUC, each fold's "
        "scores were first converted to z-scores, using cross-validated scores from within its training set."
    ),
    unsupported="cannot tell two classes apart. Use another model",
)


def words_for(subject: str, classes: Sequence[str]) -> Words:
    """For two classes that are no diagnoses."""
    meanings: dict[Finding, str] = {
        "supported": f"the scans predict {subject}, and the confounds that were checked do not explain it",
        "confounded": f"something other than the scans predicts {subject}, so the figures are no evidence that they do",
        "not shown": f"there is too little evidence that the scans predict {subject}",
    }
    return WORDS._replace(
        subject=subject,
        meanings=meanings,
        success=f"It predicts {subject}",
        disagreeing=f"another {subject}",
        reference=f"{classes[0]} group",
    )


class Classes(Target):
    """Diagnoses. `y` is the place of a person's class in `classes`."""

    classes: tuple[str, ...]

    headline: ClassVar[str] = "auc"
    chance: ClassVar[float] = 0.5
    moved_by_a_shift: ClassVar[tuple[str, str]] = "balanced_accuracy", "balanced accuracy"

    @property
    def strata_names(self) -> tuple[str, ...]:
        return self.classes

    def values(self, people: pd.DataFrame) -> Array:
        written = people[self.column].to_numpy(object)
        return np.asarray((written[:, None] == np.array(self.classes, object)).argmax(axis=1))

    def as_written(self, y: Array) -> Array:
        return np.take(self.classes, y)

    def knows(self, people: pd.DataFrame) -> Array:
        return people[self.column].isin(self.classes).to_numpy()

    def strata(self, y: Array) -> Array:
        return y

    def groups(self, y: Array) -> dict[str, Array]:
        return {name: y == label for label, name in reversed(list(enumerate(self.classes)))}

    def controls(self, y: Array) -> Array:
        return np.asarray((y == 0) & bool(self.control_name))

    def summary(self, y: Array) -> str:
        return ", ".join(f"{who.sum()} {name}" for name, who in self.groups(y).items())

    def encode(self, labels: Any) -> tuple[Array, Array]:
        names, y = np.unique(np.asarray(labels), return_inverse=True)
        if len(names) != len(self.classes) or np.bincount(y.ravel()).min() < 2:
            count = "two" if len(self.classes) == 2 else len(self.classes)
            raise InputError(f"Fitting needs one label for each person: {count} classes, of two people or more each.")
        return names, y

    def plain_regression(self) -> Any:
        # Imported here: reading a study, or scoring with a trained model, never waits for it.
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=1000)

    def headline_at(self, signal: Array) -> Array:
        return np.asarray(ndtr(signal))

    def loss_of_guessing(self, y: Array) -> float:
        return float(entropy(np.bincount(y)))

    @staticmethod
    def _within_site(auc: Callable[..., Estimate], sites: Array) -> dict[str, Metric]:
        """The AUC within site, where there are several."""
        if len(set(sites)) < 2:
            return {}
        within = partial(auc, sites=sites)
        return {"within_site_auc": Metric("AUC within site", "site AUC", within, class_interval, ranks=True)}

    def site_effects(self, values: Array, ys: Sequence[Array]) -> Effects:
        people = np.array([len(y) for y in ys])
        # The pairs of people who are of different classes.
        pairs = (people**2 - np.array([np.square(np.bincount(y)).sum() for y in ys])) / 2
        middle = np.clip(values.mean(), 0.05, 0.95)
        variances = (people + 1) / (3 * pairs * middle * (1 - middle))
        return Effects(logit((values * pairs + 0.5) / (pairs + 1)), variances, expit)
