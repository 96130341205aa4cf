"""Tasks as a sample of those that a user cares about: the test across them, and its interval."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.values import Sample
from prefect_evo.objective import Objective
from prefect_evo.stats.gains import deviation, interval

Tasks = Mapping[str, float]
FEWEST_TASKS, LEVEL = 20, 0.01
_FLIPS, _MOST_FLIPPED = 20_000, 200


def is_sample(config: StudyConfig, model: Baseline) -> bool:
    """The cases of a benchmark of speed or size are taken to be what the user wants measured."""
    tasks = model.shape.tasks if model.shape else ()
    return len(tasks) >= FEWEST_TASKS and model.measures_quality and not config.all_tasks


def task_gains(goal: str, model: Baseline, ours: Tasks, theirs: Tasks) -> dict[str, float]:
    """Each task's gain. A task may have a direction of its own."""
    assert model.shape
    gains = {}
    for task in model.shape.tasks:
        if task in ours and task in theirs:
            gain = Objective(model.shape.directions.get(task, goal)).gain(ours[task], theirs[task])
            gains[task] = 0 if model.same(ours[task], theirs[task]) else gain
    return gains


def chance_of(gains: Sequence[float]) -> float:
    """How often as large a sum comes about if each task is as likely to gain as to lose."""
    import numpy

    moved = [gain for gain in gains if gain]
    sizes, wins = {round(abs(gain), 12) for gain in moved}, sum(gain > 0 for gain in moved)
    if len(moved) > _MOST_FLIPPED:
        return math.erfc(sum(moved) / math.hypot(*moved) / math.sqrt(2)) / 2
    if len(sizes) <= 1:
        return sum(math.comb(len(moved), more) for more in range(wins, len(moved) + 1)) / (1 << len(moved))
    sums = numpy.random.default_rng(0).choice((-1.0, 1.0), (_FLIPS, len(moved))) @ moved
    return float((sums >= sum(moved) - 1e-9 * max(sizes)).sum() + 1) / (_FLIPS + 1)


def objection(gains: Tasks) -> str | None:
    """Why a gain on these tasks says too little of others. One that makes no task worse has none."""
    if min(gains.values(), default=0) >= 0 or (chance := chance_of([*gains.values()])) <= LEVEL:
        return None
    return describe_gains(gains, chance)


def describe_gains(gains: Tasks, chance: float) -> str:
    often = "under 1%" if chance <= LEVEL else f"{chance:.0%}"
    return f"of {len(gains)} tasks, {describe_moves(gains)}, which chance does {often} of the time"


def describe_moves(gains: Tasks) -> str:
    better, worse = (sum(sign * gain > 0 for gain in gains.values()) for sign in (1, -1))
    return f"{better} got better and {worse} worse"


def task_interval(gains: Tasks, gain: float) -> tuple[float, float] | None:
    """The 95% interval of a score's gain, had other tasks been drawn."""
    values = [*gains.values()]
    if not (bounds := interval(values)) or not (mean := fmean(values)) or gain / mean <= 0:
        return None
    return bounds[0] * gain / mean, bounds[1] * gain / mean


def spread_by_tasks(samples: Sequence[Sample]) -> float | None:
    """The spread of a score that is the mean of its tasks, if their own noise explains it."""
    tasks = samples[0].tasks
    if len(samples) < 3 or not all(
        one.tasks.keys() == tasks.keys() and math.isclose(one.score, fmean(one.tasks.values()), rel_tol=1e-3)
        for one in samples
    ):
        return None
    explained = sum(deviation([one.tasks[task] for one in samples]) ** 2 for task in tasks) / len(tasks) ** 2
    seen = deviation([one.score for one in samples]) ** 2
    return math.sqrt(max(seen, explained)) if seen <= 1.8 * explained else None
