"""Simulated cohorts with a planted effect of known place and size.

Patients alone have one extra source, shared by sixteen regions (connectivity), confined to 0.06-0.09 Hz
(spectrum), and waxing and waning over about two minutes (dynamics). `effect` is its typical amplitude, relative
to a region's own signal.
"""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from restdx.arrays import Array
from restdx.atlases import Atlas, atlas_names, known_atlas
from restdx.cohort import Cohort
from restdx.errors import InputError
from restdx.files import file_name, write_atomically
from restdx.folders import new_folder
from restdx.readers.tables.words import is_control
from restdx.targets.several_classes import MOST_CLASSES

# Medial frontal cortex and striatum. Neighbours, because HWSTCL's distance prior mutes far connections.
PLANTED = tuple(
    f"{region}_{side}"
    for region in (
        "Frontal_Sup_Medial",
        "Frontal_Med_Orb",
        "Frontal_Sup_Orb",
        "Cingulum_Ant",
        "Rectus",
        "Olfactory",
        "Caudate",
        "Putamen",
    )
    for side in "LR"
)
SITE_SCANS = ((2.0, 200), (2.0, 232), (2.5, 168), (2.0, 200), (1.5, 240))  # TR, frames
SOURCES = 24
MOST_PEOPLE = 100_000


def planted_regions(atlas: Atlas, label: int = 1) -> Array:
    """The columns that carry the effect: in any atlas, those nearest sixteen AAL regions.

    Each further diagnosis has another sixteen, which are neighbours in AAL's order. They start in the occipital lobe.
    """
    aal = known_atlas("aal116")
    regions = [aal.names.index(name) for name in PLANTED]
    if label > 1:
        others = [at for at in range(len(aal)) if at not in regions]
        regions = list(
            np.roll(others, -others.index(aal.names.index("Calcarine_L")) - 10 * (label - 2))[: len(PLANTED)]
        )
    places = aal.coordinates[regions]
    return np.asarray(linear_sum_assignment(cdist(places, atlas.coordinates))[1])


def simulate(
    people: int = 120,
    *,
    sites: int = 3,
    effect: float = 1.0,
    seed: int = 0,
    atlases: Sequence[str] | str = ("aal116", "ho112", "cc200"),
    site_bias: float = 0.0,
    motion_bias: float = 0.0,
    classes: Sequence[str] | str | int | None = None,
) -> Cohort:
    """A simulated cohort of patients and controls, with a planted effect of known place and size.

    Patients alone have one extra source, shared by sixteen regions of the medial frontal cortex and striatum.
    Age, sex, education and, without `motion_bias`, motion are drawn without regard to the diagnosis.

    Args:
        people: How many, from 2 to 100,000. About half are patients, unless `site_bias` tips the balance.
        sites: How many sites share the people evenly. Sites differ in connectivity, and some in TR (1.5 to 2.5 s) and
            length (168 to 240 frames).
        effect: The extra source's typical amplitude, relative to a region's own signal. 0 gives a null cohort, in which
            the diagnosis leaves no trace in the scans.
        seed: A whole number, 0 or more. The same seed and options give the same cohort.
        atlases: The built-in atlases to make series in, as a list or as "aal116,cc200". A person's series in all of
            them come from the same sources.
        site_bias: How closely diagnosis is tied to site, from 0 to 1. At 0 each site is half patients; at 1 the sites
            hold only patients and only controls in turn. With `effect=0`, it shows whether a model learns site.
        motion_bias: How much more the patients move: 0.3 is 30% more. It shows in the table, and not in the scans.
        classes: For several diagnoses, their number or their names, as a list or as "HC,MDD,BD". The controls are
            those with a usual word for that, or else the first. Each other class has its effect in other regions, and
            `site_bias` ties each class to sites of its own.

    Returns:
        A cohort with diagnoses, marked as simulated.

    Example:
        >>> restdx.simulate(60, atlases=["aal116"], classes="HC,MDD,BD").describe()
        'simulated cohort: 60 simulated people (21 BD, 18 MDD, 21 HC) at 3 sites, in the atlas aal116.'
    """
    require_simulable(people, sites, effect, site_bias, seed)
    atlases, names = atlas_names(atlases), _class_names(classes)
    rng = np.random.default_rng(seed)
    site, labels, table = recruited(rng, people, sites, len(names) if names else 2, site_bias, motion_bias)
    scanner = Scanner(rng, atlases, sites)
    scans = [
        scanner.scan(site[at], scanner.person(site[at]), {labels[at]: effect * (labels[at] > 0)})
        for at in range(people)
    ]
    return scanner.cohort(scans, site, labels, table, names)


class Scanner:
    """Makes scans, in every atlas from the same sources."""

    def __init__(self, rng: np.random.Generator, atlases: Sequence[str], sites: int) -> None:
        centres = rng.uniform((0, -90, -30), (60, 60, 65), (SOURCES, 3))
        self.rng, self.maps = rng, {name: _source_maps(known_atlas(name), centres) for name in atlases}
        self.site_gains = rng.lognormal(0, 0.25, (sites, SOURCES + 1))
        self._planted = cache(lambda name, label: planted_regions(known_atlas(name), label))

    def person(self, site: int) -> Array:
        """The strength of each of a new person's sources."""
        return np.asarray(self.site_gains[site] * self.rng.lognormal(0, 0.2, SOURCES + 1))

    def scan(self, site: int, gains: Array, effects: Mapping[int, float]) -> dict[str, Array]:
        """Each atlas's series. `effects` has the amplitude of the extra source in each label's regions."""
        rng, (tr, length) = self.rng, SITE_SCANS[site % len(SITE_SCANS)]
        sources, extras, series = _band_noise(rng, length, SOURCES + 1, tr, 0.01, 0.1) * gains, {}, {}
        for label, amplitude in effects.items():
            swell = 1 + 0.6 * np.sin(2 * np.pi * (np.arange(length)[:, None] * tr / 120 + rng.random()))
            extras[label] = amplitude * rng.uniform(0.6, 1.4) * swell * _band_noise(rng, length, 1, tr, 0.06, 0.09)
        for name, weights in self.maps.items():
            signal = sources @ weights + 0.8 * _band_noise(rng, length, weights.shape[1], tr, 0.01, 0.1)
            for label, extra in extras.items():
                signal[:, self._planted(name, label)] += extra
            series[name] = signal.astype(np.float32)
        return series

    def cohort(
        self,
        scans: Sequence[Mapping[str, Array]],
        site: Array,
        labels: Array,
        people: pd.DataFrame,
        classes: Sequence[str] | None,
    ) -> Cohort:
        """People with those scans, marked as simulated."""
        series = {name: [scan[name] for scan in scans] for name in self.maps}
        trs = np.array(SITE_SCANS)[site % len(SITE_SCANS), 0]
        cohort = Cohort.from_arrays(series, labels, classes=classes, tr=trs, people=people)
        return cohort.noting(name="simulated cohort", simulated=True)


def require_simulable(people: int, sites: int, effect: float, site_bias: float, seed: int) -> None:
    """Refuse options out of range."""
    if not (2 <= people <= MOST_PEOPLE and 1 <= sites <= people and effect >= 0 and 0 <= site_bias <= 1 and seed >= 0):
        raise InputError(
            f"Simulate 2 to {MOST_PEOPLE:,} people, at one site or more but no more sites than people, with an "
            "effect and a seed of 0 or more and a site bias between 0 and 1."
        )


def recruited(
    rng: np.random.Generator, people: int, sites: int, classes: int, site_bias: float, motion_bias: float = 0.0
) -> tuple[Array, Array, pd.DataFrame]:
    """Each person's site and label, and their table."""
    site = np.arange(people) * sites // people
    labels = np.zeros(people, int)
    for number in range(sites):
        here = rng.permutation(np.flatnonzero(site == number))
        labels[here] = _labels_at_a_site(len(here), classes, number, site_bias)
    table = pd.DataFrame({
        "participant_id": [f"sim-{number + 1:04d}" for number in range(people)],
        "site": [f"site{number + 1}" for number in site],
        "age": rng.uniform(18, 65, people).round(),
        "sex": rng.choice(["F", "M"], people),
        "education": rng.normal(13, 3, people).clip(5, 22).round(),
        "mean_fd": (rng.lognormal(-2.4, 0.4, people) * (1 + max(motion_bias, 0) * (labels > 0))).round(3),
    })  # fmt: skip
    return site, labels, table


def _class_names(classes: Sequence[str] | str | int | None) -> list[str] | None:
    """With the controls first."""
    if classes is None:
        return None
    if str(classes).isdecimal():
        count = int(str(classes))
        if not 2 <= count <= MOST_CLASSES:
            raise InputError(f"Simulate 2 to {MOST_CLASSES} classes, not {count}.")
        return ["control", *(f"disorder{number}" for number in range(1, count))]
    names = classes if isinstance(classes, list | tuple) else str(classes).split(",")
    return sorted((name.strip() for name in names), key=lambda name: not is_control(name))


def _labels_at_a_site(people: int, classes: int, site: int, bias: float) -> Array:
    """Equal shares, but for the bias, which favours each class in turn from one site to the next."""
    shares = np.full(classes, (1 - bias) / classes)
    shares[site % classes] += bias
    ends = np.round(people * np.cumsum(shares), 9).round().astype(int)
    return np.asarray(np.repeat(np.arange(classes)[::-1], np.diff(ends, prepend=0)))


def _source_maps(atlas: Atlas, centres: Array) -> Array:
    """How strongly each mirror-symmetric source, and one global source, shows in each region."""
    mirrored = atlas.coordinates.copy()
    mirrored[:, 0] = np.abs(mirrored[:, 0])
    local = np.exp(-cdist(centres, mirrored, "sqeuclidean") / (2 * 20.0**2))
    return np.vstack([0.55 * local / np.linalg.norm(local, axis=0), np.full(len(atlas), 0.25)])


def _band_noise(rng: np.random.Generator, frames: int, count: int, tr: float, low: float, high: float) -> Array:
    """Noise of unit variance inside a band, falling with frequency as BOLD does."""
    hertz = np.fft.rfftfreq(frames, tr)
    amplitude = ((hertz >= low) & (hertz <= high)) / np.sqrt(hertz + 0.01)
    white = rng.standard_normal((len(hertz), count, 2)).view(complex)[..., 0]
    return np.asarray(
        np.fft.irfft(white * amplitude[:, None], frames, axis=0) * frames / (2 * np.linalg.norm(amplitude))
    )


def write_cohort(cohort: Cohort, folder: Path) -> Path:
    """Write a simulated cohort as `.1D` files, a cohort table and a list of the planted regions.

    Returns the cohort table's path.
    """
    with new_folder(folder) as staging:
        write_tables(staging, write_series(cohort, staging), cohort, "diagnosis", cohort.classes[1:])
    return folder / "cohort.tsv"


def write_series(cohort: Cohort, folder: Path, suffix: str = "") -> pd.DataFrame:
    """Returns the table of people, with the files' paths."""
    table = cohort.people.assign(simulated="yes")
    for name in cohort.atlases:
        table[f"series_{name}"] = [f"{name}/{file_name(person)}{suffix}_{name}.1D" for person in cohort.ids]
        for path, scan in zip(table[f"series_{name}"], cohort.scans(name), strict=True):
            np.savetxt(text := io.BytesIO(), scan.values, "%.4f", "\t", header="simulated by restdx")
            write_atomically(folder / path, text.getvalue())
    return table


def write_tables(folder: Path, people: pd.DataFrame, cohort: Cohort, heading: str, effects: Sequence[str]) -> None:
    """The cohort table, and the regions of each effect, which is named under that heading."""
    planted = [
        (name, atlas.names[at], effect)
        for label, effect in enumerate(effects, 1)
        for name, atlas in cohort.atlases.items()
        for at in planted_regions(atlas, label)
    ]
    for name, content in {
        "planted": pd.DataFrame(planted, columns=["atlas", "region", heading]),
        "cohort": people,
    }.items():
        write_atomically(folder / f"{name}.tsv", content.to_csv(sep="\t", index=False))
