"""The report of an evaluation."""

from pathlib import Path
from typing import Any

import pandas as pd

from restdx.cohort import Cohort
from restdx.evaluation.result import Evaluation
from restdx.evaluation.statistics import Interval
from restdx.evaluation.subgroups import severity, subgroups
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.report import charts
from restdx.report.methods import methods_paragraph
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


def write_evaluation(result: Evaluation, out: Path) -> None:
    """Write the report, unless every model failed.

    Args:
        result: The evaluation.
        out: The folder to write to.
    """
    if result.names:
        write_atomically(out / REPORT, evaluation_page(result))


def evaluation_page(result: Evaluation) -> str:
    """The report, as HTML.

    Args:
        result: An evaluation in which some model did not fail.
    """
    summary = result.summary()
    metrics = [name for name in HEADINGS if name in summary]
    checks = summary[["brier", "calibration_slope", "permutation_p"]].set_axis(
        ["Brier score", "Calibration slope", "Permutation p"], axis=1
    )
    checks["Correlation with diagnosis, given the confounds"] = [
        str(result.verdicts[name].beyond_confounds or "–") if result.verdicts else "–" for name in result.names
    ]
    comparisons = result.comparisons()
    comparisons["AUC difference (95% interval)"] = [
        str(Interval(*row)) for row in comparisons[["auc_difference", "low", "high"]].to_numpy()
    ]
    comparisons["p"] = [f"{p:.3f}" if p >= 0.001 else "< 0.001" for p in comparisons.pop("p")]
    return render(
        "evaluation.html",
        cohort=result.cohort,
        result=result,
        design=result.design(),
        verdicts={name: each for name, each in result.verdicts.items() if name not in result.baselines},
        shortened={name: facts.shortened for name, facts in result.models.items() if facts.shortened},
        headings=[HEADINGS[name] for name in metrics],
        scores={name: [result.interval(name, metric) for metric in metrics] for name in result.names},
        intervals=picture(charts.model_intervals, result),
        curves=picture(charts.roc_and_calibration, result),
        checks=checks.reset_index(),
        comparisons=comparisons.drop(columns=["auc_difference", "low", "high"]),
        models={name: _about_model(result, name) for name in result.names},
        flow=exclusion_flow(result.cohort),
        methods="" if result.lacking else methods_paragraph(result),
    )


def exclusion_flow(cohort: Cohort) -> pd.DataFrame:
    """From everyone found to those analysed, one reason at a time.

    Args:
        cohort: Those analysed.
    """
    counts = cohort.exclusions.groupby("reason", sort=False).size()
    found = len(cohort) + int(counts.sum())
    rows = [("Found", "", found), *zip(counts.index, counts, found - counts.cumsum(), strict=True)]
    return pd.DataFrame([*rows, ("Analysed", "", len(cohort))], columns=["step", "left out", "people"])


def _about_model(result: Evaluation, name: str) -> dict[str, Any]:
    fits = [each.fit for each in result.fits_of(name)]
    learned = pd.DataFrame([fit.details for fit in fits])
    numbers = learned.select_dtypes("number")
    details = {
        key: f"{column.mean():.4g} ({column.min():.4g} to {column.max():.4g})" for key, column in numbers.items()
    }
    details |= {
        key: "; ".join(f"{text} ({count} of {len(fits)} fits)" for text, count in column.value_counts().items())
        for key, column in learned.select_dtypes(exclude="number").items()
    }
    details |= {f"AUC of {part} alone": str(own) for part, own in result.parts(name).items()}
    histories = [pd.DataFrame(fit.history) for fit in fits if fit.history]
    asked = name not in result.baselines
    groups = subgroups(result, name) if asked else pd.DataFrame()
    if len(groups):
        groups.insert(4, "AUC (95% interval)", [str(Interval(*row)) for row in groups.filter(like="auc").to_numpy()])
    return {
        "asked": asked,
        "settings": _settings(result.models[name].settings),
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
    return "; ".join(f"{key}={typed(value)}" for key, value in shown.items() if value not in ([], None))
