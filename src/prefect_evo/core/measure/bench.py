"""Running the gates and the benchmark in one workspace, and writing down every run."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from prefect_evo.core.config.schema import Gate, parse_limit
from prefect_evo.core.errors import Failure, Rejection
from prefect_evo.core.measure.outbox import Outbox, artifact_names, keep_artifacts, write_traces
from prefect_evo.core.measure.ruler import Ruler
from prefect_evo.core.measure.score import NoScore, Output, Reading, keywords, read_score, task_scores
from prefect_evo.core.process.command import Finished
from prefect_evo.core.store.records import GateResult, Measurement
from prefect_evo.core.text import figure
from prefect_evo.core.workspace.base import BaseWorkspace
from prefect_evo.core.workspace.files import remove
from prefect_evo.hooks.secrets import mask

HOLDOUT = "holdout"
"""The purpose of a held-out run, and the folder of its logs."""

_TESTS_PASSED = re.compile(r"\b(\d+) (?:passed|passing)\b|^Ran (\d+) tests?\b|^\W+pass (\d+)$", re.MULTILINE)


@dataclass
class Ledger:
    """Every run that was made for the sake of one attempt."""

    experiment: str
    attempt: int
    logs: Path
    measurements: list[Measurement] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    echoes: dict[str, float] = field(default_factory=dict)
    """The gates whose output reads as a score, and which."""

    def new_log(self, stem: str) -> str:
        """A name under `logs` that no run has used, not even before a restart."""
        names = (f"{stem}.log" if number == 1 else f"{stem}.{number}.log" for number in itertools.count(1))
        return next(name for name in names if not (self.logs / name).exists())


class Bench:
    """One commit in one workspace. With `draft`, it is an agent's unfinished work, taken as it lies."""

    def __init__(
        self, workspace: BaseWorkspace, subject: str, ledger: Ledger, *, draft: bool = False
    ) -> None:
        self.workspace = workspace
        self.config = workspace.site.config
        self._subject = subject
        self._ledger = ledger
        self._draft = draft
        # An edit within the same second and of the same size would run the last draft's bytecode.
        self._env = {"PYTHONDONTWRITEBYTECODE": "1"} if draft else {}

    def gates(self, gates: Iterable[Gate], phase: str, tests: Mapping[str, int]) -> None:
        """Run all gates of a phase, so that a repair sees every failure. `tests`: the baseline's counts."""
        failed, wanted = [], keywords(filter(None, [self.config.metric]))
        for gate in (gate for gate in gates if gate.phase == phase):
            log = self._ledger.new_log(f"gate.{gate.name}")
            if phase == "before":  # Later gates may inspect what the benchmark wrote.
                self.workspace.clean()
            with self.workspace.lane(alone=False):
                finished = self.workspace.run(
                    gate.command, self._ledger.logs / log, env=self._env, keywords=wanted
                )
            with contextlib.suppress(NoScore):
                self._ledger.echoes[gate.name] = read_score(_output(finished), self.config.metric).score
            passed, problem = _tests_passed(finished), finished.problem
            if not problem and (passed or 0) < tests.get(gate.name, 0):
                problem = f"passed {passed or 0} tests, but {tests[gate.name]} on the baseline"
            where = self._ledger.experiment, self._ledger.attempt
            self._ledger.gates.append(
                GateResult(
                    *where, gate.name, mask(gate.command), phase, problem, passed, finished.seconds, log
                )
            )
            self._require_untouched(f"gate {gate.name}")
            if problem:
                failed.append(
                    (f"gate {gate.name} {problem}", f"$ {gate.command}\n{finished.output}", finished)
                )
        if failed:
            reasons, details, runs = zip(*failed, strict=True)
            timed_out = any(run.timeout for run in runs)
            raise (Failure if timed_out else Rejection)(
                "; ".join(reasons), "\n\n".join(details), not timed_out
            )

    def score(self, purpose: str, ruler: Ruler | None, lane_number: int, *, keep: bool = False) -> Reading:
        """One run, in a lane that the caller holds. With `keep`, its traces and artifacts are stored."""
        held_out = purpose == HOLDOUT
        command = self.config.holdout if held_out else self.config.benchmark
        assert command
        name = "the held-out check" if held_out else "the benchmark"
        log = self._ledger.new_log(f"{HOLDOUT}/{self._subject}" if held_out else f"benchmark.{self._subject}")
        limited = [] if held_out else [parse_limit(limit)[0] for limit in self.config.limits]
        self.workspace.clean()
        outbox = Outbox(self.workspace.scratch / "outbox")
        env = {
            **self._env,
            **outbox.variables,
            "EVO_WORKTREE": str(self.workspace.path),
            "EVO_EXPERIMENT_ID": self._subject,
            "EVO_ATTEMPT": str(self._ledger.attempt),
            "PEVO_LANE": str(lane_number),
        }
        wanted = keywords([*filter(None, [self.config.metric]), *limited])
        with outbox.watched():
            finished = self.workspace.run(command, self._ledger.logs / log, env=env, keywords=wanted)
        run = Measurement(
            self._ledger.experiment, self._ledger.attempt, self._subject, purpose, finished.seconds, log
        )
        try:
            traces = outbox.traces()
            if keep:
                write_traces(traces, self._ledger.logs)
            self._require_untouched(name)
            reading = self._read(name, finished, outbox, traces, limited, ruler)
        except Failure as failure:
            self._ledger.measurements.append(replace(run, error=failure.reason))
            raise
        finally:
            remove(self.workspace.scratch / "outbox")
            if held_out:
                self.workspace.clean()
        declared = (reading.artifacts, *(trace.get("artifacts") for trace in traces.values()))
        if names := [name for entries in declared if keep for name in artifact_names(entries)]:
            keep_artifacts(self.workspace.fetch(names), self.workspace.path, self._ledger.logs / "artifacts")
        self._ledger.measurements.append(
            replace(run, score=reading.score, metrics=reading.metrics, tasks=reading.tasks)
        )
        return reading

    def require_limits(self, metrics: Mapping[str, float]) -> None:
        for limit in self.config.limits:
            metric, bound, value = parse_limit(limit)
            if metric not in metrics:
                raise Failure(f"the benchmark gave no figure for the limit {limit}")
            if metrics[metric] > value if bound == "<=" else metrics[metric] < value:
                raise Rejection(f"{metric} is {figure(metrics[metric])}, past the limit {limit}")

    def _read(
        self,
        name: str,
        finished: Finished,
        outbox: Outbox,
        traces: dict[str, dict[str, Any]],
        limited: list[str],
        ruler: Ruler | None,
    ) -> Reading:
        if outbox.published_twice:
            raise Failure(f"{name} published its result file twice", finished.output)
        if finished.problem:
            raise Failure(f"{name} {finished.problem}", finished.output, repairable=finished.timeout is None)
        try:
            reading = read_score(_output(finished, outbox.result()), self.config.metric, limited)
            if not reading.tasks:
                reading = replace(reading, tasks=task_scores(traces))
            return ruler.conform(reading) if ruler else reading
        except NoScore as problem:
            raise Failure(f"{name} gave no score: {problem}", finished.output, repairable=True) from None

    def _require_untouched(self, by: str) -> None:
        if not self._draft:
            self.workspace.require_untouched(by)


def _output(finished: Finished, result_file: bytes | None = None) -> Output:
    stdout, stderr = finished.stdout, finished.stderr
    noted = list(stdout.noted), list(stderr.noted)
    return Output(stdout.tail.text(), stderr.tail.text(), noted, result_file, finished.seconds)


def _tests_passed(finished: Finished) -> int | None:
    """The count in a test runner's summary. Code that exits early or skips tests cannot keep it up."""
    text = f"{finished.stdout.tail.text()}\n{finished.stderr.tail.text()}"
    counts = [int("".join(groups)[:9]) for groups in _TESTS_PASSED.findall(text)]
    return sum(counts) if counts else None
