import numpy as np
import pandas as pd
import pytest
from generated import rest_meta_mdd
from helpers import small_cohort, with_series, write_small

from restdx import HWSTCL, load_cohort
from restdx.papers import PAPERS
from restdx.papers.design import Schedule
from restdx.workflows.reproduce import prepare


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return rest_meta_mdd(tmp_path_factory.mktemp("rest-meta-mdd"), both_branches=False)


def test_hwstcls_study_has_its_size_and_cohort_and_shares_the_full_model(download):
    prepared = prepare(PAPERS["hwstcl"], load_cohort(download), Schedule(seeds=1))
    # 13 other methods, the full model, our defaults, 4 + 4 + 5 variants, and 7 + 15 + 6 other points of the sweeps.
    assert len(prepared.tasks) == 10 * (13 + 2 + 13 + 28)
    assert {site for task in prepared.tasks for site in prepared.cohort.sites[task.fold.train]} == {
        "S19",
        "S20",
        "S21",
        "S25",
    }
    assert sum(task.trace for task in prepared.tasks) == 10


def test_a_point_that_the_cohort_cannot_support_is_skipped_with_the_reason():
    cohort = with_series(small_cohort(), lambda _, values: values[:150])
    (sweep,) = (
        part for part in prepare(PAPERS["hwstcl"], cohort, Schedule(seeds=1)).parts if part.part.name == "fig3a"
    )
    assert len(sweep.arms) == 6
    assert "Skipped 24: HWSTCL needs scans of 168 frames" in sweep.notes[0]


@pytest.mark.parametrize(("paper", "tables"), [("hwstcl", 10), ("knowmdd", 9)])
def test_a_quick_run_writes_every_part_labelled_and_resumes(tmp_path, cli, paper, tables):
    cohort = small_cohort(24, sites=3)
    command = ["reproduce", paper, tmp_path / "data", "--out", tmp_path / "out", "--quick", "--jobs", 1]
    command += write_small(tmp_path / "data", cohort)
    dry = cli(*command, "--dry-run", "--only", "table1,bias")
    assert "fits" in dry.out
    assert "table1" in dry.out
    assert "table2" not in dry.out
    assert not (tmp_path / "out").exists()
    assert cli(*command, "--only", "bias").code == 0
    done = cli(*command)
    assert done.code == 0
    assert "Resuming: 2 of" in done.err
    for kind in ("csv", "tex"):
        files = list((tmp_path / "out/tables").glob(f"*.{kind}"))
        assert len(files) == tables
        assert all("trial run" in path.read_text() for path in files)
    assert len(list((tmp_path / "out/figures").rglob("*.pdf"))) >= 6
    page = (tmp_path / "out/report.html").read_text()
    assert "trial run" in page
    assert "[70.43]" not in page
    assert page.count("(biased)") == 1
    assert "s defaults)" in page
    assert "Balanced accuracy" in page
    table = pd.read_csv(tmp_path / "out/tables/table1.csv").set_index("method")
    assert table["basis"].notna().all()
    assert "Skipped" not in page.partition("Table 1")[2].partition("<h2")[0]
    if paper == "hwstcl":
        assert len(table) == 16
        assert np.isnan(table.loc["Long-Interval STGC", "accuracy"])
        assert "[67.53]" in page
    else:
        assert len(table) == 2 * 4 + 7 + 1
        assert table.loc["MISO-DNN, first + second", "basis"] == "restdx's stand-in"
        predictions = pd.read_csv(tmp_path / "out/predictions.csv")
        right = ((predictions["probability"] >= 0.5) == predictions["label"]).groupby(predictions["model"]).mean()
        shown = pd.read_csv(tmp_path / "out/tables/table3.csv")["accuracy"].dropna()
        assert sorted(right.filter(like="table3")) == pytest.approx(sorted(shown))
    assert all("trial run" in path.read_text() for path in (tmp_path / "out/figures").rglob("*.svg"))
    own = {"hwstcl": "fig4-as-published/first_connections.pdf", "knowmdd": "fig2/second.pdf"}[paper]
    assert (tmp_path / "out/figures" / own).is_file()


def test_on_rest_meta_mdd_transfer_is_from_s20_with_the_published_figures_beside(download, tmp_path, cli):
    assert (
        cli("reproduce", "knowmdd", download, "--out", tmp_path, "--quick", "--only", "table3", "--jobs", 1).code == 0
    )
    table = pd.read_csv(tmp_path / "tables/table3.csv")
    assert table[["method", "people", "published_accuracy"]].to_numpy().tolist() == [
        ["S20 to S21", 10, 0.641],
        ["S20 to S25", 10, 0.6711],
    ]
    assert len(list((tmp_path / "fits").iterdir())) == 1
    assert "[64.10]" in (tmp_path / "report.html").read_text()


def test_picking_the_epoch_on_the_test_fold_inflates_a_null_result(tmp_path, cli):
    regions = write_small(tmp_path / "data", small_cohort(effect=0))
    options = ["--only", "bias", "--set", "knowmdd.epochs=30", "--set", "knowmdd.learning_rate=0.01", "--jobs", 1]
    assert cli("reproduce", "knowmdd", tmp_path / "data", "--out", tmp_path / "out", *regions, *options).code == 0
    honest, biased, bias = pd.read_csv(tmp_path / "out/tables/bias.csv")["accuracy"]
    assert bias > 0.05
    assert np.isclose(biased - honest, bias)


def main_models(paper, **settings):
    prepared = prepare(PAPERS[paper], small_cohort(), Schedule(seeds=1, settings={paper: settings}))
    return {part.part.name: part for part in prepared.parts}


def test_the_papers_rows_keep_its_settings_and_last_epoch_and_one_row_has_our_defaults():
    published, ours = (arm.tasks[0].model for arm in main_models("hwstcl")["table1"].arms if arm.arm.model == "hwstcl")
    stated = {"pretrain_epochs": 40, "epochs": 120, "learning_rate": 0.002, "dropout": 0.2, "holdout": 0, "patience": 0}
    assert stated.items() <= published.get_params().items()
    assert ours.get_params() == HWSTCL(atlas="first").get_params()


def test_knowmdds_rows_have_its_stated_rate_and_a_users_patience_gets_a_hold_out():
    (arm,) = main_models("knowmdd")["bias"].arms
    assert {"learning_rate": 1e-4, "average": False, "holdout": 0}.items() <= arm.tasks[0].model.get_params().items()
    assert main_models("knowmdd", patience=50)["bias"].tasks[0].model.holdout > 0


def test_gcn_is_one_model_in_both_of_knowmdds_tables():
    parts = main_models("knowmdd")
    first, second = (next(a for a in parts[name].arms if a.arm.label.startswith("GCN")) for name in ("table1", "fig4"))
    assert [task.key for task in first.tasks] == [task.key for task in second.tasks]


def test_the_users_atlas_is_every_methods():
    for task in main_models("hwstcl", atlas="second")["table1"].tasks:
        assert task.model.atlases_in(small_cohort()) == ["second"]


def test_the_users_setting_holds_except_in_the_rows_that_vary_it_which_say_so():
    parts = main_models("knowmdd", walk_length=2)
    assert {task.model.walk_length for name in ("fig4", "fig5b", "bias") for task in parts[name].tasks} == {2}
    assert {task.model.walk_length for task in parts["fig5a"].tasks} == set(range(2, 9))
    assert "knowmdd.walk_length does not apply" in parts["fig5a"].notes[0]
    assert not parts["fig4"].notes
