"""The values of an evaluation: the request that goes in, and the results that come out."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel

from prefect_evo.change_size import ChangeSize
from prefect_evo.config.schema import Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.findings import GAIN, Finding, State, caveats_of, examples_in, having
from prefect_evo.objective import CPU_TIME, INSTRUCTIONS, PEAK_MEMORY, Objective
from prefect_evo.outcome import ACCEPTABLE, Outcome, Status
from prefect_evo.profiling.hot_spots import Profile
from prefect_evo.stats.decide import Answer, Question
from prefect_evo.stats.design import Design, Sampler
from prefect_evo.stats.gains import Gains
from prefect_evo.study.records import (
    Estimate,
    Experiment,
    FinalComparison,
    FinalTest,
    GateResult,
    Measurement,
)
from prefect_evo.text import count, digits_for, format_number, percent, roughly
from prefect_evo.workspace.base import Purpose
from prefect_evo.workspace.spec import StudySpec

T = TypeVar("T")
BENCHMARK_NAME, HOLDOUT_NAME = "the benchmark", "the held-out check"
_ADVICE_ON_GAINS = (
    "Real callers pass new inputs and use the results, so a cache of results, a special case or work that is "
    "put off gains nothing. If inputs do repeat, the owner can say so in the objective, or use pevo accept."
)


class Probe(BaseModel, frozen=True):
    """A command that prints what the code does: the user's, or one that runs a script which a model wrote."""

    name: str
    command: str
    script: str = ""
    is_workload: bool = False
    """Whether the script prints the times of some uses instead, as a held-out benchmark."""

    def variables(self, seed: int) -> dict[str, str]:
        hashing = os.environ.get("PYTHONHASHSEED", str(seed))
        script = {"PEVO_PROBE_SCRIPT": self.script} if self.script else {}
        return {"PEVO_SEED": str(seed), "PYTHONHASHSEED": hashing, **script}


@dataclass(frozen=True)
class Usage:
    """What one run of a command used, as `process/meter.py` reports it."""

    seconds: float
    cpu_seconds: float
    peak_bytes: float
    machine_bytes: float
    parallel: float | None = None
    waiting: float | None = None
    """The shares of its time in which several of its threads wanted a core, and in which none did."""
    instructions: float | None = None
    can_pin: float = 1
    can_watch: float = 1
    """0 if the machine cannot keep two runs on one core, and if it cannot tell what their threads do."""
    left_group: float = 0
    """1 if the run was to take turns, and a part of it could not be stopped."""

    @property
    def metrics(self) -> dict[str, float]:
        counted = {} if self.instructions is None else {INSTRUCTIONS: self.instructions}
        return {CPU_TIME: self.cpu_seconds, PEAK_MEMORY: self.peak_bytes / 1e6, **counted}


@dataclass(frozen=True)
class Sample:
    """One run of a benchmark: its score, its other metrics and its tasks, in the baseline's units."""

    score: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    tasks: Mapping[str, float] = field(default_factory=dict)
    usage: Usage | None = None
    seed: int | None = None
    curve: Sequence[tuple[int, float]] = ()

    @classmethod
    def mean(cls, samples: Sequence["Sample"]) -> "Sample":
        metrics, tasks = _means([one.metrics for one in samples]), _means([one.tasks for one in samples])
        return cls(mean(one.score for one in samples), metrics, tasks)

    def repeats(self, other: "Sample", model: Baseline) -> bool:
        """Two runs of an eval often pass as many tasks by chance, but not the same ones."""
        if not model.same(self.score, other.score):
            return False
        if not (self.tasks and math.isclose(self.score, mean(self.tasks.values()), rel_tol=1e-3)):
            return True
        return all(model.same(score, other.tasks.get(name, score)) for name, score in self.tasks.items())


def _means(tables: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for table in tables for name in table)
    columns = {name: [table[name] for table in tables if name in table] for name in names}
    return {name: mean(values) if len(set(values)) > 1 else values[0] for name, values in columns.items()}


class Revision(BaseModel, frozen=True):
    """One version of the code, with the figures that are stored for it."""

    id: str
    commit: str | None = None
    """None for the files of a workspace as they are, committed or not."""
    score: float | None = None
    normalized_score: float | None = None
    spread: float = 0.0
    tasks: dict[str, float] = {}
    holdout: float | None = None
    metrics: dict[str, float] = {}
    figures: dict[str, float] = {}
    runs: tuple[Sample, ...] = ()
    """Its stored runs, if the study reuses them or their learning curves."""
    checkpoint: Path | None = None
    """The folder that its runs start from."""
    size: ChangeSize | None = None
    """That of its whole change from the baseline, if the search is to weigh it."""

    @classmethod
    def of(cls, experiment: Experiment) -> "Revision":
        return cls.model_validate(experiment, from_attributes=True)


class EvaluationRequest(BaseModel, frozen=True):
    """All that an evaluation needs, as plain data that can travel as JSON."""

    spec: StudySpec
    stages: tuple[str, ...]
    candidate: Revision
    parent: Revision | None = None
    baseline: Revision | None = None
    kept: Revision | None = None
    """The baseline and the nearest kept ancestor, for their stored figures. If None, each is the parent."""
    may_defer: bool = False
    """Whether a gate of many minutes is left for the best, which the search runs it on."""
    waived: tuple[str, ...] = ()
    """The checks that do not run, because the owner has accepted what they would find."""
    gates: tuple[Gate, ...] = ()
    probes: tuple[Probe, ...] = ()
    """Those that models have written for the study. They run beside the user's own."""
    calibration: Calibration = Calibration()
    purpose: Purpose = "measure"
    """An agent's own runs never share a workspace, or a paid sandbox, with measuring."""
    logs: Path
    attempt: int = 1
    seed: str = ""
    resume_key: str = ""
    """The same after a restart, if a sandbox may still be at work on this request."""
    command: str = ""
    """For the stage `command`."""
    whole_gain: float = 0.0
    """The parent's gain over the base, in the score's unit. A version that is as good may lose a little."""
    edit_seconds: float | None = None
    """How long an edit takes in this run, which is the default time for measuring."""
    base: str | None = None
    """The commit of the epoch, by whose files an edit's scope is judged."""
    draft: str | None = None
    """For a candidate that has no commit: one that holds its files as they are."""
    closing_seconds: float = 300
    """For the stage `other-cases`: the time that it may take."""
    is_baseline: bool = False
    """Whether its gates' failures, if they are few, are the project's own and no reason to stop."""
    most_runs: int | None = None
    """How many runs of benchmarks it may make."""

    @classmethod
    def of(cls, spec: StudySpec, stages: Sequence[str], candidate: Revision, logs: Path, **more: Any) -> Self:
        """A request with the study's own gates, unless `more` has others."""
        more.setdefault("gates", spec.config.gates)
        return cls(spec=spec, stages=tuple(stages), candidate=candidate, logs=logs, **more)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @property
    def candidate_is_trusted(self) -> bool:
        """Whether the candidate is a baseline or has passed already, so that a failure is not its own."""
        trusting = {"calibrate", "calibrate-probe", "try-workload", "final", "difference"}
        return self.is_baseline or not trusting.isdisjoint(self.stages)

    @property
    def commits(self) -> list[str]:
        """The commits that must reach the machine, the parent's first."""
        return [one.commit for one in (self.parent, self.candidate) if one and one.commit]


class Pair(NamedTuple):
    """One run of a candidate and one of its parent, made side by side."""

    candidate: Sample
    parent: Sample

    @classmethod
    def mean(cls, pairs: Sequence["Pair"]) -> "Pair":
        return cls(*(Sample.mean(side) for side in zip(*pairs, strict=True)))

    def describe(self, unit: str) -> str:
        digits = digits_for([(self.parent.score, self.candidate.score)])
        return " against ".join(format_number(side.score, unit, digits) for side in self)

    def repeats(self, other: "Pair", model: Baseline) -> bool:
        return all(one.repeats(again, model) for one, again in zip(self, other, strict=True))


def gains_of(objective: Objective, pairs: Iterable[Pair], design: Design | None = None) -> Gains:
    scores = ((pair.candidate.score, pair.parent.score) for pair in pairs)
    return Gains.of(scores, maximize=objective.maximize, ratios=not design or design.uses_ratios)


def how_together(*, by_signals: bool) -> str:
    return "in alternating time slices" if by_signals else "on one core"


def estimate_of(gains: Gains, interval: tuple[float, float]) -> Estimate:
    low, high = map(gains.fraction, interval)
    return Estimate(gain=gains.fraction(gains.center), low=low, high=high, pairs=len(gains.values))


@dataclass(frozen=True)
class Comparison:
    """The answer to a question, with the pairs that gave it, and all that were made alone."""

    question: Question
    design: Design
    answer: Answer
    gains: Gains
    pairs: Sequence[Pair]
    alone: Sequence[Pair]
    why_in_turn: str = ""
    """Set if the study's pairs run together, and these could not."""
    by_signals: bool = False

    @property
    def together(self) -> bool:
        return self.design.sampler is Sampler.TOGETHER

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.design.interval(self.gains)

    @property
    def estimate(self) -> Estimate:
        return estimate_of(self.gains, self.interval)

    def describe(self, unit: str) -> str:
        """The estimate, its interval and how it was measured."""

        def amount(gain: float) -> str:
            fraction = self.gains.fraction(gain) if self.gains.is_ratio else None
            return roughly(gain, unit) if fraction is None else percent(fraction or 0)

        said = f"a gain of {amount(self.gains.center)}"
        if self.pairs[1:]:
            said += f" (95% interval {' to '.join(map(amount, self.interval))})"
        if self.design.sampler is Sampler.STORED:
            return f"{said} on {count(len(self.pairs), 'seed')}"
        said += f" over {count(len(self.pairs), 'fresh pair')} of runs"
        if self.together:
            return f"{said} {how_together(by_signals=self.by_signals)}"
        return f"{said} in turn, because {self.why_in_turn}" if self.why_in_turn else said


class Coverage(NamedTuple):
    """What is known of a win's changed lines."""

    unrun: list[str]
    """Those that no gate or probe ran, as `path:3-5`."""
    unknown: list[str]
    """The changed source files of which nothing is known."""


@dataclass(frozen=True)
class StageResult:
    """What one stage found. Any outcome but `PASSED` and `BETTER` ends the evaluation."""

    outcome: Outcome = Outcome.PASSED
    reason: str = ""
    detail: str = ""
    """The end of the output that explains a failure."""
    caveats: Sequence[str] = ()
    """A plug-in's short way to leave notes."""
    findings: Sequence[Finding] = ()
    repairable: bool = False
    fix: str = ""
    samples: Sequence[Sample] = ()
    """Runs of the candidate, made alone. Its figures are their means, unless a later stage has others."""
    score: float | None = None
    """The score to show in place of that mean, on its parent's scale."""
    estimate: Estimate | None = None
    normalized_score: float | None = None
    spread: float | None = None
    holdout: float | None = None
    lost_tasks: Mapping[str, float] | None = None
    """The scores of the tasks on which it lost a race."""
    probed_lines: int | None = None
    """How many lines the probes printed alike on both sides."""
    found: object = None
    """The stage's own kind of result, such as a `Comparison` or a `Profile`. `Evaluation.find` gives it."""
    exit_code: int = 0

    @classmethod
    def of(cls, failure: Failure) -> "StageResult":
        return cls(
            failure.outcome, failure.reason, failure.detail, repairable=failure.repairable, fix=failure.fix
        )

    @classmethod
    def against(cls, findings: Sequence[Finding]) -> "StageResult":
        """The rejection that follows from these findings, if any does."""
        failed = having(State.FAILED, findings)
        if differences := [one for one in failed if one.check != GAIN]:
            detail = examples_in(differences)
            return cls(Outcome.BEHAVIOUR_CHANGED, differences[0].text, detail, repairable=True)
        if failed:
            return cls(Outcome.REPEATED_INPUT, failed[0].text, _ADVICE_ON_GAINS, repairable=True)
        return cls()

    @property
    def passed(self) -> bool:
        return self.outcome in (Outcome.PASSED, Outcome.BETTER)


@dataclass(frozen=True)
class Evaluation:
    """The results of the stages that ran, with every command's run and the calibration as it is now."""

    results: Sequence[StageResult]
    calibration: Calibration
    measurements: Sequence[Measurement] = ()
    gates: Sequence[GateResult] = ()
    prices: Mapping[str, float] = field(default_factory=dict)
    """What becomes `Experiment.figures`."""

    @property
    def verdict(self) -> StageResult:
        """The result of the last stage that decided anything."""
        decisive = [one for one in self.results if one.outcome is not Outcome.PASSED]
        return decisive[-1] if decisive else StageResult()

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    @property
    def reason(self) -> str:
        return self.verdict.reason

    @property
    def caveats(self) -> list[str]:
        return caveats_of(self.findings)

    @property
    def score(self) -> float | None:
        """The candidate's score. A candidate that crashed or tampered has none."""
        untrusted = self.outcome.is_failure and self.outcome.status is not Status.REJECTED
        if untrusted or self.outcome is Outcome.TAMPERED or not self.samples:
            return None
        shown: float | None = self._latest("score")
        return mean(one.score for one in self.samples) if shown is None else shown

    @property
    def samples(self) -> Sequence[Sample]:
        """The candidate's latest runs."""
        return self._latest("samples") or ()

    def find(self, kind: type[T]) -> T | None:
        return next((one.found for one in reversed(self.results) if isinstance(one.found, kind)), None)

    @property
    def comparison(self) -> Comparison | None:
        """That of its score with its parent's."""
        return self.find(Comparison)

    @property
    def is_simplification(self) -> bool:
        """Whether it was asked to be as good as its parent, and no better."""
        return bool(self.comparison and self.comparison.question.allows_loss)

    @property
    def final(self) -> FinalComparison | None:
        return self.find(FinalComparison)

    @property
    def final_test(self) -> FinalTest | None:
        return self.find(FinalTest)

    @property
    def coverage(self) -> Coverage | None:
        return self.find(Coverage)

    @property
    def profile(self) -> Profile:
        return self.find(Profile) or Profile(problem=self.reason)

    @property
    def probed_lines(self) -> int | None:
        lines: int | None = self._latest("probed_lines")
        return lines

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    def figures(self) -> dict[str, Any]:
        """The fields that go into the experiment's record."""
        average = Sample.mean(self.samples or [Sample(0)])
        is_proven = self.verdict.passed or self.outcome in ACCEPTABLE
        return {
            "score": self.score,
            "normalized_score": self._latest("normalized_score") if is_proven else None,
            "spread": self._latest("spread") or 0.0,
            "metrics": average.metrics,
            "tasks": average.tasks or self._latest("lost_tasks") or {},
            "holdout": self._latest("holdout"),
            "findings": self.findings,
            "figures": dict(self.prices),
            "estimate": self._latest("estimate"),
        }

    def with_result(self, result: StageResult) -> "Evaluation":
        return replace(self, results=[*self.results, result])

    def with_states(self, judged: Mapping[Finding, Finding]) -> "Evaluation":
        """With other findings in the place of some that rejected it, and the verdict that follows."""
        results = []
        for result in self.results:
            outcome = Outcome.PASSED if result.outcome in ACCEPTABLE else result.outcome
            findings = [judged.get(one, one) for one in result.findings]
            results.append(replace(result, outcome=outcome, findings=findings))
        changed = replace(self, results=results)
        return changed.with_result(StageResult.against(changed.findings))

    def _latest(self, name: str) -> Any:
        values = (getattr(result, name) for result in reversed(self.results))
        return next((value for value in values if value not in (None, ())), None)
