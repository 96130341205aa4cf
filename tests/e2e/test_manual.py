"""Experiments by hand meet the loop's rules, and need no server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.project import BREAK, append, cost, shell
from support.server import wait_until

HANG = '[ ! -e hang.txt ] || { touch "$OUT/hung"; sleep 600; }; python bench.py'


def test_a_win_by_hand_is_measured_shipped_and_leaves_the_checkout_alone(offline, monkeypatch):
    before = offline.git("status", "--short", "--branch"), offline.git("branch", "-a")
    opened = offline.new(cost(90), "-m", "Cheaper")
    assert "scores 100" in Path(opened["brief"]).read_text()
    monkeypatch.chdir(Path(opened["workspace"], "tests"))
    assert "Score 90" in offline.ok("try").out
    verdict = offline.verdict()
    assert (verdict["status"], verdict["score"], verdict["hypothesis"]) == ("kept", 90, "Cheaper")
    assert offline.json("status")["headline"]["gain"] == 10
    assert before == (offline.git("status", "--short", "--branch"), offline.git("branch", "-a"))
    assert "COST = 90" in offline.git("show", offline.json("ship", "--as-is")["branch"] + ":solution.py")


def test_no_command_by_hand_loads_prefect(offline):
    script = f"""
import subprocess, sys
from prefect_evo.cli import main
from prefect_evo.repo.project import cache_dir
assert main(["new"]) == 0
subprocess.run({cost(90)!r}, shell=True, cwd=next(cache_dir().rglob("hand-0001")) / "tree")
for command in ("run 1", "wait 1", "gate check", "prune 1", "restore 1", "config", "gc", "reset --yes"):
    assert main(command.split()) == 0, command
assert "prefect" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_scope_gates_ties_and_repeats_count_as_in_the_loop(offline):
    edits = ["echo 'print(1)' > bench.py", f"{cost(1)}; {BREAK}", append("# idle"), cost(90), cost(90)]
    opened = [offline.new(edit, "--parent", "baseline") for edit in edits]
    verdicts = [offline.verdict(one["id"]) for one in opened]
    assert [one["status"] for one in verdicts] == ["rejected", "rejected", "discarded", "kept", "discarded"]
    assert "out of scope" in verdicts[0]["reason"] and "DOUBLING-IS-BROKEN" in verdicts[1]["detail"]
    assert "a repeat of exp-0004" in verdicts[4]["reason"]


def test_the_held_out_check_and_the_verifier_can_veto(offline, model):
    offline.init(
        "--holdout", "grep -q 'COST = 1$' solution.p? && echo 500 || echo 100", "--model", "openai:x"
    )
    model.verify = lambda request: "REJECT: it skips work"
    assert "held-out" in offline.verdict(offline.new(cost(1))["id"])["reason"]
    assert "it skips work" in offline.verdict(offline.new(cost(2))["id"])["reason"]
    assert offline.json("status")["spent"]["tokens"] == 100


def test_each_run_with_new_edits_is_an_experiment_and_one_without_measures_nothing(offline, monkeypatch):
    monkeypatch.chdir(tree := offline.json("new")["workspace"])
    assert "no edit yet" in offline.refused("run")
    for edit in (
        f"{cost(90)}; {BREAK}",
        "sed -i 's/3 \\* n/2 * n/' solution.py",
        f"{cost(80)}; touch new.py",
    ):
        shell(edit, tree)
        offline.verdict()
    runs = offline.lines("runs")
    assert offline.verdict()["id"] == "exp-0003" and offline.lines("runs") == runs
    assert [(one["parent"], one["status"]) for one in offline.json("status")["experiments"]] == [
        ("baseline", "rejected"),
        ("baseline", "kept"),
        ("exp-0002", "kept"),
    ]


def test_several_at_once_measure_one_baseline(offline):
    command = [sys.executable, "-m", "prefect_evo", "new", "--json"]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    opened = [json.loads(process.communicate()[0]) for process in started]
    assert len({one["workspace"] for one in opened}) == 3 and offline.json("status")["epoch"] == 1


def test_the_loop_leaves_an_open_experiment_alone(project):
    project.init()
    opened = project.new(cost(70))
    assert project.optimize(cost(90))[-1]["status"] == "kept"
    assert project.json("show", opened["id"])["status"] == "running"
    assert project.verdict(opened["id"])["score"] == project.json("status")["best"]["score"] == 70


def test_a_changed_benchmark_refuses_the_run_and_keeps_the_edit(offline):
    opened = offline.new(cost(90), "-m", "Cheaper")
    offline.ok("config", "set", "benchmark", "python -B bench.py")
    assert "pevo new --from exp-0001" in offline.refused("run", opened["id"])
    again = offline.verdict(offline.json("new", "--from", "1")["id"])
    assert (again["status"], again["epoch"], again["hypothesis"]) == ("kept", 2, "Cheaper")


def test_a_discard_keeps_the_edit_and_tells_later_agents_why(offline):
    offline.ok("discard", offline.new(cost(90))["id"], "--reason", "too risky")
    assert "+COST = 90" in offline.json("diff", "1")["diff"]
    assert "too risky" in offline.json("scratchpad")["brief"] and "exp-0001" not in offline.lines("runs")
    assert "has its verdict already" in offline.refused("discard", "1")


def test_an_abort_ends_the_measuring_and_a_kill_loses_nothing(offline):
    offline.init(benchmark=HANG.replace("hang.txt", "hang.tx?"))
    opened = offline.new(f"{cost(90)}; touch hang.txt")
    assert "not being measured" in offline.refused("abort", "1")
    for end in ("kill", "abort"):
        (offline.outside / "hung").unlink(missing_ok=True)
        process = offline.spawn("run", "1")
        wait_until((offline.outside / "hung").exists)
        if end == "kill":
            process.kill()
        else:
            assert offline.json("abort", "1")["status"] == "interrupted"
        assert process.wait(60) == (3 if end == "abort" else -9)
        wait_until(lambda: not offline.survivors())
    shell("rm hang.txt", opened["workspace"])
    assert offline.verdict("1")["score"] == 90


def test_a_prune_takes_out_all_below_and_a_restore_makes_no_win(offline):
    for edit in (cost(90), cost(80), f"{cost(1)}; {BREAK}", cost(95)):
        offline.verdict(offline.new(edit)["id"])
    late = offline.new(cost(70))
    assert offline.json("prune", "1", "--reason", "a hack") == {
        "pruned": ["exp-0001", "exp-0002"],
        "best": "baseline",
    }
    assert offline.verdict(late["id"])["status"] == "pruned"
    assert "a hack" in offline.json("scratchpad")["brief"]
    assert "not kept" in offline.refused("ship", "2")
    assert "nothing can build on it" in offline.refused("new", "--parent", "2")
    assert "restore exp-0001" in offline.refused("restore", "2")
    assert offline.json("restore", "1")["best"] == "exp-0005"
    for loser in ("3", "4"):
        assert "changes no verdict" in offline.refused("restore", loser)
    assert offline.json("status")["counts"] == {"kept": 3, "rejected": 1, "discarded": 1}

    assert offline.json("prune", "5", "--exhausted")["best"] == "exp-0005"
    assert offline.json("new")["parent"] == "exp-0002"
    assert "baseline cannot" in offline.refused("prune", "baseline")


def test_gates_can_be_checked_on_a_commit_or_a_draft(offline, monkeypatch):
    opened = offline.new(BREAK)
    assert offline.json("gate", "check")["passed"]
    monkeypatch.chdir(opened["workspace"])
    result = offline.run("gate", "check")
    assert result.code == 3 and "DOUBLING-IS-BROKEN" in result.out
    assert offline.json("show", "1")["gates"] == []


def test_traces_are_shown_by_task(offline):
    trace = (
        """echo '{"task_id": "a", "score": 1, "summary": "slow start"}' > "$EVO_TRACES_DIR/task_a.json" """
    )
    offline.init(benchmark=f"{trace}; python bench.py")
    offline.verdict(offline.new(cost(90))["id"])
    assert offline.json("traces", "1", "a")["summary"] == "slow start"
    assert "name one of a" in offline.refused("traces", "1", "b")


def test_config_keeps_comments_and_refuses_what_would_not_load(offline):
    file = offline.root / "pevo.toml"
    file.write_text(f"# Mine\n{file.read_text()}")
    for key, value in (
        ("Search.Stall", "3"),
        ("edit", '["a.py", "b.py"]'),
        ("check", "False"),
        ("setup", "1"),
    ):
        offline.ok("config", "set", key, value)
    settings = offline.json("config")
    assert [settings[key] for key in ("search.stall", "edit", "check", "setup")] == [
        3,
        ["a.py", "b.py"],
        False,
        "1",
    ]
    offline.ok("config", "unset", "search.stall")
    before = file.read_text()
    assert before.startswith("# Mine") and offline.json("config", "get", "search.stall") == 15
    assert "did you mean `stall`" in offline.refused("config", "set", "search.stal", "1")
    for key, value in (("goal", "sideways"), ("search", "1"), ("goal.x", "1"), ("a.b.c", "1")):
        offline.refused("config", "set", key, value)
    offline.refused("config", "unset", "benchmark")
    assert file.read_text() == before


def test_wait_returns_the_verdict_or_times_out(offline):
    opened = offline.new(cost(90))
    assert offline.run("wait", "1", "--timeout", "0.1").code == 124
    process = offline.spawn("run", opened["id"])
    assert offline.json("wait", "1")["experiments"][0]["status"] == "kept"
    assert offline.json("wait", "--for", f"process={process.pid}") == {"reason": "process"}
    assert offline.json("wait", "--for", "log-growth=pevo.toml", "--quiet", "0.1") == {"reason": "log-growth"}
    assert "nothing to wait for" in offline.refused("wait", "--for", "godot")
    assert "such as 90" in offline.refused("wait", "--timeout", "soon")


def test_gc_spares_every_edit_without_a_verdict(offline):
    done, edited_again, still_open = (offline.new(cost(n)) for n in (90, 80, 70))
    offline.verdict(done["id"])
    offline.verdict(edited_again["id"])
    shell(cost(60), edited_again["workspace"])
    assert offline.json("gc", "--dry-run") == offline.json("gc") != offline.json("gc")
    assert [Path(one["workspace"]).exists() for one in (done, edited_again, still_open)] == [
        False,
        True,
        True,
    ]
    assert offline.verdict(edited_again["id"])["score"] == 60


def test_a_reset_sets_the_study_aside_unless_told_to_erase(offline):
    opened = offline.new(cost(90))
    assert "--yes" in offline.refused("reset")
    assert "without a verdict" in offline.refused("reset", "--yes")
    offline.verdict(opened["id"])
    archive = offline.json("reset", "--yes")["archive"]
    assert offline.json("status")["baseline"] is None
    offline.git("gc", "-q", "--prune=now")
    assert "+COST = 90" in offline.json("diff", "--study", archive)["diff"]
    assert offline.json("logs", "--study", archive)
    assert offline.verdict(offline.new(cost(95))["id"])["id"] == "exp-0001"
    for study in ("default", archive):
        offline.ok("reset", "--yes", "--erase", "--study", study)
    assert offline.git("for-each-ref", "refs/pevo") == ""


def test_a_workspace_knows_its_study(offline, monkeypatch):
    opened = offline.new(cost(90))
    offline.init("--study", "other", goal="max")
    monkeypatch.chdir(opened["workspace"])
    assert offline.verdict()["status"] == "kept"


def test_try_and_exec_work_while_the_checkout_has_no_settings(offline, monkeypatch):
    monkeypatch.chdir(offline.new(cost(70))["workspace"])
    (offline.root / "pevo.toml").unlink()
    assert "Score 70" in offline.ok("try").out
    result = offline.run("exec", "echo one; exit 4")
    assert (result.code, result.out) == (4, "one\n")


def test_another_target_starts_an_epoch(bare):
    bare.commit({"a.txt": "100\n", "b.txt": "50\n"})
    bare.init("--edit", "a.txt", benchmark="cat {target}", gate=None)
    bare.ok("discard", bare.json("new")["id"])
    bare.ok("init", "--edit", "b.txt")
    verdict = bare.verdict(bare.new("echo 60 > b.txt")["id"])
    assert (verdict["epoch"], verdict["outcome"]) == (2, "worse")


@pytest.mark.prices_time
def test_an_edit_that_timed_out_is_measured_again_with_more_time(bare):
    bare.init("--timeout", 2, "--max-repeats", 3, gate=None)
    assert (
        bare.verdict(bare.new(append("import time; time.sleep(2.5); COST = 1"))["id"])["outcome"] == "timeout"
    )
    bare.ok("config", "set", "timeout", 60)
    again = bare.verdict(bare.json("new", "--from", 1)["id"])
    assert (again["score"], again["status"]) == (1, "held") and "time rose" in again["caveats"][0]
