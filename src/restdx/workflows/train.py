"""`train`: fit one model on everyone, and attach its cross-validated performance."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.duplicates import without_duplicates
from restdx.cohort.metrics import METRICS
from restdx.deployment.applicability import Norms
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, first_few, raise_all
from restdx.evaluation import statistics
from restdx.evaluation.protocols import Protocol
from restdx.execution.folder import differences, read_run
from restdx.execution.tasks import description
from restdx.models.base import Model
from restdx.models.calibration import Calibration
from restdx.models.registry import TRAINABLE, name_of
from restdx.progress import Bar, say, showing_progress
from restdx.workflows.evaluate import evaluate, named


def train(
    model: str | Model,
    cohort: Cohort,
    *,
    from_run: str | Path | None = None,
    cv: str = "kfold",
    folds: int = 10,
    seeds: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> TrainedModel:
    """Fit on everyone. The performance comes from the evaluation in `from_run`, or else from a new one."""
    models = named(model)
    if len(models) > 1 or any(name_of(each) not in TRAINABLE for each in models.values()):
        raise InputError(f"{first_few(models)} cannot be saved. Train one of: {', '.join(TRAINABLE)}.")
    ((name, estimator),) = models.items()
    cohort = without_duplicates(cohort)
    estimator.check(cohort)
    with showing_progress(progress):
        if from_run:
            protocol, predictions = _earlier(Path(from_run), name, estimator, cohort)
        else:
            say("Measuring its performance by cross-validation (--from-run reuses an evaluation).")
            result = evaluate(
                models, cohort, cv=cv, folds=folds, seeds=seeds, permutations=0, baselines=False,
                jobs=jobs, scheduler=scheduler, progress=progress,
            )  # fmt: skip
            raise_all(result.failures)
            protocol, predictions = result.protocol, result.predictions
        with Bar("Fitting on everyone") as bar, threadpool_limits(1):
            estimator.fit(cohort, cohort.labels, lambda share, _: bar.update(share))
    if "device" in estimator.get_params():
        # The file may be opened on a machine that has another.
        estimator.set_params(device="auto")
    y, by_seed = (
        predictions.pivot(index="seed", columns="participant_id", values=column).to_numpy()
        for column in ("label", "probability")
    )
    slopes = [Calibration.rescaling(statistics.log_odds(p), y[0]).slope for p in by_seed]
    labels = cohort.labels
    return TrainedModel(
        name,
        estimator,
        {atlas: cohort.atlas(atlas) for atlas in estimator.regions_},
        cohort.classes,
        {atlas: Norms.fit(cohort, atlas, labels) for atlas in estimator.regions_},
        (float(cohort.people["tr"].min()), float(cohort.people["tr"].max())),
        float(np.mean(slopes)),
        {
            "cohort": cohort.provenance.name,
            "simulated": cohort.provenance.simulated,
            "covariates": {
                c: [cohort.people[c].mean(), cohort.people[c].std()]
                for c, known in estimator.columns_used().items()
                if not known
            },
            "patients": int(labels.sum()),
            "controls": int((1 - labels).sum()),
        },
        _performance(y[0], by_seed, protocol, predictions["fold"].nunique()),
    )


def _performance(y: Array, by_seed: Array, protocol: Protocol, folds: int) -> dict[str, Any]:
    return {"protocol": protocol.describe(folds)} | {
        name: list(statistics.metric_interval(METRICS[name], y, by_seed, folds))
        for name in ("auc", "sensitivity", "specificity")
    }


def _earlier(path: Path, name: str, model: Model, cohort: Cohort) -> tuple[Protocol, pd.DataFrame]:
    """The predictions of this very model on these very people."""
    run, fix = read_run(path), "Give the options of that evaluation, or leave out --from-run."
    if run.get("command") != "evaluate" or "finished" not in run or not (path / "predictions.csv").is_file():
        raise InputError(f"{path} holds no finished evaluation. Run `restdx evaluate` to its end first.")
    if run["data"] != cohort.digest():
        theirs = f"{run['cohort']['people']} in {first_few(run['cohort']['atlases'])}"
        raise InputError(
            f"{path} evaluated other people, scans or atlases: {theirs}, and here are {len(cohort)} in "
            f"{first_few(cohort.atlases)}. Give that evaluation's --where, --select and --atlas, or leave out --from-run."
        )
    predictions = pd.read_csv(path / "predictions.csv", dtype={"participant_id": str})
    if name not in set(predictions["model"]):
        raise InputError(f"{path} evaluated {first_few(predictions['model'].unique())}, and not {name}. {fix}")
    if changed := differences(run["models"][name], json.loads(json.dumps(description(model)))):
        raise InputError(f"{path} evaluated {name} with another {first_few(changed)}. {fix}")
    return Protocol(**run["protocol"]), predictions[predictions["model"] == name]
