"""The contents of a run's artifacts. One of Prefect's UIs reads table cells as Markdown."""

import base64
import json
import re
from typing import NamedTuple

from prefect_evo.core.report.chart import score_chart
from prefect_evo.core.report.events import title
from prefect_evo.core.study.records import Experiment, Run
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import fenced, format_number, markdown_text, plain
from prefect_evo.hooks.secrets import mask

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
    shown = [
        Artifact(f"{stem}-progress", "progress", "Experiments finished in this run", _progress(study, run))
    ]
    if not (epoch := study.latest_epoch()):
        return shown
    baseline, best = study.get(epoch.baseline), study.best()
    listed = {one.number: one for one in (*study.wins(epoch), *study.latest(MOST_ROWS)) if one.parent}
    experiments = [listed[number] for number in sorted(listed) if listed[number].epoch == epoch.number]
    if experiments:
        chart = base64.b64encode(score_chart(baseline, experiments, epoch).encode()).decode()
        table = json.dumps([_row(experiment, epoch.unit) for experiment in reversed(experiments)])
        shown += [
            Artifact(f"{stem}-scores", "image", "Scores of this epoch", f"data:image/svg+xml;base64,{chart}"),
            Artifact(
                f"{stem}-experiments", "table", f"The wins, and the newest {MOST_ROWS} experiments", table
            ),
        ]
    if best.parent:
        patch = mask(plain(study.repo.diff(epoch.base, best.sha).decode(errors="replace")))
        more = "\n\nIt is cut short here; `pevo diff` shows all of it." if len(patch) > LONGEST_DIFF else ""
        scores = f"{format_number(best.score, epoch.unit)}, from {format_number(baseline.score, epoch.unit)}"
        head = f"**{best.id}** scores {scores}. `pevo ship` takes it."
        text = f"{head}\n\n{fenced(patch[:LONGEST_DIFF].rstrip(), 'diff')}{more}"
        shown.append(Artifact(f"{stem}-winning-diff", "markdown", "The best against the baseline", text))
    return shown


def _progress(study: Study, run: Run) -> float:
    planned = max(run.settings["search"]["experiments"], 1)
    return 100.0 if run.ended_at else float(min(99, 100 * study.finished_in(run.number) // planned))


def _row(experiment: Experiment, unit: str) -> dict[str, str]:
    return {
        "experiment": experiment.id,
        "parent": str(experiment.parent),
        "status": experiment.status,
        "score": format_number(experiment.score, unit),
        "hypothesis": markdown_text(experiment.hypothesis),
        "reason": markdown_text(experiment.reason),
    }
