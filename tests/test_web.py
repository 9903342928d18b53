"""The web app, over a real socket: its API, its guards, and the page in a browser."""

import io
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from generated import bold_image
from helpers import noise, quick, start
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

import restdx
from restdx.web import guard
from restdx.web.app import create_app

pytestmark = pytest.mark.xdist_group("web")
COHORT = restdx.simulate(40, sites=1, atlases=["aal116", "ho112"])
TOKEN = "a-long-enough-token"


@pytest.fixture(scope="module")
def models():
    chosen = {"linear": restdx.Tangent(atlases="aal116"), "graph": quick("knowmdd")}
    return {name: restdx.train(model, COHORT[:30], folds=2, jobs=1, progress=False) for name, model in chosen.items()}


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    """A client of `restdx serve`, and the server's folder for temporary files."""
    folder, scratch = tmp_path_factory.mktemp("models"), tmp_path_factory.mktemp("uploads")
    for name, model in models.items():
        model.save(folder / name)
    volumes = os.path.abspath(os.environ.get("RESTDX_TEST_DATA", "")) + "/atlases/volumes"  # noqa: PTH100
    environment = os.environ | {"TMPDIR": str(scratch), "RESTDX_ATLAS_DIR": volumes}
    with start(
        "serve", *(folder / name for name in models), "--port", 0, stdout=subprocess.PIPE, env=environment
    ) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().split()[1], timeout=60, trust_env=False) as client:
                yield client, scratch
        finally:
            process.kill()


def series(person, atlas="aal116"):
    np.savetxt(text := io.BytesIO(), COHORT.scans(atlas)[person].values)
    return text.getvalue()


def post(client, files, model="linear", **form):
    return client.post(
        f"/api/models/{model}/predict", files=[("files", each) for each in files.items()], data={"tr": "2"} | form
    )


def test_each_of_many_clients_gets_their_own_answer_and_uploads_are_deleted(server, models):
    client, scratch = server
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda at: post(client, {f"p{at}.txt": series(at)}).json(), range(40)))
    assert [answer["participant_id"] for answer in answers] == [f"p{at}" for at in range(40)]
    assert [a["probability"] for a in answers] == pytest.approx(
        list(models["linear"].predict(COHORT)["probability"]), rel=1e-3
    )
    assert not list(scratch.glob("restdx-*"))


def test_the_api_is_documented_and_lists_what_each_model_needs(server):
    client, _ = server
    linear, graph = client.get("/api/models").json()
    assert linear["atlases"] == {"aal116": 116} and graph["covariates"] == {
        "age": [],
        "sex": ["F", "M"],
        "education": [],
    }
    assert "/api/models/{model_id}/predict" in client.get("/api/openapi.json").json()["paths"]
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


@pytest.mark.parametrize(
    ("files", "form", "reason"),
    [
        ({"a.txt": b"hello"}, {}, "a.txt: it has fewer than two rows"),
        ({"a.exe": b"hello"}, {}, "a.exe: its type"),
        ({"../../a.nii.gz": b"hello"}, {}, "a.nii.gz: it is cut short"),
        ({"a.txt": series(0, "ho112")}, {}, "a.txt: it is 200 x 112"),
        ({"a.txt": series(0)}, {"tr": "fast"}, "TR 'fast'"),
        ({"a.txt": series(0)}, {"tr": ""}, "a.txt: it does not hold the TR"),
        ({"a.txt": series(0)}, {"covariates": "[1"}, "covariates must be"),
        ({"a.txt": series(0)}, {"covariates": '{"age": "old"}'}, "The age of a is 'old'"),
        ({"a.txt": series(0)}, {"model": "graph"}, "The model needs series in"),
        ({}, {}, "files: Field required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_gets_its_reason(server, files, form, reason):
    response = post(server[0], files, **form)
    assert response.status_code == 422 and response.json()["detail"].startswith(reason)


def test_other_hosts_and_origins_are_refused(server):
    client, _ = server
    assert client.get("/api/models", headers={"Host": "elsewhere.example"}).status_code == 400
    assert client.get("/api/models", headers={"Origin": "http://elsewhere.example"}).status_code == 403
    assert client.get("/api/models", headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 200


def test_the_token_and_the_size_limit(models, monkeypatch, cli):
    assert "--token" in cli("serve", "--demo", "--host", "0.0.0.0").err
    client = TestClient(create_app(models, TOKEN, COHORT.alone(35)), base_url="http://lab.example")
    assert client.get("/").status_code == 200 and post(client, {"a.txt": series(0)}).status_code == 401
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.post("/api/models/linear/sample").json()["participant_id"] == COHORT.ids[35]
    assert client.post("/api/models/linear/predict", content=iter([b"x"])).status_code == 411
    monkeypatch.setattr(guard, "LARGEST_UPLOAD", 1000)
    assert post(client, {"a.txt": series(0)}).status_code == 413


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser, server):
    page, address, problems = browser.new_page(viewport={"width": 380, "height": 800}), str(server[0].base_url), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or problems.append(request.url)
    )
    page.goto(address)
    expect.set_options(timeout=60_000)
    yield page
    page.close()
    assert not problems


def upload(page, files):
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    page.get_by_label("Region series").set_input_files(chosen)


def test_a_series_upload_by_keyboard_on_a_narrow_screen_gives_the_command_lines_page(page, models, tmp_path, cli):
    page.locator("#model").select_option("graph")
    files = {f"a&amp;b_{atlas}.txt": series(35, atlas) for atlas in ("aal116", "ho112")}
    upload(page, files)
    page.get_by_label("TR in seconds").focus()
    for key in ["2", "Tab", "3", "4", "Tab", "F", "Tab", "9", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Result for a&amp;b")).to_be_visible()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 3
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    with page.expect_download() as download:
        page.get_by_text("Download the printable page").click()
    models["graph"].save(tmp_path / "model")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    options = [
        "--tr=2",
        "--covariate=age=34",
        "--covariate=sex=F",
        "--covariate=education=9",
        "--report",
        tmp_path / "pages",
    ]
    assert (
        cli(
            "predict", tmp_path / "model", *(tmp_path / name for name in files), "--out", tmp_path / "p.csv", *options
        ).code
        == 0
    )
    assert download.value.path().read_text() == next((tmp_path / "pages").iterdir()).read_text()


def test_an_image_upload(page, volumes, tmp_path):
    bold_image(tmp_path / "scan.nii.gz", volumes / "AAL_61x73x61_YCG.nii.gz", frames=200)
    page.get_by_label("Region series").set_input_files(tmp_path / "scan.nii.gz")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_text("probability of patient")).to_be_visible()


def test_a_bad_upload_shows_its_reason_as_text_and_the_next_one_works(page):
    page.get_by_label("TR in seconds").fill("2")
    heading = "\t".join(f"<b>{number}</b>" for number in range(116)).encode()
    upload(page, {"a.tsv": heading + b"\n" + series(0).replace(b" ", b"\t")})
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("a.tsv: atlas aal116 has no region '<b>0</b>'")
    np.savetxt(text := io.BytesIO(), noise(0, 200))
    upload(page, {"noise.txt": text.getvalue()})
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("heading", name="Cannot say")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
