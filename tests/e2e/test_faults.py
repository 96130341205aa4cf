"""Kills, timeouts, full disks and servers that go away."""

import json
import os
import shlex
import signal
import subprocess

import pytest
from support.project import GATE, append, cost
from support.server import PrefectServer, free_port, wait_until

from prefect_evo.process.command import run_command
from prefect_evo.process.supervisor import supervised

CHILDREN = "sleep 600 & setsid sleep 600 &"


def hang_once(name):
    """Hangs, with children, the first time that it runs."""
    return f'[ -e "$OUT/{name}" ] || {{ {CHILDREN} touch "$OUT/{name}"; wait; }}'


def stop(how, process, project, server):
    if how == "cancel":
        run = project.json("status")["run"]["flow_run"]
        server.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})
        assert process.wait(120) == 130
        assert server.flow_run(run)["state_type"] == "CANCELLED"
    elif how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 130
    else:
        process.send_signal(how)
        process.wait(120)
    wait_until(lambda: not project.survivors(), 30)
    assert "Traceback" not in (project.outside / "output").read_text()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, "ctrl-c", "cancel"])
def test_a_finished_edit_is_measured_after_a_stop_and_not_paid_for_again(project, server, how):
    project.init(benchmark=f'[ "$EVO_EXPERIMENT_ID" != exp-0002 ] || {hang_once("hung")}; python bench.py')
    agent = project.agent(cost(90), cost(80), cost(70))
    process = project.spawn("optimize", "--agent", agent, "--experiments", 3, "--parallel", 1)
    wait_until((project.outside / "hung").exists)
    assert "already running" in project.refused("optimize", "--agent", agent)
    assert project.json("status")["running"]
    stop(how, process, project, server)
    assert [one["status"] for one in project.json("status")["experiments"]] == ["kept", "interrupted"]

    assert [one["score"] for one in project.json("optimize")["experiments"]] == [90, 80, 70]
    assert project.lines("calls") == ["exp-0001", "exp-0002", "exp-0003"]


def test_a_run_of_ten_killed_at_the_ninth_resumes_and_finishes(project, server):
    project.init(gate=None)
    lower = cost("$((100 - N))")
    agent = project.agent(lower, "true", lower, "exit 1", *[lower] * 4, hang_once("hung"), otherwise=lower)
    process = project.spawn("optimize", "--agent", agent, "--experiments", 10, "--parallel", 1)
    wait_until((project.outside / "hung").exists)
    stop(signal.SIGKILL, process, project, server)
    summary = project.json("optimize")
    assert summary["counts"] == {"kept": 8, "failed": 2, "interrupted": 1}
    assert summary["run"]["stop"] == "count"


def test_an_edit_that_was_finished_but_not_yet_committed_is_salvaged(project, monkeypatch):
    def die(*args):
        raise OSError("the machine gave out")

    project.init()
    with monkeypatch.context() as patch:
        patch.setattr("prefect_evo.tasks.experiment.commit_edit", die)
        project.refused("optimize", "--agent", project.agent(cost(90)), "--experiments", 1)
    assert project.json("optimize", "--agent", "command:true", "--experiments", 0)["best"]["score"] == 90
    assert project.lines("calls") == ["exp-0001"]


@pytest.mark.slow
def test_a_kill_during_the_baseline_leaves_no_temporary_server(bare, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("PREFECT_HOME", str(bare.outside / "prefect"))
    bare.init(benchmark=f"{hang_once('hung')}; python bench.py")
    process = bare.spawn("optimize", "--agent", bare.agent(cost(90)), "--experiments", 1)
    wait_until((bare.outside / "hung").exists)
    assert any("uvicorn" in one.cmdline() for one in bare.survivors())
    stop(signal.SIGKILL, process, bare, None)
    assert bare.spawn("optimize").wait(200) == 0
    assert bare.json("status")["best"]["score"] == 90
    assert bare.survivors() == []


def test_a_timeout_ends_children_and_grandchildren(project):
    project.init("--timeout", 2, gate=None)
    sleeper = append(f"import subprocess; subprocess.run({CHILDREN + ' wait'!r}, shell=True)")
    slow, stuck = project.optimize(sleeper, f"{CHILDREN} wait", flags=["--agent-timeout", 2])
    assert slow["status"] == "failed" and "the benchmark timed out after 2 s" in slow["reason"]
    assert stuck["status"] == "failed" and "the agent timed out after 2 s" in stuck["reason"]
    assert project.survivors() == []


def test_a_flood_of_output_goes_to_a_bounded_log(project):
    project.init(
        "--metric", "cost", benchmark='echo "cost: $(python bench.py)"; yes noise | head -c 20000000'
    )
    assert project.optimize(cost(90))[0]["score"] == 90
    log = project.json("logs", "1")["attempt-1/benchmark.exp-0001.log"]
    assert len(log) < 1_100_000 and log.startswith("cost: 90") and "bytes left out" in log


@pytest.mark.parametrize("where", ["agent", "gate"])
def test_a_deleted_workspace_is_rebuilt_and_blames_no_hypothesis(project, server, where):
    wipe = '[ -e "$OUT/wiped" ] || { touch "$OUT/wiped"; rm -rf "$PEVO_CACHE_DIR"; exit 1; }'
    project.init(gate=f"grep -q 90 solution.p? && {{ {wipe}; }}; {GATE}" if where == "gate" else GATE)
    (tried,) = project.optimize(f"{wipe}; {cost(90)}" if where == "agent" else cost(90))
    assert (project.outside / "wiped").exists()
    assert (tried["status"], tried["attempt"]) == ("kept", 1)


def test_an_edit_that_git_cannot_commit_fails_alone(project):
    project.init()
    odd, sound = project.optimize("rm solution.py; mkfifo solution.py", cost(90))
    assert odd["status"] == "failed" and "cannot commit" in odd["reason"]
    assert sound["status"] == "kept"


def test_repairs_that_fail_do_not_stop_the_run(project):
    project.init()
    together = 'until [ $(wc -l < "$OUT/calls") = 6 ]; do sleep 0.05; done; exit 1'
    agent = project.agent(
        otherwise=f'[ $PEVO_ATTEMPT = 1 ] || {{ {together}; }}; echo "$N / 0" >> solution.py'
    )
    summary = project.json("optimize", "--agent", agent, "--experiments", 3, "--parallel", 3)
    assert summary["counts"] == {"rejected": 3}


@pytest.mark.slow
def test_a_full_disk_leaves_the_store_whole(project, bubblewrap):
    project.init()
    project.optimize(cost(90))
    disk = project.outside / "disk"
    disk.mkdir()
    agent = shlex.quote(
        project.agent(cost(80), 'cat /dev/zero > "$OUT/disk/filler"; true', otherwise=cost(70))
    )
    script = f"""
        cp -a . "$OUT/disk/repo" && cd "$OUT/disk/repo" && export PEVO_CACHE_DIR="$OUT/disk/cache"
        pevo optimize --agent {agent} --experiments 3 --parallel 1 >&2; echo $?
        rm "$OUT/disk/filler"
        pevo optimize --agent {agent} --experiments 1 --json
    """
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", disk]
    result = subprocess.run([*small_disk, "sh", "-c", script], capture_output=True, text=True, check=True)
    code, _, summary = result.stdout.partition("\n")
    assert code == "1" and "space" in result.stderr.partition("Fix: ")[2] and "Traceback" not in result.stderr
    kept = [one["score"] for one in json.loads(summary)["experiments"] if one["status"] == "kept"]
    assert kept == [90, 80, 70]


def test_an_error_in_storing_a_first_line_reaches_the_caller_with_the_log_whole(tmp_path):
    def store(line):
        raise OSError("No space left on device")

    log = tmp_path / "log"
    with supervised(), pytest.raises(OSError, match="No space"):
        run_command(["seq", "30000"], cwd=tmp_path, env=os.environ, timeout=60, log=log, on_first_line=store)
    assert log.read_text().endswith("\n30000\n")


@pytest.mark.slow
def test_the_run_outlasts_its_prefect_server(bare, monkeypatch):
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "1")  # A new server may answer its first call with 503.
    bare.init()
    agent = bare.agent(cost(90), f'until [ -e "$OUT/gone" ]; do sleep 0.05; done; {cost(80)}', cost(70))
    with PrefectServer(bare.outside / "prefect", free_port()) as doomed:
        monkeypatch.setenv("PREFECT_API_URL", doomed.url)
        process = bare.spawn("optimize", "--agent", agent, "--experiments", 3, "--parallel", 1)
        wait_until(lambda: len(bare.lines("calls")) == 2)
    (bare.outside / "gone").touch()
    assert process.wait(200) == 0
    output = (bare.outside / "output").read_text()
    assert "stopped answering" in output and "Traceback" not in output
    assert [one["score"] for one in bare.json("status")["experiments"]] == [90, 80, 70]

    assert bare.spawn("optimize", "--agent", agent).wait(200) == 1
    assert "cannot be used" in (bare.outside / "output").read_text()


@pytest.mark.parametrize("command", ["no-such-agent", 'echo "Not logged in (request $$)" >&2; exit 1'])
def test_an_agent_that_keeps_failing_alike_stops_the_run(project, command):
    project.init()
    message = project.refused("optimize", "--agent", f"command:{command}", "--parallel", 1)
    assert "3 times in a row" in message and ("not found" in message or "Not logged in" in message)
    assert project.json("status")["counts"] == {"failed": 3}


def test_secrets_are_masked_everywhere_and_benchmarks_get_no_model_key(project, server, monkeypatch):
    secret = "hunter2-hunter2"
    monkeypatch.setenv("SERVICE_TOKEN", secret)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-withheld")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-dummy-passed")
    trace = """printf '{"score": 1, "summary": "%s"}' $SERVICE_TOKEN > "$EVO_TRACES_DIR/task_a.json" """
    keys = 'echo "[$OPENAI_API_KEY][$ANTHROPIC_API_KEY]" > "$OUT/keys"'
    leaky = f"echo $SERVICE_TOKEN; {keys}; {trace}; python bench.py"
    project.init("--pass-env", "ANTHROPIC_API_KEY", benchmark=leaky, gate=None)
    agent = project.agent(append("1 / 0"), cost(90)).replace("command:", f"command:echo {secret}; ")
    result = project.ok("optimize", "--agent", agent, "--experiments", 2, "--parallel", 1)
    run = project.json("status")["run"]["flow_run"]
    wait_until(lambda: any("Comparing" in line for line in server.logs(run)))
    prefect = json.dumps([server.flow_run(run), server.task_runs(run), server.logs(run)])
    for text in (
        result.out + result.err,
        project.brief(2),
        project.stored_bytes().decode("latin-1"),
        prefect,
    ):
        assert secret not in text and "[masked]" in text
    assert project.lines("keys") == ["[][sk-dummy-passed]"]
