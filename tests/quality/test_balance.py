"""How the groups differ in each confound, as a reader sees it."""

import numpy as np
from helpers import small_cohort, with_columns

from restdx.quality.inspection import inspect


def test_of_several_sites_the_one_that_differs_most_is_shown_and_variables_are_in_words():
    cohort = small_cohort(80)
    site = np.full(80, "large", object)
    for label, names in enumerate((["north"] * 10 + ["south"] * 2, ["north"] * 1 + ["south"] * 8)):
        site[np.flatnonzero(cohort.labels == label)[: len(names)]] = names
    found = inspect(with_columns(cohort, site=site))
    row = found.balance.set_index("variable").loc["site"]
    assert [row[side].split()[1] for side in ("patients", "controls")] == ["north", "north"]
    assert "head motion" in found.as_text()
    assert "mean_fd" not in found.as_text()
