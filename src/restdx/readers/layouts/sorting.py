"""Which of a plain folder's files are series, and which only look like them."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.names import is_image
from restdx.readers.series.arrays import A_FILE_EACH
from restdx.readers.series.files import PICKLES, SUFFIXES, read_series
from restdx.readers.tables.sheets import TABLES

NOT_SERIES = re.compile(
    r"^ROI(Correlation|_OrderKey|_CenterOfMass)|^readme|^licen[cs]e|_dseg\.|relmat|_events\.|_scans\.|\.netcc$|\.pconn\.",
    re.IGNORECASE,
)
# Read only where there are no series.
MATRICES = re.compile(r"^ROICorrelation|relmat|\.netcc$|\.pconn\.", re.IGNORECASE)
NUISANCE = re.compile(
    r"confounds|(?<![a-z])(motions?|movement|regressors|nuisance|covariates|realign|censor|outliers|dfile|fd(?![a-z]))"
    r"|^rp_",
    re.IGNORECASE,
)
NUISANCE_FOLDER = re.compile(r"motions?|confounds|regressors|nuisance|realignparameter", re.IGNORECASE)
DENOISED = re.compile(r"regressed|removed|corrected|clean|denois|censored", re.IGNORECASE)
# Six motion parameters, with their derivatives and squares.
MOST_MOTION_COLUMNS = 24
FILES_LOOKED_AT = 5


def series_among(folder: Path, paths: list[Path]) -> list[Path]:
    """The files that may be region series. A folder without any is refused."""
    series, suspects = [], defaultdict(list)
    for path in paths:
        if not path.name.lower().endswith(SUFFIXES):
            account.passed_over("file", path, "not a type that holds series")
        elif NOT_SERIES.search(path.name):
            account.passed_over("file", path, "named as something other than series")
        elif _named_as_nuisance(path.relative_to(folder)):
            account.passed_over("file", path, "named as motion or confounds")
            suspects[re.sub(r"\d+", "#", path.name)].append(path)
        else:
            series.append(path)
    # Some publishers name denoised series after the confounds that they removed.
    if 2 * len(series) < max(map(len, suspects.values()), default=0):
        for name, kind in suspects.items():
            if min(usual_sides(kind), default=0) > MOST_MOTION_COLUMNS:
                account.decided(
                    f"The files named like {name} are series", "they are too wide for motion, and no others are there"
                )
                series += kind
    series = series or [path for path in paths if MATRICES.search(path.name) and path.name.lower().endswith(SUFFIXES)]
    if not series:
        raise InputError(_nothing_readable(folder, paths, bool(suspects)))
    return sorted(series)


def usual_sides(paths: list[Path]) -> set[int]:
    """The heights and widths that most of a few files share. It only names them: each is checked when it is read."""
    shapes = []
    for path in paths[:: math.ceil(len(paths) / FILES_LOOKED_AT)]:
        try:
            with account.keeping():
                shapes.append(set(read_series(path).values.shape))
        except (InputError, PermissionError):
            continue
    sides = Counter(side for shape in shapes for side in shape)
    return {side for side, count in sides.items() if 2 * count > len(shapes)}


def _named_as_nuisance(path: Path) -> bool:
    in_their_folder = any(map(NUISANCE_FOLDER.fullmatch, path.parent.parts))
    return in_their_folder or bool(NUISANCE.search(path.name) and not DENOISED.search(path.name))


def _nothing_readable(folder: Path, paths: list[Path], has_nuisance: bool) -> str:
    types = Counter("".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix for path in paths)
    found = first_few(f"{count} {suffix or 'without a suffix'}" for suffix, count in types.most_common())
    if any(map(is_image, paths)):
        fix = "Run `restdx extract` on its images first."
    elif has_nuisance:
        fix = "Those named as motion or confounds were passed over; if they are series, list them in a cohort table."
    elif set(types) & set(PICKLES):
        fix = f"Pickles are not opened, since that could run code; if you trust them, open them and {A_FILE_EACH}."
    elif set(types) & {".zip", ".tar", ".tar.gz", ".tgz", ".7z"} or any(suffix.endswith(".gz") for suffix in types):
        fix = "Unpack the archives first."
    elif tables := [path for path in paths if path.suffix.lower() in TABLES]:
        fix = f"If a table holds the connections or lists the files, give that file itself, such as {tables[0]}."
    else:
        fix = "Save the series as one of those, or point at their folder or at a cohort table."
    return f"{folder} holds no region series. Its files: {found or 'none'}. Readable: {', '.join(SUFFIXES)}. {fix}"
