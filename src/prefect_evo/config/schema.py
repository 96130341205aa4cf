"""What a study's settings may hold. Unknown keys are errors."""

from __future__ import annotations

import hashlib
import posixpath
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from prefect_evo.objective import WALL_TIME, Limit
from prefect_evo.registry import SCORE_FORMATS, STAGES, STRATEGIES, Registry, canonical
from prefect_evo.text import listing

_YEAR = 365 * 86400
_GOALS = {
    "minimize": "min",
    "minimise": "min",
    "lower": "min",
    "maximize": "max",
    "maximise": "max",
    "higher": "max",
}


def _keyword(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


def _angle(value: Any) -> Any:
    return _keyword(value).replace("-", "_") if isinstance(value, str) else value


def _goal(value: Any) -> Any:
    return _GOALS.get(_keyword(value), _keyword(value)) if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    """Accept one item where a list is expected, and pass over empty rows."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list):
        return items
    return [item for item in items if not isinstance(item, str) or item.strip()]


def _unless_blank(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _agents(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        agents = validate(value)
    except ValidationError:
        raise ValueError('give an agent such as "codex", or a list of them') from None
    return agents[0] if isinstance(agents, list) and len(agents) == 1 else agents or None


def seconds_in(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([smhd]?)", _keyword(value)):
        return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]
    raise ValueError("give a duration such as 90, 90s, 20m or 8h")


def _percentage(value: Any) -> Any:
    """A smallest gain as text such as `1%`. A bare 0.5 could be meant either way, and is refused."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", str(value).strip())
    if not match or (float(match[1]) >= 100 if match[2] else float(match[1]) > 0.2):
        raise ValueError('give a percentage under 100, such as "1%" or "0.5%", or 0')
    return f"{float(match[1]) * (1 if match[2] else 100):.10f}".rstrip("0").rstrip(".") + "%"


def _tie_break(text: str) -> str:
    name, _, goal = text.rpartition(":")
    if not name.strip() or _goal(goal) not in ("min", "max") or '"' in name:
        raise ValueError('give a metric and its goal, such as "cost:min"')
    return f"{name.strip().lower()}:{_goal(goal)}"


def _devices(value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    names = [name for item in items for name in re.split(r"[,\s]+", str(item)) if name]
    if len({*names}) < len(names) or not all(
        re.fullmatch(r"\d{1,3}|(GPU|MIG)-[\w-]{1,64}", one) for one in names
    ):
        raise ValueError("give each device once, by its number or its UUID, such as 0,1,2,3")
    return [str(int(name)) if name.isdigit() else name for name in names]


def _inside_repo(path: str) -> str:
    normal = posixpath.normpath(path)
    if normal.startswith("/") or normal.split("/")[0] in ("..", "~", ".git"):
        raise ValueError(f"{path} must be a path inside the repository, relative to its root")
    return normal


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name.lower()):
        raise ValueError("a name is up to 64 letters, digits, - and _, starting with a letter or digit")
    return name.lower()


def _registered(registry: Registry) -> AfterValidator:
    def check(name: str) -> str:
        if not registry.knows(name := canonical(name)):
            raise ValueError(f"it should be one of {listing(registry.paths, 30)}, or a dotted path")
        return name

    return AfterValidator(check)


Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Name = Annotated[str, AfterValidator(checked_name)]
Seconds = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(seconds_in)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
RepoPath = Annotated[Text, AfterValidator(_inside_repo)]
RepoPaths = Annotated[list[RepoPath], BeforeValidator(_as_list)]
Mode = Literal["chat", "cowork", "code"]
Angle = Literal["direct", "first_principles", "edge_cases", "simplicity", "performance", "alt"]
Effort = Literal["low", "medium", "high", "max"]
Phase = Literal["before", "after"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


class Gate(Section):
    name: Name
    command: Text
    phase: Annotated[Phase, BeforeValidator(_keyword)] = "before"

    @property
    def title(self) -> str:
        return f"gate {self.name}"


class Search(Section):
    """How a run searches, and when it stops. None of it changes what a score means."""

    agent: Annotated[Text | Texts | None, WrapValidator(_agents)] = None
    agent_shell: bool = False
    agent_timeout: Seconds = 1200
    effort: Annotated[Effort | None, BeforeValidator(_keyword)] = None
    profiling: bool = True
    parallel: int = Field(2, ge=1, le=256)
    backend: Text = "worktree"
    sandboxes: int | None = Field(None, ge=1, le=512)
    seed: int | None = Field(None, ge=0, lt=2**63)

    strategy: Annotated[Text, _registered(STRATEGIES)] = "argmax"
    k: int = Field(5, ge=1)
    epsilon: float = Field(0.1, ge=0, le=1)
    temperature: float = Field(0.5, gt=0)

    combine: bool = True
    refine: int = Field(8, ge=0)
    escalate: bool = True

    experiments: int = Field(30, ge=0, le=1_000_000)
    stall: int = Field(15, ge=0)
    target: float | None = None
    time_limit: Seconds = 8 * 3600
    max_tokens: int | None = Field(None, gt=0)
    max_dollars: float | None = Field(None, gt=0)
    max_benchmark_runs: int | None = Field(None, ge=5)


class Llm(Section):
    model: Text | None = None
    fast_model: Annotated[Text | None, BeforeValidator(_unless_blank)] = None
    verifier: bool = True
    probe: bool = True
    """Whether it writes a probe for a study that should keep behaviour and has none."""
    ideator: bool | None = None
    """By default, it is asked once the search has gone some experiments without a new best."""

    @property
    def agent(self) -> str | None:
        """The model as an agent's spec."""
        return self.model and f"model:{self.model.removeprefix('model:')}"


class Ultracode(Section):
    breadth: int = Field(3, ge=1, le=len(get_args(Angle)))
    rounds: int = Field(1, ge=0, le=10)
    mode: Annotated[Mode, BeforeValidator(_keyword)] = "code"
    angles: Annotated[list[Annotated[Angle, BeforeValidator(_angle)]], BeforeValidator(_as_list)] = []
    max_workers: int = Field(4, ge=1, le=64)
    auto_tune: bool = True
    cheap_fanout: bool = False
    gates: Annotated[list[Text] | None, BeforeValidator(_as_list)] = None


class Chat(Section):
    effort: Annotated[Effort | Literal["ultracode"] | None, BeforeValidator(_keyword)] = None


class Preferences(Section):
    """What needs no study: the user's config.toml, with the same tables of pevo.toml laid over it."""

    llm: Llm = Llm()
    ultracode: Ultracode = Ultracode()
    chat: Chat = Chat()


class Automation(Section):
    """What schedules and events may do with the study. Whatever can cost money is off until allowed."""

    follow: Text = "HEAD"
    nightly: bool = False
    on_request: bool = False
    on_stop: bool | None = None
    """By default on, unless a verifier would be called."""


class StudyConfig(Section):
    name: Name = "default"
    objective: Annotated[str, Field(max_length=8000)] = ""
    benchmark: Text
    goal: Annotated[Literal["min", "max"], BeforeValidator(_goal)]
    metric: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    limits: Annotated[
        list[Annotated[str, AfterValidator(lambda text: Limit.parse(text).text)]], BeforeValidator(_as_list)
    ] = []
    tie_break: Annotated[Text, AfterValidator(_tie_break)] | None = None
    cost_metric: Annotated[Text, AfterValidator(str.lower)] | None = None
    all_tasks: bool = False
    score_format: Annotated[Text, _registered(SCORE_FORMATS)] | None = None
    gates: list[Gate] = []
    stages: Annotated[list[Annotated[Text, _registered(STAGES)]], BeforeValidator(_as_list)] = []
    screen: Text | None = None
    holdout: Text | None = None
    final_test: Text | None = None
    probe: Text | None = None
    profile: Text | None = None
    timeout: Seconds = 1800

    edit: RepoPaths = []
    protect: RepoPaths = []
    target_file: RepoPath | None = None

    setup: Text | None = None
    setup_inputs: RepoPaths = []
    link: RepoPaths = []
    python_path: RepoPaths | None = None
    pass_env: Texts = []

    score_kind: Annotated[
        Literal["auto", "speed", "memory", "size", "quality"], BeforeValidator(_keyword)
    ] = "auto"
    noise: Annotated[Literal["auto", "deterministic", "noisy"], BeforeValidator(_keyword)] = "auto"
    max_repeats: int | None = Field(None, ge=1)
    min_gain: Annotated[str, BeforeValidator(_percentage)] | None = None
    measure_time: Seconds | None = None
    pairing: Annotated[Literal["auto", "together", "in-turn"], BeforeValidator(_keyword)] = "auto"
    lanes: int = Field(1, ge=1, le=256)
    gpus: Annotated[list[str], BeforeValidator(_devices)] = []
    warm_start: bool = False
    disk_budget: ByteSize = ByteSize(20 * 10**9)
    check: bool = True
    confine: bool = False
    confine_write: Texts = []

    search: Search = Search()
    llm: Llm = Llm()
    ultracode: Ultracode = Ultracode()
    automation: Automation = Automation()

    @model_validator(mode="after")
    def _lane_for_each_gpu(self) -> StudyConfig:
        vars(self)["lanes"] = len(self.gpus) or self.lanes
        return self

    @field_validator("gates", mode="before")
    @classmethod
    def _name_gates(cls, value: Any) -> Any:
        gates = _as_list(value)
        if not isinstance(gates, list):
            return gates
        tables = [{"command": gate} if isinstance(gate, str) else gate for gate in gates]
        return [
            {"name": f"gate-{number}", **table} if isinstance(table, dict) else table
            for number, table in enumerate(tables, 1)
        ]

    @field_validator("gates")
    @classmethod
    def _distinct_gates(cls, gates: list[Gate]) -> list[Gate]:
        if len({gate.name for gate in gates}) < len(gates):
            raise ValueError("two gates have the same name")
        return gates

    @field_validator("metric")
    @classmethod
    def _spell_wall_time(cls, metric: str | None) -> str | None:
        return WALL_TIME if metric and metric.lower() == WALL_TIME else metric

    @classmethod
    def without_benchmark(cls, **values: Any) -> StudyConfig:
        """Settings for work that needs workspaces and gates, and scores nothing."""
        return cls.model_validate({"benchmark": "false", "goal": "min", **values})

    @property
    def target(self) -> str:
        """The path that `{target}` stands for."""
        return self.target_file or next(iter(self.edit), ".")

    @property
    def hidden_commands(self) -> list[str]:
        """Those of which agents see nothing."""
        return [command for command in (self.holdout, self.final_test) if command]

    @property
    def is_metered(self) -> bool:
        """Whether each run of the benchmark counts against a budget, so that none is made on the side."""
        return bool(self.search.max_benchmark_runs or self.cost_metric)

    @property
    def agents(self) -> list[str]:
        """The specs of the agents that edit."""
        return list(dict.fromkeys(_as_list(self.search.agent or self.llm.agent or "tuner")))

    @property
    def rule(self) -> str:
        """A digest of the settings that judge an edit within an epoch."""
        judging = {"min_gain", "measure_time", "max_repeats", "pairing", "all_tasks", "stages", "timeout"}
        return hashlib.sha256(self.model_dump_json(include=judging).encode()).hexdigest()[:16]

    @property
    def aim(self) -> str:
        verb = "Maximize" if self.goal == "max" else "Minimize"
        return self.objective or f"{verb} the {self.metric or 'score'} of `{self.benchmark}`"
