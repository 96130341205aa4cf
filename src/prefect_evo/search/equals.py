"""Wins that are as good as each other. They rank with one score, and there the smaller change comes first.

The largest change with a score is the one that has earned it. Each that joins it is proven as good as that
one, so that small losses cannot add up.
"""

from dataclasses import replace

from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.pipeline import AS_GOOD
from prefect_evo.evaluation.plan import Plan, loss_margin
from prefect_evo.evaluation.values import Evaluation, StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.search.context import RunContext
from prefect_evo.search.run_budget import baseline_of, record_usage
from prefect_evo.study.records import Experiment


def among_equals(context: RunContext, experiment: Experiment, evaluation: Evaluation) -> Evaluation:
    """The evaluation of a would-be win, once it has been compared with the wins that score about the same."""
    if evaluation.outcome is not Outcome.BETTER:
        return evaluation
    win = replace(experiment, **evaluation.figures())
    if evaluation.is_simplification:
        return _against_the_largest(context, win, evaluation)
    return _beside_the_best(context, win, evaluation)


def _against_the_largest(context: RunContext, win: Experiment, evaluation: Evaluation) -> Evaluation:
    largest = context.study.largest_with(win.normalized_score)
    if not largest or largest.id == win.parent:
        return evaluation
    found = _as_good(context, win, largest)
    if found.passed:
        return evaluation
    outcome = Outcome.WORSE if found.outcome is Outcome.WORSE else Outcome.INCONCLUSIVE
    reason = f"simpler than {win.parent}, but it must also match {largest.id}; {found.reason}"
    return evaluation.with_result(StageResult(outcome, reason))


def _beside_the_best(context: RunContext, win: Experiment, evaluation: Evaluation) -> Evaluation:
    """A win on another branch ranks with the best's score, if the smaller of the two is as good."""
    study, best = context.study, context.study.best()
    if best.id in study.contained_in(win) or not _is_near(context, win, best):
        return evaluation
    ours, theirs = context.size_of(win), context.size_of(best)
    is_ahead = study.epoch().objective.gain(win.normalized_score or 0, best.normalized_score or 0) > 0
    if is_ahead and theirs.is_clearly_under(ours):
        smaller, larger, said = best, win, f"{best.id} is as good and simpler"
    elif not is_ahead and ours.is_clearly_under(theirs):
        smaller, larger = win, study.largest_with(best.normalized_score) or best
        said = f"it is as good as {best.id} and simpler"
    else:
        return evaluation
    if not _as_good(context, smaller, larger).passed:
        return evaluation
    fewer, more = sorted([ours.lines, theirs.lines])
    reason = f"{evaluation.reason}; {said}, with {fewer} changed lines in place of {more}"
    return evaluation.with_result(StageResult(Outcome.BETTER, reason, normalized_score=best.normalized_score))


def _is_near(context: RunContext, win: Experiment, best: Experiment) -> bool:
    """Whether their scores differ, but so little that a comparison is worth its runs."""
    model, ours, theirs = baseline_of(context.study), win.normalized_score or 0, best.normalized_score or 0
    if ours == theirs or (model.noisy and Plan.of(context.config, model)):
        return False
    if not model.noisy:
        return model.same(ours, theirs)
    margin = loss_margin(context.config, model, theirs or 1, context.gain_of(best))
    return abs(ours - theirs) <= margin * abs(theirs)


def _as_good(context: RunContext, smaller: Experiment, larger: Experiment) -> StageResult:
    study, request = context.study, context.request(smaller, larger, AS_GOOD)
    request = request.but(logs=request.logs / f"against-{larger.id}")
    with context.shares.share(study, context.config, context.run) as most:
        try:
            evaluation = context.executor.evaluate(request.but(most_runs=most))
        except MachineLost as lost:
            return StageResult(Outcome.INFRASTRUCTURE, lost.cause)
        study.add(*evaluation.measurements)
        record_usage(study, evaluation.measurements)
    return evaluation.verdict
