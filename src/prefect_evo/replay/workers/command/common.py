"""What the recorder and the player of command-line programs share."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

WORKTREE = "{worktree}"
LARGEST_INPUT = 2_000_000
LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1


def environment() -> dict[str, str]:
    """The environment as it was given: Python sets LC_CTYPE for itself where the locale is C."""
    variables = dict(os.environ)
    if sys.flags.utf8_mode and not variables.get("LC_ALL"):
        variables.pop("LC_CTYPE", None)
    return variables


def latin(path: Path) -> str:
    return os.fsencode(path).decode("latin-1")


def python_modules(root: Path, files: list[str]) -> dict[str, Path]:
    """For each name by which `python -m` starts one of the files, the folder that it is found from."""
    modules = {}
    for file in files:
        if not file.endswith(".py"):
            continue
        parts = Path(file).with_suffix("").parts
        if parts[-1] == "__main__":
            parts = parts[:-1]
        for depth in range(len(parts)):
            folder = root.joinpath(*parts[:depth])
            if depth and (folder / "__init__.py").exists():
                break
            modules[".".join(parts[depth:])] = folder
    return modules


def start(words: list[str], variables: dict[str, str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that this one stands in for, so that it gets our descriptors and our signals."""
    child = subprocess.Popen(words, env=variables, close_fds=False, preexec_fn=_end_with_parent, **options)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda received, _: child.send_signal(received))
    return child


def _end_with_parent() -> None:
    if sys.platform == "linux":
        LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def end_as(code: int) -> None:
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)
