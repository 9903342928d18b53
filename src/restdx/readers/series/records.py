"""A series file's readings, as the cache keeps them."""

from collections.abc import Mapping, Sequence

import numpy as np

from restdx.arrays import Array
from restdx.cache import Record
from restdx.errors import InputError
from restdx.features.scan import Scan
from restdx.readers.account import Ledger
from restdx.readers.keeping import Source, ledger_from, plain_ledger
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.options import Hints
from restdx.readers.series.orientation import Reading


def source_of(files: Sequence[SeriesFile], regions: Mapping[str, str | None], hints: Hints) -> Source:
    """All that `reading_of` is told. `regions` has a hash of each known atlas's."""
    told = [
        (
            regions[file.atlas],
            _numbers(file.columns),
            file.prefix,
            file.names,
            file.tr,
            file.part,
            file.width,
            bool(file.outliers),
        )
        for file in files
    ]
    paths = filter(None, (files[0].path, files[0].beside, *(file.outliers for file in files)))
    return Source(list(paths), (told, hints.rows, hints.usual_tr))


def _numbers(columns: Sequence[int] | None) -> object:
    return repr(columns) if isinstance(columns, range | None) else list(map(int, columns))


def as_record(readings: Sequence[Reading | InputError], ledger: Ledger) -> Record | None:
    """None for a file with a problem, which is looked for afresh."""
    plain = []
    arrays: list[Array] = []
    for reading in readings:
        if isinstance(reading, InputError):
            return None
        ways = []
        for turned, runs in reading.scans.items():
            if isinstance(runs, InputError):
                return None
            ways.append((turned, [(run.tr, run.digest) for run in runs]))
            arrays += [array for run in runs for array in run.arrays]
        places = None if reading.coordinates is None else reading.coordinates.tolist()
        plain.append(
            (reading.shape, reading.names, places, ways, reading.evidence, list(map(float, reading.smoothness)))
        )
    return Record((plain, plain_ledger(ledger)), arrays)


def from_record(record: Record, files: Sequence[SeriesFile]) -> tuple[list[Reading | InputError], Ledger]:
    """The reverse, for the files as they are now called."""
    (plain, ledger), arrays = record.plain, iter(record.arrays)

    def next_run(tr: float, digest: str) -> Scan:
        return Scan(next(arrays), next(arrays), next(arrays), tr, next(arrays)).hashed(digest)

    readings: list[Reading | InputError] = [
        Reading(
            file,
            tuple(shape),
            tuple(names) if names else None,
            None if places is None else np.array(places),
            {turned: [next_run(*run) for run in runs] for turned, runs in ways},
            evidence,
            tuple(smoothness),
        )
        for file, (shape, names, places, ways, evidence, smoothness) in zip(files, plain, strict=True)
    ]
    return readings, ledger_from(ledger)
