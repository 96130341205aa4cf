"""Asking a question of a candidate and its parent: drawing pairs until `decide` has an answer."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from statistics import median

from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.pairs import PairRunner, Unfair, fair_pairs, fresh_pairs, unfit
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import design_of
from prefect_evo.evaluation.values import Comparison, Pair, gains_of
from prefect_evo.objective import Objective
from prefect_evo.stats.budget import ASSURED_PAIRS, Budget
from prefect_evo.stats.decide import Answer, Question, decide
from prefect_evo.stats.design import EXACT, Design, Sampler
from prefect_evo.stats.gains import Gains

Cap = Callable[[Gains], int] | None
"""How many pairs there may be in all, given those so far."""
_AGREEING_PAIRS = range(3, 9)
"""The fewest and the most pairs alone that look for a contradiction of those that shared a core."""
_PLAIN_SPREADS, _PLAIN_PAIRS = 7, 6
"""A pair that differs by this many times the spread of a run needs no shared core. So many settle it."""


def design_for(context: StageContext) -> Design:
    """The study's design. A parent whose runs vary more than the baseline's has the say on the spread."""
    design = design_of(context.config, context.baseline)
    if design.spread:
        return replace(design, spread=max(design.spread, context.parent_revision.spread))
    return design


def ask_exactly(objective: Objective, model: Baseline, question: Question, pair: Pair) -> Comparison:
    """The answer for scores that repeat."""
    if model.same(pair.candidate.score, pair.parent.score):
        pair = Pair(replace(pair.candidate, score=pair.parent.score), pair.parent)
    return ask_of([pair], objective, question, EXACT)


def ask_of(
    pairs: Iterable[Pair], objective: Objective, question: Question, design: Design, cap: Cap = None
) -> Comparison:
    """The answer from as many of these pairs as it takes."""
    drawn = []
    for pair in pairs:
        drawn.append(pair)
        gains = gains_of(objective, drawn, design)
        most = min(design.most_pairs, cap(gains)) if cap else design.most_pairs
        if (answer := decide(gains, question, design, most)) is not Answer.MORE:
            break
    return Comparison(question, design, answer, gains, drawn, drawn)


def ask(
    context: StageContext, purpose: str, model: Baseline, question: Question, design: Design, budget: Budget
) -> Comparison:
    """The answer from fresh pairs. They share a core if the design says so and that is fair to both sides."""

    def answer(pairs: Iterable[Pair], sampler: Sampler = Sampler.IN_TURN) -> Comparison:
        cap = _affordable(runner, budget)
        found = ask_of(pairs, context.objective, question, replace(design, sampler=sampler), cap)
        return replace(found, alone=runner.alone)

    with fresh_pairs(context, purpose, model) as runner:
        if design.sampler is not Sampler.TOGETHER:
            return answer(runner.in_turn())
        found = answer(_alone_first(runner, question, design))
        if found.answer is not Answer.MORE:
            return found
        try:
            # One run can look unlike the rest, as the first on a cold cache does.
            if unfit(model, runner.pair(0)) and (reason := unfit(model, runner.pair(1))):
                raise Unfair(reason)
            found = answer(fair_pairs(runner), Sampler.TOGETHER)
            if (found.answer is Answer.YES or question.precision) and _is_contradicted(runner, found):
                raise Unfair("runs made alone contradicted those on one core")
        except Unfair as unfair:
            return replace(answer(runner.in_turn()), why_in_turn=str(unfair))
        return found


def _alone_first(runner: PairRunner, question: Question, design: Design) -> Iterator[Pair]:
    """The pairs in turn that get the first chance to answer: more, for as long as each differs plainly."""
    yield from itertools.islice(runner.in_turn(), design.alone_first or 1)
    if design.alone_first or question.precision or runner.context.config.pairing == "together":
        return
    if design.most_pairs <= _PLAIN_PAIRS:  # A second last look would spend the level twice.
        return
    for index in range(1, _PLAIN_PAIRS):
        ours, theirs = runner.pair(index - 1)
        if abs(ours.score - theirs.score) <= _PLAIN_SPREADS * runner.model.spread:
            return
        yield runner.pair(index)


def fixed_pairs(context: StageContext, purpose: str, model: Baseline, number: int) -> list[Pair]:
    """This many pairs in turn, or as many as `max_repeats` allows."""
    with fresh_pairs(context, purpose, model) as runner:
        return list(itertools.islice(runner.in_turn(), min(number, context.config.max_repeats or number)))


def _affordable(runner: PairRunner, budget: Budget) -> Cap:
    """The pairs that are drawn from here on tell what one more costs, once there are any."""
    spent, made = runner.spent, runner.drawn

    def cap(gains: Gains) -> int:
        each = (runner.spent - spent) / (runner.drawn - made) if runner.drawn > made else spent / made
        drawn = len(gains.values)
        may_extend = drawn >= ASSURED_PAIRS and budget.if_promising > budget.seconds
        return budget.pairs(drawn, runner.spent, each, promising=may_extend and gains.bounds(0.9)[0] > 0)

    return cap


def _is_contradicted(runner: PairRunner, together: Comparison) -> bool:
    """Whether runs alone rule out even half of a clear gain or loss. They go on while they may."""
    low, high = together.gains.bounds()
    if low <= 0 <= high:
        return False
    sign, nearest = (1, low) if low > 0 else (-1, high)
    for number in _AGREEING_PAIRS:
        runner.pair(min(number, together.design.most_pairs) - 1)
        alone = gains_of(runner.context.objective, runner.alone)
        if sign * median(alone.values) >= sign * nearest / 2:
            return False
    return max(sign * bound for bound in alone.bounds(0.98)) < sign * nearest / 2
