"""Everyone and everything that a reading finds is accounted for, and `inspect` says so."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from helpers import noise, people_table, run, small_cohort, with_columns, with_series, write_small
from hypothesis import given
from hypothesis import strategies as st
from invented_studies import series

import restdx
from restdx import InputError, load_cohort
from restdx.quality.inspection import inspect

PEOPLE = st.lists(
    st.fixed_dictionaries({
        "row": st.sampled_from([True, True, False]),
        "diagnosis": st.sampled_from(["MDD", "control", "bipolar", ""]),
        "age": st.sampled_from(["15", "30", "n/a"]),
        "atlases": st.sets(st.sampled_from(["aal116", "ho112", "cc200"])),
        "sessions": st.sampled_from([["1"], ["2"], ["1", "2"]]),
    }),
    max_size=6,
)  # fmt: skip


@given(PEOPLE, st.sampled_from([None, "age >= 18"]), st.sampled_from(["1", "first", "join"]), st.booleans())
def test_people_found_are_those_used_and_those_left_out_and_no_file_is_unmentioned(others, where, session, keep):
    usual = {"row": True, "age": "30", "atlases": {"aal116", "ho112"}, "sessions": ["1"]}
    people = {
        f"sub-{at:02d}": each
        for at, each in enumerate([usual | {"diagnosis": "MDD"}, usual | {"diagnosis": "control"}, *others])
    }
    with TemporaryDirectory() as name:
        folder, widths = Path(name), {"aal116": 116, "ho112": 112, "cc200": 200}
        (folder / "notes.docx").write_text("remarks")
        rows = [
            {"participant_id": person, "diagnosis": each["diagnosis"], "age": each["age"]}
            for person, each in people.items()
            if each["row"]
        ]
        pd.DataFrame(rows).to_csv(folder / "participants.csv", index=False)
        for at, (person, each) in enumerate(people.items()):
            for atlas, visit in ((atlas, visit) for atlas in each["atlases"] for visit in each["sessions"]):
                np.save(folder / f"{person}_ses-{visit}_{atlas}.npy", noise([at, int(visit)], 40, widths[atlas]))
        options = {"where": where, "session": session, "keep": list(people)[:5] if keep else None}
        cohort = load_cohort(folder, atlases="aal116,ho112", tr=2, positive="MDD", **options)
        files = {entry.name: entry for entry in cohort.provenance.account.entries if entry.kind == "file"}
        assert set(files) == {path.name for path in folder.iterdir()}
        assert not files["notes.docx"].used
    found = [person for person, each in people.items() if each["row"] or each["atlases"]]
    assert sorted([*cohort.ids, *cohort.exclusions["participant_id"]]) == found
    assert {name[:6] for name, entry in files.items() if entry.outcome == "series"} == set(cohort.ids)


def two_visits(folder):
    for at in range(4):
        for visit, frames in {"pre": 50, "post": 70}.items():
            np.save(folder / f"sub-{at}_ses-{visit}_aal116.npy", noise([at, frames], frames))
    people_table(folder / "participants.tsv", [f"sub-{at}" for at in range(4)], tr=2)


def test_sessions_are_joined_only_when_asked_and_the_advice_works(tmp_path):
    two_visits(tmp_path)
    with pytest.raises(InputError, match=r"several sessions .*--session pre, .*--session join"):
        load_cohort(tmp_path)
    ways = [{"session": "pre"}, {"session": "first"}, {"variant": "ses-post"}, {"session": "last"}, {"session": "join"}]
    assert [load_cohort(tmp_path, **way).people["frames"][0] for way in ways] == [50, 50, 70, 70, 120]


def test_a_column_goes_by_the_users_heading_everywhere(tmp_path, cli):
    cohort = small_cohort()
    regions = write_small(tmp_path / "data", cohort)
    table = pd.read_csv(tmp_path / "data/cohort.tsv", sep="\t")
    headings = {"age": "Years Old", "sex": "Gender", "site": "Centre", "diagnosis": "Subject Type"}
    table.rename(columns=headings).to_csv(tmp_path / "data/cohort.tsv", sep="\t", index=False)
    options = ["--column", "age=Years Old", "--label", "Subject Type", "--cv", "column:Centre", "--jobs", 1]
    options += ["--where", "`Years Old` > 20 and gender in ['F', 'M']", "--set", "auto.regress=Years Old", *regions]
    done = cli("evaluate", tmp_path / "data", "--out", tmp_path / "run", *options)
    assert done.code == 0
    assert "Years Old regressed out" in (tmp_path / "run/report.html").read_text()
    assert pd.read_csv(tmp_path / "run/metrics.csv")["people"][0] == (cohort.people["age"] > 20).sum()
    assert "years old" in (tmp_path / "run/account.csv").read_text().lower().replace("_", " ")
    assert cli("train", tmp_path / "data", "--out", tmp_path / "model", *options).code == 0
    assert cli("predict", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "p.csv", *options[:2]).code == 0


def test_the_selection_reaches_the_test_cohort(tmp_path, cli):
    other = small_cohort(30, seed=1)
    regions = write_small(tmp_path / "first")
    write_small(tmp_path / "second", with_columns(other, participant_id=[f"new-{at}" for at in range(30)]))
    options = ["--test", tmp_path / "second", "--where", "age >= 30", "--no-baselines", *regions]
    assert cli("evaluate", tmp_path / "first", "--out", tmp_path / "run", *options).code == 0
    assert len(pd.read_csv(tmp_path / "run/predictions.csv")) == (other.people["age"] >= 30).sum()


def test_inspect_ends_with_commands_that_work(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    regions = write_small(tmp_path / "my study", small_cohort(16))
    printed = cli("inspect", "my study", "--where", "sex in ['F', 'M']", *regions).out
    for line in printed.rpartition("\nNext\n")[2].splitlines():
        assert cli(*shlex.split(line)[1:]).code == 0
    assert "Used" in printed
    assert (tmp_path / "model-1.restdx").exists()


def test_the_worst_scans_are_named_worst_first_and_drift_is_found():
    def spoil(at, values):
        values[:, : {3: 2, 9: 12}.get(at, 0)] = 0
        return values + (at == 7) * np.linspace(0, 9, len(values))[:, None]

    cohort = with_columns(with_series(small_cohort(), spoil), mean_fd=[0.25, 0.9] + [0.1] * 38)
    inspection = inspect(cohort)
    assert list(inspection.worst["participant_id"]) == [cohort.ids[at] for at in (9, 1, 3, 7, 0)]
    findings = "\n".join(inspection.findings)
    assert "sim-0002 (mean FD 0.90 mm), sim-0001" in findings
    assert "sim-0010 (24 regions without signal), sim-0004" in findings
    assert "1 of 40 people has series with strong drift" in findings


@pytest.mark.parametrize("scrambled", [12, 16])
def test_those_whose_regions_do_not_fit_the_atlas_are_named_even_if_they_are_most(scrambled):
    order, cohort = np.random.default_rng(0).permutation(116), restdx.simulate(24, sites=1, effect=0, atlases="aal116")
    cohort = with_series(cohort, lambda at, values: values[:, order] if at < scrambled else values)
    (finding,) = (text for text in run("auto", cohort, cv="kfold", folds=2).warnings if "does not fit" in text)
    assert [person for person in cohort.ids if person in finding] == cohort.ids[:scrambled]


def test_a_person_whose_atlases_are_of_two_scans_is_named():
    def cohort_of(second):
        whole = [series(at, regions=40) for at in range(8)]
        halves = {"front": [each[:, :20] for each in whole], "back": [whole[at][:, 20:] for at in second]}
        return restdx.Cohort.from_arrays(halves, [0, 1] * 4, tr=2)

    assert inspect(cohort_of(range(8))).worst.empty
    assert list(inspect(cohort_of([0, 1, 2, 4, 3, 5, 6, 7])).worst["participant_id"]) == ["4", "5"]
