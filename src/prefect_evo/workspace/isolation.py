"""Our side of `isolation/`: what to tell its launcher, here or on an SSH host, and what it reports."""

import os
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from prefect_evo import isolation
from prefect_evo.config.schema import StudyConfig
from prefect_evo.errors import PevoError
from prefect_evo.isolation.credentials import NAMED_BY
from prefect_evo.isolation.launcher import FAILED
from prefect_evo.isolation.strays import ADD, CHANGE, place_of
from prefect_evo.process.command import Finished
from prefect_evo.process.confine import require_bubblewrap
from prefect_evo.repo.project import cache_dir
from prefect_evo.text import listing

PACKAGE = Path(isolation.__file__).parent
WITHOUT = (
    "To go on without isolation, and let an edit's code do all that you can: pevo config set confine false"
)
_START = "import sys; sys.path.append(sys.argv[1]); from isolation.launcher import main; main(sys.argv[2:])"
_THIS_PROCESS = uuid.uuid4()
_INSTALLS = re.compile(r"\b(pip3?|uv|pipx|npm|cargo|go)\b[^;&|]*\sinstall\b")
_REFUSED = re.compile(r"(?i)read-only file system|permission denied|operation not permitted|EACCES|EROFS")
_ACROSS_MOUNTS = re.compile(r"(?i)cross-device link|EXDEV")
_USE_A_COPY = "A file cannot be renamed into the workspace from outside it. mv and shutil.move copy it."
_SETTINGS = "confine_write lets it write elsewhere, and confine_read lets it read a credential."


class Stray(NamedTuple):
    """A write that a command aimed outside its workspace."""

    kind: str
    path: str

    @property
    def is_change(self) -> bool:
        """Whether it would have altered or removed something of the user's."""
        return self.kind != ADD

    @property
    def may_be_a_tools(self) -> bool:
        """Whether it lies where programs keep their own state.

        A change of mode never counts, since Landlock would let it through in the runs that are not watched.
        """
        return self.kind == CHANGE and self.path.startswith(("~/.", "/var/cache/", "/run/", "/sys/"))

    @property
    def place(self) -> str:
        return place_of(self.path)


@dataclass(frozen=True)
class Watched:
    """What the launcher saw of one command."""

    calls: int = 0
    """How often it held the command up."""
    strays: list[Stray] = field(default_factory=list)

    @classmethod
    def read(cls, report: bytes) -> Self:
        calls, *words = report.decode(errors="replace").split("\0")
        return cls(int(calls) if calls.isdigit() else 0, list(map(Stray, words[::2], words[1::2])))


def launcher(python: str, parent: Path | str) -> list[str]:
    """The words that start it, where `parent` holds the package."""
    return [python, "-I", "-S", "-c", _START, str(parent)]


def words_of(options: Mapping[str, Iterable[object]]) -> list[str]:
    return [f"{name}={value}" for name, values in options.items() for value in values]


def users_paths(config: StudyConfig, root: Path, *, writes: bool = True) -> list[str]:
    """The options for what the user has allowed. A relative path starts at `root`."""

    def placed(paths: Iterable[str]) -> list[str]:
        return [path if path.startswith("~") else str(root / path) for path in paths if path]

    named = (os.environ.get(name, "") for name in config.pass_env if name in NAMED_BY.split())
    own = os.environ.get("PEVO_CONFINE_WRITE", "").split(os.pathsep)
    readable = [*placed(config.confine_read), *filter(os.path.isabs, named)]
    writable = placed([*config.confine_write, *own])
    stamp = uuid.uuid5(_THIS_PROCESS, ascii([readable, writable]))
    return words_of({"read": readable, "write": writable if writes else [], "stamp": [stamp]})


def may_install(command: str, config: StudyConfig) -> bool:
    return command == config.setup or bool(_INSTALLS.search(command))


@cache
def _trial() -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(prefix="pevo-") as folder:
        argv = [*launcher(sys.executable, PACKAGE.parent), f"try={folder}", "--"]
        return subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)


def can_isolate() -> bool:
    return not _trial().returncode


def way_here() -> str:
    """How this machine isolates a command. It has been tried."""
    if not can_isolate():
        raise cannot_isolate("This machine", _trial().stderr)
    return _trial().stdout.split()[0]


def cannot_isolate(machine: str, reasons: str) -> PevoError:
    return PevoError(
        f"{machine} cannot isolate the code that agents write ({reasons.strip()}).",
        f"use macOS, Linux 6.2 or later, or an older Linux that allows user namespaces. {WITHOUT}",
    )


def require_isolation(config: StudyConfig) -> None:
    """Raises a `PevoError` if this machine cannot do what `confine` asks for."""
    if config.confine is True:
        require_bubblewrap()
    elif config.confine:
        way_here()


def explained(finished: Finished, watched: Watched) -> Finished:
    """A command that failed, with a last line on how isolation may be the cause."""
    if not finished.problem:
        return finished
    if finished.output.startswith(FAILED):
        raise PevoError(f"{finished.output.removeprefix('pevo: ').capitalize()}.", f"mend that. {WITHOUT}")
    if watched.strays:
        said = f"pevo: it tried to write {describe(watched.strays)}"
    elif _ACROSS_MOUNTS.search(finished.output):
        said = f"pevo: the command was isolated. {_USE_A_COPY}"
    elif _REFUSED.search(finished.output):
        said = f"pevo: the command was isolated. In pevo.toml, {_SETTINGS}"
    else:
        return finished
    return replace(finished, output=f"{finished.output}\n{said}".strip())


def describe(strays: list[Stray]) -> str:
    """The paths and what to do about them, to follow a verb."""
    paths = listing(dict.fromkeys(one.path for one in strays), 3)
    return f"{paths}, outside its workspace. Your own files were not touched. {advice(strays)}"


def advice(strays: list[Stray]) -> str:
    """To allow an environment or a folder of ours would let experiments spoil it."""
    if any(one.place.endswith("/site-packages") for one in strays):
        return (
            "To install for each workspace alone, activate your environment before you start pevo, "
            "and call pip or uv in `setup` without a path."
        )
    places = [one.place for one in strays if not Path(one.path).expanduser().is_relative_to(cache_dir())]
    if not places:
        return "Have it write inside the workspace, or to $TMPDIR."
    quoted = ", ".join(f'"{place}"' for place in list(dict.fromkeys(places))[:3])
    return f"To allow it, put confine_write = [{quoted}] in pevo.toml."
