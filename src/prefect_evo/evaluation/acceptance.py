"""Acceptance rules: pure functions from the gains so far, and the most pairs allowed, to a decision.

Under no true gain, the random order of each pair makes the gains symmetric about zero, whatever the
noise and the drift. The proof of a win rests on that alone. Giving up early can never add a false win.
The constants were chosen with benchmarks/verdicts.py.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean, median

from prefect_evo.evaluation.budget import ASSURED_PAIRS
from prefect_evo.evaluation.statistics import Gains
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome

FEWEST_PAIRS = 5
"""No fewer prove anything."""
LOOKS = {3, 4, 5, 6, 8, 11, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160, 200, 250, 320, 400}
"""The numbers of pairs at which a rule may decide, besides the last that is allowed."""
ALPHA, LAST_ALPHA = 0.0004, 0.004
"""The one-sided level of each look, and of the last. Together they come to under 1%."""
CLOSING_PAIRS, NO_LOSS_PAIRS = 10, 8
_PROOF_WIDTH = 1.35
"""About how much wider the last look's interval is than the 95% one."""

Draw = Callable[[], Sample]


class Decision(Enum):
    ACCEPT = auto()
    LIKELY = auto()  # A gain that is not proven, because the user capped the repeats.
    REJECT = auto()
    MORE = auto()


Rule = Callable[[Gains, int], Decision]


def gains_of(objective: Objective, pairs: Iterable[Pair]) -> Gains:
    scores = ((pair.candidate.score, pair.parent.score) for pair in pairs)
    return Gains.of(scores, maximize=objective.maximize)


@dataclass(frozen=True)
class WinRule:
    """Accepts a gain that is estimated at `min_gain` or more, and proven to be over half of that."""

    min_gain: float = 0.0
    spread: float = 0.0
    """The standard deviation of one run. It serves only where `max_repeats` leaves too few for a proof."""

    def __call__(self, gains: Gains, most: int) -> Decision:
        drawn, least = len(gains.values), gains.from_fraction(self.min_gain)
        if drawn < most and drawn not in LOOKS:
            return Decision.MORE
        if is_proof(gains, least, _last_level(drawn) if drawn >= most else ALPHA):
            return Decision.ACCEPT
        if drawn >= most:
            return (
                Decision.LIKELY if most < ASSURED_PAIRS and self._is_likely(gains, least) else Decision.REJECT
            )
        low, high = gains.bounds()
        # Even the top of the interval would be too little, or too little to prove with the pairs left.
        reach = min(high - gains.center, gains.center - low) * (
            drawn >= NO_LOSS_PAIRS
        )  # Spikes stretch one side.
        provable = least / 2 + _PROOF_WIDTH * reach * math.sqrt(drawn / max(most, ASSURED_PAIRS))
        return Decision.REJECT if high <= max(least, provable) else Decision.MORE

    def _is_likely(self, gains: Gains, least: float) -> bool:
        spread = self.spread / gains.level if gains.is_ratio else self.spread
        noise = 1.645 * spread * math.sqrt(2 / len(gains.values))
        return median(gains.values) > 0 and fmean(gains.values) > max(least, noise)


@dataclass(frozen=True)
class NoLossRule:
    """Accepts a candidate that shows no loss, and surely loses under a quarter of `whole_gain`."""

    whole_gain: float
    stored_score: float
    """The parent's, on the scale of `whole_gain`."""

    def __call__(self, gains: Gains, most: int) -> Decision:
        if (drawn := len(gains.values)) >= FEWEST_PAIRS:
            low, high = gains.bounds(0.98)
            if high < 0:
                return Decision.REJECT
            loss = gains.sign * (self.stored_score - gains.applied_to(self.stored_score, low))
            if drawn >= NO_LOSS_PAIRS and loss < self.whole_gain / 4:
                return Decision.ACCEPT
        return Decision.MORE if drawn < most else Decision.REJECT


@dataclass(frozen=True)
class PrecisionRule:
    """Accepts an estimate once its 95% interval reaches no further than a `share` of the gain each way.

    For a gain near zero, it may reach as far as `floor`, a fraction of the parent's score.
    """

    share: float
    floor: float

    def __call__(self, gains: Gains, most: int) -> Decision:
        if (drawn := len(gains.values)) >= most:
            return Decision.ACCEPT
        if drawn != CLOSING_PAIRS and (drawn < CLOSING_PAIRS or drawn not in LOOKS):
            return Decision.MORE
        low, high = gains.bounds()
        useful = max(self.share * abs(gains.center), gains.from_fraction(self.floor))
        return Decision.ACCEPT if (high - low) / 2 <= useful else Decision.MORE


def _last_level(pairs: int) -> float:
    """A long comparison has spent more of the 1% on its earlier looks."""
    return LAST_ALPHA if pairs <= 200 else LAST_ALPHA / 4


def is_proof(gains: Gains, least: float, level: float) -> bool:
    """The mean must be a gain too, or ranks would overlook a few runs that are far worse."""
    if len(gains.values) < FEWEST_PAIRS or fmean(gains.values) <= 0:
        return False
    return gains.bounds(1 - 2 * level)[0] > least / 2 and gains.center >= least


def outcome_of_loser(gains: Gains, min_gain: float) -> Outcome:
    """What the 95% interval says of a candidate that was not proven better."""
    high, least = gains.bounds()[1], gains.from_fraction(min_gain)
    if high < -least / 2:
        return Outcome.WORSE
    return Outcome.TIE if high <= least else Outcome.INCONCLUSIVE


def draw_pairs(run_candidate: Draw, run_parent: Draw, rng: random.Random) -> Iterator[Pair]:
    """Fresh pairs without end. Of two pairs, each side goes first in one, so that a steady drift cancels."""
    for first in first_sides(rng):
        if first:
            yield Pair(parent=run_parent(), candidate=run_candidate())
        else:
            yield Pair(run_candidate(), run_parent())


def first_sides(rng: random.Random) -> Iterator[int]:
    """Which side starts each pair: 0 for the candidate, and 1 for the parent."""
    return itertools.chain.from_iterable(rng.sample((0, 1), 2) for _ in itertools.count())


def run_rule(
    rule: Rule, objective: Objective, fresh: Iterable[Pair], most: Callable[[Sequence[Pair]], int]
) -> tuple[Decision, list[Pair]]:
    """Draw pairs for as long as the rule asks for more, and there are any."""
    pairs, decision = list[Pair](), Decision.MORE
    for pair in fresh:
        pairs.append(pair)
        if (decision := rule(gains_of(objective, pairs), most(pairs))) is not Decision.MORE:
            break
    return decision, pairs
