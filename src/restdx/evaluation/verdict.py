"""The plain sentences that open a report."""

import numpy as np
from scipy.stats import entropy

from restdx.evaluation.result import Evaluation
from restdx.models.registry import REFERENCE_MODEL as REFERENCE


def verdict(result: Evaluation) -> dict[str, list[str]]:
    """For each model that was asked for: is it better than chance, than the confounds, than the reference?

    Args:
        result: The evaluation.
    """
    sentences = {}
    for name in (name for name in result.names if name not in result.baselines):
        if result.lacking:
            sentences[name] = [f"AUC {result.interval(name)}."]
            continue
        sentences[name] = [_against_chance(result, name)]
        if result.models[name].reads_scans:
            sentences[name].append(_against_confounds(result, name))
        if name != REFERENCE and REFERENCE in result.names:
            sentences[name].append(_against_reference(result, name))
        sentences[name] += _untrained(result, name)
    return sentences


def _untrained(result: Evaluation, name: str) -> list[str]:
    """A network that never fitted its training people says nothing about the data."""
    losses = [each.fit.history[-1]["classification"] for each in result.fits_of(name) if each.fit.history]
    guessing = entropy(np.bincount(result.cohort.labels))
    if not losses or np.mean(losses) < 0.98 * guessing:
        return []
    return [
        f"It barely trained: its last loss is {np.mean(losses):.3f}, and guessing gives {guessing:.3f}. Try more "
        "epochs, or a lower learning_rate."
    ]


def _against_chance(result: Evaluation, name: str) -> str:
    auc, p = result.interval(name), result.permutation_p.get(name)
    figures = f"AUC {auc.value:.2f} (95% interval {auc.low:.2f} to {auc.high:.2f})"
    figures += "" if p is None else f", permutation p = {p:.3f}"
    if auc.low <= 0.5:
        leaning = " The permutation test alone would pass it, so the evidence is mixed." if p and p <= 0.05 else ""
        return f"Not shown to be better than chance: {figures}.{leaning}"
    if p is not None and p > 0.05:
        return f"Above 0.5, but not shown to be better than with labels shuffled within site: {figures}."
    return f"Better than chance: {figures}."


def _against_confounds(result: Evaluation, name: str) -> str:
    if not result.confounds:
        return "The table has no age, sex, education, motion or site that varies, so confounds were not ruled out."
    r = result.beyond_confounds(name)
    finding = "adds to" if r.low > 0 else "adds nothing detectable to"
    return (
        f"The scan {finding} the confounds ({', '.join(result.confounds)}): with them held fixed, score and "
        f"diagnosis correlate at {r.value:.2f} ({r.low:.2f} to {r.high:.2f})."
    )


def _against_reference(result: Evaluation, name: str) -> str:
    gap, _ = result.difference(name, REFERENCE)
    finding = "Better than" if gap.low > 0 else "Worse than" if gap.high < 0 else "Not shown to differ from"
    return f"{finding} {REFERENCE}: the AUCs differ by {gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})."
