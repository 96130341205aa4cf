"""The tasks that an experiment fixed and broke."""

from prefect_evo.objective import Objective
from prefect_evo.report.sections import is_dust
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.text import listing

_NOISE = 0.34
"""Between means of noisy runs, a smaller share of the largest score is not called a change."""


def task_goal(epoch: Epoch, task: str) -> str:
    directions = (epoch.calibration["benchmark"].get("shape") or {}).get("directions", {})
    return str(directions.get(task, epoch.config["goal"]))


def task_changes(epoch: Epoch, experiment: Experiment, parent: Experiment) -> tuple[list[str], list[str]]:
    """Those that got better and those that got worse, each with the largest change first."""
    model = epoch.calibration["benchmark"]
    if (model.get("shape") or {}).get("scored"):  # The cases of a benchmark tool have caveats of their own.
        return [], []
    scale = max(map(abs, [0, *parent.tasks.values(), *experiment.tasks.values()]))
    least = _NOISE * scale if model["noisy"] else 0
    gains = {
        task: Objective(task_goal(epoch, task)).gain(score, parent.tasks[task])
        for task, score in experiment.tasks.items()
        if task in parent.tasks and not is_dust(parent.tasks[task], score, scale)
    }
    ranked = sorted(gains, key=lambda task: -abs(gains[task]))
    return [task for task in ranked if gains[task] > least], [task for task in ranked if gains[task] < -least]


def describe_task_changes(fixed: list[str], broken: list[str], most: int = 5) -> str:
    parts = (
        f"{verb} {listing(tasks, most)}" for verb, tasks in (("fixed", fixed), ("broke", broken)) if tasks
    )
    return "; ".join(parts)
