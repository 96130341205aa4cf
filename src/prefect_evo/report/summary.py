"""A study as plain data: what the `--json` flags print, and what the flow returns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from statistics import fmean
from typing import Any

from prefect_evo.evaluation.artifacts import ARTIFACTS, CHECKPOINT, LEFT_OUT, files_in
from prefect_evo.evaluation.purposes import HIDDEN, HOLDOUT, INCOMPARABLE
from prefect_evo.hooks import locations
from prefect_evo.outcome import Status
from prefect_evo.process.waits import waits_in
from prefect_evo.report.format import flaky_caveat
from prefect_evo.report.task_changes import task_changes
from prefect_evo.stats.budget import min_gain, resolution
from prefect_evo.stats.gains import spread_of
from prefect_evo.steering.orders import standing_orders
from prefect_evo.study.records import (
    Epoch,
    Experiment,
    ExperimentPhase,
    FinalComparison,
    FinalTest,
    GateResult,
    Measurement,
    Merge,
    Note,
)
from prefect_evo.study.store import Study, as_seen
from prefect_evo.text import USUAL_DIGITS, digits_for, format_number, sentence

ScoreFormat = Callable[[float | None], str]

_PUBLIC = (
    *("id", "parent", "status", "score", "commit", "hypothesis", "reason", "epoch", "attempt", "metrics"),
    *("caveats", "agent", "created_at", "finished_at", "kind", "estimate"),
)


def public_view(experiment: Experiment) -> dict[str, Any]:
    """An experiment as the JSON of commands and events shows it."""
    outcome = experiment.outcome if experiment.phase is ExperimentPhase.DONE else None
    codes = {
        "status": experiment.status.value,
        "kind": experiment.kind.value,
        "outcome": outcome and outcome.value,
    }
    return {name: getattr(experiment, name) for name in _PUBLIC} | codes


def summarize(study: Study) -> dict[str, Any]:
    return overview(study) | {"experiments": [public_view(experiment) for experiment in study.experiments()]}


def overview(study: Study) -> dict[str, Any]:
    """A study's summary without its list of experiments, which is quick at any size."""
    epoch, run = study.latest_epoch(), study.last_run()
    rows = study.counts()
    running = study.live_run() is not None
    tokens, dollars = study.spent_in_all()
    runs, benchmark_dollars = study.benchmark_usage()
    summary: dict[str, Any] = {
        "study": study.name,
        "running": running,
        "paused": bool(running and run and standing_orders(study, run.number).paused),
        **dict.fromkeys(
            (
                "objective",
                "goal",
                "unit",
                "metric_units",
                "task_units",
                "epoch",
                "baseline",
                "best",
                "headline",
                "noise",
                "probe",
                "run",
            )
        ),
        "waiting": waits_in(study.waits_folder) if running else [],
        "caveats": [],
        "counts": _by_status(rows),
        "epoch_counts": _by_status(study.counts(epoch.number)) if epoch else {},
        "digits": score_digits(study, epoch) if epoch else USUAL_DIGITS,
        "spent": {"tokens": tokens, "dollars": dollars},
        "benchmark": {"runs": runs, "dollars": benchmark_dollars},
        "final_test": None,
        "agents": _agents(study, rows),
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
    headline = study.last(FinalComparison, experiment=best.id)
    probe = epoch.calibration.get("probe_strength")
    flaky = [sentence(flaky_caveat(*one)) for one in epoch.calibration.get("flaky", {}).items()]
    return summary | {
        "objective": epoch.config["objective"],
        "goal": epoch.config["goal"],
        **epoch.units(),
        "epoch": epoch.number,
        "baseline": public_view(baseline),
        "best": public_view(best),
        "headline": asdict(headline) if headline else None,
        "final_test": final_test_view(study, best) if epoch.config.get("final_test") else None,
        "noise": _noise(study, epoch, baseline),
        "probe": {"caught": probe["caught"], "planted": probe["caught"] + len(probe["missed"])}
        if probe
        else None,
        "caveats": [*epoch.calibration["warnings"], *flaky, *caveats_on_path(study, best)],
    }


def final_test_view(study: Study, experiment: Experiment) -> dict[str, Any]:
    """How often the final test has been looked at, and what the last look at this experiment showed."""
    looks = study.all(FinalTest)
    last = next((look for look in reversed(looks) if look.experiment == experiment.id), None)
    return {
        "looks": len(looks),
        **{key: last and getattr(last, key) for key in ("comparison", "unit", "problem")},
    }


def score_digits(study: Study, epoch: Epoch) -> int:
    """How many digits an epoch's scores are written with: enough to show each of its wins."""
    return digits_for(study.winning_changes(epoch.number))


def score_format(study: Study, epoch: Epoch) -> ScoreFormat:
    return partial(format_number, unit=epoch.unit, digits=score_digits(study, epoch))


def holdout_against(study: Study, experiment: Experiment) -> float | None:
    """The parent's held-out score that an experiment's own was compared with."""
    if experiment.holdout is None or not experiment.parent:
        return None
    key = {"experiment": experiment.id, "attempt": experiment.attempt, "subject": experiment.parent}
    fresh = [run.score for run in study.all(Measurement, **key, purpose=HOLDOUT) if run.score is not None]
    return fmean(fresh) if fresh else study.get(experiment.parent).holdout


def _by_status(rows: Iterable[tuple[str, Status, int]]) -> dict[str, int]:
    counts = Counter[str]()
    for _, status, number in rows:
        counts[status.value] += number
    return dict(counts)


def _agents(study: Study, rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """An agent's cost includes the verifier's reading of its wins."""
    tried, wins = Counter[str](), Counter[str]()
    for agent, status, number in rows:
        if status != Status.INTERRUPTED:
            tried[agent] += number
            wins[agent] += number * (status == Status.KEPT)
    views = []
    for agent, number in tried.items():
        tokens, dollars = study.spent_by(agent)
        views.append(
            {"agent": agent, "experiments": number, "wins": wins[agent], "tokens": tokens, "dollars": dollars}
        )
    return views


def caveats_on_path(study: Study, experiment: Experiment) -> list[str]:
    """What was not proven about the steps that lead to an experiment."""
    return [f"{step.id}: {caveat}." for step in study.path_to(experiment) for caveat in step.caveats]


def _noise(study: Study, epoch: Epoch, baseline: Experiment) -> dict[str, Any]:
    """Calibration sees one moment of the machine, so the baseline's later runs have a say too."""
    model = dict(epoch.calibration["benchmark"])
    pairing = model.get("pairing", {})
    if model["noisy"]:
        runs = study.newest(Measurement, 80, subject=epoch.baseline)
        alone = [run.score for run in runs if run.purpose not in INCOMPARABLE and run.score is not None]
        model["spread"] = max(model["spread"], spread_of(alone))
    return {
        "noisy": model["noisy"],
        "spread": model["spread"],
        "seeded": model.get("seeded", False),
        "resolution": resolution(epoch.config, model, baseline.score or 0),
        "min_gain": min_gain(epoch.config, model),
        "pairing": {key: pairing[key] for key in ("together", "reason")} if pairing.get("reason") else None,
    }


def full_view(study: Study, experiment: Experiment, *, holdout: bool = False) -> dict[str, Any]:
    """One experiment with its evidence. What is held out comes only on request."""
    runs = [
        run
        for run in study.all(Measurement, experiment=experiment.id)
        if holdout or run.purpose not in HIDDEN
    ]
    tokens, dollars = study.spent(experiment=experiment.id)
    epoch = study.epoch_of(experiment)
    logs = study.evidence_dir(experiment.id, experiment.attempt)
    fixed, broken = task_changes(epoch, experiment, study.get(experiment.parent or experiment.id))
    return {
        **public_view(as_seen(experiment, study.is_running())),
        **epoch.units(),
        **(
            {"holdout": experiment.holdout, "holdout_unit": epoch.units("holdout")["unit"]} if holdout else {}
        ),
        "merged": merge.win if (merge := study.last(Merge, experiment=experiment.id)) else None,
        "detail": experiment.detail,
        "tasks": experiment.tasks,
        "fixed_tasks": fixed,
        "broken_tasks": broken,
        "artifacts": [
            str(file) for name in (ARTIFACTS, CHECKPOINT) for file in sorted(files_in(logs / name))
        ],
        "left_out": locations.read(str(logs / LEFT_OUT)).splitlines(),
        "spent": {"tokens": tokens, "dollars": dollars},
        "gates": [asdict(gate) for gate in study.all(GateResult, experiment=experiment.id)],
        "measurements": [asdict(run) for run in runs],
        "annotations": [asdict(note) for note in study.all(Note, experiment=experiment.id)],
    }
