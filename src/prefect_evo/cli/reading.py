"""Commands that read a study or one of its experiments."""

import json
import os
import random
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from prefect_evo.cli.common import among_agents, emit, open_study
from prefect_evo.errors import PevoError
from prefect_evo.hooks.secrets import mask
from prefect_evo.report.evidence import logs_of, patch_between, read_traces
from prefect_evo.report.format import describe, describe_metrics, holdout_line
from prefect_evo.report.front import trade_off_front
from prefect_evo.report.summary import (
    ScoreFormat,
    full_view,
    holdout_against,
    overview,
    public_view,
    score_format,
    summarize,
)
from prefect_evo.report.task_changes import describe_task_changes
from prefect_evo.report.tree_art import tree_art
from prefect_evo.study.records import Epoch, Experiment
from prefect_evo.text import format_number, listing, one_line, plain


def status(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        summary = (summarize if arguments.json else overview)(study)
    summary |= {"final_test": None} if among_agents() else {}
    emit(arguments, summary, describe(summary))


def tree(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        best = study.best().id
        nodes = [*map(public_view, [*study.all(Experiment, parent=None), *study.experiments()])]
        units = {epoch.number: epoch.unit for epoch in study.all(Epoch)}
        formats = {epoch.number: score_format(study, epoch) for epoch in study.all(Epoch)}
    nodes = [node | {"unit": units[node["epoch"]]} for node in nodes]
    rows = {node["id"]: _row(node, formats[node["epoch"]]) for node in nodes}
    rows[best] += "  <- best"
    lines = (
        f"{art}{rows[name]}" for name, art in tree_art({one["id"]: one["parent"] for one in nodes}, best)
    )
    emit(arguments, nodes, lines)


def frontier(arguments: Namespace) -> None:
    from prefect_evo.config.load import load_config
    from prefect_evo.search.strategies import candidates, odds

    if arguments.trade_offs:
        return _trade_offs(arguments)
    with open_study(arguments) as study:
        search = load_config(study.repo.root, study.name, {"strategy": arguments.strategy}).search
        ranked = sorted(candidates(study), key=lambda candidate: -candidate.merit)
        chances, unit, shown = odds(ranked, search), study.epoch().unit, score_format(study, study.epoch())
        rows = [
            {**public_view(study.get(one.id)), "unit": unit, "chance": chances.get(one.id, 0.0)}
            for one in ranked
        ]
    lines = [f"{row['chance']:4.0%}  {_row(row, shown)}" for row in rows]
    emit(arguments, rows, [f"The chance of being extended next, by {search.strategy}:", *lines])
    return None


def _trade_offs(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        units, shown = study.epoch().units(), score_format(study, study.epoch())
        rows = [public_view(one) | {"unit": units["unit"]} for one in trade_off_front(study)]
    lines = [
        f"{_row(row, shown)}  [{describe_metrics(row['metrics'], units['metric_units'])}]" for row in rows
    ]
    emit(
        arguments,
        rows,
        lines or ["The study has no second objective. Name one with --tie-break, --cost-metric or --limit."],
    )


def scratchpad(arguments: Namespace) -> None:
    from prefect_evo.config.load import load_config
    from prefect_evo.search.brief import write_brief

    with open_study(arguments) as study:
        config, best = load_config(study.repo.root, study.name), study.best()
        rng = random.Random(study.last_number())
        brief = write_brief(study, config, best, None, rng)
    emit(arguments, {"parent": best.id, "brief": brief}, [brief.rstrip()])


def _row(node: dict[str, Any], shown: ScoreFormat) -> str:
    why = "" if node["status"] in ("kept", "discarded", "running") else f" ({one_line(node['reason'], 120)})"
    score, idea = shown(node["score"]), one_line(node["hypothesis"], 80)
    return f"{node['id']}  {node['status']}  {score}  {idea}{why}"


def show(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment or "best")
        view = full_view(study, experiment, holdout=_wants_holdout(arguments))
        view["traces"] = read_traces(study, experiment)
        shown = score_format(study, study.epoch_of(experiment))
        against = holdout_against(study, experiment)
    emit(arguments, view, _described(view, shown, against))


def diff(arguments: Namespace) -> int | None:
    if arguments.mine:
        from prefect_evo.cli.tries import answer_with
        from prefect_evo.execution.tries import TryRequest

        return answer_with(arguments, "diff --mine", TryRequest(diff=True))
    with open_study(arguments) as study:
        new = study.find(arguments.other or arguments.experiment or "best")
        if arguments.other:
            old = study.find(arguments.experiment)
        else:
            old = study.get(new.parent) if arguments.experiment and new.parent else study.path_to(new)[0]
        patch = patch_between(study, old, new, "--binary")
    if arguments.json or sys.stdout.isatty():
        text = patch.decode(errors="replace")
        emit(arguments, {"from": old.id, "to": new.id, "diff": text}, [plain(text).rstrip("\n")])
    else:  # Byte for byte, so that git apply takes it.
        sys.stdout.buffer.write(os.fsencode(mask(os.fsdecode(patch))))
    return None


def logs(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        texts = logs_of(study, study.find(arguments.experiment or "best"), holdout=_wants_holdout(arguments))
    emit(arguments, texts, [f"==> {name} <==\n{text}" for name, text in texts.items()] or ["It has no logs."])


def traces(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment or "best")
        found = read_traces(study, experiment)
    if arguments.task is None:
        lines = [
            f"{task}: {one_line(json.dumps(trace, ensure_ascii=False))}" for task, trace in found.items()
        ]
        emit(arguments, found, lines or [f"The benchmark wrote no traces for {experiment.id}."])
    elif trace := found.get(arguments.task):
        emit(arguments, trace, [json.dumps(trace, indent=2, ensure_ascii=False)])
    else:
        fix = (
            f"name one of {listing(found, 20)}." if found else "have the benchmark write to $EVO_TRACES_DIR."
        )
        raise PevoError(f"{experiment.id} has no trace of task {one_line(arguments.task, 60)!r}.", fix)


def _wants_holdout(arguments: Namespace) -> bool:
    if arguments.holdout and among_agents():
        raise PevoError("The held-out check is not shown inside a workspace.", "leave out --holdout.")
    return bool(arguments.holdout)


def _described(view: dict[str, Any], shown: ScoreFormat, against: float | None) -> Iterator[str]:
    yield f"{view['id']}: {view['status']}"
    for name in ("hypothesis", "reason", "parent", "commit", "agent"):
        if view[name]:
            yield f"{name.title()}: {view[name]}"
    yield f"Score: {shown(view['score'])}"
    if "holdout" in view:
        yield holdout_line(view["holdout"], against, view["parent"], view["holdout_unit"])
    for name in ("metrics", "tasks"):
        if view[name]:
            units = view[f"{name[:-1]}_units"]
            figures = (
                f"{key} {format_number(score, units.get(key, ''))}" for key, score in view[name].items()
            )
            yield f"{name.title()}: {listing(figures, 20)}"
    if changes := describe_task_changes(view["fixed_tasks"], view["broken_tasks"], 20):
        yield f"It {changes}"
    yield from (f"Artifact: {path}" for path in view["artifacts"][:20])
    yield from (f"Not kept: {line}" for line in view["left_out"][:20])
    yield from (f"Caveat: {caveat}" for caveat in view["caveats"])
    for gate in view["gates"]:
        yield f"Gate {gate['name']}, attempt {gate['attempt']}: {gate['problem'] or 'passed'}"
    runs: dict[str, list[str]] = {}
    for run in view["measurements"]:
        runs.setdefault(f"{run['purpose']} of {run['subject']}", []).append(
            run["error"] or format_number(run["score"])
        )
    yield from (f"Runs, {kind}: {', '.join(scores)}" for kind, scores in runs.items())
    yield from (f"Annotation: {note['text']}" for note in view["annotations"])
    if view["detail"]:
        yield f"The end of the output:\n{view['detail']}"
