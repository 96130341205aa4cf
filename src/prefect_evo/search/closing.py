"""Closing a search: the best is compared with the baseline, and withdrawn if that refutes it."""

from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.pipeline import FINAL
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.report.format import verdict_line
from prefect_evo.search.context import RunContext
from prefect_evo.search.remeasuring import remeasure_wins
from prefect_evo.search.run_budget import baseline_of, runs_left
from prefect_evo.search.verdict import store_runs, unconfirmed
from prefect_evo.study.records import Experiment, FinalComparison, ended
from prefect_evo.text import format_number


def compare_with_baseline(context: RunContext) -> None:
    """Measure the gain that is reported, once for each best. After a withdrawal, the next follows."""
    study = context.study
    while True:
        remeasure_wins(context)
        best, was_noisy = study.best(), baseline_of(study).noisy
        if not best.parent:
            return
        final = study.last(FinalComparison, experiment=best.id) or _measure(context, best)
        if not final:
            return
        if unconfirmed(study) and not was_noisy:  # It was this comparison that found the noise.
            continue
        if not _is_refuted(context, best, final):
            return
        gain = format_number(float(f"{final.gain:.3g}"), study.epoch().unit)
        reason = (
            f"withdrawn: fresh runs against the baseline show a gain of {gain}. It had been {best.reason}"
        )
        progress.info(verdict_line(study.update(best, **ended(Outcome.WITHDRAWN, reason))))


def _measure(context: RunContext, best: Experiment) -> FinalComparison | None:
    study = context.study
    progress.info(f"Comparing {best.id} with the baseline.")
    left = runs_left(study, context.config, context.run, closing=True)
    request = context.request(best, study.find("baseline"), FINAL)
    try:
        evaluation = context.executor.evaluate(request.but(most_runs=left and max(0, left)))
    except MachineLost as lost:
        progress.warning(f"The comparison failed, and the next run will try it again. {lost.cause}")
        return None
    with study.transaction():  # A flow and a manual run may both have measured it.
        if evaluation.final and not study.last(FinalComparison, experiment=best.id):
            study.add(evaluation.final)
        study.add(*filter(None, [evaluation.final_test]))
    store_runs(study, evaluation)
    if not evaluation.final:
        progress.warning(f"The comparison failed, and the next run will try it again: {evaluation.reason}")
    return evaluation.final


def _is_refuted(context: RunContext, best: Experiment, final: FinalComparison) -> bool:
    """Whether it is not confirmed, and even the top of its interval is under half of what it had won."""
    if final.confirmed:
        return False
    baseline, objective = context.study.find("baseline"), context.study.epoch().objective
    claimed = objective.gain(best.normalized_score or 0, baseline.normalized_score or 0)
    if final.high is None:  # Every pair was the same, or there was only one.
        return final.gain < 0 if claimed == 0 else final.gain <= 0
    return final.high < claimed / 2
