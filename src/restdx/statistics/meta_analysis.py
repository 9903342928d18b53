"""Pooling the results of several sites."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from restdx.arrays import Array
from restdx.statistics.intervals import Interval, Z


class Effects(NamedTuple):
    """Each site's result, on a scale without bounds."""

    values: Array
    variances: Array
    back: Callable[[Array], Array]  # to the result's own scale


class Pooled(NamedTuple):
    """For each of many effects, the sites' mean. NaN where no site has it."""

    mean: Array
    variance: Array  # of that mean
    between: Array  # the variance of the sites' true effects, tau squared
    q: Array  # Cochran's
    sites: Array  # how many have the effect

    @property
    def p(self) -> Array:
        """Two-sided, that the mean is zero."""
        return np.asarray(2 * stats.norm.sf(np.abs(self.mean) / np.sqrt(self.variance)))

    @property
    def inconsistency(self) -> Array:
        """I squared: the share of the sites' spread that chance does not explain (Higgins and Thompson 2002)."""
        return np.where(self.sites > 1, (1 - (self.sites - 1) / self.q.clip(1e-12)).clip(0), np.nan)

    @property
    def p_of_heterogeneity(self) -> Array:
        """That the sites share one true effect."""
        return np.asarray(stats.chi2.sf(self.q, self.sites - 1))


def pooled(values: Array, variances: Array) -> Pooled:
    """With random effects (DerSimonian and Laird 1986), from (sites, ...) in which a site may lack some."""
    known = ~np.isnan(values + variances)
    values, variances, sites = np.where(known, values, 0), np.where(known, variances, np.inf), known.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = 1 / variances
        total = weights.sum(axis=0)
        q = (weights * (values - (weights * values).sum(axis=0) / total) ** 2).sum(axis=0)
        between = np.where(sites > 1, (q - sites + 1) / (total - (weights**2).sum(axis=0) / total), 0).clip(0)
        weights = 1 / (variances + between)
        variance = np.where(sites > 0, 1 / weights.sum(axis=0), np.nan)
        return Pooled((weights * values).sum(axis=0) * variance, variance, between, np.asarray(q), sites)


def random_effects(effects: Effects) -> tuple[Interval, Interval]:
    """The sites' mean; and from three sites on, the interval of a new site's value (Higgins et al. 2009)."""
    mean, variance, between, _, sites = pooled(effects.values, effects.variances)

    def around_the_mean(half: Array) -> Interval:
        return Interval(*effects.back(np.array([mean, mean - half, mean + half])).tolist())

    of_a_new_site = stats.t.ppf(0.975, sites - 2) * (variance + between) ** 0.5
    return around_the_mean(Z * variance**0.5), around_the_mean(of_a_new_site)
