import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import small_cohort, with_columns, write_small


@pytest.fixture
def study(tmp_path):
    write_small(tmp_path / "data")
    return tmp_path / "data"


def edit_table(study, change):
    change(pd.read_csv(study / "cohort.tsv", sep="\t")).to_csv(study / "cohort.tsv", sep="\t", index=False)


def test_help_imports_no_science():
    code = "import sys, restdx.cli; print({'numpy', 'pandas', 'torch', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_simulated_cohort_is_evaluated_and_labelled_so(tmp_path, cli):
    assert cli("simulate", tmp_path / "sim", "--people", 24, "--atlas", "aal116").code == 0
    done = cli("evaluate", tmp_path / "sim", "--out", tmp_path / "out", "--folds", 3, "--jobs", 1)
    assert done.code == 0
    assert done.out.startswith("auto: Supported")
    assert "Simulated data" in done.out
    assert "Running 42 fits" in done.err
    assert cli("simulate", tmp_path / "sim").code == 2


SPOILED = {
    "sim-0003_first.npy: there is no such file": lambda study: (study / "sim-0003_first.npy").unlink(),
    "60 x 5, and the other files have": lambda study: np.save(study / "sim-0003_first.npy", np.eye(60, 5) + 1),
    "No TR for sim-0001": lambda study: edit_table(study, lambda table: table.drop(columns="tr")),
    "one class": lambda study: edit_table(study, lambda table: table.assign(diagnosis="MDD")),
    "10 folds need 10 people": lambda study: edit_table(study, lambda table: table[:12]),
    "Too short: sim-0003 (20)": lambda study: np.save(path := study / "sim-0003_first.npy", np.load(path)[:20]),
    "the ID sim-0001 is repeated": lambda study: edit_table(study, lambda table: pd.concat([table, table[:1]])),
}


@pytest.mark.parametrize("message", SPOILED)
def test_bad_data_exits_2_before_anything_is_written(study, tmp_path, cli, message):
    SPOILED[message](study)
    done = cli("evaluate", study, "--out", tmp_path / "out")
    assert done.code == 2
    assert message in done.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "tangnet"], "Did you mean 'tangent'"),
        (["--set", "auto.shrink=1"], "Did you mean 'shrinkage'"),
        (["--set", "hwstcl.tau=0.4"], "names no model of this run"),
        (["--set", "auto"], "MODEL.NAME=VALUE"),
        (["--search", "auto.window=30,9"], "auto.window is '9'"),
        (["--where", "__import__('os')"], "Cannot use the condition"),
        (["--where", "age > 200"], "nobody is left"),
        (["--atlas", "cc200"], "no series in atlas 'cc200'"),
        (["--group", "familly"], "Unknown column for --group"),
        (["--confounds", "diagnosis"], "it is no confound"),
        (["--jobs", "0"], "--jobs is 0"),
        (["--tr", "2000"], "give it in seconds"),
        (["--config", "absent.toml"], "absent.toml: there is no such file"),
    ],
)
def test_a_bad_option_exits_2(study, tmp_path, cli, options, message):
    done = cli("evaluate", study, "--out", tmp_path / "out", *options)
    assert done.code == 2
    assert message in done.err
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(study, cli):
    before = sorted(study.iterdir())
    done = cli("evaluate", study, "--out", study)
    assert done.code == 2
    assert "holds other files" in done.err
    assert sorted(study.iterdir()) == before


def test_typed_options_override_the_config_file(study, tmp_path, cli):
    config = tmp_path / "run.toml"
    config.write_text(
        'model = ["tangent"]\nfolds = 5\nseeds = 2\njobs = 1\nbaselines = false\n'
        "[tangent]\nshrinkage = [0.2]\npenalty = 2\n"
    )
    options = ["--config", config, "--folds", 2, "--set", "tangent.penalty=3", "--search", "tangent.parts=1,2"]
    assert cli("evaluate", study, "--out", tmp_path / "out", *options).code == 0
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["protocol"]["folds"], record["protocol"]["seeds"], list(record["models"])) == (2, 2, ["tangent"])
    searched = record["models"]["tangent"]["model"]
    assert (searched["shrinkage"], searched["penalty"]) == ([0.2], [3])
    assert "chosen parts" in (tmp_path / "out/report.html").read_text()


def test_users_text_stays_text_in_pages_and_spreadsheets(tmp_path, cli):
    cohort = with_columns(small_cohort(), site=["<script>$x_$</script>"] * 20 + ["=1+1"] * 20)
    write_small(tmp_path / "data", cohort)
    assert cli("evaluate", tmp_path / "data", "--cv", "site", "--out", tmp_path / "run", "--jobs", 1).code == 0
    assert cli("inspect", tmp_path / "data", "--out", tmp_path / "look").code == 0
    for page in ((tmp_path / name / "report.html").read_text() for name in ("run", "look")):
        assert "&lt;script&gt;" in page
        assert "<script>$" not in page
    assert "'=1+1" in set(pd.read_csv(tmp_path / "run/predictions.csv")["fold"])


@pytest.mark.parametrize("command", ["evaluate", "explain", "reproduce"])
def test_a_runs_pages_are_rebuilt_without_its_scans_or_fits(tmp_path, cli, command):
    data, out = tmp_path / "data", tmp_path / "out"
    regions = write_small(data)
    if command == "explain":
        assert cli("train", data, "--out", tmp_path / "model", "--folds", 2, "--jobs", 1, *regions).code == 0
    arguments = {
        "evaluate": [data, "--model", "auto,knowmdd", "--set", "knowmdd.epochs=2", "--folds", 2, *regions],
        "explain": [tmp_path / "model", data, "--folds", 2],
        "reproduce": ["knowmdd", data, "--quick", "--only", "table3,fig5b,fig6-7", *regions],
    }[command]
    assert cli(command, *arguments, "--out", out, "--jobs", 1).code == 0
    shutil.rmtree(data)
    shutil.rmtree(out / "fits")
    pages = {path: path.read_bytes() for kind in ("html", "svg", "tex") for path in out.rglob(f"*.{kind}")}
    for path in pages:
        path.unlink()
    assert cli("report", out).code == 0
    assert {path: path.read_bytes() for path in pages} == pages
    (out / "results.json").write_text((out / "results.json").read_text()[:-9])
    assert "cut short" in cli("report", out).err


@pytest.mark.parametrize(
    ("option", "advice"), [("--confounds", "with commas"), ("--where", 'with "and"'), ("--atlas", "with commas")]
)
def test_a_list_or_condition_that_is_given_twice_is_refused_and_not_dropped(cli, tmp_path, option, advice):
    code, _, error = cli("evaluate", tmp_path, "--out", tmp_path / "run", option, "2", f"{option}=3")
    assert code == 2
    assert f"{option} is given 2 times" in error
    assert advice in error
