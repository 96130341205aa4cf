"""Backends, and the executors that they start. An executor runs evaluations on one kind of machine."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from prefect_evo.errors import PevoError
from prefect_evo.evaluation.pipeline import Driver, Machine, StageContext, run_all
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest
from prefect_evo.repo.git import Repo
from prefect_evo.workspace.base import BaseWorkspace
from prefect_evo.workspace.local import Workspace, lease_slot

TRIES = 3
"""How many machines an evaluation may lose before it is given up."""


class Executor(ABC):
    """A started backend."""

    remote: ClassVar[bool] = False
    sends_driver: ClassVar[bool] = False
    """Whether a driver is pickled and run on another machine, so that it can call nothing here."""

    @abstractmethod
    def evaluate(self, request: EvaluationRequest, driver: Driver = run_all) -> Evaluation:
        """Run the request's stages. Raises `MachineLost` after `TRIES` losses."""


class LocalExecutor(Executor):
    """Evaluates in recycled work trees on this machine."""

    def __init__(self) -> None:
        self._scores: dict[str, float] = {}

    def evaluate(self, request: EvaluationRequest, driver: Driver = run_all) -> Evaluation:
        with contextlib.ExitStack() as leases:
            machine = Machine(lambda: leases.enter_context(self.lease(request)), self._scores, is_shared=True)
            return driver(StageContext(request, machine))

    def lease(self, request: EvaluationRequest) -> AbstractContextManager[BaseWorkspace]:
        return lease_slot(request.spec, request.purpose)


class TemporaryExecutor(LocalExecutor):
    """Evaluates in workspaces of its own under one folder. Each evaluation gets them in the same order."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._held = folder, 0

    @contextlib.contextmanager
    def lease(self, request: EvaluationRequest) -> Iterator[Workspace]:
        workspace = Workspace.made(request.spec, self._folder / f"measure-{self._held:03d}")
        self._held += 1
        try:
            yield workspace
        finally:
            self._held -= 1


@dataclass(frozen=True)
class BackendOptions:
    """The arguments for starting a backend."""

    repo: Repo
    spec: str
    """How the backend was named, so that a later process can find it again."""
    most_sandboxes: int | None = None
    resumed: Collection[str] = ()
    """The resume keys of the evaluations that a dead run left unfinished."""


class Backend(ABC):
    """Where evaluations run, before anything is started there."""

    remote: ClassVar[bool] = True

    @classmethod
    def from_spec(cls, name: str, argument: str) -> Self:
        """Build it from `NAME` or `NAME:ARGUMENT`. A bad argument raises `ValueError` or `TypeError`."""
        return cls(*filter(None, [argument]))

    @abstractmethod
    def start(self, options: BackendOptions) -> AbstractContextManager[Executor]:
        """Start an executor. Nothing that it starts outlasts the block."""


class Worktrees(Backend):
    remote = False

    def start(self, options: BackendOptions) -> AbstractContextManager[Executor]:
        return contextlib.nullcontext(LocalExecutor())


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on which extra to install."""
    try:
        yield
    except ImportError as error:
        raise PevoError(
            f"This backend needs the package `{error.name}`, which is not installed.",
            f"pip install 'prefect-evo[{extra}]'",
        ) from None
