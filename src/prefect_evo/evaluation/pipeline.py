"""The pipeline, which runs a request's stages in order on one machine. Every caller uses one of its lists."""

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar, cast

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.commands import CommandRunner, OutOfRuns, RunLog
from prefect_evo.evaluation.showing import at_work_on
from prefect_evo.evaluation.values import Evaluation, EvaluationRequest, Revision, StageResult
from prefect_evo.findings import Finding, State, having
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome, Status
from prefect_evo.registry import STAGES
from prefect_evo.workspace.base import BaseWorkspace

T = TypeVar("T")
EXPERIMENT = (
    *("reference", "own-code", "screen", "gate", "race", "benchmark", "gate-after", "compare"),
    *("whole-gate", "probe", "holdout", "plug-ins", "coverage", "checks"),
)
"""The verdict on an experiment, and on a win that is being shipped."""
TRY = ("gate", "benchmark", "gate-after")
"""All the gates and one run, with no verdict: `pevo try`, `pevo gate check` and ultracode."""
BASELINE = ("fresh-setup", *TRY, "calibrate", "calibrate-screen", "calibrate-probe", "record", "check")
GATES = ("gate",)
WHOLE_GATES = ("whole-gate",)
"""The slow gates alone, for the best."""
TRIM = (
    *("reference", "gate", "benchmark", "gate-after", "no-loss"),
    *("whole-gate", "probe", "holdout", "plug-ins"),
)
"""Whether a win does as well with a part left out."""
AS_GOOD = ("reference", "own-code", "benchmark", "no-loss")
"""Whether another version of a win, such as a polished one, is proven to score as well. It runs no gate."""
REMEASURE = ("benchmark", "compare")
"""A win that has passed everything else, against fresh runs of its parent."""
NEW_PROBE = ("calibrate-probe", "plant-faults")
"""Whether a probe that a model wrote is sound, and notices faults."""
NEW_WORKLOAD = ("try-workload",)
CHALLENGE = ("probe", "challenge")
"""The scripts with which a verifier tries to show a difference or a slowdown."""
FINAL = ("final", "final-test", "other-cases")
TRADE_OFF = ("gate", "benchmark", "gate-after", "whole-gate", "probe", "plug-ins", "coverage", "checks")
"""For an experiment that the user ships although its score is not the better one."""
CALIBRATION = ("benchmark", "calibrate")
DIFFERENCE = ("gate", "benchmark", "gate-after", "difference")
"""`pevo compare` runs the first on the old commit, and the second on the new."""
BENCHMARK = ("benchmark",)
PROFILE = ("profile",)
COMMAND = ("command",)
COMMAND_LOG = "output.log"


@dataclass(frozen=True)
class Machine:
    """A machine that an executor holds for one evaluation."""

    lease: Callable[[], BaseWorkspace]
    """Gives another workspace on it."""
    scores: dict[str, float] = field(default_factory=dict)
    """The deterministic scores that it has measured in this run."""
    is_shared: bool = False
    """Whether other evaluations may run on it at the same time."""

    def remember(self, purpose: str, revision: Revision, score: float) -> None:
        self.scores[f"{purpose} {revision.commit}"] = score

    def recall(self, purpose: str, revision: Revision) -> float | None:
        return self.scores.get(f"{purpose} {revision.commit}")


class StageContext:
    """What a stage is given: the request, the results so far, and a runner for each side."""

    def __init__(self, request: EvaluationRequest, machine: Machine) -> None:
        self.request, self.machine = request, machine
        self.repo, self.config = request.spec.repo, request.spec.config
        self.objective = Objective.of(vars(self.config))
        self.calibration = request.calibration.model_copy(deep=True)
        """A stage that finds noise or learns from the baseline records that here."""
        self.rng = random.Random(request.seed)
        self.log = RunLog(rng=random.Random(f"seeds {request.seed}"))
        self._results: list[StageResult] = []
        self._shared: dict[str, object] = {}

    @property
    def baseline(self) -> Baseline:
        return self.calibration.benchmark

    @property
    def compares_behaviour(self) -> bool:
        """Whether there are two commits, which must do the same."""
        return self.baseline.should_keep_behaviour(self.config) and len(self.request.commits) == 2

    def finding(self, check: str, state: State, text: str, subject: str | None = None) -> Finding:
        """A finding about the candidate's own edit. Accepting it covers only this edit, or else `subject`."""
        step = self.request.candidate.id
        return Finding(check, state, text, subject=subject or step, step=step)

    def once(self, name: str, make: Callable[[], T]) -> T:
        """A value that several stages or checks of one evaluation share."""
        if name not in self._shared:
            self._shared[name] = make()
        return cast(T, self._shared[name])

    def warn(self, text: str) -> None:
        """Leave a warning about the baseline for the user."""
        self.calibration.warnings.append(text)

    @cached_property
    def workspace(self) -> BaseWorkspace:
        """The candidate's workspace, whatever it holds now."""
        return self.machine.lease()

    @cached_property
    def _second_workspace(self) -> BaseWorkspace:
        return self.machine.lease()

    @cached_property
    def candidate(self) -> CommandRunner:
        """Runs commands on the candidate. Set-up takes a lane, so never ask first while holding one."""
        return self.runner(self.request.candidate, self.workspace)

    @cached_property
    def parent(self) -> CommandRunner:
        """Runs commands on the parent, in a workspace of its own."""
        with self.blaming_parent():
            return self.runner(self.parent_revision, self._second_workspace)

    @cached_property
    def twin(self) -> CommandRunner:
        """Runs commands on a baseline, in a second workspace."""
        (workspace := self.machine.lease()).forget_setup()
        return self.runner(self.request.candidate, workspace)

    @property
    def parent_revision(self) -> Revision:
        assert self.request.parent, "this stage compares two revisions"
        return self.request.parent

    def borrow_workspace(self, revision: Revision) -> CommandRunner:
        """Put another revision into the candidate's workspace, which saves a second set-up."""
        vars(self).pop("candidate", None)
        return self.runner(revision, self.workspace)

    def second_candidate(self) -> CommandRunner:
        """Put the candidate into its parent's workspace too, until the parent is next asked for."""
        vars(self).pop("parent", None)
        return self.runner(self.request.candidate, self._second_workspace)

    @property
    def may_run_two_at_once(self) -> bool:
        """Whether other experiments' commands may run beside ours, and none has been seen to collide."""
        config = self.config
        if config.search.parallel == 1 or config.gpus or self.calibration.exclusive:
            return False
        return self.machine.is_shared and config.noise != "deterministic"  # Else no collision was looked for.

    @contextlib.contextmanager
    def blaming_parent(self) -> Iterator[None]:
        """A failure inside is the parent's or the machine's, and is never held against the candidate."""
        try:
            yield
        except Failure as failure:
            reason = f"on {self.parent_revision.id}, run for comparison, {failure}"
            raise Failure(Outcome.INFRASTRUCTURE, reason, failure.detail) from None

    @property
    def evaluation(self) -> Evaluation:
        """The evaluation so far."""
        log = self.log
        return Evaluation([*self._results], self.calibration, log.measurements, log.gates, log.figures)

    def run_stages(self, names: Iterable[str]) -> Evaluation:
        """Run stages for as long as all have passed."""
        for name in names:
            if self._results and not self._results[-1].passed:
                break
            try:
                with at_work_on(name, self.request, self.log):
                    result = STAGES.find(name)(self)
            except Failure as failure:
                result = StageResult.of(failure)
            except OutOfRuns:
                reason = "the budget of benchmark runs ended before its verdict"
                result = StageResult(Outcome.INCONCLUSIVE, reason)
            except OverflowError:
                result = StageResult(Outcome.NO_SCORE, "its figures are too large to compare")
            self._results.append(self._with_findings(name, result))
        return self.evaluation

    def _with_findings(self, stage: str, result: StageResult) -> StageResult:
        """A plug-in's caveats are notes, and a rejection is a failed check."""
        findings = [*result.findings, *(self.finding("caveat", State.NOTE, one) for one in result.caveats)]
        failed = having(State.FAILED, [*self.evaluation.findings, *findings])
        if result.outcome.status is Status.REJECTED and not failed:
            check = "gates" if stage in ("gate", "gate-after", "whole-gate") else stage
            findings.append(self.finding(check, State.FAILED, result.reason))
        return replace(result, findings=findings)

    def runner(self, revision: Revision, workspace: BaseWorkspace) -> CommandRunner:
        """Put a revision into a workspace, to run this request's commands on it."""
        trusted = revision is self.request.parent or self.request.candidate_is_trusted
        if self.calibration.stale:  # An earlier stage may have added to them.
            workspace.spec = replace(workspace.spec, stale=self.calibration.stale)
        if revision.commit:
            try:
                workspace.materialize(revision.commit, self.request.logs)
            except Failure as failure:
                if not trusted or failure.outcome is not Outcome.SETUP_FAILED:
                    raise
                workspace.materialize(revision.commit, self.request.logs)
        return CommandRunner(self.request, revision, workspace, self.log, self.calibration, trusted=trusted)

    def unrecorded(self, revision: Revision, folder: str) -> CommandRunner:
        """Put code that was broken on purpose into the candidate's workspace. Its logs go to this folder."""
        request = self.request.but(logs=self.request.logs / folder)
        self.workspace.materialize(revision.commit or "", request.logs)
        return CommandRunner(request, revision, self.workspace, RunLog(), self.calibration, retries=False)


def stages_of(request: EvaluationRequest) -> list[str]:
    """The request's stages, less those that have nothing to do, and with the study's own for `plug-ins`."""
    config, phases = request.spec.config, {gate.phase for gate in request.gates}
    needed = {"gate": "before" in phases, "gate-after": "after" in phases, "holdout": bool(config.holdout)}
    has_probe = bool(config.probe) or any(not one.is_workload for one in request.probes)
    needed |= {"calibrate-probe": has_probe, "probe": has_probe and bool(request.parent)}
    suites = request.calibration.suites
    needed["whole-gate"] = any(suites[gate.name].is_slow for gate in request.gates if gate.name in suites)
    needed |= {"other-cases": bool(config.other_cases), "own-code": bool(config.setup and request.parent)}
    needed["checks"] = bool(request.parent)
    needed["coverage"] = (has_probe or bool(phases)) and len(request.commits) == 2
    needed |= dict.fromkeys(("screen", "calibrate-screen"), bool(config.screen))
    needed |= {"race": request.calibration.benchmark.takes_subsets, "final-test": bool(config.final_test)}
    needed |= dict.fromkeys(("reference", "compare"), bool(request.parent))
    names = (name for name in request.stages if needed.get(name, True) and name not in request.waived)
    return [stage for name in names for stage in (config.stages if name == "plug-ins" else [name])]


def run_all(context: StageContext) -> Evaluation:
    return context.run_stages(stages_of(context.request))


Driver = Callable[[StageContext], Evaluation]
"""Runs all stages of a request: `run_all`, or one that shows them as Prefect tasks."""


def evaluate_in(workspace: BaseWorkspace, request: EvaluationRequest) -> Evaluation:
    """Evaluate in a workspace that the caller holds, with no executor."""
    return run_all(StageContext(request, Machine(lambda: workspace)))
