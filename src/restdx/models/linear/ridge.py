"""Ridge regression on many more features than people, tuned and calibrated by exact leave-one-out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs
from scipy.special import softmax

from restdx.arrays import Array
from restdx.models.calibration import Calibration

# Beyond this many people the solves would take most of a fit, and single precision halves them.
MOST_IN_DOUBLE = 1000
LARGEST_SHARD = 2500  # more than all of REST-meta-MDD


class Ridge(NamedTuple):
    """One candidate, for each of several labellings. Scores have unit spread."""

    duals: Array  # (people, labellings): the weights are features.T @ duals
    held_out: Array  # (people, labellings): each person's score from a fit without them


class Blend(NamedTuple):
    duals: Array  # (groups, people, labellings), in log-odds
    intercept: Array  # (labellings,)
    held_out: Array  # (people, labellings), in log-odds
    shares: Array  # (groups, penalties, labellings)


def random_shards(people: int) -> Sequence[Array | slice]:
    """Equal parts that are each quick to solve: everyone, unless they are too many."""
    if people <= LARGEST_SHARD:
        return [slice(None)]
    shuffled = np.random.default_rng(0).permutation(people)
    return [np.sort(part) for part in np.array_split(shuffled, -(-people // LARGEST_SHARD))]


def solve(blocks: Sequence[Array], scales: Sequence[float], targets: Array, penalties: Sequence[float]) -> list[Ridge]:
    """Ridge with a free intercept on blocks of centred features. Each block's Gram matrix counts by its scale.

    One solve grows with the cube of the people, so a large cohort gets the mean of its random shards' ridges (Zhang,
    Duchi and Wainwright 2015). A person's leave-one-out score still owes nothing to their label.
    """
    shards = random_shards(len(targets))
    duals, fitted, held_out = np.empty((3, len(penalties), *targets.shape))
    for shard in shards:
        gram, means = _centred_gram([block[shard] for block in blocks], scales)
        own = targets[shard] - targets[shard].mean(axis=0)
        for at, penalty in enumerate(np.divide(penalties, len(shards))):
            duals[at, shard], held_out[at, shard] = _solve_one(gram, own, penalty)
            fitted[at, shard] = own - penalty * duals[at, shard] + means @ duals[at, shard]
    if len(shards) > 1:
        # Add what the other shards, which never saw a person, make of them.
        held_out -= fitted
        for block, scale in zip(blocks, scales, strict=True):
            for scores, each in zip(held_out, duals.astype(block.dtype), strict=True):
                scores += scale * (block @ (block.T @ each))
    spreads = held_out.std(axis=1, keepdims=True) + 1e-12
    return list(map(Ridge, duals / spreads, held_out / spreads))


def _centred_gram(blocks: Sequence[Array], scales: Sequence[float]) -> tuple[Array, Array]:
    """The Gram matrix about these people's own mean, and each person's product with that mean."""
    gram = np.zeros((len(blocks[0]),) * 2, blocks[0].dtype)
    for block, scale in zip(blocks, scales, strict=True):
        gram += scale * (block @ block.T)
    means = gram.mean(axis=1, dtype=float).astype(gram.dtype)
    gram -= means
    gram -= (means - means.mean())[:, None]
    return gram, means


def _solve_one(gram: Array, targets: Array, penalty: float) -> tuple[Array, Array]:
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
    return duals, targets - duals / leverage[:, None] + targets / (people - 1)


def blend(candidates: list[list[Ridge]], labellings: Array) -> Blend:
    """Average (groups, penalties) of candidates, each by its leave-one-out likelihood, and calibrate."""
    held_out = np.array([[each.held_out for each in group] for group in candidates])
    duals = np.array([[each.duals for each in group] for group in candidates])
    targets = (labellings - labellings.mean(axis=0)) / labellings.std(axis=0)
    r = np.clip((held_out * targets).mean(axis=2), 0, 0.999)
    shares = softmax(-len(targets) / 2 * np.log1p(-(r**2)), axis=(0, 1))
    scores = np.einsum("gpl,gpnl->nl", shares, held_out)
    fits = [Calibration.fit(score, y) for score, y in zip(scores.T, labellings.T, strict=True)]
    slope, intercept = np.array([(fit.slope, fit.intercept) for fit in fits]).T
    return Blend(np.einsum("gpl,gpnl->gnl", shares, duals) * slope, intercept, scores * slope + intercept, shares)
