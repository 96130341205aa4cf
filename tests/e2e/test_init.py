"""`pevo init` tries what it proposes: cases, environments, a slow command, a profile and an agent's help."""

import gzip
import json
import shutil
import tomllib
from pathlib import Path

import pytest
from support.model import call, text_of
from support.project import cost

from prefect_evo.config.load import load_config


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"It needs {program}.")


LIBRARY = """\
    def parse(size):
        total = 0
        for number in range(size):
            total += number * number % 7
        return total


    def render(size):
        text = ""
        for number in range(size):
            text = str(number)
        return text
"""
CASES = """\
    import time, lib, pytest

    def test_parse(benchmark):
        benchmark(lib.parse, 200_000)

    def test_rival(benchmark):
        benchmark(lambda: sum(number for number in range(200_000)))

    def test_download(benchmark):
        raise OSError("there is no network")
"""


@pytest.fixture
def library(bare):
    bare.git("rm", "-q", "bench.py")
    bare.commit({"lib.py": LIBRARY})
    return bare


def test_rivals_and_broken_cases_are_left_out_and_the_night_is_foretold(library):
    library.commit({"perf/test_speed.py": CASES})
    said = library.ok("init").out
    assert "never enter the editable code: perf/test_speed.py::test_rival" in said
    assert "give no score: perf/test_speed.py::test_download" in said and "experiments in 8 hours" in said
    config = load_config(library.root)
    assert "::test_parse --bench" in config.benchmark and not config.other_cases
    assert config.gates[0].command == "python -m unittest discover -s tests"


def test_nothing_is_saved_that_gave_no_score(library):
    library.commit({"perf/test_speed.py": "def test_it(benchmark):\n    raise OSError('NO-DATA')\n"})
    library.commit({"Makefile": "test:\n\ttrue\n"})
    said = library.refused("init")
    assert "No benchmark gave a score." in said and "NO-DATA" in said and "is missing" not in said
    assert "look like benchmarks: `" in said and "`make test`" in said
    assert not (library.root / "pevo.toml").exists()


def test_a_score_with_no_plain_goal_asks_for_the_goal_alone(bare):
    said = bare.refused("init")
    assert "it scored 100" in said and "add --goal min" in said and "look like" not in said
    bare.ok("init", "--goal", "max")
    config = load_config(bare.root)
    assert (config.benchmark, config.goal) == ("python bench.py", "max")


GO_STYLE = '. ./costs; for name in "$@"; do eval "echo Benchmark$name 1000 \\$$name ns/op"; done\n'


def test_a_loss_in_a_case_that_was_left_out_holds_the_win_at_the_close(project):
    project.commit({"bench.sh": GO_STYLE, "costs": "Parse=100 Render=100 Write=100\n"})
    project.init("--edit", "costs", benchmark="sh bench.sh Parse", gate=None)
    with (project.root / "pevo.toml").open("a") as file:
        file.write('case_command = "sh bench.sh {case}"\nother_cases = ["Write", "Render", "Missing"]\n')
    (held,) = project.optimize("echo Parse=50 Render=300 Write=100 > costs")
    assert held["status"] == "held" and "BenchmarkRender, which the benchmark leaves out, got 200%" in str(
        held
    )
    assert "1 of the 3 cases" in str(held["caveats"])
    project.verdict(project.new("echo Parse=60 Render=100 Write=200 > costs", "--parent", "baseline")["id"])
    assert "BenchmarkWrite" in project.refused("ship")


NODE = {
    "package.json": json.dumps(
        {
            "name": "toy",
            "scripts": {"bench": "npm run build && node perf.js", "build": "cp src.js out.js"},
            "peerDependencies": {"other": "1"},
        }
    ),
    "src.js": "module.exports = 30\n",
    "perf.js": """\
        const later = () => require("other")
        console.log(`toy completed in ${require("./out.js")}ms\\nother completed in 7ms\\n5% slower`)
    """,
    ".gitignore": "out.js\n",
}


PACKAGES = Path(__file__).parents[2] / ".hosts/node_modules"
SUITES = {
    "benchmark": """\
        const { Suite } = require("benchmark")
        new Suite().add("ours", () => sum(999)).add("rival", () => "a".repeat(999))
          .on("cycle", (event) => console.log(String(event.target))).run()
    """,
    "tinybench": """\
        const bench = new (require("tinybench").Bench)()
        bench.add("ours", () => sum(999)).add("rival", () => "a".repeat(999))
        bench.run().then(() => console.table(bench.table()))
    """,
}


@pytest.mark.parametrize("package", SUITES)
def test_a_node_suite_is_cut_to_the_projects_own_cases(library, monkeypatch, package):
    if not (PACKAGES / package).exists():
        pytest.skip("tests/install-hosts.sh installs it.")
    monkeypatch.setenv("NODE_PATH", str(PACKAGES))
    library.git("rm", "-qr", "tests", "solution.py", "lib.py")
    files = {
        "package.json": json.dumps({"name": "toy", "scripts": {"bench": "node bench.js"}}),
        "sum.js": "module.exports = (n) => [...Array(n).keys()].reduce((a, b) => a + b)\n",
        "bench.js": '        const sum = require("./sum.js")\n' + SUITES[package],
    }
    library.commit(files)
    assert "never enter the editable code: rival" in library.ok("init").out
    said = library.ok("check").err
    assert "ours" in said and "rival" not in said


@needs("npm")
def test_a_scripts_own_line_is_the_score_and_its_build_runs_for_each_edit(library):
    library.git("rm", "-qr", "tests", "solution.py", "lib.py")
    library.commit(NODE)
    assert library.json("init")["score"] == 30
    assert library.verdict(library.new("sed -i s/30/20/ src.js")["id"])["score"] == 20


@needs("node")
def test_each_installed_folder_of_a_workspace_is_linked_where_nothing_can_be_installed(library):
    bench = (
        'require("benchmark"); console.log(`parse x ${require("core")} ops/sec ±1.00% (9 runs sampled)`)\n'
    )
    files = {
        "package.json": '{"name": "root"}',
        "p/core/index.js": 'module.exports = require("ten") * 10\n',
        "p/core/package.json": "{}",
        "p/app/bench.js": bench,
        ".gitignore": "node_modules\n",
    }
    library.commit(files)
    library.write({"p/core/node_modules/ten.js": "module.exports = 10"})
    library.write({"p/app/node_modules/benchmark.js": "module.exports = class {}"})
    (library.root / "p/app/node_modules/core").symlink_to("../../core")
    assert library.json("init")["goal"] == "max"
    assert library.verdict(library.new("sed -i 's/\\* 10/* 20/' p/core/index.js")["id"])["score"] == 200


APP = """\
    import sys, time, solution

    time.sleep(solution.COST / 250)
    print("doubled:", solution.double(21))
    open("report.txt", "w").write(str(solution.double(5)))
"""


def test_any_slow_command_becomes_a_study_whose_output_must_stay(library):
    library.commit({"app.py": APP})
    library.ok("init", "--for", "python app.py")
    settings = tomllib.loads((library.root / "pevo.toml").read_text())
    assert (settings["metric"], settings["probe"]) == ("wall-time", "python app.py && cksum report.txt")
    library.ok("config", "set", "max_repeats", 6)
    wrong = "sed -i 's/2 \\* n/2 * n + (n == 5)/' solution.py"
    assert library.verdict(library.new(f"{cost(1)}; {wrong}")["id"])["outcome"] == "behaviour_changed"
    assert "name another" in library.refused("init", "--for", "python app.py")


@needs("cmake")
def test_a_slow_commands_program_is_built_and_ctest_is_its_gate(library):
    cmake = (
        "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executable(app app.c)\nenable_testing()\n"
    )
    library.git("rm", "-qr", "tests", "solution.py", "lib.py")
    library.commit(
        {
            "CMakeLists.txt": f"{cmake}add_test(runs app)\n",
            "app.c": 'int puts(const char *);\nint main(void) { return puts("done") < 0; }',
        }
    )
    found = library.json("init", "--for", "out/app")
    assert "-B out " in found["setup"] and "ctest --test-dir out" in found["gates"][0]["command"]


def test_a_slow_command_that_fails_is_refused_with_its_output(library):
    assert "No such file" in library.refused("init", "--for", "python missing.py")


def field(number, value):
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


def pprof(shares):
    strings = [b"", b"samples", b"/srv/app/lib.py", *(name.encode() for name in shares)]
    parts = [field(1, field(1, 1))]
    for number, share in enumerate(shares.values(), 1):
        parts.append(field(2, field(1, bytes([number])) + field(2, bytes([share]))))
        parts.append(field(4, field(1, number) + field(4, field(1, number) + field(2, 99))))
        parts.append(field(5, field(1, number) + field(2, number + 2) + field(4, 2)))
    return gzip.compress(b"".join([*parts, *(field(6, text) for text in strings)]))


def speedscope(shares):
    profile = {"type": "sampled", "samples": [[0], [1]], "weights": list(shares.values())}
    return json.dumps(
        {"shared": {"frames": [{"name": name} for name in shares]}, "profiles": [profile]}
    ).encode()


def folded(shares):
    return "".join(
        f"\ufeffmain;{name} (/srv/app/lib.py:1) {share}\r\n" for name, share in shares.items()
    ).encode()


@pytest.mark.parametrize("written", [pprof, speedscope, folded])
def test_init_says_how_like_a_production_profile_the_benchmark_is(library, monkeypatch, written):
    monkeypatch.setattr("prefect_evo.evaluation.profile.MOST_RUNS", 1)
    library.commit({"run.py": "import lib\nlib.parse(5_000_000)\n"})
    (file := library.outside / "production").write_bytes(written({"parse": 30, "render": 70}))
    said = library.ok(
        "init", "--benchmark", "python run.py", "--metric", "wall-time", "--from-profile", file
    ).out
    assert "is 30% like your profile. It has too little of render (lib.py): 70% there, 0% here" in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no samples"),
        (b"\x1f\x8b\x08cut", "not a whole pprof"),
        (b"a;b 1", "No function"),
        (b"{}", "JSON"),
    ],
)
def test_a_file_that_is_no_profile_of_the_project_is_refused(library, content, cause):
    (file := library.outside / "production").write_bytes(content)
    assert cause in library.refused("init", "--from-profile", file)


def test_with_no_benchmark_discovery_aims_at_the_profile(project, library, model, monkeypatch):
    def proposal(function):
        settings = (
            'benchmark = "python m/a.py"\ngoal = "min"\ngates = ["python m/gate.py"]\n'
            'holdout = "python m/b.py"\n'
        )
        script = f"import lib\nprint(len(str(lib.{function}(3_000_000))))\n"
        files = {"pevo.toml": settings, "m/a.py": script, "m/b.py": script, "m/gate.py": "import lib"}
        return [[call("write_file", path=path, text=text) for path, text in files.items()], "Measure it"]

    monkeypatch.setattr("prefect_evo.evaluation.profile.MOST_RUNS", 1)
    model.replies = [*proposal("parse"), *proposal("render")]
    (file := library.outside / "production").write_bytes(folded({"parse": 10, "render": 90}))
    found = library.json("init", "--from-profile", file, "--agent", "model:openai:gpt-4o")
    assert "90%    90%  render  lib.py:8" in text_of(model.requests[0])
    assert "is 10% like" in text_of(model.requests[2]) and "is 90% like" in found["likeness"]


def test_where_rules_fail_an_agent_proposes_under_the_same_trial(library, model):
    library.commit({"perf/odd.py": "import solution, sys\nprint('took', solution.COST + int(sys.argv[1]))\n"})
    settings = '```toml\nbenchmark = "python perf/odd.py{}"\ngoal = "min"\nmetric = "took"\n{}```'
    answers = [settings.format("", ""), settings.format(" 5", "confine = false\n"), settings.format(" 5", "")]
    model.start = lambda request: answers.pop(0)
    assert library.json("init", "--model", "openai:gpt-4o")["score"] == 105
    assert "IndexError" in text_of(model.advice[1]) and "may set only" in text_of(model.advice[2])
    assert load_config(library.root).confine == "auto"
