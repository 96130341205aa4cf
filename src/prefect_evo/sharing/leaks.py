"""Before a study leaves: no commit in it may hold a secret, though that was stored before it was known."""

import itertools
from collections.abc import Sequence

from prefect_evo.errors import PevoError
from prefect_evo.leaks.commits import (
    commits_after,
    leaks_by_commit,
    require_clean_base,
    tree_without,
)
from prefect_evo.leaks.find import describe, without
from prefect_evo.leaks.scanner import keys_in
from prefect_evo.progress import progress
from prefect_evo.sharing.snapshot import own_refs
from prefect_evo.study.records import Epoch, Experiment, ExperimentPhase
from prefect_evo.study.store import Study


def clear_for_sending(study: Study, previous: str | None, sent: str | None) -> str | None:
    """Mask the secrets in all that the other side lacks, which has the snapshot `sent`, or refuse.

    Returns the snapshot to build on: `previous`, unless it would take a secret along in its history.
    """
    repo, bases, theirs = study.repo, [epoch.base for epoch in study.all(Epoch)], [sent] if sent else []
    require_clean_base(repo, bases, theirs)
    for row in itertools.chain(*study.rows().values()):
        keys_in(" ".join(map(str, row.values())).encode(errors="replace"))
    _mask_losers(study, [*bases, *theirs])
    unsent = commits_after(repo, [previous] if previous else [], [*bases, *theirs])
    return sent if leaks_by_commit(repo, unsent) else previous


def _mask_losers(study: Study, known: Sequence[str]) -> None:
    """A win cannot be masked, since it would not be what was measured."""
    repo, refs = study.repo, own_refs(study)
    commits = commits_after(repo, refs.values(), known)
    found = leaks_by_commit(repo, commits)
    leaks = [leak for own in found.values() for leak in own]
    owners = {one.commit: one for one in study.all(Experiment)}
    masked: dict[str, str] = {}
    for commit in commits:
        parent = next(iter(commit.parents), None)
        if commit.sha not in found and parent not in masked:
            continue
        onto = masked.get(parent or "", parent)
        tree = tree_without(repo, leaks, commit, onto)
        if (owner := owners.get(commit.sha)) and tree != owner.tree:
            _require_lost(owner, describe(found.get(commit.sha, leaks)))
        message = without(leaks, repo.read([commit.sha])[0].partition(b"\n\n")[2])
        masked[commit.sha] = repo.commit(tree, onto, message.decode(errors="replace"))
    for name, old in refs.items():
        if old in masked:
            repo.pin(f"{study.name}/{name}", masked[old])
    for old, new in masked.items():
        if owner := owners.get(old):
            study.update(owner, commit=new, tree=repo.tree_of(new))
            if old in found:
                progress.warning(f"{owner.id}  had a secret, which is masked: {describe(found[old])}.")


def _require_lost(experiment: Experiment, why: str) -> None:
    cause = f"Nothing was sent, because {experiment.id} has a secret: {why}."
    if experiment.status.is_win:
        fix = f"run pevo prune {experiment.id} and push again, which masks it. "
        raise PevoError(cause, f"{fix}To try its edit without the secret: pevo new --from {experiment.id}")
    if experiment.phase is not ExperimentPhase.DONE:
        raise PevoError(cause, f"end it with pevo abort {experiment.id} or pevo discard, and push again.")
