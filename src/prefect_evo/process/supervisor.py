"""Owning child processes. Prefect's cancel stops neither task threads nor their children, so we do."""

from __future__ import annotations

import contextlib
import resource
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from prefect_evo.errors import Interrupted
from prefect_evo.process import lineage

_current: ContextVar[Supervisor] = ContextVar("supervisor")
_OPEN_FILES = 10_240
"""The most that macOS always grants. Its default is 256, and each child takes several."""


class Supervisor:
    """Ends its children when asked to stop, when it is closed, and when this process dies."""

    def __init__(self, outer: Supervisor | None) -> None:
        self.mark = lineage.owner.get() + uuid.uuid4().hex[:16]  # An outer supervisor's mark matches it too.
        self.stopped = threading.Event()
        self._lock = threading.Lock()
        self._on_stop: list[Callable[[], object]] = []
        self._outer = outer
        self._reaper: subprocess.Popen[bytes] = outer._reaper if outer else _start_reaper(self.mark)

    def stop(self) -> None:
        with self._lock:
            self.stopped.set()
            callbacks = list(self._on_stop)
        for callback in callbacks:
            callback()

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        """Raises `Interrupted` as soon as it is stopped."""
        if self.stopped.wait(seconds):
            raise Interrupted

    @contextlib.contextmanager
    def on_stop(self, callback: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._on_stop.append(callback)
        try:
            if self.stopped.is_set():
                callback()
            yield
        finally:
            with self._lock:
                self._on_stop.remove(callback)

    @contextlib.contextmanager
    def watching(self, leader: int) -> Iterator[None]:
        """Answer for the process group that `leader` leads."""
        self._tell_reaper(f"+{leader}")
        try:
            with self.on_stop(lambda: lineage.kill_tree(leader)):
                yield
        finally:
            lineage.kill_group(leader)
            self._tell_reaper(f"-{leader}")

    def close(self) -> None:
        # The search through all processes is slow, and each command that ended by itself has had its own.
        if self.stopped.is_set() or self._on_stop or not self._outer:
            self.stop()
            lineage.kill_marked(self.mark)
        if not self._outer:
            self._reaper.communicate(b"done\n")

    def _tell_reaper(self, line: str) -> None:
        # Should someone kill the reaper, the next run still finds leftovers by their mark.
        with contextlib.suppress(BrokenPipeError, ValueError):
            assert self._reaper.stdin
            self._reaper.stdin.write(f"{line}\n".encode())


def _start_reaper(mark: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "prefect_evo.process.lineage", mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def _allow_more_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextlib.contextmanager
def supervised() -> Iterator[Supervisor]:
    """Put a new supervisor in charge of this context, and of threads that copy it.

    Stopping the supervisor that was in charge stops this one too.
    """
    _allow_more_open_files()
    outer = _current.get(None)
    supervisor = Supervisor(outer)
    tokens = _current.set(supervisor), lineage.owner.set(supervisor.mark)
    try:
        with outer.on_stop(supervisor.stop) if outer else contextlib.nullcontext():
            yield supervisor
    finally:
        _current.reset(tokens[0])
        lineage.owner.reset(tokens[1])
        supervisor.close()


def current_supervisor() -> Supervisor:
    return _current.get()
