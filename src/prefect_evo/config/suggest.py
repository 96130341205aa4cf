"""The test and benchmark commands that a project's files suggest. None is run."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from posixpath import basename, dirname, join, splitext

from prefect_evo.repo.git import Repo
from prefect_evo.text import decoded
from prefect_evo.units import Goal

_MOST_FILES = 40
"""How many files are read in search of one tool."""
_MOST_BYTES = 200_000
_FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third[_-]?party|extern(al)?|site-packages|\.venv)/")
_LIKELY = re.compile("bench|perf|speed|timing", re.IGNORECASE)
_RUNNERS = {"py": "python", "js": "node", "mjs": "node", "sh": "sh", "rb": "ruby"}
_PLAIN_SCRIPT = re.compile(r"(?:(?:bench\w*|evals?)/[a-z]\w*|(?:scripts/)?(?:bench|eval)\w*)\.(\w+)", re.I)
_PYTEST = "python -m pytest -q"
_PYTEST_FILE = r"(^|/)(test_\w*|\w*_test)\.py$"
_TESTS_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    ".rspec": "bundle exec rspec",
}
_HYPERFINE_REPLACED = re.compile(r"(-[wrmM]|--(?:warmup|runs|min-runs|max-runs|style|export-\w+))(=.*|\d+)?")
_SHELL_TOOL = re.compile(r"(?:^|[;&|] ?)hyperfine (?!--version|-V)|-m ?(timeit)\b", re.MULTILINE)
_RESULT = '"$EVO_RESULT_PATH"'


@dataclass(frozen=True)
class Suggestion:
    """A benchmark command, with the settings that it needs."""

    command: str
    goal: Goal | None = None
    tool: str = "script"
    setup: str | None = None
    link: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)
    """The benchmark's own files, where its command does not name them."""


@dataclass(frozen=True)
class Suggestions:
    """What a project's files suggest, the best benchmark first."""

    tests: list[str]
    benchmarks: list[Suggestion]

    @property
    def tool(self) -> Suggestion | None:
        """The first benchmark whose goal is known, since a tool runs it."""
        return next((one for one in self.benchmarks if one.goal), None)


class _Project:
    """Committed files, each read at most once, and which of them a tool's suggestion already covers."""

    def __init__(self, files: Collection[str], read: Callable[[list[str]], list[bytes]]) -> None:
        own = (path for path in files if not _FOREIGN.search(path))
        likeliest_first = sorted(own, key=lambda path: (not _LIKELY.search(path), path.count("/"), path))
        self.files = dict.fromkeys(likeliest_first)
        self.covered: set[str] = set()
        self._read = read
        self._texts: dict[str, str] = {}

    def named(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).search, self.files))

    def text(self, path: str) -> str:
        return self._load([path])[path] if path in self.files else ""

    def containing(self, pattern: str, content: str) -> list[str]:
        """Of the likeliest files with such a path, those with such content."""
        texts = self._load(self.named(pattern)[:_MOST_FILES])
        return [path for path, text in texts.items() if re.search(content, text, re.MULTILINE)]

    def nearest(self, path: str, name: str) -> str | None:
        """The closest folder above a path that has a file of this name, as a prefix for paths."""
        while path:
            path = dirname(path)
            if (prefix := path and f"{path}/") + name in self.files:
                return prefix
        return None

    def _load(self, paths: list[str]) -> dict[str, str]:
        if unread := [path for path in paths if path not in self._texts]:
            for path, data in zip(unread, self._read(unread), strict=True):
                self._texts[path] = decoded(data[:_MOST_BYTES])
        return {path: self._texts[path] for path in paths}


def suggest_for(repo: Repo, folder: str = "") -> Suggestions:
    """Suggestions for the project in a folder of the repository's `HEAD`, as paths from that folder."""
    tree = f"{repo.head()}:{folder}"
    files = repo.files(tree) if repo.resolve(tree) else {}
    return suggest(files, lambda paths: repo.read(f"HEAD:{join(folder, path)}" for path in paths))


def suggest(files: Collection[str], read: Callable[[list[str]], list[bytes]]) -> Suggestions:
    """Suggestions from the committed paths of a project, whose contents `read` gives."""
    project = _Project(files, read)
    finders = (
        *(_pytest_benchmark, _pyperf, _asv, _go, _cargo, _vitest, _benchmark_js, _cmake, _jmh, _dotnet),
        *(_shell_tools, _plain_scripts),
    )
    benchmarks = [suggestion for finder in finders for suggestion in finder(project)]
    tools = {found.tool for found in benchmarks}
    tests = _tests(project, tools)
    if "uv.lock" not in project.files:
        return Suggestions(tests, benchmarks)
    run = "uv run"
    # Many projects install their benchmark tool through tox, and leave it out of the lock file.
    for tool in sorted(tools & {"pytest-benchmark", "pyperf"}):
        if f'"{tool}"' not in project.text("uv.lock"):
            run += f" --with {tool}"
    for index, one in enumerate(benchmarks):
        if one.command.startswith("python "):
            benchmarks[index] = replace(one, command=f"{run} {one.command}", setup="uv sync")
    return Suggestions([re.sub("^python ", f"{run} python ", test) for test in tests], benchmarks)


def _tests(project: _Project, tools: set[str]) -> list[str]:
    tests = [command for name, command in _TESTS_BY_FILE.items() if name in project.files]
    if project.named(_PYTEST_FILE):
        tests.append(f"{_PYTEST} --benchmark-skip" if "pytest-benchmark" in tools else _PYTEST)
    if "no test specified" not in _npm_scripts(project).get("test", "no test specified"):
        tests.append("npm test")
    return tests + [f"make {name}" for name in ("test", "check") if name in _make_rules(project)]


def _pytest_benchmark(project: _Project) -> Iterator[Suggestion]:
    uses_fixture = r"^\s{0,9}def test\w*\([^)]{0,300}\bbenchmark\b"
    if paths := project.containing(r"(?i)(test|bench|perf).*\.py$", uses_fixture):
        project.covered.update(paths)
        settings = "".join(map(project.text, ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")))
        command = f"{_PYTEST} {shlex.join(paths)}"
        if re.search(r"""[\s"'=](-n ?(auto|logical|\d|["'])|--numprocesses)""", settings):
            command += " -n 0"  # Under xdist, pytest-benchmark measures nothing.
        if "--benchmark-disable" in settings:
            command += " --benchmark-enable"
        yield Suggestion(f"{command} --benchmark-only --benchmark-max-time=0.1", "min", "pytest-benchmark")


def _pyperf(project: _Project) -> Iterator[Suggestion]:
    for path in project.containing(r"\.py$", r"\bpyperf\.Runner\(|^from pyperf import .*\bRunner\b"):
        project.covered.add(path)
        quick = "--processes 1 --values 3 --min-time 0.02 --copy-env --quiet"
        yield Suggestion(f"python {shlex.quote(path)} {quick} -o {_RESULT}", "min", "pyperf")


def _asv(project: _Project) -> Iterator[Suggestion]:
    for path in project.named(r"(^|/)asv\.conf\.jsonc?$")[:3]:
        folder = re.search(r'^[^/\n]*"benchmark_dir": *"([^"]+)"', project.text(path), re.MULTILINE)
        prefix = path.removesuffix(basename(path)) + (folder[1] if folder else "benchmarks")
        project.covered.update(name for name in project.files if name.startswith(prefix))
        # asv drops PYTHONPATH, and would then measure an installed copy of the project.
        command = 'ASV_PYTHONPATH="${PYTHONPATH:-$PWD}" asv run --python=same --dry-run'
        command += " -a rounds=1 -a repeat=3"
        if path != "asv.conf.json":
            command += f" --config {shlex.quote(path)}"
        setup = "test -e ~/.asv-machine.json || asv machine --yes"
        yield Suggestion(command, "min", "asv", setup, protect=[prefix, path])


def _go(project: _Project) -> Iterator[Suggestion]:
    paths = project.containing(r"_test\.go$", r"^func Benchmark")
    modules = [project.nearest(path, "go.mod") or "" for path in paths]
    if not modules and "go.mod" in project.files and len(project.named(r"_test\.go$")) > _MOST_FILES:
        modules = [""]  # A file that was not read may have one.
    for module in dict.fromkeys(modules):
        command = "go test -run '^$' -bench . -benchmem -benchtime 100ms ./..."
        yield Suggestion(_inside(module, command), "min", "go")


def _cargo(project: _Project) -> Iterator[Suggestion]:
    targets: dict[str, list[str]] = {}
    for path in project.containing(r"(^|/)benches/[^/]+(/main)?\.rs$", r"\bcriterion_main!"):
        if (crate := project.nearest(path, "Cargo.toml")) is not None:
            targets.setdefault(crate, []).append(_cargo_target(project, crate, path))
    for crate, names in targets.items():
        # Each target is named, as the library's own harness would refuse Criterion's options.
        cargo = _inside(crate, "cargo bench " + " ".join(f"--bench {shlex.quote(name)}" for name in names))
        quick = "--warm-up-time 1 --measurement-time 1 --sample-size 10 --nresamples 2000 --noplot"
        setup = f"{cargo} --no-run"
        yield Suggestion(f"{cargo} -- {quick}", "min", "criterion", setup, protect=[f"{crate}benches"])
    if not targets and "Cargo.toml" in project.files:
        harness = project.containing(r"\.rs$", r"#\[bench\]")
        if harness or project.named("^benches/"):
            goal: Goal | None = "min" if harness else None
            yield Suggestion("cargo bench", goal, "cargo-bench", "cargo bench --no-run", protect=["benches"])


def _cargo_target(project: _Project, crate: str, path: str) -> str:
    for table in project.text(f"{crate}Cargo.toml").split("[[bench]]")[1:]:
        own = table.partition("\n[")[0]
        keys = dict(re.findall(r"""^(name|path) *= *["'](.+?)["']""", own, re.MULTILINE))
        if "name" in keys and crate + keys.get("path", "") == path:
            return str(keys["name"])
    return basename(splitext(path)[0].removesuffix("/main"))


def _vitest(project: _Project) -> Iterator[Suggestion]:
    paths = project.named(r"\.bench(mark)?\.[cm]?[jt]sx?$")
    for package in dict.fromkeys(project.nearest(path, "package.json") for path in paths[:_MOST_FILES]):
        manifests = project.text(f"{package}package.json") + project.text("package.json")
        if package is None or "vitest" not in manifests:
            continue
        project.covered |= {f"npm:{name}" for name, body in _npm_scripts(project).items() if "vitest" in body}
        command = _inside(package, f"npx --no vitest bench --run --outputJson {_RESULT}")
        link = _node_modules(project, package)
        yield Suggestion(command, "max", "vitest", link=link, protect=["*.bench.*", "*.benchmark.*"])


def _benchmark_js(project: _Project) -> Iterator[Suggestion]:
    for path in project.containing(r"\.[cm]?js$", r"""(require\(|from )["']benchmark["']"""):
        project.covered.add(path)
        link = _node_modules(project, project.nearest(path, "package.json") or "")
        yield Suggestion(f"node {shlex.quote(path)}", "max", "benchmark-js", link=link)


def _node_modules(project: _Project, package: str) -> list[str]:
    """Where a package's dependencies are installed: npm and Yarn keep a workspace's at the root."""
    if '"workspaces"' in project.text("package.json"):
        return ["node_modules"]
    if package and "pnpm-workspace.yaml" in project.files:
        return ["node_modules", f"{package}node_modules"]
    return [f"{package}node_modules"]


def _cmake(project: _Project) -> Iterator[Suggestion]:
    quick_catch2 = "'*,[!benchmark]' --benchmark-samples 20 --benchmark-resamples 1000"
    tools = {
        "google-benchmark": (r"benchmark/benchmark\.h", "--benchmark_min_time=0.05"),
        "catch2": (r'\bBENCHMARK(_ADVANCED)?\(\s*"', quick_catch2),
    }
    if "CMakeLists.txt" not in project.files:
        return
    for tool, (content, quick) in tools.items():
        targets, paths = {}, project.containing(r"\.(cc|cpp|cxx)$", content)
        for path in paths:
            folder = project.nearest(path, "CMakeLists.txt") or ""
            script = project.text(f"{folder}CMakeLists.txt")
            for name, sources in re.findall(r"add_executable\(\s*([\w.-]+)\s([^)]{0,5000})\)", script):
                if basename(path) in map(basename, sources.replace('"', " ").split()):
                    targets[name] = f"build/pevo/{folder}{name}"
        for name, program in targets.items():
            configure = "cmake -S . -B build/pevo -DCMAKE_BUILD_TYPE=Release"
            setup = f"{configure} && cmake --build build/pevo --target {name}"
            yield Suggestion(f"{shlex.quote(program)} {quick}", "min", tool, setup, protect=paths)


def _jmh(project: _Project) -> Iterator[Suggestion]:
    # One mode for all, so that the goal is known and the cases share a mean.
    quick = f"-bm avgt -tu ns -f 1 -wi 2 -w 500ms -i 3 -r 500ms -rf json -rff {_RESULT}"
    sources = project.containing(r"\.(java|kt)$", r"@Benchmark\b")
    for path in project.containing(r"(^|/)pom\.xml$", "jmh-core"):
        name = re.search(r"<(?:uberjar\.name|finalName)>([\w.-]+)<", project.text(path))
        jar = f"{path.removesuffix('pom.xml')}target/{name[1] if name else 'benchmarks'}.jar"
        where = "" if "pom.xml" in project.files else f" -f {shlex.quote(path)}"
        setup = f"mvn -q{where} package -DskipTests"
        yield Suggestion(f"java -jar {shlex.quote(jar)} {quick}", "min", "jmh", setup, protect=sources)
    for path in project.containing(r"(^|/)build\.gradle(\.kts)?$", r"me\.champeau\.(gradle\.)?jmh"):
        jars = shlex.quote(path.removesuffix(basename(path)) + "build/libs/") + "*-jmh.jar"
        gradle = "./gradlew" if "gradlew" in project.files else "gradle"
        yield Suggestion(f"java -jar {jars} {quick}", "min", "jmh", f"{gradle} -q jmhJar", protect=sources)


def _dotnet(project: _Project) -> Iterator[Suggestion]:
    for path in project.containing(r"\.[cf]sproj$", r'Include="BenchmarkDotNet"'):
        command = f"dotnet run -c Release --project {shlex.quote(path)} -- --filter '*' --job short"
        sources = project.containing(r"\.[cf]s$", r"\[<?Benchmark\b")
        yield Suggestion(command, "min", "benchmarkdotnet", protect=sources)


def _shell_tools(project: _Project) -> Iterator[Suggestion]:
    """hyperfine and timeit, in Makefile rules, npm scripts and shell scripts."""
    places: list[tuple[str, str, str, str | None]] = []
    for name, (needs, recipe) in _make_rules(project).items():
        places.append((f"make:{name}", f"make -s {name}", recipe, f"make -s {needs}" if needs else None))
    for name, body in _npm_scripts(project).items():
        places.append((f"npm:{name}", f"npm run --silent {shlex.quote(name)}", body, None))
    for path in project.containing(r"\.(ba)?sh$", "hyperfine|timeit"):
        places.append((path, f"bash {shlex.quote(path)}", project.text(path), None))
    for key, whole, body, setup in places:
        steps = [line.strip().lstrip("@") for line in body.replace("\\\n", " ").splitlines()]
        steps = [step for step in steps if step and not re.match(r"#|set -", step)]
        found = _SHELL_TOOL.search("\n".join(steps))
        if not found:
            continue
        project.covered.add(key)
        tool = "timeit" if found[1] else "hyperfine"
        has_packages = key.startswith("npm:") and "ependencies" in project.text("package.json")
        link = ["node_modules"] if has_packages else []
        # Only a lone command can be given other options: more steps, or variables, need their own context.
        quick = None if steps[1:] or link or "$" in f"{steps[0]}{setup}" else _quick(steps[0])
        yield Suggestion(quick or whole, "min", tool, setup if quick else None, link)


def _quick(command: str) -> str | None:
    """A plain call of hyperfine or timeit with few repeats, and no export that may change a tracked file."""
    if re.search(r"[;&|<>`*?~#]", re.sub(r"""'[^']*'|"[^"]*\"""", "", command)):
        return None
    try:
        program, *words = shlex.split(command)
    except ValueError:
        return None
    if words[:2] == ["-m", "timeit"] and "python" in program:
        repeats = [] if any(word.startswith(("-r", "--repeat")) for word in words) else ["-r", "2"]
        return shlex.join([program, *words[:2], *repeats, *words[2:]])
    if program != "hyperfine":
        return None
    kept, rest = [], iter(words)
    for word in rest:
        if not (option := _HYPERFINE_REPLACED.fullmatch(word)):
            kept.append(word)
        elif not option[2]:
            next(rest, None)
    return f"hyperfine --warmup 1 --runs 3 --export-json {_RESULT} {shlex.join(kept)}"


def _plain_scripts(project: _Project) -> Iterator[Suggestion]:
    commands = {
        path: f"{_RUNNERS[match[1]]} {shlex.quote(path)}"
        for path in sorted(project.files)
        if (match := _PLAIN_SCRIPT.fullmatch(path)) and match[1] in _RUNNERS and "conftest" not in path
    }
    names = ("bench", "benchmark")
    commands |= {f"npm:{name}": f"npm run --silent {name}" for name in names if name in _npm_scripts(project)}
    commands |= {f"make:{name}": f"make -s {name}" for name in names if name in _make_rules(project)}
    return (Suggestion(command) for key, command in commands.items() if key not in project.covered)


def _npm_scripts(project: _Project) -> dict[str, str]:
    try:
        return {name: str(body) for name, body in json.loads(project.text("package.json"))["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _make_rules(project: _Project) -> dict[str, tuple[str, str]]:
    """Each target's prerequisites and recipe."""
    text = project.text("Makefile").replace("\\\n", " ")
    rules = re.findall(r"^(\w[\w-]*) *:(?![=:])([^#\n]*).*((?:\n\t.*)*)", text, re.MULTILINE)
    return {name: (needs.replace("|", "").strip(), recipe) for name, needs, recipe in rules}


def _inside(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder.rstrip('/'))} && {command}" if folder else command
