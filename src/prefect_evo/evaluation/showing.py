"""Showing which stage or check an evaluation is at, and how long that may still take."""

from contextlib import AbstractContextManager
from functools import partial

from prefect_evo.evaluation.commands import RunLog
from prefect_evo.evaluation.plan import design_of
from prefect_evo.evaluation.values import EvaluationRequest
from prefect_evo.progress import Standing, long_step
from prefect_evo.stats.budget import BY_HAND_SECONDS, Budget
from prefect_evo.text import count
from prefect_evo.timesheet import Work

WORDS = {
    Work.SETUP: {"note-trial": "running set-up", "fresh-setup": "running set-up"},
    Work.GATES: {
        "gate": "running the gates",
        "gate-after": "running the later gates",
        "whole-gate": "running the whole gates",
    },
    Work.TIMING: {
        "benchmark": "running the benchmark",
        "calibrate": "measuring the noise",
        "calibrate-screen": "trying the screen",
        "reference": "measuring its parent",
        "screen": "running the screen",
        "race": "running some of the tasks",
        "compare": "comparing with its parent",
        "no-loss": "proving that it is as good",
        "difference": "comparing the two commits",
        "final": "comparing with the baseline",
    },
    Work.CHECKS: {
        "check": "seeing that broken code shows",
        "record": "recording calls",
        "calibrate-probe": "trying the probe",
        "plant-faults": "planting faults for the probe",
        "probe": "running the probe",
        "holdout": "running the held-out check",
        "own-code": "seeing that its own code runs",
        "coverage": "tracing its changed lines",
        "checks": "checking the win",
        "challenge": "trying the verifier's scripts",
        "try-workload": "trying a workload",
        "final-test": "running the final test",
        "other-cases": "timing other cases",
        "profile": "profiling",
        "glance": "profiling",
        "command": "running a command",
        "seeds": "trying other seeds",
        "reliability": "seeing that it runs reliably",
        "prices": "measuring its time and memory",
        "behaviour": "comparing its behaviour",
        "api": "comparing its public names",
        "gain": "checking where the gain is from",
        "slowdowns": "looking for slower uses",
        "workloads": "timing other workloads",
        "probe-strength": "planting faults for the probe",
    },
}
"""What each stage or check is called, under what its time counts as. Any other is shown by its name."""
EXACT_RUNS, NOISY_RUNS = 3, 24
"""The runs in which a baseline's noise is measured: the usual number if it has none, and else the most."""
_COMPARING = ("compare", "no-loss", "difference", "final")


def at_work_on(step: str, request: EvaluationRequest, log: RunLog) -> AbstractContextManager[None]:
    """Around one stage or check. The log grows with each run that it makes."""
    work = next((work for work, words in WORDS.items() if step in words), Work.CHECKS)
    title = f"{request.candidate.id}: {WORDS[work].get(step, f'checking {step}')}"
    if request.purpose == "edit":  # An agent's own try is a part of its work.
        work = Work.AGENTS
    elif request.is_baseline and work is not Work.SETUP:
        work = Work.BASELINE
    if step == "calibrate":
        return long_step(title, work, standing=partial(_calibrating, request, log))
    if step in _COMPARING and request.calibration.benchmark.noisy:
        return long_step(title, work, standing=partial(_comparing, step, request, log, len(log.measurements)))
    most = request.closing_seconds if step == "other-cases" else None
    return long_step(title, work, about=_usual_seconds(step, request), at_most=most)


def _usual_seconds(step: str, request: EvaluationRequest) -> float | None:
    """What the baseline has shown of a step that makes a known number of runs."""
    known, phase = request.calibration, "after" if step == "gate-after" else "before"
    suites = [
        known.suites[one.name] for one in request.gates if one.phase == phase and one.name in known.suites
    ]
    if step == "whole-gate":
        return sum(suite.seconds for suite in suites if suite.is_slow)
    if step == "gate" and "whole-gate" in request.stages:
        return sum(suite.part_seconds if suite.is_slow else suite.seconds for suite in suites)
    if step in ("gate", "gate-after"):
        return sum(suite.seconds for suite in suites)
    if step == "holdout" and known.holdout and not known.holdout.noisy:
        return known.holdout.seconds
    runs = {"benchmark": 1, "compare": 1, "final": 2}
    return runs.get(step, 0) * known.benchmark.seconds


def _calibrating(request: EvaluationRequest, log: RunLog, passed: float) -> Standing:
    """The first run is made already. Only the second shows whether there is noise, which takes many more."""
    runs = [*log.measurements]
    tally, scores = count(len(runs), "run"), {run.score for run in runs}
    most = NOISY_RUNS if len(scores) > 1 else EXACT_RUNS
    if not 1 < len(runs) < most or request.spec.config.holdout:
        return Standing(tally=tally)
    pace = max(runs[0].seconds, passed / len(runs))
    left = (most - len(runs)) * pace + 2 * sum(gate.seconds for gate in log.gates)
    return Standing(len(runs) / most, left, is_limit=len(scores) > 1, tally=tally)


def _comparing(step: str, request: EvaluationRequest, log: RunLog, before: int, passed: float) -> Standing:
    """A clear answer ends it early, so only the most that it can take is known."""
    config, model = request.spec.config, request.calibration.benchmark
    pairs, each = (len(log.measurements) - before) // 2, 2 * model.seconds
    tally = count(pairs, "pair")
    if not each:
        return Standing(tally=tally)
    budget = Budget.of(config.measure_time, request.edit_seconds)
    if step == "final":
        budget = Budget(config.measure_time or max(request.edit_seconds or 0, BY_HAND_SECONDS))
    most = min(budget.pairs(pairs, pairs * each, each, promising=True), design_of(config, model).most_pairs)
    if pairs >= most:
        return Standing(tally=tally)
    pace = max(each, passed / (pairs + 1))  # Waits for a lane slow it.
    return Standing(pairs / most, (most - pairs) * pace, is_limit=True, tally=tally)
