"""Real cohorts and format samples, which the project may not hold."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import noise, people_table, run, with_columns, with_series
from torch.nn.functional import normalize

import restdx
from restdx import InputError, load_cohort
from restdx.models import training
from restdx.quality.inspection import inspect
from restdx.quality.rescans import with_rescans_grouped
from restdx.readers.series.files import read_series
from restdx.readers.series.regions import read_region_table
from restdx.readers.tables.people import read_people
from restdx.targets import SeveralClasses

pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture(scope="module")
def cohorts(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohorts")
    subprocess.run([sys.executable, shared / "cohorts/unpack", folder], check=True, capture_output=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def abide(cohorts):
    return load_cohort(cohorts / "abide")


def test_abide_has_one_duplicate_pair_and_right_trs(abide):
    assert list(abide.exclusions["participant_id"]) == ["Yale_0050578", "Yale_0050602"]
    filters = inspect(abide).filters
    assert filters["edge_hz"].between(0.09, 0.11).all()
    assert filters["implied_tr"].isna().all()


def test_abide_as_downloaded_equals_its_cohort_table(cohorts, abide):
    (cohorts / "abide/cohort.tsv").unlink()
    raw = load_cohort(cohorts / "abide")
    raw = raw[[raw.ids.index(person) for person in abide.ids]] if len(raw) == len(abide) else raw
    assert raw.provenance.layout == "ABIDE PCP"
    assert raw.ids == abide.ids
    assert (raw.labels == abide.labels).all()
    for name in abide.atlases:
        assert all(
            np.array_equal(a.values, b.values) and a.tr == b.tr
            for a, b in zip(raw.scans(name), abide.scans(name), strict=True)
        )


def test_depression_has_one_duplicate_and_tangent_reaches_its_figure(cohorts):
    cohort = load_cohort(cohorts / "depression")
    assert list(cohort.exclusions["participant_id"]) == ["NC019"]
    assert run("tangent", cohort).interval("tangent").value >= 0.59


def test_abide_is_supported_at_autos_figures(abide):
    result = run("auto", abide, permutations=None)
    assert result.verdicts["auto"].finding == "supported"
    assert result.interval("auto").value >= 0.785
    assert run("auto", abide, cv="site").interval("auto").value >= 0.77


def test_age_is_judged_although_abides_confounds_have_many_repeated_terms(abide):
    result = run("auto", abide, target="age", cv="kfold", seeds=1)
    assert result.verdicts["auto"].finding == "supported"
    assert result.interval("auto").value >= 0.79


def test_auto_reaches_its_figure_on_depression(cohorts):
    result = run("auto", load_cohort(cohorts / "depression"), cv="kfold")
    assert len(result.metrics) == 10
    assert result.interval("auto").value >= 0.6


def test_auto_reads_no_length_in_healthy_peoples_scans_and_tangent_less_without_its_diagonal(abide):
    healthy, aucs = abide[(abide.sites == "NYU") & (abide.labels == 0)], []
    for seed in range(4):
        ill = np.random.default_rng(seed).permutation(len(healthy)) % 2
        series = [scan.values[: 117 if cut else None] for scan, cut in zip(healthy.scans("aal116"), ill, strict=True)]
        cohort = restdx.Cohort.from_arrays({"aal116": series}, ill, tr=2)
        aucs.append(
            run(["auto", "tangent", restdx.Tangent(diagonal=True)], cohort, cv="kfold", folds=4).summary()["auc"]
        )
    auto, without, with_diagonal = np.mean(aucs, axis=0)
    assert auto < 0.56
    assert without < with_diagonal - 0.05


def test_hwstcls_pretraining_tells_a_region_from_the_others(abide):
    cohort, unseen = abide[:640:4], abide[-16:]
    model = restdx.HWSTCL(pretrain_epochs=12, epochs=1, holdout=0).fit(cohort, cohort.labels)
    # An encoder that gives all regions one embedding cannot get under 0.2 / 1.2.
    assert model.training_.history[-2].losses["pretraining"] < 0.15
    X, strengths = training.gather(model._inputs(unseen), np.arange(16))
    Z = normalize(model._network.encode(X, model._network.adjacency(strengths))[0], dim=-1)
    cosines = (Z[:, :-1] @ Z[:, 1:].mT).mean(dim=(0, 1)).numpy()
    itself, others = cosines.diagonal(), (cosines.sum(axis=1) - cosines.diagonal()) / 115
    assert np.mean(itself > others) > 0.95
    assert itself.mean() > others.mean() + 0.05


def test_real_rescans_are_grouped_and_cobres_verdict_speaks_of_motion(shared, tmp_path):
    subprocess.run([sys.executable, shared / "cohorts/unpack", tmp_path, "kirby21", "cobre"], check=True)
    kirby = with_rescans_grouped(load_cohort(tmp_path / "kirby21", labelled=False))
    groups = pd.Series(kirby.groups).groupby(kirby.people["person"])
    assert (groups.nunique() == 1).mean() >= 0.9
    assert np.bincount(kirby.groups).max() == 2
    scans = load_cohort(tmp_path / "kirby21", labelled=False)
    visits = (scans[np.char.endswith(scans.ids, visit)] for visit in ("visit1", "visit2"))
    before, after = (with_columns(each, participant_id=each.people["person"].astype(str)) for each in visits)
    assert restdx.compare(before, after=after, permutations=499, progress=False).finding == "not shown"
    people = pd.read_csv(tmp_path / "cobre/cohort.tsv", sep="\t")
    matrices = {"r64": [np.loadtxt(tmp_path / "cobre" / name, delimiter=",") for name in people["matrix_r64"]]}
    cobre = restdx.Cohort.from_arrays(matrices=matrices, labels=people["diagnosis"] != "control", people=people)
    assert "motion" in str(run("auto", cobre, cv="kfold").verdicts["auto"])


def test_few_ordinary_people_get_cannot_say_and_all_spoiled_scans_do(abide):
    held = np.isin(abide.sites, ["NYU", "OHSU", "CMU", "UM_2"])
    model = restdx.train(
        restdx.Tangent(atlases="aal116", shrinkage=0.5), abide[~held][::3], folds=2, jobs=1, progress=False
    )
    assert model.predict(abide[held])["probability"].isna().mean() < 0.05
    rng = np.random.default_rng(0)
    for spoil in (lambda at, v: noise(at, *v.shape), lambda _, v: rng.permutation(v, axis=1)):
        assert model.predict(with_series(abide[held][::4], spoil))["probability"].isna().all()


@pytest.mark.parametrize(
    ("sample", "options", "atlas", "shape", "tr"),
    [
        ("abide/Pitt_0050003_rois_ho.1D", {}, "ho111", (196, 111), 1.5),
        ("dpabi/ROISignals_MDD001.mat", {"tr": 2}, "rois164", (180, 164), 2),
        ("halfpipe", {}, "halfpipe434", (152, 434), 2),
    ],
)
def test_a_real_series_is_read(shared, tmp_path, sample, options, atlas, shape, tr):
    source = shared / "formats" / sample
    folder = source if source.is_dir() else shutil.copy(source, tmp_path) and tmp_path
    (scan,) = load_cohort(folder, labelled=False, **options).scans(atlas)
    assert (scan.values.shape, scan.tr) == (shape, tr)


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ("mat73/testhdf5_7.4_GLNX86.mat", "no frames x regions table"),
        ("bold/functional.nii", "restdx extract"),
        ("cifti/Conte69.MyelinAndCorrThickness.32k_fs_LR.ptseries.nii", "Too short"),
        ("fmriprep/sub-10159_task-rest_desc-confounds_timeseries.tsv", "a table of confounds"),
    ],
)
def test_a_real_file_that_is_no_usable_series_is_refused_with_the_true_reason(shared, tmp_path, sample, cause):
    table = people_table(tmp_path / "cohort.tsv", ["a"], tr=2, series_own=shared / "formats" / sample)
    with pytest.raises(InputError, match=cause):
        restdx.Tangent().check(load_cohort(table, labelled=False))


def test_real_tables_are_read(shared):
    people = read_people(shared / "formats/participants/participants.tsv")
    assert set(people["diagnosis"]) == {"depr", "control"}
    assert set(people["sex"]) == {"M", "F"}
    assert len(read_region_table("4s", shared / "formats/xcpd/atlas-4S156Parcels_dseg.tsv").networks) == 156
    with pytest.raises(InputError, match="no heading row"):
        read_region_table("own", shared / "formats/halfpipe/atlas-Schaefer2018Combined_dseg.tsv")
    assert read_series(next((shared / "formats/cifti").iterdir())).names


def test_on_abide_a_sham_class_is_at_chance_and_autism_is_found(abide):
    is_sham = (abide.labels == 0) & (np.random.default_rng(0).random(len(abide)) < 0.4)
    cohort = with_columns(abide, diagnosis=abide.people["diagnosis"].mask(is_sham, "sham"))
    pairs = run("auto", cohort.with_target(SeveralClasses(("control", "autism", "sham")))).verdicts["auto"].pairs
    assert pairs["autism against control"].estimate.value > 0.74
    assert pairs["autism against control"].finding == "supported"
    assert pairs["sham against control"].estimate.low < 0.5 < pairs["sham against control"].estimate.high
    assert pairs["sham against control"].finding == "not shown"
