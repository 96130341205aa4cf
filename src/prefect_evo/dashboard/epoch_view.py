"""The experiments of one epoch: their list and tree, the chart of their scores, and the heat map."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.outcome import Outcome, Status
from prefect_evo.report.chart import scores_section
from prefect_evo.report.sections import Cell, Section, is_dust, number, shade_of
from prefect_evo.report.summary import score_format
from prefect_evo.report.task_changes import task_goal
from prefect_evo.study.records import Epoch, Experiment, ExperimentPhase, Merge, Pruning
from prefect_evo.study.store import Study
from prefect_evo.text import count, digits_for, format_number

_HEAT_WINS, _HEAT_LATEST, _HEAT_TASKS = 8, 4, 100


def epoch_view(study: Study, wanted: int | None) -> dict[str, Any]:
    """It holds only what the store does, and so no secret."""
    epochs = {one.number: one for one in study.all(Epoch)}
    if not (epoch := study.epoch() if wanted is None else epochs.get(wanted)):
        raise PevoError(f"The study has no epoch {wanted}.", f"choose one from 1 to {len(epochs)}.")
    outline, shown = study.outline(epoch.number), score_format(study, epoch)
    scores, heat = scores_section(study, epoch, outline), _heat_map(study, epoch)
    exhausted = {one.experiment for one in study.all(Pruning, exhausted=True)}
    counts = Counter(row["status"] for row in outline[1:])
    about = f"{count(len(outline) - 1, 'experiment')}, {counts[Status.KEPT]} kept"
    if counts[Status.HELD]:
        about += f", {counts[Status.HELD]} held"
    return {
        "epoch": epoch.number,
        "epochs": [{"number": one.number, "base": one.base[:7]} for one in epochs.values()],
        "about": about,
        "nodes": [
            {
                **{key: row[key] for key in ("id", "number", "parent", "status", "outcome", "score")},
                **{key: row[key] for key in ("hypothesis", "agent")},
                "label": status_label(row["status"], row["outcome"]),
                "shown": shown(row["score"]),
                "reason": _doing(row["phase"]) if row["status"] is Status.RUNNING else row["reason"],
                "exhausted": row["id"] in exhausted,
            }
            for row in outline
        ],
        "path": [step.id for step in study.path_to(study.best(epoch=epoch))],
        "frontier": [one.id for one in study.frontier()],
        "merges": {merge.experiment: merge.win for merge in study.all(Merge)},
        "scores": scores and vars(scores),
        "heat": heat and asdict(heat),
    }


def status_label(status: Status, outcome: str | None) -> str:
    """The status, unless the experiment was discarded only for want of proof."""
    return Outcome.INCONCLUSIVE.value if outcome == Outcome.INCONCLUSIVE else status.value


def name_cells(one: Experiment) -> list[Cell]:
    return [Cell(one.id, "experiment"), Cell(status_label(one.status, one.outcome), "status")]


def _doing(phase: str) -> str:
    return "its agent is at work" if ExperimentPhase(phase).awaits_edit else "it is being measured"


def _heat_map(study: Study, epoch: Epoch) -> Section | None:
    """Each task's score in the baseline, the best wins and the latest experiments. Only wins are coloured."""
    baseline, units = study.get(epoch.baseline), epoch.units()["task_units"]
    latest = [one for one in study.recent(Status, _HEAT_LATEST, having="tasks") if one.epoch == epoch.number]
    wins = study.wins(epoch, held=True)[:_HEAT_WINS]
    others = {one.number: one for one in (*wins, *latest) if one.tasks and one.parent}
    if not baseline.tasks:
        return None
    experiments, tasks = [baseline, *(others[key] for key in sorted(others))], [*baseline.tasks]
    scale = max(abs(value) for one in experiments for value in one.tasks.values())

    def score(experiment: Experiment, task: str) -> float | None:
        before, after = baseline.tasks[task], experiment.tasks.get(task)
        return before if after is not None and is_dust(before, after, scale) else after

    def column(task: str) -> list[Cell]:
        before, scores = baseline.tasks[task], [score(one, task) for one in experiments]
        digits = digits_for((before, after) for after in scores if after is not None)
        return [
            number(
                after,
                format_number(after, units.get(task, ""), digits),
                shade_of(task_goal(epoch, task), before, after, scale)
                if after is not None and one.status.is_win
                else 0,
            )
            for one, after in zip(experiments, scores, strict=True)
        ]

    rows = [
        [*name_cells(one), *cells]
        for one, *cells in zip(experiments, *map(column, tasks[:_HEAT_TASKS]), strict=True)
    ]
    lines = [f"Green is better than {baseline.id}, and red is worse. Only wins are coloured."]
    if len(tasks) > _HEAT_TASKS:
        lines.append(f"These are {_HEAT_TASKS} of {len(tasks)} tasks.")
    return Section("Scores by task", lines, ["Experiment", "Status", *tasks[:_HEAT_TASKS]], rows)
