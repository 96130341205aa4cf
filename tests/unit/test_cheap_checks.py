"""Checks that run at the same time or end early, and still give the same verdict."""

import pytest
from support.project import append, cost
from support.sources import judged, started

MEET = """\
    # Notes whether another command was at work at the same time, once $OUT/meet exists.
    [ -e "$OUT/meet" ] || exit 0
    mkdir -p "$OUT/here"; mktemp "$OUT/here/XXXXXX" > /dev/null
    for _ in $(seq 600); do
      [ "$(ls "$OUT/here" | wc -l)" -lt 2 ] || { echo "$1" >> "$OUT/met"; exit 0; }
      sleep 0.05
    done
"""
SHARED_FILE = """\
    python -S -c 'import os, solution; print(solution.double(int(os.environ["PEVO_SEED"])))' > "$OUT/shared"
    sh meet.sh probe
    cat "$OUT/shared"
"""
NO_REPLAY_OF_COMMANDS = "--pass-env", "OUT"
WRONG_IF_LARGE = append("def double(n):\n    return 2 * n if n < 100 else 0")


def verdict(project, edit):
    opened = project.new(edit)
    (project.outside / "meet").touch()
    return project.verdict(opened["id"])


@pytest.fixture
def two_gates(bare, monkeypatch):
    monkeypatch.setattr("prefect_evo.evaluation.gates._WORTH_A_WORKSPACE", 0)
    bare.commit({"meet.sh": MEET})
    check = "python -c 'import solution; assert solution.COST > 50'"
    bare.init("--gate", f"sh meet.sh two && {check}", gate=f"sh meet.sh one && {check}")
    return bare


def test_two_gates_run_at_once(two_gates):
    assert verdict(two_gates, cost(80))["outcome"] == "better"
    assert sorted(two_gates.lines("met")) == ["one", "two"]


def test_their_failures_keep_the_order_of_the_gates(two_gates):
    reason = verdict(two_gates, cost(10))["reason"]
    assert reason.startswith("gate gate-1 exited with code 1; gate gate-2 exited with code 1")


def test_a_probe_runs_on_both_sides_at_once_and_only_once_a_seed(bare):
    script = 'python -S -c "import solution; print(solution.double($PEVO_SEED))"; sh meet.sh probe'
    bare.commit({"meet.sh": MEET, "probe.sh": script})
    bare.init("--probe", "sh probe.sh", "--no-check", *NO_REPLAY_OF_COMMANDS)
    assert verdict(bare, cost(80))["outcome"] == "better"
    assert len(bare.lines("met")) == 6


@pytest.mark.parametrize(("edit", "outcome"), [("true", "better"), (WRONG_IF_LARGE, "behaviour_changed")])
def test_a_file_that_both_sides_of_a_probe_share_neither_hides_a_difference_nor_makes_one(
    bare, edit, outcome
):
    bare.commit({"meet.sh": MEET, "probe.sh": SHARED_FILE})
    bare.init("--probe", "sh probe.sh", "--no-check", *NO_REPLAY_OF_COMMANDS)
    done = verdict(bare, f"{cost(80)}; {edit}")
    assert done["outcome"] == outcome
    assert outcome == "better" or "the probe" in done["reason"]


@pytest.mark.parametrize(
    ("figure", "status", "runs"),
    [("LATENCY=200", "held", 6), ("", "kept", 4)],
)
def test_pairs_for_a_price_end_once_it_is_clear(bare, monkeypatch, figure, status, runs):
    """The figure varies a little, and the machine adds 40% to it after the baseline."""
    varying = 'echo >> "$OUT/turns"; turn=$(wc -l < "$OUT/turns")'
    latency = 'echo "METRIC latency=$(( ${LATENCY:-100} * $(cat "$OUT/load") + turn % 3 )) ms"'
    monkeypatch.setenv("IN_BENCH", f"{varying}; {latency}")
    (bare.outside / "load").write_text("10")
    with started(bare) as run:
        (bare.outside / "load").write_text("14")
        before = len(bare.lines("turns"))
        win = judged(run.context, f"SCORE=90 {figure}")
    for_the_score = 2
    assert (win.status, len(bare.lines("turns")) - before - for_the_score) == (status, runs)
