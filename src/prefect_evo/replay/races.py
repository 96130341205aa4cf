"""Timing workloads on two versions in pairs, until the engine can say which lose too much."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.replay.players import IDLE, Cost, Workload
from prefect_evo.replay.versions import Versions
from prefect_evo.stats.decide import Answer, Question, decide
from prefect_evo.stats.design import FEWEST_PAIRS, Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains

_DESIGN = Design(Sampler.IN_TURN, Estimator.RANKS)
_FALSE_ALARMS, _MOST_AT_ONCE = 0.01, 4
_FIRST_PAIRS, _PAIRS_IF_LATE, _MOST_PAIRS = 2, 8, 13
_MOST_OVERTIME = 9
_TICK = 1e-7
_MORE_TO_USE = 1.06
"""Using results may take longer than getting them, so its noise counts only past this ratio."""
_WAITING = 0.3
"""The share of its time past which a benchmark is said to wait."""
_PARALLEL = 1.25
"""The most cores that code may keep busy for its CPU time to be its time."""
_LOOKS_AT_THE_CLOCK = 3

Draw = Callable[[Sequence["Race"]], Iterable[tuple[Cost, Cost]]]
"""Times one more pair for each of some races."""


@dataclass(eq=False)
class Race:
    """Does the new code take over `allowed` times as long as the old? With no workload: to load?"""

    workload: Workload | None
    allowed: float
    least_seconds: float = 0.0
    """A smaller loss does not count."""
    clock: str = "cpu"
    pairs: list[tuple[Cost, Cost]] = field(default_factory=list)
    """The new code's cost, and the old one's."""
    answer: Answer = Answer.MORE

    @property
    def is_lost(self) -> bool:
        return self.answer is Answer.YES

    @property
    def seems_lost(self) -> bool:
        """Whether the estimate is over the limit, though the noise may have left that unproven."""
        return self.is_lost or (len(self.pairs) >= FEWEST_PAIRS and self.ratio > self.allowed)

    @property
    def ratio(self) -> float:
        """The new code's time as a multiple of the old one's."""
        return median(ours / theirs for ours, theirs in self.times())

    @property
    def seconds(self) -> tuple[float, float]:
        """The old code's and the new one's."""
        old = median(theirs for _, theirs in self.times())
        return old, old * self.ratio

    @property
    def ratio_of_calls(self) -> float:
        """The same, without using the results."""
        return median(ours / theirs for ours, theirs in self.times(with_use=False))

    @property
    def puts_off(self) -> bool:
        """Whether the new code's results take clearly longer to use."""
        return median(ours / theirs for ours, theirs in self._uses()) > _MORE_TO_USE

    def add(self, new: Cost, old: Cost) -> bool:
        """False if the two did not do the same work."""
        if old.stopped or new.stopped not in ("", "time") or len(new.errors) > len(old.errors):
            return False
        self.pairs.append((new, old))
        return True

    def look(self, level: float, most: int) -> None:
        """As for a gain, the estimate must reach the limit, and half of it must be proven."""
        (old, new), drawn = self.seconds, len(self.pairs)
        if self._is_within_limits(new, old):
            self.answer = Answer.NO if self._has_enough_pairs_to_pass() else Answer.MORE
        elif drawn < FEWEST_PAIRS:
            self.answer = Answer.MORE
        else:
            margin = min((1 + self.allowed) / 2, self.allowed)
            gains = Gains.of(((ours, theirs * margin) for ours, theirs in self.times()), maximize=False)
            self.answer = decide(gains, Question.loss(level), _DESIGN, most)

    def _has_enough_pairs_to_pass(self) -> bool:
        if len(self.pairs) < _FIRST_PAIRS:  # One spike on the old side would pass for a gain that is gone.
            return self.allowed >= 1 and self.ratio < 0.8 * self.allowed
        if len(self.pairs) > _FIRST_PAIRS:
            return True
        # One spike can pull the median of two pairs under the limit.
        return all(self._is_within_limits(ours, theirs) for ours, theirs in self.times())

    def _is_within_limits(self, new: float, old: float) -> bool:
        return new <= self.allowed * old or (self.least_seconds > 0 and new - old < self.least_seconds)

    def _uses(self) -> list[list[float]]:
        return [[getattr(one, f"use_{self.clock}") + _TICK for one in pair] for pair in self.pairs]

    def times(self, *, with_use: bool = True) -> list[tuple[float, float]]:
        """What it takes more to use the new code's results is part of its time."""
        uses, puts_off = self._uses(), with_use and self.puts_off
        found = []
        for (ours, theirs), (our_use, their_use) in zip(self.pairs, uses, strict=True):
            own, usual = (getattr(one, self.clock) + _TICK for one in (ours, theirs))
            if ours.done != theirs.done:  # One ran into its limit.
                own = own * theirs.done / ours.done if ours.done else 10 * usual
            found.append((own + max(our_use - their_use, 0) if puts_off else own, usual))
        return found


class Track:
    """Times the races of one language. The two versions share a core, unless one waits or uses several."""

    def __init__(self, versions: Versions) -> None:
        self._versions, self._rng = versions, versions.context.rng
        self._clock = "wall" if _waits(versions.context) else ""

    def settle(self, races: Sequence[Race], *, seconds: float) -> None:
        """Until each has its answer."""
        end = self._versions.clock() + seconds
        run_races(races, self._draw, lambda: self._versions.clock() - end)

    def measure(self, races: Sequence[Race], *, pairs: int) -> None:
        """Only estimate their ratios."""
        for _ in range(pairs):
            for race, pair in zip(races, self._draw(races), strict=True):
                race.add(*pair)

    def _choose_clock(self, workloads: Sequence[Workload]) -> str:
        """A short run that lost its core looks as if it waited, but not every time."""
        for _ in range(_LOOKS_AT_THE_CLOCK):
            busy = [_busy_cores(side.time(workloads)) for side in (self._versions.new, self._versions.old)]
            if max(busy) > max(1.4 * min(busy), _PARALLEL):  # A compiler's threads are on both sides.
                return "wall"
            if min(busy) >= IDLE:
                return "cpu"
        return "wall"

    def _draw(self, races: Sequence[Race]) -> list[tuple[Cost, Cost]]:
        new, old = self._versions.new, self._versions.old
        workloads = [race.workload for race in races if race.workload]
        if workloads and not self._clock:
            self._clock = self._choose_clock(workloads[:2])
        first, second = self._rng.sample([new, old], 2)
        if self._clock == "wall" or self._versions.context.config.pairing == "in-turn":
            both = first.time_with_loading(workloads), second.time_with_loading(workloads)
        else:
            both = first.time_beside(second, workloads, self._rng.randrange(1, 2**16))
        ours, theirs = both if first is new else both[::-1]
        timed = zip(ours.workloads, theirs.workloads, strict=True)
        for race in races:
            race.clock = self._clock or "cpu"
        return [next(timed) if race.workload else (ours.load, theirs.load) for race in races]


def track_of(versions: Versions) -> Track:
    return versions.context.once(f"track {versions.language}", lambda: Track(versions))


def run_races(races: Sequence[Race], draw: Draw, overtime: Callable[[], float]) -> None:
    """Past the first few pairs only the likeliest losses go on, and once it is late only one does."""
    level = _FALSE_ALARMS / max(min(len(races), _MOST_AT_ONCE), 1)
    for drawn in range(_MOST_PAIRS):
        pending = [race for race in races if race.answer is Answer.MORE]
        if drawn >= _FIRST_PAIRS:
            pending.sort(key=lambda race: race.allowed / race.ratio)
            pending = pending[: 1 if overtime() > 0 else _MOST_AT_ONCE]
        is_over = overtime() > (0 if any(race.is_lost for race in races) else _MOST_OVERTIME)
        if not pending or (is_over and drawn):
            return
        pairs = [*draw(pending)]
        for race, pair in zip(pending, pairs, strict=True):
            if not race.add(*pair):
                race.answer = Answer.UNKNOWN
            elif overtime() > 0 and len(race.pairs) >= _PAIRS_IF_LATE:
                race.look(_FALSE_ALARMS, len(race.pairs))
            else:
                race.look(level, _MOST_PAIRS)


def _waits(context: StageContext) -> bool:
    """Whether either side's benchmark mostly waits. The meter tells that from a busy machine."""
    so_far = context.evaluation
    pairs = so_far.comparison.alone if so_far.comparison else ()
    for runs in so_far.samples, [pair.parent for pair in pairs]:
        shares = [run.usage.waiting or 0 for run in runs if run.usage]
        if shares and min(shares) > _WAITING:
            return True
    return bool(context.config.gpus)


def _busy_cores(costs: Sequence[Cost]) -> float:
    return sum(one.cpu for one in costs) / (sum(one.wall for one in costs) + _TICK)
