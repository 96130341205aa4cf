"""The closing comparison: the gain that is reported, from runs that did not choose the best."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from prefect_evo.errors import Failure
from prefect_evo.evaluation.acceptance import CLOSING_PAIRS, Decision, PrecisionRule
from prefect_evo.evaluation.budget import BY_HAND_SECONDS, Budget
from prefect_evo.evaluation.comparison import Comparison, compare_in_pairs, fixed_pairs
from prefect_evo.evaluation.pairing import choose_pairing
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import FINAL_TEST_PAIRS, Plan
from prefect_evo.evaluation.purposes import CLOCK, FINAL_TEST
from prefect_evo.evaluation.run_log import OutOfRuns
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.statistics import spread_of
from prefect_evo.evaluation.task_sample import is_sample, task_gains, task_interval
from prefect_evo.evaluation.values import Pair, Sample, StageResult
from prefect_evo.objective import WALL_TIME, Objective
from prefect_evo.study.records import FinalComparison, FinalTest

USEFUL_SHARE = 0.2
"""An interval is useful once it reaches no further than this share of the gain, or half of `min_gain`."""
_PURPOSE = "headline"


def final(context: StageContext) -> StageResult:
    """Measure the best against the baseline, until the interval is useful or the time for it ends."""
    model, baseline = context.calibration.benchmark, context.parent_revision.score
    assert baseline is not None
    comparison = None if model.noisy else _exact(context, model, baseline)
    sides = context.request.candidate, context.parent_revision
    pairs: Sequence[Pair] = [Pair(*(Sample(0, tasks=side.tasks) for side in sides))]
    if not comparison:
        found = _measure(context, _PURPOSE, model)
        comparison, pairs = _as_headline(context, found, baseline), found.pairs
    comparison = _across_tasks(context, model, comparison, pairs)
    if model.counts_instructions:
        comparison = replace(comparison, clock=asdict(_on_the_clock(context)))
    return StageResult(final=comparison)


def final_test(context: StageContext) -> StageResult:
    """Run the final test on both sides. Whatever it shows, the evaluation passes."""
    name, model = context.request.candidate.id, ScoreModel()
    plan = Plan.of(context.config, context.calibration.benchmark)
    most = min(plan.closing_pairs, FINAL_TEST_PAIRS) if plan else FINAL_TEST_PAIRS
    try:
        pairs = fixed_pairs(
            context, FINAL_TEST, model, min(2, most) if context.config.noise != "deterministic" else 1
        )
        if any(
            not model.same(one.score, other.score) for one, other in zip(pairs[0], pairs[-1], strict=True)
        ):
            pairs += fixed_pairs(context, FINAL_TEST, model, most - len(pairs))
    except (Failure, OutOfRuns) as failure:
        problem = failure.reason if isinstance(failure, Failure) else "the budget of runs was spent"
        return StageResult(final_test=FinalTest(name, "close", None, problem=problem))
    found = _as_headline(context, Comparison(context.objective, Decision.ACCEPT, pairs, pairs), None)
    comparison = asdict(_across_tasks(context, model, found, pairs))
    return StageResult(final_test=FinalTest(name, "close", comparison, model.unit))


def _across_tasks(
    context: StageContext, model: ScoreModel, found: FinalComparison, pairs: Sequence[Pair]
) -> FinalComparison:
    """Where the tasks are a sample, the interval also covers the luck of their choice."""
    gains = task_gains(context.objective.goal, model, pairs) if is_sample(context.config, model) else {}
    if not (gains and (bounds := task_interval(gains, found.gain))):
        return found
    low, high = (
        pick(bound, bound if own is None else own)
        for pick, bound, own in zip((min, max), bounds, (found.low, found.high), strict=True)
    )
    return replace(found, low=low, high=high, task_count=len(gains))


def _exact(context: StageContext, model: ScoreModel, baseline: float) -> FinalComparison | None:
    """None if fresh runs show that the benchmark is noisy after all."""
    name, best, pairs = context.request.candidate.id, context.request.candidate.score, 0
    assert best is not None
    if context.config.noise != "deterministic":
        ((ours, theirs),), pairs = fixed_pairs(context, _PURPOSE, model, 1), 1
        repeats = model.same(ours.score, best) and model.same(theirs.score, baseline)
        if context.calibration.multi_machine and not repeats:  # Then what counts is this machine's.
            best, baseline = (one.score for one in fixed_pairs(context, _PURPOSE, model, 1)[0])
        if not (model.same(ours.score, best) and model.same(theirs.score, baseline)):
            model.noisy, model.spread = (
                True,
                max(map(spread_of, ([ours.score, best], [theirs.score, baseline]))),
            )
            return None
    return FinalComparison(
        name, baseline, best, context.objective.gain(best, baseline), None, None, pairs, confirmed=True
    )


def _measure(context: StageContext, purpose: str, model: ScoreModel) -> Comparison:
    """A large gain is clear from runs made alone, which are what users will see."""
    config, allowed = context.config, context.request.most_runs
    plan = Plan.of(config, model)
    for_test = (
        2 * min(plan.closing_pairs if plan else CLOSING_PAIRS, FINAL_TEST_PAIRS) * bool(config.final_test)
    )
    caps = (
        config.max_repeats,
        plan.closing_pairs if plan else None,
        allowed and max(1, (allowed - for_test) // 2 - 4 * model.pairing.together),
    )
    seconds = config.measure_time or max(context.request.edit_seconds or 0, BY_HAND_SECONDS)
    budget = Budget(seconds, min(filter(None, caps), default=None))
    rule = PrecisionRule(USEFUL_SHARE, model.min_gain(config) / 2)
    return compare_in_pairs(context, purpose, model, rule, budget, alone_first=CLOSING_PAIRS)


def _as_headline(context: StageContext, found: Comparison, stored: float | None) -> FinalComparison:
    """A timing starts from the baseline's stored score, which is the scale of every other that is shown."""
    gains, objective = found.gains, context.objective
    may_drift = context.calibration.benchmark.is_timing or not objective.maximize
    start = stored if stored is not None and may_drift else found.parents_level
    gain, low, high = (
        objective.gain(gains.applied_to(start, one), start) for one in (gains.center, *gains.bounds())
    )
    varies = len({(ours.score, theirs.score) for ours, theirs in found.pairs}) > 1
    bounds: tuple[float | None, float | None] = (low, high) if varies else (None, None)
    score = gains.applied_to(start, gains.center)
    return FinalComparison(
        context.request.candidate.id, start, score, gain, *bounds, len(found.pairs), confirmed=low > 0
    )


def _on_the_clock(context: StageContext) -> FinalComparison:
    """The same comparison by wall time, since a count of instructions misses waits and cache misses."""
    model, timed = ScoreModel(noisy=True), Objective("min", WALL_TIME)
    context.objective = context.candidate.objective = context.parent.objective = timed
    alone = [context.candidate.sample(CLOCK, model) for _ in range(4)]
    model.spread, model.seconds = spread_of([one.score for one in alone]), alone[-1].score
    with PairRunner.against_parent(context, model) as runner:
        choose_pairing(context, model, alone, runner)
    return _as_headline(context, _measure(context, CLOCK, model), None)
