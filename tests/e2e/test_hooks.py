"""The hook, its buffer and its sender."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.project import cost
from support.server import free_port, wait_until

from prefect_evo.hooks import buffer
from prefect_evo.hooks.dispatch import LAUNCHER

BASH = {"tool_name": "Bash", "tool_input": {"command": "cat PRIVATE-FILE"}, "tool_response": "PRIVATE-OUTPUT"}


def buffered():
    path = Path(buffer.folder(), buffer.OPEN)
    return buffer.events_in(str(path)) if path.exists() else []


def test_a_hook_is_silent_without_a_study(bare):
    bare.ok("register")
    for folder in (bare.root, bare.outside, bare.outside / "gone"):
        assert bare.hook("PostToolUse", cwd=folder, tool_input={"command": "sleep 60"}) == ""
    assert buffered() == [] and not (bare.root / ".git/pevo").exists()


@pytest.mark.parametrize("said", [b"", b"\xff{", b"[]", b'{"hook_event_name": "Stop", "cwd": 1}', None])
def test_a_hook_never_breaks_or_stalls_its_host(offline, said):
    hook = subprocess.Popen(
        [sys.executable, "-I", "-S", LAUNCHER, "codex"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if said is not None:  # Otherwise the host leaves stdin open.
        hook.stdin.write(said)
        hook.stdin.close()
    assert (hook.stdout.read(), hook.wait()) == (b"", 0)


def test_events_carry_no_text_unless_the_user_shares_it(offline, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hush-hush-hush")
    offline.hook("SessionStart")
    assert buffered() == [], "the repository is not registered"
    offline.ok("register")
    offline.hook("UserPromptSubmit", prompt="PRIVATE-PROMPT")
    offline.hook("PostToolUse", **BASH)
    offline.hook("Stop", last_assistant_message="PRIVATE-ANSWER")
    assert [one["event"] for one in buffered()] == [
        f"pevo.host.{kind}" for kind in ("prompted", "tool-used", "stopped")
    ]
    assert "PRIVATE" not in json.dumps(buffered()) and b"PRIVATE" not in offline.stored_bytes()
    offline.ok("register", "--share-text")
    offline.hook("UserPromptSubmit", prompt="Use hush-hush-hush")
    assert buffered()[-1]["payload"]["text"] == "Use [masked]"
    offline.write({"local.env": "DB_PASSWORD=linked-hush-hush"})
    offline.ok("config", "set", "link", "local.env")
    offline.hook("UserPromptSubmit", prompt="Or linked-hush-hush")
    assert buffered()[-1]["payload"]["text"] == "Or [masked]"


def test_the_registry_knows_who_is_live(offline):
    linked = offline.outside / "linked"
    offline.git("worktree", "add", "-q", str(linked))
    (linked / "pevo.toml").write_text((offline.root / "pevo.toml").read_text())
    offline.hook("SessionStart", "one")
    offline.hook("SessionStart", "../../two", cwd=linked / "tests")
    offline.hook("SessionEnd", "one")
    assert {one["id"]: one["live"] for one in offline.json("conversations")} == {
        "claude-code-one": False,
        "claude-code-______two": True,
    }


def test_a_directive_reaches_each_conversation_once_with_pevo_off_the_path(offline):
    opened, bare_path = offline.json("new"), {"PATH": "/nonexistent"}
    everyone, targeted = (
        offline.json("direct", "Profile first"),
        offline.json("direct", "1", "Mind the cache"),
    )
    told = offline.hook("PostToolUse", env=bare_path, **BASH)
    assert "Profile first" in told and f"pevo ack {everyone['id']}" in told and "cache" not in told
    assert offline.hook("PostToolUse", **BASH) == ""
    assert "Profile first" in offline.hook("Stop", "two")
    assert [one["state"] for one in offline.json("directives")] == ["delivered", "queued"]
    assert "Mind the cache" in offline.hook(
        "PostToolUse", tool_input={"command": f"cd '{opened['workspace']}'"}
    )
    assert offline.json("ack", targeted["id"])["state"] == "acknowledged"
    assert offline.run("direct", "Anyone?", "--wait", "--timeout", "0.1").code == 124


def test_an_agent_that_polls_is_told_of_pevo_wait_once(offline):
    def hint(command):
        return offline.hook("PostToolUse", tool_name="Bash", tool_input={"command": command})

    assert hint("npm start & sleep 1") == ""
    assert "pevo wait" in hint("sleep 5; pevo status")
    assert hint("sleep 60") == ""


def test_only_a_stop_with_edits_asks_for_a_verdict(offline):
    edited, untouched, only_read = offline.new(cost(90)), offline.json("new"), offline.new(cost(80))
    for opened, tool in ((edited, "Edit"), (untouched, "Bash"), (only_read, "Read")):
        offline.hook(
            "PostToolUse", tool_name=tool, tool_input={"file_path": f"{opened['workspace']}/solution.py"}
        )
    for _ in range(2):
        offline.hook("Stop")
        wait_until(lambda: not offline.survivors())
        assert [one["payload"]["workspace"] for one in buffered() if one["event"] == "pevo.host.edited"] == [
            "hand-0001"
        ]
        offline.verdict(edited["id"])


def test_our_own_agents_emit_nothing_that_triggers(project):
    project.init()
    project.ok("register")
    say = """echo '{"hook_event_name": "%s", "session_id": "s"}' | pevo hook claude-code"""
    project.optimize(f"{cost(90)}; {say % 'Stop'}; {say % 'SessionEnd'}")
    assert [one["event"] for one in buffered()] == ["pevo.agent.stopped", "pevo.agent.ended"]
    assert project.json("conversations") == []


def test_the_buffer_has_a_limit_that_frequent_events_cannot_use_up(offline):
    offline.ok("register")
    path = Path(buffer.folder(), buffer.OPEN)
    for size, kept in ((buffer.LIMIT // 2, ["pevo.host.stopped"]), (buffer.LIMIT, [])):
        path.write_bytes(b"x" * size)
        offline.hook("PostToolUse", **BASH)
        offline.hook("Stop")
        assert [one["event"] for one in buffered()] == kept


def test_events_from_many_processes_are_stored_once_after_an_outage(project, server):
    project.init()
    project.ok("register")
    down = {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}

    def emit(numbers, env):
        with ThreadPoolExecutor(8) as hosts:
            list(
                hosts.map(
                    lambda number: project.hook("PostToolUse", env=env, tool_name=f"t{number}"), numbers
                )
            )

    emit(range(40), down)
    for sender in project.survivors():
        sender.kill()
    wait_until(lambda: not project.survivors())
    with Path(buffer.folder(), buffer.OPEN).open("a") as file:
        file.write('\n{"id": "no uuid"}\n{"id": "cut o')
    batch = next(Path(buffer.folder()).iterdir())
    Path(buffer.folder(), "1.0").write_bytes(batch.read_bytes())  # As if a sender died after sending it.
    emit(range(40, 80), {})
    wait_until(lambda: not buffer.size())
    stored = server.events("pevo.host.tool-used", project.root)
    assert sorted(one["payload"]["tool"] for one in stored) == sorted(f"t{number}" for number in range(80))
