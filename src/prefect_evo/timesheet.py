"""Where a run's time goes. Steps that are under way together share each second, so the parts add up."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import TypedDict


class Work(StrEnum):
    """What a step's time counts as."""

    AGENTS = "agents"  # And models, in any role.
    GATES = "gates"
    TIMING = "timing"
    CHECKS = "checks"
    BASELINE = "baseline"
    SETUP = "setup"
    CLUSTER = "cluster"  # A whole evaluation in another process, whose steps are not seen.
    WAITING = "waiting"  # For a lane.
    PAUSED = "paused"  # By the user, or by a usage limit.
    PEVO = "pevo"  # Only the moments in which nothing else is under way.


class TimeSpent(TypedDict):
    seconds: dict[str, float]
    """By the kind of work."""
    search: float
    """The seconds in which an experiment was under way."""
    agents_at_work: float
    """Those of them in which at least one agent or model was at work."""


@dataclass(eq=False)
class _Entry:
    work: Work
    outer: "_Entry | None"


class Timesheet:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._settled_at = clock, clock()
        self._lock = threading.Lock()
        self._open: list[_Entry] = []
        self._experiments = 0
        self._is_paused = False
        self._seconds = defaultdict[str, float](float)
        self._search = self._agents_at_work = 0.0

    @contextlib.contextmanager
    def doing(self, work: Work) -> Iterator[None]:
        """Work that begins inside the block takes its place while that lasts."""
        entry = _Entry(work, _innermost.get(None))
        with self._settled():
            self._open.append(entry)
        token = _innermost.set(entry)
        try:
            yield
        finally:
            _innermost.reset(token)
            with self._settled():
                self._open.remove(entry)

    @contextlib.contextmanager
    def experiment(self) -> Iterator[None]:
        with self._settled():
            self._experiments += 1
        try:
            yield
        finally:
            with self._settled():
                self._experiments -= 1

    def set_paused(self, is_paused: bool) -> None:
        with self._settled():
            self._is_paused = is_paused

    def so_far(self) -> TimeSpent:
        with self._settled():
            return TimeSpent(
                seconds={str(work): round(seconds, 3) for work, seconds in self._seconds.items()},
                search=round(self._search, 3),
                agents_at_work=round(self._agents_at_work, 3),
            )

    @contextlib.contextmanager
    def _settled(self) -> Iterator[None]:
        """Share out the time since the last change, and hold the lock for the next."""
        with self._lock:
            now = self._clock()
            passed, self._settled_at = now - self._settled_at, now
            replaced = {entry.outer for entry in self._open}
            under_way = [entry.work for entry in self._open if entry not in replaced]
            under_way = [work for work in under_way if work is not Work.PEVO]
            under_way = under_way or [Work.PAUSED if self._is_paused else Work.PEVO]
            for work in under_way:
                self._seconds[work] += passed / len(under_way)
            if self._experiments:
                self._search += passed
                if Work.AGENTS in under_way:
                    self._agents_at_work += passed
            yield


_innermost: ContextVar[_Entry] = ContextVar("innermost")
current_timesheet: ContextVar[Timesheet] = ContextVar("timesheet")


@contextlib.contextmanager
def keeping_time() -> Iterator[Timesheet]:
    """The caller's timesheet, or else a new one."""
    token = current_timesheet.set(sheet := current_timesheet.get(None) or Timesheet())
    try:
        yield sheet
    finally:
        current_timesheet.reset(token)


def counted_as(work: Work | None) -> contextlib.AbstractContextManager[None]:
    """Count the block's time, if a run is keeping time. `progress.long_step` also shows it."""
    sheet = current_timesheet.get(None)
    return sheet.doing(work) if sheet and work else contextlib.nullcontext()
