"""Splitting people into folds. Every split, also one inside a fit, comes from here, so none can part a group."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold, StratifiedShuffleSplit

from restdx.arrays import Array
from restdx.cohort import Cohort

INNER_FOLDS = 5


def assign_folds(cohort: Cohort, y: Array, count: int, seed: int) -> Array:
    """Each person's fold. Groups stay whole, and the folds are balanced for the target and, if it is known, site."""
    people = pd.DataFrame({"stratum": cohort.target.strata(y), "site": cohort.sites})
    by_group = people.groupby(pd.factorize(cohort.groups)[0])
    # The groups are what is dealt. StratifiedGroupKFold would be a hundred times slower, and barely vary by seed.
    groups = pd.DataFrame({
        "stratum": by_group["stratum"].mean().round(1),
        "size": np.log2(by_group.size()).astype(int),
        "site": by_group["site"].first(),
    })  # fmt: skip
    # In this order, the splitter's remainders cancel within each class.
    groups = groups.sort_values(list(groups.columns))
    count = min(count, len(groups))
    folds = np.zeros(len(groups), int)
    if count > 1:
        for fold, members in enumerate(_test_sets(groups, count, seed)):
            folds[groups.index[members]] = fold
    return np.asarray(folds[by_group.ngroup()])


def _test_sets(groups: pd.DataFrame, count: int, seed: int) -> list[Array]:
    """Stratified as finely as scikit-learn allows, which is while one stratum can fill every fold."""
    for columns in (["stratum", "size", "site"], ["stratum", "size"], ["stratum"]):
        strata = groups.groupby(columns).ngroup()
        if strata.value_counts().max() >= count:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
                splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
                return [test for _, test in splitter.split(strata, strata)]
    return [test for _, test in KFold(count, shuffle=True, random_state=seed).split(groups)]


def inner_folds(cohort: Cohort, y: Array, count: int, seed: int) -> list[tuple[Array, Array]]:
    """A cross-validation inside a fit, without folds that could not be trained.

    Args:
        cohort: The fit's people.
        y: Their target values.
        count: The most folds to make.
        seed: Chooses among the balanced splits.

    Returns:
        For each fold, the positions of those who train and of those who are scored. No group is in both.

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> [len(test) for train, test in inner_folds(cohort, cohort.labels, 2, seed=0)]
        [20, 20]
    """
    strata = cohort.target.strata(y)
    folds = assign_folds(cohort, y, min(count, max(2, np.bincount(strata).min())), seed)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    return [(train, test) for train, test in splits if _fewest(strata, train) >= 2]


def hold_out(cohort: Cohort, y: Array, share: float, seed: int) -> Array:
    """Who is kept back from training: about a share of each class, or nobody if that would be too few."""
    strata, codes = cohort.target.strata(y), pd.factorize(cohort.groups)[0]
    of_groups = pd.Series(strata).groupby(codes).mean().round()
    count = round(share * len(of_groups))
    held = np.zeros(len(y), bool)
    fewest = max(2, of_groups.nunique())
    if fewest <= count <= len(of_groups) - fewest and of_groups.value_counts().min() >= 2:
        splitter = StratifiedShuffleSplit(1, test_size=count, random_state=seed)
        held = np.isin(codes, next(splitter.split(of_groups, of_groups))[1])
    enough = all(_fewest(strata, side) >= 2 for side in (held, ~held))
    return held if enough else np.zeros(len(y), bool)


def hold_outs(cohort: Cohort, y: Array, share: float, seed: int, count: int) -> list[Array]:
    """Up to this many hold-outs, each of other people. The first may be empty, and is then the only one."""
    masks = [hold_out(cohort, y, share, seed)]
    while masks[0].any() and len(masks) < count:
        rest, held = np.flatnonzero(~np.any(masks, axis=0)), np.zeros(len(y), bool)
        held[rest] = hold_out(cohort[rest], y[rest], share * len(y) / len(rest), seed)
        if not held.any():
            break
        masks.append(held)
    return masks


def _fewest(strata: Array, who: Array) -> int:
    """The size of the smallest stratum among some people."""
    return int(np.bincount(strata[who], minlength=max(2, strata.max() + 1)).min())
