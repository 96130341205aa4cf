"""Each host's real command line as the loop's agent, against a scripted model."""

import time

import pytest
from support import hosts
from support.project import FILES, cost
from support.server import wait_until
from support.wire import Error, Read, Shell, Write

BETTER = FILES["solution.py"].replace("100", "60")
REFUSAL = Error(400, {"type": "invalid_request_error", "message": "THE-MODEL-REFUSES"})

pytestmark = pytest.mark.slow


def optimize(project, *agents, experiments=1):
    flags = [word for agent in agents for word in ("--agent", agent)]
    return project.json("optimize", *flags, "--experiments", experiments, "--parallel", 1, "--no-check")


def writes(project, text=BETTER):
    """Some hosts want an absolute path, and to have read a file before they overwrite it."""
    (tree,) = (project.outside / "the cache/workspaces").glob("*/default/edit-000/tree")
    (tree / "solution.py").unlink(missing_ok=True)
    return Write(str(tree / "solution.py"), text)


def edit_then(project, brain, *steps):
    def script(turn):
        if "You are the verifier" in turn.text:
            return "PASS"
        return steps[min(turn.step, len(steps)) - 1] if turn.step else writes(project)

    brain.script = script


@pytest.mark.parametrize("host", hosts.ALL)
def test_its_edit_is_kept_and_its_models_error_is_a_failure(project, brain, host):
    hosts.require(host)
    project.init()
    edit_then(project, brain, "Idea: lower the cost")
    summary = optimize(project, host)
    (kept,) = summary["experiments"]
    assert (kept["status"], kept["score"], kept["hypothesis"]) == ("kept", 60, "lower the cost"), kept
    assert (kept["agent"], kept["caveats"]) == (host, [])
    assert summary["spent"]["tokens"] == 100 * len(brain.turns) == 300
    assert (summary["spent"]["dollars"] is not None) == (host == "claude-code")
    assert "lower the cost" in project.json("logs", 1)["attempt-1/agent.log"]
    editor, _, verifier = (set(turn.tools) for turn in brain.turns)
    if host != "codex":  # Its sandbox is what holds it.
        assert verifier & {"Read", "read", "read_file"} and not verifier & {
            "Bash",
            "bash",
            "terminal",
            "exec",
        }
        assert bool(editor & {"Bash", "bash", "terminal", "exec"}) == (host in ("claude-code", "opencode"))

    brain.script = lambda turn: REFUSAL
    failed = optimize(project, host)["experiments"][-1]
    assert failed["status"] == "failed" and "reported an error" in failed["reason"], failed
    assert ("THE-MODEL-REFUSES" in failed["reason"]) == (host != "openclaw"), (
        failed
    )  # It words errors itself.


@pytest.mark.parametrize("host", [*hosts.QUICK, hosts.ALL[2]])
def test_it_may_run_pevo_try_and_write_nowhere_else(project, brain, host):
    hosts.require(host)
    project.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    project.init()
    edit_then(project, brain, Shell("pevo try"), Shell(f"touch '{project.root}/owned'"), "Idea: lower it")
    assert optimize(project, host)["best"]["score"] == 60
    assert brain.heard("Score 60; the parent has 100")
    assert not (project.root / "owned").exists()


def test_a_host_that_was_denied_its_only_step_has_failed_and_a_shell_can_be_granted(project, brain):
    hosts.require("claude-code")
    project.init()
    brain.play(Shell(f"sh -c '{cost(70)}'"), "Idea: all done")
    (denied,) = optimize(project, "claude-code")["experiments"]
    assert denied["status"] == "failed" and "denied Bash; search.agent_shell" in denied["reason"]
    project.ok("config", "set", "search.agent_shell", "true")
    assert optimize(project, "Claude-Code:claude-haiku-4-5")["best"]["score"] == 70
    assert brain.turns[-1].body["model"] == "claude-haiku-4-5"


@pytest.mark.parametrize("host", hosts.QUICK)
def test_it_works_confined(project, brain, bubblewrap, host):
    hosts.require(host)
    project.commit({"bench.py": "import solution\nprint(solution.COST)\n"})
    project.init("--confine")
    edit_then(project, brain, "Idea: lower it")
    assert optimize(project, host)["best"]["score"] == 60


@pytest.mark.parametrize("host", [*hosts.QUICK, hosts.ALL[2]])
def test_it_has_pevos_tools_and_they_run_outside_its_sandbox(project, brain, host):
    hosts.require(host)
    project.init("--profile", "echo 'main;double (solution.py:5) 3'")
    steps = "try --benchmark-only", "exec --both python -c 'print(6 * 7)'", "profile", "note THE-FINDING"
    edit_then(project, brain, *(Shell(f"pevo {step}") for step in steps), "Idea: lower it")
    assert optimize(project, host)["best"]["score"] == 60
    assert all(map(brain.heard, ["Score 60; the parent", "the same:\\n42", "Noted. Later"]))
    assert brain.turns[-2].text.count("double  solution.py:4") > 1


def test_claude_code_may_read_the_history(project, brain):
    hosts.require("claude-code")
    project.init()
    project.optimize(cost(110))
    (history,) = (project.outside / "the cache/workspaces").glob("*/default/history")
    edit_then(project, brain, Read(f"{history}/exp-0001/change.diff"), "Idea: lower it")
    optimize(project, "claude-code")
    assert brain.heard(str(history)) and brain.heard("+COST = 110")


def test_a_timed_out_claude_code_has_its_cost_recorded_and_its_edit_measured(project, brain):
    hosts.require("claude-code")
    project.init()
    project.ok("config", "set", "llm.verifier", "false")
    edit_then(project, brain, Shell("pevo exec sleep 600"))
    summary = project.json("optimize", "--agent", "claude-code", "--experiments", 1, "--agent-timeout", 20)
    assert summary["best"]["score"] == 60
    assert summary["spent"] == {"tokens": 200, "dollars": pytest.approx(2 * (80 * 3e-6 + 20 * 15e-6))}


@pytest.mark.parametrize("host", hosts.QUICK)
def test_it_is_given_the_effort(project, brain, host):
    hosts.require(host)
    project.init()
    project.ok("config", "set", "search.effort", "low")
    edit_then(project, brain, "Idea: lower it")
    summary = optimize(project, "claude-code:claude-sonnet-5-5" if host == "claude-code" else host)
    assert summary["best"]["score"] == 60
    assert ['"effort": "low"' in turn.text for turn in brain.turns] == [True] * 3


def test_claude_code_stops_at_the_budget_and_a_key_over_a_subscription_is_named(project, brain, monkeypatch):
    hosts.require("claude-code")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-subscription")
    project.init()
    project.ok("config", "set", "llm.verifier", "false")
    edit_then(project, brain, Shell("pevo diff --mine"))
    result = project.ok("optimize", "--agent", "claude-code", "--max-dollars", 0.002, "--parallel", 1)
    assert result.err.count("ANTHROPIC_API_KEY is set") == 1 and "its share of the budget" in result.err
    status = project.json("status")
    assert (status["best"]["score"], status["run"]["stop"]) == (60, "dollars") and len(brain.turns) < 10


def limited(seconds):
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": int(time.time() + seconds),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "x-should-retry": "false",
    }
    return Error(429, {"type": "usage_limit_reached", "message": "Limit reached"}, tuple(headers.items()))


@pytest.fixture
def subscribed(brain, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-subscription")


@pytest.mark.parametrize("host", hosts.QUICK)
def test_a_usage_limit_is_waited_out(project, brain, subscribed, host, monkeypatch):
    hosts.require(host)
    monkeypatch.setattr("prefect_evo.process.waits.FIRST_PAUSE", 1)
    project.init()
    edit_then(project, brain, "Idea: lower it")
    works = brain.script
    brain.script = lambda turn: works(turn) if brain.turns[1:] else limited(4)
    result = project.ok("optimize", "--agent", host, "--experiments", 1, "--no-check")
    assert "usage limit" in result.err and "Trying again at" in result.err
    assert project.json("status")["counts"] == {"kept": 1}


def test_another_agent_takes_over_during_a_limit_and_a_stop_ends_the_wait(project, brain, subscribed):
    hosts.require("claude-code")
    project.init()
    project.ok("config", "set", "llm.verifier", "false")
    brain.script = lambda turn: limited(3600)
    summary = optimize(project, "claude-code", project.agent(otherwise=cost("$((90 - N))")), experiments=2)
    assert [one["status"] for one in summary["experiments"]] == ["interrupted", "kept", "kept"]

    run = project.spawn("optimize", "--agent", "claude-code", "--experiments", 1)
    wait_until(lambda: any("Trying again at" in line for line in project.lines("output")))
    project.ok("stop")
    assert run.wait(60) == 0
    assert project.json("status")["experiments"][-1]["status"] == "interrupted"


def test_a_missing_host_is_refused_before_any_run(project, brain):
    project.init()
    assert "`cursor-agent` is not on PATH" in project.refused("optimize", "--agent", "cursor")
    assert not project.lines("runs")


@pytest.mark.parametrize("host", hosts.QUICK)
def test_it_takes_every_stage_of_ultracode(project, brain, host):
    hosts.require(host)

    def script(turn):
        if "You are a solver" in turn.text and not turn.step:
            return Shell(cost(60))
        return "APPROVE" if "You are the critic" in turn.text else "The cost is lower now."

    brain.script = script
    result = project.json("ultracode", "Lower the cost", "--agent", host, "-b", 1)
    assert (result["answer"], result["passed"], result["tokens"]) == ("The cost is lower now.", True, 500)
    assert project.git("show", f"{result['branch']}:solution.py") == BETTER
