"""From the files in a workspace by hand to a verdict, for `pevo run` and the evaluate flow."""

from collections.abc import Callable
from functools import partial

from prefect_evo.core.control.orders import abortable
from prefect_evo.core.errors import Aborted, Failure, PevoError
from prefect_evo.core.hand.opening import run_by_hand
from prefect_evo.core.hand.workspaces import AGENT, HandWorkspace
from prefect_evo.core.machines.base import Opener
from prefect_evo.core.measure.draft import Draft
from prefect_evo.core.measure.trial import take_trial
from prefect_evo.core.models.adviser import verifier_for
from prefect_evo.core.search.epochs import record_headline
from prefect_evo.core.search.proposal import admit, commit_edit
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.search.verdict import give_verdict
from prefect_evo.core.store.records import Experiment, Handwork, Status, now
from prefect_evo.core.text import one_line
from prefect_evo.hooks import mail

Assess = Callable[[LiveRun, Experiment], Experiment]
"""Takes a committed experiment to its verdict."""


def assess_here(opener: Opener, run: LiveRun, experiment: Experiment) -> Experiment:
    """The loop's steps, without a flow."""
    verifier = verifier_for(run.config)
    experiment = admit(run, experiment)
    if experiment.status is not Status.RUNNING:
        return experiment
    with opener(run.study.repo, run.config) as run.machines:
        job = run.job(experiment, run.study.get(experiment.parent))
        experiment = give_verdict(
            run, experiment, run.machines.run(job.errand, partial(take_trial, job)), verifier
        )
        if experiment.status is Status.KEPT:
            record_headline(run)
    return experiment


def judge_workspace(hand: HandWorkspace, assess: Assess, hypothesis: str = "") -> Experiment | None:
    """The verdict on the workspace's edits, or None if it has none that lack one."""
    study = hand.study
    with hand.held():
        run = run_by_hand(study)
        workspace, last = hand.open(run.plan.site), hand.latest()
        unjudged = last.status in (Status.RUNNING, Status.INTERRUPTED) and last.commit
        if not (unjudged or hand.has_edits()):
            return None
        hand.drop_mail(mail.VERDICT)
        experiment = _next_experiment(hand, hypothesis)
        try:
            experiment = commit_edit(study, experiment, workspace)
        except Failure as failure:
            return run.fail(experiment, failure)
        _require_same_epoch(run, experiment)
        try:
            with abortable(study, experiment):
                experiment = assess(run, experiment)
        except Aborted:
            experiment = run.abort(experiment)
        workspace.settle(str(experiment.tree))
        Draft.of(run.job(experiment, study.get(_parent_after(experiment)))).save(workspace)
        return experiment


def discard(hand: HandWorkspace, why: str) -> Experiment:
    """Give up the workspace's edits unmeasured. They stay as a commit, and the reason goes into briefs."""
    study = hand.study
    if hand.is_busy():
        raise PevoError(f"{hand.latest().id} is being measured.", "stop that with pevo abort.")
    with hand.held():
        edited = hand.has_edits()
        if hand.latest().status is not Status.RUNNING and not edited:
            raise PevoError(
                f"{hand.latest().id} has its verdict already: {hand.latest().status}.",
                "pevo prune takes a kept experiment out, and pevo annotate adds a remark to any.",
            )
        experiment = _next_experiment(hand, "")
        if edited:
            try:
                experiment = commit_edit(study, experiment, hand.as_stored())
            except Failure:
                experiment = study.get(experiment.id)
            if experiment.tree:
                hand.as_stored().settle(experiment.tree)
        reason = f"given up by hand: {why}" if why else "given up by hand"
        return study.update(experiment, status=Status.DISCARDED, reason=reason, finished_at=now())


def _parent_after(experiment: Experiment) -> str | None:
    """Further edits build on a win, and otherwise replace what was tried."""
    return experiment.id if experiment.status is Status.KEPT else experiment.parent


def _next_experiment(hand: HandWorkspace, hypothesis: str) -> Experiment:
    study, last, hypothesis = hand.study, hand.latest(), one_line(hypothesis, 500)
    if last.status is Status.RUNNING:
        return study.update(last, hypothesis=hypothesis or last.hypothesis)
    if not hypothesis and last.status is not Status.KEPT:
        hypothesis = last.hypothesis
    with study.db.transaction():
        experiment = study.branch_from(study.get(_parent_after(last)), agent=AGENT, hypothesis=hypothesis)
        study.db.add(Handwork(experiment.id, hand.name))
    return experiment


def _require_same_epoch(run: LiveRun, experiment: Experiment) -> None:
    if experiment.epoch != run.study.epoch().number:
        cause = "A new epoch has begun"
        run.study.update(experiment, status=Status.INTERRUPTED, reason="a new epoch began before its turn")
    elif run.plan.new_epoch:
        cause = f"The way of measuring is another ({run.plan.new_epoch})"
    else:
        return
    raise PevoError(
        f"{cause} since {experiment.id} was opened, so its score would not compare. Its edit is stored.",
        f"try it against the new baseline: pevo new --from {experiment.id}",
    )
