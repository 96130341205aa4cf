"""An assignment outside any study: a task in words, with the tools that it allows."""

from collections.abc import Callable
from dataclasses import dataclass

from prefect_evo.core.config.schema import Effort
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.models.tally import Tally


@dataclass(kw_only=True)
class Commission(Assignment):
    """Its brief is the role and the objective together."""

    role: str
    categories: frozenset[str]
    effort: Effort | None
    tally: Tally
    run_gates: Callable[[], tuple[bool, str]]

    def spend(self, tokens: int, dollars: float | None) -> None:
        self.tally.add(tokens, dollars)

    def attempt(self, *, benchmark: bool) -> tuple[bool, str]:
        return self.run_gates()
