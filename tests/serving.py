"""A running `restdx serve`, and a browser."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest
from helpers import quick, start
from playwright.sync_api import sync_playwright

import restdx

COHORT = restdx.simulate(40, sites=1, atlases=["aal116", "ho112"])


def series(person, atlas="aal116", frames=None):
    np.savetxt(text := io.BytesIO(), COHORT.scans(atlas)[person].values[:frames], fmt="%.6f")
    return text.getvalue()


@pytest.fixture(scope="session")
def served_models():
    chosen = {"linear": restdx.Tangent(atlases="aal116"), "graph": quick("knowmdd")}
    return {name: restdx.train(model, COHORT[:30], folds=2, jobs=1, progress=False) for name, model in chosen.items()}


@pytest.fixture(scope="session")
def server(served_models, tmp_path_factory):
    """A client of `restdx serve`, and the server's folder for temporary files."""
    folder, scratch = tmp_path_factory.mktemp("models"), tmp_path_factory.mktemp("uploads")
    for name, model in served_models.items():
        model.save(folder / name)
    volumes = Path(os.environ.get("RESTDX_TEST_DATA", "")).resolve() / "atlases/volumes"
    environment = os.environ | {"TMPDIR": str(scratch), "RESTDX_ATLAS_DIR": str(volumes)}
    files = [folder / name for name in served_models]
    with start("serve", *files, "--port", 0, stdout=subprocess.PIPE, env=environment) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().split()[1], timeout=60, trust_env=False) as client:
                yield client, scratch
        finally:
            process.kill()


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
