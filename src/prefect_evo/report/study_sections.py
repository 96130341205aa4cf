"""The sections of a study's report, which the dashboard's first view shows too."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from prefect_evo.outcome import Outcome
from prefect_evo.report.changes import cases_section, curves_section
from prefect_evo.report.chart import scores_section
from prefect_evo.report.decision import Decision, decision_on
from prefect_evo.report.evidence import diff_section
from prefect_evo.report.findings import findings, grouped_failures
from prefect_evo.report.format import (
    from_to,
    holdout_line,
    run_lines,
    score_lines,
    study_lines,
    title_line,
    waiting_lines,
)
from prefect_evo.report.pairs import closing_pairs, pairs_section
from prefect_evo.report.profiles import profile_section
from prefect_evo.report.sections import Cell, Section, number
from prefect_evo.report.summary import ScoreFormat, holdout_against, score_format
from prefect_evo.study.records import Epoch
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
    epoch, best = study.epoch(), study.best()
    baseline, outline, shown = (
        study.get(epoch.baseline),
        study.outline(epoch.number),
        score_format(study, epoch),
    )
    found, evidence = findings(study, outline, holdout=holdout), []
    if best.parent:
        headline, pairs = (
            found["headline"],
            closing_pairs(study, best) if found["noise"]["noisy"] else [],
        )
        evidence = [
            pairs_section("The pairs behind the gain", pairs, epoch, shown, _interval(headline))
            if pairs
            else None,
            cases_section(epoch, baseline, best, pairs),
        ]
    note = (
        "Shipping applies it to your branch, measures it again, and leaves out steps that it does not need."
    )
    sections = [
        diff_section(study, "The change that would ship", baseline, best, note) if best.parent else None,
        scores_section(study, epoch, outline),
        _steps(found, epoch, shown),
        *evidence,
        profile_section(study, baseline, best),
        curves_section(study, baseline, best),
        _front(found, epoch, shown),
        _held_out(study, found, outline if holdout else ()),
        _inconclusive(outline),
        _failures([row for row in outline if row["outcome"] != Outcome.INCONCLUSIVE]),
        Section(
            "The study", [*score_lines(found), *study_lines(found), *waiting_lines(found), *run_lines(found)]
        ),
        _reproduce(found["reproduce"]),
    ]
    return Report(title_line(found), decision_on(study, found), [one for one in sections if one])


def _interval(headline: dict[str, Any]) -> list[float]:
    start = abs(headline["baseline_score"])
    return [headline[end] / start for end in ("low", "high") if start and headline[end] is not None]


def _steps(found: dict[str, Any], epoch: Epoch, shown: ScoreFormat) -> Section | None:
    """Each gain is the difference of two scores as they are written."""
    if not found["steps"]:
        return None

    def written(step: dict[str, Any]) -> float:
        return float(format_number(step["score"], "", found["digits"]))

    rows = []
    for parent, step in itertools.pairwise([found["baseline"], *found["steps"]]):
        gain = epoch.objective.gain(written(step), written(parent))
        figures = number(step["score"], shown(step["score"])), number(gain, format_number(gain, epoch.unit))
        rows.append([Cell(step["id"], "experiment"), *figures, Cell(step["hypothesis"])])
    lines = [f"The baseline scored {shown(found['baseline']['score'])}."]
    if found["noise"]["noisy"] and found["headline"]:
        lines.append(
            "These are the search's own scores. The gain above is from fresh runs, so it can differ."
        )
    return Section("What each step gave", lines, ["Step", "Score", "Gain", "Hypothesis"], rows)


def _front(found: dict[str, Any], epoch: Epoch, shown: ScoreFormat) -> Section | None:
    if len(front := found["front"][:_MOST_ROWS]) < 2:
        return None
    goals, units = epoch.objective.trade_offs(found["baseline"]["metrics"]), found["metric_units"]

    def metric(one: dict[str, Any], name: str) -> Cell:
        return number(one["metrics"][name], format_number(one["metrics"][name], units.get(name, "")))

    def point(one: dict[str, Any], name: str) -> dict[str, Any]:
        said = f"{one['id']}, {one['status']}: {shown(one['score'])}\n{name}: {metric(one, name).text}"
        return {
            "id": one["id"],
            "status": one["status"],
            "x": one["metrics"][name],
            "y": one["score"],
            "title": said,
        }

    rows = [
        [
            *(Cell(one["id"], "experiment"), Cell(one["status"], "status")),
            number(one["score"], shown(one["score"])),
            *(metric(one, name) for name in goals),
            Cell(one["hypothesis"]),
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
    said = "No experiment beats one of these on the score and on every cost. Any of them can be shipped."
    return Section(
        "The trade-offs", [said], ["Experiment", "Status", "Score", *goals, "Hypothesis"], rows, figure
    )


def _held_out(study: Study, found: dict[str, Any], outline: Sequence[dict[str, Any]]) -> Section:
    """The figures, and the latest experiments of `outline` that lost on it."""
    title, held, unit = "The held-out check", found["holdout"], found["holdout_unit"]
    if not held:
        return Section(title, ["There is none, so the gain may hold only for the benchmark's own inputs."])
    if held["score"] is None or held["baseline"] is None:
        return Section(title, ["Every kept step passed it. Its figures are not shown inside a workspace."])
    change = from_to(held["baseline"], held["score"], unit)
    lines = [f"F{change[1:]}. No agent saw it, but wins were chosen on it, so this may be too good."]
    vetoed = [study.get(row["id"]) for row in outline if row["outcome"] == Outcome.HOLDOUT_FAILED][-5:]
    lines += [
        f"{one.id} lost on it. {holdout_line(one.holdout, holdout_against(study, one), one.parent, unit)}."
        for one in vetoed
        if one.holdout is not None
    ]
    return Section(title, lines)


def _inconclusive(outline: Sequence[dict[str, Any]]) -> Section | None:
    if not (unproven := [row for row in outline if row["outcome"] == Outcome.INCONCLUSIVE]):
        return None
    unproven.sort(key=lambda row: -(row["gain"] or 0))
    rows = [
        [
            Cell(row["id"], "experiment"),
            number(row["gain"], "-" if row["gain"] is None else percent(row["gain"])),
            number(
                row["low"],
                "-" if None in (ends := (row["low"], row["high"])) else " to ".join(map(percent, ends)),
            ),
            number(row["pairs"], format_number(row["pairs"])),
            Cell(row["hypothesis"]),
        ]
        for row in unproven[:_MOST_ROWS]
    ]
    lines = [
        f"The measurements could not tell whether {count(len(unproven), 'experiment')} helped. "
        "That is not the same as no better: a longer measure_time may settle it.",
        *[f"These are the {_MOST_ROWS} with the largest estimate."] * (len(unproven) > _MOST_ROWS),
    ]
    headings = ["Experiment", "Estimated gain", "95% interval", "Pairs", "Hypothesis"]
    return Section("Inconclusive experiments", lines, headings, rows)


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
    more = [f"These are {_MOST_ROWS} of {len(failures)} reasons."] * (len(failures) > _MOST_ROWS)
    return Section("What did not work", more, ["Status", "Count", "Latest", "Reason", "Hypothesis"], rows)


def _reproduce(commands: dict[str, str | None]) -> Section:
    titles = {"baseline": "The baseline's score", "best": "The best score", "search": "The search"}
    code = "\n".join(f"# {titles[name]}\n{command}" for name, command in commands.items() if command)
    return Section("To reproduce it", code=plain(code))
