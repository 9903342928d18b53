"""The report of an evaluation."""

from typing import Any

import pandas as pd

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.evaluation.result import Evaluation
from restdx.evaluation.statistics import Interval, inflation
from restdx.evaluation.subgroups import severity, subgroups
from restdx.evaluation.verdict import verdict
from restdx.execution.tasks import description
from restdx.models.base import Model
from restdx.models.linear.ridge import random_shards
from restdx.models.registry import CONFOUND_MODELS, MODELS, make_model, name_of
from restdx.models.wrappers.search import Search
from restdx.report import charts
from restdx.report.pages import picture, render

HEADINGS = {
    "auc": "AUC",
    "within_site_auc": "AUC within site",
    "accuracy": "ACC",
    "balanced_accuracy": "Balanced ACC",
    "sensitivity": "SEN",
    "specificity": "SPEC",
    "f1": "F1",
}


def evaluation_page(result: Evaluation) -> str:
    summary = result.summary()
    metrics = [name for name in HEADINGS if name in summary]
    checks = summary[["brier", "calibration_slope", "permutation_p"]].assign(
        beyond=[
            str(result.beyond_confounds(n)) if result.confounds and n not in CONFOUND_MODELS else "–"
            for n in result.names
        ]
    )
    checks.columns = pd.Index(
        ["Brier score", "Calibration slope", "Permutation p", "Correlation with diagnosis, given the confounds"]
    )
    comparisons = result.comparisons()
    comparisons["AUC difference (95% interval)"] = [
        str(Interval(*row)) for row in comparisons[["auc_difference", "low", "high"]].to_numpy()
    ]
    comparisons["p"] = [f"{p:.3f}" if p >= 0.001 else "< 0.001" for p in comparisons.pop("p")]
    return render(
        "evaluation.html",
        cohort=result.cohort,
        result=result,
        design=result.protocol.describe(result.folds),
        verdict=verdict(result),
        shortened={name: text for name, model in result.models.items() if (text := shortened(model))},
        headings=[HEADINGS[name] for name in metrics],
        scores={name: [result.interval(name, metric) for metric in metrics] for name in result.names},
        intervals=picture(charts.model_intervals, result),
        curves=picture(charts.roc_and_calibration, result),
        checks=checks.reset_index(),
        comparisons=comparisons.drop(columns=["auc_difference", "low", "high"]),
        models={name: _about_model(result, name) for name in result.names},
        flow=exclusion_flow(result.cohort),
        methods=_methods(result),
    )


def shortened(model: Model) -> str:
    """How a network's schedule falls short of its usual one, if it does."""
    if isinstance(model, Search):
        return shortened(model.model)
    own = model.get_params()
    usual = make_model(name_of(model)).get_params() if "epochs" in own and name_of(model) in MODELS else {}
    stages = [name for name in ("pretrain_epochs", "epochs") if name in usual]
    if all(own[name] >= usual[name] for name in stages):
        return ""
    given, full = (" + ".join(str(settings[name]) for name in stages) for settings in (own, usual))
    return f"{given} of the usual {full} epochs"


def exclusion_flow(cohort: Cohort) -> pd.DataFrame:
    """From everyone found to those analysed, one reason at a time."""
    counts = cohort.exclusions.groupby("reason", sort=False).size()
    found = len(cohort) + int(counts.sum())
    rows = [("Found", "", found), *zip(counts.index, counts, found - counts.cumsum(), strict=True)]
    return pd.DataFrame([*rows, ("Analysed", "", len(cohort))], columns=["step", "left out", "people"])


def _about_model(result: Evaluation, name: str) -> dict[str, Any]:
    fits = [fit for _, fit in result.fits_of(name)]
    learned = pd.DataFrame([fit.details for fit in fits])
    numbers = learned.select_dtypes("number")
    details = {
        key: f"{column.mean():.4g} ({column.min():.4g} to {column.max():.4g})" for key, column in numbers.items()
    }
    details |= {
        key: "; ".join(f"{text} ({count} of {len(fits)} fits)" for text, count in column.value_counts().items())
        for key, column in learned.select_dtypes(exclude="number").items()
    }
    histories = [pd.DataFrame(fit.history) for fit in fits if fit.history]
    asked = name not in result.baselines
    groups = subgroups(result, name) if asked else pd.DataFrame()
    if len(groups):
        groups.insert(4, "AUC (95% interval)", [str(Interval(*row)) for row in groups.filter(like="auc").to_numpy()])
    return {
        "asked": asked,
        "settings": _settings(description(result.models[name])),
        "details": details,
        "learning": picture(charts.learning_curves, histories) if histories else None,
        "subgroups": groups.drop(columns=groups.filter(like="auc").columns),
        "severity": severity(result, name) if asked else None,
    }


def _settings(described: dict[str, Any]) -> str:
    """As `--set` takes them, without those that are empty."""

    def typed(value: Any) -> str:
        if isinstance(value, dict):
            return f"[{_settings(value)}]"
        return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    shown = {key: value for key, value in described.items() if key not in ("class", "random_state")}
    return "; ".join(f"{key}={typed(value)}" for key, value in shown.items() if value not in ((), None))


def _methods(result: Evaluation) -> str:
    cohort, sentences = result.cohort, []
    sentences.append(
        f"We analysed {'simulated ' * cohort.provenance.simulated}resting-state region series of {len(cohort)} people "
        f"({cohort.labels.sum()} {cohort.classes[1]}, {(1 - cohort.labels).sum()} {cohort.classes[0]}) in the "
        f"{', '.join(cohort.atlases)} {'atlases' if len(cohort.atlases) > 1 else 'atlas'} with restdx {__version__}, "
        "after a search for duplicate scans."
    )
    for name in result.names:
        model = result.models[name]
        base = model.model if isinstance(model, Search) else model
        text = MODELS[name_of(base)].description if name_of(base) in MODELS else f"the class {type(base).__name__}"
        sharded = name_of(base) in ("auto", "tangent", "svm") and any(
            len(random_shards(len(task.labels))) > 1 for task, _ in result.fits_of(name)
        )
        extras = [
            "averaged over random shards of the training people (Zhang et al. 2015)" * sharded,
            shortened(model),
            f"{', '.join(model.grid)} chosen by {model.folds}-fold cross-validation of the training people"
            if isinstance(model, Search)
            else "",
            "sites harmonised by ComBat (Johnson et al. 2007)" * getattr(base, "combat", False),
            f"{', '.join(base.regress)} regressed out" if getattr(base, "regress", ()) else "",
        ]
        sentences.append(f"The model {name} is {'; '.join(filter(None, [text, *extras]))}.")
    sites = len(set(cohort.sites)) > 1
    sentences.append(f"Performance comes from {result.protocol.describe(result.folds)}.")
    if result.protocol.cv == "kfold" and not result.protocol.test:
        sentences.append(f"Folds were balanced for diagnosis{' and site' * sites}.")
    sentences.append("Every reference, scale, graph, setting and calibration came from the training people alone.")
    if any(fit.history for _, fit in result.fits):
        sentences.append("Networks were scored at their last epoch.")
    sentences.append(
        "Metrics pool the test predictions, with decisions at a probability of 0.5. Intervals and paired "
        "comparisons use each person's influence on the metric (DeLong et al. 1988)"
        + (
            f", with the variance multiplied by {inflation(result.folds):.2f} because folds share training data "
            "(Nadeau and Bengio 2003)."
            if result.folds > 1
            else "."
        )
    )
    if result.permutation_p and result.shuffles is not None:
        sentences.append(
            f"For {', '.join(result.permutation_p)}, a permutation test repeated the first seed's fits "
            f"{len(result.shuffles)} times with labels shuffled within {'site and ' * sites}fold."
        )
    return " ".join(sentences)
