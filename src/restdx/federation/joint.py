"""One model from the sites' summaries: the sum of their own ridge weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import source_in_words
from restdx.deployment.applicability import UNLIKE, Applicability, MatrixForm
from restdx.deployment.records import Performance, TrainingPeople
from restdx.deployment.trained import TrainedModel
from restdx.evaluation.finding import Verdict
from restdx.federation.summaries import TrainingSummary
from restdx.models.adjustment import Adjustment
from restdx.models.covariates import Covariates
from restdx.models.linear.auto import Auto
from restdx.models.linear.blocks import Block
from restdx.statistics.calibration import Calibration, Scale
from restdx.statistics.intervals import Interval

NAME = "joint"
UNKNOWN = Interval(np.nan, np.nan, np.nan)
# Of a score's correlation with the target. Sites that found nothing still give a ranking, and none is certain.
WEAKEST, STRONGEST, BEST_IN_THE_FIELD = 0.05, 0.8, 0.7


def joint_model(sites: Sequence[TrainingSummary]) -> TrainedModel:
    """The same summaries give the same bits on any machine, so that a validation can name the model."""
    first, people = sites[0], np.array([site.people for site in sites])
    (contrast,), counts = first.target.contrasts, np.sum([site.counts for site in sites], axis=0).tolist()
    line, spread = _line(sites)
    atlases = {
        name: replace(part.atlas, derived_from=_derived_from(sites, name)) for name, part in first.atlases.items()
    }
    estimator = Auto(
        shrinkage=first.settings.shrinkage, penalty=(first.settings.penalty,), window=first.settings.window
    )
    nothing = Adjustment(None, Covariates({}, np.empty(0), np.empty(0)), np.empty((0, 0), np.float32))
    estimator.blocks_ = [
        Block(
            name,
            shrinkage,
            np.empty(0, np.float32),
            nothing,
            _weighted([site.atlases[name].means[at] for site in sites], people / people.sum()),
            _weighted([site.atlases[name].weights[at] for site in sites], np.full(len(sites), line.slope))[:, None],
        )
        for at, shrinkage in enumerate(first.settings.shrinkage)
        for name in atlases
    ]
    estimator.window_, estimator.intercept_ = None if first.matrices else first.settings.window, line.intercept
    estimator.shards_, estimator.sites_ = 1, len(sites)
    estimator.target_, estimator.classes_ = first.target, first.target.encode(np.arange(4) % 2)[0]
    estimator.regions_ = {name: atlas.names for name, atlas in atlases.items()}
    estimator.columns_, estimator.details_, estimator.scale_ = {}, {}, Scale(line.intercept, spread)
    trs = pd.Series([end for site in sites for end in site.tr_range])
    return TrainedModel(
        name=NAME,
        estimator=estimator,
        atlases=atlases,
        target=first.target,
        rule=contrast.unvalidated_rule(counts),
        applicability={name: _usual(sites, name) for name in atlases},
        tr_range=(trs.min(), trs.max()),
        training=TrainingPeople(
            cohort=", ".join(site.site for site in sites),
            simulated=any(site.simulated for site in sites),
            people=int(people.sum()),
            covariates={},
            usual_scores=(line.intercept, line.intercept + line.slope * _controls_score(sites)),
            matrices=first.matrices,
            checksums=[],
            sites=[site.site for site in sites],
            marks=[site.marks for site in sites],
        ),
        performance=Performance("", dict.fromkeys((contrast.headline, *contrast.beside_headline), UNKNOWN)),
        verdict=Verdict(
            finding="not shown",
            meaning="the model is not validated: it has not yet been tested on new participants",
            reasons=[
                "To validate it, send it to other sites. Each runs restdx validate with --summary. Then run restdx "
                "combine again, with those summaries added."
            ],
            headline=contrast.words.metric,
            estimate=UNKNOWN,
        ),
    )


def _weighted(arrays: Sequence[Array], weights: Array) -> Array:
    """One term after another: a matrix product would round in each processor's own way."""
    total = np.zeros(len(arrays[0]))
    for array, weight in zip(arrays, weights, strict=True):
        total += weight * array.astype(float)
    return total.astype(np.float32)


def _derived_from(sites: Sequence[TrainingSummary], atlas: str) -> str:
    return source_in_words({site.site: site.atlases[atlas].atlas.derived_from for site in sites})


def _moments(sites: Sequence[TrainingSummary]) -> tuple[float, float, float, float]:
    """The target's mean and its variance within sites; the summed score's variance, and its covariance with that.

    No summary shows the last two. To be cautious, the sum is taken to follow the target only as well as one site's own
    score does. Two sites' scores then go together as far as each has found what there is to find.
    """
    people = np.array([site.people for site in sites])
    mean, variance = np.average([site.target_moments for site in sites], axis=0, weights=people)
    spreads = np.sqrt([site.score_moments[0] for site in sites])
    own = [site.score_moments[1] / np.sqrt(site.score_moments[0] * site.target_moments[1]) for site in sites]
    r = np.clip(np.average(own, weights=people), WEAKEST, STRONGEST)
    together = min(1, (r / BEST_IN_THE_FIELD) ** 2)
    of_scores = (1 - together) * np.sum(spreads**2) + together * np.sum(spreads) ** 2
    return mean, variance, of_scores, r * np.sqrt(variance * of_scores)


def _line(sites: Sequence[TrainingSummary]) -> tuple[Calibration, float]:
    """From the summed score to the model's, and the spread of that."""
    mean, variance, of_scores, covariance = _moments(sites)
    (contrast,) = sites[0].target.contrasts
    line = contrast.from_least_squares(mean, covariance / of_scores, variance - covariance**2 / of_scores)
    # A logarithm's last digit differs between machines.
    slope, intercept, spread = (
        float(f"{each:.6g}") for each in (line.slope, line.intercept, line.slope * of_scores**0.5)
    )
    return Calibration(slope, intercept), spread


def _controls_score(sites: Sequence[TrainingSummary]) -> float:
    """Their mean summed score; that of everyone, where there are no controls."""
    mean, variance, _, covariance = _moments(sites)
    return -mean * covariance / variance if sites[0].target.control_name else 0.0


def _usual(sites: Sequence[TrainingSummary], atlas: str) -> Applicability:
    """The controls of all the sites as one group."""
    own = [site.atlases[atlas].usual for site in sites]
    people = np.array([site.counts[0] if site.target.control_name else site.people for site in sites])
    means, spreads = np.array([each.control_mean for each in own]), np.array([each.control_spread for each in own])
    weights = people[:, None] * ~np.isnan(means)
    weights = weights / weights.sum(axis=0).clip(1)
    mean = np.nansum(weights * means, axis=0)
    spread = np.sqrt(np.nansum(weights * (spreads**2 + (means - mean) ** 2), axis=0))
    likeness = float(np.average([each.usual_likeness for each in own], weights=people))
    forms = [form for each in own for form in each.forms or ()]
    return Applicability(
        mean.astype(np.float32),
        spread.astype(np.float32),
        likeness,
        UNLIKE * likeness,
        max(each.usual_dead for each in own),
        min(each.seconds for each in own),
        forms=(MatrixForm(*np.min(forms, axis=0).tolist()), MatrixForm(*np.max(forms, axis=0).tolist()))
        if forms
        else None,
    )
