"""Reading a study's files into scans, side by side, with every problem collected."""

import math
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
from restdx.readers.options import Hints
from restdx.readers.series.files import TEXT_SUFFIXES, Series, read_series
from restdx.readers.series.regions import in_atlas_order, infer_atlas

SAMPLED_FILES = 6
FILES_IN_A_JOB = 32
TEXT_WORTH_PROCESSES = 200 << 20


class AtlasPlan(NamedTuple):
    """How to read a study's files in one atlas.

    Args:
        atlas: Their regions.
        rows_are_regions: Whether most of the files have a row for each region; None if unknown.
    """

    atlas: Atlas
    rows_are_regions: bool | None = None


class NotInFile(InputError):
    """A file of DPABI's narrower set lacks the atlas. The person is left out; nothing is wrong."""


def atlas_part(series: Series, file: SeriesFile) -> Series:
    """The columns of the atlas that `file` stands for.

    Args:
        series: All that the file holds.
        file: Says which columns, or which names, are the atlas's.
    """
    width = series.values.shape[1]
    if file.prefix and series.names:
        at = [at for at, name in enumerate(series.names) if name.startswith(file.prefix)]
        places = None if series.coordinates is None else series.coordinates[at]
        return replace(series, values=series.values[:, at], names=[series.names[i] for i in at], coordinates=places)
    if file.columns is None or (file.names is None and width not in DEFAULT_WIDTHS):
        return series
    if file.columns.stop > width:
        cause = f"its {width} columns do not reach this atlas"
        if file.names:
            raise InputError(cause)
        raise NotInFile(cause)
    values = series.values[:, file.columns.start : file.columns.stop]
    return replace(series, values=values, names=list(file.names) if file.names else None)


def plan_atlas(name: str, files: Sequence[SeriesFile], given: Atlas | None) -> AtlasPlan:
    """Settle an atlas's regions, and which way round its files are, from a few of them.

    Args:
        name: The atlas's name; empty if the files do not say.
        files: The study's files in that atlas.
        given: The user's own regions for it, if any.
    """
    atlas = given or (known_atlas(name) if name in KNOWN_ATLASES else None)
    if atlas and files[0].path.name.startswith("ROISignals_"):
        return AtlasPlan(atlas)
    samples, problems = [], []
    step = math.ceil(len(files) / SAMPLED_FILES)
    for file in files[::step]:
        try:
            with concerning(file.path):
                samples.append(atlas_part(read_series(file.path), file))
        except InputError as error:
            problems.append(error)
    if not atlas and not samples:
        raise problems[0]
    with concerning(files[0].path):
        atlas = atlas or infer_atlas(name or None, samples)
    upright = sum(sample.values.shape[1] == len(atlas) for sample in samples)
    turned = sum(sample.values.shape[0] == len(atlas) for sample in samples)
    return AtlasPlan(atlas, None if turned == upright else turned > upright)


def scans_of(series: Series, file: SeriesFile, plan: AtlasPlan) -> list[Scan]:
    """The runs that one file holds in one atlas.

    Args:
        series: All that the file holds.
        file: The atlas's columns, the TR and the censored frames.
        plan: The atlas, and which way round its files are.
    """
    values = in_atlas_order(atlas_part(series, file), *plan)
    tr = file.tr or series.tr
    if tr is None:
        raise NoTR
    numbers = None
    if file.outliers:
        flags = bids.displacement(file.outliers)
        numbers = np.flatnonzero(flags == 0)
        if len(values) not in (len(flags), len(numbers)):
            raise InputError(f"its {len(values)} rows fit neither all nor the kept frames of {file.outliers.name}")
        # Rows that XCP-D interpolated are not data.
        values = values[numbers] if len(values) == len(flags) else values
    if series.runs is None:
        return [Scan.from_series(values, tr, numbers)]
    return [Scan.from_series(values[series.runs == run], tr) for run in np.unique(series.runs)]


class NoTR(InputError):
    """Reported once for everyone whom it concerns."""


def _read(
    batch: Sequence[tuple[Path, list[SeriesFile]]], plans: Mapping[str, AtlasPlan]
) -> list[tuple[SeriesFile, list[Scan] | InputError]]:
    results: list[tuple[SeriesFile, list[Scan] | InputError]] = []
    for path, files in batch:
        try:
            with concerning(path):
                series = read_series(path)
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
    """Each file's runs or its problem. A file that holds several atlases is read once.

    Args:
        files: The files to read.
        plans: The plan for each atlas that they name.
    """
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


def read_atlases(
    files: Sequence[SeriesFile], given: Mapping[str, Atlas], hints: Hints
) -> tuple[dict[str, Atlas], list[tuple[SeriesFile, list[Scan] | InputError]]]:
    """Each atlas under the name that its files have, and each file's runs or its problem.

    Args:
        files: The files to read.
        given: The user's own atlases.
        hints: What the user said of the files.
    """
    plans = {
        name: plan_atlas(name, [file for file in files if file.atlas == name], given.get(name))
        for name in dict.fromkeys(file.atlas for file in files)
    }
    return {name: plan.atlas for name, plan in plans.items()}, read_scans(files, plans)
