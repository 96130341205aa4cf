"""The contents of a run's artifacts. One of Prefect's UIs reads table cells as Markdown."""

import base64
import json
import re
from typing import NamedTuple

from prefect_evo.core.report.chart import score_chart
from prefect_evo.core.report.events import title
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.store.records import Experiment, Run
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import fenced, figure, markdown_text, plain
from prefect_evo.hooks.secrets import mask

MOST_ROWS, LONGEST_DIFF = 200, 100_000


class Exhibit(NamedTuple):
    key: str
    type: str
    description: str
    data: str | float


def key_of(study: Study) -> str:
    return "-".join(["pevo", *re.findall("[a-z0-9]+", title(study).lower())])[:200]


def exhibits(run: LiveRun) -> list[Exhibit]:
    study, stem = run.study, key_of(run.study)
    shown = [Exhibit(f"{stem}-progress", "progress", "Experiments finished in this run", _progress(run))]
    if not (epoch := study.latest_epoch()):
        return shown
    baseline, best = study.get(epoch.baseline), study.best()
    newest = f"number > {study.last_number() - MOST_ROWS}"
    where = f"parent IS NOT NULL AND epoch = :epoch AND (status = 'kept' OR {newest})"
    experiments = study.db.select(Experiment, where, "number", epoch=epoch.number)
    if experiments:
        chart = base64.b64encode(score_chart(baseline, experiments, epoch.config["goal"]).encode()).decode()
        table = json.dumps([_row(experiment) for experiment in reversed(experiments)])
        shown += [
            Exhibit(f"{stem}-scores", "image", "Scores of this epoch", f"data:image/svg+xml;base64,{chart}"),
            Exhibit(
                f"{stem}-experiments", "table", f"The wins, and the newest {MOST_ROWS} experiments", table
            ),
        ]
    if best.parent:
        patch = mask(plain(study.repo.diff(epoch.base, str(best.commit)).decode(errors="replace")))
        more = "\n\nIt is cut short here; `pevo diff` shows all of it." if len(patch) > LONGEST_DIFF else ""
        head = (
            f"**{best.id}** scores {figure(best.score)}, from {figure(baseline.score)}. `pevo ship` takes it."
        )
        text = f"{head}\n\n{fenced(patch[:LONGEST_DIFF].rstrip(), 'diff')}{more}"
        shown.append(Exhibit(f"{stem}-winning-diff", "markdown", "The best against the baseline", text))
    return shown


def _progress(run: LiveRun) -> float:
    if run.study.db.first(Run, "number = :run AND ended_at IS NOT NULL", run=run.number):
        return 100.0
    finished = run.study.finished_in(run.number)
    return float(min(99, 100 * finished // max(run.config.search.experiments, 1)))


def _row(experiment: Experiment) -> dict[str, str]:
    return {
        "experiment": experiment.id,
        "parent": str(experiment.parent),
        "status": experiment.status,
        "score": figure(experiment.score),
        "hypothesis": markdown_text(experiment.hypothesis),
        "reason": markdown_text(experiment.reason),
    }
