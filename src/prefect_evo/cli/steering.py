"""Commands that steer a run or its agents."""

import os
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from prefect_evo.cli.common import emit, open_study, seconds
from prefect_evo.cli.tries import is_relayed, tell_run
from prefect_evo.config.load import load_config, validated
from prefect_evo.config.schema import Gate
from prefect_evo.errors import PevoError
from prefect_evo.execution.tries import TryRequest
from prefect_evo.findings import State
from prefect_evo.hooks.secrets import mask
from prefect_evo.manual import waiting
from prefect_evo.manual.workspaces import workspace_around, workspace_of
from prefect_evo.outcome import Outcome, Status
from prefect_evo.report.findings import verdict_message
from prefect_evo.search.context import gates_below
from prefect_evo.steering import directives, holding
from prefect_evo.steering.orders import POLL_SECONDS, require_live_run
from prefect_evo.study.records import Directive, Experiment, NodeGate, Order
from prefect_evo.study.store import Study
from prefect_evo.text import listing, one_line

TIMED_OUT = 124
_ORDERS = {
    "pause": "Experiments in flight will finish, and no new one starts until pevo resume.",
    "resume": "The run goes on.",
    "stop": "Experiments in flight will finish, and then the run ends.",
}
_WAITED = {
    "timeout": "Nothing happened in that time.",
    "idle": "Nothing more is running.",
    "run": "No run is under way now. pevo status shows the result.",
    "process": "The process has ended.",
    "gpu-idle": "A GPU is idle.",
    "gpu-active": "A GPU is at work.",
    "log-growth": "The log has stopped growing.",
}


def order(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        run = require_live_run(study)
        study.add(Order(arguments.order, run.number))
    emit(arguments, {"run": run.number, "order": arguments.order}, [_ORDERS[arguments.order]])


def abort(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        manual = None if arguments.experiment else workspace_around(study, Path.cwd())
        if not (manual or arguments.experiment):
            raise PevoError("No experiment was named.", "name one, or end the whole run with pevo stop.")
        experiment = manual.latest() if manual else study.find(arguments.experiment)
        if experiment.status is not Status.RUNNING:
            raise PevoError(
                f"{experiment.id} is {experiment.status} already.", "pevo tree shows what is running."
            )
        if experiment.run is None and not _is_attended(study, experiment):
            raise PevoError(f"{experiment.id} is not being measured.", "to give it up, use pevo discard.")
        study.add(Order("abort", experiment=experiment.id))
        while (experiment := study.get(experiment.id)).status is Status.RUNNING:
            if not _is_attended(study, experiment):
                study.finish(experiment, Outcome.ABORTED, "it was aborted")
            time.sleep(POLL_SECONDS)
    line = f"{experiment.id} is {experiment.status}: {experiment.reason}"
    emit(arguments, {"id": experiment.id, "status": experiment.status, "reason": experiment.reason}, [line])


def accept(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment)
        released = holding.accept(study, experiment.id, arguments.reason)
        best, held = study.best().id, [win.id for win in study.held()]
    accepted = [one.text for one in experiment.findings if one.state in (State.HELD, State.FAILED)]
    lines = [f"Accepted for {experiment.id}: {text}." for text in accepted]
    lines.append(f"Released, and so kept: {listing(released, 20) or 'none'}. The best is {best}.")
    if held:
        lines.append(f"Held for another price: {listing(held, 20)}.")
    data = {"experiment": experiment.id, "accepted": accepted, "released": released}
    emit(arguments, data | {"held": held, "best": best}, lines)


def direct(arguments: Namespace) -> int:
    timeout = seconds(arguments.timeout, "--timeout")
    with open_study(arguments) as study:
        experiment = study.find(arguments.experiment) if arguments.experiment else None
        directive = directives.direct(study, arguments.text, experiment)

        def acknowledged() -> waiting.WaitResult | None:
            is_read = directives.find(study, directive.id).acknowledged_at
            return {"reason": "acknowledged"} if is_read else None

        late = arguments.wait and waiting.wait([acknowledged], timeout)["reason"] == "timeout"
        _show(arguments, study, directive.id)
    return TIMED_OUT if late else 0


def list_directives(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        views = [directives.view(study, directive) for directive in study.all(Directive)]
    emit(arguments, views, [*map(_line, views)] or ["There is no directive."])


def acknowledge(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        directives.acknowledge(study, directives.find(study, arguments.directive))
        _show(arguments, study, arguments.directive)


def withdraw(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        directives.withdraw(study, directives.find(study, arguments.directive))
        _show(arguments, study, arguments.directive)


def wait(arguments: Namespace) -> int:
    timeout, quiet = seconds(arguments.timeout, "--timeout"), seconds(arguments.quiet, "--quiet")
    if arguments.count < 1:
        raise PevoError(f"--count cannot be {arguments.count}.", "give 1 or more.")
    with open_study(arguments) as study:
        conditions = [
            waiting.condition_for(study, spec, count=arguments.count, quiet=quiet) for spec in arguments.until
        ]
        if arguments.experiment:
            experiment = study.find(arguments.experiment)
            by_hand = experiment.parent and experiment.run is None
            manual = workspace_of(study, experiment) if by_hand else None
            latest = manual and manual.latest().id == experiment.id
            conditions.append(
                waiting.verdict_in(manual) if manual and latest else waiting.verdict_on(study, experiment)
            )
        elif not conditions and (manual := workspace_around(study, Path.cwd())):
            conditions.append(waiting.verdict_in(manual))
        elif not conditions:
            conditions.append(waiting.condition_for(study, "experiments", count=arguments.count, quiet=quiet))
        result = waiting.wait(conditions, timeout)
        messages = [verdict_message(study, study.get(one["id"])) for one in result.get("experiments", ())]
    emit(arguments, result, [*messages, *filter(None, [_WAITED.get(result["reason"])])])
    return TIMED_OUT if result["reason"] == "timeout" else 0


def _is_attended(study: Study, experiment: Experiment) -> bool:
    if experiment.run is None:
        return workspace_of(study, experiment).is_busy()
    return study.live_run() is not None


def _show(arguments: Namespace, study: Study, name: str) -> None:
    view = directives.view(study, directives.find(study, name))
    emit(arguments, view, [_line(view)])


def _line(view: dict[str, Any]) -> str:
    readers = f" ({listing(view['delivered_to'], 3)})" if view["delivered_to"] else ""
    ended = "" if view["standing"] else ", no longer standing"
    about = f" on {view['experiment']}" if view["experiment"] else ""
    line = f"{view['id']}{about}  {view['state']}{readers}{ended}: {one_line(view['text'], 100)}"
    return f"{line}\n  {view['hint']}" if view["hint"] else line


def note(arguments: Namespace) -> None:
    if "PEVO_EXPERIMENT" in os.environ and "experiment" not in arguments and is_relayed():
        line = tell_run("note", TryRequest(note=arguments.text))
        data = {"text": arguments.text, "experiment": os.environ["PEVO_EXPERIMENT"]}
    else:
        about = getattr(arguments, "experiment", None), getattr(arguments, "task", None)
        with open_study(arguments) as study:
            added = directives.add_note(study, arguments.text, *about)
        data, line = {"text": added.text, "experiment": added.experiment}, "Noted. Later briefs will hold it."
    emit(arguments, data, [line])


def add_gate(arguments: Namespace) -> None:
    gate = validated(Gate, {key: getattr(arguments, key) for key in Gate.model_fields}, "the options")
    if mask(gate.command) != gate.command:
        raise PevoError("The gate's command holds a secret, which would be stored.", "refer to it as $NAME.")
    with open_study(arguments) as study:
        node = study.find(arguments.experiment)
        if not node.status.is_win or node.epoch != study.epoch().number:
            raise PevoError(
                f"{node.id} will have no more children to gate.", "pevo frontier lists those that may."
            )
        taken = [*load_config(study.repo.root, study.name).gates, *study.all(NodeGate)]
        if gate.name in (vars(one)["name"] for one in taken):
            raise PevoError(f"There is a gate named {gate.name} already.", "give another --name.")
        study.add(NodeGate(node.id, gate.name, gate.command, gate.phase))
    data = {"experiment": node.id, **gate.model_dump()}
    emit(arguments, data, [f"Gate {gate.name} binds all below {node.id}."])


def list_gates(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        gates = gates_below(study, load_config(study.repo.root, study.name), study.find(arguments.experiment))
    lines = [f"{gate.name} ({gate.phase} the benchmark): {gate.command}" for gate in gates]
    emit(arguments, [gate.model_dump() for gate in gates], lines or ["There is no gate."])
