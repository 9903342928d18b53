"""Turning a drawing into a picture for a page, and into SVG and PDF files."""

import base64
import io
import textwrap
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from restdx.files import write_atomically
from restdx.progress import say
from restdx.report.fonts import TRIMMED, families, families_for_pdfs

INK, MUTED, RED, BLUE, UNSIGNED = "#1c2733", "#5b6875", "#c0392b", "#2166ac", "#6a51a3"
PALETTE = ("#0b6e8a", "#d55e00", "#009e73", "#b5559b", "#e69f00", "#56b4e9", "#6a51a3", "#8c564b", "#7a8b22", "#333333")
GUIDE: dict[str, Any] = {"color": "#b4bcc4", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
# In inches: a journal's column, or a phone's screen, at which 9 points stay legible.
WIDTH = 4.0
STYLE: dict[Any, Any] = {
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
    "text.color": INK,
}
# matplotlib's settings and fonts belong to the process, and the web app draws in threads.
_ONE_AT_A_TIME = threading.Lock()


def chart(height: float) -> tuple[Figure, Axes]:
    """A figure of the usual width, with one pair of axes."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def picture(draw: Callable[..., Figure], *arguments: Any, save_as: Path | None = None, label: str = "") -> str:
    """Draw a figure, and return it as a data URL."""
    with (
        _ONE_AT_A_TIME,
        mpl.rc_context(STYLE | {"font.family": families_for_pdfs() if save_as else families()}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph")
        figure = draw(*arguments)
        options: dict[str, Any] = {}
        if label and save_as:
            figure.text(0.01, 1.01, textwrap.fill(label, 58), color=RED, va="bottom")
            options = {"bbox_inches": "tight", "pad_inches": 0.03}
        figure.savefig(drawn := io.BytesIO(), format="svg", metadata={"Date": None}, **options)
        svg = drawn.getvalue().replace(f"'{TRIMMED}', ".encode(), b"")  # No other program has that font.
        if save_as:
            figure.set_layout_engine("none")  # It is laid out already.
            figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None}, **options)
    if save_as:
        for kind, content in {"svg": svg, "pdf": pdf.getvalue()}.items():
            write_atomically(save_as.with_name(f"{save_as.name}.{kind}"), content, lasting=False)
        if any("Glyph" in str(each.message) for each in caught):
            say(f"No font here has some letters of {save_as.name}.pdf. Use its SVG, or install Noto Sans CJK.")
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
