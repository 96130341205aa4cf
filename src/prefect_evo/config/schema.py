"""What a study's settings may hold. Unknown keys are errors."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from prefect_evo.config.setting import Effect, Section, setting, settings_of
from prefect_evo.objective import WALL_TIME, Limit
from prefect_evo.registry import SCORE_FORMATS, STAGES, STRATEGIES, Registry, canonical
from prefect_evo.text import listing

EPOCH, RULE, NEITHER = Effect.EPOCH, Effect.RULE, Effect.NEITHER

_YEAR = 365 * 86400
_GOALS = {
    **dict.fromkeys(("minimize", "minimise", "lower"), "min"),
    **dict.fromkeys(("maximize", "maximise", "higher"), "max"),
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
    are_devices = all(re.fullmatch(r"\d{1,3}|(GPU|MIG)-[\w-]{1,64}", name) for name in names)
    if not are_devices or len(set(names)) < len(names):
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


def _limit(text: str) -> str:
    return Limit.parse(text).text


def _metric(name: str) -> str:
    return WALL_TIME if name.lower() == WALL_TIME else name


def _named_gates(value: Any) -> Any:
    gates = _as_list(value)
    if not isinstance(gates, list):
        return gates
    tables = [{"command": gate} if isinstance(gate, str) else gate for gate in gates]
    return [
        {"name": f"gate-{number}", **table} if isinstance(table, dict) else table
        for number, table in enumerate(tables, 1)
    ]


def _distinct_gates(gates: list[Gate]) -> list[Gate]:
    if len({gate.name for gate in gates}) < len(gates):
        raise ValueError("two gates have the same name")
    return gates


def _registered(registry: Registry) -> AfterValidator:
    def check(name: str) -> str:
        if not registry.knows(name := canonical(name)):
            raise ValueError(f"it should be one of {listing(registry.paths, 30)}, or a dotted path")
        return name

    return AfterValidator(check)


_KEYWORD, _LIST = BeforeValidator(_keyword), BeforeValidator(_as_list)

Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Name = Annotated[str, AfterValidator(checked_name)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(seconds_in)]
Texts = Annotated[list[Text], _LIST]
RepoPath = Annotated[Text, AfterValidator(_inside_repo)]
RepoPaths = Annotated[list[RepoPath], _LIST]
Mode = Literal["chat", "cowork", "code"]
Angle = Literal["direct", "first_principles", "edge_cases", "simplicity", "performance", "alt"]
Effort = Literal["low", "medium", "high", "max"]
Phase = Literal["before", "after"]


class Gate(Section):
    name: Name
    command: Text
    phase: Annotated[Phase, _KEYWORD] = "before"

    @property
    def title(self) -> str:
        return f"gate {self.name}"


class Search(Section):
    """How a run searches, and when it stops."""

    agent: Annotated[Text | Texts | None, WrapValidator(_agents)] = setting(
        NEITHER,
        None,
        "a host such as claude-code, tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME. "
        "Several share the run",
        "--agent SPEC...",
        in_init=True,
    )
    agent_shell: bool = setting(NEITHER, False, "let a host run any command")
    agent_timeout: Seconds = setting(NEITHER, 1200, "the time for one agent call", "--agent-timeout TIME")
    effort: Annotated[Effort | None, _KEYWORD] = setting(
        NEITHER, None, "how hard models and hosts think: low, medium, high or max", "--effort LEVEL"
    )
    profiling: bool = setting(NEITHER, True, "take profiles for the briefs")
    parallel: Annotated[Positive, Field(le=256)] = setting(
        NEITHER, 2, "how many experiments run at once, up to 256", "--parallel N"
    )
    backend: Text = setting(
        NEITHER,
        "worktree",
        "where to measure: worktree, pool:PATHS, ssh:HOSTS, manual:PREFIX, modal, e2b, daytona, "
        "ray:ADDRESS, dask:ADDRESS or block:TYPE/NAME",
        "--backend SPEC",
        in_init=True,
    )
    sandboxes: Annotated[Positive, Field(le=512)] | None = setting(
        NEITHER, None, "the most sandboxes at once", "--sandboxes N"
    )
    seed: Annotated[Count, Field(lt=2**63)] | None = setting(
        NEITHER, None, "makes the search's choices repeatable", "--seed N"
    )

    strategy: Annotated[Text, _registered(STRATEGIES)] = setting(
        NEITHER,
        "argmax",
        "how a parent is chosen: argmax, top-k, epsilon-greedy, softmax, pareto-per-task or weighted",
        "--strategy NAME",
    )
    k: Positive = setting(NEITHER, 5, "how many of the best top-k and softmax choose among")
    epsilon: Annotated[float, Field(ge=0, le=1)] = setting(
        NEITHER, 0.1, "the chance of a random parent in epsilon-greedy"
    )
    temperature: PositiveFloat = setting(NEITHER, 0.5, "how evenly softmax chooses")

    combine: bool = setting(NEITHER, True, "merge wins from different branches", "--combine")
    refine: Count = setting(NEITHER, 8, "the tuner's tries at constants that a win marked", "--refine N")
    escalate: bool = setting(NEITHER, True, "try ultracode before a stall ends the run", "--escalate")

    experiments: Annotated[Count, Field(le=1_000_000)] = setting(
        NEITHER, 30, "stop after this many more experiments", "--experiments N"
    )
    stall: Count = setting(
        NEITHER, 15, "stop after this many in a row without a new best. 0 turns the rule off", "--stall N"
    )
    target: float | None = setting(NEITHER, None, "stop once the best score is this good", "--target SCORE")
    time_limit: Seconds = setting(NEITHER, 8 * 3600, "stop as soon as this time is up", "--time-limit TIME")
    max_tokens: Positive | None = setting(
        NEITHER, None, "stop once models have used this many tokens", "--max-tokens N"
    )
    max_dollars: PositiveFloat | None = setting(
        NEITHER, None, "stop once models and benchmark runs have cost this much", "--max-dollars DOLLARS"
    )
    max_benchmark_runs: Annotated[int, Field(ge=5)] | None = setting(
        NEITHER, None, "run the benchmark at most this often", "--max-benchmark-runs N"
    )


class Llm(Section):
    model: Text | None = setting(
        RULE, None, "the model for roles, and the default agent", "--model PROVIDER:NAME", in_init=True
    )
    fast_model: Annotated[Text | None, BeforeValidator(_unless_blank)] = setting(
        NEITHER, None, "the model for ultracode.cheap_fanout"
    )
    verifier: bool = setting(RULE, True, "have the verifier read each would-be win")
    probe: bool = setting(RULE, True, "have a model write a probe if there is none")
    ideator: bool | None = setting(NEITHER, None, "true or false turns the ideator always on or off")

    @property
    def agent(self) -> str | None:
        """The model as an agent's spec."""
        return self.model and f"model:{self.model.removeprefix('model:')}"


class Ultracode(Section):
    breadth: Annotated[Positive, Field(le=len(get_args(Angle)))] = setting(
        NEITHER, 3, "how many solvers work on the task, up to 6", "-b/--breadth N"
    )
    rounds: Annotated[Count, Field(le=10)] = setting(
        NEITHER, 1, "the most critiques of each attempt, up to 10. 0 skips the critic", "-r/--rounds N"
    )
    mode: Annotated[Mode, _KEYWORD] = setting(
        NEITHER, "code", "chat has no tools, cowork has files, and code also a shell", "-m/--mode MODE"
    )
    angles: Annotated[list[Annotated[Angle, BeforeValidator(_angle)]], _LIST] = setting(
        NEITHER, [], "the solvers' angles. Setting it overrides the breadth"
    )
    max_workers: Annotated[Positive, Field(le=64)] = setting(NEITHER, 4, "how many agents run at once")
    auto_tune: bool = setting(NEITHER, True, "use fewer solvers and rounds for a small model")
    cheap_fanout: bool = setting(NEITHER, False, "have the solvers use llm.fast_model", "--cheap-fanout")
    gates: Texts | None = setting(NEITHER, None, "the commands that test each attempt")


class Chat(Section):
    effort: Annotated[Effort | Literal["ultracode"] | None, _KEYWORD] = None


class Preferences(Section):
    """What needs no study: the user's config.toml, with the same tables of pevo.toml laid over it."""

    llm: Llm = Llm()
    ultracode: Ultracode = Ultracode()
    chat: Chat = Chat()


class Automation(Section):
    """What schedules and events may do with the study. Whatever can cost money is off until allowed."""

    follow: Text = setting(NEITHER, "HEAD", "the branch that the nightly run follows")
    nightly: bool = setting(NEITHER, False, "include this study in the nightly run")
    on_request: bool = setting(NEITHER, False, "let an event start a run")
    on_stop: bool | None = setting(NEITHER, None, "judge a workspace's edits when its host stops")


class StudyConfig(Section):
    name: Name = setting(NEITHER, "default", "the study's name")
    objective: Annotated[str, Field(max_length=8000)] = setting(
        RULE, "", "what agents aim for, in words", "--objective TEXT"
    )
    benchmark: Text = setting(EPOCH, ..., "the command that reports the score", "--benchmark CMD")
    goal: Annotated[Literal["min", "max"], BeforeValidator(_goal)] = setting(
        EPOCH, ..., "min or max: whether lower or higher is better", "--goal GOAL"
    )
    metric: Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_metric)] | None = setting(
        EPOCH,
        None,
        "the case or figure that is the score, or wall-time, cpu-time, peak-memory or instructions",
        "--metric NAME",
    )
    limits: Annotated[list[Annotated[str, AfterValidator(_limit)]], _LIST] = setting(
        EPOCH, [], "bounds on other metrics, such as 'memory <= 512 MB'", "--limit RULE..."
    )
    tie_break: Annotated[Text, AfterValidator(_tie_break)] | None = setting(
        EPOCH, None, "a metric that decides between equal scores", "--tie-break NAME:GOAL"
    )
    cost_metric: Annotated[Text, AfterValidator(str.lower)] | None = setting(
        EPOCH, None, "the metric that is one run's cost in dollars", "--cost-metric NAME"
    )
    all_tasks: bool = setting(RULE, False, "the tasks are all that matter, not a sample", "--all-tasks")
    score_format: Annotated[Text, _registered(SCORE_FORMATS)] | None = setting(
        EPOCH, None, "read only this tool's format", users_only=True
    )
    gates: Annotated[list[Gate], BeforeValidator(_named_gates), AfterValidator(_distinct_gates)] = setting(
        EPOCH, [], "commands that must pass", "--gate CMD..."
    )
    stages: Annotated[list[Annotated[Text, _registered(STAGES)]], _LIST] = setting(
        RULE, [], "checks from plug-ins, for each would-be win", users_only=True
    )
    screen: Text | None = setting(EPOCH, None, "a cheap benchmark that drops losers first", "--screen CMD")
    holdout: Text | None = setting(
        EPOCH, None, "a second benchmark, hidden from agents", "--holdout CMD", hidden=True
    )
    final_test: Text | None = setting(
        EPOCH, None, "a benchmark that runs only at the close and at ship", "--final-test CMD", hidden=True
    )
    probe: Text | None = setting(
        EPOCH, None, "a command whose output for each $PEVO_SEED must not change", "--probe CMD"
    )
    profile: Text | None = setting(NEITHER, None, "a profiler command of your own", "--profile CMD")
    timeout: Seconds = setting(RULE, 1800, "the time for each benchmark, gate and set-up", "--timeout TIME")

    edit: RepoPaths = setting(RULE, [], "the only files that agents may change", "--edit GLOB...")
    protect: RepoPaths = setting(RULE, [], "files that agents may not change", "--protect GLOB...")
    target_file: RepoPath | None = setting(RULE, None, "the file that {target} stands for")

    setup: Text | None = setting(EPOCH, None, "the command that prepares a workspace", "--setup CMD")
    setup_inputs: RepoPaths = setting(EPOCH, [], "more paths whose change makes set-up run again")
    link: RepoPaths = setting(EPOCH, [], "ignored files or folders that workspaces need", "--link PATH...")
    python_path: RepoPaths | None = setting(EPOCH, None, "folders that come first on PYTHONPATH")
    pass_env: Texts = setting(
        EPOCH, [], "withheld variables to pass on, such as a model key", "--pass-env NAME...", users_only=True
    )

    score_kind: Annotated[Literal["auto", "speed", "memory", "size", "quality"], _KEYWORD] = setting(
        EPOCH, "auto", "what the score measures: speed, memory, size or quality", "--score-kind KIND"
    )
    noise: Annotated[Literal["auto", "deterministic", "noisy"], _KEYWORD] = setting(
        EPOCH, "auto", "noisy or deterministic, to skip the test for noise", "--noise KIND"
    )
    max_repeats: Positive | None = setting(
        RULE,
        None,
        "the most pairs of runs in one comparison. Under 5, it accepts likely gains without proof",
        "--max-repeats N",
    )
    min_gain: Annotated[str, BeforeValidator(_percentage)] | None = setting(
        RULE, None, "the smallest gain that is kept, such as 0.5%", "--min-gain PERCENT"
    )
    measure_time: Seconds | None = setting(RULE, None, "the time for one comparison", "--measure-time TIME")
    pairing: Annotated[Literal["auto", "together", "in-turn"], _KEYWORD] = setting(
        RULE, "auto", "whether a pair of runs shares one core: together or in-turn", "--pairing HOW"
    )
    lanes: Annotated[Positive, Field(le=256)] = setting(
        RULE, 1, "how many noisy comparisons may run at once", "--lanes N"
    )
    gpus: Annotated[list[str], BeforeValidator(_devices)] = setting(
        RULE, [], "give each run one of these devices to itself, such as 0,1", "--gpus LIST"
    )
    warm_start: bool = setting(EPOCH, False, "give an experiment its parent's checkpoint", "--warm-start")
    disk_budget: ByteSize = setting(
        NEITHER, ByteSize(20 * 10**9), "the space for the wins' checkpoints and artifacts"
    )
    check: bool = setting(NEITHER, True, "run pevo check before each epoch", "--check", users_only=True)
    confine: bool = setting(
        RULE, False, "restrict what agents and commands can reach", "--confine", users_only=True
    )
    confine_write: Texts = setting(
        RULE, [], "folders that confined agents and set-up may still write to", users_only=True
    )

    search: Search = Search()
    llm: Llm = Llm()
    ultracode: Ultracode = Ultracode()
    automation: Automation = Automation()

    @model_validator(mode="after")
    def _lane_for_each_gpu(self) -> StudyConfig:
        vars(self)["lanes"] = len(self.gpus) or self.lanes
        return self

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
        return [command for key in HIDDEN if (command := getattr(self, key))]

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
        # Defaults are left out, so that a new setting changes no study's rule.
        judging = {
            key: value
            for key, value in self.by_key().items()
            if SETTINGS[key].effect is RULE and value != SETTINGS[key].default
        }
        return hashlib.sha256(json.dumps(judging, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def aim(self) -> str:
        verb = "Maximize" if self.goal == "max" else "Minimize"
        return self.objective or f"{verb} the {self.metric or 'score'} of `{self.benchmark}`"

    def by_key(self) -> dict[str, Any]:
        """Each setting's value as plain data, under its key in `SETTINGS`."""
        values = self.model_dump()
        return {key: reduce(getitem, key.split("."), values) for key in SETTINGS}


SETTINGS = settings_of(StudyConfig)
HIDDEN = [key for key, one in SETTINGS.items() if one.hidden]
"""The keys of the commands of which agents see nothing."""
