"""The snapshots whose work this copy of a study holds: the latest, and any that may have left since.

A snapshot is recorded before it is sent. So a push that arrived unnoticed is still known to be our own.
"""

from prefect_evo.sharing.snapshot import is_snapshot
from prefect_evo.study.store import Study

_CONTENT = "--format=%(objectname) %(tree) %(parent)"


def latest(study: Study) -> str | None:
    return study.repo.resolve(study.shared_ref)


def in_common(study: Study, theirs: str) -> str | None:
    """The newest snapshot that both theirs and this copy build on."""
    repo = study.repo
    held = repo.text("for-each-ref", "--format=%(objectname)", study.shared_ref, _outgoing(study)).split()
    if not (held and study.latest_epoch()):
        return None
    found = repo.text("merge-base", "--all", theirs, *held, check=False).split()
    return next((commit for commit in found if is_snapshot(repo, commit)), None)


def record(study: Study, snapshot: str) -> str:
    """Returns the snapshot to send: that of an earlier try, if it has the same content and parents."""
    repo = study.repo
    content = repo.text("rev-parse", f"{snapshot}^{{tree}}", f"{snapshot}^@").split()
    for line in repo.text("for-each-ref", _CONTENT, _outgoing(study)).splitlines():
        earlier, *its_content = line.split()
        if its_content == content:
            return earlier
    repo.pin(_name(study, snapshot), snapshot)
    return snapshot


def advance(study: Study, snapshot: str) -> None:
    """Make it the latest, unless that builds on it."""
    repo, before = study.repo, latest(study)
    if before and repo.is_ancestor(snapshot, before):
        snapshot = before
    elif before:
        repo.pin(_name(study, before), before)  # Another remote may have it.
    repo.git("update-ref", study.shared_ref, snapshot)
    commands = repo.git("for-each-ref", "--format=delete %(refname)", "--merged", snapshot, _outgoing(study))
    repo.git("update-ref", "--stdin", stdin=commands)


def _name(study: Study, snapshot: str) -> str:
    return f"{study.name}/outgoing-{snapshot[:12]}"


def _outgoing(study: Study) -> str:
    return f"refs/pevo/{study.name}/outgoing*"
