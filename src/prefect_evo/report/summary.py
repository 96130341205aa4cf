"""A study and its experiments as the `--json` flags print them. docs/reference.md explains the fields."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypedDict

from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.outcome import Outcome, Status
from prefect_evo.process.waits import waits_in
from prefect_evo.report.findings import Review, review_of
from prefect_evo.report.format import score_digits
from prefect_evo.stats.budget import min_gain, resolution
from prefect_evo.stats.gains import spread_of
from prefect_evo.steering.orders import Orders, standing_orders
from prefect_evo.study.records import (
    Epoch,
    Estimate,
    Experiment,
    ExperimentPhase,
    FinalComparison,
    FinalTest,
    Measurement,
    Run,
)
from prefect_evo.study.store import OwnCost, Study
from prefect_evo.text import USUAL_DIGITS, format_number
from prefect_evo.timesheet import TimeSpent


@dataclass(frozen=True)
class ExperimentView:
    """What anybody may see of an experiment. It holds nothing that is held out."""

    id: str
    parent: str | None
    status: str
    score: float | None
    commit: str | None
    hypothesis: str
    reason: str
    epoch: int
    attempt: int
    metrics: dict[str, float]
    caveats: list[str]
    findings: list[dict[str, str]]
    agent: str
    created_at: str
    finished_at: str | None
    kind: str
    estimate: Estimate | None
    outcome: str | None
    line: int | None
    continues: str | None
    spent: OwnCost

    @classmethod
    def of(cls, one: Experiment, spent: OwnCost) -> Self:
        values = {name: getattr(one, name) for name in cls.__annotations__ if name != "spent"}
        values |= {
            "status": one.status.value,
            "kind": one.kind.value,
            "outcome": one.outcome.value if one.outcome and one.phase is ExperimentPhase.DONE else None,
            "findings": [
                {"check": found.check, "text": str(found), "state": found.state.value}
                for found in one.findings
            ],
        }
        return cls(**values, spent=spent)


class Spent(TypedDict):
    tokens: int
    dollars: float | None
    """None if any of it has no known price."""


class AgentResults(Spent):
    agent: str
    experiments: int
    wins: int


class Noise(TypedDict):
    noisy: bool
    spread: float
    seeded: bool
    resolution: float
    min_gain: float
    pairing: dict[str, Any] | None


@dataclass(frozen=True)
class FinalTestView:
    """How often the final test has been looked at, and what the last look at one experiment showed."""

    looks: int
    comparison: dict[str, Any] | None = None
    unit: str | None = None
    problem: str | None = None
    worse: bool = False
    occasion: str | None = None
    """`close` for the end of a run. With `ship`, its figures are of the branch that it was shipped onto."""

    @classmethod
    def of(cls, study: Study, experiment: Experiment) -> Self:
        looks = len(study.all(FinalTest))
        if last := study.last(FinalTest, experiment=experiment.id):
            return cls(looks, last.comparison, last.unit, last.problem, bool(last.worse), last.occasion)
        return cls(looks)


@dataclass(frozen=True, kw_only=True)
class Summary(Review):
    """A study, with the review of its best. The fields with a default have that until there is a baseline."""

    study: str
    running: bool
    paused: bool
    stopping: bool
    run: dict[str, Any] | None
    time: TimeSpent | None
    """That of the latest run."""
    waiting: list[dict[str, Any]]
    counts: dict[str, int]
    spent: Spent
    benchmark: dict[str, Any]
    agents: list[AgentResults]
    objective: str | None = None
    goal: str | None = None
    score_kind: str | None = None
    design: str = ""
    unit: str | None = None
    metric_units: dict[str, str] | None = None
    task_units: dict[str, str] | None = None
    digits: int = USUAL_DIGITS
    epoch: int | None = None
    epoch_counts: dict[str, int] = field(default_factory=dict)
    inconclusive: int = 0
    """How many of the epoch's discarded experiments lack only a proof."""
    baseline: ExperimentView | None = None
    best: ExperimentView | None = None
    headline: FinalComparison | None = None
    final_test: FinalTestView | None = None
    noise: Noise | None = None
    probe: dict[str, int] | None = None
    experiments: list[ExperimentView] = field(default_factory=list)

    def shown(self, score: float | None) -> str:
        return format_number(score, self.unit or "", self.digits)


def public_view(study: Study, experiment: Experiment) -> dict[str, Any]:
    """An experiment as the JSON of commands and events shows it."""
    return asdict(ExperimentView.of(experiment, study.cost_of(experiment)))


def public_views(study: Study, experiments: Iterable[Experiment]) -> list[dict[str, Any]]:
    """The same for many, with one look at the costs."""
    return [*map(asdict, _views(study, [*experiments]))]


def _views(study: Study, experiments: list[Experiment]) -> list[ExperimentView]:
    costs = study.costs()
    return [ExperimentView.of(one, costs[one.id]) for one in experiments]


def summarize(study: Study) -> Summary:
    return replace(overview(study), experiments=_views(study, study.experiments()))


def overview(study: Study) -> Summary:
    """A study's summary without its list of experiments, which is quick at any size."""
    epoch, run, rows = study.latest_epoch(), study.last_run(), study.counts()
    running = study.live_run() is not None
    orders = standing_orders(study, run.number) if run and running else Orders()
    tokens, dollars = study.spent_in_all()
    runs, benchmark_dollars = study.benchmark_usage()
    summary = Summary(
        study=study.name,
        running=running,
        paused=orders.paused,
        stopping=orders.stop,
        run=_run(run, running) if run else None,
        time=run.time_spent if run else None,
        waiting=waits_in(study.waits_folder) if running else [],
        counts=_by_status(rows),
        spent=Spent(tokens=tokens, dollars=dollars),
        benchmark={"runs": runs, "dollars": benchmark_dollars},
        agents=_agents(study, rows),
    )
    if not epoch:
        return summary
    baseline, best, probe = study.get(epoch.baseline), study.best(), None
    if strength := epoch.calibration.get("probe_strength"):
        probe = {"caught": strength["caught"], "planted": strength["caught"] + len(strength["missed"])}
    return replace(
        summary,
        **vars(review_of(study, best)),
        **epoch.units(),
        objective=epoch.config["objective"],
        goal=epoch.config["goal"],
        score_kind=epoch.score_kind,
        design=epoch.design,
        digits=score_digits(study, epoch),
        epoch=epoch.number,
        epoch_counts=_by_status(study.counts(epoch.number)),
        inconclusive=study.count_with(Outcome.INCONCLUSIVE, epoch.number),
        baseline=ExperimentView.of(baseline, study.cost_of(baseline)),
        best=ExperimentView.of(best, study.cost_of(best)),
        headline=study.last(FinalComparison, experiment=best.id),
        final_test=FinalTestView.of(study, best) if epoch.config.get("final_test") else None,
        noise=_noise(study, epoch, baseline),
        probe=probe,
    )


def _run(run: Run, running: bool) -> dict[str, Any]:
    died = run.ended_at is None and not running
    return {
        "number": run.number,
        "stop": "interrupted" if died else run.stop,
        "stop_reason": "it was killed" if died else run.stop_reason,
        "seed": run.settings["search"]["seed"],
        **{name: getattr(run, name) for name in ("flow_run", "started_at", "ended_at")},
    }


def _by_status(rows: Iterable[tuple[str, Status, int]]) -> dict[str, int]:
    counts = Counter[str]()
    for _, status, number in rows:
        counts[status.value] += number
    return dict(counts)


def _agents(study: Study, rows: Iterable[tuple[str, Status, int]]) -> list[AgentResults]:
    """An agent's cost includes the verifier's reading of its wins."""
    tried, wins = Counter[str](), Counter[str]()
    for agent, status, number in rows:
        if status is not Status.INTERRUPTED:
            tried[agent] += number
        if status.is_win:
            wins[agent] += number
    return [
        AgentResults(agent=agent, experiments=number, wins=wins[agent], tokens=tokens, dollars=dollars)
        for agent, number in tried.items()
        for tokens, dollars in [study.spent_by(agent)]
    ]


def _noise(study: Study, epoch: Epoch, baseline: Experiment) -> Noise:
    """Calibration sees one moment of the machine, so the baseline's later runs have a say too."""
    model = dict(epoch.calibration["benchmark"])
    pairing = model.get("pairing", {})
    if model["noisy"]:
        runs = study.newest(Measurement, 80, subject=epoch.baseline)
        alone = [run.score for run in runs if run.purpose not in INCOMPARABLE and run.score is not None]
        model["spread"] = max(model["spread"], spread_of(alone))
    return {
        "noisy": model["noisy"],
        "spread": model["spread"],
        "seeded": model.get("seeded", False),
        "resolution": resolution(
            epoch.config, model, baseline.score or 0, epoch.calibration.get("planned_pairs")
        ),
        "min_gain": min_gain(epoch.config, model),
        "pairing": {key: pairing[key] for key in ("together", "reason")} if pairing.get("reason") else None,
    }
