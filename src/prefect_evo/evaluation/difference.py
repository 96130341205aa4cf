"""The stage that says how two revisions differ, in either direction, as a whole and in each case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from prefect_evo.evaluation.baseline import Pairing
from prefect_evo.evaluation.comparison import ask, ask_exactly, fixed_pairs
from prefect_evo.evaluation.own_code import require_own_scores
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import Comparison, Pair, StageResult, estimate_of, gains_of
from prefect_evo.objective import DEFAULT_MIN_GAIN
from prefect_evo.stats.budget import MOST_PAIRS, Budget
from prefect_evo.stats.decide import Answer, Question, decide_once
from prefect_evo.stats.design import EXACT, Design, Estimator, Sampler
from prefect_evo.stats.gains import Gains

USEFUL_SHARE = 0.1
"""It stops once the interval reaches no further than this share of the gain, or a quarter of `min_gain`."""
_LEVEL = 0.004
"""For each of the two directions."""


@dataclass(frozen=True)
class Change:
    """How one figure differs. The old score is from runs made alone. The new one adds the gain."""

    outcome: Literal["better", "worse", "same", "inconclusive"]
    gain: float | None
    low: float | None
    high: float | None
    pairs: int
    old_score: float
    new_score: float
    unit: str


@dataclass(frozen=True)
class CaseChange(Change):
    name: str
    scored: bool


@dataclass(frozen=True)
class Difference(Change):
    min_gain: float
    pairing: dict[str, object] | None
    cases: list[CaseChange]


def difference(context: StageContext) -> StageResult:
    config, least = context.config, context.baseline.min_gain(context.config)
    floor = (least or DEFAULT_MIN_GAIN) / 4
    question = replace(Question.win(least), level=_LEVEL, precision=USEFUL_SHARE, floor=floor)
    found = None if context.baseline.noisy else _exactly(context, question)
    model = context.baseline
    if not found:
        sampler = Sampler.TOGETHER if model.pairing.together else Sampler.IN_TURN
        design = Design(sampler, Estimator.RANKS, most_pairs=config.max_repeats or MOST_PAIRS)
        found = ask(context, "compare", model, question, design, Budget.of(config.measure_time))
    require_own_scores(context, found.alone)
    assert model.shape
    shape, cases = model.shape, []
    # Each of many cases is another chance for a false alarm.
    of_case = replace(question, level=_LEVEL / max(len(shape.tasks), 1))
    for name in shape.tasks:
        maximize = shape.directions.get(name, config.goal) == "max"
        gains, alone = (_of_case(pairs, name, maximize=maximize) for pairs in (found.pairs, found.alone))
        change = _change(context, gains, alone.level, of_case, shape.task_units.get(name, ""))
        cases.append(CaseChange(**vars(change), name=name, scored=name in shape.scored))
    old = gains_of(context.objective, found.alone).level
    whole = _change(context, gains_of(context.objective, found.pairs), old, question, model.unit)
    reason = found.why_in_turn or model.pairing.reason
    how = {"together": found.together, "reason": reason} if model.noisy else None
    return StageResult(found=Difference(**vars(whole), min_gain=least, pairing=how, cases=cases))


def _exactly(context: StageContext, question: Question) -> Comparison | None:
    """None if a second pair shows noise."""
    model = context.baseline
    pairs = fixed_pairs(context, "compare", model, 1 if context.config.noise == "deterministic" else 2)
    if pairs[0].repeats(pairs[-1], model):
        return replace(ask_exactly(context.objective, model, question, pairs[0]), pairs=pairs, alone=pairs)
    pairing = Pairing(reason="the old commit seemed deterministic")
    context.calibration.benchmark = model.but(noisy=True, pairing=pairing)
    return None


def _of_case(pairs: Sequence[Pair], name: str, *, maximize: bool) -> Gains:
    return Gains.of(((ours.tasks[name], theirs.tasks[name]) for ours, theirs in pairs), maximize=maximize)


def _change(context: StageContext, gains: Gains, old: float, question: Question, unit: str) -> Change:
    """`better` and `worse` take the proof of a win. `same` has its interval within `min_gain`, or else 1%."""
    model, new = context.baseline, gains.applied_to(old, gains.center)
    is_exact = not model.noisy and (len(set(gains.values)) == 1 or model.counts_instructions)
    design = EXACT if is_exact else Design(Sampler.IN_TURN, Estimator.RANKS)
    interval = design.interval(gains)
    estimate, new = estimate_of(gains, interval), float(f"{new:.14g}")
    if not (is_exact and model.same(new, old)):
        if decide_once(gains, question, design) is Answer.YES:
            return Change("better", **estimate, old_score=old, new_score=new, unit=unit)
        if decide_once(gains, replace(question, is_of_loss=True), design) is Answer.YES:
            return Change("worse", **estimate, old_score=old, new_score=new, unit=unit)
    is_small = is_exact or max(map(abs, interval)) <= gains.from_fraction(question.least or DEFAULT_MIN_GAIN)
    return Change("same" if is_small else "inconclusive", **estimate, old_score=old, new_score=new, unit=unit)
