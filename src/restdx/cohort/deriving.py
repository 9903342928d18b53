"""Adding an atlas to a cohort, from one that it has."""

from dataclasses import replace

import numpy as np

from restdx.atlases import Atlas
from restdx.cohort.cohort import Cohort
from restdx.cohort.store import ScanStore
from restdx.errors import InputError, first_few
from restdx.features.derivation import REACH, Derivation
from restdx.threads import one_thread

FEWEST_REACHED = 0.5  # a share of the regions


def with_derived(cohort: Cohort, atlas: Atlas, source: str = "") -> Cohort:
    """By default it is derived from the atlas that lies nearest its regions."""
    places = atlas.coordinates
    recorded = [each for each in cohort.atlases.values() if not each.derived_from and each.name != atlas.name]
    sources = [cohort.atlas(source)] if source else [each for each in recorded if each.has_coordinates]
    if not sources:
        raise InputError(
            f"Deriving {atlas.name} needs the places of the study's regions, and {first_few(cohort.atlases)} has none. "
            f"If it is a built-in atlas, name it: --add-atlas {atlas.name}=NAME. Otherwise give its table with "
            "--regions."
        )
    ways = {each.name: Derivation(each.coordinates, places) for each in sources}
    source = min(ways, key=lambda name: (not cohort.has_series(name), ways[name].distances.mean()))
    dead = np.array(atlas.names)[ways[source].distances > REACH]
    if len(dead) > (1 - FEWEST_REACHED) * len(atlas):
        raise InputError(
            f"{len(dead)} of the {len(atlas)} regions of {atlas.name} have no region of {source} within {REACH:g} mm, "
            "so it cannot be derived. Check that both tables are in MNI millimetres, or extract it from the images."
        )
    store = cohort.stores[source]
    with one_thread():
        derived = ScanStore(replace(atlas, derived_from=source), list(map(ways[source], store.scans)), store.cache)
    note = f"{atlas.name} is derived from {source}: each of its regions is a weighted mean of those near it."
    if len(dead):
        note += f" {len(dead)} have none within {REACH:g} mm, and are dead ({first_few(dead, 3)})."
    return replace(cohort, stores={**cohort.stores, atlas.name: derived}).noting(notes=(*cohort.provenance.notes, note))
