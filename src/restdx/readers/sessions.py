"""Which of a person's sessions `--session` means."""

import re
from collections.abc import Iterable

JOIN, FIRST, LAST = "join", "first", "last"


def in_order(session: str) -> tuple[int, str]:
    """A key to sort by: numbers by their value, and the usual words for a first visit before the others.

    Args:
        session: Its name.
    """
    early = session.lower() in ("", "pre", "before", "baseline", "bl", "screening", "test")
    padded = re.sub(r"\d+", lambda number: number[0].zfill(9), session.lower())  # week2 comes before week12
    return (int(session), "") if session.isdecimal() else (-1 if early else 10**9, padded)


def named(sessions: Iterable[str], wanted: str) -> str | None:
    """The session of that name, however it is spelled, or None.

    Args:
        sessions: Those that there are.
        wanted: As the user typed it.
    """
    return next((name for name in sessions if name and in_order(name) == in_order(wanted.removeprefix("ses-"))), None)


def meant(sessions: Iterable[str], wanted: str) -> str | None:
    """The session of that name, else the first or the last if that is what is wanted, else None.

    Args:
        sessions: One person's.
        wanted: As the user typed it.
    """
    ordered = sorted(sessions, key=in_order)
    return named(ordered, wanted) or {FIRST: ordered[0], LAST: ordered[-1]}.get(wanted.lower())
