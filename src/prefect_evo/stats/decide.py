"""Questions about paired gains, and the one function that answers them.

Under no true gain, the random order of each pair makes the gains symmetric about zero, whatever the noise
and the drift. A proof by ranks rests on that alone. Giving up early can never add a false yes.
benchmarks/error_rates.py measures the constants.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean
from typing import Self

from prefect_evo.stats.budget import ASSURED_PAIRS
from prefect_evo.stats.design import Design, Estimator
from prefect_evo.stats.gains import Gains

LOOKS = {3, 4, 5, 6, 8, 11, 13, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160, 200, 250, 320, 400}
"""The numbers of pairs at which a long comparison may end, besides the last that is allowed."""
ESTIMATING_PAIRS = 10
"""The fewest for a question that wants a precise estimate."""

_STEADY_PAIRS = 8
"""From here on, the width of an interval says what more pairs could prove."""
_PROOF_WIDTH = 1.35
"""About how much wider the last look's interval is than the 95% one."""


class Answer(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()  # The pairs that are allowed cannot tell.
    MORE = auto()


class Bar(Enum):
    """What a yes needs."""

    ESTIMATE = auto()  # An estimate of the question's `least`.
    MEAN = auto()  # A mean that agrees, or ranks would overlook a few runs that are far worse.
    PAIRS = auto()
    INTERVAL = auto()  # A 95% interval that lies over the margin.
    LEVEL = auto()  # The same of the wider interval that the question's level asks for.


@dataclass(frozen=True)
class Question:
    """Is the gain proven to be over `margin`, and estimated at `least` or more?

    Both are fractions of the parent's score.
    """

    margin: float = 0.0
    least: float = 0.0
    level: float = 0.01
    """The most chance of a wrong yes, over all looks at the pairs."""
    is_of_loss: bool = False
    """Whether it asks about a loss instead."""
    precision: float = 0.0
    floor: float = 0.0
    """If set, the answer waits until the 95% interval reaches no further than this share of the gain, or
    than this fraction of the score."""

    @classmethod
    def win(cls, min_gain: float) -> Self:
        return cls(min_gain / 2, min_gain)

    @classmethod
    def loss(cls, level: float = 0.01) -> Self:
        return cls(level=level, is_of_loss=True)

    @classmethod
    def no_loss(cls, allowed: float) -> Self:
        return cls(-allowed, -allowed / 2)

    @property
    def allows_loss(self) -> bool:
        return self.margin < 0


def decide(gains: Gains, question: Question, design: Design, most: int) -> Answer:
    """The answer from the pairs so far, if there may be `most` in all."""
    drawn, is_last = len(gains.values), len(gains.values) >= most
    if question.precision:
        if is_last or _is_precise(gains, question, design):
            return decide_once(gains, question, design)
        return Answer.MORE
    is_look = drawn >= design.first_look and (design.is_sparing or drawn in LOOKS)
    if not (is_last or is_look):
        return Answer.MORE
    answer = _look(gains, question, design, question.level * _share_of_level(design, drawn, most))
    if answer is Answer.UNKNOWN and not is_last and _is_promising(gains, question, design, most):
        return Answer.MORE
    return answer


def decide_once(gains: Gains, question: Question, design: Design) -> Answer:
    """The answer from pairs that were not drawn for this question, or whose number was fixed."""
    return _look(gains, question, design, question.level)


def missed_bar(gains: Gains, question: Question, design: Design) -> Bar:
    """Why the answer was not yes."""
    gains, margin, least = _as_asked(gains, question)
    if missed := _missed_before_the_test(gains, margin, least, design):
        return missed
    return Bar.LEVEL if design.interval(gains)[0] > margin else Bar.INTERVAL


def _look(gains: Gains, question: Question, design: Design, level: float) -> Answer:
    gains, margin, least = _as_asked(gains, question)
    if not _missed_before_the_test(gains, margin, least, design):
        low, _ = design.interval(gains, 1 - 2 * level)
        if low > margin:
            return Answer.YES
    return Answer.NO if design.interval(gains)[1] <= least else Answer.UNKNOWN


def _missed_before_the_test(gains: Gains, margin: float, least: float, design: Design) -> Bar | None:
    if gains.center < least and not math.isclose(gains.center, least):
        return Bar.ESTIMATE
    if fmean(gains.values) <= min(margin, 0):
        return Bar.MEAN if gains.center > min(margin, 0) else Bar.ESTIMATE
    return Bar.PAIRS if len(gains.values) < design.fewest_pairs else None


def _as_asked(gains: Gains, question: Question) -> tuple[Gains, float, float]:
    """The gains, or the losses, with the question's margin and least on their scale."""
    if question.is_of_loss:
        gains = gains.reversed()
    return gains, gains.from_fraction(question.margin), gains.from_fraction(question.least)


def _share_of_level(design: Design, drawn: int, most: int) -> float:
    """What one look may spend. Looks share their pairs, so together they spend less than the sum."""
    if design.estimator is Estimator.POOLED:
        return 0.8 / max(1, most - design.fewest_pairs + 1)
    if drawn < most:
        return 0.04
    if drawn < _STEADY_PAIRS:
        return 0.7
    return 0.4 if drawn <= 200 else 0.1


def _is_promising(gains: Gains, question: Question, design: Design, most: int) -> bool:
    """Whether the pairs that are left could still prove it."""
    gains, margin, least = _as_asked(gains, question)
    drawn = len(gains.values)
    if design.is_sparing:
        mean = fmean(gains.values)
        return mean > least and mean - margin > min(drawn / 2, 2.5) * design.smallest_error(gains)
    if drawn < _STEADY_PAIRS:
        return True
    low, high = design.interval(gains)
    reach = min(high - gains.center, gains.center - low)  # Spikes stretch one side.
    return high > margin + _PROOF_WIDTH * reach * math.sqrt(drawn / max(most, ASSURED_PAIRS))


def _is_precise(gains: Gains, question: Question, design: Design) -> bool:
    drawn = len(gains.values)
    if drawn < ESTIMATING_PAIRS or drawn not in (ESTIMATING_PAIRS, *LOOKS):
        return False
    low, high = design.interval(gains)
    allowed = max(question.precision * abs(gains.center), gains.from_fraction(question.floor))
    return (high - low) / 2 <= allowed
