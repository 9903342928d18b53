"""`explain`: what drives a trained model, and whether refits find the same."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, raise_all
from restdx.evaluation.explanation import Explained, Explanation, explanation_of, importance_in
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution.folder import claim
from restdx.execution.runner import Resources, run_tasks
from restdx.progress import say, showing_progress
from restdx.workflows.preparing import prepared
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
) -> dict[str, Explanation]:
    """The connections, regions and networks that drive a model, for each of its atlases.

    Args:
        model: From `train` or `load_model`.
        cohort: The people on whom it is measured.
        folds: If they have diagnoses, the model is refitted on this many folds to see what recurs; 0 for none.
        out: A folder for the page, tables and figures.
        jobs: Refits at a time; by default, one for each core.
        scheduler: The address of a dask scheduler to run the refits on.
        progress: Show it on standard error.
    """
    model.check(cohort)
    if len(cohort) < FEWEST_PEOPLE:
        raise InputError(f"Explaining a model needs {FEWEST_PEOPLE} people. For one person, use `predict --report`.")
    # It may have been trained on a machine that has another device.
    models = {model.name: model.estimator.on_device("auto")}
    cohort = prepared(cohort) if cohort.labelled and folds else cohort
    tasks = (
        plan(models, cohort, Protocol(folds=folds, seeds=1), explain=True).tasks if folds and cohort.labelled else []
    )
    request = run_request("explain", cohort, models, tasks, folds=folds, trained=[model.training, model.performance])
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        done = run_tasks(tasks, cohort, folder, Resources(jobs, scheduler))
        fits = [done[task.key] for task in tasks]
        raise_all([fit.error for fit in fits if fit.error])
        say("Explaining the trained model.")
        with threadpool_limits(1):
            importance = model.estimator.importance(cohort.blind(model.estimator.granted()))
        found = {
            name: explanation_of(model.atlases[name], each, importance_in([fit.importance for fit in fits], name))
            for name, each in importance.items()
        }
        cautions = [f"{text[0].upper()}{text[1:]}." for text in model.cautions]
        about = model.describe()
        if model.verdict.finding != "supported":
            about = model.record()
            cautions.insert(0, f"{model.verdict} So what drives this model may have nothing to do with the illness.")
        finish_run(folder, Explained(model.name, about, model.training["simulated"], cautions, cohort, found), [])
    return found
