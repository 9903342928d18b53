"""The reports as an author uses them: on paper, on a phone, and as files for a manuscript."""

import base64
import re
import shlex
import shutil
import subprocess

import docx
import numpy as np
import pandas as pd
import pytest
from helpers import run, small_cohort, with_columns, with_series, write_small
from hypothesis import given
from hypothesis import strategies as st

import restdx
from restdx.atlases import known_atlas
from restdx.atlases.names import region_in_words
from restdx.cohort import Exclusion
from restdx.report import brains
from restdx.report.figures import chart, picture
from restdx.report.fonts import TRIMMED
from restdx.report.latex import latex_table
from restdx.words import number, p_value

pytestmark = pytest.mark.xdist_group("web")
SITES = ["北京", "[a] <b|c>", "Oslo"]


def program(name, *arguments, **options):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed (on Debian: apt-get install poppler-utils texlive-latex-base)")
    return subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    cohort, out = small_cohort(120, sites=3, effect=0.6), tmp_path_factory.mktemp("run")
    cohort = with_columns(cohort, site=np.array(SITES)[pd.factorize(cohort.sites)[0]])
    run("auto,tangent", cohort.where("site not in ['NYU', 'USM'] and 19 <= age"), cv="site", baselines=True, out=out)
    return out


@pytest.fixture
def page(browser, out):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((out / "report.html").as_uri())
    yield page
    page.close()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_printing_loses_no_column_and_no_closed_section(page, tmp_path, paper):
    wanted = page.locator("th, td, summary").all_text_contents()
    assert {"Specificity", "F1"} < set(wanted)
    page.pdf(path=tmp_path / "report.pdf", format=paper)
    printed = re.sub(r"\s", "", program("pdftotext", "-raw", tmp_path / "report.pdf", "-")).lower()
    assert [text for text in wanted if any(word not in printed for word in text.lower().split())] == []


def test_on_a_phone_nothing_overflows_and_every_label_can_be_read(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for source, shown in page.evaluate("[...document.images].map(image => [image.src, image.clientWidth])"):
        svg = base64.b64decode(source.split(",")[1]).decode()
        smallest = min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg)))
        assert smallest * shown / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1]) >= 9


def test_a_copied_table_pastes_as_a_table(page):
    table = page.locator("table", has_text="Specificity").first
    copied = table.evaluate("table => (getSelection().selectAllChildren(table), getSelection().toString())")
    rows = [line.split("\t") for line in copied.strip().splitlines()]
    assert len(rows) == table.locator("tr").count()
    assert {len(row) for row in rows} == {len(rows[0])} != {1}


def test_each_figure_and_table_is_a_file_that_says_it_is_simulated(out):
    figures, tables = (sorted((out / folder).iterdir()) for folder in ("figures", "tables"))
    assert [path.suffix for path in figures] == [".pdf", ".svg"] * (len(figures) // 2)
    assert len(figures) > 8
    assert [path.suffix for path in tables] == [".csv", ".tex"] * (len(tables) // 2)
    assert all("Simulated" in path.read_text() for path in figures[1::2] + tables)
    assert {"auc", "auc_low", "auc_high"} < set(pd.read_csv(out / "tables/performance.csv"))


def test_chinese_names_show_in_figures_and_in_excel(out):
    assert "北京" in program("pdftotext", out / "figures/tangent_sites.pdf", "-")
    assert (out / "tables/tangent_sites.csv").read_bytes().startswith("\ufeff".encode())


def test_the_methods_name_the_sites_and_the_numbers_and_cite(page):
    text = page.locator("main").text_content().split("Methods")[-1]
    assert all(site in text for site in SITES)
    assert "site is not NYU or USM, and age is at least 19 years" in text
    assert "Its settings were" in text
    assert "et al." in text


def test_age_bands_do_not_overlap(out):
    labels = pd.read_csv(out / "tables/tangent_subgroups.csv").astype(str).agg(" ".join, axis=1)
    bands = [re.match(r"\D*age\D*(\d+)\D+(\d+)", label) for label in labels]
    ends = [int(end) for band in bands if band for end in band.groups()]
    assert len(ends) >= 4
    assert ends == sorted(set(ends))


def test_the_glass_brain_fits_round_the_regions():
    places = brains._three_views(known_atlas("aal116"))[2].reshape(-1, 2)
    corners = brains.brain_outline().get_extents().get_points()
    assert all(0 < margin < 0.4 for margin in [*places.min(axis=0) - corners[0], *corners[1] - places.max(axis=0)])


def test_users_text_stays_text_in_latex(tmp_path):
    cells = ["[a]", "<b|c>", r"\input{x}", "*5%&#"]
    table = latex_table(pd.DataFrame({"name": cells, "n": 1}), "A $ caption")
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}")
    program("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd=tmp_path)
    printed = program("pdftotext", "-raw", tmp_path / "paper.pdf", "-")
    assert [cell for cell in cells if cell not in printed] == []


def test_every_table_fits_a4(out, tmp_path):
    cohort = restdx.simulate(44, sites=1, atlases=["ho112"])
    restdx.compare(cohort, permutations=99, out=tmp_path / "compare", progress=False)
    restdx.norms(cohort, out=tmp_path / "norms", pages=cohort.ids[0], progress=False)
    awkward = pd.DataFrame({f"W{at} heading": ["sub-" + "W" * 60, *["a few words " * 9] * 70] for at in range(9)})
    tables = [path.read_text() for folder in (out, tmp_path) for path in folder.rglob("*.tex")]
    tables = [table.replace("北京", "WW") for table in (*tables, latex_table(awkward, "Long " * 30))]
    body = "\n\\clearpage\n".join(tables)
    (tmp_path / "paper.tex").write_text(rf"\documentclass[a4paper]{{article}}\begin{{document}}{body}\end{{document}}")
    log = program("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd=tmp_path)
    assert len(tables) > 20
    assert re.findall(r"Overfull.*|Float too large.*", log) == []


def test_the_word_file_has_the_methods_and_every_table(out):
    document = docx.Document(out / "manuscript.docx")
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    assert all(part in text for part in ("Simulated data.", "leave-one-site-out", "[a] <b|c>"))
    assert "Table 1. Participants" in text
    assert len(document.tables) == len(list((out / "tables").glob("*.tex")))


def test_the_first_screen_names_the_best_model_and_the_sites_have_them_side_by_side(page, out):
    best = restdx.load_run(out).summary()["auc"][["auto", "tangent"]].idxmax()
    assert f"The best of 2 models is “{best}”" in page.locator(".conclusion").inner_text()
    assert "significantly ahead" in page.locator(".conclusion").inner_text()
    assert {"auto", "tangent"} < set(pd.read_csv(out / "tables/sites.csv"))
    assert page.locator("nav a").count() == page.locator("h2[id]").count() > 4


def test_no_page_shows_code_or_a_number_that_a_journal_would_not_print(page):
    text = page.locator("main").text_content()
    assert re.findall(r"-0\.0+\b|\de-\d|mean_fd|held fixed|\['|==", text) == []


@given(st.floats(-1e9, 1e9))
def test_numbers_are_printed_plainly_and_closely(value):
    text = number(value)
    assert re.fullmatch(r"-?[\d,]+(\.\d+)?", text)
    assert text != "-0"
    assert float(text.replace(",", "")) == pytest.approx(value, rel=0.006, abs=1e-6)


def test_regions_and_p_values_are_in_words():
    names = ["Cingulum_Mid_L", "Cerebelum_4_5_R", "029 Precentral Gyrus R", "my_region"]
    said = ["Left middle cingulate gyrus", "Right cerebellum 4–5", "Right precentral gyrus (no. 29)", "my_region"]
    assert list(map(region_in_words, names)) == said
    assert [p_value(4.69e-45), p_value(0.0312)] == ["p < 0.001", "p = 0.031"]


def test_inspect_marks_a_restless_site_and_its_command_leaves_the_poor_scans_out(tmp_path, cli):
    cohort = small_cohort()
    motion = np.where((cohort.sites == "site2") & (np.arange(40) % 10 < 6), 0.5, 0.1)
    one_dead = with_series(cohort, lambda at, values: values * (np.arange(values.shape[1]) != (0 if at == 0 else -1)))
    write_small(tmp_path / "data", with_columns(one_dead, mean_fd=motion))
    done = cli("inspect", tmp_path / "data", "--atlas", "first", "--out", tmp_path / "out")
    assert "site2 (head motion in 12 of 20)" in (tmp_path / "out/report.html").read_text()
    assert len(pd.read_csv(tmp_path / "out/worst_scans.csv")) == 12
    assert (
        cli(*shlex.split(done.out.splitlines()[-1])[1:-1], tmp_path / "run", "--seeds", 1, "--no-baselines").code == 0
    )
    assert len(restdx.load_run(tmp_path / "run").cohort) == 28


@pytest.mark.parametrize("title", ["default network −0.5", "précunéus β"])
def test_letters_within_and_beyond_the_trimmed_font_are_kept(tmp_path, title):
    def draw():
        figure, axes = chart(2)
        axes.set_title(title)
        return figure

    picture(draw, save_as=tmp_path / "figure")
    assert title in program("pdftotext", tmp_path / "figure.pdf", "-")
    svg = (tmp_path / "figure.svg").read_text()
    assert title in svg
    assert TRIMMED not in svg


def test_a_page_lists_some_of_those_left_out_for_each_reason_and_its_file_all(tmp_path):
    cohort = small_cohort(80)
    gone = [Exclusion(person, "lost" if at else "moved") for at, person in enumerate(cohort.ids[:40])]
    run("site", cohort.without(gone), cv="kfold", folds=2, out=tmp_path)
    page, listed = ((tmp_path / name).read_text() for name in ("report.html", "exclusions.csv"))
    assert all(each.participant_id in listed for each in gone)
    assert gone[0].participant_id in page
    assert gone[-1].participant_id not in page
    assert "exclusions.csv has them all" in page
