"""The report of `compare`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from restdx._version import __version__
from restdx.evaluation.comparison import Comparison
from restdx.evaluation.explanation import TOP_CONNECTIONS
from restdx.execution.folder import REPORT
from restdx.features.connectivity import from_upper
from restdx.files import file_name, write_atomically, write_csv
from restdx.report import brains
from restdx.report.answers import OVERESTIMATED, leading_effects, limits_of_the_sample
from restdx.report.exhibits import Exhibits
from restdx.report.methods import about_people, in_paragraphs
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.report.references import cited_in
from restdx.statistics.multiplicity import LEVEL
from restdx.targets import Contrast
from restdx.targets.naming import rows_of, section_name
from restdx.words import variables

SHOWN = ["direction", "effect_size", "p", "q", "p_fwe"]


def write_comparison(result: Comparison, out: Path) -> None:
    """Write the page, each atlas's whole tables, and the figures."""
    cohort, methods = result.cohort, _methods(result)
    exhibits = Exhibits.under(out, cohort.provenance.simulated)
    for kind, tables in {"connections": result.connections, "networks": result.networks}.items():
        for atlas, table in tables.items():
            if len(table):
                write_csv(out / f"{file_name(atlas)}_{kind}.csv", table)
    sections = [
        _section(result, atlas, contrast, exhibits)
        for contrast in cohort.target.contrasts
        for atlas in result.connections
        if len(rows_of(contrast, result.connections[atlas]))
    ]
    top_measures = pd.DataFrame()
    if len(result.measures):
        write_csv(out / "measures.csv", result.measures)
        top_measures = _strongest(result.measures, TOP_CONNECTIONS).filter(["pair", "measure", "difference", *SHOWN])
    page = render(
        "comparison.html",
        cohort=cohort,
        result=result,
        effect=_unit(result, cohort.target.contrasts[0]),
        measures=exhibits.table("top_measures", "The measures with the lowest p.", top_measures),
        sections=sections,
        figures=leading_effects(sections, result.finding),
        limits=_limits(result),
        people=who_took_part(cohort, exhibits),
        methods=methods,
        references=cited_in(methods),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page, methods))


def _limits(result: Comparison) -> list[str]:
    limits = [OVERESTIMATED]
    if result.change and result.change.within_people:
        limits.append("Without a control group, a change may be due to time or to being scanned again.")
    return [*limits, *limits_of_the_sample(result.cohort)]


def _unit(result: Comparison, contrast: Contrast) -> str:
    within_people = result.change and result.change.within_people
    return "Cohen's d of the change" if within_people else contrast.words.effect_size


def _section(result: Comparison, atlas_name: str, contrast: Contrast, exhibits: Exhibits) -> dict[str, Any]:
    atlas, unit = result.cohort.atlas(atlas_name), _unit(result, contrast)
    directions = result.change.directions(contrast) if result.change else contrast.directions
    name, title = section_name(atlas_name, contrast.name), ", ".join(filter(None, (atlas_name, contrast.name)))
    table, pairs = (
        each.assign(direction=np.take(directions, each["t"].to_numpy(float) > 0))
        for each in (rows_of(contrast, result.connections[atlas_name]), rows_of(contrast, result.networks[atlas_name]))
    )
    effects = table["effect_size"].fillna(0).to_numpy(float)
    passing = (table[["q", "p_fwe", "p_nbs"]] <= LEVEL).any(axis=1).to_numpy()
    count, real = min(brains.CHORDS, int(passing.sum())), from_upper(effects * passing)
    top = _strongest(table, TOP_CONNECTIONS)[["region_a", "region_b", *SHOWN, "p_nbs"]]
    limit = float(np.abs(effects).max()) or 1.0
    section = {
        "title": title,
        "unit": unit,
        "atlas": atlas_name,
        "red": directions[1],
        "passing": int(passing.sum()),
        "top": exhibits.table(f"{name}_top_connections", f"The connections of {title} with the lowest p.", top),
        "matrix": exhibits.figure(f"{name}_matrix", brains.matrix, atlas, from_upper(effects), limit, unit),
    } | dict.fromkeys(("chord", "brain", "networks", "pairs"))
    if count:
        section["chord"] = exhibits.figure(f"{name}_chord", brains.chord, atlas, real, directions, count)
    if count and atlas.has_coordinates:
        section["brain"] = exhibits.figure(f"{name}_brain", brains.connections_on_brain, atlas, real, count, directions)
    if pairs["p"].count():
        section["networks"] = exhibits.figure(f"{name}_networks", brains.network_matrix, atlas, pairs, unit)
        best = _strongest(pairs, 10)[["network_a", "network_b", *SHOWN]]
        section["pairs"] = exhibits.table(
            f"{name}_top_networks", f"The pairs of networks in {title} with the lowest p.", best
        )
    return section


def _strongest(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """A bootstrap's p has a floor, so t orders those that reach it."""
    return table.assign(weakness=-table["t"].abs()).nsmallest(count, ["p", "weakness"])


def _methods(result: Comparison) -> str:
    cohort = result.cohort
    held = f", adjusted for {variables(result.held_fixed)}" if result.held_fixed else ""
    values = "each connection's Fisher z, and its mean between each pair of networks,"
    test = f"regressed on {cohort.target.words.subject}"
    if change := result.change:
        values = f"each person's change from {change.visits[0]} to {change.visits[1]} in {values}"
        test = "tested against zero" if change.within_people else test
    sentences = [
        *about_people(cohort),
        f"With restdx {__version__}, {values} was {test}{held}, among those in whom both regions had signal.",
    ]
    if len(result.measures):
        sentences.append("Each measure was tested in the same way, among those who had it.")
    if result.conclusion.pairs:
        sentences.append(
            "Each pair of classes was tested among its own people, and the pairs' findings were corrected for their "
            "number (Holm 1979)."
        )
    if cohort.people.filter(result.held_fixed).isna().any(axis=None):
        sentences.append("A missing confound had a term of its own.")
    if result.units < len(cohort):
        sentences.append(
            f"Scans of related people, or that looked like one person's, were averaged, which left {result.units} rows."
        )
    draws = f"permutations{' within site' if len(set(cohort.sites)) > 1 else ''} (Winkler et al. 2014)"
    if result.bootstrapped:
        draws = "random flips of the residuals' signs"
        sentences.append(
            "Each t has a sandwich standard error, and all p values come from a wild bootstrap, so that they hold when "
            "variances are unequal (Guillaume et al. 2014)."
        )
    sentences.append(
        "Within each atlas, q is the false discovery rate (Benjamini and Hochberg 1995). The family-wise p, from the "
        "largest statistic, and the network-based statistic (Zalesky et al. 2010), from the largest component of "
        f"connections of one sign at p < {result.threshold:g}, come from {result.permutations:,} {draws}."
    )
    return in_paragraphs(sentences)
