"""A report as text for a terminal, and as Markdown."""

import re
from dataclasses import replace

from prefect_evo.report.sections import Cell, Section
from prefect_evo.report.study_sections import Report
from prefect_evo.text import count, fenced, markdown_text, one_line

_MOST_ROWS = 25
_DIFF_LINES_IN_TEXT, _DIFF_LINES_IN_MARKDOWN = 60, 400


def as_text(report: Report) -> str:
    parts = []
    for section in _sections(report, _DIFF_LINES_IN_TEXT):
        rows = [[*map(Cell, section.headings)], *section.rows] if section.rows else []
        texts = [[one_line(cell.text, 100) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in texts]
        body = [*section.lines, *table, *section.code.splitlines(), *section.diff.splitlines()]
        parts.append("\n".join([section.title, *(f"  {line}" for line in body)]))
    return "\n\n".join(parts) + "\n"


def as_markdown(report: Report) -> str:
    parts: list[str] = []
    for section in _sections(report, _DIFF_LINES_IN_MARKDOWN):
        texts = (
            [section.headings, *([cell.text for cell in row] for row in section.rows)] if section.rows else []
        )
        rows = [[re.sub(r"([\\|])", r"\\\1", markdown_text(text)) for text in row] for row in texts]
        rows[1:1] = [["---"] * len(row) for row in rows[:1]]
        parts += [
            f"{'##' if parts else '#'} {markdown_text(section.title)}",
            "\n".join(f"- {markdown_text(line)}" for line in section.lines),
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
            section.code and fenced(section.code, "sh"),
            section.diff and fenced(section.diff, "diff"),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _sections(report: Report, diff_lines: int) -> list[Section]:
    """The decision as a section, then the others, shortened. One that is only a chart is left out."""
    decision = report.decision
    lines = [decision.verdict + " pevo ship puts it on a branch." * bool(decision.win)]
    lines += [f"{one.title}: {one.value}, {one.detail}" for one in decision.findings]
    lines += [f"Risk: {risk}" for risk in decision.risks]
    others = (one for one in report.sections if not (one.figure and one.figure["kind"] == "scores"))
    return [Section(report.title, lines), *(_shortened(one, diff_lines) for one in others)]


def _shortened(section: Section, diff_lines: int) -> Section:
    lines, diff = list(section.lines), section.diff.splitlines()
    if section.rows[_MOST_ROWS:]:
        lines.append(f"These are {_MOST_ROWS} of {count(len(section.rows), 'row')}. The HTML report has all.")
    if diff[diff_lines:]:
        lines.append(f"These are its first {diff_lines} lines. pevo diff shows all of it.")
    return replace(section, lines=lines, rows=section.rows[:_MOST_ROWS], diff="\n".join(diff[:diff_lines]))
