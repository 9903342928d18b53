"""The docs' examples run, their commands parse, and their links lead somewhere."""

import doctest
import inspect
import pkgutil
import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from generated import rest_meta_mdd
from helpers import noise, people_table, small_cohort, with_columns, write_small

import restdx
from restdx.cli import app
from restdx.models.catalogue import listing
from restdx.models.registry import MODELS
from restdx.models.splits import inner_folds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("restdx ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": __name__})
    assert "auc_low" in capsys.readouterr().out


def test_the_walk_through_runs(tmp_path, monkeypatch, cli):
    sites = {"S1": (2, 2, 200, 2.0), "S20": (12, 12, 232, 2.0)}
    rest_meta_mdd(tmp_path / "REST-meta-MDD", sites, both_branches=False)
    monkeypatch.chdir(tmp_path)
    # Serving never ends and the papers take days; both have tests of their own.
    for command in commands(ROOT / "docs/rest-meta-mdd.md"):
        if command[0] not in ("serve", "reproduce"):
            assert cli(*command).code == 0
    assert (tmp_path / "why/report.html").exists()
    assert len((tmp_path / "s1.csv").read_text().splitlines()) == 5


def test_the_tutorial_runs_on_a_small_cohort(tmp_path, monkeypatch, cli):
    cohort, rng = small_cohort(120, sites=3), np.random.default_rng(0)
    sites = np.array(["NYU", "PITT", "YALE"])[pd.factorize(cohort.sites)[0]]
    cohort = with_columns(cohort, site=sites, age=rng.uniform(7, 15, 120), ados_total=rng.integers(2, 20, 120))
    monkeypatch.chdir(tmp_path)
    write_small(Path("abide"), cohort)
    pd.DataFrame(noise(0, 120, 5), cohort.people["participant_id"]).add_prefix("area_").to_csv("anatomy.tsv", sep="\t")
    Path("matrices").mkdir()
    for person, scan in zip(cohort.ids, cohort.scans("first"), strict=True):
        np.savetxt(f"matrices/{person}.txt", np.corrcoef(scan.values.T))
    people_table("people.tsv", cohort.ids)
    for command in commands(ROOT / "docs/tutorial.md"):
        if command[0] not in ("fetch", "serve"):
            quicker = ["--seeds", 1] if command[0] in ("evaluate", "train") else []
            ended = cli(*(part.replace("100,200,400", "30,60") for part in command), *quicker)
            assert ended.code == 0, ended.err
    made = {path.name.replace("first", "aal116") for path in tmp_path.rglob("*.svg")}
    assert {path.name for path in (ROOT / "docs/tutorial").iterdir()} <= made


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")
    (tmp_path / "studies.toml").write_text("\n".join(blocks(page, "toml")))
    for name, *arguments in commands(page):
        command = typer.main.get_command(app).commands[name]
        command = command.commands[arguments.pop(0)] if name == "fetch" else command
        assert command.make_context(name, arguments).params
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_model_is_documented():
    methods = (ROOT / "docs/methods.md").read_text() + (ROOT / "docs/baselines.md").read_text()
    assert [name for name in MODELS if f"`{name}`" not in methods] == []


def public_definitions():
    for module in pkgutil.walk_packages(restdx.__path__, "restdx."):
        # A command's parameters are options, which have their own help.
        if not module.name.startswith(("restdx.__main__", "restdx.cli")):
            for name, value in vars(import_module(module.name)).items():
                if name[0] != "_" and callable(value) and getattr(value, "__module__", "") == module.name:
                    yield f"{module.name}.{name}", value
                    methods = vars(value).keys() - inspect.get_annotations(value) if inspect.isclass(value) else ()
                    for own in (
                        own
                        for own in methods
                        if own[0] != "_" and callable(getattr(value, own)) and inspect.isroutine(getattr(value, own))
                    ):
                        if not (own.startswith("set_") and own.endswith("_request")):
                            yield f"{module.name}.{name}.{own}", getattr(value, own)


def test_all_that_is_public_has_a_docstring():
    assert [name for name, value in public_definitions() if not inspect.getdoc(value)] == []


CALLED = [
    *(getattr(restdx, name) for name in restdx.__all__ if inspect.isfunction(getattr(restdx, name))),
    *(restdx.Cohort.from_arrays, restdx.Cohort.where, restdx.Cohort.grouped_by, restdx.Cohort.features),
    *(restdx.TrainedModel.predict, inner_folds),
]


@pytest.mark.parametrize("function", CALLED, ids=lambda function: function.__qualname__)
def test_what_users_call_has_its_parameters_its_result_and_an_example_that_runs(function):
    doc = inspect.getdoc(function)
    parameters = set(inspect.signature(function).parameters) - {"self"}
    assert [name for name in [*parameters, "Returns", "Example"] if not re.search(rf"\b{name}:\s", doc)] == []
    names = {"restdx": restdx, "np": np, "inner_folds": inner_folds}
    example = doctest.DocTestParser().get_doctest(doc, names, function.__name__, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("name", MODELS)
def test_every_setting_of_a_model_is_explained(name):
    assert [setting.name for setting in listing(name).settings if not setting.meaning] == []


def test_nothing_outside_the_targets_asks_which_kind_one_is():
    asks = re.compile(r"isinstance\([^)]*\b(TwoClasses|SeveralClasses|Continuous)\b|\.kind (==|!=) (Two|Several|Cont)")
    sources = [path for path in (ROOT / "src/restdx").rglob("*.py") if "targets" not in path.parts]
    assert [path.name for path in sources if asks.search(path.read_text())] == []


def test_no_layer_above_the_models_imports_a_particular_one():
    for path in (ROOT / "src/restdx").glob("*/**/*.py"):
        if not {"models", "federation"} & set(path.parent.parts[-4:]):
            assert not re.search(r"restdx\.models\.(linear|networks|forest)", path.read_text()), path
