"""The files under a folder."""

import os
from pathlib import Path

from restdx.errors import InputError

MOST_FILES = 1_000_000


def files_under(folder: Path) -> list[Path]:
    """Every file but hidden ones, in order. Links to folders are followed.

    Args:
        folder: Where to start.
    """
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
