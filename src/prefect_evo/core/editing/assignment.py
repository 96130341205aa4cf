"""What an agent is handed for one edit, in an experiment or outside any study."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from prefect_evo.core.scope.rules import Scope
from prefect_evo.core.text import one_line
from prefect_evo.core.workspace.workspace import Workspace


@dataclass
class Assignment(ABC):
    workspace: Workspace
    brief: str
    objective: str
    scope: Scope
    timeout: float
    log: Path
    label: str = ""
    """Goes into the workspace's receipt once the edit is finished."""
    variables: dict[str, str] = field(default_factory=dict)
    hypothesis: str = ""
    answer: str = ""
    """The agent's closing words."""

    def announce(self, hypothesis: str) -> None:
        """Say what is being tried. The first word on it stands."""
        self.hypothesis = self.hypothesis or one_line(hypothesis, 500)

    def may_spend(self) -> bool:
        return True

    def should_give_way(self) -> bool:
        """Whether to stop waiting for the end of a usage limit."""
        return False

    @abstractmethod
    def spend(self, tokens: int, dollars: float | None) -> None: ...

    @abstractmethod
    def attempt(self, *, benchmark: bool) -> tuple[bool, str]:
        """Whether the work passes as it lies, and a report for the agent."""

    def offer_try(self) -> None:  # noqa: B027 - outside a study there is no benchmark to try.
        """Let `pevo try` make that attempt."""
