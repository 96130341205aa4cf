"""Asking a question of a candidate and its parent: drawing pairs until `decide` has an answer."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.fairness import Unfair, fair_pairs, may_owe_gain_to_turns, unfit
from prefect_evo.evaluation.pairs import PairRunner, fresh_pairs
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
Doubt = Callable[[Sequence[Pair]], bool] | None
"""Whether a yes from these pairs must wait for more."""
_AGREEING_PAIRS = range(3, 9)
"""The fewest and the most pairs alone that look for a contradiction of those that ran together."""
_FIRST_LOOK_AT_TURNS = 8
"""A side may sit on a busier core for a whole run, so a few pairs can agree closely by chance."""
_PLAIN_SPREADS, _PLAIN_PAIRS = 7, 6
"""A difference of this many times the spread of a run is plain, and so many pairs in turn settle it."""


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
    pairs: Iterable[Pair],
    objective: Objective,
    question: Question,
    design: Design,
    cap: Cap = None,
    doubt: Doubt = None,
) -> Comparison:
    """The answer from as many of these pairs as it takes."""
    drawn = []
    for pair in pairs:
        drawn.append(pair)
        gains = gains_of(objective, drawn, design)
        most = min(design.most_pairs, cap(gains)) if cap else design.most_pairs
        answer = decide(gains, question, design, most)
        if answer is Answer.YES and doubt and doubt(drawn):
            answer = Answer.MORE
        if answer is not Answer.MORE or len(drawn) >= most:
            break
    return Comparison(question, design, answer, gains, drawn, drawn)


def ask(
    context: StageContext, purpose: str, model: Baseline, question: Question, design: Design, budget: Budget
) -> Comparison:
    """The answer from fresh pairs. They run together if the design says so and that is fair to both sides."""

    def answer(pairs: Iterable[Pair], design: Design, doubt: Doubt = None) -> Comparison:
        found = ask_of(pairs, context.objective, question, design, _affordable(runner, budget), doubt)
        return replace(found, alone=runner.alone)

    def answer_together() -> Comparison:
        by_signals = model.pairing.takes_turns(context.config)
        why_unfit = partial(unfit, model.pairing, by_signals=by_signals)
        # One run can look unlike the rest, as the first on a cold cache does.
        if why_unfit(runner.pair(0)) and (reason := why_unfit(runner.pair(1))):
            raise Unfair(reason)
        pairs = fair_pairs(context, model, runner.together(by_signals=by_signals))
        if not by_signals:
            return answer(pairs, design)
        doubt = partial(may_owe_gain_to_turns, context, model, question)
        found = answer(pairs, replace(design, first_look=_FIRST_LOOK_AT_TURNS), doubt)
        if found.answer is Answer.MORE:
            raise Unfair("one side may have waited, or run outside its turns")
        return replace(found, by_signals=True)

    in_turn = replace(design, sampler=Sampler.IN_TURN)
    with fresh_pairs(context, purpose, model) as runner:
        if design.sampler is not Sampler.TOGETHER:
            return answer(runner.in_turn(), in_turn)
        found = answer(_alone_first(runner, question, design), in_turn)
        if found.answer is not Answer.MORE:
            return found
        try:
            found = answer_together()
            if (found.answer is Answer.YES or question.precision) and _is_contradicted(runner, found):
                raise Unfair("runs made alone contradicted those made together")
        except Unfair as unfair:
            return replace(answer(runner.in_turn(), in_turn), why_in_turn=str(unfair))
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
