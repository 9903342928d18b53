"""The NBS toolbox's folder: everyone's matrices, and a design matrix without headings or IDs."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.sessions import by_name
from restdx.errors import InputError, concerning, first_few
from restdx.readers import account
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.matrices.reading import is_matrix, numbers_in
from restdx.readers.series.files import SUFFIXES, read_numbers
from restdx.readers.text import read_text

LAYOUT = "NBS"


def find(folder: Path, paths: list[Path], has_a_table: bool, has_an_atlas: bool) -> Study | None:
    """People are numbered by their row of the design. None without a design and a matrix for each of its rows."""
    readable = [path for path in paths if path.name.lower().endswith(SUFFIXES)]
    designs = [path for path in readable if path.parent == folder and re.match(r"(?i)design", path.name)]
    if not designs:
        return None
    tables = []
    for path in designs:
        with concerning(path):
            tables.append(read_numbers(path).values)
    design = tables[0]
    ids = [str(row + 1) for row in range(len(design))]
    if not (files := _matrices(folder, [path for path in readable if path not in designs], ids)):
        return None
    account.decided("The people are numbered by their row of the design", "NBS takes its matrices in that order")
    others = [path for path in readable if path.parent == folder and path not in (*designs, files[0].path)]
    atlas = None if has_an_atlas else _nodes(others, len(numbers_in(files[0].path)))
    if has_a_table:
        return Study(LAYOUT, files, atlas=atlas)
    if any(table.shape != design.shape or not np.allclose(table, design, atol=1e-3) for table in tables):
        raise InputError(
            f"{folder} has several designs ({first_few(path.name for path in designs)}). Move the others out, or give "
            "a table with participant_id (1, 2 and so on) and diagnosis, with --participants."
        )
    account.used("file", designs[0], "the design")
    with concerning(designs[0]):
        return Study(LAYOUT, files, _people(design).assign(participant_id=ids), atlas=atlas)


def _matrices(folder: Path, paths: list[Path], ids: list[str]) -> list[SeriesFile]:
    """Each stack, and each folder of matrices, is a variant, unless it starts as an earlier one does."""
    found: list[tuple[Array, list[SeriesFile]]] = []
    for path in (path for path in paths if path.parent == folder and path.suffix == ".mat"):
        if (values := numbers_in(path)).ndim == 3 and values.shape[-1] == len(ids) and is_matrix(values[..., 0]):
            whole = SeriesFile("", UNNAMED, path, path.name, is_matrix=True, stack=len(ids))
            found.append((values[..., 0], [replace(whole, person=person, part=at) for at, person in enumerate(ids)]))
    for inner in sorted({path.parent for path in paths} - {folder}):
        own = sorted(path for path in paths if path.parent == inner)
        if len(own) > len(ids):  # NBS passes over any file that holds no matrix.
            own = [path for path in own if is_matrix(numbers_in(path))]
        if len(own) != len(ids) or not is_matrix(first := numbers_in(own[0])):
            continue
        if any(first.shape == other.shape and np.allclose(first, other, atol=1e-3) for other, _ in found):
            continue
        if own != sorted(own, key=lambda path: by_name(path.name)):
            raise InputError(
                f"{inner}: in NBS's alphabetical order its files are {first_few(path.name for path in own)}, "
                "and by number, or without regard to case, they are in another. Name them in one case and with leading "
                "zeros, in the order of the design's rows."
            )
        files = [
            SeriesFile(person, UNNAMED, path, inner.name, is_matrix=True) for person, path in zip(ids, own, strict=True)
        ]
        found.append((first, files))
    return [file for _, files in found for file in files]


def _nodes(paths: list[Path], count: int) -> Atlas | None:
    """The nodes' names and places, each from the one text file that has a line for every node."""
    found: dict[str, list[tuple[Path, pd.DataFrame]]] = {"names": [], "places": []}
    for path in (path for path in paths if path.suffix.lower() == ".txt"):
        if (values := numbers_in(path)).shape == (count, 3) and np.isfinite(values).all():
            found["places"].append((path, pd.DataFrame(values, columns=["x", "y", "z"])))
            continue
        with suppress(InputError):
            lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
            if not values.size and len(lines) == len(set(lines)) == count:
                found["names"].append((path, pd.DataFrame({"name": lines})))
    if not (certain := {what: files[0] for what, files in found.items() if len(files) == 1}):
        return None
    atlas = Atlas.numbered(f"rois{count}", count)
    for what, (path, table) in certain.items():
        account.used("file", path, f"the regions' {what}")
        atlas = Atlas(atlas.name, atlas.regions.assign(**{str(name): column for name, column in table.items()}))
    return atlas


def _people(design: Array) -> pd.DataFrame:
    """Only the contrast, which is typed into NBS, says which group is the patients. So groups go by their columns."""
    indicators = [at for at, column in enumerate(design.T) if set(column) == {0, 1}]
    groups = next(
        (
            indicators[:count]
            for count in range(2, len(indicators) + 1)
            if (design[:, indicators[:count]].sum(axis=1) == 1).all()
        ),
        None,
    )
    if not groups:
        raise InputError(
            "it has no columns of 0 and 1 that put each person in one group; give a table with participant_id (1, 2 "
            "and so on, in its order) and diagnosis, with --participants"
        )
    others = {f"column{at + 1}": column for at, column in enumerate(design.T) if at not in groups and np.ptp(column)}
    if others:
        account.warn(f"The design's other columns are no confounds, unless you give --confounds {','.join(others)}.")
    return pd.DataFrame({"diagnosis": [f"column{groups[at] + 1}" for at in design[:, groups].argmax(axis=1)], **others})
