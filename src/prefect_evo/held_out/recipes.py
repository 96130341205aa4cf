"""The part of a Makefile, a justfile, tox.ini or package.json that a command runs."""

import re
from collections.abc import Iterator, Sequence

from prefect_evo.paths import words
from prefect_evo.repo.git import Repo

_RULE = r"(?m)^@?{}(?: [^:\n]*)?:(?!=).*(?:\n[ \t].*)*"
_SECTION = r"(?m)^\[testenv:{}\].*(?:\n(?!\[).*)*"
_SCRIPT = r'"{}"\s*:\s*"(?:\\.|[^"\\])*"'
_RUNNERS = (
    ({"make"}, ("Makefile", "makefile", "GNUmakefile"), _RULE),
    ({"just"}, ("justfile", "Justfile"), _RULE),
    ({"tox"}, ("tox.ini",), _SECTION),
    ({"npm", "pnpm", "yarn", "bun"}, ("package.json",), _SCRIPT),
)
"""Their programs, their files, and the form of a target there."""
_FOLDER = re.compile(r"(?:\bcd|\s-C)\s+([\w./-]+)")


def own_recipes(repo: Repo, base: str, commands: Sequence[str], others: Sequence[str]) -> list[str]:
    """The text of each target that `commands` name and `others` do not, as it stands in its file."""
    found: list[str] = []
    for command in commands:
        targets = set(words(command)).difference(*map(words, others))
        folder = "".join(f"{one.strip('./')}/" for one in _FOLDER.findall(command))
        for programs, names, form in _RUNNERS:
            if programs.intersection(words(command)):
                for data in repo.read(f"{base}:{folder}{name}" for name in names):
                    found += _targets_in(data.decode(errors="replace"), form, targets)
    return found


def _targets_in(text: str, form: str, targets: set[str]) -> Iterator[str]:
    """With the lines that set those of make's variables which nothing else uses."""
    for target in targets:
        for recipe in re.findall(form.format(re.escape(target)), text):
            yield recipe
            for use, name in re.findall(r"(\$[({](\w+)[)}])", recipe):
                if text.count(use) == recipe.count(use):
                    yield from re.findall(rf"(?m)^{name}[ \t]*[:?]?=.*", text)
