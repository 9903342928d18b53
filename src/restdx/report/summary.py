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
    "counts": "The number of people in each group",
    "unchecked": "Usual confounds that the site has not recorded",
    "settings": "The model's settings, which every site must share",
    "matrices": "What the files held, if they were matrices",
    "tr_range": "The shortest and longest TR, in seconds",
    "target_moments": "The mean and variance of the diagnosis (as 0 and 1) or number",
    "score_moments": "The variance of the model's scores, and their covariance with that",
    "adjusted_for": "The names of the confounds that the effects are adjusted for",
    "marks": "The mean of everyone's features, and a few sums of them with random signs. By these the joint model "
    "knows its training scans, so that it is never validated on them",
    "atlas": "The atlas's table of regions",
    "weights": "The site's model: a weight for each connection, which is a weighted sum of everyone's features",
    "means": "The mean of everyone's features, for each connection",
    "usual": "The mean and SD of each connection in the controls, or in everyone, and what is usual of the scans",
    "connections": "Each connection's effect size, and its standard error",
    "networks": "The same for each pair of networks",
    "model": "The fingerprint of the model that was validated",
    "unscored": "How many more people got “cannot say”",
    "finding": "The finding",
    "estimate": "The AUC or correlation, with its 95% interval",
    "beyond_confounds": "The correlation of score and target, adjusted for the confounds",
    "metrics": "The model's other figures, with their 95% intervals",
    "can_be_adjusted": "Whether the confounds could be told from the target",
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
                yield from _values(value, arrays, f"{name} {key}".strip())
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
