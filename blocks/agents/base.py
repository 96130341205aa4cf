from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from prefect.blocks.core import Block

from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.models.question import Question
from prefect_evo.core.search.plan import Plan

Meter = Literal["tokens", "dollars"]


class Agent(Block, ABC):
    reads_output: ClassVar[bool] = True
    """Whether it reads its brief and runs code. If not, it gets no directive, set-up or repair."""

    @property
    @abstractmethod
    def label(self) -> str:
        """How the store names it."""

    @abstractmethod
    def edit(self, assignment: Assignment) -> None:
        """Change the workspace's files, and announce the hypothesis as early as it is known.

        Raises an `AgentFailure` if the agent itself failed, and a `PevoError` if no later call can work.
        """

    def advise(self, question: Question) -> str:
        """Play a role. Only a model or a host can."""
        raise AgentFailure(f"{self.label} can only edit")

    def prepare(self, plan: Plan | None) -> None:
        """Raise a `PevoError` now, before anything is measured, if it cannot work here or on this study."""

    def knows(self, meter: Meter) -> bool:
        """Whether all that it spends is recorded, so that a budget can be kept."""
        return False
