"""Running the gates and the benchmark in one workspace, and logging every run."""

import contextlib
import itertools
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from prefect_evo.config.schema import Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.artifacts import artifact_names, keep_files
from prefect_evo.evaluation.baseline import Baseline, Calibration
from prefect_evo.evaluation.curves import Curve, read_curve, stopping_if_hopeless, thinned
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE, Tally, failed_tests, tries_allowed
from prefect_evo.evaluation.purposes import FINAL_TEST, HIDDEN, HOLDOUT, QUICK, RACE
from prefect_evo.evaluation.result_dir import (
    PreparedRun,
    ResultDir,
    limited_metrics,
    output_of,
    read_run,
    tests_passed,
    write_traces,
)
from prefect_evo.evaluation.seeds import draw_seed
from prefect_evo.evaluation.values import BENCHMARK_NAME, HOLDOUT_NAME, EvaluationRequest, Revision, Sample
from prefect_evo.hooks.secrets import mask
from prefect_evo.objective import BUILT_IN, INSTRUCTIONS, Objective
from prefect_evo.outcome import Outcome
from prefect_evo.process.command import Finished
from prefect_evo.scores.read import is_printed, keywords, read_score
from prefect_evo.scores.reading import NoScore
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.study.records import GateResult, Measurement
from prefect_evo.text import listing, one_line
from prefect_evo.workspace.base import BaseWorkspace, Job, command_failure
from prefect_evo.workspace.environment import tracker_variables
from prefect_evo.workspace.files import remove

T = TypeVar("T")


class OutOfRuns(Exception):
    """The evaluation has made all the runs of benchmarks that it may."""


@dataclass
class RunLog:
    """Every run of a command that one evaluation made."""

    measurements: list[Measurement] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    gate_scores: dict[str, float] = field(default_factory=dict)
    """The gates whose output reads as a score, with that score."""
    tallies: defaultdict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))
    """By the revision's id and the command's name."""
    first_read: dict[str, Baseline] = field(default_factory=dict)
    """For a command that had not run before: how its first run was read, by the command's name."""
    figures: dict[str, float] = field(default_factory=dict)
    """The candidate's memory, times, metrics and cases, on the baseline's scale."""
    rng: random.Random = field(default_factory=random.Random)
    """The source of their seeds."""
    _numbers: dict[str, Iterator[int]] = field(default_factory=dict)

    def new_file(self, folder: Path, stem: str) -> str:
        """A file name that no run has used, not even before a restart."""
        numbers = self._numbers.setdefault(stem, itertools.count(1))
        names = (f"{stem}.log" if number == 1 else f"{stem}.{number}.log" for number in numbers)
        return next(name for name in names if not (folder / name).exists())


def counted(runs: Iterable[Measurement]) -> list[Measurement]:
    """Those that count towards `max_benchmark_runs`."""
    return [run for run in runs if run.purpose != QUICK]


class CommandRunner:
    """Runs commands on one revision, in the workspace that holds it."""

    def __init__(
        self,
        request: EvaluationRequest,
        revision: Revision,
        workspace: BaseWorkspace,
        log: RunLog,
        calibration: Calibration | None = None,
        *,
        trusted: bool = False,
    ) -> None:
        """Failures get another try only with a `calibration`. Those of a `trusted` revision always do."""
        self.workspace, self.revision, self.trusted = workspace, revision, trusted
        self._request, self._log, self._calibration = request, log, calibration
        self._config = request.spec.config
        self.objective = Objective.of(vars(self._config))
        self.judge_of_curves: Callable[[Curve], str | None] | None = None
        """If set, a run of the benchmark is stopped once this gives a reason."""
        # In uncommitted files, an edit of the same second and size would run the last one's bytecode.
        self._env = {} if revision.commit else {"PYTHONDONTWRITEBYTECODE": "1"}

    def lane(self, *, alone: bool) -> AbstractContextManager[int]:
        return self.workspace.lane(self._request.resources.lanes, alone=alone)

    def run(
        self,
        command: str,
        log: str = "command",
        env: Mapping[str, str] | None = None,
        *,
        alone: bool = False,
        by: str = "",
    ) -> Finished:
        """Run any shell command. The result has its `exit_code` and the end of its `output`."""
        with self.workspace.lane(1, alone=True) if alone else self.lane(alone=False):
            variables = {**self._env, **(env or {})}
            finished = self.workspace.run(command, self._request.logs / self._new_log(log), env=variables)
        self.require_untouched(by or f"`{one_line(command, 60)}`")
        return finished

    def run_gates(self, phase: str, baseline_tests: Mapping[str, int]) -> None:
        """Run all gates of a phase, so that a repair sees every failure."""
        failed = []
        for gate in (gate for gate in self._request.gates if gate.phase == phase):
            try:
                self.retrying(gate.title, partial(self.run_gate, gate, baseline_tests))
            except Failure as failure:
                if failure.outcome not in MAY_BE_CHANCE:
                    raise
                failed.append(failure)
        if failed:
            worst = max(failed, key=lambda failure: failure.outcome is Outcome.TIMEOUT)
            reason, detail = (
                "; ".join(one.reason for one in failed),
                "\n\n".join(one.detail for one in failed),
            )
            raise Failure(worst.outcome, reason, detail, repairable=worst.repairable, fix=worst.fix)

    def run_gate(self, gate: Gate, baseline_tests: Mapping[str, int]) -> None:
        """Run one gate once. One that collides with other commands has the first lane to itself."""
        with self.workspace.lane(1, alone=True) if self._is_exclusive(gate.title) else self.lane(alone=False):
            self.run_gate_in_lane(gate, baseline_tests)

    def run_gate_in_lane(self, gate: Gate, baseline_tests: Mapping[str, int]) -> None:
        request, log = self._request, self._new_log(f"gate.{gate.name}")
        if gate.phase == "before":  # Later gates may inspect what the benchmark wrote.
            self.workspace.clean()
        wanted = keywords(filter(None, [self.objective.metric]))
        finished = self.workspace.run(gate.command, request.logs / log, env=self._env, keywords=wanted)
        passed, problem = tests_passed(finished), finished.problem
        if not problem and (passed or 0) < baseline_tests.get(gate.name, 0):
            problem = f"passed {passed or 0} tests, but {baseline_tests[gate.name]} on the baseline"
        if self.revision is not request.parent:
            with contextlib.suppress(NoScore):
                self._log.gate_scores[gate.name] = read_score(
                    output_of(finished), self.objective.metric
                ).score
            about = request.candidate.id, request.attempt, gate.name, mask(gate.command), gate.phase
            self._log.gates.append(GateResult(*about, problem, passed, finished.seconds, log))
        self.require_untouched(gate.title)
        if problem:
            detail = f"$ {gate.command}\n{finished.output}"
            reason = f"{gate.title} {problem}"
            if tests := listing(failed_tests(finished.output), 2):
                reason += f": {tests} failed"
            raise command_failure(finished, Outcome.GATE_FAILED, reason, detail)

    def sample(
        self,
        purpose: str,
        model: Baseline,
        *,
        alone: bool = False,
        keep: bool = False,
        seed: int | None = None,
    ) -> Sample:
        """Run the benchmark. It has its lane to itself if it is noisy, collides or has other lanes."""
        several = self._request.resources.lanes > 1
        with self.lane(alone=alone or model.noisy or several or self._is_exclusive(name_of(purpose))) as lane:
            return self.sample_in(
                lane, purpose, model, None if seed is None else {"PEVO_SEED": str(seed)}, keep=keep
            )

    def sample_in(
        self,
        lane: int,
        purpose: str,
        model: Baseline,
        env: Mapping[str, str] | None = None,
        *,
        keep: bool = False,
    ) -> Sample:
        """The same, in a lane that the caller holds. With `keep`, its traces and artifacts are stored."""
        once = partial(self.sample_once, lane, purpose, model, env, keep=keep)
        return self.retrying(name_of(purpose), once, noisy=model.noisy)

    def sample_once(
        self,
        lane: int,
        purpose: str,
        model: Baseline,
        env: Mapping[str, str] | None = None,
        *,
        keep: bool = False,
    ) -> Sample:
        while True:
            run = self.prepare(lane, purpose, model, env)
            with run.results.watched(), self._watching_curve(run):
                finished = self.workspace.measure(run.job)
            if not self._learns_to_count(run, finished, model):
                return self.conclude(run, finished, model, keep=keep)

    @contextlib.contextmanager
    def _watching_curve(self, run: PreparedRun) -> Iterator[None]:
        judge, started = self.judge_of_curves, time.monotonic()
        try:
            with stopping_if_hopeless(run.results.curve_file, judge) if judge else contextlib.nullcontext():
                yield
        except Failure as failure:
            self._log.measurements.append(
                replace(self._record(run, time.monotonic() - started), error=failure.reason)
            )
            raise

    def _record(self, run: PreparedRun, seconds: float) -> Measurement:
        request, log = self._request, run.job.log.relative_to(self._request.logs).as_posix()
        about = request.candidate.id, request.attempt, self.revision.id, run.purpose
        return Measurement(*about, seconds, log, seed=int(run.job.env["PEVO_SEED"]))

    def retrying(self, name: str, once: Callable[[], T], *, noisy: bool = False) -> T:
        """Run a command, and again after a failure that may be chance."""
        tally, tries = self.tally(name), 0
        while True:
            try:
                result = once()
            except Failure as failure:
                tally.failures.append(failure)
                tries, known = tries + 1, self._calibration
                if not known or tries >= tries_allowed(name, tally, known, trusted=self.trusted, noisy=noisy):
                    raise
            else:
                tally.passes += 1
                self.note_flakes(name)
                return result

    def tally(self, name: str) -> Tally:
        return self._log.tallies[self.revision.id, name]

    def note_flakes(self, name: str) -> None:
        """Record that a command is flaky, if it has failed on sound code. Nothing held out is named."""
        if self._calibration and self.trusted and (tally := self.tally(name)).failures:
            tests = [*self._calibration.flaky.get(name, ()), *(tally.tests if name != HOLDOUT_NAME else ())]
            self._calibration.flaky[name] = list(dict.fromkeys(tests))

    def prepare(self, lane: int, purpose: str, model: Baseline, env: Mapping[str, str] | None) -> PreparedRun:
        """Clean the workspace, and describe a run in it."""
        request, subject, config = self._request, self.revision.id, self._config
        model = self.as_read(purpose, model)
        if (
            request.most_runs is not None
            and purpose != QUICK
            and len(counted(self._log.measurements)) >= request.most_runs
        ):
            raise OutOfRuns
        others = {HOLDOUT: config.holdout, FINAL_TEST: config.final_test, QUICK: config.screen}
        command = others.get(purpose) or config.benchmark
        stem = {QUICK: "screen", RACE: RACE}.get(purpose, "benchmark")
        log = self._new_log(f"{purpose}/{subject}" if purpose in HIDDEN else f"{stem}.{subject}")
        self.workspace.clean()
        results = ResultDir(self.workspace.scratch / "results")
        variables = {
            **self._env,
            "PEVO_SEED": str(draw_seed(self._log.rng, purpose)),
            **(env or {}),
            **tracker_variables(config.name, subject, purpose),
            **self._warm_start(),
            **results.variables,
            "EVO_WORKTREE": str(self.workspace.path),
            "EVO_EXPERIMENT_ID": subject,
            "EVO_ATTEMPT": str(request.attempt),
            "PEVO_LANE": str(lane),
        }
        if config.noise == "deterministic":  # Its runs are never repeated, so only one seed can compare.
            variables["PEVO_SEED"] = "0"
        meter = {"report": results.usage_file, **({"count": 1} if INSTRUCTIONS in model.built_in else {})}
        job = Job(command, request.logs / log, variables, keywords(self._wanted(purpose)), meter)
        return PreparedRun(name_of(purpose), purpose, job, results)

    def conclude(
        self, run: PreparedRun, finished: Finished, model: Baseline, *, keep: bool = False
    ) -> Sample:
        """Read and record a run that has ended."""
        request, record = self._request, self._record(run, finished.seconds)
        try:
            if usage := run.results.usage():
                finished = replace(finished, seconds=usage.seconds)
                record = replace(
                    record,
                    seconds=usage.seconds,
                    cpu_seconds=usage.cpu_seconds,
                    peak_bytes=int(usage.peak_bytes),
                )
            traces = run.results.traces()
            if keep:
                write_traces(traces, request.logs)
            self.require_untouched(run.name)
            model = self.as_read(run.purpose, model)
            reading = read_run(run, finished, usage, traces, model, self.objective, self._config.score_format)
            if not model.shape:
                self._log.first_read[run.name] = model.but(shape=ScoreShape.of(reading))
            curve = thinned(read_curve(run.results.curve_file))
            if keep:
                declared = (reading.artifacts, *(trace.get("artifacts") for trace in traces.values()))
                names = self.workspace.fetch(
                    [name for entries in declared for name in artifact_names(entries)]
                )
                keep_files(
                    names,
                    self.workspace.path,
                    run.results.checkpoints,
                    request.logs,
                    self._config.disk_budget,
                )
        except Failure as failure:
            self._log.measurements.append(replace(record, error=failure.reason))
            raise
        finally:
            remove(self.workspace.scratch / "results")
            if run.purpose in HIDDEN:
                self.workspace.clean()
        self._log.measurements.append(
            replace(record, score=reading.score, metrics=reading.metrics, tasks=reading.tasks, curve=curve)
        )
        return Sample(reading.score, reading.metrics, reading.tasks, usage, record.seed, curve)

    def as_read(self, purpose: str, model: Baseline) -> Baseline:
        """The model or, if it has no shape yet, the same with what the command's first run has shown."""
        return model if model.shape else self._log.first_read.get(name_of(purpose), model)

    def _wanted(self, purpose: str) -> list[str]:
        """The names of the figures that a run must give."""
        return [*filter(None, [self.objective.metric]), *limited_metrics(self.objective, purpose)]

    def _warm_start(self) -> dict[str, str]:
        """A copy, since a run may write to it."""
        remove(copy := self.workspace.scratch / "parent-checkpoint")
        if not (self.revision.checkpoint and self.revision.checkpoint.is_dir()):
            return {}
        return {"PEVO_PARENT_CHECKPOINT": str(shutil.copytree(self.revision.checkpoint, copy))}

    def _learns_to_count(self, run: PreparedRun, finished: Finished, model: Baseline) -> bool:
        """On the first run, settle which metrics we measure. To count instructions, it must run again."""
        model = self.as_read(run.purpose, model)
        if model.shape or model.built_in or finished.problem:
            return False
        names = {name.lower() for name in self._wanted(run.purpose)} & BUILT_IN.keys()
        if (self.objective.metric or "").lower() != INSTRUCTIONS:  # Counting would spoil any other score.
            names.discard(INSTRUCTIONS)
        with contextlib.suppress(NoScore):
            output = output_of(finished, run.results.result())
            model = model.but(built_in=sorted(name for name in names if not is_printed(output, name)))
            self._log.first_read[run.name] = model
        return INSTRUCTIONS in model.built_in

    def _is_exclusive(self, name: str) -> bool:
        return name in (self._calibration or self._request.calibration).exclusive

    def _new_log(self, stem: str) -> str:
        return self._log.new_file(self._request.logs, stem)

    def require_untouched(self, by: str) -> None:
        if self.revision.commit:
            self.workspace.require_untouched(by)


def name_of(purpose: str) -> str:
    """What the command of a run with this purpose is called."""
    return {HOLDOUT: HOLDOUT_NAME, FINAL_TEST: "the final test", QUICK: "the screen"}.get(
        purpose, BENCHMARK_NAME
    )
