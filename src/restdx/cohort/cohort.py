"""The cohort: a table of people, and their scans in one or more atlases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import KNOWN_ATLASES, Atlas, known_atlas
from restdx.cohort.filters import matches
from restdx.cohort.store import Rows, ScanStore
from restdx.errors import InputError, first_few, raise_all
from restdx.features.scan import Scan
from restdx.files import digest

# Having one of these is the label. They may select people and describe results, but never feed a model.
CLINICAL_COLUMNS = ("first_episode", "medication", "illness_duration", "hamd", "hama")


class Exclusion(NamedTuple):
    participant_id: str
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Provenance:
    """Where a cohort came from, and what happened to it on the way."""

    name: str = "cohort"
    simulated: bool = False
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()
    screened: bool = False
    layout: str = "arrays"
    low_pass: float | None = None  # Hz, where the publisher's filter is known


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """People and their scans. It indexes like an array, and an indexed cohort shares the scans' memory."""

    people: pd.DataFrame  # participant_id, and diagnosis unless blind
    stores: Mapping[str, ScanStore]
    rows: Array  # each person's place in the stores
    classes: tuple[str, str] = ("control", "patient")  # negative, positive
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def from_arrays(
        cls,
        series: Mapping[str, Sequence[Array]],
        labels: Sequence[int] | Array | None = None,
        *,
        tr: float | Sequence[float] | Array,
        people: pd.DataFrame | None = None,
    ) -> "Cohort":
        """Build a cohort from {atlas: one (frames, regions) array a person}, and labels of 0 and 1."""
        sizes = {len(each) for each in (*series.values(), labels, people) if each is not None}
        if not series or len(sizes) != 1 or sizes == {0}:
            raise InputError("Each atlas's series, the labels and the people need one entry for each person.")
        size = sizes.pop()
        table = pd.DataFrame(index=range(size)) if people is None else people.reset_index(drop=True)
        ids = table.get("participant_id", pd.Series(range(1, size + 1))).astype(str)
        table = table.assign(participant_id=ids, tr=np.broadcast_to(tr, size))
        problems = [f"The ID {name} is repeated. Give each person their own." for name in ids[ids.duplicated()]]
        if labels is not None:
            if not np.isin(labels, (0, 1)).all():
                raise InputError("Labels must be 0 for a control and 1 for a patient.")
            table["diagnosis"] = np.where(labels, "patient", "control")
        stores = {}
        for name, arrays in series.items():
            atlas = known_atlas(name) if name in KNOWN_ATLASES else Atlas.numbered(name, arrays[0].shape[-1])
            scans = []
            for person, values, seconds in zip(ids, arrays, table["tr"], strict=True):
                try:
                    scans.append(Scan.from_series(values, seconds))
                    if values.shape[1] != len(atlas):
                        raise InputError(f"it has {values.shape[1]} columns, not the atlas's {len(atlas)}")
                except InputError as error:
                    problems.append(f"Person {person}, atlas {name}: {error}.")
            stores[name] = ScanStore(atlas, scans)
        raise_all(problems)
        return cls(described(table, stores), stores, np.arange(size))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int]:
        """For scikit-learn's splitters."""
        return (len(self),)

    def __getitem__(self, key: Any) -> "Cohort":
        # scikit-learn indexes as X[rows, ...].
        chosen = np.atleast_1d(np.arange(len(self))[key[0] if isinstance(key, tuple) else key])
        return replace(self, people=self.people.iloc[chosen].reset_index(drop=True), rows=self.rows[chosen])

    def __repr__(self) -> str:
        kind = "simulated people" if self.provenance.simulated else "people"
        return f"<Cohort of {len(self)} {kind}; atlases {', '.join(self.stores)}>"

    def describe(self) -> str:
        kind = "simulated " * self.provenance.simulated + ("person" if len(self) == 1 else "people")
        groups = (
            f" ({self.labels.sum()} {self.classes[1]}, {(1 - self.labels).sum()} {self.classes[0]})"
            if self.labelled
            else ""
        )
        sites = f" at {count} sites" if (count := len(set(self.sites))) > 1 else ""
        return f"{self.provenance.name}: {len(self):,} {kind}{groups}{sites}, in {', '.join(self.stores)}."

    @property
    def labelled(self) -> bool:
        return "diagnosis" in self.people

    @property
    def ids(self) -> list[str]:
        return list(self.people["participant_id"])

    @property
    def labels(self) -> Array:
        """1 for a patient, 0 for a control."""
        if not self.labelled:
            raise InputError(f"{self.provenance.name} has no diagnoses. Give a table that has them: --participants.")
        return (self.people["diagnosis"] == self.classes[1]).to_numpy(int)

    @property
    def sites(self) -> Array:
        """Each person's site; "unknown" where it is not given."""
        column = self.people.get("site", pd.Series([None] * len(self)))
        return column.astype(object).fillna("unknown").to_numpy(str)

    @property
    def atlases(self) -> dict[str, Atlas]:
        return {name: store.atlas for name, store in self.stores.items()}

    @property
    def exclusions(self) -> pd.DataFrame:
        return pd.DataFrame(self.provenance.exclusions, columns=list(Exclusion._fields))

    def atlas(self, name: str) -> Atlas:
        if name not in self.stores:
            raise InputError(
                f"Series in atlas {name!r} are needed, and {self.provenance.name} was loaded with "
                f"{first_few(self.stores)}. Add a series_{name} column, or name it in --atlas if the study has it."
            )
        return self.stores[name].atlas

    def scans(self, atlas: str | None = None) -> list[Scan]:
        """Each person's scan in an atlas; by default in the first."""
        store = self.stores[atlas or next(iter(self.stores))]
        return [store.scans[row] for row in self.rows]

    def features(self, function: Callable[..., Array], atlas: str, **settings: Any) -> Rows:
        """`function(scan, **settings)` for each person, as float32, computed once for all views."""
        return self.stores[atlas].features(self.rows, function, settings)

    def alone(self, person: int) -> "Cohort":
        """One person, whose features are kept only as long as the result is."""
        stores = {name: ScanStore(s.atlas, [s.scans[self.rows[person]]]) for name, s in self.stores.items()}
        return replace(self[person], stores=stores, rows=np.arange(1))

    def blind(self) -> "Cohort":
        """The view that models get: no diagnosis, and no column that only patients have."""
        return replace(self, people=self.people.drop(columns=["diagnosis", *CLINICAL_COLUMNS], errors="ignore"))

    def without(self, exclusions: Sequence[Exclusion]) -> "Cohort":
        """Leave people out, keeping the reason for each."""
        gone = self.people["participant_id"].isin([each.participant_id for each in exclusions]).to_numpy()
        return self[~gone].noting(exclusions=(*self.provenance.exclusions, *exclusions))

    def where(self, condition: str) -> "Cohort":
        """The people who meet a condition such as "site == 'S20' and age >= 18"."""
        failing = self.people["participant_id"][~matches(self.people, condition)]
        return self.without([Exclusion(name, f"does not meet {condition}") for name in failing])

    def noting(self, **changes: Any) -> "Cohort":
        return replace(self, provenance=replace(self.provenance, **changes))

    def joined(self, other: "Cohort") -> "Cohort":
        """Both cohorts as one, in the atlases that they share. An ID that both use gains " (2)" in the second."""
        shared = [name for name, atlas in self.atlases.items() if name in other.stores
                  and atlas.names == other.atlas(name).names]  # fmt: skip
        if not shared:
            raise InputError(
                f"The cohorts share no atlas: one has {first_few(self.stores)}, the other {first_few(other.stores)}. "
                "Extract both in the same atlas."
            )
        ids = other.people["participant_id"]
        second = other.people.assign(
            participant_id=ids.mask(ids.isin(self.ids), ids + " (2)"), diagnosis=np.take(self.classes, other.labels)
        )
        people = pd.concat([self.people, second], ignore_index=True)
        stores = {name: ScanStore(self.atlas(name), self.scans(name) + other.scans(name)) for name in shared}
        a, b = self.provenance, other.provenance
        provenance = Provenance(
            f"{a.name} and {b.name}", a.simulated or b.simulated, a.exclusions + b.exclusions, a.notes + b.notes
        )
        return Cohort(people, stores, np.arange(len(people)), self.classes, provenance)

    def digest(self) -> str:
        """A hash of the table, the regions and every scan. File names and places do not count."""
        scans = {
            name: [store.atlas.regions.to_csv(), [store.digests[row] for row in self.rows]]
            for name, store in self.stores.items()
        }
        return digest(self.people.sort_index(axis=1).to_csv(), self.classes, list(scans.items()))


def described(people: pd.DataFrame, stores: Mapping[str, ScanStore]) -> pd.DataFrame:
    """The table with what the scans say of each person: `tr`, usable `frames` and `dead_regions`."""
    scans = list(zip(*(store.scans for store in stores.values()), strict=True))
    return people.assign(
        tr=[own[0].tr for own in scans],
        frames=[min(map(len, own)) for own in scans],
        dead_regions=[sum(int(scan.dead.sum()) for scan in own) for own in scans],
    )
