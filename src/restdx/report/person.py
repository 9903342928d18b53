"""One person's page: the same from `predict --report` and from the web app."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.atlases.names import region_in_words
from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.evaluation.explanation import TOP_CONNECTIONS, largest, strongest_pairs
from restdx.features.connectivity import from_upper
from restdx.report import brains
from restdx.report.figures import picture
from restdx.report.pages import render
from restdx.targets import CANNOT_SAY, Answer, Contrast
from restdx.words import capitalised

PARTS_SHOWN = 10
FARTHEST_SHOWN = 4  # standard deviations


def person_page(model: TrainedModel, person: Cohort, answer: Answer, atlas: str | None = None, file: str = "") -> str:
    """The page, as HTML."""
    row = person.people.iloc[0].dropna()
    facts = {
        "Session": row.get("session"),
        "Files": row.get("files"),
        "Cohort": None if "files" in row else person.provenance.name,
        "Scan": f"{row['frames']} frames, TR {row['tr']:g} s" if {"frames", "tr"} <= set(row.index) else None,
        **{name.capitalize(): _as_text(row.get(person.name_of(name), "not known")) for name in model.covariates},
        "Model": f"{file} ({model.name})" if file and file != model.name else model.name,
        "Date": date.today().isoformat(),
    }
    context: dict[str, Any] = {
        "model": model,
        "applied": model.as_it_applies_to(person),
        "new_site": not model.knows_the_site_of(person),
        "cohort": person,
        "answer": answer,
        # The page says these in its own words.
        "warnings": [
            f"{capitalised(text)}."
            for text in answer.warnings
            if text != model.new_site_warning and not text.startswith("the model's finding")
        ],
        "simulated": model.training.simulated,
        "session": row.get("session"),
        "facts": {name: text for name, text in facts.items() if text},
        "answered": answer.decision != CANNOT_SAY,
        "atlas": None,
    }
    if context["answered"] and model.atlases:
        context |= _figures(
            context["applied"], person, model.target.contrast_behind(answer), atlas or next(iter(model.atlases))
        )
    return render("person.html", **context)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _figures(model: TrainedModel, person: Cohort, contrast: Contrast, name: str) -> dict[str, Any]:
    atlas, others = model.atlases[name], model.target.words.reference
    deviations = from_upper(model.applicability[name].deviations(person.recordings(name)[0]))
    moved = model.estimator.contributions(person.blind(model.estimator.tags.covariates).for_contrast(contrast)).get(
        name
    )
    directions = f"weaker than in {others}", f"stronger than in {others}"
    pairs, values = strongest_pairs(deviations, TOP_CONNECTIONS)
    brain = brains.connections_on_brain, atlas, deviations, TOP_CONNECTIONS, directions
    names = np.array(list(map(region_in_words, atlas.names)))
    confidence = contrast.score(model.rule.confidence)
    return {
        "atlas": atlas,
        "others": others,
        "differences": pd.DataFrame({
            "connection": [f"{a} – {b}" for a, b in names[pairs]],
            "direction": np.where(values > 0, "stronger", "weaker"),
            "size (SD)": [f"{abs(value):.1f}" for value in values],
        }),
        "matrix": picture(brains.matrix, atlas, deviations, FARTHEST_SHOWN, f"SD from the {others}"),
        "brain": picture(*brain) if atlas.has_coordinates else None,
        "moved": [] if moved is None else _largest_parts(atlas, contrast, confidence * moved, deviations),
        "contrast": contrast,
    }  # fmt: skip


def _largest_parts(atlas: Atlas, contrast: Contrast, moved: Array, deviations: Array) -> list[pd.DataFrame]:
    """The regions, and the connections, that moved the score most."""
    names = np.array(list(map(region_in_words, atlas.names)))
    # A connection's part is shared by its two regions.
    by_region = (moved.sum(axis=1) + moved.diagonal()) / 2
    best, (pairs, values) = largest(by_region, PARTS_SHOWN), strongest_pairs(moved, PARTS_SHOWN)
    regions = pd.DataFrame({
        "region": np.array(atlas.names)[best],
        "contribution": [f"{value:+z.4f}" for value in by_region[best]],
        "towards": np.where(by_region[best] > 0, contrast.strata_names[1], contrast.strata_names[0]),
    })  # fmt: skip
    connections = pd.DataFrame({
        "connection": [f"{a} – {b}" for a, b in names[pairs]],
        "contribution": [f"{value:+z.4f}" for value in values],
        "difference (SD)": [f"{value:+z.1f}" for value in deviations[*pairs.T]],
    })  # fmt: skip
    return [regions, connections]
