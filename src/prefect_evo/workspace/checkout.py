"""A recycled work tree on the user's object store.

It is not registered with `git worktree`, whose trees share branches, stash and hooks with the user.
Programs inside see a throwaway `.git` of their own, and we never believe it: we read the files
through an index that we keep outside the tree.
"""

from __future__ import annotations

import contextlib
import contextvars
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from prefect_evo.errors import PevoError, WorkspaceLost
from prefect_evo.hooks import locations
from prefect_evo.hooks.locations import ORIGIN_FILE
from prefect_evo.leaks.edits import leaks_in_edit, with_masked_files
from prefect_evo.leaks.find import Leak
from prefect_evo.paths import within
from prefect_evo.repo.git import ABSENT, SUBMODULE, Repo, changes_in, fields, object_format, run_git
from prefect_evo.workspace.files import emptied, remove

_CONFIG = """\
[core]
repositoryformatversion = 1
[extensions]
objectformat = {}
[gc]
auto = 0
[user]
name = pevo
email = pevo@localhost
"""


_UNTRACKED = ("--others", "--directory")
LARGE_INDEX = 200_000
"""From this many bytes, about 2,500 files, a scan takes long enough to be worth running beside another."""

T = TypeVar("T")


def submodules(repo: Repo, commit: str) -> dict[str, Repo | None]:
    """Each submodule's path, with its repository if the user has checked it out."""
    paths = [path for path, mode in repo.files(commit).items() if mode == SUBMODULE]
    return {
        path: Repo.at(repo.root / path) if (repo.root / path / ".git").exists() else None for path in paths
    }


class Checkout:
    SCAN_OPTIONS: tuple[str, ...] = ()
    """With none, ignored files count as untracked too."""

    def __init__(self, repo: Repo, path: Path, index: Path) -> None:
        self.repo = repo
        self.path = path
        self._index = index
        self.variables = {
            "GIT_DIR": str(repo.git_dir),
            "GIT_WORK_TREE": str(path),
            "GIT_INDEX_FILE": str(index),
        }

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        if not self.path.is_dir():
            raise WorkspaceLost(self.path)
        return run_git(*args, settings=self._line_endings, cwd=self.path, env=self.variables, stdin=stdin)

    @property
    def _line_endings(self) -> tuple[str, ...]:
        """Files appear as committed, as in a sandbox. If the user's git stores CRLF as LF, so does ours."""
        return f"core.autocrlf={'input' if _converts_crlf(self.repo) else 'false'}", "core.safecrlf=false"

    def reset(self, commit: str) -> None:
        """Make every tracked file that of `commit`, writing only those that differ."""
        self._index.with_suffix(".lock").unlink(missing_ok=True)  # Left by a git that was killed.
        if self.path.is_symlink() or not self.path.is_dir():
            emptied(self.path)
        try:
            self.git("read-tree", "--reset", "-u", commit)
        except PevoError:  # The last user left it past recycling.
            self._index.unlink(missing_ok=True)
            emptied(self.path)
            self.git("read-tree", "--reset", "-u", commit)
        self._write_git_dir(commit)
        vars(self).pop("_nested", None)
        for path, nested in self._nested.items():
            nested.reset(self.repo.text("rev-parse", f"{commit}:{path}"))

    def recycle(self, commit: str, keep: set[str]) -> None:
        """Hold `commit`, and nothing else but what is kept."""
        with self.beside(self.untracked) as early:
            self.reset(commit)
        # A scan that ran during the reset can only have seen too much, so one that found nothing stands.
        if not early or early.exception() or not all(within(path, keep) for path in early.result()):
            self.sweep(self.untracked(), keep)

    def survey(self) -> tuple[list[str], list[str]]:
        """The tracked paths that differ from the commit, and the untracked ones."""
        with self.beside(self.untracked) as untracked:
            changed, others = self._scan("--modified", *([] if untracked else _UNTRACKED))
        return changed, untracked.result() if untracked else others

    def untracked(self) -> list[str]:
        return self._scan(*_UNTRACKED)[1]

    def sweep(self, paths: Iterable[str], keep: set[str]) -> None:
        """Remove paths, except what is kept in or above them."""
        for path in paths:
            if within(path, keep):
                continue
            target = self.path / path
            if target.is_dir() and not target.is_symlink() and any(at.startswith(f"{path}/") for at in keep):
                self.sweep([f"{path}/{child.name}" for child in target.iterdir()], keep)
            else:
                remove(target)
                if target.name == ".venv":
                    self._touch_projects()

    def new_files(self) -> list[str]:
        return fields(self.git("ls-files", "-z", "--others", "--exclude-standard"))

    def ignored_files(self) -> list[str]:
        """A folder that holds no tracked file stands for all that is in it."""
        return fields(
            self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        )

    def submodule_edits(self) -> list[str]:
        """What was changed or added inside submodules, which no commit of ours can hold."""
        return [
            f"{path}/{name}"
            for path, nested in self._nested.items()
            for name in (*nested.survey()[0], *nested.new_files(), *nested.submodule_edits())
        ]

    def write_tree(self, choose: Callable[[list[str]], list[str]]) -> tuple[str, list[Leak]]:
        """Store the tracked files, and those new ones that `choose` returns. Our index stays as it is.

        A secret that they have gained is returned, and git only ever gets a mask in its place.
        """
        with tempfile.TemporaryDirectory() as folder:
            copy = Checkout(self.repo, self.path, Path(shutil.copy2(self._index, Path(folder, "index"))))
            with self.beside(self.new_files) as found:
                edited = changes_in(copy.git("diff-files", "-z", "--no-renames", "--ignore-submodules=all"))
            changed = {one.path: one.old_blob for one in edited}
            new_files = choose(found.result() if found else self.new_files())
            leaks = leaks_in_edit(self.repo, self.path, changed, new_files, copy._tree)
            tainted = {leak.path for leak in leaks}
            gone = {one.path for one in edited if one.new_mode == ABSENT}
            copy._update_index(gone, "--force-remove")
            copy._update_index({*changed, *new_files} - gone - tainted, "--add", "--replace")
            return with_masked_files(self.repo, copy._tree(), self.path, leaks), leaks

    def conceal(self, paths: Collection[str]) -> None:
        """Take files away, also from the history that programs here see. That counts as no change."""
        for file in (self.path / path for path in paths):
            if file.parent.resolve() == self.path.resolve() / file.parent.relative_to(self.path):
                remove(file)  # Never through a link, which may lead to the user's own data.
        if not (tracked := {*fields(self.git("ls-files", "-z"))}.intersection(paths)):
            return
        self._update_index(tracked, "--skip-worktree")
        own = self.path / ".git"
        locations.write(own / "HEAD", self.repo.commit_without(self._tree(), tracked) + "\n")
        locations.write(own / "packed-refs", "")
        Checkout(self.repo, self.path, own / "index")._update_index(tracked, "--force-remove")

    def reveal(self) -> None:
        """Let the next reset bring back what was concealed."""
        with contextlib.suppress(PevoError, WorkspaceLost):  # The reset then starts afresh.
            self._index.with_suffix(".lock").unlink(missing_ok=True)
            entries = fields(self.git("ls-files", "-z", "-t"))
            self._update_index([one[2:] for one in entries if one[0] == "S"], "--no-skip-worktree")

    def _tree(self) -> str:
        return self.git("write-tree").decode().strip()

    def _update_index(self, paths: Iterable[str], *options: str) -> None:
        if names := b"".join(os.fsencode(path) + b"\0" for path in sorted(paths)):
            self.git("update-index", *options, "-z", "--stdin", stdin=names)

    def switch(self, now: str, wanted: str) -> None:
        """Turn the files from one tree into another. Our index stays as it is."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Checkout(self.repo, self.path, Path(shutil.copy2(self._index, Path(folder, "index"))))
            copy.git("read-tree", "--reset", now)
            copy.git("read-tree", "--reset", "-u", wanted)

    @contextlib.contextmanager
    def beside(self, scan: Callable[[], T]) -> Iterator[Future[T] | None]:
        """Start a scan on another core, to end with the block. None in a small tree, or with submodules."""
        is_large = self._index.exists() and self._index.stat().st_size >= LARGE_INDEX
        with ThreadPoolExecutor(1) as thread:
            wanted = is_large and not (self.path / ".gitmodules").exists()
            yield thread.submit(contextvars.copy_context().run, scan) if wanted else None

    def _touch_projects(self) -> None:
        """Make uv build the project again. From its cache, it would not write generated files."""
        for path in fields(self.git("ls-files", "-z", "*pyproject.toml")):
            with contextlib.suppress(OSError):
                os.utime(self.path / path, follow_symlinks=False)

    def _scan(self, *also: str) -> tuple[list[str], list[str]]:
        entries = fields(self.git("ls-files", "-z", "-t", *self.SCAN_OPTIONS, *also))
        changed = [entry[2:] for entry in entries if entry[0] != "?"]
        untracked = [entry[2:].rstrip("/") for entry in entries if entry[0] == "?"]
        for path, nested in self._nested.items():
            for found, inner in zip((changed, untracked), nested._scan(*also), strict=True):
                found.extend(f"{path}/{name}" for name in inner)
        return changed, untracked

    @cached_property
    def _nested(self) -> dict[str, Checkout]:
        nested = {}
        if (self.path / ".gitmodules").exists():
            for path, repo in submodules(self.repo, self._tree()).items():
                if repo:
                    name = hashlib.sha256(os.fsencode(self._index.name + path)).hexdigest()[:12]
                    nested[path] = Checkout(repo, self.path / path, self._index.with_name(f"index-{name}"))
        return nested

    def _write_git_dir(self, commit: str) -> None:
        own = emptied(self.path / ".git")
        (own / "refs").mkdir()
        (own / "objects/info").mkdir(parents=True)
        (own / "objects/info/alternates").write_bytes(bytes(self.repo.git_dir / "objects") + b"\n")
        (own / "HEAD").write_text(f"{commit}\n")
        (own / "config").write_text(_CONFIG.format(object_format(commit)))
        (own / "packed-refs").write_bytes(_tags(self.repo, int(time.monotonic() // 60)))
        (own / ORIGIN_FILE).write_bytes(bytes(self.repo.root))
        shutil.copy2(self._index, own / "index")
        if (self.repo.git_dir / "shallow").exists():
            shutil.copy(self.repo.git_dir / "shallow", own)


@lru_cache(maxsize=16)
def _converts_crlf(repo: Repo) -> bool:
    return repo.text("config", "--type=bool-or-str", "core.autocrlf", check=False) not in ("", "false")


@lru_cache(maxsize=16)
def _tags(repo: Repo, minute: int) -> bytes:
    """Builds often take their version from `git describe`."""
    return repo.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
