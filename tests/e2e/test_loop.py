"""The loop from init to ship, and the rules that stop it."""

import pytest
from support.project import BREAK, append, cost, git


def statuses(experiments):
    return [experiment["status"] for experiment in experiments]


def test_a_win_is_kept_and_shipped_and_the_checkout_stays_as_it_was(project):
    project.init("--edit", "*.py")
    project.write({"notes.txt": "staged"})
    project.git("add", "notes.txt")

    def checkout():
        queries = ("status --porcelain", "branch -a", "rev-parse HEAD", "worktree list", "stash list", "tag")
        return [project.git(*query.split()) for query in queries]

    before = checkout()
    tried = project.optimize(cost(90), cost(95), f"{cost(10)}; {BREAK}", cost(80))

    assert statuses(tried) == ["kept", "discarded", "rejected", "kept"]
    assert [one["parent"] for one in tried] == ["baseline", "exp-0001", "exp-0001", "exp-0001"]
    assert tried[0]["hypothesis"] == "idea of exp-0001"
    assert checkout() == before
    for one in tried:
        assert project.git("rev-parse", f"refs/pevo/default/{one['id']}").strip() == one["commit"]
    status = project.json("status")
    assert (status["baseline"]["score"], status["best"]["score"], status["headline"]["gain"]) == (100, 80, 20)
    assert "Gain: 20%" in project.ok("status").out

    project.ok("ship", "--branch", "faster")
    assert "COST = 80" in project.git("show", "faster:solution.py")
    assert project.git("log", "--format=%s", "main..faster").splitlines() == [
        "idea of exp-0004",
        "idea of exp-0001",
    ]
    assert "exists already" in project.refused("ship", "--branch", "main")
    assert "not a valid branch" in project.refused("ship", "--branch", "a..b")
    assert "rejected, not kept" in project.refused("ship", "3")


def test_the_goal_max_keeps_higher_scores(project):
    project.init(goal="max")
    assert statuses(project.optimize(cost(90), cost(110))) == ["discarded", "kept"]


def test_a_deterministic_benchmark_runs_once_and_once_more_for_a_win(project):
    project.init()
    project.optimize(cost(120), cost(90), cost(80))
    assert [project.lines("runs").count(f"exp-000{number}") for number in (1, 2)] == [1, 2]


def test_no_edit_and_a_tie_are_not_kept(project):
    project.init()
    empty, tie = project.optimize("true", append("# a comment"))
    assert statuses([empty, tie]) == ["failed", "discarded"]
    assert "no change" in empty["reason"] and "tie" in tie["reason"]
    assert "nothing to ship" in project.refused("ship")


def test_a_tree_is_not_measured_twice(project):
    project.init()
    tried = project.optimize(cost(120), cost(120), BREAK, BREAK, cost(90), cost(100))
    assert statuses(tried) == ["discarded", "discarded", "rejected", "rejected", "kept", "discarded"]
    assert [tried[n]["reason"][:20] for n in (1, 3, 5)] == [
        f"a repeat of {id}" for id in ("exp-0001", "exp-0003", "baseline")
    ]
    assert not {"exp-0002", "exp-0004", "exp-0006"} & set(project.lines("runs"))


def test_a_slow_experiment_holds_up_no_other(project):
    project.init()
    slow = f'until [ -e "$OUT/brief-exp-0004-1" ]; do sleep 0.05; done; {cost(50)}'
    agent = project.agent(slow, otherwise=cost("$((100 - N))"))
    summary = project.json("optimize", "--agent", agent, "--experiments", 4, "--agent-timeout", 60)
    assert [one["parent"] for one in summary["experiments"]] == [
        "baseline",
        "baseline",
        "exp-0002",
        "exp-0003",
    ]
    assert summary["best"]["id"] == "exp-0001"
    assert "exp-0001: idea of exp-0001" in project.brief(4).partition("Being tried now")[2]


def test_a_failed_gate_gets_one_repair_with_its_output(project):
    project.init()
    mended = (
        f'if [ "$PEVO_ATTEMPT" = 1 ]; then {cost(90)}; {BREAK}; else sed -i "s/3 \\*/2 */" solution.py; fi'
    )
    hopeless = f"{BREAK}; {append('# again')}"
    agent = project.agent(mended, hopeless)
    tried = project.json("optimize", "--agent", agent, "--experiments", 2, "--parallel", 1)["experiments"]
    assert [(one["status"], one["score"], one["attempt"]) for one in tried] == [
        ("kept", 90, 2),
        ("rejected", None, 2),
    ]
    assert (
        "DOUBLING-IS-BROKEN" in project.brief(1, attempt=2).partition("## Repair")[2].partition("## Rules")[0]
    )
    assert project.lines("calls") == ["exp-0001", "exp-0001", "exp-0002", "exp-0002"]


def test_a_baseline_that_fails_a_gate_pays_no_agent(project):
    project.init(gate="echo the suite is red; exit 3")
    message = project.refused("optimize", "--agent", project.agent(cost(1)))
    assert "baseline" in message and "the suite is red" in message
    assert project.lines("calls") == []
    assert project.json("status")["baseline"] is None


def test_a_gate_after_the_benchmark_sees_its_output(project):
    project.init(
        "--gate-after", "test $(cat local-score) -gt 5", benchmark="python bench.py | tee local-score"
    )
    assert statuses(project.optimize(cost(1), cost(50))) == ["rejected", "kept"]


def test_a_gate_at_a_node_binds_its_descendants(project):
    project.init()
    project.optimize(cost(90))
    project.ok("gate", "add", "1", "--name", "tidy", "--command", "! grep -q HACK *.py")
    tried = project.optimize(cost(80), f"{cost(70)}; {append('# HACK')}")
    assert statuses(tried) == ["kept", "rejected"] and "gate tidy" in tried[1]["reason"]
    assert [gate["name"] for gate in project.json("gate", "list", "2")] == ["gate-1", "tidy"]
    assert [gate["name"] for gate in project.json("gate", "list", "baseline")] == ["gate-1"]
    assert "already" in project.refused("gate", "add", "2", "--name", "tidy", "--command", "true")


def test_secondary_metrics_are_recorded_and_limited(project):
    project.commit(
        {"bench.py": "import solution as s\nprint(f'METRIC ms={s.COST}\\nMETRIC memory={200 - s.COST}')"}
    )
    project.init("--metric", "ms", "--limit", "memory <= 150")
    greedy, modest = project.optimize(cost(10), cost(60))
    assert greedy["status"] == "rejected" and "memory is 190" in greedy["reason"]
    assert modest["status"] == "kept" and modest["metrics"]["memory"] == 140


@pytest.mark.parametrize(
    ("flags", "edit", "rule", "ran"),
    [
        (["--experiments", 5, "--stall", 0], "true", "count", 5),
        (["--experiments", 9, "--stall", 3], "true", "stall", 3),
        (["--target", 98], cost("$((100 - N))"), "target", 2),
    ],
)
def test_a_run_says_which_rule_stopped_it(project, flags, edit, rule, ran):
    project.init()
    result = project.ok("optimize", "--agent", project.agent(otherwise=edit), "--parallel", 1, *flags)
    status = project.json("status")
    assert (status["run"]["stop"], len(status["experiments"])) == (rule, ran)
    assert rule in result.out.partition("Stopped: ")[2]


def test_the_time_limit_cuts_an_agent_short(project):
    project.init()
    project.optimize(cost(90))
    summary = project.json(
        "optimize", "--agent", project.agent("sleep 600"), "--time-limit", "2s", "--parallel", 1
    )
    assert summary["run"]["stop"] == "time"
    assert statuses(summary["experiments"]) == ["kept", "interrupted"]
    assert project.survivors() == []


def test_a_limit_that_only_covers_the_baseline_is_no_success(project):
    project.init()
    result = project.ok("optimize", "--agent", project.agent(cost(1)), "--time-limit", "0.01")
    assert "Warning: No new experiment ran" in result.err
    assert "Stopped: the time limit" in result.out and "No change has proved better" in result.out


@pytest.mark.parametrize("flag", ["--max-dollars", "--max-tokens"])
def test_a_budget_ends_the_run_of_an_agent_of_unknown_cost(project, flag):
    project.init()
    assert "is unknown" in project.refused("optimize", "--agent", "command:true", flag, 1, "--parallel", 1)
    assert len(project.json("status")["experiments"]) == 1


def test_two_objectives_make_two_studies(project):
    project.init("--objective", "Spend less")
    project.optimize(cost(90))
    project.init("--objective", "Spend more", goal="max")
    project.optimize(cost(120))
    assert project.json("status")["study"] == "spend-more"
    assert project.json("status")["best"]["score"] == 120
    assert project.json("status", "--study", "default")["best"]["score"] == 90
    assert project.git("status", "--porcelain") == "?? pevo.toml\n"


def test_a_study_stays_on_its_base_until_it_is_rebased(project):
    project.init()
    project.optimize(cost(90), cost(95))
    project.commit({"solution.py": (project.root / "solution.py").read_text().replace("100", "500")})
    assert "HEAD has moved" in project.ok("optimize", "--agent", "command:true", "--experiments", 0).err
    assert project.json("status")["baseline"]["score"] == 100

    (later,) = project.optimize(cost(400), flags=["--rebase"])
    status = project.json("status")
    assert (status["epoch"], status["baseline"]["score"], status["best"]["id"]) == (2, 500, later["id"])
    assert "exp-0002 -> discarded in an earlier epoch" in project.brief(3)
    assert "exp-0001 -> kept in an earlier epoch" in project.brief(3)


def test_a_changed_gate_or_benchmark_starts_an_epoch(project):
    project.init()
    project.optimize(cost(90))
    project.ok("init", "--gate", "python -c 'import solution'")
    assert project.optimize(cost(95))[0]["status"] == "kept"
    project.commit({"other.py": "import solution\nprint(solution.COST * 10)"})
    project.init(benchmark="python other.py")
    assert project.optimize(cost(99))[0]["status"] == "kept"
    status = project.json("status")
    assert (status["epoch"], status["baseline"]["score"], status["best"]["score"]) == (3, 1000, 990)


def test_commands_that_read_show_the_evidence(project):
    project.init()
    project.optimize(cost(90), BREAK, cost(80))
    assert [node["id"] for node in project.json("tree")] == ["baseline", "exp-0001", "exp-0002", "exp-0003"]
    assert "\n* exp-0003  kept  80  idea of exp-0003  <- best" in project.ok("tree").out
    assert [(row["id"], row["chance"]) for row in project.json("frontier")][:2] == [
        ("exp-0003", 1),
        ("exp-0001", 0),
    ]
    assert "33%" in project.ok("frontier", "--strategy", "top_k").out
    assert [run["score"] for run in project.json("show", "exp-0001")["measurements"]] == [90, 90]
    assert "DOUBLING-IS-BROKEN" in project.ok("show", "2").out
    assert "DOUBLING-IS-BROKEN" in project.json("logs", "2")["attempt-1/gate.gate-1.log"]
    assert "-COST = 90\n+COST = 80" in project.json("diff", "3")["diff"]
    assert "idea of exp-0002" in project.json("scratchpad")["brief"]
    assert "no experiment" in project.refused("show", "99")

    (project.outside / "patch").write_text(project.ok("diff").out)
    git("apply", project.outside / "patch", cwd=project.root)
    assert "COST = 80" in (project.root / "solution.py").read_text()
    (project.root / "pevo.toml").unlink()
    assert project.json("status")["best"]["id"] == "exp-0003"


def test_an_agent_can_try_its_edit_and_only_our_measurement_counts(project):
    project.init()
    (tried,) = project.optimize(f'{cost(10)}; pevo try > "$OUT/try"; {cost(95)}')
    assert "Score 10; the parent has 100" in project.lines("try")[0]
    assert tried["score"] == 95
    assert "workspace" in project.refused("try")
