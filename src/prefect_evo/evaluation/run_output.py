"""Reading what one run of a benchmark or a gate gave."""

import re
from dataclasses import dataclass, replace
from typing import Any

from prefect_evo.errors import Failure
from prefect_evo.evaluation.baseline import Baseline
from prefect_evo.evaluation.purposes import HIDDEN, QUICK
from prefect_evo.evaluation.result_dir import ResultDir
from prefect_evo.evaluation.values import Usage
from prefect_evo.objective import Objective
from prefect_evo.outcome import Outcome
from prefect_evo.process.capture import TAIL_BYTES
from prefect_evo.process.command import Finished
from prefect_evo.process.meter import NO_COUNTER
from prefect_evo.scores.read import read_score, task_scores
from prefect_evo.scores.reading import NoScore, Output, Reading
from prefect_evo.scores.shape import ScoreShape
from prefect_evo.text import listing
from prefect_evo.workspace.base import Job, command_failure

_TESTS_PASSED = re.compile(r"\b(\d+) (?:passed|passing)\b|^Ran (\d+) tests?\b|^\W+pass (\d+)$", re.MULTILINE)
_SCORE_FIX = (
    "use a benchmark tool that pevo reads, print the score as the last line (a number, or JSON such as "
    '{"score": 1.5}), name the figure with --metric NAME, or time the whole command with --metric wall-time.'
)


@dataclass(frozen=True)
class PreparedRun:
    """One run of the benchmark or the held-out check, ready to start."""

    name: str
    purpose: str
    job: Job
    results: ResultDir


def read_run(
    run: PreparedRun,
    finished: Finished,
    usage: Usage | None,
    traces: dict[str, dict[str, Any]],
    model: Baseline,
    objective: Objective,
    score_format: str | None,
) -> Reading:
    """Read a run's score. If the model has a shape, the reading must fit that."""
    name, results = run.name, run.results

    def require_published(times: int) -> None:
        if results.published_over(times):
            reason = f"{name} published its result file {'twice' if times == 1 else 'too often'}"
            raise Failure(
                Outcome.NO_SCORE, reason, finished.output, fix="write the result file once, at the end."
            )

    if model.shape and not model.shape.scored:
        require_published(1)
    if NO_COUNTER in finished.output and finished.problem:
        reason, fix = "instructions cannot be counted here", "install valgrind, or use --metric cpu-time."
        raise Failure(Outcome.NO_SCORE, reason, finished.output, fix=fix)
    if finished.problem:
        raise command_failure(
            finished, Outcome.BENCHMARK_FAILED, f"{name} {finished.problem}", finished.output
        )
    measured = {one: usage.metrics[one] for one in model.built_in if usage and usage.metrics.get(one)}
    if missing := [one for one in model.built_in if one not in measured]:
        fix = "install python3 where the benchmark runs, or use --metric wall-time."
        raise Failure(Outcome.NO_SCORE, f"{listing(missing)} could not be measured", fix=fix)
    try:
        output = replace(output_of(finished, results.result()), measured=measured)
        reading = read_score(output, objective.metric, limited_metrics(objective, run.purpose), score_format)
        if not reading.tasks:
            reading = replace(reading, tasks=task_scores(traces))
        if not model.shape:
            _require_goal(name, reading, objective.goal)
        shape = model.shape or ScoreShape.of(reading)
        # Tools such as pyperf and hyperfine write their report again after each case.
        require_published(len(shape.tasks) + 1 if shape.scored else 1)
        return shape.conform(reading)
    except NoScore as problem:
        reason = f"{name} gave no score: {problem}"
        raise Failure(Outcome.NO_SCORE, reason, finished.output, repairable=True, fix=_SCORE_FIX) from None


def limited_metrics(objective: Objective, purpose: str) -> list[str]:
    """The secondary metrics that a run with this purpose must give."""
    if purpose in (*HIDDEN, QUICK):
        return [*filter(None, [objective.cost_metric])]
    return [*objective.secondary]


def _require_goal(name: str, reading: Reading, goal: str) -> None:
    if reading.goal and reading.goal != goal:
        better = Objective(reading.goal).direction
        reason = f"{name} gave {reading.source} in {reading.unit}, of which {better} is better, "
        raise Failure(
            Outcome.NO_SCORE, f"{reason}but the goal is {goal}", fix=f"pevo config set goal {reading.goal}"
        )


def output_of(finished: Finished, result_file: bytes | None = None) -> Output:
    stdout, stderr = finished.stdout, finished.stderr
    noted = list(stdout.noted), list(stderr.noted)
    truncated = stdout.tail.total > TAIL_BYTES, stderr.tail.total > TAIL_BYTES
    return Output(stdout.tail.text(), stderr.tail.text(), noted, result_file, finished.seconds, truncated)


def tests_passed(finished: Finished) -> int | None:
    """The count in a test runner's summary. Code that exits early or skips tests cannot keep it up."""
    text = f"{finished.stdout.tail.text()}\n{finished.stderr.tail.text()}"
    counts = [int("".join(groups)[:9]) for groups in _TESTS_PASSED.findall(text)]
    return sum(counts) if counts else None
