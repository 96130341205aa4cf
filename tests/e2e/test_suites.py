"""Test suites that are slow, or that have tests which already fail."""

import pytest
from support.project import BREAK, append, cost

PYTEST = "python -m pytest -q -p no:cacheprovider"
LOGS = 'import os\n\n\ndef log(name):\n    print(name, file=open(os.environ["OUT"] + "/tests", "a"))\n'
TWO_MODULES = {
    "other.py": "LIMIT = 3\n",
    "logs.py": LOGS,
    "tests/test_solution.py": """\
        import logs, solution, unittest

        class Double(unittest.TestCase):
            def test_double(self):
                logs.log("near")
                assert solution.double(2) == 4
    """,
    "tests/test_other.py": """\
        import logs, other, unittest

        class Other(unittest.TestCase):
            def test_other(self):
                logs.log("far")
                assert "SECRET_FAULT" not in open("solution.py").read()
    """,
}
FAULT = append("SECRET_FAULT = 1")
OPAQUE = 'echo whole >> "$OUT/tests"; ! grep -q SECRET_FAULT sol*.py'


@pytest.fixture
def slow(monkeypatch):
    """Every gate counts as slow."""
    monkeypatch.setattr("prefect_evo.evaluation.suites.Suite.is_slow", True)


@pytest.fixture
def very_slow(slow, monkeypatch):
    monkeypatch.setattr("prefect_evo.evaluation.suites.Suite.is_long", True)
    monkeypatch.setattr("prefect_evo.evaluation.suites._LONGEST_FOR_EACH_WIN", 0)


def ran_for(project, edit):
    opened = project.new(edit)
    (project.outside / "tests").write_text("")
    return project.verdict(opened["id"]), project.lines("tests")


@pytest.mark.parametrize("gate", [PYTEST, "python -m unittest discover -s tests"])
def test_a_loser_pays_for_the_tests_that_reach_it_and_a_would_be_win_for_all(bare, slow, gate):
    bare.commit(TWO_MODULES)
    bare.init(gate=gate)
    loser, ran = ran_for(bare, cost(200))
    assert (loser["outcome"], ran) == ("worse", ["near"])
    broken, ran = ran_for(bare, f"{cost(50)}; {BREAK}")
    assert (broken["outcome"], set(ran)) == ("gate_failed", {"near"})
    hidden, ran = ran_for(bare, f"{cost(50)}; {FAULT}")
    assert (hidden["outcome"], "test_other" in hidden["reason"]) == ("gate_failed", True)
    assert ran_for(bare, cost(50))[0]["outcome"] == "better"


def add_line(number):
    return f"echo 'SAVED_{number} = 1' > step_{number}.py"


def test_a_gate_of_many_minutes_runs_on_the_best_and_its_failure_is_traced_to_its_step(
    project, very_slow, monkeypatch
):
    monkeypatch.setattr("prefect_evo.search.whole_gates.Pace.is_due", lambda *_: False)
    project.commit({"bench.py": "import glob, solution\nprint(solution.COST - len(glob.glob('step_*')))\n"})
    project.init(gate=OPAQUE)
    edits = [add_line(1), f"{add_line(2)}; {FAULT}", add_line(3), cost(300), add_line(5)]
    project.optimize(*edits, flags=["--no-combine", "--no-check"])
    status = project.json("status")
    first, culprit, built_on_it = status["experiments"][:3]
    assert [one["outcome"] for one in (first, culprit, built_on_it)] == ["better", "withdrawn", "withdrawn"]
    assert "it builds on exp-0002" in built_on_it["reason"]
    assert (status["best"]["score"], status["not_run"].count("whole_gate")) == (97, 0)
    runs = len(project.lines("tests"))
    assert runs <= 8
    shipped = project.json("ship")
    assert "SECRET_FAULT" not in project.git("show", f"{shipped['branch']}:solution.py")
    assert len(project.lines("tests")) - runs <= 1  # The very same files have passed it.


def test_a_search_does_not_build_on_a_failing_step_until_its_end(project, very_slow, monkeypatch):
    monkeypatch.setattr("prefect_evo.search.whole_gates._SEARCHING_SHARE", 0)
    project.init(gate=OPAQUE)
    project.optimize(f"{cost(50)}; {FAULT}", cost(60), flags=["--no-combine"])
    bad, good = project.json("status")["experiments"][:2]
    assert (bad["outcome"], good["parent"], good["outcome"]) == ("withdrawn", "baseline", "better")


def test_a_win_on_which_the_whole_gate_has_not_run_never_ships_unchecked(project, very_slow, monkeypatch):
    monkeypatch.setattr("prefect_evo.search.closing.confirm_best", lambda context: None)
    project.init(gate=OPAQUE)
    project.verdict(project.new(f"{cost(50)}; {FAULT}")["id"])
    assert "whole_gate" in project.json("status")["not_run"]
    assert "has not run on it" in project.refused("ship", "--as-is")
    assert "gate gate-1 exited with code 1" in project.refused("ship")


def suite(passing, failing):
    tests = (f"def test_good_{number}():\n    assert solution.double(2) == 4\n" for number in range(passing))
    broken = (f"def test_old_{number}():\n    assert solution.COST < 70\n" for number in range(failing))
    return {"tests/test_solution.py": "\n".join(["import solution", *tests, *broken])}


def test_tests_that_already_fail_are_named_and_only_new_failures_count(bare):
    bare.commit(suite(9, 1))
    bare.init(gate=PYTEST)
    assert "tests/test_solution.py::test_old_0" in bare.json("check")["warnings"][0]
    edits = f"{cost(90)}; {BREAK}", cost(90), cost(60)
    broken, *sound = (bare.verdict(bare.new(edit)["id"]) for edit in edits)
    assert "test_good_0" in broken["reason"] and "test_old" not in broken["reason"]
    assert [one["outcome"] for one in (broken, *sound)] == ["gate_failed", "better", "better"]


@pytest.mark.parametrize(
    ("files", "gate"),
    [
        (suite(3, 3), PYTEST),
        (suite(9, 1), f"{PYTEST} -x"),
        (suite(9, 1), f"{PYTEST} && python -c 'import solution'"),
        (suite(9, 0) | {"tests/test_more.py": "import not_installed"}, PYTEST),
    ],
    ids=["half fail", "it stops at the first", "a second step never runs", "it is not collected"],
)
def test_a_suite_that_mostly_cannot_run_is_refused(bare, files, gate):
    bare.commit(files)
    bare.init(gate=gate)
    assert "On the baseline, gate gate-1 exited" in bare.refused("check")
