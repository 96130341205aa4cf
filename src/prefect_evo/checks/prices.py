"""What a win costs outside its score: memory, time, the other metrics and single cases.

Each is judged on the whole change from the baseline, so that many small steps cannot add up unseen.

A benchmark tool repeats faster code more often, so its command's time and memory must rise much further to
count.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prefect_evo.evaluation.pairs import fresh_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan
from prefect_evo.evaluation.purposes import TOGETHER
from prefect_evo.findings import Finding, State
from prefect_evo.objective import CPU_TIME, PEAK_MEMORY, WALL_TIME
from prefect_evo.outcome import Outcome
from prefect_evo.score_kind import cost_goal, names_memory, quality_goal, success_goal
from prefect_evo.stats.decide import Answer, Question, decide_once
from prefect_evo.stats.design import Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains
from prefect_evo.study.records import Measurement
from prefect_evo.text import roughly

_PURPOSE, _PAIRS, _PAIRS_IN_DOUBT = "cost", 4, 8
_ALONE = ("screen", "confirm", _PURPOSE)
_DESIGN = Design(Sampler.IN_TURN, Estimator.RANKS, fewest_pairs=3)
_FALSE_ALARMS = 0.02
"""The chance that noise alone moves some figure of one check."""
_SHARE_OF_AN_EARLY_LOOK = 0.1
_LIKELY = 0.2
"""The level at which a figure that is not clearly worse is worth more runs."""
_COST, _QUALITY, _CASE = 0.25, 0.1, 0.05
"""By how much each kind of figure must be worse to count."""
_LEAST_SECONDS = 0.1
"""A smaller rise in the whole command's time is no price."""
_STRETCH_SECONDS = 1
"""Other work on the machine can add this much to any command."""
_SIGNS = {"min": 1, "max": -1}
_PASSED = {
    "memory": "its peak memory is not clearly higher",
    "time": "the whole command is not clearly slower",
    "metrics": "no other metric is clearly worse",
    "cases": "no case is clearly worse",
}


@dataclass(frozen=True)
class _Figure:
    check: str
    name: str
    title: str
    unit: str
    start: float
    """The baseline's."""
    sign: int = 1
    """1 if more is worse, and else -1."""
    share: float = _COST
    least: float = 0.0
    """The smallest loss that counts, as a share and in its unit."""

    @property
    def key(self) -> str:
        return f"{self.check} {self.name}"

    def read(self, run: Measurement) -> float | None:
        if self.check == "memory":
            return run.peak_bytes and run.peak_bytes / 1e6
        if self.check == "time":
            return run.seconds if self.name == WALL_TIME else run.cpu_seconds
        return (run.tasks if self.check == "cases" else run.metrics).get(self.name)

    def best(self, values: Sequence[float]) -> float:
        return min(values, key=lambda value: self.sign * value)

    def is_worse(self, value: float, than: float) -> bool:
        return self.sign * (value - than) > max(self.share * abs(than), self.least)


def check(context: StageContext) -> Iterator[Finding]:
    if context.evaluation.outcome is not Outcome.BETTER or context.baseline.is_object:
        return
    figures = list(_figures(context))
    early = _SHARE_OF_AN_EARLY_LOOK * _FALSE_ALARMS / max(len(figures), 1)
    _settle(context, [one for one in figures if _needs_runs_of_parent(context, one)], _PAIRS, early)
    for name, passed in _PASSED.items():
        own = [one for one in figures if one.check == name and _runs(context, one)[0]]
        level = _FALSE_ALARMS / max(len(own), 1)
        _settle(context, [one for one in own if _is_in_doubt(context, one, level)], _PAIRS_IN_DOUBT, early)
        values = {one.key: _value(context, one, level) for one in own}
        context.log.figures |= values
        worse = [one for one in own if one.is_worse(values[one.key], one.start)]
        if name == "time":  # The two say the same.
            worse = worse[:1]
        yield from (_price(context, one, values[one.key]) for one in worse)
        if own and not worse:
            yield Finding(name, State.PASSED, passed)


def _figures(context: StageContext) -> Iterator[_Figure]:
    model, objective, shape = context.baseline, context.objective, context.baseline.shape
    assert shape
    has_costs = not context.config.score_only
    if has_costs and model.peak_bytes and not model.counts_instructions:  # Else they are the counter's.
        megabytes, longer = 5, _COST
        if shape.scored:  # A benchmark tool repeats faster code more often, and keeps each of its times.
            megabytes, longer = 25, 1.5
        yield _Figure("memory", PEAK_MEMORY, "peak memory", "MB", model.peak_bytes / 1e6, least=megabytes)
        title, least = "the whole command's", _LEAST_SECONDS
        yield _Figure("time", WALL_TIME, f"{title} time", "s", model.seconds, share=longer, least=least)
        yield _Figure(
            "time", CPU_TIME, f"{title} CPU time", "s", model.cpu_seconds, share=longer, least=least
        )
    goal: str | None
    for name, start in context.calibration.metrics.items():
        unit, goal, share = model.metric_unit(name), quality_goal(name), _QUALITY
        if success_goal(name, unit) and not _has_limit(context, name):  # It has a check of its own.
            continue
        if name in objective.secondary or (has_costs and not goal):
            goal, share = objective.secondary.get(name) or cost_goal(name, unit), _COST
        if goal and name not in (PEAK_MEMORY, WALL_TIME, CPU_TIME):
            yield _Figure("metrics", name, name, unit, start, _SIGNS[goal], share)
    baseline = context.request.baseline or context.parent_revision
    for name, unit in shape.task_units.items():
        goal = shape.directions.get(name, objective.goal if name in shape.scored else "")
        if goal and name in baseline.tasks:
            yield _Figure("cases", name, f"the case {name}", unit, baseline.tasks[name], _SIGNS[goal], _CASE)


def _has_limit(context: StageContext, metric: str) -> bool:
    return any(limit.metric == metric for limit in context.objective.limits)


def _shared_a_core(context: StageContext, figure: _Figure) -> bool:
    """A scored case also counts in pairs that shared a core."""
    found, shape = context.evaluation.comparison, context.baseline.shape
    assert shape
    return bool(found and found.together) and figure.check == "cases" and figure.name in shape.scored


def _runs(context: StageContext, figure: _Figure) -> tuple[list[float], list[float]]:
    """The candidate's figures and the parent's."""
    purposes = (TOGETHER,) if _shared_a_core(context, figure) else _ALONE
    sides: tuple[list[float], list[float]] = [], []
    for run in context.log.measurements:
        if run.purpose in purposes and not run.error and (value := figure.read(run)) is not None:
            sides[run.subject != run.experiment].append(value)
    return sides


def _before(context: StageContext, figure: _Figure) -> float:
    return context.parent_revision.figures.get(figure.key, figure.start)


def _is_steady(figure: _Figure, ours: Sequence[float]) -> bool:
    """Whether the figure compares with a stored one, because the machine's load does not move it."""
    return figure.check == "memory" or (figure.check != "time" and len(set(ours)) == 1)


def _needs_runs_of_parent(context: StageContext, figure: _Figure) -> bool:
    """A deterministic win has none beside it. It gets some if a figure that may vary seems to have moved."""
    if context.baseline.noisy or context.config.noise == "deterministic":
        return False
    ours, before = _runs(context, figure)[0], _before(context, figure)
    if not ours or figure.check == "memory" or Plan.of(context.config, context.baseline):
        return False
    best = figure.best(ours)
    if figure.is_worse(best, before) or figure.is_worse(best, figure.start):
        return True
    return figure.is_worse(before, figure.start) and not _is_steady(figure, ours)  # The price may be gone.


def _settle(context: StageContext, figures: Sequence[_Figure], most: int, level: float) -> None:
    """Run pairs until these figures are settled, but no more than `most`."""
    if not figures:
        return
    with fresh_pairs(context, _PURPOSE, context.baseline) as runner:
        for _ in itertools.islice(runner.in_turn(), min(most, context.config.max_repeats or most)):
            if all(_is_settled(context, one, level) for one in figures):
                return


def _is_settled(context: StageContext, figure: _Figure, level: float) -> bool:
    """Whether it is far from a price, or is one so clearly that an early look may say so."""
    (ours, theirs), before = _runs(context, figure), _before(context, figure)
    pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
    value = _value(context, figure, level)
    if figure.is_worse(value, figure.start):
        return len(pairs) >= _DESIGN.fewest_pairs and figure.is_worse(value, before)
    half = replace(figure, share=figure.share / 2, least=figure.least / 2)
    has_stored_time = figure.check == "time" and not context.baseline.noisy
    if has_stored_time and not half.is_worse(min(ours), min(before, figure.start)):
        return True  # A busy machine only ever adds time.
    if len(pairs) < 2:
        return False
    gains = Gains.of(pairs, maximize=figure.sign < 0)
    gain = min(gains.values) if len(pairs) < _PAIRS else gains.center
    return not half.is_worse(gains.applied_to(before, gain), figure.start)


def _is_in_doubt(context: StageContext, figure: _Figure, level: float) -> bool:
    """Whether more pairs could settle a likely price. A large gain is proven on too few for a noisy one."""
    if Plan.of(context.config, context.baseline) or _shared_a_core(context, figure):
        return False
    likely, clear = (figure.is_worse(_value(context, figure, one), figure.start) for one in (_LIKELY, level))
    return likely and not clear


def _value(context: StageContext, figure: _Figure, level: float) -> float:
    """The candidate's figure on the baseline's scale: its parent's, moved by a difference that is clear."""
    (ours, theirs), before = _runs(context, figure), _before(context, figure)
    if _is_steady(figure, ours):
        return figure.best(ours)
    pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
    if len(pairs) < _DESIGN.fewest_pairs:
        return figure.best(ours) if _is_far_worse(figure, ours, theirs, before) else before
    gains = Gains.of(pairs, maximize=figure.sign < 0)
    questions = Question(level=level), Question.loss(level)
    if any(decide_once(gains, question, _DESIGN) is Answer.YES for question in questions):
        return gains.applied_to(before, gains.center)
    return before


def _is_far_worse(figure: _Figure, ours: Sequence[float], theirs: Sequence[float], before: float) -> bool:
    """Where runs are too costly for a test of pairs, a change must be twice as large."""
    if len(ours) < 2:
        return False
    if figure.check == "time" and theirs:  # The machine may have become slower.
        before = max(before, min(theirs))
    best = figure.best(ours)
    if figure.name == WALL_TIME and best - before < _STRETCH_SECONDS:
        return False
    return figure.is_worse(best, before + figure.sign * figure.share * abs(before))


def _price(context: StageContext, figure: _Figure, value: float) -> Finding:
    before, after = (roughly(one, figure.unit) for one in (figure.start, value))
    if figure.check == "cases" and figure.start:
        said = f"{figure.title} got {abs(value / figure.start - 1):.0%} worse ({before} to {after})"
    else:
        said = f"{figure.title} {'rose' if figure.sign > 0 else 'fell'} from {before} to {after}"
    if limit := _limit_on(context, figure):
        return Finding(figure.check, State.NOTE, f"{said}, within the limit {limit}", subject=figure.name)
    # As a multiple of the baseline's, so that an acceptance outlasts a change of the machine's speed.
    level = figure.sign * value / (abs(figure.start) or 1)
    reach = level + figure.share * abs(level)
    return Finding(figure.check, State.HELD, said, subject=figure.name, level=level, reach=reach)


def _limit_on(context: StageContext, figure: _Figure) -> str | None:
    """The user's limit that covers a price. One on a printed figure for memory must have seen the rise."""
    for limit in context.objective.limits:
        if limit.metric == figure.name or {limit.metric, figure.name} == {WALL_TIME, CPU_TIME}:
            return limit.text
        if figure.check == "memory" and names_memory(limit.metric):
            now = context.evaluation.samples[0].metrics.get(limit.metric, 0)
            if now > (1 + _COST) * context.calibration.metrics.get(limit.metric, now):
                return limit.text
    return None
