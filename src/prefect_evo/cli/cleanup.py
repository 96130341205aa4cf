"""Commands that prune the tree, free the disk or start afresh."""

import contextlib
from argparse import Namespace
from pathlib import Path

from prefect_evo.backends.sandbox.records import SandboxRecords
from prefect_evo.backends.start import sweep_sandboxes
from prefect_evo.cli.common import agrees, emit, open_study
from prefect_evo.cli.flows import prefect_for
from prefect_evo.cli.live import showing_progress
from prefect_evo.config.load import load_config
from prefect_evo.errors import PevoError
from prefect_evo.manual import cleanup
from prefect_evo.manual.workspaces import manual_workspaces
from prefect_evo.registry import parse_spec
from prefect_evo.repo.project import find_repo
from prefect_evo.search.consent import own_last_run
from prefect_evo.steering import pruning
from prefect_evo.study import recovery
from prefect_evo.study.store import Study
from prefect_evo.text import count, listing, one_line

_NO_SANDBOXES = ("worktree", "pool", "ray", "dask")


def prune(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        why = one_line(arguments.reason, 500)
        taken = pruning.prune(study, arguments.experiment, why, exhausted=arguments.exhausted)
        best = study.best().id
    what = "gets no more children" if arguments.exhausted else "pruned"
    emit(arguments, {"pruned": taken, "best": best}, [f"{listing(taken)}: {what}. The best is {best}."])


def restore(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        restored, best = pruning.restore(study, arguments.experiment), study.best().id
    line = f"{listing(restored)}: restored. The best is {best}."
    emit(arguments, {"restored": restored, "best": best}, [line])


def collect_garbage(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        folders, spared = cleanup.collect_garbage(study, dry_run=arguments.dry_run)
        sandboxes, errors = _sweep(study, arguments.backend, dry_run=arguments.dry_run)
    removed, kept = [*map(str, folders)], {str(path): files for path, files in spared.items()}
    verb = "Would remove" if arguments.dry_run else "Removed"
    also = f" and {len(sandboxes)} of our sandboxes" if sandboxes else ""
    lines = [*removed, *sandboxes, f"{verb} {count(len(removed), 'folder')}{also}."]
    for path, files in kept.items():
        lines.append(f"{path} stays, since no commit holds {listing(files)}. Delete it if you need none.")
    emit(arguments, {"removed": removed, "sandboxes": sandboxes, "kept": kept}, lines)
    if errors:
        raise PevoError(f"Some sandboxes may still exist. {errors[0].cause}", errors[0].fix)


def _sweep(study: Study, given: str | None, *, dry_run: bool) -> tuple[list[str], list[PevoError]]:
    """Destroy leftover sandboxes in every backend that the study names, last used, or has a record of."""
    known = [given, *(record.backend for record in SandboxRecords(study.repo).all())]
    with contextlib.suppress(PevoError):  # Its pevo.toml may be on another branch.
        known.append(load_config(study.repo.root, study.name).search.backend)
    if run := own_last_run(study):
        known.append(run.settings["search"].get("backend"))
    backends = [backend for backend in known if backend and parse_spec(backend)[0] not in _NO_SANDBOXES]
    if not backends:
        return [], []
    with prefect_for(*backends):
        return sweep_sandboxes(study.repo, backends, dry_run=dry_run)


def reset(arguments: Namespace) -> None:
    with open_study(arguments) as study:
        effect = "deletes for good" if arguments.erase else "sets aside"
        warning = f"This {effect} the {count(study.last_number(), 'experiment')} of study {study.name!r}."
        if arguments.erase:
            for workspace in manual_workspaces(study):
                if workspace.has_edits() or workspace.only_here():
                    warning += f" It also deletes work that exists only in {workspace.path}."
        if not (arguments.yes or agrees(f"{warning} Go ahead?")):
            raise PevoError(f"{warning} Nothing was changed.", "to go ahead, pass --yes.")
        with showing_progress():
            archive = cleanup.reset(study, erase=arguments.erase)
    kept = [f"What it held is kept: pevo tree --study {archive}"] if archive else []
    emit(arguments, {"study": study.name, "archive": archive}, [f"Study {study.name!r} is empty.", *kept])


def recover(arguments: Namespace) -> None:
    done = recovery.recover(find_repo(Path.cwd()))
    state = "There was no sound backup, so the store starts empty."
    if done.from_backup:
        state = "The store is as it was at its last backup."
    lines = [state, f"The damaged file is in {done.kept_in}."]
    if done.refs:
        lines += ["These commits are no longer in the store. git merge takes any of them:", *done.refs]
    emit(arguments, done._asdict(), lines)
