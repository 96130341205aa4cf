"""What the page is told about a study."""

import math
import time
from collections import defaultdict
from statistics import fmean
from typing import Any

from prefect_evo.core.config.load import load_config
from prefect_evo.core.control import directives
from prefect_evo.core.control.orders import standing_orders
from prefect_evo.core.errors import PevoError
from prefect_evo.core.measure.statistics import interval
from prefect_evo.core.project import place_of
from prefect_evo.core.report.evidence import logs_of, patch_between
from prefect_evo.core.report.summary import full_view, overview
from prefect_evo.core.sandbox.records import Records
from prefect_evo.core.search.memory import read_traces
from prefect_evo.core.store.records import Directive, Epoch, Experiment, Note, Pruning, Run, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import ending, plain
from prefect_evo.hooks.conversations import conversations

LONGEST_DIFF, LONGEST_LOG = 300_000, 40_000
_HEAT_ROWS, _HEAT_TASKS = 8, 100
_REVISION = """SELECT count(*), count(tree), max(finished_at),
    total(number * length(status || hypothesis || attempt || reason)),
    (SELECT count(*) FROM prunings WHERE study = :study) FROM experiments WHERE study = :study"""
_NODES = """SELECT id, number, epoch, parent, status, score, standing, hypothesis, reason, agent, run,
    tree IS NOT NULL AS edited, coalesce(finished_at, created_at) AS at
    FROM experiments WHERE study = :study ORDER BY epoch, parent IS NOT NULL, number"""
_FRESH_RUNS = """SELECT subject, measurements.score FROM experiments JOIN measurements
    ON (measurements.study, experiment) = (experiments.study, id)
    WHERE experiments.study = :study AND status = 'kept' AND subject = id AND measurements.score IS NOT NULL
    AND measurements.attempt = experiments.attempt AND purpose IN ('baseline', 'confirm')"""


def state(study: Study, known: str) -> dict[str, Any]:
    """The tree is left out if the page has the revision `known` of it."""
    summary, run, records = overview(study), study.live_run(), Records(study.repo)
    revision = repr((study.name, study.is_running(), *study.db.query(_REVISION)[0]))
    view = summary | _settings(study, run)
    tokens, dollars = study.spent("run = :run", run=summary["run"] and summary["run"]["number"])
    view |= {
        "revision": revision,
        "standing": summary["best"] and study.best().standing,
        "stopping": bool(run and standing_orders(study, run.number).stop),
        "this_run": {
            "tokens": tokens,
            "dollars": dollars,
            "finished": study.finished_in(run.number) if run else 0,
        },
        "directives": [
            directives.view(study, one) for one in study.db.select(Directive, "1", "rowid DESC", 10)
        ],
        "notes": [vars(note) for note in study.db.select(Note, "experiment IS NULL", "rowid DESC", 10)],
        "conversations": conversations(place_of(study.repo))[-20:],
        "sandboxes": [
            {
                "name": one.name,
                "backend": one.backend,
                "errand": one.errand.partition(" ")[0],
                "minutes": round((time.time() - one.created_at) / 60),
            }
            for one in records.all()
            if not one.is_snapshot
        ],
    }
    epoch = study.latest_epoch()
    return view if revision == known else view | {"tree": epoch and _tree(study, epoch)}


def detail(study: Study, experiment: Experiment) -> dict[str, Any]:
    run = study.db.first(Run, "number = :run", run=experiment.run)
    return full_view(study, experiment, holdout=True) | {
        "extendable": not study.db.first(Pruning, "experiment = :id", id=experiment.id),
        "traces": read_traces(study, experiment),
        "logs": {name: ending(text, LONGEST_LOG) for name, text in logs_of(study, experiment).items()},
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
    nodes, alive, best = [dict(row) for row in study.db.query(_NODES)], study.is_running(), study.best()
    for node in nodes:
        if node["status"] == Status.RUNNING and node["run"] and not alive:
            node["status"] = Status.INTERRUPTED
    return {
        "nodes": nodes,
        "path": [step.id for step in study.path_to(best)],
        "frontier": [one.id for one in study.frontier()],
        "merges": dict(map(tuple, study.db.query("SELECT experiment, win FROM merges WHERE study = :study"))),
        "margins": _margins(study) if epoch.calibration["benchmark"]["noisy"] else {},
        "heat": _heat(study, epoch),
    }


def _margins(study: Study) -> dict[str, float]:
    """Half the 95% interval of each kept experiment's mean score."""
    runs = defaultdict(list)
    for name, score in study.db.query(_FRESH_RUNS):
        runs[name].append(score)
    return {name: bounds[1] - fmean(scores) for name, scores in runs.items() if (bounds := interval(scores))}


def _heat(study: Study, epoch: Epoch) -> dict[str, Any]:
    """The baseline, the best wins and the latest experiments."""
    where, order = "epoch = :epoch AND tasks != '{}'", "DESC" if epoch.config["goal"] == "max" else "ASC"
    best = study.db.select(
        Experiment, f"{where} AND status = 'kept'", f"standing {order}", _HEAT_ROWS, epoch=epoch.number
    )
    latest = study.db.select(Experiment, where, "number DESC", _HEAT_ROWS // 2, epoch=epoch.number)
    rows = {one.id: one for one in (study.get(epoch.baseline), *best, *latest) if one.tasks}
    tasks = list(dict.fromkeys(task for one in rows.values() for task in one.tasks))
    directions = epoch.calibration["benchmark"]["directions"]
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
