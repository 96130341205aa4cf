"""A baseline that one command has calibrated serves the next, unless what it rests on has changed."""

import os

import pytest
from support.project import FILES, cost


def baseline_runs(project, *command):
    before = len(project.lines("runs"))
    project.ok(*command)
    return len(project.lines("runs")) - before


def start(project):
    return baseline_runs(project, "optimize", "--agent", "command:true", "--experiments", 0)


def test_a_run_takes_over_what_check_measured_with_its_logs(project):
    project.init()
    whole = baseline_runs(project, "check")
    project.commit({})  # That of pevo.toml.
    assert whole > 1
    assert baseline_runs(project, "check") == 1
    assert start(project) == 1
    assert project.json("status")["baseline"]["score"] == 100
    assert "Ran 1 test" in project.ok("logs", "baseline").out
    assert project.optimize(cost(90))[0]["status"] == "kept"
    assert baseline_runs(project, "check", "--again") == whole


CHANGES = {
    "a file": lambda project, patch: project.commit({"solution.py": FILES["solution.py"] + "# More.\n"}),
    "a gate": lambda project, patch: project.ok("init", "--gate", "true"),
    "the scope": lambda project, patch: project.ok("init", "--edit", "solution.py"),
    "a variable": lambda project, patch: patch.setenv("OMP_NUM_THREADS", "3"),
    "linked data": lambda project, patch: project.write({"data/rows": "other rows"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_what_it_rests_on_brings_a_new_calibration(project, monkeypatch, change):
    project.write({"data/rows": "rows"})
    project.init("--link", "data")
    project.ok("check")
    CHANGES[change](project, monkeypatch)
    assert baseline_runs(project, "check") > 2


def test_a_score_that_has_moved_for_no_visible_reason_is_measured_again(project):
    (project.outside / "extra").write_text("0")
    extra = "print(solution.COST + int(open(os.environ['OUT'] + '/extra').read()))"
    project.commit({"bench.py": FILES["bench.py"].replace("print(solution.COST)", extra)})
    project.init()
    project.ok("check")
    (project.outside / "extra").write_text("-5")
    assert start(project) > 2
    assert project.json("status")["baseline"]["score"] == 95


def test_a_baseline_that_was_not_checked_does_not_serve_check(project):
    project.init()
    project.ok("optimize", "--agent", "command:true", "--experiments", 0, "--no-check")
    assert baseline_runs(project, "check") > 2


def test_a_second_ship_onto_a_moved_branch_does_not_calibrate_it_again(project):
    project.init()
    project.optimize(cost(90))
    project.commit({"other.py": ""})
    assert "calibrated here" not in project.ok("ship").err
    assert "calibrated here" in project.ok("ship", "--branch", "again").err


def test_a_calibration_of_two_days_ago_is_not_used(project):
    project.init()
    whole = baseline_runs(project, "check")
    (stored,) = project.outside.rglob("baseline.json")
    then = stored.stat().st_mtime - 2 * 24 * 3600
    os.utime(stored, (then, then))
    assert baseline_runs(project, "check") == whole


def test_runs_that_check_paid_for_do_not_count_against_the_run(project):
    priced = "print(f'METRIC score={solution.COST}'); print('METRIC dollars=0.5')"
    project.commit({"bench.py": FILES["bench.py"].replace("print(solution.COST)", priced)})
    project.init("--metric", "score", "--cost-metric", "dollars")
    assert project.json("check")["dollars"] > 0.5
    assert project.json("check")["dollars"] == 0.5
    assert start(project) == 1
    assert project.json("status")["spent"]["dollars"] == 0.5
