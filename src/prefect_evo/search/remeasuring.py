"""Measuring earlier wins again, once a benchmark that seemed deterministic has turned out to be noisy."""

from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.pipeline import REMEASURE
from prefect_evo.findings import outcome_of_win
from prefect_evo.outcome import Outcome
from prefect_evo.process.locks import first_free
from prefect_evo.progress import progress
from prefect_evo.report.format import verdict_line
from prefect_evo.search.context import RunContext
from prefect_evo.search.verdict import set_unconfirmed, store_runs, unconfirmed
from prefect_evo.study.records import Experiment, FinalComparison, ended


def remeasure_wins(context: RunContext) -> None:
    """Compare each with its nearest winning ancestor, oldest first. One that was luck is no longer kept."""
    study = context.study
    if not unconfirmed(study):
        return
    with first_free([study.folder / "slots" / "remeasure"]):
        for win in sorted(map(study.get, unconfirmed(study)), key=lambda win: win.number):
            if not win.status.is_win or _remeasure(context, win):
                with study.transaction():
                    set_unconfirmed(study, [name for name in unconfirmed(study) if name != win.id])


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
    figures = evaluation.figures() | {
        "holdout": win.holdout,
        "findings": win.findings,
        "figures": win.figures,
    }
    outcome = outcome_of_win(win.findings) if evaluation.outcome is Outcome.BETTER else evaluation.outcome
    with study.transaction():
        if study.get(win.id).status.is_win:  # The user may have pruned it meanwhile.
            done = study.update(win, **ended(outcome, f"measured again, {evaluation.reason}"), **figures)
            study.delete(FinalComparison, experiment=win.id)
            progress.info(verdict_line(done))
    return True
