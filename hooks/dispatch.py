"""Handing slow work to another process, so that the host does not wait for it."""

from __future__ import annotations

import fcntl
import os
import sys

from .locations import in_state

LAUNCHER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "run.py")


def start_background(*arguments: str) -> None:
    """Start one of `background`, holding none of the host's pipes."""
    import subprocess  # Most hooks start nothing. Conda's Python cannot start a session with `posix_spawn`.

    argv, nothing = [sys.executable, "-I", "-S", LAUNCHER, "--background", *arguments], subprocess.DEVNULL
    subprocess.Popen(argv, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)


def sender_lock() -> str:
    """The file that event senders lock, shared, while they will look at the buffer again."""
    return os.path.join(in_state(), "courier.lock")


def has_sender() -> bool:
    with open(sender_lock(), "w") as duty:
        try:
            fcntl.flock(duty, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def start_sender() -> bool:
    """Whether anyone will deliver the buffer: `pevo up`, or a sender for the server in the environment."""
    if has_sender():
        return True
    if not os.environ.get("PREFECT_API_URL"):
        return False
    start_background("deliver")
    return True
