"""The report of an evaluation."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from restdx.evaluation.learning_curve import forecast_in_words
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import AcrossSites, across_sites
from restdx.evaluation.studies import in_words
from restdx.evaluation.subgroups import severity, subgroups
from restdx.execution.fits import Fit
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.models.mixins import Training
from restdx.report import charts
from restdx.report.answers import conclusion_of, figures_of, limits_of, ranked
from restdx.report.decisions import decision_curve
from restdx.report.exhibits import Exhibits, with_intervals
from restdx.report.methods import methods_paragraph, settings_in_words
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.report.references import cited_in
from restdx.statistics.intervals import Interval
from restdx.targets.naming import about, by_contrast
from restdx.words import number

CHECKS = {
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "mae_of_guessing": "Error of guessing the mean",
    "r2": "Variance explained",
    "permutation_p": "Permutation p",
}
OTHER_HEADINGS = {
    "beyond_confounds": "Partial correlation, adjusted for confounds",
    "auc_difference": "AUC difference",
    "together": "With the others",
    "from_others": "From the others only",
}
MEAN_OF_SITES = "Random-effects mean"
CURVES = {"roc": charts.roc, "calibration": charts.calibration}


def write_evaluation(result: Evaluation, out: Path) -> None:
    """Write the report with its tables and figures, unless every model failed."""
    if result.names:
        write_atomically(out / REPORT, evaluation_page(result, Exhibits.under(out, result.cohort.provenance.simulated)))


def evaluation_page(result: Evaluation, exhibits: Exhibits | None = None) -> str:
    """The report, as HTML."""
    exhibits, curve = exhibits or Exhibits(), result.learning_curve
    verdicts = {
        name: result.verdicts[name]
        for name in ranked(result)
        if name in result.verdicts and name not in result.baselines
    }
    methods = "" if result.lacking else methods_paragraph(result)
    table = partial(titled_table, result, exhibits)
    comparisons = result.comparisons().rename(
        columns={end: f"{result.target.headline}_difference_{end}" for end in ("low", "high")}
    )
    page = render(
        "evaluation.html",
        cohort=result.cohort,
        result=result,
        words=result.target.words,
        conclusion=conclusion_of(verdicts),
        figures=figures_of(result),
        limits=limits_of(result),
        sites=table(
            "sites",
            f"Each model's {result.target.words.metric} at each site, when that site was left out of training",
            _sites(result),
        ),
        verdicts=verdicts,
        intervals=exhibits.figure("performance", charts.model_intervals, result),
        curves={name: exhibits.figure(name, CURVES[name], result) for name in result.target.figures},
        decision=decision_curve(result, exhibits),
        performance=table("performance", f"Performance by {result.design()}", _performance(result)),
        pairs=table("pairs", "Each pair of classes", _pairs(result)),
        checks=table("checks", "Checks of each model", checks_of(result)),
        comparisons=table("comparisons", "Paired differences", comparisons),
        balance=exhibits.table("balance", "Possible confounds in each group.", result.balance),
        curve=table("learning_curve", "The learning curve", curve),
        curve_figure=exhibits.figure("learning_curve", charts.by_size, result) if len(curve) else None,
        curve_words=[forecast_in_words(result, name) for name in (curve["model"].unique() if len(curve) else ())],
        studies=table(
            "studies", f"Each study's {result.target.words.metric} with and without the others", result.studies
        ),
        study_words=in_words(result),
        models={name: _about_model(result, name, exhibits) for name in result.names},
        people=who_took_part(result.cohort, exhibits),
        methods=methods,
        references=cited_in(methods),
    )
    return exhibits.drawn_in(page, methods)


def titled_table(result: Evaluation, exhibits: Exhibits, name: str, title: str, table: pd.DataFrame) -> pd.DataFrame:
    """Keep a table of metrics, and return it under the headings that a page prints."""
    headings = {column: metric.title for column, metric in result.measured.items()} | CHECKS | OTHER_HEADINGS
    shown = _ranked_with_roles(result, table) if name == "performance" else table
    return exhibits.table(
        name, f"{title}, with 95% confidence intervals.", table, with_intervals(shown).rename(columns=headings)
    )


def _performance_of(result: Evaluation, name: str, metrics: list[str]) -> dict[str, object]:
    row: dict[str, object] = {"model": name}
    for metric in metrics:
        row |= result.interval(name, metric).as_cells(metric)
    return row


def _ranking_first(result: Evaluation) -> list[str]:
    return sorted(result.measured, key=lambda metric: not result.measured[metric].ranks)


def _performance(result: Evaluation) -> pd.DataFrame:
    table = pd.DataFrame([_performance_of(result, name, _ranking_first(result)) for name in result.names])
    return table.assign(basis=table["model"].map(result.bases)) if result.bases else table


def _ranked_with_roles(result: Evaluation, table: pd.DataFrame) -> pd.DataFrame:
    table = table.set_index("model").loc[ranked(result)].reset_index()
    if any(roles := [_role(result, name) for name in table["model"]]):
        table.insert(1, "role", roles)
    return table


def _role(result: Evaluation, name: str) -> str:
    if not result.models[name].reads_scans:
        return "baseline, no scans"
    return "reference" if name in result.baselines else ""


def _sites(result: Evaluation) -> pd.DataFrame:
    """The models of the scans side by side. Empty unless sites were left out."""
    found = {
        name: each
        for name in ranked(result)
        if result.models[name].reads_scans and (each := across_sites(result, name))
    }
    if not found:
        return pd.DataFrame()
    first = next(iter(found.values())).sites
    table = pd.DataFrame({"site": [*first["site"], MEAN_OF_SITES], "people": [*first["people"], len(result.tested)]})
    for name, each in found.items():
        table[list(each.mean.as_cells(name))] = [*each.sites[["value", "low", "high"]].to_numpy(), each.mean]
    return table


def _pairs(result: Evaluation) -> pd.DataFrame:
    """Empty unless there are several classes."""
    tables = {}
    for pair, of_pair in ((pair, of_pair) for pair, of_pair in result.contrasts.items() if pair):
        ranking = [metric for metric in _ranking_first(of_pair) if of_pair.measured[metric].ranks]
        table = pd.DataFrame([_performance_of(of_pair, name, ranking) for name in result.names])
        tables[pair] = table.assign(finding=[result.verdicts[name].pairs[pair].finding for name in result.names])
    return by_contrast(tables) if tables else pd.DataFrame()


def checks_of(result: Evaluation) -> pd.DataFrame:
    """Each model's calibration, permutation test and gain over the confounds."""
    table = result.summary().filter(list(CHECKS)).reset_index()
    beyond = {name: each.beyond_confounds for name, each in result.verdicts.items() if each.beyond_confounds}
    cells = {name: interval.as_cells("beyond_confounds") for name, interval in beyond.items()}
    return table.join(pd.DataFrame.from_dict(cells, orient="index"), on="model") if cells else table


def _details_of(fit: Fit) -> dict[str, float | str]:
    details = dict(fit.details)
    if fit.training:
        details |= _of_training(fit.training)
    return details


def _of_training(training: Training) -> dict[str, float | str]:
    facts = {"trained on": training.device, "trained in": training.precision, "epoch chosen": training.chosen_epoch}
    return {label: value for label, value in facts.items() if value}


def _about_model(result: Evaluation, name: str, exhibits: Exhibits) -> dict[str, Any]:
    fits, headline = [each.fit for each in result.fits_of(name)], result.measured[result.target.headline]
    details = {str(label): _across_fits(column) for label, column in pd.DataFrame(map(_details_of, fits)).items()}
    details |= {f"{headline.title} of {part} alone": str(alone) for part, alone in result.parts(name).items()}
    if name in result.baselines:
        return {"asked": False, "details": details}
    histories = [fit.training.history for fit in fits if fit.training]
    of_patients = [(of_pair.target.contrasts[0], severity(of_pair, name)) for of_pair in result.contrasts.values()]
    sites = across_sites(result, name)
    return {
        "asked": True,
        "details": details,
        "sites": sites,
        "forest": _sites_figure(result, name, sites, exhibits) if sites else None,
        "figures": [OF_A_MODEL[figure](result, name, exhibits) for figure in result.target.figures_of_a_model],
        "learning": exhibits.figure(f"{name}_losses", charts.losses, histories) if histories else None,
        "settings": settings_in_words(result.models[name].settings),
        "subgroups": titled_table(
            result, exhibits, f"{name}_subgroups", f"{name} in parts of the cohort", subgroups(result, name)
        ),
        "severity": [about(contrast, _severity(*found)) for contrast, found in of_patients if found],
    }


def _severity(r: Interval, patients: int) -> str:
    return (
        f"Among the {patients} patients with a HAMD score, Spearman's correlation of it with the model's score is {r}."
    )


def _sites_figure(result: Evaluation, name: str, sites: AcrossSites, exhibits: Exhibits) -> str:
    pooled = [("mean of the sites", len(result.tested), *sites.mean), ("a new site", None, *sites.new_site)]
    columns = ["site", "people", *sites.mean.as_cells(result.target.headline)]
    table = pd.DataFrame([*sites.sites.to_numpy(), *pooled], columns=columns).astype({"people": "Int64"})
    titled_table(result, exhibits, f"{name}_sites", f"{name} at each site that was left out", table)
    return exhibits.figure(f"{name}_sites", charts.site_intervals, sites, result.target)


def _predictions_figure(result: Evaluation, name: str, exhibits: Exhibits) -> tuple[str, str, str]:
    drawn = exhibits.figure(f"{name}_predictions", charts.predicted_against_true, result, name)
    return (
        drawn,
        "Measured against predicted values",
        "Each person's prediction comes from a model that had not seen them.",
    )


def _confusion_figure(result: Evaluation, name: str, exhibits: Exhibits) -> tuple[str, str, str]:
    table = result.confusion(name)
    over_seeds = ", as the mean over seeds" if len(result.scores[name]) > 1 else ""
    caption = f"The confusion matrix: the people of each true class who got each predicted class{over_seeds}."
    exhibits.table(f"{name}_confusion", caption, table.add_prefix("predicted ").reset_index())
    return exhibits.figure(f"{name}_confusion", charts.confusion, table), "Confusion matrix", caption


# Each gives a figure, its alternative text and its caption.
OF_A_MODEL = {"predictions": _predictions_figure, "confusion": _confusion_figure}


def _across_fits(column: pd.Series) -> str:
    if not pd.api.types.is_numeric_dtype(column):
        return "; ".join(f"{text} ({count} of {len(column)} fits)" for text, count in column.value_counts().items())
    if number(column.min()) == number(column.max()):
        return number(column.mean())
    return f"mean {number(column.mean())}, range {number(column.min())} to {number(column.max())}"
