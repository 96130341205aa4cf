"""The objective: what "better" means in a study."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from prefect_evo.score_kind import cost_goal
from prefect_evo.units import bound_in, parse_quantity

WALL_TIME = "wall-time"
"""The metric that is the benchmark command's own duration, in seconds."""
CPU_TIME, PEAK_MEMORY, INSTRUCTIONS = "cpu-time", "peak-memory", "instructions"
BUILT_IN = {
    CPU_TIME: ("the CPU time", "s"),
    PEAK_MEMORY: ("the peak memory", "MB"),
    INSTRUCTIONS: ("the instruction count", "instructions"),
}
"""The other metrics that we measure, unless the benchmark prints them: each with its source and unit."""
DEFAULT_MIN_GAIN = 0.01
_TIMES_BASELINE = re.compile(r"(?i)(?:([\d.]+) *[*x]? *)?baseline(?: *[*x] *([\d.]+))?")


def same(first: float, second: float) -> bool:
    """Whether two scores are equal, but for the rounding that another order of additions brings."""
    return math.isclose(first, second, rel_tol=1e-13)


def fraction_in(percentage: str) -> float:
    return float(percentage.removesuffix("%")) / 100


class Limit(NamedTuple):
    """A bound on a secondary metric, as in `memory <= 512 MB`. One with no unit is in the baseline's."""

    text: str
    metric: str
    is_upper: bool
    bound: float
    unit: str = ""
    is_relative: bool = False
    """Whether the bound is a multiple of the baseline's figure, as in `cost <= 1.1*baseline`."""

    @classmethod
    def parse(cls, text: str) -> "Limit":
        with contextlib.suppress(ValueError):
            if match := re.fullmatch(r"([^<>=]+?)\s*([<>])=\s*(.+)", text):
                metric, is_upper = match[1].lower(), match[2] == "<"
                if times := _TIMES_BASELINE.fullmatch(match[3]):
                    return cls(text, metric, is_upper, float(times[1] or times[2] or 1), is_relative=True)
                return cls(text, metric, is_upper, *parse_quantity(match[3]))
        raise ValueError(f'"{text}" is not a limit such as "memory <= 512 MB" or "cost <= 1.1*baseline"')

    def allows(self, value: float, unit: str, baseline: float | None = None) -> bool | None:
        """Whether a figure is within the bound. None if its unit does not convert to the bound's."""
        if self.is_relative:
            if baseline is None or same(value, bound := self.bound * baseline):
                return True
        elif (converted := bound_in(self.bound, self.unit, unit)) is None:
            return None
        else:
            bound = converted
        return value <= bound if self.is_upper else value >= bound


@dataclass(frozen=True)
class Objective:
    """The direction of the score, the metric that is the score, and the limits on other metrics."""

    goal: str
    metric: str | None = None
    limits: tuple[Limit, ...] = ()
    tie_break: "Objective | None" = None
    """The metric that decides between equal scores."""
    cost_metric: str | None = None
    """The metric that is what one run of the benchmark costs, in dollars."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Objective":
        limits = tuple(map(Limit.parse, settings.get("limits", ())))
        name, _, goal = (settings.get("tie_break") or "").rpartition(":")
        tie_break = Objective(goal, name) if name else None
        return cls(settings["goal"], settings.get("metric"), limits, tie_break, settings.get("cost_metric"))

    @property
    def secondary(self) -> dict[str, str]:
        """The other metrics that the settings name, each with its goal."""
        goals = {limit.metric: "min" if limit.is_upper else "max" for limit in self.limits}
        goals |= {self.cost_metric: "min"} if self.cost_metric else {}
        return goals | ({str(self.tie_break.metric): self.tie_break.goal} if self.tie_break else {})

    def trade_offs(self, metrics: Iterable[str]) -> dict[str, str]:
        """The same, with those of these metrics whose name says that they are a cost."""
        return {name: "min" for name in metrics if cost_goal(name, "") == "min"} | self.secondary

    @property
    def maximize(self) -> bool:
        return self.goal == "max"

    @property
    def direction(self) -> str:
        return "higher" if self.maximize else "lower"

    def merit(self, score: float) -> float:
        """The score, signed so that more is better."""
        return score if self.maximize else -score

    def gain(self, score: float, over: float) -> float:
        """How much better `score` is. A loss is negative."""
        return self.merit(score - over)

    def is_worse(self, score: float, than: float) -> bool:
        return self.gain(score, than) < 0 and not same(score, than)
