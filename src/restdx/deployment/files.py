"""Learned state as safetensors and JSON. Loading runs no code from the file, and builds only listed classes."""

import hashlib
import json
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from restdx._version import __version__
from restdx.arrays import Array
from restdx.errors import InputError, concerning
from restdx.files import write_atomically
from restdx.models.base import Model

FORMAT = 1
LARGEST_FILE = 2 << 30
# These names, and the classes' fields and learned attributes, are the file format.
HOMES = {
    "Adjustment": "models.adjustment",
    "Auto": "models.linear.tangent",
    "Block": "models.linear.tangent",
    "Calibration": "models.calibration",
    "ComBat": "features.harmonisation",
    "Covariates": "models.covariates",
    "HWSTCL": "models.networks.hwstcl",
    "KnowMDD": "models.networks.knowmdd",
    "Norms": "deployment.applicability",
    "Tangent": "models.linear.tangent",
}


def write_state(path: Path, state: dict[str, Any]) -> None:
    arrays: dict[str, Array] = {}
    text = json.dumps(_encode(state, arrays))
    header = {"format": str(FORMAT), "restdx": __version__, "state": text, "sha256": _checksum(text, arrays)}
    write_atomically(path, save(arrays, header))


def read_state(path: Path) -> dict[str, Any]:
    with concerning(path):
        if path.is_dir():
            raise InputError("it is a folder; give the model file first, then the people")
        if not path.is_file():
            raise InputError("there is no such model file; check the path")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"it is over {LARGEST_FILE >> 30} GB, the limit for a model; is it the right file?")
        try:
            with safe_open(path, "numpy") as file:
                header, arrays = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, TypeError) as error:
            raise InputError(f"it is cut short, damaged, or no restdx model ({error}); copy it again") from None
        if not ({"restdx", "state", "sha256"} <= set(header) and header.get("format", "").isdecimal()):
            raise InputError("it is not a restdx model; make one with `restdx train`")
        if int(header["format"]) > FORMAT:
            raise InputError(
                f"it is in format {header['format']}, from a newer restdx ({header['restdx']}), and this one reads "
                f"up to {FORMAT}; upgrade restdx"
            )
        if int(header["format"]) < 1 or header["sha256"] != _checksum(header["state"], arrays):
            raise InputError("it was altered or damaged after it was saved (its checksum differs); copy it again")
        return dict(_decode(json.loads(header["state"]), arrays))


def _checksum(text: str, arrays: dict[str, Array]) -> str:
    content = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        content.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return content.hexdigest()


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case np.ndarray():
            arrays[name := str(len(arrays))] = np.array(value, order="C")
            return {"array": name}
        case list() | tuple():
            return [_encode(item, arrays) for item in value]
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if (kind := type(value).__name__) not in HOMES:
        raise InputError(f"A {kind} cannot be saved. Train auto, tangent, hwstcl, knowmdd or a -plus model.")
    given = {field.name: getattr(value, field.name) for field in fields(value)}
    learned = {name: item for name, item in vars(value).items() if isinstance(value, Model) and name.endswith("_")}
    return {"class": kind, "fields": _encode(given, arrays), "learned": _encode(learned, arrays)}


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"class": kind, "fields": given, "learned": learned}:
            if kind not in HOMES:
                raise InputError(f"it holds a {kind}, which this restdx does not know; upgrade restdx")
            built = getattr(import_module(f"restdx.{HOMES[kind]}"), kind)(**_decode(given, arrays))
            vars(built).update(built.settings() if isinstance(built, Model) else {}, **_decode(learned, arrays))
            return built
    return value
