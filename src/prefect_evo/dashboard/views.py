"""The experiments of one epoch as a tree and a heat map, one with all its evidence, or two side by side."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from prefect_evo.errors import PevoError
from prefect_evo.evaluation import purposes
from prefect_evo.outcome import Outcome, Status
from prefect_evo.report.changes import (
    cases_section,
    curves_section,
    metrics_section,
    pairs_section,
    task_goal,
    verdict_pairs,
)
from prefect_evo.report.chart import scores_section
from prefect_evo.report.evidence import diff_section, holdout_line, logs_of, read_traces
from prefect_evo.report.findings import can_accept, review_of
from prefect_evo.report.format import first_line, own_cost, score_digits, score_format, status_word
from prefect_evo.report.profiles import profile_section
from prefect_evo.report.ready import can_ship
from prefect_evo.report.sections import Cell, Section, is_dust, name_cells, number, shade_of
from prefect_evo.report.two_scores import two_scores_section
from prefect_evo.study.records import (
    Epoch,
    Experiment,
    ExperimentPhase,
    GateResult,
    Measurement,
    Merge,
    Note,
    Pruning,
    Run,
)
from prefect_evo.study.store import Study, as_seen
from prefect_evo.text import count, digits_for, format_number, tail

_HEAT_WINS, _HEAT_LATEST, _HEAT_TASKS = 8, 4, 100
_LONGEST_LOG = 40_000
_PURPOSES = {
    "screen": "first look",
    "confirm": "confirmation",
    "cost": "time and memory",
    "headline": "closing comparison",
    "same-seed": "the first seed again",
    purposes.TOGETHER: "run together",
    purposes.OVERLAP: "beside a copy",
    purposes.CLOCK: "on the clock",
    purposes.HOLDOUT: "held-out check",
    purposes.FINAL_TEST: "final test",
    purposes.QUICK: "screen",
    purposes.RACE: "some of the tasks",
}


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
                **{key: row[key] for key in ("id", "number", "parent", "outcome", "score")},
                **{key: row[key] for key in ("hypothesis", "agent")},
                "status": status_word(row["status"], row["outcome"]),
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
    experiments = [baseline, *(others[key] for key in sorted(others))]
    scale = max(abs(value) for one in experiments for value in one.tasks.values())
    rows = [name_cells(one) for one in experiments]

    def changed_in(task: str) -> tuple[int, int]:
        """In how many of the wins, and in how many of all."""
        before = baseline.tasks[task]
        changed = [one for one in experiments if not is_dust(before, one.tasks.get(task, before), scale)]
        return sum(one.status.is_win for one in changed), len(changed)

    tasks = sorted(baseline.tasks, key=changed_in, reverse=True)
    for task in tasks[:_HEAT_TASKS]:
        before, scores = baseline.tasks[task], [one.tasks.get(task) for one in experiments]
        scores = [before if one is not None and is_dust(before, one, scale) else one for one in scores]
        digits = digits_for((before, after) for after in scores if after is not None)
        for row, one, after in zip(rows, experiments, scores, strict=True):
            shade = 0.0
            if after is not None and one.status.is_win:
                shade = shade_of(task_goal(epoch, task), before, after, scale)
            row.append(number(after, format_number(after, units.get(task, ""), digits), shade))
    lines = [f"Green is better than {baseline.id}, and red is worse. Only wins are coloured."]
    lines.append("The tasks that changed come first.")
    if len(tasks) > _HEAT_TASKS:
        lines.append(f"These are {_HEAT_TASKS} of {len(tasks)} tasks.")
    return Section("Scores by task", lines, ["Experiment", "Status", *tasks[:_HEAT_TASKS]], rows)


def experiment_view(study: Study, experiment: Experiment) -> dict[str, Any]:
    one = as_seen(experiment, study.is_running())
    run, merge = study.last(Run, number=one.run), study.last(Merge, experiment=one.id)
    pruning, review = study.last(Pruning, experiment=one.id), review_of(study, one)
    offers = [offer for offer in review.held if offer.id == one.id]
    shows_difference = one.outcome is Outcome.BEHAVIOUR_CHANGED
    return {
        **{key: getattr(one, key) for key in ("id", "parent", "hypothesis", "agent", "line", "continues")},
        "example": one.detail if shows_difference else "",
        "output": "" if shows_difference or offers else one.detail,  # An offer has its own example.
        **asdict(replace(review, held=offers)),
        "status": status_word(one.status, one.outcome),
        "verdict": _verdict(study, one, review.not_run),
        "score": score_format(study, study.epoch_of(one))(one.score),
        "epoch": one.epoch,
        "merged": merge and merge.win,
        "cost": own_cost(study.cost_of(one)),
        "url": run and run.settings.get("url"),
        "exhausted": bool(pruning and pruning.exhausted),
        "can_restore": bool(pruning),
        "can_prune": bool(one.parent) and one.status.is_win,
        "can_accept": can_accept(one) and one.epoch == study.epoch().number,
        "can_ship": can_ship(study, one),
        "notes": [vars(note) for note in study.all(Note, experiment=one.id)],
        "tabs": {name: _as_data(sections) for name, sections in _tabs(study, one).items() if any(sections)},
    }


def comparison_view(study: Study, old: Experiment, new: Experiment) -> list[dict[str, Any]]:
    epoch, alive = study.epoch_of(new), study.is_running()
    rows = [[*name_cells(one), Cell(one.hypothesis)] for one in (as_seen(old, alive), as_seen(new, alive))]
    both = Section("", [], ["Experiment", "Status", "Hypothesis"], rows)
    diff = diff_section(study, "Diff", old, new)
    if old.epoch != new.epoch:
        both.lines.append("They are from different epochs, so their scores do not compare.")
        return _as_data([both, diff])
    score = two_scores_section(study, old, new)
    figures = metrics_section(epoch, old, new), cases_section(epoch, old, new)
    charts = curves_section(study, old, new), profile_section(study, old, new)
    return _as_data([both, score, *figures, *charts, diff])


def _as_data(sections: Iterable[Section | None]) -> list[dict[str, Any]]:
    return [asdict(one) for one in sections if one]


def _verdict(study: Study, one: Experiment, not_run: list[str]) -> list[str]:
    if one.status is Status.RUNNING:
        return ["It has no verdict yet."]
    word = status_word(one.status, one.outcome).title()
    lines = [first_line(f"{word if one.parent else 'A baseline'}: {one.reason}", not_run) + "."]
    if one.holdout is not None:
        lines.append(f"{holdout_line(study, one)}.")
    return lines


def _tabs(study: Study, one: Experiment) -> dict[str, list[Section | None]]:
    """The sections of each tab. A tab without any is not shown."""
    epoch, parent = study.epoch_of(one), study.get(one.parent or one.id)
    pairs, paired = verdict_pairs(study, one), None
    if pairs and one.estimate:
        interval = one.estimate["low"], one.estimate["high"]
        paired = pairs_section(study, "The pairs behind its verdict", pairs, interval)
    traces = read_traces(study, one)
    texts = {task: json.dumps(trace, indent=2, ensure_ascii=False) for task, trace in traces.items()}
    return {
        "Diff": [diff_section(study, "", parent, one) if one.parent else None],
        "Measurements": [paired, metrics_section(epoch, parent, one), _runs(study, one)],
        "Cases": [cases_section(epoch, parent, one, pairs)],
        "Curves": [curves_section(study, parent, one)],
        "Profile": [profile_section(study, parent, one) if one.status.is_win else None],
        "Gates": [_gates(study, one)],
        "Logs": _folded(_joined(logs_of(study, one))),
        "Traces": _folded(texts),
    }


def _runs(study: Study, one: Experiment) -> Section | None:
    epoch = study.epoch_of(one)
    digits, rows = score_digits(study, epoch), []
    units = dict.fromkeys((purposes.FINAL_TEST, purposes.QUICK), "")
    units |= {purposes.HOLDOUT: epoch.units("holdout")["unit"], purposes.CLOCK: "s"}
    for run in study.all(Measurement, experiment=one.id):
        score = number(run.score, format_number(run.score, units.get(run.purpose, epoch.unit), digits))
        about = Cell(_PURPOSES.get(run.purpose, run.purpose)), Cell(run.subject, "experiment")
        seconds = number(run.seconds, format_number(run.seconds, "s", 3))
        rows.append([*about, Cell(run.error) if run.error else score, seconds])
    return Section("Every run", [], ["Run", "Of", "Score", "Took"], rows) if rows else None


def _gates(study: Study, one: Experiment) -> Section | None:
    rows = []
    for gate in study.all(GateResult, experiment=one.id):
        result = gate.problem or (f"{count(gate.tests, 'test')} passed" if gate.tests else "passed")
        attempt = number(gate.attempt, str(gate.attempt))
        rows.append([Cell(gate.name), Cell(gate.command, "code"), attempt, Cell(result)])
    return Section("", [], ["Gate", "Command", "Attempt", "Result"], rows) if rows else None


def _joined(logs: Mapping[str, str]) -> dict[str, str]:
    """One text for all the runs of a command, whose logs differ only in a number."""
    groups = defaultdict[str, list[str]](list)
    for name in logs:
        groups[re.sub(r"\.\d+\.log$", ".log", name)].append(name)
    joined = {}
    for title, names in groups.items():
        if len(names) == 1:
            joined[title] = logs[names[0]]
        else:
            joined[f"{title}, {len(names)} runs"] = "\n".join(f"==> {one} <==\n{logs[one]}" for one in names)
    return joined


def _folded(texts: Mapping[str, str]) -> list[Section | None]:
    return [
        Section(name, code=tail(text, _LONGEST_LOG) or "(empty)", is_folded=len(texts) > 1)
        for name, text in texts.items()
    ]
