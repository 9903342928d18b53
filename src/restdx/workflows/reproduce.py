"""`reproduce`: a paper's whole study as one list of tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from restdx.cohort import Cohort
from restdx.errors import InputError, unknown
from restdx.evaluation.plan import Plan, plan
from restdx.evaluation.protocols import Protocol
from restdx.evaluation.result import Evaluation
from restdx.evaluation.verdict import judged
from restdx.execution.fits import Fit
from restdx.execution.folder import PREDICTIONS, claim
from restdx.execution.pace import Pace
from restdx.execution.runner import Resources, run_tasks
from restdx.execution.tasks import Task
from restdx.files import digest, write_csv
from restdx.models.identity import description
from restdx.models.registry import shortened
from restdx.papers.design import Arm, Paper, Part, Schedule
from restdx.papers.outcome import Reproduced, outcome, predictions_of
from restdx.progress import say
from restdx.quality.confounds import confounds_of, fatal_reasons
from restdx.words import with_interval
from restdx.workflows import preparing
from restdx.workflows.records import finish_run, run_request


@dataclass(frozen=True)
class PlannedArm:
    """One row, ready to run."""

    arm: Arm
    plan: Plan  # over the people who take part
    tasks: list[Task]  # the plan's, with their rows in the whole cohort

    def is_done(self, fits: Mapping[str, Fit]) -> bool:
        """Whether all its fits have run, and none failed."""
        return all(task.key in fits and not fits[task.key].error for task in self.tasks)

    def result(self, fits: Mapping[str, Fit]) -> Evaluation:
        """The row's evaluation."""
        return self.plan.result(
            {own.key: fits[task.key] for own, task in zip(self.plan.tasks, self.tasks, strict=True)}
        )


@dataclass(frozen=True)
class PlannedPart:
    """One table or figure, ready to run."""

    part: Part  # the table or figure
    arms: list[PlannedArm]  # its rows that the cohort supports
    notes: list[str]  # which were skipped, and which of the user's settings do not apply
    chosen: bool  # whether the user asked for it

    @property
    def tasks(self) -> list[Task]:
        """Those of all its rows."""
        return [task for arm in self.arms for task in arm.tasks]


@dataclass(frozen=True)
class Prepared:
    """A study, ready to run."""

    paper: Paper
    cohort: Cohort
    schedule: Schedule
    protocol: Protocol  # how the people are split
    parts: list[PlannedPart]  # all of them, chosen or not

    @property
    def tasks(self) -> list[Task]:
        """Those of the chosen parts; one that several share is there once."""
        return list({task.key: task for part in self.parts if part.chosen for task in part.tasks}.values())


def prepare(paper: Paper, cohort: Cohort, schedule: Schedule, only: Sequence[str] = ()) -> Prepared:
    """Plan every part. An arm that the cohort cannot support is skipped with its reason; the main one may not be."""
    cohort = preparing.prepared(cohort)
    parts = paper.parts(cohort, schedule)
    names = [part.name for part in parts]
    if strangers := [name for name in only if name not in names]:
        raise unknown("part", strangers[0], names)
    folds, seeds = (2, 1) if schedule.quick else (paper.folds, paper.seeds)
    protocol = Protocol(
        schedule.cv,
        folds if schedule.folds is None else schedule.folds,
        seeds if schedule.seeds is None else schedule.seeds,
    )

    def identity(arm: Arm) -> str:
        return digest(description(schedule.model(arm)), arm.where, arm.test)

    extras = {kind: {identity(a) for p in parts if p.kind == kind for a in p.arms} for kind in ("bias", "explanation")}
    planned = []
    for part in parts:
        arms, skipped = [], [] if part.arms or part.kind == "atlases" else ["Skipped: the cohort has one site."]
        for arm in schedule.arms(part):
            try:
                own = _plan_arm(part, arm, cohort, schedule, protocol)
            except InputError as error:
                if identity(arm) in extras["bias"]:
                    raise
                skipped.append(f"Skipped {arm.label}: {error}")
                continue
            flags = {"trace": identity(arm) in extras["bias"], "explain": identity(arm) in extras["explanation"]}
            arms.append(PlannedArm(arm, own, _in_whole(own, cohort, **flags)))
        planned.append(PlannedPart(part, arms, skipped + schedule.overridden(part), not only or part.name in only))
    return Prepared(paper, cohort, schedule, protocol, planned)


def _plan_arm(part: Part, arm: Arm, cohort: Cohort, schedule: Schedule, protocol: Protocol) -> Plan:
    people = cohort.where(arm.where) if arm.where else cohort
    if not len(people):
        raise InputError(f"The paper's study takes those for whom {arm.where}, and nobody here does.")
    name = " ".join(filter(None, (part.name, arm.curve if part.setting else "", arm.label)))
    own = replace(protocol, cv="kfold", test=arm.test) if arm.test else protocol
    return plan({name: schedule.model(arm)}, people, own)


def _in_whole(own: Plan, cohort: Cohort, trace: bool, explain: bool) -> list[Task]:
    rows = pd.Index(cohort.ids).get_indexer(pd.Index(own.cohort.ids))
    return [
        replace(t, fold=t.fold._replace(train=rows[t.fold.train], test=rows[t.fold.test]), trace=trace, explain=explain)
        for t in own.tasks
    ]


def estimate(prepared: Prepared, jobs: int | None = None) -> str:
    """The number of fits, and their time on this machine, from a short trial of each kind of model."""
    tasks = prepared.tasks
    pace = Pace(prepared.cohort, tasks, jobs)
    lines = []
    for planned in (planned for planned in prepared.parts if planned.chosen):
        lines += [
            f"{planned.part.name:<8}{pace.cost(planned.tasks)}  {planned.part.title}",
            *(f"  {s}" for s in planned.notes),
        ]
    return "\n".join(
        [*lines, f"{'all':<8}{pace.cost(tasks)}  with shared fits run once, {pace.workers} at a time; a rough estimate"]
    )


def reproduce(prepared: Prepared, out: Path, jobs: int | None = None, scheduler: str | None = None) -> list[str]:
    """Run the chosen parts, and report them with any that the folder already holds. Returns the failures."""
    cohort, tasks, schedule = prepared.cohort, prepared.tasks, prepared.schedule
    models = {name: model for part in prepared.parts for arm in part.arms for name, model in arm.plan.models.items()}
    every_task = [task for part in prepared.parts for task in part.tasks]
    options = {"protocol": vars(prepared.protocol), "quick": schedule.quick}
    request = run_request(f"reproduce {prepared.paper.name}", cohort, models, every_task, **options)
    for note in (note for planned in prepared.parts if planned.chosen for note in planned.notes):
        say(note)
    with claim(out, request) as folder:
        fits = run_tasks(tasks, cohort, folder, Resources(jobs, scheduler))
        outcomes, predictions = [], []
        for planned in prepared.parts:
            fits |= {task.key: fit for task in planned.tasks if task.key not in fits and (fit := folder.saved(task))}
            is_ready = planned.arms and all(task.key in fits for task in planned.tasks)
            if planned.chosen or is_ready or planned.part.kind == "atlases":
                results = [(arm.arm, arm.result(fits)) for arm in planned.arms]
                outcomes.append(outcome(planned.part, results, planned.notes))
                predictions += [
                    predictions_of(*each) for each in results if planned.part.kind not in ("explanation", "bias")
                ]
        failures = [f"{task}: {fits[task.key].error}" for task in tasks if fits[task.key].error]
        if predictions:
            write_csv(out / PREDICTIONS, pd.concat(predictions))
        main = prepared.parts[-1].arms[0].plan
        caveats = _caveats(schedule, prepared.parts[-1].arms[0])
        precisions = sorted({fit.training.precision for fit in fits.values() if fit.training})
        design = main.protocol.describe(len({task.fold.name for task in main.tasks}), main.protocol.seeds or 1)
        conclusion, figures = _answer(prepared, fits)
        study = Reproduced(prepared.paper.name, main.cohort, design, caveats, outcomes, precisions, conclusion, figures)
        finish_run(folder, study, failures)
    return failures


def _answer(prepared: Prepared, fits: Mapping[str, Fit]) -> tuple[tuple[str, str] | None, list[str]]:
    """The finding of the paper's own model with its sentence, and the figures that go with it."""
    main, paper = prepared.parts[-1].arms[0], prepared.paper.name
    if prepared.schedule.quick:
        return ("not shown", "Not shown: this run only tried out the command, with almost no training."), []
    if not main.is_done(fits):
        return None, []
    result = judged(main.result(fits))
    ((name, verdict),) = result.verdicts.items()
    how = "with changes to its paper's settings" if main.arm.model in prepared.schedule.settings else "as in its paper"
    figures = [
        f"{paper}, trained {how}, reaches an {verdict.headline} of {with_interval(verdict.estimate)} in "
        f"participants it had not seen; chance is 0.5. Its accuracy is {result.interval(name, 'accuracy').value:.1%}."
    ]
    for ours in (arm for part in prepared.parts for arm in part.arms if not arm.arm.as_published and arm.is_done(fits)):
        result = ours.result(fits)
        figures.append(f"With restdx's default training, its AUC is {with_interval(result.interval(result.names[0]))}.")
    if published := main.arm.published.get("accuracy"):
        figures.append(f"The paper reports an accuracy of {published:.1%}.")
    return (verdict.look, verdict.sentence), figures


def _caveats(schedule: Schedule, main: PlannedArm) -> list[str]:
    caveats = ["A trial run (--quick): its figures mean nothing."] if schedule.quick else []
    caveats += [f"Confounded: {reason}" for reason in fatal_reasons(confounds_of(main.plan.cohort))]
    if text := shortened(schedule.model(main.arm), Schedule().model(main.arm)):
        caveats.append(f"Shortened schedule: {text}.")
    if given := [f"{model}.{name}={value}" for model, own in schedule.settings.items() for name, value in own.items()]:
        caveats.append(f"Settings that depart from the paper: {'; '.join(given)}.")
    return caveats
