"""The stages that drop a loser before its full run. Neither can make a win."""

import json
from statistics import fmean

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.comparison import ask_exactly, fixed_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import few_pairs
from prefect_evo.evaluation.purposes import QUICK, RACE
from prefect_evo.evaluation.task_sample import FEWEST_TASKS, chance_of, task_gains
from prefect_evo.evaluation.values import Pair, Sample, StageResult, gains_of
from prefect_evo.outcome import Outcome
from prefect_evo.stats.decide import Answer, Question, decide_once
from prefect_evo.text import count, format_number

_PAIRS, _ROUNDS, _PARTS = 3, 2, 8
_LOSS = Question.loss(level=0.05)
_UNLUCKY = 0.15
"""A race is lost by a loss that chance brings about no more often than this."""
_LONGEST_VARIABLE = 100_000


def calibrate_screen(context: StageContext) -> StageResult:
    """Learn whether the screen prints a score, and whether that repeats."""
    model = Baseline()
    try:
        scores = [context.candidate.sample(QUICK, model).score for _ in range(_PAIRS)]
    except Failure as failure:
        if failure.outcome is not Outcome.NO_SCORE or context.candidate.as_read(QUICK, model).shape:
            raise
        return StageResult()
    model = context.candidate.as_read(QUICK, model)
    if not all(model.same(score, scores[0]) for score in scores):
        model = model.found_noisy(scores)
    context.calibration.screen = model
    return StageResult()


def screen(context: StageContext) -> StageResult:
    """Drop a candidate that fails the cheap command, or is clearly worse on it than its parent."""
    assert context.config.screen
    if not (model := context.calibration.screen):
        finished = context.candidate.run(context.config.screen, "screen", by="the screen")
        if not finished.problem:
            return StageResult()
        return StageResult(
            Outcome.SCREENED_OUT, f"the screen {finished.problem}", finished.output, repairable=True
        )
    pairs = fixed_pairs(context, QUICK, model, _PAIRS if model.noisy else 1)
    ours, theirs = (fmean(one.score for one in side) for side in zip(*pairs, strict=True))
    if model.noisy:
        answer = decide_once(gains_of(context.objective, pairs), _LOSS, few_pairs(model, len(pairs)))
    else:
        answer = ask_exactly(context.objective, model, _LOSS, pairs[0]).answer
    if answer is not Answer.YES:
        return StageResult()
    against = f"{format_number(ours, model.unit)} against {format_number(theirs, model.unit)}"
    return StageResult(
        Outcome.SCREENED_OUT, f"worse than {context.parent_revision.id} on the screen: {against}"
    )


def race(context: StageContext) -> StageResult:
    """Run an eighth of the tasks, then another, and drop a candidate that is clearly behind on them."""
    model, parent = context.calibration.benchmark, context.parent_revision
    assert model.shape
    tasks = context.rng.sample(model.shape.tasks, len(model.shape.tasks))
    size, seen = max(FEWEST_TASKS // 4, len(tasks) // _PARTS), dict[str, float]()
    for number in range(_ROUNDS):
        part = tasks[number * size : (number + 1) * size]
        if len(names := json.dumps(part)) > _LONGEST_VARIABLE:
            break
        subset = model.but(shape=model.shape.model_copy(update={"tasks": part}))
        with context.candidate.lane(alone=True) as lane:
            seen |= context.candidate.sample_in(lane, RACE, subset, {"PEVO_TASKS": names}).tasks
        gains = task_gains(
            context.objective.goal, model, [Pair(Sample(0, tasks=seen), Sample(0, tasks=parent.tasks))]
        )
        if chance_of([-gain for gain in gains.values()]) <= _UNLUCKY:
            better, worse = (sum(sign * gain > 0 for gain in gains.values()) for sign in (1, -1))
            reason = (
                f"behind {parent.id} after {count(len(gains), 'task')}: {better} got better and {worse} worse"
            )
            return StageResult(Outcome.SCREENED_OUT, reason, lost_tasks=seen)
        if len(seen) == len(tasks):  # The benchmark ignored the subset.
            break
    return StageResult()
