"""One module for each tool's folder layout."""

import os
from collections.abc import Sequence
from pathlib import Path

from restdx.errors import InputError
from restdx.readers.layouts import abide, bids, conn, dpabi, plain, rest_meta_mdd, table
from restdx.readers.layouts.study import Study

MOST_FILES = 1_000_000
LAYOUTS = (rest_meta_mdd, abide, conn, dpabi, bids)


def find_study(data: Path, participants: Path | None, label: str | None, atlases: Sequence[str]) -> Study:
    """Recognise a cohort table, a folder that has one, or a tool's folder.

    Args:
        data: The table or folder.
        participants: The user's table of people, whose IDs help to read a plain folder's file names.
        label: The column to take for the diagnosis, if not the usual one.
        atlases: Names to look for in a plain folder's file names, besides the built-in ones.
    """
    if not data.exists():
        raise InputError(f"{data}: there is no such file or folder. Check the path.")
    if data.is_file() and data.name.lower().endswith((".mat", ".npy", ".1d", ".nii", ".nii.gz", ".restdx", ".zip")):
        raise InputError(f"{data} is not a table of people. Give the study's folder, or its cohort table.")
    for path in (data, data / "cohort.tsv", data / "cohort.csv"):
        if path.is_file():
            return table.find(path, label)
    paths = _files_under(data)
    for layout in LAYOUTS:
        study: Study | None = layout.find(data, paths)
        if study:
            diagnosed = study.people is not None and "diagnosis" in study.people
            if study.table is None and not diagnosed:
                study.table = plain.people_table(data)
            return study
    return plain.find(data, paths, participants, label, atlases)


def _files_under(folder: Path) -> list[Path]:
    paths: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # Links may lead in a circle.
        here = Path(parent)
        status = here.stat()
        # Some file systems have no inode numbers.
        place = (status.st_dev, status.st_ino) if status.st_ino else parent
        if place in visited:
            folders.clear()
            continue
        visited.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths += [here / name for name in sorted(names) if not name.startswith((".", "~$"))]
        if len(paths) > MOST_FILES:
            raise InputError(f"{folder} holds over {MOST_FILES:,} files. Point at the folder of the series.")
    return paths
