"""`--add-atlas`: which atlases are read, and which are derived from those."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from restdx.atlases import KNOWN_ATLASES, Atlas, atlas_called, atlas_names
from restdx.cohort import Cohort
from restdx.cohort.deriving import with_derived
from restdx.errors import unknown


@dataclass(frozen=True)
class Additions:
    """What the user asked for."""

    wanted: Sequence[str]  # the atlases that they named; none for the study's usual ones
    sources: Mapping[str, str]  # each atlas to add, and what to derive it from if they said
    given: Mapping[str, Atlas]  # their own tables of regions

    @classmethod
    def of(cls, typed: Sequence[str] | str, wanted: Sequence[str], given: Mapping[str, Atlas]) -> "Additions":
        """From items such as "ho112" or "ho112=cc200"."""
        items = [item.partition("=") for item in atlas_names(typed if isinstance(typed, str) else ",".join(typed))]
        sources = {name.strip(): source.strip() for name, _, source in items if name}
        for name in sources:
            if not atlas_called(name, given):
                raise unknown("atlas for --add-atlas", name, [*KNOWN_ATLASES, *given])
        return cls(wanted, sources, given)

    def lacking_in(self, recorded: Collection[str]) -> "Additions":
        """An atlas that a study has is read, unless the user chose others or named its source."""
        read = {name for name in recorded if not self.sources.get(name) and (name in self.wanted or not self.wanted)}
        wanted = self.wanted or [name for name in self.sources if name in read and any(self.sources.values())]
        return replace(self, wanted=wanted, sources={n: source for n, source in self.sources.items() if n not in read})

    @property
    def to_read(self) -> list[str]:
        """Empty for the study's usual atlases."""
        named = (*self.wanted, *self.sources.values())
        return [name for name in dict.fromkeys(named) if name and name not in self.sources]

    def applied_to(self, cohort: Cohort) -> Cohort:
        """The cohort with the added atlases, and without any that was only read to derive them."""
        for name, source in self.sources.items():
            atlas = atlas_called(name, self.given)
            assert atlas
            cohort = with_derived(cohort, atlas, source)
        if not (self.wanted and self.sources):
            return cohort
        return replace(
            cohort, stores={n: each for n, each in cohort.stores.items() if n in (*self.wanted, *self.sources)}
        )
