import gc
import os
import signal
import sys
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from serving import browser, served_models, server  # noqa: F401
from threadpoolctl import threadpool_limits

from restdx.cli import main
from restdx.report.figures import STYLE

STARTED_IN = Path.cwd()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# Tests run side by side, and so do the processes that they start.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1)


def pytest_collection_finish():
    # All that is imported lasts, and searching it for garbage again and again slows every test.
    gc.freeze()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Any traceback fails the test."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["restdx", *map(str, arguments)])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ended:
            main()
        signal.signal(signal.SIGTERM, handler)
        return Outcome(ended.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("RESTDX_TEST_DATA"):
        pytest.skip("RESTDX_TEST_DATA does not name the folder of real cohorts, atlas volumes and format samples")
    return STARTED_IN / os.environ["RESTDX_TEST_DATA"]


@pytest.fixture
def volumes(shared, monkeypatch):
    monkeypatch.setenv("RESTDX_ATLAS_DIR", str(shared / "atlases/volumes"))
    return shared / "atlases/volumes"


@pytest.fixture(scope="session", autouse=True)
def working_folder(tmp_path_factory):
    """The cache is on, as it is for users, and all of a process's tests share it."""
    with chdir(tmp_path_factory.mktemp("working")):
        yield


@pytest.fixture(autouse=True)
def quick_pdfs(request, monkeypatch):
    """Embedding a TrueType font takes most of a figure's time. The tests of the pages read the real PDFs."""
    if request.path.parent.name != "report":
        monkeypatch.setitem(STYLE, "pdf.fonttype", 3)
