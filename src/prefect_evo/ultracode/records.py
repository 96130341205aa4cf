"""What goes into a run of ultracode, and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from prefect_evo.budget.pool import Account
from prefect_evo.coding_agents.question import Question
from prefect_evo.config.schema import Effort
from prefect_evo.report.format import cost
from prefect_evo.text import count


@dataclass
class UltraConfig:
    breadth: int = 3
    rounds: int = 1
    mode: str = "code"
    angles: list[str] = field(default_factory=list)
    """They override the breadth."""
    max_workers: int = 4
    stage_models: dict[str, str] = field(default_factory=dict)

    @property
    def at_once(self) -> int:
        return min(len(self.angles) or self.breadth, self.max_workers)


@dataclass
class UltraStage:
    name: str
    label: str
    output: str
    """It starts with `ERROR:` if the agent failed."""
    failed: bool = False
    commit: str | None = None
    passed: bool | None = None
    """Whether its files pass the gates. None if it changed none, or there is no gate."""
    tokens: int = 0
    dollars: float | None = 0.0


@dataclass
class UltraResult:
    task: str
    answer: str
    stages: list[UltraStage]
    config: UltraConfig
    chosen: str = "final"
    """The label of the stage that gave the answer and the files."""
    commit: str | None = None
    branch: str | None = None
    folder: str | None = None
    passed: bool | None = None
    broke_gates: bool = False
    caveats: list[str] = field(default_factory=list)
    tokens: int = 0
    dollars: float | None = 0.0

    @classmethod
    def from_view(cls, view: object) -> Self:
        """Read what the flow returns."""
        return TypeAdapter(cls).validate_python(view)


@dataclass(frozen=True)
class Limits:
    """What holds for every agent of a run."""

    logs: Path
    timeout: float
    account: Account
    effort: Effort | None = None


@dataclass(frozen=True)
class AgentCall:
    """One run of one agent."""

    stage: str
    label: str
    role: str
    request: str
    limits: Limits
    index: int = 0
    """Which of the parallel attempts it belongs to."""
    start: str | None = None
    """The commit whose files it edits. Without one, it only answers."""

    @property
    def slug(self) -> str:
        return "-".join([self.stage, *self.label.replace("(", "").replace(")", "").split()])

    @property
    def log(self) -> Path:
        return self.limits.logs / f"{self.slug}.log"

    def question(self) -> Question:
        timeout, spend = self.limits.timeout, self.limits.account
        return Question(self.role, self.request, self.log, timeout, spend, effort=self.limits.effort)


@dataclass(frozen=True)
class CheckResult:
    """What running a commit showed."""

    passed: bool | None = None
    report: str = ""
    merit: tuple[float, ...] = ()
    """More is better."""


@dataclass(frozen=True)
class Work:
    label: str
    text: str
    commit: str | None = None
    diff: str = ""
    """From the base."""
    check: CheckResult = CheckResult()
    is_cut_short: bool = False
    """Whether the budget ended it."""

    @property
    def rank(self) -> tuple[tuple[float, ...], bool]:
        return self.check.merit, bool(self.diff)


def describe_result(result: UltraResult) -> list[str]:
    lines = [result.answer, ""]
    if result.branch:
        lines.append(f"The change is on a branch. To take it: git merge {result.branch}")
    elif result.folder:
        lines.append(f"The files are in {result.folder}")
    elif result.config.mode != "chat":
        lines.append("No file was changed.")
    if result.broke_gates:
        lines.append("It breaks the gates, and no candidate did better.")
    elif result.passed is not None and (result.commit or not result.passed):
        lines.append("It passes the gates." if result.passed else "The gates fail, as they did before.")
    lines += [f"Caveat: {caveat}" for caveat in result.caveats]
    spent = cost(vars(result)) if result.tokens or result.dollars else "not known"
    return [*lines, f"Cost: {spent}, in {count(len(result.stages), 'agent run')}."]
