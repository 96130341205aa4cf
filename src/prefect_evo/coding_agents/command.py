"""The command agent: any program that edits the files in its folder."""

import shlex
from dataclasses import dataclass

from prefect_evo.coding_agents.base import Agent, EditRequest
from prefect_evo.errors import AgentFailure, CutShort
from prefect_evo.text import one_line


@dataclass
class CommandAgent(Agent):
    """A shell command that gets the brief on stdin. Its first line of output is the hypothesis."""

    command: str

    @property
    def label(self) -> str:
        return f"command:{self.command}"

    def edit(self, request: EditRequest) -> None:
        # The shell writes the receipt itself, so that a kill just after the agent's exit loses nothing.
        label, receipt = shlex.quote(request.label), shlex.quote(str(request.workspace.receipt))
        finished = request.workspace.run(
            f"( {self.command}\n) && printf %s {label} > {receipt}",
            request.log,
            env=request.variables,
            timeout=request.timeout,
            for_agent=True,
            stdin=request.brief,
            on_first_line=request.announce,
        )
        request.answer = finished.stdout.tail.text()
        if finished.problem:
            last_words = one_line(finished.stderr.tail.text().strip().rpartition("\n")[2])
            last_words = last_words or one_line(finished.output.rpartition("\n")[2])
            kind = AgentFailure if finished.timeout is None else CutShort
            raise kind(f"the agent {finished.problem}: {last_words or 'no output'}", finished.output)
