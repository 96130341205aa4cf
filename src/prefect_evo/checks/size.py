"""The price in lines: where behaviour must stay, a large edit for a small gain is held.

It is judged on what the change has grown by since the last kept experiment, and on the whole change.
"""

import math
from collections.abc import Iterator

from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Revision, StageResult
from prefect_evo.findings import Finding, State
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.study.records import CHANGED_CODE, CHANGED_LINES
from prefect_evo.text import count, percent

SIZE = "size"
_LINES_A_PERCENT = 5
_ROOM = 1.25
"""An acceptance also covers a change that is this much further over its allowance."""


def check(context: StageContext) -> Iterator[Finding]:
    request, size = context.request, context.request.candidate.size
    if not size:
        return
    context.log.figures |= {CHANGED_LINES: size.lines, CHANGED_CODE: size.code}
    win = context.evaluation.verdict
    if not (win.outcome is Outcome.BETTER and context.baseline.should_keep_behaviour(context.config)):
        return
    earlier = (one for one in (request.baseline, request.kept) if one)
    prices = [price for one in earlier if (price := _price(context, win, one))]
    if prices:
        yield max(prices, key=lambda price: price.level)
    else:
        yield Finding(SIZE, State.PASSED, f"its gain is worth its {count(size.lines, 'changed line')}")


def _price(context: StageContext, win: StageResult, since: Revision) -> Finding | None:
    ours, theirs = context.request.candidate.size, since.size
    assert ours and theirs
    gain = _ratio(context.objective, win.normalized_score, since.normalized_score)
    if second := context.objective.tie_break:
        name, metrics = str(second.metric), context.evaluation.samples[0].metrics
        gain *= max(1, _ratio(second, metrics.get(name), since.metrics.get(name)))
    allowed = context.config.line_allowance + int(_LINES_A_PERCENT * 100 * math.log(max(1, gain)))
    level = (ours.weight - theirs.weight) / allowed
    if level <= 1:
        return None
    share = gain - 1 if context.objective.maximize else 1 - 1 / gain
    lines = f"it changes {count(ours.lines, 'line')}"
    if theirs.lines:
        lines += f", where {since.id} changes {theirs.lines},"
    said = f"{lines} for a gain of {percent(share)} over {since.id}, which is worth about {allowed} lines"
    return Finding(SIZE, State.HELD, said, subject=CHANGED_LINES, level=level, reach=_ROOM * level)


def _ratio(objective: Objective, ours: float | None, theirs: float | None) -> float:
    """How many times as good a figure is."""
    if ours is None or theirs is None:
        return 1
    if min(ours, theirs) > 0:
        return ours / theirs if objective.maximize else theirs / ours
    return 1 + max(0, objective.gain(ours, theirs)) / (abs(theirs) or abs(ours) or 1)
