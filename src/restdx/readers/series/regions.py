"""Matching a file's columns to an atlas's regions: by name or label value wherever the file has them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import KNOWN_ATLASES, Atlas, known_atlas
from restdx.errors import InputError, concerning, first_few
from restdx.readers.series.files import Series
from restdx.readers.tables.sheets import as_numbers, read_table

MOST_REGIONS = 1200
# Tools leave out the labels that a scan does not reach. More than this missing means another atlas.
MOST_ABSENT = 0.1
NAME_COLUMNS = ("name", "region", "region_name", "roi", "roi_name", "label")


def region_key(name: str) -> str:
    """A name without case or punctuation. "#12", "Mean_12" and "ROI 012" are all the label 12.

    Args:
        name: A column's heading, or a region's name or label.
    """
    plain = re.sub(r"[\W_]+", "", re.sub(r"^(\d+)\.0$", r"\1", name.casefold()))
    numbered = re.fullmatch(r"(?:mean|nzmean|roi|region|parcel|label|node|var|col|column|[vxr])?0*(\d+)", plain)
    return numbered[1] if numbered else plain


def _counts(keys: Sequence[str]) -> bool:
    """Whether the headings only number the columns."""
    return any(list(keys) == [str(at + first) for at in range(len(keys))] for first in (0, 1))


@lru_cache(maxsize=64)
def _places(atlas: Atlas, names: tuple[str, ...]) -> Array:
    """The region that each named column holds."""
    keys = [region_key(name) for name in names]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        if list(names) == atlas.names:
            return np.arange(len(atlas))
        raise InputError(f"the region {names[keys.index(repeated[0])]!r} is there twice; name each column once")
    columns = [atlas.regions[column] for column in ("name", "label", "abide_label") if column in atlas.regions]
    lookups = [{region_key(str(value)): at for at, value in enumerate(column)} for column in columns]
    best = max(lookups, key=lambda lookup: sum(key in lookup for key in keys))
    strangers = [name for name, key in zip(names, keys, strict=True) if key not in best]
    if not strangers and len(keys) >= (1 - MOST_ABSENT) * len(atlas):
        return np.array([best[key] for key in keys])
    if _counts(keys) and len(keys) == len(atlas):
        return np.arange(len(atlas))
    if strangers and not _counts(keys):
        raise InputError(
            f"atlas {atlas.name} has no region {first_few(map(repr, strangers), 3)}; name the right atlas, or give a "
            f"table of these regions with --regions {atlas.name}=FILE"
        )
    raise InputError(f"it has {len(keys)} regions, and atlas {atlas.name} has {len(atlas)}; name the right atlas")


@cache
def _known_sizes() -> set[int]:
    return {len(known_atlas(name)) for name in KNOWN_ATLASES}


def in_atlas_order(series: Series, atlas: Atlas, rows_are_regions: bool | None = None) -> Array:
    """A file's values as (frames, the atlas's regions). A region that the file lacks is NaN.

    Args:
        series: What the file holds.
        atlas: The atlas that it should be in.
        rows_are_regions: Which way round the study's other files are; None if unknown.
    """
    values, size = series.values, len(atlas)
    numbered = series.names is None or _counts([region_key(name) for name in series.names])
    # Labels from 1 over another atlas's width head regions, in a scan that happens to have this many frames.
    if series.names and "0" not in series.names and values.shape[1] in _known_sizes():
        numbered = False
    if numbered and len(values) == size and (values.shape[1] != size or rows_are_regions):
        if rows_are_regions is False and values.shape[1] != size and values.shape[1] in _known_sizes():
            raise InputError(
                f"it is {len(values)} x {values.shape[1]}, so it is either in another atlas than {atlas.name} or the "
                "other way round from the other files; give the right file, with a row for each frame"
            )
        return values.T
    if series.names is None:
        if values.shape[1] != size:
            raise InputError(
                f"it is {len(values)} x {values.shape[1]}, and atlas {atlas.name} has {size} regions; name the "
                "atlas that it is in, or correct the file"
            )
        return values
    places = _places(atlas, tuple(series.names))
    if np.array_equal(places, np.arange(size)):
        return values
    ordered = np.full((len(values), size), np.nan)
    ordered[:, places] = values
    return ordered


def infer_atlas(name: str | None, samples: Sequence[Series]) -> Atlas:
    """An atlas that restdx was not told about, from some of its files. Width alone never names one.

    Args:
        name: What to call it; None takes the name of a built-in atlas that fits, or else `rois<width>`.
        samples: A few files in that atlas.
    """
    named = [s for s in samples if s.names is not None and not _counts([region_key(n) for n in s.names])]
    if named:
        by_key = {}
        for sample in sorted(named, key=lambda sample: -sample.values.shape[1]):
            for region in sample.names or ():
                by_key[region_key(region)] = region
        names = list(by_key.values())
        for known in map(known_atlas, KNOWN_ATLASES):
            if len(names) == len(known) and _fits(known, names):
                return Atlas(name or known.name, known.regions)
        regions = pd.DataFrame({"name": names})
        if named[0].coordinates is not None and named[0].names == names:
            regions[["x", "y", "z"]] = named[0].coordinates
        atlas = Atlas(name or f"rois{len(names)}", regions)
    else:
        heights = Counter(sample.values.shape[0] for sample in samples)
        widths = Counter(sample.values.shape[1] for sample in samples)
        # Scans differ in length and never in regions, so the side that stays the same is the regions.
        sizes = heights if len(heights) == 1 and len(widths) > 2 else widths
        size = sizes.most_common(1)[0][0]
        atlas = Atlas.numbered(name or f"rois{size}", size)
    if len(atlas) > MOST_REGIONS:
        raise InputError(f"it has {len(atlas):,} regions, and the limit is {MOST_REGIONS:,}; use a coarser atlas")
    return atlas


def _fits(atlas: Atlas, names: list[str]) -> bool:
    # The labels 1 to N, in any order, could be any atlas's.
    if {region_key(name) for name in names} == {str(at + 1) for at in range(len(names))}:
        return False
    try:
        return len(_places(atlas, tuple(names))) > 0
    except InputError:
        return False


def read_region_table(name: str, path: Path) -> Atlas:
    """A user's atlas: a row for each column, with `name` and perhaps label, x, y, z, network and dmn_core.

    Args:
        name: What to call the atlas.
        path: The table, as text or a workbook.
    """
    with concerning(path):
        table = read_table(path, NAME_COLUMNS)
        heading = next(column for column in NAME_COLUMNS if column in table)
        # BIDS tables call the name "label", and the label "index".
        table = table.rename(columns={"index": "label", "label": "name"} if heading == "label" else {heading: "name"})
        if "network" not in table:
            table = table.rename(columns={"network_label": "network"})
        regions = table[[c for c in ("name", "label", "network", "x", "y", "z", "dmn_core") if c in table]]
        for column in regions.columns.intersection(["x", "y", "z", "dmn_core"]):
            regions = regions.assign(**{column: as_numbers(regions[column])})
        for column in regions.columns.intersection(["name", "x", "y", "z"]):
            if len(lines := regions.index[regions[column].isna()]):
                raise InputError(f"row {lines[0]} has no usable {column}; fill it in")
        if not 2 <= len(regions) <= MOST_REGIONS:
            raise InputError(f"it has {len(regions):,} regions; an atlas has 2 to {MOST_REGIONS:,}")
    return Atlas(name, regions.reset_index(drop=True))
