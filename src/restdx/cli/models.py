"""The commands that make and use a model file."""

import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from restdx.cli.options import (
    CohortOptions,
    Data,
    Diagnosed,
    Machines,
    ModelFile,
    OutFolder,
    People,
    Plugins,
    Settings,
    Splits,
    TargetColumn,
    announced,
    load_plugins,
    pairs,
)
from restdx.errors import InputError
from restdx.models import DEFAULT_MODEL
from restdx.words import number

if TYPE_CHECKING:
    from restdx.deployment.trained import TrainedModel


def _show(model: "TrainedModel") -> None:
    reasons = [] if model.verdict.finding == "supported" else model.verdict.reasons
    print(("\n" if model.verdict.pairs else " ").join([model.describe(), *reasons]))


def models(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Explain this model's settings.")] = None,
) -> None:
    """List the models, with their settings and defaults."""
    from restdx.models.catalogue import listing
    from restdx.models.registry import MODELS, announced_models

    for each in [name] if name else [*MODELS, *announced_models()]:
        found = listing(each)
        lines = [f"{setting.name}={setting.default}" for setting in found.settings]
        if name:
            lines = [f"{line}: {setting.meaning}" for line, setting in zip(lines, found.settings, strict=True)]
        print(f"{each} ({found.basis})")
        for line in [found.summary, *(lines if name else [" ".join(lines)])]:
            print(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False))
        print()
    print("Change one with --set MODEL.NAME=VALUE." + ("" if name else " `restdx models NAME` explains them."))


def train(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    splits: Splits,
    settings: Settings,
    study: CohortOptions,
    machines: Machines,
    model: Annotated[str, Option(metavar="NAME", help="A model's name, or FILE.py:CLASS.")] = DEFAULT_MODEL,
    from_run: Annotated[Path | None, Option(metavar="DIR", help="Take the performance from this evaluation.")] = None,
    target: TargetColumn = None,
    specificity: Annotated[
        float | None, Option(metavar="SHARE", help="Set the threshold for this, such as 0.9.")
    ] = None,
    allow_confounded: Annotated[bool, Option("--allow-confounded", help="Train even if it is confounded.")] = False,
) -> None:
    """Fit one model on everyone, and save it with its cross-validated performance."""
    from restdx.deployment.codec import require_savable
    from restdx.files import require_new_file
    from restdx.workflows.train import train

    require_new_file(out)
    models = settings.models(model)
    if len(models) != 1:
        raise InputError("A model file holds one model. Give one name as --model.")
    require_savable(*models.values())
    trained = train(
        models,
        study.load(data, target),
        from_run=from_run,
        specificity=specificity,
        allow_confounded=allow_confounded,
        **vars(splits),
        **vars(machines),
    )
    trained.save(out)
    _show(trained)
    print(f"Model: {out}")


def predict(
    file: ModelFile,
    data: Annotated[list[Path], Argument(metavar="DATA...", help="A cohort, or one person's series files or image.")],
    out: Annotated[Path, Option(metavar="CSV", help="The table to write.")],
    people: People,
    report: Annotated[Path | None, Option(metavar="DIR", help="Also write a page for each person.")] = None,
    covariate: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="For one person: age=34, or participant_id=A1.")
    ] = None,
    prevalence: Annotated[float | None, Option(metavar="SHARE", help="Of patients, among those scored.")] = None,
    site: Annotated[str | None, Option(metavar="NAME", help="Where they were scanned: a name, or 'training'.")] = None,
    plugins: Plugins = None,
) -> None:
    """Score new people. No diagnosis is needed."""
    from restdx.deployment.trained import load_model
    from restdx.files import require_new_file, require_unused
    from restdx.workflows.new_people import are_studies, at_site, read_person
    from restdx.workflows.predict import predict

    require_new_file(out)
    if report:
        require_unused(report)
    load_plugins(plugins)
    model = load_model(file) if prevalence is None else load_model(file).at_prevalence(prevalence)
    if not are_studies(model, data, people.participants):
        cohort = announced(read_person(model, data, pairs("--covariate", covariate, "NAME=VALUE"), **people.keywords()))
    elif covariate:
        raise InputError("--covariate is for one person's files. For a cohort, put the columns in its table.")
    else:
        cohort = people.for_model(model, data, labelled=False)
    scored = predict(model, at_site(cohort, site))
    scored.write(out, report, file.stem)
    _show(model)
    print(*scored.summary(), sep="\n")
    print(f"For research, not for diagnosis.\nPredictions: {out}" + (f"\nPages: {report}" if report else ""))


def adapt(
    file: ModelFile,
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The new model file to write.")],
    people: Diagnosed,
    plugins: Plugins = None,
) -> None:
    """Move a model's scores and norms to your scanner, from its controls or from unlabelled scans."""
    from restdx.deployment.trained import load_model
    from restdx.files import require_new_file
    from restdx.workflows.adapt import adapt

    require_new_file(out)
    load_plugins(plugins)
    model = load_model(file)
    adapted = adapt(model, people.for_model(model, data))
    adapted.save(out)
    _show(adapted)
    assert adapted.adaptation
    shifts = ", ".join(
        f"{contrast.score(adapted.adaptation.shift):+.3f} {contrast.name}".strip()
        for contrast in model.target.contrasts
    )
    print(f"Every score moves by {shifts}: {adapted.adaptation.caution}.\nModel: {out}")


def explain(
    file: ModelFile,
    data: Data,
    out: OutFolder,
    people: Diagnosed,
    machines: Machines,
    folds: Annotated[int, Option(metavar="N", help="Refits that show how stable a finding is; 0 for none.")] = 5,
    regions: Annotated[list[str] | None, Option(metavar="ATLAS=FILE", help="Names and places to show.")] = None,
    plugins: Plugins = None,
) -> None:
    """Show the connections and regions that drive a model."""
    from restdx.deployment.trained import load_model
    from restdx.workflows.explain import explain

    load_plugins(plugins)
    model = load_model(file)
    tables = pairs("--regions", regions, "ATLAS=FILE")
    explanations = explain(model, people.for_model(model, data), folds=folds, regions=tables, out=out, **vars(machines))
    _show(model)
    for found in explanations.values():
        print(f"\n{found.title}\n{found.connections.head(5).to_string(index=False, float_format=number)}")
    print(f"\nReport: {out / 'report.html'}")


def serve(
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="Model files from `restdx train`.")] = None,
    demo: Annotated[bool, Option("--demo", help="Train on simulated data, and offer a sample person.")] = False,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any that is free.")] = 8000,
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="RESTDX_TOKEN", help="A secret that clients give.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Start the web app."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise InputError("The web app is an extra. In restdx's source folder, run: pip install '.[web]'.")
    from restdx.web.server import serve

    load_plugins(plugins)
    serve(files or [], demo, host, port, token)
