"""The time for measuring, and the smallest gain that it can prove.

`pevo status` uses this on stored settings, so it must load without pydantic.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from prefect_evo.objective import fraction_in

ASSURED_PAIRS, MOST_PAIRS = 16, 500
"""However short or long the time for measuring is, it allows between these."""
BY_HAND_SECONDS = 120
GRACE_SECONDS = 60
"""A promising edit gets this long, even in a run whose edits take less."""

MOST_LOSS = 0.03
"""The largest share of a score that a change may lose, and still be as good."""

_PROVABLE = 4
"""A gain of this many standard errors is proven about nine times in ten."""


@dataclass(frozen=True)
class Budget:
    """The time that one comparison may spend on runs, as a number of pairs."""

    seconds: float
    if_promising: float = 0

    @classmethod
    def of(cls, measure_time: float | None, edit_seconds: float | None = None) -> Self:
        if measure_time or edit_seconds is None:
            return cls(measure_time or BY_HAND_SECONDS)
        return cls(edit_seconds, GRACE_SECONDS)

    def pairs(self, drawn: int, spent: float, each: float, *, promising: bool = False) -> int:
        """The most pairs, once `drawn` of them have taken `spent` seconds, at `each` for one more."""
        left = max(self.seconds, self.if_promising if promising else 0) - spent
        return min(max(drawn + int(left / each), ASSURED_PAIRS), MOST_PAIRS)


def min_gain(settings: Mapping[str, Any], model: Mapping[str, Any]) -> float:
    """The smallest gain that is kept, from a stored `StudyConfig` and `Baseline`."""
    return fraction_in(given) if (given := settings.get("min_gain")) else model.get("default_min_gain", 0.0)


def resolution(
    settings: Mapping[str, Any], model: Mapping[str, Any], score: float, planned_pairs: int | None
) -> float:
    """About the smallest gain over `score` that the time for measuring, or else two minutes, can prove."""
    least, pairing = min_gain(settings, model) * abs(score), model.get("pairing", {})
    if not model["noisy"]:
        return least
    together = pairing.get("together") and settings.get("pairing") != "in-turn" and not planned_pairs
    spread: float = pairing["spread"] * abs(score) if together else math.sqrt(2) * model["spread"]
    pairs = Budget.of(settings.get("measure_time")).pairs(0, 0, 2 * model.get("seconds", 0) or math.inf)
    pairs = min(planned_pairs or pairs, settings.get("max_repeats") or MOST_PAIRS)
    return max(least, least / 2 + _PROVABLE * spread / math.sqrt(pairs))


def allowed_loss(whole_gain: float, provable: float) -> float:
    """What a change may lose and still be as good. All three are fractions of its score.

    That is a tenth of its gain or, where so small a difference cannot be proven, up to a quarter.
    """
    return min(max(whole_gain / 10, min(provable, whole_gain / 4)), MOST_LOSS)
