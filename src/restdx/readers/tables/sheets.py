"""Finding a table in a text file or workbook, as people really save them."""

import csv
import io
import zipfile
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError

from restdx.cohort.roles import plain_name
from restdx.errors import InputError
from restdx.readers.text import MISSING, check_file, check_size, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".tsv", ".csv", *WORKBOOKS)
MOST_TITLE_ROWS = 30
MOST_ROWS = 200_000


def read_tables(path: Path, keys: Collection[str], most_rows: int = MOST_ROWS) -> dict[str, pd.DataFrame]:
    """Each sheet that has a column named in `keys`, as text, under plain column names.

    Args:
        path: A workbook, or a text file, which counts as one sheet.
        keys: Plain column names, any of which marks the heading row.
        most_rows: Past this, the file is refused.

    Returns:
        The tables by sheet name, each indexed by the file's row numbers.
    """
    if path.suffix.lower() in WORKBOOKS:
        sheets = _workbook_rows(path)
    else:
        text = read_text(path)
        separator = _separator(text, keys)
        sheets = {"": list(islice(_text_rows(text, separator), most_rows + 1))}
    if any(len(rows) > most_rows for rows in sheets.values()):
        raise InputError(f"it has over {most_rows:,} rows, which is the limit; is it the right file?")
    headers = {name: _header_row(rows[:MOST_TITLE_ROWS], keys) for name, rows in sheets.items()}
    if all(at is None for at in headers.values()):
        raise InputError(f"no heading row was found; add one, with a column called {next(iter(keys))!r}")
    return {name: _table(sheets[name], at) for name, at in headers.items() if at is not None}


def read_table(path: Path, keys: Collection[str], most_rows: int = MOST_ROWS) -> pd.DataFrame:
    """The first of `read_tables`.

    Args:
        path: A workbook or text file.
        keys: Plain column names, any of which marks the heading row.
        most_rows: Past this, the file is refused.
    """
    return next(iter(read_tables(path, keys, most_rows).values()))


def _separator(text: str, keys: Collection[str]) -> str:
    """The one that splits the heading into the most columns."""
    widths: dict[str, float] = {}
    for separator in "\t;,| ":
        rows = list(islice(_text_rows(text, separator), MOST_TITLE_ROWS))
        header = _header_row(rows, keys)
        if header is not None:
            widths[separator] = len(rows[header])
    # Headings have spaces in them, so a space beats a single column and loses to any other split.
    if " " in widths:
        widths[" "] = min(widths[" "], 1.5)
    return max(widths, key=lambda separator: widths[separator], default="\t")


def _text_rows(text: str, separator: str) -> Iterable[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"it is not a table ({error}); save it again as CSV") from None


def _workbook_rows(path: Path) -> dict[str, list[list[str]]]:
    check_file(path)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(item.file_size for item in archive.infolist()), "unpacked, it")
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, engine="calamine", na_filter=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it is not a readable workbook ({error}); save it again") from None
    return {str(name): sheet.fillna("").to_numpy().tolist() for name, sheet in sheets.items()}


def _header_row(rows: list[list[str]], keys: Collection[str]) -> int | None:
    """The fullest row that has a key: a title may mention one too."""
    found = [at for at, row in enumerate(rows) if any(plain_name(cell) in keys for cell in row)]
    return max(found, key=lambda at: sum(map(bool, rows[at])), default=None)


def _table(rows: list[list[str]], header: int) -> pd.DataFrame:
    names = [plain_name(cell) for cell in rows[header]]
    body = {}
    for line, row in enumerate(rows[header + 1 :], start=header + 2):
        # Fixed-width exports pad with NUL, where pandas would cut some texts and not others.
        cells = [cell.replace("\0", "").replace("\xa0", " ").strip() for cell in row]
        if not any(cells) or [plain_name(cell) for cell in cells] == names:
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"row {line} has more cells than the heading; put quotes round a cell that holds a separator"
            )
        cells += [""] * (len(names) - len(cells))
        body[line] = [None if cell.casefold() in MISSING else cell for cell in cells[: len(names)]]
    table = pd.DataFrame(list(body.values()), list(body), names, dtype="str").drop(columns="", errors="ignore")
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"two columns are named {repeated[0]!r}; rename or delete one")
    return table


def as_numbers(column: pd.Series) -> pd.Series:
    """Text as numbers, with decimal commas; NaN where it is no finite number.

    Args:
        column: The cells of one column.
    """
    text = column.astype("str").str.replace(",", ".").str.replace("−", "-")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return numbers.where(numbers.abs() < float("inf"))


def as_number(text: str) -> float:
    """One text as a number; NaN if it is no finite number.

    Args:
        text: Such as "2.5" or "2,5".
    """
    return float(as_numbers(pd.Series([text.strip()])).iloc[0])
