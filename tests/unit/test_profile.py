"""Profiles: each real profiler on a known hot spot, and each format that a command may write."""

import json
import shutil
import subprocess

import pytest

from prefect_evo.profiling import profilers
from prefect_evo.profiling.formats import Frame, read_profile
from prefect_evo.profiling.hot_spots import Sources
from prefect_evo.profiling.outline import outline

PYTHON = """\
import re

TABLE = [n for n in range(2_000_000) if n < 0]

class Parser:
    def slow(self, n):
        total = 0
        for i in range(n):
            total += i * i % 7
        return total

def quick(n):
    return sum(re.escape("a b") == "" for _ in range(n // 100))

def hoard(n):
    return [str(i) for i in range(n)]

def work(n):
    return Parser().slow(n) + quick(n)
"""
TIMED = "import time, code_\nt = time.time()\ncode_.work(2_000_000)\nprint('time:', 1, 's')\n"
NODE = """\
function slow(n) {
  let text = 0;
  for (let i = 0; i < n; i++) text = (text * 31 + i) % 1000003;
  return text;
}
function hoard(n) {
  return Array.from({ length: n }, (_, i) => ({ i }));
}
module.exports = { slow, hoard };
"""
C = """\
#include <stdlib.h>
long slow(long n) {
  volatile long total = 0;
  for (long i = 0; i < n; i++) total += i % 7;
  return total;
}
void *hoard(void) {
  return malloc(9000000);
}
int main(int count, char **words) {
  free(hoard());
  return slow(atol(words[1])) < 0;
}
"""


def study(project, files, command, *flags):
    project.commit(files)
    project.init("--noise", "deterministic", "--no-check", *flags, benchmark=command, gate=None)
    project.json("new")


def top(project):
    found = project.json("profile")
    first = found["hot_spots"][0]
    return found["tool"], first["function"], first["file"], first["line"]


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr("prefect_evo.evaluation.profile.MOST_RUNS", 3)


def only(monkeypatch, language, name):
    monkeypatch.setitem(
        profilers._TIME, language, [one for one in profilers._TIME[language] if one.name == name]
    )


@pytest.mark.parametrize("tool", ["py-spy", "cProfile"])
def test_python_needs_no_set_up_and_imports_are_left_out(bare, monkeypatch, tool):
    only(monkeypatch, "python", tool)
    study(bare, {"code_.py": PYTHON, "bench.py": TIMED}, "python bench.py", "--metric", "time")
    assert top(bare) == (tool, "Parser.slow", "code_.py", 6)
    found = bare.json("profile")
    spots = {one["function"]: one for one in found["hot_spots"]}
    assert list(spots["Parser.slow"]["callers"]) == ["work"] and spots["work"]["total_share"] > 0.5
    assert found["import_share"] > 0 and "<listcomp>" not in spots
    assert "Parser.slow  code_.py:6" in bare.ok("scratchpad").out
    by_line = bare.ok("profile", "--function", "SLOW").out
    assert ("total += i * i % 7" if tool == "py-spy" else "no shares by line") in by_line
    assert "It has Parser.slow" in bare.ok("profile", "--function", "other").out


def test_cprofile_takes_over_where_py_spy_may_not_run(bare, monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(bare.outside))
    (bare.outside / "py-spy").write_text("#!/bin/sh\necho 'This program requires root' >&2; exit 1\n")
    (bare.outside / "py-spy").chmod(0o755)
    study(bare, {"code_.py": PYTHON, "bench.py": TIMED}, "python bench.py", "--metric", "time")
    assert top(bare)[:2] == ("cProfile", "Parser.slow")


def test_cprofile_sees_what_pytest_benchmark_times(bare, monkeypatch):
    only(monkeypatch, "python", "cProfile")
    test = "import code_\ndef test_it(benchmark):\n    benchmark.pedantic(code_.work, [500_000], rounds=3)\n"
    pytest_ = "python -m pytest -q -p pytest_benchmark.plugin bench.py"
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {"code_.py": PYTHON.replace("2_000_000", "1"), "bench.py": test}
    study(bare, files, f"{pytest_} > /dev/null && echo time: 1 s", "--metric", "time")
    assert top(bare)[:2] == ("cProfile", "Parser.slow")


@pytest.mark.parametrize(
    "command",
    ["python -m heavy", """python -c "import heavy, runpy; runpy.run_path('heavy/__main__.py')" """],
)
def test_cprofile_takes_no_run_for_an_import_however_slow_the_imports_are(bare, monkeypatch, command):
    only(monkeypatch, "python", "cProfile")
    files = {
        "heavy/__init__.py": "import time\ntime.sleep(0.5)",
        "code_.py": PYTHON.replace("2_000_000", "1"),
    }
    files["heavy/__main__.py"] = TIMED.replace("2_000_000", "50_000")
    study(bare, files, command, "--metric", "time", "--edit", "code_.py")
    assert top(bare)[:2] == ("cProfile", "Parser.slow")


@pytest.mark.parametrize(
    ("start", "end"),
    [("require('child_process').fork", "kill"), ("new (require('worker_threads').Worker)", "terminate")],
)
def test_a_node_worker_that_is_ended_from_outside_leaves_its_profile(bare, start, end):
    files = {
        "lib.js": NODE,
        "worker.js": """
            require('./lib.js').slow(6e7);
            process.send ? process.send('done') : require('worker_threads').parentPort.postMessage('done');
            setInterval(() => {}, 1000);
        """,
        "bench.js": f"""
            const worker = {start}('./worker.js');
            worker.on('message', () => worker.{end}());
            worker.on('exit', () => console.log('time: 1 s'));
        """,
    }
    study(bare, files, "node bench.js", "--edit", "lib.js", "--metric", "time")
    assert top(bare)[:2] == ("V8", "slow")


def test_a_memory_score_gets_the_allocations_at_the_peak(bare):
    bench = (
        "import time, code_\nkept = code_.hoard(50_000)\ntime.sleep(0.1)\ndel kept\nprint('memory: 5 MB')\n"
    )
    files = {"code_.py": PYTHON.replace("2_000_000", "1"), "bench.py": bench}
    study(bare, files, "python bench.py", "--metric", "memory")
    assert top(bare) == ("tracemalloc", "hoard", "code_.py", 15)


@pytest.mark.parametrize(
    ("call", "score", "function"), [("slow(6e7)", "time: 1 s", "slow"), ("hoard(3e5)", "memory: 1 MB", None)]
)
def test_node_needs_no_set_up(bare, call, score, function):
    files = {"lib.js": NODE, "bench.js": f"require('./lib.js').{call}; console.log('{score}');"}
    study(bare, files, "node bench.js", "--edit", "lib.js", "--metric", score.partition(":")[0])
    tool, name, file, line = top(bare)
    assert (tool, file) == ("V8", "lib.js")
    assert (name, line) == (function, 1) if function else line in (6, 7)


@pytest.mark.parametrize(
    ("tool", "size", "score", "expected"),
    [
        ("perf", 200_000_000, "time: 1 s", ("slow", "main.c", 2)),
        ("Callgrind", 2_000_000, "time: 1 s", ("slow", "main.c", 2)),
        ("Massif", 1, "memory: 1 MB", ("hoard", "main.c", 7)),
    ],
)
def test_native_code_is_profiled_by_what_is_installed(bare, monkeypatch, tool, size, score, expected):
    if tool == "perf" and subprocess.run("perf record -o - true", shell=True, capture_output=True).returncode:
        pytest.skip("perf cannot record here")
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    only(monkeypatch, "native", tool)
    flags = "--edit", "main.c", "--setup", "cc -g -o local main.c", "--metric", score.partition(":")[0]
    study(bare, {"main.c": C}, f"./local {size} && echo '{score}'", *flags)
    assert top(bare) == (tool, *expected)


SPEEDSCOPE = {
    "shared": {"frames": [{"name": "main"}, {"name": "double", "file": "solution.py", "line": 5}]},
    "profiles": [{"type": "sampled", "samples": [[0], [0, 1]], "weights": [1, 3]}],
}
EVENTS = [("O", 0, 0), ("O", 1, 1), ("C", 1, 4), ("C", 0, 4)]
EVENTED = SPEEDSCOPE | {"profiles": [{"events": [{"type": t, "frame": f, "at": at} for t, f, at in EVENTS]}]}


@pytest.mark.parametrize(
    "text",
    [
        "main 1\nmain;double (solution.py:5) 3\n",
        "\ufeffmain 1\r\n\r\nmain;double - /a/tree/solution.py:5 3.0\r\n",
        json.dumps(SPEEDSCOPE),
        json.dumps(EVENTED),
    ],
)
@pytest.mark.parametrize("redirect", ["", " > $PEVO_PROFILE"])
def test_a_command_of_ones_own_may_write_folded_stacks_or_speedscope(bare, monkeypatch, text, redirect):
    (bare.outside / "given").write_text(text, encoding="utf-8", newline="")
    bare.init(
        "--no-check", "--profile", 'cat "$OUT/given"' + redirect.replace("$PEVO_PROFILE", '"$PEVO_PROFILE"')
    )
    bare.json("new")
    (spot,) = bare.json("profile")["hot_spots"]
    assert (spot["function"], spot["line"], spot["self_share"], spot["callers"]) == (
        "double",
        4,
        0.75,
        {"main": 0.75},
    )


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo nothing", "wrote no folded stacks"),
        ("echo '{}'", "cannot be read"),
        ("exit 3", "exited with code 3"),
    ],
)
def test_a_profile_that_fails_says_why(bare, command, said):
    bare.init("--no-check", "--profile", command)
    bare.json("new")
    assert said in bare.refused("profile")


def test_stacks_without_files_keep_their_names():
    stacks = list(read_profile(b"java/util/Map.get;std::sort(int*, int*) 7\n"))
    assert stacks == [((Frame("java/util/Map.get"), Frame("std::sort(int*, int*)")), 7)]


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        ("a.py", PYTHON, ["Parser", "Parser.slow", "quick", "hoard", "work"]),
        ("a.py", "def broken(:", []),
        ("a.c", C, ["slow", "hoard", "main"]),
        ("a.c", "static enum state\nnext(enum state s,\n     char c)\n{\n}\nEXPORT(next)", ["next"]),
        ("a.js", "Router.prototype.find = function find (path) {\n}\nrun(a)", ["find"]),
        ("a.go", "func (p *P) Read(b []byte) {\n\treturn f(x)\n}", ["Read"]),
        ("a.rs", "pub(crate) fn parse() {}\nstruct Token;", ["parse", "Token"]),
    ],
)
def test_an_outline_names_what_a_file_defines(path, source, names):
    assert [one.name for one in outline(path, source.encode())] == names


def test_a_function_without_debug_information_is_placed_at_its_body_and_not_in_its_header():
    files = {"a.h": b"int run (int a,\n  int b);", "a.c": b"\nint run (int a,\n  int b)\n{\n}"}
    frame, _ = Sources(files, files, files.get).locate(Frame("run", "??"))
    assert frame == Frame("run", "a.c", 2)
