"""The cache spares work, and changes no result."""

import os
import stat
import subprocess
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from helpers import run, small_cohort, start, write_small
from hypothesis import given, settings
from hypothesis import strategies as st
from invented_studies import IDS, bids, correlations, people, plain, save, series

import restdx
from restdx.cache import Record, open_cache
from restdx.cohort.digests import cohort_digest
from restdx.features import connectivity
from restdx.readers.series import files

CACHE = Path(".restdx-cache")


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that are parsed."""
    names, parse = [], files._parse
    monkeypatch.setattr(files, "_parse", lambda path, axes: names.append(path.name) or parse(path, axes))
    return names


def listed(folder, kind="series"):
    for at, person in enumerate(IDS):
        save(folder / f"{person}.txt", series(at) if kind == "series" else correlations(at))
    people(folder, "cohort.csv", tr=2, **{f"{kind}_own": [f"{person}.txt" for person in IDS]})
    return folder


def overwrite(path, values):
    """To the same size and time."""
    before = path.stat()
    save(path, values, fmt="%+012.6f")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def packs():
    return sorted(CACHE.glob("*/*.pack"))


def outcome(folder, **options):
    cohort = restdx.load_cohort(folder, **options)
    scores = run("auto", cohort, cv="kfold", folds=2, seeds=1)
    return cohort_digest(cohort), cohort.provenance, scores.predictions.to_dict(), scores.warnings


@pytest.mark.parametrize("kind", ["series", "matrix"])
def test_a_file_is_parsed_once_under_any_name_and_again_when_it_is_edited(tmp_path, parsed, kind):
    restdx.load_cohort(listed(tmp_path / "study", kind))
    assert len(parsed) == 8
    restdx.load_cohort((tmp_path / "study").rename(tmp_path / "moved"))
    assert len(parsed) == 8
    overwrite(tmp_path / "moved/sub-03.txt", series(99) if kind == "series" else correlations(99))
    restdx.load_cohort(tmp_path / "moved")
    assert parsed[8:] == ["sub-03.txt"]


def test_a_later_command_computes_no_feature_of_ours_but_computes_a_users(tmp_path, monkeypatch):
    first = restdx.load_cohort(listed(tmp_path / "study")).features(connectivity.fisher_z_edges, "own")[:]
    computed, pearson = [], connectivity.pearson
    monkeypatch.setattr(connectivity, "pearson", lambda values: computed.append(1) or pearson(values))
    again = restdx.load_cohort(tmp_path / "study")
    np.testing.assert_array_equal(again.features(connectivity.fisher_z_edges, "own")[:], first)
    assert not computed
    for weight in ("1", "2"):
        Path("weight").write_text(weight)
        own = restdx.load_cohort(tmp_path / "study").features(lambda scan: [float(Path("weight").read_text())], "own")
        assert (own[:] == float(weight)).all()


STEPS = st.lists(
    st.tuples(st.sampled_from(["edit", "swap", "tr", "rows", "damage", "cut", "delete"]), st.integers(0, 10**6)),
    min_size=1,
    max_size=3,
)


@settings(max_examples=10)
@given(STEPS)
def test_cached_and_uncached_results_are_the_same_whatever_happens_between_commands(steps):
    with TemporaryDirectory() as name, chdir(name):
        folder, options = plain(Path("study")), {"tr": 2}
        for at, person in enumerate(IDS):
            overwrite(folder / f"{person}.txt", series(at))
        outcome(folder, **options)
        for step, number in steps:
            one, other = (folder / f"{IDS[(number + at) % 8]}.txt" for at in (0, 1))
            pack = packs()[number % len(packs())]
            content = bytearray(pack.read_bytes())
            if step == "edit":
                overwrite(one, series(100 + number))
            elif step == "swap":
                one.rename("aside"), other.rename(one), Path("aside").rename(other)
            elif step in ("tr", "rows"):
                options[step] = 1.5 if step == "tr" else "frames"
            elif step == "damage":
                content[number % len(content)] ^= 1
                pack.write_bytes(content)
            elif step == "cut":
                pack.write_bytes(content[: number % len(content)])
            else:
                pack.unlink()
            assert outcome(folder, **options) == outcome(folder, cache=False, **options)


def test_censoring_and_the_account_come_from_the_files_as_they_now_are(tmp_path):
    names = "\t".join(["csf", *(f"area{at}" for at in range(19))])
    folder = bids(tmp_path / "study", "seg-Own_stat-mean_timeseries.tsv", header=names)
    flags = folder / "sub-01/ses-1/func/sub-01_ses-1_task-rest_outliers.tsv"
    for censored in (5, 9, 9):
        save(flags, np.arange(100) < censored, fmt="%d", header="framewise_displacement")
        cached, fresh = (restdx.load_cohort(folder, tr=2, cache=cache) for cache in (True, False))
        assert cached.people["frames"][0] == 100 - censored
        assert cached.provenance == fresh.provenance


def test_two_commands_at_once_write_what_an_uncached_one_does(tmp_path, cli):
    command = ["compare", tmp_path / "data", *write_small(tmp_path / "data", small_cohort()), "--permutations", 99]
    both = [start(*command, "--out", out, stderr=subprocess.PIPE) for out in ("first", "second")]
    assert ".restdx-cache" not in cli(*command, "--out", "plain", "--no-cache").err
    assert all(".restdx-cache" in each.communicate()[1] for each in both)
    assert cli(*command, "--out", "later").code == 0
    for out in ("first", "second", "later"):
        pd.testing.assert_frame_equal(*(pd.read_csv(f"{each}/first_connections.csv") for each in (out, "plain")))


def test_it_is_private_and_ignored_by_git_and_does_not_fill_the_output_folder(tmp_path, cli):
    CACHE.mkdir(mode=0o755)
    restdx.load_cohort(listed(tmp_path / "study"))
    assert stat.S_IMODE(CACHE.stat().st_mode) == 0o700
    assert {stat.S_IMODE(pack.stat().st_mode) for pack in packs()} == {0o600}
    assert (CACHE / ".gitignore").read_text() == "*\n"
    (tmp_path / "empty").mkdir()
    with chdir(tmp_path / "empty"):
        assert cli("inspect", tmp_path / "study", "--out", ".").code == 0


def test_it_stays_in_its_limit_by_dropping_what_was_unused_for_longest(monkeypatch):
    monkeypatch.setenv("RESTDX_CACHE_GB", "0.00025")
    for key in "abc":
        cache = open_cache(True)
        cache.put("kind", [(key, Record(None, [np.zeros(100_000, np.uint8)]))])
        for pack in packs():
            os.utime(pack, (pack.stat().st_mtime - 10,) * 2)
        dict(cache.get("kind", "a" if key == "b" else ""))
        for pack in packs():
            os.utime(pack, (pack.stat().st_mtime - 10,) * 2)
    assert set(dict(cache.get("kind", "abc"))) == {"a", "c"}
    cache.put("kind", [("large", Record(None, [np.zeros(300_000, np.uint8)]))])
    assert sum(pack.stat().st_size for pack in packs()) < 250_000


@pytest.mark.parametrize("trouble", ["a file", "other files", "another user's", "a full disk"])
def test_a_cache_that_cannot_be_used_is_done_without(tmp_path, monkeypatch, trouble):
    def full(*_):
        raise OSError(28, "No space left on device")

    if trouble == "a file":
        CACHE.write_text("mine")
    elif trouble == "other files":
        CACHE.mkdir(), (CACHE / "thesis.docx").write_text("mine")
    elif trouble == "another user's":
        monkeypatch.setattr(os, "getuid", lambda: 4321)
    else:
        monkeypatch.setattr("restdx.cache.save_file", full)
    assert outcome(listed(tmp_path / "study")) == outcome(tmp_path / "study", cache=False)
    assert not packs()
