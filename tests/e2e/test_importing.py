"""`pevo import`: a run that the real evo made, and problems in OpenEvolve's layout."""

import os
import shutil

import pytest
from support.evo import BIN, Evo
from support.project import git, shell

EVO_BENCH = """\
    import runpy, sys
    from evo_agent import Run

    cost = runpy.run_path(sys.argv[1])["COST"]
    with Run() as run:
        run.report("a", cost, summary="the first task")
        run.report("b", cost + 2)
"""
PROBLEM = {
    "initial_program.py": "# EVOLVE-BLOCK-START\nX = 1\n# EVOLVE-BLOCK-END\n",
    "evaluator.py": """\
import runpy
from openevolve.evaluation_result import EvaluationResult
from helper import SCALE


def evaluate_stage1(path, offset):
    x = runpy.run_path(path)["X"]
    return {"combined_score": x / SCALE} if x else {"combined_score": 0.0, "error": "X is zero"}


def evaluate_stage2(path, offset):
    score = evaluate_stage1(path, offset)["combined_score"] + offset
    return EvaluationResult({"combined_score": score, "valid": True}, {"advice": "RAISE-X"})
""",
    "helper.py": "SCALE = 8\n",
    "config.yaml": "\ufeffprompt:\r\n  system_message: Raise X, café\r\nllm:\r\n  api_key: "
    "NOT-FOR-GIT\r\nevaluator:\r\n"
    "  cascade_thresholds: [0.2]\r\n  timeout: null\r\n  evaluator_args: {offset: 10}\r\n",
}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def evo(bare, monkeypatch):
    if not (BIN / "evo").exists():
        (pytest.fail if os.environ.get("REQUIRE_HOSTS") else pytest.skip)(
            "tests/install-peers.sh installs evo"
        )
    bare.commit({"bench.py": EVO_BENCH})
    bare.git("config", "user.name", "Test")
    bare.git("config", "user.email", "test@localhost")
    evo = Evo(bare.root, bare.outside)
    benchmark = f"{BIN / 'python'} '{{worktree}}/bench.py' '{{target}}'"
    evo.init(
        "--target", "solution.py", "--metric", "min", "--benchmark", benchmark, "--gate", "test -s '{target}'"
    )
    return evo


def test_a_run_of_evo_comes_whole_and_is_measured_again(project, evo, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "dummy-secret-1234567890")

    def attempt(parent, hypothesis, edit, *, run=True):
        opened = evo.new(parent, hypothesis)
        shell(edit, opened["worktree"])
        if run:
            evo("run", opened["id"], check=False)

    attempt("root", "as it was", "true")
    for parent, name, value in [
        (0, "cheaper", 80),
        (1, "worse", 90),
        (1, "crash", "("),
        (1, "best", 60),
        (1, "cheat", 0),
    ]:
        attempt(f"exp_000{parent}", name, f"echo 'COST = {value}' > solution.py")
    attempt("exp_0004", "unfinished", "echo $SERVICE_API_KEY > untracked.txt", run=False)
    evo("prune", "exp_0005", "--invalid", "--yes", "--reason", "it cheats")
    evo("discard", "exp_0002", "--reason", "no good")
    evo("note", "A NOTE")
    evo("annotate", "exp_0002", "a", "AN ANNOTATION")
    evo("gate", "add", "exp_0001", "--name", "extra", "--command", "true")
    assert "best=61.0" in evo("status")
    before = files_of(project.root / ".evo"), project.git("branch", "-av")

    status = project.json("import", "evo")
    assert (status["best"]["id"], status["best"]["score"], status["baseline"]["score"]) == (
        "exp-0004",
        61,
        101,
    )
    assert [(one["parent"], one["status"], one["score"]) for one in status["experiments"]] == [
        ("baseline", "kept", 81),
        ("exp-0001", "discarded", 91),
        ("exp-0001", "failed", None),
        ("exp-0001", "kept", 61),
        ("exp-0001", "pruned", 1),
        ("exp-0004", "interrupted", None),
    ]
    assert "single readings" in status["caveats"][0]
    assert "+COST = 90" in project.ok("diff", 2).out
    assert "untracked.txt" in project.ok("diff", 6).out
    assert "dummy-secret" not in project.git("log", "-p", "--glob=refs/pevo")
    assert project.json("traces", 4, "a")["summary"] == "the first task"
    assert [gate["name"] for gate in project.json("gate", "list")] == ["init", "extra"]
    assert all(text in project.json("scratchpad")["brief"] for text in ("A NOTE", "AN ANNOTATION", "no good"))
    assert "evo-run-0000" in project.ok("import", "evo").out
    assert "already" in project.refused("import", "evo")

    run = ("optimize", "--study", "default", "--agent", "command:echo 'COST = 50' > solution.py")
    status = project.json(*run, "--experiments", 1)
    retried, built = status["experiments"][6:]
    assert (status["epoch"], retried["status"], retried["score"]) == (2, "kept", 61)
    assert (built["parent"], built["score"], status["headline"]["gain"]) == (retried["id"], 51, 50)
    assert project.json("traces", "--study", "default")["b"]["score"] == 52, "evo's own SDK reported them"
    assert (files_of(project.root / ".evo"), project.git("branch", "-av")) == before


def test_a_missing_or_damaged_run_is_refused(bare):
    assert "There is no .evo" in bare.refused("import", "evo")
    bare.write({".evo/meta.json": '{"active": "run_0000"}', ".evo/run_0001/graph.json": '{"nodes": '})
    assert "name one of run_0001" in bare.refused("import", "evo")
    bare.write({".evo/run_0001/config.json": '{"benchmark": "true", "metric": "max"}'})
    assert "graph.json cannot be read" in bare.refused("import", "evo", "--run", "run_0001")
    assert not (bare.root / "pevo.toml").exists()


@pytest.fixture
def problem(bare):
    (folder := bare.outside / "my problem").mkdir()
    for name, text in PROBLEM.items():
        (folder / name).write_bytes(text.encode())
    return folder


def test_an_import_commits_no_secret_and_links_what_git_ignores(project, problem, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "dummy-secret-1234567890")
    project.commit({".gitignore": "private.csv\n"})
    shutil.copytree(problem, inside := project.root / "inside")
    (inside / "run.sh").write_text("export KEY=dummy-secret-1234567890")
    for name in ("private.csv", "secrets.toml"):
        (inside / name).write_text("NOT-FOR-GIT")
    assert "run.sh was left out" in project.ok("import", "openevolve", inside).err
    history = project.git("log", "-p", "--all")
    assert "NOT-FOR-GIT" not in history and "dummy-secret" not in history
    assert "inside/private.csv" in (project.root / "pevo.toml").read_text()


def test_an_openevolve_problem_becomes_a_study_and_leaves_the_branch_alone(project, problem):
    head = project.git("rev-parse", "HEAD")
    status = project.json("import", "openevolve", problem)
    assert (status["baseline"]["score"], status["goal"], status["objective"]) == (
        0.125,
        "max",
        "Raise X, café",
    )
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--short")) == (head, "?? pevo.toml\n")
    assert "NOT-FOR-GIT" not in project.git("log", "-p", "--all")
    project.ok("config", "set", "gates", "['true']")
    edit = "sed -i 's/X = ./X = {}/' 'my problem/initial_program.py'".format
    found = project.optimize(edit(0), edit(4), "echo '#' >> 'my problem/helper.py'")
    assert [(one["status"], one["score"]) for one in found] == [
        ("failed", None),
        ("kept", 10.5),
        ("rejected", None),
    ]
    assert "RAISE-X" in project.brief(3)
    assert "merge that first" in project.refused("ship")
    project.git("merge", "-q", "pevo/import-my-problem")
    assert project.json("ship")["headline"]["score"] == 10.5


def test_outside_a_repository_it_makes_one_and_a_failure_leaves_nothing(bare, problem, monkeypatch):
    (empty := bare.outside / "empty").mkdir()
    monkeypatch.chdir(empty)
    shutil.move(problem / "helper.py", bare.outside)
    assert "No module named 'helper'" in bare.refused("import", "openevolve", problem)
    assert "no evaluator.py" in bare.refused("import", "openevolve", empty)
    assert not any(empty.iterdir())
    shutil.move(bare.outside / "helper.py", problem)
    assert bare.json("import", "openevolve", problem)["repo"] == str(empty)
    assert git("status", "--short", cwd=empty) == "?? pevo.toml\n"
    assert bare.json("status")["baseline"]["score"] == 0.125
