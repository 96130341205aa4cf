"""Gates of many minutes: running them on the best, and withdrawing the step that breaks one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from prefect_evo.errors import MachineLost
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.pipeline import WHOLE_GATES
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.findings import WHOLE_GATE, Finding, State, awaits_whole_gate
from prefect_evo.outcome import Outcome
from prefect_evo.progress import progress
from prefect_evo.report.format import verdict_line
from prefect_evo.search.context import RunContext
from prefect_evo.search.verdict import store_runs
from prefect_evo.steering.holding import hold, settle
from prefect_evo.study.records import Experiment, ended

_SEARCHING_SHARE = 3
"""After a check, the search gets this many times as long as that took, with the tracing of a failure."""


class Pace:
    """When to run them during a search, so that it does not build all night on a step that fails."""

    def __init__(self) -> None:
        self._ended = time.monotonic()
        self._took = 0.0

    def is_due(self, context: RunContext, seconds_left: float) -> bool:
        """Near the search's end, a failure could not be traced in time, and the close does it."""
        suites = Calibration.of(context.study.epoch()).suites.values()
        seconds = sum(suite.seconds for suite in suites if suite.waits_for_the_best(context.config))
        if not seconds or seconds_left < _SEARCHING_SHARE * seconds:
            return False
        if time.monotonic() - self._ended < _SEARCHING_SHARE * max(seconds, self._took):
            return False
        return awaits_whole_gate(context.study.best().findings)

    @contextmanager
    def checking(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._ended = time.monotonic()
        self._took = self._ended - began


def confirm_best(context: RunContext) -> None:
    """Run them on the best, and on the next after a withdrawal."""
    study = context.study
    with study.turn("whole-gates"):
        while awaits_whole_gate((best := study.best()).findings):
            try:
                if failed := _failure_of(context, best):
                    _trace(context, best, failed)
            except MachineLost as lost:
                progress.warning(f"The whole gates could not run on {best.id}. {lost.cause}")
                return


def _trace(context: RunContext, best: Experiment, failed: Evaluation) -> None:
    """A step is withdrawn only on two failures. One alone may be chance, or a test that it made flaky."""
    culprit, failed = _first_to_fail(context, best, failed)
    if culprit.id != best.id or _failure_of(context, best):
        _withdraw(context, culprit, failed)
        return
    said = f"it passed the whole gates in only one of two runs: {failed.reason}"
    hold(
        context.study,
        best,
        [Finding("reliability", State.HELD, said, subject=best.id, step=best.id)],
        best.id,
    )
    progress.info(verdict_line(context.study.get(best.id)))


def _failure_of(context: RunContext, step: Experiment) -> Evaluation | None:
    """None if it passes, which is then stored."""
    study = context.study
    progress.info(f"Running the whole gates on {step.id}.")
    evaluation = context.executor.evaluate(context.request(step, stages=WHOLE_GATES))
    store_runs(study, evaluation)
    if evaluation.outcome in (Outcome.INFRASTRUCTURE, Outcome.SETUP_FAILED):
        raise MachineLost(f"{evaluation.reason}.")
    if not evaluation.verdict.passed:
        return evaluation
    with study.transaction():
        study.update(step, findings=[*_other_findings(study.get(step.id)), *evaluation.findings])
    return None


def _first_to_fail(
    context: RunContext, best: Experiment, failed: Evaluation
) -> tuple[Experiment, Evaluation]:
    """Halve the steps that came after the last one to pass."""
    path = context.study.path_to(best)
    passing = max(at for at, step in enumerate(path) if not awaits_whole_gate(step.findings))
    failing = len(path) - 1
    while failing - passing > 1:
        middle = (passing + failing) // 2
        if found := _failure_of(context, path[middle]):
            failing, failed = middle, found
        else:
            passing = middle
    return path[failing], failed


def _withdraw(context: RunContext, step: Experiment, failed: Evaluation) -> None:
    """The wins that hold its change go with it."""
    study = context.study
    finding = Finding(WHOLE_GATE, State.FAILED, failed.reason, step=step.id)
    with study.transaction():
        holding = study.wins_containing(step)
        findings = [*_other_findings(study.get(step.id)), replace(finding, subject=step.id)]
        outcome = ended(Outcome.WITHDRAWN, f"withdrawn: {failed.reason}")
        study.update(step, **outcome, findings=findings, detail=failed.verdict.detail)
        settle(study, study.epoch())
    for name in dict.fromkeys([step.id, *(win.id for win in holding)]):
        progress.info(verdict_line(study.get(name)))


def _other_findings(step: Experiment) -> list[Finding]:
    return [one for one in step.findings if one.check != WHOLE_GATE]
