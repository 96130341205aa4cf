"""What a project's files suggest: a benchmark, its cases, the place where it runs, and tests."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from prefect_evo.units import Goal

Language = Literal["python", "node", "go", "rust", "cmake", ""]
CASE = "{case}"
RESULT = '"$EVO_RESULT_PATH"'


@dataclass(frozen=True)
class Cases:
    """How to name a tool's cases, and to run some of them."""

    command: str
    """With `{case}` where the choice goes."""
    names: Sequence[str] = ()
    listing: str = ""
    """If the files do not tell the names: a command that prints them, and how to read what it prints."""
    names_in: Callable[[str], list[str]] = lambda output: []
    rivals_in: Callable[[str], list[str]] | None = None
    """Set if the listing also tells which cases never enter the project's code."""
    pattern_of: Callable[[str], str] | None = None
    """Set if the tool takes one regular expression, and not a word for each case."""

    def selector(self, name: str) -> str:
        return self.pattern_of(name) if self.pattern_of else name

    def command_for(self, names: Sequence[str]) -> str:
        selectors = [self.selector(name) for name in names]
        return self.command.replace(CASE, shlex.join(["|".join(selectors)] if self.pattern_of else selectors))


@dataclass(frozen=True)
class Suggestion:
    """A benchmark command, with the settings that it needs."""

    command: str
    """With all its cases. Empty if they must always be named."""
    goal: Goal | None = None
    tool: str = "script"
    language: Language = ""
    build: str = ""
    """What set-up does once the dependencies are there."""
    needs: Sequence[str] = ()
    """The packages that the tool takes, if the project may not declare them."""
    files: list[str] = field(default_factory=list)
    """The benchmark's own files, folders or patterns."""
    cases: Cases | None = None
    score_format: str | None = None

    @property
    def title(self) -> str:
        return self.command or (
            self.cases.command_for(self.cases.names[:1] or ["CASE"]) if self.cases else ""
        )


@dataclass(frozen=True)
class Tests:
    command: str
    language: Language = ""
    build: str = ""
    parts: Sequence[str] = ()
    """Its steps, if it is a chain of them. Should it fail, those that pass are still worth having."""


@dataclass(frozen=True)
class Environment:
    """Where a project's commands run. This one is the user's own, as it is."""

    link: Sequence[str] = ()

    def setup(self, build: str) -> str:
        return build

    def command(self, command: str) -> str:
        return command

    def mended(self, output: str) -> Self | None:
        """Another one, if the output of a command that failed plainly says what this one lacks."""
        return None


def chain(*commands: str) -> str:
    return " && ".join(dict.fromkeys(filter(None, commands)))


def inside(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder.rstrip('/'))} && {command}" if folder and command else command


def aside(folder: str, command: str) -> str:
    """The same, as one step among others."""
    return f"({inside(folder, command)})" if folder and command else command


def exactly(name: str) -> str:
    """A pattern for one name, in the syntax that all the tools share."""
    return "^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name) + "$"


def lines_like(pattern: str) -> Callable[[str], list[str]]:
    return lambda output: list(dict.fromkeys(re.findall(pattern, output, re.MULTILINE)))
