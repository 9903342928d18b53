"""A report's methods and tables as a Word document."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from restdx.files import write_atomically

DOCUMENT = "manuscript.docx"
MOST_ROWS = 200
A4, TABLE_MARGIN = (210, 297), 15  # mm
TABLE_STYLE = "Light Shading"  # ruled above and below, as journals print them
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_document(
    path: Path, label: str, methods: str, references: Sequence[str], tables: Sequence[tuple[str, pd.DataFrame]]
) -> str:
    """`tables` are printed ones, each with its caption. Returns the file's name."""
    # Imported here, and so beside the figures' drawing and not before it.
    import docx
    from docx.enum.section import WD_ORIENT
    from docx.shared import Mm, Pt

    document = docx.Document()
    (section,) = document.sections
    section.page_width, section.page_height = map(Mm, A4)
    document.core_properties.author, document.core_properties.comments = "restdx", ""
    document.styles[TABLE_STYLE].font.size = Pt(8)
    if label:
        document.add_paragraph(label, "Intense Quote")
    for heading, paragraphs in {"Methods": methods.split("\n\n") if methods else [], "References": references}.items():
        if paragraphs:
            document.add_heading(heading)
        for text in paragraphs:
            document.add_paragraph(NOT_IN_XML.sub("", text))
    # Upright, a table of performance has columns too narrow for its words.
    wide = document.add_section() if document.paragraphs else section
    wide.orientation = WD_ORIENT.LANDSCAPE
    wide.page_height, wide.page_width = map(Mm, A4)
    wide.left_margin = wide.right_margin = wide.top_margin = wide.bottom_margin = Mm(TABLE_MARGIN)
    document.add_heading("Tables")
    for number, (caption, table) in enumerate(tables, 1):
        cut = f" These are the first {MOST_ROWS} of {len(table):,} rows; the CSV file has all." * (
            len(table) > MOST_ROWS
        )
        document.add_paragraph(
            NOT_IN_XML.sub("", f"Table {number}. {caption}{cut}"), "Caption"
        ).paragraph_format.keep_with_next = True
        rows = [table.columns, *table.head(MOST_ROWS).to_numpy()]
        for row, texts in zip(document.add_table(len(rows), table.shape[1], TABLE_STYLE).rows, rows, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.paragraphs[0].add_run(NOT_IN_XML.sub("", text))
        document.add_paragraph()
    document.save(content := io.BytesIO())
    write_atomically(path, content.getvalue(), lasting=False)
    return path.name
