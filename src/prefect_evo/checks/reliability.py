"""Whether a would-be win that failed now and then makes a command fail more often than its parent does."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from prefect_evo.config.schema import Gate
from prefect_evo.errors import Failure
from prefect_evo.evaluation.commands import CommandRunner
from prefect_evo.evaluation.flakes import MAY_BE_CHANCE, fails_more_often
from prefect_evo.evaluation.gates import GateRunner
from prefect_evo.evaluation.pipeline import StageContext
from prefect_evo.evaluation.values import BENCHMARK_NAME
from prefect_evo.findings import Finding, State
from prefect_evo.stats.budget import BY_HAND_SECONDS
from prefect_evo.text import listing

_FEWEST_RUNS, _ENOUGH_RUNS, _MOST_RUNS = 6, 12, 40
"""Of each side: whatever the time, if the two then look alike, and if they do not."""


def check(context: StageContext) -> Iterator[Finding]:
    """Note failures that look like chance. Otherwise raise the candidate's failure."""
    gates = {gate.title: gate for gate in context.request.gates}
    for name in (*gates, BENCHMARK_NAME):
        tally, gate = context.candidate.tally(name), gates.get(name)
        if not tally.failures:
            continue
        if gate and GateRunner(context.candidate).suite_of(gate).is_long:
            counts = f"{len(tally.failures)} of {tally.runs} runs"
            said = f"{name} failed in {counts} on it, and is too slow to repeat"
            is_known = name in context.calibration.flaky
            yield context.finding("reliability", State.NOTE if is_known else State.HELD, said)
        else:
            counts = _compare_failures(context, name, partial(_run_once, context, gate))
            yield context.finding("reliability", State.NOTE, counts)


def _compare_failures(context: StageContext, name: str, run_once: Callable[[CommandRunner], None]) -> str:
    sides = [context.candidate, context.parent]
    ours, theirs = (side.tally(name) for side in sides)
    deadline = time.monotonic() + (context.config.measure_time or BY_HAND_SECONDS)
    while not fails_more_often(ours, theirs):
        runs, alike = min(ours.runs, theirs.runs), len(ours.failures) <= len(theirs.failures) + 1
        if runs >= (_FEWEST_RUNS if time.monotonic() > deadline else _ENOUGH_RUNS if alike else _MOST_RUNS):
            break
        context.rng.shuffle(sides)
        for side in sides:
            try:
                run_once(side)
                side.tally(name).passes += 1
            except Failure as failure:
                if failure.outcome not in MAY_BE_CHANCE:
                    raise
                side.tally(name).failures.append(failure)
    context.parent.note_flakes(name)
    named = f" ({listing(ours.tests)})" if ours.tests else ""
    counts = f"{name} failed in {len(ours.failures)} of {ours.runs} runs on it{named}, "
    counts += f"and in {len(theirs.failures)} of {theirs.runs} on {context.parent_revision.id}"
    if fails_more_often(ours, theirs) or (len(ours.failures) > 2 and name not in context.calibration.flaky):
        last = ours.failures[-1]
        raise Failure(last.outcome, f"it fails more often: {counts}", last.detail, repairable=last.repairable)
    return counts


def _run_once(context: StageContext, gate: Gate | None, side: CommandRunner) -> None:
    model = context.baseline
    if not gate:
        with side.lane(alone=True) as lane:
            side.sample_once(lane, "reliability", model)
        return
    if gate.phase == "after":
        side.sample("reliability", model)
    GateRunner(side).run_once(gate)
