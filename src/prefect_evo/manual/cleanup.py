"""Freeing disk space, and starting a study afresh. No edit and no result goes unless it is erased."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.errors import PevoError
from prefect_evo.hooks import inbox
from prefect_evo.hooks.conversations import Conversation, conversations
from prefect_evo.manual.workspaces import manual_workspaces
from prefect_evo.outcome import Status
from prefect_evo.process.locks import try_lock
from prefect_evo.repo.project import place_of, workspaces_dir
from prefect_evo.steering import directives
from prefect_evo.study.store import Study
from prefect_evo.workspace.files import remove


def collect_garbage(study: Study, *, dry_run: bool = False) -> list[Path]:
    """Remove the workspaces that nobody needs, and conversations that have been silent for a day."""
    removed = []
    for folder in itertools.chain(_free_slots(study), _finished_by_hand(study, dry_run), _forgotten(study)):
        if folder.exists():
            removed.append(folder)
            if not dry_run:
                remove(folder)
    return removed


def reset(study: Study, *, erase: bool) -> str | None:
    """Leave the study empty. What it held is kept as another study, whose name is returned."""
    with study.locked():
        for workspace in manual_workspaces(study):
            if not erase and (workspace.is_busy() or workspace.has_edits()):
                raise PevoError(
                    f"The workspace of {workspace.latest().id} holds edits without a verdict.",
                    f"finish them with pevo run {workspace.latest().id}, or give them up with pevo discard.",
                )
        for workspace in manual_workspaces(study):
            workspace.remove()
        for directive in directives.standing(study):
            directives.withdraw(study, directive)
        archive = None if erase else _free_name(study)
        form = "--format=%(refname) %(objectname)"
        listed = study.repo.text("for-each-ref", form, f"refs/pevo/{study.name}/")
        refs = [line.split() for line in listed.splitlines()]
        if archive:  # Each commit has a ref at every moment.
            _update_refs(study, [f"update refs/pevo/{archive}/{ref.split('/')[-1]} {at}" for ref, at in refs])
            (study.folder.parent / archive).mkdir()
        study.move_study(archive)
        for entry in study.folder.iterdir():
            if archive and entry.name.startswith(("exp-", "baseline", "probes")):
                entry.rename(study.folder.parent / archive / entry.name)
            elif entry.name != "lock":
                remove(entry)
        _update_refs(study, [f"delete {ref}" for ref, _ in refs])
        remove(workspaces_dir(study.repo, study.name))
    return archive


def _free_slots(study: Study) -> Iterator[Path]:
    # A dead run's finished edit may lie in an edit slot, for the next run to commit.
    unsaved = any(experiment.phase.awaits_edit for experiment in study.unfinished())
    purposes = ("measure-", "read-") if unsaved else ("measure-", "read-", "edit-")
    for folder in sorted(workspaces_dir(study.repo, study.name).glob("*")):
        if folder.name.startswith(purposes):
            with try_lock(study.folder / "slots" / folder.name) as free:
                if free:
                    yield folder


def _finished_by_hand(study: Study, dry_run: bool) -> Iterator[Path]:
    for workspace in manual_workspaces(study):
        with try_lock(workspace.lock) as free:
            if free and workspace.latest().status is not Status.RUNNING and not workspace.has_edits():
                yield workspace.folder
                if not dry_run:
                    workspace.remove()


def _forgotten(study: Study) -> Iterator[Path]:
    place = place_of(study.repo)
    for view in conversations(place):
        if view["silent_seconds"] > inbox.LIFETIME:
            yield Path(Conversation(place, view["id"]).folder)


def _free_name(study: Study) -> str:
    names = (f"{study.name[:50]}-old-{number}" for number in itertools.count(1))
    return next(name for name in names if not (study.folder.parent / name).exists())


def _update_refs(study: Study, commands: list[str]) -> None:
    study.repo.git("update-ref", "--stdin", stdin="".join(f"{line}\n" for line in commands).encode())
