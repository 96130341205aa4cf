"""What a win costs outside its score: the memory and the time of the whole command."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from prefect_evo.evaluation.comparison import fixed_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.values import Sample
from prefect_evo.text import format_number

_PURPOSE, _PAIRS = "cost", 3
_ALONE = ("screen", "confirm", _PURPOSE)
_RISE = 1.25


class _Cost(NamedTuple):
    field: str
    """Of both a `Measurement` and a `ScoreModel`."""
    name: str
    unit: str
    scale: float
    least: float
    """The smallest rise that counts, in the field's own unit."""


_MEMORY = _Cost("peak_bytes", "peak memory", "MB", 1e-6, 10e6)
_TIME = _Cost("seconds", "the whole command's time", "s", 1, 0.1)
_CPU_TIME = _Cost("cpu_seconds", "the whole command's CPU time", "s", 1, 0.1)
"""On a busy machine, it shows a rise that the noise of the wall time hides."""
# Other work on the machine stretches wall time, so it takes a larger rise of that to be worth more runs.
_SIGNS = (_MEMORY, _CPU_TIME, _TIME._replace(least=1))


def risen_costs(context: StageContext) -> list[str]:
    """The caveats of a win that clearly takes more than its parent.

    A deterministic win has no runs of its parent beside it. It gets some if it took more than the baseline.
    """
    model, ours, theirs = (
        context.calibration.benchmark,
        context.request.candidate.id,
        context.parent_revision.id,
    )
    if model.counts_instructions:  # The figures would be the counter's.
        return []
    if not _figures(context, _TIME, theirs):
        signs = [
            cost
            for cost in _SIGNS
            if _has_risen(cost, [getattr(model, cost.field)], _figures(context, cost, ours))
        ]
        if context.config.noise == "deterministic":
            after = _figures(context, _MEMORY, ours)
            return (
                [_caveat(_MEMORY, [model.peak_bytes], after) + " since the baseline"]
                if _MEMORY in signs
                else []
            )
        if signs and not Plan.of(context.config, model):
            fixed_pairs(context, _PURPOSE, model, _PAIRS)
    runs = {
        cost: (_figures(context, cost, theirs), _figures(context, cost, ours))
        for cost in (_MEMORY, _TIME, _CPU_TIME)
    }
    risen = [cost for cost, sides in runs.items() if _has_risen(cost, *sides)]
    return [_caveat(cost, *runs[cost]) for cost in risen if cost != _CPU_TIME or _TIME not in risen]


def risen_metrics(context: StageContext, sample: Sample) -> list[str]:
    """The caveats of a win whose own figure for a cost, such as dollars or tokens, is clearly worse."""
    shape, before = context.calibration.benchmark.shape, context.parent_revision.metrics
    units = shape.metric_units if shape else {}
    return [
        f"{name} rose from {format_number(before[name], units.get(name, ''))} "
        f"to {format_number(sample.metrics[name], units.get(name, ''))}"
        for name, goal in context.objective.trade_offs(before).items()
        if goal == "min" and sample.metrics.get(name, 0) > 1.5 * before.get(name, 0) > 0
    ]


def _figures(context: StageContext, cost: _Cost, subject: str) -> list[float]:
    runs = (run for run in context.log.measurements if run.subject == subject and run.purpose in _ALONE)
    return [figure for run in runs if not run.error and (figure := getattr(run, cost.field))]


def _has_risen(cost: _Cost, before: Sequence[float], after: Sequence[float]) -> bool:
    """Whether even the least that it took is well over what was usual."""
    usual = median(before or [0])
    return bool(usual and after) and min(after) > max(_RISE * usual, usual + cost.least)


def _caveat(cost: _Cost, *sides: Sequence[float]) -> str:
    before, after = (format_number(float(f"{median(side) * cost.scale:.3g}"), cost.unit) for side in sides)
    return f"{cost.name} rose from {before} to {after}"
