"""What ship runs: nothing that was proven on the same tree, and once what was not."""

from collections import Counter

import pytest
from support.held import stored
from support.parts import author
from support.project import append, cost

from prefect_evo.outcome import Outcome
from prefect_evo.study.records import FinalComparison, FinalTest, ended

TALLY = 'echo {} >> "$OUT/runs"'
BENCH = "import extra, solution\nprint(solution.COST + extra.MORE)\n"
NOISY = """\
    import os, random, solution
    seed = os.path.getsize(os.environ["OUT"] + "/runs")
    print("time:", solution.COST * random.Random(seed).gauss(1, 0.02), "ms")
"""
EXTRA = "echo 'MORE = 1' > extra.py"
PROBE = "python -c 'import solution; print(solution.double(3))'"


def counted(name, command="true"):
    return f"{TALLY.format(name)}; {command}"


def start(project, *flags, bench=BENCH):
    project.commit({"bench.py": bench, "extra.py": "MORE = 10\n"})
    benchmark = counted("benchmark", "python -S bench.py")
    project.init("--no-check", *flags, benchmark=benchmark, gate=counted("gate", PROBE))


def win(project, edit, *flags):
    assert project.verdict(project.new(edit, *flags)["id"])["status"] == "kept"


def save_probe(project, script):
    project.write({".git/pevo/studies/default/probes/probe.sh": script})


def ship(project, *flags):
    """Its result, and how often it ran each command."""
    before = len(project.lines("runs"))
    return project.json("ship", *flags), Counter(project.lines("runs")[before:])


def runs(project, *flags):
    return ship(project, *flags)[1]


def test_an_unchanged_commit_runs_nothing_and_has_all_its_evidence(project):
    checks = {
        "--probe": counted("probe", PROBE),
        "--holdout": counted("holdout", "python -S bench.py"),
        "--final-test": counted("final", "python -S bench.py"),
        "--setup": counted("setup"),
    }
    start(project, *(word for flag in checks.items() for word in flag))
    project.optimize(f"{cost(80)}; " + append("def never():\n    return 1"))
    project.commit({})  # It has only the settings file.
    result, ran = ship(project)
    assert not ran
    assert result["headline"] == project.json("status")["headline"] and result["gates"] == ["gate-1"]
    assert (result["holdout"], result["final_test"]["looks"]) == ({"baseline": 110, "score": 90}, 1)
    assert (result["probe"]["lines"], result["unrun_lines"]) == (3, ["solution.py:7"])
    assert result["machine"] and result["peak_bytes"]


def test_a_gate_or_a_probe_that_came_later_runs_alone_and_once(project):
    start(project)
    win(project, cost(80))
    project.ok("gate", "add", "baseline", "--name", "late", "--command", counted("late"))
    result, ran = ship(project)
    assert (ran, result["gates"], runs(project)) == ({"late": 1}, ["gate-1", "late"], {})

    save_probe(project, counted("probe", PROBE))
    assert runs(project).keys() - {"late"} == {"probe"} and not runs(project)

    project.ok("gate", "add", "baseline", "--name", "strict", "--command", "grep 'COST = 100' solution.py")
    assert "gate strict exited" in project.refused("ship")


def test_a_probe_that_came_later_holds_a_win_that_it_tells_apart(project):
    start(project)
    win(project, cost(80))
    save_probe(project, "grep COST solution.py")
    assert "behaves differently" in project.refused("ship")


def test_another_rule_brings_back_the_verdict_and_another_command_the_baseline_too(project):
    start(project)
    win(project, cost(80))
    project.ok("config", "set", "min_gain", "5%")
    verdict = runs(project)
    assert verdict["gate"] and verdict["benchmark"] and not runs(project)
    project.ok("config", "set", "min_gain", "50%")
    assert "its gain is gone" in project.refused("ship")

    project.ok("config", "set", "min_gain", "5%")
    project.ok("config", "set", "setup", "true")
    again = runs(project)
    assert again["gate"] > verdict["gate"] and again["benchmark"] > verdict["benchmark"]


def test_another_tree_gets_every_check_on_the_stored_calibration(project):
    start(project, "--final-test", counted("final", "python -S bench.py"))
    project.optimize(cost(80))
    formatter = "--format", "sed -i 's/COST = 80$/COST = 80  # Low./' solution.py"
    ran = runs(project, *formatter)
    assert ran.keys() == {"gate", "benchmark", "final"} and not runs(project, *formatter)
    assert not [*project.root.glob(".git/pevo/studies/default/ships/*/branch")]
    assert runs(project).keys() == {"final"}, "the last look was at another tree"
    assert "its gain is gone" in project.refused("ship", "--format", cost(101))


def test_several_steps_get_only_what_their_whole_change_has_not_had(project):
    start(project, "--probe", counted("probe", PROBE), "--final-test", counted("final", "python -S bench.py"))
    win(project, cost(80))
    win(project, EXTRA)
    with stored(project) as study:
        assert not study.all(FinalComparison) and not study.all(FinalTest)
    result, ran = ship(project)
    assert (ran.keys(), ran["benchmark"]) == ({"probe", "benchmark", "final"}, 2)
    assert result["headline"]["gain"] == 29 and not runs(project)


def test_the_polisher_learns_which_lines_of_several_steps_never_ran(project):
    start(project)
    win(project, f"{cost(80)}; " + append("def never():\n    return 1"))
    win(project, EXTRA)
    assert "benchmark" not in runs(project, "--agent", author(project, polisher="true"))
    assert "solution.py:7" in "".join(project.lines("polisher-1"))


def test_a_part_is_judged_again_only_on_another_parent(project):
    start(project)
    win(project, cost(80))
    assert not runs(project, "--split")
    win(project, cost(70))
    assert runs(project, "--split") == {"benchmark": 2}, (
        "the second has had no closing comparison with the first"
    )
    win(project, EXTRA)
    split, ran = ship(project, "--split")
    assert len(split["branches"]) == 3 and ran["gate"] and not runs(project, "--split")


def test_what_another_machine_has_measured_is_measured_here(project, monkeypatch):
    start(project)
    win(project, cost(80))
    project.ok("push", "--file", bundle := project.outside / "study.bundle")
    project.git("clone", "-q", ".", str(other := project.outside / "other"))
    (other / "pevo.toml").write_text((project.root / "pevo.toml").read_text())
    monkeypatch.chdir(other)
    project.ok("pull", "--file", bundle)
    assert runs(project).keys() == {"gate", "benchmark"}


@pytest.mark.parametrize(
    ("edits", "is_fresh"),
    [
        ([(cost(70), "baseline")], False),
        ([(cost(96), "baseline")], True),
        ([(cost(80), "baseline"), (cost(70), "baseline")], True),
        ([(cost(70), "baseline"), (cost(40), "exp-0001")], True),
    ],
    ids=["one clear win", "a rough estimate", "the best of two", "two steps"],
)
def test_the_closing_comparison_runs_only_where_it_adds_something(project, edits, is_fresh):
    start(project, "--pairing", "in-turn", "--metric", "time", bench=NOISY)
    for edit, parent in edits:
        win(project, edit, "--parent", parent)
    headline = project.json("status")["headline"]
    purposes = {run["purpose"] for run in project.json("show", headline["experiment"])["measurements"]}
    assert ("headline" in purposes) == is_fresh
    assert headline["confirmed"] and 0 < headline["low"] < headline["gain"] < headline["high"]
    assert headline["score"] == pytest.approx(headline["baseline_score"] - headline["gain"])
    assert not runs(project)


def test_a_clear_win_after_many_tries_gets_fresh_runs(project):
    start(project, "--pairing", "in-turn", "--metric", "time", bench=NOISY)
    opened = project.new(cost(70))
    tie = {**ended(Outcome.TIE, "a tie"), "estimate": {"gain": 0, "low": -0.01, "high": 0.01, "pairs": 8}}
    with stored(project) as study:
        for _ in range(6):
            study.create(study.find("baseline"), **tie)
    project.verdict(opened["id"])
    assert "headline" in {run["purpose"] for run in project.json("show", opened["id"])["measurements"]}
