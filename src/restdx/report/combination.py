"""The report of `combine`."""

from pathlib import Path
from typing import Any

import numpy as np

from restdx._version import __version__
from restdx.atlases.names import region_in_words
from restdx.evaluation.sites import AcrossSites
from restdx.execution.folder import REPORT
from restdx.federation.combination import Combination, MetaAnalysis
from restdx.files import file_name, write_atomically, write_csv
from restdx.report import charts
from restdx.report.answers import OVERESTIMATED, UNSEEN_CONFOUNDS, at_a_new_site, leading_effects
from restdx.report.exhibits import Exhibits
from restdx.report.pages import render
from restdx.report.references import cited_in
from restdx.statistics.intervals import Interval
from restdx.statistics.multiplicity import LEVEL
from restdx.words import counted

TOP_CONNECTIONS, TOP_NETWORKS, FEW_SITES = 10, 5, 5
SHOWN = ["effect_size", "effect_size_low", "effect_size_high", "direction", "p", "q", "p_fwe", "i2", "sites"]


def write_combination(result: Combination, out: Path) -> None:
    """Write the page, each atlas's whole tables, and the figures."""
    exhibits, meta, validation = Exhibits.under(out, result.simulated), result.meta_analysis, result.validation
    context: dict[str, Any] = {"sections": [], "atlases": {}, "forest": None}
    if meta:
        for kind, tables in {"connections": meta.connections, "networks": meta.networks}.items():
            for atlas in (atlas for atlas in tables if len(tables[atlas])):
                write_csv(out / f"{file_name(atlas)}_{kind}.csv", tables[atlas])
        context["atlases"] = meta.atlases
        context["sites"] = exhibits.table("sites", "The sites that shared a summary.", meta.sites)
        context["sections"] = [_section(result, meta, atlas, exhibits) for atlas in meta.atlases]
        context["leading"] = leading_effects(context["sections"], meta.conclusion.finding)
    if validation:
        metric = result.target.headline
        context["validated"] = exhibits.table(
            "validation", "The model at each site, with 95% confidence intervals.", validation.sites
        )
        rows = validation.sites[["site", "people", metric, f"{metric}_low", f"{metric}_high"]]
        found = AcrossSites(rows, result.verdict.estimate, validation.new_site)
        context["new_site"] = at_a_new_site(validation.new_site)
        if len(rows) > 1:
            context["forest"] = exhibits.figure("validation", charts.site_intervals, found, result.target)
    methods = _methods(result)
    page = render(
        "combination.html",
        result=result,
        simulated=result.simulated,
        methods=methods,
        references=cited_in(methods),
        limits=_limits(result),
        **context,
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page, methods))


def _limits(result: Combination) -> list[str]:
    limits = []
    if (meta := result.meta_analysis) and len(meta.sites) < FEW_SITES:
        limits.append(f"With {len(meta.sites)} sites, how much an effect varies between sites is poorly estimated.")
    if (validation := result.validation) and len(validation.sites) < FEW_SITES:
        tried = counted(len(validation.sites), "site")
        limits.append(f"The model was validated at {tried}. It may do better or worse at another.")
    return [*limits, *([OVERESTIMATED] if meta else []), UNSEEN_CONFOUNDS]


def _section(result: Combination, meta: MetaAnalysis, atlas: str, exhibits: Exhibits) -> dict[str, Any]:
    (contrast,) = result.target.contrasts
    connections, networks = (
        table.assign(direction=np.take(contrast.directions, table["effect_size"].to_numpy(float) > 0))
        for table in (meta.connections[atlas], meta.networks[atlas])
    )
    forests = []
    for number, (at, sites) in enumerate(
        meta.forests[meta.forests["atlas"] == atlas].groupby("connection", sort=False), 1
    ):
        row = connections.iloc[int(str(at))]
        mean, title = Interval(*row[SHOWN[:3]]), " – ".join(map(region_in_words, row[["region_a", "region_b"]]))
        own = sites.drop(columns=["atlas", "connection"]).dropna()
        forests.append(
            (
                exhibits.figure(
                    f"{atlas}_forest_{number}", charts.site_effects, own, mean, title, contrast.words.effect_size
                ),
                title,
            )
        )
    top = connections.nsmallest(TOP_CONNECTIONS, "p")[["region_a", "region_b", *SHOWN]]
    best = networks.astype({"p": float}).nsmallest(TOP_NETWORKS, "p")[["network_a", "network_b", *SHOWN]]
    return {
        "title": atlas,
        "unit": contrast.words.effect_size,
        "passing": int((connections["q"] <= LEVEL).sum()),
        "top": top,
        "pairs": best if len(best) else None,
        "top_shown": exhibits.table(f"{atlas}_top_connections", f"The connections of {atlas} with the lowest p.", top),
        "pairs_shown": exhibits.table(
            f"{atlas}_top_networks", f"The pairs of networks in {atlas} with the lowest p.", best
        ),
        "forests": forests,
    }


def _methods(result: Combination) -> str:
    sentences = [
        f"No scans left their sites. With restdx {__version__}, each site sent one summary of its participants."
    ]
    if meta := result.meta_analysis:
        sentences += [
            f"Each of {len(meta.sites)} sites regressed each connection's Fisher z on {result.target.words.subject}, "
            f"adjusted for its own confounds. The effects ({result.target.words.effect_size}) were pooled with random "
            "effects (DerSimonian and Laird 1986), with I² for their heterogeneity (Higgins and Thompson 2002).",
            "Within each atlas, q is the false discovery rate (Benjamini and Hochberg 1995), and the family-wise p is "
            "Bonferroni's.",
            "The joint model is the sum of the sites' own ridge regressions on partial connectivity.",
        ]
    if validation := result.validation:
        sentences.append(
            f"The model's performance comes from {validation.performance.protocol}, pooled with random effects "
            "(DerSimonian and Laird 1986)."
        )
    return " ".join(sentences)
