"""The commands that cross-validate."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from restdx.cli.options import (
    SIMULATED_NOTICE,
    CohortOptions,
    Data,
    Machines,
    OutFolder,
    Settings,
    Splits,
    TargetColumn,
    announced,
    dotted,
    print_wrapped,
)
from restdx.errors import InputError, concerning
from restdx.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from restdx.evaluation.result import Evaluation

DEMO_PEOPLE = 160
DryRun = Annotated[bool, Option("--dry-run", help="Count the fits and estimate the time.")]


def demo(
    machines: Machines,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path("restdx-demo"),
) -> None:
    """Simulate a small cohort, evaluate the main models, and write the report."""
    from restdx.models.registry import DEMO_MODELS, make_model
    from restdx.simulator import simulate
    from restdx.workflows.evaluate import evaluate

    models = {name: make_model(name, **schedule) for name, schedule in DEMO_MODELS.items()}
    _show(
        evaluate(
            models, announced(simulate(DEMO_PEOPLE, effect=0.22, motion_bias=0.3)), folds=4, out=out, **vars(machines)
        ),
        out,
    )


def evaluate(
    data: Data,
    splits: Splits,
    settings: Settings,
    study: CohortOptions,
    machines: Machines,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write to. [required]")] = None,
    model: Annotated[
        str, Option(metavar="A,B", help="Models' names, all, a variant as NAME=MODEL, or your own as FILE.py:CLASS.")
    ] = DEFAULT_MODEL,
    target: TargetColumn = None,
    sizes: Annotated[str, Option(metavar="A,B", help="Draw a learning curve at these numbers of people.")] = "",
    adapt: Annotated[int, Option(metavar="N", help="Also adapt to N people of each test site.")] = 0,
    test: Annotated[Path | None, Option(metavar="DATA", help="Transfer: test on this other cohort.")] = None,
    test_participants: Annotated[Path | None, Option(metavar="FILE", help="That cohort's table of people.")] = None,
    test_tr: Annotated[str | None, Option(metavar="SECONDS", help="That cohort's TR.")] = None,
    test_measures: Annotated[Path | None, Option(metavar="FILE", help="That cohort's measures.")] = None,
    test_where: Annotated[str | None, Option(metavar="CONDITION", help="Transfer: test on those who meet it.")] = None,
    search: Annotated[
        list[str] | None, Option(metavar="MODEL.NAME=A,B", help="Choose among these values inside each fold.")
    ] = None,
    permutations: Annotated[
        int | None, Option(metavar="N", help="Refits to shuffled labels. [default: 199 for linear models, else 0]")
    ] = None,
    baselines: Annotated[bool, Option(help="Add the reference model and those of the confounds.")] = True,
    dry_run: DryRun = False,
) -> None:
    """Cross-validate models on the same folds, and write a report. Repeat the command to resume, or to add to it."""
    from restdx.execution.runner import Resources
    from restdx.models.registry import REFERENCE_MODEL, implied_by_all
    from restdx.models.wrappers.search import Search
    from restdx.workflows.evaluate import evaluated
    from restdx.workflows.planning import Asked

    if not (out or dry_run):
        raise InputError("Name the folder to write to, with --out DIR.")
    resources = Resources(**vars(machines))
    if test and test_where:
        raise InputError("Give the test people one way: --test or --test-where.")
    models = settings.models(model, [REFERENCE_MODEL] if baselines else [])
    for name, grid in dotted("--search", search, list(models)).items():
        models[name] = Search(model=models[name], grid={key: list(values.split(",")) for key, values in grid.items()})
    if not all(size.strip().isdecimal() for size in sizes.split(",") if size.strip()):
        raise InputError(f"--sizes is {sizes!r}. Give whole numbers, such as 100,200,400.")
    cohort = study.load(data, target)
    # The tables and the TR are the first cohort's alone. Its groups and confounds are applied to both, once joined.
    own = {"participants": test_participants, "tr": test_tr, "measures": test_measures, "group": None, "confounds": ""}
    with concerning("The test cohort (whose options are --test-participants, --test-tr and --test-measures)"):
        others = study.load([test], target, **own) if test else test_where
    asked = Asked(
        **vars(splits),
        test=others,
        adapt=adapt,
        sizes=list(map(int, sizes.replace(",", " ").split())),
        permutations=permutations,
        baselines=baselines,
        lenient=implied_by_all(model),
    )
    run = asked.planned(models, cohort, out)
    if out and not dry_run:
        _show(evaluated(run, resources), out)
    else:
        print(run.estimate(machines.jobs))


def compare(
    data: Data,
    out: OutFolder,
    study: CohortOptions,
    target: TargetColumn = None,
    change: Annotated[str | None, Option(metavar="A,B", help="Test the change between two sessions: pre,post.")] = None,
    permutations: Annotated[int, Option(metavar="N", help="For the tests over all connections.")] = 5000,
    threshold: Annotated[float, Option(metavar="P", help="For the network-based statistic's components.")] = 0.001,
    seed: Annotated[int, Option(metavar="N", help="Which permutations.")] = 0,
) -> None:
    """Find the connections that differ between groups, or change between visits, adjusted for the confounds."""
    from restdx.workflows.compare import compare

    test = partial(compare, permutations=permutations, threshold=threshold, seed=seed, out=out)
    if change:
        before, after = study.visits(data, change)
        result = test(before, after=after, target=target)
        announced(result.cohort)
    else:
        result = test(study.load(data, target))
    print_wrapped(str(result))
    if result.cohort.provenance.simulated:
        print(SIMULATED_NOTICE)
    print(f"Report: {out / 'report.html'}")


def norms(
    data: Data,
    out: OutFolder,
    study: CohortOptions,
    reference: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Apply these saved norms, adapted to any new site.")
    ] = None,
    site: Annotated[
        str | None, Option(metavar="NAME", help="Where they were scanned, if the table does not say.")
    ] = None,
    pages: Annotated[str, Option(metavar="ID,ID", help="Who gets a page, or all. [default: the 3 most extreme]")] = "",
) -> None:
    """Give each person z-scores against the controls of their age, sex, motion and site."""
    from restdx.execution.folder import NORMS_FILE
    from restdx.normative.reference import load_norms
    from restdx.workflows.new_people import at_site
    from restdx.workflows.norms import norms

    if study.measures:
        raise InputError("Norms are of connectivity alone. Leave out --measures.")
    saved = load_norms(reference) if reference else None
    as_saved: dict[str, Any] = (
        {"atlases": list(saved.atlases), "regions": saved.atlases, "usual_values": saved.matrices} if saved else {}
    )
    result = norms(
        at_site(announced(study.read(data, labelled=None, **as_saved)), site), reference=saved, pages=pages, out=out
    )
    print_wrapped(str(result))
    if result.cohort.provenance.simulated:
        print(SIMULATED_NOTICE)
    print(f"Report: {out / 'report.html'}\nNorms: {out / NORMS_FILE}")


def reproduce(
    paper: Annotated[Literal["hwstcl", "knowmdd"], Argument(help="Whose study to run.")],
    data: Data,
    out: OutFolder,
    settings: Settings,
    study: CohortOptions,
    machines: Machines,
    only: Annotated[str, Option(metavar="A,B", help="Only these parts; --dry-run lists them.")] = "",
    quick: Annotated[bool, Option("--quick", help="A trial run: 1 seed, 2 folds, 1 + 1 epochs.")] = False,
    dry_run: DryRun = False,
    cv: Annotated[str, Option(metavar="HOW", help="kfold, site (leave one out) or column:NAME.")] = "kfold",
    folds: Annotated[int | None, Option(metavar="N", help="The number of folds. [default: the paper's]")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="How many repeats. [default: the paper's]")] = None,
) -> None:
    """Make a paper's tables and figures. Repeat the command to resume."""
    from restdx.papers import PAPERS
    from restdx.papers.design import Schedule
    from restdx.workflows.reproduce import estimate, prepare, reproduce

    if study.classes:
        raise InputError("The papers tell patients from controls. Leave out --classes, or use `restdx evaluate`.")
    schedule = Schedule(quick, cv, folds, seeds, settings.by_model(PAPERS[paper].models), settings.device)
    prepared = prepare(PAPERS[paper], study.load(data), schedule, [name.strip() for name in only.split(",") if name])
    if dry_run:
        print(estimate(prepared, machines.jobs))
        return
    failures = reproduce(prepared, out, **vars(machines))
    print(f"Report: {out / 'report.html'}")
    _exit_on(failures)


def report(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of an analysis, such as evaluate or compare.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder to write to. [default: RUN]")] = None,
) -> None:
    """Write a finished run's pages again, with no fit and no scans."""
    from restdx.workflows.report import rebuild_report

    print(f"Report: {rebuild_report(run, out)}")


def _show(result: "Evaluation", out: Path) -> None:
    from restdx.evaluation.learning_curve import forecast_in_words
    from restdx.evaluation.studies import in_words
    from restdx.quality.inspection import bullets

    if result.names:
        for name in (name for name in result.names if name not in result.baselines):
            print_wrapped(f"{name}: {result.verdicts[name]}")
        if result.cohort.provenance.simulated:
            print(SIMULATED_NOTICE)
        headline = result.target.headline
        names = {headline: "", f"{headline}_low": "low", f"{headline}_high": "high"}
        names |= {column: metric.short for column, metric in result.measured.items()} | {
            "mae_of_guessing": "of guessing"
        }
        table = result.summary().filter(list(names)).rename(columns=names).rename_axis(None)
        if result.bases:
            table["basis"] = result.bases
        print(table.to_string(float_format="{:z.3f}".format, na_rep="n/a"))
        if len(result.learning_curve):
            print(f"\nLearning curve\n{result.learning_curve.to_string(index=False, float_format='{:z.3f}'.format)}")
            print(bullets(forecast_in_words(result, name) for name in result.learning_curve["model"].unique()))
        if len(result.studies):
            print(f"\nDo the other studies help each one?\n{bullets(in_words(result))}")
        if result.warnings:
            print(f"\nAbout the data\n{bullets(result.warnings)}")
        print(f"\nReport: {out / 'report.html'}")
    _exit_on(result.failures)


def _exit_on(failures: list[str]) -> None:
    if failures:
        print(
            f"{len(failures)} fits failed; repeat the command to try them again.",
            *failures[:20],
            sep="\n",
            file=sys.stderr,
        )
        raise typer.Exit(1)
