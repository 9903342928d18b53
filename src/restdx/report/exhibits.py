"""A report's figures and tables. Each is on the page, and is also a file for a paper."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from joblib import cpu_count
from matplotlib.figure import Figure

from restdx.files import file_name, write_atomically, write_csv
from restdx.processes import Workers, may_fork
from restdx.report.figures import picture
from restdx.report.fonts import families_for_pdfs
from restdx.report.latex import latex_table
from restdx.report.references import cited_in
from restdx.report.tables import printed
from restdx.report.word import DOCUMENT, write_document
from restdx.statistics.intervals import Interval
from restdx.threads import one_thread

SIMULATED = "Simulated data."
FIGURES_WORTH_A_WORKER = 2
FIRST_IN_A_PAPER = {"participants": 0, "flow": 1, "performance": 2}


@dataclass(frozen=True)
class Exhibits:
    """Where a report's files go."""

    figures: Path | None = None  # the folder of the figures; None writes none
    tables: Path | None = None  # the folder of the tables; None writes none
    label: str = ""  # what each file must say of itself, such as that the data are simulated
    waiting: dict[str, Callable[[], str]] = field(default_factory=dict)  # the figures, by what stands for them
    document: Path | None = None  # the Word file of the methods and all the tables; None writes none
    kept: list[tuple[str, str, pd.DataFrame]] = field(default_factory=list)  # each printed table's name, caption, cells

    @classmethod
    def under(cls, out: Path, simulated: bool, *caveats: str) -> "Exhibits":
        """In the folders `figures` and `tables`."""
        return cls(
            out / "figures",
            out / "tables",
            " ".join([SIMULATED, *caveats] if simulated else caveats),
            document=out / DOCUMENT,
        )

    def figure(self, name: str, draw: Callable[..., Figure], *arguments: Any) -> str:
        """What stands for a figure on the page, until `drawn_in` draws it and keeps it as SVG and PDF."""
        path, mark = self.figures and self.figures / file_name(name), f"figure-{uuid4().hex}"
        self.waiting[mark] = partial(picture, draw, *arguments, save_as=path, label=self.label)
        return mark

    def drawn_in(self, page: str, methods: str = "") -> str:
        """The page with its figures; and write the Word file. All that is shared out among processes."""
        jobs = dict(self.waiting)
        if self.document:
            in_order = sorted(self.kept, key=lambda each: FIRST_IN_A_PAPER.get(each[0], len(FIRST_IN_A_PAPER)))
            tables = [(caption, cells) for _, caption, cells in in_order]
            write = partial(write_document, self.document, self.label, methods, cited_in(methods), tables)
            jobs = {DOCUMENT: write} | jobs

        def draw(mark: str) -> str:
            return jobs[mark]()

        if self.figures:
            families_for_pdfs()  # Made once, before the workers fork.
        marks = list(jobs)
        count = min(cpu_count(), len(marks) // FIGURES_WORTH_A_WORKER) if may_fork() else 1
        with one_thread():
            pictures = Workers(count, fork=True).map(draw, marks) if count > 1 else map(draw, marks)
            drawn = dict(zip(marks, pictures, strict=True))
        return re.sub(r"figure-[0-9a-f]{32}", lambda mark: drawn.get(mark[0], mark[0]), page)

    def table(self, name: str, caption: str, table: pd.DataFrame, shown: pd.DataFrame | None = None) -> pd.DataFrame:
        """Keep a table as CSV, LaTeX and Word, and return it as the page prints it."""
        shown = with_intervals(table) if shown is None else shown
        if self.tables and len(table):
            stem = file_name(name)
            write_csv(self.tables / f"{stem}.csv", table.assign(note=self.label) if self.label else table)
            self.kept.append((name, caption, cells := printed(shown)))
            write_atomically(self.tables / f"{stem}.tex", latex_table(cells, f"{caption} {self.label}".strip()))
        return shown


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """A table in which the columns NAME, NAME_low and NAME_high have become one column of text."""
    for name in (name for name in table.columns if f"{name}_low" in table):
        ends = [f"{name}_low", f"{name}_high"]
        table = table.assign(**{name: [str(Interval(*row)) for row in table[[name, *ends]].to_numpy(float)]}).drop(
            columns=ends
        )
    return table
