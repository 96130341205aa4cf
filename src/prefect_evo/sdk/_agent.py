"""One model with a system prompt and its tools, and several of them at once."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prefect_evo.coding_agents.base import EditRequest
from prefect_evo.coding_agents.conversation import ModelConversation, Tools
from prefect_evo.coding_agents.editor import CATEGORIES, Editor
from prefect_evo.coding_agents.model import connect, with_provider
from prefect_evo.config.load import user_file
from prefect_evo.config.schema import Search
from prefect_evo.errors import AgentFailure, Failure, PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.supervisor import supervised
from prefect_evo.ultracode.pipeline import fan_out
from prefect_evo.ultracode.records import AgentCall, Limits, UltraConfig, UltraResult
from prefect_evo.ultracode.settings import ProjectContext
from prefect_evo.ultracode.standalone import new_logs, open_standalone_env

_ONLY_IN_EVI = {
    *("ask", "calendar", "computer", "custom", "federation", "image", "mcp", "memory", "meta", "ocr", "pdf"),
    *("session", "skills", "sqlite", "subagent", "vision", "voice", "web"),
}


@dataclass(frozen=True)
class Agent:
    system_prompt: str
    model: str
    base_url: str | None = None
    tools: Sequence[Callable[..., Any]] = ()
    categories: frozenset[str] | None = None
    """With None it has the tools of the mode in ultracode, and none elsewhere."""
    max_turns: int = 50

    def run(self, task: str) -> str:
        """Run a task, and return the answer.

        With file tools it works on a copy, and the answer ends with where its changes are.
        """
        here = ProjectContext.of(Path.cwd())
        limits, tools = Limits(new_logs(here), Search().agent_timeout), self.categories or frozenset()
        call = AgentCall("solve", "agent", self.system_prompt, task, limits)
        result = UltraResult(task, "", [], UltraConfig())
        with supervised(), open_standalone_env(here, task, tools, limits.logs, gates=[]) as env:
            if env:
                result.answer, commit = env.edit(replace(call, start=env.base), self.edit)
                result.commit = commit if env.repo.changes(env.base, commit) else None
                env.deliver(result)
            else:
                result.answer = self.ask(call)
        if result.commit:
            return f"{result.answer}\n\nIts changes are in {result.branch or result.folder}".lstrip()
        if not result.answer:
            raise AgentFailure(f"it gave no answer within {self.max_turns} turns")
        return result.answer

    def ask(self, call: AgentCall) -> str:
        limits = call.log, call.limits.timeout, call.limits.usage.add
        conversation = ModelConversation(self._connect, *limits, max_requests=self.max_turns)
        return conversation.ask(call.request, self.system_prompt or None, Tools(self.tools).offered)

    def edit(self, edit_request: EditRequest) -> None:
        task = edit_request.task
        assert task
        task = replace(task, role=self.system_prompt, categories=self.within(task.categories))
        Editor(self._connect, edit_request, self.max_turns).carry_out(task, extra=self.tools)

    def within(self, allowed: frozenset[str]) -> frozenset[str]:
        """Its own categories, less those that go beyond what is allowed."""
        if self.categories is None:
            return allowed
        harmless = {"read", "index", "git"} if allowed else set()
        return self.categories & {*allowed, *harmless, *(["code"] if "shell" in allowed else [])}

    def _connect(self) -> Any:
        return connect(self.model, self.base_url)


def build_agent(
    system_prompt: str | None = None,
    model: str | None = None,
    backend: str | None = None,
    *,
    tools: Sequence[Callable[..., Any]] | None = None,
    tool_categories: Iterable[str] | None = None,
) -> Agent:
    """An agent on `model`, or else on `llm.model`.

    Args:
        backend: A provider's name, or the URL of a server that speaks OpenAI's API.
        tools: Functions with type annotations and a docstring.
        tool_categories: Of read, index, fs, git, code and shell.
    """
    usual = ProjectContext.of(Path.cwd()).preferences.llm.model
    if not (name := model or usual):
        fix = f'pass model="PROVIDER:NAME", or set it under [llm] in {user_file()}.'
        raise PevoError("No model is set.", fix)
    url = backend if backend and "://" in backend else None
    if backend:
        provider = "openai" if url else backend
        name = f"{provider}:{name.removeprefix(f'{provider}:')}"
    categories = None if tool_categories is None else _known(tool_categories)
    return Agent(system_prompt or "", with_provider(name, usual), url, tuple(tools or ()), categories)


def run_subagents_parallel(
    tasks: Iterable[str],
    *,
    system_prompt: str,
    tool_categories: Iterable[str] = (),
    max_turns: int = 6,
    max_workers: int = 4,
) -> list[tuple[str, str]]:
    """Run subagents side by side.

    Each task with its answer, in the order given. The answer of one that failed starts with `ERROR:`.
    """
    if not (tasks := list(tasks)):
        return []
    agent = replace(build_agent(system_prompt, tool_categories=tool_categories), max_turns=max_turns)
    return fan_out(lambda task: (task, or_error(lambda: agent.run(task))), tasks, max_workers)


def or_error(answer: Callable[[], str]) -> str:
    try:
        return answer()
    except (Failure, PevoError) as error:
        return mask(f"ERROR: {error}")


def _known(categories: Iterable[str]) -> frozenset[str]:
    names = {name.strip().lower() for name in ([categories] if isinstance(categories, str) else categories)}
    if unknown := sorted(names - CATEGORIES.keys() - _ONLY_IN_EVI):
        raise ValueError(f"There is no tool category {unknown[0]!r}. Choose from {', '.join(CATEGORIES)}.")
    if absent := sorted(names & _ONLY_IN_EVI):
        warnings.warn(f"prefect-evo has no tools for {', '.join(absent)}.", stacklevel=3)
    return frozenset(names - _ONLY_IN_EVI)
