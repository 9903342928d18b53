"""`load_cohort`: find the study, choose its people, read their scans, and account for everyone left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas, atlas_names
from restdx.cache import open_cache
from restdx.cohort import Cohort, Exclusion, Provenance, Roles
from restdx.cohort.filters import columns_in, matches, unmatched_texts
from restdx.cohort.outcomes import SCANNED_AT
from restdx.cohort.provenance import NO_SESSION, Cause
from restdx.cohort.roles import acquisition_columns, is_site_like, site_column
from restdx.cohort.sessions import JOIN, by_name, named
from restdx.errors import InputError, concerning, first_few, unknown
from restdx.quality.duplicates import without_duplicates
from restdx.readers import account
from restdx.readers.additions import Additions
from restdx.readers.assembling import assemble, with_stated_trs
from restdx.readers.choosing import choose_files, choose_sessions
from restdx.readers.layouts import find_study
from restdx.readers.layouts.study import UNNAMED, SeriesFile
from restdx.readers.options import Hints, MatrixValues
from restdx.readers.selections import Selection, selection, without_small_sites
from restdx.readers.series.regions import read_region_table
from restdx.readers.tables.diagnoses import several_classes, two_classes
from restdx.readers.tables.ids import match_ids, read_ids
from restdx.readers.tables.joining import TR, roster, with_tr
from restdx.readers.tables.measures import with_measures_from
from restdx.targets import Target, TwoClasses

FROM_SCANS = {"frames", "dead_regions", "tr"}


def load_cohort(
    data: str | Path,
    *,
    atlases: Sequence[str] | str = (),
    add_atlases: Sequence[str] | str = (),
    participants: str | Path | None = None,
    label: str | None = None,
    columns: Mapping[str, str] | None = None,
    positive: str | None = None,
    classes: Sequence[str] | str | None = None,
    where: str | None = None,
    keep: str | Path | Sequence[str] | None = None,
    select: str | None = None,
    tr: TR = None,
    regions: Mapping[str, str | Path | Atlas] | None = None,
    variant: str | None = None,
    session: str | None = None,
    rows: Literal["frames", "regions"] | None = None,
    values: MatrixValues | None = None,
    usual_values: MatrixValues | None = None,
    usual_tr: float | None = None,
    measures: str | Path | None = None,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    baseline: str | None = None,
    labelled: bool | None = True,
    skip_unreadable: bool = False,
    cache: bool | str | Path = True,
) -> Cohort:
    """Read a cohort table, or a study's folder as it was downloaded.

    Everyone left out is in `cohort.exclusions`, copies of a scan among them. `cohort.provenance.account` says what
    became of every file and column, and what was inferred.

    Args:
        data: A folder from REST-meta-MDD, DPABI, ABIDE PCP, XCP-D, HALFpipe, C-PAC or CONN, or of series files named
            after people; or a table (CSV, TSV or Excel) with a row for each person and a `series_<atlas>` or
            `matrix_<atlas>` column of paths for each atlas; or a folder or stack of connectivity matrices.
        atlases: The atlases to read, as a list or as "aal116,cc200". By default all; of more than three, AAL,
            Harvard-Oxford and Craddock. One name that no file has goes to the files that name no atlas.
        add_atlases: Atlases to derive from one that the study has, by the regions' places: "ho112", or "ho112=cc200"
            to name the source.
        participants: A table of people, for a folder that has none or in place of its own. IDs match their files with
            or without `sub-` and leading zeros.
        label: The table's column that holds the diagnosis. By default `diagnosis`, or a usual name for it such as `dx`
            or `group`.
        columns: For any of restdx's columns, the heading that holds it: {"age": "Current Age"}.
        positive: The patients' code in that column, or several joined by commas. Not needed for 0 and 1, nor for one
            disorder beside controls called `control`, `HC`, `healthy` or the like.
        classes: Tell several diagnoses apart, in place of patients from controls: "all", or some of them as a list or
            as "MDD,BD,HC". Anyone with another diagnosis is left out.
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
        variant: Which of several preprocessings to read, by its name or a part of it; they are never mixed.
        session: Which of a person's several sessions to read: its name, "first" or "last"; or "join" for all as one.
        rows: What the rows of a series file are, "frames" or "regions", where the files do not show it.
        values: What a file of matrices holds, where it does not show that: "correlations", "fisher-z" or
            "covariances".
        usual_values: What it is taken to hold where nothing shows that; by default, correlations.
        usual_tr: The TR of those for whom neither the table nor the files give one.
        measures: A table of numbers for each person, such as FreeSurfer's, to use beside the scans.
        group: A column whose equal values, such as a family, stay on one side of every split.
        confounds: Further columns that a result must add to.
        baseline: The column of a first symptom score, where the target is an outcome. A result must add to it, and to
            age, sex and site.
        labelled: True requires patients and controls. False is for people who are only to be scored: no diagnosis is
            needed or kept, and copies stay. None keeps diagnoses if there are two classes.
        skip_unreadable: Leave out anyone whose file cannot be read, in place of raising an error.
        cache: Keep the parsed scans and their features for later calls: in `.restdx-cache` in the working folder, or
            in the folder that you name. False keeps nothing.

    Returns:
        The people who are left, with their scans.

    Example:
        >>> cohort = restdx.load_cohort("study/", where="age >= 18")  # doctest: +SKIP

    Raises:
        InputError: If the study cannot be read as asked. Problems with files are listed together, each with its fix.
    """
    data, table = Path(data), Path(participants) if participants else None
    variant, session = _without_session(variant, session)
    hints = replace(
        _hints(label, columns or {}, rows),
        session=session,
        values=values,
        usual_values=usual_values,
        usual_tr=usual_tr,
        where=where,
        skip_unreadable=skip_unreadable,
    )
    names = atlas_names(atlases or ())
    if values not in (None, *get_args(MatrixValues)):
        raise unknown("--values", str(values), get_args(MatrixValues))
    chosen = selection(select) if select else Selection(())
    conditions = [*chosen.conditions, where] if where else list(chosen.conditions)
    with account.keeping() as ledger:
        given = _own_atlases(regions or {})
        added = Additions.of(add_atlases, names, given)
        study = find_study(data, table, hints, [*added.to_read, *given], Path(measures) if measures else None)
        added = added.lacking_in({file.atlas for file in study.files})
        names = added.to_read
        table = table or study.table
        are_unnamed = not names and {file.atlas for file in study.files} == {UNNAMED}
        unnamed = [name for name in given if are_unnamed and name not in added.sources]
        files = choose_files(study, names or unnamed, variant, given)
        given |= {UNNAMED: study.atlas} if study.atlas else {}
        people, exclusions = roster(study, files, table, hints)
        found = _Found(with_tr(people, tr), exclusions, data)
        everyone = found.people
        # Whoever had a file of any kind is accounted for, also in an atlas or preprocessing that is not read.
        found.add_unread({file.person for file in study.files})
        found.require_files(files, "no series file", "no scan")
        if keep is not None:
            found.keep(keep)
        # Each condition is met as early as it can be, so that files that are not wanted are never read.
        uses = {each: set(columns_in(each, ledger.headings)) for each in conditions}
        later = [each for each in conditions if FROM_SCANS & uses[each]]
        of_motion = [each for each in conditions if "mean_fd" in uses[each] and each not in later]
        found.require_columns(select, [name for name in chosen.columns if name != "mean_fd"])
        found.meet([each for each in conditions if each not in later + of_motion], ledger.headings)
        found.leave_out(study.exclude(found.people))
        wanted = choose_sessions(found.their(files), session)
        found.require_files(wanted, NO_SESSION)
        # Outcomes at a later visit, at which nobody was scanned, may be asked for by name.
        chose_a_visit = any("session" in columns for columns in uses.values())
        if session and session.lower() != JOIN and table and not chose_a_visit:
            found.require_own_rows(wanted, table)
        found.add_sessions(wanted)
        wanted = study.with_companions(with_stated_trs(found.their(wanted), found.people))
        found.add_motion(study.motion(wanted))
        found.require_columns(select, chosen.columns)
        found.meet(of_motion, ledger.headings)
        target = _diagnosed(found, labelled, positive, classes, table)
        stores, people, lacking, held = assemble(
            found.people, found.their(wanted), given, replace(hints, cache=open_cache(cache))
        )
        _account_for_the_site(people)
        if where and (texts := unmatched_texts(everyone, where)):
            account.warn(f"--where names {first_few(map(repr, texts))}, which nobody has. Check the spelling.")
    provenance = Provenance(
        name=(data if data.is_dir() or data.stem != "cohort" else data.parent).resolve().stem,
        simulated=bool(
            everyone.filter(["simulated"])
            .astype(str)
            .isin(["yes", "Yes", "true", "True", "TRUE", "1.0"])
            .any(axis=None)
        ),
        exclusions=(*found.exclusions, *lacking),
        notes=tuple(ledger.warnings),
        layout=study.layout,
        low_pass=study.low_pass,
        matrix_values=held,
        conditions=tuple(conditions),
        account=ledger.account(data if data.is_dir() else data.parent),
    )
    people = people.drop(columns="simulated", errors="ignore")
    cohort = Cohort(people, stores, np.arange(len(people)), target, provenance, Roles(headings=ledger.headings))
    for condition in later:
        cohort = cohort.where(condition)
    if cohort.labelled and len(cohort):
        cohort = without_small_sites(without_duplicates(cohort), chosen.smallest_group)
    _require_people(len(cohort), data, cohort.provenance.exclusions)
    cohort = added.applied_to(cohort.with_baseline(baseline) if baseline else cohort)
    return (add_measures(cohort, measures) if measures else cohort).with_roles(group, confounds)


def _account_for_the_site(people: pd.DataFrame) -> None:
    if (site := site_column(people)) != "site":
        account.decided(
            f"The column {site} is the site", "it names a place, and no column is called site", "--column site=HEADING"
        )
    for name in sorted({*filter(is_site_like, people.columns)} - {*acquisition_columns(people), "site"}):
        account.decided(f"The column {name} is no site or confound", "nearly everyone has a value of their own in it")


def add_measures(cohort: Cohort, path: str | Path) -> Cohort:
    """The cohort with a table of measures, which is added to its account."""
    with account.keeping() as ledger:
        cohort = with_measures_from(cohort, Path(path))
    before = cohort.provenance
    return cohort.noting(
        account=before.account + ledger.account(Path(path).parent), notes=(*before.notes, *ledger.warnings)
    )


class _Found:
    """Everyone who was found. People leave `people` only by entering `exclusions`."""

    def __init__(self, people: pd.DataFrame, exclusions: list[Exclusion], data: Path) -> None:
        self.people, self.exclusions, self.data = people, exclusions, data

    def leave_out(self, more: Sequence[Exclusion]) -> None:
        self.exclusions += more
        self.people = self.people[~self.people["participant_id"].isin([each.participant_id for each in more])]
        _require_people(len(self.people), self.data, self.exclusions)

    def leave_out_where(self, who: Array | pd.Series, reason: str) -> None:
        self.leave_out([Exclusion(person, reason) for person in self.people["participant_id"][who]])

    def meet(self, conditions: Sequence[str], headings: Mapping[str, str]) -> None:
        for condition in conditions:
            self.leave_out_where(~matches(self.people, condition, headings), f"does not meet {condition}")

    def require_columns(self, select: str | None, names: Sequence[str]) -> None:
        if absent := [name for name in names if name not in self.people]:
            raise InputError(
                f"--select {select} needs {first_few(absent)}, and {self.data} has none. Add it, or use --where."
            )

    def require_own_rows(self, files: Sequence[SeriesFile], table: Path) -> None:
        """A score from before a treatment must not go with a scan from after it."""
        if "session" not in self.people:
            return
        listed = self.people.set_index("participant_id")["session"].dropna().astype(str)
        if wrong := sorted({
            f"{file.person} ({listed[file.person]}, scanned at {file.session})"
            for file in files
            if file.session and file.person in listed and not named([file.session], listed[file.person])
        }):  # fmt: skip
            raise InputError(
                f"{table}: the row of {first_few(wrong, 3)} is of another session than the scan. Name one session that "
                "both have with --session, or keep only the scanned session's rows, under that session's name. For "
                f"outcomes at a visit without a scan, choose it, as in --where \"session == '{listed.iloc[0]}'\"."
            )

    def add_sessions(self, files: Sequence[SeriesFile]) -> None:
        """Of sessions that are joined, the last."""
        sessions = {
            file.person: file.session for file in sorted(files, key=lambda file: by_name(file.session)) if file.session
        }
        if sessions:
            self.people = self.people.assign(**{SCANNED_AT: self.people["participant_id"].map(sessions)})

    def add_motion(self, means: pd.Series) -> None:
        """The table's own figures come first."""
        measured = self.people["participant_id"].map(means)
        if measured.notna().any():
            self.people = self.people.assign(mean_fd=self.people.get("mean_fd", measured).fillna(measured))

    def add_unread(self, with_files: set[str]) -> None:
        known = {*self.people["participant_id"], *(each.participant_id for each in self.exclusions)}
        self.exclusions += [
            Exclusion(person, "no series file", cause="no scan") for person in sorted(with_files - known)
        ]

    def require_files(self, files: Sequence[SeriesFile], reason: str, cause: Cause = "other") -> None:
        have, atlases = {(file.person, file.atlas) for file in files}, dict.fromkeys(file.atlas for file in files)
        lacking = {person: [a for a in atlases if (person, a) not in have] for person in self.people["participant_id"]}
        self.leave_out(
            [Exclusion(person, reason, ", ".join(names), cause) for person, names in lacking.items() if names]
        )

    def keep(self, keep: str | Path | Sequence[str]) -> None:
        wanted = read_ids(Path(keep)) if isinstance(keep, str | Path) else list(keep)
        matched = match_ids(wanted, self.people["participant_id"])
        if strangers := [person for person in wanted if person not in matched]:
            account.warn(f"IDs to keep that have no series: {first_few(strangers, 10)}.")
        self.leave_out_where(~self.people["participant_id"].isin(list(matched.values())), "not in the list to keep")

    def their(self, files: Sequence[SeriesFile]) -> list[SeriesFile]:
        """The files of those who are still in."""
        ids = set(self.people["participant_id"])
        for file in files:
            if file.person not in ids:
                account.passed_over("file", file.path, "its person is left out")
        return [file for file in files if file.person in ids]


def _hints(label: str | None, columns: Mapping[str, str], rows: Literal["frames", "regions"] | None) -> Hints:
    roles = {role.strip().lower(): heading for role, heading in columns.items()}
    if label and roles.get("diagnosis", label) != label:
        raise InputError("--label and --column diagnosis name two columns. Give one of them.")
    if rows not in (None, "frames", "regions"):
        raise unknown("--rows", str(rows), ("frames", "regions"))
    return Hints(roles.pop("diagnosis", label), roles, rows)


def _without_session(variant: str | None, session: str | None) -> tuple[str | None, str | None]:
    """A session may also be given among the parts of `variant`, as ses-NAME."""
    parts = (variant or "").split(",")
    sessions = [part for part in parts if part.startswith("ses-")]
    return ",".join(part for part in parts if part not in sessions) or None, session or next(iter(sessions), None)


def _own_atlases(regions: Mapping[str, str | Path | Atlas]) -> dict[str, Atlas]:
    atlases = {}
    for name, source in regions.items():
        atlases[name.lower()] = (
            replace(source, derived_from="")
            if isinstance(source, Atlas)
            else read_region_table(name.lower(), Path(source))
        )
    return atlases


def _diagnosed(
    found: _Found, labelled: bool | None, positive: str | None, classes: Sequence[str] | str | None, table: Path | None
) -> Target:
    """The target that the diagnoses make. Those who are in none of its classes are left out."""
    if positive and classes:
        raise InputError("--positive makes two groups, and --classes keeps several apart. Give one of them.")
    if labelled and "diagnosis" not in found.people:
        fix = (
            f"{table} has no diagnosis column; name it with --label"
            if table
            else "give them with --participants, or name their column with --label"
        )
        raise InputError(account.doubt_about("diagnosis") or f"{found.data}: the diagnoses are missing: {fix}.")
    if labelled is not False and "diagnosis" in found.people:
        try:
            with concerning(table or found.data):
                found.people, target, undiagnosed = (
                    several_classes(found.people, classes) if classes else two_classes(found.people, positive)
                )
        except InputError as error:
            if labelled or positive:
                raise
            only = found.people["diagnosis"].dropna().unique()
            why = f"There is only one: {only[0]}." if len(only) == 1 else error
            account.warn(f"The diagnoses were not used as classes. {why}")
            found.people = found.people.assign(listed_diagnosis=found.people["diagnosis"])
        else:
            found.leave_out(undiagnosed)
            return target
    found.people = found.people.drop(columns="diagnosis", errors="ignore")
    return TwoClasses()


def _require_people(count: int, data: Path, exclusions: Sequence[Exclusion]) -> None:
    if not count:
        reasons = pd.Series([each.reason for each in exclusions]).value_counts()
        raise InputError(
            f"{data}: nobody is left ({first_few(f'{n} {why}' for why, n in reasons.items())}). Loosen the selection."
        )
