"""The blocks that take the stages of ultracode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from prefect_evo.blocks.agents.base import Agent
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import Failure
from prefect_evo.core.ultra.records import Turn


@dataclass(frozen=True)
class BlockTeam:
    lead: Agent
    solvers: Sequence[Agent]
    synthesizer: Agent
    may_spend: Callable[[], bool] = lambda: True

    def ask(self, turn: Turn) -> str:
        return self._agent(turn).advise(turn.question())

    def edit(self, turn: Turn, assignment: Assignment) -> None:
        self._agent(turn).edit(assignment)

    def _agent(self, turn: Turn) -> Agent:
        if not self.may_spend():
            raise Failure("the budget is spent")
        if turn.stage == "solve":
            return self.solvers[turn.seat % len(self.solvers)]
        return self.synthesizer if turn.stage == "synthesize" else self.lead
