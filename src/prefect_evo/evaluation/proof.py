"""The stages that put a question to the engine: a win, no loss, and the held-out check."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.comparison import ask, ask_exactly, ask_of, fixed_pairs
from prefect_evo.evaluation.own_code import explain_tie, require_own_scores
from prefect_evo.evaluation.pairs import fresh_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan, design_of, few_pairs, ranked_pairs
from prefect_evo.evaluation.purposes import HOLDOUT, REFERENCE
from prefect_evo.evaluation.stages import parents_score, past_limit
from prefect_evo.evaluation.task_sample import is_sample, objection, task_gains
from prefect_evo.evaluation.values import Comparison, Pair, Sample, StageResult
from prefect_evo.findings import State
from prefect_evo.objective import DEFAULT_MIN_GAIN
from prefect_evo.outcome import Outcome
from prefect_evo.stats.budget import ASSURED_PAIRS, Budget
from prefect_evo.stats.decide import Answer, Question
from prefect_evo.stats.design import Design, Sampler
from prefect_evo.stats.gains import spread_of
from prefect_evo.text import digits_for, format_number, percent

HOLDOUT_PAIRS, COSTLY_HOLDOUT_PAIRS = 6, 3
_TIMER_PAIRS = 2


def compare(context: StageContext) -> StageResult:
    """Decide whether the candidate beats its parent. The run that it has had so far proves nothing."""
    first = context.evaluation.samples[0]
    result = None if context.baseline.noisy else _compare_exactly(context, first)
    result = result or _filter_on_first_run(context, first) or _compare_in_pairs(context, first)
    if result.outcome is Outcome.BETTER:
        return _filter_across_tasks(context, result)
    if result.outcome in (Outcome.TIE, Outcome.INCONCLUSIVE):
        result = _break_tie(context, first, result)
    return explain_tie(context, result) if result.outcome is Outcome.TIE else result


def no_loss(context: StageContext) -> StageResult:
    """Pass a candidate that lacks a part of its parent, if it surely loses under a quarter of the gain."""
    model, first, parent = context.baseline, context.evaluation.samples[0], context.parent_revision
    if model.noisy:
        question = Question.no_loss(context.request.whole_gain / 4 / abs(parent.normalized_score or 1))
        as_good = ask(context, "trim", model, question, _design(context), Budget(0)).answer is Answer.YES
    else:
        pair = Pair(first, Sample(parents_score(context, REFERENCE, model)))
        as_good = ask_exactly(context.objective, model, Question.loss(), pair).answer is Answer.NO
    if as_good and second_gain(context, first) > -DEFAULT_MIN_GAIN:
        return StageResult()
    return StageResult(Outcome.WORSE, "it does not do as well")


def holdout(context: StageContext) -> StageResult:
    """Reject a win that is worse on the held-out check. No figure or output of it is in the reason."""
    parent = context.parent_revision
    try:
        found = _ask_held_out(context)
    except Failure as failure:
        if failure.outcome is Outcome.INFRASTRUCTURE:
            reason = f"the held-out check failed on {parent.id}, run for comparison"
            return StageResult(failure.outcome, reason)
        outcome = Outcome.TIMEOUT if failure.outcome is Outcome.TIMEOUT else Outcome.HOLDOUT_FAILED
        return StageResult(outcome, "the held-out check failed on it")
    score = fmean(pair.candidate.score for pair in found.pairs)
    if found.answer is Answer.YES:
        reason = f"worse than {parent.id} on the held-out check"
        return StageResult(Outcome.HOLDOUT_FAILED, reason, holdout=score)
    passed = context.finding("holdout", State.PASSED, "the held-out check shows no loss")
    return StageResult(holdout=score, findings=[passed])


def second_gain(context: StageContext, sample: Sample) -> float:
    """The gain in the tie-break's metric over the parent's stored figure, as a fraction of that."""
    if not (second := context.objective.tie_break):
        return 0
    ours, theirs = (one.get(str(second.metric)) for one in (sample.metrics, context.parent_revision.metrics))
    return 0 if ours is None or theirs is None else second.gain(ours, theirs) / (abs(theirs) or 1)


def _design(context: StageContext) -> Design:
    """The study's design. A parent whose runs vary more than the baseline's has the say on the spread."""
    design = design_of(context.config, context.baseline)
    if design.spread:
        return replace(design, spread=max(design.spread, context.parent_revision.spread))
    return design


def _compare_exactly(context: StageContext, first: Sample) -> StageResult | None:
    """The verdict on a deterministic score. None if a second run shows that it is not."""
    model, parent, score = context.baseline, context.parent_revision, first.score
    theirs, least = parents_score(context, REFERENCE, model), model.min_gain(context.config)
    pair = Pair(first, Sample(theirs, parent.metrics, parent.tasks))
    found = ask_exactly(context.objective, model, Question.win(least), pair)
    digits = digits_for([(theirs, score)])
    against = " against ".join(format_number(one, model.unit, digits) for one in (score, theirs))
    if not found.gains.center:
        return StageResult(Outcome.TIE, f"a tie with {parent.id} at {format_number(theirs, model.unit)}")
    if found.gains.center < 0:
        return StageResult(Outcome.WORSE, f"worse than {parent.id}: {against}")
    if found.answer is not Answer.YES:
        return StageResult(Outcome.TIE, f"{_too_little(context)}: {against}")
    context.calibration.benchmark = _after_second_run(context, "confirm", model, score)
    if context.baseline.noisy or (model.is_timing and not _repeats_in_pairs(context, pair)):
        return None
    context.machine.remember(REFERENCE, context.request.candidate, score)
    result = StageResult(found=found, normalized_score=score)
    if context.calibration.multi_machine and theirs != parent.normalized_score:
        result = _on_parents_scale(context, found, score)
    return replace(result, outcome=Outcome.BETTER, reason=f"better than {parent.id}: {against}")


def _after_second_run(context: StageContext, purpose: str, model: Baseline, score: float) -> Baseline:
    """The same model if another run gives the same score, and else a noisy one."""
    if context.config.noise == "deterministic":
        return model
    again = context.candidate.sample(purpose, model).score
    return model if model.same(again, score) else model.found_noisy([score, again])


def _repeats_in_pairs(context: StageContext, usual: Pair) -> bool:
    """A coarse timer passes for exact until the machine changes. If it has, it counts as noisy."""
    model = context.baseline
    if context.config.noise == "deterministic":
        return True
    pairs = [usual, *fixed_pairs(context, "confirm", model, _TIMER_PAIRS)]
    require_own_scores(context, pairs[1:])
    for side in zip(*pairs, strict=True):
        if not all(model.same(one.score, side[0].score) for one in side):
            context.calibration.benchmark = model.found_noisy([one.score for one in side])
    return not context.baseline.noisy


def _filter_on_first_run(context: StageContext, first: Sample) -> StageResult | None:
    """Where runs are costly and the score does not drift, an edit that starts behind gets no pairs."""
    model, parent = context.baseline, context.parent_revision
    if not (Plan.of(context.config, model) and model.measures_quality) or model.seeded:
        return None
    assert parent.score is not None
    loss = context.objective.gain(parent.score, first.score)
    if loss <= 0:
        return None
    against = " against ".join(format_number(one, model.unit) for one in (first.score, parent.score))
    if loss > 4 * model.spread:
        return StageResult(Outcome.WORSE, f"worse than {parent.id} on its first run: {against}")
    return StageResult(Outcome.INCONCLUSIVE, f"no better than {parent.id} on its first run: {against}")


def _compare_in_pairs(context: StageContext, first: Sample) -> StageResult:
    model, parent, design = context.baseline, context.parent_revision, _design(context)
    least = model.min_gain(context.config)
    found = None
    if design.sampler is Sampler.STORED:
        found = ask_of(_stored_pairs(context, first), context.objective, Question.win(least), design)
        if found.answer is Answer.YES and _is_outdated(context, found):
            found, design = None, design_of(context.config, model.but(seeded=False))
    if not found:
        budget = Budget.of(context.config.measure_time, context.request.edit_seconds)
        found = ask(context, "confirm", model, Question.win(least), design, budget)
        require_own_scores(context, found.alone)
    samples, said = [pair.candidate for pair in found.alone], found.describe(model.unit)
    measured = None if found.together else fmean(one.score for one in samples)
    result = replace(_on_parents_scale(context, found, measured), samples=samples, estimate=found.estimate)
    if found.answer is Answer.YES:
        spread = parent.spread if found.design.is_sparing else spread_of([one.score for one in samples])
        win = replace(result, outcome=Outcome.BETTER, reason=f"better than {parent.id}: {said}")
        return past_limit(context, samples) or replace(win, spread=spread)
    if found.interval[1] < -found.gains.from_fraction(least) / 2:
        return replace(result, outcome=Outcome.WORSE, reason=f"worse than {parent.id}: {said}")
    if found.answer is Answer.NO:
        return replace(result, outcome=Outcome.TIE, reason=f"{_too_little(context)}: {said}")
    return replace(result, outcome=Outcome.INCONCLUSIVE, reason=f"inconclusive against {parent.id}: {said}")


def _stored_pairs(context: StageContext, first: Sample) -> Iterator[Pair]:
    """A pair for each of the study's seeds. The parent runs only where no run of it is stored."""
    stored = {run.seed: run for run in context.parent_revision.runs}
    model = context.baseline
    for seed in context.calibration.seeds:
        ours = first if seed == first.seed else context.candidate.sample("confirm", model, seed=seed)
        yield Pair(ours, stored.get(seed) or _parents_run(context, seed))


def _is_outdated(context: StageContext, found: Comparison) -> bool:
    """Whether a seed no longer gives the parent the score that is stored for it."""
    stored = found.pairs[0].parent
    allowed = max(context.baseline.spread, found.gains.center) / 5
    return abs(_parents_run(context, stored.seed).score - stored.score) > allowed


def _parents_run(context: StageContext, seed: int | None) -> Sample:
    parent = context.parent
    with context.blaming_parent():
        return parent.sample("confirm", context.baseline, seed=seed)


def _filter_across_tasks(context: StageContext, win: StageResult) -> StageResult:
    """Where the tasks are a sample, a win that makes some worse must pass a test across them."""
    assert isinstance(win.found, Comparison)
    if not is_sample(context.config, context.baseline):
        return win
    ours, theirs = Pair.mean(win.found.pairs)
    if why := objection(task_gains(context.objective.goal, context.baseline, ours.tasks, theirs.tasks)):
        reason = f"inconclusive against {context.parent_revision.id}: {why}"
        return replace(win, outcome=Outcome.INCONCLUSIVE, reason=reason)
    return win


def _break_tie(context: StageContext, first: Sample, lost: StageResult) -> StageResult:
    """A win if the score holds and the second metric gains 1%, on fresh runs. Otherwise it stays lost."""
    model, parent, second = context.baseline, context.parent_revision, context.objective.tie_break
    if not second or second_gain(context, first) < DEFAULT_MIN_GAIN:
        return lost
    name, margin = str(second.metric), model.min_gain(context.config) or DEFAULT_MIN_GAIN
    pairs = [Pair(first, Sample(parent.score or 0, parent.metrics))]
    if context.config.noise != "deterministic":  # A metric may be noisy although the score repeats.
        design = ranked_pairs(context.config, model, 2 * ASSURED_PAIRS)
        with fresh_pairs(context, "confirm", model) as runner:
            by_metric = (Pair(*(Sample(side.metrics[name]) for side in pair)) for pair in runner.in_turn())
            found = ask_of(by_metric, second, Question.win(DEFAULT_MIN_GAIN), design)
            if found.answer is Answer.YES:
                found = ask_of(runner.in_turn(), context.objective, Question.no_loss(margin), design)
        if found.answer is not Answer.YES:
            return lost
        pairs = runner.alone
    unit = model.metric_unit(name)
    figures = " against ".join(format_number(side.metrics[name], unit) for side in Pair.mean(pairs))
    reason, samples = f"as good as {parent.id}, with {name} at {figures}", [pair.candidate for pair in pairs]
    win = StageResult(Outcome.BETTER, reason, samples=samples, estimate=lost.estimate)
    win = replace(win, normalized_score=parent.normalized_score, spread=parent.spread)
    if not model.noisy:
        return win
    said = f"it won on {name}, and its score may be up to {percent(margin)} worse"
    return replace(win, score=parent.score, findings=[context.finding("proof", State.NOTE, said)])


def _ask_held_out(context: StageContext) -> Comparison:
    model, objective = context.calibration.holdout, context.objective
    assert model
    if not model.noisy:
        theirs = Sample(parents_score(context, HOLDOUT, model))
        ours = context.candidate.sample(HOLDOUT, model)
        context.machine.remember(HOLDOUT, context.request.candidate, ours.score)
        found = ask_exactly(objective, model, Question.loss(), Pair(ours, theirs))
        if found.answer is Answer.YES:
            model = context.calibration.holdout = _after_second_run(context, HOLDOUT, model, ours.score)
        if not model.noisy:
            return found
    most = COSTLY_HOLDOUT_PAIRS if Plan.of(context.config, context.baseline) else HOLDOUT_PAIRS
    design = few_pairs(model, min(most, context.config.max_repeats or most))
    with fresh_pairs(context, HOLDOUT, model) as runner:
        return ask_of(runner.in_turn(), objective, Question.loss(), design)


def _too_little(context: StageContext) -> str:
    parent, least = context.parent_revision.id, context.baseline.min_gain(context.config)
    return f"no better than {parent} by min_gain ({percent(least)})" if least else f"a tie with {parent}"


def _on_parents_scale(context: StageContext, found: Comparison, measured: float | None) -> StageResult:
    """Show the candidate's scores as the parent's stored ones plus its gain, so that drift does not show.

    A score such as an accuracy does not drift, and has bounds. It is shown as measured, if that agrees.
    """
    parent, model, gains = context.parent_revision, context.baseline, found.gains
    assert parent.score is not None and parent.normalized_score is not None
    may_drift = model.noisy and (model.is_timing or not context.objective.maximize)
    agrees = measured is not None and context.objective.gain(measured, parent.score) * gains.center > 0
    shown = measured if agrees and not may_drift else gains.applied_to(parent.score, gains.center)
    normalized = gains.applied_to(parent.normalized_score, gains.center)
    return StageResult(score=shown, normalized_score=normalized, found=found)
