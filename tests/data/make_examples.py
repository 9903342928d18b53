"""Writes the stored examples of a file format: `python tests/data/make_examples.py FORMAT OUT`.

Run it from a checkout of the commit that released the format, with that checkout's `src` and `tests` on the path.
All the people are simulated.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from helpers import quick, run, small_cohort, start, write_small

import restdx

prefix, out = f"format-{sys.argv[1]}", Path(sys.argv[2])
cohort = small_cohort(44, effect=0.6)
known, new = cohort[2:42], cohort[[0, 1, 42, 43]]
models = {
    "auto": quick("auto"),
    "tangent": quick("tangent", combat=True, regress="age,sex"),
    "hwstcl": quick("hwstcl", 8),
    "hwstcl-plus": quick("hwstcl-plus", 8),
    "knowmdd": quick("knowmdd", 8),
}
np.savez_compressed(
    out / "people.npz", **{f"{a} {at}": s.values for a in new.atlases for at, s in enumerate(new.scans(a))}
)
expected = {"people": new.people[["age", "sex", "education", "site"]].to_dict("list")}
with TemporaryDirectory() as scratch:
    for name, model in models.items():
        trained = restdx.train(model, known, folds=2, jobs=1, progress=False)
        trained.save(Path(scratch, f"{name}.restdx"))
        moved = trained.estimator.contributions(new[:1])["first"]
        expected[name] = {"probabilities": trained.predict(new)["probability"].tolist(), "moved": float(moved[1, 2])}
    Path(scratch, "expected.json").write_text(json.dumps(expected))
    run(["auto", "svm", quick("knowmdd")], small_cohort(effect=0.6), baselines=True, out=Path(scratch, "evaluate"))
    linear = restdx.train(restdx.Tangent(atlases="first"), known, folds=2, jobs=1, progress=False)
    restdx.explain(linear, known, folds=2, jobs=1, progress=False, out=Path(scratch, "explain"))
    with TemporaryDirectory() as parent:
        data = Path(parent, "simulated")
        options = ["--quick", "--only", "table3,fig5b,bias", "--jobs", 1, *write_small(data)]
        assert start("reproduce", "knowmdd", data, "--out", Path(scratch, "reproduce"), *options).wait() == 0
    for bulky in Path(scratch).rglob("*.pdf"):
        bulky.unlink()
    shutil.make_archive(str(out / prefix), "xztar", scratch)
