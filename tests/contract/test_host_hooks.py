"""pevo from inside each host's real command line, against a scripted model."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from support import hosts
from support.hosts import converse, install
from support.project import cost
from support.server import wait_until
from support.up import Up
from support.wire import Shell

from prefect_evo.hosts.layout import ROLES, SKILLS

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("host", hosts.ALL)
def test_skills_are_listed_events_arrive_and_directives_reach_the_model(
    project, server, brain, host, monkeypatch
):
    project.init()
    install(project, host)
    project.ok("direct", "SENT-BEFORE-THE-TURN")

    def script(turn):
        if not turn.step:
            subprocess.run(
                [sys.executable, "-m", "prefect_evo", "direct", "SENT-DURING-THE-TURN"], check=True
            )
        return "Done." if turn.step else Shell("echo hello")

    brain.script = script
    without_pevo = f"{hosts.BIN}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"
    assert not shutil.which("pevo", path=without_pevo)
    converse(project, host, "Say hello", env={"PATH": without_pevo})
    first, last = brain.turns[0].text, brain.turns[-1].text
    assert all(f"pevo-{name}" in first for name in (*SKILLS, *ROLES))
    assert "SENT-BEFORE-THE-TURN" in first and "SENT-DURING-THE-TURN" in last
    assert len(brain.turns) == 2 and last.count("SENT-DURING-THE-TURN") == 1

    def arrived():
        events = server.events("pevo.host.", project.root)
        assert all(event["payload"]["host"] == host for event in events)
        return {event["event"].removeprefix("pevo.host.") for event in events}

    wait_until(lambda: arrived() >= {"prompted", "tool-used", "stopped"})
    assert len(project.json("conversations")) == 1


@pytest.mark.parametrize("host", hosts.ALL)
def test_doctor_proves_delivery_through_the_host_itself(project, server, brain, host):
    install(project, host, "--user")
    brain.script = lambda turn: "".join(re.findall(r"The probe's word is (\w+)", turn.text)) or "None."
    (report,) = project.json("doctor", "--live")
    states = {finding["check"]: finding["state"] for finding in report["findings"]}
    assert states == dict.fromkeys(("host", "files", "hook", "prefect"), "ok") and brain.turns


def test_doctor_names_the_fix_for_hooks_that_codex_skips(project, server, brain):
    hosts.require("codex")
    project.ok("install", "codex")
    result = project.run("doctor", "--live")
    assert result.code == 1
    assert "Fix: pevo install codex --trust" in result.out and "Codex did not call the hook" in result.out


def test_new_and_run_work_inside_the_sandbox_of_codex_once_it_is_installed(offline, brain):
    hosts.require("codex")
    offline.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    work = """cd "$(pevo new -m lower --json | sed -n 's/.*"workspace": "\\(.*\\)".*/\\1/p')" """
    work = f'PATH="{os.environ["PATH"]}"; {work}'  # Codex starts a login shell.
    brain.play(
        Shell(f"{work} && pevo try && {cost(55)} && pevo run; touch '{offline.root}/.git/hooks/x'"), "Done."
    )
    converse(offline, "codex", "Go")
    assert brain.heard("Error: ") and not offline.json("status")["best"]
    install(offline, "codex")
    converse(offline, "codex", "Go")
    assert offline.json("status")["best"]["score"] == 55, brain.turns[-1].text[-2000:]
    assert not (offline.root / ".git/hooks/x").exists()


def test_a_stop_with_an_edit_is_evaluated_and_the_verdict_arrives_in_the_next_turn(
    offline, brain, monkeypatch
):
    monkeypatch.setenv("PREFECT_HOME", str(offline.outside / "prefect"))
    install(offline, "claude-code")
    up, session = Up(offline), str(uuid.uuid4())

    def script(turn):
        if turn.step == 1:
            workspace = re.search(r'workspace\\": \\"(.*?)\\"', turn.text)[1]
            return Shell(f"cd '{workspace}' && {cost(40)}")
        return "Edited." if turn.step else Shell("pevo new -m 'Lower the cost' --json")

    brain.script = script
    converse(offline, "claude-code", "Try an idea", "--session-id", session)
    # The stop and the session's end may each start a run. Either can be the one that finds the edit.
    wait_until(lambda: "Completed" in [run["state_name"] for run in up.flow_runs("evaluate")])
    assert offline.json("status")["best"]["score"] == 40 and not brain.heard("The verdict")
    converse(offline, "claude-code", "How did it go?", "--resume", session)
    assert "The verdict on exp-0001: kept" in brain.turns[-1].text
    assert offline.run("doctor").code == 0
    up.interrupt()


@pytest.mark.parametrize("host", hosts.QUICK)
def test_the_repository_is_a_plugin(offline, brain, host):
    hosts.require(host)
    plugin, program = offline.outside / "plugin", host.removesuffix("-code")
    for name in (".claude-plugin", ".codex-plugin", "skills", "agents", "hooks"):
        shutil.copytree(ROOT / name, plugin / name)
    for words in (
        ["marketplace", "add", plugin],
        ["add" if host == "codex" else "install", "pevo@prefect-evo"],
    ):
        subprocess.run([program, "plugin", *words], check=True, stdin=subprocess.DEVNULL)
    offline.ok("direct", "THROUGH-THE-PLUGIN")
    converse(offline, host, "Hello", *["--dangerously-bypass-hook-trust"] * (host == "codex"))
    assert brain.heard("THROUGH-THE-PLUGIN") and all(brain.heard(f"pevo:{name}") for name in SKILLS)
    assert not brain.heard("pevo:brief") and (host == "codex" or brain.heard("pevo:verifier"))
    version = json.loads((plugin / f".{program}-plugin/plugin.json").read_text())["version"]
    assert f'version = "{version}"' in (ROOT / "pyproject.toml").read_text()
