"""What ship's own runs have shown of a change, for its result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from prefect_evo.config.schema import StudyConfig
from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.findings import BEHAVIOUR, GAIN, PROJECT_CHECKS, Finding, State, having
from prefect_evo.ship.result import Change, Probed, ShipResult
from prefect_evo.study.records import Epoch, Measurement
from prefect_evo.text import sentence

_SEEN_BY_CALLERS = (BEHAVIOUR, "probe", "api")


def with_evidence(
    result: ShipResult, config: StudyConfig, epoch: Epoch, verdict: Evaluation, closing: Evaluation
) -> ShipResult:
    """With the gain, each case, the costs and the coverage. `epoch` is the win's."""
    model, coverage = closing.calibration.benchmark, verdict.coverage
    runs = [*verdict.measurements, *closing.measurements]
    runs = [run for run in runs if not run.error and run.purpose not in INCOMPARABLE]

    def change(name: str, unit: str, figures: Callable[[Measurement], dict[str, Any]]) -> Change | None:
        before, after = list[float](), list[float]()
        for run in runs:
            if (value := figures(run).get(name)) is not None:
                (after if run.subject == run.experiment else before).append(value)
        return Change(name, unit, median(before), median(after)) if before and after else None

    def changes(table: str, units: dict[str, str]) -> list[Change]:
        names = getattr(runs[0], table) if runs else ()
        found = (change(name, units.get(name, ""), lambda run: getattr(run, table)) for name in names)
        return [one for one in found if one]

    if not model.counts_instructions:
        memory, time = change("peak_bytes", "B", vars), change("seconds", "s", vars)
        result = replace(result, peak_bytes=memory, seconds=time)
    if verdict.probed_lines:
        strength = verdict.calibration.probe_strength or Calibration.of(epoch).probe_strength
        result = replace(result, probe=Probed(verdict.probed_lines, str(strength) if strength else None))
    metrics = changes("metrics", model.shape.metric_units if model.shape else {})
    whole = {gate.name: gate.command for gate in config.gates}  # A run may have had only a part of one.
    commands = {gate.name: whole.get(gate.name, gate.command) for gate in verdict.gates}
    return replace(
        result,
        replayed=_passed(verdict, BEHAVIOUR, GAIN, "slowdowns", "workloads"),
        is_replayed=bool(_passed(verdict, BEHAVIOUR)),
        holds=_passed(verdict, GAIN, "slowdowns") or _passed(verdict, "workloads"),
        project_checks=_passed(verdict, PROJECT_CHECKS),
        headline=closing.final,
        noisy=model.noisy,
        unit=model.unit,
        gates=list(commands),
        gate_commands=list(commands.values()),
        cases=changes("tasks", model.shape.task_units if model.shape else {}),
        metrics=[one for one in metrics if not _is_the_score(one.name, runs)],
        unrun_lines=coverage.unrun if coverage and (coverage.unrun or not coverage.unknown) else None,
    )


def with_differences(result: ShipResult, findings: Sequence[Finding]) -> ShipResult:
    """With what a maintainer must not have to look for."""
    notes = having(State.NOTE, findings)
    prices = {(one.check, one.subject if one.reach else one.text): one for one in notes if one.accepted}
    harmless = (one for one in notes if _is_a_difference(one) and not one.accepted)
    return replace(
        result,
        accepted=[sentence(one.text) for one in prices.values()],
        differences=list(dict.fromkeys(sentence(one.text) for one in harmless)),
    )


def _is_a_difference(finding: Finding) -> bool:
    return finding.check in _SEEN_BY_CALLERS and bool(finding.example)


def _passed(verdict: Evaluation, *checks: str) -> list[str]:
    return [sentence(one.text) for one in having(State.PASSED, verdict.findings) if one.check in checks]


def _is_the_score(metric: str, runs: Sequence[Measurement]) -> bool:
    return all(math.isclose(run.metrics[metric], run.score or 0) for run in runs if metric in run.metrics)
