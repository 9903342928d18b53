"""The commands that make, get and check data."""

import shlex
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from restdx.cli.options import CohortOptions, Data, OutFolder, announced, with_groups
from restdx.cli.strict import StrictCommand
from restdx.errors import InputError

if TYPE_CHECKING:
    from restdx.cohort import Cohort

PAPERS_ATLASES = "aal116,ho112,cc200"
fetch = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Download public data, once.")
Atlases = Annotated[str, Option(metavar="A,B", help="The atlases.")]
Mirror = Annotated[str | None, Option(metavar="URL", envvar="RESTDX_MIRROR", help="Download from here instead.")]


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    people: Annotated[int, Option(metavar="N", help="Half of them are patients.")] = 120,
    sites: Annotated[int, Option(metavar="N", help="Sites differ in TR, length and connectivity.")] = 3,
    effect: Annotated[float, Option(metavar="SIZE", help="The planted effect; 0 is a null cohort.")] = 1.0,
    site_bias: Annotated[float, Option(metavar="0..1", help="How far site predicts diagnosis.")] = 0.0,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same cohort.")] = 0,
    atlas: Atlases = PAPERS_ATLASES,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="Several diagnoses, by name or as their number, such as 3.")
    ] = None,
    trial: Annotated[bool, Option("--trial", help="A drug against placebo, with two scans and three ratings.")] = False,
) -> None:
    """Write a simulated cohort with a planted effect."""
    from restdx.files import require_unused
    from restdx.simulator import simulate, write_cohort
    from restdx.trials import simulate_trial, write_trial

    require_unused(folder)
    if trial:
        if classes or site_bias:
            raise InputError(
                "A trial has two arms, which are balanced at every site. Leave out --classes and --site-bias."
            )
        visits = simulate_trial(people, sites=sites, effect=effect, seed=seed, atlases=atlas)
        print(f"Wrote a trial of {people} simulated people: {write_trial(*visits, folder)}")
        return
    cohort = simulate(
        people, sites=sites, effect=effect, seed=seed, atlases=atlas, site_bias=site_bias, classes=classes
    )
    print(f"Wrote {people} simulated people: {write_cohort(cohort, folder)}")


def inspect(
    data: Data,
    study: CohortOptions,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write a page here.")] = None,
) -> None:
    """List what a study holds, and what is wrong with it."""
    from restdx.files import require_unused
    from restdx.quality.inspection import inspect

    if out:
        require_unused(out)
    inspection = inspect(study.read(data, labelled=None))
    print(inspection.as_text())
    without_poor = ""
    if out:
        from restdx.report.inspection import KEEP, write_inspection

        # The IDs of pooled studies are not those of their files, which --keep takes.
        if 0 < len(inspection.worst) < len(inspection.cohort) and inspection.cohort.labelled and len(data) == 1:
            kept = [str(data[0]), *replace(study, keep=out / KEEP).as_typed()]
            sound = inspection.cohort[
                ~inspection.cohort.people["participant_id"].isin(inspection.worst["participant_id"]).to_numpy()
            ]
            without_poor = f"restdx {shlex.join(_next_commands(sound, kept)[0])}"
        print(f"\nReport: {write_inspection(inspection, out, without_poor)}")
    print("\nNext")
    for command in _next_commands(inspection.cohort, [*map(str, data), *study.as_typed()]):
        print(f"  restdx {shlex.join(command)}")
    if without_poor:
        print(f"Or without the poor scans\n  {without_poor}")


def _next_commands(cohort: "Cohort", read: list[str]) -> list[list[str]]:
    """With the options that read this study, and folders that are not yet taken."""
    if not cohort.labelled:
        return [["inspect", *read, "--participants", "TABLE_WITH_DIAGNOSES", "--label", "ITS_COLUMN"]]
    fewest = int(cohort.target.counts(cohort.labels).min())
    run = next(name for number in count(1) if not Path(name := f"run-{number}").exists())
    model = next(name for number in count(1) if not Path(name := f"model-{number}.restdx").exists())
    return [
        ["evaluate", *read, *(["--folds", str(max(2, fewest))] if fewest < 10 else []), "--out", run],
        ["train", *read, "--from-run", run, "--out", model],
    ]


def export(
    data: Data,
    out: OutFolder,
    study: CohortOptions,
    density: Annotated[float, Option(metavar="SHARE", help="The strongest connections, which make a graph.")] = 0.1,
) -> None:
    """Write connectivity, means of networks and graph measures as tables, for R and the like."""
    from restdx.files import require_unused
    from restdx.workflows.export import export

    require_unused(out)
    if study.measures:
        raise InputError("export writes measures of the scans alone. Leave out --measures.")
    export(announced(study.read(data, labelled=None)), density=density, out=out)
    print(f"Tables: {out}. {out / 'README.txt'} says what each holds.")


def extract(
    images: Annotated[list[Path], Argument(metavar="BOLD...", help="Preprocessed 4D images in MNI space, or folders.")],
    out: OutFolder,
    atlas: Atlases = PAPERS_ATLASES,
    tr: Annotated[float | None, Option(metavar="SECONDS", help="[default: the sidecar's, else the header's]")] = None,
    confounds: Annotated[bool, Option(help="Regress out fMRIPrep's confounds.")] = True,
    band_pass: Annotated[bool, Option(help="Filter to 0.01-0.1 Hz.")] = True,
    atlas_dir: Annotated[Path | None, Option(metavar="DIR", help="A folder that holds the atlases' volumes.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Images at a time. [default: one for each core]")] = None,
    variant: Annotated[
        str | None, Option(metavar="KEY-VALUE", help="Only images with these parts in their names, such as acq-645.")
    ] = None,
) -> None:
    """Turn preprocessed images into region series, and a cohort table."""
    from restdx.readers.images.extraction import Cleaning
    from restdx.workflows.extract import extract

    table = extract(images, out, atlas, Cleaning(tr, confounds, band_pass), atlas_dir, jobs, variant)
    print(f"Cohort table: {table}\nNext: restdx inspect {out} --participants YOUR_TABLE")


@fetch.command(cls=StrictCommand)
@with_groups
def atlas(
    names: Annotated[list[str] | None, Argument(metavar="[ATLAS]...", help="[default: aal116 ho112 cc200]")] = None,
    mirror: Mirror = None,
) -> None:
    """Download the volumes that `extract` needs."""
    from restdx.atlases import atlas_names
    from restdx.readers.downloads import atlas_volumes

    for name in atlas_names(",".join(names or [PAPERS_ATLASES])):
        print(name, *atlas_volumes(name, mirror=mirror))


@fetch.command(cls=StrictCommand)
@with_groups
def abide(
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: in the cache]")] = None,
    atlas: Atlases = "aal116,ho111,cc200",
    people: Annotated[int | None, Option(metavar="N", min=1, help="Only the first N people.")] = None,
    mirror: Mirror = None,
) -> None:
    """Download ABIDE I's region series (autism; non-commercial use)."""
    from restdx.readers.downloads import fetch_abide

    print(fetch_abide(out, atlas, people, mirror))
