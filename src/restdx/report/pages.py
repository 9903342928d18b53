"""Rendering a template, with figures inlined and users' text escaped."""

import base64
import io
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.typing import RcKeyType

from restdx._version import __version__
from restdx.files import write_atomically

INK, MUTED, RED, BLUE = "#1c2733", "#5b6875", "#c0392b", "#2166ac"
PALETTE = ("#0b6e8a", "#d55e00", "#009e73", "#b5559b", "#e69f00", "#56b4e9", "#6a51a3", "#8c564b", "#7a8b22", "#333333")
STYLE: dict[RcKeyType, Any] = {
    # A region's name may hold a dollar sign.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "restdx",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.color": INK,
}
# matplotlib's settings and fonts belong to the process, and the web app draws in threads.
_ONE_AT_A_TIME = threading.Lock()


def picture(draw: Callable[..., Figure], *arguments: Any, save_as: Path | None = None) -> str:
    """Draw a figure, and return it as a data URL.

    Args:
        draw: Makes the figure.
        *arguments: Passed to `draw`.
        save_as: A path without a suffix, at which to keep the figure as SVG and PDF too.
    """
    with _ONE_AT_A_TIME, mpl.rc_context(STYLE):
        figure = draw(*arguments)
        files = {"svg": io.BytesIO()}
        if save_as:
            files["pdf"] = io.BytesIO()
        for kind, file in files.items():
            figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
            if save_as:
                write_atomically(save_as.with_name(f"{save_as.name}.{kind}"), file.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(files["svg"].getvalue()).decode()


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1000 else f"{value:.3g}"
    return str(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("restdx.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": _cell, "percent": "{:.0%}".format}
    environment.globals |= {"version": __version__, "is_numeric": pd.api.types.is_numeric_dtype, "is_number": pd.notna}
    return environment


def render(template: str, **context: Any) -> str:
    """A page's HTML, with the values escaped.

    Args:
        template: The name of one of the report's templates.
        **context: The values that it uses.
    """
    return _environment().get_template(template).render(context)
