"""`evaluate`: cross-validate models on the same folds, and write what a reviewer needs."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from restdx.cohort import Cohort
from restdx.evaluation.adaptation import with_adapted
from restdx.evaluation.learning_curve import with_learning_curve, with_sound_forecasts
from restdx.evaluation.result import Evaluation
from restdx.evaluation.studies import with_studies
from restdx.evaluation.verdict import judged
from restdx.execution.folder import METRICS, PREDICTIONS, SCORES, claim
from restdx.execution.runner import Resources, run_tasks
from restdx.files import write_csv
from restdx.models.mixins import TrainsInEpochs
from restdx.models.structure import layer_of
from restdx.progress import showing_progress
from restdx.workflows.growth import Earlier
from restdx.workflows.planning import Asked, Models, PlannedRun
from restdx.workflows.records import finish_run, write_verdict


def evaluate(
    models: Models,
    cohort: Cohort,
    *,
    target: str | None = None,
    cv: str = "kfold",
    folds: int = 10,
    seeds: int | None = None,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    test: Cohort | str | None = None,
    adapt: int = 0,
    sizes: Sequence[int] = (),
    permutations: int | None = None,
    baselines: bool = True,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Evaluation:
    """Cross-validate models on the same folds, beside the baselines.

    Args:
        models: Names, estimators, or {name: estimator}; or "all" for every built-in one that the cohort supports.
        cohort: The people, with their diagnoses. If it has measures, they are tried alone and beside each model.
        target: A column of numbers to predict in place of the diagnosis, among those who have it.
        cv: "kfold", "site" (leave one out) or "column:NAME" (your own folds).
        folds: Their number, for kfold.
        seeds: How many times to repeat it; by default up to 10 for the default model, and once for the others.
        group: A column whose equal values, such as a family, stay on one side of every split.
        confounds: Further columns that a result must add to.
        test: Another cohort, or a condition such as "site == 'S21'". Those people are tested once instead.
        adapt: With sites left out, also adapt each model to this many of a test site's people, who are not tested.
        sizes: Numbers of training people at which to draw a learning curve.
        permutations: Refits to shuffled labels; by default 199 for the models that refit cheaply.
        baselines: Add the reference model and the models of the confounds.
        out: A folder for the report and tables. Each fit is saved there as it ends, and the same call resumes. A call
            with further models, seeds, sizes or permutations adds to the folder's results.
        jobs: Fits at a time; by default, one for each core.
        scheduler: The address of a dask scheduler to run the fits on.
        progress: Show it on standard error.

    Returns:
        Each model's `verdicts`, out-of-fold `predictions` and `metrics`, and any `failures`. For several classes,
        each verdict has its `pairs`, and `contrasts` has each pair's own evaluation.

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> restdx.evaluate("auto", cohort, progress=False).verdicts["auto"].finding
        'supported'
    """
    asked = Asked(target, cv, folds, seeds, group, confounds, test, adapt, sizes, permutations, baselines)
    resources = Resources(jobs, scheduler)
    with showing_progress(progress):
        return evaluated(asked.planned(models, cohort, Path(out) if out else None), resources)


def evaluated(run: PlannedRun, resources: Resources) -> Evaluation:
    """Run the fits that its folder lacks, and write the results."""
    planned = run.plan
    kept: list[str] = []
    with claim(run.out, run.request) as folder:
        fits = run_tasks(run.tasks, planned.cohort, folder, resources)
        result = planned.result(fits, run.baselines, run.variants)
        if planned.smaller:
            result = with_learning_curve(result, [each.result(fits) for each in planned.smaller])
        if run.studies:
            result = with_studies(result, run.studies, fits)
        if earlier := Earlier.of(run.out):
            result, kept = earlier.kept_in(result)
        record = earlier.on_record(folder.request, kept) if earlier else dict(folder.request)
        record["extents"] = {name: record["extents"][name] for name in result.names}
        record["protocol"] = asdict(planned.protocol)
        record["asked"] = [name for name in result.names if name not in result.baselines]
        result = with_sound_forecasts(judged(with_adapted(result) if planned.protocol.adapt else result))
        if folder.path and result.names:
            write_csv(folder.path / PREDICTIONS, result.predictions)
            write_csv(folder.path / METRICS, result.metrics)
            write_csv(folder.path / SCORES, result.score_table)
            write_verdict(result.verdicts, folder.path)
        seconds = {name: round(sum(each.fit.seconds for each in result.fits_of(name)), 2) for name in result.models}
        networks = {name: layer_of(model, TrainsInEpochs) for name, model in planned.models.items()}
        devices = {name: network.device for name, network in networks.items() if network}
        finish_run(folder, result, result.failures, fit_seconds=seconds, devices=devices, **record)
    return result
