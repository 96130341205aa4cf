"""The plan for a benchmark whose runs are costly: how the few that there are get shared out."""

import math
from dataclasses import dataclass
from typing import Self

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.text import count, duration

PLENTY = 150
"""A search that can afford this many runs needs no plan."""
MOST_SEEDS, FINAL_TEST_PAIRS = 6, 5
_SHORTEST_SECONDS = 2


@dataclass(frozen=True)
class Plan:
    affordable: int
    """How many runs the search's limits allow."""

    @classmethod
    def of(cls, config: StudyConfig, model: ScoreModel) -> Self | None:
        search = config.search
        by_time = (
            search.time_limit * config.lanes / model.seconds
            if model.seconds >= _SHORTEST_SECONDS
            else math.inf
        )
        by_money = (
            search.max_dollars / model.dollars if search.max_dollars and model.dollars > 0 else math.inf
        )
        affordable = min(by_time, by_money, search.max_benchmark_runs or math.inf)
        return cls(int(affordable)) if affordable < PLENTY else None

    @property
    def calibration_runs(self) -> int:
        return 2 if self.affordable < 20 else 3 if self.affordable < 60 else 4

    @property
    def pairs(self) -> int:
        """The most for one verdict."""
        return max(2, min(MOST_SEEDS, self.affordable // 8))

    @property
    def closing_pairs(self) -> int:
        return max(1, min(5, self.affordable // 24))


def closing_runs(config: StudyConfig, model: ScoreModel) -> int:
    """The runs to keep back for the closing comparison and the final test."""
    plan = Plan.of(config, model)
    pairs = (plan.closing_pairs if plan else 10) if model.noisy else 1
    return 2 * pairs + 2 * min(pairs, FINAL_TEST_PAIRS) * bool(config.final_test)


def forecast(config: StudyConfig, model: ScoreModel) -> str | None:
    """What the search will cost, if that is worth saying."""
    plan, search = Plan.of(config, model), config.search
    if not (plan or model.dollars or model.seconds >= 30):
        return None
    price = f" and costs ${model.dollars:.2f}" * bool(model.dollars)
    said = f"One run takes {duration(model.seconds)}{price}."
    if plan:
        around = plan.calibration_runs + 2 * plan.closing_pairs
        return (
            f"{said} The limits allow about {count(plan.affordable, 'run')}: {plan.calibration_runs} for the "
            f"baseline, {2 * plan.closing_pairs} for the closing comparison, and the rest for about "
            f"{count(max(0, plan.affordable - around) * 2 // 3, 'experiment')}."
        )
    fewest, most = 5 + search.experiments, 28 + 12 * search.experiments
    total = " to ".join(duration(runs * model.seconds / config.lanes) for runs in (fewest, most))
    total += f" and ${fewest * model.dollars:.0f} to ${most * model.dollars:.0f}" * bool(model.dollars)
    return (
        f"{said} {count(search.experiments, 'experiment')} will take about {fewest} runs if it is "
        f"deterministic and {most} if it is noisy: {total}. --max-benchmark-runs sets a cap."
    )
