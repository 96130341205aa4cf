"""The commands that a project's files suggest."""

import pytest

from prefect_evo.config.suggest import Suggestion, suggest


def suggested(files):
    return suggest(files, lambda paths: [files[path].encode() for path in paths])


CMAKE = {"CMakeLists.txt": "add_subdirectory(perf)", "perf/CMakeLists.txt": "add_executable(sums\n  a.cc)"}
PROJECTS = [
    (
        "pytest-benchmark",
        {"bench/bench_a.py": "def test_a(\n    data, benchmark\n): ..."},
        "bench/bench_a.py --bench",
    ),
    ("pyperf", {"bench.py": "runner = pyperf.Runner()"}, "python bench.py --processes 1"),
    ("asv", {"asv.conf.json": "{}", "benchmarks/suite.py": ""}, "asv run --python=same"),
    ("timeit", {"speed.sh": "#!/bin/sh\npython -m timeit 'f(1)'"}, "python -m timeit -r 2 'f(1)'"),
    ("hyperfine", {"package.json": '{"scripts": {"bench": "hyperfine -r 50 ./a"}}'}, 'PATH" ./a'),
    (
        "go",
        {"x/go.mod": "", "x/p/a_test.go": "func BenchmarkA(b *testing.B) {}"},
        "cd x && go test -run '^$'",
    ),
    ("cargo-bench", {"Cargo.toml": "", "src/lib.rs": "#[bench]"}, "cargo bench"),
    (
        "criterion",
        {
            "Cargo.toml": '[[bench]]\nname = "all"\npath = "benches/a.rs"',
            "benches/a.rs": "criterion_main!(b);",
        },
        "cargo bench --bench all -- --warm-up-time",
    ),
    (
        "google-benchmark",
        {**CMAKE, "perf/a.cc": "#include <benchmark/benchmark.h>"},
        "build/pevo/perf/sums --",
    ),
    ("catch2", {**CMAKE, "perf/a.cc": 'BENCHMARK("sum") {};'}, "--benchmark-samples"),
    ("jmh", {"pom.xml": "<artifactId>jmh-core</artifactId>"}, "java -jar target/benchmarks.jar"),
    (
        "benchmarkdotnet",
        {"B/B.csproj": '<PackageReference Include="BenchmarkDotNet"/>'},
        "--project B/B.csproj",
    ),
    ("benchmark-js", {"bench.js": "const B = require('benchmark')"}, "node bench.js"),
    (
        "vitest",
        {"package.json": '{"scripts": {"bench": "vitest bench"}}', "a.bench.ts": ""},
        "vitest bench --run",
    ),
]


@pytest.mark.parametrize(("tool", "files", "part"), PROJECTS, ids=[project[0] for project in PROJECTS])
def test_a_tool_is_found_and_suggested_once(tool, files, part):
    (found,) = suggested(files).benchmarks
    assert (found.tool, found.goal) == (tool, "max" if tool in ("vitest", "benchmark-js") else "min")
    assert part in found.command


def test_plain_scripts_come_after_a_tool_and_have_no_goal():
    files = {
        "bench.py": "",
        "Makefile": "bench:\n\t./a\ntest:\n\t./t",
        "tests/test_a.py": "def test(benchmark): ...",
    }
    found = suggested(files)
    assert found.benchmarks[1:] == [Suggestion("python bench.py"), Suggestion("make -s bench")]
    assert found.tests == ["python -m pytest -q --benchmark-skip", "make test"]
    assert suggested({"test_a.py": "def test(): ..."}).tests == ["python -m pytest -q"]


def test_pytest_settings_that_turn_benchmarks_off_are_overridden():
    files = {"test_a.py": "def test(benchmark): ...", "pytest.ini": "addopts = -n auto --benchmark-disable"}
    assert " -n 0 --benchmark-enable " in suggested(files).benchmarks[0].command


def test_hyperfine_loses_its_own_repeats_and_exports():
    recipe = "speed: prog\n\t@hyperfine --warmup=9 -r 50 --export-markdown README.md \\\n\t  './prog 1' -N\n"
    (found,) = suggested({"Makefile": recipe}).benchmarks
    assert "--runs 3 --export-json \"$EVO_RESULT_PATH\" './prog 1' -N" in found.command
    assert found.setup == "make -s prog"
    (found,) = suggested({"Makefile": "speed: prog\n\thyperfine $(BIN)\n"}).benchmarks
    assert (found.command, found.setup) == ("make -s speed", None)


def test_a_large_project_costs_a_bounded_number_of_reads():
    files = {
        f"src/m{n}/a_test.{end}": "" for n in range(2000) for end in ("py", "go", "js", "rs", "sh", "cc")
    }
    files |= {"z/z/z/perf.py": "pyperf.Runner()", "vendor/bench.py": "pyperf.Runner()", "package.json": "[1"}
    asked = []
    found = suggest(files, lambda paths: asked.extend(paths) or [files[path].encode() for path in paths])
    assert [each.command.split()[1] for each in found.benchmarks] == ["z/z/z/perf.py"]
    assert len(asked) == len(set(asked)) < 400


@pytest.mark.parametrize(
    ("lock", "run"), [('name = "pytest-benchmark"', "uv run"), ("", "uv run --with pytest-benchmark")]
)
def test_a_tool_that_uvs_lock_file_lacks_is_added(lock, run):
    files = {"uv.lock": lock, "bench/test_speed.py": "def test_it(benchmark): ..."}
    found = suggest(files, lambda paths: [files[path].encode() for path in paths])
    assert all(command.startswith(f"{run} python") for command in (found.benchmarks[0].command, *found.tests))
