"""A study's report as text, Markdown, HTML, JSON or CSV."""

import csv
import io
import json
from dataclasses import asdict
from typing import Any

from prefect_evo.hooks.secrets import mask, mask_json
from prefect_evo.report.findings import findings
from prefect_evo.report.page import standalone_page
from prefect_evo.report.study_sections import report_on
from prefect_evo.report.summary import public_view
from prefect_evo.report.text_report import as_markdown, as_text
from prefect_evo.study.store import Study

SUFFIXES = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
    ".json": "json",
    ".csv": "csv",
}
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


def contents(study: Study, *, holdout: bool = True) -> dict[str, Any]:
    """What `pevo report --json` shows."""
    found = findings(study, study.outline(study.epoch().number), holdout=holdout)
    return found | {"experiments": [public_view(one) for one in study.experiments()]}


def render(study: Study, kind: str, *, holdout: bool = True) -> str:
    if kind in ("json", "csv"):
        data = mask_json(contents(study, holdout=holdout))
        return json.dumps(data, indent=2) + "\n" if kind == "json" else _csv(data)
    report = report_on(study, holdout=holdout)
    if kind == "html":
        return standalone_page(mask_json(asdict(report)), mask(as_text(report)))
    return mask(as_markdown(report) if kind == "markdown" else as_text(report))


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
