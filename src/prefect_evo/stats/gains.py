"""Estimates and intervals of paired gains. A gain is signed so that more is better."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from statistics import NormalDist, fmean, median
from typing import Self

_EXACT_RANKS = 60
"""Past this many pairs, the sum of signed ranks is as good as normal."""
_LARGEST_LOG = 700


def spread_of(values: Sequence[float]) -> float:
    """One run's standard deviation, estimated so that a spike or two does not inflate it."""
    gaps = [abs(first - second) for first, second in itertools.combinations(values, 2)]
    return (median(gaps) / 0.954 or deviation(values)) if gaps else 0.0


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation. It does not overflow."""
    mean = fmean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)


def t_quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - tail))


def interval(gains: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """The t interval of the mean gain."""
    if len(gains) < 2:
        return None
    half = t_quantile(len(gains) - 1, (1 - confidence) / 2) * deviation(gains) / math.sqrt(len(gains))
    return fmean(gains) - half, fmean(gains) + half


@dataclass(frozen=True)
class Gains:
    """The gain of each pair: a log ratio if all scores are positive, and else a difference.

    A machine that slows down multiplies times, so a ratio stays true, and its interval stays under 100%.
    """

    values: tuple[float, ...]
    is_ratio: bool
    sign: int
    """1 if a higher score is better, and else -1."""
    level: float
    """The parent's usual score in these pairs."""

    @classmethod
    def of(cls, scores: Iterable[tuple[float, float]], *, maximize: bool, ratios: bool = True) -> Self:
        """From the candidate's and the parent's score in each pair."""
        pairs, sign = list(scores), 1 if maximize else -1
        if ratios and min(map(min, pairs)) > 0:
            logs = (sign * (math.log(ours) - math.log(theirs)) for ours, theirs in pairs)
            return cls(tuple(logs), True, sign, median(theirs for _, theirs in pairs))
        differences = (sign * (ours - theirs) for ours, theirs in pairs)
        return cls(tuple(differences), False, sign, fmean(theirs for _, theirs in pairs))

    def reversed(self) -> Self:
        """The losses."""
        return replace(self, values=tuple(-gain for gain in self.values), sign=-self.sign)

    @property
    def center(self) -> float:
        """The estimate: the median of all averages of two gains (Hodges and Lehmann), or else their mean."""
        if not self._rank(0.95):
            return fmean(self.values)
        averages = _averages(self.values)
        return (averages[len(averages) // 2] + averages[(len(averages) - 1) // 2]) / 2

    def bounds(self, confidence: float = 0.95) -> tuple[float, float]:
        """Wilcoxon's signed-rank interval, which spikes hardly move. Few or coarse gains get a t interval."""
        if rank := self._rank(confidence):
            averages = _averages(self.values)
            return averages[rank - 1], averages[-rank]
        return interval(self.values, confidence) or (-math.inf, math.inf)

    def applied_to(self, score: float, gain: float) -> float:
        """A score after it has gained this much."""
        if not self.is_ratio:
            return score + self.sign * gain
        change = math.expm1(min(self.sign * gain, _LARGEST_LOG))
        return score + change * (score if score > 0 else self.level)

    def fraction(self, gain: float) -> float | None:
        """A gain as a fraction of the parent's score. None if that is zero, or the gain has no bound."""
        if not (self.level and math.isfinite(gain)):
            return None
        return self.sign * (self.applied_to(self.level, gain) - self.level) / abs(self.level)

    def from_fraction(self, fraction: float) -> float:
        if not self.is_ratio:
            return fraction * abs(self.level)
        return self.sign * math.log1p(self.sign * fraction) if self.sign * fraction > -1 else math.inf

    def _rank(self, confidence: float) -> int:
        """How many averages from each end the interval starts. 0 if ranks cannot give one."""
        is_coarse = 2 * len(set(self.values)) <= len(self.values)
        return 0 if is_coarse else _critical_rank(len(self.values), (1 - confidence) / 2)


@lru_cache(maxsize=8)
def _averages(values: tuple[float, ...]) -> list[float]:
    return sorted([(one + other) / 2 for one, other in itertools.combinations_with_replacement(values, 2)])


@cache
def _critical_rank(pairs: int, level: float) -> int:
    """How many of the smallest sums of signed ranks have, together, a chance of at most `level`."""
    if pairs > _EXACT_RANKS:
        mean, variance = pairs * (pairs + 1) / 4, pairs * (pairs + 1) * (2 * pairs + 1) / 24
        return int(NormalDist(mean, math.sqrt(variance)).inv_cdf(level) + 0.5)
    ways = [1]
    for rank in range(1, pairs + 1):
        ways = [one + other for one, other in zip(ways + [0] * rank, [0] * rank + ways, strict=True)]
    return sum(total <= level * 2**pairs for total in itertools.accumulate(ways))
