"""What a series file holds, whatever its format."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from restdx.arrays import Array

Rows: TypeAlias = Literal["frames", "regions"] | None


@dataclass(frozen=True)
class Series:
    """What a file holds. Where there are `names`, the columns are regions; otherwise the rows may be.

    Args:
        values: The numbers, the way round that the file has them.
        names: A name for each column, if the file has them.
        tr: Seconds between frames, if the file says.
        runs: Each row's run, if the file holds several.
        coordinates: Each column's position in mm, (regions, 3), if the file says.
        rows: What the rows of `values` are, if the file's format settles that.
        row_labels: The numbers that start the rows, if they look like regions' labels.
    """

    values: Array
    names: list[str] | None = None
    tr: float | None = None
    runs: Array | None = None
    coordinates: Array | None = None
    rows: Rows = None
    row_labels: list[str] | None = None
