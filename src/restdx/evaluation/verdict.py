"""Whether a result is real. It is worked out once; the terminal, the pages and the model file only show it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from restdx.evaluation.finding import Verdict
from restdx.evaluation.remarks import remarks_on_contrast, remarks_on_model
from restdx.evaluation.result import Evaluation
from restdx.quality.confounds import Confounds, balance_of, confounds_of
from restdx.quality.inspection import inspect
from restdx.statistics.intervals import Interval, inflation, partial_correlation
from restdx.statistics.multiplicity import LEVEL, holm
from restdx.targets import Finding
from restdx.words import capitalised, listed, p_value, variable, variables, with_interval

FEWEST_PERMUTATIONS = 19  # with fewer, no p can be 0.05


class _Test(NamedTuple):
    """One model on one contrast, before the number of tests is allowed for."""

    verdict: Verdict
    p: float  # the larger of those against chance and against the confounds


def judged(result: Evaluation) -> Evaluation:
    """The evaluation with each model's verdict, and with whatever `inspect` finds in its cohort."""
    inspection = inspect(result.cohort)
    confounds = inspection.confounds if len(result.tested) == len(result.cohort) else confounds_of(result.tested)
    tests = {
        (name, each.contrast.name): _test(result.contrasts[each.contrast.name], name, each)
        for name in result.names
        for each in confounds
    }
    readers = [name for name in result.names if result.models[name].reads_scans]
    adjusted = holm({key: test.p for key, test in tests.items() if key[0] in readers})
    counts = {"models": len(readers), "pairs of classes": len(confounds)}
    family = " and ".join(f"the {count} {what}" for what, count in counts.items() if count > 1)
    verdicts = {}
    for name in result.names:
        by_contrast = {
            contrast: _corrected(of_contrast, name, tests[name, contrast], adjusted.get((name, contrast), 1), family)
            for contrast, of_contrast in result.contrasts.items()
        }
        verdicts[name] = _of_model(result, name, by_contrast)
    return replace(
        result,
        verdicts=verdicts,
        warnings=inspection.findings,
        balance=balance_of(confounds),
        corrected_for=len(readers),
    )


def _of_model(result: Evaluation, name: str, by_contrast: dict[str, Verdict]) -> Verdict:
    verdict = by_contrast.get("") or Verdict.of_pairs(
        by_contrast, headline=f"mean {result.target.words.metric}", estimate=result.interval(name)
    )
    remarks = remarks_on_model(result, name) if result.models[name].reads_scans else []
    return replace(verdict, reasons=[*verdict.reasons, *remarks])


def _corrected(result: Evaluation, name: str, test: _Test, adjusted_p: float, family: str) -> Verdict:
    """A finding that is supported alone must also be so among all the tests, if `family` names several."""
    verdict = test.verdict
    if verdict.finding == "supported" and family:
        correction = (
            f"Corrected for {family} (Holm), the test based on the confidence intervals gives {p_value(adjusted_p)}"
        )
        if adjusted_p <= LEVEL:
            verdict = replace(verdict, reasons=[*verdict.reasons, f"{correction}."])
        else:
            alone, *others = verdict.reasons
            reasons = [f"{correction}, so this may be chance.", _before("that correction", alone), *others]
            verdict = replace(
                verdict, finding="not shown", meaning=result.target.words.meanings["not shown"], reasons=reasons
            )
    remarks = remarks_on_contrast(result, name, verdict) if result.models[name].reads_scans else []
    return replace(verdict, reasons=[*verdict.reasons, *remarks])


def _before(step: str, sentence: str) -> str:
    return f"Before {step}, {sentence[0].lower()}{sentence[1:]}"


def _test(result: Evaluation, name: str, confounds: Confounds) -> _Test:
    words, in_sites = result.target.words, f"within_site_{result.target.headline}"
    within_site = confounds.site_predicts and not np.isnan(result.interval(name, in_sites).value)
    headline = f"{words.metric} within site" if within_site else words.metric
    estimate = result.interval(name, in_sites if within_site else None)
    beats_chance, chance = _against_chance(result, name, estimate, within_site)
    reads_scans = result.models[name].reads_scans
    adjusted, adds, held_fixed = _against_confounds(result, name, confounds)
    finding: Finding = "not shown"
    if confounds.fatal:
        finding = "confounded"
        reasons = [*confounds.fatal, f"So its {headline} of {estimate.value:z.2f} is no evidence about the brain."]
    elif not reads_scans:
        finding = "confounded" if beats_chance else "not shown"
        reasons = [chance, "This model uses no scan."]
    else:
        # The reason that decides the finding comes first.
        reasons = (
            [*held_fixed, _before("that adjustment", chance)] if beats_chance and not adds else [chance, *held_fixed]
        )
        if beats_chance and adds:
            finding = "supported"
        elif _confounds_explain(result, name, confounds, adjusted):
            finding = "confounded"
    verdict = Verdict(
        finding=finding,
        meaning=words.meanings[finding],
        reasons=reasons,
        unchecked=tuple(confounds.unchecked),
        headline=headline,
        estimate=estimate,
        beyond_confounds=adjusted if reads_scans else None,
    )
    p = max(estimate.p_above(result.target.chance), adjusted.p_above(0) if confounds.held_fixed else 0)
    return _Test(verdict, p if finding == "supported" else 1.0)


def _against_chance(result: Evaluation, name: str, estimate: Interval, within_site: bool) -> tuple[bool, str]:
    p, words, chance = result.permutation_p.get(name), result.target.words, result.target.chance
    figures = (
        f"its {words.metric}{' within site' if within_site else ''} is "
        f"{with_interval(estimate, *([] if p is None else [f'permutation {p_value(p)}']))}"
    )
    if within_site:
        figures += (
            f". Over all sites together it is {result.interval(name).value:z.2f}, but that includes differences "
            f"between sites, which are related to {words.subject}"
        )
    if np.isnan(estimate.low):
        return False, f"Too few participants in one group were tested for a confidence interval: {figures}."
    if estimate.high < chance:
        return False, f"It does worse than chance: {figures}."
    if estimate.low <= chance:
        mixed = " The permutation test alone is significant, so the evidence is mixed." if p and p <= LEVEL else ""
        return False, f"The confidence interval includes chance ({chance:g}): {figures}.{mixed}"
    if p is not None and p > LEVEL and len(result.nulls[name]) >= FEWEST_PERMUTATIONS:
        return False, f"It does no better than models trained on labels shuffled within site: {figures}."
    return True, f"{words.success}: {figures}."


def _against_confounds(result: Evaluation, name: str, confounds: Confounds) -> tuple[Interval, bool, list[str]]:
    """The partial correlation of score and target, whether the scan adds to the confounds, and why."""
    y, scores, words = result.tested.labels, result.scores[name].mean(axis=0), result.target.words
    # Scans of one person or family say less than as many strangers'.
    inflate = inflation(result.folds) * len(y) / len(set(result.tested.groups))
    r = partial_correlation(y, scores, confounds.design, inflate)
    reasons, among = [], ""
    if not (complete := confounds.complete).all():
        # Where a confound is missing it cannot be held fixed, so the result must hold without those people too.
        without_them = partial_correlation(y[complete], scores[complete], confounds.design[complete], inflate)
        if without_them.low < r.low:
            r, among = without_them, f", among the {complete.sum()} participants who have all of these"
    if confounds.held_fixed:
        known = "the clinical baseline" if result.cohort.roles.baseline else "the confounds"
        claim = (
            f"The scans carry information beyond {known}"
            if r.low > 0
            else f"The scans are not shown to carry information beyond {known}"
        )
        reasons.append(
            f"{claim}: adjusted for {variables(each.name for each in confounds.held_fixed)}{among}, the partial "
            f"correlation of the model's score with {words.subject} is {with_interval(r)}."
        )
    elif confounds.each:
        reasons.append(
            f"{words.alike} {listed((variable(each.name) for each in confounds.each if each.p >= 0), 'or')}."
        )
    if confounds.differing:
        reasons.append(f"{words.differ} {listed(confounds.differing)}.")
    reasons = [
        *(
            f"{capitalised(str(each))} is known for hardly anyone in one group, so it cannot be ruled out. Fill it in, "
            "or remove the column."
            for each in confounds.one_sided
        ),
        *reasons,
    ]
    if confounds.unchecked:
        reasons.append(
            f"The table does not give {listed(confounds.unchecked, 'or')}, so that could not be ruled out as the cause."
        )
    return r, (r.low > 0 or not confounds.held_fixed) and not confounds.one_sided, reasons


def _confounds_explain(result: Evaluation, name: str, confounds: Confounds, adjusted: Interval) -> bool:
    """Whether the model tells the groups apart, and adjusting for the confounds takes away half of that or more."""
    y = result.tested.labels
    plain = partial_correlation(y, result.scores[name].mean(axis=0), np.ones((len(y), 1)), 1)
    beats_chance = result.interval(name).low > result.target.chance
    return bool(confounds.differing and beats_chance and adjusted.value < plain.value / 2)
