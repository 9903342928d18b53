"""DPABI and DPARSF: `ROISignals_<ID>.mat` or `.txt`, perhaps with a key to the columns."""

import re
from itertools import groupby
from pathlib import Path, PureWindowsPath

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, concerning
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.series.files import read_series
from restdx.readers.tables.sheets import read_table

# Where each atlas lies in a file made with DPABI's default set of them.
BLOCKS = {
    "aal116": range(116),
    "ho112": range(116, 228),
    "cc200": range(228, 428),
    "zalesky980": range(428, 1408),
    "dosenbach160": range(1408, 1568),
    "power264": range(1569, 1833),
    "schaefer400": range(1833, 2233),
}
DEFAULT_WIDTHS = (1568, 1569, 1833, 2233, 2287)
MASKS = {
    "aal_61x73x61": "aal116",
    "aal_nii": "aal116",
    "harvardoxford_cort_maxprob_thr25_2mm_ycg": "ho112",
    "harvardoxford_sub_maxprob_thr25_2mm_ycg": "ho112",
    "cc200roi": "cc200",
    "zalesky_980": "zalesky980",
    "dosenbach_science_160": "dosenbach160",
    "power_neuron_264": "power264",
    "schaefer2018_400parcels_7networks": "schaefer400",
}
NO_GLOBAL_REGRESSION = "ROISignals_FunImgARCWF"


def signal_files(paths: list[Path]) -> list[tuple[str, Path]]:
    """(ID, file). DPABI writes each series twice, and the .mat is the faster to read.

    Args:
        paths: The files to look among.
    """
    found: dict[tuple[Path, str], Path] = {}
    for path in paths:
        match = re.fullmatch(r"ROISignals_(.+)\.(mat|txt)", path.name)
        if match and (match[2] == "mat" or (path.parent, match[1]) not in found):
            found[path.parent, match[1]] = path
    return [(person, path) for (_, person), path in found.items()]


def branch(path: Path) -> str:
    """The preprocessing that a folder's name stands for. Sessions (S2_...) and groups' folders share theirs.

    Args:
        path: A `ROISignals_` file, somewhere in that folder.
    """
    named = [part for part in path.parent.parts if "ROISignals_" in part]
    return re.sub(r"^S\d+_", "", named[-1]) if named else ""


def find(folder: Path, paths: list[Path]) -> Study | None:
    """The `ROISignals_` files, split into atlases by their keys or their width; None without such files.

    Args:
        folder: The folder that the user gave.
        paths: Every file under it.
    """
    if not (signals := signal_files(paths)):
        return None
    files, width = [], None
    for person, path in signals:
        if (key := path.with_name(f"ROI_OrderKey_{person}.tsv")).exists():
            files += [SeriesFile(person, a, path, branch(path), columns, names=n) for a, columns, n in read_key(key)]
            continue
        width = width or _width(path)
        atlases = [name for name, block in BLOCKS.items() if width in DEFAULT_WIDTHS and block.stop <= (width or 0)]
        files += [SeriesFile(person, name, path, branch(path), BLOCKS.get(name)) for name in atlases or [UNNAMED]]
    return Study("DPABI", files, usual_variant=NO_GLOBAL_REGRESSION)


def _width(path: Path) -> int | None:
    try:
        return int(read_series(path).values.shape[1])
    except InputError:
        return None  # Reported with the other files' problems, when all are read.


def read_key(path: Path) -> list[tuple[str, range, tuple[str, ...]]]:
    """(atlas, its columns, their label values) for each mask of several regions, and for the lone regions.

    Args:
        path: A `ROI_OrderKey_<ID>.tsv`.
    """
    with concerning(path):
        table = read_table(path, ("order",))
        if table.shape[1] < 3:
            raise InputError("a key has the columns Order, Label in Mask and ROI Definition")
    labels, masks = table.iloc[:, 1].fillna("").tolist(), table.iloc[:, 2].fillna("").tolist()
    stems = [plain_name(PureWindowsPath(mask).name) for mask in masks]
    atlases = []
    for stem, label in zip(stems, labels, strict=True):
        several_regions = label and stems.count(stem) > 1
        atlases.append(_mask_atlas(stem) if several_regions else UNNAMED)
    blocks = [(atlas, list(places)) for atlas, places in groupby(range(len(atlases)), lambda at: atlases[at])]
    found = []
    for atlas, places in blocks:
        # Lone regions make an atlas only where the file holds nothing else.
        if len(places) < 2 or (atlas == UNNAMED and len(blocks) > 1):
            continue
        names = stems if atlas == UNNAMED else labels
        found.append((atlas, range(places[0], places[-1] + 1), tuple(names[at] for at in places)))
    return found


def _mask_atlas(stem: str) -> str:
    """restdx's name for a mask that it knows, or else the mask's own."""
    for mask, atlas in MASKS.items():
        if mask in stem:
            return atlas
    return re.sub(r"_nii(_gz)?$", "", stem)
