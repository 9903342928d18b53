"""What a verdict says beside its finding. None of it changes that."""

import numpy as np

from restdx.evaluation.finding import Verdict
from restdx.evaluation.result import Evaluation
from restdx.models.mixins import STILL_GUESSING
from restdx.models.registry import REFERENCE_MODEL
from restdx.statistics.intervals import Interval
from restdx.words import number


def remarks_on_contrast(result: Evaluation, name: str, verdict: Verdict) -> list[str]:
    """Those of the target, in an evaluation of one contrast."""
    (contrast,) = result.target.contrasts
    is_real = verdict.finding == "supported" and not result.cohort.provenance.simulated
    return contrast.remarks(result.held_out(name), verdict.estimate if is_real else None)


def remarks_on_model(result: Evaluation, name: str) -> list[str]:
    """How a model of the scans was run, and how it compares with others."""
    remarks = []
    if result.protocol.draws_folds and len(result.scores[name]) == 1:
        remarks.append(
            "The folds were drawn once, and another draw would give a slightly different figure (--seeds repeats it)."
        )
    remarks += _against_its_reference(result, name)
    remarks += [
        f"Alone, {part} has {result.target.words.metric} {alone}." for part, alone in result.parts(name).items()
    ]
    return remarks + _barely_trained(result, name)


def _against_its_reference(result: Evaluation, name: str) -> list[str]:
    variant, metric = result.models[name].variant_of, result.target.words.metric
    if variant and variant.model in result.names:
        if variant.change == "measures":
            return [_gain("The measures change", metric, result.difference(name, variant.model)[0])]
        column, label = result.target.moved_by_a_shift
        return [_gain("Adapting changes", label, result.difference(name, variant.model, column)[0])]
    if name == REFERENCE_MODEL or REFERENCE_MODEL not in result.names:
        return []
    gap, _ = result.difference(name, REFERENCE_MODEL)
    relation = "better than" if gap.low > 0 else "worse than" if gap.high < 0 else "not significantly different from"
    return [f"It is {relation} {REFERENCE_MODEL}: the {metric}s differ by {_signed(gap)}."]


def _signed(gap: Interval) -> str:
    value, low, high = (f"{each:+z.3f}" if abs(each) >= 0.0005 else number(each, 1) for each in gap)
    return f"{value} (95% CI {low} to {high})"


def _gain(subject: str, metric: str, gain: Interval) -> str:
    sure = "" if gain.low > 0 or gain.high < 0 else ", which is not significant"
    return f"{subject} the {metric} by {_signed(gain)}{sure}."


def _barely_trained(result: Evaluation, name: str) -> list[str]:
    """A network that never fitted its training people says nothing about the data."""
    term = result.target.words.loss
    histories = [each.fit.training.history for each in result.fits_of(name) if each.fit.training]
    curves = [[epoch.losses[term] for epoch in history if term in epoch.losses] for history in histories]
    lowest, guessing = [min(curve) for curve in curves if curve], result.target.loss_of_guessing(result.cohort.labels)
    if not lowest or np.mean(lowest) < STILL_GUESSING * guessing:
        return []
    return [
        f"It barely trained: its lowest loss is {np.mean(lowest):.3f}, and guessing gives {guessing:.3f}. Try more "
        "epochs and more patience, or another learning_rate."
    ]
