"""Progress on standard error: bars on a terminal, a line now and then in a log, nothing unless asked."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 20
_shown = ContextVar("progress", default=False)


@contextmanager
def showing_progress(shown: bool = True) -> Iterator[None]:
    """Turn bars and messages on or off for the length of a block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def say(message: str) -> None:
    """Print a line on standard error, if progress is being shown."""
    if _shown.get():
        Console(stderr=True).print(message, markup=False, highlight=False, soft_wrap=True)


class Bar:
    """A progress bar, used in a `with` block."""

    def __init__(self, title: str) -> None:
        self.title, self.shown = title, _shown.get()
        self.console = Console(stderr=True)
        columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}", markup=False)
        hidden = not (self.shown and self.console.is_terminal)
        self.progress = Progress(*columns, console=self.console, transient=True, disable=hidden)
        self.task = self.progress.add_task("", total=1)
        self.started = self.moved = self.last_line = time.monotonic()

    def __enter__(self) -> "Bar":
        if not self.progress.disable:
            self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.progress.disable:
            self.progress.stop()

    def update(self, done: float, status: str = "") -> None:
        """Move the bar to a share of work that goes at an even pace."""
        self._show(done, (time.monotonic() - self.started) * (1 - done) / done if done else None, status)

    def count_down(self, seconds: float | None, status: str) -> None:
        """Spread what is left of the bar over the time left. When that grows, the bar slows, and never stands."""
        done, passed = self.progress.tasks[0].completed, time.monotonic() - self.moved
        if seconds is not None:
            done += (1 - done) * passed / (passed + seconds + 1e-9)
            self.moved += passed
        self._show(done, seconds, status)

    def _show(self, done: float, seconds: float | None, status: str) -> None:
        """In a log, a line is printed if one is due."""
        now = time.monotonic()
        left = "time left not yet known" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"
        text = ", ".join(filter(None, (f"{done:.0%}", status, left)))
        self.progress.update(self.task, completed=done, description=text)
        if self.shown and self.progress.disable and now - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line = now
            self.console.print(f"{self.title}: {text}", markup=False, highlight=False, soft_wrap=True)


def tracked(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Yield the items, and move a bar as each is dealt with."""
    with Bar(title) as bar:
        for done, item in enumerate(items, 1):
            yield item
            bar.update(done / total)
