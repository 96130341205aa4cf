"""The choice of a study's design, from its baseline and its limits, and the words that tell the user."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.task_sample import is_sample
from prefect_evo.evaluation.values import how_together
from prefect_evo.objective import Objective
from prefect_evo.stats.budget import MOST_PAIRS, allowed_loss, resolution
from prefect_evo.stats.decide import ESTIMATING_PAIRS
from prefect_evo.stats.design import EXACT, FEWEST_PAIRS, Design, Estimator, Sampler
from prefect_evo.text import count, duration

PLENTY = 150
"""A search that can afford this many runs needs no plan."""
MOST_SEEDS, FINAL_TEST_PAIRS, MOST_TASK_PAIRS = 6, 5, 8
_SHORTEST_SECONDS = 2
_TRUSTED_RUNS = 3
"""The most weight that a likely win gives to the baseline's spread, since the machine may be noisier now."""


@dataclass(frozen=True)
class Plan:
    """How the runs of a costly benchmark are shared out. It changes the power of a test, never its level."""

    affordable: int
    """How many runs the search's limits allow."""

    @classmethod
    def of(cls, config: StudyConfig, baseline: Baseline) -> Self | None:
        search = config.search
        affordable = search.max_benchmark_runs or math.inf
        if baseline.seconds >= _SHORTEST_SECONDS:
            affordable = min(affordable, search.time_limit * config.lanes / baseline.seconds)
        if search.max_dollars and baseline.dollars > 0:
            affordable = min(affordable, search.max_dollars / baseline.dollars)
        return cls(int(affordable)) if affordable < PLENTY else None

    @property
    def calibration_runs(self) -> int:
        if self.affordable < 20:
            return 2
        return 3 if self.affordable < 60 else 4

    @property
    def pairs(self) -> int:
        """The most for one verdict."""
        return max(3, min(MOST_SEEDS, self.affordable // 8))

    @property
    def closing_pairs(self) -> int:
        return 2 if self.affordable < 20 else max(3, min(5, self.affordable // 24))


def design_of(config: StudyConfig, baseline: Baseline) -> Design:
    """How an edit is compared with its parent. This is the only place that chooses."""
    if not baseline.noisy:
        return EXACT
    plan, most = Plan.of(config, baseline), config.max_repeats or MOST_PAIRS
    is_unproven, reuses_runs = most < FEWEST_PAIRS, plan and baseline.seeded
    if plan:
        most = min(most, plan.pairs)
    if is_unproven:
        runs = min(baseline.runs, _TRUSTED_RUNS)
        design = replace(few_pairs(baseline, most), fewest_pairs=most, runs=runs, is_unproven=True)
    elif baseline.independent_tasks and is_sample(config, baseline):
        design = replace(few_pairs(baseline, min(most, MOST_TASK_PAIRS)), fewest_pairs=3)
    elif reuses_runs:
        design = few_pairs(baseline, most)
    elif plan:  # Its noise may be the machine's, which the baseline's runs do not foretell.
        design = replace(few_pairs(baseline, most), estimator=Estimator.RANKS, fewest_pairs=3)
    elif baseline.pairing.together and config.pairing != "in-turn":
        design = Design(Sampler.TOGETHER, Estimator.RANKS, most_pairs=most)
    else:
        design = Design(Sampler.IN_TURN, Estimator.RANKS, most_pairs=most)
    design = replace(design, uses_ratios=baseline.may_drift(vars(config)))
    return replace(design, sampler=Sampler.STORED) if reuses_runs else design


def few_pairs(baseline: Baseline, most: int) -> Design:
    """Some pairs in turn, weighed with the help of the baseline's spread.

    That assumes roughly normal noise.
    """
    return Design(
        Sampler.IN_TURN,
        Estimator.POOLED,
        fewest_pairs=min(2, most),
        most_pairs=most,
        is_sparing=True,
        spread=baseline.spread,
        runs=baseline.runs,
        is_seeded=baseline.seeded,
    )


def ranked_pairs(config: StudyConfig, baseline: Baseline, most: int) -> Design:
    """Up to `most` pairs in turn, for a figure of whose noise the baseline says nothing. It takes three."""
    plan = Plan.of(config, baseline)
    most = max(3, min(plan.pairs if plan else most, config.max_repeats or most))
    fewest = 3 if plan or most < FEWEST_PAIRS else FEWEST_PAIRS
    return Design(Sampler.IN_TURN, Estimator.RANKS, fewest, most, is_sparing=bool(plan))


def planned_pairs(config: StudyConfig, baseline: Baseline) -> int | None:
    plan = Plan.of(config, baseline)
    return plan.pairs if plan else None


def loss_margin(config: StudyConfig, baseline: Baseline, score: float, whole_gain: float) -> float:
    """The share of a win's score that another version may lose, if the win has gained `whole_gain`."""
    # The baseline's spread is in its own unit, and shrinks with the score.
    start = score - Objective(config.goal).merit(whole_gain) or 1
    provable = resolution(vars(config), baseline.model_dump(), start, planned_pairs(config, baseline))
    return allowed_loss(whole_gain / abs(score), provable / abs(start))


def describe_design(config: StudyConfig, baseline: Baseline) -> str:
    design, plan = design_of(config, baseline), Plan.of(config, baseline)
    if baseline.is_object:
        return "An edit counts by its best run over several values of PEVO_SEED, if that seed gives it again."
    if design is EXACT:
        return "Runs repeat exactly, so an edit is compared with its parent's score."
    said, reason = "Pairs run in turn", baseline.pairing.reason
    if design.sampler is Sampler.STORED:
        said = "An edit is compared with its parent's stored runs, seed by seed"
    if plan:
        said += f", because the limits allow only about {count(plan.affordable, 'run')}"
    elif design.sampler is Sampler.TOGETHER:
        said = f"Pairs run together {how_together(by_signals=baseline.pairing.takes_turns(config))}: {reason}"
    elif reason and not baseline.pairing.together:
        said += f", because {reason}"
    if design.most_pairs < MOST_PAIRS:
        said += f". A verdict takes up to {count(design.most_pairs, 'pair')}"
    if design.is_unproven:
        return f"{said}. With max_repeats under {FEWEST_PAIRS}, a win is likely but not proven."
    if design.estimator is Estimator.POOLED:
        return f"{said}. The test also uses the spread of the baseline's runs."
    return f"{said}."


def settings_in_force(config: StudyConfig, baseline: Baseline) -> dict[str, Any]:
    """The fields of `Calibration` that follow from settings which may change within an epoch."""
    return {
        "design": describe_design(config, baseline),
        "planned_pairs": planned_pairs(config, baseline),
        "scope": [config.edit, config.protect],
    }


def closing_runs(config: StudyConfig, baseline: Baseline) -> int:
    """The runs to keep back for the closing comparison and the final test."""
    pairs = 1
    if baseline.noisy:
        plan = Plan.of(config, baseline)
        pairs = plan.closing_pairs if plan else ESTIMATING_PAIRS
    if config.final_test:
        pairs += min(max(pairs, 2), FINAL_TEST_PAIRS)
    return 2 * pairs


def forecast(config: StudyConfig, baseline: Baseline) -> str | None:
    """What the search will cost, if that is worth saying."""
    plan, search, dollars = Plan.of(config, baseline), config.search, baseline.dollars
    if not (plan or dollars or baseline.seconds >= 30):
        return None
    said = f"One run takes {duration(baseline.seconds)}"
    if dollars:
        said += f" and costs ${dollars:.2f}"
    if not search.experiments:
        return f"{said}."
    if plan:
        around = plan.calibration_runs + 2 * plan.closing_pairs
        return (
            f"{said}. The limits allow about {count(plan.affordable, 'run')}: {plan.calibration_runs} for "
            f"the baseline, {2 * plan.closing_pairs} for the closing comparison, and the rest for at most "
            f"{count(max(0, plan.affordable - around) * 2 // 3, 'experiment')}."
        )
    fewest, most = 5 + search.experiments, 28 + 12 * search.experiments
    total = " to ".join(duration(runs * baseline.seconds / config.lanes) for runs in (fewest, most))
    if dollars:
        total += f" and ${fewest * dollars:.0f} to ${most * dollars:.0f}"
    return (
        f"{said}. {count(search.experiments, 'experiment')} will take about {fewest} runs if it is "
        f"deterministic and {most} if it is noisy: {total}. --max-benchmark-runs sets a cap."
    )
