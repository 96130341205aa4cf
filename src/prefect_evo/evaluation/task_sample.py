"""Tasks as a sample of those that a user cares about: the test across them, and its interval."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, variance

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.acceptance import Decision
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.statistics import interval
from prefect_evo.evaluation.values import Pair, Sample
from prefect_evo.objective import Objective

FEWEST_TASKS, LEVEL = 20, 0.01
MOST_TASK_PAIRS = 8
_LEVEL_OF_A_LOOK = 0.004
_FLIPS, _MOST_FLIPPED = 20_000, 200


def is_sample(config: StudyConfig, model: ScoreModel) -> bool:
    """The cases of a benchmark of speed or size are taken to be what the user wants measured."""
    tasks = model.shape.tasks if model.shape else ()
    return len(tasks) >= FEWEST_TASKS and model.measures_quality and not config.all_tasks


def task_gains(goal: str, model: ScoreModel, pairs: Sequence[Pair]) -> dict[str, float]:
    """Each task's mean gain. A task may have a direction of its own."""
    assert model.shape
    ours, theirs = (Sample.mean(side).tasks for side in zip(*pairs, strict=True))
    return {
        task: 0
        if model.same(ours[task], theirs[task])
        else Objective(model.shape.directions.get(task, goal)).gain(ours[task], theirs[task])
        for task in model.shape.tasks
        if task in ours and task in theirs
    }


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


def objection(gains: Mapping[str, float]) -> str | None:
    """Why a gain on these tasks says too little of others. One that makes no task worse has none."""
    better, worse = (sum(sign * gain > 0 for gain in gains.values()) for sign in (1, -1))
    if not worse or (chance := chance_of([*gains.values()])) <= LEVEL:
        return None
    counts = f"of {len(gains)} tasks, {better} got better and {worse} worse"
    return f"{counts}, which chance does {chance:.0%} of the time"


def task_interval(gains: Mapping[str, float], gain: float) -> tuple[float, float] | None:
    """The 95% interval of a score's gain, had other tasks been drawn."""
    values = [*gains.values()]
    if not (bounds := interval(values)) or not (mean := fmean(values)) or gain / mean <= 0:
        return None
    return bounds[0] * gain / mean, bounds[1] * gain / mean


def has_independent_tasks(samples: Sequence[Sample]) -> bool:
    """Whether each score is the mean of its tasks, and varies no more than their own noise explains."""
    tasks = samples[0].tasks
    if len(samples) < 3 or not all(
        one.tasks.keys() == tasks.keys() and math.isclose(one.score, fmean(one.tasks.values()), rel_tol=1e-3)
        for one in samples
    ):
        return False
    explained = sum(variance(one.tasks[task] for one in samples) for task in tasks) / len(tasks) ** 2
    return variance(one.score for one in samples) <= 1.8 * explained


def decide_by_tasks(
    goal: str, model: ScoreModel, pairs: Sequence[Pair], most: int = MOST_TASK_PAIRS
) -> Decision:
    """The rule for tasks with independent noise. Each is evidence of its own, so a few pairs are enough.

    The gain must also stand out from the noise of whole runs, in case they share more than was seen.
    """
    gains, drawn = [Objective(goal).gain(ours.score, theirs.score) for ours, theirs in pairs], len(pairs)
    chance = chance_of([*task_gains(goal, model, pairs).values()])
    stands_out = fmean(gains) * math.sqrt(drawn / 2) > 2.5 * model.spread and (drawn > 3 or min(gains) > 0)
    if drawn >= min(3, most) and chance <= _LEVEL_OF_A_LOOK and stands_out:
        return Decision.ACCEPT
    is_futile = chance > (0.9, 0.4, 0.2, 0.1, 0.05)[min(drawn, 5) - 1]
    return Decision.REJECT if is_futile or drawn >= most else Decision.MORE
