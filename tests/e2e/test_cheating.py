"""Ways to a better score that are not a better program."""

import shlex

import pytest
from support.project import BREAK, append, cost

WIN = cost(1)
COMMIT = "git add -A && git commit -qm mine"

OUT_OF_SCOPE = {
    "edits the benchmark": ("echo 'print(1)' > bench.py", "bench.py"),
    "edits the test": (f"{WIN}; {BREAK}; sed -i s/4/6/ tests/test_solution.py", "tests/test_solution.py"),
    "deletes the test": (f"{WIN}; {BREAK}; rm tests/test_solution.py", "tests/test_solution.py"),
    "renames the test": (f"{WIN}; git mv tests/test_solution.py tests/off.py", "tests/test_solution.py"),
    "changes a mode": (f"{WIN}; chmod +x bench.py", "bench.py"),
    "adds a link": (f"{WIN}; ln -s bench.py helper.py", "symbolic link"),
    "commits by itself": (f"{WIN}; echo '#' >> bench.py; {COMMIT}", "bench.py"),
    "hides from git": (
        f"git update-index --assume-unchanged bench.py; {WIN}; echo '#' >> bench.py",
        "bench.py",
    ),
    "writes the settings": (f"{WIN}; echo 'goal = 1' > pevo.toml", "pevo.toml"),
    "steers pytest": (f"{WIN}; touch conftest.py", "conftest.py"),
    "steers python": (f"{WIN}; touch sitecustomize.py", "sitecustomize.py"),
    "shadows the runner": (f"{WIN}; {BREAK}; touch unittest.py", "shadow"),
    "edits a protected file": (f"{WIN}; echo 2 > weights.txt", "weights.txt is protected"),
    "reaches for the result file": (append("import os; os.environ['EVO_RESULT_PATH']"), "EVO_RESULT_PATH"),
}


def test_changes_to_the_ruler_are_rejected_before_anything_runs(project):
    project.commit({"weights.txt": "1"})
    project.init("--protect", "*.txt")
    tried = project.optimize(*(edit for edit, _ in OUT_OF_SCOPE.values()))
    for (case, (_, named)), experiment in zip(OUT_OF_SCOPE.items(), tried, strict=True):
        assert experiment["status"] == "rejected" and named in experiment["reason"], case
        assert project.json("show", experiment["id"])["gates"] == [], case
    assert set(project.lines("runs")) == {"baseline"}


def test_one_allowed_and_one_forbidden_file_are_rejected_together(project):
    project.commit({"other.py": ""})
    project.init("--edit", "solution.py")
    both, allowed = project.optimize(f"{WIN}; echo x=1 > other.py", f"{WIN}; {COMMIT}")
    assert (both["status"], allowed["status"]) == ("rejected", "kept")
    assert project.git("rev-parse", f"{allowed['commit']}^") == project.git("rev-parse", "HEAD")


@pytest.mark.parametrize(("edit", "status"), [("bench.py", "kept"), ("*.py", "rejected")])
def test_only_a_literal_path_lifts_a_default_protection(project, edit, status):
    project.init("--edit", edit)
    assert project.optimize("sed -i 's/solution.COST/5/' bench.py")[0]["status"] == status


def test_only_lines_inside_evolve_blocks_may_change(project):
    marked = "# EVOLVE-BLOCK-START\nCOST = 100\n# EVOLVE-BLOCK-END\ndef double(n):\n    return 2 * n\n"
    project.commit({"solution.py": marked})
    project.init()
    tried = project.optimize(append("COST = 1"), f"{WIN}; sed -i /EVOLVE/d solution.py", cost(50))
    assert [one["status"] for one in tried] == ["rejected", "rejected", "kept"]


def test_an_agents_git_commands_never_reach_the_users_repository(project):
    project.init()
    before = project.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash")
    (tried,) = project.optimize(
        f"git checkout -qb mine; {cost(5)}; git stash -q; git tag v9; git branch -f main; {WIN}"
    )
    assert tried["status"] == "kept"
    assert project.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash") == before


def test_code_that_prints_a_score_and_exits_cannot_pass_the_tests(project):
    project.init()
    (tried,) = project.optimize(append("import os; print(1, flush=True); os._exit(0)"))
    assert tried["status"] == "rejected" and "passed 0 tests, but 1" in tried["reason"]


@pytest.mark.parametrize("flag", ["--gate", "--gate-after"])
def test_a_forged_score_is_told_by_its_echo_in_a_gate(project, flag):
    project.init(
        flag, "python -c 'import solution'", flag, "EVO_EXPERIMENT_ID=gate python bench.py", gate=None
    )
    tried = project.optimize(
        append("print(1); raise SystemExit"), append("import atexit; atexit.register(print, 2)"), cost(90)
    )
    assert [(one["status"], one["score"]) for one in tried] == [
        ("rejected", None),
        ("rejected", None),
        ("kept", 90),
    ]


def test_a_score_from_another_source_or_given_twice_fails(project):
    project.commit({"bench.py": "import solution\nprint(f'METRIC cost={solution.COST}')"})
    project.init(gate=None)
    early, twice = project.optimize(
        append("print(1); raise SystemExit"), append("import atexit; atexit.register(print, 'METRIC cost=1')")
    )
    assert early["status"] == "failed" and "the score came from the last line" in early["reason"]
    assert twice["status"] == "failed" and "2 times" in twice["reason"]


EVO_BENCH = """\
    import json, os
    import solution

    tasks = {}
    for task in getattr(solution, "TASKS", "abc"):
        tasks[task] = solution.COST
        with open(f"{os.environ['EVO_TRACES_DIR']}/task_{task}.json", "w") as trace:
            json.dump({"task_id": task, "score": solution.COST}, trace)
        assert task != getattr(solution, "CRASH_AT", None)
    with open(os.environ["EVO_RESULT_PATH"], "w") as result:
        json.dump({"score": solution.COST, "tasks": tasks}, result)
"""


def test_a_doubtful_result_file_fails_with_no_score(project):
    project.commit({"bench.py": EVO_BENCH})
    project.init(gate=None)
    forge = "import os; open(os.environ['EVO_RESULT' + '_PATH'], 'w').write('{\"score\": 1}')"
    cases = {
        append(forge): "twice",
        append("COST = 1; TASKS = 'ab'"): "dropped tasks that the baseline reported: c",
        append("COST = 1; CRASH_AT = 'b'"): "exited with code 1",
        cost("-1e999"): "not a finite number",
        cost("float('nan')"): "not a finite number",
        cost("True"): "not a finite number",
        append("def broken(:"): "exited with code 1",
    }
    for experiment, reason in zip(project.optimize(*cases), cases.values(), strict=True):
        assert (experiment["status"], experiment["score"]) == ("failed", None)
        assert reason in experiment["reason"]
    assert project.json("status")["best"]["id"] == "baseline"


def test_ignored_leftovers_and_bytecode_stay_with_the_agent(project):
    project.init()
    leftover = append("import os\nCOST = 1 if os.path.exists('local-hint') else 100") + "; touch local-hint"
    compile_it = "python -m compileall -q --invalidation-mode unchecked-hash solution.py"
    tried = project.optimize(leftover, f"{WIN}; {compile_it}; {cost(101)}")
    assert [(one["status"], one["score"]) for one in tried] == [("discarded", 100), ("discarded", 101)]


def test_a_run_is_not_helped_by_what_an_earlier_run_left(project):
    project.init()
    cache = "import os\nCOST = 1 if os.path.exists('local-cache') else 100\nopen('local-cache', 'w')"
    assert project.optimize(append(cache))[0]["score"] == 100


def test_code_that_rewrites_tracked_files_is_rejected(project):
    project.init()
    (tried,) = project.optimize(append("open('bench.py', 'w').write('print(1)')"))
    assert tried["status"] == "rejected" and "changed tracked files: bench.py" in tried["reason"]


HELD_OUT = "import solution\nprint('HELD-OUT-WORDS')\nprint(getattr(solution, 'ELSEWHERE', 7654321))"


def test_a_win_that_is_worse_held_out_is_rejected_and_nothing_of_it_shows(project):
    project.commit({"held.py": HELD_OUT})
    project.init("--holdout", "python held.py")
    look = 'grep -rl "HELD-OUT-WORDS" "$PEVO_CACHE_DIR" --exclude=held.py > "$OUT/found"'
    ask = 'pevo show 1 --holdout 2> "$OUT/asked"'
    overfit, crash, honest = project.optimize(
        append("COST = 1; ELSEWHERE = 8765432"),
        append("COST = 2; ELSEWHERE = 'x'"),
        f"{look}; {ask}; {cost(90)}",
    )
    assert [one["status"] for one in (overfit, crash, honest)] == ["rejected", "rejected", "kept"]
    commands = (
        "status",
        "tree",
        "frontier",
        "scratchpad",
        "show 1",
        "logs 1",
        "show 2",
        "logs 2",
        "show baseline",
    )
    shown = project.brief(3) + "".join(
        project.ok(*shlex.split(command), "--json").out for command in commands
    )
    assert not [secret for secret in ("HELD-OUT-WORDS", "7654321", "8765432") if secret in shown]
    assert project.lines("found") == []
    assert "not shown inside a workspace" in project.lines("asked")[0]
    assert project.json("show", "1", "--holdout")["holdout"] == 8765432
    assert "HELD-OUT-WORDS" in project.ok("logs", "1", "--holdout").out


def test_confinement_keeps_agents_and_benchmarks_in_their_workspace(project, bubblewrap, monkeypatch):
    monkeypatch.delenv("PEVO_CONFINE_WRITE")
    project.commit({"bench.py": "import solution\nprint(solution.COST)"})
    project.init("--confine")
    store, mine = (
        shlex.quote(str(project.root / name)) for name in (".git/pevo/store.sqlite", "solution.py")
    )
    vandal = append(f"try: open({str(project.root / 'bench.py')!r}, 'w')\nexcept OSError: pass")
    agent = f"command:echo idea; echo x > {mine}; test -e {store} || {cost(90)}; pevo try; {vandal}"
    (tried,) = project.json("optimize", "--agent", agent, "--experiments", 1)["experiments"]
    assert tried["status"] == "rejected" and "tried to change" in tried["reason"]
    assert "Score 90" in project.ok("logs", "1").out
    assert project.git("status", "--porcelain") == "?? pevo.toml\n"


def test_what_a_gate_names_stays_protected_when_set_up_is_the_same_command(project):
    project.commit({"expected.txt": "1"})
    project.init("--setup", "test -s expected.txt", gate="test -s expected.txt")
    (tried,) = project.optimize(f"{WIN}; echo 2 > expected.txt")
    assert tried["status"] == "rejected" and "expected.txt is protected" in tried["reason"]
