"""Tables as LaTeX, by pandas."""

import pandas as pd

# pandas' own escaping leaves <, > and |, which LaTeX's default font prints as other signs, and [, which after a
# row's end would be read as a length. Nor does it reach a caption.
ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "–": "--"}
)


def latex_table(table: pd.DataFrame, caption: str) -> str:
    """A `table*` environment, in which users' text stays text.

    Args:
        table: As it is to be printed.
        caption: Plain text.
    """
    style = table.style.hide().format(_escaped).format_index(_escaped, axis="columns")
    style.set_table_styles([{"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")])
    columns = "l" + "r" * (table.shape[1] - 1)
    return style.to_latex(
        column_format=columns, environment="table*", position_float="centering", caption=_escaped(caption)
    )


def _escaped(value: object) -> str:
    return str(value).translate(ESCAPES)
