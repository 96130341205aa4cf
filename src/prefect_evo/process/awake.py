"""Keeping the machine from sleeping while a run is under way."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

_COMMANDS = (
    ("caffeinate", "-i"),
    ("systemd-inhibit", "--no-ask-password", "--what=idle:sleep", "--who=pevo", "--why=A search is running"),
)


@contextlib.contextmanager
def staying_awake() -> Iterator[None]:
    """It holds while `cat` reads a pipe of ours, so it ends even if we are killed. A refusal does no harm."""
    command = next((words for words in _COMMANDS if shutil.which(words[0])), None)
    quiet = subprocess.DEVNULL
    with contextlib.ExitStack() as stack:
        if command:
            holder = subprocess.Popen([*command, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            stack.enter_context(holder)
        yield
