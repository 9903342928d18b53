"""What the user says of a study, where its files leave two readings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from restdx.cache import Cache

MatrixValues: TypeAlias = Literal["correlations", "fisher-z", "covariances"]


@dataclass(frozen=True)
class Hints:
    """The options that readers deep inside a layout need."""

    label: str | None = None  # the heading of the diagnosis column, from `--label` or `--column diagnosis=...`
    # For any other of restdx's columns, such as "age", the heading that holds it (`--column`).
    columns: Mapping[str, str] = field(default_factory=dict)
    rows: Literal["frames", "regions"] | None = None  # what the rows of a series file are (`--rows`)
    session: str | None = None  # which of a person's sessions is read
    values: MatrixValues | None = None  # what a file of matrices holds (`--values`)
    usual_values: MatrixValues | None = None  # what it holds where nothing shows that
    usual_tr: float | None = None  # for those who have none
    where: str | None = None  # the user's condition, which may choose among a table's visits
    skip_unreadable: bool = False  # whether a faulty file leaves out its person, in place of stopping everything
    cache: Cache | None = None  # where what is read is kept
