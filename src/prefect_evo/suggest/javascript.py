"""JavaScript's benchmark tools and test scripts."""

import re
import shlex
from collections.abc import Iterator
from posixpath import basename, splitext

from prefect_evo.paths import named_files
from prefect_evo.suggest.node_environment import manager_of
from prefect_evo.suggest.project import MOST_FILES, Project, table
from prefect_evo.suggest.suggestion import (
    CASE,
    RESULT,
    Cases,
    Suggestion,
    Tests,
    chain,
    exactly,
    inside,
    lines_like,
)

_SCRIPT = r"\.[cm]?[jt]s$"
_IMPORTS = r"""(?:require\(|from )["']({})["']"""
_WITH_CASES = 'NODE_OPTIONS="${NODE_OPTIONS-} $PEVO_NODE_CASES"'
_RUNS_A_SCRIPT = re.compile(r"(?:npm|pnpm|yarn) (?:run )?(?:-s |--silent )?([\w:.-]+)")
_MOST_SCRIPTS = 3


def benchmarks(project: Project) -> Iterator[Suggestion]:
    yield from _vitest(project)
    users = {
        tool: project.containing(_SCRIPT, _IMPORTS.format(package))
        for tool, package in (("tinybench", "tinybench"), ("benchmark-js", "benchmark"), ("mitata", "mitata"))
    }
    tools = {path: tool for tool, paths in reversed(users.items()) for path in paths}
    for command, build, path in _commands(project, tools):
        tool = tools.get(path) or _tool_behind(project, path, tools)
        project.covered.add(path)
        if tool in ("tinybench", "benchmark-js"):
            cases = Cases(
                f"{_WITH_CASES} PEVO_CASES={CASE} {command}",
                listing=f"{_WITH_CASES} {command}",
                names_in=lines_like(r"^pevo: own case: (.+)$"),
                rivals_in=lines_like(r"^pevo: other case: (.+)$"),
                pattern_of=exactly,
            )
            yield Suggestion(
                "", "min", tool, "node", build, files=[path], cases=cases, score_format="bencher"
            )
        if tool == "mitata":
            yield Suggestion(command, "min", tool, "node", build, files=[path])
        else:
            yield Suggestion(command, language="node", build=build, files=[path] if path else [])


def tests(project: Project, benchmark: Suggestion | None) -> Iterator[Tests]:
    scripts, manager = project.scripts(), manager_of(project)
    if "no test specified" in scripts.get("test", "no test specified"):
        return
    steps = [step.strip() for step in scripts["test"].split("&&")]
    if "/^test:/" in scripts["test"]:
        steps = [f"npm run {name}" for name in scripts if name.startswith("test:")]
    parts = [_as_command(step, manager) for step in steps] if steps[1:] else []
    yield Tests(f"{manager} test", "node", parts=parts)


def _commands(project: Project, tools: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each command with its build and its file: the project's own scripts, then files that use a tool."""
    scripts, manager, runner, seen = project.scripts(), manager_of(project), "node", set[str]()
    for name in ("bench", "benchmark", "benchmarks", "perf"):
        if name not in scripts or re.search(r"vitest|hyperfine", scripts[name]):
            continue
        project.covered.add(f"npm:{name}")
        *builds, last = (step.strip() for step in scripts[name].split("&&"))
        paths = sorted(named_files(last, project.files))
        if not paths or any(step.startswith("cd ") for step in builds):
            yield f"{manager} run --silent {name}", "", ""
            continue
        builds = [*([f"npm run pre{name}"] if f"pre{name}" in scripts else []), *builds]
        command = _as_command(last, manager)
        if command.endswith(paths[0]):
            runner = command.removesuffix(paths[0]).removesuffix("./").strip() or runner
        seen.add(paths[0])
        yield command, chain(*(_as_command(step, manager) for step in builds)), paths[0]
    helpers = [
        path for path in tools if re.search(r"(?m)^export |^module\.exports|parentPort", project.text(path))
    ]
    names = "|".join(re.escape(splitext(basename(path))[0]) for path in helpers)
    through_helpers = (
        project.containing(_SCRIPT, _IMPORTS.format(rf"\.[./\w]*/(?:{names})(?:\.\w+)?")) if names else []
    )
    entries = [path for path in dict.fromkeys([*tools, *through_helpers]) if path not in (*seen, *helpers)]
    for path in entries[:_MOST_SCRIPTS]:
        yield f"{runner} {shlex.quote(path)}", "", path


def _tool_behind(project: Project, path: str, tools: dict[str, str]) -> str | None:
    """That of a helper or a worker which the file names."""
    text = project.text(path)
    return next((tool for other, tool in tools.items() if splitext(basename(other))[0] in text), None)


def _as_command(step: str, manager: str) -> str:
    """A step of a script, as it runs outside the package manager."""
    if script := _RUNS_A_SCRIPT.fullmatch(step):
        return f"{manager} run {script[1]}"
    if re.match(r"node |\.?/", step):
        return step
    return f'PATH="$PWD/node_modules/.bin:$PATH" {step}'


def _vitest(project: Project) -> Iterator[Suggestion]:
    paths = project.named(r"\.bench(mark)?\.[cm]?[jt]sx?$")[: 5 * MOST_FILES]
    for package in dict.fromkeys(project.nearest(path, "package.json") for path in paths):
        manifests = project.text(f"{package}package.json") + project.text("package.json")
        if package is None or "vitest" not in manifests:
            continue
        project.covered |= {f"npm:{name}" for name, body in project.scripts().items() if "vitest" in body}
        own = [
            path.removeprefix(package) for path in paths if project.nearest(path, "package.json") == package
        ]
        old, new = f"--outputJson {RESULT}", f"--reporter=json --outputFile={RESULT}"
        for report in _by_version(project, package, old, new):
            cases = Cases(inside(package, f"npx --no vitest bench --run {CASE} {report}"), own)
            whole = cases.command.replace(f" {CASE}", "")
            yield Suggestion(
                whole, "max", "vitest", "node", files=["*.bench.*", "*.benchmark.*"], cases=cases
            )


def _by_version(project: Project, package: str, before_5: str, since_5: str) -> list[str]:
    """The one for the project's version of Vitest, or both if that is not stated."""
    for prefix in (package, ""):
        for kind in ("devDependencies", "dependencies"):
            version = table(project.data(f"{prefix}package.json"), kind).get("vitest", "")
            if major := re.match(r"[~^]?(\d+)", str(version)):
                return [since_5 if int(major[1]) >= 5 else before_5]
    return [since_5, before_5]
