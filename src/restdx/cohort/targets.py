"""What is predicted. A target owns its values, its link, its loss and its metrics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit

from restdx.arrays import Array
from restdx.cohort.metrics import METRICS, Metric
from restdx.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class TwoClasses:
    """Patients against controls. A model's score is the log-odds of the second class.

    Args:
        classes: The controls' name, then the patients'.
        column: The column that holds those names.
    """

    classes: tuple[str, str] = ("control", "patient")
    column: str = "diagnosis"

    def values(self, people: pd.DataFrame) -> Array:
        """1 for a patient, 0 for a control.

        Args:
            people: A table that has the target's column.
        """
        return (people[self.column] == self.classes[1]).to_numpy(int)

    def encode(self, y: Any) -> tuple[Array, Array]:
        """The two labels that a caller uses, and each person's as 0 or 1.

        Args:
            y: One label for each person.
        """
        names, codes = np.unique(np.asarray(y), return_inverse=True)
        if len(names) != 2 or np.bincount(codes.ravel()).min() < 2:
            raise InputError("Fitting needs one label for each person: two classes, of two people or more each.")
        return names, codes

    def strata(self, y: Array) -> Array:
        """The whole numbers that a split keeps in balance.

        Args:
            y: Each person's value.
        """
        return y

    def link(self, scores: Any) -> Array:
        """Probabilities.

        Args:
            scores: Log-odds.
        """
        return np.asarray(expit(scores))

    def loss(self, scores: "Tensor", y: "Tensor") -> "Tensor":
        """What a network minimises: the mean cross-entropy.

        Args:
            scores: Each person's log-odds.
            y: Each person's value.
        """
        # Imported here: the linear models never wait for torch.
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(scores, y)

    @property
    def metrics(self) -> dict[str, Metric]:
        """Each takes the values and the predictions. The first is the one to maximise."""
        return METRICS


Target: TypeAlias = TwoClasses
