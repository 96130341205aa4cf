"""The pipeline around a callable of the user's, or around agents with workspaces."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from prefect_evo.core.config.load import validated
from prefect_evo.core.config.schema import Angle, Search, Ultracode
from prefect_evo.core.editing.assignment import Assignment
from prefect_evo.core.editing.toolbox import MODES
from prefect_evo.core.errors import AgentFailure, Interrupted, PevoError
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.ultra.pipeline import Pipeline
from prefect_evo.core.ultra.records import Terms, Turn, UltraConfig, UltraResult, UltraStage
from prefect_evo.core.ultra.settings import Surroundings, require_task
from prefect_evo.core.ultra.studio import new_logs, open_studio
from prefect_evo.core.ultra.workshop import Team, perform
from prefect_evo.sdk._agent import Agent, or_error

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

    def ask(self, turn: Turn) -> str:
        return self._agent(turn.role, turn.stage, turn.seat).ask(turn)

    def edit(self, turn: Turn, assignment: Assignment) -> None:
        self._agent(turn.role, turn.stage, turn.seat).edit(assignment)

    def _agent(self, role: str, stage: str, seat: int) -> Agent:
        if stage == "solve" and self.pool:
            target = self.pool[seat % len(self.pool)]
            return self.factory(role, target["model"], *filter(None, [target.get("backend")]))
        agent = self.factory(role, self.models.get(stage))
        return agent if stage in ("solve", "synthesize") else replace(agent, tools=())


@dataclass(frozen=True)
class _Plain:
    """A callable of the user's. It is given no workspace."""

    run_one: RunOne
    mode: str

    def ask(self, turn: Turn) -> str:
        try:
            text = self.run_one(
                turn.role, turn.request, self.mode if turn.stage == "solve" else NO_TOOLS, turn.stage
            )
        except Interrupted:
            raise
        except Exception as error:  # noqa: BLE001 - the user's code, and one failed solver must not sink the run.
            raise AgentFailure(f"{type(error).__name__}: {error}") from None
        if text.startswith("ERROR:"):
            raise AgentFailure(text.removeprefix("ERROR:").strip())
        return text

    def edit(self, turn: Turn, assignment: Assignment) -> None:
        assignment.answer = self.ask(turn)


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
    """Raises a `ValueError` for a bad `cfg`, before any agent runs, and a `PevoError` if every solver fails.

    Args:
        run_one: Takes a system prompt, a task, a mode or "none", and the stage's name.
        on_stage: Told of each stage as it ends, from the thread that ran it.
    """
    task, cfg, here = require_task(task), _checked(cfg or UltraConfig()), Surroundings.of(Path.cwd())
    terms, tools = Terms(new_logs(here), Search().agent_timeout), frozenset[str]()
    team: Team = _Plain(run_one, cfg.mode)
    if isinstance(run_one, Runner):
        team, tools = replace(run_one, models={**cfg.stage_models, **run_one.models}), MODES[cfg.mode]
    gates = here.preferences.ultracode.gates
    with (
        supervised(),
        open_studio(here, task, tools, terms.logs, gates) if tools else contextlib.nullcontext() as studio,
    ):
        result = Pipeline(task, cfg, terms, partial(perform, team, studio), studio, on_stage).run()
        if studio:
            studio.deliver(result)
    return result


def _checked(cfg: UltraConfig) -> UltraConfig:
    """As in eVi, numbers are held to their range."""
    held = {"breadth": min(max(cfg.breadth, 1), len(get_args(Angle))), "rounds": max(cfg.rounds, 0)}
    values = asdict(cfg) | held | {"max_workers": min(max(cfg.max_workers, 1), 64)}
    del values["stage_models"]
    try:
        return replace(cfg, **validated(Ultracode, values, "UltraConfig").model_dump(include={*values}))
    except PevoError as error:
        raise ValueError(str(error)) from None
