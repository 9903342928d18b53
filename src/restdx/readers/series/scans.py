"""Reading a study's files into scans, each file once, with every problem collected."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from restdx.atlases import Atlas, atlas_called
from restdx.errors import InputError, concerning
from restdx.features.scan import Scan
from restdx.files import digest
from restdx.readers import account, bids
from restdx.readers.keeping import KeptFiles
from restdx.readers.layouts.dpabi import DEFAULT_WIDTHS
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.options import Hints
from restdx.readers.series.columns import only_regions, some_columns
from restdx.readers.series.content import Rows, Series
from restdx.readers.series.files import TEXT_SUFFIXES, read_series
from restdx.readers.series.orientation import Reading, smoothness, ways_round
from restdx.readers.series.records import as_record, from_record, source_of
from restdx.readers.series.settling import settle
from restdx.readers.series.workers import side_by_side


class NotInFile(InputError):
    """A file of DPABI's narrower set lacks the atlas. The person is left out; nothing is wrong."""


class NoTR(InputError):
    """Reported once for everyone whom it concerns."""


def atlas_part(series: Series, file: SeriesFile) -> Series:
    """The columns of the atlas that `file` stands for."""
    width = series.values.shape[1]
    if file.prefix and series.names:
        return some_columns(series, [at for at, name in enumerate(series.names) if name.startswith(file.prefix)])
    if file.width not in (None, width):
        raise InputError(f"it has {width} columns, and its key lists {file.width}; copy both again")
    if file.columns is None or (file.names is None and width not in DEFAULT_WIDTHS):
        return series
    if file.columns[-1] >= width:
        raise NotInFile(f"its {width} columns do not reach this atlas")
    values = np.take(series.values, file.columns, axis=1)
    return replace(series, values=values, names=list(file.names) if file.names else None, rows="frames")


def scans_of(series: Series, file: SeriesFile) -> list[Scan]:
    """The runs that one file holds, with their regions in the file's order."""
    values = series.values
    tr = file.tr or series.tr
    if tr is None:
        raise NoTR
    numbers = None
    if file.outliers:
        kept = bids.kept_frames(file.outliers)
        numbers = np.flatnonzero(kept)
        if len(values) not in (len(kept), len(numbers)):
            raise InputError(f"its {len(values)} rows fit neither all nor the kept frames of {file.outliers.name}")
        # Rows that XCP-D interpolated are not data.
        values = values[numbers] if len(values) == len(kept) else values
    if series.runs is None:
        return [Scan.from_series(values, tr, numbers)]
    runs = np.unique(series.runs) if file.part is None else [file.part]
    return [Scan.from_series(values[series.runs == run], tr) for run in runs]


def reading_of(series: Series, file: SeriesFile, atlas: Atlas | None, rows: Rows) -> Reading:
    """All that is kept of a file until every file has been seen."""
    part = atlas_part(series, file)
    part = only_regions(part, atlas.regions["name"].array if atlas and part.names else ())
    ways, evidence = ways_round(part, len(atlas) if atlas else None, rows)
    scans: dict[bool, list[Scan] | InputError] = {}
    for turned in ways:
        try:
            scans[turned] = [
                run.hashed() for run in scans_of(replace(part, values=part.values.T) if turned else part, file)
            ]
        except InputError as error:
            scans[turned] = _bare(error)
    names = part.row_labels if ways[0] else part.names
    return Reading(
        file,
        (part.values.shape[0], part.values.shape[1]),
        tuple(names) if names else None,
        part.coordinates,
        scans,
        evidence,
        smoothness(part.values) if atlas is None and not evidence else (0.0, 0.0),
    )


def _bare(error: InputError) -> InputError:
    """An error's traceback would keep the whole file in memory."""
    return type(error)(*error.args)


def _with_other_hemisphere(series: Series, beside: Path | None) -> Series:
    if beside is None:
        return series
    with concerning(beside):
        other = read_series(beside).values
        if len(other) != len(series.values):
            raise InputError(f"it has {len(other)} frames, and the first has {len(series.values)}; copy both again")
    return replace(series, values=np.hstack([series.values, other]))


class _Read(NamedTuple):
    """One file."""

    readings: list[Reading | InputError]  # for each atlas and session that it stands for
    ledger: account.Ledger


def _read(files: Sequence[SeriesFile], atlases: Mapping[str, Atlas | None], hints: Hints) -> _Read:
    readings: list[Reading | InputError] = []
    with account.keeping() as ledger:
        try:
            with concerning(files[0].path):
                series = _with_other_hemisphere(read_series(files[0].path), files[0].beside)
        except InputError as error:
            return _Read([_bare(error)] * len(files), ledger)
        series = replace(series, tr=series.tr or hints.usual_tr)
        for file in files:
            try:
                with concerning(file.path):
                    readings.append(reading_of(series, file, atlases[file.atlas], hints.rows))
            except InputError as error:
                readings.append(_bare(error))
    return _Read(readings, ledger)


def _read_all(by_path: Sequence[list[SeriesFile]], atlases: Mapping[str, Atlas | None], hints: Hints) -> list[_Read]:
    """From the cache, or else from the files."""
    regions = {name: digest(atlas.names) if atlas else None for name, atlas in atlases.items()}
    kept = KeptFiles(hints.cache, "series", [source_of(files, regions, hints) for files in by_path])
    done = {at: _Read(*from_record(record, by_path[at])) for at, record in kept.found().items()}
    missing = [at for at in range(len(by_path)) if at not in done]
    paths = [by_path[at][0].path for at in missing]
    text = sum(path.stat().st_size for path in paths if path.suffix.lower() in TEXT_SUFFIXES and path.is_file())
    read = partial(_read, atlases=atlases, hints=hints)
    done |= zip(missing, side_by_side(read, [by_path[at] for at in missing], text), strict=True)
    kept.keep((at, record) for at in missing if (record := as_record(*done[at])))
    return [done[at] for at in range(len(by_path))]


def read_atlases(
    files: Sequence[SeriesFile], given: Mapping[str, Atlas], hints: Hints
) -> tuple[dict[str, Atlas], list[tuple[SeriesFile, list[Scan] | InputError]]]:
    """Each atlas under the name that its files have, and each file's runs or its problem."""
    expected = {name: atlas_called(name, given) for name in dict.fromkeys(file.atlas for file in files)}
    by_path = defaultdict(list)
    for file in files:
        by_path[file.path].append(file)
    readings: list[Reading | InputError] = []
    for found, ledger in _read_all(list(by_path.values()), expected, hints):
        readings += found
        account.merge(ledger)
    order = [file for own in by_path.values() for file in own]
    results: dict[int, list[Scan] | InputError] = {
        at: reading for at, reading in enumerate(readings) if isinstance(reading, InputError)
    }
    atlases = {}
    for name, atlas in expected.items():
        own = {at: each for at, each in enumerate(readings) if isinstance(each, Reading) and each.file.atlas == name}
        atlases[name], scans = settle(name, atlas, list(own.values()))
        results.update(zip(own, scans, strict=True))
    return atlases, [(file, results[at]) for at, file in enumerate(order)]
