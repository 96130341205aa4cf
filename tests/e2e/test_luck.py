"""Noise, through the whole loop."""

import math

import pytest
from support.project import append, cost

from prefect_evo.stats.gains import Gains

# The noise is seeded by the number of runs so far, so that these tests repeat exactly.
NOISY = """\
    import os, random
    import solution

    with open(os.environ["OUT"] + "/runs", "a") as runs:
        noise = random.Random(runs.tell()).gauss(0, getattr(solution, "NOISE", SPREAD))
        print(os.environ["EVO_EXPERIMENT_ID"], file=runs)
    print(solution.COST + noise)
"""
SEED = ["--seed", 1, "--stall", 0]


def noisy(project, *flags, spread=5):
    project.commit({"bench.py": NOISY.replace("SPREAD", str(spread))})
    project.init("--pairing", "in-turn", *flags, gate=None)


@pytest.mark.slow
def test_comment_only_edits_are_not_kept(project):
    noisy(project)
    tried = project.optimize(*(append(f"# comment {n}") for n in range(5)), flags=SEED)
    assert {one["status"] for one in tried} == {"discarded"}
    assert "cannot resolve gains under" in project.ok("status").out


def test_the_better_of_two_noisy_wins_is_scored_and_reported_on_fresh_runs(project):
    noisy(project)
    _, win = (project.verdict(project.new(cost(one), "--parent", "baseline")["id"]) for one in (82, 70))
    runs = project.json("show", "2")["measurements"]

    def ratio(purpose):
        ours, theirs = (
            [run["score"] for run in runs if (run["purpose"], run["subject"]) == (purpose, subject)]
            for subject in ("exp-0002", "baseline")
        )
        gains = Gains.of(zip(ours, theirs, strict=True), maximize=False)
        return pytest.approx(math.exp(-gains.center))

    status = project.json("status")
    headline, baseline = status["headline"], status["baseline"]["score"]
    assert (
        win["status"] == "kept" and win["score"] / baseline == ratio("confirm") != ratio("headline").expected
    )
    assert (headline["baseline_score"], headline["score"] / baseline) == (baseline, ratio("headline"))
    assert 0 < headline["low"] < 30 < headline["high"]
    assert "95% interval" in project.ok("status").out


def test_noise_that_shows_up_later_switches_the_test(project):
    noisy(project, spread=0)
    tried = project.optimize(cost(90), append("COST = 60; NOISE = 2"), flags=SEED)
    assert [one["status"] for one in tried] == ["kept", "kept"] and "fresh pairs" in tried[1]["reason"]
    assert project.json("status")["noise"]["noisy"]


@pytest.mark.parametrize(
    ("flags", "runs", "caveat"),
    [(["--noise", "deterministic"], 1, "measured once"), (["--max-repeats", 2], 5, "likely but not proven")],
)
def test_a_costly_benchmark_runs_less_and_the_report_says_what_is_unproven(project, flags, runs, caveat):
    noisy(project, *flags)
    assert project.optimize(cost(50), flags=SEED)[0]["status"] == "kept"
    assert project.lines("runs").count("exp-0001") == runs
    assert caveat in project.ok("status").out and caveat in project.ok("ship").out


def test_a_noisy_held_out_check_rejects_only_a_real_loss(project):
    held = NOISY.replace("SPREAD", "1").replace(
        "solution.COST", "getattr(solution, 'ELSEWHERE', solution.COST)"
    )
    project.commit({"held.py": held})
    project.init("--holdout", "python held.py", gate=None)
    tried = project.optimize(append("COST = 1; ELSEWHERE = 120"), cost(90), flags=SEED)
    assert [one["status"] for one in tried] == ["rejected", "kept"]


def test_noisy_timings_overlap_nothing_of_ours(project):
    def logged(name):
        return f'echo +{name} >> "$OUT/spans"; sleep 0.02; echo -{name} >> "$OUT/spans"'

    project.commit({"bench.py": NOISY.replace("SPREAD", "1")})
    project.init(
        "--setup", logged("setup"), benchmark=f"{logged('timing')}; python bench.py", gate=logged("gate")
    )
    agent = project.agent(otherwise=f"{cost('$((110 + N))')}; pevo try")
    project.ok("optimize", "--agent", agent, "--experiments", 8, "--parallel", 4)
    running = []
    for line in project.lines("spans"):
        (running.append if line[0] == "+" else running.remove)(line[1:])
        assert "timing" not in running or running == ["timing"]
    assert project.lines("spans").count("+timing") >= 8 * 3
