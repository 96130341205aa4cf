"""The recorder and the player of command-line programs, as the host starts them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

WORKERS = Path(__file__).parents[2] / "src/prefect_evo/replay/workers"
PYTHON = [os.environ.get("PEVO_TEST_WORKER_PYTHON", sys.executable), "-I", "-S"]
SOURCES = {
    "prog.c": r"""
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    FILE *in = stdin, *out = stdout;
    if (count > 1 && !strcmp(words[1], "name")) return puts(words[0]) < 0;
    if (count > 1 && !strcmp(words[1], "abort")) abort();
    if (count > 1 && !strcmp(words[1], "hang")) { puts("up"); fflush(stdout); sleep(60); }
    if (count > 1) in = fopen(strncmp(words[1], "--in=", 5) ? words[1] : words[1] + 5, "r");
    if (!in) { fputs("no input\n", stderr); return 3; }
    if (count > 2) out = fopen(words[2], "w");
    for (int c; (c = getc(in)) != EOF;) putc(toupper(c), out);
}
""",
    "Makefile": "prog: prog.c\n\tgcc -o prog prog.c\n",
    "cli.py": "#!/usr/bin/env python3\nimport sys\nprint(open('data/hello.txt').read(), *sys.argv[1:])\n",
    "src/tool/__init__.py": "",
    "src/tool/__main__.py": "import os, sys\nprint(os.getcwd(), __file__, *sys.argv[1:])\n",
    "count.sh": "sort | uniq -c | wc -l | tr -d ' '\n",
    "data/hello.txt": "hello",
    "data/in.txt": "abc\n",
}
FILES = ["prog.c", "cli.py", "src/tool/__init__.py", "src/tool/__main__.py", "count.sh"]

pytestmark = pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("make")), reason="needs gcc")


class Project:
    def __init__(self, folder):
        self.root, self.kit = folder.resolve() / "the repo", folder / "kit"
        shutil.copytree(WORKERS / "command", self.kit / "command")
        self.files = FILES
        self.env = {**os.environ, "PEVO_WORKTREE": str(self.root)}
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.write(SOURCES)
        self.shell("chmod +x cli.py && git init -q && git add .")

    def write(self, sources):
        for name, text in sources.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def run(self, words):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 60}
        return subprocess.run(words, cwd=self.root, env=self.env, **options)

    def shell(self, command):
        done = self.run(["bash", "-c", command])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def recorder(self, command, whole=False):
        settings = {"files": self.files, "tracked": self.files, "out": str(self.kit / "out"), "whole": whole}
        (self.kit / "recording.json").write_text(json.dumps(settings))
        return [*PYTHON, self.kit / "command/record.py", "bash", "-c", command]

    def record(self, command, whole=False):
        shutil.rmtree(self.kit / "out", ignore_errors=True)
        done = self.run(self.recorder(command, whole))
        assert not list(self.root.rglob(".pevo-*"))
        reports = [json.loads(path.read_text()) for path in self.kit.glob("out/command-*.json")]
        return done, reports[0] if reports else None

    def ask(self, **job):
        (self.kit / "job").write_text(json.dumps({"files": self.files, **job}))
        done = self.run([*PYTHON, self.kit / "command/play.py", self.kit / "job", self.kit / "answer"])
        assert done.returncode == 0, done.stderr
        return json.loads((self.kit / "answer").read_text())

    def play(self, steps, limit=20):
        batch = {"seed": 1, "programs": [[one] for one in steps]}
        outcomes = self.ask(task="run", batches=[batch], limit=limit, seconds=60)["batches"][0]
        return [outcome.get("stopped") or outcome["steps"][0] for outcome in outcomes]

    def printed(self, report):
        return [outcome["seen"]["stdout"] for outcome in self.play(report["steps"])]


@pytest.fixture
def fresh(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def built(fresh):
    fresh.shell("make")
    return fresh


def step(*args, **more):
    return {"on": ["./prog"], "args": list(args), "options": {}, **more}


def file(text, name="in.txt", **more):
    return {"t": "file", "name": name, "v": text, **more}


def test_a_built_program_is_recorded_put_back_and_played(built):
    before = (built.root / "prog").stat()
    done, report = built.record(
        "make -q && ./prog name && ./prog && cd data && ../prog --in=in.txt ../out.txt; ../prog gone"
    )
    after = (built.root / "prog").stat()
    assert (done.returncode, done.stdout, done.stderr) == (3, "./prog\n", "no input\n")
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)
    assert not report["again"] and not report["build"]
    assert [(one["name"], one["args"], one["raised"]) for one in report["steps"]] == [
        ("./prog", ["name"], ""),
        ("./prog", [file("abc\n", prefix="--in="), "out.txt"], ""),
        ("./prog", ["gone"], "exit 3"),
    ]
    assert built.play(report["steps"]) == [
        {"seen": {"stdout": "{worktree}/prog\n"}},
        {"seen": {"stdout": "", "cat out.txt": "ABC\n"}},
        {"seen": {"stdout": ""}, "raised": ["exit 3"], "message": "no input\n"},
    ]


@pytest.mark.parametrize("build", ["make -s", "gcc -o prog prog.c"])
def test_a_program_that_the_command_builds_is_recorded_in_a_second_run(fresh, build):
    _, first = fresh.record(f"{build} && ./prog data/in.txt")
    done, second = fresh.record(f"{build} && ./prog data/in.txt")
    assert (first["again"], first["build"], first["steps"]) == (True, True, [])
    assert (second["again"], second["build"], done.stdout) == (False, True, "ABC\n")
    assert fresh.printed(second) == ["ABC\n"]


def test_a_rebuilt_program_stays_and_a_copied_shim_becomes_the_program(built):
    old = (built.root / "prog").read_bytes()
    built.record("cp prog copy && sed s/toupper/tolower/ prog.c | gcc -xc -o prog -")
    assert (built.root / "copy").read_bytes() == old
    assert built.shell("echo Ab | ./prog") == "ab\n"


def test_tracked_programs_libraries_and_dependencies_are_left_alone(built):
    names = "prog lib.so node_modules/x target/release/deps/x"
    built.shell(f"git add prog; mkdir -p node_modules target/release/deps; tee {names[5:]} < prog | wc -c")
    done, report = built.record(f"./prog name; grep -l 'bin/sh' {names}; chmod +x {names}")
    assert (done.stdout, report) == ("./prog\n", None)
    assert built.record(f"grep -l 'bin/sh' {names}")[0].stdout == ""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can look into a pipe")
def test_stdin_is_stored_only_where_the_program_reads_it(built):
    loop = "while read line; do ./prog name; done"
    done, report = built.record(
        f"seq 2 | {loop}; seq 2 > lines; {loop} < lines; echo a | ./prog; ./prog < data/in.txt;"
        "seq 50000 | ./prog | tail -1; yes | ./prog | head -1",
        whole=True,
    )
    assert done.stdout == "./prog\n" * 4 + "A\nABC\n50000\nY\n"
    stdins = [one["options"].get("stdin", {}).get("v") for one in report["steps"]]
    assert stdins[:7] == [None] * 4 + ["a\n", "abc\n", "".join(f"{n}\n" for n in range(1, 50001))]


def test_an_idle_pipe_does_not_hang_and_signals_arrive(built):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        built.recorder("./prog name; exec ./prog hang"), cwd=built.root, env=built.env, **pipes
    ) as recorder:
        assert [recorder.stdout.readline() for _ in range(2)] == [b"./prog\n", b"up\n"]
        recorder.terminate()
        assert recorder.wait(20) == -signal.SIGTERM
    assert not list(built.root.glob(".pevo-*"))


def test_repeats_are_dropped_and_large_inputs_are_missed(built):
    (built.root / "large").write_text("x" * 2_100_000)
    _, report = built.record("./prog name; ./prog name; ./prog large /dev/null")
    assert (len(report["steps"]), report["missed"]) == (1, {"./prog": 1})


def test_scripts_and_modules_are_recorded_and_other_uses_pass_through(fresh):
    command = (
        "python3 -c 'import sys; print(sys.executable, sys.prefix)' cli.py; python3 -u cli.py a; ./cli.py b;"
        "PYTHONPATH=src python3 -m tool c; printf 'x\\ny\\nx\\n' | bash count.sh | cat"
    )
    done, report = fresh.record(command)
    assert done.stdout == fresh.shell(command)
    names = [one["name"] for one in report["steps"]]
    assert names == ["python3 -u cli.py", "python3 cli.py", "python3 -m tool", "bash count.sh"]
    assert fresh.printed(report) == ["hello a\n", "hello b\n", ". {worktree}/src/tool/__main__.py c\n", "2\n"]


def test_a_version_manager_that_searches_the_path_does_not_loop(fresh):
    manager = fresh.kit / "manager/python3"
    manager.parent.mkdir()
    search = f'PATH=$(echo "$PATH" | sed "s|{manager.parent}:||"); command -v python3'
    manager.write_text(f'#!/bin/sh\nexec "$({search})" "$@"\n')
    manager.chmod(0o755)
    fresh.env["PATH"] = f"{manager.parent}:{fresh.env['PATH']}"
    done, report = fresh.record("python3 -c 'print(1)'; python3 cli.py a")
    assert (done.stdout, len(report["steps"])) == ("1\nhello a\n", 1)


def test_the_player_refuses_what_leads_outside(built, tmp_path):
    outside = tmp_path / "outside"
    words = [str(outside), f"--out={outside}", f"-o{outside}", "../x", "{worktree}/../x", f"file://{outside}"]
    assert built.play([step(file("a"), word) for word in words]) == ["denied"] * len(words)
    assert not outside.exists()


def test_the_player_reports_each_way_to_end(built):
    crash, unbuilt, long, twins = built.play(
        [step("abort"), step("a\0"), step(file("x" * 30_000)), step(file("a"), file("b"))]
    )
    assert (crash["raised"], unbuilt) == (["signal 6"], None)
    assert long["seen"]["stdout"].startswith("X" * 20_000 + "... (sha256 ")
    assert twins["seen"] == {"stdout": "", "cat input1/in.txt": "A"}
    assert built.play([step("hang")], limit=0.2) == ["time"]
    assert built.ask(task="survey") == {"sources": {}, "api": {}}
    missing = {"steps": [step(on=["./gone"])], "limit": 1}
    assert built.ask(task="time", workloads=[missing]) == {"problem": "There is no program ./gone."}


def test_the_player_times_workloads(built):
    workloads = [
        {"prepare": [step("gone")], "steps": [step("name", times=3), step("gone")], "limit": 20},
        {"prepare": [], "steps": [step("hang")], "limit": 0.2},
    ]
    timed, stopped = built.ask(task="time", workloads=workloads)["workloads"]
    assert (timed["done"], timed["errors"], stopped) == (2, [1], {"stopped": "time"})
