"""The cohort: a table of people, and their series, matrices and measures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from restdx.arrays import Array, submatrix
from restdx.atlases import Atlas, advice_to_derive, atlas_called
from restdx.cohort.arrays import diagnosed, recordings_of, with_scan_columns
from restdx.cohort.filters import matches
from restdx.cohort.outcomes import Outcome
from restdx.cohort.prognosis import with_evident_baseline, with_first_scores, with_outcome
from restdx.cohort.provenance import Exclusion, Provenance
from restdx.cohort.roles import Roles, acquisition_columns, is_outcome, plain_name, site_column
from restdx.cohort.store import Rows, ScanStore
from restdx.errors import InputError, first_few, unknown
from restdx.features.connectome import Recording
from restdx.features.scan import Scan
from restdx.targets import Continuous, Contrast, StoredTarget, Target, TwoClasses
from restdx.words import listed


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """People and their scans. It indexes like an array, and an indexed cohort shares the scans' memory.

    Make one with `restdx.load_cohort`, `restdx.simulate` or `Cohort.from_arrays`. `people` is its table, `labels` what
    is predicted, and `exclusions` everyone who was left out.
    """

    people: pd.DataFrame  # One row a person. In the view that a model gets, it has the granted covariates alone.
    stores: Mapping[str, ScanStore]  # everyone's series or matrices, for each atlas
    rows: Array  # each person's place in the stores
    target: StoredTarget = field(default_factory=TwoClasses)
    provenance: Provenance = field(default_factory=Provenance)  # where it came from
    roles: Roles = field(default_factory=Roles)  # what the columns of `people` are for
    # Named tables of numbers, such as cortical thickness, with the rows of `people`.
    measures: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    # A number for each person, equal for those who stay together. None where nobody does.
    group_codes: Array | None = None

    @classmethod
    def from_arrays(
        cls,
        series: Mapping[str, Sequence[Array]] | None = None,
        labels: Sequence[int] | Array | None = None,
        *,
        classes: Sequence[str] | None = None,
        tr: float | Sequence[float] | Array | None = None,
        people: pd.DataFrame | None = None,
        matrices: Mapping[str, Sequence[Array]] | None = None,
        measures: Mapping[str, pd.DataFrame] | None = None,
    ) -> "Cohort":
        """Build a cohort from what is in memory.

        Args:
            series: For each atlas, one (frames, regions) array a person.
            labels: 0 for a control and 1 for a patient. Leave it out for people who are only to be scored.
            classes: For several diagnoses, their names, with the controls first. A label is then a place in this list.
            tr: The series' repetition time in seconds, for everyone or for each.
            people: Further columns, such as `participant_id`, `site` and `age`.
            matrices: For each atlas that has no series, one matrix of correlations a person.
            measures: Named tables of numbers, with one row a person.

        Returns:
            The cohort. It has not been searched for copies of a scan; `evaluate` and `train` do that.

        Example:
            >>> series = np.random.default_rng(0).standard_normal((4, 200, 116))
            >>> restdx.Cohort.from_arrays({"aal116": list(series)}, labels=[0, 1, 0, 1], tr=2.0)
            <Cohort of 4 people; atlases aal116>
        """
        table, stores = recordings_of(series or {}, matrices or {}, tr, people, labels, measures or {})
        table, target = diagnosed(table, labels, classes)
        return cls(
            with_scan_columns(table, stores),
            stores,
            np.arange(len(table)),
            target,
            Provenance(matrix_values="correlations" if matrices else None),
            measures={name: measured.reset_index(drop=True) for name, measured in (measures or {}).items()},
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int]:
        """For scikit-learn's splitters."""
        return (len(self),)

    def __getitem__(self, key: Any) -> "Cohort":
        # scikit-learn indexes as X[rows, ...].
        chosen = np.atleast_1d(np.arange(len(self))[key[0] if isinstance(key, tuple) else key])
        people = self.people.iloc[chosen]
        return replace(
            self,
            people=people.reset_index(drop=True) if "participant_id" in people else people,
            rows=self.rows[chosen],
            measures={name: table.iloc[chosen].reset_index(drop=True) for name, table in self.measures.items()},
            group_codes=None if self.group_codes is None else self.group_codes[chosen],
        )

    def __repr__(self) -> str:
        kind = "simulated people" if self.provenance.simulated else "people"
        return f"<Cohort of {len(self)} {kind}; atlases {', '.join(self.stores)}>"

    def describe(self) -> str:
        """One sentence on who is in it."""
        text = f"{len(self):,} simulated " if self.provenance.simulated else f"{len(self):,} "
        text += "person" if len(self) == 1 else "people"
        if self.labelled:
            text += f" ({self.target.summary(self.labels)})"
        if (sites := len(set(self.sites))) > 1:
            text += f" at {sites} sites"
        atlases = listed(each.title for each in self.atlases.values())
        return f"{self.provenance.name}: {text}, in the atlas{'es' * (len(self.atlases) > 1)} {atlases}."

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of their labels. For a number, those of its lower and higher half."""
        return self.target.strata_names

    @property
    def labelled(self) -> bool:
        """Whether it has the target's column."""
        return self.target.column in self.people

    @property
    def ids(self) -> list[str]:
        """Each person's ID."""
        return list(self.people.get("participant_id", self.people.index).tolist())

    @property
    def labels(self) -> Array:
        """1 for a patient and 0 for a control; a place among several classes; or the number that is predicted."""
        if not self.labelled:
            raise InputError(f"{self.provenance.name} has no diagnoses. Give a table that has them: --participants.")
        return self.target.values(self.people)

    @property
    def strata(self) -> Array:
        """The labels; or for a number, 0 in its lower half and 1 in its higher."""
        return self.target.strata(self.labels)

    @property
    def sites(self) -> Array:
        """Each person's site; "unknown" where it is not given."""
        column = self.people.get(self.name_of("site"), pd.Series([None] * len(self)))
        return column.astype(object).fillna("unknown").to_numpy(str)

    @property
    def named_sites(self) -> list[str]:
        """The sites that the table names, in order. A code such as 3.0 is written as 3."""
        return sorted({site.strip().removesuffix(".0") for site in self.sites.tolist()} - {"unknown", ""})

    @property
    def confounds(self) -> list[str]:
        """The table's columns that are confounds: by their role, or because they say how a scan was taken."""
        others = self.people.columns.drop(self.target.column, errors="ignore")
        confounds = {*self.roles.confounds, *acquisition_columns(self.people)}
        return [name for name in others if name in confounds]

    @property
    def groups(self) -> Array:
        """A number for each person. Those with the same one stay on one side of every split."""
        return np.arange(len(self)) if self.group_codes is None else self.group_codes

    @property
    def atlases(self) -> dict[str, Atlas]:
        """Its atlases, by name."""
        return {name: store.atlas for name, store in self.stores.items()}

    @property
    def exclusions(self) -> pd.DataFrame:
        """Everyone left out, with the reason."""
        return pd.DataFrame(self.provenance.exclusions, columns=list(Exclusion._fields)).drop(columns="cause")

    def atlas(self, name: str) -> Atlas:
        """One of its atlases, or an error that says how to load it."""
        if name not in self.stores:
            raise InputError(
                f"Series in atlas {name!r} are needed, and {self.provenance.name} was loaded with "
                f"{first_few(self.stores)}. Add a series_{name} column, or name it in --atlas if the study has it."
                + advice_to_derive(atlas_called(name), self.atlases.values())
            )
        return self.stores[name].atlas

    def recordings(self, atlas: str | None = None) -> list[Recording]:
        """Each person's series or matrix."""
        store = self.stores[atlas or next(iter(self.stores))]
        return [store.scans[row] for row in self.rows.tolist()]

    def has_series(self, atlas: str | None = None) -> bool:
        """Whether it holds series, and not only matrices."""
        return all(isinstance(scan, Scan) for scan in self.stores[atlas or next(iter(self.stores))].scans[:1])

    def scans(self, atlas: str | None = None) -> list[Scan]:
        """Each person's series."""
        if not self.has_series(atlas):
            raise InputError(f"This needs region series, and {self.provenance.name} has only connectivity matrices.")
        return [scan for scan in self.recordings(atlas) if isinstance(scan, Scan)]

    def features(self, function: Callable[..., Array], atlas: str, **settings: Any) -> Rows:
        """A feature of each person's scan, as float32. It is computed once, for every fold, seed and model.

        Args:
            function: Takes a scan and the settings, and gives an array of the same shape for everyone.
            atlas: Whose scans it is given.
            **settings: Its keywords.

        Returns:
            Rows that index like an array: `[:]` gives everyone's.

        Example:
            >>> restdx.simulate(6, atlases=["aal116"]).features(lambda scan: scan.amplitudes, "aal116")[:].shape
            (6, 116)
        """
        return self.stores[atlas].features(self.rows, function, settings)

    def products(self, other: "Cohort", function: Callable[..., Array], atlas: str, **settings: Any) -> Array:
        """The inner product of each person's feature with each of the others', as a fresh array.

        Each depends on two scans alone, so views of one cohort share them as they share features.
        """
        store = self.stores[atlas]
        if store is other.stores[atlas] and store.worth_multiplying(other.rows):
            return submatrix(store.products(function, settings), self.rows, other.rows)
        own = self.features(function, atlas, **settings)[:]
        return np.asarray(own @ (own if other is self else other.features(function, atlas, **settings)[:]).T)

    def gram(self, function: Callable[..., Array], atlas: str, **settings: Any) -> tuple[Array, Array]:
        """Its products with itself, uncopied: a matrix that must not be changed, and these people's rows in it."""
        if (store := self.stores[atlas]).worth_multiplying(self.rows):
            return store.products(function, settings), self.rows
        return self.products(self, function, atlas, **settings), np.arange(len(self))

    def alone(self, person: int) -> "Cohort":
        """One person, whose features are kept only as long as the result is."""
        stores = {name: ScanStore(s.atlas, [s.scans[self.rows[person]]]) for name, s in self.stores.items()}
        return replace(self[person], stores=stores, rows=np.arange(1))

    def in_batches(self, size: int) -> Iterator["Cohort"]:
        """Some people at a time, whose features are likewise not all in memory at once."""
        for batch in (self[start : start + size] for start in range(0, len(self), size)):
            stores = {name: replace(store, scans=batch.recordings(name)) for name, store in self.stores.items()}
            yield replace(batch, stores=stores, rows=np.arange(len(batch)))

    def blind(self, covariates: Iterable[str] | None = None) -> "Cohort":
        """The view that a model gets: scans, measures and groups, and no column but those granted."""
        wanted = (*self.confounds, *self.roles.covariates) if covariates is None else covariates
        granted = [name for name in dict.fromkeys(wanted) if self.has_column(name) and self.may_grant(name)]
        # IDs are no column: in some studies they spell the diagnosis.
        people = self.people[list(map(self.name_of, granted))].set_axis(granted, axis=1)
        people = people.set_axis(pd.Index(self.people.get("participant_id", self.people.index)).rename(None))
        provenance = Provenance(self.provenance.name, self.provenance.simulated, screened=self.provenance.screened)
        return replace(
            self,
            people=people,
            provenance=provenance,
            roles=replace(self.roles, covariates=tuple(granted), headings={}),
        )

    def may_grant(self, column: str) -> bool:
        """Whether a model may be given a column, which it may not if that gives the target away."""
        name = self.name_of(column)
        return name not in ("participant_id", self.target.column) and not is_outcome(name)

    def with_roles(self, group: str | None = None, confounds: Sequence[str] | str = ()) -> "Cohort":
        """The cohort with the roles that the user gave. Without a `site`, a column such as `scanner` stands for it."""
        typed = confounds.split(",") if isinstance(confounds, str) else confounds
        named = [self.column(name, "--confounds") for name in typed if name.strip()]
        if self.target.column in named:
            raise InputError(f"{self.target.column} is what is predicted, so it is no confound. Leave it out.")
        site = self.name_of("site")
        roles = replace(self.roles, site=site, confounds=tuple(dict.fromkeys([*self.roles.confounds, *named])))
        cohort = replace(self, roles=roles)
        return cohort.grouped_by(group) if group else cohort

    def predicting(self, column: str) -> "Cohort":
        """The cohort whose target is a number or an outcome ("hamd change at week8"), among those who have it."""
        # A heading such as age_at_onset has the form of an outcome, and is a column like any other.
        if (outcome := Outcome.parse(column)) and (
            is_outcome(outcome.score) or " at " in column or not self.has_column(column)
        ):
            return with_outcome(self, outcome)
        target = Continuous.of(self.people, self.column(column, "--target"), column)
        return with_evident_baseline(self.with_target(target))

    def with_baseline(self, column: str) -> "Cohort":
        """The cohort in which a scan must add to this first score, and to age, sex and site."""
        name = self.column(column, "--baseline")
        return with_first_scores(self, self.people[name], name)

    def with_target(self, target: Target) -> "Cohort":
        """The cohort with another target, among those who have it. A diagnosis that is not predicted is a confound."""
        if target.column not in self.people:
            return replace(self, target=target)
        diagnosis = "diagnosis" if "diagnosis" in self.people else "listed_diagnosis"
        added = [] if diagnosis == target.column else [diagnosis]
        roles = replace(self.roles, confounds=tuple(dict.fromkeys([*self.roles.confounds, *added])))
        lacking = self.people[~target.knows(self.people)]
        exclusions = [
            Exclusion(person, f"no {target.words.subject}")
            if pd.isna(value)
            else Exclusion(person, f"another {target.words.subject}", value)
            for person, value in zip(lacking["participant_id"], lacking[target.column], strict=True)
        ]
        return replace(self.without(exclusions), target=target, roles=roles)

    def for_contrast(self, contrast: Contrast) -> "Cohort":
        """The people whom one of its target's contrasts is about, with that as their target."""
        if contrast == self.target:
            return self
        people = self[contrast.knows(self.people)] if contrast.column in self.people else self
        return replace(people, target=contrast)

    def name_of(self, typed: str) -> str:
        """The name of the column that the user means, by restdx's name for it or by their own heading."""
        name = typed if typed in self.people else plain_name(typed)
        if name == "site":
            return self.roles.site if self.roles.site in self.people else site_column(self.people)
        return name if name in self.people else self.roles.headings.get(name, name)

    def has_column(self, typed: str) -> bool:
        """Whether the table has the column that the user means."""
        return self.name_of(typed) in self.people

    def column(self, typed: str, option: str) -> str:
        """The same, or an error if there is no such column."""
        if (name := self.name_of(typed)) not in self.people:
            raise unknown(f"column for {option}", typed, self.people.columns)
        return name

    def grouped_by(self, column: str) -> "Cohort":
        """The cohort in which people with one value of a column stay together. A missing value is nobody else's.

        Args:
            column: Such as "family".

        Returns:
            The same people, whose groups no split parts, also inside a fit.

        Example:
            >>> len(set(restdx.simulate(6, sites=2, atlases=["aal116"]).grouped_by("site").groups))
            2
        """
        column = self.column(column, "--group")
        members = self.people.groupby(column).indices.values()
        pairs = [(int(rows[0]), int(other)) for rows in members for other in np.asarray(rows)[1:]]
        return replace(self.linking(pairs), roles=replace(self.roles, group=column))

    def linking(self, pairs: Sequence[tuple[int, int]]) -> "Cohort":
        """The cohort in which these people stay together too, with anyone whom either already stays with."""
        codes = np.unique(self.groups, return_inverse=True)[1]
        ends = codes[np.array(pairs, int).reshape(-1, 2)]
        merged = connected_components(coo_array((np.ones(len(ends)), ends.T), shape=(len(self),) * 2))[1]
        return replace(self, group_codes=merged[codes])

    def without(self, exclusions: Sequence[Exclusion]) -> "Cohort":
        """Leave people out."""
        gone = self.people["participant_id"].isin([each.participant_id for each in exclusions]).to_numpy()
        return self[~gone].noting(exclusions=(*self.provenance.exclusions, *exclusions))

    def where(self, condition: str) -> "Cohort":
        """The people who meet a condition. The others are listed in `exclusions`.

        Args:
            condition: Such as "site == 'S20' and age >= 18".

        Returns:
            A cohort that shares this one's scans.

        Example:
            >>> len(restdx.simulate(6, sites=2, atlases=["aal116"]).where("site == 'site1'"))
            3
        """
        failing = self.people["participant_id"][~matches(self.people, condition, self.roles.headings)]
        kept = self.without([Exclusion(name, f"does not meet {condition}") for name in failing])
        return kept.noting(conditions=tuple(dict.fromkeys([*self.provenance.conditions, condition])))

    def noting(self, **changes: Any) -> "Cohort":
        """The cohort with another provenance."""
        return replace(self, provenance=replace(self.provenance, **changes))

    def for_the_record(self) -> "Cohort":
        """What a run keeps of it: the columns that reports use, and no scan or measure."""
        kept = {"participant_id", self.target.column, self.roles.site, *self.confounds}
        return replace(
            self,
            people=self.people[[name for name in self.people.columns if name in kept or is_outcome(name)]],
            stores={name: ScanStore(atlas, []) for name, atlas in self.atlases.items()},
            measures={},
        )
