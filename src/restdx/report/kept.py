"""A page of the tables and figures that a run of format 1 left. It kept no more, so they cannot be drawn again."""

import base64
from pathlib import Path
from typing import Any

from restdx.errors import concerning
from restdx.readers.tables.sheets import as_numbers, read_table
from restdx.report.pages import render

# Each of these tables has one of these columns.
HEADINGS = ("method", "curve", "region_a", "region", "network", "participant_id")


def kept_page(folder: Path, run: dict[str, Any], lacking: str) -> str:
    """The page."""
    items: list[dict[str, Any]] = []
    for path in sorted(folder.rglob("*.*"), key=lambda path: (path.parent.name != "tables", path)):
        title = path.relative_to(folder).as_posix()
        if path.suffix == ".svg":
            items.append(
                {"title": title, "figure": "data:image/svg+xml;base64," + base64.b64encode(path.read_bytes()).decode()}
            )
        elif path.suffix == ".csv" and path.name != "predictions.csv":
            with concerning(path):
                table = read_table(path, HEADINGS)
            numeric = [name for name, text in table.items() if as_numbers(text).count() == text.count()]
            for name in set(numeric) - {"participant_id", "people", "regions"}:
                table[name] = as_numbers(table[name])
            if len(table):
                items.append({"title": title, "table": table})
    return render("kept.html", run=run, items=items, lacking=lacking, simulated=run["cohort"]["simulated"])
