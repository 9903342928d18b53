"""CONN: `ROI_Subject###_Condition000.mat` holds each subject's denoised series over all sessions."""

import re
from collections import Counter
from pathlib import Path

from restdx.cohort.roles import plain_name
from restdx.errors import InputError, concerning
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.series.files import read_series


def find(folder: Path, paths: list[Path]) -> Study | None:
    """CONN's denoised files, with an atlas for each group of regions in them; None if the folder is not CONN's.

    Args:
        folder: The folder that the user gave.
        paths: Every file under it.
    """
    found = [(m[1], path) for path in paths if (m := re.fullmatch(r"ROI_(Subject\d+)_Condition000\.mat", path.name))]
    if not found:
        for path in paths:
            if re.fullmatch(r"ROI_Subject\d+_(Session|Condition)\d+\.mat", path.name):
                raise InputError(
                    f"{path}: CONN's Session files are not denoised, and its other conditions hold covariates. Give "
                    "the ROI_Subject*_Condition000.mat files in results/preprocessing."
                )
        return None
    with concerning(found[0][1]):
        names = read_series(found[0][1]).names or []
    groups = Counter(name.split(".")[0] for name in names if "." in name)
    prefixes = {f"conn_{plain_name(group)}": f"{group}." for group, size in groups.most_common() if size > 1}
    files = [
        SeriesFile(person, atlas, path, str(path.parent.relative_to(folder)), prefix=prefix)
        for person, path in found
        for atlas, prefix in (prefixes or {UNNAMED: ""}).items()
    ]
    return Study("CONN", files)
