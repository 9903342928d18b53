"""BIDS derivatives with region series: XCP-D, HALFpipe and C-PAC."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.cohort.roles import plain_name
from restdx.errors import concerning
from restdx.readers import bids
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study, folder_and_above
from restdx.readers.series.files import read_series

SERIES = re.compile(r"sub-.*_timeseries\.(tsv|csv|1D|ptseries\.nii)")
# These say which run or atlas a file is. Any other entity says how it was processed.
NOT_VARIANT = {"sub", "ses", "acq", "dir", "run", "atlas", "seg", "stat", "den", "res"}


def find(folder: Path, paths: list[Path]) -> Study | None:
    """The `sub-*_timeseries` files, of the resting task if there is one, and each person's motion; or None.

    Args:
        folder: The folder that the user gave.
        paths: Every file under it.
    """
    chosen: dict[tuple[tuple[str, str], ...], Path] = {}
    # XCP-D writes a run as TSV and as CIFTI; the TSV comes last, and wins.
    for path in sorted((path for path in paths if SERIES.fullmatch(path.name)), key=lambda p: p.suffix != ".nii"):
        keys = bids.entities(path) | {"folder": str(path.parent)}
        if {"atlas", "seg"} & set(keys) or keys.get("desc") == "Mean":
            chosen[tuple(sorted(item for item in keys.items() if item[0] != "den"))] = path
    # With --combine-runs, XCP-D also writes a person's runs end to end.
    for key in list(chosen):
        for dropped in ({"run"}, {"dir"}, {"run", "dir"}):
            if (joined := tuple(item for item in key if item[0] not in dropped)) != key:
                chosen.pop(joined, None)
    if not chosen:
        return None
    found = sorted(chosen.values())
    if rest := [path for path in found if "rest" in bids.entities(path).get("task", "").lower()]:
        found = rest
    first = bids.entities(found[0])
    if "feature" in first:
        layout = "HALFpipe"
    elif first.get("desc") == "Mean":
        layout = "C-PAC"
    else:
        layout = "XCP-D"
    names: dict[str, str] = {}
    files = [_series_file(path, layout, names) for path in found]
    motion = pd.DataFrame({"participant_id": [f.person for f in files], "mean_fd": [_mean_fd(f.path) for f in files]})
    around = folder_and_above(folder)
    table = next((top / "participants.tsv" for top in around if (top / "participants.tsv").is_file()), None)
    return Study(layout, files, motion.groupby("participant_id", as_index=False).mean(), table)


def _series_file(path: Path, layout: str, names: dict[str, str]) -> SeriesFile:
    keys = bids.entities(path)
    atlas = plain_name(keys.get("atlas") or keys.get("seg") or UNNAMED)
    tr = bids.repetition_time(path)
    if layout == "HALFpipe":
        # HALFpipe's SamplingFrequency is really the TR.
        stated = bids.own_sidecar(path).get("SamplingFrequency")
        tr = tr or (float(stated) if isinstance(stated, int | float) else None)
        if atlas not in names:
            names[atlas] = _halfpipe_atlas(atlas, path)
        atlas = names[atlas]
    variant = "_".join(f"{key}-{value}" for key, value in keys.items() if key not in NOT_VARIANT)
    outliers = bids.companion(path, f"sub-{keys['sub']}_*outliers.tsv")
    return SeriesFile(f"sub-{keys['sub']}", atlas, path, variant, tr=tr, outliers=outliers)


def _halfpipe_atlas(name: str, path: Path) -> str:
    """Its files have no heading, and its "schaefer400" has 434 regions in another order than DPABI's."""
    with concerning(path):
        width = read_series(path).values.shape[1]
    return "halfpipe434" if "schaefer" in name and width == 434 else f"halfpipe_{name}"


def _mean_fd(path: Path) -> float:
    if isinstance(stated := bids.own_sidecar(path).get("FDMean"), int | float):
        return float(stated)
    motion = bids.companion(path, f"sub-{bids.entities(path)['sub']}_*_motion.tsv")
    # C-PAC's file of this name has the six parameters and no displacement.
    if motion and "framewise_displacement" in motion.read_text(errors="replace")[:5000]:
        return float(np.nanmean(bids.displacement(motion)))
    return float("nan")
