"""The stages before the comparison: the gates, one run, and screens that drop a loser. None makes a win."""

import json
from collections.abc import Sequence
from dataclasses import replace

from prefect_evo.errors import Failure, MachineLost
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.comparison import ask_exactly, fixed_pairs
from prefect_evo.evaluation.coverage import tracer_for_gates
from prefect_evo.evaluation.curves import hopeless_against
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.objects import best_run
from prefect_evo.evaluation.pipeline import COMMAND_LOG, StageContext
from prefect_evo.evaluation.plan import design_of, few_pairs
from prefect_evo.evaluation.purposes import HOLDOUT, QUICK, RACE, REFERENCE
from prefect_evo.evaluation.task_sample import FEWEST_TASKS, chance_of, describe_moves, task_gains
from prefect_evo.evaluation.values import Pair, Sample, StageResult, gains_of
from prefect_evo.findings import WHOLE_GATE, Finding, State
from prefect_evo.outcome import Outcome
from prefect_evo.score_kind import kind_of
from prefect_evo.stats.decide import Answer, Question, decide_once
from prefect_evo.stats.design import Sampler
from prefect_evo.text import count, format_number, listing
from prefect_evo.workspace.isolation import describe

_LIMIT_FIX = "correct `limits` in pevo.toml: the baseline must report each figure and keep within it."
_PAIRS, _ROUNDS, _PARTS = 3, 2, 8
_LOSS = Question.loss(level=0.05)
_UNLUCKY = 0.15
"""A race is lost by a loss that chance brings about no more often than this."""
_LONGEST_VARIABLE = 100_000
_FEW_CALLS, _SECONDS_A_CALL = 30, 1e-4


def reference(context: StageContext) -> StageResult:
    """Get the parent's deterministic score on this machine, before any of the candidate's code runs here."""
    if not context.baseline.noisy:
        parents_score(context, REFERENCE, context.calibration.benchmark)
    return StageResult()


def gate(context: StageContext) -> StageResult:
    """Run the gates that come before the benchmark. A slow one runs in part, if its whole is to follow."""
    request, runner = context.request, _gate_runner(context, context.candidate)
    gates = [one for one in request.gates if one.phase == "before"]
    whole = not ("whole-gate" in request.stages or request.draft)
    if len(request.commits) == 2 and context.may_run_two_at_once and (shares := runner.shares(gates)):
        runner.run_beside(_gate_runner(context, context.second_candidate()), *shares, whole=whole)
    else:
        runner.run(gates, whole=whole)
    return StageResult()


def _gate_runner(context: StageContext, side: CommandRunner) -> GateRunner:
    return GateRunner(side, tracer_for_gates(context))


def note_trial(context: StageContext) -> StageResult:
    """Let the next baseline use the set-up that `pevo init` has just made."""
    context.candidate.workspace.note_trial()
    return StageResult()


def whole_gate(context: StageContext) -> StageResult:
    """Run the slow gates whole, on a would-be win. One of many minutes may be left for the best."""
    request, runner = context.request, _gate_runner(context, context.candidate)
    slow = [one for one in request.gates if one.phase == "before" and runner.suite_of(one).is_slow]
    later = [
        one for one in slow if request.may_defer and runner.suite_of(one).waits_for_the_best(context.config)
    ]
    runner.run(one for one in slow if one not in later)
    if not later:
        return StageResult(findings=[Finding(WHOLE_GATE, State.PASSED, "the slow gates pass whole")])
    said = f"the whole of {listing(one.title for one in later)} has not run on it yet"
    return StageResult(findings=[Finding(WHOLE_GATE, State.NOT_RUN, said)])


def gate_after(context: StageContext) -> StageResult:
    """Run the gates that inspect what the benchmark wrote."""
    runner = _gate_runner(context, context.candidate)
    runner.run(one for one in context.request.gates if one.phase == "after")
    _require_honest_score(context, context.evaluation.score)
    return StageResult()


def benchmark(context: StageContext) -> StageResult:
    """Run the benchmark once, and hold its other metrics to their limits."""
    if context.config.score_kind == "object":
        return _best_object(context)
    request, model = context.request, context.baseline
    counts = request.purpose == "measure"
    runner = replace(context.candidate, keeps_files=counts)
    curves = [run.curve for run in (request.parent.runs if request.parent else ()) if run.curve[1:]]
    if counts and curves and model.curve_spread is not None and "compare" in request.stages:
        runner.judge_of_curves = hopeless_against(curves, model.curve_spread)
    seed = None
    if not counts:  # An agent's own runs all have one seed, so that it can compare them.
        seed = 0
    elif design_of(context.config, model).sampler is Sampler.STORED:
        seed = context.calibration.seeds[0]
    purpose = "screen" if request.parent else "baseline"
    alone = not model.shape and context.config.noise != "deterministic"
    sample = replace(runner, watches=True).sample(purpose, model, alone=alone, seed=seed)
    context.calibration.benchmark = runner.as_read(purpose, model)
    if _watching_has_cost_time(context):
        sample = runner.sample(purpose, model, alone=alone, seed=seed)
    _require_honest_score(context, sample.score)
    return past_limit(context, [sample]) or StageResult(samples=[sample])


def _best_object(context: StageContext) -> StageResult:
    context.calibration.benchmark = context.baseline.but(kind="object")
    result = best_run(context, "screen" if context.request.parent else "baseline")
    _require_honest_score(context, result.samples[0].score)
    return past_limit(context, result.samples) or result


def _watching_has_cost_time(context: StageContext) -> bool:
    """Whether the last run wrote so many files that its figures may be off."""
    calls, seconds = context.candidate.workspace.held_up, context.log.measurements[-1].seconds
    is_cost = kind_of(vars(context.config), context.baseline.unit) != "quality"
    return is_cost and calls > _FEW_CALLS and calls * _SECONDS_A_CALL > seconds / 100


def command(context: StageContext) -> StageResult:
    """Run the request's own command, as `pevo exec` does. It may change files."""
    runner = context.candidate
    with runner.lane(alone=False):
        log = context.request.logs / COMMAND_LOG
        finished = runner.workspace.run_agents_command(context.request.command, log)
    if finished.timeout is not None:
        return StageResult(reason=f"The command {finished.problem}.", exit_code=124)
    code, strays = finished.exit_code, runner.workspace.strays
    reason = f"The command tried to write {describe(strays)}" if strays else ""
    return StageResult(reason=reason, detail=finished.output, exit_code=code if code >= 0 else 128 - code)


def parents_score(context: StageContext, purpose: str, model: Baseline) -> float:
    """The parent's deterministic score on this machine."""
    parent = context.parent_revision
    score = parent.holdout if purpose == HOLDOUT else parent.score
    if context.calibration.multi_machine and not model.is_object:
        score = context.machine.recall(purpose, parent)
    if score is None:
        try:
            score = context.borrow_workspace(parent).sample(purpose, model).score
        except Failure as failure:
            said = "the held-out check failed" if purpose == HOLDOUT else failure
            raise MachineLost(f"The machine could not measure {parent.id}: {said}.") from None
        context.machine.remember(purpose, parent, score)
    return score


def past_limit(context: StageContext, samples: Sequence[Sample]) -> StageResult | None:
    metrics = Sample.mean(samples).metrics
    for limit in context.objective.limits:
        value, unit = metrics.get(limit.metric), context.baseline.metric_unit(limit.metric)
        at_baseline = context.calibration.metrics.get(limit.metric)
        if value is None or (allowed := limit.allows(value, unit, at_baseline)) is None:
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
        reason = f"the screen {finished.problem}"
        return StageResult(Outcome.SCREENED_OUT, reason, finished.output, repairable=True)
    pairs = fixed_pairs(context, QUICK, model, _PAIRS if model.noisy else 1)
    if model.noisy:
        answer = decide_once(gains_of(context.objective, pairs), _LOSS, few_pairs(model, len(pairs)))
    else:
        answer = ask_exactly(context.objective, model, _LOSS, pairs[0]).answer
    if answer is not Answer.YES:
        return StageResult()
    against = " against ".join(format_number(side.score, model.unit) for side in Pair.mean(pairs))
    reason = f"worse than {context.parent_revision.id} on the screen: {against}"
    return StageResult(Outcome.SCREENED_OUT, reason)


def race(context: StageContext) -> StageResult:
    """Run an eighth of the tasks, then another, and drop a candidate that is clearly behind on them."""
    model, parent = context.baseline, context.parent_revision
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
        gains = task_gains(context.objective.goal, model, seen, parent.tasks)
        if chance_of([-gain for gain in gains.values()]) <= _UNLUCKY:
            reason = f"behind {parent.id} after {count(len(gains), 'task')}: {describe_moves(gains)}"
            return StageResult(Outcome.SCREENED_OUT, reason, lost_tasks=seen)
        if len(seen) == len(tasks):  # The benchmark ignored the subset.
            break
    return StageResult()
