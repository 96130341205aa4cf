"""The tie-break: at an equal score, a better second metric is a win."""

import itertools
from dataclasses import replace

from prefect_evo.evaluation.acceptance import Decision, WinRule, gains_of
from prefect_evo.evaluation.budget import ASSURED_PAIRS
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.statistics import Gains
from prefect_evo.evaluation.values import Pair, Sample, StageResult
from prefect_evo.objective import DEFAULT_MIN_GAIN, same
from prefect_evo.outcome import Outcome
from prefect_evo.text import format_number, percent


def second_gain(context: StageContext, sample: Sample) -> float:
    """The gain in the tie-break's metric over the parent's stored figure, as a fraction of that."""
    if not (second := context.objective.tie_break):
        return 0
    ours, theirs = (one.get(str(second.metric)) for one in (sample.metrics, context.parent_revision.metrics))
    return 0 if ours is None or theirs is None else second.gain(ours, theirs) / (abs(theirs) or 1)


def break_tie(context: StageContext, first: Sample, lost: StageResult) -> StageResult:
    """A win if the score holds and the metric gains 1%, on fresh runs. Otherwise the result that it had."""
    model, parent, second = (
        context.calibration.benchmark,
        context.parent_revision,
        context.objective.tie_break,
    )
    if not second or second_gain(context, first) < DEFAULT_MIN_GAIN:
        return lost
    name, margin = str(second.metric), model.min_gain(context.config) or DEFAULT_MIN_GAIN
    if not model.noisy and same(_again(context, first).metrics.get(name, 0), first.metrics[name]):
        ours, theirs, caveats = first.metrics[name], parent.metrics[name], []
    elif pairs := _proving_pairs(context, name, margin):
        ours, theirs = (Sample.mean(side).metrics[name] for side in zip(*pairs, strict=True))
        caveats = [f"it won on {name}, and its score may be up to {percent(margin)} worse"] * model.noisy
        lost = replace(lost, samples=[pair.candidate for pair in pairs])
    else:
        return lost
    unit = model.shape.metric_units.get(name, "") if model.shape else ""
    figures = f"{format_number(ours, unit)} against {format_number(theirs, unit)}"
    return replace(
        lost,
        outcome=Outcome.BETTER,
        reason=f"as good as {parent.id}, with {name} at {figures}",
        caveats=caveats,
        samples=lost.samples or [first],
        score=parent.score if model.noisy else None,
        normalized_score=parent.normalized_score,
        spread=parent.spread,
    )


def _again(context: StageContext, first: Sample) -> Sample:
    is_declared = context.config.noise == "deterministic"
    return first if is_declared else context.candidate.sample("confirm", context.calibration.benchmark)


def _proving_pairs(context: StageContext, name: str, margin: float) -> list[Pair]:
    model, objective, pairs = context.calibration.benchmark, context.objective, list[Pair]()
    assert objective.tie_break
    plan = Plan.of(context.config, model)
    most = min(plan.pairs if plan else 2 * ASSURED_PAIRS, context.config.max_repeats or 2 * ASSURED_PAIRS)
    with PairRunner.against_parent(context, model) as runner:
        for pair in itertools.islice(runner.in_turn("confirm"), most):
            if any(name not in side.metrics for side in pair):
                break
            pairs.append(pair)
            figures = ((ours.metrics[name], theirs.metrics[name]) for ours, theirs in pairs)
            gains = Gains.of(figures, maximize=objective.tie_break.maximize)
            decision, scores = WinRule(DEFAULT_MIN_GAIN)(gains, most), gains_of(objective, pairs)
            (low, high), allowed = scores.bounds(0.98), -scores.from_fraction(margin)
            if decision is Decision.REJECT or high < 0:
                break
            if decision is Decision.ACCEPT and low >= allowed:
                return pairs
    return []
