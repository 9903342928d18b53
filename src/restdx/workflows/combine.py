"""`combine`: a joint model, a meta-analysis and a pooled validation, from the sites' summaries."""

from collections.abc import Sequence
from pathlib import Path

from restdx.deployment.files import read_file
from restdx.deployment.trained import TrainedModel, load_model
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.execution.folder import MODEL_FILE, claim
from restdx.federation.combination import Combination, meta_analysis, pooled_validation
from restdx.federation.joint import joint_model
from restdx.federation.matching import require_one_study
from restdx.federation.summaries import Summary, TrainingSummary, ValidationSummary, summary_in
from restdx.files import require_unused
from restdx.workflows.records import finish_run, write_verdict

MOST_SUMMARIES = 500


def combine(summaries: Sequence[str | Path | Summary | TrainedModel], *, out: str | Path | None = None) -> Combination:
    """Pool what several sites have shared.

    Args:
        summaries: Files or results of `share`. Those of cohorts make the joint model and the meta-analysis. Those of
            validations give the model its performance, and until then it says that it is not validated. In place of the
            first kind, the model that was validated may be given.
        out: A new folder for `joint.restdx`, the report and the tables.

    Returns:
        The `model` with its `verdict`, the `meta_analysis` of each connection, and the pooled `validation`.

    Example:
        >>> cohort = restdx.simulate(60, sites=2, atlases=["aal116"])
        >>> sites = [restdx.share(cohort.where(f"site == '{name}'"), name=name) for name in ("site1", "site2")]
        >>> restdx.combine(sites).meta_analysis.conclusion.finding
        'supported'
    """
    if out:
        require_unused(Path(out))
    given = _opened(summaries)
    training = {name: each for name, each in given.items() if isinstance(each, TrainingSummary)}
    validations = {name: each for name, each in given.items() if isinstance(each, ValidationSummary)}
    models = {name: each for name, each in given.items() if isinstance(each, TrainedModel)}
    if len(training) == 1 or not (training or validations):
        raise InputError("Give the summaries of two sites or more, or those of `restdx validate`.")
    if len(models) + bool(training) > 1:
        raise InputError(f"Give one model, or the summaries that make one. Leave out {first_few(models)}.")
    require_one_study(training, validations)
    sites = sorted(training.values(), key=lambda site: site.site)
    model = joint_model(sites) if sites else next(iter(models.values()), None)
    if model and (strangers := [name for name, each in validations.items() if each.model != model.fingerprint]):
        this = "these summaries make" if sites else first_few(models)
        raise InputError(
            f"{first_few(strangers)} validated another model than {this}. "
            "Give just what that model was made from, or validate this one."
        )
    validation = pooled_validation(sorted(validations.values(), key=lambda site: site.site)) if validations else None
    model = validation.attached_to(model) if model and validation else model
    judged = validation or model
    assert judged
    everyone: list[Summary] = [*sites, *validations.values()]
    result = Combination(
        target=everyone[0].target,
        simulated=any(each.simulated for each in everyone),
        description=model.record() if model else "",
        verdict=judged.verdict,
        meta_analysis=meta_analysis(sites, model.atlases) if sites and model else None,
        validation=validation,
        model=model,
    )
    with claim(Path(out) if out else None, {"command": "combine", "summaries": list(given)}) as folder:
        if folder.path:
            if model:
                model.save(folder.path / MODEL_FILE)
            write_verdict(result.verdict, folder.path)
        finish_run(folder, result, [])
    return result


def _opened(summaries: Sequence[str | Path | Summary | TrainedModel]) -> dict[str, Summary | TrainedModel]:
    """Each under its file's name, or its place in the list."""
    if len(summaries) > MOST_SUMMARIES:
        raise InputError(f"These are {len(summaries):,} summaries, and the limit is {MOST_SUMMARIES}.")
    given: dict[str, Summary | TrainedModel] = {}
    problems = []
    for number, each in enumerate(summaries, 1):
        if not isinstance(each, str | Path):
            given[f"summary {number}"] = each
        elif str(each) in given:
            problems.append(f"{each} is given twice. Give each site once.")
        else:
            try:
                with concerning(each):
                    content = read_file(Path(each), "summary", "model")
                    summary = summary_in(content) if content.kind == "summary" else None
                given[str(each)] = summary or load_model(each)
            except InputError as error:
                problems.append(str(error))
    raise_all(problems)
    return given
