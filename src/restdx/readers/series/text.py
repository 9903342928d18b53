"""Series as text: any separator, with or without comments, a heading, an index, or regions as rows."""

import csv
import re
from functools import lru_cache

import numpy as np

from restdx.arrays import Array
from restdx.errors import InputError
from restdx.readers.names import without_hash
from restdx.readers.series.columns import INDEX, drop_column
from restdx.readers.series.content import Rows, Series
from restdx.readers.text import MISSING, SPREADSHEET_ERRORS

NUMBER = re.compile(r"[+−-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
# A spreadsheet's errors start with # too, and a row of them is a frame.
COMMENT = re.compile(rf"\s*(?!{'|'.join(map(re.escape, SPREADSHEET_ERRORS))})#", re.IGNORECASE)
FRAME_NAME = re.compile(r"(t|tp|tr|time|timepoint|frame|vol|volume|scan)[\W_]*\d+|.*\[\S+\]", re.IGNORECASE)


def parse_series(text: str, rows: Rows = None) -> Series:
    """The numbers, and the region names if the file has them. With names, the columns are the regions."""
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(" ")]
    uncommented = [(number, line) for number, line in lines if not COMMENT.match(line)]
    filled = [line for _, line in uncommented if line.strip()]
    if len(filled) < 2:
        raise InputError("it has fewer than two rows of numbers; a series has one row for each frame")
    separator = _separator(filled[len(filled) // 2])
    # Where tabs separate, a line of them is an empty frame.
    data = [(number, line) for number, line in uncommented if line.strip() or separator == "\t"]
    start = next((at for at, (_, line) in enumerate(data) if _is_data(_cells(line, separator))), None)
    if start is None:
        raise InputError("it has no rows of numbers; a series has one row for each frame")
    if start + 1 < len(data) and _is_label_row(*(_cells(line, separator) for _, line in data[start : start + 2])):
        start += 1
    above = [_cells(line.lstrip(" #"), separator) for number, line in lines if number < data[start][0]]
    values, texts = _numbers(data[start:], separator, above)
    if texts and _names_regions(texts[0], above):
        return Series(_without_index(values)[0].T, texts[0], rows="frames")
    if texts:
        drop_column("the leading text", "it names a file or frame, not a region")
        above = [cells[len(texts) :] if len(cells) >= values.shape[1] + len(texts) else cells for cells in above]
    values, index = _without_index(values)
    names = _heading(above, values.shape[1], index is not None)
    if names and all(map(FRAME_NAME.fullmatch, names)) and not names[0].endswith("]"):
        names, rows = None, "regions"
    labels = None
    if index is not None and names is None and not np.any(index % 1) and (rows == "regions" or _are_labels(index)):
        labels = [str(int(label)) for label in index]
    elif index is not None:
        drop_column("the first column", INDEX)
    return Series(values, names, rows="frames" if texts else rows, row_labels=labels)


def _names_regions(first_column: list[str], above: list[list[str]]) -> bool:
    """AFNI starts each frame's row with the name of its image, under a heading of `Mean_<label>`."""
    afni = any(re.fullmatch(r"(NZ)?Mean_\d+", cell) for cells in above for cell in cells)
    return not afni and len(set(first_column)) > 1 and not all(map(FRAME_NAME.fullmatch, first_column))


def _are_labels(index: Array) -> bool:
    """Frames' numbers skip the censored ones, but hardly more than they keep."""
    steps = np.diff(index).astype(np.int64)
    return bool(steps.sum() > 3 * len(steps) * np.gcd.reduce(steps))


def _separator(line: str) -> str | None:
    """None stands for any white space."""
    if "\t" in line.strip() or ";" in line or "|" in line:
        return next(mark for mark in ";|\t" if mark in line)
    decimal_commas = re.search(r"\d +-?\d+,\d", line) and "." not in line
    return "," if "," in line and not decimal_commas else None


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))]


def _is_data(cells: list[str]) -> bool:
    """Whether most cells are numbers, or all after the first, which may name the row, are numbers or missing."""
    if cells[0].casefold() in SPREADSHEET_ERRORS or sum(map(bool, map(NUMBER.fullmatch, cells))) > max(
        1, len(cells) / 2
    ):
        return True
    rest = [cell for cell in cells[1:12] + cells[-3:] if cell]
    return len(cells) > 1 and bool(rest) and all(NUMBER.fullmatch(c) or c.casefold() in MISSING for c in rest)


def _is_label_row(first: list[str], second: list[str]) -> bool:
    """Distinct whole numbers above fractions are labels, and so are 0, 1, 2 or 1, 2, 3 above anything."""
    labels = [cell for cell in first[1:] if cell]
    if len(labels) < 2 or len(set(labels)) < len(labels) or not all(cell.isdigit() for cell in labels):
        return False
    counting = [int(cell) - int(labels[0]) for cell in labels] == list(range(len(labels)))
    return counting or not all(cell.lstrip("-").isdigit() for cell in second[1:] if cell)


def _numbers(
    data: list[tuple[int, str]], separator: str | None, above: list[list[str]]
) -> tuple[Array, list[list[str]]]:
    """The numbers, and the columns of text before them."""
    try:
        return np.loadtxt([line for _, line in data], delimiter=separator, ndmin=2, comments=None), []
    except ValueError:
        pass
    rows = [(number, _cells(line, separator)) for number, line in data]
    width = len(rows[0][1])
    first_column = 0
    while first_column < width - 1 and all(_is_text(cells, first_column) for _, cells in rows):
        first_column += 1
    values = np.empty((len(rows), width - first_column))
    for row, (number, cells) in zip(values, rows, strict=True):
        if all(not cell or cell.casefold() in SPREADSHEET_ERRORS for cell in cells):
            row[:] = np.nan
        elif len(cells) != width:
            raise InputError(
                f"line {number} has {len(cells)} values and the first has {width}; if it was cut short, copy it again"
            )
        else:
            try:
                row[:] = [
                    "nan" if cell.casefold() in MISSING else cell.replace(",", ".").replace("−", "-")
                    for cell in cells[first_column:]
                ]
            except ValueError as error:
                raise InputError(f"line {number} holds text among the numbers ({error}); remove it") from None
    # Empty columns at the edges come from a separator at the end of a line, or from a spreadsheet. One with a
    # heading is a region without signal.
    full = [cells for cells in (*above, *(cells for _, cells in rows)) if len(cells) == width]
    used = np.flatnonzero([any(cells[at] for cells in full) for at in range(first_column, width)])
    if not len(used):
        raise InputError("it has no rows of numbers; a series has one row for each frame")
    return values[:, used[0] : used[-1] + 1], [[cells[at] for _, cells in rows] for at in range(first_column)]


def _is_text(cells: list[str], at: int) -> bool:
    return at < len(cells) and cells[at].casefold() not in MISSING and not NUMBER.fullmatch(cells[at])


def _without_index(values: Array) -> tuple[Array, Array | None]:
    """The values, and apart from them a first column that counts: an index, the time, or labels."""
    first = values[:, 0][~np.isnan(values[:, 0])]
    steps = np.diff(first)
    indexed = len(first) > 3 and steps.min() > 0 and (np.allclose(steps, steps[0], rtol=0.02) or not np.any(first % 1))
    return (values[:, 1:], values[:, 0]) if indexed else (values, None)


@lru_cache(maxsize=16)
def _names_in(cells: tuple[str, ...]) -> tuple[str, ...]:
    """A study's files mostly have one heading."""
    return tuple(name for cell in cells if (name := without_hash(cell.lstrip("# "))))


def _heading(above: list[list[str]], width: int, indexed: bool) -> list[str] | None:
    """The columns' names, from among the lines above the numbers."""
    for cells in reversed(above):
        names = list(_names_in(tuple(cells)))
        if len(names) == width + 1 and indexed:
            names = names[1:]
        if len(names) == width:
            return names
        if len(names) > max(20, width / 2):
            raise InputError(
                f"its heading has {len(names)} names over {width} columns; give each column one name, and write "
                "n/a in an empty region"
            )
    return None
