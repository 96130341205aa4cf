"""Directives, pauses and other orders reach a running flow."""

import json

from support.project import cost
from support.server import wait_until

from prefect_evo.repo.project import find_repo
from prefect_evo.study.store import Study

HELD = f'until [ -e "$OUT/go-$N" ]; do sleep 0.05; done; {cost("$((100 - N))")}'


def started(project, number):
    wait_until(lambda: len(project.lines("calls")) >= number)


def release(project, *numbers):
    for number in numbers:
        (project.outside / f"go-{number}").touch()


def test_a_run_obeys_from_its_next_experiment(project, server):
    project.init()
    assert "No run" in project.refused("pause")
    process = project.spawn("optimize", "--agent", project.agent(otherwise=HELD), "--parallel", 1)
    started(project, 1)
    directive = project.json("direct", "Leave {{ braces }} and $(this) alone")
    assert directive["state"] == "queued"
    project.ok("pause")
    release(project, 1)
    assert project.json("wait", "1")["experiments"][0]["status"] == "kept"
    assert project.run("wait", "--timeout", 1).code == 124
    assert project.json("status")["paused"] and project.lines("calls") == ["exp-0001"]

    project.ok("config", "set", "search.strategy", "top-k")
    project.ok("config", "set", "search.k", 1)
    project.ok("config", "set", "search.parallel", 2)
    project.ok("resume")
    started(project, 3)
    assert "Leave {{ braces }} and $(this) alone" in project.brief(2) and "braces" not in project.brief(1)
    assert project.json("directives")[0]["state"] == "delivered"
    project.ok("stop")
    assert project.json("abort", "3")["reason"] == "it was aborted"
    release(project, 2)
    assert process.wait(120) == 0

    status = project.json("status")
    assert status["run"]["stop"] == "asked" and status["counts"] == {"kept": 2, "interrupted": 1}
    (seen,) = project.json("directives")
    assert (seen["state"], seen["standing"]) == ("acknowledged", True)
    assert "braces" in project.json("scratchpad")["brief"] and project.survivors() == []
    run = status["run"]["flow_run"]
    wait_until(lambda: "select frontier by top-k" in {task["name"] for task in server.task_runs(run)})


def test_a_directive_on_an_experiment_reaches_only_those_below_it(offline):
    offline.verdict(offline.new(cost(90))["id"])
    directive = offline.json("direct", "1", "Mind the cache")
    briefs = [offline.json("new", "--parent", parent)["brief"] for parent in ("1", "baseline")]
    assert ["Mind the cache" in (offline.root / brief).read_text() for brief in briefs] == [True, False]
    offline.ok("withdraw", directive["id"])
    assert "Mind the cache" not in offline.json("scratchpad")["brief"]
    assert "characters" in offline.refused("direct", " ")
    assert "no directive" in offline.refused("ack", "d-0")


def test_the_tuner_acknowledges_nothing(project):
    project.commit({"solution.py": "COST = 100  # pevo-tune: 1..100\n"})
    project.init(gate=None)
    project.ok("direct", "Go low")
    project.ok("optimize", "--experiments", 1)
    assert project.json("directives")[0]["state"] == "queued"


def test_the_loops_own_agents_cannot_steer_or_start_anything(project):
    project.init()
    commands = ("request", "direct hello", "new", "config set goal max", "stop")
    project.optimize("".join(f'pevo {command} 2>> "$OUT/said"\n' for command in commands) + cost(90))
    assert sum("own agents cannot" in line for line in project.lines("said")) == len(commands)


def test_pause_and_stop_hold_while_earlier_wins_are_tried_again(project):
    hold = (
        'touch "$OUT/in-$EVO_EXPERIMENT_ID"; while [ -e "$OUT/hold-$EVO_EXPERIMENT_ID" ]; do sleep 0.05; done'
    )
    project.commit({"a": "10\n", "b": "10\n"})
    project.init(
        "--no-check", "--edit=a", "--edit=b", benchmark=f"{hold}; echo $(($(cat a) + $(cat b)))", gate=None
    )
    for edit in ("echo 1 > a", "echo 2 > b"):
        project.verdict(project.new(edit, "--parent", "baseline")["id"])
    project.commit({"news": "The branch moves on.\n"})
    (project.outside / "hold-exp-0003").touch()
    process = project.spawn("optimize", "--agent", "command:true", "--follow", "main")
    wait_until((project.outside / "in-exp-0003").exists)
    project.ok("pause")
    (project.outside / "hold-exp-0003").unlink()
    wait_until(lambda: "Paused" in (project.outside / "output").read_text())
    project.ok("stop")
    assert process.wait(120) == 0
    status = project.json("status")
    assert (status["run"]["stop"], [one["kind"] for one in status["experiments"]]) == (
        "asked",
        ["manual", "manual", "retry"],
    )


def test_pruning_the_win_that_met_the_target_as_the_run_closes_is_no_error(project):
    prune = f'(cd "{project.root}"; env -u PEVO_WORKTREE pevo prune 1 >&2)'
    closing = f'[ "$EVO_EXPERIMENT_ID" = baseline ] && [ -e "$OUT/calls" ] && {prune}'
    project.init("--no-confine", benchmark=f"{closing}; python bench.py", gate=None)
    (win,) = project.optimize(cost(50), flags=["--target", 60])
    assert (win["status"], project.json("status")["run"]["stop"]) == ("pruned", "target")


def test_a_request_that_finds_the_study_busy_can_be_tried_again(project):
    from prefect_evo.flows.optimize import optimize

    project.init("--agent", f"command:{cost(90)}")
    project.ok("config", "set", "automation.on_request", "true")
    project.ok("register")
    event = json.dumps({"id": "once", "payload": {"repo": str(project.root), "experiments": 1}})
    with Study(find_repo(project.root), "default") as study, study.locked():
        assert optimize("", event=event, return_state=True).is_failed()
    assert optimize("", event=event)["counts"] == {"kept": 1}
    assert optimize("", event=event, return_state=True).name == "Skipped"
