"""The web app, used in a browser on a narrow screen."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from generated import bold_image
from helpers import noise
from playwright.sync_api import expect
from serving import COHORT, series

from restdx.atlases.names import region_in_words

pytestmark = pytest.mark.xdist_group("web")


@pytest.fixture
def page(browser, server):
    page, address, problems = browser.new_page(viewport={"width": 390, "height": 800}), str(server[0].base_url), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or problems.append(request.url)
    )
    page.set_default_timeout(60_000)
    page.goto(address)
    expect.set_options(timeout=30_000)
    expect(page.locator("#app")).to_be_visible()
    yield page
    if page.locator("#clear").is_visible():
        click(page, "Clear the form")
    page.close()
    assert not problems


def settled(page):
    expect(page.locator("#app")).to_have_attribute("aria-busy", "false")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settled(page)


def choose(page, selector, value):
    page.locator(selector).select_option(value)
    settled(page)


def add(page, files, field="#files"):
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    page.locator(field).set_input_files(chosen)
    settled(page)


def predict(page, **details):
    for name, value in details.items():
        field = page.locator(f"#{name}" if name in ("tr", "id") else f"[name={name}]")
        field.select_option(value) if name == "sex" else field.fill(value)
    click(page, "Predict")


DETAILS = {"tr": "2", "age": "34", "sex": "F", "education": "9"}


def test_the_keyboard_alone_gives_the_command_lines_page(page, served_models, tmp_path, cli):
    choose(page, "#model", "graph")
    files = {f"a&amp;b_{atlas}.txt": series(35, atlas) for atlas in ("aal116", "ho112")}
    add(page, files)
    page.locator("#tr").focus()
    for key in ["2", "Tab", "3", "4", "Tab", "F", "Tab", "9", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Result for a&amp;b")).to_be_visible()
    choose(page, "#atlas", "ho112")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    with page.expect_download() as download:
        page.get_by_text("Download the printable page").click()
    served_models["graph"].save(tmp_path / "graph")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    options = ["--tr=2", "--covariate=age=34", "--covariate=sex=F", "--covariate=education=9"]
    outputs = ["--out", tmp_path / "p.csv", "--report", tmp_path / "pages"]
    assert cli("predict", tmp_path / "graph", *(tmp_path / name for name in files), *options, *outputs).code == 0
    pages = download.value.path().read_text(), next((tmp_path / "pages").iterdir()).read_text()
    first, second = (re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", "", each) for each in pages)
    assert first == second


def test_files_are_added_one_by_one_shown_as_understood_and_removed(page, server):
    choose(page, "#model", "graph")
    add(page, {"anna_aal116.txt": series(35)})
    expect(page.locator("#needs")).to_contain_text("Still needed: a file for ho112")
    add(page, {"anna_ho112.txt": series(35, "ho112")})
    expect(page.locator("#list li")).to_contain_text(["200 frames", "ho112"])
    expect(page.locator("#needs")).to_be_empty()
    click(page, "Remove anna_aal116.txt")
    expect(page.locator("#needs")).to_contain_text("aal116")
    assert [path.name for path in server[1].rglob("anna*")] == ["anna_ho112.txt"]
    click(page, "Clear the form")
    assert not list(server[1].rglob("anna*"))


def test_two_peoples_files_are_refused_here_and_by_predict(page, served_models, tmp_path, cli):
    files = {"anna_aal116.txt": series(35), "ben_ho112.txt": series(36, "ho112", frames=150)}
    choose(page, "#model", "graph")
    add(page, files)
    predict(page, **DETAILS)
    expect(page.get_by_role("alert")).to_contain_text("different people: anna, ben")
    expect(page.locator("#output")).to_be_hidden()
    served_models["graph"].save(tmp_path / "model")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    given = [f"--covariate={name}={DETAILS[name]}" for name in ("age", "sex", "education")]
    ended = cli(
        "predict", tmp_path / "model", *map(tmp_path.joinpath, files), "--tr=2", *given, "--out", tmp_path / "p"
    )
    assert ended.code == 2
    assert "different people" in ended.err


def test_the_result_follows_the_atlas_and_the_model_with_no_second_upload(page):
    choose(page, "#model", "graph")
    add(page, {f"anna_{atlas}.txt": series(35, atlas) for atlas in ("aal116", "ho112")})
    predict(page, **DETAILS)
    uploads = []
    page.on("request", lambda request: request.url.endswith("/files") and uploads.append(request.url))
    differences = page.locator("#result table", has_text="Connection").first
    before = differences.inner_text()
    assert re.search("stronger|weaker", before, re.IGNORECASE)
    assert any(region_in_words(name) in before for name in COHORT.atlas("aal116").regions["name"])
    choose(page, "#atlas", "ho112")
    assert differences.inner_text() != before
    choose(page, "#model", "linear")
    expect(page.locator("#result")).to_contain_text("linear")
    assert differences.inner_text() == before
    assert not uploads


def test_the_id_can_be_edited_and_the_next_person_starts_clean(page):
    add(page, {"patient.001.txt": series(35)})
    predict(page, tr="2")
    expect(page.get_by_role("heading", name="Result for patient.001")).to_be_visible()
    expect(page.locator("#result")).to_contain_text("patient.001.txt")
    predict(page, id="<i>Ward 3</i>")
    expect(page.get_by_role("heading", name="Result for <i>Ward 3</i>")).to_be_visible()
    add(page, {"patient.002.txt": series(36)})
    expect(page.locator("#output")).to_be_hidden()
    assert page.locator("#list li").count() == 1
    assert (page.locator("#id").input_value(), page.locator("#tr").input_value()) == ("patient.002", "")


def remove_one(page):
    page.locator("#list button").first.click()
    settled(page)


@pytest.mark.parametrize(
    "in_between",
    [
        remove_one,
        lambda page: page.locator("[name=education]").fill("12"),
        lambda page: choose(page, "#model", "linear"),
    ],
)
def test_the_next_scan_never_gets_the_last_persons_details(page, in_between):
    choose(page, "#model", "graph")
    add(page, {f"first_{atlas}.txt": series(35, atlas) for atlas in ("aal116", "ho112")})
    predict(page, id="Ward 3", **DETAILS)
    expect(page.get_by_role("heading", name="Result for Ward 3")).to_be_visible()
    in_between(page)
    add(page, {"second_aal116.txt": series(36)})
    choose(page, "#model", "graph")
    fields = [page.locator(field).input_value() for field in ("#id", "#tr", "[name=age]", "[name=sex]")]
    assert fields == ["second", "", "", ""]
    assert page.locator("#list li").count() == 1


def test_a_person_is_from_a_new_site_unless_the_form_says_otherwise(page):
    add(page, {"p.txt": series(35)})
    predict(page, tr="2")
    expect(page.locator("#result")).to_contain_text("taken to be from a new site")
    page.locator("[name=scannedAt]").select_option("training")
    predict(page)
    expect(page.locator("#result")).to_contain_text("from a site that the model knows")


def test_an_images_own_tr_is_used_and_a_confounds_file_of_any_name_warns_of_motion(page, volumes, tmp_path):
    bold_image(tmp_path / "scan.nii.gz", volumes / "AAL_61x73x61_YCG.nii.gz", frames=200)
    page.locator("#tr").fill("0.5")
    add(page, {"scan.nii.gz": (tmp_path / "scan.nii.gz").read_bytes()})
    expect(page.locator("#stated-tr")).to_contain_text("TR: 2 s")
    names = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"] + ["csf", "white_matter"]
    motion = pd.DataFrame(noise(0, 200, 8) / 100, columns=names).assign(framewise_displacement=1.7)
    add(page, {"my notes.tsv": motion.to_csv(sep="\t", index=False).encode()})
    expect(page.locator("#list")).to_contain_text("confounds")
    predict(page)
    expect(page.locator("#result").or_(page.get_by_role("alert")).filter(has_text="1.7")).to_be_visible()


def test_each_mistake_gets_advice_about_the_form(page, tmp_path):
    choose(page, "#model", "graph")
    add(page, {f"anna_{atlas}.txt": series(35, atlas) for atlas in ("aal116", "ho112")})
    for mistake, advice in [({"tr": "nan"}, "TR"), ({"tr": "2000"}, "seconds"), ({"age": "-5"}, "age")]:
        predict(page, **DETAILS | mistake)
        expect(page.get_by_role("alert")).to_contain_text(advice)
        assert not re.search("--[a-z]|of nan", page.get_by_role("alert").inner_text())
    choose(page, "#mode", "batch")
    (archive := tmp_path / "people.zip").write_bytes(b"x" * 100)
    page.locator("#zip").set_input_files(archive)
    archive.unlink()
    click(page, "Score the batch")
    expect(page.get_by_role("alert")).to_contain_text("changed or moved")


def test_a_bad_upload_shows_its_reason_as_text_and_the_next_one_works(page):
    heading = "\t".join(f"<b>{number}</b>" for number in range(116)).encode()
    add(page, {"a.tsv": heading + b"\n" + series(0).replace(b" ", b"\t")})
    expect(page.locator("#list")).to_contain_text("has no region '<b>0</b>'")
    click(page, "Remove a.tsv")
    np.savetxt(text := io.BytesIO(), noise(0, 200))
    add(page, {"noise.txt": text.getvalue()})
    predict(page, tr="2")
    expect(page.get_by_role("heading", name="Cannot say")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize("kind", ["zip", "folder"])
def test_a_batch_gives_a_table_and_a_csv(page, served_models, server, tmp_path, kind):
    (study := tmp_path / "study").mkdir()
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        for at in range(30, 35):
            (study / f"p{at}.txt").write_bytes(series(at))
            archive.write(study / f"p{at}.txt", f"study/p{at}.txt")
    choose(page, "#mode", "batch")
    page.locator(f"#{kind}").set_input_files(study if kind == "folder" else tmp_path / "study.zip")
    expect(page.locator("#picked")).not_to_be_empty()
    page.locator("#batch-tr").fill("2")
    click(page, "Score the batch")
    expect(page.locator("#result tbody tr")).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_text("Download the CSV").click()
    expected = served_models["linear"].predict(COHORT[30:35].blind([]))["probability"]
    assert list(pd.read_csv(download.value.path())["probability"]) == pytest.approx(list(expected), rel=1e-3)
    assert not list(server[1].rglob("p3*.txt"))


def test_a_wrong_token_is_explained_in_the_pages_words(page):
    page.route("**/api/models", lambda route: route.fulfill(status=401, body=json.dumps({"detail": "Bearer"})))
    page.reload()
    page.get_by_label("needs its token").fill("wrong")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token. Enter it again.")


@pytest.fixture
def study(tmp_path):
    (folder := tmp_path / "study").mkdir()
    for at in range(30, 34):
        for atlas in ("aal116", "ho112"):
            (folder / f"p{at}_{atlas}.txt").write_bytes(series(at, atlas))
    return folder


def start_batch(page, study):
    choose(page, "#mode", "batch")
    page.locator("#folder").set_input_files(study)
    expect(page.locator("#picked")).not_to_be_empty()
    page.locator("#batch-tr").fill("2")
    click(page, "Score the batch")


def expire(page, server):
    """As after ten minutes: the next request finds its upload gone."""

    def after_deleting(route):
        server[0].delete(re.search(r"/api/uploads/[\w-]+", route.request.url)[0])
        route.continue_()

    page.route(re.compile(r"/api/uploads/[\w-]+/"), after_deleting, times=1)


def test_a_row_opens_its_page_even_later_and_going_back_keeps_the_table(page, study, server):
    start_batch(page, study)
    before = page.locator("#result").inner_text()
    click(page, "p31")
    expect(page.get_by_role("heading", name="Result for p31")).to_be_visible()
    page.go_back()
    expect(page.locator("#result tbody tr")).to_have_count(4)
    expire(page, server)
    click(page, "p33")
    expect(page.get_by_role("heading", name="Result for p33")).to_be_visible()
    click(page, "Back to the table")
    expect(page.locator("#result")).to_have_text(before, use_inner_text=True)


def test_a_batch_is_mended_without_starting_again(page, study):
    (study / "p32_ho112.txt").write_bytes(b"")
    choose(page, "#model", "graph")
    start_batch(page, study)
    expect(page.get_by_role("alert")).to_contain_text("Under “Further files”, add a table")
    table = "ID,age,sex,education\n" + "".join(f"p{at},30,F,12\n" for at in range(30, 34))
    add(page, {"my list.csv": table.encode()}, "#additions")
    expect(page.get_by_role("alert")).to_be_hidden()
    click(page, "Score the batch")
    expect(page.locator("#result tbody tr")).to_have_count(3)
    expect(page.locator("#result")).to_contain_text("p32_ho112.txt")
    add(page, {"p32_ho112.txt": series(32, "ho112")}, "#additions")
    click(page, "Score the batch")
    expect(page.locator("#result tbody tr")).to_have_count(4)


def test_a_table_of_people_leads_to_the_batch(page, study):
    add(page, {"people.csv": b"participant_id,tr\np30,2\np31,2\n"})
    expect(page.locator("#picked")).to_contain_text("now a batch")
    page.locator("#folder").set_input_files(study)
    expect(page.locator("#picked")).to_contain_text("8 files")
    click(page, "Score the batch")
    expect(page.locator("#result tbody tr")).to_have_count(2)


def test_an_error_is_in_view_at_its_field_and_goes_when_that_is_mended(page):
    page.set_viewport_size({"width": 380, "height": 500})
    add(page, {"p.txt": series(35)})
    page.locator("#tr").fill("2000")
    page.keyboard.press("Enter")
    expect(page.locator("#tr-label + #error")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#tr")).to_have_attribute("aria-invalid", "true")
    page.locator("#tr").fill("2")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_correcting_or_removing_a_file_or_waiting_erases_no_detail(page, server):
    add(page, {"p.txt": b"1 2\n"})
    page.locator("#tr").fill("2")
    page.locator("#id").fill("Ward 3")
    remove_one(page)
    add(page, {"p.txt": b"1 2\n"})
    add(page, {"p.txt": series(35)})
    expect(page.locator("#list li")).to_contain_text(["200 frames"])
    expire(page, server)
    predict(page)
    expect(page.get_by_role("heading", name="Result for Ward 3")).to_be_visible()


def test_a_warning_is_given_once_for_all_the_atlases(page):
    choose(page, "#model", "graph")
    add(page, {f"anna_{atlas}.txt": series(35, atlas, frames=150) for atlas in ("aal116", "ho112")})
    predict(page, **DETAILS)
    assert page.locator("#result").inner_text().count("s of usable signal") == 1
