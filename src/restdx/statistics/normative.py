"""A normative model: least squares with an offset and a spread for each site, for many features at once."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from restdx.arrays import Array
from restdx.least_squares import basis_of, least_squares
from restdx.statistics.design import without
from restdx.statistics.robust_tests import FEWEST_SPARE, alike_in_who_has_them

# As how many people the other sites count in a site's spread: over all the features, and in each one.
OVERALL_PRIOR, FEATURE_PRIOR = 5, 20
WIDEST = np.log(4)  # no covariate more than doubles or halves a standard deviation
FARTHEST = 1e-15  # a tail's probability, at which z is 7.9


class SiteNorm(NamedTuple):
    """One site's controls, with a value for each feature."""

    people: Array  # how many have the feature
    offset: Array
    variance: Array
    centre: Array  # their mean of each term


@dataclass(frozen=True)
class NormativeModel:
    """It holds means and variances, and nothing of any one person."""

    slopes: Array  # (terms, features), which the sites share
    uncertainty: Array  # (terms, terms): the slopes' covariance, for a residual variance of 1
    variance: Array  # of each feature's residuals, within sites
    freedom: Array  # its degrees
    widening: Array  # each term's slope in the logarithm of all the features' variance: those who move vary more
    sites: dict[str, SiteNorm]

    @classmethod
    def fit(cls, terms: Array, sites: Array, values: Array) -> "NormativeModel":
        """`terms` is (controls, terms), and `values` (controls, features), with NaN for what is missing."""
        names, codes = np.unique(sites, return_inverse=True)
        design = np.column_stack([terms, np.eye(len(names))[codes]])
        slopes = np.full((terms.shape[1], values.shape[1]), np.nan)
        variance, freedom = np.full((2, values.shape[1]), np.nan)
        squares = np.full(values.shape, np.nan)
        for who, columns in alike_in_who_has_them(~np.isnan(values.T)):
            known = values[np.ix_(who, columns)]
            weights, rank = least_squares(design[who], known)
            if (spare := len(who) - rank) >= FEWEST_SPARE:
                slopes[:, columns], freedom[columns] = weights[: terms.shape[1]], spare
                squares[np.ix_(who, columns)] = own = np.square(known - design[who] @ weights)
                variance[columns] = own.sum(axis=0) / spare
        within_sites = terms - np.array([terms[codes == code].mean(axis=0) for code in range(len(names))])[codes]
        uncertainty = np.linalg.pinv(within_sites.T @ within_sites, rcond=1e-10, hermitian=True)
        variance[variance < 1e-12] = np.nan  # the same for everyone
        model = cls(slopes, uncertainty, variance, freedom, _widening(design, within_sites, squares / variance), {})
        # The slopes were fitted to these same people, whose residuals are smaller for it.
        overfit = (np.sum(~np.isnan(values), axis=0) - len(names)) / freedom
        return replace(
            model,
            sites={str(name): model._site(terms[sites == name], values[sites == name], overfit) for name in names},
        )

    def adapted(self, site: str, terms: Array, values: Array) -> "NormativeModel":
        """With a further site, from its controls. The slopes stay."""
        return replace(self, sites={**self.sites, site: self._site(terms, values, 1.0)})

    def _site(self, terms: Array, values: Array, overfit: Array | float) -> SiteNorm:
        left = values - terms @ self.slopes
        people = np.sum(~np.isnan(left), axis=0)
        offset = np.nansum(left, axis=0) / np.where(people > 1, people, np.nan)
        squares, spare = (
            overfit * np.nansum(np.square(left - offset) / self._width(terms), axis=0) / self.variance,
            (people - 1).clip(0),
        )
        # A site's few people say little of one feature's spread, and more of all the features' together.
        fitted = ~np.isnan(squares)
        overall = (OVERALL_PRIOR + squares[fitted].sum() / max(fitted.sum(), 1)) / (
            OVERALL_PRIOR + spare[fitted].sum() / max(fitted.sum(), 1)
        )
        ratio = (FEATURE_PRIOR * overall + squares) / (FEATURE_PRIOR + spare)
        return SiteNorm(people, offset, self.variance * ratio, terms.mean(axis=0))

    def _width(self, terms: Array) -> Array:
        return np.asarray(np.exp((terms @ self.widening).clip(-WIDEST, WIDEST))[:, None])

    def z_scores(self, terms: Array, sites: Array, values: Array) -> Array:
        """For people who were not in the fit, (people, features). NaN at a site that it lacks."""
        z = np.full(values.shape, np.nan)
        for name, site in self.sites.items():
            if not (here := sites == name).any():
                continue
            away = terms[here] - site.centre
            of_the_fit = 1 / site.people.clip(1) + np.einsum("pa,ab,pb->p", away, self.uncertainty, away)[:, None]
            t = (values[here] - terms[here] @ self.slopes - site.offset) / np.sqrt(
                site.variance * (self._width(terms[here]) + of_the_fit)
            )
            # An estimated spread gives Student's t, and a z-score is the normal deviate that is as rare.
            freedom = np.minimum(self.freedom, FEATURE_PRIOR + site.people - 1)
            z[here] = -np.sign(t) * ndtri(stdtr(freedom, -np.abs(t)).clip(FARTHEST))
        return z


def _widening(design: Array, within_sites: Array, squares: Array) -> Array:
    """From each person's mean squared residual, shrunk by the share that noise explains (James and Stein 1961)."""
    basis = basis_of(design)
    # A residual is smaller than its error by as much as its own person pulled the fit.
    means = np.nansum(squares, axis=1) / np.sum(~np.isnan(squares), axis=1).clip(1)
    logs = np.log((means / (1 - np.vecdot(basis, basis)).clip(1e-6)).clip(1e-3))
    slopes, rank = least_squares(within_sites, logs)
    noise = np.square(without(basis, logs)).sum() / max(len(logs) - basis.shape[1], 1)
    return np.asarray(slopes * max(0, 1 - rank * noise / (np.square(within_sites @ slopes).sum() + 1e-12)))
