"""Whether a candidate is proven to score as well as its parent, and what may then make it a win."""

from dataclasses import replace

from prefect_evo.evaluation.comparison import ask, ask_exactly, ask_of, design_for
from prefect_evo.evaluation.own_code import require_own_scores
from prefect_evo.evaluation.pairs import fresh_pairs
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.plan import Plan, loss_margin, ranked_pairs
from prefect_evo.evaluation.purposes import REFERENCE
from prefect_evo.evaluation.repeating import repeats
from prefect_evo.evaluation.stages import parents_score, past_limit
from prefect_evo.evaluation.values import Comparison, Pair, Sample, StageResult
from prefect_evo.findings import State
from prefect_evo.objective import DEFAULT_MIN_GAIN
from prefect_evo.outcome import Outcome
from prefect_evo.stats.budget import ASSURED_PAIRS, Budget
from prefect_evo.stats.decide import Answer, Question
from prefect_evo.stats.design import Sampler
from prefect_evo.text import count, format_number, percent


def ask_no_loss(context: StageContext, first: Sample) -> Comparison:
    """A score that repeats may be no worse at all. A noisy one is proven to be within a small margin."""
    model, parent = context.baseline, context.parent_revision
    margin = loss_margin(context.config, model, parent.normalized_score or 1, context.request.whole_gain)
    question = Question.no_loss(margin)
    if not model.noisy:
        pair = Pair(first, Sample(parents_score(context, REFERENCE, model), parent.metrics, parent.tasks))
        found = ask_exactly(context.objective, model, question, pair)
        if found.gains.center < 0:
            return replace(found, answer=Answer.NO)
        if repeats(context, pair):
            return replace(found, answer=Answer.YES)
        return ask_no_loss(context, first)  # The benchmark counts as noisy now.
    budget = Budget.of(context.config.measure_time)
    found = ask(context, "confirm", model, question, design_for(context), budget)
    require_own_scores(context, found.alone)
    return found


def no_loss_in_words(found: Comparison, unit: str) -> str:
    if found.design.sampler is Sampler.EXACT:
        return found.pairs[0].describe(unit)
    return f"{found.describe(unit)}, where a loss of {percent(-found.question.margin)} is allowed"


def prefer_simpler(context: StageContext, first: Sample, lost: StageResult) -> StageResult:
    """A win if its whole change is clearly smaller than the parent's, and as good. Otherwise it stays lost.

    It ranks with the parent's score, where the smaller change comes first.
    """
    parent, model = context.parent_revision, context.baseline
    ours, theirs = context.request.candidate.size, parent.size
    if not (ours and theirs and ours.is_clearly_under(theirs)):
        return lost
    if context.request.whole_gain <= 0 or second_gain(context, first) < 0:
        return lost
    if model.noisy and Plan.of(context.config, model):  # A few costly runs cannot prove so small a margin.
        return lost
    found = ask_no_loss(context, first)
    lines = f"{count(ours.lines, 'changed line')} in place of {theirs.lines}"
    said = no_loss_in_words(found, model.unit)
    if found.answer is not Answer.YES:
        return replace(lost, reason=f"{lost.reason}. It has {lines}, but is not proven as good: {said}")
    reason = f"as good as {parent.id} and simpler, with {lines}: {said}"
    win = StageResult(Outcome.BETTER, reason, normalized_score=parent.normalized_score, found=found)
    if not context.baseline.noisy:
        return win
    samples = [pair.candidate for pair in found.alone]
    win = replace(win, samples=samples, score=parent.score, spread=parent.spread, estimate=found.estimate)
    return past_limit(context, samples) or win


def break_tie(context: StageContext, first: Sample, lost: StageResult) -> StageResult:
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


def second_gain(context: StageContext, sample: Sample) -> float:
    """The gain in the tie-break's metric over the parent's stored figure, as a fraction of that."""
    if not (second := context.objective.tie_break):
        return 0
    ours, theirs = (one.get(str(second.metric)) for one in (sample.metrics, context.parent_revision.metrics))
    return 0 if ours is None or theirs is None else second.gain(ours, theirs) / (abs(theirs) or 1)
