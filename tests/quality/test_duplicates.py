from dataclasses import replace

import numpy as np
from helpers import noise, run, with_series
from hypothesis import given, settings
from hypothesis import strategies as st

import restdx
from restdx.cohort.store import ScanStore
from restdx.features.connectivity import correlation_matrix
from restdx.features.connectome import Connectome
from restdx.features.scan import Scan
from restdx.quality import duplicates
from restdx.quality.duplicates import find_duplicates, without_duplicates

COHORT = restdx.simulate(40, sites=1, atlases=["aal116"])


def with_copy(source, target, blur, shift=0):
    copy = 300 * (COHORT.scans()[source].values + blur * noise(0, 200, 116))[shift:] + 7
    return with_series(COHORT, lambda at, values: copy if at == target else values)


@settings(max_examples=10)
@given(st.integers(0, 19), st.integers(20, 39), st.floats(0, 0.6), st.integers(0, 10))
def test_a_rescaled_noisy_shifted_copy_is_the_one_pair_found(source, target, blur, shift):
    assert [pair[:2] for pair in find_duplicates(with_copy(source, target, blur, shift))] == [(source, target)]


def test_a_large_cohorts_sample_of_connections_still_shows_the_copy(monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_RUNS_IN_FULL", 4)
    assert [pair[:2] for pair in find_duplicates(with_copy(3, 30, 0.6, 10))] == [(3, 30)]


def test_evaluate_keeps_one_copy_or_none_where_diagnoses_differ_and_says_so(tmp_path):
    (a, b, *_), (c, *_) = (np.flatnonzero(COHORT.labels == label) for label in (1, 0))
    for target, gone in ((b, [a]), (c, [a, c])):
        out = tmp_path / str(target)
        tested = run("site", with_copy(a, target, 0.1), cv="kfold", out=out).predictions["participant_id"]
        assert set(COHORT.ids) - set(tested) == {COHORT.ids[at] for at in gone}
        assert all(COHORT.ids[a] in (out / name).read_text() for name in ("exclusions.csv", "report.html"))


def test_a_copy_is_found_as_someones_second_run():
    scans = COHORT.scans()
    scans[9] = Scan.join([scans[9], scans[3]])
    cohort = replace(COHORT, stores={"aal116": ScanStore(COHORT.atlas("aal116"), scans)})
    assert [pair[:2] for pair in find_duplicates(cohort)] == [(3, 9)]


def test_copies_among_matrices_are_reported_without_a_word_of_series():
    cohort = with_copy(3, 30, 0.1)
    matrices = [Connectome.from_correlations(correlation_matrix(scan)) for scan in cohort.scans()]
    cohort = replace(cohort, stores={"aal116": ScanStore(cohort.atlas("aal116"), matrices)})
    detail = without_duplicates(cohort).exclusions["detail"].iloc[0]
    assert "(connectivity r = " in detail
    assert "series" not in detail
