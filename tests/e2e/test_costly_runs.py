"""Costly benchmarks: caps, the screen, learning curves, the final test, GPUs and checkpoints."""

import os
from collections import Counter
from pathlib import Path

import pytest
from support.project import append, cost

NOISY = """\
    import json, os, random, solution
    print(os.environ["EVO_EXPERIMENT_ID"], file=open(os.environ["OUT"] + "/runs", "a"))
    print(json.dumps({"score": solution.COST + random.Random(os.environ["PEVO_SEED"]).random(), "usd": 2}))
"""


def test_few_runs_are_shared_out_and_reused_and_ship_needs_none(project):
    project.commit({"bench.py": NOISY})
    project.init("--no-check")
    edits = cost(120), cost(50), cost(90), append("# nothing")
    found = project.optimize(*edits, flags=["--max-benchmark-runs", 60])
    assert [one["outcome"] for one in found] == ["worse", "better", "worse", "tie"]
    noise = project.json("status")["noise"]
    assert noise["resolution"] == pytest.approx(4 * noise["spread"] * (2 / 6) ** 0.5)  # It gets six pairs.
    runs = Counter(project.lines("runs"))
    assert runs["exp-0001"] == runs["exp-0003"] == runs["exp-0004"] == 1 and runs.total() <= 17
    shipped = project.json("ship")
    assert len(project.lines("runs")) == runs.total() and shipped["gates"] == ["gate-1"]
    assert shipped["headline"] == project.json("status")["headline"]
    project.commit({"other.txt": "The branch moves."})
    assert project.json("ship", "--branch", "moved")["headline"]["gain"] > 0
    assert len(project.lines("runs")) - runs.total() <= 16


@pytest.mark.parametrize(
    ("flags", "stop"), [(("--max-benchmark-runs", 14), "runs"), (("--max-dollars", 28), "dollars")]
)
def test_a_cap_holds_with_parallel_experiments_and_the_cost_is_reported(project, flags, stop):
    project.commit({"bench.py": NOISY})
    project.init("--no-check", "--cost-metric", "usd")
    result = project.ok(
        "optimize", "--agent", project.agent(otherwise=cost("$((100 - 9 * N))")), "--parallel", 3, *flags
    )
    status, runs = project.json("status"), len(project.lines("runs"))
    assert 10 <= runs <= 14 and status["run"]["stop"] == stop and status["headline"]
    assert status["benchmark"]["dollars"] == 2 * runs and "The limits allow about 14 runs" in result.err
    assert f"Spent: ${2 * runs}.00 on {runs} benchmark runs" in project.ok("report").out


@pytest.mark.parametrize(
    "screen", ["python quick.py", "python -c 'import solution as s; assert s.COST < 150'"]
)
def test_the_screen_drops_a_loser_and_makes_no_win(project, screen):
    project.commit({"quick.py": "import solution\nprint(getattr(solution, 'QUICK', solution.COST))\n"})
    project.init("--screen", screen)
    found = project.optimize(cost(150), f"{cost(110)}; {append('QUICK = 1')}", cost(90))
    assert [one["outcome"] for one in found] == ["screened_out", "worse", "better"]
    assert "exp-0001" not in project.lines("runs")


CURVE = """\
    import os, time, solution
    for step in range(1, 11):
        loss = solution.COST + getattr(solution, "START", 100) / step
        print(step, loss, file=open(os.environ["PEVO_CURVE"], "a"))
        if step == 6 and solution.COST > 200:
            time.sleep(600)
    time.sleep(0.3)
    print(solution.COST)
"""


def test_a_hopeless_curve_is_stopped_and_a_slow_starter_is_not(project):
    project.commit({"bench.py": CURVE})
    project.init()
    hopeless, slow = project.optimize(cost(300), f"{cost(97)}; {append('START = 120')}")
    assert hopeless["outcome"] == "screened_out" and "at step 3" in hopeless["reason"]
    assert slow["status"] == "kept" and not project.survivors()


def test_the_final_test_runs_once_at_the_close_and_chooses_nothing(project):
    final = "import os, solution\nopen(os.environ['OUT'] + '/final', 'a').write('x')\n"
    final += "print(7777 - solution.COST)\n"
    project.commit({"final.py": final, "held.py": "import solution\nprint(solution.COST)\n"})
    project.init("--final-test", "python final.py", "--holdout", "python held.py")
    project.optimize(cost(90), f'{cost(80)}; ls "$OUT" > "$OUT/seen"', append("#", "final.py"))
    assert "final" not in project.lines("seen")
    status = project.json("status")
    assert [one["outcome"] for one in status["experiments"]] == ["better", "better", "no_change"]
    assert (status["final_test"]["looks"], status["final_test"]["comparison"]["gain"]) == (
        1,
        pytest.approx(-20),
    )
    assert "final test proves it worse" in project.refused("ship")
    report = project.ok("report").out
    assert all(said in report for said in ("proven worse", "looked at 1 time", "wins were chosen on it"))
    project.optimize(
        '{ pevo status; pevo report; pevo show; pevo logs; grep -r . "$PEVO_HISTORY"; } > "$OUT/seen"'
    )
    assert "7697" not in "".join([*project.lines("seen"), project.brief(4)])


def test_work_by_hand_leaves_the_final_test_for_the_close(project):
    project.commit({"final.py": "import solution\nprint(solution.COST)\n"})
    project.init("--final-test", "python final.py")
    assert [project.verdict(project.new(cost(n))["id"])["status"] for n in (90, 80)] == ["kept", "kept"]
    assert project.json("status")["final_test"]["looks"] == 0
    assert project.json("optimize", "--experiments", 0)["final_test"]["looks"] == 1


GPU = """\
    import os, pathlib, time, solution
    out = pathlib.Path(os.environ["OUT"])
    mine = out / ("gpu-" + os.environ["CUDA_VISIBLE_DEVICES"])
    mine.mkdir()
    if solution.COST > 100:
        (out / ("here-" + os.environ["CUDA_VISIBLE_DEVICES"])).touch()
        while len(list(out.glob("here-*"))) < 4:
            time.sleep(0.05)
    mine.rmdir()
    print(solution.COST)
"""


def test_four_parallel_runs_never_share_one_of_four_gpus(project):
    project.commit({"bench.py": GPU})
    project.init(
        "--gpus",
        "4, 5,6,7",
        "--timeout",
        120,
        gate='mkdir "$OUT/gpu-$CUDA_VISIBLE_DEVICES" && rmdir "$OUT/gpu-$CUDA_VISIBLE_DEVICES"',
    )
    edit = (
        f'{cost("$((100 + N))")}; echo "[$CUDA_VISIBLE_DEVICES]" >> "$OUT/agents"; pevo try >> "$OUT/tries"'
    )
    summary = project.json(
        "optimize", "--agent", project.agent(otherwise=edit), "--experiments", 8, "--parallel", 6
    )
    assert [one["outcome"] for one in summary["experiments"]] == ["worse"] * 8
    assert {path.name[-1] for path in project.outside.glob("here-*")} == {*"4567"}
    assert set(project.lines("agents")) == {"[]"} and all("Score" in line for line in project.lines("tries"))


def test_a_confined_run_is_told_its_gpu(project, bubblewrap):
    project.commit(
        {"bench.py": "import os, solution\nprint(solution.COST + int(os.environ['CUDA_VISIBLE_DEVICES']))"}
    )
    project.init("--gpus", "3", "--confine")
    assert project.json("check")["score"] == 103


def test_wait_ends_when_a_gpu_is_idle_or_active(offline, monkeypatch):
    monkeypatch.setenv("PATH", f"{offline.outside}:{os.environ['PATH']}")
    (program := offline.outside / "nvidia-smi").write_text("#!/bin/sh\necho '0, 97'; echo '1, 0'\n")
    program.chmod(0o755)
    assert offline.json("wait", "--for", "gpu-idle", "--quiet", 0)["gpu"] == 1
    assert offline.json("wait", "--for", "gpu-active")["gpu"] == 0
    program.write_text("#!/bin/sh\nexit 9\n")
    assert "gives no load" in offline.refused("wait", "--for", "gpu-idle")


MODELS = """\
    import json, os, pathlib, solution
    start = pathlib.Path(os.environ.get("PEVO_PARENT_CHECKPOINT", "none"), "steps")
    steps = 1 + (int(start.read_text()) if start.exists() else 0)
    pathlib.Path(os.environ["EVO_CHECKPOINT_DIR"], "steps").write_text(str(steps))
    open("local.pt", "wb").truncate(65 * 2**20)
    artifacts = {"model": "local.pt", "lost": "/no/such.pt"}
    print(json.dumps({"score": solution.COST - steps, "artifacts": artifacts}))
"""


def test_the_bests_model_is_kept_within_the_budget_and_nothing_goes_in_silence(project):
    project.commit({"bench.py": MODELS})
    project.init()
    project.ok("config", "set", "disk_budget", "100 MB")
    project.optimize(cost(90), cost(80), cost(95))
    first, best, loser = (project.json("show", number) for number in (1, 2, 3))
    assert [Path(path).name for path in best["artifacts"]] == ["local.pt", "steps"]
    assert Path(best["artifacts"][0]).stat().st_size == 65 * 2**20 and "/no/such.pt" in best["left_out"][0]
    assert "disk_budget" in first["left_out"][-1] and "not kept" in loser["left_out"][-1]
    assert "Not kept: local.pt" in project.ok("show", 3).out and best["score"] == 79


def test_a_child_starts_from_its_parents_checkpoint_if_asked(project):
    project.commit({"bench.py": MODELS.replace("65 * 2**20", "1")})
    project.init("--warm-start")
    assert [one["score"] for one in project.optimize(append("#1"), append("#2"))] == [98, 97]
    assert "more training is part of the gain" in project.ok("status").out


def test_the_pull_request_names_the_gpu(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project.outside}:{os.environ['PATH']}")
    (program := project.outside / "nvidia-smi").write_text("#!/bin/sh\necho 'Big GPU'; echo 'Big GPU'\n")
    program.chmod(0o755)
    project.init("--gpus", "0")
    project.verdict(project.new(cost(50))["id"])
    assert project.json("ship")["machine"].endswith(" cores, Big GPU")
