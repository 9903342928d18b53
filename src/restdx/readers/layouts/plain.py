"""A folder of series files named after people, in any format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.atlases import KNOWN_ATLASES
from restdx.errors import InputError
from restdx.readers.layouts import table as cohort_table
from restdx.readers.people import loose_id, read_people
from restdx.readers.series import SUFFIXES
from restdx.readers.study import UNNAMED, SeriesFile, Study
from restdx.readers.tables import TABLES

PEOPLE = re.compile(r"participants?|subjects?|pheno|people|demograph|labels|cohort|clinical|metadata", re.IGNORECASE)
NOT_SERIES = re.compile(
    r"^ROI(Correlation|_OrderKey|_CenterOfMass)|^readme|^licen[cs]e|confounds|_dseg\.|relmat", re.IGNORECASE
)
RUN = re.compile(r"[_-](?:run|ses|session)[-_]?[A-Za-z]*\d+|_ses-[A-Za-z]+", re.IGNORECASE)


def people_table(folder: Path) -> Path | None:
    """The table of people at the top of a folder, if there is just one."""
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLES
        and PEOPLE.search(path.stem)
        and not re.search(r"^[.~]|^sub\w*[-_]?\d", path.name)
    ]
    exact = [path for path in tables if path.stem.lower() == "participants"]
    return (exact or tables)[0] if len(exact or tables) == 1 else None


def find(
    folder: Path, paths: list[Path], participants: Path | None, label: str | None, atlases: Sequence[str]
) -> Study:
    own_table = people_table(folder)
    table = participants or own_table
    people = read_people(table, label) if table else None
    if table and people is not None and any(name.startswith("series_") for name in people.columns):
        return cohort_table.find(table, label)
    tables = {path.resolve() for path in (table, own_table) if path}
    series = [
        path
        for path in paths
        if path.name.lower().endswith(SUFFIXES) and not NOT_SERIES.search(path.name) and path.resolve() not in tables
    ]
    if not series:
        images = any(path.name.endswith((".nii", ".nii.gz")) for path in paths)
        fix = "Run `restdx extract` on its images first." if images else "Point at a cohort table, or at the series."
        raise InputError(f"{folder} holds no region series. {fix}")
    listed = {loose_id(person) for person in ([] if people is None else people["participant_id"])}
    names = sorted({*KNOWN_ATLASES, *atlases}, key=len, reverse=True)
    files = []
    for path in series:
        text = path.relative_to(folder).as_posix()
        text = text[: -len(next(suffix for suffix in SUFFIXES if text.lower().endswith(suffix)))]
        atlas = next((n for n in names if re.search(rf"(?<![a-z]){re.escape(n)}(?![a-z0-9])", text.lower())), UNNAMED)
        text = RUN.sub("", re.sub(rf"(?i)[_-]?(atlas-)?{re.escape(atlas)}", "", text) if atlas else text)
        person = _person(text, listed)
        # Files that differ in more than person, atlas and run are different kinds, never runs to be joined.
        files.append(SeriesFile(person, atlas, path, text.rpartition("/")[2].replace(person, "*") + path.suffix))
    if len({(f.person, f.atlas, f.variant) for f in files}) == len({(f.person, f.atlas) for f in files}):
        files = [replace(file, variant="") for file in files]
    places = Counter((file.person, file.atlas, file.path.name) for file in files)
    if twice := next(
        (
            f
            for f in files
            if places[f.person, f.atlas, f.path.name] > 1 and not re.search(r"(?i)/(ses|run)", f.path.as_posix())
        ),
        None,
    ):
        raise InputError(
            f"{twice.path} has a namesake in another folder, and nothing says that they are runs of one person. "
            "Point at one folder, or list the files in a cohort table."
        )
    return Study("plain folder", files, table=own_table)


def _person(text: str, listed: set[str]) -> str:
    """The longest run of whole words in a path that is a listed ID; otherwise the file's name."""
    words = list(re.finditer(r"[^\W_]+", text))
    spans = [text[a.start() : b.end()] for at, a in enumerate(words) for b in words[at : at + 6]]
    matches = [span for span in spans if "/" not in span and loose_id(span) in listed]
    subject = re.search(r"sub-[A-Za-z0-9]+", text)
    return max(matches, key=len) if matches else subject[0] if subject else text.rpartition("/")[2].strip("_-")
