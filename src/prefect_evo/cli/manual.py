"""Commands for manual experiments. With a local backend, none of them loads Prefect."""

import contextlib
import shlex
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.live import showing_progress
from prefect_evo.coding_agents.base import verifier_spec
from prefect_evo.config.load import load_config
from prefect_evo.errors import PevoError
from prefect_evo.hooks import buffer, repos
from prefect_evo.hooks.dispatch import start_sender
from prefect_evo.manual.experiments import (
    check_gates,
    discard_edits,
    ensure_baseline,
    judge_workspace,
    manual_context,
    open_experiment,
)
from prefect_evo.manual.workspaces import ManualWorkspace, workspace_around, workspace_of
from prefect_evo.outcome import Status
from prefect_evo.process.supervisor import supervised
from prefect_evo.progress import progress
from prefect_evo.report.events import experiment_event
from prefect_evo.report.evidence import full_view
from prefect_evo.report.findings import verdict_message
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study
from prefect_evo.text import listing

NOT_KEPT = 3


def new(arguments: Namespace) -> None:
    with _working(arguments) as study:
        context = manual_context(study, allow_dirty=arguments.allow_dirty)
        if context.epoch.new_epoch:
            with prefect_for(context.config.search.backend):
                context = ensure_baseline(context)
        for warning in context.epoch.warnings:
            progress.warning(warning)
        manual = open_experiment(context, arguments.hypothesis, arguments.parent, arguments.source)
        experiment = manual.latest()
        with contextlib.suppress(OSError):  # A host's sandbox may not reach the state directory.
            repos.register(str(study.repo.root))
    brief = manual.folder / "brief.md"
    data = {"id": experiment.id, "parent": experiment.parent}
    lines = [
        f"{experiment.id}, from {experiment.parent}. Its brief is {brief}",
        f"Edit in its workspace: cd {shlex.quote(str(manual.path))}",
        "Then, for the verdict: pevo run",
    ]
    emit(arguments, data | {"workspace": str(manual.path), "brief": str(brief)}, lines)


def run(arguments: Namespace) -> int:
    with _working(arguments) as study:
        manual = _workspace(study, arguments.experiment)
        config = load_config(study.repo.root, study.name)
        with prefect_for(config.search.backend, verifier_spec(config)):
            experiment = judge_workspace(manual, arguments.hypothesis)
        if experiment:
            _announce(study, experiment)
        elif (experiment := manual.latest()).status is Status.RUNNING:
            if manual.path.is_dir() and (left_out := manual.as_stored().snapshot().left_out):
                raise PevoError(
                    f"{experiment.id} has no edit: a commit leaves out {listing(left_out)}.",
                    "to keep a new file that is binary, large or build output, name it in `edit`.",
                )
            raise PevoError(f"{experiment.id} has no edit yet.", f"change files in {manual.path} first.")
        emit(arguments, asdict(full_view(study, experiment)), [verdict_message(study, experiment)])
    return 0 if experiment.status is Status.KEPT else NOT_KEPT


def discard(arguments: Namespace) -> None:
    with _working(arguments) as study:
        manual = _workspace(study, arguments.experiment)
        experiment = discard_edits(manual, arguments.reason)
        _announce(study, experiment)
        view = asdict(full_view(study, experiment))
        lines = [f"{experiment.id} is discarded. Any edit is stored."]
        if files := manual.only_here():
            lines.append(f"No commit holds {listing(files)}, so its workspace stays in {manual.path}.")
    emit(arguments, view, lines)


def check_gate(arguments: Namespace) -> int:
    with _working(arguments) as study:
        context = manual_context(study)
        manual = None if arguments.experiment else workspace_around(study, Path.cwd())
        subject = manual.latest() if manual else study.find(arguments.experiment or "best")
        with prefect_for(context.config.search.backend):
            evaluation = check_gates(context, subject, manual.open(context.spec) if manual else None)
    results, verdict = evaluation.gates, evaluation.verdict
    problem = None if verdict.passed else f"{verdict.reason}\n{verdict.detail}".strip()
    lines = [f"{gate.name}: {gate.problem or 'passed'}" for gate in results] or ["No gate ran."]
    gates = [asdict(gate) for gate in results]
    data = {"experiment": subject.id, "passed": not problem, "gates": gates, "report": problem}
    emit(arguments, data, [*lines, problem] if problem else lines)
    return NOT_KEPT if problem else 0


@contextlib.contextmanager
def _working(arguments: Namespace) -> Iterator[Study]:
    with open_study(arguments) as study, supervised(), showing_progress():
        yield study


def _workspace(study: Study, name: str | None) -> ManualWorkspace:
    if name:
        return workspace_of(study, study.find(name))
    if manual := workspace_around(study, Path.cwd()):
        return manual
    open_ones = study.unfinished(manual=True)
    raise PevoError(
        "This is not inside an experiment's workspace, and none was named.",
        f"name one of {listing(one.id for one in open_ones)}." if open_ones else "start one with pevo new.",
    )


def _announce(study: Study, experiment: Experiment) -> None:
    with contextlib.suppress(OSError):  # The verdict is stored, whether or not Prefect hears of it.
        if str(study.repo.root) in repos.registered():
            buffer.append(*experiment_event(study, experiment))
            start_sender()
