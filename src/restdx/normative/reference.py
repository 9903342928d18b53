"""The norms themselves: what is fitted, saved, adapted and applied."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.cohort import Cohort
from restdx.cohort.connections import living_connections, network_means, network_pairs, region_means
from restdx.deployment.applicability import Applicability
from restdx.deployment.codec import Writer
from restdx.deployment.files import read_file, write_file
from restdx.errors import InputError, concerning
from restdx.files import digest, require_new_file
from restdx.models.covariates import Covariates
from restdx.quality.seen import Sketches
from restdx.readers.options import MatrixValues
from restdx.schema import from_plain
from restdx.statistics.normative import NormativeModel


class People(NamedTuple):
    """Some people, as a normative model takes them."""

    table: pd.DataFrame
    sites: Array
    features: dict[str, Array]  # for each atlas, the pairs of networks and then the regions

    @classmethod
    def of(cls, cohort: Cohort) -> "People":
        """Where the table names no site, the study is one."""
        features = {}
        for name, atlas in cohort.atlases.items():
            edges = living_connections(cohort, name)
            features[name] = np.hstack([network_means(atlas, edges), region_means(atlas, edges)]).astype(float)
        named = pd.Series(cohort.sites).astype("str").str.removesuffix(".0")
        sites = named.where(named != "unknown", "" if cohort.named_sites else cohort.provenance.name)
        return cls(cohort.people, sites.to_numpy(str), features)

    def only(self, who: Array) -> "People":
        """Those of a mask."""
        return People(self.table[who], self.sites[who], {name: each[who] for name, each in self.features.items()})


@dataclass(frozen=True)
class Curves:
    """The normative model of each atlas."""

    covariates: Covariates
    models: dict[str, NormativeModel]

    @classmethod
    def fit(cls, controls: People) -> "Curves":
        """By age, sex and motion, of which any that the table lacks is left out."""
        covariates = Covariates.as_curves(controls.table, ("age", "sex", "mean_fd"))
        terms = covariates.transform(controls.table).astype(float)
        return cls(
            covariates,
            {name: NormativeModel.fit(terms, controls.sites, values) for name, values in controls.features.items()},
        )

    @property
    def sites(self) -> dict[str, int]:
        """Each site's number of controls."""
        return {name: int(site.people.max()) for name, site in next(iter(self.models.values())).sites.items()}

    def adapted(self, controls: People) -> "Curves":
        """With these controls' sites too."""
        terms, models = self._terms(controls), dict(self.models)
        for site in np.unique(controls.sites):
            here = controls.sites == site
            models = {
                name: model.adapted(str(site), terms[here], controls.features[name][here])
                for name, model in models.items()
            }
        return replace(self, models=models)

    def z_scores(self, people: People) -> dict[str, Array]:
        """For each atlas, (people, features)."""
        terms = self._terms(people)
        return {name: model.z_scores(terms, people.sites, people.features[name]) for name, model in self.models.items()}

    def _terms(self, people: People) -> Array:
        return self.covariates.transform(people.table.reindex(columns=self.covariates.names)).astype(float)


@dataclass(frozen=True, repr=False)
class Norms:
    """Healthy connectivity by age, sex, motion and site. `restdx.norms` makes them, and applies them."""

    cohort: str  # whose controls they were fitted to
    simulated: bool
    atlases: dict[str, Atlas]
    curves: Curves
    ages: tuple[float, float] | None  # those that they hold for
    most_motion: float | None  # the most that they hold for
    matrices: MatrixValues | None  # what the controls' files held, if they were matrices
    applicability: dict[str, Applicability]
    sketches: list[Mapping[str, Sketches]]  # of those who were fitted or adapted to, whose z-scores would be too small

    def __repr__(self) -> str:
        return f"<Norms of {sum(self.curves.sites.values())} controls; atlases {', '.join(self.atlases)}>"

    @property
    def fingerprint(self) -> str:
        """A hash of what they give."""
        return digest(
            [
                (name, model.variance.tolist(), [(site, own.offset.tolist()) for site, own in model.sites.items()])
                for name, model in self.curves.models.items()
            ]
        )[:16]

    def save(self, path: str | Path) -> None:
        """Write them as one file, which runs no code."""
        require_new_file(Path(path))
        self.write(Path(path))

    def write(self, path: Path) -> None:
        """The same, in a folder that is restdx's to write in."""
        writer = Writer()
        write_file(path, writer.plain(self), writer.arrays, "norms")


def load_norms(path: str | Path) -> Norms:
    """Open saved norms.

    Args:
        path: A `norms.restdx` file.

    Returns:
        The norms, to give to `restdx.norms` as its `reference`.

    Example:
        >>> restdx.load_norms("norms/norms.restdx")  # doctest: +SKIP
    """
    with concerning(path):
        content = read_file(Path(path), "norms")
        try:
            norms: Norms = from_plain(Norms, content.state, {"$array": content.arrays.__getitem__})
            for name, atlas in norms.atlases.items():
                if norms.curves.models[name].slopes.shape != (
                    len(norms.curves.covariates.mean),
                    len(network_pairs(atlas)) + len(atlas),
                ):
                    raise ValueError(name)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError("its content is not that of norms; make them again with `restdx norms`") from None
    return norms
