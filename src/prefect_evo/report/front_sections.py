"""The two fronts as charts and tables: the gain against changed lines, and the score against its costs."""

from typing import Any

from prefect_evo.objective import Objective
from prefect_evo.report.format import command, score_format, share, status_word
from prefect_evo.report.front import size_front, trade_off_front
from prefect_evo.report.sections import Cell, Section, name_cells, number
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number

_MOST_TRADE_OFFS = 50


def sizes_section(study: Study) -> Section | None:
    """None unless there is a smaller change than the best to choose."""
    if len(front := size_front(study)) < 2:
        return None
    epoch, rows, points = study.epoch(), [], []
    start = study.get(epoch.baseline).score or 0
    for point in front:
        win, gain = point.experiment, share(point.gain, start, epoch.unit)
        figures = number(point.lines, str(point.lines)), number(point.gain, gain)
        ship = Cell(command(study.name, "ship", win.id), "ship")
        rows.append([Cell(win.id, "experiment"), *figures, ship, Cell(win.hypothesis)])
        said = f"{win.id}: a gain of {gain} for {count(point.lines, 'changed line')}"
        height = 100 * point.gain / abs(start) if start else point.gain
        points.append({"id": win.id, "status": win.status, "x": point.lines, "y": height, "title": said})
    figure = {
        "kind": "front",
        "label": f"Gain in {'%' if start else epoch.unit or 'score'}",
        "charts": [{"label": "Changed lines", "points": points, "isCount": True}],
    }
    said = "No smaller win gains as much as one of these. The gains are the search's, over the baseline."
    headings = ["Experiment", "Lines", "Gain", "To ship it", "Hypothesis"]
    return Section("Gain against changed lines", [said], headings, rows, figure)


def trade_offs_section(study: Study) -> Section | None:
    if len(front := trade_off_front(study)[:_MOST_TRADE_OFFS]) < 2:
        return None
    epoch = study.epoch()
    baseline, shown = study.get(epoch.baseline), score_format(study, epoch)
    goals, units = epoch.objective.trade_offs(baseline.metrics), epoch.units()["metric_units"]

    def metric(one: Experiment, name: str) -> Cell:
        return number(one.metrics[name], format_number(one.metrics[name], units.get(name, "")))

    def point(one: Experiment, name: str) -> dict[str, Any]:
        word = status_word(one.status, one.outcome)
        said = f"{one.id}, {word}: {shown(one.score)}\n{name}: {metric(one, name).text}"
        return {"id": one.id, "status": word, "x": one.metrics[name], "y": one.score, "title": said}

    rows, charts = [], []
    for one in front:
        figures = number(one.score, shown(one.score)), *(metric(one, name) for name in goals)
        rows.append([*name_cells(one), *figures, Cell(one.hypothesis)])
    for name, goal in goals.items():
        label = f"{name} ({Objective(goal).direction} is better)"
        charts.append({"label": label, "points": [point(one, name) for one in front]})
    figure = {"kind": "front", "label": f"Score ({epoch.objective.direction} is better)", "charts": charts}
    said = "No experiment beats one of these on the score and on every cost. Any that is not held can ship."
    headings = ["Experiment", "Status", "Score", *goals, "Hypothesis"]
    return Section("The trade-offs", [said], headings, rows, figure)
