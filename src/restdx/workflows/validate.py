"""`validate`: someone else's model on your labelled people."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.cohort import Cohort
from restdx.cohort.digests import cohort_digest, column_digests
from restdx.cohort.outcomes import Outcome
from restdx.cohort.prognosis import is_named_as_an_outcome, with_evident_baseline
from restdx.cohort.roles import is_outcome
from restdx.deployment.trained import TrainedModel
from restdx.deployment.validation import Validation, validated
from restdx.errors import InputError
from restdx.execution.folder import METRICS, PREDICTIONS, claim
from restdx.files import write_csv
from restdx.progress import showing_progress
from restdx.targets.two_classes import RESPONSE_CLASSES
from restdx.workflows.preparing import prepared
from restdx.workflows.records import finish_run, write_verdict


def validate(
    model: TrainedModel,
    cohort: Cohort,
    *,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    out: str | Path | None = None,
    progress: bool = True,
) -> Validation:
    """Measure a trained model on people whom it never saw. Nothing is refitted.

    Args:
        model: From `train`, `combine` or `load_model`.
        cohort: The people, with their diagnoses or the number that the model predicts. Anyone whom it was trained on
            gets "cannot say", and is left out.
        group: A column whose equal values, such as a family, are not independent.
        confounds: Further columns that the result must add to.
        out: A folder for the report and tables.
        progress: Show it on standard error.

    Returns:
        The `verdict` against these people's confounds, the `metrics` as promised and as found, everyone's `answers`,
        and who got `cannot_say`. `restdx.share` makes a summary of it.

    Example:
        >>> cohort = restdx.simulate(70, sites=1, atlases=["aal116"])
        >>> model = restdx.train("auto", cohort[:40], progress=False)
        >>> restdx.validate(model, cohort[40:], progress=False).finding
        'supported'
    """
    model.check(cohort)
    if model.classes == RESPONSE_CLASSES and cohort.labelled and is_named_as_an_outcome(cohort):
        cohort = with_evident_baseline(cohort)
        responses = {model.target.column: model.target.as_written(cohort.labels)}
        cohort = replace(
            cohort, people=cohort.people.drop(columns=cohort.target.column).assign(**responses), target=model.target
        )
    elif (outcome := Outcome.parse(model.target.column)) and (
        model.target.column not in cohort.people or is_outcome(outcome.score)
    ):
        cohort = cohort.predicting(str(outcome))
    if model.target.column not in cohort.people:
        raise InputError(
            f"Validating needs each person's {model.target.words.subject}, and {cohort.provenance.name} has none that "
            "could be used. Give it with --participants, --label or --positive; to score people, use `restdx predict`."
        )
    cohort = prepared(cohort.with_target(model.target.as_spelled_in(cohort.people, cohort.target)), group, confounds)
    columns = column_digests(cohort, [*cohort.confounds, *model.covariates])
    request = {"command": "validate", "data": cohort_digest(cohort), "columns": columns, "model": model.fingerprint}
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        result = validated(model, cohort)
        if folder.path:
            write_csv(folder.path / PREDICTIONS, result.answers)
            write_csv(folder.path / METRICS, result.metrics)
            write_verdict(result.verdict, folder.path)
        finish_run(folder, result, [])
    return result
