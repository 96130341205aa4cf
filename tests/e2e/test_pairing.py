"""Pairs that share a core, and the built-in metrics, on real processes.

These assert how runs were made, and verdicts on effects far beyond any noise. Small gains are a benchmark's.
"""

import sys

import pytest
from support.project import cost
from support.timing import THREADS, WAITS, added, timed, verdict

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can pin a process.")


def assert_won_on_one_core(project, win):
    runs = project.json("show", win["id"])["measurements"]
    assert win["status"] == "kept" and "on one core" in win["reason"], win["reason"]
    assert {run["subject"] for run in runs if run["purpose"] == "together"} == {"baseline", win["id"]}
    assert all(run["cpu_seconds"] > 0 and run["peak_bytes"] > 1e6 for run in runs)
    baseline = project.json("status")["baseline"]["score"]
    assert win["score"] == pytest.approx(baseline * (1 - win["estimate"]["gain"]))


@pytest.mark.parametrize("confined", [False, True])
def test_a_pair_shares_one_core(project, request, confined):
    if confined:
        request.getfixturevalue("bubblewrap")
    timed(project, "--pairing", "together", "--limit", "cores >= 1", *["--confine"] * confined)
    win = verdict(project, cost(50))
    assert_won_on_one_core(project, win)
    runs = project.json("show", "1")["measurements"]
    assert {run["metrics"]["cores"] for run in runs if run["purpose"] == "together"} == {1}
    assert "Pairs run together on one core" in project.ok("status").out


@pytest.mark.parametrize("cloud", ["ssh", "e2b"], indirect=True)
def test_a_pair_shares_one_core_in_a_sandbox(project, cloud):
    timed(project, "--pairing", "together", "--backend", cloud.spec)
    assert_won_on_one_core(project, *project.optimize(cost(50)))


@pytest.mark.parametrize(
    ("code", "reason"), [(THREADS, "several threads"), (WAITS, "waits")], ids=["threads", "waits"]
)
def test_a_baseline_that_cannot_share_a_core_says_why(project, code, reason):
    timed(project, solution=code)
    project.ok("new")
    pairing = project.json("status")["noise"]["pairing"]
    assert not pairing["together"] and reason in pairing["reason"]


@pytest.mark.parametrize(
    ("code", "reason"), [(THREADS, "uses several threads"), (WAITS, "waits")], ids=["threads", "waits"]
)
def test_an_edit_that_cannot_share_a_core_runs_in_turn(project, code, reason):
    timed(project, "--pairing", "together", "--max-repeats", 6)
    assert f"in turn, because one side {reason}" in verdict(project, added(project, code))["reason"]


def test_a_slower_untimed_start_is_no_win(project):
    timed(project, "--pairing", "together", "--min-gain", "25%")
    done = verdict(project, added(project, "def start():\n    sum(range(16_000_000))\n"))
    assert done["status"] == "discarded", done["reason"]


@pytest.mark.parametrize(
    ("metric", "unit", "solution"),
    [
        ("cpu-time", "s", "COST = 100\n"),
        ("peak-memory", "MB", "COST = 100\ndef work():\n    return b'x' * COST * 10**6\n"),
    ],
    ids=["cpu-time", "peak-memory"],
)
def test_a_built_in_metric_is_the_score(project, metric, unit, solution):
    timed(project, metric=metric, solution=solution)
    win, status = verdict(project, cost(20)), project.json("status")
    assert (win["status"], status["unit"]) == ("kept", unit)
    if metric == "peak-memory":
        assert status["baseline"]["score"] - win["score"] == pytest.approx(80, abs=3)


def test_instructions_are_counted_and_the_gain_is_also_given_on_the_clock(project):
    loop = "n=$(cat size); while [ $n -gt 0 ]; do n=$((n - 1)); done"
    project.commit({"bench.sh": loop, "size": "4000"})
    flags = ("--metric", "instructions", "--no-check", "--edit", "size", "--measure-time", "2s")
    project.init(*flags, benchmark="sh bench.sh", gate=None)
    assert verdict(project, "echo 3990 > size")["outcome"] == "tie"
    assert verdict(project, "echo 3800 > size")["outcome"] == "better"
    headline = project.json("status")["headline"]
    assert 0.03 < headline["gain"] / headline["baseline_score"] < 0.05 and headline["clock"]["pairs"] >= 10
    assert "On the clock: " in project.ok("status").out


def test_an_edit_of_comments_alone_is_a_tie_and_gets_no_pairs(project):
    timed(project)
    done = verdict(project, "sed -i 's/$/  # Why./' solution.py; echo '# More.' >> solution.py")
    assert done["outcome"] == "tie" and "only comments" in done["reason"], done["reason"]
    assert len(project.json("show", done["id"])["measurements"]) == 1
