"""Telling a gain from luck. Every value here is signed so that more is better.

Under no true gain, the random order of each pair makes the differences symmetric about zero,
whatever the noise and the drift. Both tests for a win rest on that alone. The noise estimate and
the screening run serve only to give up early, which can never add a false win.
The constants were chosen with benchmarks/verdicts.py.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

ALPHA = 0.002
"""The one-sided level of each look."""
FEWEST_PAIRS, MOST_PAIRS = 5, 16
CALIBRATION_RUNS = 8
RESOLUTION = 2
"""Gains of fewer standard deviations than this are often missed."""

_SCREEN_MARGIN = 0.5
_FUTILE_SLOPE, _FUTILE_SLACK, _SPIKE = 0.9, 1.5, 2.5

Draw = Callable[[], float]


@dataclass
class Comparison:
    """Fresh runs of a candidate and of what it is compared with, pair by pair."""

    candidate: list[float] = field(default_factory=list)
    parent: list[float] = field(default_factory=list)
    better: bool = False
    proven: bool = False

    @property
    def gains(self) -> list[float]:
        return [ours - theirs for ours, theirs in zip(self.candidate, self.parent, strict=True)]


def same(first: float, second: float) -> bool:
    """Equal but for the rounding that a changed order of additions brings."""
    return math.isclose(first, second, rel_tol=1e-13)


def spread_of(values: Sequence[float]) -> float:
    """One run's standard deviation, estimated so that a spike or two does not inflate it."""
    gaps = [abs(first - second) for first, second in itertools.combinations(values, 2)]
    return (median(gaps) / 0.954 or _deviation(values)) if gaps else 0.0


def interleave(run_candidate: Draw, run_parent: Draw, rng: random.Random, pairs: int) -> Iterator[Comparison]:
    """Yield the growing comparison after each pair. Of two pairs, each side goes first in one."""
    comparison = Comparison()
    sides = [(comparison.candidate, run_candidate), (comparison.parent, run_parent)]
    for number in range(pairs):
        if number % 2 or rng.random() < 0.5:
            sides.reverse()
        for values, run in sides:
            values.append(run())
        yield comparison


def compare(
    screened: float,
    run_candidate: Draw,
    run_parent: Draw,
    *,
    parent_score: float | None,
    spread: float,
    rng: random.Random,
    most_pairs: int | None = None,
) -> Comparison:
    """Decide whether a candidate, whose screening run gave `screened`, beats its parent."""
    # The parent's stored score may be from a faster or a slower hour, so it gets a fresh run too.
    fresh_lead = screened - run_parent()
    leads = fresh_lead, fresh_lead if parent_score is None else screened - parent_score
    if min(leads) <= 0 and max(leads) <= _SCREEN_MARGIN * spread:
        return Comparison()
    pairs = min(most_pairs or MOST_PAIRS, MOST_PAIRS)
    for comparison in interleave(run_candidate, run_parent, rng, pairs):
        gains = comparison.gains
        if len(gains) >= FEWEST_PAIRS and _is_proof(gains):
            comparison.better = comparison.proven = True
            return comparison
        if _is_futile([fresh_lead, *gains], spread):
            return comparison
    if pairs < MOST_PAIRS:  # The user capped the repeats, and takes a likely gain for a proven one.
        comparison.better = median(gains) > 0 and fmean(gains) > 1.645 * spread * math.sqrt(2 / pairs)
    return comparison


def interval(gains: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """The t interval of the mean gain."""
    from scipy.special import stdtrit

    if len(gains) < 2:
        return None
    half = float(stdtrit(len(gains) - 1, (1 + confidence) / 2)) * _deviation(gains) / math.sqrt(len(gains))
    return fmean(gains) - half, fmean(gains) + half


def is_worse(gains: Sequence[float], spread: float) -> bool:
    """Whether a loss is more than noise, at a one-sided 5%."""
    bounds = interval(gains, 0.9)
    return bounds[1] < 0 if bounds else gains[0] < -1.645 * spread * math.sqrt(2)


def is_needless(losses: Sequence[float], gain: float) -> bool | None:
    """Whether taking a change out costs nothing that shows, and surely under a quarter of the whole gain.

    None while more pairs could tell.
    """
    if len(losses) < FEWEST_PAIRS or not (bounds := interval(losses, 0.98)):
        return None
    if bounds[0] > 0:
        return False
    return True if len(losses) >= CALIBRATION_RUNS and bounds[1] < gain / 4 else None


def _is_proof(gains: Sequence[float]) -> bool:
    """A paired t-test, or a sign test, which one slow run cannot drown."""
    from scipy.special import bdtr

    bounds = interval(gains, 1 - 2 * ALPHA)
    losses = sum(gain <= 0 for gain in gains)
    return bool(bounds and bounds[0] > 0) or (
        fmean(gains) > 0 and float(bdtr(losses, len(gains), 0.5)) < ALPHA
    )


def _is_futile(gains: Sequence[float], spread: float) -> bool:
    """Whether the gains so far look more like none than like one that we could resolve."""
    if len(gains) > 3:
        spread = min(spread, _deviation(gains) / math.sqrt(2))
    if not spread:
        return sum(gains) <= 0
    evidence = sum(max(-_SPIKE, min(_SPIKE, gain / spread)) for gain in gains)
    return evidence < _FUTILE_SLOPE * len(gains) - _FUTILE_SLACK


def _deviation(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)
