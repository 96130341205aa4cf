"""Freeing disk space, and starting a study afresh. No file and no result goes unless it is erased."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.hooks import inbox
from prefect_evo.hooks.conversations import Conversation, conversations
from prefect_evo.manual.workspaces import manual_workspaces
from prefect_evo.outcome import Status
from prefect_evo.process.locks import try_lock
from prefect_evo.progress import progress
from prefect_evo.repo.project import history_dir, place_of, workspaces_dir
from prefect_evo.steering import directives
from prefect_evo.study.store import SHARED_REFS, Study, study_names
from prefect_evo.text import listing
from prefect_evo.workspace.files import remove


def collect_garbage(study: Study, *, dry_run: bool = False) -> tuple[list[Path], dict[Path, list[str]]]:
    """Remove the workspaces that nobody needs, and conversations that have been silent for a day.

    Returns those, and the finished workspaces that stay, each with the files that exist only there.
    """
    removed, kept = [], {}
    for workspace in manual_workspaces(study):
        with try_lock(workspace.lock) as free:
            if not free or workspace.latest().status is Status.RUNNING or workspace.has_edits():
                continue
            if files := workspace.only_here():
                kept[workspace.path] = files
                continue
            if workspace.folder.exists():
                removed.append(workspace.folder)
            if not dry_run:
                workspace.remove()
    for folder in itertools.chain(_free_slots(study), _forgotten(study)):
        removed.append(folder)
        if not dry_run:
            remove(folder)
    return removed, kept


def reset(study: Study, *, erase: bool) -> str | None:
    """Leave the study empty. What it held is kept as another study, whose name is returned."""
    with study.locked():
        archive = None if erase else _free_name(study)
        if archive:
            _set_workspaces_aside(study, archive)
        else:
            for workspace in manual_workspaces(study):
                workspace.remove()
        remove(workspaces_dir(study.repo, study.name))
        for directive in directives.standing(study):
            directives.withdraw(study, directive)
        form = "--format=%(refname) %(objectname)"
        listed = study.repo.text("for-each-ref", form, f"refs/pevo/{study.name}/")
        refs = [line.split() for line in listed.splitlines()]
        if archive:  # Each commit has a ref at every moment.
            _update_refs(study, [f"update refs/pevo/{archive}/{ref.split('/')[-1]} {at}" for ref, at in refs])
            if snapshot := study.repo.resolve(study.shared_ref):
                _update_refs(study, [f"update {SHARED_REFS}/{archive} {snapshot}"])
            (study.folder.parent / archive).mkdir()
        _update_refs(study, [f"delete {study.shared_ref}"])  # What starts afresh continues no shared study.
        study.move_study(archive)
        for entry in [entry for entry in study.folder.iterdir() if entry.name not in ("lock", "slots")]:
            if archive:
                entry.rename(study.folder.parent / archive / entry.name)
            else:
                remove(entry)
        _update_refs(study, [f"delete {ref}" for ref, _ in refs])
    return archive


def _set_workspaces_aside(study: Study, archive: str) -> None:
    """Give the archive each workspace that holds more than its commit."""
    for workspace in manual_workspaces(study):
        if workspace.is_busy() or workspace.has_edits():
            raise PevoError(
                f"The workspace of {workspace.latest().id} holds edits without a verdict.",
                f"finish them with pevo run {workspace.latest().id}, or give them up with pevo discard.",
            )
    for workspace in manual_workspaces(study):
        if files := workspace.only_here():
            path = workspace.move_to(archive)
            progress.warning(f"No commit holds {listing(files)}, so their workspace is kept in {path}.")
        else:
            workspace.remove()
    for folder in _free_slots(study):
        remove(folder)
    remove(history_dir(study.repo, study.name))
    for folder in list(workspaces_dir(study.repo, study.name).glob("*")):
        workspaces_dir(study.repo, archive).mkdir(exist_ok=True)
        folder.rename(workspaces_dir(study.repo, archive) / folder.name)


def _free_slots(study: Study) -> Iterator[Path]:
    # A dead run's finished edit may lie in an edit slot, for the next run to commit.
    unsaved = any(experiment.phase.awaits_edit for experiment in study.unfinished())
    purposes = ("measure-", "read-", "ship-") if unsaved else ("measure-", "read-", "ship-", "edit-")
    for folder in sorted(workspaces_dir(study.repo, study.name).glob("*")):
        if folder.name.startswith(purposes):
            with try_lock(study.folder / "slots" / folder.name) as free:
                if free:
                    yield folder


def _forgotten(study: Study) -> Iterator[Path]:
    place = place_of(study.repo)
    for view in conversations(place):
        if view["silent_seconds"] > inbox.LIFETIME:
            yield Path(Conversation(place, view["id"]).folder)


def _free_name(study: Study) -> str:
    names = (f"{study.name[:50]}-old-{number}" for number in itertools.count(1))
    taken = study_names(study.repo)[0]
    return next(name for name in names if name not in taken and not workspaces_dir(study.repo, name).exists())


def _update_refs(study: Study, commands: list[str]) -> None:
    study.repo.git("update-ref", "--stdin", stdin="".join(f"{line}\n" for line in commands).encode())
