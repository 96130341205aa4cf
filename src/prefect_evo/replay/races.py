"""Timing workloads on two versions in pairs, until the engine can say which lose too much."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from prefect_evo.replay.players import Cost, Workload
from prefect_evo.replay.versions import Versions
from prefect_evo.stats.decide import Answer, Question, decide
from prefect_evo.stats.design import Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains

_DESIGN = Design(Sampler.IN_TURN, Estimator.RANKS)
_FALSE_ALARMS, _MOST_PAIRS, _FIRST_PAIRS, _MOST_AT_ONCE = 0.01, 13, 2, 5
_PAIRS_IF_LATE = 8
_TICK = 1e-7
Draw = Callable[[Sequence["Race"]], Iterable[tuple[Cost, Cost]]]
"""Times one more pair for each of some races."""


@dataclass(eq=False)
class Race:
    """Does the new code take over `allowed` times as long as the old? With no workload: to load?"""

    workload: Workload | None
    allowed: float
    least_seconds: float = 0.0
    """A smaller loss does not count."""
    pairs: list[tuple[Cost, Cost]] = field(default_factory=list)
    """The new code's cost, and the old one's."""
    answer: Answer = Answer.MORE

    @property
    def is_lost(self) -> bool:
        return self.answer is Answer.YES

    @property
    def ratio(self) -> float:
        """The new code's time as a multiple of the old one's."""
        return self._ratio(self._clock)

    @property
    def seconds(self) -> tuple[float, float]:
        """The old code's and the new one's."""
        old = statistics.median(theirs for _, theirs in self.times(self._clock))
        return old, old * self.ratio

    def times(self, clock: str) -> list[tuple[float, float]]:
        """What it takes more to use the new code's results is part of its time."""
        found = []
        for ours, theirs in self.pairs:
            put_off = getattr(ours, f"use_{clock}") - getattr(theirs, f"use_{clock}")
            own, usual = getattr(ours, clock), max(getattr(theirs, clock), _TICK)
            if ours.done < theirs.done:  # It ran into its limit.
                own = own * theirs.done / ours.done if ours.done else 10 * usual
            found.append((max(own + put_off, own / 10, _TICK), usual))
        return found

    def add(self, new: Cost, old: Cost) -> bool:
        """False if the two did not do the same work."""
        if old.stopped or new.stopped not in ("", "time") or len(new.errors) > len(old.errors):
            return False
        self.pairs.append((new, old))
        return True

    def look(self, level: float) -> None:
        """Other work moves the CPU's clock the least. The wall's must agree, since code may wait or fork."""
        old, new = self.seconds
        is_suspect = min(self._ratio(self._clock), self._ratio("wall")) > self.allowed
        if not is_suspect or (self.least_seconds and new - old < self.least_seconds):
            is_clear = self.ratio < 0.8 * self.allowed or len(self.pairs) >= _FIRST_PAIRS
            is_close = self.ratio > self.allowed and len(self.pairs) < 2 * _FIRST_PAIRS and not is_suspect
            self.answer = Answer.NO if is_clear and not is_close else Answer.MORE
            return
        # As for a gain: the estimate must reach the limit, and half of it must be proven.
        margin = (1 + self.allowed) / 2 if self.allowed > 1 else self.allowed
        gains = Gains.of(
            ((ours, theirs * margin) for ours, theirs in self.times(self._clock)), maximize=False
        )
        self.answer = (
            decide(gains, Question.loss(level), _DESIGN, _MOST_PAIRS) if self.pairs[4:] else Answer.MORE
        )

    @property
    def _clock(self) -> str:
        """The wall's, for code that mostly waits."""
        busy = max(min(one.cpu / max(one.wall, _TICK) for one in pair) for pair in self.pairs)
        return "cpu" if busy > 0.3 else "wall"

    def _ratio(self, clock: str) -> float:
        return statistics.median(ours / theirs for ours, theirs in self.times(clock))


def settle(versions: Versions, races: Sequence[Race], *, pairs: int, seconds: float) -> None:
    """Time them on the two players, in at least that many pairs, until each has its answer."""
    end = versions.clock() + seconds
    run_races(races, partial(_draw, versions), pairs, lambda: versions.clock() > end)


def measure(versions: Versions, races: Sequence[Race], *, pairs: int) -> None:
    """Only estimate their ratios."""
    for _ in range(pairs):
        for race, pair in zip(races, _draw(versions, races), strict=True):
            race.add(*pair)


def _draw(versions: Versions, races: Sequence[Race]) -> Iterator[tuple[Cost, Cost]]:
    workloads = [race.workload for race in races if race.workload]
    sides = versions.context.rng.sample([versions.new, versions.old], 2)
    costs = {side: side.time(workloads) for side in sides}
    ours, theirs = costs[versions.new], costs[versions.old]
    timed = zip(ours.workloads, theirs.workloads, strict=True)
    return (next(timed) if race.workload else (ours.load, theirs.load) for race in races)


def run_races(races: Sequence[Race], draw: Draw, pairs: int, is_late: Callable[[], bool]) -> None:
    """Past the first few pairs only the likeliest losses go on, and once it is late only one does."""
    level = _FALSE_ALARMS / max(min(len(races), _MOST_AT_ONCE), 1)
    for drawn in range(_MOST_PAIRS):
        pending = [race for race in races if race.answer is Answer.MORE or (drawn < pairs and race.pairs)]
        if drawn > _FIRST_PAIRS:
            pending = sorted(pending, key=lambda race: race.allowed / race.ratio)
            pending = pending[: 1 if is_late() else _MOST_AT_ONCE]
        if not pending or (is_late() and (drawn >= _PAIRS_IF_LATE or any(race.is_lost for race in races))):
            return
        for race, pair in zip(pending, draw(pending), strict=True):
            if race.add(*pair):
                race.look(level)
            else:
                race.answer = Answer.UNKNOWN
