"""The commands that a project's files suggest."""

import pytest

from prefect_evo.suggest import benchmarks_of, environments_of
from prefect_evo.suggest import tests_of as found_tests
from prefect_evo.suggest.project import Project
from prefect_evo.suggest.slow_command import ways_to_run


def project_of(files):
    return Project(files, lambda paths: [files[path].encode() for path in paths])


def suggested(files):
    return benchmarks_of(project_of(files))


def environment(files, ignored=()):
    """The first that would be tried for the first benchmark."""
    return next(environments_of(project_of(files), suggested(files)[0], list(ignored)))


@pytest.fixture
def programs(monkeypatch):
    """The names of those that the user has."""
    monkeypatch.setattr("shutil.which", (names := {"python"}).__contains__)
    return names


CMAKE = {"CMakeLists.txt": "add_subdirectory(perf)", "perf/CMakeLists.txt": "add_executable(sums\n  a.cc)"}
PROJECTS = [
    (
        "pytest-benchmark",
        {"bench/bench_a.py": "def test_a(\n    data, benchmark\n): ..."},
        "bench/bench_a.py --bench",
    ),
    ("pyperf", {"bench.py": "runner = pyperf.Runner()"}, "python bench.py --processes 1"),
    (
        "asv",
        {"perf/asv.conf.json": "{}", "perf/benchmarks/suite.py": "class A:\n  def time_a(self): ..."},
        "perf/benchmarks suite.A.time_a",
    ),
    (
        "pytest-codspeed",
        {"test_a.py": "pytestmark = pytest.mark.benchmark()", "tox.ini": "deps = pytest-codspeed"},
        "test_a.py --codspeed",
    ),
    ("divan", {"Cargo.toml": "", "benches/a.rs": "fn main() { divan::main(); }"}, "--bench a -- --max-time"),
    ("mitata", {"bench.mjs": "import { run } from 'mitata'"}, "node bench.mjs"),
    (
        "google-benchmark",
        {
            "CMakeLists.txt": 'add_executable(sums "")\ntarget_sources(sums PRIVATE "a.cc")',
            "a.cc": '#include "benchmark/benchmark.h"',
        },
        "-name sums",
    ),
    (
        "vitest",
        {"package.json": '{"devDependencies": {"vitest": "^5.1.0"}}', "a.bench.ts": ""},
        "--reporter=json --outputFile",
    ),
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
        "-name sums",
    ),
    ("catch2", {**CMAKE, "perf/a.cc": 'BENCHMARK("sum") {};'}, "--benchmark-samples"),
    ("jmh", {"pom.xml": "<artifactId>jmh-core</artifactId>"}, "java -jar target/benchmarks.jar"),
    (
        "benchmarkdotnet",
        {"B/B.csproj": '<PackageReference Include="BenchmarkDotNet"/>'},
        "--project B/B.csproj",
    ),
    (
        "vitest",
        {
            "package.json": '{"scripts": {"bench": "vitest bench"}, "devDependencies": {"vitest": "4"}}',
            "a.bench.ts": "",
        },
        "vitest bench --run --outputJson",
    ),
]


@pytest.mark.parametrize(("tool", "files", "part"), PROJECTS, ids=[project[0] for project in PROJECTS])
def test_a_tool_is_found_and_suggested_once(tool, files, part):
    (found,) = suggested(files)
    assert (found.tool, found.goal) == (tool, "max" if tool == "vitest" else "min")
    assert part in found.title


def test_plain_scripts_come_after_a_tool_and_have_no_goal():
    files = {
        "bench.py": "",
        "Makefile": "bench:\n\t./a\ntest:\n\t./t",
        "tests/test_a.py": "def test(benchmark): ...",
    }
    first, *others = suggested(files)
    assert {(one.command, one.goal) for one in others} == {("python bench.py", None), ("make -s bench", None)}
    tests = [one.command for one in found_tests(project_of(files), first)]
    assert tests[-2:] == ["python -m pytest -q --benchmark-skip", "make test"]


def test_pytest_settings_that_turn_benchmarks_off_are_overridden():
    files = {"test_a.py": "def test(benchmark): ...", "pytest.ini": "addopts = -n auto --benchmark-disable"}
    assert " -n 0 --benchmark-enable " in suggested(files)[0].command


def test_hyperfine_loses_its_own_repeats_and_exports():
    recipe = "speed: prog\n\t@hyperfine --warmup=9 -r 50 --export-markdown README.md \\\n\t  './prog 1' -N\n"
    (found,) = suggested({"Makefile": recipe})
    assert "--runs 3 --export-json \"$EVO_RESULT_PATH\" './prog 1' -N" in found.command
    assert found.build == "make -s prog"
    (found,) = suggested({"Makefile": "speed: prog\n\thyperfine $(BIN)\n"})
    assert (found.command, found.build) == ("make -s speed", "")


def test_a_large_project_costs_a_bounded_number_of_reads():
    files = {
        f"src/m{n}/a_test.{end}": "" for n in range(2000) for end in ("py", "go", "js", "rs", "sh", "cc")
    }
    files |= {"z/z/z/perf.py": "pyperf.Runner()", "vendor/bench.py": "pyperf.Runner()", "package.json": "[1"}
    asked = []
    found = benchmarks_of(
        Project(files, lambda paths: asked.extend(paths) or [files[one].encode() for one in paths])
    )
    assert [each.command.split()[1] for each in found] == ["z/z/z/perf.py"]
    assert len(asked) == len(set(asked)) < 400


def test_a_bench_attribute_in_a_data_file_is_no_benchmark():
    assert not suggested({"Cargo.toml": "", "benchmarks/haystacks/code.rs": "#[bench]"})


@pytest.mark.parametrize(("package", "tool"), [("tinybench", "tinybench"), ("benchmark", "benchmark-js")])
def test_a_scripts_build_goes_into_set_up_and_its_tool_is_found_behind_a_helper(package, tool):
    files = {
        "package.json": '{"scripts": {"bench": "npm run build && node perf/run.js"}}',
        "perf/run.js": "import { suite } from './helper.js'",
        "perf/helper.js": f"import Tool from '{package}'\nexport const suite = 1",
    }
    with_cases, plain = suggested(files)
    assert (with_cases.tool, with_cases.build, plain.command) == (tool, "npm run build", "node perf/run.js")


SPEED = {"bench/speed.py": "pyperf.Runner()", "tests/test_a.py": "import unittest"}
PYPROJECT = """\
[project]
name = "a"
optional-dependencies = { testing = ["pytest"], fast = ["lxml"], docs = ["sphinx"] }
[dependency-groups]
base = ["attrs"]
benchmark = [{ include-group = "base" }, "psutil"]
lint = ["ruff"]
"""
WORKFLOW = {".github/workflows/tests.yml": "run: pip install -e .[testing,fast] -r requirements/test.txt"}


def test_a_uv_project_is_installed_as_it_is_locked_and_gets_the_tool_that_it_lacks(programs):
    files = SPEED | {
        "uv.lock": "",
        "pyproject.toml": '[project]\nname = "a"\n[tool.uv.workspace]\nmembers = []',
    }
    assert "-m venv .venv-tools" in environment(files).setup("")
    programs.add("uv")
    setup = "uv sync -q --frozen --all-packages && uv pip install -q --python .venv pyperf"
    assert environment(files).setup("") == setup
    assert found_tests(project_of(files))[0].command == "python -m unittest discover -s tests"


def test_extras_groups_and_requirements_for_measuring_are_installed_and_no_others(programs):
    files = (
        SPEED
        | WORKFLOW
        | {"pyproject.toml": PYPROJECT, "requirements/test.txt": "", "requirements/doc.txt": ""}
    )
    install = "pip install -q -e '.[testing,fast]' psutil attrs -r requirements/test.txt pyperf pytest"
    assert environment(files).setup("") == f"python3 -m venv .venv && .venv/bin/{install}"


def test_poetry_installs_into_the_workspace(programs):
    programs.add("poetry")
    setup = environment(SPEED | {"poetry.lock": "", "pyproject.toml": "[build-system]"}).setup("")
    assert setup.startswith("python3 -m venv .venv && . .venv/bin/activate && poetry install")


def test_only_a_missing_package_that_the_project_names_is_installed(programs):
    own = environment(SPEED | {"pyproject.toml": PYPROJECT})
    assert own.mended("ModuleNotFoundError: No module named 'lxml'").setup("").endswith(" lxml")
    assert own.mended("ModuleNotFoundError: No module named 'strangers_package'") is None


def test_pytest_gets_the_folders_that_the_project_gives_it():
    tox = "[testenv]\ncommands = pytest --cov=a {posargs:tests/}\n[testenv:b]\ncommands = pytest bench"
    assert found_tests(project_of(SPEED | {"tox.ini": tox}))[0].command == "python -m pytest -q tests/"


@pytest.mark.parametrize(
    ("lock", "text", "install"),
    [
        ("package-lock.json", "", "npm ci"),
        ("pnpm-lock.yaml", "", "npx --yes pnpm@10 install --frozen-lockfile"),
        ("yarn.lock", "", "npx --yes yarn@1 install --frozen-lockfile"),
        ("yarn.lock", "__metadata:", "npx --yes --package @yarnpkg/cli-dist@4 yarn install --immutable"),
    ],
)
def test_a_workspace_of_packages_is_installed_by_its_own_manager(programs, lock, text, install):
    files = {"package.json": '{"workspaces": ["p/*"]}', "p/a/bench.js": "require('benchmark')", lock: text}
    assert environment(files).setup("") == install


def test_ctest_comes_before_a_make_target_and_its_option_is_turned_on():
    cmake = 'option(A_BUILD_TESTS "Tests" OFF)\nenable_testing()'
    first, second = found_tests(
        project_of({"CMakeLists.txt": cmake, "Makefile": "test:\n\t./demo", "a.c": ""})
    )
    assert (
        "ctest" in first.command
        and first.build.endswith("-DA_BUILD_TESTS=ON")
        and second.command == "make test"
    )


def test_what_a_slow_command_first_builds_is_not_timed():
    (way,) = ways_to_run(project_of({}), "cc -O2 a.c -o a && ./a big.json | sort")
    assert (way.build, way.command) == ("cc -O2 a.c -o a", "./a big.json | sort")


def test_google_benchmarks_list_gives_its_cases_and_none_of_its_remarks():
    (found,) = suggested({**CMAKE, "perf/a.cc": "#include <benchmark/benchmark.h>"})
    listed = "Running ./sums\nB\nBM_sum<int, 2>/8\n***WARNING*** debug build\n"
    assert found.cases.names_in(listed) == ["B", "BM_sum<int, 2>/8"]
