"""The web app's API and its guards, over a real socket."""

import asyncio
import mimetypes
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import eventually
from serving import COHORT, series
from starlette.testclient import TestClient

from restdx.files import SCRATCH
from restdx.readers.series import files
from restdx.web import guard, uploads
from restdx.web.app import create_app

pytestmark = pytest.mark.xdist_group("web")
TOKEN = "a-long-enough-token"


def post(client, files, model="linear", **form):
    return client.post(
        f"/api/models/{model}/predict", files=[("files", each) for each in files.items()], data={"tr": "2"} | form
    )


def test_each_of_many_clients_gets_their_own_answer_and_uploads_are_deleted(server, served_models):
    client, scratch = server
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda at: post(client, {f"p{at}.txt": series(at)}).json(), range(40)))
    assert [answer["participant_id"] for answer in answers] == [f"p{at}" for at in range(40)]
    assert {answer["decision"] for answer in answers[:30]} == {"cannot say"}
    assert [a["probability"] for a in answers[30:]] == pytest.approx(
        list(served_models["linear"].predict(COHORT[30:].blind([]))["probability"]), rel=1e-3
    )
    assert not list(scratch.rglob("p*.txt"))


def test_the_api_is_documented_and_lists_what_each_model_needs(server):
    client, _ = server
    linear, graph = client.get("/api/models").json()
    assert linear["atlases"] == {"aal116": 116}
    assert graph["covariates"] == {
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
    assert response.status_code == 422
    assert response.json()["detail"].startswith(reason)


def test_other_hosts_and_origins_are_refused(server):
    client, _ = server
    assert client.get("/api/models", headers={"Host": "elsewhere.example"}).status_code == 400
    assert client.get("/api/models", headers={"Origin": "http://elsewhere.example"}).status_code == 403
    assert client.get("/api/models", headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 200


def test_the_token_and_the_size_limit(served_models, monkeypatch, cli):
    assert "--token" in cli("serve", "--demo", "--host", "0.0.0.0").err
    client = TestClient(create_app(served_models, TOKEN, COHORT.alone(35)), base_url="http://lab.example")
    assert client.get("/").status_code == 200
    assert post(client, {"a.txt": series(0)}).status_code == 401
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    assert client.post("/api/models/linear/sample").json()["participant_id"] == COHORT.ids[35]
    assert client.post("/api/models/linear/predict", content=iter([b"x"])).status_code == 411
    monkeypatch.setattr(guard, "LARGEST_UPLOAD", 1000)
    assert post(client, {"a.txt": series(0)}).status_code == 413


def test_an_upload_is_private_and_is_deleted_when_it_lies_unused(served_models, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(uploads, "SECONDS_KEPT", 1)
    with TestClient(create_app(served_models), base_url="http://localhost") as client:
        secret = client.post("/api/uploads").json()
        client.post(f"/api/uploads/{secret}/files", files={"files": ("anna.txt", series(0))})
        assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.iterdir() if path.is_dir())
        assert client.get(f"/api/uploads/{secret[::-1]}?model_id=linear").status_code == 410
        assert list(tmp_path.rglob("anna.txt"))
        assert eventually(lambda: not list(tmp_path.glob(f"{SCRATCH}*")))
        assert client.get(f"/api/uploads/{secret}?model_id=linear").status_code == 410


def test_a_batch_reads_nothing_outside_itself(server, tmp_path):
    (tmp_path / "private.txt").write_bytes(series(0))
    table = f"participant_id,series_aal116,tr\na,{tmp_path / 'private.txt'},2\n"
    response = server[0].post("/api/models/linear/batch", files={"files": ("cohort.csv", table)})
    assert response.status_code == 422


def test_a_stalled_upload_is_given_up(served_models, monkeypatch):
    monkeypatch.setattr(guard, "MOST_SECONDS_SILENT", 0.1)
    headers = {"host": "localhost", "content-length": "999", "content-type": "multipart/form-data; boundary=b"}
    scope = {"type": "http", "method": "POST", "path": "/api/models/linear/predict", "query_string": b""}
    scope["headers"], sent = [(name.encode(), value.encode()) for name, value in headers.items()], []

    async def send(message):
        sent.append(message)

    request = asyncio.wait_for(create_app(served_models)(scope, asyncio.Event().wait, send), 20)
    with ThreadPoolExecutor(1) as pool:  # The browser's event loop may be running in this thread.
        pool.submit(asyncio.run, request).result()
    assert sent[0]["status"] in (400, 408)


def test_the_script_is_served_as_one_whatever_the_system_calls_it(served_models):
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(create_app(served_models), base_url="http://localhost")
    assert client.get("/static/app.js").headers["content-type"].startswith("text/javascript")


def test_an_upload_is_parsed_once_and_never_enters_the_cache(served_models, monkeypatch, tmp_path):
    parsed, parse = [], files._parse
    monkeypatch.setattr(files, "_parse", lambda path, axes: parsed.append(path.name) or parse(path, axes))
    monkeypatch.chdir(tmp_path)
    client = TestClient(create_app(served_models), base_url="http://localhost")
    upload = f"/api/uploads/{client.post('/api/uploads').json()}"
    client.post(f"{upload}/files", files=[("files", ("p35.txt", series(35)))])
    client.get(upload, params={"model_id": "linear"})
    assert client.post(f"{upload}/predict", data={"model_id": "linear", "tr": "2"}).json()["probability"]
    assert parsed == ["p35.txt"]
    batch = [("files", (f"p{at}_aal116.txt", series(at))) for at in (36, 37)]
    assert len(client.post("/api/models/linear/batch", files=batch, data={"tr": "2"}).json()["people"]) == 2
    assert not list(tmp_path.iterdir())
