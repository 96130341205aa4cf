"""Asking a question of a candidate and its parent: drawing pairs until `decide` has an answer."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.pairs import PairRunner, unfair, unfit
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Comparison, Pair, Sample, gains_of
from prefect_evo.objective import Objective
from prefect_evo.stats.budget import ASSURED_PAIRS, Budget
from prefect_evo.stats.decide import LOOKS, Answer, Question, decide, decide_once
from prefect_evo.stats.design import EXACT, Design, Sampler
from prefect_evo.stats.gains import Gains

_AGREEING_PAIRS = range(3, 9)
"""The fewest and the most pairs alone that look for a contradiction of those that shared a core."""


def ask_exactly(objective: Objective, model: Baseline, question: Question, pair: Pair) -> Comparison:
    """The answer for scores that repeat."""
    if model.same(pair.candidate.score, pair.parent.score):
        pair = Pair(replace(pair.candidate, score=pair.parent.score), pair.parent)
    gains = gains_of(objective, [pair])
    return Comparison(EXACT, decide_once(gains, question, EXACT), gains, [pair], [pair])


def ask_of(pairs: Iterator[Pair], objective: Objective, question: Question, design: Design) -> Comparison:
    """The answer from as many of these pairs as it takes."""
    drawn, answer = list[Pair](), Answer.MORE
    while answer is Answer.MORE:
        drawn.append(next(pairs))
        gains = gains_of(objective, drawn, design)
        answer = decide(gains, question, design, design.most_pairs)
    return Comparison(design, answer, gains, drawn, drawn)


def ask(
    context: StageContext,
    purpose: str,
    model: Baseline,
    question: Question,
    design: Design,
    budget: Budget,
    *,
    alone_first: int = 0,
) -> Comparison:
    """The answer from fresh pairs. They share a core if the design says so and that is fair to both sides.

    With `alone_first`, that many pairs in turn get the first chance to answer.
    """
    with fresh_pairs(context, purpose, model) as pairs:
        asker = _Asker(context, model, question, design, budget, pairs)
        if design.sampler is not Sampler.TOGETHER:
            return asker.in_turn()
        if alone_first and (first := asker.in_turn(alone_first)).answer is not Answer.MORE:
            return first
        found = asker.together()
        return found if isinstance(found, Comparison) else replace(asker.in_turn(), why_in_turn=found)


@dataclass
class FreshPairs:
    """Pairs in turn, which several questions may share. Each is run when it is first asked for."""

    runner: PairRunner
    purpose: str
    made: list[Pair] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._more = self.runner.in_turn(self.purpose)

    def __getitem__(self, index: int) -> Pair:
        while len(self.made) <= index:
            self.made.append(next(self._more))
        return self.made[index]

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, itertools.count())


@contextlib.contextmanager
def fresh_pairs(context: StageContext, purpose: str, model: Baseline) -> Iterator[FreshPairs]:
    with PairRunner.against_parent(context, model) as runner:
        yield FreshPairs(runner, purpose)


def fixed_pairs(context: StageContext, purpose: str, model: Baseline, number: int) -> list[Pair]:
    """This many pairs in turn, or as many as `max_repeats` allows."""
    with fresh_pairs(context, purpose, model) as pairs:
        return list(itertools.islice(pairs, min(number, context.config.max_repeats or number)))


def stored_pairs(context: StageContext, first: Sample) -> Iterator[Pair]:
    """A pair for each of the study's seeds. The parent runs only where no run of it is stored."""
    stored = {run.seed: run for run in context.parent_revision.runs}
    for seed in context.calibration.seeds:
        ours = (
            first if seed == first.seed else context.candidate.sample("confirm", context.baseline, seed=seed)
        )
        yield Pair(ours, stored.get(seed) or parents_run(context, seed))


def parents_run(context: StageContext, seed: int | None) -> Sample:
    parent = context.parent
    with context.blaming_parent():
        return parent.sample("confirm", context.baseline, seed=seed)


@dataclass
class _Asker:
    context: StageContext
    model: Baseline
    question: Question
    design: Design
    budget: Budget
    alone: FreshPairs

    def in_turn(self, limit: int | None = None) -> Comparison:
        """Decide on runs made alone, starting with those that there are."""
        found = self._decide(itertools.islice(self.alone, limit), Sampler.IN_TURN)
        assert found
        return found

    def together(self) -> Comparison | str:
        """Decide on runs that share a core, or say why that is not fair to these two."""
        # One run can look unlike the rest, as the first on a cold cache does.
        if unfit(self.model, self.alone[0]) and (reason := unfit(self.model, self.alone[1])):
            return reason
        reasons: list[str] = []

        def while_fair() -> Iterator[Pair]:
            drawn = []
            for pair in self.alone.runner.together():
                drawn.append(pair)
                if len(drawn) in LOOKS and (reason := unfair(self.context, self.model, drawn)):
                    reasons.append(reason)
                    return
                yield pair

        found = self._decide(while_fair(), Sampler.TOGETHER)
        if not found or found.answer is Answer.MORE:
            return next(iter(reasons), "the two fail side by side")
        matters = found.answer is Answer.YES or self.question.precision
        if matters and self._is_contradicted(found.gains):
            return "runs made alone contradicted those on one core"
        return found

    def _decide(self, fresh: Iterator[Pair], sampler: Sampler) -> Comparison | None:
        design, runner = replace(self.design, sampler=sampler), self.alone.runner
        spent, made = runner.spent, runner.drawn
        pairs, found = list[Pair](), None
        for pair in fresh:
            pairs.append(pair)
            gains = gains_of(self.context.objective, pairs, design)
            if runner.drawn > made:
                each = (runner.spent - spent) / (runner.drawn - made)
            else:
                each = runner.spent / made
            most = min(design.most_pairs, self._affordable(gains, each))
            found = Comparison(
                design, decide(gains, self.question, design, most), gains, pairs, self.alone.made
            )
            if found.answer is not Answer.MORE:
                break
        return found

    def _affordable(self, gains: Gains, each: float) -> int:
        drawn, spent = len(gains.values), self.alone.runner.spent
        may_extend = drawn >= ASSURED_PAIRS and self.budget.if_promising > self.budget.seconds
        return self.budget.pairs(drawn, spent, each, promising=may_extend and gains.bounds(0.9)[0] > 0)

    def _is_contradicted(self, gains: Gains) -> bool:
        """Whether runs alone rule out even half of a clear gain or loss. They go on while they may."""
        low, high = gains.bounds()
        if low <= 0 <= high:
            return False
        sign, nearest = (1, low) if low > 0 else (-1, high)
        for number in _AGREEING_PAIRS:
            self.alone[min(number, self.design.most_pairs) - 1]
            alone = gains_of(self.context.objective, self.alone.made)
            if sign * median(alone.values) >= sign * nearest / 2:
                return False
        return max(sign * bound for bound in alone.bounds(0.98)) < sign * nearest / 2


def with_metric(pairs: Sequence[Pair] | FreshPairs, name: str) -> Iterator[Pair]:
    """The same pairs, with a metric as their score."""
    for pair in pairs:
        yield Pair(*(replace(side, score=side.metrics[name]) for side in pair))
