"""The methods paragraph of an evaluation, from what its fits recorded."""

from collections import Counter

from restdx._version import __version__
from restdx.cohort import Cohort
from restdx.errors import first_few
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import across_sites
from restdx.execution.fits import Fit
from restdx.features.derivation import SPREAD
from restdx.report.references import ATLAS_SOURCES
from restdx.statistics.design import WORTH_A_TERM
from restdx.statistics.intervals import inflation

MOST_SITES_NAMED = 40


def about_people(cohort: Cohort) -> list[str]:
    """Who was analysed, where they were scanned, how they were selected, and who was left out."""
    kind = "connectivity matrices" if cohort.provenance.matrix_values else "series"
    data = f"{'simulated ' if cohort.provenance.simulated else ''}resting-state {kind}"
    who = f" ({cohort.target.summary(cohort.labels)})" if cohort.labelled else ""
    atlases = ", ".join(f"{name} ({ATLAS_SOURCES[name]})" if name in ATLAS_SOURCES else name for name in cohort.atlases)
    sentences = [f"We analysed {data} of {len(cohort)} people{who}, in {atlases}."]
    sentences += [
        f"The regions of {atlas.name} were derived from those of {atlas.derived_from}, as means weighted by a Gaussian "
        f"of the distance between their centres (SD {SPREAD:g} mm)."
        for atlas in cohort.atlases.values()
        if atlas.derived_from
    ]
    if (sites := Counter(cohort.sites)).keys() - {"unknown"}:
        listed = first_few((f"{site} ({count})" for site, count in sites.items()), MOST_SITES_NAMED)
        sentences.append(f"They were scanned at {f'{len(sites)} sites: ' if len(sites) > 1 else ''}{listed}.")
    if cohort.provenance.conditions:
        sentences.append(f"They were selected by {' and '.join(cohort.provenance.conditions)}.")
    reasons = Counter(each.reason for each in cohort.provenance.exclusions)
    left_out = "; ".join(f"{count}, {reason}" for reason, count in reasons.items())
    found = len(cohort) + reasons.total()
    outcome = f"{reasons.total()} were left out ({left_out})" if reasons else "nobody was left out"
    return [*sentences, f"Duplicate scans were searched for. Of {found} people found, {outcome}."]


def _numbers(result: Evaluation) -> str:
    def span(counts: list[int]) -> str:
        return str(counts[0]) if min(counts) == max(counts) else f"between {min(counts)} and {max(counts)}"

    trained, tested = span([each.trained for each in result.fits]), span([len(each.people) for each in result.fits])
    return (
        f"Each fit was trained on {trained} people and tested on {tested}, and {len(result.tested)} were tested in all."
    )


def methods_paragraph(result: Evaluation) -> str:
    """What ran, in sentences for a paper."""
    cohort, protocol, target = result.cohort, result.protocol, result.cohort.target.column
    sentences = [
        *about_people(cohort),
        *(_model_sentence(result, name) for name in result.names),
        f"Performance comes from {result.design()}, with restdx {__version__}.",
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
        sentences.append(f"Folds were balanced for {target}{' and site' if several_sites else ''}.")
    sentences.append("Every reference, scale, graph, setting and calibration came from the training people alone.")
    intervals = "Intervals and paired comparisons use each person's influence on the metric (DeLong et al. 1988)"
    if result.folds > 1:
        intervals += (
            f", with the variance multiplied by {inflation(result.folds):.2f} because folds share training data "
            "(Nadeau and Bengio 2003)"
        )
    sentences += [result.target.words.metrics_method, f"{intervals}."]
    counts = {name: len(result.nulls[name]) for name in result.permutation_p}
    for count in dict.fromkeys(counts.values()):
        sentences.append(
            f"For {', '.join(name for name in counts if counts[name] == count)}, a permutation test repeated the "
            f"first seed's fits {count} times with labels shuffled within "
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
    return " ".join(sentences)


def about_confounds(result: Evaluation) -> list[str]:
    """Which were examined, and how."""
    if not len(result.balance):
        return []
    target, baseline = result.target.column, result.cohort.roles.baseline
    clinical = (
        f"The clinical baseline was the first score ({baseline}), with age, sex and site where they were given, and "
        "was always adjusted for."
    )
    return [
        *([clinical] if baseline else []),
        f"The confounds examined were {', '.join(result.balance['variable'].unique())}; any that went with the "
        f"{target} "
        f"at p < {WORTH_A_TERM} was adjusted for in a partial correlation of score and {target}.",
    ]


def _repeats(result: Evaluation) -> list[str]:
    seeds = {name: len(table) for name, table in result.scores.items()}
    if len(set(seeds.values())) == 1:
        return []
    return [f"For {name} it was repeated with {count} seeds." for name, count in seeds.items() if count > 1]


def _groups(result: Evaluation) -> list[str]:
    cohort, kept = result.cohort, []
    if cohort.roles.group:
        kept.append(f"people with the same {cohort.roles.group}")
    if cohort.provenance.rescans:
        kept.append(f"{len(cohort.provenance.rescans)} pairs of scans that looked like one person's")
    return [f"No split, inside a fit or outside, parted {' or '.join(kept)}."] if kept else []


def _training(fit: Fit) -> list[str]:
    if not (training := fit.training):
        return []
    where = "a GPU" if training.device == "cuda" else "the CPU"
    epoch = "the epoch that held-out training people chose" if training.chosen_epoch else "its last epoch"
    phrases = [f"trained in {training.precision} on {where}, and scored in float32 at {epoch}"]
    if training.views:
        phrases.append(
            f"trained on windows drawn anew in each epoch, and scored as the mean over {training.views} rotations of "
            "the scan"
        )
    if training.members > 1:
        phrases.append(f"averaged over {training.members} networks, each with other people held out")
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
    return f"The model {name} is {'; '.join(phrases)}."
