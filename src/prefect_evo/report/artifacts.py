"""The contents of a run's artifacts. One of Prefect's UIs reads table cells as Markdown."""

import base64
import json
import re
from typing import NamedTuple

from prefect_evo.hooks.secrets import mask
from prefect_evo.report.chart import scores_section
from prefect_evo.report.chart_image import chart_image
from prefect_evo.report.events import title
from prefect_evo.report.findings import review_of
from prefect_evo.report.format import first_line
from prefect_evo.report.sections import markdown_item
from prefect_evo.report.summary import ScoreFormat, score_format
from prefect_evo.study.records import Experiment, Run
from prefect_evo.study.store import Study
from prefect_evo.text import fenced, markdown_text, plain

MOST_ROWS, LONGEST_DIFF = 200, 100_000


class Artifact(NamedTuple):
    key: str
    type: str
    description: str
    data: str | float


def key_of(study: Study) -> str:
    return "-".join(["pevo", *re.findall("[a-z0-9]+", title(study).lower())])[:200]


def artifacts_of(study: Study, run: Run) -> list[Artifact]:
    stem = key_of(study)
    artifacts = [
        Artifact(f"{stem}-progress", "progress", "Experiments finished in this run", _progress(study, run))
    ]
    if not (epoch := study.latest_epoch()):
        return artifacts
    baseline, best = study.get(epoch.baseline), study.best()
    listed = {
        one.number: one for one in (*study.wins(epoch, held=True), *study.latest(MOST_ROWS)) if one.parent
    }
    experiments = [listed[number] for number in sorted(listed) if listed[number].epoch == epoch.number]
    shown = score_format(study, epoch)
    if (scores := scores_section(study, epoch, study.outline(epoch.number))) and scores.figure:
        image = base64.b64encode(chart_image(scores.figure).encode()).decode()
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
        patch = mask(plain(study.repo.diff(epoch.base, best.sha).decode(errors="replace")))
        more = "\n\nIt is cut short here; `pevo diff` shows all of it." if len(patch) > LONGEST_DIFF else ""
        head = f"**{best.id}** scores {shown(best.score)}, from {shown(baseline.score)}"
        head = f"{first_line(head, review.not_run)}. `pevo ship` takes it."
        text = f"{head}\n\n{fenced(patch[:LONGEST_DIFF].rstrip(), 'diff')}{more}"
        artifacts.append(Artifact(f"{stem}-winning-diff", "markdown", "The best against the baseline", text))
    return artifacts


def _progress(study: Study, run: Run) -> float:
    planned = max(run.settings["search"]["experiments"], 1)
    return 100.0 if run.ended_at else float(min(99, 100 * study.finished_in(run.number) // planned))


def _row(experiment: Experiment, shown: ScoreFormat) -> dict[str, str]:
    return {
        "experiment": experiment.id,
        "parent": str(experiment.parent),
        "status": experiment.status,
        "score": shown(experiment.score),
        "hypothesis": markdown_text(experiment.hypothesis),
        "reason": markdown_text(experiment.reason),
    }
