"""The account of a reading: what was found, what became of each thing, and what was inferred."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import pandas as pd

from restdx.errors import first_few

Kind: TypeAlias = Literal["file", "sheet", "row", "column"]


class Entry(NamedTuple):
    """One thing that was found."""

    kind: Kind
    name: str  # which: a path, or a place in a file
    used: bool  # whether it was used
    outcome: str  # what it was used as, or why it was passed over, in words that all such things share


class Decision(NamedTuple):
    """Something that the files did not state, and restdx inferred."""

    choice: str  # what was taken to be so
    evidence: str
    option: str = ""  # what to give if that is wrong; empty where only changing the files would do

    def __str__(self) -> str:
        return f"{self.choice}: {self.evidence}." + (f" Otherwise give {self.option}." if self.option else "")


@dataclass(frozen=True)
class Account:
    """How a cohort was read."""

    entries: tuple[Entry, ...] = ()  # every file, and every sheet, column and unused row of its tables
    decisions: tuple[Decision, ...] = ()

    def __add__(self, other: "Account") -> "Account":
        entries, decisions = self.entries + other.entries, self.decisions + other.decisions
        return Account(tuple(dict.fromkeys(entries)), tuple(dict.fromkeys(decisions)))

    def with_reading(self, other: "Account") -> "Account":
        """Of two readings of one study: what either used was not passed over."""
        both = self + other
        used = {(each.kind, each.name) for each in both.entries if each.used}
        entries = {
            (each.kind, each.name): each
            for each in both.entries[::-1]
            if each.used or (each.kind, each.name) not in used
        }
        return Account(tuple(entries.values())[::-1], both.decisions)

    def table(self) -> pd.DataFrame:
        """Every entry, then every decision."""
        rows: list[tuple[str, ...]] = [
            (e.kind, e.name, "used" if e.used else "passed over", e.outcome) for e in self.entries
        ]
        rows += [("decision", each.choice, "inferred", each.evidence) for each in self.decisions]
        return pd.DataFrame(rows, columns=["kind", "name", "status", "outcome"])

    def summary(self, used: bool) -> list[str]:
        """A sentence for each kind of thing and outcome."""
        names: dict[tuple[Kind, str], list[str]] = {}
        for entry in self.entries:
            if entry.used == used:
                names.setdefault((entry.kind, entry.outcome), []).append(entry.name)
        sentences = []
        for (kind, outcome), own in names.items():
            things = f"1 {kind}" if len(own) == 1 else f"{len(own):,} {kind}s"
            shown = first_few(own, 2 if kind == "file" else 6)
            sentences.append(f"{things} as {outcome}: {shown}." if used else f"{things} ({outcome}): {shown}.")
        return sentences
