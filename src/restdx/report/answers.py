"""The first screen of an evaluation's page: the answer with its figure, and what limits it."""

from collections.abc import Mapping

from restdx.cohort import Cohort
from restdx.errors import first_few
from restdx.evaluation.finding import WEAKEST_FIRST, Verdict
from restdx.evaluation.learning_curve import forecast_in_words
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import across_sites
from restdx.statistics.multiplicity import LEVEL
from restdx.words import listed, p_value, with_interval

SMALL_STUDY = 100


def conclusion_of(verdicts: Mapping[str, Verdict]) -> tuple[str, str] | None:
    """The finding that the page opens with, and its sentence. Of several findings, the gravest sets its look."""
    by_finding: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        by_finding.setdefault(verdict.label, []).append(name)
    if len({each.sentence for each in verdicts.values()}) < 2:
        return next(((each.look, each.sentence) for each in verdicts.values()), None)
    if any(each.pairs for each in verdicts.values()):
        weakest = min((each.finding for each in verdicts.values()), key=WEAKEST_FIRST.index)
        return weakest, "The findings depend on the model, and on the pair of classes. Each is below."
    order = [finding for finding in ("confounded", "supported", "not shown") if finding in by_finding]
    text = "; ".join(f"{finding} for {first_few(by_finding[finding])}" for finding in order)
    leading = verdicts[by_finding[order[0]][0]]
    return leading.look, f"{leading.sentence} That depends on the model: {text}."


def ranked(result: Evaluation) -> list[str]:
    """The models of the scans from the best down, and then the others likewise."""
    return sorted(result.names, key=lambda name: (not result.models[name].reads_scans, -result.interval(name).value))


def figures_of(result: Evaluation) -> list[str]:
    """The best model's headline figure; whether it is really ahead; and the answer to anything else that was asked."""
    asked = [name for name in ranked(result) if name not in result.baselines]
    if not asked:
        return []
    (best, *others), metric = asked, result.target.words.metric
    who = f"The best of {len(asked)} models is {best}, with" if others else f"The model {best} reaches"
    article = "an" if metric == "AUC" else "a"
    sentences = [
        f"{who} {article} {metric} of {with_interval(result.interval(best))} in participants it had not seen; chance "
        f"is {result.target.chance:g}."
    ]
    if (verdict := result.verdicts.get(best)) and verdict.headline.endswith("within site"):
        sentences.append(
            f"That includes differences between sites. Within site it is {with_interval(verdict.estimate)}."
        )
    if others:
        gap, p = result.difference(best, others[0])
        # Any two of them might have come first and second.
        p = min(1.0, p * len(asked) * (len(asked) - 1) / 2)
        corrected = ", corrected for the number of pairs of models" * (len(asked) > 2)
        sentences.append(
            f"It is {'significantly' if p <= LEVEL else 'not significantly'} ahead of the next, {others[0]}: the "
            f"difference is {gap.value:z.3f} ({p_value(p)}{corrected})."
        )
    if (sites := across_sites(result, best)) and sites.new_site.low < sites.new_site.high:
        sentences.append(
            f"At a new site like these, expect {sites.new_site.low:z.2f} to {sites.new_site.high:z.2f} (95% prediction "
            "interval)."
        )
    if len(result.learning_curve) and best in set(result.learning_curve["model"]):
        sentences.append(forecast_in_words(result, best))
    return sentences


def limits_of(result: Evaluation) -> list[str]:
    """Those that hold for every model."""
    limits = limits_of_the_sample(result.tested)
    if len(set(result.cohort.sites)) > 1 and result.protocol.draws_folds and result.protocol.refitted:
        limits.append(
            "The test participants come from the same sites as the training participants. To estimate performance at a "
            "new site, use --cv site."
        )
    if len(asked := [name for name in result.names if name not in result.baselines]) > 1:
        limits.append(f"The best of {len(asked)} models tends to look a little better than it would in new data.")
    if shortened := [name for name in asked if result.models[name].shortened]:
        limits.append(f"The training of {listed(shortened)} was shortened, so it may do better with more epochs.")
    return limits


def limits_of_the_sample(cohort: Cohort) -> list[str]:
    """Those of any analysis of these participants."""
    limits = []
    if len(cohort) < SMALL_STUDY:
        limits.append(
            f"With {len(cohort)} participants the estimate is imprecise, and a modest effect could be missed."
        )
    if len(set(cohort.sites)) < 2:
        where = "come from one site" if cohort.named_sites else "are treated as one site, since the table names none"
        limits.append(f"All the scans {where}. The result may not hold at another.")
    return [*limits, "Only confounds that are in the table or visible in the scans could be checked."]
