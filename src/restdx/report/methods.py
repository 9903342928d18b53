"""The methods paragraph of an evaluation, from what its fits recorded."""

from collections import Counter

from restdx._version import __version__
from restdx.cohort.confounds import HELD_FIXED
from restdx.evaluation.result import Evaluation
from restdx.evaluation.statistics import inflation
from restdx.execution.tasks import Fit


def methods_paragraph(result: Evaluation) -> str:
    """What ran, in sentences for a paper.

    Args:
        result: The evaluation.
    """
    cohort, protocol = result.cohort, result.protocol
    data = "simulated resting-state data" if cohort.provenance.simulated else "resting-state data"
    sentences = [
        f"We analysed {data} of {len(cohort)} people ({cohort.labels.sum()} {cohort.classes[1]}, "
        f"{(1 - cohort.labels).sum()} {cohort.classes[0]}) in the {', '.join(cohort.atlases)} "
        f"{'atlases' if len(cohort.atlases) > 1 else 'atlas'} with restdx {__version__}, after a search for duplicate "
        "scans.",
        *(_model_sentence(result, name) for name in result.names),
        f"Performance comes from {result.design()}.",
        *_repeats(result),
        *_groups(result),
    ]
    several_sites = len(set(cohort.sites)) > 1
    if protocol.draws_folds:
        sentences.append(f"Folds were balanced for {'diagnosis and site' if several_sites else 'diagnosis'}.")
    sentences.append("Every reference, scale, graph, setting and calibration came from the training people alone.")
    intervals = "Intervals and paired comparisons use each person's influence on the metric (DeLong et al. 1988)"
    if result.folds > 1:
        intervals += (
            f", with the variance multiplied by {inflation(result.folds):.2f} because folds share training data "
            "(Nadeau and Bengio 2003)"
        )
    sentences += [
        "Metrics pool the test predictions, with decisions at a probability of 0.5. For the AUC, the scores "
        "of each fit that had held-out training people were first standardised on those.",
        f"{intervals}.",
    ]
    if permuted := list(result.permutation_p):
        sentences.append(
            f"For {', '.join(permuted)}, a permutation test repeated the first seed's fits "
            f"{len(result.null_aucs[permuted[0]])} times with labels shuffled within "
            f"{'site and fold' if several_sites else 'fold'}."
        )
    if len(result.balance):
        sentences.append(
            f"The confounds examined were {', '.join(result.balance['variable'])}; any that differed between the "
            f"groups at p < {HELD_FIXED} was held fixed in a partial correlation of score and diagnosis."
        )
    return " ".join(sentences)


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
    if "trained in" not in fit.details:
        return []
    epoch = "the epoch that held-out training people chose" if "epoch chosen" in fit.details else "its last epoch"
    return [f"trained in {fit.details['trained in']}, and scored in float32 at {epoch}"]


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
