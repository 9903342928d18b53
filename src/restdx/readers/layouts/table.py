"""A cohort table: one row a person, and a `series_<atlas>` column of paths for each atlas."""

import re
from pathlib import Path

from restdx.errors import InputError
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile, Study
from restdx.readers.tables.people import read_people

LAYOUT = "cohort table"


def find(path: Path, label: str | None) -> Study:
    notes: list[str] = []
    people = read_people(path, label, notes)
    columns = [name for name in people.columns if name.startswith("series_")]
    if not columns:
        raise InputError(
            f"{path} has no series_<atlas> column. Add one with each person's file (series_aal116, say), or give "
            f"the folder of the series and --participants {path.name}."
        )
    files = [
        SeriesFile(person, atlas, path.parent / name.strip().replace("\\", "/"), columns=BLOCKS.get(atlas))
        for atlas in (column.removeprefix("series_") for column in columns)
        for person, cell in people[["participant_id", f"series_{atlas}"]].dropna().to_numpy()
        for name in re.split(r"[|;]", cell)
        if name.strip()
    ]
    return Study(LAYOUT, files, people.drop(columns=columns), notes=notes)
