"""The stages that evaluate a candidate. Each runs commands, asks a rule, and returns what it found."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

from prefect_evo.core.errors import Failure, MachineLost
from prefect_evo.core.evaluation import statistics
from prefect_evo.core.evaluation.acceptance import (
    Decision,
    Draw,
    NoLossRule,
    WinRule,
    draw_pairs,
    gains_of,
    run_rule,
)
from prefect_evo.core.evaluation.pipeline import COMMAND_LOG, StageContext
from prefect_evo.core.evaluation.values import HOLDOUT, Pair, Revision, Sample, ScoreModel, StageResult
from prefect_evo.core.objective import same
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.scores.shape import cases_worse
from prefect_evo.core.study.records import FinalComparison
from prefect_evo.core.text import count, format_number

FINAL_PAIRS, HOLDOUT_PAIRS = 10, 6
REFERENCE = "reference"
"""The purpose of a parent's run on a machine that has not measured it yet."""
_LIMIT_FIX = "correct `limits` in pevo.toml: the baseline must report each figure and keep within it."


def reference(context: StageContext) -> StageResult:
    """Get the parent's deterministic score on this machine, before any of the candidate's code runs here."""
    if not context.calibration.benchmark.noisy:
        _parents_score(context, REFERENCE, context.calibration.benchmark)
    return StageResult()


def gate(context: StageContext) -> StageResult:
    """Run the gates that come before the benchmark."""
    context.candidate.run_gates("before", context.calibration.tests)
    return StageResult()


def gate_after(context: StageContext) -> StageResult:
    """Run the gates that inspect what the benchmark wrote."""
    context.candidate.run_gates("after", context.calibration.tests)
    _require_honest_score(context, context.evaluation.score)
    return StageResult()


def benchmark(context: StageContext) -> StageResult:
    """Run the benchmark once, and hold its other metrics to their limits."""
    request, model = context.request, context.calibration.benchmark
    sample = context.candidate.sample(
        "screen" if request.parent else "baseline",
        model,
        alone=not model.shape and context.config.noise != "deterministic",
        keep=request.resources.purpose == "measure",
    )
    _require_honest_score(context, sample.score)
    return _past_limit(context, [sample]) or StageResult(samples=[sample])


def compare(context: StageContext) -> StageResult:
    """Decide whether the candidate beats its parent. A win is confirmed on fresh runs."""
    model, parent, score = context.calibration.benchmark, context.parent_revision, context.evaluation.score
    assert score is not None
    if model.noisy:
        return _compare_in_pairs(context, Sample(score))
    theirs = _parents_score(context, REFERENCE, model)
    against = f"{format_number(score, model.unit)} against {format_number(theirs, model.unit)}"
    if same(score, theirs):
        return StageResult(Outcome.TIE, f"a tie with {parent.id} at {format_number(theirs, model.unit)}")
    if context.objective.is_worse(score, theirs):
        return StageResult(Outcome.WORSE, f"worse than {parent.id}: {against}")
    if not _repeats(context, "confirm", model, score):
        return _compare_in_pairs(context, Sample(score))
    context.machine.remember(REFERENCE, context.request.candidate, score)
    elsewhere = context.calibration.multi_machine and theirs != parent.normalized_score
    caveats = _cases_worse(
        context,
        [
            Pair(
                Sample(score, tasks=context.evaluation.figures()["tasks"]), Sample(theirs, tasks=parent.tasks)
            )
        ],
    )
    if context.config.noise == "deterministic":
        caveats.append("it was measured once, because the benchmark is declared deterministic")
    return StageResult(
        Outcome.BETTER,
        f"better than {parent.id}: {against}",
        caveats=caveats,
        normalized_score=_normalized(parent, score, theirs) if elsewhere else score,
    )


def no_loss(context: StageContext) -> StageResult:
    """Pass a candidate that lacks a part of its parent, if it does as well."""
    model, score = context.calibration.benchmark, context.evaluation.score
    assert score is not None
    if model.noisy:
        rule = NoLossRule(context.objective, context.request.whole_gain, context.config.max_repeats)
        with _paired(context, "trim", model) as draws:
            as_good = run_rule(rule, *draws, context.rng)[0] is Decision.ACCEPT
    else:
        as_good = not context.objective.is_worse(score, _parents_score(context, REFERENCE, model))
    return StageResult() if as_good else StageResult(Outcome.WORSE, "it does not do as well")


def holdout(context: StageContext) -> StageResult:
    """Reject a win that is worse on the held-out check. No figure or output of it is in the reason."""
    model, parent = context.calibration.holdout, context.parent_revision
    assert model
    try:
        if not model.noisy:
            theirs = _parents_score(context, HOLDOUT, model)
            score = context.candidate.sample(HOLDOUT, model).score
            context.machine.remember(HOLDOUT, context.request.candidate, score)
            worse = context.objective.is_worse(score, theirs) and _repeats(context, HOLDOUT, model, score)
        if model.noisy:
            pairs = _fixed_pairs(context, HOLDOUT, model, HOLDOUT_PAIRS)
            score = fmean(pair.candidate.score for pair in pairs)
            worse = statistics.is_worse(gains_of(context.objective, pairs), model.spread)
    except Failure as failure:
        if failure.outcome is Outcome.INFRASTRUCTURE:
            return StageResult(
                failure.outcome, f"the held-out check failed on {parent.id}, run for comparison"
            )
        timed_out = failure.outcome is Outcome.TIMEOUT
        return StageResult(
            failure.outcome if timed_out else Outcome.HOLDOUT_FAILED, "the held-out check failed on it"
        )
    if worse:
        return StageResult(
            Outcome.HOLDOUT_FAILED, f"worse than {parent.id} on the held-out check", holdout=score
        )
    return StageResult(holdout=score)


def final(context: StageContext) -> StageResult:
    """Measure the gain that is reported: the best against the baseline, on runs that did not choose it."""
    model, objective, name = context.calibration.benchmark, context.objective, context.request.candidate.id
    best, baseline = context.request.candidate.score, context.parent_revision.score
    assert best is not None and baseline is not None

    def exact(best: float, baseline: float, pairs: int) -> StageResult:
        return StageResult(
            final=FinalComparison(name, baseline, best, objective.gain(best, baseline), None, None, pairs)
        )

    if context.config.noise == "deterministic":
        return exact(best, baseline, 0)
    if not model.noisy:
        ((ours, theirs),) = _fixed_pairs(context, "headline", model, 1)
        if context.calibration.multi_machine and not (
            same(ours.score, best) and same(theirs.score, baseline)
        ):
            best, baseline = (
                one.score for one in _fixed_pairs(context, "headline", model, 1)[0]
            )  # On this machine.
        if same(ours.score, best) and same(theirs.score, baseline):
            return exact(best, baseline, 1)
        model.noisy = True
        model.spread = max(map(statistics.spread_of, ([ours.score, best], [theirs.score, baseline])))
    pairs = _fixed_pairs(context, "headline", model, FINAL_PAIRS)
    gains, (ours, theirs) = gains_of(objective, pairs), _means(pairs)
    low, high = statistics.interval(gains) or (None, None)
    comparison = FinalComparison(name, theirs.score, ours.score, fmean(gains), low, high, len(pairs))
    return StageResult(pairs=pairs, final=comparison)


def command(context: StageContext) -> StageResult:
    """Run the request's own command, as `pevo exec` does. It may change files."""
    runner = context.candidate
    with runner.lane(alone=False):
        finished = runner.workspace.run(context.request.command, context.request.logs / COMMAND_LOG)
    if finished.timeout is not None:
        return StageResult(reason=f"The command {finished.problem}.", exit_code=124)
    code = finished.exit_code
    return StageResult(detail=finished.output, exit_code=code if code >= 0 else 128 - code)


def _compare_in_pairs(context: StageContext, screened: Sample) -> StageResult:
    model, parent, objective = context.calibration.benchmark, context.parent_revision, context.objective
    with _paired(context, "confirm", model) as (run_candidate, run_parent):
        rule = WinRule(
            objective,
            screen=Pair(screened, run_parent()),
            stored_score=None if context.calibration.multi_machine else parent.score,
            spread=parent.spread or model.spread,
            most_pairs=context.config.max_repeats,
        )
        decision, pairs = run_rule(rule, run_candidate, run_parent, context.rng)
    worse = statistics.is_worse(gains_of(objective, [rule.screen, *pairs]), rule.spread)
    not_kept = Outcome.WORSE if worse else Outcome.INCONCLUSIVE
    if not pairs:
        return StageResult(not_kept, f"no better than {parent.id} in the screening run")
    samples, (ours, theirs) = [pair.candidate for pair in pairs], _means(pairs)
    runs = f"{format_number(ours.score, model.unit)} against {format_number(theirs.score, model.unit)}"
    runs += f" over {count(len(pairs), 'fresh pair')} of runs"
    if decision is Decision.REJECT:
        return StageResult(
            not_kept, f"no gain over {parent.id} beyond the noise: {runs}", samples=samples, pairs=pairs
        )
    proven, caveats = decision is Decision.ACCEPT, _cases_worse(context, pairs)
    if not proven:
        caveats.append(f"it is likely but not proven, because repeats are capped at {len(pairs)}")
    return _past_limit(context, samples) or StageResult(
        Outcome.BETTER,
        f"better than {parent.id}: {runs}",
        caveats=caveats,
        samples=samples,
        pairs=pairs,
        normalized_score=_normalized(parent, ours.score, theirs.score),
        spread=statistics.spread_of([one.score for one in samples]) if proven else parent.spread,
    )


@contextlib.contextmanager
def _paired(context: StageContext, purpose: str, model: ScoreModel) -> Iterator[tuple[Draw, Draw]]:
    """Hold a lane alone, and yield functions that run the candidate and the parent in it."""
    ours, theirs = context.candidate, context.parent

    def run_parent() -> Sample:
        with context.blaming_parent():
            return theirs.sample_in(lane, purpose, model)

    with ours.lane(alone=True) as lane:
        yield partial(ours.sample_in, lane, purpose, model), run_parent


def _fixed_pairs(context: StageContext, purpose: str, model: ScoreModel, number: int) -> list[Pair]:
    with _paired(context, purpose, model) as draws:
        return list(
            itertools.islice(
                draw_pairs(*draws, context.rng), min(number, context.config.max_repeats or number)
            )
        )


def _means(pairs: Sequence[Pair]) -> Pair:
    return Pair(*map(Sample.mean, zip(*pairs, strict=True)))


def _parents_score(context: StageContext, purpose: str, model: ScoreModel) -> float:
    """The parent's deterministic score on this machine."""
    parent = context.parent_revision
    score = parent.holdout if purpose == HOLDOUT else parent.score
    if context.calibration.multi_machine:
        score = context.machine.recall(purpose, parent)
    if score is None:
        try:
            score = context.borrow_workspace(parent).sample(purpose, model).score
        except Failure as failure:
            said = "the held-out check failed" if purpose == HOLDOUT else failure
            raise MachineLost(f"The machine could not measure {parent.id}: {said}.") from None
        context.machine.remember(purpose, parent, score)
    return score


def _normalized(parent: Revision, ours: float, theirs: float) -> float:
    """A score on the baseline's scale, from one that was measured beside the parent's."""
    level = parent.normalized_score
    assert level is not None
    return level * ours / theirs if min(ours, theirs, level) > 0 else level + ours - theirs


def _repeats(context: StageContext, purpose: str, model: ScoreModel, score: float) -> bool:
    """Whether a second run gives the same score. If it does not, the model is noisy from now on."""
    if context.config.noise != "deterministic":
        again = context.candidate.sample(purpose, model).score
        if not same(again, score):
            model.noisy, model.spread = True, statistics.spread_of([score, again])
    return not model.noisy


def _cases_worse(context: StageContext, pairs: Sequence[Pair]) -> list[str]:
    """The caveats of a win in which some of a benchmark tool's cases got clearly worse."""
    shape = context.calibration.benchmark.shape
    assert shape
    sides = [pair.candidate.tasks for pair in pairs], [pair.parent.tasks for pair in pairs]
    found = cases_worse(shape, context.objective.goal, *sides)
    return found[:3] + [f"{count(len(found) - 3, 'more case')} got worse"] * (len(found) > 3)


def _past_limit(context: StageContext, samples: Sequence[Sample]) -> StageResult | None:
    metrics, shape = Sample.mean(samples).metrics, context.calibration.benchmark.shape
    for limit in context.objective.limits:
        value, unit = metrics.get(limit.metric), shape.metric_units.get(limit.metric, "") if shape else ""
        if value is None or (allowed := limit.allows(value, unit)) is None:
            reason = f"the benchmark gave no figure for the limit {limit.text}"
            in_unit = f", in a unit that converts to {limit.unit or unit}" if limit.unit or unit else ""
            return StageResult(Outcome.NO_SCORE, reason + in_unit, fix=_LIMIT_FIX)
        if not allowed:
            reason = f"{limit.metric} is {format_number(value, unit)}, past the limit {limit.text}"
            return StageResult(Outcome.LIMIT_EXCEEDED, reason, fix=_LIMIT_FIX, samples=samples)
    return None


def _require_honest_score(context: StageContext, score: float | None) -> None:
    """A score that also shows up under a gate came from the code, not from the benchmark."""
    for name, shown in context.log.gate_scores.items():
        if shown == score and name in context.calibration.scoreless_gates:
            reason = f"the code prints the score itself: gate {name} showed {format_number(shown)} too"
            raise Failure(Outcome.TAMPERED, reason)
