"""The secrets that commits bring in, and commits without them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prefect_evo.errors import PevoError
from prefect_evo.hooks.secret_files import learn_linked
from prefect_evo.leaks.find import Finder, Leak, describe, is_plain_word, name_without, without
from prefect_evo.repo.git import ABSENT, SUBMODULE, Change, Repo, both_sides, fields

_AT_ONCE = 200
_MESSAGE = "its message"


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: list[str]


def commits_after(repo: Repo, tips: Iterable[str], known: Iterable[str], *options: str) -> list[Commit]:
    """Those that lead to `tips` and not to `known`, parents first."""
    lines = "".join([*(f"{tip}\n" for tip in tips), *(f"^{one}\n" for one in known)])
    order = "--parents", "--topo-order", "--reverse", "--ignore-missing"
    listed = repo.text("rev-list", *order, "--stdin", *options, stdin=lines.encode())
    return [Commit(sha, parents) for sha, *parents in map(str.split, listed.splitlines())]


def leaks_by_commit(repo: Repo, commits: Sequence[Commit], *, scan: bool = True) -> dict[str, list[Leak]]:
    """For each commit that has any, the secrets in its message, and those in its files that no parent has."""
    learn_linked(str(repo.root), thorough=True)
    finder, found = Finder(scan=scan), {commit.sha: list[Leak]() for commit in commits}
    changes = list(_changes(repo, commits))
    for start in range(0, len(changes), _AT_ONCE):
        batch = changes[start : start + _AT_ONCE]
        sides = both_sides(repo, (change for _, change in batch))
        for (sha, change), (old, new) in zip(batch, sides, strict=True):
            found[sha] += finder.added(change.path, new, None if change.old_mode == ABSENT else old)
    for commit, text in zip(commits, repo.read(found), strict=True):
        inherited = {one for parent in commit.parents for one in held_by(repo, parent, found[commit.sha])}
        found[commit.sha] = [leak for leak in found[commit.sha] if leak not in inherited]
        found[commit.sha] += finder.added(_MESSAGE, text.partition(b"\n\n")[2], b"")
    return {sha: leaks for sha, leaks in found.items() if leaks}


def held_by(repo: Repo, tree: str, leaks: Sequence[Leak]) -> list[Leak]:
    """The leaks whose secret is in a tree's files already. A plain word may be there by chance."""

    def holds(secret: str) -> bool:
        return bool(repo.git("grep", "-lF", "-f", "-", tree, stdin=os.fsencode(secret), check=False))

    held = set(filter(holds, {leak.secret for leak in leaks if not is_plain_word(leak.secret)}))
    return [leak for leak in leaks if leak.secret in held]


def require_clean_base(repo: Repo, bases: Iterable[str], sent: Iterable[str] = ()) -> None:
    """Refuse to send along those of the user's own commits that no remote has, if one has a known secret."""
    unsent = commits_after(repo, bases, sent, "--not", "--remotes")
    for sha, leaks in leaks_by_commit(repo, unsent, scan=False).items():
        raise PevoError(
            f"Nothing was sent. Your own commit {sha[:10]} would leave too, and {describe(leaks)}.",
            "if that is no secret, send the commit yourself with git push, or unset the variable. "
            "Otherwise take it out of your history. A study that started from it then needs pevo reset.",
        )


def tree_without(repo: Repo, leaks: Sequence[Leak], commit: Commit, onto: str | None) -> str:
    """The tree of `onto` with a commit's change, in which these secrets are masked."""
    changes = [change for _, change in _changes(repo, [commit], deletions=True)]
    entries = {}
    for change, content in zip(changes, repo.read(one.new_blob for one in changes), strict=True):
        clean = without(leaks, content)
        blob = change.new_blob if clean == content else repo.blob(clean)
        entries[name_without(leaks, change.path)] = (change.new_mode, blob)
    return repo.with_entries(onto, entries)


def commit_without_secrets(repo: Repo, tree: str, parent: str, message: str) -> str:
    """For an edit that another program made."""
    commit = Commit(repo.commit(tree, parent, message), [parent])
    if leaks := leaks_by_commit(repo, [commit]).get(commit.sha):
        return repo.commit(tree_without(repo, leaks, commit, parent), parent, message)
    return commit.sha


def _changes(
    repo: Repo, commits: Sequence[Commit], *, deletions: bool = False
) -> Iterator[tuple[str, Change]]:
    """What each commit changed in its first parent's files."""
    lines = "".join(" ".join([commit.sha, *commit.parents[:1]]) + "\n" for commit in commits)
    output = repo.git("diff-tree", "--stdin", "--root", "-r", "-z", "--no-renames", stdin=lines.encode())
    words, sha = iter(fields(output)), ""
    for word in words:
        if not word.startswith(":"):
            sha = word
            continue
        change = Change(next(words), *word[1:].split()[:4])
        if deletions or change.new_mode not in (ABSENT, SUBMODULE):
            yield sha, change
