"""What a run's folder says of it, before it starts and when it ends."""

import json
import platform
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.cohort.digests import cohort_digest, column_digests
from restdx.execution.folder import ACCOUNT, EXCLUSIONS, VERDICT, RunFolder
from restdx.execution.tasks import Task
from restdx.files import digest, write_atomically, write_csv
from restdx.models.base import Model
from restdx.models.identity import description, version_of
from restdx.report.runs import Results, write_pages, write_results
from restdx.schema import to_plain

LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch", "pandas")


def run_request(
    command: str, cohort: Cohort, models: Mapping[str, Model], tasks: Sequence[Task], **options: Any
) -> dict[str, Any]:
    """What makes one run the same as another."""
    folds = defaultdict(set)
    for task in tasks:
        folds[task.seed].add(digest(task.fold.name, task.fold.test.tolist()))
    return {
        "command": command,
        "data": cohort_digest(cohort),
        "columns": column_digests(cohort, (name for model in models.values() for name in model.tags.covariates)),
        "models": {name: description(model) for name, model in models.items()},
        "versions": {name: recorded_version(model) for name, model in models.items()},
        **options,
        "splits": {f"seed {seed}": digest(sorted(own))[:16] for seed, own in folds.items()},
    }


def recorded_version(model: Model) -> str | None:
    """What `run.json` says of a model's code; None where it has no source, and so is never taken to be the same."""
    identity = version_of(model)
    return identity.digest[:16] if identity.has_source else None


def write_verdict(verdict: object, folder: Path) -> None:
    """Write `verdict.json`, with null for a figure that there is none of, since JSON has no NaN."""
    plain = json.loads(json.dumps(to_plain(verdict)), parse_constant=lambda _: None)
    write_atomically(folder / VERDICT, json.dumps(plain, indent=2))


def finish_run(folder: RunFolder, results: Results, failures: Sequence[str], **facts: Any) -> None:
    """Write the results, the pages and who was left out, and complete `run.json`."""
    if folder.path is None:
        return
    write_results(results, folder.path)
    write_pages(results, folder.path)
    if cohort := getattr(results, "cohort", None):  # Summaries have no people.
        write_csv(folder.path / EXCLUSIONS, cohort.exclusions)
        write_csv(folder.path / ACCOUNT, cohort.provenance.account.table())
        facts["cohort"] = {
            "name": cohort.provenance.name,
            "simulated": cohort.provenance.simulated,
            "people": len(cohort),
            "classes": cohort.classes,
            "atlases": list(cohort.atlases),
        }
    folder.record(
        libraries={"restdx": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        failures=failures,
        finished=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        **facts,
    )
