"""Whose matrix is where, in one file of everyone's."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.matrices.reading import read_matrix
from restdx.readers.tables.ids import loose_id, read_ids

MOST_LISTS_OPENED = 10
LISTS = re.compile(r"sub|participant|order|names|list|(?<![a-z])ids?(?![a-z])", re.IGNORECASE)


def as_stack(rows: Sequence[SeriesFile]) -> list[SeriesFile]:
    """Each person's place, from a list of IDs in the file or beside it; without one, their row's in the table."""
    path, row_of = rows[0].path, {loose_id(row.person): row for row in rows}
    lists = {
        source: names
        for source, names in (_lists(path).items() if len(row_of) == len(rows) else ())
        if 2 * sum(loose_id(name) in row_of for name in names) > min(len(names), len(rows))
    }
    if len({tuple(map(loose_id, names)) for names in lists.values()}) > 1:
        raise InputError(f"{path}: {first_few(lists)} list its people in different orders. Keep only the stack's own.")
    if lists:
        source, names = next(iter(lists.items()))
        account.decided(f"The matrices of {path.name} are in the order of {source}", "it lists the table's IDs")
        if (beside := path.with_name(source)).is_file():
            account.used("file", beside, "the order of the matrices")
        rows = [row_of.get(loose_id(name)) or replace(rows[0], person=name, session="") for name in names]
    else:
        account.decided(f"{path.name} holds a matrix for each row of the table, in order", "nothing lists its IDs")
    return [replace(row, is_matrix=True, stack=len(rows), part=at) for at, row in enumerate(rows)]


def _lists(path: Path) -> dict[str, list[str]]:
    """Those as long as the stack. A damaged stack is reported when its matrices are read."""
    with account.keeping():
        try:
            stack = read_matrix(path)
        except InputError:
            return {}
        lists = {f"the variable {plain_name(name)}": names for name, names in stack.lists.items()}
        beside = (other for other in sorted(path.parent.glob("*.txt")) if other != path and LISTS.search(other.stem))
        for other in islice(beside, MOST_LISTS_OPENED):
            with suppress(InputError):
                lists[other.name] = read_ids(other)
    return {source: names for source, names in lists.items() if len(names) in stack.values.shape}
