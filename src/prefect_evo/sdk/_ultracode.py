"""The pipeline around a callable of the user's, or around agents with workspaces."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from prefect_evo.coding_agents.base import EditRequest
from prefect_evo.coding_agents.editor import MODES
from prefect_evo.config.load import validated
from prefect_evo.config.schema import Angle, Search, Ultracode
from prefect_evo.errors import AgentFailure, Interrupted, PevoError
from prefect_evo.process.supervisor import supervised
from prefect_evo.sdk._agent import Agent, or_error
from prefect_evo.ultracode.pipeline import Pipeline
from prefect_evo.ultracode.records import AgentCall, Limits, UltraConfig, UltraResult, UltraStage
from prefect_evo.ultracode.settings import ProjectContext, require_task
from prefect_evo.ultracode.standalone import new_logs, open_standalone_env
from prefect_evo.ultracode.team import Team, perform

RunOne = Callable[[str, str, str, str], str]
NO_TOOLS = "none"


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

        return or_error(answer)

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
) -> UltraResult:
    """Solve a task from several angles.

    Raises a `ValueError` for a bad `cfg`, before any agent runs, and a `PevoError` if every solver fails.

    Args:
        run_one: Takes a system prompt, a task, a mode or "none", and the stage's name.
        on_stage: Told of each stage as it ends, from the thread that ran it.
    """
    task, cfg, here = require_task(task), _checked(cfg or UltraConfig()), ProjectContext.of(Path.cwd())
    limits, tools = Limits(new_logs(here), Search().agent_timeout), frozenset[str]()
    team: Team = _Plain(run_one, cfg.mode)
    if isinstance(run_one, Runner):
        team, tools = replace(run_one, models={**cfg.stage_models, **run_one.models}), MODES[cfg.mode]
    gates = here.preferences.ultracode.gates
    with supervised(), open_standalone_env(here, task, tools, limits.logs, gates) as env:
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
