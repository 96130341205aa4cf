"""File locks. The kernel frees them when their holder dies, so none can go stale."""

import contextlib
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.core.process.supervisor import current_supervisor
from prefect_evo.core.project import cache_dir


@contextlib.contextmanager
def try_lock(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Yield whether the lock was free, holding it if so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fd = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(fd)


@contextlib.contextmanager
def first_free(paths: list[Path], *, shared: bool = False) -> Iterator[int]:
    """Wait for any one of some locks, and yield its place in the list."""
    while True:
        for number, path in enumerate(paths):
            with try_lock(path, shared=shared) as held:
                if held:
                    yield number
                    return
        current_supervisor().raise_if_stopped()
        time.sleep(0.02)


@contextlib.contextmanager
def lane(lanes: int, *, alone: bool) -> Iterator[int]:
    """Take a lane of this machine: `alone` for noisy timing, shared for gates, set-up and the rest."""
    folder = cache_dir() / "locks" / socket.gethostname()
    with contextlib.ExitStack() as stack:
        # Whoever waits holds the queue, so a stream of gates cannot starve a timing.
        with first_free([folder / "queue"]):
            paths = [folder / f"lane-{number}" for number in range(lanes)]
            for path in (path for path in paths if not path.exists()):
                path.touch(0o600)  # A confined `pevo try` can lock them, but not create them.
            number = stack.enter_context(first_free(paths, shared=not alone))
        yield number
