"""Measuring the baseline: does it pass the gates, and is its score deterministic or noisy?"""

from statistics import fmean

from prefect_evo.core.config.schema import WALL_TIME
from prefect_evo.core.errors import Failure, PevoError
from prefect_evo.core.measure import statistics
from prefect_evo.core.measure.bench import HOLDOUT, Bench, Ledger
from prefect_evo.core.measure.job import Evidence
from prefect_evo.core.measure.ruler import Calibration, Ruler
from prefect_evo.core.measure.score import Reading
from prefect_evo.core.measure.trial import averaged
from prefect_evo.core.workspace.base import BaseWorkspace

EQUAL_RUNS = 3
"""This many equal scores in a row count as deterministic, until one differs."""

_CLEAN = (
    "Commands run in a clean checkout: commit what they need, link ignored data, and install with `setup`."
)
_FIXES = (
    ("timed out", "raise `timeout` in pevo.toml, or make the command quicker."),
    (
        "changed tracked",
        "have the command write elsewhere, or untrack those files (git rm --cached) and commit.",
    ),
    ("changed the linked", "have the command write elsewhere: linked data is for reading."),
    ("twice", "write the result file once, at the end."),
    ("the limit", "correct `limits` in pevo.toml: the baseline must report each figure and keep within it."),
    (
        "gave no score",
        'print the score as the last line (a number, or JSON such as {"score": 1.5}), name the figure with '
        "--metric NAME, or time the whole command with --metric wall-time.",
    ),
    ("", f"make the command pass on the committed code, or correct it in pevo.toml. {_CLEAN}"),
)


def measure_baseline(workspace: BaseWorkspace, commit: str, ledger: Ledger) -> Evidence:
    """Raises a `PevoError` if there is nothing sound to build on."""
    config = workspace.site.config
    bench = Bench(workspace, ledger.experiment, ledger)
    workspace.forget_setup()  # Which files it depends on is not known yet.
    try:
        workspace.materialize(commit, ledger.logs)
        bench.gates(config.gates, "before", {})
        first = _run(bench, "baseline", None, keep=True)
        bench.require_limits(first.metrics)
        bench.gates(config.gates, "after", {})
        ruler, readings = _calibrate(bench, "baseline", first)
        tests = {gate.name: gate.tests for gate in ledger.gates if gate.tests}
        scoreless = [gate.name for gate in config.gates if gate.name not in ledger.echoes]
        calibration = Calibration(benchmark=ruler, tests=tests, scoreless_gates=scoreless)
        evidence = Evidence(ledger, calibration, spread=ruler.spread)
        if config.holdout:
            evidence.calibration.holdout, held = _calibrate(bench, HOLDOUT, _run(bench, HOLDOUT, None))
            evidence.holdout = _level(held, evidence.calibration.holdout)
    except Failure as failure:
        output = f"\nThe end of its output:\n{failure.detail}" if failure.detail else ""
        fix = next(fix for sign, fix in _FIXES if sign in failure.reason)
        raise PevoError(f"On the baseline, {failure}.{output}", fix) from None
    evidence.score = evidence.standing = _level(readings, ruler)
    evidence.metrics = averaged([reading.metrics for reading in readings])
    evidence.tasks = averaged([reading.tasks for reading in readings])
    return evidence


def _level(readings: list[Reading], ruler: Ruler) -> float:
    return fmean(reading.score for reading in readings) if ruler.noisy else readings[0].score


def _run(bench: Bench, purpose: str, ruler: Ruler | None, *, keep: bool = False) -> Reading:
    with bench.workspace.lane(alone=bench.config.noise != "deterministic") as number:
        return bench.score(purpose, ruler, number, keep=keep)


def _calibrate(bench: Bench, purpose: str, first: Reading) -> tuple[Ruler, list[Reading]]:
    config = bench.config
    ruler = Ruler(
        noisy=config.noise == "noisy" or (config.noise == "auto" and config.metric == WALL_TIME),
        spread=0,
        source=first.source,
        unit=first.unit,
        mentions=first.mentions,
        tasks=list(first.tasks),
        directions=first.directions,
    )
    most = 1 if config.noise == "deterministic" else max(2, config.max_repeats or statistics.CALIBRATION_RUNS)
    readings = [first]
    while len(readings) < min(most, statistics.CALIBRATION_RUNS if ruler.noisy else EQUAL_RUNS):
        readings.append(_run(bench, purpose, ruler))
        ruler.noisy = ruler.noisy or not statistics.same(readings[-1].score, first.score)
    if ruler.noisy:
        ruler.spread = statistics.spread_of([reading.score for reading in readings])
    return ruler, readings
