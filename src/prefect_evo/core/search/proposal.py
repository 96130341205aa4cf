"""Where proposing ends: an agent's edit becomes a pinned commit, which is then admitted or not."""

import re

from prefect_evo.core.errors import Failure, Rejection
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.progress import progress
from prefect_evo.core.scope.review import review_changes
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.store.trailers import trailer
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.workspace import Workspace

# An agent that crashed may have left the same tree, but that one was never measured.
_MEASURED_TWIN = """tree = :tree AND epoch = :epoch AND finished_at IS NOT NULL AND (
    EXISTS (SELECT 1 FROM gate_results WHERE study = :study AND experiment = experiments.id)
    OR EXISTS (SELECT 1 FROM measurements WHERE study = :study AND experiment = experiments.id)
)"""


def edit_label(experiment: Experiment) -> str:
    """Names one attempt, even among repositories that stood at the same path."""
    return f"{experiment.id} {experiment.attempt} {experiment.created_at}"


def prepare_workspace(run: LiveRun, experiment: Experiment, workspace: Workspace, *, setup: bool) -> None:
    """Fill an agent's workspace with the parent's commit, a merge's conflicts, or a failed attempt."""
    merge = run.study.merge_of(experiment)
    commit = experiment.commit or (merge and merge.start) or run.study.get(experiment.parent).commit
    assert commit
    logs = run.study.evidence_dir(experiment.id, experiment.attempt)
    try:
        workspace.materialize(commit, logs, setup=setup and not run.machines.remote)
    except Failure:  # The set-up may be the very thing to repair.
        workspace.materialize(commit, logs, setup=False)


def commit_edit(study: Study, experiment: Experiment, workspace: Workspace) -> Experiment:
    """Commit the workspace as it lies, on the parent. Raises a `Failure` if no commit can hold the edit."""
    snapshot = workspace.snapshot()
    if snapshot.left_out:
        progress.info(f"{experiment.id}  leaves out as build output: {listing(snapshot.left_out)}")
    experiment = record_commit(study, study.get(experiment.id), snapshot.tree)
    if snapshot.in_submodules:
        raise Rejection(f"out of scope: it edited a submodule ({listing(snapshot.in_submodules)})")
    return experiment


def record_commit(study: Study, experiment: Experiment, tree: str) -> Experiment:
    repo, parent, hypothesis = study.repo, study.get(experiment.parent), experiment.hypothesis
    assert parent.commit
    if not hypothesis and (changes := repo.changes(parent.commit, tree)):
        hypothesis = f"Edit {listing(change.path for change in changes)}"
    message = f"{hypothesis or 'Change nothing'}\n\n{trailer(study, experiment)}\n"
    commit = repo.commit(tree, parent.commit, message)
    if experiment.commit:
        repo.pin(f"{study.name}/{experiment.id}.attempt-1", experiment.commit)
    repo.pin(f"{study.name}/{experiment.id}", commit)
    return study.update(experiment, commit=commit, tree=tree, hypothesis=hypothesis)


def is_fruitless(run: LiveRun, broken: Experiment, repaired: Experiment) -> bool:
    """Whether a repair changed nothing, or only undid the edit."""
    return repaired.tree in (run.study.repo.tree_of(broken.commit), run.study.get(broken.parent).tree)


def drop_repair(run: LiveRun, broken: Experiment, evidence: Evidence) -> Experiment:
    """Let the first attempt's commit and verdict stand."""
    assert broken.commit and evidence.failure
    repo = run.study.repo
    repo.pin(f"{run.study.name}/{broken.id}", broken.commit)
    first = {"commit": broken.commit, "tree": repo.tree_of(broken.commit)}
    return run.fail(broken, evidence.failure, **first, **evidence.figures())


def admit(run: LiveRun, experiment: Experiment) -> Experiment:
    """Conclude an experiment that is empty, out of scope or a repeat. Nothing in it has run yet."""
    study = run.study
    parent = study.get(experiment.parent)
    assert experiment.commit and experiment.tree and parent.commit
    if experiment.tree == parent.tree:
        return run.fail(experiment, Failure("no change: the agent left the files as they were"))
    if unresolved := _unresolved(study, experiment):
        return run.fail(experiment, Failure(f"conflict markers remain in {listing(unresolved)}"))
    try:
        review_changes(study.repo, run.scope(parent), parent.commit, experiment.commit)
    except Rejection as rejection:
        return run.fail(experiment, rejection)
    twin = study.db.first(Experiment, _MEASURED_TWIN, tree=experiment.tree, epoch=experiment.epoch)
    if twin and twin.status in (Status.REJECTED, Status.FAILED):
        reason = f"a repeat of {twin.id}: {twin.reason}"
        return run.conclude(experiment, twin.status, reason, detail=twin.detail)
    first = twin.id if twin else run.claims.setdefault(experiment.tree, experiment.id)
    if first != experiment.id:
        reason = f"a repeat of {first}, so it was not measured again"
        return run.conclude(experiment, Status.DISCARDED, reason, score=twin.score if twin else None)
    return experiment


def _unresolved(study: Study, experiment: Experiment) -> list[str]:
    paths = merge.conflicts if (merge := study.merge_of(experiment)) else []
    contents = study.repo.read(f"{experiment.commit}:{path}" for path in paths)
    return [
        path for path, text in zip(paths, contents, strict=True) if re.search(rb"(?m)^(<{7}|>{7}) ", text)
    ]
