"""Hashes of a cohort's content, by which a run or a model knows it again."""

from collections.abc import Iterable

import pandas as pd

from restdx.cohort.cohort import Cohort
from restdx.files import digest


def cohort_digest(cohort: Cohort) -> str:
    """A hash of who is in it, their target, groups, scans and measures. No other column counts."""
    labels = cohort.labels.tolist() if cohort.labelled else None
    measures = {name: table.to_csv() for name, table in cohort.measures.items()}
    return digest(cohort.ids, labels, pd.factorize(cohort.groups)[0].tolist(), scans_of(cohort), measures)


def scans_of(cohort: Cohort) -> list[tuple[str, str, list[str]]]:
    """Each atlas's name, its table, and a hash of each person's scan."""
    return [
        (name, store.atlas.regions.to_csv(), [store.digests[row] for row in cohort.rows])
        for name, store in cohort.stores.items()
    ]


def scan_checksums(cohort: Cohort, atlas: str) -> list[str]:
    """A short hash of each person's scan."""
    return [cohort.stores[atlas].digests[row][:16] for row in cohort.rows]


def column_digests(cohort: Cohort, columns: Iterable[str]) -> dict[str, str]:
    """A hash of each column's values. Those that the table lacks are passed over."""
    return {
        name: digest(cohort.people[cohort.name_of(name)].to_csv(index=False))[:16]
        for name in columns
        if cohort.has_column(name)
    }
