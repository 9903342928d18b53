"""Declared types to and from what JSON holds. What is built comes from the declaration, never from the file.

pydantic builds and checks the values. It cannot write them: it takes a model for a plain dataclass, and a named tuple
for a list.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter


def to_plain(value: Any, special: Callable[[Any], Any] = lambda value: None) -> Any:
    """A value as dicts, lists, texts and numbers. A dataclass or named tuple becomes a dict of its fields."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if (plain := special(value)) is not None:
        return plain
    if isinstance(value, np.ndarray):
        return {"$values": value.tolist()}
    if isinstance(value, pd.DataFrame):
        return {"$table": {name: _cells(column) for name, column in value.items()}}
    if is_dataclass(value):
        value = {
            field.name: getattr(value, field.name) for field in fields(value) if field.metadata.get("stored", True)
        }
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: to_plain(item, special) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, special) for item in value]
    raise TypeError(f"a {type(value).__name__} has no plain form")


def _cells(column: pd.Series) -> list[Any]:
    cells = column.tolist()
    for at in np.flatnonzero(column.isna()):
        cells[at] = None
    return (
        [cell.item() if isinstance(cell, np.generic) else cell for cell in cells] if column.dtype == object else cells
    )


def from_plain(declared: Any, plain: Any, special: Mapping[str, Callable[[Any], Any]] | None = None) -> Any:
    """The reverse of `to_plain`. Raises a ValueError where the content is not of the declared type."""
    readers: dict[str, Callable[[Any], Any]] = {"$values": np.array, "$table": _table, **(special or {})}

    def read(value: Any) -> Any:
        if isinstance(value, list):
            return [read(item) for item in value]
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and (kind := next(iter(value))) in readers:
            return readers[kind](value[kind])
        return {key: read(item) for key, item in value.items()}

    return adapter_for(declared).validate_python([read(plain)])[0]


def _table(columns: dict[str, list[Any]]) -> pd.DataFrame:
    return pd.DataFrame({name: [np.nan if cell is None else cell for cell in cells] for name, cells in columns.items()})


@cache
def adapter_for(declared: Any) -> TypeAdapter[Any]:
    """What validates a list of a type. In a list, because pydantic takes no configuration for a bare dataclass."""
    return TypeAdapter(list[declared], config=ConfigDict(arbitrary_types_allowed=True))
