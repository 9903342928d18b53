"""A run's folder: one run alone may use it, and each finished fit is kept there at once."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from restdx.errors import InputError, first_few
from restdx.execution.fits import Fit
from restdx.execution.tasks import Task
from restdx.files import SCRATCH, write_atomically
from restdx.folders import locked
from restdx.progress import say
from restdx.schema import from_plain, to_plain

FORMAT = 3
# What a run's folder holds.
RUN = "run.json"
RESULTS = "results.json"
FITS = "fits"
REPORT = "report.html"
PREDICTIONS = "predictions.csv"
METRICS = "metrics.csv"
SCORES = "scores.csv"
VERDICT = "verdict.json"
EXCLUSIONS = "exclusions.csv"
ACCOUNT = "account.csv"
MODEL_FILE = "joint.restdx"
NORMS_FILE = "norms.restdx"
# The parts of a request that have an entry for each model, column, seed or setting.
BY_NAME = ("models", "versions", "columns", "splits", "protocol")


@dataclass(frozen=True)
class RunFolder:
    """A folder that this process has claimed."""

    path: Path | None  # none where nothing is to be kept
    request: dict[str, Any]  # what makes this run the same as another

    def saved(self, task: Task) -> Fit | None:
        """The fit, if the folder holds it whole."""
        if self.path is None or not task.version.has_source:
            return None
        try:
            fit: Fit = from_plain(Fit, json.loads(self._file(task).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        return fit if len(fit.scores) == len(task.fold.test) else None

    def save(self, task: Task, fit: Fit) -> None:
        """Keep a fit, unless it failed."""
        if self.path and not fit.error:
            write_atomically(self._file(task), json.dumps(to_plain(fit)), lasting=False)

    def record(self, **facts: Any) -> None:
        """Write `run.json`."""
        if self.path:
            write_atomically(self.path / RUN, json.dumps({"format": FORMAT, **self.request, **facts}, indent=2))

    def _file(self, task: Task) -> Path:
        assert self.path
        return self.path / FITS / f"{task.key[:32]}.json"


@contextmanager
def claim(path: Path | None, request: Mapping[str, Any]) -> Iterator[RunFolder]:
    """Take a folder that is new, empty, or holds this request: the very one, or one that it adds to."""
    folder = RunFolder(path, json.loads(json.dumps(request)))
    with ExitStack() as stack:
        if path:
            require_same_run(path, folder.request)
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(path))
            changed = require_same_run(path, folder.request)
            for leftover in path.glob(f"{SCRATCH}*"):
                shutil.rmtree(leftover, ignore_errors=True)
            if changed:
                say(f"The code or libraries of {first_few(changed)} have changed, so those fits are done again.")
            # A finished run stays so until what is added to it is finished too.
            if changed or not (path / RUN).exists():
                folder.record()
        yield folder


def read_run(path: Path) -> dict[str, Any]:
    """A folder's `run.json`."""
    try:
        run = json.loads((path / RUN).read_bytes())
    except (OSError, ValueError):
        run = None
    if not isinstance(run, dict) or not isinstance(run.get("format"), int):
        raise InputError(f"{path} is not a restdx run: it has no readable {RUN}. Choose another folder.")
    if run["format"] > FORMAT:
        raise InputError(f"{path} was written by a newer restdx. Upgrade restdx to open it.")
    return run


def require_same_run(path: Path, request: dict[str, Any]) -> list[str]:
    """Returns the models whose code has changed since an unfinished run stopped."""
    if path.is_file():
        raise InputError(f"{path} is a file, and restdx overwrites nothing. Give a folder as --out.")
    if not any(not entry.name.startswith(".") for entry in path.glob("*")):
        return []
    if not (path / RUN).exists():
        raise InputError(f"{path} holds other files, and restdx overwrites nothing. Choose a new or empty --out.")
    run = read_run(path)
    if run["format"] < FORMAT and "versions" in request:
        raise InputError(
            f"{path} holds a run of an earlier restdx, whose fits cannot be continued. Choose another --out; "
            f"`restdx report {path}` opens it if it finished."
        )
    if "extents" in request and run.get("command") == request["command"]:
        # It may grow, so only what both have must agree.
        shared = {part: run.get(part, {}).keys() & request[part].keys() for part in BY_NAME}
        run, request = (
            each | {part: {name: each[part][name] for name in shared[part]} for part in BY_NAME}
            for each in (run, request)
        )
    fixed = {name: value for name, value in request.items() if name not in ("versions", "extents")}
    if changed := differences({name: run.get(name) for name in fixed}, fixed):
        variant = ", or give the model another name, as in --model NAME=MODEL"
        fix = variant if "extents" in request and all(name.startswith("models.") for name in changed) else ""
        raise InputError(f"{path} holds another run, which differs in {first_few(changed)}. Choose another --out{fix}.")
    changed = differences(run.get("versions", {}), request.get("versions", {}))
    if changed and "finished" in run and not run.get("failures"):
        raise InputError(
            f"{path} holds a finished run, and the code or libraries of {first_few(changed)} have changed since. "
            "Choose another --out."
        )
    return changed


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """The dotted names under which two JSON values differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [name]
    keys = dict.fromkeys([*new, *old])
    return [found for key in keys for found in differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))]
