"""The report of `norms`, and one person's page."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from restdx._version import __version__
from restdx.atlases.names import region_in_words
from restdx.execution.folder import REPORT
from restdx.files import file_name, write_atomically, write_csv
from restdx.normative.deviations import CONTROL, EXTREME, PATIENT, Deviations
from restdx.normative.scoring import FOLDS
from restdx.progress import tracked
from restdx.report import brains
from restdx.report.answers import limits_of_the_sample
from restdx.report.exhibits import SIMULATED, Exhibits
from restdx.report.figures import GUIDE, chart
from restdx.report.methods import about_people, in_paragraphs
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.report.references import cited_in
from restdx.report.tables import network_in_words

SHOWN = 10
PEOPLE = "people"
FEWEST_FOR_A_RANGE = 20
NO_DIAGNOSIS = "An extreme z-score is not a diagnosis. Head motion or drowsiness in the scanner can also cause one."


def write_norms(result: Deviations, out: Path) -> None:
    """Write the page, the z-scores, and the pages of those who have one."""
    cohort, methods = result.cohort, _methods(result)
    exhibits = Exhibits.under(out, cohort.provenance.simulated)
    write_csv(out / f"{PEOPLE}.csv", result.people)
    for kind, tables in {"deviations": result.networks, "region_deviations": result.regions}.items():
        for atlas, table in tables.items():
            write_csv(out / f"{file_name(atlas)}_{kind}.csv", table)
    has_controls, has_patients = result.among(CONTROL).any(), result.among(PATIENT).any()
    calibration = result.calibration.rename(
        columns={"below": f"under -{EXTREME}", "above": f"over {EXTREME}", "sd": "SD"}
    )
    unscored = result.people[result.people["reason"] != ""].filter(["participant_id", "site", "reason"])
    page = render(
        "norms.html",
        cohort=cohort,
        result=result,
        limits=[NO_DIAGNOSIS, *limits_of_the_sample(cohort)] if result.conclusion else [NO_DIAGNOSIS],
        calibration=exhibits.table(
            "calibration",
            "The controls' z-scores.",
            calibration,
            _in_percent(calibration, list(calibration.columns[4:])),
        ),
        leftovers=exhibits.table(
            "leftovers",
            "The share of the variance of the controls' z-scores that each covariate explains.",
            result.leftovers,
            _in_percent(result.leftovers, ["explained", "by_chance"]),
        ),
        histogram=exhibits.figure("calibration", _against_the_normal, result) if has_controls else None,
        extremes=exhibits.figure("extremes", _extremes, result) if has_patients else None,
        overlaps=[_overlap(result, atlas, exhibits) for atlas in result.regions] if has_patients else [],
        links={person: f"{PEOPLE}/{file_name(person)}.html" for person in result.pages},
        cannot_say=exhibits.table("cannot_say", "The people who got no z-scores.", unscored),
        people=who_took_part(cohort, exhibits),
        methods=methods,
        references=cited_in(methods),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page, methods))
    for person in tracked(result.pages, "Writing people's pages", len(result.pages)):
        write_atomically(out / PEOPLE / f"{file_name(person)}.html", person_page(result, person))


def _named(result: Deviations, atlas: str, values: pd.DataFrame) -> pd.DataFrame:
    """With a first column of the regions and pairs of networks, in words."""
    regions = set(result.cohort.atlas(atlas).names)
    names = [
        region_in_words(name) if name in regions else f"Networks: {' – '.join(map(network_in_words, name.split('-')))}"
        for name in values.index
    ]
    return values.set_axis(pd.Index(names, name="region or pair of networks")).reset_index()


def _in_percent(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return table.assign(**{name: table[name].map("{:.1%}".format, na_action="ignore") for name in columns})


def _overlap(result: Deviations, atlas: str, exhibits: Exhibits) -> dict[str, Any]:
    tables = [each[atlas] for each in (result.networks, result.regions) if atlas in each]
    top = pd.concat(map(result.overlap, tables)).nlargest(SHOWN, "patients").dropna(axis=1, how="all")
    top = _named(result, atlas, top)
    caption = f"Where most patients are extreme in {atlas}, with the share of each group."
    return {
        "atlas": atlas,
        "top": exhibits.table(f"{atlas}_overlap", caption, top, _in_percent(top, list(top.columns[1:]))),
    }


def _against_the_normal(result: Deviations) -> Figure:
    figure, axes = chart(2.6)
    z, bins = result.z_scores[result.among(CONTROL)], np.linspace(-5, 5, 51)
    axes.stairs(
        np.histogram(z[~np.isnan(z)].clip(-5, 5), bins, density=True)[0], bins, fill=True, alpha=0.5, label="controls"
    )
    axes.plot(bins, stats.norm.pdf(bins), label="normal", **GUIDE)
    axes.set(xlabel="z-score", ylabel="Density")
    axes.legend(loc="upper left", handlelength=1)
    return figure


def _extremes(result: Deviations) -> Figure:
    figure, axes = chart(2.6)
    shares = 100 * result.people["extreme"] / result.people["z_scores"]
    for group in (group for group in (CONTROL, PATIENT) if result.among(group).any()):
        axes.ecdf(shares[result.among(group)], complementary=True, label=f"{group}s")
    axes.set(xlabel="Extreme z-scores of a person (%)", ylabel="Share of people with more")
    axes.legend()
    return figure


def person_page(result: Deviations, person: str) -> str:
    """One person's z-scores, beside how many extreme ones healthy people have."""
    at, exhibits = (
        result.cohort.ids.index(person),
        Exhibits(label=SIMULATED if result.cohort.provenance.simulated else ""),
    )
    own, others = result.people.iloc[at], result.people[result.among(CONTROL)].drop(index=at, errors="ignore")
    sections = []
    for name, atlas in result.cohort.atlases.items() if not own["reason"] else ():
        z = pd.concat(
            [each[name].iloc[at, 1:].astype(float) for each in (result.networks, result.regions) if name in each]
        )
        extreme = z[z.abs() > EXTREME].sort_values(key=abs, ascending=False)
        of_regions = result.regions[name].iloc[at, 1:].to_numpy(float)
        table = _named(result, name, extreme.head(SHOWN).map("{:+.1f}".format).to_frame("z-score"))
        brain = (
            exhibits.figure(name, brains.deviations_on_brain, atlas, of_regions, EXTREME)
            if atlas.has_coordinates
            else None
        )
        sections.append(
            {
                "atlas": name,
                "extreme": len(extreme),
                "of": z.count(),
                "table": table,
                "brain": brain,
                "is_global": np.mean(np.abs(of_regions) > EXTREME) > 0.5,
            }
        )
    shares = others["extreme"] / others["z_scores"]
    as_many = (shares >= own["extreme"] / own["z_scores"]).sum() if own["z_scores"] else 0
    page = render(
        "deviations.html",
        cohort=result.cohort,
        result=result,
        person=own,
        controls=len(others) if len(others) >= FEWEST_FOR_A_RANGE else 0,
        as_many=as_many,
        sections=sections,
    )
    return exhibits.drawn_in(page)


def _methods(result: Deviations) -> str:
    sentences = [
        *about_people(result.cohort),
        f"With restdx {__version__}, each region's mean Fisher z, and the mean between each pair of networks, had a "
        "normative model (Marquand et al. 2016): a linear regression among controls, with an offset and a shrunken "
        "variance for each site, and a variance that follows the covariates.",
        result.description,
        "Each residual was divided by its predictive standard error, and converted to a z-score. The z-scores of "
        f"controls who contributed to the norms came from {FOLDS}-fold cross-validation.",
    ]
    if result.conclusion:
        sentences.append(
            "The rank of each person's share of extreme z-scores was regressed on diagnosis and the confounds, with p "
            "from a wild bootstrap (Guillaume et al. 2014)."
        )
    return in_paragraphs(sentences)
