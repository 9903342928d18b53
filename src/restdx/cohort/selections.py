"""Named selections: the papers' cohorts, and the usual REST-meta-MDD exclusions."""

from typing import NamedTuple

from restdx.cohort.cohort import Cohort, Exclusion
from restdx.errors import unknown


class Selection(NamedTuple):
    """Whom a named selection keeps.

    Args:
        conditions: What each person must meet, written as for `where`.
        columns: The columns that the table must have.
        smallest_group: A site with fewer patients, or fewer controls, is left out.
    """

    conditions: tuple[str, ...]
    columns: tuple[str, ...] = ()
    smallest_group: int = 0


SELECTIONS = {
    "usual": Selection(("18 <= age <= 65", "mean_fd < 0.2"), ("age", "mean_fd"), smallest_group=10),
    "hwstcl": Selection(("frames >= 230",)),
    "knowmdd": Selection(("site == 'S20'",), ("site",)),
}


def selection(name: str) -> Selection:
    """Look up a named selection.

    Args:
        name: One of `SELECTIONS`.
    """
    if name not in SELECTIONS:
        raise unknown("selection", name, SELECTIONS)
    return SELECTIONS[name]


def without_small_sites(cohort: Cohort, smallest_group: int) -> Cohort:
    """Leave out everyone at a site that has too few patients or too few controls.

    Args:
        cohort: A cohort with diagnoses.
        smallest_group: The fewest of each that a site must have.
    """
    sites, labels = cohort.sites, cohort.labels
    small = set()
    for site in set(sites):
        here = labels[sites == site]
        if min((here == 0).sum(), (here == 1).sum()) < smallest_group:
            small.add(site)
    reason = f"site has under {smallest_group} in a group"
    return cohort.without(
        [Exclusion(p, reason, site) for p, site in zip(cohort.ids, sites, strict=True) if site in small]
    )
