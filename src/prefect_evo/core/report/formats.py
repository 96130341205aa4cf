"""A report in each format. The three for reading are made from one outline."""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import jinja2

from prefect_evo.core.report.chart import score_chart
from prefect_evo.core.report.contents import contents
from prefect_evo.core.report.wording import describe
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import fenced, figure, listing, markdown_text, one_line, plain
from prefect_evo.hooks.secrets import mask_json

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
class Section:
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


def _outline(report: dict[str, Any]) -> list[Section]:
    title, *lines = describe(report)
    if not report["spent"]["tokens"]:
        lines.append("Spent: nothing that was recorded")
    sections = [Section(title, lines)]
    if report["steps"]:
        rows = [
            [one["id"], figure(one["score"]), figure(one["gain"]), one["hypothesis"]]
            for one in report["steps"]
        ]
        sections.append(
            Section("What each step gave", table=[["Step", "Score", "Gain", "Hypothesis"], *rows])
        )
    sections.append(Section("The held-out check", [_held_out(report["holdout"])]))
    if failures := report["failures"]:
        rows = [
            [one["status"], listing(one["experiments"], 2), one["reason"], one["hypothesis"]]
            for one in failures[:MOST_FAILURES]
        ]
        more = [f"These are {MOST_FAILURES} of {len(failures)} reasons."] if failures[MOST_FAILURES:] else []
        heading = ["Status", "Experiments", "The latest reason", "Its hypothesis"]
        sections.append(Section("What did not work", more, [heading, *rows]))
    titles = {"baseline": "The baseline's score", "best": "The best score", "search": "The search"}
    code = "\n".join(
        f"# {titles[name]}\n{command}" for name, command in report["reproduce"].items() if command
    )
    return [*sections, Section("To reproduce it", code=plain(code))]


def _held_out(held: dict[str, float | None] | None) -> str:
    if not held:
        return "There is none, so the gain may hold only for the benchmark's own inputs."
    if held["score"] is None:
        return "Every kept step passed it. Its figures are not shown inside a workspace."
    return f"From {figure(held['baseline'])} to {figure(held['score'])}, on inputs that no agent saw."


def _text(sections: list[Section]) -> str:
    parts = []
    for section in sections:
        rows = [[one_line(cell, 70) for cell in row] for row in section.table]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        body = [*section.lines, *table, *section.code.splitlines()]
        parts.append("\n".join([section.title, *(f"  {line}" for line in body)]))
    return "\n\n".join(parts) + "\n"


def _markdown(sections: list[Section]) -> str:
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


def _html(study: Study, sections: list[Section]) -> str:
    epoch, best = study.epoch(), study.best()
    experiments = [one for one in study.experiments() if one.epoch == epoch.number]
    patch = mask_json(plain(study.repo.diff(epoch.base, str(best.commit)).decode(errors="replace")))
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        .from_string(template)
        .render(
            sections=sections,
            chart=score_chart(study.get(epoch.baseline), experiments, epoch.config["goal"])
            if experiments
            else "",
            diff=patch[:LONGEST_DIFF].splitlines(),
            cut=len(patch) > LONGEST_DIFF,
        )
    )


def _csv(report: dict[str, Any]) -> str:
    on_path = {report["baseline"]["id"], *(step["id"] for step in report["steps"])}
    writer = csv.writer(output := io.StringIO())
    writer.writerow([*_COLUMNS, "on_best_path"])
    for one in (report["baseline"], *report["experiments"]):
        writer.writerow([*(_inert(one[column]) for column in _COLUMNS), one["id"] in on_path])
    return output.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
