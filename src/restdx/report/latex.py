"""Tables as LaTeX."""

import math
import re
import textwrap

import pandas as pd

LAST_LATIN = "\u017f"
INTERVAL, TIE = re.compile(r"\([-\d.,]+ to [-\d.,]+\)"), "\x7f"  # a space in one, at which no line may break
# pandas' own escaping leaves <, > and |, which LaTeX's default font prints as other signs, and [ and *, which after a
# row's end would be read as part of it.
ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {TIE: "~"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "–": "--", "²": "$^2$", "“": "``", "”": "''"}
)
# In points, at \footnotesize. The narrowest usual text on A4 is the article class's.
PAGE_WIDTH, PADDING, LINES_ON_A_PAGE = 340, 6, 44
LONGEST_WORD, WIDEST_CELL = 18, 150
FLOATS_AT_A_TIME = 10


def latex_table(table: pd.DataFrame, caption: str) -> str:
    """`table*` environments that need no package, in which users' text stays text.

    Cells wrap. A table that is still too wide or too long for a page comes in parts, each with the first column.
    """
    rows = [
        [INTERVAL.sub(_tied, " ".join(str(text).split())) for text in row] for row in [table.columns, *table.to_numpy()]
    ]
    columns = [list(column) for column in zip(*rows, strict=True)]
    pieces = []
    for group in _side_by_side(columns):
        widths, (head, *body) = _widths(group), zip(*group, strict=True)
        pieces += [(widths, [head, *some]) for some in _on_pages(body, widths)]
    lines = []
    for at, (widths, own) in enumerate(pieces, 1):
        lines += _environment(own, widths, caption + (f" Part {at} of {len(pieces)}." if len(pieces) > 1 else ""))
        lines += [r"\clearpage"] * (at % FLOATS_AT_A_TIME == 0)
    if max("".join(lines)) > LAST_LATIN:
        lines.insert(0, "% This has letters that pdflatex lacks. Use xelatex or lualatex; for Chinese, with ctex.")
    return "\n".join([*lines, ""])


def _tied(interval: re.Match[str]) -> str:
    return interval[0].replace(" ", TIE)


def _width(text: str) -> float:
    """A generous guess for Computer Modern."""

    def of_sign(sign: str) -> float:
        if sign in f" .,:;il'{TIE}":
            return 2.9
        if sign in "MW" or sign > LAST_LATIN:
            return 8.8
        return 4.8 if sign not in "mw" and (sign.islower() or sign in "0123456789()-") else 7.2

    return sum(map(of_sign, text))


def _pieces(word: str) -> list[str]:
    return textwrap.wrap(word, LONGEST_WORD, break_on_hyphens=False)


def _narrowest(column: list[str]) -> float:
    return (
        max((_width(piece) for text in column for word in text.split() for piece in _pieces(word)), default=1) + PADDING
    )


def _side_by_side(columns: list[list[str]]) -> list[list[list[str]]]:
    groups = [columns[:1]]
    for column in columns[1:]:
        if len(groups[-1]) > 1 and sum(map(_narrowest, [*groups[-1], column])) > PAGE_WIDTH:
            groups.append(columns[:1])
        groups[-1].append(column)
    return groups


def _widths(columns: list[list[str]]) -> list[float]:
    """Each gets what its longest word needs, and a share of the rest by what its cells would need on one line."""
    least = [_narrowest(column) for column in columns]
    wanted = [
        max(0, min(WIDEST_CELL, max(map(_width, column[1:]), default=0)) + PADDING - own)
        for column, own in zip(columns, least, strict=True)
    ]
    share = min(1, max(0, PAGE_WIDTH - sum(least)) / (sum(wanted) or 1))
    return [own + share * more - PADDING for own, more in zip(least, wanted, strict=True)]


def _on_pages(rows: list[tuple[str, ...]], widths: list[float]) -> list[list[tuple[str, ...]]]:
    pages: list[list[tuple[str, ...]]] = [[]]
    used = 0
    for row in rows:
        lines = max(
            1 if (size := _width(text)) <= width else math.ceil(1.4 * size / width)
            for text, width in zip(row, widths, strict=True)
        )
        if pages[-1] and used + lines > LINES_ON_A_PAGE:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += lines
    return pages


def _environment(rows: list[tuple[str, ...]], widths: list[float], caption: str) -> list[str]:
    head, *body = (
        " & ".join(rf"\raggedright {_breakable(text)}" for text in row) + r" \tabularnewline" for row in rows
    )
    layout = "".join(f"p{{{width:.0f}pt}}" for width in widths)
    return [
        *(r"\begin{table*}", r"\centering", rf"\caption{{\protect\raggedright {_breakable(caption)}}}"),
        *(r"\smallskip", r"\footnotesize", rf"\setlength{{\tabcolsep}}{{{PADDING / 2:g}pt}}"),
        *(
            rf"\begin{{tabular}}{{{layout}}}",
            r"\hline",
            head,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            r"\end{table*}",
        ),
    ]


def _breakable(text: str) -> str:
    return " ".join(r"\protect\hspace{0pt}".join(map(_escaped, _pieces(word))) for word in text.split())


def _escaped(value: object) -> str:
    return " ".join(str(value).split()).translate(ESCAPES)
