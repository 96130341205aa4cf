"""Telling a branch that is just as pevo made it from one that a person has changed.

An amended commit keeps its trailers. So the last commit names a digest of its own files, parent and
message, which any clone can check.
"""

import hashlib

from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.study.store import TRAILER, Study

_SEAL = "\nPevo-Seal: "


def sealed(repo: Repo, onto: str, commit: str) -> str:
    """The commits after `onto`, signed if git is set to sign, with a seal on the last."""
    commit = user_repo.signed(repo, onto, commit)
    (parent,), message = _parents(repo, commit), _message(repo, commit)
    message += f"{_SEAL}{_digest(repo, commit, message)}\n"
    return user_repo.signed(repo, parent, repo.commit(repo.tree_of(commit), parent, message))


def remember(study: Study, commit: str) -> None:
    """A branch without a seal can be replaced in the clone that shipped it."""
    study.repo.pin(f"{study.name}/shipped-{commit[:12]}", commit)


def work_of_others(study: Study, tip: str, onto: str) -> str:
    """The commits that a person made or changed on a branch, and that `onto` lacks. One on each line."""
    repo, form = study.repo, "--format=%h %s"
    while (below := _below_clean_merge(repo, tip, onto)) is not None:
        tip = below
    if repo.is_ancestor(tip, onto):
        return ""
    unmarked = "--no-merges", "--invert-grep", "-F", f"--grep={TRAILER}{study.name}/"
    if added := user_repo.log(repo, *unmarked, form, tip, f"^{onto}"):
        return added
    message, _, seal = _message(repo, tip).rpartition(_SEAL)
    is_stored = repo.text("for-each-ref", "--points-at", tip, "refs/pevo/*/exp-*", "refs/pevo/*/shipped-*")
    if is_stored or seal == _digest(repo, tip, message):
        return ""
    return user_repo.log(repo, "-1", form, tip)


def _below_clean_merge(repo: Repo, tip: str, onto: str) -> str | None:
    """What is left without a merge of the target to which nobody added a line, as by "Update branch"."""
    parents = _parents(repo, tip)
    if len(parents) != 2 or repo.is_ancestor(tip, onto) or not repo.is_ancestor(parents[1], onto):
        return None
    base = repo.text("merge-base", *parents, check=False)
    return parents[0] if base and repo.transplant(base, parents[1], parents[0]) == repo.tree_of(tip) else None


def _digest(repo: Repo, commit: str, message: str) -> str:
    """Signing a commit may change the white space of its message."""
    words = [repo.tree_of(commit), *_parents(repo, commit), *message.split()]
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]


def _parents(repo: Repo, commit: str) -> list[str]:
    return repo.text("rev-parse", f"{commit}^@").split()


def _message(repo: Repo, commit: str) -> str:
    return user_repo.log(repo, "-1", "--format=%B", commit).strip()
