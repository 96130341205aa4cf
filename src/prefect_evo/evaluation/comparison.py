"""Comparing a candidate with its parent in pairs, for as long as a rule asks and a budget allows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from prefect_evo.evaluation.acceptance import LOOKS, Decision, Rule, gains_of, run_rule
from prefect_evo.evaluation.budget import ASSURED_PAIRS, Budget
from prefect_evo.evaluation.pairing import unfair, unfit
from prefect_evo.evaluation.pairs import PairRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.score_model import ScoreModel
from prefect_evo.evaluation.statistics import Gains
from prefect_evo.evaluation.values import Pair
from prefect_evo.objective import Objective
from prefect_evo.study.records import Estimate
from prefect_evo.text import count, format_number, percent

_AGREEING_PAIRS = range(3, 9)
"""The fewest and the most pairs alone that look for a contradiction of those that shared a core."""


@dataclass(frozen=True)
class Comparison:
    """The pairs that decided, and all that were made alone."""

    objective: Objective
    decision: Decision
    pairs: Sequence[Pair]
    alone: Sequence[Pair]
    together: bool = False
    why_in_turn: str = ""
    """Set if the study's pairs share a core, and these could not."""
    reused: bool = False
    """Whether the parent's runs may be stored ones."""

    @cached_property
    def gains(self) -> Gains:
        return gains_of(self.objective, self.pairs)

    @property
    def estimate(self) -> Estimate:
        return estimate_of(self.gains)

    @property
    def parents_level(self) -> float:
        """The parent's score when it ran alone."""
        return gains_of(self.objective, self.alone).level

    def describe(self, unit: str) -> str:
        """The estimate, its interval and how it was measured."""
        gains = self.gains
        center, bounds = gains.center, gains.bounds()

        def amount(gain: float) -> str:
            fraction = gains.fraction(gain) if gains.is_ratio else None
            return format_number(float(f"{gain:.3g}"), unit) if fraction is None else percent(fraction)

        interval = f" (95% interval {' to '.join(map(amount, bounds))})" if self.pairs[1:] else ""
        how = (
            " on one core"
            if self.together
            else f" in turn, because {self.why_in_turn}" * bool(self.why_in_turn)
        )
        if self.reused:
            return f"a gain of {amount(center)}{interval} on {count(len(self.pairs), 'seed')}"
        return (
            f"a gain of {amount(center)}{interval} over {count(len(self.pairs), 'fresh pair')} of runs{how}"
        )


def estimate_of(gains: Gains) -> Estimate:
    low, high = map(gains.fraction, gains.bounds())
    return Estimate(gain=gains.fraction(gains.center), low=low, high=high, pairs=len(gains.values))


def compare_in_pairs(
    context: StageContext,
    purpose: str,
    model: ScoreModel,
    rule: Rule,
    budget: Budget,
    *,
    alone_first: int = 0,
) -> Comparison:
    """Pairs share a core where the study's do and that is fair to both sides. Otherwise they run in turn.

    With `alone_first`, the rule is first asked about that many pairs in turn.
    """
    with PairRunner.against_parent(context, model) as runner:
        comparer = _Comparer(context, model, rule, budget, runner, runner.in_turn(purpose))
        if not model.pairing.together or context.config.pairing == "in-turn":
            return comparer.in_turn()
        if (first := comparer.in_turn(alone_first)).decision is not Decision.MORE:
            return first
        found = comparer.together()
        return found if isinstance(found, Comparison) else replace(comparer.in_turn(), why_in_turn=found)


@dataclass
class _Comparer:
    context: StageContext
    model: ScoreModel
    rule: Rule
    budget: Budget
    runner: PairRunner
    fresh: Iterator[Pair]
    alone: list[Pair] = field(default_factory=list)

    def in_turn(self, limit: int | None = None) -> Comparison:
        """Decide on runs made alone, starting with those that there are."""
        pairs = itertools.islice(map(self._alone, itertools.count()), limit)
        return self._decide(pairs)

    def together(self) -> Comparison | str:
        """Decide on runs that share a core, or say why that is not fair to these two."""
        # One run can look unlike the rest, as the first on a cold cache does.
        if unfit(self.model, self._alone(0)) and (reason := unfit(self.model, self._alone(1))):
            return reason
        reasons: list[str] = []

        def while_fair() -> Iterator[Pair]:
            drawn = []
            for pair in self.runner.together():
                drawn.append(pair)
                if len(drawn) in LOOKS and (reason := unfair(self.context, self.model, drawn)):
                    reasons.append(reason)
                    return
                yield pair

        found = replace(self._decide(while_fair()), together=True)
        if found.decision is Decision.MORE:
            return next(iter(reasons), "the two fail side by side")
        if found.decision is not Decision.REJECT and self._is_contradicted(found.gains):
            return "runs made alone contradicted those on one core"
        return found

    def _decide(self, fresh: Iterator[Pair]) -> Comparison:
        objective, runner = self.context.objective, self.runner
        spent, made = runner.spent, runner.drawn

        def most(pairs: Sequence[Pair]) -> int:
            each = (
                (runner.spent - spent) / (runner.drawn - made) if runner.drawn > made else runner.spent / made
            )
            promising = (
                len(pairs) >= ASSURED_PAIRS
                and bool(self.budget.if_promising)
                and gains_of(objective, pairs).bounds(0.9)[0] > 0
            )
            return self.budget.pairs(len(pairs), runner.spent, each, promising=promising)

        return Comparison(objective, *run_rule(self.rule, objective, fresh, most), self.alone)

    def _is_contradicted(self, gains: Gains) -> bool:
        """Whether runs alone rule out even half of a clear gain or loss. They go on while they may."""
        low, high = gains.bounds()
        if low <= 0 <= high:
            return False
        sign, nearest = (1, low) if low > 0 else (-1, high)
        for number in _AGREEING_PAIRS:
            self._alone(min(number, self.budget.max_repeats or number) - 1)
            alone = gains_of(self.context.objective, self.alone)
            if sign * median(alone.values) >= sign * nearest / 2:
                return False
        return max(sign * bound for bound in alone.bounds(0.98)) < sign * nearest / 2

    def _alone(self, index: int) -> Pair:
        while len(self.alone) <= index:
            self.alone.append(next(self.fresh))
        return self.alone[index]


def fixed_pairs(context: StageContext, purpose: str, model: ScoreModel, number: int) -> list[Pair]:
    """This many pairs in turn, or as many as `max_repeats` allows."""
    with PairRunner.against_parent(context, model) as runner:
        return list(
            itertools.islice(runner.in_turn(purpose), min(number, context.config.max_repeats or number))
        )
