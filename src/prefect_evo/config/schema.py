"""What a study's settings may hold. Unknown keys are errors."""

from __future__ import annotations

import hashlib
import json
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    WrapValidator,
    model_validator,
)

from prefect_evo.config.fields import (
    KEYWORD,
    LIST,
    Count,
    LinkPaths,
    Name,
    Positive,
    RepoPath,
    RepoPaths,
    Seconds,
    Text,
    Texts,
    angle_in,
    as_list,
    confine_in,
    devices_in,
    goal_in,
    limit_in,
    metric_in,
    named_gates,
    one_or_more_agents,
    percentage_in,
    registered,
    tie_break_in,
    unless_blank,
)
from prefect_evo.config.setting import Effect, Section, setting, settings_of
from prefect_evo.registry import SCORE_FORMATS, STAGES, STRATEGIES

EPOCH, RULE, NEITHER = Effect.EPOCH, Effect.RULE, Effect.NEITHER

Mode = Literal["chat", "cowork", "code"]
Angle = Literal["direct", "first_principles", "edge_cases", "simplicity", "performance", "alt"]
Effort = Literal["low", "medium", "high", "max"]
Phase = Literal["before", "after"]


class Gate(Section):
    name: Name
    command: Text
    phase: Annotated[Phase, KEYWORD] = "before"

    @property
    def title(self) -> str:
        return f"gate {self.name}"


def _distinct_gates(gates: list[Gate]) -> list[Gate]:
    if len({gate.name for gate in gates}) < len(gates):
        raise ValueError("two gates have the same name")
    return gates


class Search(Section):
    """How a run searches, and when it stops."""

    agent: Annotated[Text | Texts | None, WrapValidator(one_or_more_agents)] = setting(
        NEITHER,
        None,
        "a host such as claude-code, tuner, model:PROVIDER:NAME, command:SHELL or block:TYPE/NAME. "
        "Several share the run",
        "--agent SPEC...",
        in_init=True,
    )
    agent_shell: bool = setting(NEITHER, False, "let a host run any command")
    agent_timeout: Seconds = setting(NEITHER, 1200, "the time for one agent call", "--agent-timeout TIME")
    effort: Annotated[Effort | None, KEYWORD] = setting(
        NEITHER, None, "how hard models and hosts think: low, medium, high or max", "--effort LEVEL"
    )
    profiling: bool = setting(NEITHER, True, "take profiles for the briefs")
    parallel: Annotated[Positive, Field(le=256)] = setting(
        NEITHER, 2, "how many agents work at once, up to 256", "--parallel N"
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
        NEITHER, None, "the most remote machines or containers at once", "--sandboxes N"
    )
    seed: Annotated[Count, Field(lt=2**63)] | None = setting(
        NEITHER, None, "makes the search's choices repeatable", "--seed N"
    )

    strategy: Annotated[Text, registered(STRATEGIES)] = setting(
        NEITHER,
        "lines",
        "how a parent is chosen: lines, argmax, top-k, epsilon-greedy, softmax, pareto-per-task or weighted",
        "--strategy NAME",
    )
    lines: Annotated[Positive, Field(le=256)] = setting(
        NEITHER, 3, "how many lines, or chains of experiments by one agent, a search starts with", "--lines N"
    )
    k: Positive = setting(
        NEITHER, 5, "how many of the best experiments the strategies top-k and softmax choose among"
    )
    epsilon: Annotated[float, Field(ge=0, le=1)] = setting(
        NEITHER, 0.1, "the chance of a random parent in epsilon-greedy"
    )
    temperature: PositiveFloat = setting(NEITHER, 0.5, "how evenly softmax chooses")

    combine: bool = setting(NEITHER, True, "merge wins from different branches", "--combine")
    refine: Count = setting(NEITHER, 8, "the tuner's tries at constants that a win marked", "--refine N")
    escalate: bool = setting(NEITHER, True, "replace a line that has stalled with a fresh one", "--escalate")

    experiments: Annotated[Count, Field(le=1_000_000)] = setting(
        NEITHER, 30, "stop after this many more experiments by agents", "--experiments N"
    )
    stall: Count = setting(
        NEITHER,
        15,
        "stop after this many experiments in a row without a new best. 0 turns the rule off",
        "--stall N",
    )
    target: float | None = setting(NEITHER, None, "stop once the best score is this good", "--target SCORE")
    time_limit: Seconds = setting(NEITHER, 8 * 3600, "stop as soon as this time is up", "--time-limit TIME")
    max_tokens: Positive | None = setting(
        NEITHER, None, "stop once models have used this many tokens", "--max-tokens N"
    )
    max_dollars: PositiveFloat | None = setting(
        NEITHER,
        None,
        "stop once models and benchmark runs have cost this much",
        "--max-dollars DOLLARS",
        in_init=True,
    )
    default_budget: bool = setting(
        NEITHER, True, "keep models to 10 dollars if no other budget is set", "--default-budget"
    )
    max_benchmark_runs: Annotated[int, Field(ge=5)] | None = setting(
        NEITHER, None, "run the benchmark at most this often", "--max-benchmark-runs N"
    )


class Llm(Section):
    model: Text | None = setting(
        RULE,
        None,
        "the model for the verifier and the other roles, and the default agent",
        "--model PROVIDER:NAME",
        in_init=True,
    )
    fast_model: Annotated[Text | None, BeforeValidator(unless_blank)] = setting(
        NEITHER, None, "the model for ultracode.cheap_fanout"
    )
    verifier: bool = setting(RULE, True, "have a model read each would-be win for cheating")
    probe: bool = setting(RULE, True, "have a model write a probe and a workload where no call is replayed")
    ideator: bool | None = setting(
        NEITHER,
        None,
        "true gives every experiment a direction to explore, and false none. "
        "By default, only a line's first gets one",
    )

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
    mode: Annotated[Mode, KEYWORD] = setting(
        NEITHER, "code", "chat has no tools, cowork has files, and code also a shell", "-m/--mode MODE"
    )
    angles: Annotated[list[Annotated[Angle, BeforeValidator(angle_in)]], LIST] = setting(
        NEITHER, [], "the solvers' angles, in place of the first few. Setting it overrides the breadth"
    )
    max_workers: Annotated[Positive, Field(le=64)] = setting(NEITHER, 4, "how many agents run at once")
    auto_tune: bool = setting(NEITHER, True, "use fewer solvers and rounds for a small model")
    cheap_fanout: bool = setting(NEITHER, False, "have the solvers use llm.fast_model", "--cheap-fanout")
    gates: Texts | None = setting(
        NEITHER, None, "the commands that test each attempt. By default, the study's gates or your tests"
    )


class Chat(Section):
    effort: Annotated[Effort | Literal["ultracode"] | None, KEYWORD] = None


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
    on_stop: bool | None = setting(
        NEITHER,
        None,
        "judge a workspace's edits when its host stops. By default, only if that pays for no verifier",
    )


class StudyConfig(Section):
    name: Name = setting(NEITHER, "default", "the study's name")
    objective: Annotated[str, Field(max_length=8000)] = setting(
        RULE, "", "what agents aim for, in words", "--objective TEXT"
    )
    benchmark: Text = setting(EPOCH, ..., "the command that reports the score", "--benchmark CMD")
    goal: Annotated[Literal["min", "max"], BeforeValidator(goal_in)] = setting(
        EPOCH, ..., "min or max: whether lower or higher is better", "--goal GOAL"
    )
    metric: Annotated[str, Field(min_length=1, max_length=100), AfterValidator(metric_in)] | None = setting(
        EPOCH,
        None,
        "the case or figure that is the score, or wall-time, cpu-time, peak-memory or instructions",
        "--metric NAME",
    )
    skip_cases: Texts = setting(EPOCH, [], "a benchmark tool's cases that do not count, such as a rival's")
    other_cases: Texts = setting(
        NEITHER,
        [],
        "a benchmark tool's cases that the benchmark leaves out, which are checked for losses at the end "
        "of a run",
    )
    case_command: Text | None = setting(
        NEITHER, None, "the command that runs one of other_cases, whose name replaces {case}"
    )
    limits: Annotated[list[Annotated[str, AfterValidator(limit_in)]], LIST] = setting(
        EPOCH, [], "bounds on other metrics, such as 'memory <= 512 MB'", "--limit RULE..."
    )
    tie_break: Annotated[Text, AfterValidator(tie_break_in)] | None = setting(
        EPOCH, None, "a metric that decides between equal scores, such as cost:min", "--tie-break NAME:GOAL"
    )
    cost_metric: Annotated[Text, AfterValidator(str.lower)] | None = setting(
        EPOCH, None, "the metric that is one run's cost in dollars", "--cost-metric NAME"
    )
    all_tasks: bool = setting(
        RULE,
        False,
        "the benchmark's tasks are all that matter, and not a sample of a larger set",
        "--all-tasks",
    )
    score_format: Annotated[Text, registered(SCORE_FORMATS)] | None = setting(
        EPOCH,
        None,
        "read only this benchmark tool's format. By default, any that fits is read",
        users_only=True,
    )
    gates: Annotated[list[Gate], BeforeValidator(named_gates), AfterValidator(_distinct_gates)] = setting(
        EPOCH, [], "commands that must pass, such as your tests", "--gate CMD..."
    )
    stages: Annotated[list[Annotated[Text, registered(STAGES)]], LIST] = setting(
        RULE, [], "checks from plug-ins, for each would-be win", users_only=True
    )
    screen: Text | None = setting(
        EPOCH, None, "a cheap benchmark that runs first, and drops clear losers", "--screen CMD"
    )
    holdout: Text | None = setting(
        EPOCH,
        None,
        "a second benchmark, hidden from agents, on which a win must not be worse",
        "--holdout CMD",
        hidden=True,
    )
    final_test: Text | None = setting(
        EPOCH,
        None,
        "a benchmark, hidden from agents, that runs only at the end of a run and at ship",
        "--final-test CMD",
        hidden=True,
    )
    probe: Text | None = setting(
        EPOCH, None, "a command whose output for each $PEVO_SEED must not change", "--probe CMD"
    )
    profile: Text | None = setting(
        NEITHER, None, "a profiler command of your own, which writes to $PEVO_PROFILE", "--profile CMD"
    )
    timeout: Seconds = setting(RULE, 1800, "the time for each benchmark, gate and set-up", "--timeout TIME")

    edit: RepoPaths = setting(
        RULE,
        [],
        "the only files that agents may change. By default, all that are not protected",
        "--edit GLOB...",
    )
    protect: RepoPaths = setting(
        RULE,
        [],
        "files that agents may not change, beside those that pevo protects by itself",
        "--protect GLOB...",
    )
    target_file: RepoPath | None = setting(
        RULE, None, "the file that {target} stands for in a command. By default, the first edit path"
    )

    setup: Text | None = setting(
        EPOCH,
        None,
        "the command that installs dependencies or builds the project in a workspace",
        "--setup CMD",
    )
    setup_inputs: RepoPaths = setting(EPOCH, [], "more paths whose change makes set-up run again")
    link: LinkPaths = setting(EPOCH, [], "ignored files or folders that workspaces need", "--link PATH...")
    python_path: RepoPaths | None = setting(
        EPOCH, None, "folders that come first on PYTHONPATH. By default, the root and src/"
    )
    pass_env: Texts = setting(
        EPOCH,
        [],
        "secret variables that commands may have, such as a model key",
        "--pass-env NAME...",
        users_only=True,
    )

    score_kind: Annotated[Literal["auto", "speed", "memory", "size", "quality", "object"], KEYWORD] = setting(
        EPOCH,
        "auto",
        "what the score measures: speed, memory, size, quality or object. With auto, pevo infers it",
        "--score-kind KIND",
    )
    score_only: bool = setting(
        RULE, False, "the benchmark checks each answer, so behaviour, lines, memory and time have no price"
    )
    noise: Annotated[Literal["auto", "deterministic", "noisy"], KEYWORD] = setting(
        EPOCH, "auto", "noisy or deterministic, to skip the test for noise", "--noise KIND"
    )
    max_repeats: Positive | None = setting(
        RULE,
        None,
        "the most pairs of runs in one comparison. Under 5, it accepts likely gains without proof",
        "--max-repeats N",
    )
    min_gain: Annotated[str, BeforeValidator(percentage_in)] | None = setting(
        RULE,
        None,
        "the smallest gain that is kept, such as 0.5%. "
        "By default, 1% for times, rates and built-in metrics, and else 0",
        "--min-gain PERCENT",
    )
    line_allowance: Positive = setting(
        RULE,
        40,
        "the changed lines that any gain is worth. Each percent of gain adds five",
        "--line-allowance N",
    )
    measure_time: Seconds | None = setting(
        RULE, None, "the time for one comparison. By default, as long as an edit takes", "--measure-time TIME"
    )
    pairing: Annotated[Literal["auto", "unpinned", "together", "in-turn"], KEYWORD] = setting(
        RULE,
        "auto",
        "how the two runs of a pair run: together, in-turn, or unpinned, which is auto as on a Mac",
        "--pairing HOW",
    )
    lanes: Annotated[Positive, Field(le=256)] = setting(
        RULE, 1, "how many noisy comparisons may run at once. With gpus, it is their number", "--lanes N"
    )
    gpus: Annotated[list[str], BeforeValidator(devices_in)] = setting(
        RULE,
        [],
        "give each run one of these devices to itself, such as 0,1. Setting or unsetting it starts an epoch",
        "--gpus LIST",
    )
    warm_start: bool = setting(EPOCH, False, "give an experiment its parent's checkpoint", "--warm-start")
    disk_budget: ByteSize = setting(
        NEITHER, ByteSize(20 * 10**9), "the space for the wins' checkpoints and artifacts"
    )
    check: bool = setting(NEITHER, True, "run pevo check before each epoch", "--check", users_only=True)
    confine: Annotated[Literal["auto"] | bool, BeforeValidator(confine_in)] = setting(
        RULE,
        "auto",
        "true isolates agents too, and cuts commands off the network; auto isolates commands; false nothing",
        "--confine",
        users_only=True,
    )
    confine_write: Texts = setting(RULE, [], "other paths that isolated commands may write", users_only=True)
    confine_read: Texts = setting(RULE, [], "credentials that isolated commands may read", users_only=True)

    search: Search = Search()
    llm: Llm = Llm()
    ultracode: Ultracode = Ultracode()
    automation: Automation = Automation()

    @model_validator(mode="after")
    def _lane_for_each_gpu(self) -> StudyConfig:
        vars(self)["lanes"] = len(self.gpus) or self.lanes
        return self

    @model_validator(mode="after")
    def _can_run_other_cases(self) -> StudyConfig:
        if self.other_cases and "{case}" not in (self.case_command or ""):
            raise ValueError("other_cases needs a case_command that has {case} in it")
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
    def commands(self) -> list[str]:
        own = self.benchmark, *self.hidden_commands, self.screen, self.probe, self.setup
        return [command for command in (*own, *(gate.command for gate in self.gates)) if command]

    @property
    def is_metered(self) -> bool:
        """Whether each run of the benchmark counts against a budget, so that none is made on the side."""
        return bool(self.search.max_benchmark_runs or self.cost_metric)

    @property
    def agents(self) -> list[str]:
        """The specs of the agents that edit."""
        return list(dict.fromkeys(as_list(self.search.agent or self.llm.agent or "tuner")))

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
