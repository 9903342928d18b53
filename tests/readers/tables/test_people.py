"""Tables of people, as they are really saved."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import noise

from restdx import InputError, load_cohort

CLEAN = "participant_id,diagnosis,age,sex\n001,MDD,30.5,F\n002,control,41,M\n010,MDD,,F\n011,control,25,M\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blanks": "Study of 2024,,,\n\n" + CLEAN.replace("\n0", "\n,,,\n0") + "\nChecked in May,,,\n",
    "spaces and case": "Subject ID , GROUP , Age (years) ,Gender\n"
    " 001 , mdd ,30.5, female\n002, HC ,41,Male\n010,MDD,n/a,f\n011,hc,25,m",
    "zeros eaten": "ID,dx,age,sex\n1,1,30.5,2\n2,0,41,1\n10,1.0,-9999,2\n11,0,25,1\n",
    "padded": CLEAN.replace("001,MDD", "001,MDD\0"),
    "prefixed": CLEAN.replace("\n0", "\nsub-0"),
}


@pytest.fixture
def load(tmp_path):
    (tmp_path / "series").mkdir()
    for person in ("001", "002", "010", "011"):
        np.save(tmp_path / f"series/{person}_aal116.npy", noise(int(person)))

    def with_table(content, name="people.csv", **options):
        if content is not None:
            (tmp_path / name).write_text(content, newline="")
        return load_cohort(tmp_path / "series", participants=tmp_path / name, tr=2, **options)

    return with_table


def assert_as_clean(cohort):
    assert cohort.ids == ["001", "002", "010", "011"]
    assert cohort.labels.tolist() == [1, 0, 1, 0]
    assert cohort.people["age"].fillna(0).tolist() == [30.5, 41, 0, 25]
    assert list(cohort.people["sex"]) == list("FMFM")
    assert cohort.exclusions.empty


@pytest.mark.parametrize("form", SAVED)
def test_each_form_gives_the_clean_files_people(load, form):
    assert_as_clean(load(SAVED[form]))


def test_a_workbook_with_a_title_and_numeric_ids(load, tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    pd.read_csv(tmp_path / "clean.csv").to_excel(tmp_path / "people.xlsx", startrow=2, startcol=1, index=False)
    assert_as_clean(load(None, "people.xlsx"))


def test_codes_other_than_0_and_1_need_positive(load):
    coded = CLEAN.replace("MDD", "1").replace("control", "2")
    with pytest.raises(InputError, match="--positive"):
        load(coded)
    assert load(coded, positive="2").labels.tolist() == [0, 1, 0, 1]


def test_another_column_can_be_the_label(load):
    assert load(CLEAN, label="Sex", positive="m").labels.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "002,control,41,M\n", "the ID 002 is repeated"),
        (CLEAN.replace("41", "forty"), "the age of 002 is 'forty'"),
        (CLEAN.replace("010,MDD", "010,bipolar"), "does not say who the patients are"),
        (CLEAN.replace("participant_id", "who"), "none of its headings"),
        (CLEAN.replace("diagnosis", "arm"), "--label"),
        (CLEAN.replace("30.5", "30,5"), "row 2 has more cells"),
    ],
)
def test_what_is_ambiguous_names_the_file_and_the_cause(load, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load(content)
    assert "people.csv" in str(caught.value)


def test_everyone_left_out_is_listed_with_the_reason(load, tmp_path):
    for person in ("012", "013", "014", "015"):
        np.save(tmp_path / f"series/{person}_aal116.npy", noise(int(person)))
    (tmp_path / "keep.txt").write_text("1\n2\n10\n11\n13\n15\n")
    rows = "013,,20,F\n014,MDD,20,F\n015,MDD,20,F\n099,MDD,20,F\n"
    cohort = load(CLEAN + rows, where="age < 40 or sex == 'f'", keep=tmp_path / "keep.txt")
    assert cohort.ids == ["001", "010", "011", "015"]
    assert dict(cohort.exclusions[["participant_id", "reason"]].to_numpy()) == {
        "012": "not in the table of people",
        "099": "no series file",
        "014": "not in the list to keep",
        "002": "does not meet age < 40 or sex == 'f'",
        "013": "no diagnosis",
    }


def test_a_sheet_for_each_site(load, tmp_path):
    table = pd.read_csv(io.StringIO(CLEAN))
    with pd.ExcelWriter(tmp_path / "people.xlsx") as workbook:
        for name, rows in {"Bern": table[:2], "Köln": table[2:]}.items():
            rows.to_excel(workbook, sheet_name=name, index=False)
    assert_as_clean(load(None, "people.xlsx"))


def test_a_vague_column_of_codes_is_not_taken_for_the_diagnosis(load):
    with pytest.raises(InputError, match="--label"):
        load("id,Dx (SCID),status\n1,MDD,0\n2,control,0\n10,MDD,1\n11,control,1\n")


def test_a_vague_column_that_was_taken_for_the_diagnosis_is_named(load):
    assert not load(CLEAN).provenance.notes
    (note,) = load(CLEAN.replace("diagnosis", "Group")).provenance.notes
    assert "'group' of people.csv" in note


def test_conditions_compare_numbers_as_numbers_and_refuse_a_code_that_was_decoded(load):
    table = "id,dx,site,sex\n1,1,2,1\n2,0,2,2\n10,1,10,1\n11,0,10,2\n"
    assert load(table, where="site < 5").ids == load(table, where="5 > site").ids == ["001", "002"]
    with pytest.raises(InputError, match="Unknown value of sex '2'"):
        load(table, where="sex != 2")


def test_a_text_that_nobody_has_is_pointed_out(load):
    content = "id,dx,site\n1,1,Pitt\n2,0,Pitt\n10,1,Olin\n11,0,Olin\n"
    assert not load(content, where="site in ['PITT', 'olin']").provenance.notes
    assert "'Olinn', which nobody has" in load(content, where="site in ['PITT', 'Olinn']").provenance.notes[0]


def test_inspect_goes_on_where_the_diagnoses_are_unusable(load):
    cohort = load(CLEAN.replace("control", "MDD"), labelled=None)
    assert len(cohort) == 4
    assert "only one" in cohort.provenance.notes[0]
