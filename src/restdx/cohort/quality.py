"""What a study holds, and what is wrong with it, before any model runs."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from restdx.arrays import Array
from restdx.cohort.cohort import Cohort
from restdx.cohort.duplicates import find_duplicates
from restdx.errors import first_few
from restdx.features.spectra import filter_edge, mean_spectrum

HIGH_MOTION = 0.2
SHORT_SCAN = 180
USUAL_LOW_PASSES = (0.08, 0.1)
EDGE_TOLERANCE = 0.13
SCANS_FOR_A_SPECTRUM = 40


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found.

    Args:
        cohort: The cohort that was inspected.
        findings: What the user should know or mend, one text each.
        sites: Each site's people, TR, frames, motion and dead regions.
        balance: How patients and controls differ in each confound; empty without diagnoses.
        filters: For each site and TR, the filter's edge, and the TR that would fit if the stated one does not.
        spectra: For each row of `filters`, power from 0 to half a cycle a frame.
        dead: The regions without signal, and in how many people.
    """

    cohort: Cohort
    findings: list[str]
    sites: pd.DataFrame
    balance: pd.DataFrame
    filters: pd.DataFrame
    spectra: dict[str, Array]
    dead: pd.DataFrame

    def as_text(self) -> str:
        """The main tables and the findings, for a terminal."""
        tables = {"People": self.sites, "Balance of the groups": self.balance}
        tables["Left out"] = self.cohort.exclusions.groupby("reason", as_index=False).agg(
            people=("participant_id", first_few)
        )
        parts = [f"{self.cohort.describe()} Layout: {self.cohort.provenance.layout}."]
        for title, table in tables.items():
            if len(table):
                parts += ["", title, table.to_string(index=False, float_format="{:.3g}".format, na_rep="n/a")]
        findings = [textwrap.fill(f"- {text}", 110, subsequent_indent="  ") for text in self.findings]
        return "\n".join([*parts, "", "Findings", *(findings or ["None."])])


def inspect(cohort: Cohort) -> Inspection:
    """Check a cohort for copies, wrong TRs, unmatched files, unbalanced groups and poor scans.

    Args:
        cohort: With or without diagnoses.
    """
    balance, dead = _balance(cohort), _dead_regions(cohort)
    filters, spectra = _filters(cohort)
    findings = [
        *_duplicates(cohort),
        *(
            f"{row.site}: the stated TR of {row.tr:g} s puts the filter's edge at {row.edge_hz:.3f} Hz. A TR near "
            f"{row.implied_tr:.2g} s would fit; correct it with --tr, unless the filter differed."
            for row in filters[filters["implied_tr"].notna()].itertuples()
        ),
        *_unmatched(cohort),
        *(
            f"The groups differ in {row.variable} (p = {row.p:.2g}), so a model may learn that instead."
            for row in balance[balance["p"] < 0.05].itertuples()
        ),
        *_poor_scans(cohort, dead),
        *cohort.provenance.notes,
    ]
    return Inspection(cohort, findings, _sites(cohort), balance, filters, spectra, dead)


def _span(values: pd.Series) -> str:
    return f"{values.min():g}" if values.nunique() == 1 else f"{values.min():g}-{values.max():g}"


def _sites(cohort: Cohort) -> pd.DataFrame:
    rows = []
    for site, here in cohort.people.groupby(cohort.sites, sort=False):
        groups = {name: (here["diagnosis"] == name).sum() for name in cohort.classes[::-1]} if cohort.labelled else {}
        motion = {"median FD": here["mean_fd"].median()} if "mean_fd" in here else {}
        lengths = {"TR": _span(here["tr"]), "frames": _span(here["frames"])}
        dead = {"with dead regions": (here["dead_regions"] > 0).sum()}
        rows.append({"site": site, "people": len(here), **groups, **lengths, **motion, **dead})
    return pd.DataFrame(rows)


def _balance(cohort: Cohort) -> pd.DataFrame:
    rows = []
    for name in ("age", "sex", "education", "mean_fd", "site", "frames"):
        if not cohort.labelled or name not in cohort.people or cohort.people[name].nunique() < 2:
            continue
        column = cohort.people[name]
        groups = [column[cohort.labels == label].dropna() for label in (1, 0)]
        if min(map(len, groups)) < 2:
            continue
        if pd.api.types.is_numeric_dtype(column):
            shown = [f"{group.mean():.3g} (SD {group.std():.2g})" for group in groups]
            p = stats.mannwhitneyu(*groups).pvalue
        else:
            top = column.mode().iloc[0]
            shown = [f"{(group == top).mean():.0%} {top}" for group in groups]
            p = stats.chi2_contingency(pd.crosstab(column, cohort.labels)).pvalue
        rows.append((name, *shown, int(column.isna().sum()), float(p)))
    return pd.DataFrame(rows, columns=["variable", "patients", "controls", "missing", "p"])


def _dead_regions(cohort: Cohort) -> pd.DataFrame:
    rows = [
        (name, region, int(count))
        for name, atlas in cohort.atlases.items()
        for region, count in zip(atlas.names, np.sum([scan.dead for scan in cohort.scans(name)], axis=0), strict=True)
        if count
    ]
    return pd.DataFrame(rows, columns=["atlas", "region", "people"]).sort_values("people", ascending=False)


def _filters(cohort: Cohort) -> tuple[pd.DataFrame, dict[str, Array]]:
    """A low-pass filter leaves an edge at cutoff x TR cycles a frame, so the data can check the stated TR."""
    scans, rows, spectra = cohort.scans(), [], {}
    for members in cohort.people.groupby([cohort.sites, "tr"], sort=False).indices.values():
        whole = [scans[at] for at in members if not (scans[at].censored or scans[at].runs.any())]
        whole = [scan for scan in whole if len(scan) >= 60][:SCANS_FOR_A_SPECTRUM]
        if whole:
            site, tr = cohort.sites[members[0]], whole[0].tr
            spectra[f"{site}, TR {tr:g}"] = spectrum = mean_spectrum(whole)
            rows.append((site, tr, filter_edge(spectrum) / tr))
    table = pd.DataFrame(rows, columns=["site", "tr", "edge_hz"]).astype({"edge_hz": float})
    edges = table["edge_hz"]
    shared = cohort.provenance.low_pass or (edges.median() if edges.count() >= 3 else None)
    expected = shared or edges.clip(*USUAL_LOW_PASSES)
    off = (edges / expected - 1).abs() > EDGE_TOLERANCE
    return table.assign(implied_tr=(table["tr"] * edges / expected).where(off)), spectra


def _duplicates(cohort: Cohort) -> list[str]:
    if cohort.provenance.screened:
        copies = [each for each in cohort.provenance.exclusions if each.reason.startswith("duplicate")]
        return [f"{each.participant_id} is left out as a {each.reason}: {each.detail}." for each in copies]
    ids = cohort.ids
    return [
        f"{ids[pair.first]} and {ids[pair.second]} are a duplicate scan (series r = {pair.series_r:.2f})."
        for pair in find_duplicates(cohort)
    ]


def _unmatched(cohort: Cohort) -> list[str]:
    causes = {"no series file": "rows have no series", "not in the table of people": "series have no row"}
    left_out = cohort.exclusions.groupby("reason")["participant_id"].agg(list)
    return [
        f"{len(left_out[why])} {text}: {first_few(left_out[why])}." for why, text in causes.items() if why in left_out
    ]


def _poor_scans(cohort: Cohort, dead: pd.DataFrame) -> list[str]:
    people = cohort.people
    motion = people.get("mean_fd", pd.Series(0.0, people.index))
    checks = {
        f"moved {HIGH_MOTION} mm or more a frame, on average": motion >= HIGH_MOTION,
        f"have under {SHORT_SCAN} s of usable signal": people["frames"] * people["tr"] < SHORT_SCAN,
        "have censored frames": pd.Series([scan.censored > 0 for scan in cohort.scans()]),
    }
    findings = [
        f"{who.sum()} of {len(people)} {text}: {first_few(people['participant_id'][who], 4)}."
        for text, who in checks.items()
        if who.any()
    ]
    if len(dead):
        worst = first_few((f"{row.region} ({row.atlas}, {row.people})" for row in dead.itertuples()), 3)
        findings.append(
            f"{(people['dead_regions'] > 0).sum()} of {len(people)} have a region without signal, most often {worst}."
        )
    if cohort.labelled:
        lopsided = [site for site in dict.fromkeys(cohort.sites) if len(set(cohort.labels[cohort.sites == site])) < 2]
        if lopsided:
            findings.append(f"Only one group was scanned at {first_few(lopsided)}, so there site is the diagnosis.")
    return findings
