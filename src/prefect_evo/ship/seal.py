"""Telling a branch that is just as pevo made it from one that a person has changed.

An amended commit keeps its trailers. So each commit names a digest of its own files, parent and message,
and of whether it is the last. Any clone can check that.
"""

import hashlib

from prefect_evo.repo import user_repo
from prefect_evo.repo.git import Repo
from prefect_evo.study.store import TRAILER, Study

_SEAL = "\nPevo-Seal: "


def sealed(repo: Repo, onto: str, commit: str) -> str:
    """The commits after `onto`, each with a seal, and signed if git is set to sign."""
    tip = onto
    for step in repo.text("rev-list", "--reverse", f"{onto}..{commit}").split():
        tree, message = repo.tree_of(step), _message(repo, step)
        digest = _digest(tree, [tip], message, is_last=step == commit)
        tip = user_repo.signed(repo, tip, repo.commit(tree, tip, f"{message}{_SEAL}{digest}\n"))
    return tip


def remember(study: Study, commit: str) -> None:
    """A branch without a seal can be replaced in the clone that shipped it."""
    study.repo.pin(f"{study.name}/shipped-{commit[:12]}", commit)


def work_of_others(study: Study, tip: str, onto: str, target: str) -> str:
    """The commits that a person made or changed on a branch, and that `onto` lacks. One on each line.

    `target` is what the branch will be merged into. A win that ships as it is has an older `onto`.
    """
    repo, form = study.repo, "--format=%h %s"
    while (below := _below_clean_merge(repo, tip, target)) is not None:
        tip = below
    if repo.is_ancestor(tip, onto):
        return ""
    unmarked = "--no-merges", "--invert-grep", "-F", f"--grep={TRAILER}{study.name}/"
    if added := user_repo.log(repo, *unmarked, form, tip, f"^{onto}", f"^{target}"):
        return added
    message, _, seal = _message(repo, tip).rpartition(_SEAL)
    is_stored = repo.text("for-each-ref", "--points-at", tip, "refs/pevo/*/exp-*", "refs/pevo/*/shipped-*")
    if is_stored or seal == _digest(repo.tree_of(tip), _parents(repo, tip), message, is_last=True):
        return ""
    return user_repo.log(repo, "-1", form, tip)


def _below_clean_merge(repo: Repo, tip: str, target: str) -> str | None:
    """What is left without a merge of the target to which nobody added a line, as by "Update branch"."""
    parents = _parents(repo, tip)
    if len(parents) != 2 or repo.is_ancestor(tip, target) or not repo.is_ancestor(parents[1], target):
        return None
    base = repo.text("merge-base", *parents, check=False)
    return parents[0] if base and repo.transplant(base, parents[1], parents[0]) == repo.tree_of(tip) else None


def _digest(tree: str, parents: list[str], message: str, *, is_last: bool) -> str:
    """Signing a commit may change the white space of its message."""
    words = [tree, *parents, str(is_last), *message.split()]
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]


def _parents(repo: Repo, commit: str) -> list[str]:
    return repo.text("rev-parse", f"{commit}^@").split()


def _message(repo: Repo, commit: str) -> str:
    return user_repo.log(repo, "-1", "--format=%B", commit).strip()
