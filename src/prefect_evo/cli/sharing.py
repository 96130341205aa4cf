"""`pevo push` and `pevo pull`."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import agrees, emit, open_study, remark
from prefect_evo.cli.live import showing_progress
from prefect_evo.errors import PevoError
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import find_repo
from prefect_evo.search import consent
from prefect_evo.sharing import sync
from prefect_evo.study.store import Study
from prefect_evo.text import count, listing
from prefect_evo.workspace.files import remove


def push(arguments: Namespace) -> None:
    to = _destination(arguments)
    with open_study(arguments) as study, supervised():
        pushed = sync.push(study, to, holdout=arguments.holdout, replace=arguments.replace)
        size = count(len(study.experiments()), "experiment")
    lines = [f"Study {study.name} is in {to.name}, with {size}."]
    if pushed.kept_as:
        lines.append(f"What was there is kept: pevo pull --study {pushed.kept_as}")
    emit(arguments, {"study": study.name, "to": to.name, **asdict(pushed)}, lines)


def pull(arguments: Namespace) -> None:
    repo, source = find_repo(Path.cwd()), _destination(arguments)
    if source.is_file and not (arguments.optional or Path(source.name).is_file()):
        raise PevoError(f"There is no file {source.name}.", "name one that pevo push --file has written.")
    with Study(repo, sync.name_to_pull(repo, arguments.study)) as study, supervised():
        shown = consent.waiting(study)
        with _leaving_no_empty_study(study), showing_progress():
            pulled = sync.pull(study, source, replace=arguments.replace)
        if not (pulled.found or arguments.optional):
            others = listing(sync.studies_in(study, source), 20)
            fix = f"pass --study with one of {others}." if others else "run pevo push where it is."
            raise PevoError(f"{source.name} has no study named {study.name!r}.", fix)
        size = count(len(study.experiments()) if pulled.found else 0, "experiment")
        left = _settle_commands(study, shown, trust=arguments.trust)
    if not pulled.found:
        lines = [f"{source.name} has no study named {study.name!r} yet."]
    else:
        lines = [f"Study {study.name} {'now has' if pulled.changed else 'is up to date, with'} {size}."]
    if pulled.kept_as:
        lines.append(f"What was here is kept as the study {pulled.kept_as}.")
    if left:
        lines.append(f"Nothing can be measured until its commands may run: {consent.HOW_TO_AGREE}")
    emit(arguments, {"study": study.name, **asdict(pulled), "not_agreed": [*map(asdict, left)]}, lines)


def asks_to_agree(arguments: Namespace) -> bool:
    """Ask at a terminal for what a command was refused. True if it can go on."""
    if not sys.stdin.isatty():
        return False
    with open_study(arguments) as study:
        return bool(consent.waiting(study)) and not _settle_commands(study, [], trust=False)


def _settle_commands(study: Study, shown: list[consent.Command], *, trust: bool) -> list[consent.Command]:
    """Show the commands that wait, and return those that still do.

    If an earlier pull has `shown` some, `trust` answers those, and not what has come in since.
    """
    if not (commands := consent.waiting(study)):
        return []
    remark(consent.describe(study, commands))
    if trust:
        consent.agree(study, shown or commands)
    elif agrees("May they run on this machine?"):
        consent.agree(study, commands)
    return consent.waiting(study)


@contextlib.contextmanager
def _leaving_no_empty_study(study: Study) -> Iterator[None]:
    is_new = not study.folder.exists()
    try:
        yield
    finally:
        if is_new and not study.latest_epoch():
            remove(study.folder)


def _destination(arguments: Namespace) -> sync.Destination:
    if arguments.file:
        return sync.Destination(str(Path(arguments.file).resolve()), is_file=True)
    return sync.Destination(arguments.remote)
