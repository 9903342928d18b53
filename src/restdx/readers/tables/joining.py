"""Who is in a study: the layout's people and files, joined to the user's table."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from restdx.cohort import Exclusion
from restdx.errors import InputError, concerning, first_few, unknown
from restdx.features.scan import check_tr
from restdx.readers.layouts import abide, rest_meta_mdd
from restdx.readers.layouts.study import SeriesFile, Study
from restdx.readers.options import Hints
from restdx.readers.tables.people import match_ids, read_people
from restdx.readers.tables.sheets import as_numbers, read_table

TR = float | str | Path | Mapping[str, float] | None


def roster(
    study: Study, files: list[SeriesFile], table: Path | None, hints: Hints
) -> tuple[pd.DataFrame, list[Exclusion]]:
    """Everyone who has a row, and those who have files and no row.

    Args:
        study: What the layout found.
        files: The series that were chosen.
        table: The table of people, if there is one.
        hints: What the user said of the study.
    """
    own = study.people
    if own is None:
        own = pd.DataFrame({"participant_id": list(dict.fromkeys(file.person for file in files))})
    if table is None:
        return own, []
    listed = read_people(table, hints)
    if abide.is_phenotypes(listed) and not hints.label:
        listed = abide.decoded(listed, files)
    names = match_ids(own["participant_id"], listed["participant_id"])
    if not names:
        raise InputError(
            f"{table}: none of its IDs ({first_few(listed['participant_id'], 3)}) is that of a series "
            f"({first_few(own['participant_id'], 3)}). Give the table of these people, with the same IDs."
        )
    # People go by the ID of their files: a spreadsheet may have eaten the table's zeros.
    listed = listed.assign(participant_id=listed["participant_id"].replace({b: a for a, b in names.items() if a != b}))
    if hints.label or ("diagnosis" in listed and study.layout != rest_meta_mdd.LAYOUT):
        own = own.drop(columns="diagnosis", errors="ignore")
    elif "diagnosis" in own:
        # The IDs give the group, and the workbook's sheets only repeat it.
        listed = listed.drop(columns="diagnosis", errors="ignore")
    unlisted = [] if "diagnosis" in own else [person for person in own["participant_id"] if person not in names]
    own = own[~own["participant_id"].isin(unlisted)].set_index("participant_id")
    listed = listed.set_index("participant_id")
    order = own.index.union(listed.index, sort=False) if "diagnosis" in own else listed.index
    people = listed.combine_first(own).loc[order].rename_axis("participant_id").reset_index()
    return people, [Exclusion(person, "not in the table of people", table.name) for person in unlisted]


def with_tr(people: pd.DataFrame, tr: TR) -> pd.DataFrame:
    """The table with a `tr` column, in which the user's TR overrides the study's.

    Args:
        people: One row a person.
        tr: Seconds for everyone, "S1=2,S2=2.5", a mapping or table of site and tr, or None to keep the study's.
    """
    stated = people.get("tr", pd.Series(float("nan"), people.index))
    if tr is None:
        return people.assign(tr=stated)
    with concerning("--tr"):
        by_site = _trs_by_site(tr)
        for seconds in by_site.values():
            check_tr(seconds)
        default = by_site.pop("", stated)
        sites = people.get("site", pd.Series("", people.index)).str.casefold()
        # A table may list more sites than were downloaded; a typed one that is not here is a slip.
        absent = [site for site in by_site if site not in set(sites)]
        if absent and (len(absent) == len(by_site) or not _is_table(tr)):
            raise unknown("site", absent[0], sites.dropna().unique())
    return people.assign(tr=sites.map(by_site).astype(float).fillna(default))


def _is_table(tr: TR) -> bool:
    return isinstance(tr, Path) or (isinstance(tr, str) and "=" not in tr and Path(tr).is_file())


def _trs_by_site(tr: TR) -> dict[str, float]:
    if isinstance(tr, Mapping):
        pairs = [(str(site), str(seconds)) for site, seconds in tr.items()]
    elif _is_table(tr):
        table = read_table(Path(str(tr)), ("site",)).dropna(subset="site")
        column = next((name for name in table.columns if name == "tr" or name.startswith(("tr_", "repetition"))), None)
        if column is None:
            raise InputError(f"{tr} needs the columns site and tr")
        pairs = list(zip(table["site"], table[column], strict=True))
    else:
        # A comma that no site follows is a decimal comma.
        items = re.split(r",(?=[^,=]*=)", str(tr))
        pairs = [(item.rpartition("=")[0], item.rpartition("=")[2]) for item in items]
    seconds = as_numbers(pd.Series([value for _, value in pairs]))
    if seconds.isna().any() or not pairs:
        raise InputError(f"{tr} is not seconds (2), sites' seconds (S1=2,S2=2.5) or a table of site and tr")
    return {site.strip().casefold(): value for (site, _), value in zip(pairs, seconds, strict=True)}
