import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeVar

from prefect_evo.core.config.schema import StudyConfig
from prefect_evo.core.git import Repo
from prefect_evo.core.workspace.base import BaseWorkspace
from prefect_evo.core.workspace.site import Site
from prefect_evo.core.workspace.slots import Purpose, lease_slot

T = TypeVar("T")

TRIES = 3
"""How many machines an errand may lose before it is given up."""


@dataclass(frozen=True)
class Errand:
    """What must reach a machine before work can start there."""

    site: Site
    commits: tuple[str, ...]
    logs: Path
    name: str = ""
    """The same after a restart, if the work can be taken up where it was."""
    purpose: Purpose = "measure"


def score_key(purpose: str, commit: str | None) -> str:
    return f"{purpose} {commit}"


@dataclass(frozen=True)
class Machine:
    """Held for one errand. Its site and its logs are the errand's, as they are reached from here."""

    site: Site
    logs: Path
    lease: Callable[[], BaseWorkspace]
    """Gives another workspace on it."""
    scores: dict[str, float] = field(default_factory=dict)
    """Deterministic scores that it has measured in this run, by `score_key`."""


class Machines(ABC):
    """A backend at work."""

    remote: ClassVar[bool] = False

    @abstractmethod
    def run(self, errand: Errand, work: Callable[[Machine], T]) -> T:
        """`work` may be pickled, and done again. Raises `MachineLost` after `TRIES` losses."""


class Home(Machines):
    """Recycled work trees on this machine."""

    def __init__(self) -> None:
        self.scores: dict[str, float] = {}

    def run(self, errand: Errand, work: Callable[[Machine], T]) -> T:
        with leasing(lambda: lease_slot(errand.site, errand.purpose)) as lease:
            return work(Machine(errand.site, errand.logs, lease, self.scores))


@contextlib.contextmanager
def leasing(one: Callable[[], contextlib.AbstractContextManager[T]]) -> Iterator[Callable[[], T]]:
    """Hold each lease until the block ends."""
    with contextlib.ExitStack() as leases:
        yield lambda: leases.enter_context(one())


Opener = Callable[[Repo, StudyConfig], contextlib.AbstractContextManager[Machines]]
"""Starts a study's backend. The core knows only the local ones, so this is handed in."""
