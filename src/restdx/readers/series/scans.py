"""Reading a study's files into scans, side by side, with every problem collected."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from restdx.atlases import KNOWN_ATLASES, Atlas, known_atlas
from restdx.errors import InputError, concerning
from restdx.features.scan import Scan
from restdx.progress import tracked
from restdx.readers import bids
from restdx.readers.layouts.dpabi import DEFAULT_WIDTHS
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.series.files import LONGEST_SIDE, TEXT_SUFFIXES, Series, read_series
from restdx.readers.series.matlab import leading_columns
from restdx.readers.series.regions import in_atlas_order, infer_atlas

SAMPLED_FILES = 6
FILES_IN_A_JOB = 32
TEXT_WORTH_PROCESSES = 200 << 20


class AtlasPlan(NamedTuple):
    atlas: Atlas
    rows_are_regions: bool | None = None  # in most of the files, where that is known


class NotInFile(InputError):
    """A file of DPABI's narrower set lacks the atlas. The person is left out; nothing is wrong."""


def atlas_part(series: Series, file: SeriesFile) -> Series:
    """The columns of the atlas that `file` stands for."""
    width = series.width or series.values.shape[1]
    if file.prefix and series.names:
        at = [at for at, name in enumerate(series.names) if name.startswith(file.prefix)]
        places = None if series.coordinates is None else series.coordinates[at]
        return replace(series, values=series.values[:, at], names=[series.names[i] for i in at], coordinates=places)
    if file.columns is None or (file.names is None and width not in DEFAULT_WIDTHS):
        return series
    if file.columns.stop > width:
        raise (InputError if file.names else NotInFile)(f"its {width} columns do not reach this atlas")
    values = series.values[:, file.columns.start : file.columns.stop]
    return replace(series, values=values, names=list(file.names) if file.names else None)


def plan_atlas(name: str, files: Sequence[SeriesFile], given: Atlas | None) -> AtlasPlan:
    """Settle an atlas's regions, and which way round its files are, from a few of them."""
    atlas = given or (known_atlas(name) if name in KNOWN_ATLASES else None)
    if atlas and files[0].path.name.startswith("ROISignals_"):
        return AtlasPlan(atlas)
    samples, problems = [], []
    for file in files[:: -(-len(files) // SAMPLED_FILES)]:
        try:
            with concerning(file.path):
                samples.append(atlas_part(read_series(file.path), file))
        except InputError as error:
            problems.append(error)
    if not atlas and not samples:
        raise problems[0]
    with concerning(files[0].path):
        atlas = atlas or infer_atlas(name or None, samples)
    upright, turned = (sum(sample.values.shape[axis] == len(atlas) for sample in samples) for axis in (1, 0))
    return AtlasPlan(atlas, None if turned == upright else turned > upright)


def scans_of(series: Series, file: SeriesFile, plan: AtlasPlan) -> list[Scan]:
    """The runs that one file holds in one atlas."""
    values = in_atlas_order(atlas_part(series, file), *plan)
    tr = file.tr or series.tr
    if tr is None:
        raise NoTR
    numbers = None
    if file.outliers:
        numbers = np.flatnonzero((flags := bids.displacement(file.outliers)) == 0)
        if len(values) not in (len(flags), len(numbers)):
            raise InputError(f"its {len(values)} rows fit neither all nor the kept frames of {file.outliers.name}")
        # Rows that XCP-D interpolated are not data.
        values = values[numbers] if len(values) == len(flags) else values
    if series.runs is None:
        return [Scan.from_series(values, tr, numbers)]
    return [Scan.from_series(values[series.runs == run], tr) for run in np.unique(series.runs)]


class NoTR(InputError):
    """Reported once for everyone whom it concerns."""


def _needed_part(path: Path, files: Sequence[SeriesFile]) -> Series:
    ends = [file.columns.stop for file in files if file.columns]
    part = (
        leading_columns(path, max(ends), DEFAULT_WIDTHS) if len(ends) == len(files) and path.suffix == ".mat" else None
    )
    return Series(part[0], width=part[1]) if part and len(part[0]) <= LONGEST_SIDE else read_series(path)


def _read(
    batch: Sequence[tuple[Path, list[SeriesFile]]], plans: Mapping[str, AtlasPlan]
) -> list[tuple[SeriesFile, list[Scan] | InputError]]:
    results: list[tuple[SeriesFile, list[Scan] | InputError]] = []
    for path, files in batch:
        try:
            with concerning(path):
                series = _needed_part(path, files)
        except InputError as error:
            results += [(file, error) for file in files]
            continue
        for file in files:
            try:
                with concerning(path):
                    results.append((file, scans_of(series, file, plans[file.atlas])))
            except InputError as error:
                results.append((file, error))
    return results


def read_scans(
    files: Sequence[SeriesFile], plans: Mapping[str, AtlasPlan]
) -> list[tuple[SeriesFile, list[Scan] | InputError]]:
    """Each file's runs or its problem. A file that holds several atlases is read once."""
    by_path = defaultdict(list)
    for file in files:
        by_path[file.path].append(file)
    items = list(by_path.items())
    batches = [items[start : start + FILES_IN_A_JOB] for start in range(0, len(items), FILES_IN_A_JOB)]
    text = sum(path.stat().st_size for path in by_path if path.suffix.lower() in TEXT_SUFFIXES and path.is_file())
    # Parsing text holds the interpreter's lock; reading arrays mostly does not.
    with parallel_config("loky" if text > TEXT_WORTH_PROCESSES else "threading"), threadpool_limits(1):
        jobs = Parallel(min(cpu_count(), 8), return_as="generator")(delayed(_read)(batch, plans) for batch in batches)
        return [result for results in tracked(jobs, "Reading", len(batches)) for result in results]
