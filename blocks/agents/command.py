import shlex

from pydantic import Field

from prefect_evo.blocks.agents.base import Agent
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.errors import AgentFailure
from prefect_evo.core.text import one_line


class CommandAgent(Agent):
    """Any program as an agent. It runs in the workspace with its brief on stdin.

    Its first line of output is the hypothesis. PEVO_EXPERIMENT holds the experiment's id.
    """

    _block_type_name = "Pevo Command Agent"

    command: str = Field(min_length=1, description="A shell command that edits the files in its folder.")

    @property
    def label(self) -> str:
        return f"command:{self.command}"

    def edit(self, assignment: Assignment) -> None:
        assignment.offer_try()
        # The shell writes the receipt itself, so that a kill just after the agent's exit loses nothing.
        label, receipt = shlex.quote(assignment.label), shlex.quote(str(assignment.workspace.receipt))
        finished = assignment.workspace.run(
            f"( {self.command}\n) && printf %s {label} > {receipt}",
            assignment.log,
            env=assignment.variables,
            timeout=assignment.timeout,
            for_agent=True,
            stdin=assignment.brief,
            on_first_line=assignment.announce,
        )
        assignment.answer = finished.stdout.tail.text()
        if finished.problem:
            last_words = one_line(finished.stderr.tail.text().strip().rpartition("\n")[2])
            last_words = last_words or one_line(finished.output.rpartition("\n")[2])
            raise AgentFailure(f"the agent {finished.problem}: {last_words or 'no output'}", finished.output)
