"""Charts of evaluations and cohorts."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from restdx.cohort.poor_scans import HIGH_MOTION
from restdx.cohort.quality import Inspection
from restdx.evaluation.result import Evaluation
from restdx.models.registry import ALL_CONFOUNDS_MODEL
from restdx.report.pages import MUTED, PALETTE, RED

GUIDE: dict[str, Any] = {"color": "#b4bcc4", "linewidth": 0.8, "linestyle": "--", "zorder": 0}


def panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A figure with a row of axes.

    Args:
        count: How many.
        width: The figure's, in inches.
        height: Likewise.
    """
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _colours(result: Evaluation) -> dict[str, str]:
    return {n: colour if result.models[n].reads_scans else MUTED for n, colour in zip(result.names, cycle(PALETTE))}


def model_intervals(result: Evaluation) -> Figure:
    """Each model's AUC with its interval.

    Args:
        result: The evaluation.
    """
    rows = _colours(result)
    figure, (axes,) = panels(1, 9, 0.8 + 0.26 * len(rows))
    for at, (name, colour) in enumerate(rows.items()):
        value, low, high = result.interval(name)
        axes.plot([low, high], [at, at], "-", [value], [at], "o", color=colour, linewidth=2)
    axes.axvline(0.5, **GUIDE)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(
        xlabel="AUC, with its 95% interval", ylim=(len(rows) - 0.4, -0.6), xlim=(min(0.4, axes.get_xlim()[0]), 1.005)
    )
    return figure


def roc_and_calibration(result: Evaluation) -> Figure:
    """Each model's ROC curve and calibration curve.

    Args:
        result: The evaluation.
    """
    figure, (roc, reliability) = panels(2, 9, 4)
    for at, (name, colour) in enumerate(_colours(result).items()):
        p = result.probabilities[name].ravel()
        y = np.tile(result.tested.labels, len(result.scores[name]))
        reads_scans = result.models[name].reads_scans
        if not reads_scans and name in result.baselines and name != ALL_CONFOUNDS_MODEL:
            continue
        style: dict[str, Any] = {
            "color": colour,
            "label": name,
            "linestyle": ":" if not reads_scans or at >= len(PALETTE) else "-",
        }
        roc.plot(*roc_curve(y, result.scores[name].ravel())[:2], **style)
        bins = int(np.clip(len(result.tested) // 30, 3, 10))
        reliability.plot(
            *calibration_curve(y, p, n_bins=bins, strategy="quantile")[::-1], marker="o", markersize=4, **style
        )
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], **GUIDE)
    roc.set(title="ROC curves", xlabel="1 − specificity", ylabel="Sensitivity")
    reliability.set(title="Calibration", xlabel="Predicted probability", ylabel="Share who are patients")
    if len(roc.get_legend_handles_labels()[1]) > 6:
        figure.legend(*roc.get_legend_handles_labels(), loc="outside right center")
    else:
        roc.legend(loc="lower right")
    return figure


def learning_curves(histories: Sequence[pd.DataFrame]) -> Figure:
    """Each fit's losses in grey, and their mean.

    Args:
        histories: One for each fit, with a row for each epoch.
    """
    terms = list(histories[0].columns.drop(["stage", "epoch"]))
    figure, all_axes = panels(len(terms), 9, 2.6)
    for term, axes in zip(terms, all_axes, strict=True):
        curves = pd.concat([h[term].dropna().reset_index(drop=True) for h in histories if term in h], axis=1)
        curves.index += 1
        axes.plot(curves.iloc[:, :20], color="#c9d0d6", linewidth=0.6)
        # Fits stop at different epochs, and a mean of those that went on would mislead.
        axes.plot(curves.mean(axis=1, skipna=False), marker="o" if len(curves) < 10 else "")
        axes.set(title=term.capitalize(), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def sweep(table: pd.DataFrame, setting: str) -> Figure:
    """Accuracy, F1 and AUC against a setting.

    Args:
        table: One row for each point.
        setting: The column that varies.
    """
    figure, all_axes = panels(3, 9, 3)
    for (metric, title), axes in zip({"accuracy": "Accuracy", "f1": "F1", "auc": "AUC"}.items(), all_axes, strict=True):
        for curve, rows in table.groupby("curve", sort=False):
            axes.errorbar(
                rows[setting], rows[metric], rows[f"{metric}_sd"].fillna(0), marker="o", markersize=4, label=str(curve)
            )
        axes.set(title=title, xlabel=setting)
        if table[setting].max() >= 20 * table[setting].min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
    if table["curve"].nunique() > 1:
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def distributions(inspection: Inspection) -> Figure:
    """Histograms of the confounds in each group.

    Args:
        inspection: Of the cohort.
    """
    cohort = inspection.cohort
    titles = {"age": "Age", "education": "Education", "mean_fd": "Mean displacement (mm)", "frames": "Usable frames"}
    numbers = cohort.people.filter(list(titles)).select_dtypes("number")
    figure, all_axes = panels(numbers.shape[1], min(9, 4.5 * numbers.shape[1]), 2.6)
    groups = (
        {name: cohort.labels == at for at, name in enumerate(cohort.classes)}
        if cohort.labelled
        else {"all": slice(None)}
    )
    for name, axes in zip(numbers.columns, all_axes, strict=True):
        bins = np.histogram_bin_edges(numbers[name].dropna(), 20).tolist()
        for label, who in groups.items():
            axes.hist(numbers[name][who].dropna(), bins, histtype="stepfilled", alpha=0.5, label=label)
        axes.set(xlabel=titles[name])
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        if name == "mean_fd":
            axes.axvline(HIGH_MOTION, **GUIDE)
    all_axes[0].set(ylabel="People")
    all_axes[0].legend()
    return figure


def spectra(inspection: Inspection) -> Figure:
    """Each site's mean spectrum at its stated TR.

    Args:
        inspection: Of the cohort.
    """
    figure, (axes,) = panels(1, 9, 3)
    for (label, power), row in zip(inspection.spectra.items(), inspection.filters.itertuples(), strict=True):
        hertz = np.linspace(0, 0.5, len(power)) / row.tr  # type: ignore[operator]
        odd = pd.notna(row.implied_tr)
        axes.plot(
            hertz,
            power / power.max(),
            color=RED if odd else PALETTE[0],
            alpha=1 if odd else 0.45,
            label=label if odd else "",
        )
    axes.set(xlabel="Frequency at the stated TR (Hz)", ylabel="Relative power", xlim=(0, 0.2))
    if inspection.filters["implied_tr"].notna().any():
        axes.legend()
    return figure
