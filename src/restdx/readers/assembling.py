"""From the chosen files to each person's scans."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.atlases import Atlas, atlas_called
from restdx.cohort import Exclusion
from restdx.cohort.arrays import with_scan_columns
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, first_few, raise_all
from restdx.features.scan import Scan
from restdx.readers import account
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.matrices.reading import averaged, read_connectomes
from restdx.readers.options import Hints, MatrixValues
from restdx.readers.runs import joined
from restdx.readers.series.scans import NotInFile, NoTR, read_atlases

UNREADABLE = "a file cannot be read"


def with_stated_trs(files: Sequence[SeriesFile], people: pd.DataFrame) -> list[SeriesFile]:
    """The files, each with the TR that the user or their table gives its person."""
    stated = dict(zip(people["participant_id"], people["tr"], strict=True))
    return [file if np.isnan(stated[file.person]) else replace(file, tr=float(stated[file.person])) for file in files]


def assemble(
    people: pd.DataFrame, files: Sequence[SeriesFile], given: Mapping[str, Atlas], hints: Hints
) -> tuple[dict[str, ScanStore], pd.DataFrame, list[Exclusion], MatrixValues | None]:
    """The scans, the people who have them all, those whose files stop short of an atlas, and what matrices held."""
    matrices, files = [file for file in files if file.is_matrix], [file for file in files if not file.is_matrix]
    atlases, results = read_atlases(files, given, hints)
    runs: dict[tuple[str, str], list[tuple[SeriesFile, Scan]]] = defaultdict(list)
    problems, lacking, without_tr = [], {}, []
    # Where everyone has a fault, it is the study's, and leaving them all out would hide its cause.
    faulty = {file.person for file, result in results if isinstance(result, InputError)}
    may_skip = hints.skip_unreadable and len(faulty) < len(people)
    for file in matrices if hints.skip_unreadable else ():
        if file.content is None and file.path.is_file() and not file.path.stat().st_size:
            lacking[file.person] = Exclusion(file.person, UNREADABLE, f"{file.path}: it is empty.", "unreadable")
    for file, result in results:
        if isinstance(result, NotInFile):
            lacking[file.person] = Exclusion(file.person, "no series in an atlas", file.atlas)
        elif isinstance(result, NoTR):
            without_tr.append(file.person)
        elif isinstance(result, InputError) and may_skip:
            lacking[file.person] = Exclusion(file.person, UNREADABLE, str(result), "unreadable")
        elif isinstance(result, InputError):
            problems.append(str(result) if file.person in file.path.name else f"{file.person}, {result}")
        else:
            runs[file.person, file.atlas] += [(file, run) for run in result]
    if without_tr:
        problems.append(f"No TR for {first_few(dict.fromkeys(without_tr))}. Add a tr column in seconds, or give --tr.")
    scans = {}
    for (person, name), of_person in runs.items():
        try:
            scans[person, name] = joined(person, of_person)
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    for file in files:
        if file.person in lacking:
            account.passed_over("file", file.path, "its person is left out")
        else:
            for path in filter(None, (file.path, file.beside)):
                account.used("file", path, "series")
    if several := {person for (person, _), own in runs.items() if len(own) > 1 and person not in lacking}:
        account.decided(
            f"The runs of {first_few(sorted(several), 3)} are joined", "they are of one person, atlas and TR"
        )
    people = people[~people["participant_id"].isin(list(lacking))].reset_index(drop=True)
    stores = {
        atlas.name: ScanStore(atlas, [scans[person, name] for person in people["participant_id"]], hints.cache)
        for name, atlas in atlases.items()
    }
    values = None
    for name in dict.fromkeys(file.atlas for file in matrices):
        own = [file for file in matrices if file.atlas == name and file.person not in lacking]
        store, values = _of_matrices(name, own, list(people["participant_id"]), given, hints)
        stores[store.atlas.name] = store
    return stores, with_scan_columns(people.dropna(axis=1, how="all"), stores), list(lacking.values()), values


def _of_matrices(
    name: str, files: Sequence[SeriesFile], ids: Sequence[str], given: Mapping[str, Atlas], hints: Hints
) -> tuple[ScanStore, MatrixValues]:
    expected = atlas_called(name, given)
    atlas, connectomes, values = read_connectomes(name, expected, files, hints)
    runs = defaultdict(list)
    for file, connectome in zip(files, connectomes, strict=True):
        runs[file.person].append(connectome)
        account.used("file", file.path, "connectivity")
    if several := [person for person, own in runs.items() if len(own) > 1]:
        account.decided(f"The matrices of {first_few(several, 3)} are averaged", "they are of one person and atlas")
    return ScanStore(atlas, [averaged(runs[person]) for person in ids], hints.cache), values
