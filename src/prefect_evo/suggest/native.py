"""The benchmark tools and tests of Go, Rust, and projects that CMake builds."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, dirname, splitext

from prefect_evo.scores.formats import native as formats
from prefect_evo.suggest.project import MOST_FILES, Project, table, texts
from prefect_evo.suggest.suggestion import (
    CASE,
    Cases,
    Suggestion,
    Tests,
    aside,
    chain,
    exactly,
    inside,
    lines_like,
)

CMAKE_FOLDER = "build/pevo"
_ALL_CORES = '--parallel "$(getconf _NPROCESSORS_ONLN)"'
_WITH_LINES = "CARGO_PROFILE_BENCH_DEBUG=1"
"""A profile needs the files and lines."""
_RUST_TOOLS = {
    "criterion": r"\bcriterion_main!",
    "divan": r"\bdivan::main\(",
    "cargo-bench": r"^\s*#\[bench\]",
}


def benchmarks(project: Project) -> Iterator[Suggestion]:
    yield from _go(project)
    yield from _cargo(project)
    yield from _cmake(project)


def tests(project: Project, benchmark: Suggestion | None) -> Iterator[Tests]:
    if "go.mod" in project.files:
        yield Tests("go test ./...", "go")
    if "Cargo.toml" in project.files:
        members = " --workspace" if "workspace" in project.data("Cargo.toml") else ""
        yield Tests(f"cargo test --no-fail-fast{members}", "rust")
    if "CMakeLists.txt" in project.files and project.containing(
        r"CMakeLists\.txt$", r"(?i)enable_testing|\(CTest\)"
    ):
        built = re.search(r"cmake -S \. -B (\S+)", benchmark.build if benchmark else "")
        folder = built[1] if built else CMAKE_FOLDER
        ctest = f"ctest --test-dir {folder} --output-on-failure --no-tests=error"
        yield Tests(
            chain(cmake_build(folder), ctest), "cmake", "" if built else cmake_configure(project, folder)
        )


def cmake_configure(project: Project, folder: str) -> str:
    """An optimized build with line numbers, and with the tests and benchmarks that are off by default."""
    options = re.findall(
        r"""(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(\S*?)\s*\)""", project.text("CMakeLists.txt")
    )
    wanted = re.compile(r"(?i)(^|_)(TESTS?|TESTING|BENCH|BENCHMARKS?)$")
    off = [name for name, default in options if wanted.search(name) and default.upper() != "ON"]
    flags = "".join(f" -D{name}=ON" for name in off)
    return f"CFLAGS=-g1 CXXFLAGS=-g1 cmake -S . -B {folder} -DCMAKE_BUILD_TYPE=Release{flags}"


def cmake_build(folder: str, target: str = "") -> str:
    return f"cmake --build {folder} {_ALL_CORES}" + (f" --target {shlex.quote(target)}" if target else "")


def _go(project: Project) -> Iterator[Suggestion]:
    packages = defaultdict[str, list[str]](list)
    for path in project.containing(r"_test\.go$", r"^func Benchmark"):
        module = project.nearest(path, "go.mod") or ""
        packages[module].append(f"./{dirname(path.removeprefix(module))}")
    if "go.mod" in project.files and len(project.named(r"_test\.go$")) > MOST_FILES:
        packages[""] = ["./..."]  # A file that was not read may have one.
    for module in sorted(packages, key=len):
        where = shlex.join(dict.fromkeys(packages[module]))
        command = inside(module, f"go test -run '^$' -bench {CASE} -benchmem -benchtime 100ms {where}")
        listing = command.replace(CASE, ".").replace("100ms", "1x")
        cases = Cases(command, listing=listing, names_in=_go_names, pattern_of=_go_pattern)
        build = aside(module, "go mod download") if f"{module}go.sum" in project.files else ""
        yield Suggestion(command.replace(CASE, "."), "min", "go", "go", build, cases=cases)


def _go_names(output: str) -> list[str]:
    names = (case.name[case.name.index("Benchmark") :] for case in formats.go(output))
    return list(dict.fromkeys(names))


def _go_pattern(name: str) -> str:
    return "/".join(map(exactly, name.split("/")))


def _cargo(project: Project) -> Iterator[Suggestion]:
    for tool, sign in _RUST_TOOLS.items():
        places = r"(^|/)benches/[^/]+(/main)?\.rs$" + (r"|(^|/)src/.*\.rs$" if tool == "cargo-bench" else "")
        crates = defaultdict[str, list[str]](list)
        for path in project.containing(places, sign):
            if (crate := project.nearest(path, "Cargo.toml")) is not None:
                crates[crate].append(path)
        for crate, paths in crates.items():
            yield _crate(project, tool, crate, paths)


def _crate(project: Project, tool: str, crate: str, paths: list[str]) -> Suggestion:
    # Each target is named, as the library's own harness would refuse another tool's options.
    targets = dict.fromkeys(_cargo_target(project, crate, path) for path in paths)
    variables = (
        f"RUSTC_BOOTSTRAP=1 {_WITH_LINES}" if tool == "cargo-bench" else _WITH_LINES
    )  # `#[bench]` is unstable.
    cargo = f"{variables} cargo bench {' '.join(targets)}"
    listing, names_in = inside(crate, f"{cargo} -- --list"), lines_like(r"^(.+): bench(?:mark)?$")
    cases, quick = None, "--max-time 0.1"
    if tool == "criterion":
        takes_fractions = not re.search(r'criterion\b.*"\^?0\.[23]', project.text(f"{crate}Cargo.toml"))
        times = (
            "--warm-up-time 0.1 --measurement-time 0.3"
            if takes_fractions
            else "--warm-up-time 1 --measurement-time 1"
        )
        quick = f"{times} --sample-size 10 --nresamples 2000 --noplot"
        cases = Cases(inside(crate, f"{cargo} -- {quick} {CASE}"), (), listing, names_in, pattern_of=exactly)
    elif tool == "cargo-bench":
        quick = ""
        cases = Cases(inside(crate, f"{cargo} -- --exact {CASE}"), (), listing, names_in)
    command = inside(crate, f"{cargo} -- {quick}".removesuffix(" -- "))
    build = aside(crate, f"{cargo} --no-run")
    return Suggestion(command, "min", tool, "rust", build, files=[f"{crate}benches"], cases=cases)


def _cargo_target(project: Project, crate: str, path: str) -> str:
    """The options that choose the target which holds a file."""
    if path.startswith(f"{crate}src/"):
        return "--lib"
    name, declared = basename(splitext(path)[0].removesuffix("/main")), project.data(f"{crate}Cargo.toml")
    for target in map(table, declared["bench"] if isinstance(declared.get("bench"), list) else ()):
        if crate + str(target.get("path")) == path or target.get("name") == name:
            features = ",".join(texts(target.get("required-features")))
            options = [
                "--bench",
                str(target.get("name", name)),
                *(["--features", features] if features else []),
            ]
            return shlex.join(options)
    return f"--bench {shlex.quote(name)}"


def _cmake(project: Project) -> Iterator[Suggestion]:
    if "CMakeLists.txt" not in project.files:
        return
    signs = {"google-benchmark": r"benchmark/benchmark\.h", "catch2": r'\bBENCHMARK(_ADVANCED)?\(\s*"'}
    for tool, sign in signs.items():
        paths = project.containing(r"\.(cc|cpp|cxx)$", sign)
        for name in list(dict.fromkeys(_cmake_target(project, path) for path in paths))[:3]:
            # Only the build knows in which folder it puts a program.
            program = f'"$(find {CMAKE_FOLDER} -type f -name {shlex.quote(name)})"'
            build = chain(cmake_configure(project, CMAKE_FOLDER), cmake_build(CMAKE_FOLDER, name))
            command = (
                f"{program} '*,[!benchmark]' --order decl --benchmark-samples 20 --benchmark-resamples 1000"
            )
            cases = None
            if tool == "google-benchmark":
                command, listing = f"{program} --benchmark_min_time=0.05", f"{program} --benchmark_list_tests"
                names_in = lines_like(r"^[A-Za-z_](?!:)\S*(?:, \S+)*$")
                cases = Cases(
                    f"{command} --benchmark_filter={CASE}", (), listing, names_in, pattern_of=exactly
                )
            yield Suggestion(command, "min", tool, "cmake", build, files=paths, cases=cases)


def _cmake_target(project: Project, path: str) -> str:
    """The program that lists a source. Where a function or a loop declares it, it has the source's name."""
    script = project.text(f"{project.nearest(path, 'CMakeLists.txt') or ''}CMakeLists.txt")
    declared = re.findall(r"(?i)(?:add_executable|target_sources)\s*\(\s*([\w.-]+)\s([^)]{0,5000})\)", script)
    for name, sources in declared:
        if basename(path) in map(basename, sources.replace('"', " ").split()):
            return str(name)
    return splitext(basename(path))[0]
