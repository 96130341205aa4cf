"""What changed from one experiment to another: each case, the other metrics, and the learning curve."""

from collections.abc import Sequence
from dataclasses import replace

from prefect_evo.evaluation.purposes import INCOMPARABLE
from prefect_evo.report.pairs import StoredPair
from prefect_evo.report.sections import Cell, Section, change_cells, signed_percent
from prefect_evo.report.task_changes import describe_task_changes, task_changes, task_goal
from prefect_evo.stats.gains import Gains
from prefect_evo.study.records import Epoch, Experiment, Measurement
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number

_MOST_CASES, _MOST_CURVES = 500, 5


def cases_section(
    epoch: Epoch, old: Experiment, new: Experiment, pairs: Sequence[StoredPair] = ()
) -> Section | None:
    """Each case or task before and after, the largest change first. None if the benchmark has none."""
    if not (names := [*{**old.tasks, **new.tasks}] if new.tasks else []):
        return None
    model, units = epoch.calibration["benchmark"], epoch.units()["task_units"]
    if (model.get("shape") or {}).get("scored"):
        title, headings = "Each case's change", ["Case", old.id, new.id, "Change"]
        if model["noisy"] and pairs[1:]:
            rows = [_paired_row(epoch, name, old.tasks.get(name), pairs) for name in names]
            headings.append("95% interval")
            lines = [
                f"Each change is from {count(len(pairs), 'pair')} of runs, applied to {old.id}'s figure."
            ]
        else:
            goals = {name: None if model["noisy"] else task_goal(epoch, name) for name in names}
            rows = [
                [
                    Cell(name),
                    *change_cells(old.tasks.get(name), new.tasks.get(name), units.get(name, ""), goal),
                ]
                for name, goal in goals.items()
            ]
            lines = ["These runs were not made in pairs, so a change may be noise."] if model["noisy"] else []
    else:
        title, headings = "Tasks fixed and broken", ["Task", old.id, new.id, "Change", "Result"]
        fixed, broken = task_changes(epoch, new, old)
        results = dict.fromkeys(fixed, "fixed") | dict.fromkeys(broken, "broken")
        scale, rows = max(map(abs, [*old.tasks.values(), *new.tasks.values()])), []
        for name in names:
            goal = task_goal(epoch, name) if name in results else None
            cells = change_cells(old.tasks.get(name), new.tasks.get(name), units.get(name, ""), goal, scale)
            rows.append([Cell(name), *cells, Cell(results.get(name, ""), "status")])
        said = describe_task_changes(fixed, broken)
        lines = [f"{new.id} {said}." if said else f"{new.id} fixed no task and broke none."]
    rows.sort(key=lambda row: (not row[3].shade, -abs(row[3].value or 0)))
    if rows[_MOST_CASES:]:
        lines.append(f"These are the {_MOST_CASES} of {len(rows)} that changed most.")
    return Section(title, lines, headings, rows[:_MOST_CASES])


def metrics_section(epoch: Epoch, old: Experiment, new: Experiment) -> Section | None:
    units, goals = epoch.units()["metric_units"], epoch.objective.trade_offs(new.metrics)
    rows = [
        [Cell(name), *change_cells(old.metrics.get(name), value, units.get(name, ""), goals.get(name))]
        for name, value in new.metrics.items()
    ]
    return Section("Other figures", [], ["Metric", old.id, new.id, "Change"], rows) if rows else None


def curves_section(study: Study, old: Experiment, new: Experiment) -> Section | None:
    """The learning curves of their latest runs. None if the benchmark reports no curve."""
    curves, lines = [], []
    for side, experiment in {"before": old, "after": new}.items() if old != new else [("after", new)]:
        runs = study.newest(Measurement, 50, subject=experiment.id)
        runs = [run for run in runs if run.curve and run.purpose not in INCOMPARABLE][:_MOST_CURVES]
        curves += [{"side": side, "name": experiment.id, "points": run.curve} for run in runs]
        lines += [
            f"The latest run of {experiment.id} ends on {format_number(value)} at step {step}."
            for run in runs[:1]
            for step, value in run.curve[-1:]
        ]
    if not any(curve["side"] == "after" for curve in curves):
        return None
    return Section("Learning curves", lines, figure={"kind": "curves", "curves": curves})


def _paired_row(epoch: Epoch, name: str, before: float | None, pairs: Sequence[StoredPair]) -> list[Cell]:
    """A case's row. It is coloured only if its interval leaves out zero."""
    unit, goal = epoch.units()["task_units"].get(name, ""), task_goal(epoch, name)
    figures = [
        (new.tasks[name], old.tasks[name]) for old, new in pairs if name in old.tasks and name in new.tasks
    ]
    if not (before and figures[1:]):
        return [Cell(name), *change_cells(before, None, unit, None), Cell("-")]
    changes = Gains.of(figures, maximize=True)
    low, high = (
        changes.applied_to(before, end) / abs(before) - before / abs(before) for end in changes.bounds()
    )
    *cells, change = change_cells(before, changes.applied_to(before, changes.center), unit, goal)
    interval = Cell(f"{signed_percent(low)} to {signed_percent(high)}", "number", low)
    return [Cell(name), *cells, replace(change, shade=0) if low <= 0 <= high else change, interval]
