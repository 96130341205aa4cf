"""`pevo push` and `pevo pull`."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from prefect_evo.cli.common import emit, open_study
from prefect_evo.errors import PevoError
from prefect_evo.process.supervisor import supervised
from prefect_evo.repo.project import find_repo
from prefect_evo.sharing import sync
from prefect_evo.study.store import Study
from prefect_evo.text import count, listing
from prefect_evo.workspace.files import remove


def push(arguments: Namespace) -> None:
    to = _destination(arguments)
    with open_study(arguments) as study, supervised():
        snapshot = sync.push(study, to, holdout=arguments.holdout)
        size = count(len(study.experiments()), "experiment")
    line = f"Study {study.name} is in {to.name}, with {size}."
    emit(arguments, {"study": study.name, "to": to.name, "snapshot": snapshot}, [line])


def pull(arguments: Namespace) -> None:
    repo, source = find_repo(Path.cwd()), _destination(arguments)
    if source.is_file and not (arguments.optional or Path(source.name).is_file()):
        raise PevoError(f"There is no file {source.name}.", "name one that pevo push --file has written.")
    with Study(repo, sync.name_to_pull(repo, arguments.study)) as study, supervised():
        with _leaving_no_empty_study(study):
            pulled = sync.pull(study, source, replace=arguments.replace)
        if not (pulled.found or arguments.optional):
            others = listing(sync.studies_in(study, source), 20)
            fix = f"pass --study with one of {others}." if others else "run pevo push where it is."
            raise PevoError(f"{source.name} has no study named {study.name!r}.", fix)
        size = count(len(study.experiments()) if pulled.found else 0, "experiment")
    if not pulled.found:
        lines = [f"{source.name} has no study named {study.name!r} yet."]
    else:
        lines = [f"Study {study.name} {'now has' if pulled.changed else 'is up to date, with'} {size}."]
    if pulled.kept_as:
        lines.append(f"What was here is kept as the study {pulled.kept_as}.")
    emit(arguments, {"study": study.name, **asdict(pulled)}, lines)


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
