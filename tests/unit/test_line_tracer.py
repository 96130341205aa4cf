"""Tracing lines in a gate's own run. The tracer is also tried on each other Python that is on the PATH."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from support.project import BREAK, GATE, append, cost

from prefect_evo.evaluation.tracing import settings, workers
from prefect_evo.workspace.files import write_files

CODE = """\
import sys

def used(n):
    if n < 0:
        raise ValueError
    return (
        2 * n
    )

def in_a_thread():
    return 1

def is_traced():
    return bool(sys._getframe().f_trace)

def guarded(n):
    try:
        return used(n)
    except ValueError:
        return 0
"""
IMPORTED = "import mine"
AS_A_SCRIPT = "mine = type(sys)('mine'); exec(compile(open('mine.py').read(), 'mine.py', 'exec'), vars(mine))"
HALF = "def half(n):\n    if n < 0:\n        raise ValueError\n    return n / 2"
UNRUN = ["no gate or probe ran the changed lines solution.py:7-9"]
COUNTED = f'echo >> "$OUT/gates"; {GATE}'


def pythons():
    """Those that start. A version manager's shim gives the path of the real one."""
    others = (shutil.which(f"python3.{minor}") for minor in range(8, 16) if minor != sys.version_info.minor)
    query = "-c", "import sys; print(sys.executable)"
    asked = (subprocess.run([one, *query], capture_output=True, text=True) for one in others if one)
    return [sys.executable, *(done.stdout.strip() for done in asked if not done.returncode)]


@pytest.fixture(params=pythons(), ids=os.path.basename)
def python(request):
    return request.param


@pytest.fixture(params=[IMPORTED, AS_A_SCRIPT], ids=["imported", "as a script"])
def trace(python, request, tmp_path):
    def run(script, statements):
        kit = {**workers(), **settings("lines", {"statements": {"mine.py": statements}})}
        write_files(kit, tmp_path / "kit")
        write_files({"mine.py": CODE.encode()}, tmp_path / "tree")
        (out := tmp_path / "results" / "replay").mkdir(parents=True)
        env = {"PYTHONPATH": str(tmp_path / "kit" / "python"), "PEVO_WORKTREE": str(tmp_path / "tree")}
        argv = [python, "-c", f"import sys, threading\n{request.param}\n{textwrap.dedent(script)}"]
        done = subprocess.run(argv, cwd=tmp_path / "tree", env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        (report,) = out.iterdir()
        return json.loads(report.read_text()), done.stdout

    return run


def test_one_line_of_each_wanted_statement_is_reported(trace):
    script = "mine.used(1); mine.used(2); threading.Thread(target=mine.in_a_thread).start()"
    report, _ = trace(script, [[5], [6, 7, 8], [11]])
    assert report["is_whole"] and report["ran"]["mine.py"] in ([6, 11], [7, 11])


@pytest.mark.parametrize(("argument", "ran"), [(1, [18]), (-1, [18, 19, 20])])
def test_a_handler_has_run_once_it_has_caught_an_error(trace, argument, ran):
    assert trace(f"mine.guarded({argument})", [[18], [19], [20]])[0]["ran"] == {"mine.py": ran}


def test_every_line_can_be_asked_for(trace):
    report, _ = trace("mine.used(1)", None)
    assert report["ran"] == {"mine.py": [1, 3, 4, 6, 7, 10, 13, 16]}


def test_a_function_with_no_line_left_is_not_traced(trace):
    report, printed = trace("print(mine.is_traced(), mine.is_traced())", [[5], [14]])
    assert (report["ran"], printed) == ({"mine.py": [14]}, "False False\n")


def test_nothing_is_traced_once_all_lines_are_seen(trace):
    assert trace("mine.used(1); print(sys.gettrace())", [[4]])[1] == "None\n"


def test_imported_code_is_never_traced_and_leaves_no_marks_in_bytecode(trace, tmp_path):
    script = "print(sys.gettrace() is None or 'mine' not in sys.modules, hasattr(sys, 'monitoring'))"
    is_untraced, has_monitoring = trace(script, [[5]])[1].split()
    assert is_untraced == "True"
    assert has_monitoring == "True" or not list((tmp_path / "tree").rglob("*.pyc"))


def test_a_pause_for_a_benchmark_hides_no_line(trace):
    script = "old = sys.gettrace(); sys.settrace(None); mine.used(1); sys.settrace(old)"
    assert trace(script, [[4], [5]])[0] == {"ran": {"mine.py": [4]}, "is_whole": True}


def test_a_debugger_works_and_no_line_is_then_said_not_to_have_run(trace):
    script = """
        calls = []
        sys.settrace(lambda frame, *_: calls.append(frame.f_code.co_name))
        mine.used(1)
        sys.settrace(None)
        print("used" in calls, hasattr(sys, "monitoring") or "mine" in sys.modules)
    """
    report, printed = trace(script, [[4], [5]])
    assert (printed, report) in [
        ("True True\n", {"ran": {"mine.py": [4]}, "is_whole": True}),
        ("True False\n", {"ran": {}, "is_whole": False}),
    ]


def judged(project, edit):
    """An edit's verdict, and how often the gate ran for it."""
    opened = project.new(edit)
    (project.outside / "gates").write_text("")
    return project.verdict(opened["id"]), len((project.outside / "gates").read_text())


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_win_runs_its_gate_once(bare, monkeypatch, is_slow):
    monkeypatch.setattr("prefect_evo.evaluation.suites.Suite.is_slow", is_slow)
    bare.init(gate=COUNTED)
    done, runs = judged(bare, f"{cost(80)}; {append(HALF)}")
    in_part = int(is_slow)
    assert (done["outcome"], done["caveats"], runs) == ("better", UNRUN, in_part + 1)


def test_a_failure_is_confirmed_once_without_the_tracer(bare):
    bare.init(gate=COUNTED)
    for value in (80, 70):
        done, runs = judged(bare, f"{cost(value)}; {BREAK}")
        assert (done["outcome"], runs) == ("gate_failed", 2)


def test_a_gate_that_fails_only_when_traced_passes_and_is_then_left_alone(bare):
    bare.init(gate=f"{COUNTED} && python -c 'import sys; assert \"pevo_replay\" not in sys.modules'")
    done, _ = judged(bare, f"{cost(80)}; {append(HALF)}")
    assert (done["outcome"], done["caveats"]) == ("better", [])
    done, runs = judged(bare, cost(90))
    assert (done["outcome"], runs) == ("worse", 1)


def test_a_failure_by_chance_under_the_tracer_is_not_forgotten(bare):
    bare.init(gate=f'{COUNTED} && ! rm "$OUT/fail" 2>/dev/null')
    done, _ = judged(bare, f'{cost(80)}; touch "$OUT/fail"')
    assert done["outcome"] == "better"
    assert "gate gate-1 failed in 1 of" in done["caveats"][0]
