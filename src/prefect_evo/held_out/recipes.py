"""The part of a Makefile, a justfile, tox.ini or package.json that a command runs."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prefect_evo.paths import READ_BY, folders_entered, words
from prefect_evo.repo.git import Repo

_RULE = r"(?m)^@?{}(?: [^:\n]*)?:(?!=).*(?:\n[ \t].*)*"
_SECTION = r"(?m)^\[testenv:{}\].*(?:\n(?!\[).*)*"
_SCRIPT = r'"{}"\s*:\s*"(?:\\.|[^"\\])*"'
_RUNNERS = (
    ({"make"}, READ_BY["make"], _RULE),
    ({"just"}, READ_BY["just"], _RULE),
    ({"tox"}, ("tox.ini",), _SECTION),
    ({"npm", "pnpm", "yarn", "bun"}, ("package.json",), _SCRIPT),
)
"""Their programs, their files, and the form of a target there."""
_OTHER_FILE = re.compile(r"\b(?:make|just)\b[^;&|]*?\s(?:-f\s*|--(?:make|just)?file[=\s]+)([\w./-]+)")


class Recipe(NamedTuple):
    text: str
    """As it stands in its file."""
    folder: str

    @property
    def command(self) -> str:
        return self.text if self.folder == "." else f"cd {shlex.quote(self.folder)}\n{self.text}"


def own_recipes(repo: Repo, base: str, commands: Sequence[str], others: Sequence[str]) -> list[Recipe]:
    """Each target that `commands` name and `others` do not."""
    found: list[Recipe] = []
    for command in commands:
        targets = set(words(command)).difference(*map(words, others))
        for programs, names, form in _RUNNERS:
            if programs.intersection(words(command)):
                folder, text = _runners_file(repo, base, command, names)
                found += (Recipe(one, folder) for one in _targets_in(text, form, targets))
    return found


def _runners_file(repo: Repo, base: str, command: str, names: Sequence[str]) -> tuple[str, str]:
    """The folder in which the runner starts, and the text of its file. A `-C` may be another program's."""
    entered, names = folders_entered(command), [*_OTHER_FILE.findall(command), *names]
    places = []
    for folder in dict.fromkeys((posixpath.join(".", *entered), *entered, ".")):
        paths = (posixpath.normpath(posixpath.join(folder, name)) for name in names)
        places += [(folder, path) for path in paths if "\n" not in path and not path.startswith(("/", "../"))]
    for (folder, _), data in zip(places, repo.read(f"{base}:{path}" for _, path in places), strict=True):
        if data:
            return posixpath.normpath(folder), data.decode(errors="replace")
    return ".", ""


def _targets_in(text: str, form: str, targets: set[str]) -> Iterator[str]:
    """With the lines that set those of make's variables which nothing else uses."""
    for target in targets:
        for recipe in re.findall(form.format(re.escape(target)), text):
            yield recipe
            for use, name in re.findall(r"(\$[({](\w+)[)}])", recipe):
                if text.count(use) == recipe.count(use):
                    yield from re.findall(rf"(?m)^{name}[ \t]*[:?]?=.*", text)
