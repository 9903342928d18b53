"""A user's own modules, as text, for a worker on a machine that lacks their files."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

_ONE_AT_A_TIME = threading.Lock()  # The table of modules belongs to the whole process.


@dataclass(frozen=True)
class Shipment(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Each module keeps the path that it has on the client, so on a shared disk it still finds the files beside it."""

    paths: dict[str, str]  # by the module's name
    sources: dict[str, bytes]  # by its path

    @classmethod
    def of(cls, names: Iterable[str]) -> "Shipment":
        """These modules, and the packages that they are in. A script or a plug-in travels with its task instead."""
        wanted = {name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)}
        specs = {name: getattr(sys.modules.get(name), "__spec__", None) for name in wanted - {"__main__"}}
        # A folder without an `__init__.py` is a package too.
        paths = {name: spec.origin or "__init__.py" for name, spec in specs.items() if spec}
        paths = {name: path for name, path in paths.items() if path.endswith(".py")}
        return cls(
            paths, {path: Path(path).read_bytes() if Path(path).is_absolute() else b"" for path in paths.values()}
        )

    @contextmanager
    def imported(self) -> Iterator[None]:
        """In this context they are imported afresh, in place of any of their names that the worker has."""
        with _ONE_AT_A_TIME:
            own = {name: sys.modules.pop(name) for name in self.paths if name in sys.modules}
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                for name in self.paths:
                    sys.modules.pop(name, None)
                sys.modules.update(own)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """For the import system, as the next two are."""
        return spec_from_file_location(fullname, self.paths[fullname], loader=self) if fullname in self.paths else None

    def get_filename(self, fullname: str) -> str:
        """A module's path on the client."""
        return self.paths[fullname]

    def get_data(self, path: str) -> bytes:
        """Its source."""
        return self.sources[path]
