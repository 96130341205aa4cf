"""The sections of a study's report, which the dashboard's first view shows too."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from prefect_evo.outcome import Outcome
from prefect_evo.report.changes import cases_section, curves_section
from prefect_evo.report.chart import scores_section
from prefect_evo.report.contents import commands_to_reproduce, grouped_failures
from prefect_evo.report.decision import Decision, decision_on
from prefect_evo.report.evidence import diff_section, holdout_line
from prefect_evo.report.format import from_to
from prefect_evo.report.front import trade_off_front
from prefect_evo.report.pairs import closing_pairs, pairs_section
from prefect_evo.report.profiles import profile_section
from prefect_evo.report.sections import Cell, Section, number
from prefect_evo.report.status import run_lines, score_lines, study_lines, title_line, waiting_lines
from prefect_evo.report.summary import ScoreFormat, Summary, overview, score_format
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import count, format_number, percent, plain

_MOST_ROWS = 50


@dataclass(frozen=True)
class Report:
    title: str
    decision: Decision
    sections: list[Section]


def report_on(study: Study, *, holdout: bool = True) -> Report:
    """The decision, then the evidence for it, then what else was tried. Empty sections are left out."""
    epoch, path, summary = study.epoch(), study.path_to(study.best()), overview(study)
    if not holdout:
        summary = replace(summary, final_test=None)
    baseline, best, outline, shown = (
        path[0],
        path[-1],
        study.outline(epoch.number),
        score_format(study, epoch),
    )
    change = paired = cases = None
    if best.parent:
        note = "Shipping applies it to your branch, and measures it again."
        change = diff_section(study, "The change that would ship", baseline, best, note)
        pairs = closing_pairs(study, best) if summary.noise and summary.noise["noisy"] else []
        if pairs and (found := summary.headline):
            start = abs(found.baseline_score)
            interval = [end / start for end in (found.low, found.high) if start and end is not None]
            paired = pairs_section("The pairs behind the gain", pairs, epoch, shown, interval)
        cases = cases_section(epoch, baseline, best, pairs)
    about = [*score_lines(summary), *study_lines(summary), *waiting_lines(summary), *run_lines(summary)]
    sections = [
        change,
        scores_section(study, epoch, outline),
        _steps(summary, path, epoch, shown),
        paired,
        cases,
        profile_section(study, baseline, best),
        curves_section(study, baseline, best),
        _front(trade_off_front(study)[:_MOST_ROWS], baseline, epoch, shown),
        Section("The held-out check", _held_out(study, path, outline, shown=holdout)),
        _inconclusive(outline),
        _failures([row for row in outline if row["outcome"] != Outcome.INCONCLUSIVE]),
        Section("The study", about),
        _reproduce(commands_to_reproduce(study, epoch, path)),
    ]
    return Report(title_line(summary), decision_on(study, summary), [one for one in sections if one])


def _steps(summary: Summary, path: Sequence[Experiment], epoch: Epoch, shown: ScoreFormat) -> Section | None:
    """Each gain is the difference of two scores as they are written."""
    rows = []
    for parent, step in itertools.pairwise(path):
        after, before = (float(format_number(one.score, "", summary.digits)) for one in (step, parent))
        gain = epoch.objective.gain(after, before)
        figures = number(step.score, shown(step.score)), number(gain, format_number(gain, epoch.unit))
        rows.append([Cell(step.id, "experiment"), *figures, Cell(step.hypothesis)])
    lines = [f"The baseline scored {shown(path[0].score)}."]
    if summary.noise and summary.noise["noisy"] and summary.headline:
        lines.append(
            "These are the search's own scores. The gain above is from fresh runs, so it can differ."
        )
    return (
        Section("What each step gave", lines, ["Step", "Score", "Gain", "Hypothesis"], rows) if rows else None
    )


def _front(
    front: Sequence[Experiment], baseline: Experiment, epoch: Epoch, shown: ScoreFormat
) -> Section | None:
    if len(front) < 2:
        return None
    goals, units = epoch.objective.trade_offs(baseline.metrics), epoch.units()["metric_units"]

    def metric(one: Experiment, name: str) -> Cell:
        return number(one.metrics[name], format_number(one.metrics[name], units.get(name, "")))

    def point(one: Experiment, name: str) -> dict[str, Any]:
        said = f"{one.id}, {one.status}: {shown(one.score)}\n{name}: {metric(one, name).text}"
        return {"id": one.id, "status": one.status, "x": one.metrics[name], "y": one.score, "title": said}

    rows = [
        [
            *(Cell(one.id, "experiment"), Cell(one.status, "status")),
            number(one.score, shown(one.score)),
            *(metric(one, name) for name in goals),
            Cell(one.hypothesis),
        ]
        for one in front
    ]
    charts = [
        {
            "label": f"{name} ({'higher' if goal == 'max' else 'lower'} is better)",
            "points": [point(one, name) for one in front],
        }
        for name, goal in goals.items()
    ]
    figure = {"kind": "front", "label": f"Score ({epoch.objective.direction} is better)", "charts": charts}
    said = "No experiment beats one of these on the score and on every cost. Any that is not held can ship."
    return Section(
        "The trade-offs", [said], ["Experiment", "Status", "Score", *goals, "Hypothesis"], rows, figure
    )


def _held_out(
    study: Study, path: Sequence[Experiment], outline: Sequence[dict[str, Any]], *, shown: bool
) -> list[str]:
    """The figures, and the latest experiments of `outline` that lost on it."""
    epoch, before, after = study.epoch(), path[0].holdout, path[-1].holdout
    if not epoch.config["holdout"]:
        return ["There is none, so the gain may hold only for the benchmark's own inputs."]
    if not shown or before is None or after is None:
        return ["Every kept step passed it. Its figures are not shown inside a workspace."]
    change = from_to(before, after, epoch.units("holdout")["unit"])
    vetoed = [study.get(row["id"]) for row in outline if row["outcome"] == Outcome.HOLDOUT_FAILED][-5:]
    return [
        f"F{change[1:]}. No agent saw it, but wins were chosen on it, so this may be too good.",
        *(f"{one.id} lost on it. {holdout_line(study, one)}." for one in vetoed if one.holdout is not None),
    ]


def _inconclusive(outline: Sequence[dict[str, Any]]) -> Section | None:
    if not (unproven := [row for row in outline if row["outcome"] == Outcome.INCONCLUSIVE]):
        return None
    unproven.sort(key=lambda row: -(row["gain"] or 0))
    rows = [
        [
            Cell(row["id"], "experiment"),
            number(row["gain"], "-" if row["gain"] is None else percent(row["gain"])),
            number(row["low"], _interval(row["low"], row["high"])),
            number(row["pairs"], format_number(row["pairs"])),
            Cell(row["hypothesis"]),
        ]
        for row in unproven[:_MOST_ROWS]
    ]
    lines = [
        f"The measurements could not tell whether {count(len(unproven), 'experiment')} helped. "
        "That is not the same as no better: a longer measure_time may settle it."
    ]
    if len(unproven) > _MOST_ROWS:
        lines.append(f"These are the {_MOST_ROWS} with the largest estimate.")
    headings = ["Experiment", "Estimated gain", "95% interval", "Pairs", "Hypothesis"]
    return Section("Inconclusive experiments", lines, headings, rows)


def _interval(low: float | None, high: float | None) -> str:
    return "-" if low is None or high is None else f"{percent(low)} to {percent(high)}"


def _failures(outline: Sequence[dict[str, Any]]) -> Section | None:
    if not (failures := grouped_failures(outline)):
        return None
    rows = [
        [
            Cell(one["status"], "status"),
            number(len(one["experiments"]), str(len(one["experiments"]))),
            Cell(one["experiments"][-1], "experiment"),
            Cell(one["reason"]),
            Cell(one["hypothesis"]),
        ]
        for one in failures[:_MOST_ROWS]
    ]
    more = [f"These are {_MOST_ROWS} of {len(failures)} reasons."] if len(failures) > _MOST_ROWS else []
    return Section("What did not work", more, ["Status", "Count", "Latest", "Reason", "Hypothesis"], rows)


def _reproduce(commands: dict[str, str | None]) -> Section:
    titles = {"baseline": "The baseline's score", "best": "The best score", "search": "The search"}
    code = "\n".join(f"# {titles[name]}\n{command}" for name, command in commands.items() if command)
    return Section("To reproduce it", code=plain(code))
