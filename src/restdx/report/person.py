"""One person's page: the same from `predict --report` and from the web app."""

from typing import Any

import numpy as np
import pandas as pd

from restdx.cohort import Cohort
from restdx.deployment.trained import Answer, TrainedModel
from restdx.evaluation.explanation import TOP_CONNECTIONS, TOP_REGIONS, largest, strongest_pairs
from restdx.features.connectivity import from_upper
from restdx.report import brains
from restdx.report.pages import picture, render

LOW_PREVALENCE = 0.1


def person_page(model: TrainedModel, person: Cohort, answer: Answer, atlas: str | None = None) -> str:
    """The figures show one of the model's atlases: `atlas`, or its first."""
    context: dict[str, Any] = {"model": model, "cohort": person, "answer": answer}
    context["facts"] = person.people.filter(["tr", "frames", *model.covariates]).iloc[0].dropna().to_dict()
    if answer.probability is not None:
        context |= _meaning(model, answer.probability) | _figures(model, person, atlas or next(iter(model.atlases)))
    return render("person.html", **context)


def _meaning(model: TrainedModel, probability: float) -> dict[str, float]:
    """How often a decision like this one is right, in a group like the training people and in a rarer one."""
    # Half a person each way, so that a small sample without errors never promises certainty.
    sensitivity, specificity = (
        (model.performance[name][0] * model.training[group] + 0.5) / (model.training[group] + 1)
        for name, group in (("sensitivity", "patients"), ("specificity", "controls"))
    )
    share = model.training["patients"] / (model.training["patients"] + model.training["controls"])

    def right(prevalence: float) -> float:
        patients = prevalence * (sensitivity if probability >= 0.5 else 1 - sensitivity)
        controls = (1 - prevalence) * (1 - specificity if probability >= 0.5 else specificity)
        return float((patients if probability >= 0.5 else controls) / (patients + controls + 1e-12))

    return {"share": share, "right": right(share), "rare": LOW_PREVALENCE, "right_if_rare": right(LOW_PREVALENCE)}


def _figures(model: TrainedModel, person: Cohort, name: str) -> dict[str, Any]:
    atlas, names = model.atlases[name], np.array(model.atlases[name].names)
    deviations = from_upper(model.norms[name].deviations(person.scans(name)[0]))
    moved = model.confidence * model.estimator.contributions(person)[name]
    # A connection's part is shared by its two regions.
    by_region = (moved.sum(axis=1) + moved.diagonal()) / 2
    best, (pairs, values) = largest(by_region, TOP_REGIONS), strongest_pairs(moved, TOP_REGIONS)

    def towards(values: Any) -> Any:
        return np.where(values > 0, model.classes[1], model.classes[0])

    regions = pd.DataFrame({"region": names[best], "log-odds": by_region[best], "towards": towards(by_region[best])})
    connections = pd.DataFrame({
        "connection": [f"{a} – {b}" for a, b in names[pairs]],
        "log-odds": values,
        "SD from controls": [f"{value:+.1f}" for value in deviations[*pairs.T]],
    })  # fmt: skip
    for table in (regions, connections):
        table["log-odds"] = table["log-odds"].map("{:+.4f}".format)
    located = atlas.has_coordinates
    return {
        "atlas": atlas,
        "matrix": picture(brains.matrix, atlas, deviations),
        "chord": picture(brains.chord, atlas, deviations),
        "brain": picture(brains.glass_brain, atlas, deviations, None, TOP_CONNECTIONS) if located else None,
        "regions": regions,
        "connections": connections,
    }
