"""Tasks as a sample: the test across them, racing, and what briefs say of them."""

import pytest

BENCH = """\
    import json, os, random, solution
    asked = json.loads(os.environ.get("PEVO_" + "TASKS", "null")) or [f"t{n}" for n in range(40)]
    print(len(asked), file=open(os.environ["OUT"] + "/asked", "a"))
    passing = {n for n in range(40) if n >= 20 or n in solution.FIXED} - {*solution.BROKE}
    tasks = {task: int(int(task[1:]) in passing) for task in asked}
    for task in (task for task, passed in tasks.items() if not passed):
        trace = {"task_id": task, "failure_reason": "why-" + task}
        json.dump(trace, open(os.environ["EVO_TRACES_DIR"] + f"/task_{task}.json", "w"))
    print(json.dumps({"score": sum(tasks.values()) / len(tasks), "tasks": tasks}))
"""


def study(project, *flags, bench=BENCH):
    project.commit({"bench.py": bench, "solution.py": "FIXED = BROKE = ()\n"})
    project.init("--no-check", *flags, goal="max", gate=None)


def judged(project, fixed, broken):
    edit = f"echo 'FIXED, BROKE = {list(fixed)}, {list(broken)}' > solution.py"
    return project.verdict(project.new(edit, "--parent", "baseline")["id"])


def test_a_win_that_breaks_tasks_must_beat_chance_across_them(bare):
    study(bare)
    lucky = judged(bare, [11, 12, 13, 14], [30, 31])
    assert lucky["outcome"] == "inconclusive" and "4 got better and 2 worse" in lucky["reason"]
    brief = bare.ok("scratchpad").out
    assert "fixed t11, t12, t13, t14; broke t30, t31" in brief and "why-t30" in brief
    assert brief.partition("The weakest tasks")[2].index("task t11,") < brief.partition("The weakest tasks")[
        2
    ].index("task t0,")
    assert bare.json("show", 1)["broken_tasks"] == ["t30", "t31"]
    small = judged(bare, [1], [])
    assert small["status"] == "held" and "1 got better and 0 worse" in small["caveats"][0]
    line = bare.verdict(bare.new("echo 'FIXED, BROKE = range(7), ()' > solution.py")["id"])
    assert (line["parent"], line["status"]) == (small["id"], "kept")
    assert judged(bare, range(12), [30])["status"] == "kept"
    headline = bare.json("status")["headline"]
    assert (headline["gain"], headline["low"], headline["high"]) == pytest.approx(
        (0.275, 0.1133, 0.4367), abs=1e-3
    )
    assert "across 40 tasks" in bare.ok("status").out


def test_tasks_that_are_all_there_is_need_no_test(bare):
    study(bare, "--all-tasks")
    assert judged(bare, [1, 2, 3], [30, 31])["status"] == "kept"
    assert bare.json("status")["headline"]["low"] is None


def test_a_race_drops_a_loser_on_a_subset_and_makes_no_win(bare):
    study(bare, bench=BENCH.replace('"PEVO_" + "TASKS"', '"PEVO_TASKS"').replace(">= 20", ">= 2"))
    bare.json("new")
    (bare.outside / "asked").unlink()
    lost = judged(bare, [], range(40))
    assert (lost["outcome"], lost["score"]) == ("screened_out", None) and set(bare.lines("asked")) == {"5"}
    (bare.outside / "asked").unlink()
    assert judged(bare, [0, 1], [])["score"] == 1 and bare.lines("asked")[:3] == ["5", "5", "40"]


def test_stochastic_tasks_prove_a_large_gain_in_few_pairs(bare):
    bench = """\
        import json, random, solution
        tasks = {n: int(random.random() < 0.5) if n < 20 else int(n in solution.FIXED) for n in range(60)}
        tasks |= {n + 60: 1 - tasks[n] for n in range(19)}
        print(json.dumps({"score": sum(tasks.values()) / len(tasks), "tasks": tasks}))
    """
    study(bare, "--noise", "noisy", bench=bench)
    assert judged(bare, range(20, 60), [])["estimate"]["pairs"] == 3
