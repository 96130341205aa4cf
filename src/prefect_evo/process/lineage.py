"""Marks in the environment, by which we know our descendants even after they leave their process group.

A process escapes if it leaves its group, drops the mark and detaches from its parent, unless `confine` is
true.
"""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterable
from contextvars import ContextVar

import psutil

VARIABLE = "PEVO_LINEAGE"

owner: ContextVar[str] = ContextVar("owner", default="")
"""The mark of the supervisor that is in charge here."""


def inherited_mark(suffix: str = "") -> dict[str, str]:
    """The environment entry for a child. Marks add up, so a `pevo` inside a `pevo` has both."""
    return {VARIABLE: f"{os.environ.get(VARIABLE, '')} {owner.get()}{suffix}".strip()}


def marked(mark: str, pids: Iterable[int]) -> list[int]:
    found = []
    for pid in pids:
        # On macOS, psutil raises SystemError if the kernel refuses without saying why.
        with contextlib.suppress(psutil.Error, OSError, SystemError):
            if pid != os.getpid() and mark in psutil.Process(pid).environ().get(VARIABLE, ""):
                found.append(pid)
    return found


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def kill_tree(pid: int) -> None:
    """Kill a process, its descendants in any group, and the groups that they lead."""
    family = []
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        family = [process, *process.children(recursive=True)]
    kill_group(pid)
    for member in family:
        kill_group(member.pid)
        with contextlib.suppress(psutil.Error):
            member.kill()


def kill_marked(mark: str, skip: Collection[int] = ()) -> None:
    """Kill every process with a mark, again until none is left, since they may fork meanwhile."""
    for _ in range(100):
        pids = marked(mark, (pid for pid in psutil.pids() if pid not in skip))
        if not pids:
            return
        for pid in pids:
            kill_tree(pid)
        time.sleep(0.01)


def reap(mark: str) -> None:
    """Be a small process that outlives its parent just long enough to kill what the parent started.

    The parent writes `+PID` and `-PID` lines as process groups come and go. The pipe closes however
    the parent ends, kill -9 included.
    """
    groups = set()
    for line in sys.stdin:
        if line == "done\n":
            return
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    for group in groups:
        kill_tree(group)
    kill_marked(mark)
    time.sleep(0.2)  # A child that was between fork and exec shows its mark only now.
    kill_marked(mark)


if __name__ == "__main__":
    reap(sys.argv[1])
