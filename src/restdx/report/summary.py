"""The page that shows a site's data steward all that a summary holds. It is made from the file's own content."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.deployment.codec import Writer
from restdx.federation.summaries import SMALLEST_GROUP, Summary, TrainingSummary
from restdx.report.pages import render

# What each part of a file is. A part that is not listed here stops the page, and so the summary.
MEANINGS = {
    "kind": "What the summary is for",
    "site": "The site's name",
    "simulated": "Whether the people are simulated",
    "target": "What was compared",
    "counts": "The number of participants in each group, in the order above",
    "unchecked": "Usual confounds that the site has not recorded",
    "settings": "The model's settings, which every site must share",
    "matrices": "What the files held, if they were matrices",
    "tr_range": "The shortest and the longest repetition time (TR), in seconds",
    "target_moments": "The mean and variance of the diagnosis (coded 0 and 1), or of the number that is predicted",
    "score_moments": "The variance of the model's scores, and their covariance with the diagnosis or number",
    "adjusted_for": "The names of the confounds that the effects are adjusted for",
    "marks": "A signature of the cohort: the mean of the participants' connectivity, and a few sums of it with random "
    "signs. The joint model recognises its training scans by it, and refuses to be validated on them",
    "atlas": "The atlas's table of regions",
    "weights": "The site's model: a weight for each connection, which is a weighted sum over the participants",
    "means": "The participants' mean partial connectivity, for each connection",
    "usual": "The mean and SD of each connection in the controls (without controls, in everyone), and the "
    "scans' typical length and quality",
    "connections": "Each connection's effect size, and its standard error",
    "networks": "The effect size of each pair of networks, and its standard error",
    "model": "The fingerprint of the model that was validated",
    "unscored": "How many more participants got no answer (“cannot say”)",
    "finding": "The finding",
    "estimate": "The AUC or correlation, with its 95% confidence interval",
    "beyond_confounds": "The correlation of the model's score with the diagnosis or number, adjusted for the confounds",
    "metrics": "Other measures of performance, with their 95% confidence intervals",
    "can_be_adjusted": "Whether the confounds could be separated from the diagnosis or number",
}
FIELDS = {
    "control_mean": "mean connectivity",
    "control_spread": "its SD",
    "usual_likeness": "median correlation of a scan with that mean",
    "least_likeness": "lowest correlation that is accepted",
    "usual_dead": "share of regions without signal that 95% of scans stay under",
    "seconds": "seconds that 95% of scans reach",
    "sides": "left-right asymmetry",
    "forms": "range of the matrices' properties",
    "features": "version of the features",
    "size": "effect size",
    "error": "standard error",
}
NUMBERS_SHOWN = 4


def summary_page(summary: Summary, file: str) -> str:
    """The page, as HTML."""
    writer = Writer()
    plain = writer.plain(summary)
    parts = {"The site": plain} | {f"In the atlas {name}": part for name, part in plain.pop("atlases", {}).items()}
    tables = {
        title: pd.DataFrame(
            [(MEANINGS[key], "; ".join(_values(value, writer.arrays)) or "none") for key, value in part.items()],
            columns=["what it is", "what the file holds"],
        )
        for title, part in parts.items()
    }
    return render(
        "summary.html",
        summary=summary,
        file=file,
        simulated=summary.simulated,
        trains=isinstance(summary, TrainingSummary),
        smallest_group=SMALLEST_GROUP,
        numbers=sum(array.size for array in writer.arrays.values()),
        tables=tables,
    )


def _values(plain: Any, arrays: Mapping[str, Array], name: str = "") -> Iterator[str]:
    """Each value in words, after its name."""
    label = f"{name.replace('_', ' ')}: " if name else ""
    match plain:
        case {"$array": key}:
            first = ", ".join(f"{value:.3g}" for value in arrays[key].ravel()[:NUMBERS_SHOWN].tolist())
            yield f"{label}{arrays[key].size:,} numbers ({first} …)"
        case {"$table": columns}:
            yield f"{label}{len(columns['name'])} rows of {', '.join(columns)}"
        case dict():
            for key, value in plain.items():
                yield from _values(value, arrays, f"{name} {FIELDS.get(key, key)}".strip())
        case list() if any(isinstance(item, dict) for item in plain):
            for item in plain:
                yield from _values(item, arrays, name)
        case list():
            yield label + (", ".join(next(_values(item, arrays)) for item in plain) or "none")
        case bool():
            yield label + ("yes" if plain else "no")
        case float():
            yield label + ("none" if np.isnan(plain) else f"{plain:.4g}")
        case _:
            yield f"{label}{'none' if plain in (None, '') else plain}"
