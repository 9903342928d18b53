"""Several cohorts as one: the two of a transfer, or studies that are pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from restdx.atlases import advice_to_derive, source_in_words
from restdx.cohort.account import Account
from restdx.cohort.cohort import Cohort
from restdx.cohort.provenance import Provenance
from restdx.cohort.roles import STUDY
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, concerning, first_few
from restdx.features.connectivity import correlation_matrix
from restdx.features.connectome import Connectome

MOST_STUDIES = 100


def joined(first: Cohort, second: Cohort) -> Cohort:
    """Both cohorts of a transfer as one. An ID of both gains " (2)" in the second."""
    if first.measures.keys() - second.measures.keys():
        raise InputError("Only the first cohort has measures. Give the test cohort's too, with --test-measures.")
    ids = second.people["participant_id"]
    second = replace(second, people=second.people.assign(participant_id=ids.mask(ids.isin(first.ids), ids + " (2)")))
    return _stacked([first, _as_in(first, second)])


def pool(studies: Mapping[str, Cohort] | Sequence[Cohort]) -> Cohort:
    """Several studies as one cohort, in the atlases that they all have.

    A column `study` names each person's, and is a confound. Each study's sites and IDs start with its name. `evaluate`
    then also says whether the other studies help each one.

    Args:
        studies: Cohorts, by name or as a list. To share an atlas, load some with `add_atlases`.

    Returns:
        Everyone. Copies of a scan in two studies are left out by whatever analyses it.

    Example:
        >>> a, b = (restdx.simulate(4, sites=1, seed=seed, atlases=["aal116"]) for seed in (0, 1))
        >>> restdx.pool({"a": a, "b": b}).ids[3:5]
        ['a/sim-0004', 'b/sim-0001']
    """
    named = dict(studies) if isinstance(studies, Mapping) else {each.provenance.name: each for each in studies}
    if len(named) < len(studies) or not 2 <= len(named) <= MOST_STUDIES:
        raise InputError(f"Pool 2 to {MOST_STUDIES} studies, each under a name of its own: {{name: cohort}}.")
    for what, having in {
        "diagnoses": [name for name, each in named.items() if each.labelled],
        "measures": [name for name, each in named.items() if each.measures],
    }.items():
        if 0 < len(having) < len(named):
            raise InputError(f"Only {first_few(having)} of {first_few(named)} has {what}. Give each study's, or none.")
    first, *others = _in_one_form([_as_a_study(name, each) for name, each in named.items()])
    for at, other in enumerate(others):
        with concerning(other.provenance.name):
            others[at] = _as_in(first, other)
    return _stacked([first, *others])


def _as_a_study(name: str, cohort: Cohort) -> Cohort:
    people, roles, provenance = cohort.people, cohort.roles, cohort.provenance
    if STUDY in people:
        people = people.rename(columns={STUDY: f"listed_{STUDY}"})
        roles = replace(roles, confounds=tuple(f"listed_{own}" if own == STUDY else own for own in roles.confounds))
    sites = [name if site == "unknown" else f"{name}/{site.removesuffix('.0')}" for site in cohort.sites]
    people = people.assign(participant_id=f"{name}/" + people["participant_id"], site=sites, **{STUDY: name})
    provenance = replace(
        provenance,
        name=name,
        exclusions=tuple(
            each._replace(participant_id=f"{name}/{each.participant_id}") for each in provenance.exclusions
        ),
        notes=tuple(f"{name}: {note}" for note in provenance.notes),
        account=Account(
            tuple(each._replace(name=f"{name}: {each.name}") for each in provenance.account.entries),
            tuple(each._replace(choice=f"{name}: {each.choice}") for each in provenance.account.decisions),
        ),
    )
    roles = replace(roles, site="site", confounds=(*roles.confounds, STUDY), study=STUDY)
    return replace(cohort, people=people, provenance=provenance, roles=roles)


def _in_one_form(studies: list[Cohort]) -> list[Cohort]:
    """Where one study has only matrices in an atlas, the others' series become matrices too."""
    as_matrices = {name for each in studies for name in each.atlases if not each.has_series(name)}
    for at, study in enumerate(studies):
        stores = dict(study.stores)
        for name in sorted(name for name in as_matrices & stores.keys() if study.has_series(name)):
            matrices = [Connectome.from_correlations(correlation_matrix(scan)) for scan in stores[name].scans]
            stores[name] = replace(stores[name], scans=matrices)
            note = f"{study.provenance.name}: its series in {name} are used as matrices, as another study's are."
            study = study.noting(notes=(*study.provenance.notes, note), matrix_values="correlations")
        studies[at] = replace(study, stores=stores)
    return studies


def _as_in(first: Cohort, other: Cohort) -> Cohort:
    """The other cohort, with its target written as the first one's is."""
    if not first.labelled:
        return other
    other = other.with_target(first.target.as_spelled_in(other.people, other.target))
    notes = other.provenance.notes
    if other.classes != first.classes:
        pairs = ", ".join(
            f"{own} as {name}" for own, name in zip(other.classes, first.classes, strict=True) if own != name
        )
        notes = (*notes, f"{other.provenance.name}: its classes count as {first.provenance.name}'s: {pairs}.")
    people = other.people.assign(**{first.target.column: first.target.as_written(other.labels)})
    return replace(other, people=people, target=first.target).noting(notes=notes)


def _stacked(cohorts: Sequence[Cohort]) -> Cohort:
    first, sources = cohorts[0], [each.provenance for each in cohorts]
    shared = _shared_atlases(cohorts)
    notes = [note for each in sources for note in each.notes]
    if unused := dict.fromkeys(name for each in cohorts for name in each.atlases if name not in shared):
        notes.append(f"Only some of the cohorts have {first_few(unused)}, so that is not used.")
    starts = np.cumsum([0, *(each.groups.max() + 1 for each in cohorts)])
    confounds = dict.fromkeys(name for each in cohorts for name in each.roles.confounds)
    *names, last = (each.name for each in sources)
    return Cohort(
        _one_table([each.people for each in cohorts]),
        {name: _one_store(name, cohorts) for name in shared},
        np.arange(sum(map(len, cohorts))),
        first.target,
        Provenance(
            f"{', '.join(names)} and {last}",
            any(each.simulated for each in sources),
            tuple(person for each in sources for person in each.exclusions),
            tuple(notes),
            account=reduce(add, (each.account for each in sources)),
            matrix_values=first.provenance.matrix_values,
            conditions=tuple(dict.fromkeys(condition for each in sources for condition in each.conditions)),
        ),
        replace(
            first.roles,
            confounds=tuple(confounds),
            headings={heading: name for each in cohorts[::-1] for heading, name in each.roles.headings.items()},
        ),
        {name: pd.concat([each.measures[name] for each in cohorts], ignore_index=True) for name in first.measures},
        np.concatenate([each.groups + start for each, start in zip(cohorts, starts, strict=False)]),
    )


def _shared_atlases(cohorts: Sequence[Cohort]) -> list[str]:
    first = cohorts[0]
    shared = [
        name
        for name, atlas in first.atlases.items()
        if all(
            name in each.stores
            and atlas.names == each.atlas(name).names
            and first.has_series(name) == each.has_series(name)
            for each in cohorts
        )
    ]
    if shared:
        return shared
    held = [f"{each.provenance.name} has {_holdings(each)}" for each in cohorts]
    wanted = next((atlas for atlas in first.atlases.values() if atlas.has_coordinates), None)
    advice = [advice_to_derive(wanted, each.atlases.values()) for each in cohorts]
    differ_in_form = len({each.has_series() for each in cohorts}) > 1 and not first.roles.study
    raise InputError(
        f"The cohorts share no atlas: {'; '.join(held)}. Give them in the same atlas and form."
        + (advice[0] if all(advice) and not differ_in_form else "")
    )


def _holdings(cohort: Cohort) -> str:
    return first_few(name if cohort.has_series(name) else f"matrices in {name}" for name in cohort.stores)


def _one_store(name: str, cohorts: Sequence[Cohort]) -> ScanStore:
    sources = {each.provenance.name: each.atlas(name).derived_from for each in cohorts}
    atlas = replace(cohorts[0].atlas(name), derived_from=source_in_words(sources))
    caches = [each.stores[name].cache for each in cohorts]
    # People who were read without a cache never enter one.
    return ScanStore(
        atlas, [scan for each in cohorts for scan in each.recordings(name)], caches[0] if all(caches) else None
    )


def _one_table(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column that is a number in one study and text in another becomes text."""
    table = pd.concat(tables, ignore_index=True)
    mixed = [name for name, column in table.items() if column.dtype == object and column.map(type).nunique() > 1]
    return table.astype(dict.fromkeys(mixed, "str"))
