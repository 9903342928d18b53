"""What follows from several sites' summaries: each connection's pooled effect, and a model's pooled performance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort.connections import network_pairs, region_pairs
from restdx.deployment.records import Performance
from restdx.deployment.trained import TrainedModel
from restdx.errors import first_few
from restdx.evaluation.comparison import concluded, how_many_pass, meanings_of, over_all_tests
from restdx.evaluation.finding import Conclusion, Verdict
from restdx.federation.summaries import SiteEffects, TrainingSummary, ValidationSummary
from restdx.statistics.intervals import Interval, Z
from restdx.statistics.meta_analysis import Effects, pooled, random_effects
from restdx.statistics.multiplicity import LEVEL
from restdx.targets import Finding, StoredTarget
from restdx.words import counted, variables, with_interval

FORESTS = 3  # for each atlas


@dataclass(frozen=True)
class MetaAnalysis:
    """Of each connection and pair of networks."""

    sites: pd.DataFrame  # each one's people, and what it adjusted for
    atlases: dict[str, Atlas]
    connections: dict[str, pd.DataFrame]  # for each atlas, a row for each connection
    networks: dict[str, pd.DataFrame]
    forests: pd.DataFrame  # each site's own effect in the connections with the lowest p
    conclusion: Conclusion


@dataclass(frozen=True)
class PooledValidation:
    """One model at several sites."""

    sites: pd.DataFrame  # each one's people, finding and metrics
    performance: Performance
    verdict: Verdict
    new_site: Interval  # where a new site's headline metric would fall; NaN with under three sites

    def attached_to(self, model: TrainedModel) -> TrainedModel:
        """The model with this as its performance."""
        return replace(model, performance=self.performance, verdict=self.verdict)


@dataclass(frozen=True, eq=False, repr=False)
class Combination:
    """What `combine` found. A run's folder keeps the model in a file of its own."""

    target: StoredTarget
    simulated: bool
    description: str  # of the model
    verdict: Verdict  # on the model
    meta_analysis: MetaAnalysis | None  # if there were summaries of `share`
    validation: PooledValidation | None  # if there were any of `validate`
    model: Any = field(default=None, metadata={"stored": False})  # a `TrainedModel`, if there is one


def meta_analysis(sites: Sequence[TrainingSummary], atlases: dict[str, Atlas]) -> MetaAnalysis:
    """The family-wise p is Bonferroni's, since no summary shows how the connections go together."""
    target = sites[0].target
    connections, networks, forests = {}, {}, []
    for name, atlas in atlases.items():
        effects = [site.atlases[name].connections for site in sites]
        connections[name] = table = region_pairs(atlas).join(_pooled(effects))
        networks[name] = network_pairs(atlas).join(_pooled([site.atlases[name].networks for site in sites]))
        for at in table.nsmallest(FORESTS, "p").dropna(subset="p").index:
            forests += [
                (name, at, site.site, site.people, *(size[at] + side * Z * error[at] for side in (0, -1, 1)))
                for site, (size, error) in zip(sites, effects, strict=True)
            ]
    overall = min(1.0, len(atlases) * min(float(table["p_fwe"].fillna(1).min()) for table in connections.values()))
    reasons = [
        *(how_many_pass(table, f"connections in {name}") for name, table in connections.items()),
        over_all_tests(overall),
        _heterogeneity(pd.concat(connections.values())["p_heterogeneity"].dropna()),
    ]
    unchecked = list(dict.fromkeys(name for site in sites for name in site.unchecked))
    rows = [
        {
            "site": site.site,
            **dict(zip(target.strata_names, site.counts, strict=True)),
            "adjusted for": variables(site.adjusted_for) or "nothing",
        }
        for site in sites
    ]
    return MetaAnalysis(
        pd.DataFrame(rows),
        atlases,
        connections,
        networks,
        pd.DataFrame(forests, columns=["atlas", "connection", "site", "people", "value", "low", "high"]),
        concluded(
            "supported" if overall <= LEVEL else "not shown", meanings_of(target.words.subject), reasons, unchecked
        ),
    )


def _pooled(effects: Sequence[SiteEffects]) -> pd.DataFrame:
    sizes, errors = (np.array(each, float) for each in zip(*effects, strict=True))
    found = pooled(sizes, errors**2)
    half, p = Z * np.sqrt(found.variance), pd.Series(found.p)
    return pd.DataFrame({
        "effect_size": found.mean,
        "effect_size_low": found.mean - half,
        "effect_size_high": found.mean + half,
        "p": p,
        "q": pd.Series(stats.false_discovery_control(p.dropna()), p.dropna().index),
        "p_fwe": (p * p.count()).clip(upper=1),
        "tau": np.sqrt(found.between),
        "i2": found.inconsistency,
        "p_heterogeneity": found.p_of_heterogeneity,
        "sites": found.sites,
    })  # fmt: skip


def _heterogeneity(p_values: pd.Series) -> str:
    share = (p_values <= LEVEL).sum() / max(1, len(p_values))
    return (
        f"The effect differs between the sites (heterogeneity p < {LEVEL}) in {share:.0%} of the connections; "
        f"{LEVEL:.0%} would by chance."
    )


def pooled_validation(sites: Sequence[ValidationSummary]) -> PooledValidation:
    """A site whose confounds cannot be adjusted for is shown, and is not pooled."""
    target, usable = sites[0].target, [site for site in sites if site.can_be_adjusted]
    words, included = target.words, usable or sites
    ys = [np.repeat([0, 1], site.counts) for site in included]
    mean, new_site = random_effects(target.site_effects(np.array([site.estimate.value for site in included]), ys))
    if len(included) == 1:
        mean = included[0].estimate
    adjusted = _mean_of([site.beyond_confounds for site in included], np.arctanh, np.tanh)
    finding: Finding = "supported" if mean.low > target.chance and adjusted.low > 0 else "not shown"
    if not usable or (finding != "supported" and all(site.finding == "confounded" for site in included)):
        finding = "confounded"
    people, where = sum(site.people for site in included), first_few(site.site for site in included)
    reasons = [
        f"In {people:,} participants it had not seen ({where}), its {words.metric} is {with_interval(mean)}; chance is "
        f"{target.chance:g}.",
        f"Adjusted for each site's confounds, its score correlates with {words.subject} at {with_interval(adjusted)}.",
    ]
    if others := [site.site for site in sites if not site.can_be_adjusted]:
        outcome = "so those results are left out of the mean" if usable else "so these figures are no evidence"
        reasons.append(f"At {first_few(others)}, a confound could not be separated from {words.subject}, {outcome}.")
    if unscored := sum(site.unscored for site in included):
        reasons.append(f"It gave no answer (“cannot say”) for {counted(unscored, 'further participant')}.")
    verdict = Verdict(
        finding=finding,
        meaning=words.meanings[finding],
        reasons=reasons,
        unchecked=tuple(dict.fromkeys(name for site in included for name in site.unchecked)),
        headline=words.metric,
        estimate=mean,
        beyond_confounds=adjusted,
    )
    metrics = {name: _mean_of([site.metrics[name] for site in included]) for name in target.beside_headline}
    protocol = f"validation at {counted(len(included), 'other site')}, with nothing refitted"
    rows = [
        {"site": site.site, "people": site.people, "cannot say": site.unscored, "finding": site.finding}
        | site.estimate.as_cells(target.headline)
        | {cell: value for name in metrics for cell, value in site.metrics[name].as_cells(name).items()}
        for site in sites
    ]
    performance = Performance(protocol, {target.headline: mean} | metrics, at_new_sites=True)
    return PooledValidation(pd.DataFrame(rows), performance, verdict, new_site)


def _mean_of(
    intervals: Sequence[Interval],
    scale: Callable[[Array], Array] = np.asarray,
    back: Callable[[Array], Array] = np.asarray,
) -> Interval:
    """With random effects, at the variance that each interval implies. It reaches no further than they do."""
    ends = np.array(intervals)
    values, lows, highs = scale(ends * (1 - 1e-9)).T
    mean = random_effects(Effects(values, ((highs - lows) / (2 * Z)) ** 2, back))[0] if len(ends) > 1 else intervals[0]
    return Interval(*np.clip(mean, ends.min(), ends.max()).tolist())
