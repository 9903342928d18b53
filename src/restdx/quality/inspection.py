"""What a study holds, and what is wrong with it, before any model runs."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases.names import region_in_a_sentence
from restdx.cohort.cohort import Cohort
from restdx.cohort.provenance import Cause
from restdx.errors import first_few
from restdx.features.spectra import filter_edge, mean_spectrum
from restdx.quality.acquisition import scan_facts
from restdx.quality.confounds import Confounds, balance_of, confounds_of, fatal_reasons
from restdx.quality.duplicates import find_duplicates
from restdx.quality.poor_scans import Fault, describe_fault, faults_at, faults_of, worst_scans
from restdx.quality.rescans import with_rescans_grouped
from restdx.targets.naming import about
from restdx.words import counted, number, p_number, p_value, variable, variables

WORST_SHOWN = 10
USUAL_LOW_PASSES = (0.08, 0.1)
EDGE_TOLERANCE = 0.13
SCANS_FOR_A_SPECTRUM = 40


@dataclass(frozen=True)
class Inspection:
    """What `inspect` found."""

    cohort: Cohort  # the cohort that was inspected
    findings: list[str]  # what the user should know or mend, one text each
    sites: pd.DataFrame  # each site's people, TR, frames, motion and dead regions
    confounds: list[Confounds]  # those of each contrast; none without diagnoses
    # For each site and TR, the filter's edge, and the TR that would fit if the stated one does not.
    filters: pd.DataFrame
    spectra: dict[str, Array]  # for each row of `filters`, power from 0 to half a cycle a frame
    dead: pd.DataFrame  # the regions without signal, and in how many people
    worst: pd.DataFrame  # everyone whose scan has a fault, worst first
    facts: pd.DataFrame  # what restdx measured of each person's scan

    @property
    def balance(self) -> pd.DataFrame:
        """One row for each confound; empty without diagnoses."""
        return balance_of(self.confounds)

    @property
    def answer(self) -> list[str]:
        """How many scans are poor, and which sites."""
        poor, marked = len(self.worst), self.sites[self.sites["problems"] != ""]
        sentences = [
            f"{poor} of the {len(self.cohort):,} scans {'is' if poor == 1 else 'are'} of poor quality."
            if poor
            else f"None of the {len(self.cohort):,} scans has a serious fault."
        ]
        if len(marked) and len(self.sites) > 1:
            named = first_few((f"{row.site} ({row.problems})" for row in marked.itertuples()), WORST_SHOWN)
            sentences.append(
                f"{len(marked)} of the {len(self.sites)} sites {'has' if len(marked) == 1 else 'have'} a problem: "
                f"{named}."
            )
        if copies := sum(each.cause == "duplicate" for each in self.cohort.provenance.exclusions):
            sentences.append(f"{counted(copies, 'further scan was', 'further scans were')} left out as duplicate.")
        if differing := variables(one.name for each in self.confounds for one in each.differing):
            sentences.append(f"{self.confounds[0].contrast.words.differ} {differing}.")
        return [*sentences, *fatal_reasons(self.confounds)]

    @property
    def rescans(self) -> pd.DataFrame:
        """The pairs of scans that look like one person's."""
        pairs = [pair for pair in self.cohort.provenance.rescans or () if set(self.cohort.ids).issuperset(pair)]
        return pd.DataFrame(pairs, columns=["participant_id", "looks_like"])

    def as_text(self) -> str:
        """The account of the reading, the main tables and the findings, for a terminal."""
        account = self.cohort.provenance.account
        left_out = self.cohort.exclusions.groupby("reason", as_index=False).agg(people=("participant_id", first_few))
        more = f" ({WORST_SHOWN} of {len(self.worst)}; --out lists all)" if len(self.worst) > WORST_SHOWN else ""
        sections = {
            "Used": bullets(account.summary(used=True)),
            "Passed over": bullets(account.summary(used=False)),
            "Inferred": bullets(map(str, account.decisions)),
            "People": _printed(self.sites),
            "Balance of the groups": _printed(_in_words(self.balance)),
            "Left out": _printed(left_out),
            f"Worst scans{more}": _printed(self.worst.head(WORST_SHOWN)),
            "Findings": bullets(self.findings) or "None.",
        }
        heading = f"{self.cohort.describe()} Layout: {self.cohort.provenance.layout}.\n{bullets(self.answer)}"
        return "\n\n".join([heading, *(f"{title}\n{text}" for title, text in sections.items() if text)])


def bullets(texts: Iterable[str]) -> str:
    """A list for a terminal."""
    # Names and options stay whole, so that they can be copied.
    wrapper = textwrap.TextWrapper(110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"- {text}") for text in texts)


def _in_words(balance: pd.DataFrame) -> pd.DataFrame:
    if not len(balance):
        return balance
    return balance.assign(variable=balance["variable"].map(variable), p=balance["p"].map(p_number, na_action="ignore"))


def _printed(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format=number, na_rep="n/a") if len(table) else ""


def inspect(cohort: Cohort) -> Inspection:
    """Check a cohort for copies, wrong TRs, unmatched files, unbalanced groups and poor scans."""
    cohort = with_rescans_grouped(cohort.with_roles())
    facts, dead = scan_facts(cohort), _dead_regions(cohort)
    confounds = confounds_of(cohort, facts) if cohort.labelled else []
    filters, spectra = _filters(cohort)
    faults = faults_of(cohort, facts)
    findings = [
        *(about(each.contrast, sentence) for each in confounds for sentence in _unbalanced(each)),
        *_duplicates(cohort),
        *_rescans(cohort),
        *(
            f"{row.site}: the stated TR of {row.tr:g} s puts the filter's edge at {row.edge_hz:.3f} Hz. A TR near "
            f"{row.implied_tr:.2g} s would fit; correct it with --tr, unless the filter differed."
            for row in filters[filters["implied_tr"].notna()].itertuples()
        ),
        *_unmatched(cohort),
        *(describe_fault(fault, cohort.ids) for fault in faults),
        *_commonly_dead(dead),
        *_one_sided_sites(cohort),
        *cohort.provenance.notes,
    ]
    return Inspection(
        cohort,
        findings,
        _with_problems(_sites(cohort), cohort, faults, filters),
        confounds,
        filters,
        spectra,
        dead,
        worst_scans(faults, cohort.ids),
        facts,
    )


def _unbalanced(confounds: Confounds) -> list[str]:
    lower, higher = confounds.contrast.sides
    sentences = list(confounds.fatal)
    for each in (each for each in confounds.differing if not (each.fixes and confounds.fatal)):
        test = ", allowing for a non-linear relation" if each.is_curved else ""
        figures = f" ({each.patients} for {higher}, {each.controls} for {lower}; {p_value(each.p)}{test})"
        shown = "" if each.differs_only_within_sites else figures
        sentences.append(
            f"{confounds.contrast.words.differ} {each}{shown}, which could be mistaken for an effect in the brain."
        )
    return sentences


def _rescans(cohort: Cohort) -> list[str]:
    ids = set(cohort.ids)
    pairs = [" and ".join(pair) for pair in cohort.provenance.rescans or () if ids.issuperset(pair)]
    if not pairs:
        return []
    return [
        f"{len(pairs)} {'pair of scans is' if len(pairs) == 1 else 'pairs of scans are'} similar enough to come from "
        f"one person or from relatives, so they are not treated as independent: {first_few(pairs, 3)}."
    ]


def _span(values: pd.Series) -> str:
    return f"{values.min():g}" if values.nunique() == 1 else f"{values.min():g}-{values.max():g}"


def _sites(cohort: Cohort) -> pd.DataFrame:
    rows, strata = [], cohort.strata if cohort.labelled else np.empty(0)
    named = list(enumerate(cohort.classes))[::-1] if cohort.labelled else []
    for site, here in cohort.people.groupby(cohort.sites, sort=False):
        groups = {name: (strata[here.index] == at).sum() for at, name in named}
        motion = {"median FD": here["mean_fd"].median()} if "mean_fd" in here else {}
        lengths = {"TR": _span(here["tr"]), "frames": _span(here["frames"])} if cohort.has_series() else {}
        dead = {"any region without signal": (here["dead_regions"] > 0).sum()}
        rows.append({"site": site, "people": len(here), **groups, **lengths, **motion, **dead})
    return pd.DataFrame(rows)


def _with_problems(sites: pd.DataFrame, cohort: Cohort, faults: list[Fault], filters: pd.DataFrame) -> pd.DataFrame:
    mistimed, lone = set(filters["site"][filters["implied_tr"].notna()]), _sites_of_one_group(cohort)
    problems = [
        [
            *faults_at(cohort.sites == site, faults),
            *["TR may be wrong"] * (site in mistimed),
            *["only one group"] * (site in lone),
        ]
        for site in sites["site"]
    ]
    return sites.assign(problems=["; ".join(own) for own in problems])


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
    scans = cohort.scans() if cohort.has_series() else []
    sites = cohort.sites
    rows, spectra = [], {}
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
        copies = cohort.provenance.left_out_for("duplicate")
        return [f"{each.participant_id} is left out as a {each.reason}: {each.detail}." for each in copies]
    ids = cohort.ids
    return [
        f"{ids[pair.first]} and {ids[pair.second]} are a duplicate scan ({pair.evidence(cohort)})."
        for pair in find_duplicates(cohort)
    ]


def _unmatched(cohort: Cohort) -> list[str]:
    causes: dict[Cause, str] = {"no scan": "rows of the table have no scan", "no row": "scans have no row in the table"}
    left_out = {
        text: [each.participant_id for each in cohort.provenance.left_out_for(cause)] for cause, text in causes.items()
    }
    return [f"{len(people)} {text}: {first_few(people)}." for text, people in left_out.items() if people]


def _commonly_dead(dead: pd.DataFrame) -> list[str]:
    regions = first_few(
        (f"{region_in_a_sentence(str(row.region))} ({row.atlas}; n = {row.people})" for row in dead.itertuples()), 3
    )
    return [f"The regions most often without signal are {regions}."] if regions else []


def _sites_of_one_group(cohort: Cohort) -> list[str]:
    groups = pd.DataFrame(cohort.target.groups(cohort.labels) if cohort.labelled else {})
    if groups.shape[1] < 2:
        return []
    present = groups.groupby(cohort.sites, sort=False).any().sum(axis=1)
    return list(present.index[present < 2])


def _one_sided_sites(cohort: Cohort) -> list[str]:
    sites = first_few(_sites_of_one_group(cohort))
    return (
        [
            f"Only one group was scanned at {sites}, so the effect of the scanner cannot be separated from that of the "
            "diagnosis there."
        ]
        if sites
        else []
    )
