"""Recovery from a damaged store: going back to its backup, and keeping all that the backup does not know."""

import contextlib
import shutil
import time
from typing import NamedTuple

from prefect_evo.errors import PevoError
from prefect_evo.process.locks import try_lock
from prefect_evo.repo.git import Repo
from prefect_evo.repo.project import data_dir
from prefect_evo.study.database import BACKUP_NAME, FILE_NAME, is_sound
from prefect_evo.study.records import Experiment
from prefect_evo.study.store import Study


class Recovery(NamedTuple):
    from_backup: bool
    kept_in: str
    """The folder with the damaged file, and the logs of experiments that the store no longer has."""
    refs: list[str]
    """Where the commits of those experiments now are."""


def recover(repo: Repo) -> Recovery:
    folder = data_dir(repo)
    studies = sorted(folder.glob("studies/*"))
    if is_sound(folder / FILE_NAME) or not studies:
        fix = "to start afresh, use pevo reset."
        raise PevoError("The store is not damaged, so nothing was changed.", fix)
    with contextlib.ExitStack() as locks:
        if not all(locks.enter_context(try_lock(study / "lock")) for study in studies):
            raise PevoError("A run is under way.", "end it first, with Ctrl-C.")
        aside = folder / time.strftime("damaged-%Y%m%d-%H%M%S")
        aside.mkdir(exist_ok=True)
        for file in folder.glob(f"{FILE_NAME}*"):
            file.rename(aside / file.name)
        if from_backup := is_sound(folder / BACKUP_NAME):
            shutil.copyfile(folder / BACKUP_NAME, folder / FILE_NAME)
        known = {study.name: _known(repo, study.name) if from_backup else set() for study in studies}
        refs = [ref for name, ids in known.items() for ref in set_aside_refs(repo, name, ids)]
        for study in studies:
            for logs in (one for one in study.glob("exp-*") if one.name not in known[study.name]):
                (aside / study.name).mkdir(exist_ok=True)
                logs.rename(aside / study.name / logs.name)
    return Recovery(from_backup, str(aside), refs)


def set_aside_refs(repo: Repo, study: str, known: set[str]) -> list[str]:
    """Move the refs of experiments that the store does not know, since their ids will be used again."""
    listed = repo.text("for-each-ref", "--format=%(refname) %(objectname)", f"refs/pevo/{study}/")
    moves = {
        ref: f"refs/pevo/_recovered/{study}/{name}-{commit[:8]} {commit}"
        for ref, commit in map(str.split, listed.splitlines())
        if (name := ref.rpartition("/")[2]).startswith("exp-") and name.partition(".")[0] not in known
    }
    commands = "".join(f"update {new}\ndelete {old}\n" for old, new in moves.items())
    repo.git("update-ref", "--stdin", stdin=commands.encode())
    return [new.split()[0] for new in moves.values()]


def _known(repo: Repo, name: str) -> set[str]:
    with Study(repo, name) as study:
        return {one.id for one in study.all(Experiment) if one.commit}
