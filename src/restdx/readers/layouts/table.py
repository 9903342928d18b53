"""A cohort table: one row a person, and a `series_<atlas>` column of paths for each atlas."""

import re
from pathlib import Path

from restdx.errors import InputError
from restdx.readers.layouts.dpabi import BLOCKS
from restdx.readers.layouts.study import SeriesFile, Study
from restdx.readers.options import Hints
from restdx.readers.tables.people import read_people

LAYOUT = "cohort table"


def find(path: Path, hints: Hints) -> Study:
    """The people of a cohort table, and the files that it lists.

    Args:
        path: The table. The paths in it are relative to its folder.
        hints: What the user said of the study.
    """
    people = read_people(path, hints)
    columns = [name for name in people.columns if name.startswith("series_")]
    if not columns:
        raise InputError(
            f"{path} has no series_<atlas> column. Add one with each person's file (series_aal116, say), or give "
            f"the folder of the series and --participants {path.name}."
        )
    files = []
    for column in columns:
        atlas = column.removeprefix("series_")
        for person, cell in people[["participant_id", column]].dropna().to_numpy():
            for listed in re.split(r"[|;]", cell):
                name = listed.strip().replace("\\", "/")
                if name:
                    files.append(SeriesFile(person, atlas, path.parent / name, columns=BLOCKS.get(atlas)))
    return Study(LAYOUT, files, people.drop(columns=columns))
