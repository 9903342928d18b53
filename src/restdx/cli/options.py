"""Groups of options that mean the same in every command."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_type_hints

import typer
from typer import Argument, Option

from restdx.cli.config import options_of_study, read_config, study_names
from restdx.errors import InputError, concerning

if TYPE_CHECKING:
    from restdx.cohort import Cohort
    from restdx.deployment.trained import TrainedModel
    from restdx.models.base import Model

SIMULATED_NOTICE = "Simulated data: these figures say nothing about real people.\n"
Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="A study's folder as downloaded, or a cohort table. Several are pooled."),
]
ModelFile = Annotated[Path, Argument(metavar="FILE", help="A model file from `restdx train`.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", metavar="FILE.py", help="The file that defines your own model's class.")
]
TargetColumn = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help='In place of the diagnosis: a number, or an outcome such as "hamd response at week8".'
    ),
]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each field of a dataclass parameter as an option, and hand the command the dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}

    @wraps(command)
    def run(**values: Any) -> None:
        from restdx.progress import showing_progress

        built = {name: kind(**{f.name: values[f.name] for f in fields(kind)}) for name, kind in groups.items()}
        with showing_progress():
            command(**{name: values[name] for name in own if name not in groups}, **built)

    flat = [p for p in own.values() if p.name not in groups]
    flat += {name: p for kind in groups.values() for name, p in inspect.signature(kind).parameters.items()}.values()
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run


def pairs(option: str, items: Sequence[str] | None, form: str) -> dict[str, str]:
    """NAME=VALUE items, as a dict."""
    for item in items or ():
        if not all(item.partition("=")):
            raise InputError(f"{option} {item!r} is not of the form {form}.")
    return {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in items or ())}


@dataclass
class People:
    """Which people, and which of their files."""

    context: typer.Context
    config: Annotated[
        Path | None, Option(metavar="FILE", callback=read_config, is_eager=True, help="Options and settings, in TOML.")
    ] = None
    participants: Annotated[Path | None, Option(metavar="FILE", help="The table of people: CSV, TSV or Excel.")] = None
    where: Annotated[str | None, Option(metavar="CONDITION", help="Keep those who meet it: \"site == 'S20'\".")] = None
    keep: Annotated[Path | None, Option(metavar="FILE", help="Keep only the IDs in this list.")] = None
    tr: Annotated[str | None, Option(metavar="SECONDS", help="The TR: 2, S1=2,S2=2.5, or a table of site and tr.")] = (
        None
    )
    variant: Annotated[str | None, Option(metavar="NAME", help="Which preprocessing, of several in a study.")] = None
    session: Annotated[str | None, Option(metavar="NAME", help="Of several sessions: a name, first, last or join.")] = (
        None
    )
    rows: Annotated[Literal["frames", "regions"] | None, Option(help="What a series file's rows are.")] = None
    values: Annotated[
        Literal["correlations", "fisher-z", "covariances"] | None, Option(help="What a file of matrices holds.")
    ] = None
    measures: Annotated[Path | None, Option(metavar="FILE", help="A table of numbers to use beside the scans.")] = None
    column: Annotated[
        list[str] | None, Option(metavar="NAME=HEADING", help='Which column is which: age="Current Age".')
    ] = None
    cache: Annotated[bool, Option(help="Keep parsed scans and features in .restdx-cache, for later commands.")] = True
    add_atlas: Annotated[
        list[str] | None, Option(metavar="NAME", help="Derive this atlas from one that the study has; or NAME=SOURCE.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """These options as `load_cohort` takes them."""
        options = {name: value for name, value in vars(self).items() if name not in ("context", "config")}
        columns, added = pairs("--column", options.pop("column"), "NAME=HEADING"), options.pop("add_atlas") or []
        return options | {"columns": columns, "add_atlases": added}

    def for_model(self, model: "TrainedModel", data: Sequence[Path], labelled: bool | None = None) -> "Cohort":
        """Read people in a model's atlases, and say who they are."""
        from restdx.workflows.new_people import read_study

        return announced(
            self.pooled(data, lambda path, own: read_study(model, path, labelled=labelled, **own.keywords()))
        )

    def pooled(self, data: Sequence[Path], read: Callable[[Path, Self], "Cohort"]) -> "Cohort":
        """Read each study with its own options from `--config`, and pool them if there are several."""
        from restdx.cohort.joining import pool

        names, cohorts = study_names(data), {}
        for path, name in zip(data, names, strict=True):
            own = replace(self, **options_of_study(self.context, name, path, get_type_hints(type(self))))
            with concerning(f"The study {name}") if len(data) > 1 else nullcontext():
                cohorts[name] = read(path, own)
        return pool(cohorts) if len(cohorts) > 1 else cohorts[names[0]]


@dataclass
class Diagnosed(People):
    """Those, and who the patients are."""

    label: Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the diagnosis.")] = None
    positive: Annotated[str | None, Option(metavar="CODE", help="The patients' code in that column.")] = None
    classes: Annotated[str | None, Option(metavar="A,B,C", help="Tell these diagnoses apart, or all.")] = None
    select: Annotated[str | None, Option(metavar="NAME", help="A named selection: usual, hwstcl or knowmdd.")] = None
    group: Annotated[str | None, Option(metavar="COLUMN", help="Keep relatives or repeats in one fold.")] = None
    confounds: Annotated[str, Option(metavar="A,B", help="Further columns that a result must add to.")] = ""
    baseline: Annotated[
        str | None, Option(metavar="COLUMN", help="The first score, where the target is an outcome.")
    ] = None


@dataclass
class CohortOptions(Diagnosed):
    """All that says how to read a cohort."""

    atlas: Annotated[str, Option(metavar="A,B", help="The atlases to read. [default: the papers' own]")] = ""
    regions: Annotated[list[str] | None, Option(metavar="ATLAS=FILE", help="An atlas's table of regions.")] = None

    def as_typed(self) -> list[str]:
        """These options, as words for another command."""
        words = []
        for name, given in vars(self).items():
            if name == "context":
                continue
            if name == "cache":
                words += [] if given else ["--no-cache"]
                continue
            for value in given if isinstance(given, list) else [given]:
                words += [f"--{name.replace('_', '-')}", str(value)] if value else []
        return words

    def load(self, data: Sequence[Path], target: str | None = None, **changes: Any) -> "Cohort":
        """Read a cohort, and say who is in it."""
        from restdx.cohort.prognosis import with_evident_baseline

        if target and self.classes:
            raise InputError("--target predicts a number, and --classes tells diagnoses apart. Give one of them.")
        return announced(with_evident_baseline(self.read(data, target, **changes)))

    def read(self, data: Sequence[Path], target: str | None = None, **changes: Any) -> "Cohort":
        """Read a cohort."""
        return self.pooled(data, lambda path, own: own.read_one(path, target, **changes))

    def read_one(self, path: Path, target: str | None = None, **changes: Any) -> "Cohort":
        """Read one study."""
        from restdx.cohort.sessions import FIRST
        from restdx.readers import load_cohort

        options = self.keywords()
        options.update(atlases=options.pop("atlas"), regions=pairs("--regions", self.regions, "ATLAS=FILE"))
        options |= changes
        if target:
            options["labelled"] = None
            if " at " in target:
                options["session"] = options["session"] or FIRST
        cohort = load_cohort(path, **options)
        return cohort.predicting(target) if target else cohort

    def visits(self, data: Sequence[Path], change: str) -> tuple["Cohort", "Cohort"]:
        """Read the people at each of two sessions."""
        from restdx.cohort.filters import part_about
        from restdx.cohort.roles import OF_A_SCAN

        sessions = [name.strip() for name in change.split(",") if name.strip()]
        if len(sessions) != 2 or self.session:
            raise InputError("Name two sessions, the earlier first, as in --change pre,post; and give no --session.")
        firsts: dict[Path, Cohort] = {}

        def first(path: Path, own: CohortOptions) -> "Cohort":
            labelled = True if own.label or own.positive or own.classes else None
            firsts[path] = own.read_one(path, session=sessions[0], labelled=labelled)
            return firsts[path]

        def second(path: Path, own: CohortOptions) -> "Cohort":
            # A condition on symptoms chooses who enters a trial. One on the scan's quality holds for both scans.
            where = own.where and part_about(own.where, OF_A_SCAN, firsts[path].roles.headings)
            return own.read_one(
                path, session=sessions[1], labelled=False, keep=firsts[path].ids, where=where, baseline=None
            )

        return self.pooled(data, first), self.pooled(data, second)


def announced(cohort: "Cohort") -> "Cohort":
    """Say who is in a cohort and who was left out, and return it."""
    from restdx.progress import say

    say(cohort.describe())
    for reason, count in cohort.exclusions["reason"].value_counts().items():
        say(f"  Left out {count}: {reason}.")
    for note in cohort.provenance.notes:
        say(f"  {note}")
    return cohort


def print_wrapped(text: str) -> None:
    """Print each line as a paragraph."""
    for line in text.splitlines():
        print(textwrap.fill(line, 110, subsequent_indent="  "))
    print()


def load_plugins(files: Sequence[Path] | None) -> None:
    """Run the user's own files, so that a model file can name their classes."""
    from restdx.models.plugins import load_module

    for file in files or ():
        load_module(str(file))


@dataclass
class Splits:
    """How the people are split."""

    cv: Annotated[str, Option(metavar="HOW", help="kfold, site (leave one out) or column:NAME.")] = "kfold"
    folds: Annotated[int, Option(metavar="N", help="The number of folds, for kfold.")] = 10
    seeds: Annotated[int | None, Option(metavar="N", help="Repeats. [default: up to 10 for auto, else 1]")] = None


@dataclass
class Machines:
    """Where the fits run."""

    jobs: Annotated[int | None, Option(metavar="N", help="Fits at a time. [default: one for each core]")] = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run the fits on this dask scheduler.")] = None


@dataclass
class Settings:
    """The models' settings."""

    context: typer.Context
    set: Annotated[list[str] | None, Option(metavar="MODEL.NAME=VALUE", help="A setting: hwstcl.tau=0.4.")] = None
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the networks train.")] = "auto"

    def by_model(self, in_use: Sequence[str], sources: Mapping[str, str] | None = None) -> dict[str, dict[str, Any]]:
        """The file's settings, overridden by those typed."""
        from restdx.models.registry import make_model

        tables = {name: dict(table) for name, table in self.context.meta.get("tables", {}).items()}
        with concerning(self.context.params.get("config")):
            for name, table in tables.items():
                make_model((sources or {}).get(name, name), **table)
        for name, table in dotted("--set", self.set, in_use).items():
            tables[name] = tables.get(name, {}) | table
        return tables

    def models(self, names: str, implied: Sequence[str] = ()) -> dict[str, "Model"]:
        """The named models, and any of the `implied` ones that has a setting."""
        from restdx.models.registry import make_model, sources_of
        from restdx.models.structure import on_device

        sources = sources_of(names)
        tables = self.by_model([*sources, *implied], sources)
        sources |= {name: name for name in implied if name in tables and name not in sources}
        models = {name: make_model(source, **tables.get(name, {})) for name, source in sources.items()}
        return (
            models if self.device == "auto" else {name: on_device(model, self.device) for name, model in models.items()}
        )


def dotted(option: str, items: Sequence[str] | None, in_use: Sequence[str]) -> dict[str, dict[str, str]]:
    """MODEL.NAME=VALUE items, by model."""
    tables: dict[str, dict[str, str]] = {}
    for key, value in pairs(option, items, "MODEL.NAME=VALUE").items():
        model, _, setting = key.partition(".")
        # A setting of one of scikit-learn's estimators may have capitals.
        model, setting = model.lower(), setting if "__" in setting else setting.lower()
        if model not in in_use or not setting:
            raise InputError(
                f"{option} {key} names no model of this run. Write MODEL.NAME=VALUE, with one of: {', '.join(in_use)}."
            )
        tables.setdefault(model, {})[setting.replace("-", "_")] = value
    return tables
