"""Protocols: who is tested in which fold."""

import math
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.filters import in_words, matches
from restdx.errors import InputError, first_few, unknown
from restdx.execution.tasks import Fold
from restdx.files import digest
from restdx.models.splits import assign_folds

MOST_SEEDS = 1000
FEWEST_LOCAL, FEWEST_LEFT_TO_TEST = 5, 4
MOST_USUAL_SEEDS, PEOPLE_TESTED = 10, 2500


@dataclass(frozen=True)
class Protocol:
    """How a cohort is split."""

    cv: str = "kfold"  # "kfold", "site" (leave one out) or "column:NAME"
    folds: int = 10  # their number, for kfold
    seeds: int | None = None  # how many times it is repeated; by default once, and for light models `usual_seeds` times
    test: str | None = None  # A condition. Those who meet it are tested once, instead of a cross-validation.
    adapt: int = 0  # how many of each test site's people the score is also adapted to, in place of being tested
    refitted: bool = True  # false where a trained model scores everyone

    def __post_init__(self) -> None:
        if self.cv not in ("kfold", "site") and not self.cv.startswith("column:"):
            raise unknown("--cv", self.cv, ("kfold", "site", "column:NAME"))
        if self.folds < 2 or not (self.seeds is None or 1 <= self.seeds <= MOST_SEEDS):
            raise InputError(f"Use --folds of 2 or more, and --seeds of 1 to {MOST_SEEDS:,}.")
        if self.test and self.cv != "kfold":
            raise InputError("Transfer has one split, so --cv does not apply. Leave out one or the other.")
        if self.adapt and (self.adapt < FEWEST_LOCAL or not (self.cv == "site" or self.test)):
            raise InputError(f"--adapt takes {FEWEST_LOCAL} people or more, and goes with --cv site or a transfer.")

    @property
    def draws_folds(self) -> bool:
        """Whether another seed gives other folds."""
        return self.cv == "kfold" and self.refitted and not self.test

    def usual_seeds(self, people: int) -> int:
        """Enough repeats that the draw of folds hardly matters, which takes fewer the more people there are."""
        return min(MOST_USUAL_SEEDS, math.ceil(PEOPLE_TESTED / people)) if self.draws_folds else 1

    def split(self, cohort: Cohort, seed: int) -> list[Fold]:
        """One repeat's folds. Nobody trains a fold in which someone of their group is tested."""
        labels, tested_in = cohort.strata, self._tested_in(cohort, seed)
        folds = []
        for name in pd.unique(tested_in.dropna().sort_values()):
            tested = (tested_in == name).to_numpy()
            related = np.isin(cohort.groups, cohort.groups[tested])
            fold = Fold(str(name).removesuffix(".0"), np.flatnonzero(~related), np.flatnonzero(tested))
            if (counts := np.bincount(labels[fold.train], minlength=len(cohort.classes))).min() < 2:
                why = "Nobody trains who may be related to a test person."
                if not (related & ~tested).any():
                    why = f"The rest of {cohort.classes[counts.argmin()]} are all tested in it."
                raise InputError(
                    f"Fold {fold.name} would train on {_counted(cohort, counts)}, and needs two of each. {why} Add "
                    "people, or split them another way."
                )
            folds.append(self._with_local(fold, cohort.groups) if self.adapt else fold)
        if self.adapt and not any(len(fold.local) for fold in folds):
            raise InputError(f"No test site has {self.adapt + FEWEST_LEFT_TO_TEST} people. Give a smaller --adapt.")
        return folds

    def _with_local(self, fold: Fold, groups: Array) -> Fold:
        """They are drawn without regard to their diagnosis. A site that is too small is tested whole."""
        local = np.sort(np.random.default_rng(int(digest(fold.name)[:7], 16)).permutation(fold.test)[: self.adapt])
        others = fold.test[~np.isin(groups[fold.test], groups[local])]
        return fold._replace(test=others, local=local) if len(others) >= FEWEST_LEFT_TO_TEST else fold

    def describe(self, folds: int, seeds: int = 1) -> str:
        """The design, in words."""
        if not self.refitted:
            design = "external validation, with nothing refitted"
        elif self.test:
            design = f"one split, trained on the rest and tested on those whose {in_words(self.test)}"
        elif self.cv == "kfold":
            design = f"stratified {folds}-fold cross-validation"
        elif self.cv == "site":
            design = f"leave-one-site-out cross-validation over {folds} sites"
        else:
            design = f"cross-validation on the {folds} folds of the column {self.cv.removeprefix('column:')}"
        return design + (f", repeated with {seeds} seeds" if seeds > 1 else "")

    def _tested_in(self, cohort: Cohort, seed: int) -> pd.Series:
        """The fold in which each person is tested; missing for those who only train."""
        if self.test:
            tested = matches(cohort.people, self.test, cohort.roles.headings)
            for contrast in cohort.target.contrasts:
                if len(set(contrast.among(cohort.labels[tested])[1])) < 2:
                    raise InputError(
                        f"The test people ({self.test}) must include {' and '.join(contrast.sides[::-1])}."
                    )
            return pd.Series(np.where(tested, "test", None))  # type: ignore[call-overload]
        if self.cv == "kfold":
            _require_enough(cohort, self.folds)
            return pd.Series(assign_folds(cohort, cohort.labels, self.folds, seed))
        column = cohort.roles.site if self.cv == "site" else cohort.name_of(self.cv.removeprefix("column:"))
        if column not in cohort.people:
            raise InputError(f"--cv {self.cv} needs that column. {unknown('column', column, cohort.people.columns)}")
        groups = cohort.people[column]
        if groups.isna().any():
            missing = cohort.people["participant_id"][groups.isna()]
            raise InputError(f"No {column} is given for {first_few(missing)}. Fill it in, or leave them out.")
        if groups.nunique() < 2:
            raise InputError(f"Everyone has the same {column}, so --cv {self.cv} cannot split. Use --cv kfold.")
        return groups


def _counted(cohort: Cohort, counts: Array) -> str:
    """Such as "3 patients and 20 controls"."""
    names = dict.fromkeys(side for contrast in cohort.target.contrasts for side in contrast.sides)
    *others, first = (f"{count} {name}" for name, count in reversed(list(zip(names, counts, strict=True))))
    return f"{', '.join(others)} and {first}"


def _require_enough(cohort: Cohort, folds: int) -> None:
    if (counts := cohort.target.counts(cohort.labels)).min() < folds:
        fix = f"Use --folds {counts.min()}, or add people" if counts.min() > 2 else "Add people"
        others = [name for name, count in zip(cohort.classes, counts, strict=True) if count >= folds]
        if len(others) >= 2:
            fix += f", or keep the other classes: --classes {shlex.quote(','.join(others))}"
        raise InputError(
            f"{folds} folds need {folds} people in each class, and {cohort.classes[counts.argmin()]} is too small: "
            f"there are {_counted(cohort, counts)}. {fix}."
        )


def shuffled_labels(cohort: Cohort, folds: list[Fold], count: int) -> Array:
    """(count, people): labels shuffled within each site and fold, which keeps what site alone can predict.

    There are none where the folds hold most labels still, as families of one diagnosis do: no test is possible.
    """
    people = pd.DataFrame({"y": cohort.labels, "site": cohort.sites, "group": cohort.groups, "fold": -1})
    for number, fold in enumerate(folds):
        people.loc[fold.test, "fold"] = number
    # A site of one person says nothing of any other person, so those may change places.
    people["site"] = people["site"].where(people["site"].duplicated(keep=False), "")
    # A group of one diagnosis changes it as a whole. In any other, the members change places.
    mixed = people.groupby("group")["y"].transform("nunique") > 1
    people["unit"] = np.where(mixed, -1 - np.arange(len(people)), people["group"])
    people["block"] = people["group"].where(mixed, -1)
    units = people.groupby("unit").first()
    blocks = units.groupby(["site", "fold", "block"])
    free = (units.groupby("site")["y"].transform("nunique") > 1).sum()
    if not free or (blocks["y"].transform("nunique") > 1).sum() < free / 2:
        count = 0
    kind = np.int8 if pd.api.types.is_integer_dtype(units["y"]) else float  # Thousands of shuffles may be kept.
    shuffles = np.tile(units["y"].to_numpy(kind), (count, 1))
    # Each block has a generator of its own, so that more shuffles begin with the fewer.
    for block, members in enumerate(blocks.indices.values()):
        shuffles[:, members] = np.random.default_rng(block).permuted(shuffles[:, members], axis=1)
    return shuffles[:, units.index.get_indexer(pd.Index(people["unit"]))]
