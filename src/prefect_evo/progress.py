"""The running commentary, and the long steps under way. They reach the terminal and Prefect's UI."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from prefect_evo.hooks.secrets import mask
from prefect_evo.text import duration, one_line
from prefect_evo.timesheet import Work, counted_as

FIRST_REMINDER, NEXT_REMINDER = 10, 28
"""The seconds of silence before a line names a step, and the least between two such lines."""
REMINDER = "is_reminder"
"""The attribute of such a line's record. A terminal leaves it out, since it shows bars."""
_MOST_IN_A_LINE = 3


class Standing(NamedTuple):
    """How far a step has got. Whatever is not known is None or empty."""

    share: float | None = None
    seconds_left: float | None = None
    is_limit: bool = False
    """Whether those seconds are the most that it can take, and not a guess."""
    tally: str = ""
    """Such as `run 3 of 12`."""

    @classmethod
    def by_clock(cls, passed: float, about: float | None, at_most: float | None = None) -> "Standing":
        """A guess that has been overrun is dropped."""
        if about and passed < about < (at_most or about + 1):
            return cls(passed / about, about - passed)
        if at_most and passed < at_most:
            return cls(passed / at_most, at_most - passed, is_limit=True)
        return cls()

    def __str__(self) -> str:
        if self.seconds_left is None:
            return self.tally
        seconds = max(1, self.seconds_left)
        if self.is_limit and seconds > 60:
            seconds = 60 * math.ceil(seconds / 60)
        left = f"{'at most' if self.is_limit else 'about'} {duration(seconds)} left"
        return f"{self.tally}, {left}" if self.tally else left


@dataclass(eq=False)
class LongStep:
    title: str
    standing_after: Callable[[float], Standing]
    outer: "LongStep | None"
    began: float = field(default_factory=time.monotonic)
    context: Context = field(default_factory=copy_context)
    """A line about it is logged in this, by which Prefect knows its run."""
    was_named: bool = False


class Shown(NamedTuple):
    step: LongStep
    passed: float
    standing: Standing

    def __str__(self) -> str:
        parts = [f"{duration(self.passed)} so far", str(self.standing)]
        return f"{self.step.title} ({', '.join(filter(None, parts))})"


@contextlib.contextmanager
def long_step(
    title: str,
    work: Work | None = None,
    *,
    about: float | None = None,
    at_most: float | None = None,
    standing: Callable[[float], Standing] | None = None,
) -> Iterator[None]:
    """Around anything that may take long, in any thread. A step that turns out quick shows nothing.

        with long_step(f"{experiment.id}: the agent is editing", Work.AGENTS, about=usual, at_most=timeout):

    A terminal shows a bar, and a log gets a line whenever it has been silent for a while. The time left is
    from the seconds in `about` and `at_most`, or else from `standing`, which another thread calls with the
    seconds that have passed. In a run, the time counts as `work`, or else as that of the step around it.
    """
    standing = standing or partial(Standing.by_clock, about=about, at_most=at_most)
    step = LongStep(one_line(mask(title)), standing, _innermost.get(None))
    token = _innermost.set(step)
    _board.add(step)
    try:
        with counted_as(work):
            yield
    finally:
        _board.steps.remove(step)
        _innermost.reset(token)


def under_way(now: float, *, for_seconds: float = 0) -> list[Shown]:
    """The steps that have lasted so long, oldest first. One with nothing to add gives way to those in it."""
    steps = [step for step in [*_board.steps] if now - step.began >= for_seconds]
    outer = {step.outer for step in steps}
    shown = [Shown(step, now - step.began, step.standing_after(now - step.began)) for step in steps]
    return [one for one in shown if one.step not in outer or one.standing != Standing()]


def remind(now: float) -> None:
    """Say what is under way, if nothing has been said for a while."""
    silence = now - _board.spoke_at
    if silence < FIRST_REMINDER or now - _board.reminded_at < NEXT_REMINDER:
        return
    shown = under_way(now)
    has_news = any(one.passed >= FIRST_REMINDER and not one.step.was_named for one in shown)
    if not (has_news or (shown and silence >= NEXT_REMINDER)):
        return
    for one in shown:
        one.step.was_named = True
    shown[-1].step.context.copy().run(progress.info, _line_about(shown), extra={REMINDER: True})
    _board.spoke_at = _board.reminded_at = now


def _line_about(shown: Sequence[Shown]) -> str:
    more = f"; and {len(shown) - _MOST_IN_A_LINE} more" if len(shown) > _MOST_IN_A_LINE else ""
    return f"Under way: {'; '.join(map(str, shown[:_MOST_IN_A_LINE]))}{more}."


class _Board:
    """The long steps of this process. While there are any, a thread reminds the user of them."""

    def __init__(self) -> None:
        self.steps: list[LongStep] = []
        self.spoke_at = self.reminded_at = -math.inf
        self._lock, self._is_watched = threading.Lock(), False

    def add(self, step: LongStep) -> None:
        with self._lock:
            self.steps.append(step)
            if not self._is_watched:
                self._is_watched, self.spoke_at = True, step.began
                threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                if not self.steps:
                    self._is_watched = False
                    return
            remind(time.monotonic())


def _masked(record: logging.LogRecord) -> bool:
    record.msg, record.args = mask(record.getMessage()), None
    _board.spoke_at = time.monotonic()
    return True


_board = _Board()
_innermost: ContextVar[LongStep] = ContextVar("long step")

progress = logging.getLogger("prefect_evo")
progress.setLevel(logging.INFO)
progress.addFilter(_masked)
