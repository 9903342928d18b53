"""The scans that are worst in each way, by name."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort.cohort import Cohort
from restdx.errors import first_few
from restdx.quality.acquisition import DRIFT, UNLIKENESS
from restdx.quality.same_scan import of_other_scans
from restdx.words import counted

HIGH_MOTION = 0.2
SHORT_SCAN = 180
SLIGHT_CENSORING, MANY_DEAD = 0.2, 0.05  # shares of the frames, and of the regions
NAMED, UNLIKE_NAMED = 5, 20


class Fault(NamedTuple):
    """One way in which a scan can be poor."""

    text: str  # completes "3 of 40 people"
    shown: pd.Series  # each person's value, in words
    badness: pd.Series  # over 0 for those who have the fault, and about 1 where it is serious
    named: int = NAMED  # how many of them a finding names
    label: str = ""  # what it is called in a site's row
    slight: float = 0.0  # up to this badness, it is no reason to leave a scan out


def faults_of(cohort: Cohort, facts: pd.DataFrame) -> list[Fault]:
    """Those that anyone has."""
    faults = []
    if UNLIKENESS in facts:
        text = (
            "have connectivity that does not fit the rest of the cohort's, as noise or another order of regions gives"
        )
        unlike = facts[UNLIKENESS].where(facts[UNLIKENESS] > 0.6, 0)
        faults.append(
            Fault(
                text, unlike.map(lambda _: "atypical connectivity"), 3 * unlike, UNLIKE_NAMED, "atypical connectivity"
            )
        )
    if sum(map(cohort.has_series, cohort.atlases)) > 1:
        apart = pd.Series(of_other_scans(cohort), dtype=float)
        apart = apart.where(facts[DRIFT] == "no", 0)  # Drift matches as well backwards, and is a fault of its own.
        text = "have series in different atlases that do not come from one scan; check whose files they are"
        faults.append(Fault(text, apart.map(lambda _: "different scans"), 3 * apart, UNLIKE_NAMED, "mismatched files"))
    if "mean_fd" in cohort.people:
        motion = cohort.people["mean_fd"].where(cohort.people["mean_fd"] >= HIGH_MOTION, 0)
        faults.append(
            Fault(
                f"have a mean framewise displacement (FD) of {HIGH_MOTION} mm or more",
                motion.map("mean FD {:.2f} mm".format),
                2 * motion,
                label="head motion",
            )
        )
    if "frames" in facts:
        seconds, censored = facts["frames"] * facts["TR"], facts["censored frames"]
        short = (SHORT_SCAN / seconds - 1).clip(0)
        faults.append(
            Fault(
                f"have under {SHORT_SCAN} s of usable signal",
                seconds.map("only {:.0f} s".format),
                short,
                label="short scans",
            )
        )
        faults.append(
            Fault(
                "have censored frames",
                censored.map("{} frames censored".format),
                censored / facts["frames"],
                label="censored frames",
                slight=SLIGHT_CENSORING,
            )
        )
        drifting = (facts[DRIFT] == "yes").astype(float)
        text = "have series with strong drift, which makes all regions correlate; detrend or filter them"
        faults.append(Fault(text, drifting.map(lambda _: "drift"), drifting, label="drift"))
    dead, regions = facts["dead regions"], sum(map(len, cohort.atlases.values()))
    faults.append(
        Fault(
            "have regions without signal",
            dead.map(lambda count: f"{counted(int(count), 'region')} without signal"),
            dead / regions / MANY_DEAD,
            label="regions without signal",
            slight=max(0.5, 1 / regions / MANY_DEAD),
        )
    )
    return [fault for fault in faults if (fault.badness > 0).any()]


def describe_fault(fault: Fault, ids: list[str]) -> str:
    """A finding that names the worst, worst first."""
    having = fault.badness[fault.badness > 0].sort_values(ascending=False, kind="stable").index
    worst = first_few((f"{ids[at]} ({fault.shown[at]})" for at in having), fault.named)
    text = fault.text.replace("have", "has", 1) if len(having) == 1 else fault.text
    return f"{len(having)} of {len(ids)} people {text}: {worst}."


def worst_scans(faults: list[Fault], ids: list[str]) -> pd.DataFrame:
    """Everyone who has a fault that is more than slight, worst first."""
    serious = [fault.badness.where(fault.badness > fault.slight, 0).to_numpy() for fault in faults]
    total = np.sum([np.zeros(len(ids)), *serious], axis=0)
    rows = [
        (ids[at], ", ".join(fault.shown[at] for fault, own in zip(faults, serious, strict=True) if own[at]))
        for at in np.argsort(-total, kind="stable")[: np.count_nonzero(total)]
    ]
    return pd.DataFrame(rows, columns=["participant_id", "faults"])


def faults_at(here: Array, faults: list[Fault]) -> list[str]:
    """Those that half of a site's people have, and at least three."""
    counts = {fault.label: int((fault.badness[here] > fault.slight).sum()) for fault in faults}
    return [f"{label} in {count} of {here.sum()}" for label, count in counts.items() if count >= max(3, here.sum() / 2)]
