"""The loop as it runs by default, with two experiments in flight."""

from support.project import BREAK, append, cost

IN_PAIRS = 'until [ "$(sort -u "$OUT/calls" | wc -l)" -ge $((N + N % 2)) ]; do sleep 0.05; done'
"""An odd experiment waits for the next, so it would hang in a run that takes one at a time."""


def run(project, *edits):
    agent = project.agent(*(f'[ "$PEVO_ATTEMPT" = 1 ] || exit 0\n{edit}' for edit in edits))
    return project.json("optimize", "--agent", agent, "--experiments", len(edits), "--agent-timeout", 60)


def test_two_agents_work_at_once_and_never_three(project):
    project.init()
    spans = 'echo 1 >> "$OUT/spans"', IN_PAIRS, cost("$((100 + N))"), 'echo -1 >> "$OUT/spans"'
    status = run(project, *["; ".join(spans)] * 6)
    steps = list(map(int, project.lines("spans")))
    assert max(sum(steps[:end]) for end in range(len(steps))) == 2
    assert [one["score"] for one in status["experiments"]] == [101, 102, 103, 104, 105, 106]


def test_experiments_in_flight_together_each_get_their_own_verdict(project):
    project.init()
    crash = append("import sys; 'bench' in sys.argv[0] and sys.exit(7)")
    edits = f"{cost(1)}; {BREAK}", "echo 'print(1)' > bench.py", crash, cost(90)
    status = run(project, *(f"{IN_PAIRS}; {edit}" for edit in edits))
    outcomes = [one["outcome"] for one in status["experiments"]]
    assert outcomes == ["gate_failed", "out_of_scope", "benchmark_failed", "better"]
    assert (status["best"]["id"], status["headline"]["gain"]) == ("exp-0004", 10)


def test_of_two_wins_on_one_parent_the_better_is_the_best_and_ships(project):
    project.init()
    status = run(project, f"{IN_PAIRS}; {cost(90)}", cost(80))
    assert [(one["parent"], one["status"], one["score"]) for one in status["experiments"]] == [
        ("baseline", "kept", 90),
        ("baseline", "kept", 80),
    ]
    assert "COST = 80" in project.git("show", project.json("ship")["branch"] + ":solution.py")
