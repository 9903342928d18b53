"""Several sessions of one person: their order, and the row, motion and TR that go with the one that is read."""

import json
import random
from datetime import date, timedelta

import numpy as np
import pytest
from helpers import noise, same_scan

from restdx import InputError, load_cohort
from restdx.cohort.sessions import in_time

BIDS = "sub-{}_ses-{}_task-rest_atlas-aal116_timeseries.tsv"


def study(folder, table, name=BIDS):
    for person in (1, 2):
        for visit, session in enumerate(("pre", "post")):
            np.savetxt(folder / name.format(person, session), noise(2 * person + visit))
    (folder / "participants.csv").write_text(table)
    return folder


def decisions(cohort):
    return " ".join(each.choice for each in cohort.provenance.account.decisions)


@pytest.mark.parametrize(
    "ordered",
    [
        ["screening", "week2", "week12"],
        ["pre", "post"],
        ["a", "b"],
        ["2", "10"],
        ["12/20/2020", "02/15/2021"],
        ["20.12.2020", "15.02.2021"],
        ["12202020", "02152021"],
        ["20-Dec-2020", "15-Feb-2021"],
    ],
)
def test_order(ordered):
    assert in_time(reversed(ordered)) == ordered


@pytest.mark.parametrize("names", [["01/02/2021", "02/01/2021"], ["3months", "6weeks"], ["drug", "placebo"]])
def test_an_order_in_doubt_is_refused(names):
    with pytest.raises(InputError, match="--session"):
        in_time(names)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%m%d%Y"])
def test_dates_are_in_order_or_refused(form):
    rng, ordered = random.Random(0), 0
    for _ in range(100):
        days = [(date(2015, 1, 1) + timedelta(day)).strftime(form) for day in sorted(rng.sample(range(2000), 3))]
        try:
            assert in_time(days) == days
            ordered += 1
        except InputError:
            continue
    assert ordered > 80


def test_numbered_visits_go_with_named_files_and_keep_the_first_visits_diagnosis(tmp_path):
    study(tmp_path, "id,visit,dx,hamd,fd\n1,1,MDD,25,0.1\n1,2,,5,0.3\n2,1,control,2,0.1\n2,2,,1,0.1\n")
    after = load_cohort(tmp_path, session="post", tr=2)
    assert after.people["hamd"].tolist() == [5, 1]
    assert after.labels.tolist() == [1, 0]
    assert "sessions 1, 2 are the files' pre, post" in decisions(after)
    assert load_cohort(tmp_path, session="join", tr=2).people["mean_fd"].tolist() == pytest.approx([0.2, 0.1])


def test_a_lone_scan_takes_its_own_row(tmp_path):
    study(tmp_path, "id,session,dx,hamd\n1,pre,MDD,25\n1,post,MDD,5\n2,pre,control,2\n2,post,control,1\n")
    for path in tmp_path.glob("*ses-pre*"):
        path.unlink()
    assert load_cohort(tmp_path, tr=2).people["hamd"].tolist() == [5, 1]


def test_pre_and_post_in_a_name_are_sessions_unless_they_are_in_the_ids(tmp_path):
    study(tmp_path, "id,dx\np1,MDD\np2,control\n", "p{}_{}_series.txt")
    with pytest.raises(InputError, match="--session pre"):
        load_cohort(tmp_path, tr=2)
    assert same_scan(load_cohort(tmp_path, tr=2, session="post").scans()[0], noise(3))
    (tmp_path / "participants.csv").write_text("id,dx\np1_pre,MDD\np2_pre,control\n")
    assert load_cohort(tmp_path, tr=2).ids == ["p1_pre", "p2_pre"]


def test_the_account_credits_only_what_was_used(tmp_path):
    study(tmp_path, "id,dx\n1,MDD\n2,control\n")
    for path in list(tmp_path.glob("sub-*")):
        path.with_suffix(".json").write_text(json.dumps({"RepetitionTime": 0.8}))
        run = path.name.split("_atlas")[0]
        (tmp_path / f"{run}_outliers.tsv").write_text("framewise_displacement\n" + "0\n" * 60)
        if run != "sub-1_ses-post_task-rest":
            (tmp_path / f"{run}_motion.tsv").write_text("framewise_displacement\n" + "0.1\n" * 60)
    cohort = load_cohort(tmp_path, session="pre", tr=2)
    assert "sidecars" not in decisions(cohort)
    assert "sub-1 (2 s, not 0.8)" in " ".join(cohort.provenance.notes)
    assert not [each for each in cohort.provenance.account.entries if each.used and "ses-post" in each.name]
    joined = load_cohort(tmp_path, session="join")
    assert "sidecars" in decisions(joined)
    assert "Some runs of sub-1 have no" in " ".join(joined.provenance.notes)
