"""Pairs on a machine that is like a Mac: no process can be pinned, and there is no /proc."""

from pathlib import Path

import pytest
from support import libproc
from support.project import cost
from support.timing import WAITS, added, timed, verdict

from prefect_evo.process import meter
from prefect_evo.workspace import local

BLIND = f"""
import os, runpy
exists = os.path.exists
os.path.exists = lambda path: not path.startswith("/proc") and exists(path)
runpy.run_path({meter.__file__!r}, run_name="__main__")
"""
AS_ON_A_MAC = Path(libproc.__file__).read_text() + "\npretend()" + BLIND
REFUSED = f"""
import os, runpy
def refuse(*_):
    raise PermissionError
os.sched_setaffinity = refuse
runpy.run_path({meter.__file__!r}, run_name="__main__")
"""
LEAVES_ITS_GROUP = """
import os
def work():
    if not os.fork():
        os.setsid(), sum(range(COST * 80_000)), os._exit(0)
    os.wait()
"""
IN_SLICES = "in alternating time slices"


def use_meter(project, monkeypatch, script):
    project.commit({"meter.py": script})
    monkeypatch.setattr(local, "_METER", "meter.py")


@pytest.fixture
def mac(project, monkeypatch):
    use_meter(project, monkeypatch, AS_ON_A_MAC)
    return project


@pytest.mark.parametrize("machine", ["mac", "refusing", "confined"])
def test_a_pair_takes_turns_where_it_cannot_be_pinned(project, monkeypatch, request, machine):
    if machine == "confined":
        request.getfixturevalue("bubblewrap")
    use_meter(project, monkeypatch, REFUSED if machine == "refusing" else AS_ON_A_MAC)
    timed(project, "--pairing", "together", "--measure-time", "2m", *["--confine"] * (machine == "confined"))
    win = verdict(project, cost(20))
    assert win["status"] == "kept" and IN_SLICES in win["reason"], win["reason"]
    assert f"Pairs run together {IN_SLICES}" in project.ok("status").out


def test_the_setting_turns_pinning_off(project):
    timed(project, "--pairing", "unpinned", "--limit", "turns >= 0")
    project.ok("new")
    runs = project.json("show", "baseline")["measurements"]
    assert {run["purpose"] for run in runs if run["metrics"]["turns"]} == {"together"}


@pytest.mark.parametrize("cloud", ["ssh"], indirect=True)
def test_a_pair_takes_turns_in_a_sandbox(project, cloud):
    timed(project, "--pairing", "unpinned", "--limit", "turns >= 0", "--backend", cloud.spec)
    project.optimize(cost(20))
    runs = project.json("show", "baseline")["measurements"]
    assert {run["purpose"] for run in runs if run["metrics"]["turns"]} == {"together"}


def test_a_baseline_that_waits_runs_in_turn(mac):
    timed(mac, solution=WAITS.replace("0.3", "1"))
    mac.ok("new")
    pairing = mac.json("status")["noise"]["pairing"]
    assert not pairing["together"] and "the benchmark waits" in pairing["reason"]


def test_a_machine_that_tells_nothing_of_threads_runs_pairs_in_turn(project, monkeypatch):
    use_meter(project, monkeypatch, BLIND)
    timed(project, "--pairing", "together")
    project.ok("new")
    pairing = project.json("status")["noise"]["pairing"]
    assert not pairing["together"] and "cannot tell whether running together is fair" in pairing["reason"]


@pytest.mark.parametrize(
    "code",
    [LEAVES_ITS_GROUP, "def start():\n    sum(range(16_000_000))\n"],
    ids=["another process group", "a slower untimed start"],
)
def test_an_edit_that_only_upsets_the_turns_is_no_win(mac, code):
    timed(mac, "--pairing", "together", "--min-gain", "25%")
    done = verdict(mac, added(mac, code))
    assert done["status"] == "discarded", done["reason"]


def test_an_edit_that_waits_is_judged_in_turn(mac):
    timed(mac, "--pairing", "together", "--max-repeats", 8)
    done = verdict(mac, added(mac, WAITS))
    assert "in turn, because one side" in done["reason"], done["reason"]


def test_an_edit_with_a_child_that_cannot_be_stopped_is_judged_in_turn(mac):
    timed(mac, "--pairing", "together", "--max-repeats", 8)
    done = verdict(mac, added(mac, LEAVES_ITS_GROUP))
    assert "in turn, because one side" in done["reason"], done["reason"]
