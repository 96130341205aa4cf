"""What agents may go by while their baseline is still being calibrated, and when that is worth it."""

from dataclasses import replace

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.values import BENCHMARK_NAME, Evaluation
from prefect_evo.paths import COMPILED
from prefect_evo.score_kind import kind_of
from prefect_evo.search.context import RunContext
from prefect_evo.search.retrying import has_wins_to_retry

_RUNS_TO_COME, _GATES_TO_COME = 16, 3
_GATES_IF_RECORDED = 8
"""Recording a gate's calls makes it several times as slow."""
_SHORT_WAIT = 10
"""A calibration of fewer seconds is waited for, since it makes the first briefs whole."""
_NOT_CALIBRATED = "The baseline has not been calibrated yet, so nothing is known of its noise."


def may_start_early(context: RunContext, *, has_readers: bool, following: bool) -> bool:
    """Not where all goes in turn, runs are counted, which needs the calibration, or old wins come first."""
    limits = context.config.search
    if not (context.epoch.new_epoch and has_readers and limits.experiments and limits.parallel > 1):
        return False
    return not (context.config.is_metered or has_wins_to_retry(context.study, following=following))


def is_worth_it(first_run: Evaluation, config: StudyConfig) -> bool:
    benchmark = sum(run.seconds for run in first_run.measurements)
    gates = sum(run.seconds for run in first_run.gates)
    is_recorded = _model_of(first_run, config).should_keep_behaviour(config)
    gates_to_come = _GATES_IF_RECORDED if is_recorded else _GATES_TO_COME
    return _RUNS_TO_COME * benchmark + gates_to_come * gates >= _SHORT_WAIT


def provisional(first_run: Evaluation, config: StudyConfig) -> Evaluation:
    """It assumes the worst of what is unknown, so that an agent's tries neither mislead nor disturb."""
    known = first_run.calibration.model_copy(deep=True)
    known.benchmark = _model_of(first_run, config)
    known.metrics = dict(first_run.samples[0].metrics)
    names = [BENCHMARK_NAME, *(gate.title for gate in config.gates)]
    known.exclusive = dict.fromkeys(names, "may collide with a second copy")
    if config.setup:
        known.built = COMPILED
    known.warnings.append(_NOT_CALIBRATED)
    return replace(first_run, calibration=known, measurements=(), gates=())


def _model_of(first_run: Evaluation, config: StudyConfig) -> Baseline:
    model = first_run.calibration.benchmark
    return model.but(kind=kind_of(vars(config), model.unit), seconds=first_run.measurements[-1].seconds)
