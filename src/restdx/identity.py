"""Identifying a function or a model by its source, the values that it refers to, and its libraries' versions.

It errs towards calling two things different, which only costs a fit. Files that the code reads cannot be seen.
"""

import copyreg
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec, resolve_name
from inspect import isroutine
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from restdx._version import __version__
from restdx.sources import imports_in, instructions_of, module_source, nested, source_of

# The rest of restdx reads, checks and reports: it changes no fit's arithmetic.
OWN_ARITHMETIC = ("restdx.features", "restdx.models", "restdx.statistics", "restdx.targets")
NOT_ARITHMETIC = ("restdx.models.settings", "restdx.models.registry")
OWN_FOLDER = f"{Path(__file__).parent}{os.sep}"
WRITTEN_BY_DATACLASS = ("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__")


class Identity(NamedTuple):
    """What something computes."""

    digest: str
    has_source: bool  # if not, the digest holds only while this program runs, and nothing on disk may be reused by it
    libraries: dict[str, str]  # the version of each that it uses
    modules: tuple[str, ...] = ()  # the user's own that it uses


def identity_of(*values: Any, users_code_only: bool = False, compiled: bool = False) -> Identity:
    """With `users_code_only`, restdx and the libraries count by name, so that upgrading them changes nothing.

    With `compiled`, code counts by its instructions, which are the same in a worker that was not sent its source.
    """
    packages = {_package(value) for value in values if isinstance(value, FunctionType | type)}
    digest = _Digest(packages, users_code_only, compiled)
    digest.add(values)
    return Identity(digest.hash.hexdigest(), digest.has_source, digest.libraries, tuple(sorted(digest.files_seen)))


def is_ours(function: object) -> bool:
    """Whether it is one of restdx's named functions, and not a user's that has taken such a name."""
    code = function.__code__ if isinstance(function, FunctionType) else None
    return bool(code and code.co_filename.startswith(OWN_FOLDER) and "<" not in code.co_qualname)


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _module_of(value: Any) -> str | None:
    return value.__module__ if isinstance(value, FunctionType | type) else type(value).__module__


def _may_be_users(module: str) -> bool:
    """Whether one that is not yet imported lies outside the libraries, whose import would only take time."""
    spec = find_spec(module.partition(".")[0])
    return bool(spec and spec.name not in sys.stdlib_module_names and not _is_installed(spec.origin or ""))


def _library_version(package: str) -> str | None:
    """None for code that may be edited in place."""
    if package in sys.stdlib_module_names:
        return ""
    module = sys.modules.get(package)
    version = getattr(module, "__version__", None)
    installed = version and _is_installed(str(getattr(module, "__file__", "")))
    return str(version).partition("+")[0] if installed else None


@cache
def _is_installed(file: str) -> bool:
    """pip's --target puts a library in a folder of any name, beside its record."""
    folder = Path(file.removesuffix("__init__.py")).parent
    name = Path(file).relative_to(folder).as_posix()
    return "-packages" in file or any(name in each.read_text() for each in folder.glob("*.dist-info/RECORD"))


class _Digest:
    def __init__(self, users_packages: set[str], users_code_only: bool, compiled: bool) -> None:
        self.users_packages = users_packages  # they count by their source even where they are installed
        self.users_code_only, self.compiled = users_code_only, compiled
        self.hash = hashlib.sha256()
        self.has_source = True
        self.libraries = {"restdx": __version__}
        self.seen: dict[int, tuple[int, Any]] = {}  # each value is kept, so that no other gets its address
        self.files_seen: set[str] = set()

    def note(self, *facts: object) -> None:
        self.hash.update(repr(facts).encode())

    def counts_by_source(self, module: str | None) -> bool:
        module = module or "__main__"
        package = module.partition(".")[0]
        if package == "restdx":
            return not self.users_code_only and module.startswith(OWN_ARITHMETIC) and module not in NOT_ARITHMETIC
        return package in self.users_packages or _library_version(package) is None

    def add_file(self, name: str | None) -> None:
        """A user's whole module, and theirs that it imports: code can reach more of them than it names."""
        module = sys.modules.get(name or "")
        is_users = module and not module.__name__.startswith("restdx.") and self.counts_by_source(name)
        if self.users_code_only or not (module and is_users) or module.__name__ in self.files_seen:
            return
        self.files_seen.add(module.__name__)
        if source := module_source(module):
            self.note(source.text)
            for imported in source.imports:
                with suppress(ImportError, ValueError):
                    imported = resolve_name(imported, module.__package__)
                    if imported in sys.modules or _may_be_users(imported):
                        self.add_file(import_module(imported).__name__)

    def add(self, value: Any) -> None:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | bytes | int | float | complex | range | slice | None):
            self.note(value)
        elif isinstance(value, np.ndarray) and value.dtype != object:
            self.note(str(value.dtype), value.shape)
            self.hash.update(value.tobytes())
        elif isinstance(value, set | frozenset):
            self.add(sorted(value, key=repr))
        elif isinstance(value, tuple):
            self.note(type(value).__name__, len(value))
            self.add_file(type(value).__module__)
            for item in value:
                self.add(item)
        elif id(value) in self.seen:
            self.note("again", self.seen[id(value)][0])
        else:
            self.seen[id(value)] = len(self.seen), value
            self.add(self.parts_of(value))

    def parts_of(self, value: Any) -> Any:
        self.add_file(value.__name__ if isinstance(value, ModuleType) else _module_of(value))
        if isinstance(value, list):
            return tuple(value)
        if isinstance(value, Mapping):
            return tuple(value.items())
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property | cached_property | classmethod | staticmethod):
            return tuple(getattr(value, name, None) for name in ("fget", "func", "__func__"))
        if isinstance(value, ModuleType):
            return self.in_library(value.__name__, "")
        if isinstance(value, FunctionType):
            # A library's closure, such as a decorator's, may hold a user's function. A user's own
            # decorator takes the name of whatever it wraps.
            modules = value.__module__, value.__globals__.get("__name__", value.__module__)
            if any(map(self.counts_by_source, modules)) or "<" in value.__qualname__:
                return self.parts_of_function(value)
            return self.in_library(value.__module__, value.__qualname__)
        if isinstance(value, type):
            if self.counts_by_source(value.__module__):
                return value.__bases__, *_members(value)
            return self.in_library(value.__module__, value.__qualname__)
        return self.parts_of_instance(value)

    def in_library(self, module: str, name: str) -> tuple[str, ...]:
        package = module.partition(".")[0]
        if package == "restdx":
            return module, name
        if version := _library_version(package) or "":
            self.libraries[package] = version
        return package, name, "" if self.users_code_only else version

    def parts_of_function(self, function: FunctionType) -> Any:
        code = function.__code__
        # restdx's own code is on disk wherever it runs, and parsing all that a model uses would slow every command.
        in_restdx = code.co_filename.startswith(OWN_FOLDER)
        source = None if in_restdx or self.compiled else source_of(code)
        self.has_source &= in_restdx or source is not None
        names = dict.fromkeys(name for each in nested(code) for name in each.co_names)
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It was never assigned.
                used.append(cell.cell_contents)
        for module in source.imports if source else () if in_restdx else imports_in(code):
            with suppress(ImportError, TypeError):
                used.append(import_module(module, function.__globals__.get("__package__")))
        # Of a user's own module, whatever the function names in it. That may be a further module.
        for value in used:
            if isinstance(value, ModuleType) and self.counts_by_source(value.__name__):
                named = [vars(value)[name] for name in names if name in vars(value)]
                used += [each for each in named if not any(each is known for known in used)]
        text = source.text if source else instructions_of(code, function.__doc__)
        return text, function.__defaults__, function.__kwdefaults__, vars(function), *used

    def parts_of_instance(self, value: Any) -> Any:
        if is_dataclass(value):
            self.users_packages.add(_package(type(value)))
        if hasattr(value, "get_params"):
            fitted = {name: part for name, part in vars(value).items() if name.endswith("_")}
            return type(value), value.get_params(deep=False), fitted
        if self.counts_by_source(type(value).__module__) and hasattr(value, "__dict__") and not isroutine(value):
            return type(value), vars(value)
        if hasattr(value, "__wrapped__"):
            return type(value), value.__wrapped__
        if hasattr(value, "detach"):
            return value.detach().cpu().numpy()  # A tensor's pickle holds its address.
        if value is np.random.random.__self__:  # type: ignore[attr-defined]
            return "numpy's global generator, which SciPy's distributions hold"
        try:
            reduced = _reduced(value)
        except (pickle.PicklingError, TypeError):
            # Nothing can be known of a lock or an open file, so it is never the same twice.
            self.has_source = False
            return uuid4().hex
        if isinstance(reduced, str):  # A compiled function, which pickle knows by its name.
            module = str(getattr(value, "__module__", type(value).__module__))
            self.has_source &= not self.counts_by_source(module)
            return self.in_library(module, reduced)
        return tuple(tuple(each) if isinstance(each, Iterator) else each for each in reduced)


def _reduced(value: Any) -> Any:
    """What pickle would build it from."""
    if isinstance(value, np.ufunc) and "(vectorized)" in value.__name__:
        raise TypeError("numpy does not show the function inside it")
    reduce = copyreg.dispatch_table.get(type(value))
    return reduce(value) if reduce else value.__reduce_ex__(4)


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """Those that its author wrote."""
    for name, member in sorted(vars(kind).items()):
        if name.startswith("__"):
            if isinstance(member, FunctionType) and not (is_dataclass(kind) and name in WRITTEN_BY_DATACLASS):
                yield name, member
        elif name != "_abc_impl" and not name.endswith("_request"):  # from abc, and from scikit-learn's routing
            yield name, member
