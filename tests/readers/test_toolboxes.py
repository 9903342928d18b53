"""Matrices as toolboxes and tables of connections hold them."""

import io

import nibabel as nib
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from invented_studies import (
    IDS,
    assert_holds_the_matrices,
    correlations,
    nbs,
    people,
    save,
    series,
)
from scipy.io import savemat

import restdx
from restdx import InputError
from restdx.atlases import known_atlas


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (lambda at: correlations(at) > 0.2, "binary graph"),
        (lambda at: np.vstack([correlations(at), correlations(at + 9)]), "2 matrices"),
    ],
)
def test_what_is_no_matrix_of_correlations_is_named_and_asks_for_no_tr(tmp_path, values, cause):
    for at, person in enumerate(IDS):
        save(tmp_path / f"{person}.txt", values(at))
    with pytest.raises(InputError, match=cause):
        restdx.load_cohort(tmp_path, labelled=False)


def netcc(path, matrix):
    blocks = [io.StringIO(), io.StringIO()]
    for block, values in zip(blocks, (matrix, np.arctanh(matrix * 0.999999).clip(max=4)), strict=True):
        np.savetxt(block, values, "%12.4f", "\t")
    labels = "\t".join(map(str, range(1, 21)))
    head = f"# 20  # Number of network ROIs\n# 2  # Number of netcc matrices\n# WITH_ROI_LABELS\n{labels}\n{labels}\n"
    path.with_name(f"{path.name}_000.netcc").write_text(
        f"{head}# CC\n{blocks[0].getvalue()}# FZ\n{blocks[1].getvalue()}"
    )


def pconn(path, matrix):
    voxels = [nib.cifti2.BrainModelAxis.from_surface([at], 99, "CortexLeft") for at in range(20)]
    parcels = nib.cifti2.ParcelsAxis.from_brain_models([(f"area {at}", own) for at, own in enumerate(voxels)])
    nib.Cifti2Image(matrix, (parcels, parcels)).to_filename(f"{path}.pconn.nii")


def brant(path, matrix):
    savemat(f"{path}_corr.mat", {"corr_r": matrix, "corr_z": 2 * matrix, "corr_p": matrix**2})


def gretna(path, matrix):
    save(path.parent / f"GretnaSFCMatrixZ/z{path.name}.txt", np.arctanh(matrix - np.eye(20)))
    save(path.parent / "GretnaSFCMatrixZ/NodalIndex.txt", np.arange(20))


def test_fslnets_rows_are_read_unless_they_are_test_statistics(tmp_path):
    rows = np.array([(correlations(at) - np.eye(20)).ravel() for at in range(8)])
    people(tmp_path)
    save(tmp_path / "netmats.txt", rows)
    assert_holds_the_matrices(restdx.load_cohort(tmp_path))
    save(tmp_path / "netmats.txt", 9 * np.arctanh(rows))
    with pytest.raises(InputError, match="too large"):
        restdx.load_cohort(tmp_path)


@pytest.mark.parametrize("write", [netcc, pconn, brant, gretna])
def test_a_toolboxs_file_of_one_matrix(tmp_path, write):
    for at, person in enumerate(IDS):
        write(tmp_path / person, correlations(at))
    people(tmp_path)
    assert_holds_the_matrices(restdx.load_cohort(tmp_path))


def test_conns_results_hold_fishers_z_though_none_is_over_1(tmp_path):
    names = np.array([f"atlas.R{at}" for at in range(20)], object)
    for at in range(8):
        z = np.arctanh(np.where(np.eye(20), np.nan, correlations(at)))
        content = {"Z": np.hstack([z, z[:, :2]]), "names": names, "SE": np.ones((1, 20))}
        savemat(tmp_path / f"resultsROI_Subject{at + 1:03}_Condition001.mat", content)
    people(tmp_path, ids=range(1, 9))
    assert_holds_the_matrices(restdx.load_cohort(tmp_path))


@pytest.mark.parametrize("stack", [True, False])
def test_the_nbs_toolboxs_folder(tmp_path, stack):
    cohort = restdx.load_cohort(nbs(tmp_path, stack), positive="column2")
    assert_holds_the_matrices(cohort)
    assert list(cohort.labels) == [0, 1] * 4


@pytest.mark.parametrize(
    "heading",
    [
        lambda a, b: f"R{a + 1:02}_R{b + 1:02}",
        lambda a, b: f"fc.{a + 1}.{b + 1}",
        lambda a, b: "_".join(known_atlas("aal116").names[at] for at in (a, b)),
        lambda a, b: " - ".join(known_atlas("aal116").names[at] for at in (a, b)),
        lambda a, b: f"V{a * 20 - a * (a + 1) // 2 + b - a}",
    ],
)
@pytest.mark.parametrize(
    "write",
    [
        lambda table, folder: table.to_csv(folder / "study.csv", index=False),
        lambda table, folder: table.to_csv(folder / "study.csv", sep=";", decimal=",", encoding="utf-8-sig"),
        lambda table, folder: table.to_excel(folder / "study.xlsx", index=False, startrow=2),
        lambda table, folder: rdata.write_rds(
            folder / "study.rds", table.astype({"ID": object, "Group": object}).rename(columns=str)
        ),
    ],
)
def test_a_table_with_a_column_for_each_connection(tmp_path, heading, write):
    first, second = np.triu_indices(20, 1)
    table = pd.DataFrame(
        [correlations(at)[first, second] for at in range(8)], columns=list(map(heading, first, second))
    )
    write(pd.DataFrame({"ID": IDS, "Group": ["HC", "MDD"] * 4, "age_at_onset": range(8)}).join(table), tmp_path)
    cohort = restdx.load_cohort(tmp_path)
    assert_holds_the_matrices(cohort)
    assert "age_at_onset" in cohort.people


def test_nbs_refuses_an_order_or_a_design_that_is_open(tmp_path):
    save(nbs(tmp_path, stack=False) / "design_sex.txt", np.eye(2)[np.arange(8) // 4], fmt="%d")
    with pytest.raises(InputError, match="several designs"):
        restdx.load_cohort(tmp_path, positive="column2")
    (tmp_path / "matrices/subject08.txt").rename(tmp_path / "matrices/subject10.txt")
    (tmp_path / "matrices/subject07.txt").rename(tmp_path / "matrices/subject7.txt")
    with pytest.raises(InputError, match="leading zeros"):
        restdx.load_cohort(tmp_path, positive="column2")


def test_sheets_of_whole_matrices_add_people_or_are_sessions(tmp_path):
    table = pd.DataFrame([correlations(at).ravel() for at in range(8)]).add_prefix("V").assign(ID=IDS)
    for file, sheets in {
        "sites": {"a": table[:4], "b": table[4:]},
        "visits": {"post": table.assign(late=1), "pre": table.assign(early=1)},
    }.items():
        with pd.ExcelWriter(tmp_path / f"{file}.xlsx") as book:
            for name, rows in sheets.items():
                rows.to_excel(book, sheet_name=name, index=False)
    assert_holds_the_matrices(restdx.load_cohort(tmp_path / "sites.xlsx", labelled=False))
    with pytest.raises(InputError, match="several sessions"):
        restdx.load_cohort(tmp_path / "visits.xlsx", labelled=False)


def test_series_come_before_the_matrices_and_the_tables_copy_beside_them(tmp_path):
    for at, person in enumerate(IDS):
        netcc(tmp_path / person, correlations(at))
        save(tmp_path / f"{person}_000.netts", series(at).T)
    people(tmp_path)
    pyreadstat.write_sav(pd.read_csv(tmp_path / "participants.csv"), tmp_path / "participants.sav")
    assert restdx.load_cohort(tmp_path, tr=2).has_series()


@pytest.mark.parametrize("stack", [True, False])
def test_the_nodes_beside_a_design_have_their_names_and_places(tmp_path, stack):
    names = [f"Left area {at}" for at in range(20)]
    (nbs(tmp_path, stack) / "nodeLabels.txt").write_text("\n".join(names))
    (tmp_path / "matrices/readme.txt").write_text("One file for each person.")
    (atlas,) = restdx.load_cohort(tmp_path, positive="column2").atlases.values()
    assert atlas.names == names
    np.testing.assert_allclose(atlas.coordinates, np.loadtxt(tmp_path / "COG.txt"))


def test_an_r_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    rdata.write_rds(tmp_path / "people.rds", pd.DataFrame({"id": np.zeros(300_000)}))
    monkeypatch.setattr("restdx.readers.text.LARGEST_FILE", 1 << 20)
    with pytest.raises(InputError, match="unpacked, it takes 2 MB"):
        restdx.load_cohort(tmp_path / "people.rds")


@pytest.mark.parametrize("listed", ["in a cell array", "in a text file", "as numbers"])
@pytest.mark.parametrize("given", ["", "everyone.mat"])
def test_a_stack_is_in_the_order_of_its_own_list_of_ids(tmp_path, listed, given):
    order, regions = [3, 0, 7, 1, 6, 2, 5, 4], [f"area {at}" for at in range(20)]
    variables = {"FC": np.stack([correlations(at) for at in order], axis=2), "roi_names": np.array(regions, object)}
    if listed == "in a text file":
        (tmp_path / "subject_list.txt").write_text("\n".join(IDS[at] for at in order))
    else:
        variables["subjects"] = np.add(order, 1.0) if listed == "as numbers" else np.array(IDS, object)[order]
    savemat(tmp_path / "everyone.mat", variables)
    people(tmp_path)
    cohort = restdx.load_cohort(tmp_path / given, participants=tmp_path / "participants.csv")
    assert cohort.ids == IDS
    assert_holds_the_matrices(cohort)
    assert next(iter(cohort.atlases.values())).names == regions
