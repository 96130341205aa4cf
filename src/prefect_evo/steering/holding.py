"""Held wins: what holds one, how that passes down its line, and the owner's acceptance."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from prefect_evo.errors import PevoError
from prefect_evo.findings import BEHAVIOUR, WHOLE_GATE, Finding, State, having, outcome_of_win
from prefect_evo.outcome import ACCEPTABLE, Outcome, Status
from prefect_evo.study.records import Acceptance, Epoch, Experiment, ended
from prefect_evo.study.store import Study
from prefect_evo.text import one_line

_AGAINST = (State.HELD, State.FAILED)
_OUTCOMES = {
    "probe": Outcome.BEHAVIOUR_CHANGED,
    BEHAVIOUR: Outcome.BEHAVIOUR_CHANGED,
    WHOLE_GATE: Outcome.WITHDRAWN,
}


def settle_win(study: Study, win: Experiment) -> Experiment:
    """Give a proven gain the status that follows from its findings, its sources and the acceptances.

    A source may have been held, refuted or pruned since the work on it began.
    """
    findings = [one for one in win.findings if one.step in ("", win.id)]
    judged = {one.check for one in findings if one.state is not State.NOT_RUN}
    for source in study.sources_of(win):
        for finding in source.findings:
            is_outdated = not finding.step and finding.check in judged
            if finding.state in _AGAINST and not is_outdated and finding not in findings:
                findings.append(finding)
    findings = with_acceptances(study, findings)
    outcome, reason = outcome_of_win(findings), win.reason
    for failed in having(State.FAILED, findings):
        if outcome not in (Outcome.VETOED, Outcome.WITHDRAWN):
            outcome = _OUTCOMES.get(failed.check, Outcome.VETOED)
            reason = failed.text if failed.step == win.id else f"it builds on {failed.step}, and {failed}"
    if findings != win.findings or outcome.status is not win.status:
        win = study.update(win, **ended(outcome, reason), findings=findings)
    above = study.pruning_above(win)
    return study.take_out(win, above.root) if above and win.status.is_win else win


def with_acceptances(study: Study, findings: Iterable[Finding]) -> list[Finding]:
    """The same findings, with a note for each that is against a win and that the owner has accepted."""
    acceptances = study.all(Acceptance)
    settled = []
    for finding in findings:
        if finding.state in _AGAINST and any(one.covers(finding) for one in acceptances):
            finding = replace(finding, state=State.NOTE, accepted=True)
        settled.append(finding)
    return settled


def settle(study: Study, epoch: Epoch) -> list[str]:
    """Bring each win of an epoch in line with its sources and the acceptances. Returns those released."""
    released = []
    with study.transaction():
        for win in sorted(study.wins(epoch, held=True), key=lambda one: one.number):
            if settle_win(study, win).status is Status.KEPT and win.status is Status.HELD:
                released.append(win.id)
    return released


def hold(study: Study, win: Experiment, prices: Sequence[Finding], look: str) -> None:
    """Hold a kept win for what a later look has found in its whole change.

    `look` is the name under which it was measured. Other wins get the same, so no acceptance may hold it.
    """
    own = [replace(one, subject=win.id) if one.subject == look else one for one in prices]
    own = [replace(one, step=win.id) if one.step else one for one in own]
    with study.transaction():
        others = [one for one in study.get(win.id).findings if one.check not in {one.check for one in own}]
        study.update(win, **ended(Outcome.HELD, win.reason), findings=[*others, *own])
        settle(study, study.epoch_of(win))


def accept(study: Study, name: str, reason: str = "") -> list[str]:
    """Accept all that stands against an experiment. Returns the experiments that are kept as a result."""
    with study.transaction():
        experiment = study.find(name)
        _require_acceptable(study, experiment)
        for one in (one for one in experiment.findings if one.state in _AGAINST):
            study.add(Acceptance(experiment.id, one.check, one.subject, one.reach, one_line(reason, 2000)))
        if experiment.status is Status.REJECTED:
            although = f"accepted by the owner, although {experiment.reason}"
            study.update(experiment, **ended(Outcome.HELD, although))
            study.update_calibration(scope=None)  # It was no win when the scope was last checked.
        released = settle(study, study.epoch_of(experiment))
        if (now := study.get(experiment.id)).status is Status.REJECTED:
            fix = f"to try its own edit again, use pevo new --from {now.id}."
            raise PevoError(f"{now.id} cannot be accepted: {now.reason}.", fix)
    return released


def _require_acceptable(study: Study, experiment: Experiment) -> None:
    again = f"to try its edit again, use pevo new --from {experiment.id}."
    if experiment.status is Status.KEPT:
        raise PevoError(f"{experiment.id} is kept, so there is nothing to accept.", "pevo ship takes it.")
    if experiment.status is Status.RUNNING:
        raise PevoError(f"{experiment.id} has no verdict yet.", "wait for it: pevo status shows the run.")
    if experiment.status is not Status.HELD and experiment.outcome not in ACCEPTABLE:
        raise PevoError(
            f"{experiment.id} is {experiment.status}: {experiment.reason}. Only a held win can be accepted, "
            "or one that was rejected for its behaviour or for a gain that fresh inputs lack.",
            again,
        )
    if experiment.normalized_score is None:
        raise PevoError(f"No proven gain is stored for {experiment.id}.", again)
    if experiment.epoch != study.epoch().number and experiment.status is not Status.HELD:
        raise PevoError(f"{experiment.id} is of an earlier epoch, so its score no longer compares.", again)
