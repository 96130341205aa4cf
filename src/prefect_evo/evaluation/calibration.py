"""The stage that measures a baseline against itself: its noise, its collisions, its bias and its pairing."""

import re
from statistics import median

from prefect_evo.errors import Failure
from prefect_evo.evaluation.acceptance import gains_of
from prefect_evo.evaluation.collisions import (
    side_by_side_problem,
    try_gate_beside_itself,
    watching_files,
)
from prefect_evo.evaluation.commands import CommandRunner, name_of
from prefect_evo.evaluation.pairing import choose_pairing
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import MOST_SEEDS, Plan, forecast
from prefect_evo.evaluation.purposes import HOLDOUT, OVERLAP
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.stages import REFERENCE
from prefect_evo.evaluation.statistics import deviation, spread_of
from prefect_evo.evaluation.task_sample import FEWEST_TASKS, has_independent_tasks, is_sample
from prefect_evo.evaluation.values import Pair, Sample, StageResult
from prefect_evo.objective import WALL_TIME
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_source
from prefect_evo.progress import progress
from prefect_evo.text import listing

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
    _learn_cost(context, model, first[0])
    later = (draw_seed(context.log.rng, "baseline") for _ in range(MOST_SEEDS - 1))
    calibration.seeds = [first[0].seed or 0, *later]
    samples, held = _repeated(context, "baseline", model, first), None
    _learn_from_runs(context, model, samples)
    if model.noisy:
        _calibrate_pairs(context, model, samples)
    if context.machine.is_shared and config.noise != "deterministic" and not config.gpus:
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


def _learn_cost(context: StageContext, model: ScoreModel, first: Sample) -> None:
    """Note what the first run took, and say at once what that means for the search."""
    config = context.config
    model.seconds = context.log.measurements[-1].seconds
    if missing := [name for name in context.objective.secondary if name not in first.metrics]:
        reason = f"the benchmark gave no figure named {listing(missing)}"
        known = f" It gave {listing(first.metrics, 10)}." * bool(first.metrics)
        raise Failure(Outcome.NO_SCORE, reason, fix=f"print it, or correct tie_break or cost_metric.{known}")
    model.dollars = first.metrics.get(config.cost_metric or "", 0)
    if said := forecast(config, model):
        progress.info(said)


def _learn_from_runs(context: StageContext, model: ScoreModel, samples: list[Sample]) -> None:
    assert model.shape
    context.calibration.metrics = dict(Sample.mean(samples).metrics)
    if all(one.curve[1:] for one in samples):
        model.curve_spread = spread_of([one.curve[-1][1] for one in samples])
    if model.noisy and model.measures_quality and not model.seeded and is_sample(context.config, model):
        model.independent_tasks = has_independent_tasks(samples)
    if len(model.shape.tasks) >= FEWEST_TASKS and model.measures_quality:
        model.takes_subsets = _mentions(context, r"PEVO_TASKS|\.selected\(")


def _mentions(context: StageContext, pattern: str) -> bool:
    """Whether the benchmark's command or the repository's code has this in it."""
    request = context.request
    found = request.spec.repo.text("grep", "-lIE", pattern, request.commits[0], check=False)
    return bool(re.search(pattern, context.config.benchmark)) or any(map(is_source, found.splitlines()))


def _follows_seed(context: StageContext, model: ScoreModel, samples: list[Sample]) -> bool:
    """Whether the first seed gives about the first score again, although other seeds do not."""
    if not _mentions(context, r"PEVO_SEED|prefect.evo.sdk"):
        return False
    again = context.candidate.sample("same-seed", model, seed=samples[0].seed)
    return abs(again.score - samples[0].score) < model.spread / 5


def _repeated(context: StageContext, purpose: str, model: ScoreModel, samples: list[Sample]) -> list[Sample]:
    """The runs that give the baseline its score: one if it is deterministic, and else several."""
    config, name = context.config, name_of(purpose)
    model.noisy = config.noise == "noisy" or (config.noise == "auto" and config.metric == WALL_TIME)
    most = 1 if config.noise == "deterministic" else max(2, config.max_repeats or CALIBRATION_RUNS)
    plan = Plan.of(config, context.calibration.benchmark)
    most = min(most, (2 if purpose == HOLDOUT else plan.calibration_runs) if plan else most)
    seeds = dict(enumerate(context.calibration.seeds))

    def run_until(enough: int) -> None:
        while len(samples) < min(most, CALIBRATION_RUNS if model.noisy else enough):
            runner = _workspace_for(context, model, len(samples))
            samples.append(runner.sample(purpose, model, alone=most > 1, seed=seeds.get(len(samples))))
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
            samples.append(runner.sample(purpose, model, alone=True, seed=seeds[1]))
        model.noisy = model.noisy or not model.same(samples[1].score, samples[0].score)
    may_overlap = (
        context.machine.is_shared and config.lanes == 1 and name not in context.calibration.exclusive
    )
    if model.noisy or not may_overlap or plan or config.gpus or most < EQUAL_RUNS:
        run_until(EQUAL_RUNS)
    elif problem := side_by_side_problem(context, scores_the_same):
        run_until(EQUAL_RUNS + 2)  # It may be noise that has only shown now.
        if not model.noisy:
            context.calibration.exclusive[name] = problem
    for figure in ("seconds", "cpu_seconds", "peak_bytes"):
        setattr(model, figure, median([getattr(one.usage, figure) for one in samples if one.usage] or [0]))
    if model.noisy:
        scores = [sample.score for sample in samples]
        model.spread = deviation(scores) if plan and scores[1:] else spread_of(scores)
        if purpose != HOLDOUT and model.measures_quality and not (plan and plan.calibration_runs < 4):
            model.seeded = _follows_seed(context, model, samples)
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
