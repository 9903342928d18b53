"""Two cohorts as one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.cohort.cohort import Cohort
from restdx.cohort.provenance import Provenance
from restdx.errors import InputError, first_few


def joined(first: Cohort, second: Cohort) -> Cohort:
    """Both cohorts as one, in the atlases and measures that they share. An ID of both gains " (2)" in the second."""
    shared = [
        name
        for name, atlas in first.atlases.items()
        if name in second.stores
        and atlas.names == second.atlas(name).names
        and first.has_series(name) == second.has_series(name)
    ]
    if not shared:
        ours, theirs = (
            first_few(name if each.has_series(name) else f"matrices in {name}" for name in each.stores)
            for each in (first, second)
        )
        raise InputError(
            f"The cohorts share no atlas: one has {ours}, the other {theirs}. Give both in the same atlas and form."
        )
    if first.measures.keys() - second.measures.keys():
        raise InputError("Only the first cohort has measures. Give the test cohort's too, with --test-measures.")
    second = second.with_target(first.target.as_spelled_in(second.people, second.target))
    ids = second.people["participant_id"]
    others = second.people.assign(participant_id=ids.mask(ids.isin(first.ids), ids + " (2)"))
    others[first.target.column] = first.target.as_written(second.labels)
    # People who were read without a cache never enter one.
    cache = second.stores[shared[0]].cache and first.stores[shared[0]].cache
    a, b = first.provenance, second.provenance
    return replace(
        first,
        people=pd.concat([first.people, others], ignore_index=True),
        stores={
            name: replace(first.stores[name], scans=first.recordings(name) + second.recordings(name), cache=cache)
            for name in shared
        },
        rows=np.arange(len(first) + len(second)),
        provenance=Provenance(
            f"{a.name} and {b.name}",
            a.simulated or b.simulated,
            a.exclusions + b.exclusions,
            a.notes + b.notes,
            account=a.account + b.account,
            matrix_values=a.matrix_values,
        ),
        measures={
            name: pd.concat([table, second.measures[name]], ignore_index=True)
            for name, table in first.measures.items()
            if name in second.measures
        },
        group_codes=np.concatenate([first.groups, second.groups + first.groups.max() + 1]),
    )
