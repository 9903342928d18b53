"""Time and peak memory of each path, on simulated cohorts of several sizes."""

import io
import pickle
import warnings
from collections import defaultdict

import numpy as np
from measuring import CORES, heading, in_fresh_processes, peak_gigabytes, row, seconds

import restdx
from restdx.models.registry import MODELS

SIZES = ((100, "aal116"), (1000, "aal116"), (10_000, "aal116"), (100, "schaefer400"), (1000, "schaefer400"))
STEPS, PREDICTED = 3, 20
TIMED_MODELS = [name for name, entry in MODELS.items() if entry.kind != "confounds"]


def _cohort(folder, atlases):
    return restdx.Cohort(*pickle.loads((folder / f"{len(atlases)}.pickle").read_bytes()))


def _model(name, folder, atlas):
    cohort = _cohort(folder, [atlas, "ho112"] if name.startswith(("knowmdd", "multi-gcn")) else [atlas])
    model = restdx.make_model(name, **({"trees": 30} if name == "forest" else {}))
    if hasattr(model, "epochs"):
        import steps

        state, paths = [], [restdx.Auto()] * model.edge_path
        set_up = seconds(lambda: state.extend(steps.prepared(model, cohort)))
        set_up += seconds(lambda: [path.fit_held_out(cohort, cohort.labels) for path in paths])
        fit = f"{set_up:.1f} s + {1000 * steps.seconds_a_step(model, *state, STEPS):.0f} ms a step"
        predict = seconds(
            lambda: [steps.training.logits(state[2], model._inputs(cohort.alone(at))) for at in range(PREDICTED)]
        )
        predict += seconds(lambda: [p.decision_function(cohort.alone(at)) for p in paths for at in range(PREDICTED)])
    else:
        fit = f"{seconds(model.fit, cohort, cohort.labels):.1f} s"
        predict = seconds(lambda: [model.decision_function(cohort.alone(at)) for at in range(PREDICTED)])
    return {
        f"`{name}`"
        + ", 30 trees" * (name == "forest"): f"{fit}; {1000 * predict / PREDICTED:.0f} ms ({peak_gigabytes():.1f} GB)"
    }


def _paths(folder, atlas):
    """The peak is that of this row and those above it."""
    warnings.filterwarnings("ignore", "Using `httpx` with")
    from starlette.testclient import TestClient

    from restdx.cohort.quality import inspect
    from restdx.report.evaluation import evaluation_page
    from restdx.report.inspection import write_inspection
    from restdx.web.app import create_app

    cells = {}

    def timed(label, work):
        result = []
        cells[label] = f"{seconds(lambda: result.append(work())):.2f} s ({peak_gigabytes():.1f} GB)"
        return result[0]

    cohort = timed("load, with the duplicate search", lambda: restdx.load_cohort(folder))
    timed("`inspect`, with its page", lambda: write_inspection(inspect(cohort), folder / "inspection"))
    result = restdx.evaluate("confounds,motion,site", cohort, baselines=False, jobs=1, progress=False)
    timed("the report of three models", lambda: evaluation_page(result))
    model = restdx.train("auto", cohort[:: len(cohort) // 50], folds=2, jobs=1, progress=False)
    timed(
        "`explain` of `auto`, no refits",
        lambda: restdx.explain(model, cohort, folds=0, out=folder / "why", progress=False),
    )
    client = TestClient(create_app({"auto": model}), base_url="http://localhost")
    np.savetxt(text := io.BytesIO(), cohort.scans()[0].values, "%.5f")
    for label, page in {"web: the probability": False, "web: the whole page": True}.items():
        form = {"files": {"files": ("a.txt", text.getvalue())}, "data": {"tr": 2, "page": page}}
        timed(label, lambda form=form: client.post("/api/models/auto/predict", **form).raise_for_status())
    return cells


def _extract(folder, people, atlas):
    """A small image for each person. No atlas of 400 regions has a volume, so three with 428 stand in."""
    from generated import bold_image

    from restdx.readers.downloads import atlas_volumes
    from restdx.workflows.extract import extract

    label, first = "`extract`, 6 mm and 60 frames", folder / "images/0/rest.nii.gz"
    bold_image(first, *atlas_volumes("aal116"))
    for number in range(1, people):
        (folder / f"images/{number}").mkdir()
        (folder / f"images/{number}/rest.nii.gz").hardlink_to(first)
    atlases = atlas if atlas == "aal116" else "aal116,ho112,cc200"
    took = seconds(extract, [folder / "images"], folder / "series", atlases, jobs=1)
    return {label: f"{took:.1f} s ({peak_gigabytes():.1f} GB)"}


def _write(folder, people, atlas):
    folder.mkdir()
    cohort = restdx.simulate(people, effect=0.3, atlases=[atlas, "ho112"])
    for stores in ({atlas: cohort.stores[atlas]}, cohort.stores):
        (folder / f"{len(stores)}.pickle").write_bytes(pickle.dumps((cohort.people, stores, cohort.rows)))
    for person, scan in zip(cohort.ids, cohort.scans(atlas), strict=True):
        np.save(folder / f"{person}.npy", scan.values)
    cohort.people.assign(**{f"series_{atlas}": cohort.people["participant_id"] + ".npy"}).to_csv(
        folder / "cohort.csv", index=False
    )


def scaling(table, scratch):
    """One job on each core, each with one thread, as cross-validation runs them."""
    folders = [scratch / f"{people}-{atlas}" for people, atlas in SIZES]
    in_fresh_processes([(_write, folder, *size) for folder, size in zip(folders, SIZES, strict=True)])
    places = [(folder, atlas) for folder, (_, atlas) in zip(folders, SIZES, strict=True)]
    jobs = [(_model, name, *place) for name in TIMED_MODELS for place in places] + [
        (_paths, *place) for place in places
    ]
    jobs += [(_extract, scratch / f"images-{people}-{atlas}", people, atlas) for people, atlas in SIZES]
    table = defaultdict(list)
    for cells in in_fresh_processes(jobs, min(CORES, 2)):
        for label, cell in cells.items():
            table[label].append(cell)
    heading("people x regions", *(f"{people:,} x {atlas[-3:]}" for people, atlas in SIZES))
    for label, cells in table.items():
        row(label, *cells)
