"""What one run gave: its output, and the files in which it reports its result, traces and learning curve."""

import contextlib
import json
import math
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.purposes import HIDDEN, QUICK
from prefect_evo.evaluation.values import Usage
from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.process.command import Finished
from prefect_evo.process.meter import NO_COUNTER
from prefect_evo.scores.read import read_score, task_scores
from prefect_evo.scores.reading import RESULT_FILE, NoScore, Output, Reading
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.scores.success import success_figures
from prefect_evo.scores.text import name_pattern
from prefect_evo.text import decoded, listing
from prefect_evo.workspace.base import Job, command_failure
from prefect_evo.workspace.files import emptied

LARGEST_RESULT = 16 * 1024 * 1024
LARGEST_TRACE = 1024 * 1024
MOST_EVIDENCE = 64 * 1024 * 1024
"""The most that is kept of one experiment's traces, or fetched of its artifacts from another machine."""
FAILED_TASKS = "failed tasks"
"""The metric that counts them, in a run that has some."""
_FAILING = ("failed", "fail", "failure", "error", "errored", "crashed", "timeout", "invalid", "skipped")
_SCORE_FIX = (
    "use a benchmark tool that pevo reads, print the score as the last line (a number, or JSON such as "
    '{"score": 1.5}), name the figure with pevo init --metric NAME, or time the whole command with '
    "pevo init --metric wall-time."
)


class _Watcher:
    """One inotify instance for the whole process: Linux allows few, and closing one takes milliseconds."""

    def __init__(self) -> None:
        from inotify_simple import INotify

        self._inotify, self._lock = INotify(), threading.Lock()
        self._events: dict[int, list[Any]] = {}

    @contextlib.contextmanager
    def events_in(self, folder: Path, mask: int) -> Iterator[list[Any]]:
        """Yield a list that holds the folder's events once the block has ended."""
        with self._lock:
            events = self._events[watch := self._inotify.add_watch(folder, mask)] = []
        try:
            yield events
        finally:
            with self._lock:
                with contextlib.suppress(OSError):  # The folder is gone, and the watch with it.
                    self._inotify.rm_watch(watch)
                for event in self._inotify.read(timeout=0):
                    self._events.get(event.wd, []).append(event)
                del self._events[watch]


_watcher = cache(_Watcher)


class ResultDir:
    """The folder into which one run of a benchmark may write."""

    def __init__(self, folder: Path) -> None:
        emptied(folder)
        self._result = folder / "result.json"
        self._traces = emptied(folder / "traces")
        self.checkpoints = emptied(folder / "checkpoints")
        self.curve_file = folder / "curve"
        self.usage_file = folder / "usage"
        self._publications = Counter[str]()

    @property
    def variables(self) -> dict[str, str]:
        return {
            "EVO_RESULT_PATH": str(self._result),
            "EVO_TRACES_DIR": str(self._traces),
            "EVO_CHECKPOINT_DIR": str(self.checkpoints),
            "PEVO_CURVE": str(self.curve_file),
        }

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """Count how often the result is published: written and closed, or renamed into place.

        This works on Linux only.
        """
        if sys.platform != "linux":
            yield
            return
        from inotify_simple import flags

        writes = flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_TO
        with _watcher().events_in(self._result.parent, writes) as events:
            yield
        written: dict[str, bool] = {}
        for event in events:
            self._publications[event.name] += bool(
                event.mask & flags.MOVED_TO or (written.get(event.name) and event.mask & flags.CLOSE_WRITE)
            )
            written[event.name] = bool(event.mask & flags.MODIFY)

    def published_over(self, times: int) -> bool:
        """Whether the result was published more often than that. An SDK marks a second try with a file."""
        is_marked = self._result.with_name("result.json.error").exists()
        return is_marked or self._publications[self._result.name] > times

    def result(self) -> bytes | None:
        if not self._result.exists():
            return None
        if not self._result.is_file() or self._result.stat().st_size > LARGEST_RESULT:
            raise NoScore(f"{RESULT_FILE} is not a plain file of at most 16 MB")
        return self._result.read_bytes()

    @cached_property
    def usage(self) -> Usage | None:
        """The meter's report, if the machine could run it."""
        if self._publications[self.usage_file.name] > 1:
            raise Failure(Outcome.TAMPERED, "the benchmark wrote to the report of what it used")
        with contextlib.suppress(OSError, ValueError, TypeError):
            figures = map(str.split, self.usage_file.read_text(encoding="ascii").splitlines())
            return Usage(**{name: float(figure) for name, figure in figures})
        return None

    @cached_property
    def traces(self) -> dict[str, dict[str, Any]]:
        return read_traces_in(self._traces)


def read_traces_in(folder: Path) -> dict[str, dict[str, Any]]:
    """Each readable trace by its task's id, secrets masked."""
    found, room = {}, MOST_EVIDENCE
    for path in sorted(folder.glob("task_*.json")):
        if path.is_symlink() or not path.is_file() or path.stat().st_size > min(LARGEST_TRACE, room):
            continue
        room -= path.stat().st_size
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(trace := mask_json(json.loads(path.read_bytes())), dict):
                found[str(trace.get("task_id", mask(path.stem.removeprefix("task_"))))] = trace
    return found


def write_traces(traces: dict[str, dict[str, Any]], logs: Path) -> None:
    if traces:
        (logs / "traces.json").write_text(json.dumps(traces), encoding="utf-8")


@dataclass(frozen=True)
class PreparedRun:
    """One run of the benchmark or the held-out check, ready to start."""

    name: str
    purpose: str
    job: Job
    results: ResultDir


def read_run(
    run: PreparedRun, finished: Finished, model: Baseline, objective: Objective, config: StudyConfig
) -> Reading:
    """Read a run's score. If the model has a shape, the reading must fit that."""
    name, results, usage = run.name, run.results, run.results.usage

    def require_published(times: int) -> None:
        if results.published_over(times):
            reason = f"{name} published its result file {'twice' if times == 1 else 'too often'}"
            fix = "write the result file once, at the end."
            raise Failure(Outcome.NO_SCORE, reason, finished.output, fix=fix)

    if model.shape and not model.shape.scored:
        require_published(1)
    if NO_COUNTER in finished.output and finished.problem:
        reason = "instructions cannot be counted here"
        fix = "install valgrind, or use pevo init --metric cpu-time."
        raise Failure(Outcome.NO_SCORE, reason, finished.output, fix=fix)
    if finished.problem:
        reason = f"{name} {finished.problem}"
        raise command_failure(finished, Outcome.BENCHMARK_FAILED, reason, finished.output)
    measured = {one: usage.metrics[one] for one in model.built_in if usage and usage.metrics.get(one)}
    if missing := [one for one in model.built_in if one not in measured]:
        fix = "install python3 where the benchmark runs, or use pevo init --metric wall-time."
        raise Failure(Outcome.NO_SCORE, f"{listing(missing)} could not be measured", fix=fix)
    try:
        output = replace(output_of(finished, results.result()), measured=measured, skipped=config.skip_cases)
        secondary = limited_metrics(objective, run.purpose)
        reading = read_score(output, objective.metric, secondary, config.score_format)
        if not reading.tasks:
            reading = replace(reading, tasks=task_scores(results.traces))
        reading = _with_printed_success(reading, output, model.shape, objective)
        if not model.shape:
            _require_goal(name, reading, objective.goal)
        shape = model.shape or ScoreShape.of(reading)
        # Tools such as pyperf and hyperfine write their report again after each case.
        require_published(len(shape.tasks) + 1 if shape.scored else 1)
        return _with_failed_tasks(shape.conform(reading), results.traces, objective.goal)
    except NoScore as problem:
        reason = f"{name} gave no score: {problem}"
        raise Failure(Outcome.NO_SCORE, reason, finished.output, repairable=True, fix=_SCORE_FIX) from None


def _with_printed_success(
    reading: Reading, output: Output, shape: ScoreShape | None, objective: Objective
) -> Reading:
    """Add a success rate or the like from the text, if the baseline printed it once.

    Any other is likely a log's, or the measured code's own. A tool's report tells of none.
    """
    if reading.scored:
        return reading
    named = [*reading.metrics, *reading.tasks, *objective.secondary, objective.metric or ""]
    metrics, units = dict(reading.metrics), dict(reading.metric_units)
    text = f"{output.stdout}\n{decoded(output.result_file or b'')}"
    for name, figures in success_figures(text).items():
        is_known = name in shape.metric_units if shape else len(figures) == 1
        if is_known and not any(map(name_pattern(name).search, named)):
            metrics[name], units[name] = figures[-1], ""
    return replace(reading, metrics=metrics, metric_units=units)


def _with_failed_tasks(reading: Reading, traces: dict[str, dict[str, Any]], goal: str) -> Reading:
    """A task has failed if its trace says so, or if it scores zero and the score does not count that."""
    failed = {task for task, trace in traces.items() if _has_failed(trace)}
    total = sum(reading.tasks.values())
    # A sum of one score cannot be told from a mean that leaves out the zeros.
    divisors = [len(reading.tasks) or 1, *([1] if sum(map(bool, reading.tasks.values())) > 1 else [])]
    counts_zeros = any(
        math.isclose(reading.score, scale * total / parts, rel_tol=5e-3)
        for scale in (1, 100)
        for parts in divisors
    )
    if not (counts_zeros or reading.scored):
        zeros = (task for task, score in reading.tasks.items() if not score)
        failed |= {task for task in zeros if reading.directions.get(task, goal) == "max"}
    return replace(reading, metrics=reading.metrics | {FAILED_TASKS: len(failed)}) if failed else reading


def _has_failed(trace: dict[str, Any]) -> bool:
    status = str(trace.get("status")).lower()
    if status == "failed" and "ended_at" in trace:  # The SDKs call any low score that, even a low loss.
        return bool(trace.get("failure_reason"))
    return status in _FAILING


def limited_metrics(objective: Objective, purpose: str) -> list[str]:
    """The secondary metrics that a run with this purpose must give."""
    if purpose in (*HIDDEN, QUICK):
        return [*filter(None, [objective.cost_metric])]
    return [*objective.secondary]


def _require_goal(name: str, reading: Reading, goal: str) -> None:
    if reading.goal and reading.goal != goal:
        better = Objective(reading.goal).direction
        reason = f"{name} gave {reading.source} in {reading.unit}, of which {better} is better, "
        fix = f"pevo config set goal {reading.goal}"
        raise Failure(Outcome.NO_SCORE, f"{reason}but the goal is {goal}", fix=fix)


def output_of(finished: Finished, result_file: bytes | None = None) -> Output:
    stdout, stderr = finished.stdout, finished.stderr
    noted = list(stdout.noted), list(stderr.noted)
    truncated = stdout.tail.total > TAIL_BYTES, stderr.tail.total > TAIL_BYTES
    return Output(stdout.tail.text(), stderr.tail.text(), noted, result_file, finished.seconds, truncated)
