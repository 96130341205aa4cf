"""The stages that run a candidate's gates and its benchmark once, with no comparison."""

from collections.abc import Sequence

from prefect_evo.errors import Failure, MachineLost
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.curves import hopeless_against
from prefect_evo.evaluation.pipeline import COMMAND_LOG, StageContext
from prefect_evo.evaluation.plan import design_of
from prefect_evo.evaluation.purposes import HOLDOUT, REFERENCE
from prefect_evo.evaluation.values import Sample, StageResult
from prefect_evo.outcome import Outcome
from prefect_evo.stats.design import Sampler
from prefect_evo.text import format_number

_LIMIT_FIX = "correct `limits` in pevo.toml: the baseline must report each figure and keep within it."


def reference(context: StageContext) -> StageResult:
    """Get the parent's deterministic score on this machine, before any of the candidate's code runs here."""
    if not context.calibration.benchmark.noisy:
        parents_score(context, REFERENCE, context.calibration.benchmark)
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
    seed = None
    if not counts:  # An agent's own runs all have one seed, so that it can compare them.
        seed = 0
    elif design_of(context.config, model).sampler is Sampler.STORED:
        seed = context.calibration.seeds[0]
    purpose = "screen" if request.parent else "baseline"
    alone = not model.shape and context.config.noise != "deterministic"
    try:
        sample = runner.sample(purpose, model, alone=alone, keep=counts, seed=seed)
    finally:
        runner.judge_of_curves = None
    context.calibration.benchmark = runner.as_read(purpose, model)
    _require_honest_score(context, sample.score)
    return past_limit(context, [sample]) or StageResult(samples=[sample])


def command(context: StageContext) -> StageResult:
    """Run the request's own command, as `pevo exec` does. It may change files."""
    runner = context.candidate
    with runner.lane(alone=False):
        finished = runner.workspace.run(context.request.command, context.request.logs / COMMAND_LOG)
    if finished.timeout is not None:
        return StageResult(reason=f"The command {finished.problem}.", exit_code=124)
    code = finished.exit_code
    return StageResult(detail=finished.output, exit_code=code if code >= 0 else 128 - code)


def parents_score(context: StageContext, purpose: str, model: Baseline) -> float:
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


def past_limit(context: StageContext, samples: Sequence[Sample]) -> StageResult | None:
    metrics = Sample.mean(samples).metrics
    for limit in context.objective.limits:
        value, unit = metrics.get(limit.metric), context.baseline.metric_unit(limit.metric)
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
