"""Atlases: the regions behind the columns of a series."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pandas as pd

from restdx.arrays import Array
from restdx.errors import InputError, unknown

__all__ = [
    "KNOWN_ATLASES",
    "Atlas",
    "advice_to_derive",
    "atlas_called",
    "atlas_names",
    "default_atlases",
    "known_atlas",
    "source_in_words",
]

TABLES = Path(__file__).parent / "tables"
KNOWN_ATLASES = tuple(sorted(path.stem for path in TABLES.glob("*.tsv")))
USUAL_ATLASES = ("aal116", "ho112", "ho111", "cc200")


@dataclass(frozen=True, eq=False)
class Atlas:
    """The regions behind the columns of a series."""

    name: str
    # A row for each column, in order, with `name` and perhaps `label`, `x`, `y`, `z` (MNI, mm), `network` and
    # `dmn_core`.
    regions: pd.DataFrame
    derived_from: str = ""  # the atlas whose series were averaged into these regions, if they were not extracted

    @classmethod
    def numbered(cls, name: str, size: int) -> "Atlas":
        """An atlas of which only the width is known."""
        return cls(name, pd.DataFrame({"name": [f"region {number + 1}" for number in range(size)]}))

    def __len__(self) -> int:
        return len(self.regions)

    def fits(self, other: "Atlas") -> bool:
        """Whether another has the same regions in the same order. Where these are only numbered, the size decides."""
        return self.names in (other.names, Atlas.numbered(self.name, len(other)).names)

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return f"{self.name} (derived from {self.derived_from})" if self.derived_from else self.name

    @property
    def names(self) -> list[str]:
        """The regions' names, in column order."""
        return list(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.regions["name"])

    @property
    def networks(self) -> list[str]:
        """Each region's network, or "none"; empty if the atlas has no networks."""
        return list(self.regions["network"].fillna("none")) if "network" in self.regions else []

    @property
    def has_coordinates(self) -> bool:
        """Whether the regions have x, y and z."""
        return {"x", "y", "z"} <= set(self.regions)

    @property
    def coordinates(self) -> Array:
        """Centroids, (regions, 3)."""
        if not self.has_coordinates:
            raise InputError(
                f"Atlas {self.name!r} has no coordinates. Give a region table with the columns name, x, y "
                f"and z: --regions {self.name}=FILE."
            )
        return self.regions[["x", "y", "z"]].to_numpy(float)


@cache
def known_atlas(name: str) -> Atlas:
    """A built-in atlas."""
    if name not in KNOWN_ATLASES:
        raise unknown("atlas", name, KNOWN_ATLASES)
    return Atlas(name, pd.read_csv(TABLES / f"{name}.tsv", sep="\t").drop(columns="index"))


def default_atlases(available: list[str]) -> list[str]:
    """Of more than three atlases, the papers' own; of fewer, all. The papers' come first."""
    usual = [name for name in USUAL_ATLASES if name in available]
    return usual if usual and len(available) > 3 else list(dict.fromkeys([*usual, *available]))


def atlas_names(names: str | Sequence[str]) -> list[str]:
    """A list of atlas names in lower case, without stray spaces."""
    listed = names.split(",") if isinstance(names, str) else names
    return [name.strip().lower() for name in listed]


def advice_to_derive(wanted: Atlas | None, available: Iterable[Atlas | None]) -> str:
    """What a refusal adds where both have coordinates."""
    if wanted and wanted.has_coordinates and any(each and each.has_coordinates for each in available):
        return f" To derive {wanted.name} from the atlas that is there, give --add-atlas {wanted.name}."
    return ""


def atlas_called(name: str, given: Mapping[str, Atlas] | None = None) -> Atlas | None:
    """The user's own of that name, or else the built-in one, if there is either."""
    return (given or {}).get(name) or (known_atlas(name) if name in KNOWN_ATLASES else None)


def source_in_words(sources: Mapping[str, str]) -> str:
    """What an atlas of several studies is derived from, given each one's `derived_from`."""
    if len(set(sources.values())) == 1:
        return next(iter(sources.values()))
    return ", and ".join(f"{source} in {study}" for study, source in sources.items() if source)
