"""One module for each tool's folder layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.errors import InputError
from restdx.readers import account
from restdx.readers.folders import files_under
from restdx.readers.layouts import abide, bids, conn, dpabi, gretna, nbs, plain, rest_meta_mdd, table
from restdx.readers.layouts.study import Study
from restdx.readers.options import Hints

STACKS = (".npy", ".npz", ".mat", ".h5", ".hdf5")
LAYOUTS = (rest_meta_mdd, abide, conn, dpabi, gretna, bids)


def find_study(
    data: Path, participants: Path | None, hints: Hints, atlases: Sequence[str], measures: Path | None
) -> Study:
    """Recognise a cohort table, a folder that has one, or a tool's folder."""
    if not data.exists():
        raise InputError(f"{data}: there is no such file or folder. Check the path.")
    if participants and data.is_file() and data.suffix.lower() in STACKS:
        return table.find_stack(data, participants, hints)
    if data.is_file() and data.name.lower().endswith(
        (".npz", ".h5", ".mat", ".npy", ".1d", ".nii", ".nii.gz", ".restdx", ".zip")
    ):
        raise InputError(
            f"{data} is not a table of people. Give the study's folder, or its cohort table; or for a stack of "
            "matrices, add its table with --participants."
        )
    for path in (data, data / "cohort.tsv", data / "cohort.csv"):
        if path.is_file():
            # The user's headings are those of their own table, if they give one beside this.
            return table.find(path, replace(hints, label=None, columns={}) if participants and path == data else hints)
    paths = [path for path in files_under(data) if not (measures and path.name == measures.name)]
    account.found(paths)
    for layout in LAYOUTS:
        study: Study | None = layout.find(data, paths)
        if study:
            diagnosed = study.people is not None and "diagnosis" in study.people
            if study.table is None and not diagnosed:
                study.table = plain.people_table(data)
            return study
    if not plain.people_table(data) and (study := nbs.find(data, paths, bool(participants), bool(atlases))):
        return study
    return plain.find(data, paths, participants, hints, atlases)
