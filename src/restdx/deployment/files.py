"""A model file, a site's summary, or norms: safetensors, with a JSON header and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from restdx._version import __version__
from restdx.arrays import Array
from restdx.errors import InputError
from restdx.files import write_atomically

Kind: TypeAlias = Literal["model", "summary", "norms"]
FORMAT = 3
LARGEST_FILE = 2 << 30
MADE_BY = {"model": "restdx train", "summary": "restdx share", "norms": "restdx norms"}


class Content(NamedTuple):
    """What a file holds."""

    format: int  # the version of its schema
    state: Any
    arrays: dict[str, Array]  # the arrays that the JSON names
    kind: str = "model"


def write_file(path: Path, state: Any, arrays: dict[str, Array], kind: Kind = "model") -> None:
    """Write a file of the present format."""
    text = json.dumps(state)
    arrays = arrays or {"none": np.zeros(1, np.uint8)}  # Early safetensors cannot read back a file without any.
    header = {"format": str(FORMAT), "restdx": __version__, "state": text, "sha256": checksum(text, arrays)}
    write_atomically(path, save(arrays, header | {"kind": kind}))


def read_file(path: Path, *kinds: Kind) -> Content:
    """Read a file of any released format, and check that it is whole. By default it must be a model."""
    kind, *_ = kinds = kinds or ("model",)
    if path.is_dir():
        raise InputError(
            "it is a folder; give " + ("the model file first, then the people" if kind == "model" else "its files")
        )
    if not path.is_file():
        raise InputError(f"there is no such {kind} file; check the path")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"it is over {LARGEST_FILE >> 30} GB, the limit for a {kind}; is it the right file?")
    try:
        with safe_open(path, "numpy") as file:
            header, arrays = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise InputError(f"it is cut short, damaged, or no restdx {kind} ({error}); copy it again") from None
    is_ours = {"restdx", "state", "sha256"} <= set(header) and header.get("format", "").isdecimal()
    if not (is_ours and header.get("kind", "model") in kinds):
        is_a_summary = is_ours and kind == "model" and header.get("kind") == "summary"
        fix = "`restdx combine` makes one from summaries" if is_a_summary else f"make one with `{MADE_BY[kind]}`"
        raise InputError(f"it is not a restdx {kind}{' file' if kind == 'norms' else ''}; {fix}")
    if int(header["format"]) > FORMAT:
        raise InputError(
            f"it is in format {header['format']}, from a newer restdx ({header['restdx']}), and this one reads "
            f"up to {FORMAT}; upgrade restdx"
        )
    if int(header["format"]) < 1 or header["sha256"] != checksum(header["state"], arrays):
        raise InputError("it was altered or damaged after it was saved (its checksum differs); copy it again")
    return Content(int(header["format"]), json.loads(header["state"]), arrays, header.get("kind", "model"))


def checksum(text: str, arrays: Mapping[str, Array]) -> str:
    """Of a file's content."""
    content = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        content.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return content.hexdigest()
