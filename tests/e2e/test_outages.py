"""Ordinary trouble in the night: outages, failed creates, and a damaged store."""

import sqlite3
import threading

import pytest
from support import hosts
from support.model import call, text_of
from support.project import cost
from support.server import wait_until
from support.wire import Error, Shell

from prefect_evo.core.errors import Unreachable
from prefect_evo.core.hosts.codex import _reset_time
from prefect_evo.core.providers.e2b import E2b

ON_E2B = pytest.mark.parametrize("cloud", ["e2b"], indirect=True)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("prefect_evo.core.process.waits.FIRST_PAUSE", 0.6)


@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_conversation_goes_on_after_an_outage_and_no_experiment_is_spent(project, model, status):
    project.init()
    edit = [call("edit_file", path="solution.py", old="100", new="90")]
    model.replies = [edit, *[(status, "try later")] * 12, "Lower it"]
    result = project.ok("optimize", "--agent", "model:openai:m", "--experiments", 1)
    assert "Trying again at" in result.err and project.json("status")["counts"] == {"kept": 1}
    assert "Wrote solution.py" in (last := text_of(model.requests[-1])) and last.count("## Objective") == 1


def test_a_wrong_address_is_not_waited_for(project, monkeypatch):
    project.init()
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-key-for-tests")
    summary = project.json("optimize", "--agent", "model:openai:m", "--experiments", 1)
    assert summary["experiments"][0]["outcome"] == "agent_failed"


def test_a_win_that_waits_for_its_verifier_holds_no_slot_shows_in_status_and_obeys_stop(project, model):
    project.init("--model", "openai:m")
    model.verify = lambda request: (529, "overloaded")
    agent = project.agent(cost(90), cost(110), 'until [ -e "$OUT/go" ]; do sleep 0.1; done')
    run = project.spawn("optimize", "--agent", agent, "--experiments", 3, "--parallel", 1)
    wait_until(lambda: len(project.lines("calls")) == 3)
    wait_until(lambda: "Waiting until" in project.ok("status").out)
    project.ok("stop")
    (project.outside / "go").touch()
    assert run.wait(60) == 0
    status = project.json("status")
    assert status["waiting"] == [] and "the verifier did not read it" in status["best"]["caveats"][0]


def test_claude_code_is_called_again_after_it_gave_up_on_an_overload(project, brain, monkeypatch):
    hosts.require("claude-code")
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    project.init()
    project.ok("config", "set", "search.agent_shell", "true")
    brain.play(Shell(cost(60)), "Idea: lower it")
    works, overloaded = brain.script, Error(529, {"type": "overloaded_error", "message": "Overloaded"})
    brain.script = lambda turn: (
        works(turn) if "was cut off" in turn.text or "verifier" in turn.text else overloaded
    )
    assert project.json("optimize", "--agent", "claude-code", "--experiments", 1)["counts"] == {"kept": 1}


def test_the_time_in_codexs_limit_message_is_read():
    from datetime import datetime

    read = _reset_time("You've hit your usage limit. Try again at Dec 31st, 2026 5:52 AM.")
    assert datetime.fromtimestamp(read) == datetime(2026, 12, 31, 5, 52, 59)
    assert datetime.fromtimestamp(_reset_time("or try again at 5:52 PM")).hour == 17


def failing(monkeypatch, method, when, kind="network"):
    """Make a method of E2B's provider fail for the calls that `when` chooses."""
    real, calls, lock = getattr(E2b, method), [], threading.Lock()

    def maybe(self, argument):
        with lock:
            calls.append(argument)
            fails = when(len(calls), argument)
        if fails:
            (error := Unreachable("The service is down.", "wait.")).kind = kind
            raise error
        return real(self, argument)

    monkeypatch.setattr(E2b, method, maybe)


@ON_E2B
def test_failed_creates_are_waited_out_and_a_failed_destroy_is_tried_again(project, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.core.sandbox.pool.IDLE_SECONDS", 1)
    project.init("--backend", cloud.spec, "--pass-env", "OUT", "--no-check")
    failing(monkeypatch, "create", lambda number, request: number in (2, 3))
    failing(monkeypatch, "destroy", lambda number, sandbox: number == 1)
    (done,) = project.optimize(f"sleep 3; {cost(90)}")
    assert done["status"] == "kept" and not cloud.alive()
    assert not list((project.root / ".git/pevo/sandboxes").glob("*.json"))


@ON_E2B
def test_an_expired_snapshot_is_given_up(project, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.core.sandbox.pool.IDLE_SECONDS", 1)
    project.init(
        "--backend",
        cloud.spec,
        "--pass-env",
        "OUT",
        "--no-check",
        "--setup",
        "touch local-built",
        gate="test -e local-built",
    )
    failing(monkeypatch, "create", lambda number, request: request.snapshot, kind="other")
    assert project.optimize(f"sleep 3; {cost(90)}")[0]["status"] == "kept"
    assert not (cloud.alive() or cloud.snapshots)


@pytest.mark.parametrize("cloud", ["aws"], indirect=True)
def test_a_machine_without_its_timer_gets_no_work(project, cloud):
    cloud.has_systemd = False
    assert "timer is not armed" in project.refused("provider", "check", cloud.spec)
    assert cloud.made and not cloud.alive()


@pytest.mark.parametrize("size", [0, 5000])
def test_a_damaged_store_is_named_and_recovered_with_no_commit_lost(offline, size):
    won, lost = (offline.verdict(offline.new(cost(score))["id"]) for score in (90, 95))
    assert "not damaged" in offline.refused("recover")
    with (offline.root / ".git/pevo/store.sqlite").open("r+b") as store:
        store.truncate(size)
    for command in ("status", "new"):
        assert "store.sqlite is damaged" in offline.refused(command)
    (ref,) = offline.json("recover")["refs"]
    assert offline.json("status")["best"]["commit"] == won["commit"]
    assert offline.verdict(offline.new(cost(80))["id"])["id"] == lost["id"]
    assert offline.git("rev-parse", ref).strip() == lost["commit"]


def test_a_new_store_overwrites_no_ref(offline):
    won = offline.verdict(offline.new(cost(90))["id"])
    (offline.root / ".git/pevo").rename(offline.outside / "gone")
    offline.verdict(offline.new(cost(80))["id"])
    assert "_recovered/default/exp-0001" in offline.git("for-each-ref", "--contains", won["commit"])


def test_prefects_database_appears_only_once_it_is_whole(offline, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(home := offline.outside / "prefect"))
    first = offline.spawn("optimize", "--agent", "command:true", "--experiments", 0)
    wait_until(lambda: list(home.glob("first-start-*/prefect.db")))
    first.kill()
    wait_until(lambda: not offline.survivors())
    if (home / "prefect.db").exists():
        assert sqlite3.connect(home / "prefect.db").execute("SELECT count(*) FROM flow_run").fetchall()
    assert offline.spawn("optimize", "--agent", "command:true", "--experiments", 0).wait(200) == 0
