"""Charts of evaluations and cohorts. Each is one panel, so that it fits a journal's column and a phone."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from restdx.cohort import Cohort
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import AcrossSites
from restdx.models.mixins import Epoch
from restdx.models.registry import plain_rival
from restdx.quality.inspection import Inspection
from restdx.quality.poor_scans import HIGH_MOTION
from restdx.report.answers import ranked
from restdx.report.figures import GUIDE, INK, MUTED, PALETTE, RED, chart
from restdx.statistics.decisions import TREAT_ALL, TREAT_NONE
from restdx.statistics.forecast import Forecast
from restdx.statistics.intervals import Interval
from restdx.targets import Target
from restdx.words import UNITS

TITLES = {"auc": "AUC", "correlation": "Correlation", "accuracy": "Accuracy", "f1": "F1"}
LINE_STYLES = ("-", "--", "-.")


def _colours(result: Evaluation) -> dict[str, str]:
    return {n: colour if result.models[n].reads_scans else MUTED for n, colour in zip(result.names, cycle(PALETTE))}


def _forest(rows: Mapping[str, tuple[Interval, str]], null: float, unit: str, title: str = "") -> Figure:
    figure, axes = chart(0.75 + 0.22 * len(rows) + 0.35 * bool(title))
    for at, ((value, low, high), colour) in enumerate(rows.values()):
        axes.plot([low, high], [at, at], "-", [value], [at], "o", color=colour, linewidth=1.8, markersize=5)
    axes.axvline(null, **GUIDE)
    axes.set_yticks(range(len(rows)), [textwrap.fill(name, 22, max_lines=2) for name in rows])
    axes.set(xlabel=f"{unit} (95% CI)", ylim=(len(rows) - 0.4, -0.6))
    if title:
        figure.suptitle(textwrap.fill(title, 56), fontsize=9)
    return figure


def _of_the_headline(rows: Mapping[str, tuple[Interval, str]], target: Target) -> Figure:
    figure = _forest(rows, target.chance, TITLES[target.headline])
    figure.axes[0].set_xlim(min(target.chance - 0.1, figure.axes[0].get_xlim()[0]), 1.02)
    return figure


def _site_rows(sites: pd.DataFrame, mean: Interval) -> dict[str, tuple[Interval, str]]:
    rows = {f"{site} ({people})": (Interval(*own), PALETTE[0]) for site, people, *own in sites.to_numpy()}
    return rows | {"Random-effects mean": (mean, PALETTE[1])}


def site_effects(sites: pd.DataFrame, mean: Interval, title: str, unit: str) -> Figure:
    """A forest plot of one connection."""
    return _forest(_site_rows(sites, mean), 0, unit, title)


def model_intervals(result: Evaluation) -> Figure:
    """Each model's headline metric with its interval."""
    return _of_the_headline(
        {
            name: (result.interval(name), colour)
            for name, colour in sorted(_colours(result).items(), key=lambda item: ranked(result).index(item[0]))
        },
        result.target,
    )


def site_intervals(found: AcrossSites, target: Target) -> Figure:
    """A forest plot of the sites, with their mean and the interval for a new one."""
    new_site = {} if np.isnan(found.new_site.low) else {"A new site": (found.new_site, RED)}
    return _of_the_headline(_site_rows(found.sites, found.mean) | new_site, target)


def _curve_styles(result: Evaluation) -> dict[str, dict[str, Any]]:
    """Of the models of the confounds, one stands for all."""
    stands_for_all = plain_rival(result.cohort)
    return {
        name: {
            "color": colour,
            "label": name,
            "linestyle": LINE_STYLES[at // len(PALETTE) % 3] if colour != MUTED else ":",
        }
        for at, (name, colour) in enumerate(_colours(result).items())
        if result.models[name].reads_scans or name not in result.baselines or name == stands_for_all
    }


def _keyed_chart(entries: int) -> tuple[Figure, Axes]:
    return chart(3.3 + 0.2 * np.ceil(entries / 2))


def _key_below(figure: Figure) -> None:
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1)


def roc(result: Evaluation) -> Figure:
    """Each model's ROC curve."""
    styles = _curve_styles(result)
    figure, axes = _keyed_chart(len(styles))
    for name, style in styles.items():
        scores = result.scores[name]
        y, order = np.tile(result.tested.labels, len(scores)), np.argsort(-scores.ravel())
        ends = np.flatnonzero(np.diff(scores.ravel()[order], append=-np.inf))  # of each run of equal scores
        axes.plot(*(np.r_[0, np.cumsum(own[order])[ends] / own.sum()] for own in (1 - y, y)), **style)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(title="ROC curves", xlabel="1 − specificity", ylabel="Sensitivity")
    _key_below(figure)
    return figure


def calibration(result: Evaluation) -> Figure:
    """How often each model's probabilities come true."""
    styles = _curve_styles(result)
    figure, axes = _keyed_chart(len(styles))
    for name, style in styles.items():
        p = result.probabilities[name]
        pairs = pd.DataFrame({"p": p.ravel(), "y": np.tile(result.tested.labels, len(p))})
        means = pairs.groupby(np.ceil(pairs["p"].rank(pct=True) * np.clip(p.shape[1] // 30, 3, 10))).mean()
        axes.plot(means["p"], means["y"], marker="o", markersize=4, **style)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(
        title="Calibration",
        xlabel="Predicted probability",
        ylabel=f"Share who are {result.target.contrasts[0].sides[1]}",
    )
    _key_below(figure)
    return figure


def decision(curves: pd.DataFrame, result: Evaluation) -> Figure:
    """The net benefit of each rule in a table of decision curves."""
    rules: dict[str, dict[str, Any]] = {
        TREAT_ALL: {"color": MUTED, "linestyle": "--"},
        TREAT_NONE: {"color": INK, "linewidth": 0.8},
    }
    styles = {name: {"color": MUTED, "linestyle": ":"} for name in curves.columns[1:]} | _curve_styles(result) | rules
    figure, axes = _keyed_chart(curves.shape[1] - 1)
    for name in curves.columns[1:]:
        axes.plot(curves["threshold"], curves[name], **styles[name] | {"label": name})
    share = result.tested.labels.mean()
    axes.set(
        title="Decision curve", xlabel="Threshold probability", ylabel="Net benefit", ylim=(-0.2 * share, 1.05 * share)
    )
    _key_below(figure)
    return figure


def predicted_against_true(result: Evaluation, name: str) -> Figure:
    """Each person's number against its out-of-fold prediction."""
    figure, axes = chart(3.6)
    y, unit = result.tested.labels, UNITS.get(result.target.column)
    column = result.target.words.subject + (f" ({unit})" if unit else "")
    axes.plot(result.probabilities[name].mean(axis=0), y, ".", alpha=0.45, markersize=5)
    axes.plot([y.min(), y.max()], [y.min(), y.max()], **GUIDE)
    axes.set(xlabel=f"Predicted {column}", ylabel=f"Measured {column}", title=name)
    return figure


def confusion(table: pd.DataFrame) -> Figure:
    """A confusion matrix, shaded by the share of each true class."""
    figure, axes = chart(2.6 + 0.2 * len(table))
    shares = table.div(table.sum(axis=1), axis=0).to_numpy()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{share:.0%}" if len(table) > 5 else f"{table.to_numpy()[row, column]:.0f}\n({share:.0%})"
        axes.text(column, row, text, ha="center", va="center", color="white" if share > 0.55 else INK)
    names = [textwrap.fill(str(name), 12, max_lines=2) for name in table.index]
    axes.set_xticks(range(len(table)), names, rotation=90 if len(table) > 3 else 0)
    axes.set_yticks(range(len(table)), names)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


def by_size(result: Evaluation) -> Figure:
    """The learning curve, and any forecast as open circles."""
    curve, target, metric = result.learning_curve, result.target, result.target.headline
    figure, axes = _keyed_chart(curve["model"].nunique())
    for name, rows in curve.groupby("model", sort=False):
        (line,) = axes.plot(rows["people"], rows[metric], marker="o", markersize=4, label=str(name))
        axes.fill_between(
            rows["people"], rows[f"{metric}_low"], rows[f"{metric}_high"], color=line.get_color(), alpha=0.15, lw=0
        )
        for people, (value, low, high) in result.forecasts.get(str(name), Forecast()).expected.items():
            trained = int(people) * rows["people"].max() / len(result.cohort)
            axes.errorbar(trained, value, [[value - low], [high - value]], fmt="o", color=line.get_color(), mfc="white")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axhline(target.chance, **GUIDE)
    axes.set(xlabel="Training participants", ylabel=f"{TITLES[metric]} (95% CI)")
    _key_below(figure)
    return figure


def losses(epochs_of_fits: Sequence[Sequence[Epoch]]) -> Figure:
    """Each fit's losses in grey, and their mean, with a row for each term."""
    histories = [pd.DataFrame([epoch.losses for epoch in epochs]) for epochs in epochs_of_fits]
    terms = list(histories[0].columns)
    figure, first = chart(0.3 + 1.2 * len(terms))
    first.remove()
    for term, (axes,) in zip(terms, figure.subplots(len(terms), squeeze=False), strict=True):
        curves = pd.concat([h[term].dropna().reset_index(drop=True) for h in histories if term in h], axis=1)
        curves.index += 1
        axes.plot(curves.iloc[:, :20], color="#c9d0d6", linewidth=0.6)
        # Fits stop at different epochs, and a mean of those that went on would mislead.
        axes.plot(curves.mean(axis=1, skipna=False), marker="o" if len(curves) < 10 else "", markersize=4)
        axes.set(ylabel=term)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.axes[-1].set(xlabel="Epoch")
    return figure


def sweep(table: pd.DataFrame, setting: str) -> Figure:
    """Accuracy, F1 and AUC against a setting."""
    figure, first = chart(4.6 + 0.2 * table["curve"].nunique())
    first.remove()
    for metric, axes in zip(("accuracy", "f1", "auc"), figure.subplots(3, sharex=True), strict=True):
        for curve, rows in table.groupby("curve", sort=False):
            errors = rows[f"{metric}_sd"].fillna(0)
            axes.errorbar(rows[setting], rows[metric], errors, marker="o", markersize=4, label=str(curve))
        axes.set(ylabel=TITLES[metric])
    axes.set(xlabel=setting)
    if table[setting].max() >= 20 * table[setting].min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    if table["curve"].nunique() > 1:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center")
    return figure


def bars(table: pd.DataFrame) -> Figure:
    """Accuracy, sensitivity, specificity and F1 of each method."""
    figure, axes = chart(1.1 + 0.5 * len(table))
    rows = np.arange(len(table))
    for at, (metric, title) in enumerate(
        {"accuracy": "ACC", "sensitivity": "SEN", "specificity": "SPEC", "f1": "F1"}.items()
    ):
        axes.barh(rows + 0.2 * (at - 1.5), 100 * table[metric], 0.19, label=title)
    axes.set_yticks(rows, table["method"])
    axes.set(xlabel="%", xlim=(0, 100), ylim=(len(table) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=4, columnspacing=1, handlelength=1)
    return figure


def histogram(cohort: Cohort, column: str, title: str) -> Figure:
    """A column's values in each group."""
    figure, axes = chart(2.2)
    values = cohort.people[column]
    groups = (
        {name: cohort.labels == at for at, name in enumerate(cohort.classes)}
        if cohort.labelled
        else {"all": values.notna().to_numpy()}
    )
    bins = np.histogram_bin_edges(values.dropna(), 20).tolist()
    for label, who in groups.items():
        axes.hist(values[who].dropna(), bins, histtype="step", linewidth=1.5, label=label)
    axes.set(xlabel=title, ylabel="People")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if column == "mean_fd":
        axes.axvline(HIGH_MOTION, **GUIDE)
    axes.legend()
    return figure


def spectra(inspection: Inspection) -> Figure:
    """Each site's mean spectrum at its stated TR."""
    figure, axes = chart(2.8)
    for (label, power), (tr, implied) in zip(
        inspection.spectra.items(), inspection.filters[["tr", "implied_tr"]].to_numpy(), strict=True
    ):
        style: dict[str, Any] = (
            {"color": RED, "label": label} if pd.notna(implied) else {"color": PALETTE[0], "alpha": 0.45}
        )
        axes.plot(np.linspace(0, 0.5, len(power)) / tr, power / power.max(), **style)
    axes.set(xlabel="Frequency at the stated TR (Hz)", ylabel="Relative power", xlim=(0, 0.2))
    if inspection.filters["implied_tr"].notna().any():
        axes.legend()
    return figure
