"""Measuring an epoch's baseline, and comparing the best with it."""

from dataclasses import replace
from pathlib import Path

from prefect_evo.core.errors import MachineLost, PevoError
from prefect_evo.core.evaluation.pipeline import BASELINE, FINAL
from prefect_evo.core.evaluation.values import Evaluation, EvaluationRequest, Revision
from prefect_evo.core.execution.executor import Executor
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.progress import progress
from prefect_evo.core.registry import STAGES
from prefect_evo.core.search.context import RunContext
from prefect_evo.core.search.epochs import EpochSpec
from prefect_evo.core.search.verdict import store_runs
from prefect_evo.core.study.records import Epoch, Experiment, FinalComparison, Kind, ended, now
from prefect_evo.core.workspace.files import emptied

_USUAL_FIX = (
    "make the command pass on the committed code, or correct it in pevo.toml. "
    "Commands run in a clean checkout: commit what they need, link ignored data, and install with `setup`."
)


def evaluate_base(
    epoch: EpochSpec, executor: Executor, name: str, logs: Path, *, quiet: bool = False
) -> Evaluation:
    """Gate, calibrate and check the base commit. Raises a `PevoError` if it is not sound."""
    progress.info(f"Measuring the baseline at {epoch.base[:10]}.")
    for stage in epoch.spec.config.stages:
        STAGES.find(stage)
    spec = replace(epoch.spec, built=())
    evaluation = executor.evaluate(
        EvaluationRequest.of(spec, BASELINE, Revision(id=name, commit=epoch.base), emptied(logs))
    )
    if not (verdict := evaluation.verdict).passed:
        output = f"\nThe end of its output:\n{verdict.detail}" if verdict.detail else ""
        raise PevoError(f"On the baseline, {verdict.reason}.{output}", verdict.fix or _USUAL_FIX)
    evaluation.calibration.multi_machine = executor.remote
    for warning in () if quiet else evaluation.calibration.warnings:
        progress.warning(warning)
    return evaluation


def start_epoch(context: RunContext) -> RunContext:
    """Measure and store the baseline. The context that is returned knows what set-up builds."""
    study, epoch, last = context.study, context.epoch, context.study.latest_epoch()
    assert epoch.new_epoch
    number = last.number + 1 if last else 1
    name = f"baseline-{number}" if last else "baseline"
    if last:
        progress.info(f"Epoch {number} starts, because {epoch.new_epoch}. Earlier scores no longer compare.")
    evaluation = evaluate_base(epoch, context.executor, name, study.evidence_dir(name, 1))
    study.repo.pin(f"{study.name}/{name}", epoch.base)
    baseline = Experiment(
        name,
        number=0,
        epoch=number,
        parent=None,
        kind=Kind.BASELINE,
        hypothesis="The code as it was",
        commit=epoch.base,
        tree=study.repo.tree_of(epoch.base),
        run=context.run,
        finished_at=now(),
        **ended(Outcome.BASELINE, epoch.new_epoch),
        **evaluation.figures(),
    )
    settings = context.config.model_dump(), evaluation.calibration.model_dump()
    record = Epoch(number, epoch.base, name, epoch.new_epoch, epoch.fingerprint, *settings)
    study.add(record, baseline, *evaluation.gates, *evaluation.measurements)
    return context.with_spec(built=evaluation.calibration.built)


def compare_with_baseline(context: RunContext) -> None:
    """Measure the gain that is reported, once for each best experiment."""
    study, best = context.study, context.study.best()
    if not best.parent or study.last(FinalComparison, experiment=best.id):
        return
    progress.info(f"Comparing {best.id} with the baseline.")
    try:
        evaluation = context.executor.evaluate(
            context.request(best, study.get(study.epoch().baseline), FINAL)
        )
    except MachineLost as lost:
        progress.warning(f"The comparison failed, and the next run will try it again. {lost.cause}")
        return
    with study.transaction():  # A flow and a manual run may both have measured it.
        if evaluation.final and not study.last(FinalComparison, experiment=best.id):
            study.add(evaluation.final)
    store_runs(study, evaluation)
    if not evaluation.final:
        progress.warning(f"The comparison failed, and the next run will try it again: {evaluation.reason}")
