"""`explain`: what drives a trained model, and whether refits find the same."""

from pathlib import Path

from sklearn.base import clone
from threadpoolctl import threadpool_limits

from restdx.cohort import Cohort
from restdx.cohort.duplicates import without_duplicates
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, raise_all
from restdx.evaluation.explanation import Findings, findings, importance_in
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution.folder import claim
from restdx.execution.runner import Resources, run_tasks
from restdx.progress import say, showing_progress
from restdx.workflows.records import finish_run, run_request

FEWEST_PEOPLE = 10


def explain(
    model: TrainedModel,
    cohort: Cohort,
    *,
    folds: int = 5,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> dict[str, Findings]:
    """Findings for each atlas. Given diagnoses, the model is refitted on `folds` folds to see what recurs."""
    model.check(cohort)
    if len(cohort) < FEWEST_PEOPLE:
        raise InputError(f"Explaining a model needs {FEWEST_PEOPLE} people. For one person, use `predict --report`.")
    models = {model.name: clone(model.estimator)}
    cohort = without_duplicates(cohort) if cohort.labelled else cohort
    tasks = plan(models, cohort, Protocol(folds=folds), explain=True).tasks if folds and cohort.labelled else []
    request = run_request("explain", cohort, models, folds=folds, trained=[model.training, model.performance])
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        done = run_tasks(tasks, cohort, folder, Resources(jobs, scheduler))
        fits = [done[task.key] for task in tasks]
        raise_all([fit.error for fit in fits if fit.error])
        say("Explaining the trained model.")
        with threadpool_limits(1):
            importance = model.estimator.importance(cohort)
        found = {
            name: findings(model.atlases[name], each, importance_in(fits, name)) for name, each in importance.items()
        }
        if folder.path:
            from restdx.report.explanation import write_explanation

            write_explanation(model, cohort, found, folder.path)
            finish_run(folder, cohort, [])
    return found
