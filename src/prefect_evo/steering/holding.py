"""Held wins: what holds one, how that passes down its line, and the owner's acceptance."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from prefect_evo.errors import PevoError
from prefect_evo.findings import Finding, State, having, outcome_of_win
from prefect_evo.outcome import ACCEPTABLE, Outcome, Status
from prefect_evo.steering.pruning import follow_parent
from prefect_evo.study.records import Acceptance, Epoch, Experiment, ended
from prefect_evo.study.store import Study
from prefect_evo.text import one_line


def standing(study: Study, experiment: Experiment, own: Sequence[Finding]) -> list[Finding]:
    """A win's own findings, with what holds the wins that it builds on, less what has been accepted."""
    judged = {one.check for one in own if one.state is not State.NOT_RUN}
    findings = list(own)
    for source in study.sources_of(experiment):
        for finding in having(State.HELD, source.findings):
            is_outdated = not finding.step and finding.check in judged
            if not is_outdated and finding not in findings:
                findings.append(finding)
    return with_acceptances(study, findings)


def with_acceptances(study: Study, findings: Iterable[Finding]) -> list[Finding]:
    """The same findings, with a note for each that would hold a win and that the owner has accepted."""
    acceptances = study.all(Acceptance)
    settled = []
    for finding in findings:
        if finding.state is State.HELD and any(one.covers(finding) for one in acceptances):
            finding = _as_accepted(finding)
        settled.append(finding)
    return settled


def settle(study: Study, epoch: Epoch) -> list[str]:
    """Bring each win of an epoch in line with its sources and the acceptances. Returns those released."""
    released = []
    with study.transaction():
        for win in sorted(study.wins(epoch, held=True), key=lambda one: one.number):
            own = [one for one in win.findings if one.step in ("", win.id)]
            findings = standing(study, win, own)
            outcome = outcome_of_win(findings)
            if findings != win.findings or outcome.status is not win.status:
                study.update(win, **ended(outcome, win.reason), findings=findings)
            if win.status is Status.HELD and outcome is Outcome.BETTER:
                released.append(win.id)
    return released


def hold(study: Study, win: Experiment, prices: Sequence[Finding]) -> None:
    """Hold a kept win for what a later look has found in its whole change."""
    own = [replace(one, step=win.id) if one.step else one for one in prices]
    with study.transaction():
        others = [one for one in study.get(win.id).findings if one.check not in {one.check for one in own}]
        study.update(win, **ended(Outcome.HELD, win.reason), findings=[*others, *own])
        settle(study, study.epoch_of(win))


def accept(study: Study, name: str, reason: str = "") -> list[str]:
    """Accept all that stands against an experiment. Returns the experiments that are kept as a result."""
    with study.transaction():
        experiment = study.find(name)
        _require_acceptable(study, experiment)
        against = [one for one in experiment.findings if one.state in (State.HELD, State.FAILED)]
        for one in against:
            study.add(Acceptance(experiment.id, one.check, one.subject, one.reach, one_line(reason, 2000)))
        if experiment.status is Status.REJECTED:
            findings = [_as_accepted(one) if one in against else one for one in experiment.findings]
            fields = ended(Outcome.HELD, f"accepted by the owner, although {experiment.reason}")
            follow_parent(study, study.update(experiment, **fields, findings=findings))
        return settle(study, study.epoch_of(experiment))


def _as_accepted(finding: Finding) -> Finding:
    return replace(finding, state=State.NOTE, accepted=True)


def _require_acceptable(study: Study, experiment: Experiment) -> None:
    again = f"to try its edit again, use pevo new --from {experiment.id}."
    if experiment.status is Status.KEPT:
        raise PevoError(f"{experiment.id} is kept, so there is nothing to accept.", "pevo ship takes it.")
    if experiment.status is Status.RUNNING:
        raise PevoError(f"{experiment.id} has no verdict yet.", "wait for it: pevo status shows the run.")
    if experiment.status is not Status.HELD and experiment.outcome not in ACCEPTABLE:
        raise PevoError(
            f"{experiment.id} is {experiment.status}: {experiment.reason}. Only a held win can be accepted, "
            "or one that was rejected for its behaviour or for a cache.",
            again,
        )
    if experiment.normalized_score is None:
        raise PevoError(f"No proven gain is stored for {experiment.id}.", again)
    if experiment.epoch != study.epoch().number and experiment.status is not Status.HELD:
        raise PevoError(f"{experiment.id} is of an earlier epoch, so its score no longer compares.", again)
