"""`explain`: what drives a trained model, and whether refits find the same."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from restdx.atlases import Atlas
from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, raise_all, unknown
from restdx.evaluation.explanation import Explained, Explanation, explanation_of, importance_in
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.execution.fits import Driver
from restdx.execution.folder import claim
from restdx.execution.runner import Resources, run_tasks
from restdx.execution.tasks import drivers
from restdx.files import digest
from restdx.models.structure import on_device
from restdx.progress import say, showing_progress
from restdx.readers.series.regions import read_region_table
from restdx.schema import to_plain
from restdx.threads import one_thread
from restdx.words import capitalised
from restdx.workflows.preparing import prepared
from restdx.workflows.records import finish_run, run_request

FEWEST_PEOPLE, ENOUGH_PEOPLE = 10, 100


def explain(
    model: TrainedModel,
    cohort: Cohort,
    *,
    folds: int = 5,
    regions: Mapping[str, str | Path] | None = None,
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
        regions: For an atlas of the model, a table of names and places to show, with a row for each region in order.
        out: A folder for the page, tables and figures.
        jobs: Refits at a time; by default, one for each core.
        scheduler: The address of a dask scheduler to run the refits on.
        progress: Show it on standard error.

    Returns:
        For each atlas, its top `connections`, `regions` and `networks`. For several classes there is one for each
        atlas and pair, under a key such as "aal116_MDD_against_HC".

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> model = restdx.train("auto", cohort, progress=False)
        >>> len(restdx.explain(model, cohort, progress=False)["aal116"].connections)
        15
    """
    if not model.atlases:
        raise InputError(f"{model.name} reads no scan, so it has no connections to show. Explain a model of the scans.")
    if model.share_of_measures == 1:
        raise InputError(f"The scans have no weight in {model.name}, so no connection drives it. Its measures do.")
    model.check(cohort)
    shown = model.atlases | {
        name.lower(): _region_table(model, name.lower(), path) for name, path in (regions or {}).items()
    }
    cohort = cohort.with_target(model.target.as_spelled_in(cohort.people, cohort.target))
    if len(cohort) < FEWEST_PEOPLE:
        raise InputError(f"Explaining a model needs {FEWEST_PEOPLE} people. For one person, use `predict --report`.")
    # It may have been trained on a machine that has another device.
    models = {model.name: on_device(model.estimator, "auto")}
    cohort = prepared(cohort) if cohort.labelled and folds else cohort
    tasks = (
        plan(models, cohort, Protocol(folds=folds, seeds=1), explain=True).tasks if folds and cohort.labelled else []
    )
    trained = digest(to_plain([replace(model.training, sketches={}), model.performance]))
    request = run_request("explain", cohort, models, tasks, folds=folds, trained=trained)
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        done = run_tasks(tasks, cohort, folder, Resources(jobs, scheduler))
        fits = [done[task.key] for task in tasks]
        raise_all([fit.error for fit in fits if fit.error])
        say("Explaining the trained model.")
        found = _explanations(model, cohort, shown, [driver for fit in fits for driver in fit.importance])
        cautions = _cautions(model, len(cohort), int(model.trained_on(cohort).sum()))
        finish_run(
            folder,
            Explained(model.name, model.record(), model.verdict, model.training.simulated, cautions, cohort, found),
            [],
        )
    return found


def _explanations(
    model: TrainedModel, cohort: Cohort, atlases: Mapping[str, Atlas], of_refits: list[Driver]
) -> dict[str, Explanation]:
    people, contrasts = (
        cohort.blind(model.estimator.tags.covariates),
        {each.name: each for each in cohort.target.contrasts},
    )
    with one_thread():
        of_model = drivers(model.estimator.importance, people, cohort.labels if cohort.labelled else None)
    explanations = []
    for driver in of_model:
        contrast = contrasts[driver.contrast]
        refits = importance_in(of_refits, driver.atlas, contrast)
        explanations.append(explanation_of(atlases[driver.atlas], contrast, driver.importance, refits))
    return {each.name: each for each in explanations}


def _cautions(model: TrainedModel, people: int, trained: int) -> list[str]:
    verdict, cautions = model.verdict, []
    if doubted := [name for name, pair in verdict.pairs.items() if pair.finding != "supported"]:
        cautions.append(f"What drives {', and '.join(doubted)} may have nothing to do with the illness.")
    elif verdict.finding != "supported":
        cautions.append(
            f"{' '.join(verdict.reasons)} So what drives this model may have nothing to do with the illness."
        )
    cautions += [f"{capitalised(text)}." for text in model.all_cautions]
    if trained:
        cautions.append(
            f"The model was trained on {trained} of these {people} people, so the values show what it learned from "
            "them, and are larger than new people would give."
        )
    if people < ENOUGH_PEOPLE:
        cautions.append(
            f"{people} people are too few for stable values: by chance alone, a connection's correlation with the "
            f"score varies by about {2 / people**0.5:.2f} either way. Give {ENOUGH_PEOPLE} or more."
        )
        say(cautions[-1])
    return cautions


def _region_table(model: TrainedModel, name: str, path: str | Path) -> Atlas:
    if name not in model.atlases:
        raise unknown("atlas of this model", name, model.atlases)
    atlas, own = read_region_table(name, Path(path)), model.atlases[name]
    if len(atlas) != len(own):
        raise InputError(
            f"{path} has {len(atlas)} regions, and the model's {name} has {len(own)}. Give a row for each."
        )
    if set(atlas.names) == set(own.names):  # The same names may be listed in any order.
        return Atlas(name, atlas.regions.set_index("name").loc[own.names].reset_index())
    return atlas
