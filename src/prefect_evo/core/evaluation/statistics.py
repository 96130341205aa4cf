"""Estimates and tests on paired gains. A gain is signed so that more is better."""

import itertools
import math
from collections.abc import Sequence
from statistics import fmean, median

CALIBRATION_RUNS = 8
RESOLUTION = 2
"""Gains of fewer standard deviations than this are often missed."""


def spread_of(values: Sequence[float]) -> float:
    """One run's standard deviation, estimated so that a spike or two does not inflate it."""
    gaps = [abs(first - second) for first, second in itertools.combinations(values, 2)]
    return (median(gaps) / 0.954 or deviation(values)) if gaps else 0.0


def interval(gains: Sequence[float], confidence: float = 0.95) -> tuple[float, float] | None:
    """The t interval of the mean gain."""
    from scipy.special import stdtrit

    if len(gains) < 2:
        return None
    half = float(stdtrit(len(gains) - 1, (1 + confidence) / 2)) * deviation(gains) / math.sqrt(len(gains))
    return fmean(gains) - half, fmean(gains) + half


def is_worse(gains: Sequence[float], spread: float) -> bool:
    """Whether a loss is more than noise, at a one-sided 5%."""
    bounds = interval(gains, 0.9)
    return bounds[1] < 0 if bounds else gains[0] < -1.645 * spread * math.sqrt(2)


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation. It does not overflow."""
    mean = fmean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)
