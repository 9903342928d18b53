"""What `norms` found: the z-scores, whether they can be trusted, and whether the patients' are more extreme."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.connections import network_pairs, pair_names
from restdx.errors import first_few
from restdx.evaluation.comparison import against_confounds, concluded
from restdx.evaluation.differences import Design, NothingToTest, linear_models
from restdx.evaluation.finding import Conclusion
from restdx.normative.reference import Norms
from restdx.normative.scoring import Scored
from restdx.quality.confounds import confounds_of
from restdx.readers.tables.words import is_control
from restdx.statistics.design import residuals, with_constant
from restdx.targets import CANNOT_SAY, Finding, TwoClasses
from restdx.words import number, p_value, variable, variables

EXTREME, BY_CHANCE = 1.96, 0.05
CALIBRATED = 0.035, 0.07  # the controls' share of extreme z-scores
FEWEST_TO_TEST = 5
CONTROL, PATIENT = "control", "patient"
MEANINGS: Mapping[Finding, str] = {
    "supported": "patients have more extreme z-scores than controls, after adjustment for confounds",
    "confounded": "something other than the illness sets the patients apart, so their z-scores are no evidence of it",
    "not shown": "there is too little evidence that patients have more extreme z-scores than controls",
}


def groups_of(cohort: Cohort) -> Array:
    """For each person "control", "patient", or nothing where the table does not say."""
    if cohort.labelled and cohort.target.control_name:
        return np.where(cohort.target.controls(cohort.labels), CONTROL, PATIENT)
    listed = cohort.people.get("listed_diagnosis", pd.Series(None, cohort.people.index, object))
    if not any(is_control(str(name)) for name in listed.dropna().unique()):
        return np.full(len(cohort), "")
    return (
        listed.map(lambda name: CONTROL if is_control(name) else PATIENT, na_action="ignore").fillna("").to_numpy(str)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Deviations:
    """Each person against the norms. A z-score is extreme beyond ±1.96, which 5% of healthy people's are."""

    cohort: Cohort
    people: pd.DataFrame  # each one's group, site, number of z-scores, how many are extreme, and any "cannot say"
    networks: dict[str, pd.DataFrame]  # for each atlas, `participant_id` and a z-score for each pair of networks
    regions: dict[str, pd.DataFrame]  # the same for each region's mean connectivity
    description: str  # of the norms
    cautions: list[str]
    conclusion: Conclusion | None = None  # where there are patients and controls to compare
    pages: list[str] = field(default_factory=list)  # who has a page of their own
    norms: Norms | None = field(default=None, metadata={"stored": False})  # as fitted, or as adapted

    @cached_property
    def z_scores(self) -> Array:
        """All of them, (people, features)."""
        tables = (*self.networks.values(), *self.regions.values())
        return np.hstack([table.drop(columns="participant_id").to_numpy(float) for table in tables])

    def among(self, group: str) -> Array:
        """Who is in a group, and has z-scores."""
        return ((self.people["group"] == group) & (self.people["z_scores"] > 0)).to_numpy()

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The controls' z-scores, over them all and at each site."""
        controls, sites = self.among(CONTROL), self.people["site"].to_numpy()
        parts = {"all": controls} | {site: controls & (sites == site) for site in sorted(set(sites[controls]))}
        rows = [(name, int(who.sum()), *_moments(self.z_scores[who])) for name, who in parts.items() if who.any()]
        columns = ["site", "controls", "mean", "sd", "below", "above", "extreme"]
        return pd.DataFrame(rows[: 1 if len(rows) == 2 else None], columns=columns)

    @cached_property
    def leftovers(self) -> pd.DataFrame:
        """The share of the variance of the controls' z-scores that each covariate explains, and would by chance."""
        controls, rows = self.among(CONTROL), []
        z = np.nan_to_num(self.z_scores[controls])
        table = self.cohort.people.filter(["age", "sex", "mean_fd"]).assign(site=self.people["site"])[controls]
        for name, column in table.loc[:, table.nunique() > 1].items():
            terms = pd.get_dummies(column, drop_first=True) if name in ("sex", "site") else column.fillna(column.mean())
            design = with_constant(terms.to_numpy(float))
            explained = 1 - np.square(residuals(design, z)).sum() / np.square(z - z.mean(axis=0)).sum()
            rows.append((name, explained, (design.shape[1] - 1) / (len(z) - 1)))
        return pd.DataFrame(rows, columns=["covariate", "explained", "by_chance"])

    def overlap(self, table: pd.DataFrame) -> pd.DataFrame:
        """For each column of `networks` or `regions`, the share of each group in whom it is extreme."""
        z = table.drop(columns="participant_id")
        extreme = (z.abs() > EXTREME).astype(float).where(z.notna())
        return pd.DataFrame({f"{group}s": extreme[self.among(group)].mean() for group in (PATIENT, CONTROL)})

    @property
    def summary(self) -> list[str]:
        """The answers, in sentences."""
        few = self.people[self.people["reason"] == ""].head(FEWEST_TO_TEST if len(self.people) < FEWEST_TO_TEST else 0)
        sentences = [
            f"{row.participant_id}: {row.extreme} of {row.z_scores} z-scores are extreme; by chance, "
            f"{row.expected:.0f} would be."
            for row in few.itertuples()
        ]
        if len(self.calibration):
            everyone = self.calibration.iloc[0]
            verdict = "are" if CALIBRATED[0] <= everyone["extreme"] <= CALIBRATED[1] else "may not be"
            sentences.append(
                f"The z-scores {verdict} calibrated: {everyone['extreme']:.1%} of the controls' z-scores "
                f"lie beyond ±{EXTREME}, and {BY_CHANCE:.0%} should."
            )
        if self.among(PATIENT).sum() >= FEWEST_TO_TEST:
            shares = pd.concat(map(self.overlap, self.regions.values()))
            most = shares["patients"].max()
            of_controls = f" (in controls, {shares['controls'].max():.0%})" if len(self.calibration) else ""
            sentences.append(f"No region is extreme in more than {most:.0%} of the patients{of_controls}.")
        unscored = self.people["reason"][self.people["reason"] != ""].value_counts()
        if len(unscored):
            why = first_few((f"{reason} (n = {count})" for reason, count in unscored.items()), 3)
            sentences.append(
                f"There are no z-scores (“cannot say”) for {unscored.sum()} of the {len(self.people)} participants: "
                f"{why}."
            )
        return sentences

    def __str__(self) -> str:
        return "\n".join([*self.summary, *([str(self.conclusion)] if self.conclusion else []), *self.cautions])


def _moments(z: Array) -> tuple[float, ...]:
    z = z[~np.isnan(z)]
    below, above = float(np.mean(z < -EXTREME)), float(np.mean(z > EXTREME))
    return float(z.mean()), float(z.std()), below, above, below + above


def deviations_of(cohort: Cohort, scored: Scored, groups: Array) -> Deviations:
    """With the test of the patients, where there are some."""
    ids, networks, regions = cohort.people[["participant_id"]], {}, {}
    for name, atlas in scored.norms.atlases.items():
        pairs = pair_names(network_pairs(atlas))
        of_pairs, of_regions = np.hsplit(scored.z_scores[name].round(3), [len(pairs)])
        regions[name] = ids.join(pd.DataFrame(of_regions, columns=atlas.names))
        if pairs:
            networks[name] = ids.join(pd.DataFrame(of_pairs, columns=pairs))
    z = np.hstack(list(scored.z_scores.values())).round(3)
    known = np.sum(~np.isnan(z), axis=1)
    people = ids.assign(
        group=groups,
        site=scored.sites,
        answer=np.where(scored.reasons == "", "z-scores", CANNOT_SAY),
        z_scores=known,
        extreme=np.sum(np.abs(z) > EXTREME, axis=1),
        expected=(BY_CHANCE * known).round(1),
        reason=scored.reasons,
    )
    cohort = replace(cohort, stores={name: cohort.stores[name] for name in scored.norms.atlases})
    result = Deviations(
        cohort, people, networks, regions, _described(scored), _cautions(cohort, scored), norms=scored.norms
    )
    return replace(result, conclusion=_patients_against_controls(result))


def _described(scored: Scored) -> str:
    norms = scored.norms
    sites = {site: count for site, count in norms.curves.sites.items() if site not in scored.new_sites}
    by = norms.curves.covariates.names + (["site"] if len(sites) > 1 else [])
    text = (
        f"The norms come from {sum(sites.values())} {'simulated ' if norms.simulated else ''}controls in "
        f"{norms.cohort}{f', aged {number(norms.ages[0])} to {number(norms.ages[1])} years' if norms.ages else ''}"
        f"{f', and are adjusted for {variables(by)}' if by else ''}."
    )
    adapted = [f"{site} ({norms.curves.sites[site]} controls)" for site in scored.new_sites]
    return f"{text} They were adapted to {first_few(adapted, 20)}." if adapted else text


def _cautions(cohort: Cohort, scored: Scored) -> list[str]:
    covariates, people = scored.norms.curves.covariates, cohort.people[scored.reasons == ""]
    cautions = []
    if absent := [name for name in ("age", "sex", "mean_fd") if name not in covariates.names]:
        cautions.append(
            f"The norms are not adjusted for {variables(absent)}: most controls have no value, or all have the same."
        )
    for name, levels in covariates.levels.items():
        column = people.reindex(columns=[name])[name]
        if lacking := int((~column.isin(levels) if levels else column.isna()).sum()):
            cautions.append(
                f"For {lacking} people {variable(name)} is missing or unlike any control's, so the controls' mean "
                "was used."
            )
    for name, atlas in scored.norms.atlases.items():
        if not atlas.networks:
            cautions.append(
                f"{name} has no networks, so only its regions have z-scores. To add them, give --regions a table with "
                "a column named network."
            )
    return cautions


def _patients_against_controls(result: Deviations) -> Conclusion | None:
    patients, controls = result.among(PATIENT), result.among(CONTROL)
    if min(patients.sum(), controls.sum()) < FEWEST_TO_TEST:
        return None
    who, cohort = patients | controls, result.cohort
    table = cohort.people.drop(columns="listed_diagnosis", errors="ignore").assign(diagnosis=result.people["group"])
    (confounds,) = confounds_of(replace(cohort, people=table, target=TwoClasses((CONTROL, PATIENT)))[who])
    shares = (result.people["extreme"] / result.people["z_scores"]).to_numpy()
    figures = (
        f"{shares[patients].mean():.1%} of a patient's z-scores are extreme, and {shares[controls].mean():.1%} of a "
        "control's"
    )
    try:
        design = Design.of(confounds)
    except NothingToTest as error:
        return concluded("confounded", MEANINGS, [str(error), f"On average, {figures}."])
    # A few people have very many, so it is their ranks that are compared.
    test = linear_models(design, design.rows(stats.rankdata(shares[who])[:, None]), 0)[0].iloc[0]
    p = float(np.nan_to_num(test["p"], nan=1))
    reason = f"On average, {figures} (two-sided {p_value(p)})."
    finding, reasons = against_confounds(p if test["t"] > 0 else 1.0, [reason], confounds, design)
    return concluded(finding, MEANINGS, reasons, confounds.unchecked)
