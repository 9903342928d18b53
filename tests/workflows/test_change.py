from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import with_columns
from nuisances import TARGETS, null_visits
from scipy import stats

import restdx
from restdx import InputError
from restdx.cohort.connections import living_connections
from restdx.trials import write_trial


def changed(before, after, score=None):
    return restdx.compare(before, after=after, target=score, permutations=199, progress=False)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    visits = restdx.simulate_trial(20, sites=1, effect=1.5, atlases=["aal116"])
    return write_trial(*visits, tmp_path_factory.mktemp("trial") / "data")


def test_a_change_within_people_is_scipys_paired_test():
    before, after, _ = null_visits("nothing", 0, effect=0.5, target="several")
    table = changed(before, after[::-1]).connections["simulated"]
    expected = stats.ttest_rel(living_connections(after, "simulated"), living_connections(before, "simulated"))
    assert table["t"].to_numpy() == pytest.approx(expected.statistic, abs=1e-3)
    assert table["p"].to_numpy() == pytest.approx(expected.pvalue, abs=0.02)


@pytest.mark.parametrize("target", TARGETS)
def test_a_planted_change_is_found_and_more_motion_is_no_change(target):
    assert changed(*null_visits("nothing", 0, effect=2.0, target=target)).finding == "supported"
    before, after, score = null_visits("motion", 0, target=target)
    result = changed(before, after, score)
    assert result.finding != "supported"
    assert "change in mean_fd" in result.held_fixed
    unrecorded = [replace(each, people=each.people.drop(columns="mean_fd")) for each in (before, after)]
    assert "head motion" in changed(*unrecorded, score).conclusion.unchecked


def test_second_scans_that_are_all_shorter_are_confounded():
    result = changed(*null_visits("shorter scans", 0, target="several"))
    assert result.finding == "confounded"
    assert "Scan length alone almost determines the visit" in result.reasons[0]


def test_one_arms_second_scans_in_another_order_are_confounded():
    assert changed(*null_visits("a few regions exchanged", 0)).finding == "confounded"


@pytest.mark.parametrize(("arms", "pairs"), [(["CBT", "sertraline"], 0), (["drug", "placebo", "CBT", "CBT"], 3)])
def test_a_trials_arms_are_never_pooled_unasked(arms, pairs):
    before, after, _ = null_visits("nothing", 0, target="several")
    before = with_columns(before, arm=np.resize(arms, 40))
    result = changed(before, after)
    assert (result.change.against, len(result.conclusion.pairs)) == ("groups", pairs)
    assert "arm" in changed(before, after, "score").held_fixed
    assert changed(before.with_roles(confounds="arm"), after).change.against == "no change"


def test_too_few_pairs_and_one_scan_twice_are_refused():
    before, after, _ = null_visits("nothing", 0)
    with pytest.raises(InputError, match=r"needs 6 people .* there are 4 \(left out: 36 no scan at the second visit"):
        changed(before, after[:4])
    with pytest.raises(InputError, match="40 the same scan at both visits"):
        changed(before, before)


def test_a_score_with_one_value_a_person_is_taken_as_its_change():
    before, after, _ = null_visits("nothing", 0, target="a number")
    gain = after.people["score"] - before.people["score"]
    given = changed(with_columns(before, gain=gain), with_columns(after, gain=gain), "gain")
    assert given.connections["simulated"].equals(changed(before, after, "score").connections["simulated"])
    assert "taken to be its change" in given.cohort.provenance.notes[-1]


def test_the_command_lists_those_with_one_visit_and_chooses_people_at_the_first(trial, tmp_path, cli):
    table = pd.read_csv(trial, sep="\t")
    gone = table[["participant_id", "session"]].sum(axis=1).isin(["sim-0001pre", "sim-0002post"])
    table.loc[(table["participant_id"] == "sim-0003") & (table["session"] == "post"), "mean_fd"] = 0.9
    table[~gone].to_csv(edited := trial.with_name("edited.tsv"), sep="\t", index=False)
    options = [
        "--change",
        "pre,post",
        "--permutations",
        199,
        "--where",
        "hamd_at_pre > 0 and hamd > 12 and mean_fd < 0.5",
    ]
    done = cli("compare", edited, *options, "--out", tmp_path)
    assert "Supported: connections changed differently in the groups from pre to post" in " ".join(done.out.split())
    left_out = dict(pd.read_csv(tmp_path / "exclusions.csv")[["participant_id", "reason"]].to_numpy())
    assert left_out.keys() == {"sim-0001", "sim-0002", "sim-0003"}
    assert (left_out["sim-0002"], left_out["sim-0003"]) == ("no scan at post", "does not meet mean_fd < 0.5 at post")
    account = pd.read_csv(tmp_path / "account.csv").set_index("name")["status"]
    assert set(account.filter(like="sim-0004_")) == {"used"}
    assert restdx.load_run(tmp_path).change.visits == ("pre", "post")
    assert "two sessions" in cli("compare", trial, "--change", "pre", "--out", tmp_path / "b").err
