"""The contents of a run's artifacts. One of Prefect's UIs reads table cells as Markdown."""

import base64
import json
import re
from html import escape
from typing import Any, NamedTuple

from prefect_evo.hooks.secrets import mask
from prefect_evo.inert import markdown_text
from prefect_evo.report.chart import scores_section
from prefect_evo.report.events import title
from prefect_evo.report.findings import review_of
from prefect_evo.report.format import ScoreFormat, command, first_line, score_format, status_word
from prefect_evo.report.limits import limits_of
from prefect_evo.report.ready import patch_to_ship
from prefect_evo.report.sections import markdown_item
from prefect_evo.study.records import Experiment, Run
from prefect_evo.study.store import Study
from prefect_evo.text import fenced, spelled_out

MOST_ROWS, LONGEST_DIFF = 200, 100_000
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 720, 320, 96, 696, 44, 276
_KEPT, _HELD, _OTHER, _INK = "#16a34a", "#c0268f", "#94a3b8", "#475569"
_DOTS = {"kept": (4.5, _KEPT), "held": (4.5, _HELD)}


class Artifact(NamedTuple):
    key: str
    type: str
    description: str
    data: str | float


def key_of(study: Study) -> str:
    return "-".join(["pevo", *re.findall("[a-z0-9]+", title(study).lower())])[:200]


def artifacts_of(study: Study, run: Run) -> list[Artifact]:
    stem = key_of(study)
    share = max((limit.share for limit in limits_of(study, run) if limit.most), default=0)
    progress = 100.0 if run.ended_at else float(min(99, int(100 * share)))
    artifacts = [Artifact(f"{stem}-progress", "progress", "The way to this run's nearest limit", progress)]
    if not (epoch := study.latest_epoch()):
        return artifacts
    baseline, best = study.get(epoch.baseline), study.best()
    listed = {one.number: one for one in (*study.wins(epoch, held=True), *study.latest(MOST_ROWS))}
    experiments = [one for _, one in sorted(listed.items()) if one.parent and one.epoch == epoch.number]
    shown = score_format(study, epoch)
    if (scores := scores_section(study, epoch, study.outline(epoch.number))) and scores.figure:
        image = base64.b64encode(_chart_image(scores.figure).encode()).decode()
        # Prefect's UI prints the whole URL of an image artifact, but not that of an image in Markdown.
        text = f"![The scores](data:image/svg+xml;base64,{image})"
        artifacts.append(Artifact(f"{stem}-scores", "markdown", "Scores of this epoch", text))
    if experiments:
        table = json.dumps([_row(experiment, shown) for experiment in reversed(experiments)])
        about = f"The wins, and the newest {MOST_ROWS} experiments"
        artifacts.append(Artifact(f"{stem}-experiments", "table", about, table))
    review = review_of(study, best)
    text = mask("\n".join(map(markdown_item, review.review_lines()))) or "There are none."
    artifacts.append(Artifact(f"{stem}-findings", "markdown", "Caveats and held wins", text))
    if best.parent:
        patch = mask(spelled_out(patch_to_ship(study, best).decode(errors="replace")))
        more = ""
        if len(patch) > LONGEST_DIFF:
            more = f"\n\nIt is cut short here; `{command(study.name, 'diff')}` shows all of it."
        head = f"**{best.id}** scores {shown(best.score)}, from {shown(baseline.score)}"
        head = f"{first_line(head, review.not_run)}. `{command(study.name, 'ship', best.id)}` takes it."
        text = f"{head}\n\n{fenced(patch[:LONGEST_DIFF].rstrip(), 'diff')}{more}"
        artifacts.append(Artifact(f"{stem}-winning-diff", "markdown", "The best against the baseline", text))
    return artifacts


def _row(experiment: Experiment, shown: ScoreFormat) -> dict[str, str]:
    return {
        "experiment": experiment.id,
        "parent": str(experiment.parent),
        "status": status_word(experiment.status, experiment.outcome),
        "score": shown(experiment.score),
        "hypothesis": markdown_text(experiment.hypothesis),
        "reason": markdown_text(experiment.reason),
    }


def _chart_image(figure: dict[str, Any]) -> str:
    """The figure of `scores_section` as SVG, since Prefect's UI runs no script of ours."""
    (low, high), points = figure["domain"], sorted(figure["points"], key=lambda point: point["number"])
    first, last = points[0]["number"], points[-1]["number"]

    def x(point: dict[str, Any]) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * (point['number'] - first) / (last - first):.1f}"

    def y(score: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * (score - low) / (high - low or 1):.1f}"

    start, *records = figure["records"]
    line = f"M{_LEFT} {y(start['y'])}" + "".join(f"H{x(one)}V{y(one['y'])}" for one in records)
    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="#fff"/>',
        _label(_LEFT, 26, figure["label"], "start"),
        _label(_RIGHT, 26, "green: kept; pink: held; triangle: off the scale", "end"),
        _label(_LEFT, _BOTTOM + 24, points[0]["id"], "start"),
        _label(_RIGHT, _BOTTOM + 24, points[-1]["id"], "end"),
    ]
    for value, text in figure["ticks"]:
        parts.append(f'<path d="M{_LEFT} {y(value)}H{_RIGHT}" stroke="#e2e8f0"/>')
        parts.append(_label(_LEFT - 10, float(y(value)) + 4, text, "end"))
    parts.append(f'<path d="{line}H{_RIGHT}" fill="none" stroke="{_KEPT}" stroke-width="2"/>')
    for point in figure["points"]:
        radius, colour = _DOTS.get(point["status"], (3, _OTHER))
        if side := point["beyond"]:
            parts.append(f'<path d="M{x(point)} {y(point["y"])}l4 {7 * side}h-8z" fill="{colour}"/>')
        else:
            parts.append(f'<circle cx="{x(point)}" cy="{y(point["y"])}" r="{radius}" fill="{colour}"/>')
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">{"".join(parts)}</svg>'


def _label(x: float, y: float, text: str, anchor: str) -> str:
    style = f'text-anchor="{anchor}" font-size="13" fill="{_INK}"'
    return f'<text x="{x}" y="{y:.1f}" {style}>{escape(text)}</text>'
