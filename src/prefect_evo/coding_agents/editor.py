"""A model making one edit, with tools or in plain text."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic_ai.models import Model

from prefect_evo.coding_agents import plain
from prefect_evo.coding_agents.base import EditRequest, TaskOptions
from prefect_evo.coding_agents.conversation import ModelConversation, Tools
from prefect_evo.coding_agents.file_tools import FileTools
from prefect_evo.coding_agents.run_tools import RunTools
from prefect_evo.errors import Failure
from prefect_evo.execution.tries import TryRequest
from prefect_evo.outcome import Outcome
from prefect_evo.prompts import prompt
from prefect_evo.repo import user_repo
from prefect_evo.text import fenced, tail

_READING = ("list_files", "read_file", "search")
CATEGORIES = {
    "read": _READING,
    "index": ("list_files", "search"),
    "fs": (*_READING, "edit_file", "write_file", "delete_file"),
    "git": ("git_log",),
    "code": ("run_python",),
    "shell": ("run_command", "run_gates"),
}
MODES = {"chat": frozenset[str](), "cowork": frozenset({"fs"}), "code": frozenset({"fs", "shell"})}


class Editor:
    def __init__(self, connect: Callable[[], Model], edit_request: EditRequest, max_requests: int) -> None:
        self._edit_request = edit_request
        self._file_tools = FileTools(edit_request.workspace, edit_request.scope)
        self._conversation = ModelConversation(
            connect,
            edit_request.log,
            edit_request.timeout,
            edit_request.spend,
            may_go_on=edit_request.may_spend,
            max_requests=max_requests,
            effort=edit_request.effort,
            give_up=edit_request.should_give_way,
            has_slow_tools=edit_request.try_seconds > 240,
        )

    def with_tools(self) -> bool:
        """Whether the model managed an answer this way. If not, nothing has changed."""
        file_tools = self._file_tools
        files = [getattr(file_tools, name) for name in CATEGORIES["fs"]]
        tools = Tools([self.state_hypothesis, *files, *RunTools(self._edit_request).offered()])
        reply = self._conversation.ask_with(tools, self._edit_request.brief, prompt("editor"))
        if reply is None:
            return False
        self._require_whole()
        if not tools.calls and not plain.apply_reply(file_tools, reply, shown=()):
            return False
        self._edit_request.announce(plain.idea_in(reply))
        return True

    def with_plain_text(self) -> None:
        edit_request = self._edit_request
        if not edit_request.may_spend():
            return
        files = plain.files_to_show(self._file_tools, edit_request.scope, edit_request.brief)
        brief, objective = edit_request.brief, edit_request.objective
        reply = self._conversation.ask(prompt("editor-plain", brief=brief, files=files, objective=objective))
        edit_request.announce(plain.idea_in(reply))
        self._require_whole()
        plain.apply_reply(self._file_tools, reply, files)

    def carry_out(
        self, task: TaskOptions, *, tools: bool = True, extra: Sequence[Callable[..., Any]] = ()
    ) -> None:
        """Do a task in words. A model that calls no tool may still write files, as fenced code."""
        request = self._edit_request.objective
        box = Tools([*self._tools_of(task.categories), *extra] if tools else [])
        answer = self._conversation.ask_with(box, request, task.role)
        if answer is None:
            answer = self._conversation.ask(request, task.role)
        self._edit_request.answer = answer
        if not box.calls and "fs" in task.categories:
            if "```" in answer:
                self._require_whole()
            plain.apply_reply(self._file_tools, answer, shown=())

    def state_hypothesis(self, idea: str) -> str:
        """Say what you are about to try, so that parallel experiments try something else.

        Args:
            idea: One line.
        """
        self._edit_request.announce(idea)
        return "Noted."

    def _tools_of(self, categories: Iterable[str]) -> list[Callable[..., str]]:
        files, commands = self._file_tools, _Commands(self._edit_request)
        names = dict.fromkeys(name for category in sorted(categories) for name in CATEGORIES[category])
        return [getattr(files if hasattr(files, name) else commands, name) for name in names]

    def _require_whole(self) -> None:
        if self._conversation.was_cut_off:
            raise Failure(Outcome.BAD_EDIT, "the model's reply was cut off at its limit on output")


class _Commands:
    """The tools that run something. Their docstrings are what the model reads about them."""

    def __init__(self, edit_request: EditRequest) -> None:
        self._edit_request = edit_request

    def run_command(self, command: str) -> str:
        """Run a shell command in the project's folder, and see the end of its output.

        Args:
            command: As for sh -c.
        """
        workspace, timeout = self._edit_request.workspace, self._edit_request.timeout
        log = workspace.scratch / "command.log"
        finished = workspace.run(["sh", "-c", command], log, timeout=timeout, network=True)
        return f"It {finished.problem or 'succeeded'}.\n{fenced(finished.output)}"

    def run_python(self, source: str) -> str:
        """Run a Python program in the project's folder, and see the end of its output.

        Args:
            source: The whole program.
        """
        return self.run_command(f"python3 -c {shlex.quote(source)}")

    def run_gates(self) -> str:
        """Run the gates, such as the tests, on the files as they are now."""
        return fenced(self._edit_request.run_try(TryRequest()).report)

    def git_log(self, path: str = ".") -> str:
        """List the latest commits.

        Args:
            path: Only those that changed this file or folder.
        """
        options = ("-30", "--date=short", "--format=%h %ad %s", "--reverse")
        listed = user_repo.log(self._edit_request.workspace.spec.repo, *options, "--", path)
        return tail(listed) or "(nothing)"
