"""What measuring needs of a workspace, on this machine or another."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from prefect_evo.core.errors import Failure
from prefect_evo.core.process.command import Finished
from prefect_evo.core.workspace.site import Site


class BaseWorkspace(ABC):
    def __init__(self, site: Site, folder: Path) -> None:
        self.site = site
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
    def lane(self, *, alone: bool) -> AbstractContextManager[int]:
        """A turn on its machine: `alone` for a noisy timing."""

    def fetch(self, names: list[str]) -> list[str]:
        """Have these files under `path`, and return what they are called there."""
        return names

    def _setup_key(self) -> list[Any]:
        return [self.site.config.setup, [link.digest for link in self.site.links], *self.site.built]

    def _outdates(self, setup: Sequence[Any] | None, commit: str) -> bool:
        """`setup` is the key and the commit of the last set-up."""
        key, built_at = setup or (None, "")
        if key != self._setup_key():
            return True
        if built_at == commit or not self.site.config.setup:
            return False
        repo = self.site.repo
        return not repo.resolve(f"{built_at}^{{commit}}") or any(
            self.site.is_setup_input(change.path) for change in repo.changes(built_at, commit)
        )


def require_set_up(finished: Finished) -> None:
    if finished.problem:
        raise Failure(f"set-up {finished.problem}", finished.output, repairable=finished.timeout is None)


def lasting(made: Iterable[str]) -> list[str]:
    """What is kept of set-up's files. Bytecode would go stale."""
    return [path for path in made if not path.endswith(("__pycache__", ".pyc"))]
