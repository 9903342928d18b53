"""Ridge regression on many more features than people, tuned and calibrated by exact leave-one-out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, get_lapack_funcs
from scipy.special import softmax

from restdx.arrays import Array
from restdx.models.calibration import Calibration

# Beyond this many people the solves would take most of a fit, and single precision halves them.
MOST_IN_DOUBLE = 2000


class Ridge(NamedTuple):
    """One candidate, for each of several labellings. Scores have unit spread."""

    duals: Array  # (people, labellings): the weights are features.T @ duals
    held_out: Array  # (people, labellings): each person's score from a fit without them


class Blend(NamedTuple):
    duals: Array  # (groups, people, labellings), in log-odds
    intercept: Array  # (labellings,)
    held_out: Array  # (people, labellings), in log-odds
    shares: Array  # (groups, penalties, labellings)


def solve(gram: Array, targets: Array, penalties: Sequence[float]) -> list[Ridge]:
    """Ridge with a free intercept, from the Gram matrix of centred features, for centred targets."""
    people = len(gram)
    precision = np.float32 if people > MOST_IN_DOUBLE else np.float64
    candidates = []
    for penalty in penalties:
        system: Array = gram.T.astype(precision)
        system[np.diag_indices(people)] += penalty
        factor = cholesky(system, lower=True, overwrite_a=True, check_finite=False)
        root = get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0]
        duals = root.T @ (root @ targets.astype(precision))
        # The diagonal of the inverse, less the intercept's part, gives every leave-one-out residual.
        leverage = np.einsum("ij,ij->j", root, root) - 1 / (people * penalty)
        # Leaving someone out tilts the mean against them; that tilt is no part of their score.
        held_out = targets - duals / leverage[:, None] + targets / (people - 1)
        spread = held_out.std(axis=0) + 1e-12
        candidates.append(Ridge(duals / spread, held_out / spread))
    return candidates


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
