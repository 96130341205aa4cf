"""What goes into a run of ultracode, and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path

from prefect_evo.core.config.schema import Effort
from prefect_evo.core.models.question import Question
from prefect_evo.core.models.tally import Tally


@dataclass
class UltraConfig:
    breadth: int = 3
    rounds: int = 1
    mode: str = "code"
    angles: list[str] = field(default_factory=list)
    """They override the breadth."""
    max_workers: int = 4
    stage_models: dict[str, str] = field(default_factory=dict)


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


@dataclass(frozen=True)
class Terms:
    """What holds for every agent of a run."""

    logs: Path
    timeout: float
    tally: Tally = field(default_factory=Tally)
    effort: Effort | None = None


@dataclass(frozen=True)
class Turn:
    """One run of one agent."""

    stage: str
    label: str
    role: str
    request: str
    terms: Terms
    seat: int = 0
    """Which of the parallel attempts it belongs to."""
    start: str | None = None
    """The commit whose files it edits. Without one, it only answers."""

    @property
    def slug(self) -> str:
        return "-".join([self.stage, *self.label.replace("(", "").replace(")", "").split()])

    @property
    def log(self) -> Path:
        return self.terms.logs / f"{self.slug}.log"

    def question(self) -> Question:
        terms = self.terms
        return Question(
            self.role, self.request, self.log, terms.timeout, terms.tally.add, effort=terms.effort
        )


@dataclass(frozen=True)
class Check:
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
    check: Check = Check()

    @property
    def rank(self) -> tuple[tuple[float, ...], bool]:
        return self.check.merit, bool(self.diff)
