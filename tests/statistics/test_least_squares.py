"""Least squares gives numpy's answers, whatever the design repeats."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from restdx.least_squares import basis_of, least_squares


@given(st.integers(0, 1000), st.integers(1, 8))
def test_terms_that_repeat_others_change_neither_the_rank_nor_the_fit(seed, sites):
    rng = np.random.default_rng(seed)
    indicators, age = np.eye(sites).repeat(5, axis=0), rng.standard_normal((5 * sites, 1))
    design = np.column_stack([np.ones(5 * sites), indicators, age, indicators * age])
    values = rng.standard_normal((5 * sites, 3))
    slopes, rank = least_squares(design, values)
    basis = basis_of(design)
    assert rank == basis.shape[1] == 2 * sites
    assert np.allclose(slopes, np.linalg.lstsq(design, values, rcond=1e-8)[0])
    assert np.allclose(design @ slopes, basis @ basis.T @ values)


def test_a_design_without_terms_has_no_slopes():
    slopes, rank = least_squares(np.empty((5, 0)), np.ones((5, 2)))
    assert (slopes.shape, rank) == ((0, 2), 0)
