"""The commands that a project's scripts, hooks and workflows run, as words. None of them is run."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from prefect_evo.conventions.files import WORKFLOWS, Files

_SCRIPTS = (
    r"(gnu)?makefile|\.?justfile|tox\.(ini|toml)|noxfile\.py|(pyproject|hatch)\.toml|\.gitlab-ci\.yml",
    r"(scripts?/|tools/|\.?ci/)?(lint|check|format|fmt|test)(\.sh)?|\.circleci/config\.yml",
    WORKFLOWS,
)
_RUNS_NOTHING = re.compile(r"\b(install|add|echo|name:|description\b|components:)|^\s*\[(tool|testenv)")
_HOOKS = {"ruff": "ruff check", "clippy": "cargo clippy", "mypy": "mypy --ignore-missing-imports"}
"""The hooks whose command is not their id, with spaces for its hyphens."""


@dataclass(frozen=True)
class Call:
    words: list[str]
    files: str = ""
    exclude: tuple[str, ...] = ()
    """For a pre-commit hook: the patterns of the paths that it takes, and of those that it leaves."""

    def takes(self, path: str) -> bool:
        try:
            return bool(re.search(self.files, path)) and not any(re.search(one, path) for one in self.exclude)
        except re.error:
            return True


def calls_in(files: Files) -> list[Call]:
    calls = list(_hooks(files.texts(r"\.pre-commit-config\.yaml").get(".pre-commit-config.yaml", "")))
    lines = list[str]()
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        scripts = json.loads(files.texts(r"package\.json")["package.json"])["scripts"]
        lines += (f"\t{script}" for script in scripts.values())
    for path, text in files.texts(*_SCRIPTS).items():
        if not path.lower().startswith("doc"):
            lines += text.replace("\\\n", " ").splitlines()
    for line in lines:
        start = ["run"] if line.startswith("\t") else []
        for command in re.split(r"&&|\|\|?|;", line.partition("#")[0]):
            if not _RUNS_NOTHING.search(command):
                calls.append(Call([*start, *_words(command)]))
    return calls


def _words(command: str) -> list[str]:
    return [word.rstrip(",") for word in re.findall(r"""[^\s"'()\[\]@=,][^\s"'()\[\]=]*""", command)]


def _hooks(text: str) -> Iterator[Call]:
    with contextlib.suppress(yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
        config: Any = yaml.safe_load(text)
        for hook in (hook for source in config["repos"] for hook in source["hooks"]):
            name = re.sub(r"^(ruff|biome)-", r"\1 ", hook["id"]).removesuffix("-jupyter")
            command = " ".join([hook.get("entry") or _HOOKS.get(name, name), *map(str, hook.get("args", ()))])
            exclude = tuple(str(one["exclude"]) for one in (config, hook) if one.get("exclude"))
            files = "(?!)" if hook.get("stages") == ["manual"] else str(hook.get("files", ""))
            yield Call(["run", *_words(command)], files, exclude)
