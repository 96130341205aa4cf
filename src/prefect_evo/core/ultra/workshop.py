"""Where solvers work on files, and how what they made is checked."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.git import Repo
from prefect_evo.core.ultra.records import Check, Turn, Work

Hand = Callable[[Assignment], None]


class Team(Protocol):
    """Both methods raise a `Failure` if the agent failed."""

    def ask(self, turn: Turn) -> str: ...

    def edit(self, turn: Turn, assignment: Assignment) -> None: ...


class Workshop(ABC):
    repo: Repo
    base: str
    before = Check()
    """How the base does."""

    @abstractmethod
    def briefing(self) -> dict[str, str]:
        """What every agent is told about the files, by heading."""

    @abstractmethod
    def edit(self, turn: Turn, hand: Hand) -> tuple[str, str]:
        """Have `hand` work in a workspace of its own. Returns its words and a pinned commit on the base."""

    @abstractmethod
    def check(self, turn: Turn, commit: str) -> Check:
        """In a workspace that no agent has touched."""


def perform(team: Team, workshop: Workshop | None, turn: Turn) -> Work:
    if workshop and turn.start:
        text, commit = workshop.edit(turn, lambda assignment: team.edit(turn, assignment))
        diff = workshop.repo.diff(workshop.base, commit).decode(errors="replace")
        work = Work(
            turn.label, text.strip(), commit, diff, workshop.check(turn, commit) if diff else workshop.before
        )
    else:
        work = Work(turn.label, team.ask(turn).strip())
    if not (work.text or work.diff):
        raise AgentFailure("it gave no answer")
    return work
