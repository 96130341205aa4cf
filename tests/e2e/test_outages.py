"""Ordinary trouble in the night: outages, failed creates, and a damaged store."""

import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import hosts, study
from support.model import after, call, text_of
from support.project import append, cost
from support.server import wait_until
from support.wire import Error, Shell

from prefect_evo.backends.providers.e2b import E2b
from prefect_evo.backends.start import backend_from
from prefect_evo.errors import Unreachable
from prefect_evo.hooks.locations import read
from prefect_evo.hosts.codex import _reset_time
from prefect_evo.repo.project import find_repo
from prefect_evo.study.records import Order
from prefect_evo.study.store import Study

ON_E2B = pytest.mark.parametrize("cloud", ["e2b"], indirect=True)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("prefect_evo.process.waits.FIRST_PAUSE", 0.6)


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
    assert status["waiting"] == [] and "the verifier did not read it" in status["held"][0]["price"][0]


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

    def maybe(self, argument, *rest):
        with lock:
            calls.append(argument)
            fails = when(len(calls), argument)
        if fails:
            (error := Unreachable("The service is down.", "wait.")).kind = kind
            raise error
        return real(self, argument, *rest)

    monkeypatch.setattr(E2b, method, maybe)


@ON_E2B
def test_failed_creates_are_waited_out_and_a_failed_destroy_is_tried_again(project, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.backends.sandbox.pool.IDLE_SECONDS", 1)
    project.init("--backend", cloud.spec, "--pass-env", "OUT", "--no-check")
    failing(monkeypatch, "create", lambda number, request: number in (2, 3))
    failing(monkeypatch, "destroy", lambda number, sandbox: number == 1)
    (done,) = project.optimize(f"sleep 3; {cost(90)}")
    assert done["status"] == "kept" and not cloud.alive()
    assert not list((project.root / ".git/pevo/sandboxes").glob("*.json"))


@ON_E2B
def test_an_expired_snapshot_is_given_up(project, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.backends.sandbox.pool.IDLE_SECONDS", 1)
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


@ON_E2B
def test_a_snapshot_whose_answer_was_lost_is_found_and_deleted(project, cloud, monkeypatch):
    take = E2b.take_snapshot

    def lose_the_answer(*arguments):
        take(*arguments)
        raise Unreachable("It timed out.", "wait.")

    monkeypatch.setattr(E2b, "take_snapshot", lose_the_answer)
    project.init("--backend", cloud.spec, "--pass-env", "OUT", "--no-check", "--setup", "true")
    assert project.optimize(cost(90))[0]["status"] == "kept" and cloud.names and not cloud.snapshots


def test_a_benchmark_runs_on_while_ssh_is_down_and_is_not_run_again(project, cloud, monkeypatch):
    monkeypatch.setattr("prefect_evo.backends.sandbox.sandbox.PAUSES", (0.1,))
    project.init("--backend", cloud.spec, "--pass-env", "OUT", "--no-check", gate=None)
    held = append("""
        import os, time
        print("started", file=open(os.environ["OUT"] + "/held", "a"), flush=True)
        while not os.path.exists(os.environ["OUT"] + "/go"):
            time.sleep(0.1)
    """)

    def outage():
        wait_until(lambda: project.lines("held"))
        cloud.sshd.disconnect()
        wait_until(lambda: list(project.root.glob(".git/pevo/studies/default/waits/*")))
        (project.outside / "go").touch()
        cloud.sshd.start()

    threading.Thread(target=outage, daemon=True).start()
    result = project.ok("optimize", "--agent", project.agent(f"{cost(90)}; {held}"), "--experiments", 1)
    assert "Trying again at" in result.err and "given up" not in result.err and not cloud.alive()
    assert len(project.lines("held")) == 3  # The screening run, its confirmation and the headline.


def test_a_blocks_private_key_does_not_outlive_a_kill(project, cloud):
    def copies():
        key = (project.outside / "cloud/key").read_text().split()[5][:30]
        return [
            file for file in Path("/tmp").glob("pevo-ssh-*/key") if key in "".join(read(str(file)).split())
        ]

    project.init("--backend", cloud.spec, "--pass-env", "OUT", benchmark='touch "$OUT/held"; sleep 600')
    run = project.spawn("optimize", "--agent", "command:true")
    wait_until((project.outside / "held").exists)
    assert copies()
    run.kill()
    wait_until(lambda: not copies(), 30)


@pytest.mark.parametrize("cloud", ["aws"], indirect=True)
def test_aws_gets_a_new_client_before_an_assumed_role_expires(project, cloud, monkeypatch):
    provider = backend_from(cloud.spec)
    first = provider._ec2
    assert provider._ec2 is first
    later = time.time() + 3000
    monkeypatch.setattr("prefect_evo.backends.providers.aws.time", SimpleNamespace(time=lambda: later))
    assert provider._ec2 is not first and provider.find("nobody") == {}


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


def test_prefects_database_appears_only_once_it_is_whole(offline):
    home = offline.outside / "the state/temporary-server"
    first = offline.spawn("optimize", "--agent", "command:true", "--experiments", 0)
    wait_until(lambda: list(home.glob("first-start-*/prefect.db")))
    first.kill()
    wait_until(lambda: not offline.survivors())
    if (home / "prefect.db").exists():
        assert sqlite3.connect(home / "prefect.db").execute("SELECT count(*) FROM flow_run").fetchall()
    assert offline.spawn("optimize", "--agent", "command:true", "--experiments", 0).wait(200) == 0


def test_a_paused_run_does_not_try_again_until_it_is_resumed(project, model):
    project.init()
    model.edit = lambda request: (429, "slow down", "125")
    seen = []

    def steer():
        with Study(find_repo(project.root), "default") as opened:
            wait_until(lambda: list(opened.waits_folder.glob("*")))
            opened.add(Order("pause", 1))
            asked = len(model.requests)
            clock.ahead = 200
            time.sleep(1.5)
            seen.append(len(model.requests) - asked)
            model.replies = [[call("edit_file", path="solution.py", old="100", new="90")], "Lower it"]
            model.edit = lambda request: model.replies.pop(0)
            opened.add(Order("resume", 1))

    clock = SimpleNamespace(ahead=0, strftime=time.strftime, localtime=time.localtime)
    clock.time = lambda: time.time() + clock.ahead
    threading.Thread(target=steer, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("prefect_evo.process.waits.time", clock)
        summary = project.json("optimize", "--agent", "model:openai:m", "--experiments", 1)
    assert seen == [0] and summary["counts"] == {"kept": 1}


@pytest.mark.parametrize("phase", ["baseline", "closing comparison"])
def test_stop_ends_a_phase_that_has_no_experiment_in_flight(project, phase):
    when = "true" if phase == "baseline" else 'grep -q ^Comparing "$OUT/output"'
    project.init("--no-check", benchmark=f'if {when}; then touch "$OUT/held"; sleep 600; fi; python bench.py')
    run = project.spawn("optimize", "--agent", project.agent(cost(90)), "--experiments", 1)
    wait_until((project.outside / "held").exists)
    project.ok("stop")
    assert run.wait(60) == 0
    status = project.json("status")
    assert status["counts"] == ({} if phase == "baseline" else {"kept": 1}) and not status["headline"]
    wait_until(lambda: not project.survivors(), 30)


def test_the_machine_is_kept_awake_while_a_run_lasts(project, monkeypatch):
    (tool := project.outside / "bin/caffeinate").parent.mkdir()
    tool.write_text('#!/bin/sh\ntouch "$OUT/awake"; shift; "$@"; rm "$OUT/awake"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    project.init()
    assert project.optimize(f'[ -e "$OUT/awake" ] && {cost(90)}')[0]["status"] == "kept"
    assert not (project.outside / "awake").exists()


def test_the_users_git_gc_loses_no_edit(project):
    project.init("--no-check", gate=None)
    loop = 'until [ -e "$OUT/done" ]; do git gc -q --prune=now 2>/dev/null; sleep 0.1; done'
    with subprocess.Popen(["sh", "-c", loop]):
        try:
            agent = project.agent(otherwise=f'{cost("$((100 - N))")}; echo $N > "file-$N"')
            summary = project.json("optimize", "--agent", agent, "--experiments", 12, "--parallel", 3)
        finally:
            (project.outside / "done").touch()
    assert summary["run"]["stop"] == "count"
    assert {one["reason"].split()[0] for one in summary["experiments"] if one["status"] == "failed"} <= {
        "conflict"
    }
    project.git("fsck", "--full")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="it needs git-lfs")
@pytest.mark.parametrize("has_git_lfs", [False, True])
def test_lfs_content_reaches_another_machine(project, cloud, has_git_lfs):
    study.with_lfs_data(project)
    (tool := cloud.sshd.home.parent / "bin/git").parent.mkdir()
    process = "-c 'filter.lfs.process=git-lfs filter-process'" * has_git_lfs
    tool.write_text(f'#!/bin/sh\nGIT_CONFIG_NOSYSTEM=1 exec {shutil.which("git")} {process} "$@"\n')
    tool.chmod(0o755)
    project.init("--backend", cloud.spec, "--no-check", "--edit", "solution.py")
    assert [one["score"] for one in project.optimize(cost(90), cost(80))] == [5090, 5080]


def test_a_model_is_not_blamed_for_the_time_in_which_pevo_was_suspended(project, model):
    project.init()
    asked, woken = threading.Event(), threading.Event()
    edit = after(call("edit_file", path="solution.py", old="100", new="90"))
    model.edit = lambda request: asked.set() or (woken.wait(60) and edit(request))
    run = project.spawn("optimize", "--agent", "model:openai:m", "--experiments", 1, "--agent-timeout", 8)
    assert asked.wait(120)
    run.send_signal(signal.SIGSTOP)
    time.sleep(9)
    run.send_signal(signal.SIGCONT)
    woken.set()
    assert run.wait(120) == 0 and project.json("status")["counts"] == {"kept": 1}


def test_losing_all_sandboxes_at_once_and_failing_to_make_new_ones_loses_no_edit(project, cloud):
    project.init("--backend", "ssh:box,box,box,box", "--pass-env", "OUT", "--no-check", gate=None)
    meet = append("""
        import os, pathlib, time
        (out := pathlib.Path(os.environ["OUT"])).joinpath(f"at-{COST}").touch()
        while len(list(out.glob("at-*"))) < 4:
            time.sleep(0.05)
    """)
    home = shlex.quote(str(cloud.sshd.home / ".cache/pevo/sandboxes"))
    idle = 'until [ "$(grep -c ^exp-.*discarded "$OUT/output")" = 4 ]; do sleep 0.1; done'
    lose = f"{idle}; rm -rf {home}; touch {home}; {cost(90)}"
    agent = project.agent(*[f"{cost('$((100 + N))')}; {meet}"] * 4, lose)
    run = project.spawn("optimize", "--agent", agent, "--experiments", 5, "--parallel", 5)
    wait_until(lambda: project.json("status")["waiting"])
    (cloud.sshd.home / ".cache/pevo/sandboxes").unlink()
    assert run.wait(120) == 0 and project.json("status")["counts"] == {"discarded": 4, "kept": 1}
