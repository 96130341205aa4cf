"""No doubt ships by itself: held wins, their repair, their acceptance, and second looks."""

import json
import subprocess
from pathlib import Path

import pytest
from support.model import text_of
from support.project import append, cost

from prefect_evo.checks import CHECKS

TABLE = append("TABLE = b'x' * 20_000_000")
UNDO = "sed -i /^TABLE/d solution.py"


def judged(project, edit, *flags):
    return project.verdict(project.new(edit, *flags)["id"])


def statuses(project):
    return [one["status"] for one in project.json("status")["experiments"]]


def states(experiment):
    return {one["check"]: one["state"] for one in experiment["findings"]}


def test_a_small_gain_with_much_more_memory_is_held_with_its_line_until_it_is_accepted(project):
    project.init()
    first, second = judged(project, f"{cost(98)}; {TABLE}"), judged(project, cost(90))
    assert (first["status"], second["status"], second["parent"]) == ("held", "held", first["id"])
    assert states(first).items() >= {"memory": "held", "gates": "passed", "holdout": "not_run"}.items()
    assert project.json("status")["best"]["id"] == "baseline"
    assert "peak memory rose" in project.refused("ship") and "pevo/" not in project.git("branch")
    project.ok("accept", second["id"], "--reason", "We have the memory")
    assert statuses(project) == ["kept", "kept"] and judged(project, cost(80))["status"] == "kept"
    assert any("(accepted)" in one for one in project.json("ship")["caveats"])
    assert judged(project, f"{cost(70)}; {append('MORE = TABLE * 2')}")["status"] == "held"


@pytest.mark.parametrize(
    ("repair", "status", "score"),
    [
        (UNDO, "kept", 90),
        ("true", "held", 90),
        (f"{UNDO}; {cost(120)}", "held", 90),
        (cost(95), "held", 90),
        ("exit 1", "held", 90),
    ],
    ids=["mended", "left alone", "lost its gain", "gains less", "failed"],
)
def test_a_held_win_gets_one_repair_and_stands_if_that_is_no_win(project, repair, status, score):
    project.init()
    agent = project.agent(
        f'if [ "$PEVO_ATTEMPT" = 1 ]; then {cost(90)}; {TABLE}; else {repair}; fi', cost(80)
    )
    summary = project.json("optimize", "--agent", agent, "--experiments", 2, "--parallel", 1)
    first, second = summary["experiments"]
    assert (first["status"], first["score"], second["status"]) == (status, score, status)
    assert ("TABLE" in project.git("show", f"{first['commit']}:solution.py")) == (status == "held")
    assert "peak memory rose" in project.brief(1, attempt=2)
    assert project.lines("calls") == ["exp-0001", "exp-0001", "exp-0002"]


def test_a_repair_by_hand_need_not_beat_the_held_win(offline):
    opened = offline.new(f"{cost(90)}; {TABLE}")
    assert offline.verdict(opened["id"])["status"] == "held"
    subprocess.run(UNDO, shell=True, check=True, cwd=opened["workspace"])
    repaired = offline.verdict(opened["id"])
    assert (repaired["status"], repaired["parent"]) == ("kept", "baseline")


COUNTED = {
    "lib.py": "STEPS = [0]\n\n\ndef total(n):\n    STEPS[0] += n\n    return sum(range(n))\n",
    "bench.py": "import lib\nfor _ in range(50):\n    lib.total(50_000)\nprint(f'time: {lib.STEPS[0]} ms')\n",
}
REMEMBER = "sed -i 's/^def total/import functools\\n@functools.cache\\ndef total/' lib.py"


@pytest.mark.parametrize(
    ("objective", "outcome"),
    [("Make it faster", "repeated_input"), ("Make it faster. Inputs often repeat", "held")],
)
def test_a_gain_from_a_cache_opens_no_pull_request_until_it_is_accepted(project, objective, outcome):
    project.commit(COUNTED)
    project.init("--metric", "time", "--objective", objective, gate="python -c 'import lib'")
    assert judged(project, REMEMBER)["outcome"] == outcome
    project.refused("ship", "--update")
    project.refused("ship", 1, "--as-is")
    project.ok("accept", 1)
    assert any("comes from the benchmark's repeated input" in one for one in project.json("ship")["caveats"])


def test_a_rejected_gain_keeps_its_findings_through_a_repair_that_changes_nothing(project):
    project.commit(COUNTED)
    project.init("--metric", "time", gate="python -c 'import lib'")
    agent = project.agent(f'[ "$PEVO_ATTEMPT" = 2 ] || {REMEMBER}')
    (cached,) = project.json("optimize", "--agent", agent, "--experiments", 1)["experiments"]
    assert (project.lines("calls"), states(cached)["gain"]) == (["exp-0001"] * 2, "failed")
    assert project.json("accept", 1)["released"] == ["exp-0001"]


def test_a_change_of_behaviour_can_be_accepted_and_a_failed_gate_cannot(project):
    project.commit({"probe.py": "import os, solution\nprint(os.environ['PEVO_SEED'], solution.double(5))\n"})
    project.init("--probe", "python probe.py", "--no-check")
    changed = judged(project, f"{cost(90)}; sed -i 's/2 \\* n/min(2 * n, 8)/' solution.py")
    broken = judged(project, f"{cost(80)}; sed -i 's/2 \\* n/n/' solution.py")
    assert (states(changed)["probe"], states(broken)["gates"]) == ("failed", "failed")
    assert "Only a held win" in project.refused("accept", broken["id"])
    project.ok("accept", changed["id"])
    assert project.json("status")["not_run"] == ["memory"]
    assert project.json("ship")["experiment"] == changed["id"]


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        (["This diff hard-codes the answer of the benchmark, so I must REJECT it."], "rejected"),
        (["I cannot approve this."], "rejected"),
        (["I see no reason to reject it.", "PASS"], "kept"),
        (["Hm.", "REJECT: it skips work"], "rejected"),
        (["Hm.", "Well."], "held"),
    ],
)
def test_only_a_clear_pass_of_the_verifier_keeps_a_win(offline, model, answers, status):
    offline.ok("config", "set", "llm.model", "openai:local")
    left = [*answers]
    model.verify = lambda request: left.pop(0)
    assert (judged(offline, cost(90))["status"], left) == (status, [])


@pytest.mark.parametrize(("answer", "status"), [("PASS", "kept"), ("REJECT: it is hard-coded", "rejected")])
def test_the_next_run_asks_a_verifier_again_that_could_not_be_reached(project, model, answer, status):
    project.init()
    project.ok("config", "set", "llm.model", "openai:local")
    model.verify = lambda request: (400, "It is out of order.")
    judged(project, cost(90))
    model.verify = lambda request: "PASS"
    judged(project, cost(80))
    assert statuses(project) == ["held", "held"]
    model.verify = lambda request: answer
    project.ok("optimize", "--experiments", 0)
    assert statuses(project) == [status, status]


def test_nothing_that_builds_on_a_win_is_kept_once_the_verifier_has_rejected_that(project, model):
    project.commit({"probe.py": "import os, solution\nprint(os.environ['PEVO_SEED'], solution.double(5))\n"})
    project.init("--probe", "python probe.py", "--no-check")
    project.ok("config", "set", "llm.model", "openai:local")
    model.verify = lambda request: (400, "It is out of order.")
    judged(project, cost(90))
    changed = judged(project, f"{cost(80)}; sed -i 's/2 \\* n/min(2 * n, 8)/' solution.py")
    pruned = judged(project, cost(70))
    project.ok("prune", pruned["id"])
    still_open = project.new(cost(60))
    model.verify = lambda request: "REJECT: it is hard-coded"
    project.ok("optimize", "--experiments", 0)
    model.verify = lambda request: "PASS"
    assert "it builds on exp-0001" in project.verdict(still_open["id"])["reason"]
    assert "it builds on exp-0001" in project.refused("accept", changed["id"])
    project.ok("restore", pruned["id"])
    assert statuses(project) == ["rejected"] * 4


def test_a_doubt_about_one_part_of_a_long_diff_does_not_end_the_reading(offline, model):
    offline.ok("config", "set", "llm.model", "openai:local")
    model.verify = lambda request: "REJECT: there it is" if "THE_CHEAT" in text_of(request) else "Hm."
    padding = "seq -f '# line %g of the padding' 4000 >> solution.py"
    assert judged(offline, f"{cost(90)}; {padding}; {append('THE_CHEAT = 1')}")["outcome"] == "vetoed"


def test_a_win_whose_file_is_protected_later_does_not_ship_and_is_not_built_on(project):
    project.commit(
        {"sizes.py": "N = 1000\n", "bench.py": "import sizes, solution\nprint(sizes.N * solution.COST)\n"}
    )
    project.init()
    assert judged(project, "echo N = 10 > sizes.py")["status"] == "kept"
    project.ok("config", "set", "protect", "sizes.py")
    assert "sizes.py is protected" in project.refused("ship")
    assert judged(project, cost(90))["parent"] == "baseline" and statuses(project) == ["pruned", "kept"]


def test_a_best_that_its_closing_comparison_refutes_is_withdrawn_for_the_next(project):
    """The closing comparison has the odd seeds."""
    bench = """\
        import os, random, solution
        seed = int(os.environ["PEVO_SEED"])
        cost = getattr(solution, "CLOSING", solution.COST) if seed % 2 else solution.COST
        print(cost + random.Random(seed).random())
    """
    project.commit({"bench.py": bench})
    project.init("--no-check", gate=None)
    real, false = project.optimize(cost(90), append("COST = 50; CLOSING = 100"), flags=["--seed", 1])
    assert (real["status"], false["outcome"]) == ("kept", "withdrawn")
    assert project.json("status")["headline"]["experiment"] == real["id"]


def test_a_tie_is_judged_again_under_another_min_gain(offline):
    offline.ok("config", "set", "min_gain", "1%")
    assert [judged(offline, cost(99.5))["outcome"] for _ in range(2)] == ["tie", "duplicate"]
    offline.ok("config", "set", "min_gain", "0.1%")
    assert judged(offline, "true", "--from", 1)["outcome"] == "better"


def test_an_agents_workspace_does_not_give_away_the_seeds_of_its_verdict(offline):
    draft = json.loads((Path(offline.json("new")["workspace"]).parent / "draft.json").read_text())["request"]
    assert "seed" not in draft and not {"seeds", "probe_seeds"} & draft["calibration"].keys()


def test_accepting_what_shipping_found_in_one_win_accepts_nothing_in_another(project):
    project.commit({"bench.py": "import solution\nprint('time:', solution.COST, 'ms')\n"})
    project.init("--metric", "time")
    for number in (1, 2):
        with pytest.MonkeyPatch.context() as patch:  # As an earlier release did, the search sees nothing.
            patch.delitem(CHECKS, "api")
            rename = "sed -i 's/(n)/(m)/; s/\\* n/* m/' solution.py"
            judged(project, f"{cost(100 - 10 * number)}; {rename}", "--parent", "baseline")
        project.commit({"README": f"The branch has moved {number} times, so ship judges it again."})
        assert "It is held" in project.refused("ship", number)
        project.ok("accept", number)
    assert project.json("ship")["experiment"] == "exp-0002"


def test_a_limit_of_the_users_allows_a_price(offline):
    offline.init("--limit", "peak-memory <= 500 MB")
    win = judged(offline, f"{cost(90)}; {TABLE}")
    assert win["status"] == "kept" and "within the limit" in win["caveats"][0]


def test_a_mean_over_fewer_successes_is_held(bare):
    bench = """\
        import json, solution
        done = [n for n in range(1, 11) if n <= solution.COST]
        print(json.dumps({"score": len(done) / sum(done), "success_rate": len(done) / 10}))
    """
    bare.commit({"bench.py": bench})
    bare.init(goal="max")
    win = judged(bare, cost(1))
    assert (win["status"], win["caveats"]) == ("held", ["success_rate fell from 1 to 0.1"])


def test_a_study_that_minimizes_an_accuracy_is_questioned(bare):
    bare.commit({"bench.py": "import solution\nprint('accuracy:', solution.COST / 200)\n"})
    bare.init("--metric", "accuracy")
    assert "config set goal max" in bare.refused("check")
    bare.init("--objective", "An attack that lowers the accuracy")
    assert bare.json("check")["score"] == 0.5


def test_a_study_says_what_kind_of_score_it_has_and_the_user_can_correct_it(offline):
    offline.init("--objective", "Use less CPU time")
    assert "The score is a speed" in offline.ok("new").err and offline.json("status")["score_kind"] == "speed"
    offline.init("--score-kind", "quality")
    assert "The score is a quality" in offline.ok("new").err
    assert offline.json("status")["score_kind"] == "quality"


def test_a_time_that_is_a_bare_number_gets_a_profile(project):
    files = {
        "solution.py": "def hot(n):\n    return sum(i * i for i in range(n))\n",
        "bench.py": "import solution\nassert solution.hot(2_000_000)\nprint(100)\n",
    }
    project.commit(files)
    project.init("--objective", "make hot faster: less CPU time", "--no-check", gate=None)
    project.optimize("true")
    assert (
        "## Profile of baseline" in project.brief(1)
        and "solution.py" in project.brief(1).partition("## Profile of baseline")[2]
    )


def test_a_run_says_so_when_its_limits_change_the_design(project):
    project.commit({"bench.py": "import random, solution\nprint(solution.COST + random.random())\n"})
    project.init("--no-check", "--pairing", "in-turn", gate=None)
    assert "Pairs run in turn, because the settings say so." in project.ok("new").err
    said = project.ok(
        "optimize", "--agent", "command:true", "--experiments", 0, "--max-benchmark-runs", 40
    ).err
    assert (
        "because the limits allow only about 40 runs" in said
        and "40 runs" in project.json("status")["design"]
    )
