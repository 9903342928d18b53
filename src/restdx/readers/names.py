"""What a file's name says of it."""

import re
from collections.abc import Iterable
from pathlib import Path

from restdx.atlases import KNOWN_ATLASES

RUN = re.compile(r"[_-](?:run|ses|session)[-_]?[A-Za-z]*\d+|_ses-[A-Za-z]+", re.IGNORECASE)
# DPABI puts a second session in S2_Results.
RUN_FOLDER = re.compile(r"(?<=/)(?:(?:run|ses|session)[-_]?\d+/|ses-\w+/|S\d+_(?=Results|ROISignals))", re.IGNORECASE)


def atlases_named(text: str, own: Iterable[str]) -> list[str]:
    """The known atlases, and those of `own`, that the text mentions; the longest name first.

    Args:
        text: A file's name or path.
        own: More atlas names to look for, in lower case.
    """
    names = sorted({*KNOWN_ATLASES, *own}, key=lambda name: (-len(name), name))
    return [name for name in names if re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z0-9])", text.lower())]


def without_atlas(text: str, atlas: str) -> str:
    """A name with an atlas taken out: `p1_atlas-cc200` becomes `p1`.

    Args:
        text: A file's name or path.
        atlas: The atlas's name; empty changes nothing.
    """
    return re.sub(rf"(?i)[_-]?(atlas-)?{re.escape(atlas)}", "", text) if atlas else text


def is_image(path: Path) -> bool:
    """Whether a file is named as a NIfTI image, and not as CIFTI series.

    Args:
        path: The file, which is not opened.
    """
    name = path.name.lower()
    return name.endswith((".nii", ".nii.gz")) and not name.endswith("tseries.nii")
