"""What BIDS pipelines and DPABISurf write by default."""

import numpy as np
import pandas as pd
import pytest
from invented_studies import IDS, bids, outcomes, save, series, two_sessions

import restdx


def test_bids_sessions_and_phenotypes_add_columns(tmp_path):
    bids(tmp_path, "seg-Own_stat-mean_timeseries.tsv", sessions=(1, 2))
    for at, person in enumerate(IDS):
        (tmp_path / person / f"{person}_sessions.tsv").write_text(
            f"session_id\tage\nses-1\t{20 + at}\nses-2\t{30 + at}\n"
        )
    (tmp_path / "phenotype").mkdir()
    (tmp_path / "phenotype/bdi.tsv").write_text("participant_id\tbdi\n" + "".join(f"{p}\t{p[-1]}\n" for p in IDS[::-1]))
    table = restdx.load_cohort(tmp_path, tr=2, session="2").people
    assert list(table["age"]) == list(range(30, 38))
    assert list(table["bdi"]) == list(range(1, 9))


def test_outcomes_at_a_visit_without_a_scan_keep_the_tables_own_values(tmp_path):
    cohort = restdx.load_cohort(outcomes(tmp_path), tr=2, session="1", where="timepoint == 4")
    assert list(cohort.people["outcome"]) == pytest.approx(4 + np.arange(1, 8) / 100)
    assert list(cohort.exclusions["participant_id"]) == ["sub-01"]


def test_cpacs_two_volumes_of_aal_are_one_run_and_its_motion_is_jenkinsons(tmp_path):
    for atlas in ("aal", "AAL"):
        bids(tmp_path, f"atlas-{atlas}_desc-Mean_timeseries.1D", 116)
    for folder in tmp_path.glob("*/ses-1/func"):
        heading = "Framewise displacement power\tFramewise displacement Jenkinson"
        save(folder / f"{folder.parts[-3]}_ses-1_task-rest_motion.tsv", np.tile([0.3, 0.1], (100, 1)), header=heading)
    table = restdx.load_cohort(tmp_path, tr=2).people
    assert set(table["frames"]) == {100}
    assert list(table["mean_fd"]) == pytest.approx([0.1] * 8)


def test_an_atlas_is_known_by_its_full_name_and_may_still_be_called_by_it(tmp_path):
    bids(tmp_path, "seg-Schaefer2018200Parcels7Networks_desc-denoiseSimple_timeseries.tsv", 200)
    assert restdx.load_cohort(tmp_path, tr=2).atlas("schaefer200").has_coordinates
    assert len(restdx.load_cohort(tmp_path, tr=2, atlases="schaefer2018200parcels7networks")) == 8


def test_a_hash_is_no_part_of_a_regions_name(tmp_path):
    names = [f"Area {at}" for at in range(20)]
    bids(tmp_path, "seg-Toy_stat-mean_timeseries.tsv", header="\t".join(f"{name}_hash-0a1b" for name in names))
    assert restdx.load_cohort(tmp_path, tr=2).atlas("toy").names == names


@pytest.mark.parametrize("merged", [False, True])
def test_dpabisurfs_hemispheres_lie_side_by_side(tmp_path, merged):
    schaefer = "Schaefer2018_400Parcels_7Networks_order.label.gii"
    for at, person in enumerate(IDS):
        values = series(at, 536)
        masks = {
            "FunSurfLH": {"fsaverage5_lh_Own.label.gii": 10, f"fsaverage5_lh_{schaefer}": 200},
            "FunSurfRH": {"fsaverage5_rh_Own.label.gii": 10, f"fsaverage5_rh_{schaefer}": 200},
            "FunVolu": {f"ROI_1_{IDS[0] if merged else person}_aal.nii": 116},
        }
        parts = dict(zip(masks, np.split(values, [210, 420], axis=1), strict=True))
        if merged:
            masks, parts = {"all": {mask: n for own in masks.values() for mask, n in own.items()}}, {"all": values}
        for part, own in masks.items():
            save((folder := tmp_path / part / "ROISignals_WCF") / f"ROISignals_{person}.txt", parts[part])
            rows = "".join(f"0\t{label + 1}\t{mask}\n" for mask, size in own.items() for label in range(size))
            key = "ROI_OrderKey.tsv" if merged else f"ROI_OrderKey_{person}.tsv"
            (folder / key).write_text("Order\tLabel in Mask\tROI Definition\n" + rows)
    cohort = restdx.load_cohort(tmp_path, tr=2, atlases="schaefer400,aal116", labelled=False)
    for atlas, columns in {"schaefer400": np.r_[10:210, 220:420], "aal116": np.r_[420:536]}.items():
        assert np.corrcoef(cohort.scans(atlas)[7].values.T) == pytest.approx(
            np.corrcoef(values[:, columns].T), abs=1e-3
        )


def test_two_questionnaires_totals_stay_apart(tmp_path):
    (two_sessions(tmp_path) / "phenotype").mkdir()
    for name, total in {"aq": 1, "bdi": 2}.items():
        pd.DataFrame({"participant_id": IDS, "total": total}).to_csv(
            tmp_path / f"phenotype/{name}.tsv", sep="\t", index=False
        )
    table = restdx.load_cohort(tmp_path, tr=2, session="1").people
    assert table[["aq_total", "bdi_total"]].mean().tolist() == [1, 2]


@pytest.mark.parametrize(("heading", "label"), [("diagnosis", None), ("scid_result", "scid_result")])
def test_the_diagnosis_may_be_in_the_phenotype_folder(tmp_path, heading, label):
    table = pd.read_csv(bids(tmp_path, "seg-Own_stat-mean_timeseries.tsv") / "participants.csv")
    (tmp_path / "phenotype").mkdir()
    table[::-1].rename(columns={"diagnosis": heading}).to_csv(tmp_path / "phenotype/scid.tsv", sep="\t", index=False)
    table.drop(columns="diagnosis").assign(age=30).to_csv(tmp_path / "participants.csv", index=False)
    cohort = restdx.load_cohort(tmp_path, tr=2, label=label)
    assert cohort.labels.tolist() == [0, 1] * 4
    assert "age" in cohort.people
