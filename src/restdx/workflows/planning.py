"""From what `evaluate` is asked to the fits that it needs, and what they would cost."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias

from sklearn.base import clone

from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.evaluation.plan import Plan, extent_of, plan
from restdx.evaluation.protocols import Protocol
from restdx.evaluation.result import Variant
from restdx.evaluation.studies import Study, planned_studies
from restdx.execution.folder import RunFolder, require_same_run
from restdx.execution.pace import Pace
from restdx.execution.tasks import Task
from restdx.models.base import Model
from restdx.models.registry import (
    MEASURES_MODEL,
    WITH_MEASURES,
    baselines_for,
    implied_by_all,
    make_model,
    name_of,
    sources_of,
    with_measures,
)
from restdx.progress import say
from restdx.schema import to_plain
from restdx.workflows.growth import Earlier
from restdx.workflows.preparing import TRANSFER, for_transfer, prepared
from restdx.workflows.records import run_request

Models: TypeAlias = str | Model | Sequence[str | Model] | Mapping[str, str | Model]


@dataclass(frozen=True)
class PlannedRun:
    """An evaluation, and where it goes."""

    plan: Plan
    studies: list[Study]  # the further fits of each, where several are pooled
    baselines: list[str]  # the models that were added for comparison
    variants: dict[str, Variant]
    request: dict[str, Any]  # what makes it the same as another
    out: Path | None

    @property
    def tasks(self) -> list[Task]:
        """All that it needs."""
        of_studies = [task for study in self.studies for each in study.plans.values() for task in each.tasks]
        return [*self.plan.all_tasks, *of_studies]

    def estimate(self, jobs: int | None) -> str:
        """The fits that are still to run, and their time on this machine. Nothing is written."""
        if self.out:
            require_same_run(self.out, self.request)
        folder = RunFolder(self.out, self.request)
        tasks = list({task.key: task for task in self.tasks}.values())
        waiting = [task for task in tasks if not folder.saved(task)]
        pace, width = Pace(self.plan.cohort, waiting, jobs), max(map(len, self.plan.models)) + 2
        lines = [f"{name:<{width}}{pace.cost([t for t in waiting if t.name == name])}" for name in self.plan.models]
        done = f"; {len(tasks) - len(waiting):,} more are already done" if len(waiting) < len(tasks) else ""
        return "\n".join(
            [*lines, f"{'all':<{width}}{pace.cost(waiting)}  {pace.workers} at a time; a rough estimate{done}"]
        )


@dataclass(frozen=True)
class Asked:
    """The options of `evaluate` that decide its fits."""

    target: str | None = None
    cv: str = "kfold"
    folds: int = 10
    seeds: int | None = None
    group: str | None = None
    confounds: Sequence[str] | str = ()
    test: Cohort | str | None = None
    adapt: int = 0
    sizes: Sequence[int] = ()
    permutations: int | None = None
    baselines: bool = True
    by_study: bool = True  # whether pooled studies are also fitted apart
    lenient: Sequence[str] = ()  # the models that are left out, and not refused, if the cohort cannot support them

    def planned(self, models: Models, cohort: Cohort, out: Path | None) -> PlannedRun:
        """Check everything, and list the fits."""
        target, test = self.target, self.test
        if isinstance(test, Cohort):
            sides = (each.predicting(target) if target else each for each in (cohort, test))
            cohort, test, target = for_transfer(*sides), TRANSFER, None
        protocol, asked = Protocol(self.cv, self.folds, self.seeds, test, self.adapt), named(models)
        cohort = prepared(cohort, self.group, self.confounds, target)
        typed = [each for each in (models if isinstance(models, list | tuple) else [models]) if isinstance(each, str)]
        asked, cohort = _supported(
            asked, cohort, [*self.lenient, *(name for each in typed for name in implied_by_all(each))]
        )
        variants = {}
        if cohort.measures and (joined := with_measures(asked)):
            variants = {name + WITH_MEASURES: Variant(name, "measures") for name in asked}
            asked |= joined | {MEASURES_MODEL: make_model(MEASURES_MODEL)}
        earlier, extents = Earlier.of(out), {}
        added = {
            name: model
            for name, model in (baselines_for(cohort) if self.baselines else {}).items()
            if name not in asked and not (earlier and earlier.has_its_own(name, model))
        }
        for name, model in (asked | added).items():
            sizes = tuple(sorted(set(self.sizes))) if name in asked else ()
            extent = extent_of(model, cohort, protocol, self.permutations)._replace(sizes=sizes)
            extents[name] = extent.covering(earlier.extents.get(name, extent)) if earlier else extent
        planned = plan(asked | added, cohort, protocol, extents)
        fixed = {name: value for name, value in asdict(protocol).items() if name != "seeds"}
        request = run_request(
            "evaluate", cohort, planned.models, planned.tasks, protocol=fixed, extents=to_plain(extents)
        )
        if earlier:
            request["columns"] |= earlier.columns_in(cohort)
        compared = [name for name in planned.models if name in asked or (earlier and name in earlier.run["asked"])]
        studies = planned_studies(planned, compared if self.by_study else ())
        return PlannedRun(planned, studies, list(added), variants, request, out)


def _supported(models: dict[str, Model], cohort: Cohort, lenient: Sequence[str]) -> tuple[dict[str, Model], Cohort]:
    """Those that can run; and the cohort, with a note of each other's reason."""
    left_out: dict[str, list[str]] = {}
    for name in (name for name in models if name in lenient):
        try:
            models[name].check(cohort)
        except InputError as error:
            left_out.setdefault(str(error).replace(type(models[name]).__name__, "It", 1), []).append(name)
    notes = [f"Not run: {', '.join(names)}. {reason}" for reason, names in left_out.items()]
    for note in notes:
        say(note)
    gone = {name for names in left_out.values() for name in names}
    kept = {name: model for name, model in models.items() if name not in gone}
    return kept, cohort.noting(notes=(*cohort.provenance.notes, *notes))


def named(models: Models) -> dict[str, Model]:
    """Unfitted copies of the models, each under a name of its own."""
    pairs: list[tuple[str, object]] = []
    if isinstance(models, Mapping):
        pairs += [(name, make_model(each) if isinstance(each, str) else each) for name, each in models.items()]
    else:
        for each in models if isinstance(models, list | tuple) else [models]:
            if isinstance(each, str):
                pairs += [(name, make_model(source)) for name, source in sources_of(each).items()]
            else:
                pairs.append((name_of(each) if isinstance(each, Model) else "", each))
    if not pairs or not all(isinstance(model, Model) for _, model in pairs):
        raise InputError(
            "Name one model or more, or give restdx estimators. Wrap one of scikit-learn's in restdx.OnFeatures."
        )
    result: dict[str, Model] = {}
    for name, model in pairs:
        result[f"{name}-{len(result) + 1}" if name in result else name] = clone(model)
    return result
