"""`load_cohort`: find the study, choose its people, read their scans, and account for everyone left out."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.atlases import Atlas, atlas_names
from restdx.cohort import Cohort, Exclusion, Provenance, TwoClasses
from restdx.cohort.building import with_scan_columns
from restdx.cohort.duplicates import without_duplicates
from restdx.cohort.filters import matches, unmatched_texts
from restdx.cohort.selections import selection, without_small_sites
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, concerning, first_few, raise_all
from restdx.features.scan import Scan
from restdx.readers.choosing import choose_files
from restdx.readers.layouts import find_study
from restdx.readers.layouts.study import SeriesFile
from restdx.readers.series.regions import read_region_table
from restdx.readers.series.scans import NotInFile, NoTR, plan_atlas, read_scans
from restdx.readers.tables.diagnoses import two_classes
from restdx.readers.tables.joining import TR, roster, with_tr
from restdx.readers.tables.people import match_ids, read_ids

FROM_SCANS = re.compile(r"\b(frames|dead_regions|tr)\b", re.IGNORECASE)


def load_cohort(
    data: str | Path,
    *,
    atlases: Sequence[str] | str = (),
    participants: str | Path | None = None,
    label: str | None = None,
    positive: str | None = None,
    where: str | None = None,
    keep: str | Path | Sequence[str] | None = None,
    select: str | None = None,
    tr: TR = None,
    regions: Mapping[str, str | Path | Atlas] | None = None,
    variant: str | None = None,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    labelled: bool | None = True,
) -> Cohort:
    """Read a cohort table, or a study's folder as it was downloaded.

    Everyone left out is in `cohort.exclusions`, copies of a scan among them.

    Args:
        data: A folder from REST-meta-MDD, DPABI, ABIDE PCP, XCP-D, HALFpipe, C-PAC or CONN, or of series files named
            after people; or a table (CSV, TSV or Excel) with a row for each person and a `series_<atlas>` column of
            paths for each atlas.
        atlases: The atlases to read, as a list or as "aal116,cc200". By default all; of more than three, AAL,
            Harvard-Oxford and Craddock. One name that no file has goes to the files that name no atlas.
        participants: A table of people, for a folder that has none or in place of its own. IDs match their files with
            or without `sub-` and leading zeros.
        label: The table's column that holds the diagnosis. By default `diagnosis`, or a usual name for it such as `dx`
            or `group`.
        positive: The patients' code in that column, or several joined by commas. Not needed for 0 and 1, nor for one
            disorder beside controls called `control`, `HC`, `healthy` or the like.
        where: Keep those who meet a condition, such as "site == 'S20' and 18 <= age <= 65". It may use `in`, `or` and
            `not`, and the columns `frames` and `dead_regions`. Use restdx's names and values (`sex == 'F'`). A missing
            value fails a comparison. No code is run.
        keep: Keep only these people: a list of IDs, or the path of a file that lists them.
        select: A named selection. "usual" keeps ages 18 to 65, mean displacement under 0.2 mm, and sites with 10 or
            more in each group; "hwstcl" keeps scans of 230 frames or more; "knowmdd" keeps site S20.
        tr: Seconds between frames, overriding the study's own: a number for everyone, or by site as a mapping, as
            "S1=2,S2=2.5", or as the path of a table of site and tr. Needed where the study does not give it.
        regions: For each atlas of your own, by name, an `Atlas` or the path of a table with a row for each column:
            `name`, and optionally `label`, `x`, `y`, `z` (MNI, mm), `network` and `dmn_core`.
        variant: Which of several preprocessings to read, by its name or a part of it; they are never mixed. "ses-NAME"
            reads one session, where by default a person's sessions are joined. Join both by a comma.
        group: A column whose equal values, such as a family, stay on one side of every split.
        confounds: Further columns that a result must add to.
        labelled: True requires patients and controls. False is for people who are only to be scored: no diagnosis is
            needed or kept, and copies stay. None keeps diagnoses if there are two classes.

    Raises:
        InputError: If the study cannot be read as asked. Problems with files are listed together, each with its fix.
    """
    data, table = Path(data), Path(participants) if participants else None
    names = atlas_names(atlases or ())
    given = {
        name.lower(): source if isinstance(source, Atlas) else read_region_table(name.lower(), Path(source))
        for name, source in (regions or {}).items()
    }
    chosen = selection(select) if select else None
    conditions = list(chosen.conditions) if chosen else []
    if where:
        conditions.append(where)

    study = find_study(data, table, None if table else label, [*names, *given])
    table = table or study.table
    unnamed = list(given) if not names and {file.atlas for file in study.files} == {""} else []
    files, notes = choose_files(study, names or unnamed, variant)
    people, exclusions = roster(study, files, table, label)
    everyone = people = with_tr(people, tr)
    simulated = "simulated" in people and people["simulated"].astype(str).str.lower().isin(["yes", "true", "1.0"]).any()

    def leave_out(more: Sequence[Exclusion]) -> pd.DataFrame:
        exclusions.extend(more)
        return people[~people["participant_id"].isin([each.participant_id for each in more])]

    if chosen and (absent := [name for name in chosen.columns if name not in people]):
        raise InputError(f"--select {select} needs {first_few(absent)}, and {data} has none. Add it, or use --where.")
    people = leave_out(_without_files(people, files))
    if keep is not None:
        people = leave_out(_not_kept(people, keep, notes))
    # Conditions on the table come first, so that files that are not wanted are never read.
    for condition in conditions:
        if not FROM_SCANS.search(condition):
            failing = people["participant_id"][~matches(people, condition)]
            people = leave_out([Exclusion(person, f"does not meet {condition}") for person in failing])
    people = leave_out(study.exclude(people))
    _require_people(len(people), data, exclusions)
    classes = ("control", "patient")
    if labelled is False or (labelled is None and "diagnosis" not in people):
        people = people.drop(columns="diagnosis", errors="ignore")
    elif "diagnosis" not in people:
        fix = f"{table} has no diagnosis column; name it with --label" if table else "give them with --participants"
        raise InputError(f"{data}: the diagnoses are missing: {fix}.")
    else:
        try:
            with concerning(table or data):
                people, classes, undiagnosed = two_classes(people, positive)
            exclusions += undiagnosed
        except InputError as error:
            if labelled or positive:
                raise
            notes.append(f"The diagnoses were not used. {error}")
            people = people.drop(columns="diagnosis")

    stores, people, lacking = _read(people, files, given)
    provenance = Provenance(
        name=(data if data.is_dir() or data.stem != "cohort" else data.parent).resolve().stem,
        simulated=bool(simulated),
        exclusions=(*exclusions, *lacking),
        notes=(*study.notes, *notes),
        layout=study.layout,
        low_pass=study.low_pass,
    )
    cohort = Cohort(
        people.drop(columns="simulated", errors="ignore"),
        stores,
        np.arange(len(people)),
        TwoClasses(classes),
        provenance,
    )
    for condition in conditions:
        if FROM_SCANS.search(condition):
            cohort = cohort.where(condition)
    if cohort.labelled and len(cohort):
        cohort = without_duplicates(cohort)
        if chosen:
            cohort = without_small_sites(cohort, chosen.smallest_group)
    _require_people(len(cohort), data, cohort.provenance.exclusions)
    if where and (texts := unmatched_texts(everyone, where)):
        slip = f"--where names {first_few(map(repr, texts))}, which nobody has. Check the spelling."
        cohort = cohort.noting(notes=(*cohort.provenance.notes, slip))
    return cohort.with_roles(group, confounds)


def _require_people(count: int, data: Path, exclusions: Sequence[Exclusion]) -> None:
    if not count:
        reasons = pd.Series([each.reason for each in exclusions]).value_counts()
        raise InputError(
            f"{data}: nobody is left ({first_few(f'{n} {why}' for why, n in reasons.items())}). Loosen the selection."
        )


def _without_files(people: pd.DataFrame, files: Sequence[SeriesFile]) -> list[Exclusion]:
    have = {(file.person, file.atlas) for file in files}
    atlases = list(dict.fromkeys(file.atlas for file in files))
    lacking = {person: [a for a in atlases if (person, a) not in have] for person in people["participant_id"]}
    return [Exclusion(person, "no series file", ", ".join(names)) for person, names in lacking.items() if names]


def _not_kept(people: pd.DataFrame, keep: str | Path | Sequence[str], notes: list[str]) -> list[Exclusion]:
    wanted = read_ids(Path(keep)) if isinstance(keep, str | Path) else list(keep)
    found = match_ids(wanted, people["participant_id"])
    if strangers := [person for person in wanted if person not in found]:
        notes.append(f"IDs to keep that have no series: {first_few(strangers, 10)}.")
    kept = set(found.values())
    return [Exclusion(person, "not in the list to keep") for person in people["participant_id"] if person not in kept]


def _read(
    people: pd.DataFrame, files: Sequence[SeriesFile], given: Mapping[str, Atlas]
) -> tuple[dict[str, ScanStore], pd.DataFrame, list[Exclusion]]:
    """The scans, the people who have them all, and those whose files stop short of an atlas."""
    stated = dict(zip(people["participant_id"], people["tr"], strict=True))
    files = [
        file if np.isnan(stated[file.person]) else replace(file, tr=float(stated[file.person]))
        for file in files
        if file.person in stated
    ]
    plans = {
        name: plan_atlas(name, [file for file in files if file.atlas == name], given.get(name))
        for name in dict.fromkeys(file.atlas for file in files)
    }
    runs: dict[tuple[str, str], list[Scan]] = defaultdict(list)
    problems, lacking, without_tr = [], {}, []
    for file, result in read_scans(files, plans):
        if isinstance(result, NotInFile):
            lacking[file.person] = Exclusion(file.person, "no series in an atlas", file.atlas)
        elif isinstance(result, NoTR):
            without_tr.append(file.person)
        elif isinstance(result, InputError):
            problems.append(str(result) if file.person in file.path.name else f"{file.person}, {result}")
        else:
            runs[file.person, file.atlas] += result
    if without_tr:
        problems.append(f"No TR for {first_few(dict.fromkeys(without_tr))}. Add a tr column in seconds, or give --tr.")
    raise_all(problems)
    people = people[~people["participant_id"].isin(list(lacking))].reset_index(drop=True)
    stores = {
        plan.atlas.name: ScanStore(plan.atlas, [Scan.join(runs[person, name]) for person in people["participant_id"]])
        for name, plan in plans.items()
    }
    return stores, with_scan_columns(people.dropna(axis=1, how="all"), stores), list(lacking.values())
