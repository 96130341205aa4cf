"""Writing commits while the user may run `git gc`, which removes objects that no ref holds yet."""

import socket
from collections.abc import Callable
from typing import TypeVar

import psutil

from prefect_evo.errors import Failure, PevoError
from prefect_evo.hooks import locations
from prefect_evo.process.threads import wait_until
from prefect_evo.repo.git import Repo

T = TypeVar("T")

_MOST_TRIES = 50
_LONGEST_WAIT = 3600


def between_collections(repo: Repo, write: Callable[[], T]) -> T:
    """Call `write` once no `git gc` is running, and again if one ran meanwhile."""
    for _ in range(_MOST_TRIES):
        wait_until(lambda: not _is_collecting(repo), every=0.02, timeout=_LONGEST_WAIT)
        packs = _packs_changed_at(repo)
        try:
            result = write()
        except (PevoError, Failure):
            if not _is_collecting(repo) and packs == _packs_changed_at(repo):
                raise
        else:
            if not _is_collecting(repo) and packs == _packs_changed_at(repo):
                return result
    return write()


def _is_collecting(repo: Repo) -> bool:
    pid, _, host = locations.read(repo.git_dir / "gc.pid").strip().partition(" ")
    try:
        return host == socket.gethostname() and psutil.Process(int(pid)).name().startswith("git")
    except (ValueError, psutil.Error):
        return False


def _packs_changed_at(repo: Repo) -> int:
    folder = repo.git_dir / "objects" / "pack"
    return folder.stat().st_mtime_ns if folder.exists() else 0
