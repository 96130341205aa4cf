"""Opening and closing a run, so that however the last one ended, the next carries on."""

import contextlib
import random
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prefect_evo.core.config.load import load_config
from prefect_evo.core.control import directives
from prefect_evo.core.errors import Failure, Interrupted, WorkspaceLost
from prefect_evo.core.process.lineage import kill_marked
from prefect_evo.core.process.supervisor import supervised
from prefect_evo.core.progress import progress
from prefect_evo.core.project import find_repo
from prefect_evo.core.search import retrying
from prefect_evo.core.search.plan import make_plan
from prefect_evo.core.search.proposal import commit_edit, edit_label
from prefect_evo.core.search.run import LiveRun
from prefect_evo.core.search.stopping import Stop
from prefect_evo.core.store.records import Experiment, Run, Status, now
from prefect_evo.core.store.study import Study, interruption
from prefect_evo.core.text import count, one_line
from prefect_evo.core.workspace.slots import edited_slots
from prefect_evo.hooks.secrets import MASK

INTERRUPTED = Stop("interrupted", "it was interrupted")


@contextlib.contextmanager
def open_run(
    folder: Path,
    name: str | None,
    options: Mapping[str, Any],
    *,
    rebase: bool = False,
    tip: str | None = None,
    allow_dirty: bool = False,
    check: bool = True,
    flow_run: str | None = None,
) -> Iterator[LiveRun]:
    """`options` override `[search]` where they are not None. `tip` is the commit of a followed branch."""
    repo = find_repo(folder)
    name = load_config(repo.root, name, options).name
    given = {key: value for key, value in options.items() if value is not None}
    with contextlib.closing(Study(repo, name)) as study, study.locked(), supervised() as supervisor:
        last = study.last_run()
        if last and last.stop in (None, INTERRUPTED.rule):
            kill_marked(last.mark)
            if "experiments" not in given:
                given = _remainder(study, last) | given
                progress.info(
                    f"Resuming the last run with its options: {count(given['experiments'], 'experiment')} "
                    "to go. Pass --experiments to start afresh."
                )
        config = load_config(repo.root, name, given)
        config = config.model_copy(update={"check": config.check and check})
        plan = make_plan(repo, config, study.latest_epoch(), rebase=rebase, tip=tip, allow_dirty=allow_dirty)
        for warning in plan.warnings:
            progress.warning(warning)
        seed = random.randrange(2**31) if config.search.seed is None else config.search.seed
        number = last.number + 1 if last else 1
        run = LiveRun(study, plan, number, seed)
        settings = {"given": given, "search": {**config.search.model_dump(), "seed": seed}}
        study.db.add(Run(number, supervisor.mark, settings, flow_run))
        try:
            _settle(run)
            yield run
        except BaseException as error:
            _end(run, _stop_for(error))
            raise


def finish(run: LiveRun) -> None:
    """Record the stop rule that ended a run."""
    stop = run.rules.reached()
    assert stop
    _settle(run)
    _end(run, stop)
    directives.close_used(run.study)
    if not run.rules.started and run.config.search.experiments and stop.rule not in ("target", "asked"):
        progress.warning(f"No new experiment ran, because {stop.reason} first.")


def _stop_for(error: BaseException) -> Stop:
    if isinstance(error, Interrupted) or not isinstance(error, Exception):
        return INTERRUPTED
    # Only the first line: the rest may be the output of the held-out check.
    return Stop("error", one_line(str(error).partition("\n")[0] or type(error).__name__))


def _end(run: LiveRun, stop: Stop) -> None:
    run.study.db.update(Run, {"number": run.number}, stop=stop.rule, stop_reason=stop.reason, ended_at=now())


def unmeasured(run: LiveRun) -> list[Experiment]:
    """The finished edits that earlier runs did not get to judge."""
    waiting = []
    for experiment in run.study.db.select(Experiment, "status = 'running' AND run IS NOT NULL", "number"):
        if experiment.epoch != run.study.epoch().number:
            run.study.update(
                experiment, status=Status.INTERRUPTED, reason="a new epoch began before its turn"
            )
        elif experiment.tree:
            waiting.append(experiment)
        else:  # Its repair was cut short, so it goes back to the first attempt.
            tree = run.study.repo.tree_of(experiment.commit)
            waiting.append(run.study.update(experiment, attempt=1, tree=tree))
    if waiting:
        progress.info(f"Measuring {count(len(waiting), 'finished edit')} left by the last run.")
    return waiting


def _settle(run: LiveRun) -> None:
    """Commit the edits that a dead run had finished, and close the experiments that have none."""
    slots = edited_slots(run.plan.site)
    for experiment in run.study.db.select(
        Experiment, "status = 'running' AND run IS NOT NULL AND tree IS NULL"
    ):
        if workspace := slots.get(edit_label(experiment)):
            with contextlib.suppress(WorkspaceLost):
                try:
                    experiment = commit_edit(run.study, experiment, workspace)
                except Failure as failure:
                    experiment = run.fail(experiment, failure)
        if not experiment.commit:
            run.study.update(experiment, status=Status.INTERRUPTED, reason=interruption(experiment))


def _remainder(study: Study, run: Run) -> dict[str, Any]:
    """The options of a run that was cut short, less what it used."""
    options = {key: value for key, value in run.settings["given"].items() if MASK not in str(value)}
    search = run.settings["search"]
    options["seed"] = search["seed"]  # So that it asks a sandbox for the runs that are under way there.
    where = 'run = :run AND parent IS NOT NULL AND ("commit" IS NOT NULL OR finished_at IS NOT NULL)'
    where += f" AND agent != '{retrying.AGENT}'"
    options["experiments"] = search["experiments"] - len(study.db.select(Experiment, where, run=run.number))
    for budget, spent in zip(
        ("max_tokens", "max_dollars"), study.spent("run = :run", run=run.number), strict=True
    ):
        if search[budget] and (left := search[budget] - (spent or 0)) > 0:
            options[budget] = left
        elif search[budget]:
            options["experiments"] = 0
    return options
