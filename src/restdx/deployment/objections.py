"""Why a model cannot say of one person, and what only weakens its answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort import Cohort
from restdx.deployment.applicability import Applicability
from restdx.deployment.records import TrainingPeople
from restdx.features.scan import Scan
from restdx.quality.poor_scans import HIGH_MOTION
from restdx.quality.same_scan import lengths_differ, rise_and_fall_together
from restdx.readers.one_person import LAYOUT as ONE_PERSON
from restdx.words import listed, number

# In standard deviations from the training mean.
UNUSUAL_COVARIATE, FAR_COVARIATE, FAR_MEASURE = 4, 5, 5.0
MOST_FAR_MEASURES = 0.25  # a share
LONGEST_USUAL_TR, SHORTEST_USUAL_TR, FAR_TR = 3.5, 0.35, 1.5  # seconds, and a multiple of training's


@dataclass
class Objections:
    """Those to one person. Each method looks at one thing, and adds what it finds."""

    person: Cohort
    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def to_scans(self, usual: Mapping[str, Applicability], fewest_frames: int, tr_range: tuple[float, float]) -> None:
        """Against the training people's, in each of the model's atlases."""
        found = {name: each.objections(self.person.recordings(name)[0]) for name, each in usual.items()}
        self.refusals += _once_each({name: refusals for name, (refusals, _) in found.items()})
        self.warnings += _once_each({name: warnings for name, (_, warnings) in found.items()})
        scans = [scan for name in usual for scan in self.person.recordings(name) if isinstance(scan, Scan)]
        if not scans:
            return
        if not self.refusals and (frames := min(map(len, scans))) < fewest_frames:
            self.refusals.append(f"the scan has {frames} usable frames, and the model needs {fewest_frames}")
        if not 0.95 * tr_range[0] <= scans[0].tr <= 1.05 * tr_range[1]:
            trained = " to ".join(dict.fromkeys(f"{seconds:g}" for seconds in tr_range))
            outside = f"a TR of {scans[0].tr:g} s is outside training's {trained} s"
            if min(SHORTEST_USUAL_TR, tr_range[0] / FAR_TR) < scans[0].tr < max(LONGEST_USUAL_TR, tr_range[1] * FAR_TR):
                self.warnings.append(outside)
            else:
                self.refusals.insert(0, f"{outside}; check the TR")

    def to_derived_atlases(self, trained_in: Mapping[str, Atlas]) -> None:
        """A derived atlas is smoother than a recorded one, which shifts the score."""
        for name, atlas in trained_in.items():
            if (own := self.person.atlas(name)).derived_from != atlas.derived_from:
                self.warnings.append(
                    f"the scan is in {own.title}, and the training people's were in {atlas.title}, so the score may be "
                    "shifted"
                )

    def to_mixed_scans(self, atlases: Sequence[str], usually_match: bool) -> None:
        """Each atlas's series must be of the same scan."""
        scans = [self.person.scans(name)[0] for name in atlases if self.person.has_series(name)]
        if lengths_differ(scans):
            frames = ", ".join(f"{len(scan)} frames in {name}" for scan, name in zip(scans, atlases, strict=False))
            self.refusals.append(f"the series differ in length ({frames}), so they are not of one scan")
        elif usually_match and not self.refusals and not rise_and_fall_together(scans):
            self.refusals.append("the atlases' series do not rise and fall together, so they are not of one scan")

    def to_covariates(self, levels: Mapping[str, list[str]], training: TrainingPeople) -> None:
        """`levels` has the known texts of each that the model reads."""
        if not levels:
            return
        row = self.person.blind(levels).people.iloc[0]
        self.warnings += [
            f"{name} is missing or was not seen in training, so the model does without it"
            for name, known in levels.items()
            if pd.isna(row[name]) or (known and str(row[name]) not in known)
        ]
        for name, (mean, spread) in training.covariates.items():
            value, far = pd.to_numeric(row[name], errors="coerce"), (FAR_COVARIATE - 1) * spread
            lowest, highest = training.ranges.get(name, (mean - far, mean + far))
            said = f"{name} is {row[name]}, far from the training people's {number(mean)} (SD {number(spread, 2)})"
            if value < lowest - spread or value > highest + spread:
                self.refusals.append(f"{said}; check the {name}")
            elif abs(value - mean) > UNUSUAL_COVARIATE * spread:
                self.warnings.append(said)

    def to_the_reading(self) -> None:
        """What the readers noted of one person's files, and head motion."""
        people, provenance = self.person.people, self.person.provenance
        if provenance.layout == ONE_PERSON:
            self.warnings += [note[0].lower() + note[1:].removesuffix(".") for note in provenance.notes]
        if "mean_fd" in people and (motion := people["mean_fd"].iloc[0]) >= HIGH_MOTION:
            self.warnings.append(
                f"the head moved {motion:.2f} mm a frame on average, and from {HIGH_MOTION} mm that distorts a scan"
            )

    def to_measures(self, z_scores: Array, has_scans: bool) -> None:
        """From each measure's z-score among the training people."""
        missing, far = int(np.isnan(z_scores).sum()), int(np.sum(np.abs(z_scores) > FAR_MEASURE))
        if missing:
            nothing_left = missing == z_scores.size and not has_scans
            text = f"{missing} of the {z_scores.size} measures are missing"
            (self.refusals if nothing_left else self.warnings).append(text)
        if far:
            too_many = far > MOST_FAR_MEASURES * (z_scores.size - missing)
            text = f"{far} of the {z_scores.size} measures are far from the training people's; check their units"
            (self.refusals if too_many else self.warnings).append(text)


def _once_each(by_atlas: Mapping[str, list[str]]) -> list[str]:
    """One text for each kind of fault, with the first atlas's figures. It names the atlases where they differ."""
    kinds: dict[str, dict[str, str]] = {}
    for atlas, texts in by_atlas.items():
        for text in texts:
            kinds.setdefault(re.sub(r"-?[\d.]+", "", text), {})[atlas] = text
    said = []
    for having in kinds.values():
        (first, text), *others = having.items()
        if len(having) < len(by_atlas) or len(set(having.values())) > 1:
            text = f"in {first}, {text}" + (f" (likewise in {listed(atlas for atlas, _ in others)})" if others else "")
        said.append(text)
    return said
