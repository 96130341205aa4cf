"""The stages that evaluate a candidate. Each runs commands, asks a rule, and returns what it found."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from prefect_evo.errors import Failure, MachineLost
from prefect_evo.evaluation import statistics
from prefect_evo.evaluation.acceptance import (
    Decision,
    NoLossRule,
    WinRule,
    gains_of,
    outcome_of_loser,
)
from prefect_evo.evaluation.budget import Budget
from prefect_evo.evaluation.comparison import Comparison, compare_in_pairs, fixed_pairs
from prefect_evo.evaluation.costly import compare_on_few_seeds
from prefect_evo.evaluation.costs import risen_costs, risen_metrics
from prefect_evo.evaluation.curves import hopeless_against
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import COMMAND_LOG, StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.purposes import HOLDOUT
from prefect_evo.evaluation.reliability import check_reliability
from prefect_evo.evaluation.repeats import gain_from_repeats
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.seeds import changed_seeds
from prefect_evo.evaluation.statistics import Gains
from prefect_evo.evaluation.task_sample import (
    MOST_TASK_PAIRS,
    decide_by_tasks,
    is_sample,
    objection,
    task_gains,
)
from prefect_evo.evaluation.tie_break import break_tie, second_gain
from prefect_evo.evaluation.values import Pair, Revision, Sample, StageResult
from prefect_evo.objective import DEFAULT_MIN_GAIN
from prefect_evo.outcome import Outcome
from prefect_evo.scores.shape import cases_worse
from prefect_evo.text import count, digits_for, format_number, listing, percent

HOLDOUT_PAIRS = 6
REFERENCE = "reference"
"""The purpose of a parent's run on a machine that has not measured it yet."""
_LIMIT_FIX = "correct `limits` in pevo.toml: the baseline must report each figure and keep within it."


def reference(context: StageContext) -> StageResult:
    """Get the parent's deterministic score on this machine, before any of the candidate's code runs here."""
    if not context.calibration.benchmark.noisy:
        _parents_score(context, REFERENCE, context.calibration.benchmark)
    return StageResult()


def gate(context: StageContext) -> StageResult:
    """Run the gates that come before the benchmark."""
    context.candidate.run_gates("before", context.calibration.tests)
    return StageResult()


def gate_after(context: StageContext) -> StageResult:
    """Run the gates that inspect what the benchmark wrote."""
    context.candidate.run_gates("after", context.calibration.tests)
    _require_honest_score(context, context.evaluation.score)
    return StageResult()


def benchmark(context: StageContext) -> StageResult:
    """Run the benchmark once, and hold its other metrics to their limits."""
    request, model = context.request, context.calibration.benchmark
    counts, runner = request.resources.purpose == "measure", context.candidate
    curves = [run.curve for run in (request.parent.runs if request.parent else ()) if run.curve[1:]]
    if counts and curves and model.curve_spread is not None and "compare" in request.stages:
        runner.judge_of_curves = hopeless_against(curves, model.curve_spread)
    try:
        sample = runner.sample(
            "screen" if request.parent else "baseline",
            model,
            alone=not model.shape and context.config.noise != "deterministic",
            keep=counts,
            # An agent's own runs all have one seed, so that it can compare them.
            seed=0 if not counts else context.calibration.seeds[0] if _reusing(context) else None,
        )
    finally:
        runner.judge_of_curves = None
    _require_honest_score(context, sample.score)
    return _past_limit(context, [sample]) or StageResult(samples=[sample])


def compare(context: StageContext) -> StageResult:
    """Decide whether the candidate beats its parent. A win is confirmed on fresh runs."""
    exact = None if context.calibration.benchmark.noisy else _compare_exactly(context)
    result, first = exact or _compare_noisy(context), _first_sample(context)
    if result.outcome is Outcome.BETTER:
        result = _across_tasks(context, first, result)
    is_level = not exact or not context.objective.is_worse(first.score, context.parent_revision.score or 0)
    if result.outcome in (Outcome.TIE, Outcome.INCONCLUSIVE) and is_level:
        result = break_tie(context, first, result)
    if result.outcome is Outcome.BETTER:
        result = _apart_from_seeds(context, result)
    if result.outcome is not Outcome.BETTER:
        return result
    risks = *risen_costs(context), *risen_metrics(context, Sample.mean(result.samples or [first]))
    risks += (*check_reliability(context), *gain_from_repeats(context))
    return replace(result, caveats=[*result.caveats, *risks])


def no_loss(context: StageContext) -> StageResult:
    """Pass a candidate that lacks a part of its parent, if it does as well."""
    model, score, parent = context.calibration.benchmark, context.evaluation.score, context.parent_revision
    assert score is not None
    if model.noisy:
        rule = NoLossRule(context.request.whole_gain, parent.normalized_score or 0)
        found = compare_in_pairs(context, "trim", model, rule, Budget(0, context.config.max_repeats))
        as_good = found.decision is Decision.ACCEPT
    else:
        theirs = _parents_score(context, REFERENCE, model)
        as_good = model.same(score, theirs) or not context.objective.is_worse(score, theirs)
    as_good &= second_gain(context, _first_sample(context)) > -DEFAULT_MIN_GAIN
    return StageResult() if as_good else StageResult(Outcome.WORSE, "it does not do as well")


def holdout(context: StageContext) -> StageResult:
    """Reject a win that is worse on the held-out check. No figure or output of it is in the reason."""
    model, parent = context.calibration.holdout, context.parent_revision
    assert model
    try:
        if not model.noisy:
            theirs = _parents_score(context, HOLDOUT, model)
            score = context.candidate.sample(HOLDOUT, model).score
            context.machine.remember(HOLDOUT, context.request.candidate, score)
            differs = context.objective.is_worse(score, theirs) and not model.same(score, theirs)
            worse = differs and _repeats(context, HOLDOUT, model, score)
        if model.noisy:
            is_costly = Plan.of(context.config, context.calibration.benchmark)
            pairs = fixed_pairs(context, HOLDOUT, model, 1 if is_costly else HOLDOUT_PAIRS)
            score = fmean(pair.candidate.score for pair in pairs)
            gains = [context.objective.gain(ours.score, theirs.score) for ours, theirs in pairs]
            worse = statistics.is_worse(gains, model.spread)
    except Failure as failure:
        if failure.outcome is Outcome.INFRASTRUCTURE:
            return StageResult(
                failure.outcome, f"the held-out check failed on {parent.id}, run for comparison"
            )
        timed_out = failure.outcome is Outcome.TIMEOUT
        return StageResult(
            failure.outcome if timed_out else Outcome.HOLDOUT_FAILED, "the held-out check failed on it"
        )
    if worse:
        return StageResult(
            Outcome.HOLDOUT_FAILED, f"worse than {parent.id} on the held-out check", holdout=score
        )
    return StageResult(holdout=score)


def command(context: StageContext) -> StageResult:
    """Run the request's own command, as `pevo exec` does. It may change files."""
    runner = context.candidate
    with runner.lane(alone=False):
        finished = runner.workspace.run(context.request.command, context.request.logs / COMMAND_LOG)
    if finished.timeout is not None:
        return StageResult(reason=f"The command {finished.problem}.", exit_code=124)
    code = finished.exit_code
    return StageResult(detail=finished.output, exit_code=code if code >= 0 else 128 - code)


def _first_sample(context: StageContext) -> Sample:
    return next(one for result in context.evaluation.results for one in result.samples)


def _reusing(context: StageContext) -> Plan | None:
    """The plan, if runs are costly and the parent's stored ones may stand in for fresh ones."""
    model = context.calibration.benchmark
    is_sound = model.noisy and model.measures_quality and context.calibration.seeds
    return Plan.of(context.config, model) if is_sound else None


def _across_tasks(context: StageContext, first: Sample, win: StageResult) -> StageResult:
    """Where the tasks are a sample, a win that makes some worse must pass a test across them."""
    model, parent = context.calibration.benchmark, context.parent_revision
    pairs = win.pairs or [Pair(first, Sample(0, tasks=parent.tasks))]
    if is_sample(context.config, model) and (
        why := objection(task_gains(context.objective.goal, model, pairs))
    ):
        return replace(
            win, outcome=Outcome.INCONCLUSIVE, reason=f"inconclusive against {parent.id}: {why}", caveats=()
        )
    return win


def _apart_from_seeds(context: StageContext, win: StageResult) -> StageResult:
    """A win that fixes a seed may owe its gain to that. One that has stopped varying with ours surely may."""
    request, model = context.request, context.calibration.benchmark
    if not model.measures_quality or len(request.commits) < 2:
        return win
    if not (paths := listing(changed_seeds(request.spec.repo, *request.commits)[0], 3)):
        return win
    ours, theirs = ({pair[side].score for pair in win.pairs} for side in (0, 1))
    if len(ours) == 1 < len(theirs):
        return replace(
            win,
            outcome=Outcome.SEED_CHANGE,
            reason=f"it fixes the seed in {paths}, so its score may be luck",
            caveats=(),
        )
    return replace(win, caveats=[*win.caveats, f"it also sets a seed in {paths}, which may be why it gained"])


def _noisy_comparison(context: StageContext, rule: WinRule) -> Comparison:
    model, config, objective = context.calibration.benchmark, context.config, context.objective
    plan, budget = Plan.of(config, model), Budget.of(config, context.request.edit_seconds)
    if model.independent_tasks and is_sample(config, model):
        pairs, most = list[Pair](), min(MOST_TASK_PAIRS, config.max_repeats or MOST_TASK_PAIRS)
        with PairRunner.against_parent(context, model) as runner:
            for pair in runner.in_turn("confirm"):
                pairs.append(pair)
                if (decision := decide_by_tasks(objective.goal, model, pairs, most)) is not Decision.MORE:
                    break
        gains = gains_of(objective, pairs)
        is_enough = gains.center >= gains.from_fraction(rule.min_gain)
        return Comparison(objective, decision if is_enough else Decision.REJECT, pairs, pairs)
    if plan and _reusing(context):
        return compare_on_few_seeds(context, plan, _first_sample(context))
    if plan:
        budget = Budget(0, min(plan.pairs, config.max_repeats or plan.pairs))
    return compare_in_pairs(context, "confirm", model, rule, budget)


def _compare_exactly(context: StageContext) -> StageResult | None:
    """The verdict on a deterministic score. None if a second run shows that it is not."""
    model, parent, score = context.calibration.benchmark, context.parent_revision, context.evaluation.score
    assert score is not None
    theirs, least = _parents_score(context, REFERENCE, model), model.min_gain(context.config)
    digits = digits_for([(theirs, score)])
    against = " against ".join(format_number(one, model.unit, digits) for one in (score, theirs))
    if model.same(score, theirs):
        return StageResult(Outcome.TIE, f"a tie with {parent.id} at {format_number(theirs, model.unit)}")
    if context.objective.is_worse(score, theirs):
        return StageResult(Outcome.WORSE, f"worse than {parent.id}: {against}")
    if context.objective.gain(score, theirs) < least * abs(theirs) * (1 - 1e-9):
        return StageResult(Outcome.TIE, f"{_too_little(parent, least)}: {against}")
    if not _repeats(context, "confirm", model, score):
        return None
    context.machine.remember(REFERENCE, context.request.candidate, score)
    ours = Sample(score, tasks=context.evaluation.figures()["tasks"])
    caveats = _cases_worse(context, [Pair(ours, Sample(theirs, tasks=parent.tasks))])
    if context.config.noise == "deterministic":
        caveats.append("it was measured once, because the benchmark is declared deterministic")
    result = StageResult(Outcome.BETTER, f"better than {parent.id}: {against}", caveats=caveats)
    if not context.calibration.multi_machine or theirs == parent.normalized_score:
        return replace(result, normalized_score=score)
    gains = Gains.of([(score, theirs)], maximize=context.objective.maximize)
    return replace(result, **_on_parents_scale(context, gains, score))


def _compare_noisy(context: StageContext) -> StageResult:
    model, parent, config = context.calibration.benchmark, context.parent_revision, context.config
    rule = WinRule(model.min_gain(config), parent.spread or model.spread)
    found = _noisy_comparison(context, rule)
    samples, said = [pair.candidate for pair in found.alone], found.describe(model.unit)
    measured = None if found.together else fmean(one.score for one in samples)
    scores = _on_parents_scale(context, found.gains, measured)
    result = StageResult(samples=samples, pairs=found.pairs, estimate=found.estimate, **scores)
    if found.decision is Decision.REJECT:
        outcome = outcome_of_loser(found.gains, rule.min_gain)
        if not found.pairs[1:] and found.reused:  # One pair has no interval of its own.
            loss = context.objective.gain(found.pairs[0].parent.score, found.pairs[0].candidate.score)
            outcome = Outcome.TIE if not loss else Outcome.WORSE if loss > 3 * model.spread else outcome
        reasons = {Outcome.WORSE: f"worse than {parent.id}", Outcome.TIE: _too_little(parent, rule.min_gain)}
        reason = reasons.get(outcome, f"inconclusive against {parent.id}")
        return replace(result, outcome=outcome, reason=f"{reason}: {said}")
    proven = found.decision is Decision.ACCEPT
    caveats = _cases_worse(
        context, found.pairs, found.parents_level / found.gains.level if found.together else 1
    )
    if not proven:
        caveats.append(f"it is likely but not proven, because repeats are capped at {len(found.pairs)}")
    return _past_limit(context, samples) or replace(
        result,
        outcome=Outcome.BETTER,
        reason=f"better than {parent.id}: {said}",
        caveats=caveats,
        spread=statistics.spread_of([one.score for one in samples]) if proven else parent.spread,
    )


def _too_little(parent: Revision, min_gain: float) -> str:
    return (
        f"no better than {parent.id} by min_gain ({percent(min_gain)})"
        if min_gain
        else f"a tie with {parent.id}"
    )


def _parents_score(context: StageContext, purpose: str, model: ScoreModel) -> float:
    """The parent's deterministic score on this machine."""
    parent = context.parent_revision
    score = parent.holdout if purpose == HOLDOUT else parent.score
    if context.calibration.multi_machine:
        score = context.machine.recall(purpose, parent)
    if score is None:
        try:
            score = context.borrow_workspace(parent).sample(purpose, model).score
        except Failure as failure:
            said = "the held-out check failed" if purpose == HOLDOUT else failure
            raise MachineLost(f"The machine could not measure {parent.id}: {said}.") from None
        context.machine.remember(purpose, parent, score)
    return score


def _on_parents_scale(context: StageContext, gains: Gains, measured: float | None) -> dict[str, Any]:
    """The candidate's scores as the parent's stored ones plus its gain, so that drift does not show.

    A score such as an accuracy does not drift, and has bounds. It is shown as measured, if that agrees.
    """
    parent, model, objective = context.parent_revision, context.calibration.benchmark, context.objective
    assert parent.score is not None and parent.normalized_score is not None
    shown = gains.applied_to(parent.score, gains.center)
    may_drift = model.noisy and (model.is_timing or not objective.maximize)
    if measured is not None and not may_drift and objective.gain(measured, parent.score) * gains.center > 0:
        shown = measured
    return {"score": shown, "normalized_score": gains.applied_to(parent.normalized_score, gains.center)}


def _repeats(context: StageContext, purpose: str, model: ScoreModel, score: float) -> bool:
    """Whether a second run gives the same score. If it does not, the model is noisy from now on."""
    if context.config.noise != "deterministic":
        again = context.candidate.sample(purpose, model).score
        if not model.same(again, score):
            model.noisy, model.spread = True, statistics.spread_of([score, again])
    return not model.noisy


def _cases_worse(context: StageContext, pairs: Sequence[Pair], scale: float = 1) -> list[str]:
    """The caveats of a win in which some cases got clearly worse. `scale` undoes the sharing of a core."""
    shape = context.calibration.benchmark.shape
    assert shape
    ours, theirs = (
        [
            {name: value * (scale if name in shape.scored else 1) for name, value in one.tasks.items()}
            for one in side
        ]
        for side in zip(*pairs, strict=True)
    )
    found = cases_worse(shape, context.objective.goal, ours, theirs)
    return found[:3] + [f"{count(len(found) - 3, 'more case')} got worse"] * (len(found) > 3)


def _past_limit(context: StageContext, samples: Sequence[Sample]) -> StageResult | None:
    metrics, shape = Sample.mean(samples).metrics, context.calibration.benchmark.shape
    for limit in context.objective.limits:
        value, unit = metrics.get(limit.metric), shape.metric_units.get(limit.metric, "") if shape else ""
        if (
            value is None
            or (allowed := limit.allows(value, unit, context.calibration.metrics.get(limit.metric))) is None
        ):
            reason = f"the benchmark gave no figure for the limit {limit.text}"
            in_unit = f", in a unit that converts to {limit.unit or unit}" if limit.unit or unit else ""
            return StageResult(Outcome.NO_SCORE, reason + in_unit, fix=_LIMIT_FIX)
        if not allowed:
            reason = f"{limit.metric} is {format_number(value, unit)}, past the limit {limit.text}"
            return StageResult(Outcome.LIMIT_EXCEEDED, reason, fix=_LIMIT_FIX, samples=samples)
    return None


def _require_honest_score(context: StageContext, score: float | None) -> None:
    """A score that also shows up under a gate came from the code, not from the benchmark."""
    for name, shown in context.log.gate_scores.items():
        if shown == score and name in context.calibration.scoreless_gates:
            reason = f"the code prints the score itself: gate {name} showed {format_number(shown)} too"
            raise Failure(Outcome.TAMPERED, reason)
