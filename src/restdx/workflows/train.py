"""`train`: fit one model on everyone, and attach its cross-validated performance."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np

from restdx.cohort import Cohort
from restdx.deployment.applicability import Applicability
from restdx.deployment.codec import require_safe_estimators
from restdx.deployment.records import Performance, TrainingPeople
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.evaluation.finding import WEAKEST_FIRST, Verdict
from restdx.evaluation.result import Evaluation
from restdx.evaluation.verdict import judged
from restdx.execution.runner import Resources
from restdx.models.base import Model
from restdx.models.registry import with_measures
from restdx.models.structure import columns_used, measures_alone, on_device
from restdx.models.wrappers.base import expanded
from restdx.progress import Bar, say, showing_progress
from restdx.quality.confounds import confounds_of, fatal_reasons
from restdx.quality.same_scan import rise_and_fall_together
from restdx.quality.seen import checksums_of, sketches_of
from restdx.readers.options import MatrixValues
from restdx.statistics.held_out import HeldOut
from restdx.threads import one_thread, shared_out
from restdx.words import listed, number
from restdx.workflows.earlier import earlier_evaluation
from restdx.workflows.evaluate import evaluated
from restdx.workflows.planning import Asked, Models, named
from restdx.workflows.preparing import prepared

PEOPLE_COMPARED = 20


def train(
    model: Models,
    cohort: Cohort,
    *,
    from_run: str | Path | None = None,
    target: str | None = None,
    specificity: float | None = None,
    cv: str = "kfold",
    folds: int = 10,
    seeds: int | None = None,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    allow_confounded: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> TrainedModel:
    """Fit one model on everyone, and measure it by cross-validation.

    Args:
        model: A name, an estimator, or {name: estimator}.
        cohort: The people, with their diagnoses. If it has measures, a built-in model is joined to them.
        from_run: An evaluation of the same model on the same people, to take the performance from.
        target: A column of numbers to predict in place of the diagnosis, among those who have it.
        specificity: Set the threshold so that this share of new controls is classed rightly, such as 0.9.
        cv: For a new evaluation: "kfold", "site" or "column:NAME".
        folds: Their number, for kfold.
        seeds: How many times to repeat it; by default as in `evaluate`.
        group: A column whose equal values, such as a family, stay on one side of every split.
        confounds: Further columns that the result must add to.
        allow_confounded: Train even if the finding is "confounded". Every answer will say so.
        jobs: Fits at a time; by default, one for each core.
        scheduler: The address of a dask scheduler to run the fits on.
        progress: Show it on standard error.

    Returns:
        The model, with its `performance` and `verdict`. `save` writes its file.

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> restdx.train("auto", cohort, progress=False).performance["auc"].value > 0.9
        True
    """
    models = named(model)
    if len(models) > 1:
        raise InputError(f"A model file holds one model, and {first_few(models)} are {len(models)}. Give one.")
    cohort = prepared(cohort, group, confounds, target)
    models = (with_measures(models) if cohort.measures else {}) or models
    ((name, asked),) = models.items()
    if specificity is not None:
        cohort.target.require_threshold(cohort.labels, specificity)
    asked.check(cohort)
    with concerning(name):
        require_safe_estimators(asked)
    with showing_progress(progress):
        if from_run:
            result = _judged_again(earlier_evaluation(Path(from_run), name, asked, cohort), name)
            cohort = result.cohort
        else:
            if not allow_confounded:
                _refuse(cohort, fatal_reasons(confounds_of(cohort)))
            say("Measuring its performance by cross-validation (--from-run reuses an evaluation).")
            run = Asked(cv=cv, folds=folds, seeds=seeds, baselines=False, by_study=False).planned(models, cohort, None)
            result = evaluated(run, Resources(jobs, scheduler))
            raise_all(result.failures)
        if not allow_confounded:
            _refuse(cohort, _why_confounded(result.verdicts[name]))
        # This fit is made here, where the cluster's GPUs are not.
        estimator = expanded(on_device(asked, "auto") if scheduler else asked)
        with Bar("Fitting on everyone") as bar, one_thread():
            estimator.fit(cohort, cohort.labels, lambda share, _: bar.update(share))
    return _packaged(name, estimator, result, specificity)


def _judged_again(earlier: Evaluation, name: str) -> Evaluation:
    """The table may have gained a confound since that run. Losing one does not mend its finding."""
    result = judged(earlier)
    verdicts = [each.verdicts[name] for each in (earlier, result) if name in each.verdicts]
    return replace(result, verdicts={name: min(verdicts, key=lambda each: WEAKEST_FIRST.index(each.finding))})


def _why_confounded(verdict: Verdict) -> list[str]:
    if verdict.pairs:
        return [f"{name}: {' '.join(pair.reasons)}" for name, pair in verdict.pairs.items() if _why_confounded(pair)]
    return verdict.reasons if verdict.finding == "confounded" else []


def _refuse(cohort: Cohort, reasons: Sequence[str]) -> None:
    if reasons:
        raise InputError(
            f"Confounded: {cohort.target.words.meanings['confounded']}. {' '.join(reasons)} Choose people in whom the "
            "groups overlap, or train it all the same with --allow-confounded."
        )


def _packaged(name: str, estimator: Model, result: Evaluation, specificity: float | None) -> TrainedModel:
    cohort, target, held_out = result.cohort, result.target, result.held_out(name)
    trs = [scan.tr for atlas in estimator.regions_ if cohort.has_series(atlas) for scan in cohort.scans(atlas)]
    rule = target.rule(cohort.labels, held_out)
    metrics = {metric: result.interval(name, metric) for metric in (target.headline, *target.beside_headline)}
    if specificity is not None:
        rule, at_that_threshold = rule.at_specificity(held_out, specificity)
        metrics |= at_that_threshold
    # Each of these goes through all the scans, so they run side by side.
    jobs: list[Callable[[], Any]] = [
        partial(_training_people, estimator, cohort, held_out),
        *(partial(Applicability.fit, cohort, atlas, cohort.labels) for atlas in estimator.regions_),
    ]
    training, *applicability = shared_out(operator.call, jobs)
    return TrainedModel(
        name=name,
        estimator=estimator,
        atlases={atlas: cohort.atlas(atlas) for atlas in estimator.regions_},
        target=target,
        rule=rule,
        applicability=dict(zip(estimator.regions_, applicability, strict=True)),
        tr_range=(min(trs, default=np.nan), max(trs, default=np.nan)),
        training=training,
        performance=Performance(result.design(name), metrics),
        verdict=result.verdicts[name],
    )


def _training_people(estimator: Model, cohort: Cohort, held_out: HeldOut) -> TrainingPeople:
    people, atlases = cohort.blind(estimator.tags.covariates).people, list(estimator.regions_)
    numeric = [column for column, known in columns_used(estimator).items() if not known]
    measures = measures_alone(estimator, cohort)
    has_matrices = not all(map(cohort.has_series, atlases))
    scores, sample = held_out.scores.mean(axis=0), cohort[:: 1 + len(cohort) // PEOPLE_COMPARED]
    some_scans = zip(*(sample.scans(atlas) for atlas in atlases if not has_matrices), strict=True)
    return TrainingPeople(
        cohort=cohort.provenance.name,
        simulated=cohort.provenance.simulated,
        people=len(cohort),
        covariates={column: (float(people[column].mean()), float(people[column].std())) for column in numeric},
        usual_scores=(scores.mean(axis=0), scores[cohort.target.reference(held_out.y)].mean(axis=0)),
        matrices=cast(MatrixValues, cohort.provenance.matrix_values or "correlations") if has_matrices else None,
        checksums=sorted(chain(*checksums_of(cohort, atlases, measures))),
        sketches=sketches_of(cohort, atlases, measures),
        sites=cohort.named_sites,
        demographics=_demographics(cohort),
        atlases_match=not has_matrices and all(map(rise_and_fall_together, some_scans)),
        ranges={column: (float(people[column].min()), float(people[column].max())) for column in numeric},
    )


def _demographics(cohort: Cohort) -> str:
    people, facts = cohort.people, []
    if "age" in people and people["age"].count() > 1:
        facts.append(
            f"their mean age was {number(people['age'].mean(), 2)} years (SD {number(people['age'].std(), 2)})"
        )
    if "sex" in people and people["sex"].isin(["F", "M"]).any():
        facts.append(f"{(people['sex'].dropna() == 'F').mean():.0%} were female")
    return listed(facts)
