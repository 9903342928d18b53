"""The commands by which sites work together."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from restdx.cli.options import (
    SIMULATED_NOTICE,
    CohortOptions,
    Data,
    Diagnosed,
    ModelFile,
    OutFolder,
    Plugins,
    TargetColumn,
    load_plugins,
    print_wrapped,
)

Name = Annotated[str | None, Option("--name", metavar="NAME", help="What to call this site. [default: DATA's name]")]
STILL_SHOWN = "Someone who holds a person's scan may tell from it that they took part, and their group."


def validate(
    file: ModelFile,
    data: Data,
    out: OutFolder,
    people: Diagnosed,
    site: Annotated[str | None, Option(metavar="NAME", help="Where they were scanned: a name, or 'training'.")] = None,
    summary: Annotated[Path | None, Option(metavar="FILE", help="Also write a summary, for `restdx combine`.")] = None,
    name: Name = None,
    plugins: Plugins = None,
) -> None:
    """Measure a trained model on your own labelled people, with nothing refitted."""
    from restdx.deployment.trained import load_model
    from restdx.report.exhibits import with_intervals
    from restdx.workflows.new_people import at_site
    from restdx.workflows.share import require_room_for_summary, share
    from restdx.workflows.validate import validate

    if summary:
        require_room_for_summary(summary)
    load_plugins(plugins)
    model = load_model(file)
    result = validate(model, at_site(people.for_model(model, data), site), out=out)
    print_wrapped(str(result))
    if result.cohort.provenance.simulated:
        print(SIMULATED_NOTICE)
    print(with_intervals(result.metrics).to_string(index=False), f"\nReport: {out / 'report.html'}", sep="\n")
    if summary:
        share(result, name=name, out=summary)
        _show_summary(summary)


def share(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The summary to write, such as site.summary.")],
    study: CohortOptions,
    name: Name = None,
    target: TargetColumn = None,
    window: Annotated[int, Option(metavar="FRAMES", help="The model's window; the same at every site.")] = 60,
) -> None:
    """Sum up your people in one small file, for a joint model and a meta-analysis."""
    from restdx.workflows.share import require_room_for_summary, share

    require_room_for_summary(out)
    share(study.load(data, target), name=name, window=window, out=out)
    _show_summary(out)


def _show_summary(path: Path) -> None:
    from restdx.workflows.share import page_of

    print(f"Summary: {path} ({path.stat().st_size / 1e3:,.0f} kB)\n{STILL_SHOWN}")
    print(f"Before you send it, show your data steward {page_of(path)}")


def combine(
    summaries: Annotated[list[Path], Argument(metavar="SUMMARY...", help="From `restdx share` or `restdx validate`.")],
    out: OutFolder,
    plugins: Plugins = None,
) -> None:
    """Make a joint model and a meta-analysis from the sites' summaries, and pool its validations."""
    from restdx.execution.folder import MODEL_FILE
    from restdx.workflows.combine import combine

    load_plugins(plugins)
    result = combine(summaries, out=out)
    print_wrapped(f"The model: {result.verdict}")
    if result.meta_analysis:
        print_wrapped(f"The connections: {result.meta_analysis.conclusion}")
    if result.simulated:
        print(SIMULATED_NOTICE)
    print(f"Report: {out / 'report.html'}" + (f"\nModel: {out / MODEL_FILE}" if result.model else ""))
