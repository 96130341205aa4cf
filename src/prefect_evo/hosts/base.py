"""What pevo needs to know of a host."""

import contextlib
import functools
import operator
import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from prefect_evo.budget.cost import Cost
from prefect_evo.hosts.layout import Layout, Target
from prefect_evo.paths import user_path
from prefect_evo.text import decoded

Access = Literal["none", "read", "edit", "shell"]
"""`edit` is the files of its folder, and those of `OWN_COMMANDS` where the host can allow single commands.

`read` is for a copy that is thrown away, so a host that cannot tell it from `edit` may write.
"""
OWN_COMMANDS = tuple(
    f"pevo {name}" for name in ("try", "exec", "profile", "diff", "undo", "note", "continue", "ack")
)


@dataclass(frozen=True)
class Call:
    """One headless run."""

    prompt: str
    access: Access
    model: str | None
    timeout: float
    scratch: Path
    """An empty folder, for files that the run needs or reports in."""
    writable: tuple[Path, ...] = ()
    """What our own commands write outside the host's folder."""
    confined: bool = False
    """Whether it runs inside our own confinement."""
    hooked: bool = False
    """Whether the user's installed hooks must fire."""
    readable: Path | None = None
    """A folder outside its own that it may read."""
    shared: Path | None = None
    """A folder outside its own in which its file tools may write too."""
    conversation: Path | None = None
    """The folder that keeps its session for a later call."""
    resumed: Path | None = None
    """The file of the session that it goes on with."""
    folder: Path | None = None
    """Where it works. A session that is resumed may have begun in another."""
    effort: str | None = None
    dollars: float | None = None
    """Its share of the budget."""

    def effort_as(self, flag: str, *, highest: str = "max", prefix: str = "") -> list[str]:
        return [flag, prefix + self.effort.replace("max", highest)] if self.effort else []

    def model_as(self, flag: str) -> list[str]:
        return [flag, self.model] if self.model else []


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    stdin: bool = True
    """Whether the prompt goes there, and not among the arguments."""
    before: list[str] = field(default_factory=list)
    """The arguments of a command of the host's that must run first."""


@dataclass
class HostReport:
    """What a host has said of its run so far."""

    words: str = ""
    """The model's latest message."""
    finished: bool = False
    error: str = ""
    tokens: int = 0
    dollars: float = 0.0
    """Hosts report 0 where they know no price."""
    denied: list[str] = field(default_factory=list)
    """The tools that it asked for in vain."""
    resets_at: float | None = None
    """When a usage limit that it ran into ends."""
    out_of_budget: bool = False
    replies: dict[str, Cost] = field(default_factory=dict)
    """The cost of each finished reply, for a host that may be ended before it gives a total."""
    open_replies: dict[str, Cost] = field(default_factory=dict)
    """What each reply that has begun, and not ended, may cost."""
    awaits_reply: bool = True
    """Whether a request to its model may be under way."""
    session: str = ""
    earlier_tokens: int = 0
    """The part of its own totals that earlier calls of the session have paid for."""
    opening: dict[str, Any] = field(default_factory=dict)
    """The event that names the model of the replies that follow."""

    @property
    def cost(self) -> Cost:
        replies = sum(self.replies.values(), Cost())
        return Cost.of(max(self.tokens, replies.tokens), self.dollars or replies.dollars or None)


class Host(ABC):
    """One whose hooks are not shell commands needs a shim in `hooks/plugins` that calls the hook client."""

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    package: ClassVar[str]
    """How to get it."""
    home_variable: ClassVar[str]
    default_home: ClassVar[str]
    streams_usage: ClassVar[bool] = True
    """Whether it tells what it has spent before it ends."""
    caps_dollars: ClassVar[bool] = False
    """Whether it stops by itself at `Call.dollars`."""
    unlogged: ClassVar[re.Pattern[bytes] | None] = None
    """The lines of its output that would only crowd its transcript."""
    has_sandbox: ClassVar[bool] = False
    """Whether its shell runs in a sandbox of its own."""
    guards_files: ClassVar[bool] = True
    """Whether its file tools can write only in the workspace."""
    has_projects: ClassVar[bool] = True
    """Whether it loads hooks and skills from a project."""
    runs_pevo: ClassVar[bool] = True
    """Whether it can run `OWN_COMMANDS` without being given any command that it likes."""
    can_resume: ClassVar[bool] = False
    """Whether it can go on with a session from one file, in any folder."""

    def key_over_subscription(self) -> str | None:
        """The exported variable that it would use in place of the user's subscription."""
        return None

    def executable(self) -> str | None:
        return shutil.which(self.program)

    def home(self) -> Path:
        return user_path(os.environ.get(self.home_variable) or self.default_home).absolute()

    def own_folders(self) -> list[Path]:
        """What it writes to while it runs."""
        return [self.home()]

    def folder(self, target: Target) -> Path:
        """Where its settings for a project, or else for the user, lie."""
        return target.project / f".{self.program}" if target.project else self.home()

    def require_sandbox(self, executable: str) -> None:  # noqa: B027
        """Raise a `PevoError` if its own sandbox cannot start, and it would carry on all the same."""

    @abstractmethod
    def launch(self, call: Call) -> Launch: ...

    def hear(self, event: dict[str, Any], report: HostReport) -> None:  # noqa: B027
        """Take in one line of JSON output."""

    def session_file(self, report: HostReport) -> Path | None:
        """A file of further lines for `hear`, once it exists."""
        return None

    def export_session(self, executable: str, session: str) -> tuple[str, bytes] | None:
        """The name and the content of a `.jsonl` file that holds one of the user's own sessions."""
        file = self.file_of(session)
        return (file.name, file.read_bytes()) if file else None

    def file_of(self, session: str) -> Path | None:
        """Where it keeps that session, if in a file."""
        return None

    def forget_session(self, executable: str, session: str) -> None:  # noqa: B027
        """Remove the run from the user's own list of sessions."""

    def restore_session(self, file: Path, call: Call, report: HostReport) -> None:  # noqa: B027
        """Prepare a kept session, so that it works in the call's folder and reports only the call's cost."""

    def conclude(self, call: Call, stdout: str, report: HostReport) -> None:  # noqa: B027
        """Take in what it reports only once it has ended."""

    @abstractmethod
    def layout(self, target: Target) -> Layout: ...


def setting(file: Path, parse: Callable[[str], Any], *keys: str) -> Any:
    """What one of a host's own files holds under these keys. None if that cannot be read."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return functools.reduce(operator.getitem, keys, parse(decoded(file.read_bytes())))
    return None


def run_quietly(*argv: str) -> subprocess.CompletedProcess[str] | None:
    """Run one of a host's commands that need no model. None if it hangs."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        return subprocess.run(
            argv, input="", capture_output=True, text=True, errors="replace", timeout=60, check=False
        )
    return None
