"""A table as it is printed: the same headings and cells on the page, in LaTeX and in Word."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from restdx.atlases.names import region_in_words
from restdx.words import capitalised, number, p_number, variable

HEADINGS = {
    "participant_id": "ID",
    "region_a": "Region",
    "region_b": "Connected to",
    "network_a": "Network",
    "network_b": "Connected to",
    "p": "p",
    "q": "q (FDR)",
    "p_fwe": "p (FWE)",
    "p_nbs": "p (NBS)",
    "i2": "I²",
    "auc": "AUC",
    "within_site_auc": "AUC within site",
    "sd_between_members": "SD between members",
    **{axis: f"MNI {axis}" for axis in "xyz"},
}
P_COLUMNS = ("p", "q", "p_fwe", "p_nbs", "Permutation p")


def cell(value: Any) -> str:
    """A value of a column that has no form of its own."""
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    return f"{value:z.3f}" if abs(value) < 10 else number(value)


def network_in_words(name: str) -> str:
    """Such as "ventral attention"."""
    return {"none": "no network", "default": "default mode"}.get(name, name.replace("_", " "))


def _variable_in_words(text: str) -> str:
    name, colon, level = text.partition(": ")
    return capitalised(variable(name)) + colon + level


def _form_of(name: str, column: pd.Series) -> Callable[[Any], str]:
    if name in P_COLUMNS:
        return p_number
    if name in ("region", "region_a", "region_b"):
        return region_in_words
    if name in ("network", "network_a", "network_b"):
        return lambda text: capitalised(network_in_words(text))
    if name in ("variable", "covariate", "by"):
        return _variable_in_words
    if name in ("stability", "i2"):
        return "{:.0%}".format
    if name in ("x", "y", "z") and column.dtype.kind == "f":
        return "{:z.0f}".format
    # In a column of nothing but small values, such as gradients, three decimals would all be zeros.
    return (lambda value: number(value, 2)) if column.dtype.kind == "f" and column.abs().max() < 0.01 else cell


def printed(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text, under the headings that a reader sees."""
    columns = [
        column.map(_form_of(str(name), column), na_action="ignore").astype(object).fillna("–")
        for name, column in table.astype(
            {name: object for name, kind in table.dtypes.items() if kind == "Int64"}
        ).items()
    ]
    headings = [HEADINGS.get(name, capitalised(name.replace("_", " "))) for name in map(str, table.columns)]
    return pd.concat(columns, axis=1).set_axis(headings, axis=1) if columns else table
