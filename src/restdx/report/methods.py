"""The methods paragraph of an evaluation, from what its fits recorded."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.cohort.filters import UNMET, in_words
from restdx.errors import first_few
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import across_sites
from restdx.execution.fits import Fit
from restdx.features.derivation import SPREAD
from restdx.report.references import ATLAS_SOURCES
from restdx.statistics.design import WORTH_A_TERM
from restdx.statistics.intervals import inflation
from restdx.words import counted, listed, variable, variables

MOST_SITES_NAMED = 40
PARAGRAPH = "\n\n"


def about_people(cohort: Cohort) -> list[str]:
    """Who was analysed, where they were scanned, how they were selected, and who was left out. It ends a paragraph."""
    provenance, kind = cohort.provenance, "connectivity matrices" if cohort.provenance.matrix_values else "time series"
    who = f" ({cohort.target.summary(cohort.labels)})" if cohort.labelled else ""
    atlases = listed(f"{name} ({ATLAS_SOURCES[name]})" if name in ATLAS_SOURCES else name for name in cohort.atlases)
    sentences = [
        f"We analysed {'simulated ' if provenance.simulated else ''}resting-state fMRI {kind} of {len(cohort):,} "
        f"participants{who} from the dataset “{provenance.name}”, in the atlas{'es' * (len(cohort.atlases) > 1)} "
        f"{atlases}."
    ]
    sentences += [
        f"The regions of {atlas.name} were derived from those of {atlas.derived_from}, as means weighted by a Gaussian "
        f"of the distance between their centres (SD {SPREAD:g} mm)."
        for atlas in cohort.atlases.values()
        if atlas.derived_from
    ]
    if (sites := Counter(cohort.sites)).keys() - {"unknown"}:
        names = first_few((f"{site} (n = {count})" for site, count in sites.items()), MOST_SITES_NAMED)
        sentences.append(f"They were scanned at {f'{len(sites)} sites: ' if len(sites) > 1 else ''}{names}.")
    if provenance.conditions:
        sentences.append(f"The inclusion criteria were: {'; '.join(map(in_words, provenance.conditions))}.")
    reasons = Counter(
        "not meeting the inclusion criteria" if each.reason.startswith(UNMET) else each.reason
        for each in provenance.exclusions
    )
    why = "; ".join(f"{reason}{f', n = {count}' * (len(reasons) > 1)}" for reason, count in reasons.items())
    outcome = f"{counted(reasons.total(), 'was', 'were')} excluded ({why})" if reasons else "none was excluded"
    return [
        *sentences,
        f"We searched for duplicate scans. Of the {len(cohort) + reasons.total():,} participants found, {outcome}.",
        PARAGRAPH,
    ]


def in_paragraphs(sentences: Iterable[str]) -> str:
    """One text, with an empty line at each `PARAGRAPH`."""
    return PARAGRAPH.join(filter(None, map(str.strip, " ".join(sentences).split(PARAGRAPH))))


def _numbers(result: Evaluation) -> str:
    def span(counts: list[int]) -> str:
        return str(counts[0]) if min(counts) == max(counts) else f"between {min(counts)} and {max(counts)}"

    trained, tested = span([each.trained for each in result.fits]), span([len(each.people) for each in result.fits])
    return (
        f"Each model was trained on {trained} participants and tested on {tested}; {len(result.tested):,} were tested "
        "in all."
    )


def methods_paragraph(result: Evaluation) -> str:
    """What ran, in sentences for a paper."""
    cohort, protocol, target = result.cohort, result.protocol, result.target.words.subject
    sentences = [
        *about_people(cohort),
        *(_model_sentence(result, name) for name in result.names),
        PARAGRAPH,
        f"We estimated performance by {result.design()}, with restdx {__version__}.",
        _numbers(result),
        *_repeats(result),
        *_groups(result),
    ]
    if len(result.learning_curve):
        sentences.append(
            "For the learning curve, the same folds were trained on nested, balanced samples of their people."
        )
    if any(each.needed for each in result.forecasts.values()):
        sentences.append(
            "The forecast takes the signal-to-noise ratio to grow as the root of n / (n + h) with n training people, "
            "and weighs each size of signal and each h by its fit to the curve."
        )
    if len(result.studies):
        sentences.append(
            "Each study was also trained alone in the same folds, and was scored by a fit to the other studies only."
        )
    if across_sites(result, result.names[0]):
        sentences.append(
            "The sites' own results were pooled with random effects (DerSimonian and Laird 1986), which gives the "
            "interval for a new site (Higgins et al. 2009)."
        )
    several_sites = len(set(cohort.sites)) > 1
    if protocol.draws_folds:
        sentences.append(f"Folds were stratified by {target}{' and site' if several_sites else ''}.")
    sentences += [
        "All scaling, feature selection, tuning and calibration used the training participants only.",
        PARAGRAPH,
    ]
    intervals = (
        "Confidence intervals and paired comparisons used each participant's influence on the metric (DeLong et al. "
        "1988)"
    )
    if result.folds > 1:
        intervals += (
            f", with the variance multiplied by {inflation(result.folds):.2f} because folds share training data "
            "(Nadeau and Bengio 2003)"
        )
    sentences += [result.target.words.metrics_method, f"{intervals}."]
    counts = {name: len(result.nulls[name]) for name in result.permutation_p}
    for count in dict.fromkeys(counts.values()):
        sentences.append(
            f"For {listed(name for name in counts if counts[name] == count)}, a permutation test repeated the "
            f"first cross-validation {count} times with labels shuffled within "
            f"{'site and fold' if several_sites else 'fold'}."
        )
    if any(verdict.pairs for verdict in result.verdicts.values()):
        sentences.append(
            "Each pair of classes had its own finding, among its own people, corrected for the number of pairs "
            "(Holm 1979)."
        )
    sentences += about_confounds(result)
    if (readers := result.corrected_for) > 1:
        sentences.append(
            f"The findings of the {readers} models of the scans were corrected for their number (Holm 1979)."
        )
    return in_paragraphs(sentences)


def about_confounds(result: Evaluation) -> list[str]:
    """Which were examined, and how."""
    if not len(result.balance):
        return []
    target, baseline = result.target.words.subject, result.cohort.roles.baseline
    clinical = (
        f"The clinical baseline was the first score ({variable(baseline or '')}), with age, sex and site where they "
        "were given, and was always adjusted for."
    )
    return [
        *([clinical] if baseline else []),
        "We examined these possible confounds: "
        f"{variables(name for name in result.balance['variable'] if 'within sites' not in name)}. To test whether the "
        "scans carry information beyond them, we computed the partial correlation of each model's score with "
        f"{target}, adjusted for every confound related to {target} at p < {WORTH_A_TERM}.",
    ]


def _repeats(result: Evaluation) -> list[str]:
    seeds = {name: len(table) for name, table in result.scores.items()}
    if len(set(seeds.values())) == 1:
        return []
    return [f"For {name} it was repeated with {count} seeds." for name, count in seeds.items() if count > 1]


def _groups(result: Evaluation) -> list[str]:
    cohort, kept = result.cohort, []
    if cohort.roles.group:
        kept.append(f"participants with the same {variable(cohort.roles.group)}")
    if cohort.provenance.rescans:
        kept.append(f"{counted(len(cohort.provenance.rescans), 'pair')} of scans that appeared to be of one person")
    return [f"We kept {listed(kept)} together in every fold, including the inner folds."] if kept else []


def settings_in_words(described: dict[str, Any]) -> str:
    """Each with its value, without those that are empty."""

    def said(value: Any) -> str:
        if isinstance(value, dict):
            return f"({settings_in_words(value)})"
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, tuple | list):
            return listed(map(said, value))
        return np.format_float_positional(value, trim="-") if isinstance(value, float) else variable(str(value))

    shown = {
        key: value for key, value in described.items() if key not in ("class", "random_state", "device", "precision")
    }
    return "; ".join(
        f"{key.replace('_', ' ')}: {said(value)}" for key, value in shown.items() if value not in ([], (), None)
    )


def _training(fit: Fit) -> list[str]:
    if not (training := fit.training):
        return []
    where = "a GPU" if training.device == "cuda" else "the CPU"
    epoch = "an epoch chosen by early stopping" if training.chosen_epoch else "its last epoch"
    phrases = [f"trained in {training.precision} on {where}, and scored in float32 at {epoch}"]
    if training.views:
        phrases.append(
            f"trained on windows drawn anew in each epoch, and scored as the mean over {training.views} rotations of "
            "the scan"
        )
    if training.members > 1:
        phrases.append(f"averaged over {training.members} networks, each with different training participants held out")
    return phrases


def _model_sentence(result: Evaluation, name: str) -> str:
    fits = result.fits_of(name)
    counts = Counter(phrase for each in fits for phrase in [*each.fit.methods, *_training(each.fit)])
    phrases = [
        phrase if count == len(fits) else f"{phrase} (in {count} of {len(fits)} fits)"
        for phrase, count in counts.items()
    ]
    if shortened := result.models[name].shortened:
        phrases.append(shortened)
    facts = result.models[name]
    settings = settings_in_words(facts.settings) if facts.reads_scans else ""
    sentence = f"The {'baseline' if facts.baseline else 'model'} “{name}” was {'; '.join(phrases)}."
    return f"{sentence} Its settings were {settings}." if settings else sentence
