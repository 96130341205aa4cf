"""The environment that a Python project declares, as a set-up that makes it in the workspace."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from prefect_evo.suggest.project import Project, table, texts
from prefect_evo.suggest.suggestion import Environment, chain

_MANIFESTS = r"^(pyproject\.toml|setup\.(py|cfg)|tox\.ini|noxfile\.py|Makefile|.*requirements.*\.(txt|in))$"
_FOR_MEASURING = re.compile(r"(?i)(dev[-_])?(tests?|testing|bench(marks?|marking)?|perf)([-_]dev)?")
_MISSING = re.compile(r"No module named '?(\w+)")
_PLUG_INS = {
    "unrecognized arguments: --cov": "pytest-cov",
    "unrecognized arguments: -n": "pytest-xdist",
    "fixture 'benchmark' not found": "pytest-benchmark",
    "fixture 'mocker' not found": "pytest-mock",
}
_PACKAGE_OF = {"yaml": "pyyaml", "PIL": "pillow", "sklearn": "scikit-learn", "bs4": "beautifulsoup4"}
_ENTER = ". .venv/bin/activate"
_TOOLS = ".venv-tools"


@dataclass(frozen=True)
class UsersPython(Environment):
    def command(self, command: str) -> str:
        return command if shutil.which("python") else re.sub(r"(?<![\w/.-])python(?= )", "python3", command)


@dataclass(frozen=True)
class OwnPython(Environment):
    """A virtual environment in the workspace."""

    installer: Literal["uv", "pip"] = "pip"
    makes_it: str = ""
    """The command that makes the environment, and installs what a lock file has."""
    uv: str = "uv"
    packages: Sequence[str] = ()
    """The arguments for installing the rest."""
    declared: str = ""
    """The text of the project's manifests. Only a package that they name is added as a mend."""

    def setup(self, build: str) -> str:
        install = (
            f"{self.uv} pip install -q --python .venv"
            if self.installer == "uv"
            else ".venv/bin/pip install -q"
        )
        rest = f"{install} {shlex.join(self.packages)}" if self.packages else ""
        return chain(self.makes_it, rest, build and self.command(build))

    def command(self, command: str) -> str:
        return chain(_ENTER, command)

    def mended(self, output: str) -> Self | None:
        wanted = [package for sign, package in _PLUG_INS.items() if sign in output]
        for module in _MISSING.findall(output):
            package = _PACKAGE_OF.get(module, module)
            spelt = re.search(rf"(?i)(?<![\w.-]){package.replace('_', '[-_]')}(?![\w.-])", self.declared)
            if spelt or package in ("pytest", "setuptools"):
                wanted.append(package)
        new = [package for package in dict.fromkeys(wanted) if package not in self.packages]
        return replace(self, packages=[*self.packages, *new]) if new else None


def declarations(project: Project) -> str:
    return "\n".join(map(project.text, [*project.named(_MANIFESTS)[:20], *project.ci_files]))


def recipes(project: Project) -> str:
    """How it says that it is installed and tested."""
    return "\n".join(map(project.text, ["tox.ini", "Makefile", *project.ci_files]))


def python_environments(project: Project, needs: Sequence[str]) -> Iterator[Environment]:
    """By its lock file, by its manifests, and the user's own. That comes first if nothing is declared."""
    manifest, declared = project.data("pyproject.toml"), declarations(project)
    python, requirements = _interpreter(manifest), _requirements(project, manifest)
    needs = list(dict.fromkeys(needs))
    is_declared = bool(requirements) or "uv.lock" in project.files
    if not is_declared:
        yield UsersPython()
    if "uv.lock" in project.files:
        fetch, uv = _tool("uv")
        chosen = "" if python == "python3" else f" --python {shlex.quote(python)}"
        sync = chain(fetch, f"{uv} sync -q --frozen{chosen}{_for_uv(project, manifest)}")
        yield OwnPython((), "uv", sync, uv, needs, declared)
    elif "poetry.lock" in project.files:
        fetch, poetry = _tool("poetry")
        install = chain(fetch, f"{shlex.quote(python)} -m venv .venv", _ENTER, f"{poetry} install -q -n")
        yield OwnPython((), "pip", install, "", needs, declared)
    if shutil.which("uv"):
        make = f"uv venv -q --allow-existing --python {shlex.quote(python)} .venv"
        yield OwnPython((), "uv", make, "uv", [*requirements, *needs], declared)
    yield OwnPython((), "pip", f"{shlex.quote(python)} -m venv .venv", "", [*requirements, *needs], declared)
    if is_declared:
        yield UsersPython()


def _tool(name: str) -> tuple[str, str]:
    """How to get it if the user lacks it, and how to call it."""
    if shutil.which(name):
        return "", name
    return f"python3 -m venv {_TOOLS} && {_TOOLS}/bin/pip install -q {name}", f"{_TOOLS}/bin/{name}"


def _for_uv(project: Project, manifest: dict[str, Any]) -> str:
    groups = _wanted(table(manifest, "dependency-groups"))
    options = ["--all-packages"] if table(manifest, "tool", "uv", "workspace") else []
    options += ["--no-default-groups", *(f"--group {name}" for name in groups)] if groups else []
    options += (f"--extra {name}" for name in _extras(project, manifest))
    return "".join(f" {option}" for option in options)


def _wanted(sets: dict[str, Any]) -> list[str]:
    """The names of those that are for tests and benchmarks, or else for all development."""
    names = [name for name in sets if _FOR_MEASURING.fullmatch(name)]
    return (
        names
        if any("test" in name for name in names)
        else [*names, *(name for name in sets if name == "dev")]
    )


def _extras(project: Project, manifest: dict[str, Any]) -> list[str]:
    """Also those that its CI installs together with the ones for tests."""
    extras = table(manifest, "project", "optional-dependencies")
    wanted = _wanted(extras)
    lists = (re.split(r"\s*,\s*", one) for one in re.findall(r"install .*\.\[([\w, -]+)\]", recipes(project)))
    together = next((names for names in lists if set(names) & set(wanted)), [])
    return [name for name in extras if name in wanted or name in together]


def _requirements(project: Project, manifest: dict[str, Any]) -> list[str]:
    """The arguments with which pip installs the project for testing."""
    words = []
    if "project" in manifest or "build-system" in manifest or "setup.py" in project.files:
        extras = ",".join(_extras(project, manifest))
        words += ["-e", f".[{extras}]" if extras else "."]
    groups = table(manifest, "dependency-groups")
    words += (one for name in _wanted(groups) for one in _group(groups, name, set()))
    poetry = table(manifest, "tool", "poetry")
    sets = {"dev": poetry.get("dev-dependencies")} | {
        name: table(group, "dependencies") for name, group in table(poetry, "group").items()
    }
    words += (package for name in _wanted(sets) for package in table(sets[name]) if "pytest" in package)
    files = re.findall(r"-r ?(\S*requirements\S*\.txt)", recipes(project)) + project.named(
        r"^[\w/-]*requirements"
    )
    for path in dict.fromkeys(path for path in files if path in project.files and path.endswith(".txt")):
        purpose = re.sub(r"\.txt$|requirements|^[-_/]|[-_/]$", "", path).strip("-_/")
        if purpose in ("", "default", "base") or _FOR_MEASURING.fullmatch(purpose):
            words += ["-r", path]
    return words


def _group(groups: dict[str, Any], name: str, seen: set[str]) -> Iterator[str]:
    if name in seen or not isinstance(groups.get(name), list):
        return
    yield from texts(groups[name])
    for entry in groups[name]:
        if isinstance(entry, dict):
            yield from _group(groups, str(entry.get("include-group")), seen | {name})


def _interpreter(manifest: dict[str, Any]) -> str:
    """The user's Python or, if the project needs another version, the oldest that is installed and fits."""
    try:
        wanted = SpecifierSet(str(table(manifest, "project").get("requires-python", "")))
    except InvalidSpecifier:
        return "python3"
    managed = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/3.*/bin/python")
    others = [*(f"python3.{minor}" for minor in range(8, 20)), *sorted(map(str, managed))]
    for python in ("python3", *others) if wanted else ():
        with contextlib.suppress(OSError, ValueError, IndexError):
            said = subprocess.run([python, "--version"], capture_output=True, text=True, check=False)
            if wanted.contains(said.stdout.split()[1], prereleases=True):
                return python
    return "python3"
