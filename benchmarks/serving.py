"""A warm `restdx serve`: how fast it answers one client, and whether it stays right and lean under eight."""

import io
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


def serving(table, scratch):
    cohort = restdx.simulate(30 + PEOPLE, effect=0.3, sites=1)
    model, new = restdx.train("auto", cohort[:30], folds=2, jobs=1, progress=False), cohort[30:]
    model.save(scratch / "auto")
    uploads, expected = [list(_uploads(new, at)) for at in range(PEOPLE)], list(model.predict(new)["probability"])
    command = [sys.executable, "-m", "restdx", "serve", scratch / "auto", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, ThreadPoolExecutor(CLIENTS) as pool:
        client = httpx.Client(base_url=server.stdout.readline().split()[1], timeout=120, trust_env=False)

        def ask(number, page=False):
            """Whether the answer is this person's own."""
            form = {"tr": 2, "page": page}
            answer = client.post("/api/models/auto/predict", files=uploads[number % PEOPLE], data=form).json()
            return abs(answer["probability"] - expected[number % PEOPLE]) < 1e-5

        try:
            ask(0, page=True)
            heading("web app: `auto`, three atlases", "measured")
            for label, page in {"the probability": False, "the whole page": True}.items():
                row(label, f"{np.median([seconds(ask, number, page) for number in range(9)]):.2f} s")
            right, memory = 0, []
            for _ in range(4):
                right += sum(pool.map(lambda number: ask(number, page=number % 5 == 0), range(REQUESTS // 4)))
                memory.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}")
            row(f"{REQUESTS} requests from {CLIENTS} clients, a fifth for the page", f"{right} got their own answer")
            row("the server's memory after each 50", f"{', '.join(memory)} MB")
        finally:
            server.kill()
