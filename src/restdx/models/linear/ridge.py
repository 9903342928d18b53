"""Ridge regression on many more features than people, tuned and calibrated by exact leave-one-out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, get_lapack_funcs
from scipy.special import softmax

from restdx.arrays import Array
from restdx.models.linear.kernels import Kernel
from restdx.targets import Target

# Beyond this many people the solves would take most of a fit, and single precision halves them.
MOST_IN_DOUBLE = 300
LARGEST_SHARD = 2500  # more than all of REST-meta-MDD. A larger cohort is split into parts of at least half this.


class Ridge(NamedTuple):
    """One candidate. Each column is one contrast under one labelling, and its scores `in_shard` have unit spread."""

    duals: Array  # (people, columns); the weights are `features.T @ duals`
    in_shard: Array  # (people, columns): each person's score from their shard's fit without their group
    held_out: Array  # (people, true columns): the same with the other shards' scores added, as a new person's has


class Blend(NamedTuple):
    """The candidates' average: calibrated for the first labelling's columns, and on a common scale for any others."""

    duals: Array  # (kernels, people, columns)
    intercept: Array  # (columns,)
    held_out: Array  # the scores under the first labelling
    shares: Array  # (kernels, penalties, columns): each candidate's weight


def columns_of(labellings: Array, target: Target) -> Array:
    """What is fitted for (people, labellings): a column for each contrast, one labelling after another."""
    return target.as_columns(labellings).reshape(len(labellings), -1)


def weighted_sums(vectors: Array, weights: Array) -> Array:
    """`vectors @ weights`, summed person by person so that no batch can change a score's rounding."""
    by_column = np.ascontiguousarray(weights.reshape(len(weights), -1).T)
    return np.asarray(np.vecdot(vectors[:, None], by_column).reshape(len(vectors), *weights.shape[1:]))


def random_shards(groups: Array) -> Sequence[Array | slice]:
    """Equal parts that are each quick to solve: everyone, unless they are too many."""
    if len(groups) <= LARGEST_SHARD:
        return [slice(None)]
    shuffled = np.random.default_rng(0).permutation(np.unique(groups))
    parts = np.array_split(shuffled, min(len(shuffled), 2 * len(groups) // LARGEST_SHARD))
    return [np.flatnonzero(np.isin(groups, part)) for part in parts]


def describe_shards(count: int) -> list[str]:
    """What a methods paragraph says of them."""
    return ["averaged over random shards of the training people (Zhang et al. 2015)"] if count > 1 else []


def solve(
    kernel: Kernel, targets: Array, penalties: Sequence[float], groups: Array, true: int | None = None
) -> list[Ridge]:
    """Ridge with a free intercept, at each penalty.

    One solve grows with the cube of the people, so a large cohort gets the mean of its random shards' ridges (Zhang,
    Duchi and Wainwright 2015). A person's leave-one-out score still owes nothing to their label.

    `targets` is (people, columns). If some are of shuffled labels, `true` is how many come before those.
    """
    shards = random_shards(groups)
    duals, fitted, in_shard = np.empty((3, len(penalties), *targets.shape))
    for shard in shards:
        means = _centre(gram := kernel.among(shard))
        own = targets[shard] - targets[shard].mean(axis=0)
        for at, penalty in enumerate(np.divide(penalties, len(shards))):
            duals[at, shard], in_shard[at, shard] = _solve_one(gram, own, penalty, groups[shard])
            fitted[at, shard] = own - penalty * duals[at, shard] + means @ duals[at, shard]
    held_out = in_shard[..., :true].copy()
    if len(shards) > 1:
        # Add what the other shards, which never saw a person, make of them. That takes every pair of people, so it is
        # done only for the true labels, whose scores are calibrated.
        held_out += np.array(list(map(kernel.times, duals[..., :true]))) - fitted[..., :true]
    spreads = in_shard.std(axis=1, keepdims=True) + 1e-12
    return list(map(Ridge, duals / spreads, in_shard / spreads, held_out / spreads[..., :true]))


def _centre(gram: Array) -> Array:
    """About these people's own mean, in place. Returns each one's product with that mean."""
    means = gram.mean(axis=1, dtype=float).astype(gram.dtype)
    gram -= means
    gram -= (means - means.mean())[:, None]
    return np.asarray(means)


def _solve_one(gram: Array, targets: Array, penalty: float, groups: Array) -> tuple[Array, Array]:
    """The duals and the leave-one-out scores, for centred targets."""
    people = len(gram)
    system: Array = gram.T.astype(np.float32 if people > MOST_IN_DOUBLE and penalty > 0.01 else np.float64)
    system[np.diag_indices(people)] += penalty
    factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
    root = get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0]
    duals = root.T @ (root @ targets.astype(root.dtype))
    # The diagonal of the inverse, less the intercept's part, gives every leave-one-out residual.
    leverage = np.einsum("ij,ij->j", root, root) - 1 / (people * penalty)
    # Leaving someone out tilts the mean against them; that tilt is no part of their score.
    held_out = targets - duals / leverage[:, None] + targets / (people - 1)
    for members in _together(groups):
        # The same for a group, with its block of the inverse.
        block = root[:, members].T @ root[:, members] - 1 / (people * penalty)
        tilt = targets[members].sum(axis=0) / (people - len(members))
        held_out[members] = targets[members] - np.linalg.solve(block, duals[members]) + tilt
    return duals, held_out


def _together(groups: Array) -> list[Array]:
    """The members of each group of several."""
    shared = np.flatnonzero(pd.Series(groups).duplicated(keep=False))
    return [shared[groups[shared] == group] for group in np.unique(groups[shared])]


def blend(candidates: list[list[Ridge]], labellings: Array, target: Target) -> Blend:
    """Average the candidates, each by its leave-one-out likelihood, and calibrate.

    `labellings` is (people, labellings).
    """
    in_shard = np.array([[each.in_shard for each in kernel] for kernel in candidates])
    held_out = np.array([[each.held_out for each in kernel] for kernel in candidates])
    duals = np.array([[each.duals for each in kernel] for kernel in candidates])
    targets = columns_of(labellings, target)
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-300)
    r = np.clip((in_shard * targets).mean(axis=2), 0, 0.999)
    shares = softmax(-len(targets) / 2 * np.log1p(-(r**2)), axis=(0, 1))
    scores = np.einsum("gpl,gpnl->nl", shares, in_shard)
    # Shuffled labels are only ranked, so they need no calibration.
    slope = 1 / (scores.std(axis=0) + 1e-12)
    intercept = -slope * scores.mean(axis=0)
    true = slice(len(target.contrasts))
    uncalibrated = target.as_scores(np.einsum("gpl,gpnl->nl", shares[..., true], held_out))
    calibration = target.calibration(uncalibrated, labellings[:, 0])
    slope[true], intercept[true] = calibration.slope, calibration.intercept
    return Blend(np.einsum("gpl,gpnl->gnl", shares, duals) * slope, intercept, calibration(uncalibrated), shares)
