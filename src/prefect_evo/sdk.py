"""Ultracode and parallel subagents from Python, with the signatures of `evi.sdk`."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.base import EditRequest
from prefect_evo.coding_agents.conversation import ModelConversation
from prefect_evo.coding_agents.editor import CATEGORIES, MODES, Editor
from prefect_evo.coding_agents.model import ModelAgent, with_provider
from prefect_evo.config.load import user_file, validated
from prefect_evo.config.schema import Angle, Search, Ultracode
from prefect_evo.errors import AgentFailure, Failure, Interrupted, PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.process.fan_out import fan_out
from prefect_evo.process.supervisor import supervised
from prefect_evo.ultracode.journal import new_logs
from prefect_evo.ultracode.pipeline import Pipeline
from prefect_evo.ultracode.records import AgentCall, Limits, UltraConfig, UltraResult, UltraStage
from prefect_evo.ultracode.settings import ProjectContext, require_task
from prefect_evo.ultracode.solver_env import open_solver_env
from prefect_evo.ultracode.team import Team, perform

__all__ = [
    "PevoError",
    "UltraConfig",
    "UltraResult",
    "UltraStage",
    "build_agent",
    "fan_out",
    "make_runner",
    "run_subagents_parallel",
    "run_ultracode",
]

RunOne = Callable[[str, str, str, str], str]
NO_TOOLS = "none"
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
    account: Account | None = None
    """Without one, each task has a budget of its own."""

    def run(self, task: str, *, max_dollars: float | None = None) -> str:
        """Run a task, and return the answer.

        With file tools it works on a copy, and the answer ends with where its changes are.
        """
        here = ProjectContext.of(Path.cwd())
        account = self.account or here.account(max_dollars=max_dollars)
        limits, tools = (
            Limits(new_logs(here), Search().agent_timeout, account),
            self.categories or frozenset(),
        )
        call = AgentCall("solve", "agent", self.system_prompt, task, limits)
        result = UltraResult(task, "", [], UltraConfig())
        with supervised(), open_solver_env(here, task, tools, limits.logs, gates=[]) as env:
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
        question = replace(call.question(), role=self.system_prompt)
        return ModelConversation(self._connect, question, self.max_turns).ask(self.tools)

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
        return ModelAgent(self.model, self.base_url).connect()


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
    max_dollars: float | None = None,
) -> list[tuple[str, str]]:
    """Run subagents side by side, on one budget.

    Each task with its answer, in the order given. The answer of one that failed starts with `ERROR:`.
    """
    if not (tasks := list(tasks)):
        return []
    account = ProjectContext.of(Path.cwd()).account(max_dollars=max_dollars)
    agent = build_agent(system_prompt, tool_categories=tool_categories)
    agent = replace(agent, max_turns=max_turns, account=account)
    return fan_out(lambda task: (task, _or_error(lambda: agent.run(task))), tasks, max_workers)


def _or_error(answer: Callable[[], str]) -> str:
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


@dataclass(frozen=True)
class Runner:
    factory: Callable[..., Agent]
    models: Mapping[str, str]
    pool: Sequence[Mapping[str, Any]]
    _calls: "itertools.count[int]" = field(default_factory=itertools.count)

    def __call__(self, system_prompt: str, task: str, mode: str, stage: str = "") -> str:
        def answer() -> str:
            agent = self._agent(system_prompt, stage, next(self._calls) if stage == "solve" else 0)
            return replace(agent, categories=agent.within(MODES.get(mode, frozenset()))).run(task)

        return _or_error(answer)

    def ask(self, call: AgentCall) -> str:
        return self._agent(call.role, call.stage, call.index).ask(call)

    def edit(self, call: AgentCall, edit_request: EditRequest) -> None:
        self._agent(call.role, call.stage, call.index).edit(edit_request)

    def _agent(self, role: str, stage: str, index: int) -> Agent:
        if stage == "solve" and self.pool:
            target = self.pool[index % len(self.pool)]
            return self.factory(role, target["model"], *filter(None, [target.get("backend")]))
        agent = self.factory(role, self.models.get(stage))
        return agent if stage in ("solve", "synthesize") else replace(agent, tools=())


@dataclass(frozen=True)
class _Plain:
    """A callable of the user's. It is given no workspace."""

    run_one: RunOne
    mode: str

    def ask(self, call: AgentCall) -> str:
        mode = self.mode if call.stage == "solve" else NO_TOOLS
        call.limits.account(0, None)
        try:
            text = self.run_one(call.role, call.request, mode, call.stage)
        except Interrupted:
            raise
        except Exception as error:  # noqa: BLE001 - the user's code, and one failed solver must not sink the run.
            raise AgentFailure(f"{type(error).__name__}: {error}") from None
        if text.startswith("ERROR:"):
            raise AgentFailure(text.removeprefix("ERROR:").strip())
        return text

    def edit(self, call: AgentCall, edit_request: EditRequest) -> None:
        edit_request.answer = self.ask(call)


def make_runner(
    agent_factory: Callable[..., Agent],
    stage_models: Mapping[str, str] | None = None,
    fanout_pool: Sequence[Mapping[str, Any]] | None = None,
) -> RunOne:
    """A `run_one` with which every solver has a workspace of its own, made from the current folder.

    Args:
        agent_factory: Takes a system prompt and a model or None, and returns what `build_agent` does.
        stage_models: Models for decompose, solve, verify or synthesize.
        fanout_pool: Tables of `model` and `backend`, which the solvers take in turn. The factory is then
            given the backend too.
    """
    return Runner(agent_factory, dict(stage_models or {}), list(fanout_pool or ()))


def run_ultracode(
    task: str,
    *,
    run_one: RunOne,
    cfg: UltraConfig | None = None,
    on_stage: Callable[[UltraStage], None] | None = None,
    max_dollars: float | None = None,
) -> UltraResult:
    """Solve a task from several angles.

    Raises a `ValueError` for a bad `cfg`, before any agent runs, and a `PevoError` if every solver fails.

    Args:
        run_one: Takes a system prompt, a task, a mode or "none", and the stage's name.
        on_stage: Told of each stage as it ends, from the thread that ran it.
        max_dollars: The budget of the agents of `make_runner`.
    """
    task, cfg, here = require_task(task), _checked(cfg or UltraConfig()), ProjectContext.of(Path.cwd())
    account = here.account(max_dollars=max_dollars)
    limits, tools = Limits(new_logs(here), Search().agent_timeout, account), frozenset[str]()
    team: Team = _Plain(run_one, cfg.mode)
    if isinstance(run_one, Runner):
        team, tools = replace(run_one, models={**cfg.stage_models, **run_one.models}), MODES[cfg.mode]
    gates = here.preferences.ultracode.gates
    with supervised(), open_solver_env(here, task, tools, limits.logs, gates) as env:
        return Pipeline(task, cfg, limits, partial(perform, team, env), env, on_stage).run()


def _checked(cfg: UltraConfig) -> UltraConfig:
    """Check the settings. As in eVi, numbers are held to their range."""
    held = {"breadth": min(max(cfg.breadth, 1), len(get_args(Angle))), "rounds": max(cfg.rounds, 0)}
    values = asdict(cfg) | held | {"max_workers": min(max(cfg.max_workers, 1), 64)}
    del values["stage_models"]
    try:
        return replace(cfg, **validated(Ultracode, values, "UltraConfig").model_dump(include={*values}))
    except PevoError as error:
        raise ValueError(str(error)) from None
