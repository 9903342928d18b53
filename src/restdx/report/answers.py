"""The first screen of a page: the answer with its figure, and what limits it."""

from collections.abc import Mapping
from typing import Any

from restdx.atlases.names import region_in_a_sentence
from restdx.cohort import Cohort
from restdx.errors import first_few
from restdx.evaluation.finding import WEAKEST_FIRST, Verdict
from restdx.evaluation.learning_curve import forecast_in_words
from restdx.evaluation.result import Evaluation
from restdx.evaluation.sites import across_sites
from restdx.report.tables import network_in_words
from restdx.statistics.intervals import Interval
from restdx.statistics.multiplicity import LEVEL
from restdx.targets import Finding
from restdx.words import listed, p_value, with_interval

SMALL_STUDY, LEADING = 100, 3
OVERESTIMATED = "The largest of many effects are overestimated, so expect smaller ones in new data."
UNSEEN_CONFOUNDS = "Only confounds that were recorded for the participants, or that show in their scans, were checked."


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
    who = f"The best of {len(asked)} models is “{best}”, with" if others else f"The model “{best}” reaches"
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
            f"It is {'significantly' if p <= LEVEL else 'not significantly'} ahead of the next, “{others[0]}”: the "
            f"difference is {gap.value:z.3f} ({p_value(p)}{corrected})."
        )
    if sites := across_sites(result, best):
        sentences += at_a_new_site(sites.new_site)
    if len(result.learning_curve) and best in set(result.learning_curve["model"]):
        sentences.append(forecast_in_words(result, best))
    return sentences


def at_a_new_site(interval: Interval) -> list[str]:
    """A sentence, unless there are too few sites for one."""
    if not interval.low < interval.high:
        return []
    return [f"At a new site like these, expect {interval.low:z.2f} to {interval.high:z.2f} (95% prediction interval)."]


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
    return [*limits, UNSEEN_CONFOUNDS]


def leading_effects(sections: list[dict[str, Any]], finding: Finding) -> list[str]:
    """The pairs of networks, and the connection, that stand out most: in the atlas in which most is significant."""
    section = max(sections, key=lambda each: each["passing"])
    unit, sentences = section["unit"], []
    if section["pairs"] is not None and len(pairs := section["pairs"].query(f"p_fwe <= {LEVEL}").head(LEADING)):
        named = (
            f"{_networks_in_words(row.network_a, row.network_b)} ({row.direction}; {unit} {row.effect_size:z.2f})"
            for row in pairs.itertuples()
        )
        sentences.append(f"In {section['title']}, the largest significant effects in networks are {listed(named)}.")
    for row in section["top"].query(f"p_fwe <= {LEVEL}").head(1).itertuples():
        first, second = (region_in_a_sentence(name) for name in (row.region_a, row.region_b))
        sentences.append(
            f"The strongest single effect in {section['title']} is the connection between {first} and {second} "
            f"({row.direction}; {unit} {row.effect_size:z.2f}; FWE-corrected {p_value(row.p_fwe)})."
        )
    if sentences and finding != "supported":
        return [
            "No connection is significant once all the tests are corrected for together. Some tests of one atlas "
            "alone are significant, and are listed below; treat them as exploratory."
        ]
    return sentences or ["No single connection or pair of networks is significant after family-wise error correction."]


def _networks_in_words(first: str, second: str) -> str:
    if first == second:
        return f"within the {network_in_words(first)} network"
    return f"between the {network_in_words(first)} and {network_in_words(second)} networks"
