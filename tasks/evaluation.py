"""The tasks that evaluate: gate, benchmark and the held-out check. Each shows some stages of the pipeline."""

import itertools
from collections.abc import Sequence
from contextvars import ContextVar

from prefect_evo.backends.start import open_executor
from prefect_evo.config.schema import Phase
from prefect_evo.errors import Failure
from prefect_evo.evaluation.own_code import untried_files
from prefect_evo.evaluation.pipeline import GATES, StageContext, stages_of
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.process.supervisor import supervised
from prefect_evo.tasks.base import step

_in_progress: ContextVar[StageContext] = ContextVar("in_progress")


@step("gate", "gate {request.candidate.id} {phase} the benchmark")
def gate(request: EvaluationRequest, phase: Phase = "before") -> Evaluation:
    """Run the gates of one phase on the request's candidate. Raises a `Failure` if one fails.

    On its own, the phase `after` first runs the benchmark, whose files those gates inspect.
    """
    alone = GATES if phase == "before" else ("benchmark", "gate-after")
    return _run(request, alone[-1:] if _in_progress.get(None) else alone)


@step("benchmark", "benchmark {request.candidate.id}")
def benchmark(
    request: EvaluationRequest, stages: Sequence[str] = ("reference", "benchmark", "compare")
) -> Evaluation:
    """Score the request's candidate and, if it has a parent, compare the two on fresh runs.

    Raises a `Failure` if there is no score. A score that is no better is an outcome, not a failure.
    """
    return _run(request, stages)


@step("held-out check", "held-out check {request.candidate.id}")
def hold_out(request: EvaluationRequest) -> Evaluation:
    """Reject a win that is worse on the benchmark that agents never see."""
    return _run(request, ["holdout"])


@step("stage", "{name} {request.candidate.id}")
def other_stage(request: EvaluationRequest, name: str) -> Evaluation:
    """Run the probe, the checks, or a stage that a plug-in adds."""
    return _run(request, [name])


def as_tasks(context: StageContext) -> Evaluation:
    """The driver that runs a request's stages as task runs, on one machine and in one workspace."""
    request, token = context.request, _in_progress.set(context)
    groups = itertools.groupby(stages_of(request), lambda name: "benchmark" if name == "compare" else name)
    try:
        for name, stages in groups:
            match name:
                case "reference":  # Nearly always a look-up, which is not worth a task run.
                    evaluation = context.run_stages(stages)
                case "own-code" if not untried_files(context):
                    continue
                case "gate" | "gate-after":
                    evaluation = gate(request, "before" if name == "gate" else "after")
                case "benchmark":
                    evaluation = benchmark(request, tuple(stages))
                case "holdout":
                    evaluation = hold_out(request)
                case _:
                    evaluation = other_stage(request, name)
            if not evaluation.verdict.passed:
                break
    except Failure:
        pass  # It is the evaluation's last result.
    finally:
        _in_progress.reset(token)
    return context.evaluation


def _run(request: EvaluationRequest, stages: Sequence[str]) -> Evaluation:
    """Run stages of the evaluation in progress or, in a user's own flow, on the study's backend."""
    if context := _in_progress.get(None):
        evaluation = context.run_stages(stages)
    else:
        with supervised(), open_executor(request.spec.repo, request.spec.config) as executor:
            calibration = request.calibration.model_copy()
            calibration.multi_machine |= executor.remote
            evaluation = executor.evaluate(request.but(stages=tuple(stages), calibration=calibration))
    if (verdict := evaluation.verdict).outcome.is_failure:
        raise Failure(verdict.outcome, verdict.reason, verdict.detail)
    return evaluation
