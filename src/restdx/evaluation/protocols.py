"""Protocols: who is tested in which fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.filters import matches
from restdx.errors import InputError, first_few, unknown

MOST_SEEDS = 1000


class Fold(NamedTuple):
    name: str
    train: Array
    test: Array


@dataclass(frozen=True)
class Protocol:
    """`cv` is kfold, site or column:NAME. With `test`, a condition, those who meet it are tested once instead."""

    cv: str = "kfold"
    folds: int = 10
    seeds: int = 1
    test: str | None = None

    def __post_init__(self) -> None:
        if self.cv not in ("kfold", "site") and not self.cv.startswith("column:"):
            raise unknown("--cv", self.cv, ("kfold", "site", "column:NAME"))
        if self.folds < 2 or not 1 <= self.seeds <= MOST_SEEDS:
            raise InputError(f"Use --folds of 2 or more, and --seeds of 1 to {MOST_SEEDS:,}.")
        if self.test and self.cv != "kfold":
            raise InputError("Transfer has one split, so --cv does not apply. Leave out one or the other.")

    def split(self, cohort: Cohort, seed: int) -> list[Fold]:
        labels, groups = cohort.labels, self._groups(cohort, seed)
        folds = []
        for name in pd.unique(groups.dropna().sort_values()):
            tested = (groups == name).to_numpy()
            fold = Fold(str(name).removesuffix(".0"), *map(np.flatnonzero, (~tested, tested)))
            if (counts := np.bincount(labels[fold.train], minlength=2)).min() < 2:
                raise InputError(
                    f"Fold {fold.name} would train on {counts[1]} patients and {counts[0]} controls, and needs two "
                    "of each. Add people, or split them another way."
                )
            folds.append(fold)
        return folds

    def describe(self, folds: int) -> str:
        if self.test:
            design = f"one split, testing those for whom {self.test} and training on the rest"
        elif self.cv == "kfold":
            design = f"stratified {folds}-fold cross-validation"
        elif self.cv == "site":
            design = f"leave-one-site-out cross-validation over {folds} sites"
        else:
            design = f"cross-validation on the {folds} folds of the column {self.cv.removeprefix('column:')}"
        return design + (f", repeated with {self.seeds} seeds" if self.seeds > 1 else "")

    def _groups(self, cohort: Cohort, seed: int) -> pd.Series:
        """The fold in which each person is tested; missing for those who only train."""
        if self.test:
            tested = matches(cohort.people, self.test)
            if len(set(cohort.labels[tested])) < 2:
                raise InputError(f"The test people ({self.test}) must include patients and controls.")
            return pd.Series(np.where(tested, "test", None))  # type: ignore[call-overload]
        if self.cv == "kfold":
            return pd.Series(stratified_folds(cohort.labels, cohort.sites, self.folds, seed))
        column = self.cv.removeprefix("column:").strip().lower()
        if column not in cohort.people:
            raise InputError(f"--cv {self.cv} needs that column. {unknown('column', column, cohort.people.columns)}")
        groups = cohort.people[column]
        if groups.isna().any():
            missing = cohort.people["participant_id"][groups.isna()]
            raise InputError(f"No {column} is given for {first_few(missing)}. Fill it in, or leave them out.")
        if groups.nunique() < 2:
            raise InputError(f"Everyone has the same {column}, so --cv {self.cv} cannot split. Use --cv kfold.")
        return groups


def stratified_folds(labels: Array, sites: Array, folds: int, seed: int) -> Array:
    """Deal each site's controls, then each site's patients, round the folds."""
    if (counts := np.bincount(labels, minlength=2)).min() < folds:
        fix = f"Use --folds {counts.min()}, or add people." if counts.min() > 2 else "Add people."
        raise InputError(
            f"{folds} folds need {folds} people in each class, and there are {counts[1]} patients and "
            f"{counts[0]} controls. {fix}"
        )
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), sites, labels))
    return np.asarray(np.argsort(order) % folds)


def shuffled_labels(cohort: Cohort, folds: list[Fold], count: int) -> Array:
    """(count, people): labels shuffled within each site and fold, which keeps what site alone can predict.

    There are none where the folds hold most labels still, as families of one diagnosis do: no test is possible.
    """
    tested_in = np.full(len(cohort), -1)
    for number, fold in enumerate(folds):
        tested_in[fold.test] = number
    free, within_folds = (
        (pd.Series(cohort.labels).groupby(by).transform("nunique") > 1).sum()
        for by in (cohort.sites, [cohort.sites, tested_in])
    )
    count *= bool(within_folds >= free / 2)
    shuffles = np.tile(cohort.labels.astype(np.int8), (count, 1))
    rng = np.random.default_rng(0)
    for members in pd.Series(tested_in).groupby([cohort.sites, tested_in]).indices.values():
        shuffles[:, members] = rng.permuted(shuffles[:, members], axis=1)
    return shuffles
