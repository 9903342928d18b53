"""`evaluate`: cross-validate models on the same folds, and write what a reviewer needs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeAlias

from sklearn.base import clone

from restdx.cohort import Cohort
from restdx.cohort.duplicates import without_duplicates
from restdx.errors import InputError
from restdx.evaluation.plan import baselines_for, plan
from restdx.evaluation.protocols import Protocol
from restdx.evaluation.result import Evaluation
from restdx.execution.folder import RunFolder, claim
from restdx.execution.runner import Resources, run_tasks
from restdx.files import write_atomically, write_csv
from restdx.models.base import Model
from restdx.models.registry import make_model, name_of
from restdx.models.wrappers.search import Search
from restdx.progress import showing_progress
from restdx.workflows.records import finish_run, run_request

Models: TypeAlias = str | Model | Sequence[str | Model] | Mapping[str, Model]


def evaluate(
    models: Models,
    cohort: Cohort,
    *,
    cv: str = "kfold",
    folds: int = 10,
    seeds: int = 1,
    test: Cohort | str | None = None,
    permutations: int | None = None,
    baselines: bool = True,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Evaluation:
    """Cross-validate `models` (names, estimators, or {name: estimator}) beside the baselines.

    `test`, another cohort or a condition such as "site == 'S21'", makes it a transfer. With `out`, each fit is
    saved as it ends, and the same call resumes.
    """
    if not isinstance(cohort, Cohort):
        raise InputError("evaluate takes the models first, then a Cohort: see restdx.load_cohort.")
    if isinstance(test, Cohort):
        cohort, test = _in_role(cohort, "train").joined(_in_role(test, "test")), "role == 'test'"
    protocol, resources = Protocol(cv, folds, seeds, test), Resources(jobs, scheduler)
    cohort, asked = without_duplicates(cohort), named(models)
    added = {name: model for name, model in baselines_for(cohort).items() if name not in asked} if baselines else {}
    planned = plan(asked | added, cohort, protocol, permutations)
    request = run_request("evaluate", cohort, planned.models, protocol=asdict(protocol), permutations=permutations)
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        result = planned.result(run_tasks(planned.tasks, cohort, folder, resources), added)
        if folder.path:
            _write(result, folder, folder.path)
    return result


def named(models: Models) -> dict[str, Model]:
    """Unfitted copies of the models, each under a name of its own."""
    if isinstance(models, str):
        models = [name.strip().lower() for name in models.split(",") if name.strip()]
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        listed = models if isinstance(models, Sequence) else [models]
        pairs = [(each, make_model(each)) if isinstance(each, str) else (_name(each), each) for each in listed]
    if not pairs or not all(isinstance(model, Model) for _, model in pairs):
        raise InputError("Name one model or more, or give restdx estimators such as restdx.Tangent().")
    result: dict[str, Model] = {}
    for name, model in pairs:
        result[f"{name}-{len(result) + 1}" if name in result else name] = clone(model)
    return result


def _name(model: object) -> str:
    return _name(model.model) if isinstance(model, Search) else name_of(model) if isinstance(model, Model) else ""


def _in_role(cohort: Cohort, role: str) -> Cohort:
    return replace(cohort, people=cohort.people.assign(role=role))


def _write(result: Evaluation, folder: RunFolder, out: Path) -> None:
    # Imported here: matplotlib is slow to import, and only a report needs it.
    from restdx.report.evaluation import evaluation_page

    if result.names:
        write_csv(out / "predictions.csv", result.predictions)
        write_csv(out / "metrics.csv", result.metrics)
        write_atomically(out / "report.html", evaluation_page(result))
    seconds = {name: round(sum(fit.seconds for _, fit in result.fits_of(name)), 2) for name in result.models}
    devices = {name: model.device for name, model in result.models.items() if hasattr(model, "device")}
    finish_run(folder, result.cohort, result.failures, fit_seconds=seconds, devices=devices)
