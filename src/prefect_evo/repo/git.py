"""Our own git runner, for objects, trees and `refs/pevo`. It never touches the user's index, files or HEAD.

It runs git with a private index, in a session of its own and with our process mark, which GitPython
does not offer. `user_repo` uses GitPython for the user's remotes, branches, log and submodules.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil

from prefect_evo.errors import Failure, PevoError
from prefect_evo.hooks import locations
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.lineage import inherited_mark
from prefect_evo.process.threads import wait_until
from prefect_evo.text import tail

SYMLINK, SUBMODULE, ABSENT = "120000", "160000", "000000"
_HUNK = re.compile(rb"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_TRIES = 50
_LONGEST_WAIT = 3600

T = TypeVar("T")

# The user's settings for their own checkout must not thin out or speak for a workspace.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.quotePath=false",
    "submodule.recurse=false",
    "core.filesRefLockTimeout=2000",  # The user's `git gc` locks each ref for an instant.
    "core.packedRefsTimeout=5000",
)
_AS_PEVO = {
    "GIT_AUTHOR_NAME": "pevo",
    "GIT_AUTHOR_EMAIL": "pevo@localhost",
    "GIT_COMMITTER_NAME": "pevo",
    "GIT_COMMITTER_EMAIL": "pevo@localhost",
}


@dataclass(frozen=True)
class Change:
    """One path that differs between two commits. A rename is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str


def run_git(
    *args: str,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    check: bool = True,
    settings: Iterable[str] = (),
) -> bytes:
    """Return git's output; with `check=False`, a failure returns nothing."""
    command = ["git", *(part for setting in (*_SETTINGS, *settings) for part in ("-c", setting)), *args]
    try:
        # Not `subprocess.run`, nor in our session: Ctrl-C must not cut a commit short.
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C", **inherited_mark(), **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        if error.filename == "git":
            raise PevoError("git is not on the PATH.", "install git, then run the command again.") from None
        raise PevoError(f"The folder {cwd} is gone.", "put it back, then run the command again.") from None
    with process:
        output, errors = process.communicate(stdin)
    if process.returncode and (owner := re.search(rb"dubious ownership in repository at '(.*)'", errors)):
        root = os.fsdecode(owner[1])
        fix = f"if you trust it, run: git config --global --add safe.directory {shlex.quote(root)}"
        raise PevoError(f"git refuses {root}, because another user owns it (dubious ownership).", fix)
    if process.returncode and check and b"promisor remote" in errors:
        raise PevoError(
            "This is a partial clone, and git could not fetch the files that it lacks. A workspace holds the "
            "whole commit, even where your checkout is sparse.",
            "once its remote can be reached, run the command again. It then fetches them once.",
        )
    if process.returncode and check:
        raise PevoError(
            f"git {args[0]} failed in {cwd}: {tail(errors.decode(errors='replace').strip(), 600)}",
            "mend what git reports (a full disk is a common cause), then run the command again.",
        )
    return b"" if process.returncode else output


def object_format(commit: str) -> str:
    return "sha1" if len(commit) == 40 else "sha256"


def fields(output: bytes) -> list[str]:
    """Split the output of a `-z` command."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def changes_in(output: bytes) -> list[Change]:
    """Read a raw diff that was made with `-z --no-renames`."""
    raw = fields(output)
    return [Change(path, *meta[1:].split()[:4]) for meta, path in zip(raw[::2], raw[1::2], strict=True)]


@dataclass(frozen=True)
class Repo:
    """A checkout, and the git directory that it shares with its linked worktrees."""

    root: Path
    git_dir: Path

    @classmethod
    def at(cls, folder: Path) -> Repo | None:
        query = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        paths = run_git(*query, cwd=folder, check=False).splitlines() if folder.is_dir() else []
        if paths and paths[0].startswith(b"--"):  # An older git prints the option that it does not know.
            raise PevoError("This git is older than 2.31.", "install a newer one.")
        return cls(*(Path(os.fsdecode(path)) for path in paths)) if paths else None

    @classmethod
    def started(cls, folder: Path, message: str) -> Repo:
        """Make a folder of ours a repository, with all its files in one commit."""
        run_git("init", "-q", "--template=", cwd=folder)
        repo = cls(folder, folder / ".git")
        repo.git("add", "--all", "--force")
        repo.git("update-ref", "HEAD", repo.commit(repo.text("write-tree"), None, message))
        return repo

    def git(self, *args: str, **options: Any) -> bytes:
        return run_git(*args, cwd=self.root, **options)

    def text(self, *args: str, **options: Any) -> str:
        return os.fsdecode(self.git(*args, **options)).strip()

    def _about(self, objects: Iterable[str | None], *args: str) -> bytes:
        """Objects never change, so git is not asked again about those that are named by their ids."""
        if all(_ID.fullmatch(name or "") for name in objects):
            return _lasting_answer(self, *args)
        return self.git(*args)

    def resolve(self, revision: str) -> str | None:
        return self.text("rev-parse", "--verify", "-q", "--end-of-options", revision, check=False) or None

    def tree_of(self, commit: str | None) -> str:
        return os.fsdecode(self._about([commit], "rev-parse", f"{commit}^{{tree}}")).strip()

    def head(self) -> str:
        if commit := self.resolve("HEAD^{commit}"):
            return commit
        raise PevoError(
            f"The repository at {self.root} has no commit yet, and experiments start from one.",
            'commit your code: git add -A && git commit -m "Initial commit"',
        )

    def files(self, commit: str) -> dict[str, str]:
        """Every path in a commit, with its mode."""
        entries = fields(self._about([commit], "ls-tree", "-r", "-z", "--full-tree", commit))
        return {entry.partition("\t")[2]: entry[:6] for entry in entries}

    def changes(self, old: str, new: str) -> list[Change]:
        options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
        return changes_in(self._about([old, new], "diff-tree", *options, old, new))

    def read(self, names: Iterable[str]) -> list[bytes]:
        """The contents of objects, named by id or as `commit:path`. A missing one is empty."""
        request = b"".join(os.fsencode(name) + b"\n" for name in names)
        output = self.git("cat-file", "--batch", stdin=request) if request else b""
        contents, at = [], 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            last_word = output[at:start].split()[-1]
            size = int(last_word) if last_word.isdigit() else -1
            contents.append(output[start : start + max(size, 0)])
            at = start + size + 1
        return contents

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "-p", "-M", *options, old, new)

    def changed_lines(self, old: str, new: str, path: str) -> list[int]:
        """The numbers of the lines of a file that are new or changed."""
        diff = self.git("diff-tree", "-p", "-U0", old, new, "--", f":(literal){path}")
        starts = ((int(first), int(size or 1)) for first, size in _HUNK.findall(diff))
        return [line for first, size in starts for line in range(first, first + size)]

    def commit(self, tree: str, parent: str | None, message: str, *, also: Iterable[str] = ()) -> str:
        """Commit as the user, so that what they ship is theirs, or as pevo if git has no name for them."""
        parents = (word for one in (parent, *also) if one for word in ("-p", one))
        command = ("commit-tree", "--no-gpg-sign", *parents, tree)
        body = mask(message).encode()
        return self.text(*command, stdin=body, check=False) or self.text(*command, stdin=body, env=_AS_PEVO)

    @contextlib.contextmanager
    def own_index(self, tree: str | None, files: Path | None = None) -> Iterator[Callable[..., bytes]]:
        """Git with an index that holds `tree`, and with `files` or an empty folder as its work tree."""
        with tempfile.TemporaryDirectory() as folder:
            (empty := Path(folder, "files")).mkdir()
            tree_folder, index = files or empty, f"{folder}/index"
            env = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(tree_folder), "GIT_INDEX_FILE": index}
            aside = functools.partial(run_git, cwd=tree_folder, env=env)
            aside("read-tree", tree or "--empty")
            yield aside

    def merge(self, old: str, new: str, onto: str) -> tuple[str, list[str]]:
        """The tree of `onto` with the change from `old` to `new`, and the paths that hold conflicts."""
        with self.own_index(onto) as aside:
            try:
                aside("merge-recursive", old, "--", onto, new)
            except PevoError:
                if not aside("ls-files", "--unmerged"):
                    raise
            conflicts = sorted({entry.partition("\t")[2] for entry in fields(aside("ls-files", "-uz"))})
            if conflicts:
                names = b"".join(os.fsencode(path) + b"\0" for path in conflicts)
                aside("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
            return aside("write-tree").decode().strip(), conflicts

    def transplant(self, old: str, new: str, onto: str) -> str | None:
        """The tree that `merge` gives, or None if the two conflict."""
        tree, conflicts = self.merge(old, new, onto)
        return None if conflicts else tree

    def with_entries(self, tree: str | None, entries: Mapping[str, tuple[str, str]]) -> str:
        """The tree in which these paths have this mode and blob. The mode `ABSENT` removes one."""
        lines = b"".join(os.fsencode(f"{mode} {blob}\t{path}\0") for path, (mode, blob) in entries.items())
        with self.own_index(tree) as aside:
            aside("update-index", "-z", "--index-info", stdin=lines)
            return aside("write-tree").decode().strip()

    def with_files_of(self, tree: str, source: str, is_taken: Callable[[str], bool]) -> str:
        """The tree in which some paths are as in `source`. One that `source` lacks is removed."""
        taken = [one for one in self.changes(tree, source) if is_taken(one.path)]
        return self.with_entries(tree, {one.path: (one.new_mode, one.new_blob) for one in taken})

    def commit_without(self, commit: str, paths: Iterable[str]) -> str:
        """A commit with the same files but these, and no history."""
        tree = self.with_entries(commit, dict.fromkeys(paths, (ABSENT, "0" * len(commit))))
        return self.commit(tree, None, "The files so far\n")

    def blob(self, content: bytes) -> str:
        return self.text("hash-object", "-w", "--stdin", stdin=content)

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.text("merge-base", commit, of, check=False) == commit

    def pin(self, name: str, commit: str) -> None:
        """Keep a commit alive under `refs/pevo/`. The caller must be the only one who writes this name."""
        ref = f"refs/pevo/{name}"
        try:
            self.git("update-ref", ref, commit)
        except PevoError:
            (self.git_dir / f"{ref}.lock").unlink(missing_ok=True)  # Left by a git that was killed.
            self.git("update-ref", ref, commit)

    def uncommitted(self) -> tuple[list[str], list[str]]:
        """The checkout's edited paths and its untracked ones."""
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        entries = fields(self.git(*status, env={"GIT_OPTIONAL_LOCKS": "0"}))
        edited = [entry[3:] for entry in entries if not entry.startswith("??")]
        return edited, [entry[3:] for entry in entries if entry.startswith("??")]


@functools.lru_cache(maxsize=16)
def _lasting_answer(repo: Repo, *args: str) -> bytes:
    return repo.git(*args)


def both_sides(repo: Repo, changes: Iterable[Change]) -> list[tuple[bytes, bytes]]:
    """Each changed file's contents before and after."""
    blobs = _latest_blobs(repo, *(blob for change in changes for blob in (change.old_blob, change.new_blob)))
    return list(zip(blobs[::2], blobs[1::2], strict=True))


@functools.lru_cache(maxsize=2)
def _latest_blobs(repo: Repo, *ids: str) -> list[bytes]:
    """Several checks of one edit read the same files."""
    return repo.read(ids)


def between_collections(repo: Repo, write: Callable[[], T]) -> T:
    """Call `write` once no `git gc` runs, and again if one did: it removes objects that no ref holds yet."""
    for _ in range(_MOST_TRIES):
        wait_until(lambda: not _is_collecting(repo), every=0.02, timeout=_LONGEST_WAIT)
        packs = _packs_changed_at(repo)
        try:
            result = write()
        except (PevoError, Failure):
            if not _is_collecting(repo) and packs == _packs_changed_at(repo):
                raise
        else:
            if not _is_collecting(repo) and packs == _packs_changed_at(repo):
                return result
    return write()


def _is_collecting(repo: Repo) -> bool:
    pid, _, host = locations.read(repo.git_dir / "gc.pid").strip().partition(" ")
    try:
        return host == socket.gethostname() and psutil.Process(int(pid)).name().startswith("git")
    except (ValueError, SystemError, psutil.Error):
        return False


def _packs_changed_at(repo: Repo) -> int:
    folder = repo.git_dir / "objects" / "pack"
    return folder.stat().st_mtime_ns if folder.exists() else 0
