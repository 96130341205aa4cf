"""Python's benchmark tools and test runners."""

import ast
import contextlib
import re
import shlex
from collections.abc import Iterator
from posixpath import basename, normpath

from prefect_evo.suggest.project import MOST_FILES, Project
from prefect_evo.suggest.python_environment import declarations, recipes
from prefect_evo.suggest.suggestion import CASE, RESULT, Cases, Suggestion, Tests, lines_like

_PYTEST = "python -m pytest -q"
_TEST_FILE = r"(^|/)(test_\w*|\w*_test)\.py$"
_USES_FIXTURE = r"^\s{0,9}def test\w*\([^)]{0,300}\bbenchmark\b"
_CALLS_PYTEST = re.compile(r"(?:^|[:=]|run|-m) *pytest\b(.*)", re.MULTILINE)
_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")


def benchmarks(project: Project) -> Iterator[Suggestion]:
    yield from _pytest(project)
    yield from _asv(project)
    yield from _pyperf(project)


def tests(project: Project, benchmark: Suggestion | None) -> Iterator[Tests]:
    if not (paths := project.named(_TEST_FILE)):
        return
    if not uses_pytest(project):
        folder = next(
            (name for name in ("tests", "test") if any(one.startswith(f"{name}/") for one in paths)), ""
        )
        start = f" -s {folder}" if folder and f"{folder}/__init__.py" not in project.files else ""
        yield Tests(f"python -m unittest discover{start}", "python")
    skip = " --benchmark-skip" if benchmark and benchmark.tool == "pytest-benchmark" else ""
    for arguments in dict.fromkeys([_as_the_project_runs_it(project), ""]):
        yield Tests(f"{_PYTEST}{skip} {arguments}".strip(), "python")


def uses_pytest(project: Project) -> bool:
    if re.search(r"\bpytest\b", declarations(project)) or project.named(r"(^|/)conftest\.py$"):
        return True
    return bool(project.containing(_TEST_FILE, r"^def test(?!.*\bbenchmark\b)|^import pytest"))


def _as_the_project_runs_it(project: Project) -> str:
    """The folders that its tox, Makefile or CI gives to pytest, and whether it tests docstrings."""
    folders = {path.partition("/")[0] for path in project.files if "/" in path}
    for call in _CALLS_PYTEST.findall(recipes(project)):
        words = re.sub(r"\{posargs:?|\}", " ", call).split()
        named = [word for word in words if normpath(word) in folders]
        if named and not re.search(r"bench|codspeed|\s-[km]\b|--run", call):
            return shlex.join([*named, *(word for word in words if word == "--doctest-modules")])
    return ""


def _pytest(project: Project) -> Iterator[Suggestion]:
    files, declared = r"(?i)(test|bench|perf).*\.py$", declarations(project)
    is_codspeed = "codspeed" in declared and "pytest-benchmark" not in declared.replace("_", "-")
    paths = project.containing(
        files, rf"{_USES_FIXTURE}|\bmark\.benchmark\b" if is_codspeed else _USES_FIXTURE
    )
    if not paths:
        return
    project.covered.update(paths)
    settings, options = "".join(map(project.text, _SETTINGS)), ""
    if re.search(r"""addopts[^\]]*[\s"'=](-n ?(auto|logical|\d|["'])|--numprocesses)""", settings):
        options += " -n 0"  # Under xdist, nothing is measured.
    if re.search(r"addopts[^\]]*--cov\b", settings):
        options += " --no-cov"
    listing = f"python -m pytest --collect-only --verbosity=-1 {shlex.join(paths)}{options}"
    if is_codspeed:
        tool, options = "pytest-codspeed", f"{options} --codspeed --codspeed-max-time=0.1"
        options += f" --codspeed-warmup-time=0.02 && cp .codspeed/*.json {RESULT}"
    else:
        options += " --benchmark-enable" if "--benchmark-disable" in settings else ""
        tool, options = "pytest-benchmark", f"{options} --benchmark-only --benchmark-max-time=0.1"
    cases = Cases(f"{_PYTEST} {CASE}{options}", listing=listing, names_in=lines_like(r"^\S+\.py::.+$"))
    yield Suggestion(cases.command_for(paths), "min", tool, "python", needs=[tool], files=paths, cases=cases)


def _pyperf(project: Project) -> Iterator[Suggestion]:
    paths = project.containing(r"\.py$", r"\bpyperf\.Runner\(|^from pyperf import .*\bRunner\b")
    project.covered.update(paths)
    quick = "--processes 1 --values 3 --min-time 0.02 --copy-env --quiet"
    if paths[1:]:
        cases = Cases(f'for script in {CASE}; do python "$script" {quick} || exit; done', paths)
        yield Suggestion("", "min", "pyperf", "python", needs=["pyperf"], files=paths, cases=cases)
    elif paths:
        command = f"python {shlex.quote(paths[0])} {quick} -o {RESULT}"
        yield Suggestion(command, "min", "pyperf", "python", needs=["pyperf"], files=paths)


def _asv(project: Project) -> Iterator[Suggestion]:
    for path in project.named(r"(^|/)asv\.conf\.jsonc?$")[:3]:
        settings = re.sub(r"(?m)^\s*//.*", "", project.text(path))
        named = re.search(r'"benchmark_dir": *"([^"]+)"', settings)
        folder = normpath(path.removesuffix(basename(path)) + (named[1] if named else "benchmarks"))
        files = [name for name in project.files if name.startswith(f"{folder}/") and name.endswith(".py")]
        project.covered.update(files)
        names = [name for file in files[: 3 * MOST_FILES] for name in _timed(project, folder, file)]
        matrix = re.findall(
            r'"([\w.-]+)": *(?:\[\s*(?:"")?\s*\]|"")', settings.partition('"matrix"')[2].partition("}")[0]
        )
        if names:
            cases = Cases(f'python -c "$PEVO_ASV" {shlex.quote(folder)} {CASE}', names)
            needs = ["asv-runner", *matrix]
            yield Suggestion("", "min", "asv", "python", needs=needs, files=[folder, path], cases=cases)


def _timed(project: Project, folder: str, path: str) -> Iterator[str]:
    """The names that asv gives to a file's timings.

    Only its `time_` benchmarks are used.
    """
    module = path.removeprefix(f"{folder}/").removesuffix(".py").replace("/", ".")
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.parse(project.text(path)).body:
            prefix, members = (f"{node.name}.", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
            for member in members:
                if isinstance(member, ast.FunctionDef) and member.name.startswith("time_"):
                    yield f"{module}.{prefix}{member.name}"
