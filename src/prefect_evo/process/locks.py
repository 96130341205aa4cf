"""File locks. The kernel frees them when their holder dies, so none can go stale."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from prefect_evo.process.supervisor import current_supervisor


@contextlib.contextmanager
def try_lock(path: Path, *, shared: bool = False, wait: bool = False) -> Iterator[bool]:
    """Yield whether the lock was free, holding it if so. With `wait`, it blocks until it is."""
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600), "rb") as file:
        try:
            fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = False
        yield held


@contextlib.contextmanager
def first_free(paths: list[Path], *, shared: bool = False) -> Iterator[int]:
    """Wait for any one of some locks, and yield its place in the list."""
    while True:
        for number, path in enumerate(paths):
            with try_lock(path, shared=shared) as held:
                if held:
                    yield number
                    return
        current_supervisor().sleep(0.02)
