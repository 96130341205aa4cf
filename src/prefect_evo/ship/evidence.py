"""What ship's own runs showed beside the gain: each case, the costs, and what was and was not checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.study.records import Measurement
from prefect_evo.text import listing


@dataclass
class Evidence:
    """A change is a dict with `before` and `after`."""

    cases: list[dict[str, Any]] = field(default_factory=list)
    """A change for each, with its `name` and `unit`."""
    metrics: list[dict[str, Any]] = field(default_factory=list)
    """The same for the secondary metrics."""
    peak_bytes: dict[str, float] | None = None
    seconds: dict[str, float] | None = None
    machine: str | None = None
    probe: dict[str, Any] | None = None
    """The `lines` that were alike, and the `strength` in words, if it is known."""
    unrun_lines: list[str] | None = None
    not_checked: list[str] = field(default_factory=list)


def evidence_of(
    config: StudyConfig, known: Calibration, verdict: Evaluation, closing: Evaluation, machine: str
) -> Evidence:
    """`known` is the study's own calibration, and the evaluations are ship's."""
    model, coverage = closing.calibration.benchmark, verdict.coverage
    runs = [
        run
        for run in (*verdict.measurements, *closing.measurements)
        if not run.error and run.purpose not in INCOMPARABLE
    ]
    sides = [[run for run in runs if (run.subject == run.experiment) is ours] for ours in (False, True)]
    units = model.shape.task_units if model.shape else {}
    cases = [
        {"name": name, "unit": units.get(name, ""), **change}
        for name in (runs[0].tasks if runs else ())
        if (change := _change([[run.tasks.get(name) for run in side] for side in sides]))
    ]
    metrics = [
        {"name": name, "unit": model.shape.metric_units.get(name, "") if model.shape else "", **change}
        for name in (runs[0].metrics if runs else ())
        if (change := _change([[run.metrics.get(name) for run in side] for side in sides]))
    ]
    strength = known.probe_strength
    probe = {"lines": verdict.probed_lines, "strength": strength and str(strength)}
    costs = {
        name: None if model.counts_instructions else _cost(sides, name) for name in ("peak_bytes", "seconds")
    }
    unchecked = {
        "correctness, since there is no gate": not verdict.gates,
        "behaviour beyond the gates, since no probe ran": (
            not verdict.probed_lines and model.should_keep_behaviour(config)
        ),
        "other inputs than the benchmark's, since there is no held-out check": not config.holdout,
        "which changed lines the checks ran": not coverage,
        f"which lines of {listing(coverage.unknown if coverage else (), 3)} the checks ran": (
            coverage and coverage.unknown
        ),
        "peak memory": not costs["peak_bytes"],
    }
    return Evidence(
        cases,
        metrics,
        **costs,
        machine=machine,
        probe=probe if verdict.probed_lines else None,
        unrun_lines=coverage.unrun if coverage and (coverage.unrun or not coverage.unknown) else None,
        not_checked=[what for what, holds in unchecked.items() if holds],
    )


def _cost(sides: Sequence[Sequence[Measurement]], name: str) -> dict[str, float] | None:
    return _change([[getattr(run, name) for run in side] for side in sides])


def _change(sides: Sequence[Sequence[float | None]]) -> dict[str, float] | None:
    before, after = ([figure for figure in side if figure is not None] for side in sides)
    return {"before": median(before), "after": median(after)} if before and after else None
