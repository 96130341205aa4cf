"""What the store holds. Each record is a row of the table that it names."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar, Literal, TypedDict, dataclass_transform

from prefect_evo.budget.cost import DEFAULT_DOLLARS, Cap
from prefect_evo.findings import Finding, caveats_of
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.score_kind import kind_of
from prefect_evo.timesheet import TimeSpent

CHANGED_LINES, CHANGED_CODE = "changed lines", "changed code"
"""The keys in a win's `figures` for the size of its whole change from the baseline: in lines and tokens."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Row:
    """Each subclass is a frozen dataclass, whose fields are the columns of its table."""

    table: ClassVar[str]

    def __init_subclass__(cls, table: str) -> None:
        cls.table = table
        dataclass(frozen=True)(cls)


class Kind(StrEnum):
    """How an experiment came about."""

    BASELINE = "baseline"
    EDIT = "edit"  # An agent's own idea.
    MERGE = "merge"  # A win from another branch, which git could merge.
    RESOLVE = "resolve"  # Such a win, whose conflicts an agent resolves.
    TUNE = "tune"  # The tuner's try at constants that a win has marked.
    RETRY = "retry"  # A win of an earlier epoch, on the new base.
    ESCALATE = "escalate"  # Ultracode's try after a stall, which older studies hold.
    MANUAL = "manual"
    IMPORTED = "imported"


class ExperimentPhase(StrEnum):
    """Where an experiment is. It goes down this list, and from `REPAIRING` back to `COMMITTED` once."""

    PROPOSING = "proposing"
    COMMITTED = "committed"
    EVALUATING = "evaluating"
    REPAIRING = "repairing"
    DONE = "done"

    @property
    def awaits_edit(self) -> bool:
        return self in (ExperimentPhase.PROPOSING, ExperimentPhase.REPAIRING)


class Estimate(TypedDict):
    """A gain and its 95% interval, as fractions of the parent's score. None where there is no such figure."""

    gain: float | None
    low: float | None
    high: float | None
    pairs: int


class Epoch(Row, table="epochs"):
    """A stretch of a study with one base commit and one way of measuring."""

    number: int
    base: str
    baseline: str
    reason: str
    fingerprint: dict[str, Any]
    """What must stay the same for scores to compare."""
    config: dict[str, Any]
    calibration: dict[str, Any]
    created_at: str = field(default_factory=now)

    @property
    def objective(self) -> Objective:
        return Objective.of(self.config)

    def units(self, of: str = "benchmark") -> dict[str, Any]:
        """The `unit` of the score, and the `metric_units` and `task_units` by name."""
        shape = (self.calibration.get(of) or {}).get("shape") or {}
        tables = {key: shape.get(key, {}) for key in ("metric_units", "task_units")}
        return {"unit": shape.get("unit", ""), **tables}

    @property
    def unit(self) -> str:
        return str(self.units()["unit"])

    @property
    def score_kind(self) -> str:
        """What its score measures: `speed`, `memory`, `size`, `quality` or `object`."""
        baseline = self.calibration["benchmark"]
        slows = baseline.get("slows_when_shared", False)
        return str(baseline.get("kind") or kind_of(self.config, self.unit, slows_when_shared=slows))

    @property
    def design(self) -> str:
        """How its edits are compared with their parents, as a sentence. Empty until a run has said."""
        return str(self.calibration.get("design", ""))


class Experiment(Row, table="experiments"):
    """A node of the tree. An epoch's baseline is the one without a parent."""

    id: str
    number: int
    epoch: int
    parent: str | None
    status: Status = Status.RUNNING
    hypothesis: str = ""
    reason: str = ""
    detail: str = ""
    """The end of the output that explains a failure."""
    commit: str | None = None
    tree: str | None = None
    attempt: int = 1
    score: float | None = None
    normalized_score: float | None = None
    """A kept score on the baseline's scale, free of the machine's drift. Kept experiments rank by it."""
    spread: float = 0.0
    """The standard deviation of one benchmark run."""
    metrics: dict[str, float] = field(default_factory=dict)
    tasks: dict[str, float] = field(default_factory=dict)
    holdout: float | None = None
    findings: list[Finding] = field(default_factory=list)
    agent: str = ""
    constants: dict[str, Any] = field(default_factory=dict)
    """The values that the tuner chose."""
    run: int | None = None
    """None if it was made by hand."""
    created_at: str = field(default_factory=now)
    finished_at: str | None = None
    kind: Kind = Kind.EDIT
    phase: ExperimentPhase = ExperimentPhase.PROPOSING
    outcome: Outcome | None = None
    estimate: Estimate | None = None
    """Its gain over its parent, if the two were compared in pairs."""
    figures: dict[str, float] = field(default_factory=dict)
    """A win's memory, times, metrics and cases, on the baseline's scale as `normalized_score` is."""
    rule: str = ""
    """A digest of the settings that judged it. Its verdict is reused only under the same."""
    held_attempt: dict[str, Any] | None = None
    """During the repair of a held win: its fields, which come back if the repair is no win."""
    line: int | None = None
    """The chain of experiments, with one conversation, to which it belongs."""
    next_step: str | None = None
    """What its agent said with `pevo continue`, which may be nothing. None if it did not ask."""
    continues: str | None = None
    """The experiment whose edit it starts from, where that is not its parent."""

    def __post_init__(self) -> None:
        vars(self).update(status=Status(self.status), kind=Kind(self.kind), phase=ExperimentPhase(self.phase))
        vars(self)["outcome"] = self.outcome and Outcome(self.outcome)
        vars(self)["findings"] = [Finding(**one) if isinstance(one, dict) else one for one in self.findings]

    @property
    def caveats(self) -> list[str]:
        return caveats_of(self.findings)

    @property
    def sha(self) -> str:
        """The commit, where the caller knows that there is one."""
        assert self.commit, f"{self.id} has no commit"
        return self.commit


class Measurement(Row, table="measurements"):
    """One run of the benchmark or of the held-out check."""

    experiment: str
    """The experiment for whose sake it ran."""
    attempt: int
    subject: str
    """The experiment whose commit ran: that one, or the one that it is compared with."""
    purpose: str
    seconds: float
    log: str
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    tasks: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    created_at: str = field(default_factory=now)
    cpu_seconds: float | None = None
    peak_bytes: int | None = None
    """Of the whole command, as `seconds` is. None where the machine could not tell."""
    seed: int | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    """The learning curve that it reported, as steps and values."""


class GateResult(Row, table="gate_results"):
    experiment: str
    attempt: int
    name: str
    command: str
    phase: str
    problem: str | None
    """How it failed; None if it passed."""
    tests: int | None
    """How many tests it said had passed."""
    seconds: float
    log: str


class NodeGate(Row, table="node_gates"):
    """A gate that binds the descendants of one experiment."""

    experiment: str
    name: str
    command: str
    phase: str


class Note(Row, table="notes"):
    """A remark on the study or, as an annotation, on an experiment or one of its tasks."""

    text: str
    experiment: str | None = None
    task: str | None = None
    created_at: str = field(default_factory=now)
    by_agent: bool = False
    """Whether the agent of that experiment left it. Such notes never crowd out the user's."""


class UsageRecord(Row, table="spending"):
    run: int
    experiment: str
    tokens: int
    dollars: float | None
    """None when the price is unknown."""


class FinalComparison(Row, table="headlines"):
    """A fresh comparison of an experiment with its baseline. A positive gain is an improvement."""

    experiment: str
    baseline_score: float
    score: float
    gain: float
    low: float | None
    high: float | None
    """The 95% interval of the gain, where there are runs enough for one."""
    pairs: int
    created_at: str = field(default_factory=now)
    clock: dict[str, Any] | None = None
    """For a score that counts instructions: the same fields for the wall time."""
    task_count: int | None = None
    """How many tasks the interval is taken across, if they are a sample."""
    confirmed: bool = False
    """Whether these runs bear the win out."""

    def __post_init__(self) -> None:
        vars(self)["confirmed"] = bool(self.confirmed)


class FinalTest(Row, table="final_tests"):
    """One look at the final test."""

    experiment: str
    occasion: Literal["close", "ship"]
    comparison: dict[str, Any] | None
    """The fields of a `FinalComparison`. None if there was a `problem`."""
    unit: str = ""
    problem: str = ""
    created_at: str = field(default_factory=now)
    worse: bool = False
    """Whether it proved the experiment worse than the baseline."""


class Acceptance(Row, table="acceptances"):
    """The owner's word that one finding is no reason to hold a win."""

    experiment: str
    check: str
    subject: str
    reach: float
    reason: str
    created_at: str = field(default_factory=now)

    def covers(self, finding: Finding) -> bool:
        return (finding.check, finding.subject) == (self.check, self.subject) and finding.level <= self.reach


class BenchmarkUsage(Row, table="benchmark_spending"):
    """Some runs of the benchmark, and what they cost by its own account."""

    run: int
    runs: int
    dollars: float


class Run(Row, table="runs"):
    number: int
    mark: str
    """What its child processes carry in their environment."""
    settings: dict[str, Any]
    flow_run: str | None
    stop: str | None = None
    stop_reason: str | None = None
    started_at: str = field(default_factory=now)
    ended_at: str | None = None
    time_spent: TimeSpent | None = None

    @property
    def cap(self) -> Cap:
        """A run that resumes another has only what that one left of the default."""
        return Cap.of(self.settings["search"], self.settings.get("default_dollars", DEFAULT_DOLLARS))


class ManualExperiment(Row, table="handwork"):
    """An experiment by hand. Its workspace outlasts it, and may hold later ones."""

    experiment: str
    workspace: str


class Pruning(Row, table="prunings"):
    experiment: str
    root: str
    """The experiment that the user named: this one, or one above it."""
    exhausted: bool
    """It stays kept, and only gets no more children."""
    reason: str
    """What its reason was before, for a restore."""


class Order(Row, table="orders"):
    """Word from another process to a run, or to whoever is working on an experiment."""

    kind: Literal["pause", "resume", "stop", "search", "abort"]
    run: int | None = None
    experiment: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    created_at: str = field(default_factory=now)


class Directive(Row, table="directives"):
    """The user's instruction to agents: to all, or to those who work on an experiment and below it."""

    id: str
    text: str
    experiment: str | None
    run: int | None = None
    """The last run that put it in a brief."""
    created_at: str = field(default_factory=now)
    acknowledged_at: str | None = None
    closed_at: str | None = None


class Retry(Row, table="retries"):
    """What became of an earlier epoch's win on a new base."""

    win: str
    experiment: str | None
    """None if the base has it already, or it no longer applies."""


class Merge(Row, table="merges"):
    """An experiment that adds a win from another branch to its parent."""

    experiment: str
    win: str
    start: str | None = None
    """If git met conflicts: the commit with their markers, from which an agent started."""
    conflicts: list[str] = field(default_factory=list)


class Bundle(Row, table="bundles"):
    """An experiment that tests several inconclusive edits as one, and one of those edits."""

    experiment: str
    part: str


class EndedConversation(Row, table="conversations"):
    id: str
    host: str
    text: str
    """What it did in this study; empty if nothing."""
    created_at: str = field(default_factory=now)


class SeenEvent(Row, table="requests"):
    """A request event that has had its run, should it arrive again."""

    event: str


def ended(outcome: Outcome, reason: str) -> dict[str, Any]:
    """The fields of an experiment that has this outcome."""
    return {"status": outcome.status, "outcome": outcome, "phase": ExperimentPhase.DONE, "reason": reason}
