"""Which of a person's sessions `--session` means."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from restdx.errors import InputError, first_few

JOIN, FIRST, LAST = "join", "first", "last"
EARLY = ("", "pre", "before", "baseline", "bl", "screening", "test")
DATE_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%d %b %y", "%b %d %Y")
PACKED_DATE_FORMATS = ("%Y%m%d", "%d%m%Y", "%m%d%Y")


def by_name(session: str) -> tuple[int, str]:
    """A key to sort by: numbers by their value, and the usual words for a first visit before the others."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(9), session.lower())  # week2 comes before week12
    return (int(session), "") if session.isdecimal() else (-1 if is_early(session) else 10**9, padded)


def is_early(session: str) -> bool:
    """Whether it is a usual word for a first visit."""
    return session.lower() in EARLY


def in_time(sessions: Iterable[str]) -> list[str]:
    """Sessions from the first to the last. Names that do not show their order are refused."""
    names = sorted(set(sessions), key=by_name)
    if len(names) < 2:
        return names
    orders = _orders_as_dates(names)
    if len(orders) > 1:
        raise InputError(
            f"The sessions {first_few(names)} are in another order if the day comes before the month. Write the dates "
            "as 2021-02-15, or name one with --session."
        )
    if orders:
        return list(orders.pop())
    # week2 and week12 share a form, as do a and b. month3 and week2 do not.
    forms = {re.sub(r"\d+|^[a-z]$", "#", name.lower()) for name in names if not is_early(name)}
    if len(forms) > 1:
        raise InputError(
            f"The names of the sessions {first_few(names)} do not show which came first. Name one with --session."
        )
    return names


def _orders_as_dates(names: list[str]) -> set[tuple[str, ...]]:
    """The order under each way of writing dates that fits all the names."""
    packed = all(re.fullmatch(r"\d{8}", name) for name in names)
    orders = set()
    for form in PACKED_DATE_FORMATS if packed else DATE_FORMATS:
        with suppress(ValueError):
            dates = {name: datetime.strptime(re.sub(r"\W+", " ", name), form) for name in names}
            if all(date.year > 1980 for date in dates.values()):
                orders.add(tuple(sorted(names, key=dates.__getitem__)))
    return orders


def named(sessions: Iterable[str], wanted: str) -> str | None:
    """The session of that name, however it is spelled, or None."""
    return next((name for name in sessions if name and by_name(name) == by_name(wanted.removeprefix("ses-"))), None)


def meant(sessions: Iterable[str], wanted: str) -> str | None:
    """The session of that name, else the first or the last if that is what is wanted, else None."""
    own = list(sessions)
    if (name := named(own, wanted)) or wanted.lower() not in (FIRST, LAST):
        return name
    if wanted.lower() == FIRST and len(early := {name for name in own if name and is_early(name)}) == 1:
        return early.pop()  # The others' order does not matter then.
    return in_time(own)[0 if wanted.lower() == FIRST else -1]
