"""The docs' examples run, their commands parse, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from generated import rest_meta_mdd

from restdx.cli import app
from restdx.models.registry import MODELS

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
    assert (tmp_path / "why/report.html").exists() and len((tmp_path / "s1.csv").read_text().splitlines()) == 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for name, *arguments in commands(page):
        assert typer.main.get_command(app).commands[name].make_context(name, arguments).params
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_model_is_documented():
    methods = (ROOT / "docs/methods.md").read_text()
    assert [name for name in MODELS if f"`{name}`" not in methods] == []
