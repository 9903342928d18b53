"""What a study holds, and what is wrong with it, before any model runs."""

import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort.acquisition import UNLIKENESS, scan_facts
from restdx.cohort.cohort import Cohort
from restdx.cohort.confounds import Confounds
from restdx.cohort.duplicates import find_duplicates
from restdx.cohort.rescans import with_rescans_grouped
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
        confounds: How patients and controls differ in each; None without diagnoses.
        filters: For each site and TR, the filter's edge, and the TR that would fit if the stated one does not.
        spectra: For each row of `filters`, power from 0 to half a cycle a frame.
        dead: The regions without signal, and in how many people.
    """

    cohort: Cohort
    findings: list[str]
    sites: pd.DataFrame
    confounds: Confounds | None
    filters: pd.DataFrame
    spectra: dict[str, Array]
    dead: pd.DataFrame

    @property
    def balance(self) -> pd.DataFrame:
        """One row for each confound; empty without diagnoses."""
        return self.confounds.table() if self.confounds else pd.DataFrame()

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
    cohort = with_rescans_grouped(cohort.with_roles())
    facts, dead = scan_facts(cohort), _dead_regions(cohort)
    confounds = Confounds(cohort, facts) if cohort.labelled else None
    filters, spectra = _filters(cohort)
    findings = [
        *(_unbalanced(confounds) if confounds else ()),
        *_duplicates(cohort),
        *_rescans(cohort),
        *(
            f"{row.site}: the stated TR of {row.tr:g} s puts the filter's edge at {row.edge_hz:.3f} Hz. A TR near "
            f"{row.implied_tr:.2g} s would fit; correct it with --tr, unless the filter differed."
            for row in filters[filters["implied_tr"].notna()].itertuples()
        ),
        *_unmatched(cohort),
        *_poor_scans(cohort, facts, dead),
        *cohort.provenance.notes,
    ]
    return Inspection(cohort, findings, _sites(cohort), confounds, filters, spectra, dead)


def _unbalanced(confounds: Confounds) -> list[str]:
    return confounds.fatal + [
        f"The groups differ in {each} (patients {each.patients}, controls {each.controls}; p = {each.p:.2g}), so a "
        "model may learn that instead."
        for each in confounds.differing
        if not each.fixes
    ]


def _rescans(cohort: Cohort) -> list[str]:
    ids = set(cohort.ids)
    pairs = [" and ".join(pair) for pair in cohort.provenance.rescans or () if ids.issuperset(pair)]
    if not pairs:
        return []
    return [
        f"{len(pairs)} {'pair of scans is' if len(pairs) == 1 else 'pairs of scans are'} alike enough to be one "
        f"person's, so no split parts them: {first_few(pairs, 3)}."
    ]


def _span(values: pd.Series) -> str:
    return f"{values.min():g}" if values.nunique() == 1 else f"{values.min():g}-{values.max():g}"


def _sites(cohort: Cohort) -> pd.DataFrame:
    rows = []
    for site, here in cohort.people.groupby(cohort.sites, sort=False):
        groups = {name: (here["diagnosis"] == name).sum() for name in cohort.classes[::-1]} if cohort.labelled else {}
        motion = {"median FD": here["mean_fd"].median()} if "mean_fd" in here else {}
        lengths = {"TR": _span(here["tr"]), "frames": _span(here["frames"])} if "frames" in here else {}
        dead = {"with dead regions": (here["dead_regions"] > 0).sum()}
        rows.append({"site": site, "people": len(here), **groups, **lengths, **motion, **dead})
    return pd.DataFrame(rows)


def _dead_regions(cohort: Cohort) -> pd.DataFrame:
    rows = [
        (name, region, int(count))
        for name, atlas in cohort.atlases.items()
        for region, count in zip(
            atlas.names, np.sum([scan.dead for scan in cohort.recordings(name)], axis=0), strict=True
        )
        if count
    ]
    return pd.DataFrame(rows, columns=["atlas", "region", "people"]).sort_values("people", ascending=False)


def _filters(cohort: Cohort) -> tuple[pd.DataFrame, dict[str, Array]]:
    """A low-pass filter leaves an edge at cutoff x TR cycles a frame, so the data can check the stated TR."""
    scans, sites, rows, spectra = cohort.scans() if cohort.has_series() else [], cohort.sites, [], {}
    settings = pd.DataFrame({"site": sites[: len(scans)], "tr": [scan.tr for scan in scans]})
    for members in settings.groupby(["site", "tr"], sort=False).indices.values():
        whole = [scans[at] for at in members if not (scans[at].censored or scans[at].runs.any())]
        whole = [scan for scan in whole if len(scan) >= 60][:SCANS_FOR_A_SPECTRUM]
        if whole:
            site, tr = sites[members[0]], whole[0].tr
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


def _poor_scans(cohort: Cohort, facts: pd.DataFrame, dead: pd.DataFrame) -> list[str]:
    people, checks = cohort.people, {}
    if "mean_fd" in people:
        checks[f"moved {HIGH_MOTION} mm or more a frame, on average"] = people["mean_fd"] >= HIGH_MOTION
    if "frames" in facts:
        checks[f"have under {SHORT_SCAN} s of usable signal"] = facts["frames"] * facts["TR"] < SHORT_SCAN
        checks["have censored frames"] = facts["censored frames"] > 0
    if UNLIKENESS in facts:
        unlike = "have connectivity unlike the others', as noise or another order of regions gives"
        checks[unlike] = facts[UNLIKENESS] > 0.6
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
        classes = pd.Series(cohort.labels).groupby(cohort.sites, sort=False).nunique()
        lopsided = list(classes.index[classes < 2])
        if lopsided:
            findings.append(f"Only one group was scanned at {first_few(lopsided)}, so there site is the diagnosis.")
    return findings
