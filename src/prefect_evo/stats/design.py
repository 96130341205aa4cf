"""The design of a comparison: where its pairs come from, how many there may be, and how they are weighed."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean

from prefect_evo.stats.budget import MOST_PAIRS
from prefect_evo.stats.gains import Gains, deviation, t_quantile

FEWEST_PAIRS = 5
"""Fewer say too little of their own noise, so the baseline's spread must help."""


class Sampler(Enum):
    EXACT = auto()  # One run of each side, since runs repeat.
    IN_TURN = auto()
    TOGETHER = auto()  # On one core, or in turns of a few milliseconds.
    STORED = auto()  # The parent's stored run of each seed, since a seed gives its score again.


class Estimator(Enum):
    EXACT = auto()
    RANKS = auto()  # It rests on the pairs alone, and so holds whatever the machine does.
    POOLED = auto()  # A t-test that takes the noise to be normal, and as large as at the baseline.


@dataclass(frozen=True)
class Design:
    sampler: Sampler
    estimator: Estimator
    fewest_pairs: int = FEWEST_PAIRS
    most_pairs: int = MOST_PAIRS
    is_sparing: bool = False
    """Whether it gives up as soon as the pairs do not look promising."""
    spread: float = 0.0
    runs: int = 1
    """The standard deviation of one run of the baseline, and how many runs that is from."""
    is_seeded: bool = False
    """Whether the noise comes with the seed, which the two runs of a pair share."""
    uses_ratios: bool = True
    """Whether a pair's gain is a ratio. For a noisy score that does not drift, ratios overstate it."""
    is_unproven: bool = False
    """Whether the user has allowed too few pairs for a proof, so that a win is only likely."""
    alone_first: int = 0
    """How many pairs in turn get the first chance to answer, before any run together."""
    first_look: int = 1
    """Until there are so many pairs, or all that are allowed, neither a yes nor a no is given."""

    def interval(self, gains: Gains, confidence: float = 0.95) -> tuple[float, float]:
        """The bounds of the true gain."""
        drawn, mean = len(gains.values), fmean(gains.values)
        if self.estimator is Estimator.EXACT or (self.is_seeded and not any(gains.values)):
            return mean, mean
        if self.estimator is Estimator.RANKS and (drawn >= FEWEST_PAIRS or not self.spread):
            return gains.bounds(confidence)
        freedom = drawn - 1
        if self.estimator is Estimator.POOLED:
            freedom += self.runs - 1
        if not freedom:
            return -math.inf, math.inf
        own, tail = _own_deviation(gains), (1 - confidence) / 2
        pair_deviation = max(own, self._pooled_deviation(gains))
        if self.is_seeded and len({round(one / (mean or 1), 9) for one in gains.values}) == drawn > 2:
            # Runs on one seed may agree far better than the baseline's did. Each test gets half the level.
            reach = min(pair_deviation * t_quantile(freedom, tail / 2), own * t_quantile(drawn - 1, tail / 2))
        else:
            reach = pair_deviation * t_quantile(freedom, tail)
        return mean - reach / math.sqrt(drawn), mean + reach / math.sqrt(drawn)

    def smallest_error(self, gains: Gains) -> float:
        """The standard error of the mean gain, at its most hopeful."""
        return min(_own_deviation(gains), self._pooled_deviation(gains)) / math.sqrt(len(gains.values))

    def _pooled_deviation(self, gains: Gains) -> float:
        of_pair = math.sqrt(2) * self.spread
        if gains.is_ratio:
            of_pair /= gains.level
        ours, theirs = len(gains.values) - 1, self.runs - 1
        summed = math.hypot(_own_deviation(gains) * math.sqrt(ours), of_pair * math.sqrt(theirs))
        return summed / math.sqrt(ours + theirs or 1)


EXACT = Design(Sampler.EXACT, Estimator.EXACT, fewest_pairs=1, most_pairs=1)


def _own_deviation(gains: Gains) -> float:
    return deviation(gains.values) if gains.values[1:] else 0.0
