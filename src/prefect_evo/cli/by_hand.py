"""Experiments by hand. With a local backend, none of these commands loads Prefect."""

import contextlib
import shlex
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import open_machines
from prefect_evo.cli.live import showing_progress
from prefect_evo.core.errors import PevoError
from prefect_evo.core.hand import judging
from prefect_evo.core.hand.gating import check_gates
from prefect_evo.core.hand.opening import open_experiment, run_by_hand
from prefect_evo.core.hand.workspaces import HandWorkspace, workspace_around, workspace_of
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.report.events import experiment_event
from prefect_evo.core.report.summary import full_view
from prefect_evo.core.report.wording import verdict_letter
from prefect_evo.core.store.records import Experiment, Status
from prefect_evo.core.store.study import Study
from prefect_evo.core.text import listing
from prefect_evo.hooks import buffer, repos
from prefect_evo.hooks.dispatch import summon_courier

NOT_KEPT = 3


def new(arguments: Namespace) -> None:
    with _working(arguments) as study:
        hand = open_experiment(
            study,
            arguments.hypothesis,
            arguments.parent,
            arguments.source,
            allow_dirty=arguments.allow_dirty,
            opener=open_machines,
        )
        experiment = hand.latest()
        with contextlib.suppress(OSError):  # A host's sandbox may not reach the state directory.
            repos.register(str(study.repo.root))
    brief = hand.folder / "brief.md"
    data = {
        "id": experiment.id,
        "parent": experiment.parent,
        "workspace": str(hand.path),
        "brief": str(brief),
    }
    lines = [
        f"{experiment.id}, from {experiment.parent}. Its brief is {brief}",
        f"Edit in its workspace: cd {shlex.quote(str(hand.path))}",
        "Then, for the verdict: pevo run",
    ]
    emit(arguments, data, lines)


def run(arguments: Namespace) -> int:
    with _working(arguments) as study:
        hand = _workspace(study, arguments.experiment)
        experiment = judging.judge_workspace(
            hand, partial(judging.assess_here, open_machines), arguments.hypothesis
        )
        if experiment:
            _announce(study, experiment)
        elif (experiment := hand.latest()).status is Status.RUNNING:
            raise PevoError(f"{experiment.id} has no edit yet.", f"change files in {hand.path} first.")
        view = full_view(study, experiment)
    lines = [verdict_letter(view), *(f"Caveat: {one}." for one in experiment.caveats)]
    emit(arguments, view, lines)
    return 0 if experiment.status is Status.KEPT else NOT_KEPT


def discard(arguments: Namespace) -> None:
    with _working(arguments) as study:
        experiment = judging.discard(_workspace(study, arguments.experiment), arguments.reason)
        _announce(study, experiment)
        emit(arguments, full_view(study, experiment), [f"{experiment.id} is discarded. Any edit is stored."])


def check_gate(arguments: Namespace) -> int:
    with _working(arguments) as study:
        by_hand = run_by_hand(study)
        hand = None if arguments.experiment else workspace_around(study, Path.cwd())
        subject = hand.latest() if hand else study.find(arguments.experiment or "best")
        with open_machines(study.repo, by_hand.config) as by_hand.machines:
            results, problem = check_gates(by_hand, subject, hand.open(by_hand.plan.site) if hand else None)
    lines = [f"{gate.name}: {gate.problem or 'passed'}" for gate in results] or ["No gate ran."]
    data = {
        "experiment": subject.id,
        "passed": not problem,
        "gates": [*map(asdict, results)],
        "report": problem,
    }
    emit(arguments, data, [*lines, problem] if problem else lines)
    return NOT_KEPT if problem else 0


@contextlib.contextmanager
def _working(arguments: Namespace) -> Iterator[Study]:
    with open_study(arguments) as study, supervised(), showing_progress():
        yield study


def _workspace(study: Study, name: str | None) -> HandWorkspace:
    if name:
        return workspace_of(study, study.find(name))
    if hand := workspace_around(study, Path.cwd()):
        return hand
    open_ones = study.db.select(Experiment, "status = 'running' AND run IS NULL")
    raise PevoError(
        "This is not inside an experiment's workspace, and none was named.",
        f"name one of {listing(one.id for one in open_ones)}." if open_ones else "start one with pevo new.",
    )


def _announce(study: Study, experiment: Experiment) -> None:
    with contextlib.suppress(OSError):  # The verdict is stored, whether or not Prefect hears of it.
        if str(study.repo.root) in repos.registered():
            buffer.append(*experiment_event(study, experiment))
            summon_courier()
