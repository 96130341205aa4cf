"""Acceptance rules: pure functions from the pairs so far to a decision. They run nothing.

Under no true gain, the random order of each pair makes the differences symmetric about zero,
whatever the noise and the drift. Both tests for a win rest on that alone. The noise estimate and
the screening run serve only to give up early, which can never add a false win.
The constants were chosen with benchmarks/verdicts.py.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean, median

from prefect_evo.core.evaluation.statistics import CALIBRATION_RUNS, deviation, interval
from prefect_evo.core.evaluation.values import Pair, Sample
from prefect_evo.core.objective import Objective

ALPHA = 0.002
"""The one-sided level of each look."""
FEWEST_PAIRS, MOST_PAIRS = 5, 16
_SCREEN_MARGIN = 0.5
_FUTILE_SLOPE, _FUTILE_SLACK, _SPIKE = 0.9, 1.5, 2.5

Draw = Callable[[], Sample]


class Decision(Enum):
    ACCEPT = auto()
    LIKELY = auto()  # A gain that is not proven, because the user capped the repeats.
    REJECT = auto()
    MORE = auto()


def gains_of(objective: Objective, pairs: Iterable[Pair]) -> list[float]:
    return [objective.gain(pair.candidate.score, pair.parent.score) for pair in pairs]


@dataclass(frozen=True)
class WinRule:
    """Accepts a candidate that beats its parent beyond the noise."""

    objective: Objective
    screen: Pair
    """The candidate's first run, and a fresh one of the parent, whose stored score may be out of date."""
    stored_score: float | None
    spread: float
    most_pairs: int | None = None

    def __call__(self, pairs: Sequence[Pair]) -> Decision:
        lead, *gains = gains_of(self.objective, [self.screen, *pairs])
        if not gains:
            stored = self.stored_score
            leads = lead, lead if stored is None else self.objective.gain(self.screen.candidate.score, stored)
            return (
                Decision.MORE
                if min(leads) > 0 or max(leads) > _SCREEN_MARGIN * self.spread
                else Decision.REJECT
            )
        if len(gains) >= FEWEST_PAIRS and _is_proof(gains):
            return Decision.ACCEPT
        if _is_futile([lead, *gains], self.spread) or len(gains) >= MOST_PAIRS:
            return Decision.REJECT
        if len(gains) < (self.most_pairs or MOST_PAIRS):
            return Decision.MORE
        likely = median(gains) > 0 and fmean(gains) > 1.645 * self.spread * math.sqrt(2 / len(gains))
        return Decision.LIKELY if likely else Decision.REJECT


@dataclass(frozen=True)
class NoLossRule:
    """Accepts a candidate that shows no loss, and surely loses under a quarter of `whole_gain`."""

    objective: Objective
    whole_gain: float
    most_pairs: int | None = None

    def __call__(self, pairs: Sequence[Pair]) -> Decision:
        if len(pairs) >= FEWEST_PAIRS and (bounds := interval(gains_of(self.objective, pairs), 0.98)):
            if bounds[1] < 0:
                return Decision.REJECT
            if len(pairs) >= CALIBRATION_RUNS and -bounds[0] < self.whole_gain / 4:
                return Decision.ACCEPT
        return (
            Decision.MORE if len(pairs) < min(self.most_pairs or MOST_PAIRS, MOST_PAIRS) else Decision.REJECT
        )


def draw_pairs(run_candidate: Draw, run_parent: Draw, rng: random.Random) -> Iterator[Pair]:
    """Fresh pairs without end. Of two pairs, each side goes first in one, so that a steady drift cancels."""
    sides = [("candidate", run_candidate), ("parent", run_parent)]
    for number in itertools.count():
        if number % 2 or rng.random() < 0.5:
            sides.reverse()
        yield Pair(**{side: run() for side, run in sides})


def run_rule(
    rule: Callable[[Sequence[Pair]], Decision], run_candidate: Draw, run_parent: Draw, rng: random.Random
) -> tuple[Decision, list[Pair]]:
    """Draw pairs for as long as the rule asks for more."""
    pairs, fresh = list[Pair](), draw_pairs(run_candidate, run_parent, rng)
    while (decision := rule(pairs)) is Decision.MORE:
        pairs.append(next(fresh))
    return decision, pairs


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
        spread = min(spread, deviation(gains) / math.sqrt(2))
    if not spread:
        return sum(gains) <= 0
    evidence = sum(max(-_SPIKE, min(_SPIKE, gain / spread)) for gain in gains)
    return evidence < _FUTILE_SLOPE * len(gains) - _FUTILE_SLACK
