"""The stage that says how two revisions differ, in either direction, as a whole and in each case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from prefect_evo.evaluation.acceptance import (
    ALPHA,
    LAST_ALPHA,
    Decision,
    PrecisionRule,
    gains_of,
    is_proof,
)
from prefect_evo.evaluation.budget import Budget
from prefect_evo.evaluation.comparison import Comparison, compare_in_pairs, estimate_of, fixed_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.score_model import Pairing, ScoreModel
from prefect_evo.evaluation.statistics import Gains
from prefect_evo.evaluation.values import Pair, StageResult
from prefect_evo.objective import DEFAULT_MIN_GAIN

USEFUL_SHARE = 0.1
"""It stops once the interval reaches no further than this share of the gain, or a quarter of `min_gain`."""


def difference(context: StageContext) -> StageResult:
    model, config = context.calibration.benchmark, context.config
    least, found = model.min_gain(config), None if model.noisy else _exactly(context, model)
    if not found:
        found = compare_in_pairs(context, "compare", model, DifferenceRule(least), Budget.of(config))
    assert model.shape
    shape, cases = model.shape, []
    # Each of many cases is another chance for a false alarm.
    level = LAST_ALPHA / max(len(shape.tasks), 1)
    for name in shape.tasks:
        maximize = shape.directions.get(name, config.goal) == "max"
        sides = [Gains.of(_scores(pairs, name), maximize=maximize) for pairs in (found.pairs, found.alone)]
        about = {"name": name, "unit": shape.task_units.get(name, ""), "scored": name in shape.scored}
        cases.append(about | _view(model, sides[0], sides[1], least, level))
    whole = _view(model, found.gains, gains_of(context.objective, found.alone), least, LAST_ALPHA)
    how = {"together": found.together, "reason": found.why_in_turn or model.pairing.reason}
    return StageResult(
        difference={
            **whole,
            "unit": model.unit,
            "min_gain": least,
            "pairing": how if model.noisy else None,
            "cases": cases,
        }
    )


@dataclass(frozen=True)
class DifferenceRule:
    """Accepts once it is clear whether there is a gain, a loss or neither, and how large."""

    min_gain: float

    def __call__(self, gains: Gains, most: int) -> Decision:
        precise = PrecisionRule(USEFUL_SHARE, (self.min_gain or DEFAULT_MIN_GAIN) / 4)(gains, most)
        is_open = len(gains.values) < most and outcome_of(gains, self.min_gain, ALPHA) == "inconclusive"
        return Decision.MORE if is_open else precise


def outcome_of(gains: Gains, min_gain: float, level: float) -> str:
    """`better` and `worse` take the proof of a win. `same` has its interval within `min_gain`, or else 1%."""
    least = gains.from_fraction(min_gain)
    if is_proof(gains, least, level):
        return "better"
    if is_proof(replace(gains, values=tuple(-gain for gain in gains.values)), least, level):
        return "worse"
    is_small = max(map(abs, gains.bounds())) <= gains.from_fraction(min_gain or DEFAULT_MIN_GAIN)
    return "same" if is_small else "inconclusive"


def _exactly(context: StageContext, model: ScoreModel) -> Comparison | None:
    """None if a second pair shows noise."""
    pairs = fixed_pairs(context, "compare", model, 1 if context.config.noise == "deterministic" else 2)
    if all(model.same(one.score, other.score) for one, other in zip(pairs[0], pairs[-1], strict=True)):
        return Comparison(context.objective, Decision.ACCEPT, pairs, pairs)
    model.noisy, model.pairing = True, Pairing(reason="the old commit seemed deterministic")
    return None


def _scores(pairs: Sequence[Pair], task: str) -> list[tuple[float, float]]:
    return [(ours.tasks[task], theirs.tasks[task]) for ours, theirs in pairs]


def _view(model: ScoreModel, gains: Gains, alone: Gains, min_gain: float, level: float) -> dict[str, Any]:
    """The old score is from runs made alone, and the new one is that with the gain."""
    old, gain, estimate = alone.level, gains.center, estimate_of(gains)
    new = gains.applied_to(old, gain)
    if model.noisy or (len(set(gains.values)) > 1 and not model.counts_instructions):
        outcome = outcome_of(gains, min_gain, level)
    else:
        is_small = model.same(new, old) or abs(gain) < gains.from_fraction(min_gain)
        outcome = "same" if is_small else "better" if gain > 0 else "worse"
        estimate["low"] = estimate["high"] = estimate["gain"]
        new = float(f"{new:.14g}")
    return {"outcome": outcome, **estimate, "old_score": old, "new_score": new}
