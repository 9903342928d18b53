"""What a series file holds, whatever its format."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from restdx.arrays import Array
from restdx.readers.options import MatrixValues

Rows: TypeAlias = Literal["frames", "regions"] | None


@dataclass(frozen=True)
class Series:
    """What a file holds. Where there are `names`, the columns are regions; otherwise the rows may be."""

    values: Array  # the numbers, the way round that the file has them
    names: list[str] | None = None  # a name for each column, if the file has them
    tr: float | None = None  # seconds between frames, if the file says
    runs: Array | None = None  # each row's run, if the file holds several
    coordinates: Array | None = None  # each column's position in mm, (regions, 3), if the file says
    rows: Rows = None  # what the rows of `values` are, if the file's format settles that
    row_labels: list[str] | None = None  # the numbers that start the rows, if they look like regions' labels
    holds: MatrixValues | None = None  # what its matrix holds, if the file's format settles that
    lists: dict[str, list[str]] = field(default_factory=dict)  # its other variables that may name people or regions
