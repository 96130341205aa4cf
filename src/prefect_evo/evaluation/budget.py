"""The time for measuring, and the smallest gain that it can prove.

`pevo status` uses this on stored settings, so it must load without pydantic.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from prefect_evo.objective import fraction_in

if TYPE_CHECKING:
    from prefect_evo.config.schema import StudyConfig

ASSURED_PAIRS, MOST_PAIRS = 16, 500
"""However short or long the time for measuring is, it allows between these."""
BY_HAND_SECONDS = 120
GRACE_SECONDS = 60
"""A promising edit gets this long, even in a run whose edits take less."""
SETTINGS = ("min_gain", "measure_time", "max_repeats", "pairing", "all_tasks")
"""The keys that change what can be proven, but start no epoch."""
_PROVABLE = 4
"""A gain of this many standard errors is proven about nine times in ten."""


@dataclass(frozen=True)
class Budget:
    """The time that one comparison may spend on runs, as a number of pairs."""

    seconds: float
    max_repeats: int | None
    if_promising: float = 0

    @classmethod
    def of(cls, config: "StudyConfig", edit_seconds: float | None = None) -> Self:
        if config.measure_time or edit_seconds is None:
            return cls(config.measure_time or BY_HAND_SECONDS, config.max_repeats)
        return cls(edit_seconds, config.max_repeats, GRACE_SECONDS)

    def pairs(self, drawn: int, spent: float, each: float, *, promising: bool = False) -> int:
        """The most pairs, once `drawn` of them have taken `spent` seconds, at `each` for one more."""
        left = max(self.seconds, self.if_promising * promising) - spent
        return min(max(drawn + int(left / each), ASSURED_PAIRS), MOST_PAIRS, self.max_repeats or MOST_PAIRS)


def min_gain(settings: Mapping[str, Any], model: Mapping[str, Any]) -> float:
    """The smallest gain that is kept, from a stored `StudyConfig` and `ScoreModel`."""
    return fraction_in(given) if (given := settings.get("min_gain")) else model.get("default_min_gain", 0.0)


def resolution(settings: Mapping[str, Any], model: Mapping[str, Any], score: float) -> float:
    """About the smallest gain over `score` that the time for measuring, or else two minutes, can prove."""
    least, pairing = min_gain(settings, model) * abs(score), model.get("pairing", {})
    if not model["noisy"]:
        return least
    together = pairing.get("together") and settings.get("pairing") != "in-turn"
    spread: float = pairing["spread"] * abs(score) if together else math.sqrt(2) * model["spread"]
    budget = Budget(settings.get("measure_time") or BY_HAND_SECONDS, settings.get("max_repeats"))
    pairs = budget.pairs(0, 0, 2 * model.get("seconds", 0) or math.inf)
    return max(least, least / 2 + _PROVABLE * spread / math.sqrt(pairs))
