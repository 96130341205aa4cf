"""The part of a slow gate that reaches one change. It only saves time: the whole gate has the last word.

pytest-testmon is not used, since it must be installed in the project's environment and needs a traced run of
the whole suite.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence

from prefect_evo.evaluation.suites import Runner
from prefect_evo.imports import ImportGraph
from prefect_evo.profiling.outline import around, outline
from prefect_evo.repo.git import Repo
from prefect_evo.text import decoded

_PYTHON_TEST = re.compile(r"(^|/)(test\w*|\w*_test)\.py$")
_MOST_FILES = 40
_SINCE = {"vitest": "--changed", "jest": "--changedSince"}
_CALLS_THE_RUNNER = re.compile(r"\b(vitest|jest)\b[^;&|]*$")
_CALLS_A_SCRIPT = re.compile(r"\b(npm|pnpm|yarn)( run)?( --silent)? test$")


def part_of(command: str, runner: Runner, repo: Repo, parent: str, commit: str) -> str | None:
    """The command with only the tests that reach the change. None if there are none, or no way to choose."""
    if runner in _SINCE:
        return _with_option(command, f"{_SINCE[runner]}={parent} --passWithNoTests")
    changed = [one.path for one in repo.changes(parent, commit)]
    if runner == "go":
        folders = {posixpath.dirname(path) for path in changed if path.endswith(".go")}
        packages = shlex.join(f"./{folder}" for folder in sorted(folders))
        can_choose = folders and command.startswith("go test") and "./..." in command
        return command.replace("./...", packages) if can_choose else None
    if runner not in ("pytest", "unittest") or not (tests := _python_tests(repo, parent, commit, changed)):
        return None
    if runner == "pytest":  # A variable also gets through a Makefile or a script.
        option = shlex.quote(f"python_files={' '.join(tests)}")
        return f'export PYTEST_ADDOPTS="${{PYTEST_ADDOPTS-}} -o "{shlex.quote(option)}; {command}'
    if not re.search(r"-m unittest\b[^;&|]*$", command):
        return None
    modules = (posixpath.basename(path).removesuffix(".py") for path in tests)
    return f"{command} {shlex.join(word for name in modules for word in ('-k', f'*{name}.*'))}"


def _with_option(command: str, option: str) -> str | None:
    if _CALLS_THE_RUNNER.search(command):
        return f"{command} {option}"
    if script := _CALLS_A_SCRIPT.search(command):
        return f"{command} -- {option}" if script[1] == "npm" else f"{command} {option}"
    return None


def _python_tests(repo: Repo, parent: str, commit: str, changed: Sequence[str]) -> list[str]:
    """Those that import a changed file. Where a package imports everything, those that name the change."""
    graph = ImportGraph.of(repo, commit)
    tests = [path for path in graph.files if _PYTHON_TEST.search(path) and " " not in path]
    distances = graph.importers_of(changed)
    reaching = sorted((path for path in tests if path in distances), key=distances.__getitem__)
    if len(reaching) > len(tests) / 2:
        names = {
            name for path in changed if path.endswith(".py") for name in _names(repo, parent, commit, path)
        }
        pattern = re.compile(rf"\b(test_)?({'|'.join(map(re.escape, names))})\b")
        sources = repo.read(f"{commit}:{path}" for path in reaching)
        texts = {path: decoded(source) for path, source in zip(reaching, sources, strict=True)}
        by_name = [path for path in reaching if pattern.search(posixpath.basename(path))]
        reaching = [
            *dict.fromkeys([*by_name, *(path for path in reaching if pattern.search(texts[path]))])
        ] or reaching
    return reaching[:_MOST_FILES]


def _names(repo: Repo, parent: str, commit: str, path: str) -> set[str]:
    """The module's name, and those of the outermost classes and functions that changed in it."""
    definitions = [one for one in outline(path, repo.read([f"{commit}:{path}"])[0]) if "." not in one.name]
    changed = (around(definitions, line) for line in repo.changed_lines(parent, commit, path))
    return {posixpath.basename(path).removesuffix(".py"), *(one.name for one in changed if one)}
