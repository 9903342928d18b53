"""Tests of a slope in many columns at once, which hold when some people vary more than others.

Each person has their own variance in a slope's standard error, as in a sandwich estimator. The null distribution comes
from a wild bootstrap, which flips the signs of people's residuals (Guillaume et al. 2014).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.least_squares import basis_of
from restdx.statistics.design import without
from restdx.threads import shared_out

FEWEST_SPARE = 3  # degrees of freedom
DRAWS_AT_A_TIME, COLUMNS_AT_A_TIME = 250, 1000
POOLED_DRAWS, POOLED_COLUMNS = 1000, 4000


class Batch(NamedTuple):
    """Some of a bootstrap's draws, which any thread can make."""

    seed: int
    start: int
    size: int


def batches(count: int, seed: int) -> list[Batch]:
    """Of this many draws in all."""
    return [Batch(seed, start, min(DRAWS_AT_A_TIME, count - start)) for start in range(0, count, DRAWS_AT_A_TIME)]


@dataclass(frozen=True)
class Slopes:
    """Least squares for each column, among those who have it. NaN where a column cannot be tested."""

    slope: Array
    spread: Array  # the residuals' standard deviation
    partial_correlation: Array
    t: Array
    statistic: Array  # the partial correlation over its standard error, which is what the bootstrap draws
    residuals: Array  # (rows, columns), scaled so that their product with a draw is a statistic under the null
    target: Array  # what the confounds leave of it
    basis: Array  # of the confounds
    variances: Array  # each row's, over all the columns
    groups: Array  # each row's number, from 0
    freedom: Array  # each column's residual degrees

    def draws(self, batch: Batch) -> Array:
        """(draws, rows). To flip the residuals' signs is to flip the target's, which is far less work."""
        signs = np.random.default_rng([batch.seed, batch.start]).choice([-1, 1], (batch.size, self.groups.max() + 1))
        flipped = signs[:, self.groups] * self.target
        flipped -= flipped @ self.basis @ self.basis.T
        return np.asarray(flipped / np.sqrt(flipped**2 @ self.variances + 1e-24)[:, None], np.float32)

    def pooled_null(self, seed: int) -> Array:
        """Sizes of the statistic, in order. The columns are pooled, since one's own draws could give no small p."""
        tested = np.flatnonzero(~np.isnan(self.t))
        residuals = self.residuals[:, tested[:: 1 + len(tested) // POOLED_COLUMNS]]
        return np.sort(
            shared_out(lambda batch: np.abs(self.draws(batch) @ residuals), batches(POOLED_DRAWS, seed)), axis=None
        )


def slopes(target: Array, confounds: Array, values: Array, groups: Array) -> Slopes:
    """`confounds` is (rows, terms) with a constant, `values` is (rows, columns), and a group's rows may be related."""
    # With a row for each column, any set of columns is quick to take.
    values, residuals = np.ascontiguousarray(values.T), np.zeros(values.shape, np.float32, order="F")
    slope, spread, r, spare = np.full((4, len(values)), np.nan)

    def fit(part: tuple[Array, Array]) -> tuple[Array, Array, Array] | None:
        who, columns = part
        basis = basis_of(confounds[who])
        x, freedom = without(basis, target[who]), len(who) - basis.shape[1] - 1
        if freedom < FEWEST_SPARE or x.std() < 1e-6 * target.std():
            return None
        left = without(basis, values[columns].take(who, axis=1).T.astype(float, order="C"))
        total = np.einsum("pc,pc->c", left, left)
        total[total < 1e-12] = np.nan  # the same for everyone
        slope[columns], spare[columns] = x @ left / (x @ x), freedom
        r[columns] = slope[columns] * np.sqrt(x @ x / total)
        spread[columns] = np.sqrt(total * (1 - r[columns] ** 2).clip(1e-24) / freedom)
        scaled = np.zeros((len(target), len(columns)), np.float32)
        scaled[who] = left * np.nan_to_num(np.sqrt(len(who) / total))
        residuals[:, columns] = scaled
        return who, columns, x

    fitted = list(filter(None, shared_out(fit, alike_in_who_has_them(~np.isnan(values)))))
    basis = basis_of(confounds)
    everyones = without(basis, target)
    # A residual is smaller than its error by as much as its own person pulled the fit.
    squares = np.square(residuals)
    squares /= (1 - np.vecdot(basis, basis)).clip(1e-6).astype(np.float32)[:, None]
    variances = squares.sum(axis=1) / np.count_nonzero(residuals, axis=1).clip(1)
    of_r, of_draws = np.full((2, len(values)), np.inf)
    for who, columns, x in fitted:
        of_r[columns] = x**2 @ variances[who] / (x @ x) / len(who)
        of_draws[columns] = everyones[who] ** 2 @ variances[who] / (everyones**2 @ variances)
    own = _own_variances(squares, everyones**2 / (everyones**2 @ variances + 1e-24), of_draws, ~np.isnan(r))
    statistic = r / np.sqrt(of_r * own)
    t = statistic * np.sqrt(spare / (spare + 1) / (1 - r**2).clip(1e-24))
    residuals /= np.sqrt(of_draws * own + 1e-24).astype(np.float32)
    return Slopes(
        slope, spread, r, t, statistic, residuals, everyones, basis, variances, pd.factorize(groups)[0], spare
    )


def alike_in_who_has_them(known: Array) -> Iterator[tuple[Array, Array]]:
    """The rows that have a value, and the columns in which just those do. `known` is (columns, rows)."""
    patterns = pd.Series([column.tobytes() for column in np.packbits(known, axis=1)])
    for columns in map(np.asarray, patterns.groupby(patterns).indices.values()):
        if len(who := np.flatnonzero(known[columns[0]])) > FEWEST_SPARE:
            yield from ((who, some) for some in np.array_split(columns, 1 + len(columns) // COLUMNS_AT_A_TIME))


def _own_variances(squares: Array, weights: Array, expected: Array, tested: Array) -> Array:
    """Each column's sandwich variance, as a multiple of what its people's variances imply.

    In a small cohort that is mostly noise, which would cost power. So it is shrunk to 1, by the share of its spread
    between columns that noise explains (James and Stein 1961).
    """
    if not tested.any():
        return np.ones(len(tested))
    own = weights.astype(np.float32) @ squares / (expected + 1e-24)
    # The squares add up to a constant, so only the weights' differences bring noise. A square's variance is 2/3 of its
    # own square.
    uneven = np.square(weights - weights.mean()).astype(np.float32)
    noise = 2 / 3 * np.einsum("p,pc,pc->c", uneven, squares, squares) / (expected**2 + 1e-24)
    trust = max(0, 1 - noise[tested].mean() / (own[tested].var() + 1e-12))
    return np.asarray(1 + trust * (own - 1) * tested)


def tail(null: Array, observed: Array) -> Array:
    """The share of an ordered null, and of the observation itself, that reaches each observed value."""
    reached = len(null) - np.searchsorted(null, (observed - 1e-5).astype(null.dtype))
    return np.where(np.isnan(observed), np.nan, (1 + reached) / (1 + len(null)))
