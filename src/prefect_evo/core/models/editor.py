"""A model making one edit, with tools or in plain text."""

from collections.abc import Callable

from pydantic_ai.models import Model

from prefect_evo.core.editing import plain
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.desk import Desk
from prefect_evo.core.models.conversation import Conversation, RequestRejected
from prefect_evo.core.models.tools import Tools
from prefect_evo.core.prompts import prompt
from prefect_evo.core.text import fenced


class Editor:
    def __init__(self, connect: Callable[[], Model], assignment: Assignment, max_requests: int) -> None:
        self._assignment = assignment
        self._desk = Desk(assignment.workspace, assignment.scope)
        self._conversation = Conversation(
            connect,
            assignment.log,
            assignment.timeout,
            assignment.spend,
            may_go_on=assignment.may_spend,
            max_requests=max_requests,
        )

    def with_tools(self) -> bool:
        """Whether the model managed an answer this way. If not, nothing has changed."""
        desk = self._desk
        actions: list[Callable[..., str]] = [
            *(self.state_hypothesis, desk.list_files, desk.read_file, desk.search),
            *(desk.edit_file, desk.write_file, desk.delete_file, self.run_gates, self.try_benchmark),
        ]
        tools = Tools(actions)
        try:
            reply = self._conversation.ask(self._assignment.brief, prompt("editor"), tools.offered)
        except RequestRejected as refusal:
            if tools.calls or not refusal.for_its_tools:
                raise
            return False
        if not tools.calls and not plain.apply_reply(desk, reply, shown=()):
            return False
        self._assignment.announce(plain.idea_in(reply))
        return True

    def with_plain_text(self) -> None:
        assignment = self._assignment
        if not assignment.may_spend():
            return
        files = plain.files_to_show(self._desk, assignment.scope, assignment.brief)
        request = prompt("editor-plain", brief=assignment.brief, files=files, objective=assignment.objective)
        reply = self._conversation.ask(request)
        assignment.announce(plain.idea_in(reply))
        plain.apply_reply(self._desk, reply, files)

    def state_hypothesis(self, idea: str) -> str:
        """Say what you are about to try, so that parallel experiments try something else.

        Args:
            idea: One line.
        """
        self._assignment.announce(idea)
        return "Noted."

    def run_gates(self) -> str:
        """Run the gates, such as the tests, on the files as they are now."""
        return fenced(self._assignment.attempt(benchmark=False)[1])

    def try_benchmark(self) -> str:
        """Run the gates and the benchmark once, for your own use. The score that counts is measured later."""
        return fenced(self._assignment.attempt(benchmark=True)[1])
