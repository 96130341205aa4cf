"""Running the gates and the benchmark in one workspace, and logging every run."""

import contextlib
import itertools
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from prefect_evo.core.errors import Failure
from prefect_evo.core.evaluation.result_dir import ResultDir, artifact_names, keep_artifacts, write_traces
from prefect_evo.core.evaluation.values import HOLDOUT, EvaluationRequest, Revision, Sample, ScoreModel
from prefect_evo.core.objective import Objective
from prefect_evo.core.outcome import Outcome
from prefect_evo.core.process.capture import TAIL_BYTES
from prefect_evo.core.process.command import Finished
from prefect_evo.core.scores.read import keywords, read_score, task_scores
from prefect_evo.core.scores.reading import NoScore, Output, Reading
from prefect_evo.core.scores.shape import ScoreShape
from prefect_evo.core.study.records import GateResult, Measurement
from prefect_evo.core.text import one_line
from prefect_evo.core.workspace.base import BaseWorkspace, command_failure
from prefect_evo.core.workspace.files import remove
from prefect_evo.hooks.secrets import mask

_TESTS_PASSED = re.compile(r"\b(\d+) (?:passed|passing)\b|^Ran (\d+) tests?\b|^\W+pass (\d+)$", re.MULTILINE)
_SCORE_FIX = (
    "use a benchmark tool that pevo reads, print the score as the last line (a number, or JSON such as "
    '{"score": 1.5}), name the figure with --metric NAME, or time the whole command with --metric wall-time.'
)


@dataclass
class RunLog:
    """Every run of a command that one evaluation made."""

    measurements: list[Measurement] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    gate_scores: dict[str, float] = field(default_factory=dict)
    """The gates whose output reads as a score, with that score."""


class CommandRunner:
    """Runs commands on one revision, in the workspace that holds it."""

    def __init__(
        self, request: EvaluationRequest, revision: Revision, workspace: BaseWorkspace, log: RunLog
    ) -> None:
        self.workspace = workspace
        self._request, self._revision, self._log = request, revision, log
        self._config = request.spec.config
        self._objective = Objective.of(vars(self._config))
        # In uncommitted files, an edit of the same second and size would run the last one's bytecode.
        self._env = {} if revision.commit else {"PYTHONDONTWRITEBYTECODE": "1"}

    def lane(self, *, alone: bool) -> AbstractContextManager[int]:
        return self.workspace.lane(self._request.resources.lanes, alone=alone)

    def run(self, command: str, log: str = "command") -> Finished:
        """Run any shell command. The result has its `exit_code` and the end of its `output`."""
        with self.lane(alone=False):
            finished = self.workspace.run(command, self._request.logs / self._new_log(log), env=self._env)
        self._require_untouched(f"`{one_line(command, 60)}`")
        return finished

    def run_gates(self, phase: str, baseline_tests: Mapping[str, int]) -> None:
        """Run all gates of a phase, so that a repair sees every failure."""
        failed, request = [], self._request
        wanted = keywords(filter(None, [self._objective.metric]))
        for gate in (gate for gate in request.gates if gate.phase == phase):
            log = self._new_log(f"gate.{gate.name}")
            if phase == "before":  # Later gates may inspect what the benchmark wrote.
                self.workspace.clean()
            with self.lane(alone=False):
                finished = self.workspace.run(
                    gate.command, request.logs / log, env=self._env, keywords=wanted
                )
            with contextlib.suppress(NoScore):
                self._log.gate_scores[gate.name] = read_score(_output(finished), self._objective.metric).score
            passed, problem = _tests_passed(finished), finished.problem
            if not problem and (passed or 0) < baseline_tests.get(gate.name, 0):
                problem = f"passed {passed or 0} tests, but {baseline_tests[gate.name]} on the baseline"
            about = request.candidate.id, request.attempt, gate.name, mask(gate.command), phase
            self._log.gates.append(GateResult(*about, problem, passed, finished.seconds, log))
            self._require_untouched(f"gate {gate.name}")
            if problem:
                failed.append(
                    (f"gate {gate.name} {problem}", f"$ {gate.command}\n{finished.output}", finished)
                )
        if failed:
            reasons, details, runs = zip(*failed, strict=True)
            worst = max(runs, key=lambda run: run.timeout is not None)
            raise command_failure(worst, Outcome.GATE_FAILED, "; ".join(reasons), "\n\n".join(details))

    def sample(self, purpose: str, model: ScoreModel, *, alone: bool = False, keep: bool = False) -> Sample:
        """Run the benchmark once. It has its lane to itself if it is noisy, or if there are several lanes."""
        with self.lane(alone=alone or model.noisy or self._request.resources.lanes > 1) as lane:
            return self.sample_in(lane, purpose, model, keep=keep)

    def sample_in(self, lane: int, purpose: str, model: ScoreModel, *, keep: bool = False) -> Sample:
        """The same, in a lane that the caller holds. With `keep`, its traces and artifacts are stored."""
        request, subject, held_out = self._request, self._revision.id, purpose == HOLDOUT
        command = (held_out and self._config.holdout) or self._config.benchmark
        name = "the held-out check" if held_out else "the benchmark"
        log = self._new_log(f"{HOLDOUT}/{subject}" if held_out else f"benchmark.{subject}")
        limited = [] if held_out else [limit.metric for limit in self._objective.limits]
        self.workspace.clean()
        results = ResultDir(self.workspace.scratch / "results")
        env = {
            **self._env,
            **results.variables,
            "EVO_WORKTREE": str(self.workspace.path),
            "EVO_EXPERIMENT_ID": subject,
            "EVO_ATTEMPT": str(request.attempt),
            "PEVO_LANE": str(lane),
        }
        wanted = keywords([*filter(None, [self._objective.metric]), *limited])
        with results.watched():
            finished = self.workspace.run(command, request.logs / log, env=env, keywords=wanted)
        run = Measurement(request.candidate.id, request.attempt, subject, purpose, finished.seconds, log)
        try:
            traces = results.traces()
            if keep:
                write_traces(traces, request.logs)
            self._require_untouched(name)
            reading = self._read(name, finished, results, traces, limited, model)
        except Failure as failure:
            self._log.measurements.append(replace(run, error=failure.reason))
            raise
        finally:
            remove(self.workspace.scratch / "results")
            if held_out:
                self.workspace.clean()
        declared = (reading.artifacts, *(trace.get("artifacts") for trace in traces.values()))
        if names := [name for entries in declared if keep for name in artifact_names(entries)]:
            keep_artifacts(self.workspace.fetch(names), self.workspace.path, request.logs / "artifacts")
        sample = Sample(reading.score, reading.metrics, reading.tasks)
        self._log.measurements.append(replace(run, **vars(sample)))
        return sample

    def _read(
        self,
        name: str,
        finished: Finished,
        results: ResultDir,
        traces: dict[str, dict[str, Any]],
        limited: list[str],
        model: ScoreModel,
    ) -> Reading:
        """Read a run's score. The first reading gives the model its shape, and later ones must fit that."""

        def require_published(times: int) -> None:
            if results.published_over(times):
                reason = f"{name} published its result file {'twice' if times == 1 else 'too often'}"
                raise Failure(
                    Outcome.NO_SCORE, reason, finished.output, fix="write the result file once, at the end."
                )

        if model.shape and not model.shape.scored:
            require_published(1)
        if finished.problem:
            raise command_failure(
                finished, Outcome.BENCHMARK_FAILED, f"{name} {finished.problem}", finished.output
            )
        try:
            reading = read_score(
                _output(finished, results.result()),
                self._objective.metric,
                limited,
                self._config.score_format,
            )
            if not reading.tasks:
                reading = replace(reading, tasks=task_scores(traces))
            if not model.shape:
                _require_goal(name, reading, self._objective.goal)
                model.shape = ScoreShape.of(reading)
            # Tools such as pyperf and hyperfine write their report again after each case.
            require_published(len(model.shape.tasks) + 1 if model.shape.scored else 1)
            return model.shape.conform(reading)
        except NoScore as problem:
            reason = f"{name} gave no score: {problem}"
            raise Failure(
                Outcome.NO_SCORE, reason, finished.output, repairable=True, fix=_SCORE_FIX
            ) from None

    def _new_log(self, stem: str) -> str:
        """A file name that no run has used, not even before a restart."""
        names = (f"{stem}.log" if number == 1 else f"{stem}.{number}.log" for number in itertools.count(1))
        return next(name for name in names if not (self._request.logs / name).exists())

    def _require_untouched(self, by: str) -> None:
        if self._revision.commit:
            self.workspace.require_untouched(by)


def _require_goal(name: str, reading: Reading, goal: str) -> None:
    if reading.goal and reading.goal != goal:
        better = Objective(reading.goal).direction
        reason = f"{name} gave {reading.source} in {reading.unit}, of which {better} is better, "
        raise Failure(
            Outcome.NO_SCORE, f"{reason}but the goal is {goal}", fix=f"pevo config set goal {reading.goal}"
        )


def _output(finished: Finished, result_file: bytes | None = None) -> Output:
    stdout, stderr = finished.stdout, finished.stderr
    noted = list(stdout.noted), list(stderr.noted)
    truncated = stdout.tail.total > TAIL_BYTES, stderr.tail.total > TAIL_BYTES
    return Output(stdout.tail.text(), stderr.tail.text(), noted, result_file, finished.seconds, truncated)


def _tests_passed(finished: Finished) -> int | None:
    """The count in a test runner's summary. Code that exits early or skips tests cannot keep it up."""
    text = f"{finished.stdout.tail.text()}\n{finished.stderr.tail.text()}"
    counts = [int("".join(groups)[:9]) for groups in _TESTS_PASSED.findall(text)]
    return sum(counts) if counts else None
