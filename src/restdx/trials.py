"""A simulated trial of a drug against placebo, with two planted effects."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.atlases import atlas_names
from restdx.cohort import Cohort
from restdx.cohort.outcomes import SCANNED_AT, at_visit
from restdx.folders import new_folder
from restdx.simulator import Scanner, recruited, require_simulable, write_series, write_tables
from restdx.targets import TwoClasses

ARMS, VISITS = ("placebo", "drug"), ("pre", "post", "week12")
DRUG, MARKER = 1, 2  # the labels whose regions carry each effect


def simulate_trial(
    people: int = 120,
    *,
    sites: int = 3,
    effect: float = 1.0,
    seed: int = 0,
    atlases: Sequence[str] | str = ("aal116", "ho112", "cc200"),
) -> tuple[Cohort, Cohort]:
    """A simulated trial: patients on a drug or placebo, scanned at `pre` and `post`, and rated again at `week12`.

    The drug adds a source to medial frontal cortex and striatum at `post`. A second source, in the occipital lobe, is
    there from the start and is stronger in those who will improve. Later scores also regress to the mean.

    Args:
        people: How many; half get the drug.
        sites: How many sites share them.
        effect: The amplitude of both sources. At 0 the scans show nothing of the drug or the outcome.
        seed: The same seed and options give the same trial.
        atlases: The built-in atlases to make series in.

    Returns:
        The people at `pre`, and at `post`. The arms are their classes, and the scores are in `hamd_at_pre` and so on.

    Example:
        >>> before, after = restdx.simulate_trial(30, sites=1, effect=2, atlases=["aal116"])
        >>> restdx.compare(before, after=after, permutations=199, progress=False).finding
        'supported'
    """
    require_simulable(people, sites, effect, 0, seed)
    rng = np.random.default_rng(seed)
    site, arm, table = recruited(rng, people, sites, len(ARMS), 0)
    marker, severity = rng.uniform(0, 1, people), rng.normal(24, 3, people)
    improvement = np.outer((0, 0.6, 1), 4 + 12 * marker + 3 * arm)
    scores = (severity - improvement + rng.normal(0, 2.5, improvement.shape)).clip(0).round()
    table = table.assign(**{at_visit("hamd", visit): own for visit, own in zip(VISITS, scores, strict=True)})
    scanner = Scanner(rng, atlas_names(atlases), sites)
    gains, cohorts = [scanner.person(number) for number in site], []
    for later, visit in enumerate(VISITS[:2]):
        scans = [
            scanner.scan(site[at], gains[at], {DRUG: effect * later * arm[at], MARKER: effect * marker[at]})
            for at in range(people)
        ]
        own = table.assign(hamd=scores[later], mean_fd=(table["mean_fd"] * rng.lognormal(0, 0.2, people)).round(3))
        cohort = scanner.cohort(scans, site, arm, own.assign(**{SCANNED_AT: visit}), ARMS)
        cohorts.append(replace(cohort, target=TwoClasses(ARMS)).noting(name="simulated trial"))
    return cohorts[0], cohorts[1]


def write_trial(before: Cohort, after: Cohort, folder: Path) -> Path:
    """Write it with a row for each person and visit. Returns the table's path."""
    with new_folder(folder) as staging:
        rows = [
            write_series(cohort, staging, f"_{visit}") for cohort, visit in zip((before, after), VISITS, strict=False)
        ]
        last = before.people[["participant_id"]].assign(
            hamd=before.people[at_visit("hamd", VISITS[2])], **{SCANNED_AT: VISITS[2]}
        )
        table = pd.concat([*rows, last]).sort_values("participant_id", kind="stable")
        table = table.drop(columns=[*(at_visit("hamd", visit) for visit in VISITS), "frames", "dead_regions"])
        write_tables(
            staging,
            table.rename(columns={SCANNED_AT: "session", "diagnosis": "group"}),
            before,
            "effect",
            ("drug", "outcome"),
        )
    return folder / "cohort.tsv"
