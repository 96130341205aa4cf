"""What measuring needs of a workspace, on this machine or another."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from prefect_evo.core.errors import Failure
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.process.command import Finished
from prefect_evo.core.text import listing
from prefect_evo.core.workspace.spec import StudySpec

Purpose = Literal["edit", "measure"]
"""An agent's workspace is never one that measures."""


class BaseWorkspace(ABC):
    """A folder that holds one commit, in which commands run."""

    def __init__(self, spec: StudySpec, folder: Path) -> None:
        self.spec = spec
        self.folder = folder
        self.path = folder / "tree"
        self.scratch = folder / "scratch"

    @abstractmethod
    def materialize(self, commit: str, logs: Path, *, setup: bool = True) -> None:
        """Hold exactly `commit`, the linked data, and what set-up made."""

    @abstractmethod
    def forget_setup(self) -> None: ...

    @abstractmethod
    def run(
        self, command: str, log: Path, *, env: Mapping[str, str] | None = None, keywords: Sequence[str] = ()
    ) -> Finished: ...

    @abstractmethod
    def require_untouched(self, by: str) -> None:
        """Reject a command that rewrote tracked files or linked data."""

    @abstractmethod
    def clean(self) -> None:
        """Remove what the last command left, so that no run is helped by an earlier one."""

    @abstractmethod
    def lane(self, lanes: int, *, alone: bool) -> AbstractContextManager[int]:
        """Take one of its machine's lanes, and yield its number. A noisy timing takes it `alone`."""

    def fetch(self, names: list[str]) -> list[str]:
        """Have these files under `path`, and return what they are called there."""
        return names

    def _setup_key(self) -> list[Any]:
        return [self.spec.config.setup, [link.digest for link in self.spec.links], *self.spec.built]

    def _outdates(self, setup: Sequence[Any] | None, commit: str) -> bool:
        """Whether a commit needs a new set-up. `setup` is the key and the commit of the last one."""
        key, built_at = setup or (None, "")
        if key != self._setup_key():
            return True
        if built_at == commit or not self.spec.config.setup:
            return False
        repo = self.spec.repo
        return not repo.resolve(f"{built_at}^{{commit}}") or any(
            self.spec.is_setup_input(change.path) for change in repo.changes(built_at, commit)
        )


def command_failure(finished: Finished, outcome: Outcome, reason: str, detail: str) -> Failure:
    """The failure of a command. An agent may repair it, unless it ran out of time."""
    if finished.timeout is None:
        return Failure(outcome, reason, detail, repairable=True)
    return Failure(
        Outcome.TIMEOUT, reason, detail, fix="raise `timeout` in pevo.toml, or make the command quicker."
    )


def require_set_up(finished: Finished) -> None:
    if finished.problem:
        raise command_failure(finished, Outcome.SETUP_FAILED, f"set-up {finished.problem}", finished.output)


def changed_files(by: str, paths: Iterable[str]) -> Failure:
    fix = "have the command write elsewhere, or untrack those files (git rm --cached) and commit."
    return Failure(Outcome.TAMPERED, f"{by} changed tracked files: {listing(paths)}", fix=fix)


def changed_data(by: str, name: str) -> Failure:
    fix = "have the command write elsewhere: linked data is for reading."
    return Failure(Outcome.TAMPERED, f"{by} changed the linked data {name}", fix=fix)


def lasting(made: Iterable[str]) -> list[str]:
    """What is kept of set-up's files. Bytecode would go stale."""
    return [path for path in made if not path.endswith(("__pycache__", ".pyc"))]
