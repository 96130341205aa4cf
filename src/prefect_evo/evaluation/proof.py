"""The stages that put a question to the engine: a win, no loss, and the held-out check."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from prefect_evo.change_size import changes_only_comments
from prefect_evo.errors import Failure
from prefect_evo.evaluation.as_good import (
    ask_no_loss,
    break_tie,
    no_loss_in_words,
    prefer_simpler,
    second_gain,
)
from prefect_evo.evaluation.comparison import ask, ask_exactly, ask_of, design_for
from prefect_evo.evaluation.own_code import explain_tie, require_own_scores
from prefect_evo.evaluation.pairs import fresh_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan, design_of, few_pairs
from prefect_evo.evaluation.purposes import HOLDOUT, REFERENCE
from prefect_evo.evaluation.repeating import after_second_run, repeats
from prefect_evo.evaluation.stages import parents_score, past_limit
from prefect_evo.evaluation.task_sample import is_sample, objection, task_gains
from prefect_evo.evaluation.values import Comparison, Pair, Sample, StageResult
from prefect_evo.findings import State
from prefect_evo.objective import DEFAULT_MIN_GAIN
from prefect_evo.outcome import Outcome
from prefect_evo.paths import is_test
from prefect_evo.stats.budget import Budget
from prefect_evo.stats.decide import Answer, Bar, Question, missed_bar
from prefect_evo.stats.design import Sampler
from prefect_evo.stats.gains import spread_of
from prefect_evo.text import format_number, percent

HOLDOUT_PAIRS, COSTLY_HOLDOUT_PAIRS = 6, 3


def compare(context: StageContext) -> StageResult:
    """Decide whether the candidate beats its parent. The run that it has had so far proves nothing."""
    first = context.evaluation.samples[0]
    result = None if context.baseline.noisy else _compare_exactly(context, first)
    result = result or _filter_comments(context) or _filter_on_first_run(context, first)
    result = result or _compare_in_pairs(context, first)
    if result.outcome is Outcome.BETTER:
        return _filter_across_tasks(context, result)
    for second_chance in (break_tie, prefer_simpler):
        if result.outcome in (Outcome.TIE, Outcome.INCONCLUSIVE):
            result = second_chance(context, first, result)
    return explain_tie(context, result) if result.outcome is Outcome.TIE else result


def no_loss(context: StageContext) -> StageResult:
    """Pass another version of the parent only if it is proven to score as well."""
    first, parent = context.evaluation.samples[0], context.parent_revision.id
    found = ask_no_loss(context, first)
    said = no_loss_in_words(found, context.baseline.unit)
    if found.answer is Answer.UNKNOWN:
        reason = f"not proven as good as {parent}: {said}"
        return StageResult(Outcome.INCONCLUSIVE, reason, found=found)
    if found.answer is Answer.NO:
        return StageResult(Outcome.WORSE, f"not as good as {parent}: {said}", found=found)
    if second_gain(context, first) <= -DEFAULT_MIN_GAIN:
        return StageResult(Outcome.WORSE, f"worse than {parent} on the tie-break", found=found)
    return StageResult(reason=f"as good as {parent}: {said}", found=found)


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


def _compare_exactly(context: StageContext, first: Sample) -> StageResult | None:
    """The verdict on a deterministic score. None if a second run shows that it is not."""
    model, parent, score = context.baseline, context.parent_revision, first.score
    theirs, least = parents_score(context, REFERENCE, model), model.min_gain(context.config)
    pair = Pair(first, Sample(theirs, parent.metrics, parent.tasks))
    found = ask_exactly(context.objective, model, Question.win(least), pair)
    against = pair.describe(model.unit)
    if not found.gains.center:
        return StageResult(Outcome.TIE, f"a tie with {parent.id} at {format_number(theirs, model.unit)}")
    if found.gains.center < 0:
        return StageResult(Outcome.WORSE, f"worse than {parent.id}: {against}")
    if found.answer is not Answer.YES:
        return StageResult(Outcome.TIE, f"{_too_little(context)}: {against}")
    if not repeats(context, pair):
        return None
    context.machine.remember(REFERENCE, context.request.candidate, score)
    result = StageResult(found=found, normalized_score=score)
    if context.calibration.multi_machine and theirs != parent.normalized_score:
        result = _on_parents_scale(context, found)
    return replace(result, outcome=Outcome.BETTER, reason=f"better than {parent.id}: {against}")


def _filter_comments(context: StageContext) -> StageResult | None:
    """A comment can move a timing by a percent or two, through the layout of memory. That does not last."""
    commits, parent = context.request.commits, context.parent_revision
    if not (context.baseline.is_timing and len(commits) == 2):
        return None
    if any(is_test(one.path) for one in context.repo.changes(*commits)):  # The tests may be what is timed.
        return None
    if not changes_only_comments(context.repo, *commits):
        return None
    reason = f"a tie with {parent.id}: it changes only comments and blank lines"
    return StageResult(Outcome.TIE, reason, score=parent.score, normalized_score=parent.normalized_score)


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
    model, parent, design = context.baseline, context.parent_revision, design_for(context)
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
    result = replace(_on_parents_scale(context, found), samples=samples, estimate=found.estimate)
    if found.answer is Answer.YES:
        spread = parent.spread if found.design.is_sparing else spread_of([one.score for one in samples])
        win = replace(result, outcome=Outcome.BETTER, reason=f"better than {parent.id}: {said}")
        return past_limit(context, samples) or replace(win, spread=spread)
    if found.interval[1] < -found.gains.from_fraction(least) / 2:
        return replace(result, outcome=Outcome.WORSE, reason=f"worse than {parent.id}: {said}")
    if found.answer is Answer.NO:
        return replace(result, outcome=Outcome.TIE, reason=f"{_too_little(context)}: {said}")
    reason = f"inconclusive against {parent.id}: {said}; {_missed(found)}"
    return replace(result, outcome=Outcome.INCONCLUSIVE, reason=reason)


def _missed(found: Comparison) -> str:
    """Which bar of a win it has missed."""
    question = found.question
    gain = f"a gain of over {percent(question.margin)}" if question.margin else "a gain"
    match missed_bar(found.gains, question, found.design):
        case Bar.ESTIMATE if question.least:
            return f"a win needs an estimate of at least min_gain ({percent(question.least)})"
        case Bar.MEAN:
            return "a win also needs a gain on average, and a few runs were far worse"
        case Bar.PAIRS:
            return f"a win needs at least {found.design.fewest_pairs} pairs"
        case Bar.LEVEL:
            sure = f"{1 - question.level:.0%} confidence"
            return f"a win needs proof of {gain} with {sure}, which asks for more than the 95% interval"
    return f"a win needs proof of {gain}, and the interval reaches below that"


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


def _ask_held_out(context: StageContext) -> Comparison:
    model, objective = context.calibration.holdout, context.objective
    assert model
    if not model.noisy:
        theirs = Sample(parents_score(context, HOLDOUT, model))
        ours = context.candidate.sample(HOLDOUT, model)
        context.machine.remember(HOLDOUT, context.request.candidate, ours.score)
        found = ask_exactly(objective, model, Question.loss(), Pair(ours, theirs))
        if found.answer is Answer.YES:
            model = context.calibration.holdout = after_second_run(context, HOLDOUT, model, ours.score)
        if not model.noisy:
            return found
    most = COSTLY_HOLDOUT_PAIRS if Plan.of(context.config, context.baseline) else HOLDOUT_PAIRS
    design = few_pairs(model, min(most, context.config.max_repeats or most))
    with fresh_pairs(context, HOLDOUT, model) as runner:
        return ask_of(runner.in_turn(), objective, Question.loss(), design)


def _too_little(context: StageContext) -> str:
    parent, least = context.parent_revision.id, context.baseline.min_gain(context.config)
    return f"no better than {parent} by min_gain ({percent(least)})" if least else f"a tie with {parent}"


def _on_parents_scale(context: StageContext, found: Comparison) -> StageResult:
    """The score to show and the score to rank by, each on the side of the parent's that the pairs show.

    A time drifts, so it is the parent's stored one plus the gain. A score such as an accuracy does not
    drift, and has bounds, so it is as measured wherever that agrees with the pairs.
    """
    parent, model, objective = context.parent_revision, context.baseline, context.objective
    assert parent.score is not None and parent.normalized_score is not None
    gains, scores = found.gains, [pair.candidate.score for pair in found.alone]
    shown = gains.applied_to(parent.score, gains.center)
    rank = gains.applied_to(parent.normalized_score, gains.center)
    if model.noisy and found.design.uses_ratios:
        return StageResult(score=shown, normalized_score=rank, found=found)

    def agrees(score: float, start: float) -> bool:
        return objective.gain(score, start) * gains.center > 0

    def at_most_its_best_run(score: float, start: float) -> float:
        best = max(scores, key=objective.merit)
        return min(score, best, key=objective.merit) if agrees(best, start) else score

    mean = fmean(scores)
    if agrees(mean, parent.score):
        shown = mean
    elif model.noisy:
        shown = at_most_its_best_run(shown, parent.score)
    # Pairs take a seed's luck out of the rank, which a mean of its own runs would keep.
    if model.noisy and not model.seeded and agrees(mean, parent.normalized_score):
        rank = mean
    elif model.noisy:
        rank = at_most_its_best_run(rank, parent.normalized_score)
    return StageResult(score=shown, normalized_score=rank, found=found)
