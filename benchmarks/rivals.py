"""restdx beside the alternatives, in one run and on the same cores."""

import multiprocessing
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from commands import commands
from generated import RESULTS, bold_image, rest_meta_mdd
from joblib.externals.loky import get_reusable_executor
from measuring import CORES, heading, in_fresh_processes, peak_gigabytes, row, seconds
from scipy.io import loadmat

import restdx
from restdx.processes import ENVIRONMENT as WORKERS_ENVIRONMENT

EXTRACTED = ("aal116", "ho111", "cc200")
PERMUTATIONS = 5000


def _steps_a_second(name, form, steps, threads, cohort_file, barrier):
    import steps as timing
    from reference import hwstcl, knowmdd

    model = restdx.make_model(name)
    state = timing.prepared(model, pickle.loads(cohort_file.read_bytes()))
    barrier.wait()
    if form == "restdx":
        rate, peak = 1 / timing.seconds_a_step(model, *state, steps), peak_gigabytes()
        forms = {"the dense form's": hwstcl.dense_losses, "its own": None} if name == "hwstcl" else {}
        return rate, peak, {whose: timing.flops_a_step(model, *state, plain) for whose, plain in forms.items()}
    losses = getattr(hwstcl if name == "hwstcl" else knowmdd, form)
    return 1 / timing.plain_seconds_a_step(losses, model, *state, steps, threads), peak_gigabytes(), {}


def _sgemm_flops(barrier):
    """Sustained, with every core at it, as the steps are timed."""
    a, b, out = np.random.default_rng(0).random((3, 2000, 2000), np.float32)
    barrier.wait()
    return 2 * 2000**3 / np.mean([seconds(np.matmul, a, b, out=out) for _ in range(50)])


def networks(table, scratch):
    """A fit on each core, as cross-validation runs them; the dense form takes folds in turn, on all threads."""
    cohort, cohort_file = restdx.load_cohort(table, cache=False), scratch / "cohort.pickle"
    cohort_file.write_bytes(pickle.dumps(cohort[np.random.default_rng(0).permutation(len(cohort))[:667]]))

    def measure(name, form, steps, fits=CORES):
        with multiprocessing.Manager() as manager:
            job = _steps_a_second, name, form, steps, CORES // fits, cohort_file, manager.Barrier(fits)
            environment = WORKERS_ENVIRONMENT if form == "restdx" else {}
            results = in_fresh_processes([job] * fits, fits, CORES // fits, environment)
            rates, peaks, flops = zip(*results, strict=True)
        return sum(rates), max(peaks), flops[0]

    heading("training steps a second", "restdx", "against", "its speed", "ratio")
    ours, peak, flops = measure("hwstcl", "restdx", 150)
    for label, arguments in {
        "edge lists": ("edge_list_losses", 3),
        "dense, folds in turn": ("dense_losses", 40, 1),
    }.items():
        theirs = measure("hwstcl", *arguments)[0]
        row(f"HWSTCL ({peak:.1f} GB a fit)", f"{ours:.1f}", label, f"{theirs:.2f}", f"{ours / theirs:.1f}x")
    with multiprocessing.Manager() as manager:
        sgemm = sum(in_fresh_processes([(_sgemm_flops, manager.Barrier(CORES))] * CORES))
    for whose, count in flops.items():
        label, rate = f"HWSTCL, GFLOP/s at {whose} {count / 1e9:.1f} a step", ours * count
        row(label, f"{rate / 1e9:.0f}", "sgemm", f"{sgemm / 1e9:.0f}", f"{rate / sgemm:.0%}")
    (ours, peak, _), theirs = measure("knowmdd", "restdx", 300), measure("knowmdd", "edge_list_losses", 10)[0]
    row(f"KnowMDD ({peak:.1f} GB a fit)", f"{ours:.1f}", "torch-geometric", f"{theirs:.2f}", f"{ours / theirs:.1f}x")


def _ten_folds(table, model):
    """From a loaded cohort to the verdict, with 199 permutations."""
    from restdx.workflows.evaluate import evaluate

    cohort, results = restdx.load_cohort(table, cache=False), []
    options = {"cv": "column:fold" if "fold" in cohort.people else "kfold", "seeds": 1, "baselines": False}
    return seconds(lambda: results.append(evaluate({"": model}, cohort, **options, progress=False))), results[
        0
    ].interval("").value


def linear(table, scratch):
    """Whole cross-validations, each in a fresh process on every core."""
    script, printed = Path(__file__).parent / "reference/nilearn_pipeline.py", []
    whole = seconds(lambda: printed.extend(subprocess.check_output([sys.executable, script, table]).split()))
    folds, auc = map(float, printed)
    heading("10 folds", "seconds", "AUC", "times as fast as nilearn")
    row("nilearn's pipeline, cc200", f"{folds:.0f}", f"{auc:.3f}", "1x")
    for name, model in {
        "auto, three atlases": restdx.Auto(),
        "tangent, cc200": restdx.Tangent(atlases="cc200"),
    }.items():
        ((ours, auc),) = in_fresh_processes([(_ten_folds, table, model)], 1, CORES)
        row(name, f"{ours:.1f}", f"{auc:.3f}", f"{folds / ours:.0f}x")
    ours = commands(table, scratch)
    heading("from files to the result", "seconds", "times as fast as nilearn")
    row("nilearn's pipeline, cc200", f"{whole:.0f}", "1x")
    row("`restdx evaluate`, nothing cached", f"{ours:.1f}", f"{whole / ours:.0f}x")


def _mask(images):
    from nilearn.maskers import NiftiLabelsMasker

    from restdx.readers.downloads import atlas_volumes

    warnings.simplefilter("ignore")
    maskers = [
        NiftiLabelsMasker(*atlas_volumes(a), detrend=True, high_pass=0.01, low_pass=0.1, t_r=2) for a in EXTRACTED
    ]
    return seconds(lambda: [masker.fit_transform(image) for image in images for masker in maskers])


def extraction(table, scratch):
    from restdx.readers.downloads import atlas_volumes
    from restdx.workflows.extract import extract

    images = [scratch / f"images/{number}.nii.gz" for number in range(2 * CORES)]
    for number, path in enumerate(images):
        bold_image(path, *atlas_volumes("aal116"), frames=200, millimetres=3, seed=number)
    theirs = max(in_fresh_processes([(_mask, images[core::CORES]) for core in range(CORES)]))
    ours = seconds(extract, images, scratch / "series", EXTRACTED)
    heading("extract", "restdx", "nilearn's masker, once an atlas", "ratio")
    row(
        f"{len(images)} images of 3 mm and 200 frames, three atlases",
        f"{ours:.1f} s",
        f"{theirs:.1f} s",
        f"{theirs / ours:.1f}x",
    )


def _load(folder):
    from restdx.readers import load_cohort

    return seconds(load_cohort, folder, cache=False), peak_gigabytes()


def _loadmat_loop(folder):
    return seconds(lambda: [loadmat(path)["ROISignals"].shape for path in (folder / RESULTS).rglob("*.mat")])


def loading(table, scratch):
    heading("generated REST-meta-MDD", "load_cohort", "its peak", "a bare loadmat loop", "ratio")
    for people, compressed in ((242, False), (2428, False), (242, True)):
        sites = {
            f"S{100 + at}": ((len(part) + 1) // 2, len(part) // 2, 230, 2.0)
            for at, part in enumerate(np.array_split(range(people), 25))
        }
        folder = rest_meta_mdd(scratch / f"mdd{people}{compressed}", sites, False, compressed)
        size = sum(path.stat().st_size for path in folder.rglob("*.mat")) / 1e9
        # The files are in the page cache for both, and each takes its better of two.
        runs = in_fresh_processes([(_loadmat_loop, folder), (_load, folder)] * 2, 1, CORES)
        theirs, (ours, peak) = min(runs[::2]), min(runs[1::2])
        row(
            f"{people:,} files, {size:.1f} GB{', compressed' * compressed}",
            f"{ours:.1f} s",
            f"{peak:.1f} GB",
            f"{theirs:.1f} s",
            f"{ours / theirs:.2f}",
        )


def _permutations(table):
    from nilearn.mass_univariate import permuted_ols

    from restdx.evaluation.differences import Design
    from restdx.features.connectivity import fisher_z_edges
    from restdx.quality.confounds import confounds_of
    from restdx.workflows.compare import compare

    cohort = restdx.load_cohort(table, atlases=["cc200"], cache=False)
    ours = seconds(compare, cohort, permutations=PERMUTATIONS, progress=False)
    design, edges = Design.of(confounds_of(cohort)[0]), cohort.features(fisher_z_edges, "cc200")[:]
    variables = design.target[:, None], design.rows(edges), design.confounds[:, 1:]
    few, more = (seconds(permuted_ols, *variables, n_perm=count, n_jobs=CORES) for count in (20, 220))
    get_reusable_executor().shutdown()  # This process could not end while nilearn's idle workers live.
    return ours, few + (more - few) * (PERMUTATIONS - 20) / 200


def permutations(table, scratch):
    """nilearn's time is scaled from 20 and 220 permutations, and has no network-based statistic."""
    ((ours, theirs),) = in_fresh_processes([(_permutations, table)], 1, CORES)
    heading("compare", "restdx", "nilearn's permuted_ols, scaled", "ratio")
    row(f"{PERMUTATIONS:,} permutations of cc200", f"{ours:.1f} s", f"{theirs:.0f} s", f"{theirs / ours:.0f}x")
