from typing import Literal

from pydantic import Field

from prefect_evo.blocks.agents.base import Agent, Meter
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.commission import Commission
from prefect_evo.core.hosts import HOSTS
from prefect_evo.core.hosts.session import require_installed
from prefect_evo.core.hosts.work import ask_host, edit_with_host
from prefect_evo.core.models.question import Question
from prefect_evo.core.search.plan import Plan


class HostAgent(Agent):
    """A coding agent's own command line, run headless in the workspace on the worker's login."""

    _block_type_name = "Pevo Host Agent"

    host: Literal["claude-code", "codex", "cursor", "hermes", "openclaw", "opencode", "pi"] = Field(
        description="It must be on PATH, and logged in, where the flow runs."
    )
    model: str | None = Field(None, description="As the host spells it. If empty, the host's default.")
    shell: bool = Field(False, description="Let it run any command. So does search.agent_shell.")

    @property
    def label(self) -> str:
        return f"{self.host}:{self.model}" if self.model else self.host

    def knows(self, meter: Meter) -> bool:
        return meter in HOSTS[self.host].meters

    def prepare(self, plan: Plan | None) -> None:
        require_installed(HOSTS[self.host])

    def edit(self, assignment: Assignment) -> None:
        shell = self.shell or assignment.workspace.site.config.search.agent_shell
        if isinstance(assignment, Commission):
            shell = "shell" in assignment.categories
        edit_with_host(HOSTS[self.host], self.model, assignment, shell=shell)

    def advise(self, question: Question) -> str:
        return ask_host(HOSTS[self.host], self.model, question)
