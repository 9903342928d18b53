"""How far the fits are, by time: one model's fit may take a thousand times another's."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from restdx.execution.tasks import Task
from restdx.progress import Bar


class Clock:
    """Moves a bar as fits run and end."""

    def __init__(self, tasks: Sequence[Task], bar: Bar) -> None:
        self.bar, self.total = bar, len(tasks)
        self.left = Counter(task.name for task in tasks)
        self.is_light = {task.name: task.model.tags.is_light for task in tasks}
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.started: dict[Task, float] = {}
        self.guesses: dict[str, float] = {}  # of one fit of each model
        self.at_a_time, self.began = 1, time.monotonic()

    def running(self, task: Task, share: float) -> None:
        """A fit says how far it is."""
        elapsed = time.monotonic() - self.started.setdefault(task, time.monotonic())
        self.at_a_time = max(self.at_a_time, len(self.started))
        if share and task.name not in self.seconds:
            self.guesses[task.name] = elapsed / share
        self._show()

    def finished(self, task: Task, seconds: float) -> None:
        """A fit has ended."""
        self.started.pop(task, None)
        self.left[task.name] -= 1
        self.seconds[task.name].append(seconds)
        self.guesses[task.name] = fmean(self.seconds[task.name])
        self._show()

    def _guess(self, name: str) -> float | None:
        """A light model says nothing of how long a network takes."""
        alike = [seconds for other, seconds in self.guesses.items() if self.is_light[other] == self.is_light[name]]
        return self.guesses.get(name, fmean(alike) if alike else None)

    def _seconds_left(self) -> float | None:
        guesses = {name: guess for name in +self.left if (guess := self._guess(name)) is not None}
        if len(guesses) < len(+self.left):
            return None
        now = time.monotonic()
        under_way = sum(min(now - at, guesses[task.name]) for task, at in self.started.items())
        work = sum(self.left[name] * guess for name, guess in guesses.items()) - under_way
        # Threads and a cluster's workers do not report, but their fits' times show how many ran at once.
        busy = sum(map(sum, self.seconds.values())) / (now - self.began + 1e-9)
        return work / max(self.at_a_time, busy)

    def _show(self) -> None:
        self.bar.count_down(self._seconds_left(), f"{self.total - self.left.total()} of {self.total} fits")
