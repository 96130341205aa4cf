"""What the page is told about a study."""

import math
import time
from statistics import fmean
from typing import Any

from prefect_evo.core.config.load import load_config
from prefect_evo.core.errors import PevoError
from prefect_evo.core.evaluation.statistics import interval
from prefect_evo.core.outcome import Status
from prefect_evo.core.project import place_of
from prefect_evo.core.report.evidence import logs_of, patch_between, read_traces
from prefect_evo.core.report.summary import full_view, overview
from prefect_evo.core.sandbox.records import SandboxRecords
from prefect_evo.core.steering import directives
from prefect_evo.core.steering.orders import standing_orders
from prefect_evo.core.study.records import Directive, Epoch, Experiment, Merge, Note, Pruning, Run
from prefect_evo.core.study.store import Study
from prefect_evo.core.text import plain, tail
from prefect_evo.hooks.conversations import conversations

LONGEST_DIFF, LONGEST_LOG = 300_000, 40_000
_HEAT_ROWS, _HEAT_TASKS = 8, 100


def state(study: Study, known: str) -> dict[str, Any]:
    """The tree is left out if the page has the revision `known` of it."""
    summary, run, records = overview(study), study.live_run(), SandboxRecords(study.repo)
    revision = repr((study.name, study.is_running(), *study.revision()))
    view = summary | _settings(study, run)
    tokens, dollars = study.spent_in_all(summary["run"]["number"]) if summary["run"] else (0, 0.0)
    view |= {
        "revision": revision,
        "normalized_score": summary["best"] and study.best().normalized_score,
        "stopping": bool(run and standing_orders(study, run.number).stop),
        "this_run": {
            "tokens": tokens,
            "dollars": dollars,
            "finished": study.finished_in(run.number) if run else 0,
        },
        "directives": [directives.view(study, one) for one in study.newest(Directive, 10)],
        "notes": [vars(note) for note in study.newest(Note, 10, experiment=None)],
        "conversations": conversations(place_of(study.repo))[-20:],
        "sandboxes": [
            {
                "name": one.name,
                "backend": one.backend,
                "experiment": one.resume_key.partition(" ")[0],
                "minutes": round((time.time() - one.created_at) / 60),
            }
            for one in records.all()
            if not one.is_snapshot
        ],
    }
    epoch = study.latest_epoch()
    return view if revision == known else view | {"tree": epoch and _tree(study, epoch)}


def detail(study: Study, experiment: Experiment) -> dict[str, Any]:
    run = study.last(Run, number=experiment.run)
    return full_view(study, experiment, holdout=True) | {
        "extendable": not study.last(Pruning, experiment=experiment.id),
        "traces": read_traces(study, experiment),
        "logs": {name: tail(text, LONGEST_LOG) for name, text in logs_of(study, experiment).items()},
        "diff": diff(study, study.get(experiment.parent), experiment) if experiment.parent else None,
        "flow_run": run and run.flow_run,
        "url": run and run.settings.get("url"),
    }


def diff(study: Study, old: Experiment, new: Experiment) -> dict[str, Any] | None:
    if not (old.commit and new.commit):
        return None
    text = plain(patch_between(study, old, new).decode(errors="replace"))
    return {"text": text[:LONGEST_DIFF], "cut": len(text) > LONGEST_DIFF}


def _settings(study: Study, run: Run | None) -> dict[str, Any]:
    """Those of the run under way, or else of the next."""
    if run:
        return {"search": run.settings["search"] | standing_orders(study, run.number).search, "problem": None}
    try:
        return {"search": load_config(study.repo.root, study.name).search.model_dump(), "problem": None}
    except PevoError as error:
        return {"search": None, "problem": str(error)}


def _tree(study: Study, epoch: Epoch) -> dict[str, Any]:
    return {
        "nodes": study.outline(),
        "units": {one.number: one.unit for one in study.all(Epoch)},
        "path": [step.id for step in study.path_to(study.best())],
        "frontier": [one.id for one in study.frontier()],
        "merges": {merge.experiment: merge.win for merge in study.all(Merge)},
        "margins": _margins(study, epoch) if epoch.calibration["benchmark"]["noisy"] else {},
        "heat": _heat(study, epoch),
    }


def _margins(study: Study, epoch: Epoch) -> dict[str, float]:
    """Half the 95% interval of each win's gain or, where none is stored, of the mean of its runs."""
    runs, wins = study.confirming_scores(), study.wins(epoch)
    margins = {name: ends[1] - fmean(scores) for name, scores in runs.items() if (ends := interval(scores))}
    levels = {one.id: one.normalized_score for one in (study.get(epoch.baseline), *wins)}
    for win in wins:
        low, high = (win.estimate["low"], win.estimate["high"]) if win.estimate else (None, None)
        if low is not None and high is not None and (level := levels.get(win.parent or "")):
            margins[win.id] = abs(level) * (high - low) / 2
    return margins


def _heat(study: Study, epoch: Epoch) -> dict[str, Any]:
    """The baseline, the best wins and the latest experiments."""
    best = study.wins(epoch, _HEAT_ROWS)
    latest = [
        one for one in study.recent(Status, _HEAT_ROWS // 2, having="tasks") if one.epoch == epoch.number
    ]
    rows = {one.id: one for one in (study.get(epoch.baseline), *best, *latest) if one.tasks}
    tasks = list(dict.fromkeys(task for one in rows.values() for task in one.tasks))
    directions = epoch.calibration["benchmark"]["shape"]["directions"]
    return {
        "tasks": [
            {"name": task, "goal": directions.get(task, epoch.config["goal"])} for task in tasks[:_HEAT_TASKS]
        ],
        "more": max(0, len(tasks) - _HEAT_TASKS),
        "rows": [
            {"id": one.id, "scores": [one.tasks.get(task) for task in tasks[:_HEAT_TASKS]]}
            for one in sorted(rows.values(), key=lambda one: one.number if one.parent else -math.inf)
        ],
    }
