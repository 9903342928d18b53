"""What the user says of a study, where its files leave two readings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

MatrixValues: TypeAlias = Literal["correlations", "fisher-z", "covariances"]


@dataclass(frozen=True)
class Hints:
    """The options that readers deep inside a layout need.

    Args:
        label: The heading of the diagnosis column, from `--label` or `--column diagnosis=...`.
        columns: For any other of restdx's columns, such as "age", the heading that holds it (`--column`).
        rows: What the rows of a series file are (`--rows`).
        session: Which of a person's sessions is read.
        values: What a file of matrices holds (`--values`).
        usual_values: What it holds where nothing shows that.
    """

    label: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    rows: Literal["frames", "regions"] | None = None
    session: str | None = None
    values: MatrixValues | None = None
    usual_values: MatrixValues | None = None
