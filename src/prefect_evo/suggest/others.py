"""The tools of Java and .NET, tools that time any command, and plain scripts."""

import re
import shlex
from collections.abc import Iterator
from posixpath import basename

from prefect_evo.suggest.project import Project
from prefect_evo.suggest.suggestion import RESULT, Language, Suggestion, Tests

_RUNNERS: dict[str, tuple[str, Language]] = {
    "py": ("python", "python"),
    "js": ("node", "node"),
    "mjs": ("node", "node"),
    "sh": ("sh", ""),
    "rb": ("ruby", ""),
}
_LANGUAGES: dict[str, Language] = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".tsx"), "node"),
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".hpp"), "cmake"),
}
_PLAIN_SCRIPT = re.compile(
    r"(?:(?:bench\w*|evals?)/[a-z]\w*|(?:(?:scripts|tests?|perf\w*)/)?bench\w*|(?:scripts/)?eval\w*)\.(\w+)",
    re.I,
)
_TESTS_BY_FILE = {"pom.xml": "mvn -q test", "gradlew": "./gradlew test", ".rspec": "bundle exec rspec"}
_HYPERFINE_REPLACED = re.compile(r"(-[wrmM]|--(?:warmup|runs|min-runs|max-runs|style|export-\w+))(=.*|\d+)?")
_SHELL_TOOL = re.compile(r"(?:^|[;&|] ?)hyperfine (?!--version|-V)|-m ?(timeit)\b", re.MULTILINE)


def language_of(project: Project) -> Language:
    return _LANGUAGES.get(project.main_suffix, "")


def benchmarks(project: Project) -> Iterator[Suggestion]:
    for finder in (_jmh, _dotnet, _shell_tools, _make_targets, _plain_scripts):
        yield from finder(project)


def tests(project: Project, benchmark: Suggestion | None) -> Iterator[Tests]:
    yield from (Tests(command) for name, command in _TESTS_BY_FILE.items() if name in project.files)
    yield from (Tests(f"make {name}") for name in ("test", "check") if name in project.make_rules)


def _jmh(project: Project) -> Iterator[Suggestion]:
    # One mode for all, so that the goal is known and the cases share a mean.
    quick = f"-bm avgt -tu ns -f 1 -wi 2 -w 500ms -i 3 -r 500ms -rf json -rff {RESULT}"
    sources = project.containing(r"\.(java|kt)$", r"@Benchmark\b")
    for path in project.containing(r"(^|/)pom\.xml$", "jmh-core"):
        name = re.search(r"<(?:uberjar\.name|finalName)>([\w.-]+)<", project.text(path))
        jar = f"{path.removesuffix('pom.xml')}target/{name[1] if name else 'benchmarks'}.jar"
        where = "" if "pom.xml" in project.files else f" -f {shlex.quote(path)}"
        setup = f"mvn -q{where} package -DskipTests"
        yield Suggestion(f"java -jar {shlex.quote(jar)} {quick}", "min", "jmh", build=setup, files=sources)
    for path in project.containing(r"(^|/)build\.gradle(\.kts)?$", r"me\.champeau\.(gradle\.)?jmh"):
        jars = shlex.quote(path.removesuffix(basename(path)) + "build/libs/") + "*-jmh.jar"
        gradle = "./gradlew" if "gradlew" in project.files else "gradle"
        yield Suggestion(
            f"java -jar {jars} {quick}", "min", "jmh", build=f"{gradle} -q jmhJar", files=sources
        )


def _dotnet(project: Project) -> Iterator[Suggestion]:
    for path in project.containing(r"\.[cf]sproj$", r'Include="BenchmarkDotNet"'):
        command = f"dotnet run -c Release --project {shlex.quote(path)} -- --filter '*' --job short"
        sources = project.containing(r"\.[cf]s$", r"\[<?Benchmark\b")
        yield Suggestion(command, "min", "benchmarkdotnet", files=sources)


def _shell_tools(project: Project) -> Iterator[Suggestion]:
    """hyperfine and timeit, in Makefile rules, npm scripts and shell scripts."""
    places: list[tuple[str, str, str, str]] = []
    for name, (needs, recipe) in project.make_rules.items():
        places.append((f"make:{name}", f"make -s {name}", recipe, f"make -s {needs}" if needs else ""))
    for name, body in project.scripts().items():
        places.append((f"npm:{name}", f"npm run --silent {shlex.quote(name)}", body, ""))
    for path in project.containing(r"\.(ba)?sh$", "hyperfine|timeit"):
        places.append((path, f"bash {shlex.quote(path)}", project.text(path), ""))
    for key, whole, body, setup in places:
        steps = [line.strip().lstrip("@") for line in body.replace("\\\n", " ").splitlines()]
        steps = [step for step in steps if step and not re.match(r"#|set -", step)]
        found = _SHELL_TOOL.search("\n".join(steps))
        if not found:
            continue
        project.covered.add(key)
        tool = "timeit" if found[1] else "hyperfine"
        has_packages = key.startswith("npm:") and "ependencies" in project.text("package.json")
        # Only a lone command can be given other options: more steps, or variables, need their own context.
        quick = None if steps[1:] or has_packages or "$" in f"{steps[0]}{setup}" else _quick(steps[0])
        language = "node" if has_packages else language_of(project)
        yield Suggestion(quick or whole, "min", tool, language, setup if quick else "")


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
    return f"hyperfine --warmup 1 --runs 3 --export-json {RESULT} {shlex.join(kept)}"


def _make_targets(project: Project) -> Iterator[Suggestion]:
    for name in ("bench", "benchmark"):
        if name not in project.make_rules or f"make:{name}" in project.covered:
            continue
        needs, recipe = project.make_rules[name]
        if re.search(rf"-o +(\$@|{name})(\s|$)", recipe):  # It only builds the program.
            yield Suggestion(f"./{name}", build=f"make -s {name}")
        else:
            build = f"make -s {needs}" if needs and "$" not in needs else ""
            yield Suggestion(f"make -s {name}", language=language_of(project), build=build)


def _plain_scripts(project: Project) -> Iterator[Suggestion]:
    def likeliest_first(path: str) -> tuple[bool, str]:
        return not re.search(r"(^|/)(bench(mark)?s?|run|main|index)\.", path), path

    for path in sorted(project.files, key=likeliest_first):
        match = _PLAIN_SCRIPT.fullmatch(path)
        if match and match[1] in _RUNNERS and "conftest" not in path and path not in project.covered:
            runner, language = _RUNNERS[match[1]]
            yield Suggestion(
                f"{runner} {shlex.quote(path)}", language=language or language_of(project), files=[path]
            )
