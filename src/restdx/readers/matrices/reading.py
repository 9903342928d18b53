"""Reading a study's files of matrices, each file once, with every problem collected."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cache import Cache, Record
from restdx.errors import InputError, concerning, raise_all
from restdx.features.connectome import Connectome
from restdx.progress import tracked
from restdx.readers import account
from restdx.readers.keeping import KeptFiles, Source, ledger_from, plain_ledger
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.matrices import forms, netcc
from restdx.readers.options import Hints, MatrixValues
from restdx.readers.series.content import Series
from restdx.readers.series.files import TEXT_SUFFIXES, read_numbers
from restdx.readers.series.regions import MOST_REGIONS, only_count, places_in
from restdx.readers.series.settling import atlas_of_names, in_the_order_of, of_its_size
from restdx.readers.text import read_text

FILES_LOOKED_AT = 5
SHORTEST_VECTOR = 15
REGION_NAMES = re.compile(r"roi|region|node|parcel|label", re.IGNORECASE)


def read_matrix(path: Path) -> Series:
    """A file's numbers: a square, a vector, or a stack of either."""
    if path.suffix.lower() in TEXT_SUFFIXES:
        if netcc.MARK in (text := read_text(path)):
            return netcc.parse_netcc(text)
        if (vector := _as_vector(text)) is not None:
            return Series(forms.with_rows_folded(vector))
    table = read_numbers(path, fewest_axes=1)
    if table.values.dtype.kind not in "fiu":
        raise InputError(f"it holds {table.values.dtype}, not numbers")
    values = table.values.squeeze()
    # A spreadsheet leaves empty rows below a square.
    if values.ndim == 2 and np.isnan(values[values.shape[1] :]).all():
        values = values[: values.shape[1]]
    if forms.stacked_matrices(values):
        values = forms.first_of_its_forms(values)
    return replace(table, values=forms.with_rows_folded(values))


def numbers_in(path: Path) -> Array:
    """A look at a file: the same numbers, or none if it holds something else."""
    try:
        return read_matrix(path).values
    except InputError:
        return np.empty(0)


def _as_vector(text: str) -> Array | None:
    """The numbers of one line, of one column, or of lines that each have one more or one fewer than the last."""
    lines = [line.strip(" \t,;") for line in text.splitlines() if line.strip(" \t,;")]
    ends = [len(re.split(r"[\s,;]+", line)) for line in lines[:1] + lines[-1:]]
    if len(lines) > 1 and min(ends) > 1:
        return None
    try:
        return np.array(re.split(r"[\s,;]+", " ".join(lines)), float)
    except ValueError:
        return None


def is_matrix(values: Array) -> bool:
    """Whether numbers are one matrix, whole or as a triangle."""
    if values.ndim == 1:
        return len(values) >= SHORTEST_VECTOR and bool(forms.side_of(len(values)))
    return forms.whole(values) is not None


def hold_matrices(paths: Sequence[Path]) -> bool:
    """Whether most of a few files do. Each is checked when it is read."""
    votes = []
    for path in paths[:: max(1, len(paths) // FILES_LOOKED_AT)]:
        try:
            with account.keeping():
                values = read_matrix(path).values
                votes.append(is_matrix(values) or bool(forms.stacked_matrices(values)))
        except (InputError, PermissionError):
            continue
    return 2 * sum(votes) > len(votes)


def _from_stack(stack: Array, file: SeriesFile) -> Array:
    assert file.stack and file.part is not None
    for axis in (0, stack.ndim - 1):
        if stack.ndim > 1 and stack.shape[axis] == file.stack and is_matrix(np.moveaxis(stack, axis, 0)[0]):
            return np.asarray(np.moveaxis(stack, axis, 0)[file.part])
    raise InputError(
        f"its shape is {stack.shape}, which is no stack of {file.stack} matrices; give the table, or the list of IDs, "
        "a row for each matrix, in the stack's order"
    )


def _one_matrix(file: SeriesFile, stacks: dict[Path, Series]) -> Series:
    """A stack is read once, and kept in `stacks` for its other people."""
    if file.stack:
        if file.path not in stacks:
            stacks[file.path] = read_matrix(file.path)
        stack = stacks[file.path]
        table = replace(stack, values=_from_stack(stack.values, file), names=stack.names if stack.holds else None)
    else:
        table = read_matrix(file.path)
    if count := forms.stacked_matrices(table.values):
        raise InputError(f"it holds {count} matrices, one under the other; save one matrix in each file")
    if not is_matrix(table.values):
        raise InputError(
            f"its shape is {table.values.shape}, and it is no symmetric matrix or triangle of one; give this "
            "person's matrix"
        )
    return _with_listed_regions(table, file)


def _with_listed_regions(table: Series, file: SeriesFile) -> Series:
    """A variable with a name for each row of a square, and not the person's, names the regions."""
    fitting = [
        name
        for name, listed in table.lists.items()
        if table.values.shape == (len(listed),) * 2 and file.person not in listed and REGION_NAMES.search(name)
    ]
    if table.names or len(fitting) != 1:
        return table
    account.decided(f"The variable {fitting[0]} names the regions", "it has a name for each")
    return replace(table, names=table.lists[fitting[0]])


def _tables(files: Sequence[SeriesFile], cache: Cache | None) -> list[Series]:
    """Each file's numbers. Text is slow to parse, so that is kept in the cache."""
    texts = [
        at
        for at, file in enumerate(files)
        if not (file.stack or file.content) and file.path.suffix.lower() in TEXT_SUFFIXES
    ]
    kept = KeptFiles(cache, "matrices", [Source([files[at].path], None) for at in texts])
    found = {texts[place]: record for place, record in kept.found().items()}
    tables, problems = [], []
    stacks: dict[Path, Series] = {}
    fresh: dict[int, Record] = {}
    for at, file in enumerate(tracked(files, "Reading", len(files))):
        if record := found.get(at):
            names, holds, said = record.plain
            table, ledger = Series(record.arrays[0], names, holds=holds), ledger_from(said)
        else:
            try:
                with concerning(file.path), account.keeping() as ledger:
                    table = file.content or _one_matrix(file, stacks)
            except InputError as error:
                problems.append(str(error))
                continue
            fresh[at] = Record((table.names, table.holds, plain_ledger(ledger)), [table.values])
        tables.append(table)
        account.merge(ledger)
    kept.keep((place, fresh[at]) for place, at in enumerate(texts) if at in fresh)
    raise_all(problems)
    return tables


def read_connectomes(
    name: str, atlas: Atlas | None, files: Sequence[SeriesFile], hints: Hints
) -> tuple[Atlas, list[Connectome], MatrixValues]:
    """The atlas, each file's matrix in its order, and what most of the files held."""
    tables, problems = _tables(files, hints.cache), []
    matrices = _squares(tables, files)
    atlas = atlas or _inferred(name, tables, matrices)
    kinds, connectomes = (
        forms.kinds_of(matrices, hints.values or files[0].holds or tables[0].holds, hints.usual_values),
        [],
    )
    for file, table, matrix, kind in zip(files, tables, matrices, kinds, strict=True):
        try:
            with concerning(f"{file.path}, for {file.person}" if file.stack or file.content else file.path):
                connectomes.append(
                    Connectome.from_correlations(_placed(forms.as_correlations(matrix, kind), table, atlas, file.path))
                )
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    return atlas, connectomes, Counter(kinds).most_common(1)[0][0]


def _squares(tables: Sequence[Series], files: Sequence[SeriesFile]) -> list[Array]:
    squares = {at: square for at, table in enumerate(tables) if (square := forms.whole(table.values)) is not None}
    for length in {len(table.values) for table in tables if table.values.ndim == 1}:
        members = [at for at, table in enumerate(tables) if table.values.shape == (length,)]
        with concerning(files[members[0]].path):
            squares |= zip(members, forms.unfolded([tables[at].values for at in members]), strict=True)
    return [squares[at] for at in range(len(tables))]


def _inferred(name: str, tables: Sequence[Series], matrices: Sequence[Array]) -> Atlas:
    size = Counter(map(len, matrices)).most_common(1)[0][0]
    if size > MOST_REGIONS:
        raise InputError(f"The matrices have {size:,} regions, and the limit is {MOST_REGIONS:,}. Use a coarser atlas.")
    if headings := [tuple(table.names) for table in tables if table.names and not only_count(tuple(table.names))]:
        return atlas_of_names(name, headings)
    if named_in_full := of_its_size(name, size):
        return named_in_full
    atlas = Atlas.numbered(name or f"rois{size}", size)
    option = f"--regions {name}=FILE" if name else "--atlas NAME"
    account.decided(
        f"{atlas.name} is an atlas of {size} regions without names or places", "the files name none", option
    )
    return atlas


def _placed(matrix: Array, table: Series, atlas: Atlas, path: Path) -> Array:
    """A region that the file lacks is dead."""
    names = tuple(table.names or ())
    if names and not (only_count(names) and len(matrix) == len(atlas)):
        places = places_in(atlas, names)
    elif len(matrix) == len(atlas):
        places = np.arange(len(atlas))
    else:
        raise InputError(
            f"it has {len(matrix)} regions, and {atlas.name} has {len(atlas)}; correct it, or name its atlas"
        )
    places, placed = in_the_order_of(atlas, places, names, path), np.zeros((len(atlas),) * 2)
    placed[np.ix_(places, places)] = matrix
    return placed


def averaged(runs: Sequence[Connectome]) -> Connectome:
    """Several runs' matrices as one. Each connection is the mean over the runs in which it is alive."""
    if len(runs) == 1:
        return runs[0]
    alive = np.sum([np.outer(~run.dead, ~run.dead) for run in runs], axis=0)
    return Connectome.from_correlations(np.sum([run.correlations for run in runs], axis=0) / alive.clip(1))
