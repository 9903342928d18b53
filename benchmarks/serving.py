"""A warm `restdx serve`: how fast it answers one client, and whether it stays right and lean under eight."""

import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
from measuring import heading, row, seconds

import restdx

CLIENTS, REQUESTS, PEOPLE = 8, 200, 20


def _uploads(cohort, person):
    for atlas in cohort.atlases:
        np.savetxt(text := io.BytesIO(), cohort.scans(atlas)[person].values, "%.9g")
        yield "files", (f"{atlas}.txt", text.getvalue())


def _views(client, files, atlases):
    """As the page asks for them: the result of files that were just added, and then each other atlas."""
    upload = f"/api/uploads/{client.post('/api/uploads').json()}"
    client.post(f"{upload}/files", files=files).raise_for_status()
    client.get(upload, params={"model_id": "auto"}).raise_for_status()
    forms = [{"model_id": "auto", "tr": 2, "page": True, "atlas": atlas} for atlas in atlases]
    times = [
        seconds(lambda form=form: client.post(f"{upload}/predict", data=form).raise_for_status()) for form in forms
    ]
    client.delete(upload)
    return times[0], np.mean(times[1:])


def serving(table, scratch):
    cohort = restdx.load_cohort(table, cache=False)
    model = restdx.train("auto", cohort[::8], folds=2, seeds=1, allow_confounded=True, jobs=1, progress=False)
    new = cohort[1::8]
    new = new[model.predict(new)["probability"].notna().to_numpy()][:PEOPLE]
    model.save(scratch / "auto")
    uploads, expected = [list(_uploads(new, at)) for at in range(PEOPLE)], list(model.predict(new)["probability"])
    command = [sys.executable, "-m", "restdx", "serve", scratch / "auto", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(CLIENTS) as pool:
        client = httpx.Client(base_url=server.stdout.readline().split()[1], timeout=120, trust_env=False)

        def ask(number, page=False):
            """Whether the answer is this person's own."""
            at = number % PEOPLE
            form = {"tr": new.scans("cc200")[at].tr, "covariates": json.dumps({"site": new.sites[at]}), "page": page}
            answer = client.post("/api/models/auto/predict", files=uploads[at], data=form).json()
            return abs(answer["probability"] - expected[at]) < 1e-4

        try:
            ask(0, page=True)
            heading("web app: `auto`, three atlases", "measured")
            row("the probability", f"{np.median([seconds(ask, number) for number in range(9)]):.2f} s")
            first, other = np.median([_views(client, files, new.atlases) for files in uploads[:9]], axis=0)
            row("a result's first view", f"{first:.2f} s")
            row("a change of atlas", f"{other:.2f} s")
            right, memory = 0, []
            for _ in range(4):
                right += sum(pool.map(lambda number: ask(number, page=number % 5 == 0), range(REQUESTS // 4)))
                memory.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}")
            assert right == REQUESTS, f"Only {right} of {REQUESTS} requests got their own answer."
            row(f"{REQUESTS} requests from {CLIENTS} clients, a fifth for the page", f"{right} got their own answer")
            row("the server's memory after each 50", f"{', '.join(memory)} MB")
        finally:
            server.kill()
