"""Where a cohort came from, and who was left out on the way."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from restdx.cohort.account import Account

Cause: TypeAlias = Literal["duplicate", "no scan", "no row", "unreadable", "other"]
NO_SESSION = "no series in that session"


class Exclusion(NamedTuple):
    """Someone who was found, and is not analysed."""

    participant_id: str
    reason: str  # in words that everyone left out for it shares
    detail: str = ""  # what is particular to this person
    cause: Cause = "other"  # the kind of reason, where something depends on it


@dataclass(frozen=True)
class Provenance:
    """Where a cohort came from, and what happened to it on the way."""

    name: str = "cohort"  # what reports call it
    simulated: bool = False  # whether its people are simulated
    exclusions: tuple[Exclusion, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    screened: bool = False  # whether it was searched for copies of a scan
    layout: str = "arrays"  # the tool whose folders it was read from
    low_pass: float | None = None  # the publisher's filter in Hz, where that is known
    # The IDs of pairs of scans that look like one person's; None until it has been searched for them.
    rescans: tuple[tuple[str, str], ...] | None = None
    account: Account = field(default_factory=Account)  # what became of every file and column, and what was inferred
    matrix_values: str | None = None  # what its files of matrices held, such as "fisher-z"
    conditions: tuple[str, ...] = ()  # what its people were selected by

    def left_out_for(self, cause: Cause) -> list[Exclusion]:
        """The exclusions of one kind."""
        return [each for each in self.exclusions if each.cause == cause]
