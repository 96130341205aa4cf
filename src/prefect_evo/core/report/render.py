"""A study's report: its contents as plain data, and as text, Markdown, HTML, JSON or CSV."""

import csv
import io
import itertools
import json
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2

from prefect_evo.core.report.chart import score_chart
from prefect_evo.core.report.format import describe, describe_metrics
from prefect_evo.core.report.front import trade_off_front
from prefect_evo.core.report.summary import public_view, summarize
from prefect_evo.core.study.records import Epoch, Experiment, Run, now
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import fenced, format_number, listing, markdown_text, one_line, plain
from prefect_evo.hooks.secrets import mask_json

_NOT_KEPT = ("rejected", "failed", "discarded", "pruned", "interrupted")
_TAKES_NO_VALUE = {True: "--{}", False: "--no-{}"}


def contents(study: Study, *, holdout: bool = True) -> dict[str, Any]:
    """The summary, and more."""
    summary, epoch = summarize(study), study.epoch()
    path = study.path_to(study.best())
    held = None
    if epoch.config["holdout"]:
        figures = (path[0].holdout, path[-1].holdout) if holdout else (None, None)
        held = dict(zip(("baseline", "score"), figures, strict=True))
    return summary | {
        "created_at": now(),
        "steps": [
            {
                **public_view(step),
                "gain": epoch.objective.gain(step.normalized_score or 0, parent.normalized_score or 0),
            }
            for parent, step in itertools.pairwise(path)
        ],
        "holdout": held,
        "holdout_unit": epoch.units("holdout")["unit"],
        "front": [public_view(one) for one in trade_off_front(study)],
        **({} if holdout else {"final_test": None}),
        "failures": _failures(summary["experiments"]),
        "reproduce": _commands(study, epoch, path),
    }


def _failures(experiments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Grouped by their reason, less its ids and figures. The commonest of each status comes first."""
    groups = defaultdict(list)
    for one in experiments:
        if one["status"] in _NOT_KEPT:
            reason = re.sub(r"exp-\d+|baseline(-\d+)?|(?<![\w-])-?\d[\d.e+-]*", "", one["reason"])
            groups[one["status"], reason].append(one)
    return [
        {
            "status": status,
            "reason": one_line(members[-1]["reason"], 300),
            "hypothesis": members[-1]["hypothesis"],
            "experiments": [one["id"] for one in members],
        }
        for (status, _), members in sorted(
            groups.items(), key=lambda at: (_NOT_KEPT.index(at[0][0]), -len(at[1]))
        )
    ]


def _commands(study: Study, epoch: Epoch, path: list[Experiment]) -> dict[str, str | None]:
    config = epoch.config
    target = config["target_file"] or next(iter(config["edit"]), ".")
    command = " && ".join(filter(None, [config["setup"], config["benchmark"]]))
    command = command.replace("{worktree}", ".").replace("{target}", shlex.quote(target))
    commands: dict[str, str | None] = {
        name: f"git worktree add -d ../{name} {one.sha[:12]} && (cd ../{name} && {command})"
        for name, one in (("baseline", path[0]), ("best", path[-1]))
    }
    run = study.last(Run, number=path[-1].run) or study.last_run()
    return commands | {"search": _optimize_command(study, run) if run else None}


def _optimize_command(study: Study, run: Run) -> str:
    words = ["pevo", "optimize", "--study", study.name]
    for key, given in {**run.settings["given"], "seed": run.settings["search"]["seed"]}.items():
        flag = key.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            words += (
                [_TAKES_NO_VALUE[value].format(flag)]
                if isinstance(value, bool)
                else [f"--{flag}", str(value)]
            )
    return shlex.join(words)


SUFFIXES = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".json": "json",
    ".csv": "csv",
}
MOST_FAILURES, LONGEST_DIFF = 25, 200_000
_COLUMNS = (
    "id",
    "parent",
    "epoch",
    "status",
    "score",
    "agent",
    "hypothesis",
    "reason",
    "commit",
    "created_at",
)


@dataclass
class ReportSection:
    title: str
    lines: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Its first row is the heading."""
    code: str = ""


def render(study: Study, kind: str, *, holdout: bool = True) -> str:
    report = mask_json(contents(study, holdout=holdout))
    if kind == "json":
        return json.dumps(report, indent=2) + "\n"
    if kind == "csv":
        return _csv(report)
    sections = _outline(report)
    return (
        _html(study, sections)
        if kind == "html"
        else _markdown(sections)
        if kind == "markdown"
        else _text(sections)
    )


def _outline(report: dict[str, Any]) -> list[ReportSection]:
    title, *lines = describe(report)
    if not (report["spent"]["tokens"] or report["benchmark"]["dollars"]):
        lines.append("Spent: nothing that was recorded")
    sections = [ReportSection(title, lines)]
    if report["steps"]:
        rows = [
            [
                one["id"],
                *(format_number(one[key], report["unit"]) for key in ("score", "gain")),
                one["hypothesis"],
            ]
            for one in report["steps"]
        ]
        sections.append(
            ReportSection("What each step gave", table=[["Step", "Score", "Gain", "Hypothesis"], *rows])
        )
    if report["front"][1:]:
        rows = [
            [
                one["id"],
                one["status"],
                format_number(one["score"], report["unit"]),
                describe_metrics(one["metrics"], report["metric_units"]),
                one["hypothesis"],
            ]
            for one in report["front"][:MOST_FAILURES]
        ]
        said = "No experiment beats one of these on the score and on every cost. pevo ship takes any of them."
        heading = ["Experiment", "Status", "Score", "Other figures", "Hypothesis"]
        sections.append(ReportSection("The trade-offs", [said], [heading, *rows]))
    sections.append(
        ReportSection("The held-out check", [_held_out(report["holdout"], report["holdout_unit"])])
    )
    if failures := report["failures"]:
        rows = [
            [one["status"], listing(one["experiments"], 2), one["reason"], one["hypothesis"]]
            for one in failures[:MOST_FAILURES]
        ]
        more = [f"These are {MOST_FAILURES} of {len(failures)} reasons."] if failures[MOST_FAILURES:] else []
        heading = ["Status", "Experiments", "The latest reason", "Its hypothesis"]
        sections.append(ReportSection("What did not work", more, [heading, *rows]))
    titles = {"baseline": "The baseline's score", "best": "The best score", "search": "The search"}
    code = "\n".join(
        f"# {titles[name]}\n{command}" for name, command in report["reproduce"].items() if command
    )
    return [*sections, ReportSection("To reproduce it", code=plain(code))]


def _held_out(held: dict[str, float | None] | None, unit: str) -> str:
    if not held:
        return "There is none, so the gain may hold only for the benchmark's own inputs."
    if held["score"] is None:
        return "Every kept step passed it. Its figures are not shown inside a workspace."
    before, after = format_number(held["baseline"], unit), format_number(held["score"], unit)
    return f"From {before} to {after}. No agent saw it, but wins were chosen on it, so this may be too good."


def _text(sections: list[ReportSection]) -> str:
    parts = []
    for section in sections:
        rows = [[one_line(cell, 70) for cell in row] for row in section.table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        body = [*section.lines, *table, *section.code.splitlines()]
        parts.append("\n".join([section.title, *(f"  {line}" for line in body)]))
    return "\n\n".join(parts) + "\n"


def _markdown(sections: list[ReportSection]) -> str:
    parts: list[str] = []
    for section in sections:
        rows = [[re.sub(r"([\\|])", r"\\\1", markdown_text(cell)) for cell in row] for row in section.table]
        rows[1:1] = [["---"] * len(row) for row in rows[:1]]
        parts += [
            f"{'##' if parts else '#'} {markdown_text(section.title)}",
            "\n".join(f"- {markdown_text(line)}" for line in section.lines),
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            section.code and fenced(section.code, "sh"),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _html(study: Study, sections: list[ReportSection]) -> str:
    epoch, best = study.epoch(), study.best()
    experiments = [one for one in study.experiments() if one.epoch == epoch.number]
    patch = mask_json(plain(study.repo.diff(epoch.base, best.sha).decode(errors="replace")))
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            sections=sections,
            chart=score_chart(study.get(epoch.baseline), experiments, epoch) if experiments else "",
            diff=patch[:LONGEST_DIFF].splitlines(),
            cut=len(patch) > LONGEST_DIFF,
        )
    )


def _csv(report: dict[str, Any]) -> str:
    on_path = {report["baseline"]["id"], *(step["id"] for step in report["steps"])}
    writer = csv.writer(output := io.StringIO())
    writer.writerow([*_COLUMNS, "on_best_path", "unit"])
    for one in (report["baseline"], *report["experiments"]):
        writer.writerow(
            [
                *(_inert(one[column]) for column in _COLUMNS),
                one["id"] in on_path,
                _inert(report["unit"]) if one["epoch"] == report["epoch"] else "",
            ]
        )
    return output.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
