"""A study as plain data: what the `--json` flags print, and what the flow returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from prefect_evo.core.control.orders import standing_orders
from prefect_evo.core.measure.statistics import RESOLUTION, spread_of
from prefect_evo.core.store.records import Epoch, Experiment, GateResult, Measurement, Note, Status
from prefect_evo.core.store.study import Study, as_seen

_PUBLIC = (
    *("id", "parent", "status", "score", "commit", "hypothesis", "reason", "epoch", "attempt", "metrics"),
    *("caveats", "agent", "created_at", "finished_at"),
)
# The status is that of `as_seen`.
_TALLY = """
    SELECT agent, CASE WHEN status = 'running' AND run IS NOT NULL AND NOT :alive THEN 'interrupted'
        ELSE status END AS seen, count(*)
    FROM experiments WHERE study = :study AND parent IS NOT NULL GROUP BY agent, seen ORDER BY min(number)"""


def brief_view(experiment: Experiment) -> dict[str, Any]:
    return {name: getattr(experiment, name) for name in _PUBLIC} | {"status": experiment.status.value}


def summarize(study: Study) -> dict[str, Any]:
    return overview(study) | {"experiments": [brief_view(experiment) for experiment in study.experiments()]}


def overview(study: Study) -> dict[str, Any]:
    """It reads no experiment but the best one's path, so it is quick at any size."""
    epoch, run = study.latest_epoch(), study.last_run()
    tally = study.db.query(_TALLY, alive=study.is_running())
    counts = Counter[str]()
    for _, status, number in tally:
        counts[status] += number
    running = study.live_run() is not None
    tokens, dollars = study.spent()
    summary: dict[str, Any] = {
        "study": study.name,
        "running": running,
        "paused": bool(running and run and standing_orders(study, run.number).paused),
        **dict.fromkeys(("objective", "goal", "epoch", "baseline", "best", "headline", "noise", "run")),
        "caveats": [],
        "counts": dict(counts),
        "spent": {"tokens": tokens, "dollars": dollars},
        "agents": _agents(study, tally),
    }
    if run:
        died = run.ended_at is None and not running
        summary["run"] = {
            "number": run.number,
            "stop": "interrupted" if died else run.stop,
            "stop_reason": "it was killed" if died else run.stop_reason,
            "seed": run.settings["search"]["seed"],
            **{name: getattr(run, name) for name in ("flow_run", "started_at", "ended_at")},
        }
    if not epoch:
        return summary
    baseline, best = study.get(epoch.baseline), study.best()
    headline = study.headline(best)
    return summary | {
        "objective": epoch.config["objective"],
        "goal": epoch.config["goal"],
        "epoch": epoch.number,
        "baseline": brief_view(baseline),
        "best": brief_view(best),
        "headline": asdict(headline) if headline else None,
        "noise": _noise(study, epoch),
        "caveats": [*epoch.calibration["warnings"], *caveats_on_path(study, best)],
    }


def _agents(study: Study, tally: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """An agent's cost includes the verifier's reading of its wins."""
    tried, wins = Counter[str](), Counter[str]()
    for agent, status, number in tally:
        if status != Status.INTERRUPTED:
            tried[agent] += number
            wins[agent] += number * (status == Status.KEPT)
    theirs = "experiment IN (SELECT id FROM experiments WHERE study = :study AND agent = :agent)"
    views = []
    for agent, number in tried.items():
        tokens, dollars = study.spent(theirs, agent=agent)
        views.append(
            {"agent": agent, "experiments": number, "wins": wins[agent], "tokens": tokens, "dollars": dollars}
        )
    return views


def caveats_on_path(study: Study, experiment: Experiment) -> list[str]:
    """What was not proven about the steps that lead to an experiment."""
    return [f"{step.id}: {caveat}." for step in study.path_to(experiment) for caveat in step.caveats]


def _noise(study: Study, epoch: Epoch) -> dict[str, Any]:
    """Calibration sees one moment of the machine, so the baseline's later runs have a say too."""
    ruler = epoch.calibration["benchmark"]
    spread = ruler["spread"]
    if ruler["noisy"]:
        where = "subject = :id AND purpose != 'holdout'"
        runs = study.db.select(Measurement, where, "rowid DESC", 60, id=epoch.baseline)
        spread = max(spread, spread_of([run.score for run in runs if run.score is not None]))
    return {"noisy": ruler["noisy"], "spread": spread, "resolution": RESOLUTION * spread}


def full_view(study: Study, experiment: Experiment, *, holdout: bool = False) -> dict[str, Any]:
    """One experiment with its evidence. What is held out comes only on request."""
    where = "experiment = :id"
    runs = study.db.select(
        Measurement, where if holdout else f"{where} AND purpose != 'holdout'", id=experiment.id
    )
    tokens, dollars = study.spent(where, id=experiment.id)
    return {
        **brief_view(as_seen(experiment, study.is_running())),
        **({"holdout": experiment.holdout} if holdout else {}),
        "merged": merge.win if (merge := study.merge_of(experiment)) else None,
        "detail": experiment.detail,
        "tasks": experiment.tasks,
        "spent": {"tokens": tokens, "dollars": dollars},
        "gates": [asdict(gate) for gate in study.db.select(GateResult, where, id=experiment.id)],
        "measurements": [asdict(run) for run in runs],
        "annotations": [asdict(note) for note in study.db.select(Note, where, id=experiment.id)],
    }
