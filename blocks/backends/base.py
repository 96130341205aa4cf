import contextlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from prefect.blocks.core import Block

from prefect_evo.core.errors import PevoError
from prefect_evo.core.git import Repo
from prefect_evo.core.machines.base import Machines


@dataclass(frozen=True)
class Engagement:
    repo: Repo
    spec: str
    """How the backend was named, so that a later process can find it again."""
    most: int | None = None
    resumed: Collection[str] = ()
    """The errands that a dead run left unfinished."""


class Backend(Block, ABC):
    @abstractmethod
    def start(self, engagement: Engagement) -> AbstractContextManager[Machines]:
        """Nothing that it starts outlasts the block."""


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise PevoError(
            f"This backend needs the package `{error.name}`, which is not installed.",
            f"pip install 'prefect-evo[{extra}]'",
        ) from None
