"""What a run's `run.json` says of it, before it starts and when it ends."""

import platform
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from restdx.cohort import Cohort
from restdx.execution.folder import RunFolder
from restdx.execution.tasks import NUMERICAL_LIBRARIES, code_version, description
from restdx.files import write_csv
from restdx.models.base import Model

LIBRARIES = (*NUMERICAL_LIBRARIES, "pandas")


def run_request(command: str, cohort: Cohort, models: Mapping[str, Model], **options: Any) -> dict[str, Any]:
    """What makes one run the same as another."""
    described = {name: description(model) for name, model in models.items()}
    return {"command": command, "data": cohort.digest(), "code": code_version(), "models": described, **options}


def finish_run(folder: RunFolder, cohort: Cohort, failures: Sequence[str], **facts: Any) -> None:
    """Write who was left out, and complete `run.json`."""
    assert folder.path
    write_csv(folder.path / "exclusions.csv", cohort.exclusions)
    about_cohort = {
        "name": cohort.provenance.name,
        "simulated": cohort.provenance.simulated,
        "people": len(cohort),
        "classes": cohort.classes,
        "atlases": list(cohort.atlases),
    }
    folder.record(
        cohort=about_cohort,
        libraries={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        failures=failures,
        finished=time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        **facts,
    )
