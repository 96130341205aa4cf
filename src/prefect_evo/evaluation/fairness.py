"""Whether running together is fair to two revisions.

It is only if each keeps one thread busy, and the spans that the two time are at the same moment.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median

from prefect_evo.evaluation.baseline import Baseline, Pairing
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Pair, Usage, gains_of
from prefect_evo.objective import BUILT_IN, CPU_TIME
from prefect_evo.scores.read import COMMAND_TIME
from prefect_evo.stats.decide import LOOKS, Question
from prefect_evo.stats.design import FEWEST_PAIRS
from prefect_evo.stats.gains import Gains

_SMALLEST_MACHINE = 8e9
"""The memory of a machine that does not say how much it has."""
_UNTIMED = 0.05
"""How far the change in the whole command's CPU time may stray from the change in its score."""


class Unfair(Exception):
    """Two revisions cannot run together. The text says why."""


def unfit(known: Pairing, pair: Pair, *, by_signals: bool) -> str | None:
    """Why two revisions cannot run together, from one run of each alone."""
    for usage in (side.usage for side in pair):
        if not (usage and usage.can_watch):
            return "this machine cannot tell what a run uses"
        if not (by_signals or usage.can_pin):
            return "this machine cannot keep two runs on one core"
        own = usual_activity([usage])
        if own.parallel > 2 * known.parallel + 0.03:
            return "one side uses several threads"
        if own.waiting > 1.5 * known.waiting + 0.06:
            return "one side waits"
        if is_too_large(usage):
            return "two copies would take over half of the memory"
    return None


def fair_pairs(context: StageContext, model: Baseline, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """The same pairs. Raises `Unfair` as soon as it is clear that they cannot be trusted."""
    drawn = []
    for pair in pairs:
        if any(side.usage and side.usage.left_group for side in pair):
            raise Unfair("one side has a child in another process group, which takes no turns")
        drawn.append(pair)
        if len(drawn) in LOOKS:
            _require_fair(context, model, drawn)
        yield pair
    raise Unfair("the two fail side by side")


def may_owe_gain_to_turns(
    context: StageContext, model: Baseline, question: Question, pairs: Sequence[Pair]
) -> bool:
    """Whether a yes from pairs that took turns could be the work of one side's share of the CPU.

    A sleep goes on while a command is stopped, and so does a child in another process group. Each gains as
    much as it lowers or raises the share. A busy machine blurs shares, so a gain must outlast both.
    """
    if model.source == BUILT_IN[CPU_TIME][0]:
        return False
    usages = [(ours.usage, theirs.usage) for ours, theirs in pairs if ours.usage and theirs.usage]
    gains = gains_of(context.objective, pairs)
    if len(usages) < len(pairs) or not gains.is_ratio:
        return True
    if question.is_of_loss:
        gains = gains.reversed()
    shares, least = _shares(usages).values, min(gains.from_fraction(question.margin), 0)
    for sign in (1, -1):
        left = tuple(gain + sign * share for gain, share in zip(gains.values, shares, strict=True))
        if replace(gains, values=left).bounds()[0] <= least:
            return True
    return False


def _require_fair(context: StageContext, model: Baseline, pairs: Sequence[Pair]) -> None:
    usages = [(ours.usage, theirs.usage) for ours, theirs in pairs if ours.usage and theirs.usage]
    if len(usages) < FEWEST_PAIRS or model.source == BUILT_IN[CPU_TIME][0]:
        return
    low, high = _shares(usages).bounds(0.999)
    if low > 0.005 or high < -0.005:
        raise Unfair("one side got more of the CPU")
    saved = Gains.of(((ours.cpu_seconds, theirs.cpu_seconds) for ours, theirs in usages), maximize=False)
    gain, (low, high) = gains_of(context.objective, pairs).center, saved.bounds(0.9)
    if model.source != COMMAND_TIME and (low > max(gain, 0) + _UNTIMED or high < min(gain, 0) - _UNTIMED):
        raise Unfair("work that is not timed changed, so the timed parts no longer overlap")


def usual_activity(usages: Sequence[Usage]) -> Pairing:
    if not usages:
        return Pairing()
    parallel, waiting = (
        median(one.parallel or 0 for one in usages),
        median(one.waiting or 0 for one in usages),
    )
    return Pairing(parallel=parallel, waiting=waiting)


def is_too_large(usage: Usage) -> bool:
    return 4 * usage.peak_bytes > (usage.machine_bytes or _SMALLEST_MACHINE)


def share_of_core(usage: Usage) -> float:
    """How much of a core a run got."""
    return usage.cpu_seconds / usage.seconds


def _shares(usages: Sequence[tuple[Usage, Usage]]) -> Gains:
    """How much more of a core the candidate got than its parent."""
    return Gains.of(((share_of_core(ours), share_of_core(theirs)) for ours, theirs in usages), maximize=True)
