"""A refusal's advice gets further: whoever follows each piece ends at the right cohort."""

import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented_studies import IDS, correlations, nbs, outcomes, save, series
from scipy.io import savemat

from restdx import InputError, load_cohort

# Each gives a file's path, from the person, and from the session and preprocessing where there are several.
PATHS = {
    "flat": "{person}{_session}{_kind}.txt",
    "a folder each": "{person}/{session}/rest{_kind}.csv",
    "BIDS": "{person}/{session}/func/{person}{_session}_task-rest_seg-Own{_kind}_timeseries.tsv",
    "DPABI": "{dpabi_session}Results/ROISignals_FunImgARCW{dpabi_kind}/ROISignals_{person}.mat",
    "matrices": "{person}{_session}{_kind}_connectivity.txt",
}
DIAGNOSES = {
    "words": (["control", "MDD"], "MDD"),
    "codes": ([2, 1], "1"),
    "letters": (["B", "A"], "A"),
}
STUDIES = st.fixed_dictionaries({
    "layout": st.sampled_from(list(PATHS)),
    "sessions": st.booleans(),
    "preprocessings": st.booleans(),
    "id_heading": st.sampled_from(["participant_id", "Proband"]),
    "diagnosis_heading": st.sampled_from(["diagnosis", "Gruppe"]),
    "diagnoses": st.sampled_from(list(DIAGNOSES)),
    "table_inside": st.booleans(),
    "tr_in_table": st.booleans(),
})  # fmt: skip
SPELLED_OUT = r"""--column \w+="[^"]+"|--where "[^"]+"|--(?:session|variant) (?!join)[\w*.\-/]*\w"""


def write_study(top, layout, sessions, preprocessings, id_heading, diagnosis_heading, diagnoses, **table):
    """The study's folder, and what its owner would give for each option that a message only names."""
    folder = top / "a/b/c/d/study"
    for at, person in enumerate(IDS):
        for session in ("ses-1", "ses-2") if sessions else ("",):
            for kind in ("a", "b") if preprocessings else ("",):
                path = folder / PATHS[layout].format(
                    person=person,
                    session=session,
                    _session=session and f"_{session}",
                    _kind=kind and f"_desc-{kind}",
                    dpabi_session="S2_" if session == "ses-2" else "",
                    dpabi_kind="F" if kind == "b" else "",
                )
                seed = at + 50 * (session == "ses-2")
                if layout == "DPABI":
                    path.parent.mkdir(parents=True, exist_ok=True)
                    savemat(path, {"ROISignals": series(seed)})
                else:
                    save(path, correlations(seed) if layout == "matrices" else series(seed))
    names, patients = DIAGNOSES[diagnoses]
    people = pd.DataFrame({id_heading: IDS, diagnosis_heading: names * 4} | ({"tr": 2} if table["tr_in_table"] else {}))
    people.to_csv(path := (folder if table["table_inside"] else top) / "participants.csv", index=False)
    return folder, {"--participants": path, "--tr": 2, "--label": diagnosis_heading, "--positive": patients}


def follow(folder, known):
    """The cohort at the end of the advice. Each time, the first option that is offered is taken."""
    options, messages = {}, []
    while True:
        try:
            return load_cohort(folder, **options), messages
        except InputError as error:
            message = " ".join(str(error).split())
        assert message not in messages
        messages.append(message)
        if spelled := re.search(SPELLED_OUT, message):
            option, value = shlex.split(spelled[0])
        else:
            option = next((each for each in re.findall(r"--\w+", message) if each in known), None)
            assert option, message
            value = known[option]
        if option == "--column":
            options["columns"] = options.get("columns", {}) | dict([value.split("=")])
        else:
            options[option.removeprefix("--")] = value


@given(STUDIES)
def test_following_the_advice_ends_at_the_right_cohort(study):
    with TemporaryDirectory() as name:
        cohort, _ = follow(*write_study(Path(name), **study))
    assert cohort.ids == IDS
    assert cohort.labels.tolist() == [0, 1] * 4
    last = cohort.recordings()[-1]
    held = last.correlations if study["layout"] == "matrices" else np.corrcoef(last.values.T)
    np.testing.assert_allclose(held, correlations(7), atol=1e-3)


@pytest.mark.parametrize("layout", [outcomes, nbs])
def test_the_advice_works_for_outcomes_without_a_scan_and_for_a_design(tmp_path, layout):
    cohort, messages = follow(layout(tmp_path), {"--tr": 2, "--positive": "column2"})
    assert messages
    assert len(cohort) >= 7
