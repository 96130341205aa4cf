"""Measuring wins again, and withdrawing those that fresh runs refute.

The best is compared with the baseline at the close of a search. All wins are measured again
once a benchmark that seemed deterministic has turned out to be noisy.
"""

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.pipeline import FINAL, REMEASURE, stages_of
from prefect_evo.evaluation.plan import design_of
from prefect_evo.evaluation.task_sample import is_sample
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.findings import OTHER_CASES, Finding, outcome_of_win
from prefect_evo.outcome import Outcome, Status
from prefect_evo.progress import progress
from prefect_evo.report.format import verdict_line
from prefect_evo.search.context import RunContext
from prefect_evo.search.run_budget import baseline_of, runs_left
from prefect_evo.search.verdict import store_runs, unconfirmed
from prefect_evo.search.whole_gates import confirm_best
from prefect_evo.stats.gains import Gains
from prefect_evo.steering.holding import settle
from prefect_evo.study.records import Experiment, FinalComparison, Measurement, ended
from prefect_evo.study.store import Study
from prefect_evo.text import format_number, roughly

_CLOSING_SHARE = 1 / 16
"""The share of a run's time limit that the cases which the benchmark leaves out may take."""
_CLEAR_SHARE = 1 / 3
"""A gain is clear if its interval starts no further below it than this share of it."""
_FEW_TRIES = 5
"""Among more edits of one parent than these, luck may make one look clear."""


def compare_with_baseline(context: RunContext) -> None:
    """Measure the gain that is reported, once for each best. After a withdrawal, the next follows."""
    study = context.study
    while True:
        remeasure_wins(context)
        confirm_best(context)
        best, was_noisy = study.best(), baseline_of(study).noisy
        if not best.parent:
            return
        final = study.last(FinalComparison, experiment=best.id) or _measure(context, best)
        if not final:
            return
        if unconfirmed(study) and not was_noisy:  # It was this comparison that found the noise.
            continue
        if study.get(best.id).status is Status.HELD:  # For a case that the benchmark leaves out.
            continue
        if not _is_refuted(context, best, final):
            return
        unit = study.epoch().unit
        refuted = f"fresh runs against the baseline show a gain of {roughly(final.gain, unit)}"
        if baseline_of(study).is_object:
            refuted = f"its best run was not reproduced, and scored {format_number(final.score, unit)}"
        reason = f"withdrawn: {refuted}. It had been {best.reason}"
        progress.info(verdict_line(study.update(best, **ended(Outcome.WITHDRAWN, reason))))


def gain_in_verdict(study: Study, config: StudyConfig, win: Experiment) -> FinalComparison | None:
    """A win's gain over its parent by the pairs of its own verdict, where fresh runs would add nothing.

    The gain is then so clear that stopping at its proof has hardly moved it.
    It was not picked from many, and the score depends neither on the search's seeds nor on a sample of tasks.
    """
    model, found, start = baseline_of(study), win.estimate, study.get(win.parent).score
    design = design_of(config, model)
    if model.seeded or is_sample(config, model) or design.is_unproven or not design.uses_ratios:
        return None
    if not (found and start and start > 0) or model.counts_instructions:
        return None
    gain, low, high = found["gain"], found["low"], found["high"]
    if gain is None or low is None or high is None or not 0 < gain - low <= _CLEAR_SHARE * gain:
        return None
    others = [one for one in study.all(Experiment, parent=win.parent) if one.estimate and one.id != win.id]
    if len(others) > _FEW_TRIES or any(one.status.is_win for one in others):
        return None
    if not _agrees_alone(study, win, low, high):
        return None
    score = start + study.epoch().objective.merit(gain * start)
    return FinalComparison(
        win.id, start, score, gain * start, low * start, high * start, found["pairs"], confirmed=True
    )


def _agrees_alone(study: Study, win: Experiment, low: float, high: float) -> bool:
    """Whether its runs alone, which are what users will see, allow a gain between these fractions."""
    runs = study.all(Measurement, experiment=win.id, attempt=win.attempt, purpose="confirm", error=None)
    ours, theirs = ([run.score or 0 for run in runs if run.subject == side] for side in (win.id, win.parent))
    if not (ours and theirs):
        return False
    alone = Gains.of(zip(ours, theirs, strict=False), maximize=study.epoch().objective.maximize)
    least, most = alone.bounds()
    return least <= alone.from_fraction(high) and most >= alone.from_fraction(low)


def _measure(context: RunContext, best: Experiment) -> FinalComparison | None:
    study, baseline = context.study, context.study.find("baseline")
    final = gain_in_verdict(study, context.config, best) if best.parent == baseline.id else None
    waived = ["final"] if final else []
    if context.run is None:  # Work by hand has no close but its shipping.
        waived.append("other-cases")
    left = runs_left(study, context.config, context.run, closing=True)
    request = context.request(best, baseline, FINAL).but(
        closing_seconds=_CLOSING_SHARE * context.config.search.time_limit,
        most_runs=left and max(0, left),
        waived=tuple(waived),
    )
    evaluation = Evaluation([], request.calibration)
    if stages_of(request):
        progress.info(f"Comparing {best.id} with the baseline.")
        try:
            evaluation = context.executor.evaluate(request)
        except MachineLost as lost:
            progress.warning(f"The comparison failed, and the next run will try it again. {lost.cause}")
            return None
    final = final or evaluation.final
    with study.transaction():  # A flow and a manual run may both have measured it.
        if final and not study.last(FinalComparison, experiment=best.id):
            study.add(final)
        study.add(*filter(None, [evaluation.final_test]))
    store_runs(study, evaluation)
    _store_findings(context, best, [one for one in evaluation.findings if one.check == OTHER_CASES])
    if not final:
        progress.warning(f"The comparison failed, and the next run will try it again: {evaluation.reason}")
    return final


def _store_findings(context: RunContext, best: Experiment, findings: list[Finding]) -> None:
    study = context.study
    if not findings:
        return
    with study.transaction():
        others = [one for one in study.get(best.id).findings if one.check != OTHER_CASES]
        study.update(best, findings=[*others, *findings])
        settle(study, study.epoch())
    if (now := study.get(best.id)).status is Status.HELD:
        progress.info(verdict_line(now))


def _is_refuted(context: RunContext, best: Experiment, final: FinalComparison) -> bool:
    """Whether it is not confirmed, and even the top of its interval is under half of what it had won."""
    if final.confirmed:
        return False
    if baseline_of(context.study).is_object:
        return True
    baseline, objective = context.study.find("baseline"), context.study.epoch().objective
    claimed = objective.gain(best.normalized_score or 0, baseline.normalized_score or 0)
    if final.high is None:  # Every pair was the same, or there was only one.
        return final.gain < 0 if claimed == 0 else final.gain <= 0
    return final.high < claimed / 2


def remeasure_wins(context: RunContext) -> None:
    """Compare each with its nearest winning ancestor, oldest first. One that was luck is no longer kept."""
    study = context.study
    if not unconfirmed(study):
        return
    with study.turn("remeasure"):
        for win in sorted(map(study.get, set(unconfirmed(study))), key=lambda win: win.number):
            if win.status is Status.RUNNING:  # A held win, whose turn comes after its repair.
                continue
            if not win.status.is_win or _remeasure(context, win):
                with study.transaction():
                    study.update_calibration(unconfirmed=[one for one in unconfirmed(study) if one != win.id])


def _remeasure(context: RunContext, win: Experiment) -> bool:
    """Return whether it could be measured."""
    study = context.study
    reference = [step for step in study.path_to(win)[:-1] if step.status.is_win][-1]
    progress.info(f"Measuring {win.id} again, since the benchmark is noisy.")
    try:
        evaluation = context.executor.evaluate(context.request(win, reference, REMEASURE))
    except MachineLost:
        return False
    store_runs(study, evaluation)
    if evaluation.outcome is Outcome.INFRASTRUCTURE:
        return False
    figures = evaluation.figures() | {name: getattr(win, name) for name in ("holdout", "findings", "figures")}
    outcome = outcome_of_win(win.findings) if evaluation.outcome is Outcome.BETTER else evaluation.outcome
    with study.transaction():
        if study.get(win.id).status.is_win:  # The user may have pruned it meanwhile.
            done = study.update(win, **ended(outcome, f"measured again, {evaluation.reason}"), **figures)
            study.delete(FinalComparison, experiment=win.id)
            progress.info(verdict_line(done))
    return True
