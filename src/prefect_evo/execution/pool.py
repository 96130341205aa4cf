"""The pool backend: checkouts that the user prepared.

Their ignored files stay, and their own work is never cleaned away."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from prefect_evo.errors import Failure, PevoError
from prefect_evo.evaluation.pipeline import Driver, run_all
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.execution.executor import Backend, BackendOptions, Executor, LocalExecutor
from prefect_evo.outcome import Outcome
from prefect_evo.paths import user_path, within
from prefect_evo.process.command import Finished
from prefect_evo.process.locks import first_free
from prefect_evo.progress import progress
from prefect_evo.repo.git import Repo, fields
from prefect_evo.repo.project import data_dir
from prefect_evo.text import listing
from prefect_evo.workspace.checkout import Checkout
from prefect_evo.workspace.files import has_junk_name
from prefect_evo.workspace.links import Link
from prefect_evo.workspace.local import Workspace
from prefect_evo.workspace.spec import StudySpec


@dataclass
class Pool(Backend):
    slots: Sequence[str]
    remote = False

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        return cls(argument.split(","))

    def start(self, options: BackendOptions) -> AbstractContextManager[Executor]:
        return contextlib.nullcontext(PoolExecutor(options.repo, self.slots))


class PoolExecutor(LocalExecutor):
    """One slot is kept free for running a parent, so three slots measure two experiments at once."""

    def __init__(self, repo: Repo, paths: Sequence[str]) -> None:
        super().__init__()
        named = (user_path(path.strip()) for path in paths if path.strip())
        roots = dict.fromkeys((repo.root / path).resolve() for path in named)
        if len(roots) < 2:
            raise PevoError(
                "A pool needs two slots or more, since a candidate and its parent are measured side by side.",
                "prepare them with git worktree add --detach, and name them: pool:../one,../two",
            )
        self._slots = [_Slot(repo, root) for root in roots]
        self._met: set[Path] = set()

    def evaluate(self, request: EvaluationRequest, driver: Driver = run_all) -> Evaluation:
        # One evaluation fewer than slots: whoever needs a second slot can always get it in the end.
        with first_free([slot.own / "seat" for slot in self._slots[1:]]):
            return super().evaluate(request, driver)

    @contextlib.contextmanager
    def lease(self, request: EvaluationRequest) -> Iterator[Workspace]:
        with first_free([slot.own / "lock" for slot in self._slots]) as number:
            slot = self._slots[number]
            with slot.borrowed(request.spec) as workspace:
                if slot.path not in self._met:  # The user may have built something else here since.
                    self._met.add(slot.path)
                    workspace.forget_setup()
                yield workspace


class _Slot:
    def __init__(self, home: Repo, path: Path) -> None:
        repo = Repo.at(path)
        if not repo or repo.root != path or path == home.root:
            what = "is your own checkout" if path == home.root else "is not the root of a git checkout"
            fix = f"make one: git worktree add --detach {path}-slot"
            raise PevoError(f"The pool's slot {path} {what}.", fix)
        self.path, self._repo, self._home = path, repo, home
        self.own = Path(repo.text("rev-parse", "--absolute-git-dir"), "pevo-slot")
        self._lease = self.own / "lease"
        """While it exists, the files are ours. It holds the commit that they go back to."""

    @contextlib.contextmanager
    def borrowed(self, spec: StudySpec) -> Iterator[Workspace]:
        checkout = _Borrowed(self._home, self.path, self.own / "index")
        # A slot may be a clone of its own, with its own commits and rules on what is ignored.
        checkout.variables |= {
            "GIT_DIR": str(self.own.parent),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._home.git_dir / "objects"),
        }
        (self.own / "index.lock").unlink(missing_ok=True)  # Left by a git that was killed.
        if self._lease.exists():
            self._reclaim(checkout)
        edited, untracked = self._repo.uncommitted()
        self._require_none([*edited, *(path for path in untracked if not has_junk_name(path))])
        head = self._repo.head()
        checkout.git("read-tree", head)
        checkout.git("update-index", "-q", "--refresh")
        theirs = fields(checkout.git("ls-files", "-z", "-o", "--directory"))
        checkout.theirs = {path.rstrip("/") for path in theirs}
        links = [Link.to(self.path, link.name) for link in spec.links]
        name = hashlib.sha256(bytes(self.path)).hexdigest()[:12]
        folder = data_dir(self._home) / "pool" / name / spec.config.name
        self._lease.write_text(head)
        workspace = _PoolWorkspace(spec, folder, checkout, links)
        try:
            yield workspace
        finally:
            checkout.sweep(checkout.untracked(), checkout.theirs)
            checkout.git("read-tree", "--reset", "-u", head)
            checkout.sweep(checkout.untracked(), checkout.theirs)  # What only the candidate's rules ignored.
            self._lease.unlink()

    def _reclaim(self, checkout: "_Borrowed") -> None:
        """Take a slot back after a crash. What differs from our commit may be the user's."""
        head = self._lease.read_text()
        if head == self._repo.head() and any(self._repo.uncommitted()):
            changed, untracked = checkout.survey()
            new = [path for path in untracked if not (has_junk_name(path) or has_junk_name(f"{path}/"))]
            self._require_none([*changed, *new])
            checkout.git("read-tree", "--reset", "-u", head)
            progress.info(f"Reclaimed {self.path} from a run that died.")
        self._lease.unlink()

    def _require_none(self, paths: list[str]) -> None:
        if paths:
            raise PevoError(
                f"The pool's slot {self.path} holds uncommitted work, and was left alone: {listing(paths)}.",
                "commit, stash or remove it there, or have git ignore it if it is a cache.",
            )


class _Borrowed(Checkout):
    """The slot's own `.git`, index and submodules are not touched."""

    SCAN_OPTIONS = ("--exclude-standard", "--no-empty-directory")

    theirs: set[str]
    """What lay there untracked when it was leased."""

    def reset(self, commit: str) -> None:
        now = self.git("write-tree").decode().strip()
        query = "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A"
        added = fields(self.git(*query, now, commit))
        if taken := [path for path in added if self._is_theirs(path)]:
            reason = f"it would overwrite ignored files in the pool's slot: {listing(taken)}"
            raise Failure(Outcome.OUT_OF_SCOPE, reason)
        self.git("read-tree", "--reset", "-u", commit)

    @property
    def _line_endings(self) -> tuple[str, ...]:
        return ()

    def _is_theirs(self, path: str) -> bool:
        on_the_way = (str(parent) for parent in Path(path).parents if not (self.path / parent).is_dir())
        paths = (path, *on_the_way)
        return any(os.path.lexists(self.path / one) and within(one, self.theirs) for one in paths)

    @cached_property
    def _nested(self) -> dict[str, Checkout]:
        return {}


class _PoolWorkspace(Workspace):
    def __init__(self, spec: StudySpec, folder: Path, checkout: _Borrowed, links: list[Link]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(spec, folder)
        self.path, self._checkout, self._theirs, self._links = checkout.path, checkout, checkout.theirs, links

    def run(self, command: str | Sequence[str], log: Path, **options: Any) -> Finished:
        # Bytecode would stay, and an edit of the same size and second would run the last one's.
        options["env"] = {**(options.get("env") or {}), "PYTHONDONTWRITEBYTECODE": "1"}
        return super().run(command, log, **options)

    @property
    def _kept(self) -> set[str]:
        return super()._kept | self._theirs

    def _place_links(self) -> None:
        """A slot has its own data."""

    def _changed_data(self) -> None:
        for link in self._links:
            link.require_unchanged()
