"""One person's page: the same from `predict --report` and from the web app."""

from typing import Any

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.deployment.trained import Answer, TrainedModel
from restdx.evaluation.explanation import TOP_CONNECTIONS, largest, strongest_pairs
from restdx.features.connectivity import from_upper
from restdx.report import brains
from restdx.report.pages import picture, render

LOW_PREVALENCE = 0.1
PARTS_SHOWN = 10


def person_page(model: TrainedModel, person: Cohort, answer: Answer, atlas: str | None = None) -> str:
    """The page, as HTML.

    Args:
        model: The one that answered.
        person: A cohort of one.
        answer: What it said.
        atlas: Which of the model's atlases the figures show; by default its first.
    """
    context: dict[str, Any] = {
        "model": model,
        "cohort": person,
        "answer": answer,
        "simulated": model.training["simulated"],
    }
    context["facts"] = person.people.filter(["tr", "frames", *model.covariates]).iloc[0].dropna().to_dict()
    if answer.probability is not None:
        context |= _meaning(model, answer.probability)
        context |= _figures(model, person, atlas or next(iter(model.atlases))) if model.atlases else {"atlas": None}
    return render("person.html", **context)


def _meaning(model: TrainedModel, probability: float) -> dict[str, float]:
    """How often a decision like this one is right, in a group like the training people and in a rarer one."""
    # Half a person each way, so that a small sample without errors never promises certainty.
    counts = {"sensitivity": model.training["patients"], "specificity": model.training["controls"]}
    sensitivity, specificity = ((model.performance[name][0] * n + 0.5) / (n + 1) for name, n in counts.items())
    share = counts["sensitivity"] / sum(counts.values())

    def right(prevalence: float) -> float:
        patients = prevalence * (sensitivity if probability >= 0.5 else 1 - sensitivity)
        controls = (1 - prevalence) * (1 - specificity if probability >= 0.5 else specificity)
        return float((patients if probability >= 0.5 else controls) / (patients + controls + 1e-12))

    return {"share": share, "right": right(share), "rare": LOW_PREVALENCE, "right_if_rare": right(LOW_PREVALENCE)}


def _figures(model: TrainedModel, person: Cohort, name: str) -> dict[str, Any]:
    atlas = model.atlases[name]
    deviations = from_upper(model.applicability[name].deviations(person.recordings(name)[0]))
    moved = model.estimator.contributions(person.blind(model.estimator.granted())).get(name)
    located = atlas.has_coordinates
    return {
        "atlas": atlas,
        "matrix": picture(brains.matrix, atlas, deviations),
        "chord": picture(brains.chord, atlas, deviations),
        "brain": picture(brains.glass_brain, atlas, deviations, None, TOP_CONNECTIONS) if located else None,
        "moved": [] if moved is None else _largest_parts(model, name, model.confidence * moved, deviations),
    }


def _largest_parts(model: TrainedModel, atlas: str, moved: Array, deviations: Array) -> list[pd.DataFrame]:
    """The regions, and the connections, that moved the score most."""
    names = np.array(model.atlases[atlas].names)
    # A connection's part is shared by its two regions.
    by_region = (moved.sum(axis=1) + moved.diagonal()) / 2
    best, (pairs, values) = largest(by_region, PARTS_SHOWN), strongest_pairs(moved, PARTS_SHOWN)
    regions = pd.DataFrame({
        "region": names[best],
        "log-odds": [f"{value:+.4f}" for value in by_region[best]],
        "towards": np.where(by_region[best] > 0, model.classes[1], model.classes[0]),
    })  # fmt: skip
    connections = pd.DataFrame({
        "connection": [f"{a} – {b}" for a, b in names[pairs]],
        "log-odds": [f"{value:+.4f}" for value in values],
        "SD from controls": [f"{value:+.1f}" for value in deviations[*pairs.T]],
    })  # fmt: skip
    return [regions, connections]
