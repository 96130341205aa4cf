"""What ship's own runs showed beside the gain: each case, the costs, and what the checks covered."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

from prefect_evo.evaluation.baseline import Calibration
from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.evaluation.values import Evaluation
from prefect_evo.ship.result import Change, Probed, ShipResult
from prefect_evo.study.records import Epoch, Measurement


def with_evidence(result: ShipResult, epoch: Epoch, verdict: Evaluation, closing: Evaluation) -> ShipResult:
    """`epoch` is the win's own, and the evaluations are ship's."""
    model, coverage = closing.calibration.benchmark, verdict.coverage
    runs = [*verdict.measurements, *closing.measurements]
    runs = [run for run in runs if not run.error and run.purpose not in INCOMPARABLE]

    def change(name: str, unit: str, figure: Callable[[Measurement, str], float | None]) -> Change | None:
        before, after = list[float](), list[float]()
        for run in runs:
            if (value := figure(run, name)) is not None:
                (after if run.subject == run.experiment else before).append(value)
        return Change(name, unit, median(before), median(after)) if before and after else None

    def changes(table: str, units: dict[str, str]) -> list[Change]:
        names = getattr(runs[0], table) if runs else ()
        found = (
            change(one, units.get(one, ""), lambda run, name: getattr(run, table).get(name)) for one in names
        )
        return [one for one in found if one]

    if not model.counts_instructions:
        memory, time = change("peak_bytes", "B", getattr), change("seconds", "s", getattr)
        result = replace(result, peak_bytes=memory, seconds=time)
    if verdict.probed_lines:
        strength = Calibration.model_validate(epoch.calibration).probe_strength
        result = replace(result, probe=Probed(verdict.probed_lines, str(strength) if strength else None))
    return replace(
        result,
        headline=closing.final,
        noisy=model.noisy,
        unit=model.unit,
        gates=[gate.name for gate in verdict.gates],
        cases=changes("tasks", model.shape.task_units if model.shape else {}),
        metrics=changes("metrics", model.shape.metric_units if model.shape else {}),
        unrun_lines=coverage.unrun if coverage and (coverage.unrun or not coverage.unknown) else None,
    )
