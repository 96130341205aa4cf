"""A slow command is never silent, on a terminal or in a pipe, and a run says where its time went."""

import json
import os
import subprocess
import sys

import pexpect
from support.project import cost

HELD_GATE = 'until [ -e "$OUT/go" ]; do sleep 0.1; done'
"""It lasts until the test has seen what it waits for."""


def test_a_terminal_shows_the_step_with_a_bar(offline):
    offline.init(gate=HELD_GATE)
    words, env = ["-m", "prefect_evo", "check"], os.environ | {"TERM": "xterm"}
    terminal = pexpect.spawn(sys.executable, words, encoding="utf-8", timeout=300, env=env)
    terminal.expect(r"baseline: running the gates [^\n]*━[^\n]*00:(1[2-9]|[2-5])")
    shown = terminal.before
    (offline.outside / "go").touch()
    shown += terminal.read()
    assert "Next: pevo optimize" in shown and "Under way" not in shown


def test_a_pipe_gets_a_plain_line_and_json_stays_pure(offline):
    offline.init(gate=HELD_GATE)
    words, pipe = [sys.executable, "-m", "prefect_evo", "check", "--json"], subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True) as process:
        line = next(line for line in process.stderr if "running the gates" in line)
        (offline.outside / "go").touch()
        assert line.startswith("Under way: baseline: running the gates (")
        assert line.endswith(" seconds so far).\n") and "\x1b" not in process.stderr.read()
        assert json.load(process.stdout)["score"] == 100


def test_status_and_the_report_say_where_the_time_went(project):
    project.init()
    assert project.json("status")["time"] is None
    result = project.json("optimize", "--agent", project.agent(cost(60)), "--experiments", 1)
    spent = project.json("status")["time"]
    assert spent == result["time"]
    assert {"agents", "gates", "timing", "checks", "baseline", "setup", "pevo"} <= spent["seconds"].keys()
    assert "waiting" in spent["seconds"]
    assert 0 < spent["agents_at_work"] < spent["search"] < sum(spent["seconds"].values())
    assert "At least one agent was at work for " in project.ok("status").out
    report = project.ok("report", "--format", "markdown").out
    assert "Where the time went" in report and "| agents and models |" in report
