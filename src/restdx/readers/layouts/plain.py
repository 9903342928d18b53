"""A folder of series files named after people, in any format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.errors import InputError
from restdx.readers.layouts import table as cohort_table
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.names import RUN, atlases_named, is_image, without_atlas
from restdx.readers.options import Hints
from restdx.readers.series.files import SUFFIXES
from restdx.readers.tables.people import loose_id, read_people
from restdx.readers.tables.sheets import TABLES

PEOPLE = re.compile(r"participants?|subjects?|pheno|people|demograph|labels|cohort|clinical|metadata", re.IGNORECASE)
NOT_SERIES = re.compile(
    r"^ROI(Correlation|_OrderKey|_CenterOfMass)|^readme|^licen[cs]e|confounds|_dseg\.|relmat", re.IGNORECASE
)


def people_table(folder: Path) -> Path | None:
    """The table of people at the top of a folder, if there is just one.

    Args:
        folder: The study's folder.
    """
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLES
        and PEOPLE.search(path.stem)
        and not re.search(r"^[.~]|^sub\w*[-_]?\d", path.name)
    ]
    exact = [path for path in tables if path.stem.lower() == "participants"]
    candidates = exact or tables
    return candidates[0] if len(candidates) == 1 else None


def find(folder: Path, paths: list[Path], participants: Path | None, hints: Hints, atlases: Sequence[str]) -> Study:
    """Take each series file's person and atlas from its name, unless the table of people lists the files.

    Args:
        folder: The folder that the user gave.
        paths: Every file under it.
        participants: The user's table of people; None looks for one in the folder.
        hints: What the user said of the study.
        atlases: Names to look for in the files' names, besides the built-in ones.
    """
    own_table = people_table(folder)
    table = participants or own_table
    people = read_people(table, hints) if table else None
    if table and people is not None and any(name.startswith("series_") for name in people.columns):
        return cohort_table.find(table, hints)
    tables = {path.resolve() for path in (table, own_table) if path}
    series = [
        path
        for path in paths
        if path.name.lower().endswith(SUFFIXES) and not NOT_SERIES.search(path.name) and path.resolve() not in tables
    ]
    if not series:
        images = any(map(is_image, paths))
        fix = "Run `restdx extract` on its images first." if images else "Point at a cohort table, or at the series."
        raise InputError(f"{folder} holds no region series. {fix}")
    listed = {loose_id(person) for person in ([] if people is None else people["participant_id"])}
    files = []
    for path in series:
        text = path.relative_to(folder).as_posix()
        suffix = next(suffix for suffix in SUFFIXES if text.lower().endswith(suffix))
        text = text[: -len(suffix)]
        atlas = next(iter(atlases_named(text, atlases)), UNNAMED)
        text = RUN.sub("", without_atlas(text, atlas))
        person = _person(text, listed)
        # Files that differ in more than person, atlas and run are different kinds, never runs to be joined.
        files.append(SeriesFile(person, atlas, path, text.rpartition("/")[2].replace(person, "*") + path.suffix))
    if len({(f.person, f.atlas, f.variant) for f in files}) == len({(f.person, f.atlas) for f in files}):
        files = [replace(file, variant="") for file in files]
    return Study("plain folder", files, table=own_table)


def _person(text: str, listed: set[str]) -> str:
    """The longest run of whole words that is a listed ID, in the file's name or else its folders'; or the name."""
    for part in reversed(text.split("/")):
        words = list(re.finditer(r"[^\W_]+", part))
        spans = [part[a.start() : b.end()] for at, a in enumerate(words) for b in words[at : at + 6]]
        if matches := [span for span in spans if loose_id(span) in listed]:
            return max(matches, key=len)
        # A file named by a number is that person's, listed or not, whatever number its site's folder has.
        if part.isdigit():
            return part
    subject = re.search(r"sub-[A-Za-z0-9]+", text)
    return subject[0] if subject else text.rpartition("/")[2].strip("_-")
