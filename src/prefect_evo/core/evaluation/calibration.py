"""The stage that measures a baseline against itself: its noise, its collisions, its bias and its pairing."""

from statistics import median

from prefect_evo.core.evaluation.acceptance import gains_of
from prefect_evo.core.evaluation.collisions import (
    side_by_side_problem,
    try_gate_beside_itself,
    watching_files,
)
from prefect_evo.core.evaluation.commands import CommandRunner, name_of
from prefect_evo.core.evaluation.pairing import choose_pairing
from prefect_evo.core.evaluation.pairs import PairRunner
from prefect_evo.core.evaluation.pipeline import StageContext
from prefect_evo.core.evaluation.purposes import HOLDOUT, OVERLAP
from prefect_evo.core.evaluation.stages import REFERENCE
from prefect_evo.core.evaluation.statistics import spread_of
from prefect_evo.core.evaluation.values import Pair, Sample, ScoreModel, StageResult
from prefect_evo.core.objective import WALL_TIME

CALIBRATION_RUNS = 8
EQUAL_RUNS = 3
"""This many equal scores in a row count as deterministic, until one differs."""


def calibrate(context: StageContext) -> StageResult:
    """Repeat the benchmark and the held-out check, to learn how each must be measured."""
    calibration, revision, config = context.calibration, context.request.candidate, context.config
    calibration.tests = {
        gate.name: gate.tests for gate in context.log.gates if gate.tests and not gate.problem
    }
    calibration.scoreless_gates = [
        one.name for one in context.request.gates if one.name not in context.log.gate_scores
    ]
    model, first = (
        calibration.benchmark,
        [one for result in context.evaluation.results for one in result.samples],
    )
    samples, held = _repeated(context, "baseline", model, first), None
    if model.noisy:
        _calibrate_pairs(context, model, samples)
    if context.machine.is_shared and config.noise != "deterministic":
        for gate in (gate for gate in context.request.gates if gate.phase == "before"):
            try_gate_beside_itself(context, gate)
    score = Sample.mean(samples).score
    context.machine.remember(REFERENCE, revision, score)
    if config.holdout:
        calibration.holdout = ScoreModel()
        held = Sample.mean(_repeated(context, HOLDOUT, calibration.holdout, [])).score
        context.machine.remember(HOLDOUT, revision, held)
    if not score:
        calibration.warnings.append(
            "The baseline scores exactly zero. See that the right figure is being read."
        )
    return StageResult(samples=samples, normalized_score=score, spread=model.spread, holdout=held)


def _repeated(context: StageContext, purpose: str, model: ScoreModel, samples: list[Sample]) -> list[Sample]:
    """The runs that give the baseline its score: one if it is deterministic, and else several."""
    config, name = context.config, name_of(purpose)
    model.noisy = config.noise == "noisy" or (config.noise == "auto" and config.metric == WALL_TIME)
    most = 1 if config.noise == "deterministic" else max(2, config.max_repeats or CALIBRATION_RUNS)

    def run_until(enough: int) -> None:
        while len(samples) < min(most, CALIBRATION_RUNS if model.noisy else enough):
            samples.append(
                _workspace_for(context, model, len(samples)).sample(purpose, model, alone=most > 1)
            )
            model.noisy = model.noisy or not model.same(samples[-1].score, samples[0].score)

    def scores_the_same(runner: CommandRunner, lane: int) -> bool:
        return model.same(
            runner.sample_once(lane, OVERLAP if purpose != HOLDOUT else purpose, model).score,
            samples[0].score,
        )

    if not samples:
        samples.append(context.candidate.sample(purpose, model, alone=most > 1))
    if most > 1:
        runner = _workspace_for(context, model, 1)
        with watching_files(context, name, (purpose == HOLDOUT and config.holdout) or config.benchmark):
            samples.append(runner.sample(purpose, model, alone=True))
        model.noisy = model.noisy or not model.same(samples[1].score, samples[0].score)
    may_overlap = (
        context.machine.is_shared and config.lanes == 1 and name not in context.calibration.exclusive
    )
    if model.noisy or not may_overlap or most < EQUAL_RUNS:
        run_until(EQUAL_RUNS)
    elif problem := side_by_side_problem(context, scores_the_same):
        run_until(EQUAL_RUNS + 2)  # It may be noise that has only shown now.
        if not model.noisy:
            context.calibration.exclusive[name] = problem
    for figure in ("seconds", "cpu_seconds", "peak_bytes"):
        setattr(model, figure, median([getattr(one.usage, figure) for one in samples if one.usage] or [0]))
    if model.noisy:
        model.spread = spread_of([sample.score for sample in samples])
    return samples if model.noisy else samples[:1]


def _workspace_for(context: StageContext, model: ScoreModel, run: int) -> CommandRunner:
    """The order is A B B A, so that drift is no bias. A sandbox measures exact scores in one workspace."""
    return (
        context.twin
        if run % 4 in (1, 2) and (model.noisy or context.machine.is_shared)
        else context.candidate
    )


def _calibrate_pairs(context: StageContext, model: ScoreModel, samples: list[Sample]) -> None:
    couples = enumerate(zip(samples[::2], samples[1::2], strict=False))
    in_turn = [Pair(*(couple[::-1] if number % 2 else couple)) for number, couple in couples]
    together = choose_pairing(
        context, model, samples, PairRunner(context, model, [context.candidate, context.twin])
    )
    for pairs in filter(None, (in_turn, together)):
        low, high = gains_of(context.objective, pairs).bounds(0.98)
        model.biased = model.biased or low > 0 or high < 0
