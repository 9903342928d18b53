"""A run's folder: one run alone may use it, and each finished fit is kept there at once."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from restdx.errors import InputError, first_few
from restdx.execution.tasks import Fit, Task
from restdx.files import digest, write_atomically

FORMAT = 1
SCRATCH = ".scratch-"


@dataclass(frozen=True)
class RunFolder:
    path: Path | None  # none where nothing is to be kept
    request: dict[str, Any]

    def saved(self, task: Task) -> Fit | None:
        if self.path is None:
            return None
        try:
            return Fit(**json.loads(self._file(task).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def save(self, task: Task, fit: Fit) -> None:
        if self.path and not fit.error:
            write_atomically(self._file(task), json.dumps(asdict(fit)))

    def record(self, **facts: Any) -> None:
        if self.path:
            write_atomically(self.path / "run.json", json.dumps({"format": FORMAT, **self.request, **facts}, indent=2))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix=SCRATCH, dir=self.path, ignore_cleanup_errors=True) as name:
            yield Path(name).absolute()

    def _file(self, task: Task) -> Path:
        assert self.path
        return self.path / "fits" / f"{digest(self.request['data'], self.request['code'], task.key)[:32]}.json"


@contextmanager
def claim(path: Path | None, request: dict[str, Any]) -> Iterator[RunFolder]:
    """Take a folder that is new, empty, or holds this very request. To keep fits, it needs `data` and `code`."""
    folder = RunFolder(path, json.loads(json.dumps(request)))
    with ExitStack() as stack:
        if path:
            _require_same_run(path, folder.request)
            path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(path / ".lock", timeout=0))
            except Timeout:
                raise InputError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
            _require_same_run(path, folder.request)
            for leftover in path.glob(f"{SCRATCH}*"):
                shutil.rmtree(leftover, ignore_errors=True)
            if not (path / "run.json").exists():
                folder.record()
        yield folder


def read_run(path: Path) -> dict[str, Any]:
    try:
        run = json.loads((path / "run.json").read_bytes())
    except (OSError, ValueError):
        run = None
    if not isinstance(run, dict) or not isinstance(run.get("format"), int):
        raise InputError(f"{path} is not a restdx run: it has no readable run.json. Choose another folder.")
    if run["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer restdx. Upgrade restdx to open it.")
    return run


def _require_same_run(path: Path, request: dict[str, Any]) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file, and restdx overwrites nothing. Give a folder as --out.")
    if not any(not entry.name.startswith(".") for entry in path.glob("*")):
        return
    if not (path / "run.json").exists():
        raise InputError(f"{path} holds other files, and restdx overwrites nothing. Choose a new or empty --out.")
    run = read_run(path)
    if changed := differences({name: run.get(name) for name in request}, request):
        raise InputError(f"{path} holds another run, which differs in {first_few(changed)}. Choose another --out.")


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """The dotted names under which two JSON values differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [name]
    keys = dict.fromkeys([*new, *old])
    return [found for key in keys for found in differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))]
