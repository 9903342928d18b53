"""Who is in a study: the layout's people and files, joined to the user's table."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from restdx.cohort import Exclusion
from restdx.cohort.filters import columns_in
from restdx.cohort.roles import plain_name, site_column
from restdx.cohort.sessions import JOIN, by_name, named
from restdx.errors import InputError, concerning, first_few, unknown
from restdx.features.scan import check_tr
from restdx.readers import account
from restdx.readers.bids.tables import has_heading, with_more_tables
from restdx.readers.layouts import abide, rest_meta_mdd
from restdx.readers.layouts.study import SeriesFile, Study
from restdx.readers.options import Hints
from restdx.readers.tables.columns import NAMES, ROLES
from restdx.readers.tables.dictionary import factor
from restdx.readers.tables.ids import match_ids
from restdx.readers.tables.people import Listing, read_listing
from restdx.readers.tables.rows import SUMMARIES
from restdx.readers.tables.sheets import as_numbers, read_first_sheet
from restdx.readers.tables.values import UNITS

TR = float | str | Path | Mapping[str, float] | None


def roster(
    study: Study, files: list[SeriesFile], table: Path | None, hints: Hints
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Everyone who has a row, and those who have files and no row."""
    scanned = defaultdict(set)
    for file in files:
        if file.session:
            scanned[file.person].add(file.session)
    others = [path for path in study.more_tables if path != table]
    elsewhere = hints.label and any(has_heading(path, hints.label) for path in others)
    if hints.label and elsewhere and not (table and has_heading(table, hints.label)):
        people, unlisted = _listed(study, files, table, replace(hints, label=None), scanned)
        people = people.drop(columns="dx_as_coded", errors="ignore").rename(columns={"diagnosis": "listed_diagnosis"})
    else:
        people, unlisted = _listed(study, files, table, hints, scanned)
    return with_more_tables(people, others, hints, scanned), unlisted


def _listed(
    study: Study, files: list[SeriesFile], table: Path | None, hints: Hints, scanned: Mapping[str, set[str]]
) -> tuple[pd.DataFrame, list[Exclusion]]:
    own = study.people
    if own is None:
        own = pd.DataFrame({"participant_id": list(dict.fromkeys(file.person for file in files))})
    if table is None:
        return own, []
    listing = read_listing(table, hints, scanned)
    listed = listing.people
    _require_one_visit(listing, scanned, table, hints)
    if abide.is_phenotypes(listed):
        listed = _from_abide(listed, files, hints)
        listing.pass_over(listing.people.columns.difference(listed.columns), "not among those read of ABIDE's table")
    with concerning(table):
        names = match_ids(own["participant_id"], listed["participant_id"])
        if study.layout.startswith("CONN"):
            _check_positions(list(own["participant_id"]), list(listed["participant_id"]), table)
    if not names:
        raise InputError(
            f"{table}: none of its IDs ({first_few(listed['participant_id'], 3)}) is that of a series "
            f"({first_few(own['participant_id'], 3)}). Give the table of these people, with the same IDs."
        )
    if respelled := [(a, b) for a, b in names.items() if a != b and not a.startswith("Subject")]:
        account.decided(
            f"{len(respelled):,} IDs of {table.name} go by their files' ({respelled[0][1]} is {respelled[0][0]})",
            "they differ only in letter case, a prefix or leading zeros",
        )
    # People go by the ID of their files: a spreadsheet may have eaten the table's zeros.
    listed = listed.assign(participant_id=listed["participant_id"].replace({b: a for a, b in names.items() if a != b}))
    if hints.label or ("diagnosis" in listed and study.layout != rest_meta_mdd.LAYOUT):
        own = own.drop(columns=["diagnosis", "dx_as_coded"], errors="ignore")
    elif "diagnosis" in own:
        # The IDs give the group, and the workbook's sheets only repeat it.
        listed = listed.drop(columns=["diagnosis", "dx_as_coded"], errors="ignore")
        listing.pass_over(["diagnosis"], "the IDs give the diagnosis")
    unlisted = [] if "diagnosis" in own else [person for person in own["participant_id"] if person not in names]
    own = own[~own["participant_id"].isin(unlisted)].set_index("participant_id")
    listed = listed.set_index("participant_id")
    order = own.index.union(listed.index, sort=False) if "diagnosis" in own else listed.index
    people = listed.combine_first(own).loc[order].rename_axis("participant_id").reset_index()
    return people, [Exclusion(person, "not in the table of people", table.name, "no row") for person in unlisted]


def _require_one_visit(listing: Listing, scanned: Mapping[str, set[str]], table: Path, hints: Hints) -> None:
    """Where nobody was scanned at the table's visits, nothing says which of their rows belongs with the scan."""
    has_several_rows = "session" in listing.rows and "session" not in listing.people
    if not (scanned and has_several_rows) or (hints.session or "").lower() == JOIN:
        return
    visits, sessions = sorted(set(listing.rows["session"].dropna()), key=by_name), set().union(*scanned.values())
    chosen = "session" in columns_in(hints.where or "", listing.headings)
    if len(visits) > 1 and not chosen and not any(named(visits, session) for session in sessions):
        heading = next((own for own, name in listing.headings.items() if name == "session"), "session")
        raise InputError(
            f"{table}: its rows are of {heading} {first_few(visits)}, and the scans of session "
            f"{first_few(sorted(sessions))}. Choose the rows to use, as in --where \"{heading} == '{visits[0]}'\"."
        )


def _from_abide(listed: pd.DataFrame, files: list[SeriesFile], hints: Hints) -> pd.DataFrame:
    decoded = abide.decoded(listed, files)
    kept = {name: listed[name] for name in (*ROLES, "listed_diagnosis") if name in listed and name not in decoded}
    if hints.label and plain_name(hints.label) not in ("dx_group", "diagnosis"):
        kept["diagnosis"] = listed["diagnosis"]
    else:
        account.decided("In DX_GROUP, 1 is autism and 2 control", "that is ABIDE's coding", "--positive")
    if hints.columns.get("participant_id"):
        kept["participant_id"] = listed["participant_id"]
    return decoded.assign(**kept)


def _check_positions(subjects: list[str], listed: list[str], table: Path) -> None:
    """CONN numbers people by position, so one gap in a study's own numbers gives everyone after it another's row."""
    positions = [int(match[1]) for person in subjects if (match := re.fullmatch(r"Subject(\d+)", person))]
    numbers = sorted(int(person) for person in listed if person.isdecimal())
    if not positions or not numbers:
        return
    last = max(positions)
    if numbers != list(range(1, last + 1)):
        raise InputError(
            f"CONN numbers its subjects 1 to {last} by position, and the table's IDs ({first_few(numbers)}) are not "
            "exactly those, so they may be the study's own. Add a column with each person's name in CONN (Subject001 "
            "and so on), and name it with --column participant_id=HEADING"
        )
    account.decided(
        f"The IDs 1 to {last} of {table.name} are CONN's Subject001 to Subject{last:03}",
        "they are exactly the numbers that CONN gives by position",
        "--column participant_id=HEADING, for a column of CONN's names",
    )


def with_tr(people: pd.DataFrame, tr: TR) -> pd.DataFrame:
    """The table with a `tr` column, in which the user's TR overrides the study's."""
    stated = people.get("tr", pd.Series(float("nan"), people.index))
    if tr is None:
        return people.assign(tr=stated)
    with concerning("--tr"):
        by_site = _trs_by_site(tr)
        for seconds in by_site.values():
            check_tr(seconds)
        default = by_site.pop("", stated)
        sites = people.get(site_column(people), pd.Series("", people.index)).astype("str").str.casefold()
        # A table may list more sites than were downloaded; a typed one that is not here is a slip.
        absent = [site for site in by_site if site not in set(sites)]
        if absent and (len(absent) == len(by_site) or not _is_table(tr)):
            raise unknown("site", absent[0], sites.dropna().unique())
        if by_site and (unlisted := sorted(set(sites.dropna()) - set(by_site))):
            account.decided(f"The sites {first_few(unlisted)} keep the general TR", "--tr does not list them", "--tr")
    return people.assign(tr=sites.map(by_site).astype(float).fillna(default))


def _is_table(tr: TR) -> bool:
    return isinstance(tr, Path) or (isinstance(tr, str) and "=" not in tr and Path(tr).is_file())


def _trs_by_site(tr: TR) -> dict[str, float]:
    if isinstance(tr, Mapping):
        pairs = [(str(site), str(seconds)) for site, seconds in tr.items()]
    elif _is_table(tr):
        return _trs_in_table(Path(str(tr)))
    else:
        # A comma that no site follows is a decimal comma.
        items = re.split(r",(?=[^,=]*=)", str(tr))
        pairs = [(item.rpartition("=")[0], item.rpartition("=")[2]) for item in items]
    seconds = as_numbers(pd.Series([value for _, value in pairs]))
    if seconds.isna().any() or not pairs:
        raise InputError(f"{tr} is not seconds (2), sites' seconds (S1=2,S2=2.5) or a table of site and tr")
    return {site.strip().casefold(): value for (site, _), value in zip(pairs, seconds, strict=True)}


def _trs_in_table(path: Path) -> dict[str, float]:
    with concerning(path):
        sheet = read_first_sheet(path, NAMES["site"], "the TRs by site")
        site = next(name for name in NAMES["site"] if name in sheet.headings)
        columns = [name for name in sheet.headings if name == "tr" or name.startswith(("tr_", "repetition"))]
        if not columns:
            raise InputError("it needs the columns site and tr")
        column = "tr" if "tr" in columns else columns[0]
        account.used("column", sheet.column(site), "site")
        account.used("column", sheet.column(column), "tr")
        seconds = as_numbers(sheet.cells[column].str.replace(UNITS, "", regex=True))
        seconds *= factor("tr", sheet.headings[column], {})
        by_site: dict[str, float] = {}
        for line, name, text in sheet.cells[[site, column]].fillna("").itertuples():
            if sheet.cells.loc[line].count() == 1 and not text and not re.fullmatch(r"[\w-]+", name):
                account.passed_over("row", f"row {line} of {sheet.place}", "a note")
            elif plain_name(name) in SUMMARIES:
                account.passed_over("row", f"row {line} of {sheet.place}", "a total or average")
            elif not name or pd.isna(seconds[line]):
                raise InputError(f"row {line} needs a site and its TR in seconds; fill it in, or delete the row")
            elif by_site.setdefault(normalize("NFKC", name).casefold(), seconds[line]) != seconds[line]:
                raise InputError(f"row {line} gives {name} a second TR; keep one, or give each person's in a tr column")
        if not by_site:
            raise InputError("it lists no site; add a row for each")
    return by_site
