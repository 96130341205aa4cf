"""The closing comparison: the gain that is reported, from runs that did not choose the best."""

import itertools
from dataclasses import asdict, replace

from prefect_evo.errors import Failure
from prefect_evo.evaluation.as_good import second_gain
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import OutOfRuns
from prefect_evo.evaluation.comparison import ask, ask_exactly, fixed_pairs
from prefect_evo.evaluation.own_code import require_own_scores
from prefect_evo.evaluation.pairs import choose_pairing, fresh_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import FINAL_TEST_PAIRS, Plan, design_of, few_pairs
from prefect_evo.evaluation.purposes import CLOCK, FINAL_TEST
from prefect_evo.evaluation.task_sample import is_sample, task_gains, task_interval
from prefect_evo.evaluation.values import Comparison, Pair, Sample, StageResult, gains_of
from prefect_evo.objective import DEFAULT_MIN_GAIN, WALL_TIME, Objective
from prefect_evo.outcome import Outcome
from prefect_evo.stats.budget import BY_HAND_SECONDS, Budget
from prefect_evo.stats.decide import ESTIMATING_PAIRS, Answer, Question, decide_once
from prefect_evo.stats.design import Design, Estimator, Sampler
from prefect_evo.stats.gains import deviation
from prefect_evo.study.records import FinalComparison, FinalTest

USEFUL_SHARE = 0.2
"""An interval is useful once it reaches no further than this share of the gain, or half of `min_gain`."""
_LEVEL = 0.025
"""That of the 95% interval which is shown."""
_PURPOSE = "headline"


def final(context: StageContext) -> StageResult:
    """Measure the best against the baseline, until the interval is useful or the time for it ends."""
    parent = context.parent_revision
    if context.baseline.is_object:
        return StageResult(found=_object_again(context))
    comparison = None if context.baseline.noisy else _exact(context)
    means = Pair(Sample(0, tasks=context.request.candidate.tasks), Sample(0, tasks=parent.tasks))
    if not comparison:
        found = _measure(context, _PURPOSE, context.baseline)
        comparison, means = _as_headline(context, found, parent.score), Pair.mean(found.pairs)
    if _stands_on_tie_break(context, comparison):
        comparison = replace(comparison, confirmed=True)
    comparison = _across_tasks(context, context.baseline, comparison, means)
    if context.baseline.counts_instructions:
        comparison = replace(comparison, clock=asdict(_on_the_clock(context)))
    return StageResult(found=comparison)


def final_test(context: StageContext) -> StageResult:
    """Run the final test on both sides. The evaluation passes whatever it shows: only ship acts on it."""
    name, model = context.request.candidate.id, Baseline(kind=context.baseline.kind)
    try:
        found = _ask_final_test(context, model)
    except OutOfRuns:
        return StageResult(found=FinalTest(name, "close", None, problem="the budget of runs was spent"))
    except Failure as failure:
        is_its_own = failure.outcome is not Outcome.INFRASTRUCTURE and _runs_on_parent(context, model)
        return StageResult(found=FinalTest(name, "close", None, problem=failure.reason, worse=is_its_own))
    model = context.candidate.as_read(FINAL_TEST, model)
    shown = _across_tasks(context, model, _as_headline(context, found, None), Pair.mean(found.pairs))
    shown = replace(shown, confirmed=(shown.gain if shown.low is None else shown.low) > 0)
    worse = found.answer is Answer.YES and (shown.high is None or shown.high < 0)
    return StageResult(found=FinalTest(name, "close", asdict(shown), model.unit, worse=worse))


def _ask_final_test(context: StageContext, model: Baseline) -> Comparison:
    config, plan = context.config, Plan.of(context.config, context.baseline)
    most = min(plan.closing_pairs if plan else FINAL_TEST_PAIRS, config.max_repeats or FINAL_TEST_PAIRS)
    most = max(most, 2)  # One pair cannot tell noise from a loss.
    if config.noise == "deterministic":
        most = 1
    with fresh_pairs(context, FINAL_TEST, model) as runner:
        if runner.pair(0).repeats(runner.pair(min(most, 2) - 1), model):
            found = ask_exactly(context.objective, model, Question.loss(), runner.pair(0))
            return replace(found, pairs=runner.alone)
        pairs = list(itertools.islice(runner.in_turn(), min(most, FINAL_TEST_PAIRS)))
    # The parent's runs show the noise too, which counts where there are only two or three pairs.
    design = few_pairs(model.found_noisy([pair.parent.score for pair in pairs]), len(pairs))
    design = replace(design, uses_ratios=context.baseline.may_drift(vars(config)))
    gains, question = gains_of(context.objective, pairs, design), Question.loss(_LEVEL)
    return Comparison(question, design, decide_once(gains, question, design), gains, pairs, pairs)


def _runs_on_parent(context: StageContext, model: Baseline) -> bool:
    try:
        context.parent.sample(FINAL_TEST, model)
    except (Failure, OutOfRuns):
        return False
    return True


def _stands_on_tie_break(context: StageContext, comparison: FinalComparison) -> bool:
    """Whether its second metric is the better one, and its score is not shown to be worse."""
    if second_gain(context, Sample(0, context.request.candidate.metrics)) < DEFAULT_MIN_GAIN:
        return False
    if comparison.high is None:
        return comparison.gain >= 0
    margin = context.baseline.min_gain(context.config) or DEFAULT_MIN_GAIN
    return comparison.high >= -margin * abs(comparison.baseline_score)


def _across_tasks(
    context: StageContext, model: Baseline, found: FinalComparison, means: Pair
) -> FinalComparison:
    """Where the tasks are a sample, the interval also covers the luck of their choice."""
    if not is_sample(context.config, model):
        return found
    gains = task_gains(context.objective.goal, model, means.candidate.tasks, means.parent.tasks)
    if not (bounds := task_interval(gains, found.gain)):
        return found
    low, high = bounds
    if found.low is not None and found.high is not None:
        low, high = min(low, found.low), max(high, found.high)
    return replace(found, low=low, high=high, task_count=len(gains))


def _object_again(context: StageContext) -> FinalComparison:
    """The best's seed must give its object once more. The baseline counts by its best run."""
    model, best, baseline = context.baseline, context.request.candidate, context.parent_revision.score
    assert best.score is not None and baseline is not None
    score, pairs = best.score, 0
    if context.config.noise != "deterministic":
        score, pairs = context.candidate.sample(_PURPOSE, model).score, 1
    gain = 0 if model.same(score, baseline) else context.objective.gain(score, baseline)
    found = FinalComparison(best.id, baseline, score, gain, None, None, pairs)
    is_better = gain > 0 or _stands_on_tie_break(context, found)
    return replace(found, confirmed=is_better and model.same(score, best.score))


def _exact(context: StageContext) -> FinalComparison | None:
    """None if fresh runs show that the benchmark is noisy after all."""
    model, best, baseline = context.baseline, context.request.candidate.score, context.parent_revision.score
    assert best is not None and baseline is not None
    pairs = 0
    if context.config.noise != "deterministic":
        ((ours, theirs),), pairs = fixed_pairs(context, _PURPOSE, model, 1), 1
        require_own_scores(context, [Pair(ours, theirs)])
        repeats = model.same(ours.score, best) and model.same(theirs.score, baseline)
        if context.calibration.multi_machine and not repeats:  # Then what counts is this machine's.
            best, baseline = (one.score for one in fixed_pairs(context, _PURPOSE, model, 1)[0])
        if not (model.same(ours.score, best) and model.same(theirs.score, baseline)):
            sides = [ours.score, best], [theirs.score, baseline]
            context.calibration.benchmark = model.found_noisy(max(sides, key=deviation))
            return None
    answer = ask_exactly(context.objective, model, Question(), Pair(Sample(best), Sample(baseline))).answer
    name, gain = context.request.candidate.id, context.objective.gain(best, baseline)
    return FinalComparison(name, baseline, best, gain, None, None, pairs, confirmed=answer is Answer.YES)


def _measure(context: StageContext, purpose: str, model: Baseline) -> Comparison:
    """A large gain is clear from runs made alone, which are what users will see."""
    config = context.config
    question = Question(level=_LEVEL, precision=USEFUL_SHARE, floor=model.min_gain(config) / 2)
    budget = Budget(config.measure_time or max(context.request.edit_seconds or 0, BY_HAND_SECONDS))
    return ask(context, purpose, model, question, _closing_design(context, model), budget)


def _closing_design(context: StageContext, model: Baseline) -> Design:
    """The study's own, on fresh runs, and within the runs that were kept back for it."""
    config, allowed = context.config, context.request.most_runs
    design, plan = design_of(config, model), Plan.of(config, model)
    most = design.most_pairs
    if plan:
        most = min(plan.closing_pairs, config.max_repeats or plan.closing_pairs)
        design = replace(design, sampler=Sampler.IN_TURN, estimator=Estimator.POOLED, fewest_pairs=1)
    if allowed:
        for_others = min(most, FINAL_TEST_PAIRS) if config.final_test else 0
        if design.sampler is Sampler.TOGETHER:
            for_others += 4
        most = min(most, max(1, allowed // 2 - for_others))
    alone = ESTIMATING_PAIRS if _may_be_clear_alone(context, model) else 0
    return replace(design, most_pairs=most, alone_first=alone)


def _may_be_clear_alone(context: StageContext, model: Baseline) -> bool:
    """Ten pairs in turn give an interval that reaches about as far as one run varies."""
    ours, theirs = context.request.candidate.normalized_score, context.parent_revision.normalized_score
    if model is not context.baseline or ours is None or theirs is None:
        return True
    return model.spread <= USEFUL_SHARE * abs(ours - theirs)


def _as_headline(context: StageContext, found: Comparison, stored: float | None) -> FinalComparison:
    """A timing starts from the baseline's stored score, which is the scale of every other that is shown.

    A score that does not drift is shown as measured, and so stays within its bounds.
    """
    name, gains, objective = context.request.candidate.id, found.gains, context.objective
    score, start = (side.score for side in Pair.mean(found.pairs))
    if found.design.uses_ratios:
        start = gains_of(objective, found.alone).level if stored is None else stored
        score = gains.applied_to(start, gains.center)
    ends = (gains.applied_to(start, one) for one in found.interval)
    varies = len({(ours.score, theirs.score) for ours, theirs in found.pairs}) > 1
    low, high = (objective.gain(end, start) if varies else None for end in ends)
    gain, confirmed = objective.gain(score, start), found.answer is Answer.YES
    return FinalComparison(name, start, score, gain, low, high, len(found.pairs), confirmed=confirmed)


def _on_the_clock(context: StageContext) -> FinalComparison:
    """The same comparison by wall time, since a count of instructions misses waits and cache misses."""
    model, usual = Baseline(noisy=True, kind="speed"), context.objective
    context.objective = context.candidate.objective = context.parent.objective = Objective("min", WALL_TIME)
    alone = [context.candidate.sample(CLOCK, model) for _ in range(4)]
    model = context.candidate.as_read(CLOCK, model).found_noisy([one.score for one in alone])
    model = model.but(seconds=alone[-1].score)
    with fresh_pairs(context, CLOCK, model) as runner:
        model, _ = choose_pairing(runner, alone)
    timed = _as_headline(context, _measure(context, CLOCK, model), None)
    context.objective = context.candidate.objective = context.parent.objective = usual
    return timed
